"""How pictures, pages, files and printouts put a run and its findings into words."""

import re
import textwrap
from collections.abc import Mapping
from typing import Any, cast

from crimetopics.errors import read_notices, some
from crimetopics.report.formatting import (
    HIDDEN,
    amount,
    count,
    day,
    district_name,
    signed,
    without_folders,
)
from crimetopics.summaries.alerts import AlertRow, AlertSearch
from crimetopics.summaries.evaluation import BacktestSummary, ReviewSummary
from crimetopics.summaries.forecast import (
    Estimate,
    ForecastSummary,
    RiskRow,
    ScheduleTotals,
    TrialAccount,
)
from crimetopics.summaries.impact import Effect, ImpactSummary
from crimetopics.summaries.kinds import CrimeSummary, MapSummary
from crimetopics.summaries.shared import (
    ChainAccount,
    Count,
    DataAccount,
    RowAccount,
    RunKeys,
    Snapping,
    Warned,
)
from crimetopics.summaries.topics import TopicsSummary

RESPONSIBLE_USE = (
    "This forecasts recorded incidents at places, never people. Records reflect what is reported "
    "and where officers patrol, and an accurate forecast does not show that crime is prevented."
)
_FLAG = re.compile(r"(?<![\w-])--(?=[a-z])")
_FAMILY = re.compile(r"^([^*]*\w)[^\w*]*\*$")
_MOST_UNLOCATED = 3
_REASONS = {
    "repeated_file": "in a file that was given twice",
    "repeated_row": "as repeats of rows in another file",
    "repeated_incident": "as further rows of an incident that is counted",
    "withdrawal": "as withdrawals (a count of -1)",
    "withdrawn": "as withdrawn",
    "invalid_count": "without a whole count",
    "excluded_point": "at an excluded point",
    "swapped_axes": "with longitude and latitude swapped",
    "malformed_row": "with the wrong number of fields",
    "invalid_date": "without a possible date",
    "before_since": "before {since}",
    "after_until": "after {until}",
    "not_matching": "by a condition on a column",
    "filtered_out": "by your own filter",
    "no_location": "without a location",
    "invalid_location": "with an impossible location",
    "outside_boundary": "outside the boundary",
    "outside_cells": "outside the cells",
    "off_network": "more than 100 m from any street",
    "stray_date": "with a date far from the rest",
    "barely_begun": "in a period that has barely begun",
    "default_point": "at a placeholder point",
    "stray": "far from the rest (strays)",
    "broken_night": "in a night that began before the data",
    "already_fitted": "as already in the model",
    "other_category": "in other categories",
    "other_time": "at other hours or on other days",
}


def snapping(moves: Snapping) -> str:
    """How the incidents were put on the streets."""
    return (
        f"half moved up to {moves['median_m']:.0f} m and nine in ten up to "
        f"{moves['nine_in_ten_m']:.0f} m; {moves['at_junctions']:.0%} are shared at junctions; "
        f"off the network: {count(moves['off_network'], 'row')}"
    )


def relative_risk(row: RiskRow) -> str:
    """Such as "2.10 times the rate within 200 m of pubs (90% interval 1.60 to 2.75)"."""
    return (
        "{relative_risk:.2f} times the rate within {within_m} m of {covariate} "
        "(90% interval {lower_90:.2f} to {upper_90:.2f})"
    ).format(**row)


def subject(summary: CrimeSummary) -> str:
    """What was forecast."""
    names, settings = summary["categories"], summary["settings"]
    if cast(RowAccount, summary).get("columns", {}).get("category") == "topic":
        names = [f"Topic {name}" if name.isdecimal() else name for name in names]
    asked = settings["category"] or ()
    # A pattern says more than the first few of the dozens of names that it may pool.
    pooled = len(names) > 1 and any("*" in name and name not in names for name in asked)
    shown = [_FAMILY.sub(r"\1 (all kinds)", name) for name in asked] if pooled else names
    what = textwrap.shorten(" + ".join(shown), 70, placeholder=" ...")
    unlocated = [*summary.get("unlocated_categories", ())]
    if (not asked or "*" in asked) and len(names) > 1:
        whole = not settings["weights"] and not unlocated
        what = "All categories" if whole else f"{len(names)} categories"
    if unlocated:
        short = [name if len(name) <= 30 else f"{name[:27]}..." for name in unlocated]
        what += f" (without {some(short, _MOST_UNLOCATED)}: no places recorded)"
    days = (settings["days"] or "").title().replace(",", ", ")
    when = " ".join(filter(None, [days, (settings["hours"] or "").replace("-", " to ")]))
    limits = ["weighted by harm" * bool(settings["weights"]), when, *(settings["where"] or ())]
    return ", ".join(filter(None, [what, *limits]))


def on_streets(summary: Mapping[str, Any]) -> bool:
    """Whether a result's cells are lines, and so its shares are of length."""
    return "study_length_km" in summary or "length_km" in summary.get("study_area", ())


def extent(summary: Mapping[str, Any]) -> str:
    """What a result's coverages are shares of."""
    return "street length" if on_streets(summary) else "area"


def reason(name: str, summary: DataAccount) -> str:
    """Why rows were dropped, as it would follow "12 rows dropped"."""
    # An inspection has its dates among its own keys.
    settings = cast(RunKeys, summary.get("settings", summary))
    limits = {"since": settings["since"] or "the start", "until": settings["until"] or "the end"}
    return _REASONS[name].format(**limits)


def dropped(summary: DataAccount) -> list[tuple[Count, str]]:
    """How many rows were dropped for each reason."""
    return [(rows, reason(name, summary)) for name, rows in summary["dropped"].items()]


def unlocated(summary: DataAccount) -> str:
    """Each category that is left out for having no places, with its rows."""
    counts = summary.get("unlocated_categories", {})
    return ", ".join(f"{name} ({recorded(rows, summary)} rows)" for name, rows in counts.items())


def recorded(number: Count, summary: RowAccount) -> str:
    """One of a summary's counts of rows or incidents. A shareable one is rounded, or hidden."""
    if number is None:
        return HIDDEN
    return f"about {number:,}" if number and summary.get("shareable") else f"{number:,}"


def sharing(summary: MapSummary) -> str:
    """How a shareable forecast differs from the full one."""
    pooled, what = summary["sharing"]["pooled_area"], summary["kind"]
    return (
        "This copy is for sharing. It names no address, and no edge follows an incident. Counts "
        f"are rounded to the nearest 5, and those {HIDDEN} are hidden."
    ) + (
        f" Cells with few incidents are pooled with others nearby and share their {what} evenly."
        if pooled
        else ""
    )


def cautions(summary: Warned) -> list[str]:
    """The warnings for readers who run no commands, so without folders or advice on a flag."""
    plain, files = [], cast(RowAccount, summary).get("input_files", [])
    for notice in read_notices(summary):
        message = without_folders(notice.message, [file["name"] for file in files])
        finding, *advice = re.split(r"(?<=[.?]) (?=[A-Z]|--)", message)
        if notice.shared and _FLAG.search(finding):
            plain.append(notice.shared)
        else:
            kept = (sentence for sentence in advice if not _FLAG.search(sentence))
            plain.append(" ".join([_FLAG.sub("", finding), *kept]))
    return plain


def chains(diagnostics: ChainAccount) -> str:
    """How long the chains ran, why they stopped, and whether they agree."""
    if each := diagnostics.get("categories"):
        passed = sum(one["converged"] for one in each.values())
        return f"converged for {passed} of the {len(each)} categories"
    ran = "{chains} of {burn_in:,} + {samples:,} sweeps".format(**diagnostics)
    stopped = {"diagnostics": "until they passed", "budget": "the whole budget"}
    why = stopped.get(diagnostics["stopped_by"], "as asked")
    return f"{ran} ({why}): {'converged' if diagnostics['converged'] else 'not converged'}"


def views(summary: TopicsSummary) -> str:
    """What crime topics were told apart by, such as "places, categories and hours"."""
    names = ["places", *(view.replace("category", "categories") for view in summary["views"])]
    return f"{', '.join(names[:-1])} and {names[-1]}"


def dates(summary: MapSummary) -> str:
    """Which dates are forecast and when the data ends, or which dates topics describe."""
    if summary["kind"] == "topics":
        return f"Incidents from {_long_day(summary['start'])} to {_long_day(summary['data_end'])}."
    start, end, data_end = map(_long_day, (summary["start"], summary["end"], summary["data_end"]))
    return f"Forecast for {start} to {end}. The data ends on {data_end}."


def review_dates(summary: ReviewSummary) -> str:
    """Which dates a review scored."""
    return f"Review of {_long_day(summary['start'])} to {_long_day(summary['end'])}."


def impact_dates(summary: ImpactSummary) -> str:
    """How many places were treated, and when."""
    first, last, end = map(_long_day, (summary["start"], summary["last_start"], summary["end"]))
    places = count(summary["places"], "treated place")
    if first == last:
        return f"{places}, from {first} to {end}."
    return f"{places}, begun from {first} to {last}, and measured to {end}."


def change(effect: Effect) -> str:
    """Such as "-34 (90% interval -58 to -12)", in ASCII for a terminal."""
    ends = effect["change"], effect["change_lower_90"], effect["change_upper_90"]
    text = "{} (90% interval {} to {})".format(*map(signed, ends))
    if effect["change"] is None:
        share = effect.get("relative_change")
        text = "too few to show" if share is None else f"about {signed(share, '%')}"
    return text.replace("−", "-")


def detectable(trial: TrialAccount) -> str:
    """What a trial could show, and how soon."""
    rows = [row for row in trial["detectable"] if row["reduction"]]
    if not rows:
        return "It is too small to show any reduction within a year. Raise --top."
    falls = ", ".join(f"{row['reduction']:.0%} in {row['weeks']} weeks" for row in rows)
    return f"Four times in five, it would detect a reduction of {falls}."


def backtest_dates(summary: BacktestSummary) -> str:
    """Which periods a backtest forecast, and when the data ends."""
    settings, tested = summary["settings"], summary["test_periods"]
    unit, gap = settings["period"], settings["gap"]
    return (
        f"Backtest of {count(len(tested), 'forecast')} of {count(settings['horizon'], unit)}"
        + (f" after a gap of {gap}" if gap else "")
        + f", starting {tested[0]} to {tested[-1]}. "
        + f"The data ends on {_long_day(summary['data_end'])}."
    )


def alert_count(search: AlertSearch, compared: bool) -> str:
    """Such as "3 alerts (1 new, 2 continuing; 1 ended)"."""
    statuses = [row.get("status") for row in search["found"]]
    new, continuing, ended = map(statuses.count, ("new", "continuing", "ended"))
    raised = count(len(statuses) - ended, "alert") if len(statuses) > ended else "no alert"
    return raised + f" ({new} new, {continuing} continuing; {ended} ended)" * compared


def alert_place(row: AlertRow) -> str:
    """Where an alert is."""
    if row["scope"] == "place":
        return row.get("name") or f"Around {row['position']}"
    return f"Across {district_name(row['district']) or 'the whole area'}"


def expectation(total: Estimate) -> str:
    """An expected count with its interval."""
    expected = f"{total['expected']:,.{0 if total['expected'] >= 10 else 1}f}"
    return f"{expected} (90% interval {total['lower_90']:,} to {total['upper_90']:,})"


def hotspot_extent(summary: ForecastSummary) -> str:
    """How much area, or length of street, is flagged."""
    hotspots = summary["hotspots"]
    if "length_km" in hotspots:
        return f"{hotspots['length_km']:,.2f} km, {hotspots['coverage']:.2%} of the length"
    return f"{hotspots['area_km2']:,.2f} sq km, {hotspots['coverage']:.2%} of the area"


def schedule(totals: ScheduleTotals) -> str:
    """How the patrol hours are spent, and what they should meet."""
    return (
        f"{count(totals['hours'], 'hour')} a week, in {count(totals['blocks'], 'block')} at "
        f"{count(totals['hotspots'], 'hotspot')}. Over the whole forecast, expect "
        f"{amount(totals['expected'])} incidents during them, against "
        f"{amount(totals['expected_evenly'])} if they were spread evenly over all the hotspots and "
        "the week."
    )


def further_streets(description: str) -> str:
    """The streets of a route's runs after its first, without their ends."""
    runs = (run for run in description.split("; ")[1:] if not run.startswith("and "))
    names = (re.sub("^Unnamed.*", "unnamed streets", run.split(", ")[0]) for run in runs)
    return ", ".join(sorted(dict.fromkeys(names), key=lambda name: name == "unnamed streets"))


def _long_day(iso: str) -> str:
    return day(iso, "%B")
