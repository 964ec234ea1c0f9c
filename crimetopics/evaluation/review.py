"""Check issued maps against what then happened."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd
import shapely

from crimetopics.cells.polygons import closed_union
from crimetopics.counts.study_area import place_rows
from crimetopics.errors import InputError, warn
from crimetopics.evaluation.checks import Exposure, MapsLike, ReviewedMaps, cautions, check_boundary
from crimetopics.evaluation.observed import Observed, OwnMap
from crimetopics.evaluation.scoring import ISSUED, RankedCells, ScoredMap, equal_area_scores
from crimetopics.forecast.issued import Issued
from crimetopics.forecast.summaries import records
from crimetopics.incidents.categories import WeightsLike, category_key, read_weights
from crimetopics.incidents.events import Events, resolution
from crimetopics.incidents.layers import BoundaryLike
from crimetopics.incidents.periods import TimeOfWeekFilter
from crimetopics.incidents.selection import Rows, Selection, names_of
from crimetopics.incidents.values import as_span
from crimetopics.io.sources import PathLike

_WHOLE = ("rank", "hotspot_id", "lower_90", "upper_90")
_ORDER = (
    *("map", "rank", "hotspot_id", "district", "name", "area_m2"),
    *("expected", "lower_90", "upper_90", "observed"),
)


class Review:
    """What `score` returns.

    Attributes:
        verdict: What each map caught, in words.
        hotspots: A GeoDataFrame with `expected` and `observed` for each hotspot of each map.
        scores: Each map as issued, and every map on as much ground as each of the others took.
        summary: The dates, settings, warnings and scores, ready for JSON.
    """

    def __init__(
        self, marked: dict[str, ScoredMap], scores: pd.DataFrame, about: dict[str, Any]
    ) -> None:
        table = pd.concat([one.hotspots.assign(map=name) for name, one in marked.items()])
        harm = ["harm", "observed_harm"] * bool(about["settings"]["weights"])
        table = table.reset_index(drop=True).reindex(columns=[*_ORDER, *harm, "geometry"])
        types = dict.fromkeys(_WHOLE, "Int64") | dict.fromkeys(("district", "name"), "string")
        self.hotspots: gpd.GeoDataFrame = table.astype(types)
        self.scores = scores
        self.verdict = " ".join(self._sentences("harm" if harm else "incidents"))
        self.summary = {**about, "verdict": self.verdict, "scores": records(scores)}

    def __repr__(self) -> str:
        return f"<Review of {self.summary['start']} to {self.summary['end']}. {self.verdict}>"

    def _repr_html_(self) -> str:
        from crimetopics.report.html.review import review_card

        return review_card(self)

    def save(self, folder: PathLike) -> None:
        """Write the report, both tables and summary.json: all of them, or none."""
        from crimetopics.report.crime_folders import write_review

        write_review(self, Path(folder).expanduser())

    def _sentences(self, what: str) -> Iterator[str]:
        for row in records(self.scores):
            name, basis = row["map"], row["area_of"]
            if row["layout"] == ISSUED:
                yield (
                    f'"{name}" caught {row["hit_rate"]:.1%} of the {what} on {row["coverage"]:.2%} '
                    f"of the area, {row['pai']:.1f} times what chance would."
                )
                yield from self._against_expectation(self.hotspots[self.hotspots["map"] == name])
            elif name != basis:
                yield f'At that area, "{name}" ({row["layout"]}) catches {row["hit_rate"]:.1%}.'

    @staticmethod
    def _against_expectation(table: pd.DataFrame) -> Iterator[str]:
        if table["expected"].notna().all():
            held = table["observed"].between(table["lower_90"], table["upper_90"]).sum()
            yield (
                f"Its hotspots had {table['observed'].sum():,} incidents against "
                f"{table['expected'].sum():,.0f} expected, and {held:,} of the {len(table):,} lay "
                "within their 90% intervals."
            )


def score(
    maps: MapsLike | ReviewedMaps,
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
    given = ReviewedMaps.of(maps)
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
        came = Observed.of(chosen, crs, selection.weights)
        came, area = came.only(shapely.intersects_xy(outline, *came.points.T)), outline.area
    else:
        crs, area = run.cells.crs, run.cells["area_m2"].sum()
        came = Observed.of(chosen, crs, selection.weights)
        check_boundary(run, rows)
        if run.summary["study_area"]["boundary"] or run.summary["settings"]["cells"] == "polygons":
            # The run dropped what lay beyond those. Beyond a mere outline lie misses.
            came = came.only(RankedCells.of(run, came.points, crs).cell >= 0)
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
        name: ScoredMap.of_polygons(one, came, outline, crs)
        if isinstance(one, OwnMap)
        else ScoredMap.of_forecast(exposure.scale(one), came, crs)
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
        shift=TimeOfWeekFilter.of(hours or times["hours"], days or times["days"]),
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
