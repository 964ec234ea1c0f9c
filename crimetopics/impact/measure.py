"""Take treated places and a table of incidents to an `Impact`."""

# mypy: extra-checks=False

from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from typing import Annotated, cast

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Geometries
from crimetopics.counts.quality import found_by_patrols, how_to_leave_out, record_notices
from crimetopics.counts.space_time import digest_of
from crimetopics.errors import InputError, Notice, some, warn, warning_lists
from crimetopics.evaluation.review import chosen_rows
from crimetopics.hotspots.trial import ARM, CONTROL, LEAST_PAIRS, PAIR, randomise
from crimetopics.impact import checks
from crimetopics.impact.operation import Operation
from crimetopics.impact.panel import Panel
from crimetopics.impact.places import PlacesLike, TreatedPlaces, as_polygons
from crimetopics.impact.record import Record
from crimetopics.impact.result import Impact
from crimetopics.impact.tables import choose_period, fit_before, period_table, place_table
from crimetopics.impact.units import TREATED, UNTREATED, Units, build_units
from crimetopics.impact.verdict import spillover, verdict
from crimetopics.incidents.categories import weights_of
from crimetopics.incidents.layers import BoundaryLike, layer_name
from crimetopics.incidents.periods import ALWAYS
from crimetopics.incidents.selection import provenance_summary
from crimetopics.incidents.values import as_span
from crimetopics.options import with_keywords
from crimetopics.settings.analyses import MEASURED, ImpactSettings
from crimetopics.settings.forecast import ModelSettings
from crimetopics.settings.incidents import SCORED, Selection
from crimetopics.summaries.impact import ImpactKeys, ImpactSummary
from crimetopics.summaries.shared import LEAST_SHOWN
from crimetopics.threads import serial_blas
from crimetopics.warning_codes import Code

# The untreated area must have so many tiles, and this share of the earlier incidents.
_LEAST_TILES, _LEAST_UNTREATED = 20, 0.1
_ASSIGNMENTS = 2000


@with_keywords()
def measure_impact(
    places: PlacesLike | TreatedPlaces,
    incidents: pd.DataFrame,
    *,
    settings: Annotated[ImpactSettings, MEASURED],
    until: object = None,
    selection: Annotated[Selection, SCORED],
    random: Annotated[ModelSettings, ("seed",)],
    boundary: BoundaryLike | None = None,
) -> Impact:
    """Estimate what an operation changed in its places and around them, from its start to `until`.

    `places` are polygons, streets or points, as a GIS file or GeoDataFrame, or a `Forecast` or its
    folder. A forecast says which incidents count and when it began, unless the arguments do.
    `incidents` must cover the untreated places too, and at least four months before the start.
    """
    given = TreatedPlaces.read(places, settings)
    row_filter, rows = chosen_rows(given.run, selection, incidents, boundary)
    weights = row_filter.weights and weights_of(rows.categories, row_filter.weights)
    rows = replace(rows, weights=weights)
    if until is not None and (last := as_span("until", until)).end_time < rows.times.max():
        rows = rows.until(last)
    rows.check_chosen()
    known = given.run.summary.get("default_points", []) if given.run else []
    record = Record.from_rows(rows, given.table["start"].min(), known)
    notices, rng = list(rows.provenance.warnings), np.random.default_rng(random.seed)
    table, shapes = _measurable(given, record, settings.buffer, notices)
    units = build_units(record, shapes, settings.ring)
    _check_units(record, units, given.label)

    treated = np.asarray(table.get(ARM, pd.Series("", table.index)) != CONTROL)
    controls = None if treated.all() else shapes[~treated]
    if given.controls is not None:
        controls = _controls(given.controls, record, shapes, settings.buffer)
    randomised = PAIR in table and table[PAIR].nunique() >= LEAST_PAIRS
    operation = Operation(
        Panel.of_incidents(record, units),
        treated,
        np.array([*map(record.steps_at, table["start"])]),
        len(record.steps),
        randomise(table[PAIR].to_numpy(), treated, _ASSIGNMENTS, rng) if randomised else None,
    )
    period = choose_period(settings.period, record)
    with serial_blas():
        effects, periods = operation.effects(), period_table(operation, period)
        harm = None
        if record.harm is not None:
            harm = replace(operation, panel=Panel.of_harm(record, units)).effects()
        rows_of_checks = [
            *checks.other_estimates(operation, controls, settings.ring),
            *checks.placebos_in_time(operation),
        ]
        placebo_sets = checks.placebos_in_place(operation, rng)
    for notice in _notices(table, record):
        warn(notice, notices)

    placed, steps = record.coverage.placed, record.steps
    placed.rows.count_unchosen(provenance := placed.rows.provenance)
    counts, shares = record.target.tocoo(), operation.panel.shares(record.origin)
    keys = row_filter.describe() | settings.to_summary(
        places=given.run.name if given.run else layer_name(places),
        start=None if settings.start is None else f"{table['start'].min():%Y-%m-%d}",
        controls=None if settings.controls is None else layer_name(settings.controls),
        period=period,
    )
    summary: ImpactSummary = {
        "kind": "impact",
        "version": version("crimetopics"),
        "seed": random.seed,
        "settings": cast(ImpactKeys, keys | {"since": provenance.since, "until": provenance.until}),
        "categories": rows.categories,
        "data_start": f"{steps[0].start_time:%Y-%m-%d}",
        "data_end": f"{steps[-1].end_time:%Y-%m-%d}",
        "start": f"{steps[operation.timing[0, 1]].start_time:%Y-%m-%d}",
        "last_start": f"{steps[operation.timing[-1, 1]].start_time:%Y-%m-%d}",
        "end": f"{steps[-1].end_time:%Y-%m-%d}",
        "places": int(treated.sum()),
        "controls": 0 if controls is None else len(controls),
        "method": "randomisation" if randomised else checks.FORECAST,
        "verdict": verdict(effects),
        **effects,
        "spillover": spillover(effects),
        "harm": harm,
        "p_value": operation.between_arms("treated")[1] if randomised else None,
        "fitted_shares": {
            zone: float(shares @ (operation.zone(zone) & operation.active))
            for zone in ("treated", "nearby")
        },
        "checks": rows_of_checks,
        "fit_before": fit_before(periods),
        "placebos_in_place": placebo_sets,
        "shareable": False,
        "withheld": [],
        **warning_lists(notices),
        **provenance_summary(provenance, int(counts.sum())),
        "input_digest": digest_of(
            counts.row.astype(np.int64), record.places[counts.col].round(2), counts.data
        ),
        "study_area": {
            "boundary": provenance.boundary,
            "crs": str(record.crs),
            "area_km2": record.outline.area / 1e6,
        },
        "data_coverage": [gap.describe() for gap in record.coverage.gaps],
        "unlocated_categories": {**record.coverage.unlocated_among(row_filter.categories or [])},
    }
    sizes = placed.rows.table.groupby("category", observed=True)["count"].sum()
    return Impact(
        summary,
        place_table(operation, table, shapes),
        periods,
        record.outline,
        given.streets,
        given.from_incidents,
        [name for name in rows.categories if sizes.get(name, 0) < LEAST_SHOWN],
    )


def _measurable(
    given: TreatedPlaces, record: Record, buffer: float, notices: list[Notice]
) -> tuple[gpd.GeoDataFrame, Geometries]:
    """The places that lie in the study area and began within the data, with their polygons."""
    table, inputs = given.table, record.coverage.placed.rows.provenance.inputs
    shapes = as_polygons(table.geometry, buffer, record.crs)
    inside = shapely.area(shapely.intersection(shapes, record.outline)) > 0
    begun = np.array([record.steps_at(start)[1] < len(record.steps) for start in table["start"]])
    if not begun.any():
        raise InputError(
            f"{inputs} ends in {record.steps[-1]}, before any whole period after the start. Give "
            "later incidents, or check --start."
        )
    if not (inside & begun).any():
        raise InputError(
            f"{given.label} miss the data: they lie outside the area of {inputs}. Give the "
            "incidents of the same place, and check the coordinate systems."
        )
    for left, why in (~inside, "lie outside the study area"), (~begun, "begin after the data ends"):
        if left.any():
            text = f"{left.sum():,} of the {len(table):,} places {why}, and are left out"
            names = some([*table.loc[left, "name"]], 3)
            warn(Notice(Code.UNMEASURED_PLACES, f"{text}: {names}.", f"{text}."), notices)
    return table[inside & begun].reset_index(drop=True), shapes[inside & begun]


def _check_units(record: Record, units: Units, label: str) -> None:
    inputs, untreated = record.coverage.placed.rows.provenance.inputs, units.zone == UNTREATED
    before, after = (
        record.target[steps].sum(axis=0) @ units.members
        for steps in (slice(record.origin), slice(record.origin, None))
    )
    share = before[untreated].sum() / (before.sum() or 1)
    if untreated.sum() < _LEAST_TILES or share < _LEAST_UNTREATED:
        raise InputError(
            f"{label} and their ring cover nearly everything: they hold {1 - share:.0%} of the "
            f"earlier incidents of {inputs}, which leaves too little to compare them with. Give "
            "the incidents of the whole city or force, or a narrower --ring."
        )
    anything = sum(record.others, record.target).sum(axis=0) @ units.members
    if not anything[units.zone == TREATED].any():
        raise InputError(
            f"{label} miss the data: no incident of {inputs} lies in them. Check that they are "
            "the right places, and for streets or points give a wider --buffer."
        )
    if not after[untreated].any():
        raise InputError(
            f"after the start, {inputs} has none of the chosen incidents in untreated places, so "
            "there is nothing to compare with. Give later incidents of the whole city or force, "
            "and check that the category was not renamed."
        )


def _controls(
    given: gpd.GeoSeries, record: Record, treated: Geometries, buffer: float
) -> Geometries:
    shapes = as_polygons(given, buffer, record.crs)
    free = shapely.difference(record.outline, shapely.union_all(treated))
    if not (usable := shapely.area(shapely.intersection(shapes, free)) > 1).any():
        raise InputError(
            "the controls lie outside the study area, or within the treated places. Give "
            "untreated places of the same city, or leave them out to have them matched."
        )
    return np.asarray(shapes[usable])


def _notices(table: gpd.GeoDataFrame, record: Record) -> Iterator[Notice]:
    coverage, rows = record.coverage, record.coverage.placed.rows
    # A last period that is unfinished needs no word, since the count goes by the day.
    for notice in record_notices(coverage, coverage.gaps, timed=rows.shift != ALWAYS):
        if notice.code is not Code.UNFINISHED_PERIOD:
            yield notice
    if found := found_by_patrols(rows.categories):
        text = (
            "patrols themselves discover most incidents of {}, so more officers bring more records "
            "of them. A rise may be no more crime, and it may hide a fall."
        )
        advice = how_to_leave_out(found, rows.categories)
        shared = text.format("some of these categories")
        yield Notice(Code.FOUND_BY_PATROLS, text.format(some(found, 2)) + advice, shared)
    if any(record.steps_at(one)[0] < record.steps_at(one)[1] for one in table["start"].unique()):
        yield Notice.public(
            Code.PARTIAL_DATES,
            "the incidents' dates name only a month or a week, so one in which a place began is "
            "left out of both its history and its result.",
        )
    if PAIR in table and (pairs := table[PAIR].nunique()) < LEAST_PAIRS:
        yield Notice.public(
            Code.SMALL_TRIAL,
            f"with fewer than {LEAST_PAIRS} pairs ({pairs} here), the assignment itself can show "
            "nothing, so the result rests on the forecast and on similar untreated places.",
        )
