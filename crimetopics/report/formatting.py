"""How pictures, pages, files and printouts word a result, and write its numbers."""

import re
import textwrap
from collections.abc import Callable, Iterable, Mapping
from datetime import date
from pathlib import PureWindowsPath
from typing import Any, cast

from crimetopics.errors import read_notices, some
from crimetopics.models.registry import model_type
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
HIDDEN = "under 5"
_FLAG = re.compile(r"(?<![\w-])--(?=[a-z])")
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
_DASH = "\N{EN DASH}"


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
    what = textwrap.shorten(" + ".join(asked if pooled else names), 70, placeholder=" ...")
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


def counted(value: float | None) -> str:
    """An amount that a shareable copy may have hidden."""
    return HIDDEN if value is None else amount(value)


def signed(value: float | None, unit: str = "") -> str:
    """A change with its sign, in whole numbers or in percent."""
    if value is None:
        return _DASH
    whole = round(100 * value if unit == "%" else value)
    return number(whole, "+," if whole else "") + unit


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


def count(number: int, noun: str) -> str:
    """Such as "1 cell" or "2,000 cells"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def chance(probability: float) -> str:
    """A chance in whole percent, which is never rounded to a certainty."""
    if probability < 0.01:
        return "under 1%"
    return "over 99%" if probability > 0.99 else f"{probability:.0%}"


def rarity(p_value: float) -> str:
    """How often chance would raise such an alert, as "1 run in 200"."""
    if p_value <= 1e-4:
        return "under 1 run in 10,000"
    return f"1 run in {float(f'{1 / p_value:.{1 + (p_value > 0.01)}g}'):,g}"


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


def number(value: float | None, form: str = ",.0f") -> str:
    """In any format, by default whole."""
    return _DASH if value is None else format(value, form).replace("-", "−")


def amount(value: float | None) -> str:
    """With no more digits than a reader needs: 1,234, 12, 1.2 or 0.012."""
    size = abs(value or 0)
    return number(value, ",.0f" if size >= 9.95 or not size else ".1f" if size >= 0.995 else ".2g")


def percent(share: float | None, decimals: int = 0) -> str:
    """A share, of which a little is never written as none, nor nearly all as all."""
    step = 10**-decimals
    if share and 0 < 100 * share <= step / 2:
        return f"<{step:g}%"
    # A share that is whole but for the last bits of a sum is whole.
    if share and 1e-4 < 100 * (1 - share) <= step / 2 + 1e-9:
        return f">{100 - step:g}%"
    return number(share, f".{decimals}%")


def coverage(share: float) -> str:
    """A share of the area, such as 0.25% or 1%."""
    return f"{float(f'{100 * share:.2g}' if share < 0.1 else f'{100 * share:.3g}'):g}%"


def area(square_metres: float | None) -> str:
    """In hectares, or from one square kilometre in those."""
    if square_metres is None:
        return _DASH
    size, unit = (1e6, "km²") if square_metres >= 1e6 else (1e4, "ha")
    return f"{amount(square_metres / size)}\N{NO-BREAK SPACE}{unit}"


def length(metres: float) -> str:
    """In tens of metres, or from one kilometre in those."""
    if metres >= 995:
        return f"{amount(metres / 1000)}\N{NO-BREAK SPACE}km"
    return f"{round(metres, -1) or metres:.0f}\N{NO-BREAK SPACE}m"


def size(row: Mapping[str, Any], prefix: str = "") -> str:
    """The length of street, or else the area, in a table's row or a part of a summary."""
    for key, write, scale in (
        ("length_m", length, 1),
        ("length_km", length, 1e3),
        ("area_m2", area, 1),
        ("area_km2", area, 1e6),
    ):
        if (value := row.get(prefix + key)) is not None:
            return write(value * scale)
    return _DASH


def day(iso: str, month: str = "%b") -> str:
    """Such as 1 Feb 2025. `month` is the format of its name."""
    parsed = date.fromisoformat(iso)
    return f"{parsed.day} {parsed:{month} %Y}"


def sentence(text: str) -> str:
    """With a capital first letter, and the rest untouched."""
    return text[:1].upper() + text[1:]


def file_name(path: str) -> str:
    """Without its folders, which tell a reader only about the analyst's computer."""
    return PureWindowsPath(path).name  # It splits at either kind of slash.


def without_folders(text: str, paths: Iterable[str]) -> str:
    """A message with none of the folders that lead to these files."""
    folders = {path[: cut.end()] for path in paths for cut in re.finditer(r"(?<=.)[/\\]", path)}
    deepest = "|".join(map(re.escape, sorted(folders, key=len, reverse=True)))
    return re.sub(rf"(?<![\w./\\])(?:{deepest})(?=[^\s.,:])", "", text)


def district_name(name: str | None) -> str | None:
    """A bare number would be taken for a rank or a count."""
    return f"District {name}" if name and name.isdecimal() else name


def model_name(model: str) -> str:
    """What a reader calls a model."""
    return "Your own map" if model == "own_map" else model_type(model).label


def _long_day(iso: str) -> str:
    return day(iso, "%B")


FILTERS: dict[str, Callable[..., Any]] = {
    one.__name__: one
    for group in [
        (signed, number, amount, percent, coverage, area, size, day),
        (sentence, file_name, without_folders, district_name, model_name),
    ]
    for one in group
}
