"""What the commands print."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from pathlib import Path

from crimetopics.report import formatting, wording
from crimetopics.runs.commands import JOBS, Row
from crimetopics.summaries.alerts import AlertSearch, AlertsSummary
from crimetopics.summaries.evaluation import BacktestSummary, ComparisonRow, ReviewSummary
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.summaries.impact import ImpactSummary
from crimetopics.summaries.kinds import CrimeSummary, MapSummary
from crimetopics.summaries.shared import DataAccount, InspectionSummary, Size, StudyArea

# A label, which may be empty, and its text.
Line = tuple[str, str]

WIDTH, _LABEL = 100, 11
_STRONGEST, _MOST_LISTED = 3, 18
# A smaller share would be written as 0%.
_SLIGHT = 0.005
_UNBROKEN = "\N{NO-BREAK SPACE}"
_CHOSEN = ("before_since", "after_until", "not_matching", "other_category", "other_time")
_QUANTITIES = {"total": "all incidents", "hotspots": "the hotspots"}


def inspection(found: InspectionSummary) -> str:
    """The rows, the area, the categories and the last periods."""
    area, lines = found["study_area"], [*_rows(found, found["period"])]
    lines.append(("Area", f"{area['area_km2']:,.1f} sq km {_source(area)}, in {area['crs']}"))
    west, south, east, north = (f"{degrees:.4f}" for degrees in found["bounds"])
    lines.append(("Bounds", f"longitude {west} to {east}, latitude {south} to {north}"))
    lines += _counted("Categories", [*found["categories"].items()])
    lines += _counted("Latest", [(name, n or 0) for name, n in found["periods"].items()][::-1])
    faults = {
        month: {reason: n for reason, n in dropped.items() if reason not in _CHOSEN}
        for month, dropped in found["dropped_by_period"].items()
    }
    worst = sorted(faults.items(), key=lambda item: -sum(item[1].values()))
    described = [
        (
            f"in {month}: "
            + ", ".join(f"{n:,} {wording.reason(why, found)}" for why, n in dropped.items()),
            sum(dropped.values()),
        )
        for month, dropped in worst[:_STRONGEST]
        if dropped
    ]
    return "\n".join(table([*lines, *_counted("Most lost", described)]))


def _counted(label: str, counts: list[tuple[str, int]]) -> Iterator[Line]:
    width = max((len(f"{count:,}") for _, count in counts), default=0)
    yield from _under(label, (f"{n:>{width},}  {name}" for name, n in counts[:_MOST_LISTED]))
    if len(counts) > _MOST_LISTED:
        yield "", f"... and {len(counts) - _MOST_LISTED:,} more, which --json lists"


def forecast(summary: ForecastSummary) -> str:
    """The data used, the values chosen for the user, and the result."""
    hotspots, top = summary["hotspots"], summary["settings"]["top"]
    patrol = "patrol route" if "length_km" in hotspots else "patrol area"
    parts = formatting.count(hotspots["count"], patrol if top else "place")
    parts += " that the districts share by need" * summary["settings"].get("by_need", False)
    lines = [
        *data_lines(summary),
        *_model(summary),
        ("Expected", f"{wording.expectation(summary['total'])} incidents in all"),
        ("", f"{wording.expectation(hotspots)} in the hotspots"),
        *_harm(summary),
        ("Hotspots", f"{wording.hotspot_extent(summary)}, in {parts}"),
        *([("Schedule", wording.schedule(hours))] if (hours := summary.get("schedule")) else ()),
        *_trial(summary),
        ("Changes", _changes(summary)),
        *(_alerts(search, _STRONGEST) if (search := summary.get("alerts")) else ()),
        *_residents(summary),
        *([("Sharing", wording.sharing(summary))] if summary["shareable"] else ()),
    ]
    return "\n".join([subject_line(summary), wording.dates(summary), "", *table(lines)])


def review(summary: ReviewSummary) -> str:
    """Each map as issued and at the others' areas, and the verdict."""
    width = max(len(name) for name in ("Map", *summary["maps"])) + 2
    unit, whole = ("km", "of all") if "study_length_km" in summary else ("sq km", "of area")
    lines = [f"{'Map':<{width}}{'Flagging':<15}{unit:>9}{whole:>9}{'caught':>9}{'PAI':>7}"]
    lines += [
        f"{row['map']:<{width}}{row['layout']:<15}{_size(row):>9,.2f}{row['coverage']:>9.2%}"
        f"{row['hit_rate']:>9.1%}{row['pai']:>7.1f}"
        for row in summary["scores"]
    ]
    incidents = formatting.count(summary["incidents"], "incident")
    dates = f"{wording.review_dates(summary)} It had {incidents}."
    verdict = textwrap.fill(summary["verdict"], WIDTH)
    return "\n".join([subject_line(summary), dates, "", *lines, "", verdict])


def _size(part: Size) -> float:
    return part["length_km"] if "length_km" in part else part["area_km2"]


def alerts(summary: AlertsSummary) -> str:
    """The data used, each alert, and the near repeats."""
    near, used = summary["near_repeats"], wording.recorded(summary["incidents"], summary)
    readings = [
        f"{row['category']}. {row['reading']}" for row in near["categories"] if row["ratio"]
    ]
    readings = readings or [f"not tested: {near['reason']}" if near["reason"] else "none is clear"]
    lines = [
        ("Incidents", f"{used} from {summary['data_start']} to {summary['data_end']}"),
        *_alerts(summary["alerts"], _MOST_LISTED, compared=summary["compared"]),
        *_under("Nearby", readings),
    ]
    if half := summary["concentration"]:
        places = formatting.count(half["places"], "location")
        lines.append(("Repeats", f"half of the last year's incidents lay at {places}"))
    return "\n".join([subject_line(summary), "", *table(lines)])


def _alerts(search: AlertSearch, most: int, *, compared: bool = False) -> Iterator[Line]:
    if search["reason"]:
        yield "Alerts", f"not looked for: {search['reason']}"
        return
    found = wording.alert_count(search, compared)
    yield "Alerts", f"{found} from {search['start']} to {search['end']}"
    for row in [row for row in search["found"] if row["rank"]][:most]:
        usual = formatting.counted(row["expected"])
        status = f" ({row['status']})" if compared else ""
        yield (
            "",
            f"{row['rank']}. {row['category']}{status}. "
            f"{wording.alert_place(row)}: {'about ' * ('hidden' in row)}{row['observed']:,} "
            f"since {row['start']}, usually {usual}",
        )


def impact(summary: ImpactSummary) -> str:
    """The effects in incidents and harm, the other estimates, and the verdict."""
    lines: list[Line] = []
    for zone, effect in ("Treated", summary["treated"]), ("Nearby", summary["nearby"]):
        observed, expected = map(formatting.counted, (effect["observed"], effect["expected"]))
        lines.append((zone, f"{observed} against {expected} expected: {wording.change(effect)}"))
    lines.append(("Net", wording.change(summary["net"])))
    if harm := summary["harm"]:
        lines.append(("Harm", f"{wording.change(harm['treated'])} in the treated places"))
        lines.append(("", f"{wording.change(harm['net'])} net"))
    checks = (
        f"{row['method']}{', net' * (row['zone'] == 'net')}: {wording.change(row)}"
        for row in summary["checks"]
        if row["start"] >= summary["start"]
    )
    lines += _under("Checks", checks)
    dates, verdict = wording.impact_dates(summary), textwrap.fill(summary["verdict"], WIDTH)
    return "\n".join([subject_line(summary), dates, "", *table(lines), "", verdict])


def _trial(summary: ForecastSummary) -> Iterator[Line]:
    if trial := summary.get("trial"):
        arms = "{treated} treated and {controls} held back, since {start}, by the seed {seed}"
        yield "Trial", arms.format(**trial)
        yield "", wording.detectable(trial)


def _harm(summary: ForecastSummary) -> Iterator[Line]:
    if harm := summary["harm"]:
        share = harm["in_hotspots"] / harm["expected"]
        yield "Harm", f"{wording.expectation(harm)} in all, {share:.0%} of it in the hotspots"
        parts = (
            f"{row['category']} {row['weight'] * row['expected'] / harm['expected']:.0%}"
            for row in harm["categories"][:_STRONGEST]
        )
        yield "", f"mostly {', '.join(parts)}"


def _changes(summary: ForecastSummary) -> str:
    changes, recent = summary["changes"], summary["recent"]
    if changes["reason"]:
        return f"not tested: {changes['reason']}"
    return (
        f"{formatting.count(changes['rising'], 'place')} rising and {changes['cooling']:,} "
        "cooling, over the last "
        f"{formatting.count(recent['periods'], summary['settings']['period'])}"
    )


def _residents(summary: ForecastSummary) -> Iterator[Line]:
    if not summary["population"]:
        return
    everyone, *groups = summary["population"]
    flagged = f"{everyone['flagged_residents']:,.0f} of {everyone['residents']:,.0f}"
    where = "beside" if "length_km" in summary["study_area"] else "in"
    yield "Residents", f"about {flagged} live {where} the hotspots"
    for row in groups[:_MOST_LISTED]:
        if row["ratio"] is not None:
            shares = f"{row['share_of_flagged']:.1%} of those, {row['share_overall']:.1%} of all"
            yield "", f"{row['group']}: {shares}"


def backtest(summary: BacktestSummary) -> str:
    """The data used, the model beside the best baseline, its intervals and the verdict."""
    tested = f"{summary['test_incidents']:,} incidents, {summary['outside_cells']:,} in no cell"
    pairs = zip(summary["intervals"][::2], summary["intervals"][1::2], strict=True)
    intervals = [
        f"for {_QUANTITIES[ours['quantity']]}, {ours['held']:.0%} held; interval score "
        f"{ours['interval_score']:,.1f} against {naive['interval_score']:,.1f} for seasonal naive"
        for ours, naive in pairs
    ]
    lines = [*data_lines(summary), ("Tested", tested), *_under("Intervals", intervals[:2])]
    heading = subject_line(summary), wording.backtest_dates(summary)
    verdict = textwrap.fill(summary["verdict"], WIDTH)
    compared = [*_comparison(summary["comparison"], "best baseline")]
    if against := summary["against"]:
        compared += ["", *_comparison(against, "on polygons")]
    return "\n".join([*heading, "", *table(lines), "", *compared, "", verdict])


def batch(rows: list[Row]) -> str:
    """Each job's status and result, and how many there were of each status."""
    width = max(len(row["job"]) for row in (*rows, {"job": "Job"})) + 2
    lines = [f"{'Job':<{width}}{'Status':<9}Result"]
    for row in rows:
        error = row["error"]
        result = JOBS[row["kind"]].headline(row) if error is None else " ".join(error.split())
        lines.append(f"{row['job']:<{width}}{row['status']:<9}{result}")
    jobs, statuses = formatting.count(len(rows), "job"), [row["status"] for row in rows]
    done, skipped, failed = map(statuses.count, ("done", "skipped", "failed"))
    lines += ["", f"{jobs}: {done:,} done, {skipped:,} up to date, {failed:,} failed."]
    if warned := sum(row["warnings"] is not None for row in rows):
        lines.append(f"The table has the warnings of {formatting.count(warned, 'job')}.")
    return "\n".join(lines)


def written(folder: Path, names: Iterable[str]) -> str:
    """Which of these files a command wrote."""
    return f"Wrote {', '.join(name for name in names if (folder / name).exists())} to {folder}"


def subject_line(summary: CrimeSummary) -> str:
    """What a run is about."""
    return textwrap.fill(wording.subject(summary), WIDTH, break_on_hyphens=False)


def _rows(summary: DataAccount, period: str) -> Iterator[Line]:
    if columns := summary["columns"]:
        yield "Columns", _listed(f'{role} "{heading}"' for role, heading in columns.items())
    read, used, incidents = (
        wording.recorded(summary[key], summary) for key in ("rows", "used", "incidents")
    )
    totals = f", which are totals of {incidents} incidents" * (incidents != used)
    yield "Rows", f"{read} read, {used} used{totals}"
    if dropped := sorted(wording.dropped(summary), key=lambda item: -(item[0] or 0)):
        yield "Dropped", _listed(f"{wording.recorded(n, summary)} {why}" for n, why in dropped)
    periods = list(summary["periods"])
    missing = f", {len(summary['missing_periods'])} missing" if summary["missing_periods"] else ""
    span = f"{len(periods):,} from {periods[0]} to {periods[-1]}{missing}"
    yield f"{period.capitalize()}s", span


def data_lines(summary: MapSummary | BacktestSummary) -> Iterator[Line]:
    """The rows, periods and area that a run used."""
    area, settings = summary["study_area"], summary["settings"]
    yield from _rows(summary, settings["period"])
    if "length_km" in area:
        segments = f"{formatting.count(area['cells'], 'segment')} in {area['crs']}"
        yield "Streets", f"{area['length_km']:,.1f} km; {segments}"
        if moves := summary.get("snapping"):
            yield "Snapped", wording.snapping(moves)
        return
    source = "of your polygons" if settings["cells"] == "polygons" else _source(area)
    size = f" of {settings['cell_size']:g} m" if "cell_size" in settings else ""
    cells = f"{formatting.count(area['cells'], 'cell')}{size} in {area['crs']}"
    yield "Area", f"{area['area_km2']:,.1f} sq km {source}; {cells}"


def _source(area: StudyArea) -> str:
    return "outlined from the data" if area["boundary"] is None else "within the boundary"


def _model(summary: ForecastSummary) -> Iterator[Line]:
    settings, topics = summary["settings"], len(summary["topics"])
    name = settings["model"] + (f" with {formatting.count(topics, 'topic')}" if topics else "")
    shares = defaultdict[str, float](float)
    for part in summary.get("tuning", ()):
        days, kernel = part["half_life_days"], part["kernel_m"]
        time = "all time" if days is None else f"half-life {days:g} days" if days else "last period"
        shares[time + (f" with kernel {kernel:g} m" if kernel else "")] += part["weight"]
    for component in summary.get("weights", ()):
        shares[component["family"]] += component["weight"]
    largest = sorted(shares.items(), key=lambda item: -item[1])
    parts = [f"{part} {share:.0%}" for part, share in largest if share >= _SLIGHT]
    yield "Model", f"{name}: {_listed(parts)}" if parts else name
    for topic in summary["topics"] if topics > 1 else ():
        if "name" in topic:
            stability = formatting.number(topic["stability"], ".2f")
            yield (
                f"Topic {topic['topic']}",
                f"{topic['name']} ({topic['share']:.0%}, stability {stability})",
            )
    if summary["diagnostics"]:
        yield "Chains", f"{wording.chains(summary['diagnostics'])}; seed {summary['seed']}"

    own = [row for row in summary["effects"] if row["covariate"] in settings.get("covariates", ())]
    if own:
        yield "Effects", "on the log rate, for one standard deviation (all are in summary.json):"
    for row in sorted(own, key=lambda row: -abs(row["effect"])):
        interval = f"90% interval {row['lower_90']:+.2f} to {row['upper_90']:+.2f}"
        yield "", f"{row['effect']:+.2f} ({interval}) {row['covariate']}"
    yield from _under("Risks", map(wording.relative_risk, summary.get("relative_risks", ())))


def _comparison(rows: list[ComparisonRow], rivals: str) -> Iterator[str]:
    def line(*cells: str) -> str:
        return "{:<17}{:>14}  {:<24}{:<30}{}".format(*cells).rstrip()

    yield line("", rows[0]["model"], rivals, "difference (95% interval)", "")
    for row in rows:
        coverage = row["coverage"]
        name = "Log score" if coverage is None else f"Caught in {100 * coverage:g}%"
        form = ".3f" if coverage is None else ".1%"
        gain, lower, upper = (
            f"{row[key]:+{form}}" for key in ("difference", "lower_95", "upper_95")
        )
        rival = f"{row['baseline_score']:>5{form}} {row['baseline']}"
        yield line(
            name, f"{row['score']:{form}}", rival, f"{gain} ({lower} to {upper})", row["result"]
        )


def _under(label: str, texts: Iterable[str]) -> Iterator[Line]:
    """Several lines, of which the first has the label."""
    return zip(chain([label], repeat("")), texts, strict=False)


def _listed(parts: Iterable[str]) -> str:
    """A list that `table` breaks between its parts, and not within one."""
    return ", ".join(part.replace(" ", _UNBROKEN) for part in parts)


def table(lines: Iterable[Line]) -> Iterator[str]:
    """Labels in one column, and their text wrapped beside them."""
    for label, text in lines:
        first, later = label.ljust(_LABEL), " " * _LABEL
        filled = textwrap.fill(
            text, WIDTH, initial_indent=first, subsequent_indent=later, break_on_hyphens=False
        )
        yield filled.replace(_UNBROKEN, " ")
