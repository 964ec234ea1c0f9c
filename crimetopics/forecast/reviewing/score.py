"""Choose the incidents that judge some maps, and mark the maps."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import shapely

from crimetopics.errors import InputError, warn
from crimetopics.forecast.arrivals import Arrivals
from crimetopics.forecast.categories import category_key
from crimetopics.forecast.issued import Issued
from crimetopics.forecast.own_map import OwnMap
from crimetopics.forecast.periods import MONTH, build_calendar
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.record import resolution, span
from crimetopics.forecast.reviewing.maps import Maps, MapsLike
from crimetopics.forecast.reviewing.marking import Marked, Sheet, equal_area_scores
from crimetopics.forecast.reviewing.result import Review
from crimetopics.forecast.rows import Rows, check_rows, names_of
from crimetopics.forecast.selection import Selection
from crimetopics.forecast.shift import Shift
from crimetopics.forecast.weights import WeightsLike, read_weights
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.boundary import BoundaryLike
from crimetopics.incidents.values import as_span
from crimetopics.mesh.own_polygons import closed_union

_DAY = pd.Timedelta(days=1)
# An outline reaches a little beyond the boundary of the same place.
_MOST_BEYOND = 0.05
_ALL = 0.995


def score(
    maps: MapsLike | Maps,
    incidents: pd.DataFrame,
    *,
    since: object = None,
    until: object = None,
    category: str | Sequence[str] | None = None,
    hours: str | None = None,
    days: str | Sequence[str] | None = None,
    weights: WeightsLike | None = None,
    boundary: BoundaryLike | None = None,
) -> Review:
    """Check maps against the incidents that came.

    A map is a `Forecast`, a forecast's folder, or hotspot polygons as a GIS file or GeoDataFrame.
    Give one, a list, or a dict that names them. A forecast says which incidents count, and the
    other arguments override that. For polygons alone, they say it, and `boundary` is the area.
    """
    given = Maps.of(maps)
    run = next(iter(given.forecasts), None)
    selection = _selection(run, category, hours, days, weights)
    rows = check_rows(selection.screened(incidents), None, boundary, selection.shift)
    selection = replace(selection, reading=rows.provenance.reading)
    selection.check_names(rows, strictly=category is not None)
    first, last = _dates(run, rows, since, until)
    chosen = rows.table[selection.holds(rows, first, last)]
    record = list(rows.provenance.warnings)

    if run is None:
        placed = place_rows(rows, None)
        crs, outline = placed.crs, placed.outline
        came = Arrivals.of(chosen, crs, selection.weights)
        came, area = came.only(shapely.intersects_xy(outline, *came.points.T)), outline.area
    else:
        crs, area = run.cells.crs, run.cells["area_m2"].sum()
        came = Arrivals.of(chosen, crs, selection.weights)
        _check_boundary(run, rows)
        if run.summary["study_area"]["boundary"] or run.summary["settings"]["cells"] == "polygons":
            # The run dropped what lay beyond those. Beyond a mere outline lie misses.
            came = came.only(Sheet.of(run, came.points, crs).cell >= 0)
        if len(given.forecasts) < len(given.named):
            outline = _outline(run)
    if not came.worth.sum():
        raise InputError(
            f"{rows.provenance.inputs} has no incident to score in the study area from {first} to "
            f"{last}. It runs from {rows.times.min():%Y-%m-%d} to {rows.times.max():%Y-%m-%d}: "
            "give the incidents of the same place and dates."
        )
    cover = _days_covered(rows, first, last)
    for caution in *_cautions(given, chosen, first, last, cover), *_departures(run, selection):
        warn(caution, record)

    marked = {
        name: Marked.of_polygons(one, came, outline, crs)
        if isinstance(one, OwnMap)
        else Marked.of_forecast(one, came, crs)
        for name, one in given.named.items()
    }
    summary: dict[str, Any] = {
        "kind": "review",
        "version": version("crimetopics"),
        "settings": selection.describe(),
        "categories": sorted(chosen["category"].astype(str).unique()),
        "start": first,
        "end": last,
        "maps": list(marked),
        "incidents": int(came.counts.sum()),
        "forecast_total": run and run.summary["total"],
        "study_area_km2": float(area / 1e6),
        "input_files": rows.provenance.files,
        "warnings": record,
    }
    return Review(marked, equal_area_scores(marked, came, area), summary)


def _selection(
    run: Issued | None,
    category: str | Sequence[str] | None,
    hours: str | None,
    days: str | Sequence[str] | None,
    weights: WeightsLike | None,
) -> Selection:
    usual = Selection() if run is None else run.selection
    times = usual.shift.describe()
    return replace(
        usual,
        categories=names_of(category) or usual.categories,
        shift=Shift.of(hours or times["hours"], days or times["days"]),
        weights=usual.weights if weights is None else read_weights(weights),
    )


def _dates(run: Issued | None, rows: Rows, since: object, until: object) -> tuple[str, str]:
    """The first and last day: those asked for, or else the forecast's, or else the data's."""
    coarse = resolution(rows.times, rows.provenance) == "month"
    ends = rows.times.min(), rows.times.max().to_period("M" if coarse else "D").end_time
    if run is not None:
        ends = pd.Timestamp(run.summary["start"]), pd.Timestamp(run.summary["end"])
    first = ends[0] if since is None else as_span("since", since).start_time
    last = ends[1] if until is None else as_span("until", until).end_time
    if coarse and not (first.is_month_start and last.is_month_end):
        raise InputError(
            f"{rows.provenance.inputs} gives only the month of each incident, so it cannot tell "
            f"what came from {first:%Y-%m-%d} to {last:%Y-%m-%d}. Give data with full dates."
        )
    return f"{first:%Y-%m-%d}", f"{last:%Y-%m-%d}"


def _days_covered(rows: Rows, first: str, last: str) -> float:
    """The share of the shift's days between these dates for which there is data."""
    days = pd.date_range(first, last)
    days = days[days.day_of_week.isin(rows.shift.days)]
    if resolution(rows.times, rows.provenance) == "week":
        near = (days > rows.times.min() - 7 * _DAY) & (days < rows.times.max() + 7 * _DAY)
        return float(near.mean())
    calendar = build_calendar(rows.times, replace(MONTH, shift=rows.shift), rows.provenance)
    recorded = days.to_period("M").isin(calendar.periods[calendar.observed])
    begin, end = (
        edge - rows.shift.offset
        for edge in span(rows.times + rows.shift.offset, "M", rows.provenance)
    )
    return float((recorded * rows.shift.covered(days, begin, end)).mean())


def _check_boundary(run: Issued, rows: Rows) -> None:
    """Refuse incidents that were cut to less ground than the forecast's: its area would mislead."""
    if (area := rows.provenance.study_area()) is None:
        return
    middles = project(shapely.get_coordinates(run.cells.centroid), run.cells.crs, DEGREES)
    beyond = np.average(~shapely.intersects_xy(area, *middles.T), weights=run.cells["expected"])
    if beyond > _MOST_BEYOND:
        raise InputError(
            f"{beyond:.0%} of what {run.name} expects lies beyond {rows.provenance.boundary}. A "
            "forecast is scored on all its ground: leave --boundary out."
        )


def _departures(run: Issued | None, selection: Selection) -> Iterator[str]:
    """How the incidents chosen may differ from those that were forecast."""
    if run is None:
        return
    ours, theirs, withheld = selection.describe(), run.selection.describe(), run.summary["withheld"]
    for settings in ours, theirs:
        settings["category"] = sorted(map(category_key, settings["category"] or ()))
    if changed := [name for name in ours if ours[name] != theirs[name] and name not in withheld]:
        yield (
            f"the incidents were chosen with another --{' and --'.join(changed)} than {run.name} "
            "was, so its expected counts are not for them."
        )
    if unknown := [name for name in withheld if name not in selection.reading]:
        flags = " and ".join("--" + name.replace("_", "-").removesuffix("s") for name in unknown)
        yield (
            f"{run.name} is shareable, and does not say which rows its {flags} left out. They are "
            "scored too, unless you give that again or score the full run."
        )


def _cautions(
    maps: Maps, chosen: pd.DataFrame, first: str, last: str, cover: float
) -> Iterator[str]:
    for one in maps.forecasts:
        end = one.summary["data_end"]
        if seen := int(chosen["count"][chosen["time"] < pd.Timestamp(end) + _DAY].sum()):
            yield (
                f"{seen:,} of the incidents scored overlap the training data of {one.name}, which "
                f"runs to {end}. A map does well on what it has seen, so its scores are too high."
            )
    for own in {(run.summary["start"], run.summary["end"]) for run in maps.forecasts} - {
        (first, last)
    }:
        yield (
            f"the incidents are of {first} to {last}, but the expected counts are for "
            f"{own[0]} to {own[1]}."
        )
    if cover < _ALL:
        yield (
            f"the incidents cover only {cover:.0%} of the days from {first} to {last}, so "
            "the observed counts are too low."
        )


def _outline(run: Issued) -> shapely.Geometry:
    cells = run.cells.geometry.to_numpy()
    if run.summary["settings"]["cells"] == "polygons":
        return closed_union(cells)
    return shapely.union_all(cells)
