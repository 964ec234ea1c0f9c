"""Check issued maps against what then happened."""

# mypy: extra-checks=False

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import geopandas as gpd
import pandas as pd

from crimetopics.cells.base import AREA, CellLayer, Measure
from crimetopics.cells.kinds import is_given
from crimetopics.cells.polygons import PolygonLayer
from crimetopics.counts.study_area import place_rows
from crimetopics.errors import InputError, warn, warning_lists
from crimetopics.evaluation.checks import check_boundary, mismatches
from crimetopics.evaluation.exposure import Exposure
from crimetopics.evaluation.observed import Observed
from crimetopics.evaluation.own_map import OwnMap
from crimetopics.evaluation.reviewed_maps import MapsLike, ReviewedMaps
from crimetopics.evaluation.schedules import compare_plans, review_schedules, schedule_verdict
from crimetopics.evaluation.scoring import ISSUED, ScoredMap, cells_of, equal_size_scores
from crimetopics.forecast.result import Forecast
from crimetopics.incidents.categories import category_key, read_weights
from crimetopics.incidents.events import Events, resolution
from crimetopics.incidents.layers import BoundaryLike
from crimetopics.incidents.periods import TimeOfWeekFilter
from crimetopics.incidents.selection import RowFilter, Rows, names_of
from crimetopics.incidents.values import as_span
from crimetopics.io.sources import PathLike
from crimetopics.options import with_keywords
from crimetopics.settings.incidents import SCORED, Selection
from crimetopics.summaries.evaluation import ReviewSummary, ScoreRow
from crimetopics.summaries.shared import records

_IF_PATROLLED = (
    "If the hotspots were patrolled, crime that was prevented counts here against the map: "
    "`crimetopics impact` measures it."
)
_WHOLE, _TEXT = ("rank", "hotspot_id", "lower_90", "upper_90"), ("district", "name")


@dataclass(eq=False, repr=False)
class Review:
    """What `score` returns.

    Attributes:
        hotspots: A GeoDataFrame with `expected` and `observed` for each hotspot of each map.
        scores: Each map as issued, and every map on as much area as each of the others took.
        schedule_scores: What each forecast's schedule caught, beside plainer plans, if it had one.
        summary: The dates, settings, warnings and scores, ready for JSON.
    """

    hotspots: gpd.GeoDataFrame
    scores: pd.DataFrame
    schedule_scores: pd.DataFrame
    summary: ReviewSummary

    def __repr__(self) -> str:
        return f"<Review of {self.summary['start']} to {self.summary['end']}. {self.verdict}>"

    def _repr_html_(self) -> str:
        from crimetopics.report.html.review import review_card

        return review_card(self)

    @property
    def verdict(self) -> str:
        """What each map caught, in words."""
        return self.summary["verdict"]

    def save(self, folder: PathLike) -> None:
        """Write the report, both tables and summary.json: all of them, or none."""
        from crimetopics.report.evaluation_files import write_review

        write_review(self, Path(folder).expanduser())


@with_keywords()
def score(
    maps: MapsLike | ReviewedMaps,
    incidents: pd.DataFrame,
    *,
    since: object = None,
    until: object = None,
    selection: Annotated[Selection, SCORED],
    boundary: BoundaryLike | None = None,
) -> Review:
    """Check maps against the incidents that were then recorded.

    A map is a `Forecast`, a forecast's folder, or hotspots as a GIS file or GeoDataFrame. Give one,
    a list, or a dict that names them. A forecast says which incidents count, and the other
    arguments override that. For polygons alone, they say it, and `boundary` is the area. Beside a
    forecast on streets, hotspots may be lines too, and every map is measured in length of street.
    """
    given = ReviewedMaps.read(maps)
    run = next(iter(given.forecasts), None)
    row_filter, rows = chosen_rows(run, selection, incidents, boundary)
    first, last = _dates(run, rows, since, until)
    chosen = rows.table[row_filter.holds(rows, first, last)]
    notices = list(rows.provenance.warnings)

    study, observed = _observe(run, rows, chosen, row_filter.weights)
    if not observed.weight.sum():
        raise InputError(
            f"{rows.provenance.inputs} has no incident to score in the study area from {first} to "
            f"{last}. It runs from {rows.times.min():%Y-%m-%d} to {rows.times.max():%Y-%m-%d}: "
            "give the incidents of the same place and dates."
        )
    exposure = Exposure.from_rows(rows, first, last, run)
    for notice in *mismatches(given, row_filter, chosen, first, last), *exposure.notices():
        warn(notice, notices)

    scored = {
        name: ScoredMap.from_own_map(one, observed, study)
        if isinstance(one, OwnMap)
        else ScoredMap.from_forecast(exposure.scale(one), observed, study)
        for name, one in given.named.items()
    }
    measure, weighted = study.measure, bool(row_filter.weights)
    hotspots, scores = (
        _hotspots(scored, measure, weighted),
        equal_size_scores(scored, observed, study),
    )
    schedules = review_schedules(given.named, rows, (first, last), row_filter.weights, notices)
    plans = {str(name): compare_plans(own) for name, own in schedules.groupby("map", sort=False)}
    sentences = [*_sentences(records(scores), hotspots, measure, weighted)]
    sentences += [schedule_verdict(one, weighted=weighted, of=name) for name, one in plans.items()]
    summary: ReviewSummary = {
        "kind": "review",
        "version": version("crimetopics"),
        "settings": row_filter.describe(),
        "categories": sorted(chosen["category"].astype(str).unique()),
        "start": first,
        "end": last,
        "maps": list(scored),
        "incidents": int(observed.counts.sum()),
        "forecast_total": exposure.scale(run).summary["total"] if run else None,
        "unlocated_categories": exposure.coverage.unlocated_among(row_filter.categories or []),
        "input_files": rows.provenance.files,
        **warning_lists(notices),
        "verdict": " ".join([*sentences, _IF_PATROLLED]),
        "scores": records(scores),
        "schedules": plans,
    }
    size = float(study.size.sum() / measure.scale)
    summary.update({"study_area_km2": size} if measure is AREA else {"study_length_km": size})
    return Review(hotspots, scores, schedules.drop(columns="variance"), summary)


def chosen_rows(
    run: Forecast | None, asked: Selection, incidents: pd.DataFrame, boundary: BoundaryLike | None
) -> tuple[RowFilter, Rows]:
    """Which incidents count, by the run unless others are `asked` for, and the checked rows."""
    usual = RowFilter() if run is None else run.row_filter
    times = usual.shift.describe()
    row_filter = replace(
        usual,
        categories=names_of(asked.category) or usual.categories,
        shift=TimeOfWeekFilter.from_settings(
            asked.hours or times["hours"], asked.days or times["days"]
        ),
        weights=usual.weights if asked.weights is None else read_weights(asked.weights),
    )
    events = Events.from_table(row_filter.screened(incidents), boundary)
    row_filter = replace(row_filter, reading=events.provenance.reading)
    row_filter.check_names(events, strictly=asked.category is not None)
    names = row_filter.among([*map(str, events.table["category"].unique())])
    known = {category_key(name): weight for name, weight in (row_filter.weights or {}).items()}
    weights = {name: known.get(category_key(name), 0) for name in names}
    placeholders = run.summary.get("default_points", []) if run else []
    return row_filter, Rows.from_events(events, names, row_filter.shift, weights, placeholders)


def _dates(run: Forecast | None, rows: Rows, since: object, until: object) -> tuple[str, str]:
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


def _observe(
    run: Forecast | None, rows: Rows, chosen: pd.DataFrame, weights: dict[str, float] | None
) -> tuple[CellLayer, Observed]:
    """The study area, and the chosen incidents that count against it."""
    study: CellLayer
    if run is None:
        placed = place_rows(rows, None)
        study = PolygonLayer.from_outline(placed.outline, placed.crs)
    else:
        study = cells_of(run)
        check_boundary(run, rows)
    assert study.crs is not None
    observed = Observed.from_rows(chosen, study.crs, weights)
    # A run dropped what lay beyond its boundary or the user's cells. Beyond an outline lie misses.
    outlined = run and not (
        run.summary["study_area"]["boundary"] or is_given(run.summary["settings"]["cells"])
    )
    return study, observed if outlined else observed.within(study)


def _hotspots(scored: dict[str, ScoredMap], measure: Measure, weighted: bool) -> gpd.GeoDataFrame:
    """Every map's hotspots in one table, with blanks for what plain polygons lack."""
    had = {column for one in scored.values() for column in one.hotspots}
    texts = [*_TEXT, *(column for column in ("streets", "arm") if column in had)]
    columns = [
        *("map", "rank", "hotspot_id", *texts, measure.size_column),
        *("expected", "lower_90", "upper_90", "observed", *["harm", "observed_harm"] * weighted),
    ]
    table = pd.concat([one.hotspots.assign(map=name) for name, one in scored.items()])
    table = table.reset_index(drop=True).reindex(columns=[*columns, "geometry"])
    return table.astype(dict.fromkeys(_WHOLE, "Int64") | dict.fromkeys(texts, "string"))


def _sentences(
    scores: list[ScoreRow], hotspots: pd.DataFrame, measure: Measure, weighted: bool
) -> Iterator[str]:
    what = "harm" if weighted else "incidents"
    for row in scores:
        name, caught = row["map"], f"{row['hit_rate']:.1%}"
        if row["layout"] == ISSUED:
            yield (
                f'"{name}" caught {caught} of the {what} on {row["coverage"]:.2%} of the '
                f"{measure.noun}, {row['pai']:.1f} times what chance would."
            )
            yield from _against_expected(hotspots[hotspots["map"] == name])
        elif name != row["area_of"]:
            yield f'At that {measure.noun}, "{name}" ({row["layout"]}) catches {caught}.'


def _against_expected(table: pd.DataFrame) -> Iterator[str]:
    if table["expected"].notna().all():
        held = table["observed"].between(table["lower_90"], table["upper_90"]).sum()
        yield (
            f"Its hotspots had {table['observed'].sum():,} incidents against "
            f"{table['expected'].sum():,.0f} expected, and {held:,} of the {len(table):,} lay "
            "within their 90% intervals."
        )
