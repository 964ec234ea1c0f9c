"""The sentences about a result that its pictures, files and printout share."""

import textwrap
from datetime import date
from typing import Any

Summary = dict[str, Any]


def subject(summary: Summary) -> str:
    """What was forecast."""
    names = summary["categories"]
    if summary["settings"]["category"] is None and len(names) > 1:
        return "All categories"
    return textwrap.shorten(" + ".join(names), 70, placeholder=" ...")


def dates(summary: Summary) -> str:
    """Which dates are forecast, and when the data ends."""
    start, end, data_end = (_day(summary[key]) for key in ("start", "end", "data_end"))
    return f"Forecast for {start} to {end}. The data ends on {data_end}."


def backtest_dates(summary: Summary) -> str:
    """Which periods a backtest forecast, and when the data ends."""
    settings, tested = summary["settings"], summary["test_periods"]
    unit, gap = settings["period"], settings["gap"]
    return (
        f"Backtest of {count(len(tested), 'forecast')} of {count(settings['horizon'], unit)}"
        + (f" after a gap of {gap}" if gap else "")
        + f", starting {tested[0]} to {tested[-1]}. The data ends on {_day(summary['data_end'])}."
    )


def count(number: int, noun: str) -> str:
    """Such as "1 cell" or "2,000 cells"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def expectation(total: dict[str, float]) -> str:
    """An expected count with its interval."""
    expected = f"{total['expected']:,.{0 if total['expected'] >= 10 else 1}f}"
    return f"{expected} (90% interval {total['lower_90']:,} to {total['upper_90']:,})"


def hotspot_extent(summary: Summary) -> str:
    """How much ground is flagged."""
    hotspots = summary["hotspots"]
    return f"{hotspots['area_km2']:,.2f} sq km, {hotspots['coverage']:.2%} of the area"


def _day(iso: str) -> str:
    day = date.fromisoformat(iso)
    return f"{day.day} {day:%B %Y}"
