"""The sentences about a forecast that its pictures, files and printout share."""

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


def expectation(count: dict[str, float]) -> str:
    """An expected count with its interval."""
    expected = f"{count['expected']:,.{0 if count['expected'] >= 10 else 1}f}"
    return f"{expected} (90% interval {count['lower_90']:,} to {count['upper_90']:,})"


def hotspot_extent(summary: Summary) -> str:
    """How much ground is flagged."""
    hotspots = summary["hotspots"]
    return f"{hotspots['area_km2']:,.2f} sq km, {hotspots['coverage']:.2%} of the area"


def _day(iso: str) -> str:
    day = date.fromisoformat(iso)
    return f"{day.day} {day:%B %Y}"
