"""What a reader should know about the data, and the inspection that reports it."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import numpy as np
import pandas as pd

from crimetopics.arrays import Ints
from crimetopics.counts.coverage.account import CategoryChange, Coverage
from crimetopics.counts.coverage.gaps import (
    CATEGORY,
    DISTRICT,
    INCOMPLETE,
    OUTAGE,
    UNLOCATED,
    Gap,
    impute,
)
from crimetopics.counts.study_area import MOST_PLACES_A_ROW, Placed, count_by_category, place_rows
from crimetopics.errors import InputError, Notice, some, warn, warning_lists
from crimetopics.incidents.aoristic import Vagueness
from crimetopics.incidents.categories import matching
from crimetopics.incidents.periods import ALWAYS, Frequency
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.selection import check_rows, names_of, provenance_summary
from crimetopics.options import with_keywords
from crimetopics.settings.incidents import INSPECTED, Selection
from crimetopics.summaries.shared import InspectionSummary
from crimetopics.warning_codes import Code

if TYPE_CHECKING:
    from crimetopics.counts.space_time import SpaceTimeCounts
    from crimetopics.incidents.layers import BoundaryLike

_FEW_PERIODS, _FEW_INCIDENTS = 12, 100
_MANY_STRAYS, _MANY_OUTSIDE = 0.02, 0.5
_MOST_NAMED, _COMMON = 3, 5
# Categories that come or go are mentioned if they have this share of the chosen incidents.
_NOTABLE = 0.01
_COMPASS = (
    *("east", "north-east", "north", "north-west"),
    *("west", "south-west", "south", "south-east"),
)
_MASKED_ADDRESS = r"(?i)^on or near|^\d+xx\b|^\d+ (?:block|blk)\b"
_FOUND_BY_PATROLS = re.compile(
    r"drug|narcotic|cannabis|marijuana|weapons|weapon (?:violation|law|offen|possession)|"
    r"offensive weapon|possession of|concealed carry|prostitution|soliciting|liquor law|\bdui\b",
    re.IGNORECASE,
)


@with_keywords("category")
def inspect_incidents(
    incidents: pd.DataFrame,
    *,
    selection: Annotated[Selection, INSPECTED],
    boundary: "BoundaryLike | None" = None,
) -> InspectionSummary:
    """The rows used and dropped, the periods, categories, bounds and faults, ready for JSON."""
    unit, category = Frequency.from_summary(dict(selection)), selection.category
    checked = check_rows(incidents, category, boundary, unit.shift)
    coverage = Coverage(place_rows(checked, None), unit)
    placed, rows = coverage.placed, coverage.placed.rows
    provenance, thin = rows.provenance, coverage.thin_months()
    for notice in _inspection_notices(coverage, thin):
        warn(notice, provenance.warnings)

    rows.count_unchosen(provenance)
    chosen, calendar = count_by_category(placed, coverage.calendar)[0], coverage.calendar
    if partial := [gap for gap in coverage.gaps if gap.is_partial]:
        calendar = calendar.scaled(impute(chosen, partial, calendar)[1])
    sizes = pd.Series({name: counts.sum() for name, counts in chosen.items()})
    corners = rows.table.loc[rows.chosen, ["longitude", "latitude"]].agg(["min", "max"]).to_numpy()
    return {
        **provenance_summary(provenance, int(sizes.sum())),
        **unit.describe(),
        "since": provenance.since,
        "until": provenance.until,
        **calendar.describe(np.sum([counts.sum(axis=1) for counts in chosen.values()], axis=0)),
        "categories": {str(name): int(n) for name, n in sizes.nlargest(len(sizes)).items() if n},
        "bounds": corners.ravel().tolist(),
        "study_area": {
            "boundary": provenance.boundary,
            "crs": str(placed.crs),
            "area_km2": placed.outline.area / 1e6,
        },
        "data_coverage": [gap.describe() for gap in coverage.gaps],
        "thin_periods": thin,
        "default_points": [*rows.placeholders.points, *rows.placeholders.doubtful],
        "unlocated_categories": {**coverage.unlocated_among(names_of(category))},
        "category_changes": [
            {"month": change.month, "ended": change.ended, "began": change.began}
            for change in coverage.category_changes
        ],
        "midnight_share": Vagueness.from_table(rows.table, rows.in_category).midnight_share,
        **warning_lists(provenance.warnings),
    }


def data_notices(data: "SpaceTimeCounts", coverage: Coverage) -> Iterator[Notice]:
    """Each weakness of a forecast's data."""
    calendar, rows = data.covered, coverage.placed.rows
    yield from record_notices(
        coverage, coverage.gaps, timed=rows.shift != ALWAYS or calendar.unit.name == "day"
    )
    # A category that is renamed among the chosen ones changes nothing.
    chosen = set(rows.categories)
    yield from _change_notices(
        coverage,
        [one for one in coverage.category_changes if not chosen >= {*one.ended, *one.began}],
    )
    totals = data.totals[calendar.observed]
    if len(totals) < _FEW_PERIODS or totals.sum() < _FEW_INCIDENTS:
        advice = "More data would make it steadier."
        yield Notice(
            Code.FEW_INCIDENTS,
            f"the forecast rests on only {totals.sum():,} incidents in {len(totals)} "
            f"{calendar.unit.name}s. {advice}",
            f"the forecast rests on few incidents or periods. {advice}",
        )
    yield from _use_notices(data)


def gap_notices(coverage: Coverage, found: list[Gap]) -> Iterator[Notice]:
    """A line for each cause of gaps."""
    by_cause = {
        cause: [gap for gap in found if gap.cause == cause]
        for cause in (OUTAGE, INCOMPLETE, UNLOCATED, DISTRICT, CATEGORY)
    }
    missing = "treated as missing, not as free of crime."
    if gaps := by_cause[OUTAGE]:
        hardly, dates = "next to " * any(gap.reported for gap in gaps), _dates(gaps)
        yield Notice.public(Code.OUTAGE, f"{hardly}no located rows {dates}: {missing}")
    # A share would give a hidden count away, so it is not shared.
    if gaps := by_cause[INCOMPLETE]:
        text = "few incidents are located {}: treated as incomplete, not as a fall."
        shares = _listed([f"{gap.dates} (about {gap.reported:.0%} of the usual)" for gap in gaps])
        yield Notice(Code.INCOMPLETE_PERIOD, text.format(shares), text.format(_dates(gaps)))
    if gaps := by_cause[UNLOCATED]:
        text = "unusually many incidents have no place {}. That is allowed for."
        shares = _listed([f"{gap.dates} (about {1 - gap.reported:.0%} of them)" for gap in gaps])
        yield Notice(Code.MANY_UNLOCATED, text.format(shares), text.format(_dates(gaps)))
    if gaps := by_cause[DISTRICT]:
        where = _listed([f"{_whereabouts(coverage.placed, gap)} {gap.dates}" for gap in gaps])
        yield Notice.public(Code.UNREPORTED_AREA, f"nothing is reported in {where}: {missing}")
    if gaps := by_cause[CATEGORY]:
        what = _listed([f"{some(gap.categories, 2)} {gap.dates}" for gap in gaps])
        yield Notice.public(Code.UNREPORTED_CATEGORY, f"nothing is reported of {what}: {missing}")


def found_by_patrols(categories: list[str]) -> list[str]:
    """Those whose incidents are mostly discovered by officers, and not reported to them."""
    return [name for name in categories if _FOUND_BY_PATROLS.search(name)]


def how_to_leave_out(found: list[str], categories: list[str]) -> str:
    """A sentence to follow a warning, unless no category would be left."""
    if len(found) == len(categories):
        return ""
    stem = re.split(r"\W", found[0])[0] + "*"
    family = matching(categories, [stem])
    name = stem if len(family) > 1 and set(family) <= set(found) else found[0]
    return f' Choose others with --category, or drop them, as with --where "category!={name}".'


def looks_anonymised(data: "SpaceTimeCounts") -> bool:
    """Whether the places were moved before publication, as far as the file shows."""
    streets = data.details.names.get("street")
    if streets is not None and 2 * streets.str.contains(_MASKED_ADDRESS).sum() > streets.count():
        return True
    # data.police.uk gives only the month, and snaps each incident to one of a list of points.
    others = sum(counts.sum() for counts in data.auxiliary.values())
    snapped = len(data.places) < MOST_PLACES_A_ROW * (data.totals.sum() + others)
    return bool(snapped) and data.provenance.columns.get("time", "").lower() == "month"


def _inspection_notices(coverage: Coverage, thin: dict[str, dict[str, int]]) -> Iterator[Notice]:
    yield from record_notices(coverage, coverage.gaps, timed=True)
    yield from _change_notices(coverage, coverage.category_changes)
    short = coverage.days.dates[coverage.reported < 1].strftime("%Y-%m")
    if falls := [
        f"{month} ({sizes['incidents']:,} of a usual {sizes['usual']:,})"
        for month, sizes in thin.items()
        if month not in short
    ]:
        message = f"few incidents are located in {some(falls, 3)}, which is taken for a real fall."
        yield Notice(Code.THIN_PERIOD, message)
    try:
        coverage.check()
    except InputError as refusal:
        yield Notice(Code.CANNOT_FORECAST, f"a forecast would be refused: {refusal}")


def record_notices(coverage: Coverage, gaps: list[Gap], *, timed: bool) -> Iterator[Notice]:
    """The `gaps` that matter, and what was set aside. Vague hours matter only if it is `timed`."""
    rows = coverage.placed.rows
    yield from gap_notices(coverage, gaps)
    yield from _end_notices(coverage)
    yield from _place_notices(rows.provenance)
    yield from rows.placeholders.cautions()
    if timed and (message := Vagueness.from_table(rows.table, rows.in_category).notice()):
        yield Notice.public(Code.VAGUE_TIMES, message)


def _end_notices(coverage: Coverage) -> Iterator[Notice]:
    calendar, provenance = coverage.calendar, coverage.placed.rows.provenance
    unit, dropped = calendar.unit, provenance.dropped
    if dated := dropped.get("stray_date"):
        months = sorted(m for m, why in provenance.dropped_by_period.items() if "stray_date" in why)
        yield Notice(
            Code.STRAY_DATES,
            f"{_rows(dated)} dated in nearly empty months or weeks before or after the rest "
            f"({' to '.join(dict.fromkeys([months[0], months[-1]]))}), and set aside.",
            "some rows are dated long before or after the rest, and were set aside.",
        )
    if begun := dropped.get("barely_begun"):
        text = f"{unit.label(calendar.periods[-1] + 1)} has barely begun, so it is not learnt from"
        yield Notice(Code.BARELY_BEGUN, f"{text}: {_rows(begun)} set aside for now.", f"{text}.")
    if coverage.unfinished:
        last = calendar.periods[-1:]
        open_ = coverage.open_days(pd.date_range(last[0].start_time, last[0].end_time)).sum()
        yield Notice.public(
            Code.UNFINISHED_PERIOD,
            f"the last {unit.name}, {calendar.labels[-1]}, is unfinished: the data covers "
            f"{open_:.3g} of {unit.days_in(last)[0]:g} days. It counts for that time only.",
        )


def _place_notices(provenance: Provenance) -> Iterator[Notice]:
    """Many rows outside the study area, or any with swapped axes."""
    dropped = provenance.dropped
    inside = provenance.rows - sum(dropped.values())
    if swapped := dropped.get("swapped_axes"):
        text = "rows have longitude and latitude swapped, and were set aside."
        yield Notice(Code.SWAPPED_AXES, f"{swapped:,} {text}", f"some {text}")
    if (strays := dropped.get("stray", 0)) > _MANY_STRAYS * (strays + inside):
        text = "rows lie far from the rest and were set aside."
        yield Notice(
            Code.STRAY_PLACES, f"{strays:,} {text} --boundary can keep them.", f"some {text}"
        )
    areas = {"outside_boundary": provenance.boundary, "outside_cells": "the cells"}
    for reason, area in areas.items():
        if (outside := dropped.get(reason, 0)) > _MANY_OUTSIDE * (outside + inside):
            yield Notice(
                Code.MOSTLY_OUTSIDE,
                f"most incidents ({outside:,}) lie outside {area}. Is it the right area?",
                "most incidents lie outside the study area.",
            )


def _change_notices(coverage: Coverage, changes: list[CategoryChange]) -> Iterator[Notice]:
    """The changes that touch a notable share of the chosen incidents."""
    table = coverage.placed.rows.table[coverage.placed.rows.in_category]
    shares = (
        table.groupby("category", observed=True)["count"].sum() / table["count"].sum()
    ).rename(str)
    parts = [
        f"in {change.month} "
        + " and ".join(
            f"{some([f'{name!r}' for name in names], 2)} {verb}"
            for names, verb in ((change.ended, "ended"), (change.began, "began"))
            if names
        )
        for change in changes
        if shares.reindex([*change.ended, *change.began]).sum() >= _NOTABLE
    ]
    if parts:
        yield Notice(
            Code.CATEGORIES_CHANGE,
            f"the categories change over time: {some(parts[::-1], 2, '; ')}. Pool a renamed "
            "category by repeating --category, or start later with --since.",
            "the categories change over time.",
        )


def _use_notices(data: "SpaceTimeCounts") -> Iterator[Notice]:
    if found := found_by_patrols(data.categories):
        sizes = {name: counts.sum() for name, counts in data.by_category.items()}
        found.sort(key=lambda name: -sizes.get(name, 0))
        text = (
            "patrols themselves discover most incidents of {}, so these show where officers have "
            "looked. Sending officers back there will seem to confirm the map."
        )
        advice = how_to_leave_out(found, data.categories)
        # A rare category may be a row's own words.
        common = [name for name in found if sizes.get(name, 0) >= _COMMON] or ["some categories"]
        message, shared = text.format(some(found, 2)) + advice, text.format(some(common, 2))
        yield Notice(Code.FOUND_BY_PATROLS, message, shared)
    if looks_anonymised(data):
        yield Notice.public(
            Code.ANONYMISED,
            "the locations look anonymised: each was moved to a nearby street or block. Read a "
            "hotspot as a few streets, never as an address.",
        )


def _whereabouts(placed: Placed, gap: Gap) -> str:
    """Such as "the east of the area (60% of the incidents)"."""
    inside: Ints = np.asarray(gap.places)
    east, north = placed.places[inside].mean(axis=0) - placed.places.mean(axis=0)
    central = np.hypot(east, north) < placed.places.std(axis=0).mean() / 3
    side = "middle" if central else _COMPASS[round(4 * np.arctan2(north, east) / np.pi) % 8]
    return f"the {side} of the area ({gap.share:.0%} of the incidents)"


def _rows(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"


def _dates(gaps: list[Gap]) -> str:
    return _listed([gap.dates for gap in gaps])


def _listed(parts: list[str]) -> str:
    return some(parts[::-1], _MOST_NAMED, "; ")
