"""What a reader should know about the data, and the inspection that reports it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.arrays import Ints
from crimetopics.cells.overlay import holding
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
from crimetopics.counts.space_time import SpaceTimeCounts, count_by_category
from crimetopics.counts.study_area import Placed, place_rows
from crimetopics.errors import Caution, InputError, some, warn
from crimetopics.hotspots.select import laid_out
from crimetopics.incidents.aoristic import Vagueness
from crimetopics.incidents.layers import BoundaryLike
from crimetopics.incidents.periods import ALWAYS, Frequency
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.selection import check_rows, names_of, provenance_summary

_FEW_PERIODS, _FEW_INCIDENTS = 12, 100
_MANY_STRAYS, _MANY_OUTSIDE = 0.02, 0.5
_MOST_PLACES_A_ROW = 0.8
_MOST_NAMED, _COMMON = 3, 5
# Categories that come or go are mentioned if they have this share of the chosen incidents.
_NOTABLE = 0.01
_COMPASS = (
    "east",
    "north-east",
    "north",
    "north-west",
    "west",
    "south-west",
    "south",
    "south-east",
)
_MASKED_ADDRESS = r"(?i)^on or near|^\d+xx\b|^\d+ (?:block|blk)\b"
_FOUND_BY_PATROLS = re.compile(
    r"drug|narcotic|cannabis|marijuana|weapons|weapon (?:violation|law|offen|possession)|"
    r"offensive weapon|possession of|concealed carry|prostitution|soliciting|liquor law|\bdui\b",
    re.IGNORECASE,
)


def cautions(history: SpaceTimeCounts, coverage: Coverage) -> Iterator[str]:
    """Each weakness of a forecast's data, as a warning's text."""
    calendar, rows = history.covered, coverage.placed.rows
    yield from data_cautions(coverage, timed=rows.shift != ALWAYS or calendar.unit.name == "day")
    # A category that is renamed among the chosen ones changes nothing.
    chosen = set(rows.categories)
    yield from change_cautions(
        coverage,
        [one for one in coverage.category_changes if not chosen >= {*one.ended, *one.began}],
    )
    totals = history.totals[calendar.observed]
    if len(totals) < _FEW_PERIODS or totals.sum() < _FEW_INCIDENTS:
        advice = "More data would make it steadier."
        yield Caution(
            f"the forecast rests on only {totals.sum():,} incidents in {len(totals)} "
            f"{calendar.unit.name}s. {advice}",
            f"the forecast rests on few incidents or periods. {advice}",
        )
    yield from _cautions_of_use(history)


def data_cautions(coverage: Coverage, *, timed: bool) -> Iterator[str]:
    """What the record lacks, and what was set aside. Vague hours matter only if it is `timed`."""
    rows = coverage.placed.rows
    yield from gap_cautions(coverage, coverage.gaps)
    yield from _end_cautions(coverage)
    yield from _place_cautions(rows.provenance)
    yield from rows.placeholders.cautions()
    if timed and (notice := Vagueness.of(rows.table, rows.in_category).notice()):
        yield Caution(notice)


def gap_cautions(coverage: Coverage, found: list[Gap]) -> Iterator[str]:
    """A line for each cause of gaps."""
    by_cause = {
        cause: [gap for gap in found if gap.cause == cause]
        for cause in (OUTAGE, INCOMPLETE, UNLOCATED, DISTRICT, CATEGORY)
    }
    missing = "treated as missing, not as free of crime."
    if gaps := by_cause[OUTAGE]:
        hardly = "next to " * any(gap.reported for gap in gaps)
        yield Caution(f"{hardly}no located rows {_listed([gap.dates for gap in gaps])}: {missing}")
    # A share would give a hidden count away, so it is not shared.
    if gaps := by_cause[INCOMPLETE]:
        text = "few incidents are located {}: treated as incomplete, not as a fall."
        parts = [f"{gap.dates} (about {gap.reported:.0%} of the usual)" for gap in gaps]
        yield Caution(*(text.format(_listed(one)) for one in (parts, [gap.dates for gap in gaps])))
    if gaps := by_cause[UNLOCATED]:
        text = "unusually many incidents have no place {}. That is allowed for."
        parts = [f"{gap.dates} (about {1 - gap.reported:.0%} of them)" for gap in gaps]
        yield Caution(*(text.format(_listed(one)) for one in (parts, [gap.dates for gap in gaps])))
    if gaps := by_cause[DISTRICT]:
        parts = [f"{_whereabouts(coverage.placed, gap)} {gap.dates}" for gap in gaps]
        yield Caution(f"nothing is reported in {_listed(parts)}: {missing}")
    if gaps := by_cause[CATEGORY]:
        parts = [f"{some(gap.categories, 2)} {gap.dates}" for gap in gaps]
        yield Caution(f"nothing is reported of {_listed(parts)}: {missing}")


def change_cautions(coverage: Coverage, changes: list[CategoryChange]) -> Iterator[str]:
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
        yield Caution(
            f"the categories change over time: {some(parts[::-1], 2, '; ')}. Pool a renamed "
            "category by repeating --category, or start later with --since.",
            "the categories change over time.",
        )


def district_cautions(history: SpaceTimeCounts, districts: gpd.GeoSeries) -> Iterator[str]:
    """The user's own districts that are unreported for a time, by name."""
    if not (gaps := [gap for gap in history.gaps if gap.places is not None]):
        return
    assert history.mesh.crs is not None
    district = holding(laid_out(districts, history.mesh.crs), history.places) + 1
    sizes, parts = np.bincount(district, minlength=len(districts) + 1), []
    for gap in gaps:
        silent = np.bincount(district[gap.places], minlength=len(sizes))
        shares = (silent / sizes.clip(min=1))[1:]
        names = [*districts.index[shares > 0.5]] or [f"part of {districts.index[shares.argmax()]}"]
        if shares.any():
            parts.append(f"{some(names)} {'are' if names[1:] else 'is'} unreported {gap.dates}")
    if parts:
        yield Caution(f"{_listed(parts)}. The forecast there rests on the rest of the record.")


def looks_anonymised(history: SpaceTimeCounts) -> bool:
    """Whether the places were moved before publication, as far as the file shows."""
    streets = history.details.names.get("street")
    if streets is not None and 2 * streets.str.contains(_MASKED_ADDRESS).sum() > streets.count():
        return True
    # data.police.uk gives only the month, and snaps each incident to one of a list of points.
    others = sum(counts.sum() for counts in history.others.values())
    snapped = len(history.places) < _MOST_PLACES_A_ROW * (history.totals.sum() + others)
    return bool(snapped) and history.provenance.columns.get("time", "").lower() == "month"


def _rows(count: int) -> str:
    return "1 row is" if count == 1 else f"{count:,} rows are"


def _listed(parts: list[str]) -> str:
    return some(parts[::-1], _MOST_NAMED, "; ")


def _whereabouts(placed: Placed, gap: Gap) -> str:
    """Such as "the east of the area (60% of the incidents)"."""
    inside: Ints = np.asarray(gap.places)
    east, north = placed.places[inside].mean(axis=0) - placed.places.mean(axis=0)
    central = np.hypot(east, north) < placed.places.std(axis=0).mean() / 3
    side = "middle" if central else _COMPASS[round(4 * np.arctan2(north, east) / np.pi) % 8]
    return f"the {side} of the area ({gap.share:.0%} of the incidents)"


def _end_cautions(coverage: Coverage) -> Iterator[str]:
    calendar, provenance = coverage.calendar, coverage.placed.rows.provenance
    unit, dropped = calendar.unit, provenance.dropped
    if dated := dropped.get("stray_date"):
        months = sorted(m for m, why in provenance.dropped_by_period.items() if "stray_date" in why)
        yield Caution(
            f"{_rows(dated)} dated in nearly empty months or weeks before or after the rest "
            f"({' to '.join(dict.fromkeys([months[0], months[-1]]))}), and set aside.",
            "some rows are dated long before or after the rest, and were set aside.",
        )
    if begun := dropped.get("barely_begun"):
        text = f"{unit.label(calendar.periods[-1] + 1)} has barely begun, so it is not learnt from"
        yield Caution(f"{text}: {_rows(begun)} set aside for now.", f"{text}.")
    if coverage.unfinished:
        last = calendar.periods[-1:]
        open_ = coverage.open_days(pd.date_range(last[0].start_time, last[0].end_time)).sum()
        yield Caution(
            f"the last {unit.name}, {calendar.labels[-1]}, is unfinished: the data covers "
            f"{open_:.3g} of {unit.days_in(last)[0]:g} days. It counts for that time only."
        )


def _place_cautions(provenance: Provenance) -> Iterator[str]:
    """Many rows outside the study area, or any with swapped axes."""
    dropped = provenance.dropped
    inside = provenance.rows - sum(dropped.values())
    if swapped := dropped.get("swapped_axes"):
        text = "rows have longitude and latitude swapped, and were set aside."
        yield Caution(f"{swapped:,} {text}", f"some {text}")
    if (strays := dropped.get("stray", 0)) > _MANY_STRAYS * (strays + inside):
        text = "rows lie far from the rest and were set aside."
        yield Caution(f"{strays:,} {text} --boundary can keep them.", f"some {text}")
    areas = {"outside_boundary": provenance.boundary, "outside_cells": "the cells"}
    for reason, area in areas.items():
        if (outside := dropped.get(reason, 0)) > _MANY_OUTSIDE * (outside + inside):
            yield Caution(
                f"most incidents ({outside:,}) lie outside {area}. Is it the right area?",
                "most incidents lie outside the study area.",
            )


def _cautions_of_use(history: SpaceTimeCounts) -> Iterator[str]:
    if found := [name for name in history.categories if _FOUND_BY_PATROLS.search(name)]:
        sizes = {name: counts.sum() for name, counts in history.by_category.items()}
        found.sort(key=lambda name: -sizes.get(name, 0))
        text = (
            "patrols themselves discover most incidents of {}, so these show where officers have "
            "looked. Sending officers back there will seem to confirm the map."
        )
        advice = " Leave them out with --category." * (len(found) < len(history.categories))
        # A rare category may be a row's own words.
        common = [name for name in found if sizes.get(name, 0) >= _COMMON] or ["some categories"]
        yield Caution(text.format(some(found, 2)) + advice, text.format(some(common, 2)))
    if looks_anonymised(history):
        yield Caution(
            "the locations look anonymised: each was moved to a nearby street or block. Read a "
            "hotspot as a few streets, never as an address."
        )


def inspect_incidents(
    incidents: pd.DataFrame,
    category: str | Sequence[str] | None = None,
    *,
    period: str = "month",
    week_start: str | None = None,
    hours: str | None = None,
    days: str | Sequence[str] | None = None,
    boundary: BoundaryLike | None = None,
) -> dict[str, Any]:
    """The rows used and dropped, the periods, categories, bounds and faults, ready for JSON."""
    unit = Frequency.of(period, week_start, hours, days)
    coverage = Coverage(
        place_rows(check_rows(incidents, category, boundary, unit.shift), None), unit
    )
    placed, rows = coverage.placed, coverage.placed.rows
    provenance, thin = rows.provenance, coverage.thin_months()
    for caution in _cautions(coverage, thin):
        warn(caution, provenance.warnings)

    rows.count_unchosen(provenance)
    own, calendar = count_by_category(placed, coverage.calendar)[0], coverage.calendar
    if partial := [gap for gap in coverage.gaps if gap.is_partial]:
        calendar = calendar.scaled(impute(own, partial, calendar)[1])
    sizes = pd.Series({name: counts.sum() for name, counts in own.items()})
    corners = rows.table.loc[rows.chosen, ["longitude", "latitude"]].agg(["min", "max"]).to_numpy()
    return {
        **provenance_summary(provenance, int(sizes.sum())),
        **unit.describe(),
        "since": provenance.since,
        "until": provenance.until,
        **calendar.describe(np.sum([counts.sum(axis=1) for counts in own.values()], axis=0)),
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
        "unlocated_categories": coverage.unlocated_among(names_of(category)),
        "category_changes": [*map(asdict, coverage.category_changes)],
        "midnight_share": Vagueness.of(rows.table, rows.in_category).midnight_share,
        "warnings": provenance.warnings,
    }


def _cautions(coverage: Coverage, thin: dict[str, dict[str, int]]) -> Iterator[str]:
    yield from data_cautions(coverage, timed=True)
    yield from change_cautions(coverage, coverage.category_changes)
    short = coverage.days.dates[coverage.reported < 1].strftime("%Y-%m")
    if falls := [
        f"{month} ({sizes['incidents']:,} of a usual {sizes['usual']:,})"
        for month, sizes in thin.items()
        if month not in short
    ]:
        yield f"few incidents are located in {some(falls, 3)}, which is taken for a real fall."
    try:
        coverage.check()
    except InputError as refusal:
        yield f"a forecast would be refused: {refusal}"
