"""Choose the incidents that judge some maps, and mark the maps."""

from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any

import pandas as pd
import shapely

from crimetopics.errors import InputError, warn
from crimetopics.forecast.arrivals import Arrivals
from crimetopics.forecast.categories import category_key
from crimetopics.forecast.events import Events
from crimetopics.forecast.issued import Issued
from crimetopics.forecast.own_map import OwnMap
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.record import resolution
from crimetopics.forecast.reviewing.exposure import Exposure
from crimetopics.forecast.reviewing.fairness import cautions, check_boundary
from crimetopics.forecast.reviewing.maps import Maps, MapsLike
from crimetopics.forecast.reviewing.marking import Marked, Sheet, equal_area_scores
from crimetopics.forecast.reviewing.result import Review
from crimetopics.forecast.rows import Rows, names_of
from crimetopics.forecast.selection import Selection
from crimetopics.forecast.shift import Shift
from crimetopics.forecast.weights import WeightsLike, read_weights
from crimetopics.incidents.boundary import BoundaryLike
from crimetopics.incidents.values import as_span
from crimetopics.mesh.own_polygons import closed_union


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
    events = Events.from_table(selection.screened(incidents), boundary)
    selection = replace(selection, reading=events.provenance.reading)
    selection.check_names(events, strictly=category is not None)
    names = selection.among([*map(str, events.table["category"].unique())])
    known = {category_key(name): weight for name, weight in (selection.weights or {}).items()}
    harms = {name: known.get(category_key(name), 0) for name in names}
    placeholders = (run and run.summary.get("default_points")) or ()
    rows = Rows.from_events(events, names, selection.shift, harms, placeholders)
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
        check_boundary(run, rows)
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
    exposure = Exposure.from_rows(rows, first, last, run)
    for caution in *cautions(given, selection, rows, first, last), *exposure.cautions():
        warn(caution, record)

    marked = {
        name: Marked.of_polygons(one, came, outline, crs)
        if isinstance(one, OwnMap)
        else Marked.of_forecast(exposure.scale(one), came, crs)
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
        "forecast_total": run and exposure.scale(run).summary["total"],
        "study_area_km2": float(area / 1e6),
        "unlocated_categories": exposure.coverage.unlocated_among(selection.categories or []),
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


def _outline(run: Issued) -> shapely.Geometry:
    cells = run.cells.geometry.to_numpy()
    if run.summary["settings"]["cells"] == "polygons":
        return closed_union(cells)
    return shapely.union_all(cells)
