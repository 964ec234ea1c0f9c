"""A forecast: its tables and summary, as built from a model or read back from a folder."""

import os
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias
from warnings import catch_warnings

import geopandas as gpd
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.cells.base import Cells
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.descriptions.topics import Descriptions
from crimetopics.errors import CrimetopicsWarning, InputError, Notice, read_notices
from crimetopics.forecast.current_alerts import current_alerts
from crimetopics.forecast.folder import RunFolder, folder_of, mesh_from_layers, read_run
from crimetopics.forecast.pipeline import Pipeline
from crimetopics.forecast.sharing import disclosure
from crimetopics.forecast.sharing.pooling import pool_source
from crimetopics.forecast.source import ForecastSource, with_columns
from crimetopics.forecast.stored import read_model
from crimetopics.forecast.summary import build_summary
from crimetopics.hotspots.budget import Budget
from crimetopics.hotspots.population import Population
from crimetopics.hotspots.profiles import Profiles, RecordedIncidents
from crimetopics.hotspots.streets import named_streets, with_streets
from crimetopics.hotspots.tracking import EarlierRun, check_previous
from crimetopics.hotspots.trial import ARM, CONTROL, TrialDesign, check_not_a_trial
from crimetopics.incidents.layers import LayerLike, read_once
from crimetopics.incidents.periods import forecast_window
from crimetopics.incidents.selection import RowFilter
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.sources import PathLike
from crimetopics.models.base import Model
from crimetopics.models.intervals import cell_intervals
from crimetopics.models.per_category import FittedPerCategory
from crimetopics.models.registry import MODELS
from crimetopics.settings.forecast import HotspotSettings
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.summaries.shared import LEAST_SHOWN
from crimetopics.threads import side_by_side
from crimetopics.warning_codes import Code

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False, kw_only=True)
class Forecast:
    """What `Forecaster.predict` returns, and what `Forecast.load` reads back.

    Attributes:
        summary: The settings, data, diagnostics and headline figures, ready for JSON.
        cells: A GeoDataFrame with a row for each cell.
        issued_hotspots: One with a row for each hotspot. `hotspots()` gives a copy.
        districts: One with a row for each district, or None without `areas`.
        schedule: When to be at the hotspots, in blocks of hours, or None without `patrol_hours`.
        changes: One with a row for each rising or cooling place, flagged or not.
        proportions: Each topic's share of each past period. A baseline has no topics.
        neighbours: Each pair of neighbouring cells.
        name: What messages call it.
    """

    summary: ForecastSummary
    cells: gpd.GeoDataFrame
    issued_hotspots: gpd.GeoDataFrame
    districts: gpd.GeoDataFrame | None
    schedule: pd.DataFrame | None
    changes: gpd.GeoDataFrame
    proportions: pd.DataFrame
    neighbours: pd.DataFrame
    name: str = "the forecast"
    _origin: ForecastSource | RunFolder

    @classmethod
    def load(cls, folder: PathLike, *, model: Model | None = None) -> Self:
        """Read the forecast that `save` or a command wrote in a folder. Nothing is fitted.

        The folder's model is read only when it is needed: by `profiles`, `draws`, `shareable`,
        `save` and another budget of `hotspots`. They refuse a folder that has none, such as a
        shareable one. If the forecast was made with a `model` of your own, give that for them.
        """
        path = folder_of(folder)
        summary, layers = read_run(path)
        return cls(
            summary=summary,
            cells=layers["cells"],
            issued_hotspots=layers["hotspots"],
            districts=layers.get("districts"),
            schedule=layers.get("schedule"),
            changes=layers["changes"],
            proportions=layers["proportions"],
            neighbours=layers["neighbours"],
            name=str(path),
            _origin=RunFolder.from_path(path, model),
        )

    def __repr__(self) -> str:
        summary = self.summary
        return (
            f"<Forecast for {summary['start']} to {summary['end']} from data to "
            f"{summary['data_end']}: {self.cells['expected'].sum():,.0f} incidents expected>"
        )

    def _repr_html_(self) -> str:
        from crimetopics.report.html.forecast import forecast_card

        return forecast_card(self)

    @property
    def effects(self) -> pd.DataFrame:
        """Each covariate's effect on the log rate, per standard deviation, with its interval."""
        columns = ["covariate", "effect", "lower_90", "upper_90"]
        return pd.DataFrame(self.summary["effects"], columns=columns).set_index("covariate")

    @property
    def relative_risks(self) -> pd.DataFrame:
        """The rate within the best distance of each of your layers, over that elsewhere."""
        columns = ["covariate", "within_m", "relative_risk", "lower_90", "upper_90", "coverage"]
        rows = self.summary.get("relative_risks", [])
        return pd.DataFrame(rows, columns=columns).set_index("covariate")

    @cached_property
    def profiles(self) -> Profiles:
        """Each hotspot's `history`, `categories` and `hours`, by `hotspot_id`."""
        hotspots = self.issued_hotspots
        recorded = RecordedIncidents.from_shapes(
            hotspots.geometry.to_numpy(), self._source.fitted.data
        )
        found = recorded.profiles(pd.Index(hotspots["hotspot_id"]))
        return disclosure.shareable_profiles(found, self.summary) if self.is_pooled else found

    @cached_property
    def mesh(self) -> Cells:
        """The cells' geometry and neighbours. Without the model, they come from the tables."""
        with suppress(InputError):
            return self._source.fitted.data.cells
        return mesh_from_layers(self.cells, self.neighbours)

    @property
    def has_model(self) -> bool:
        """Whether the fitted model is at hand, in memory or in a file that can be opened."""
        if isinstance(origin := self._origin, ForecastSource):
            return True
        known = origin.model is not None or self.summary["settings"]["model"] in MODELS
        return known and origin.model_state is not None

    @property
    def is_pooled(self) -> bool:
        """Whether it is a `shareable` copy. Those of the first release were not pooled."""
        return "sharing" in self.summary

    @property
    def row_filter(self) -> RowFilter:
        """Which incidents it is about."""
        return RowFilter.from_summary(self.summary)

    def hotspots(
        self, coverage: float | None = None, *, top: int | None = None
    ) -> gpd.GeoDataFrame:
        """The flagged areas, ranked within each district, with what was recorded in them.

        By default they are those that `predict` was asked for. Give `coverage`, a share of the
        area or length, or `top`, a number of patrols, to spend another budget in those districts.
        """
        if coverage is None and top is None:
            return self.issued_hotspots.copy()
        source = self._source
        table = source.hotspots(source.spend(source.budget.instead(coverage, top)))
        return disclosure.shareable_table(table) if self.is_pooled else table

    def for_officers(self) -> "Forecast":
        """The same, with nothing that points to a trial's controls."""
        hotspots = self.issued_hotspots
        if ARM not in hotspots:
            return self
        held, cells = hotspots[ARM] == CONTROL, self.cells
        near = self.changes.intersects(hotspots[held].union_all())
        return replace(
            self,
            issued_hotspots=hotspots[~held].drop(columns=[ARM, "pair"]).reset_index(drop=True),
            cells=cells.assign(hotspot_probability=cells["hotspot_probability"] * cells["hotspot"]),
            changes=self.changes[~near].reset_index(drop=True),
        )

    def shareable(self) -> "Forecast":
        """A copy that gives away no incident's place and no small count.

        A mesh is summed to squares, quiet cells are pooled, and the hotspots are chosen again from
        those. Counts are rounded to 5. It has no topics, effects or draws, and saves no model.
        """
        if self.is_pooled:
            return self
        check_not_a_trial("trial" in self.summary)
        source, in_pools = pool_source(self._source)
        outdated = {notice.message for notice in self._source.tables.notices()}
        notices = [one for one in read_notices(self.summary) if one.message not in outdated]
        notices = [one for one in notices if one.code is not Code.UNSPENT_HOURS]
        with catch_warnings(action="ignore", category=CrimetopicsWarning):
            draft = _tabulate(source, notices)

        data, districts = source.fitted.data, draft.districts
        own = draft.cells.columns[: len(data.cells.to_frame().columns)]
        cells = disclosure.shareable_cells(draft.cells, own, draft.summary)
        cells = with_columns(cells, {"pooled": in_pools})
        totals = {name: counts.sum() for name, counts in data.by_category.items()}
        rare = [name for name, total in totals.items() if total < LEAST_SHOWN]
        summary = self.summary | draft.summary | {"settings": self.summary["settings"]}
        return replace(
            draft,
            summary=disclosure.shareable_summary(summary, cells, rare),
            cells=cells,
            issued_hotspots=disclosure.shareable_table(draft.issued_hotspots),
            districts=None if districts is None else disclosure.shareable_table(districts),
            changes=disclosure.shareable_table(draft.changes),
        )

    def draws(self) -> dict[str, Floats]:
        """The chains' draws[chain, draw] of each diagnosed quantity and effect, for ArviZ.

        With weights, names end with their category, and each keeps as many of its last draws as
        the shortest run had.
        """
        sampled = self.summary["diagnostics"] and not self.summary["shareable"]
        return self._source.draws() if sampled else {}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the expected density and the hotspots, on `ax` or a new figure."""
        from crimetopics.report.plots.forecast import plot_forecast

        return plot_forecast(self.for_officers(), ax)

    def plot_topics(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw each topic's map and, on the last axes, the topics' proportions over time."""
        from crimetopics.report.plots.forecast import plot_topics

        return plot_topics(self, figure)

    def save(
        self,
        folder: PathLike,
        *,
        tiles: str | None = None,
        backdrop: LayerLike | None = None,
        title: str | None = None,
    ) -> None:
        """Write the report, the GeoPackage and the run's other files: all of them, or none.

        Behind the report's map can lie a `backdrop` of your own streets or boundaries, or `tiles`
        from a URL template, whose server then learns where each reader looks. A `title` heads it.
        A backdrop's streets also name the hotspots in every file.
        """
        from crimetopics.report.forecast_files import write_forecast

        backdrop = None if backdrop is None else read_once(backdrop, "the backdrop")
        roads = None if backdrop is None else named_streets(backdrop, self.cells.crs)
        named = replace(
            self,
            issued_hotspots=with_streets(self.issued_hotspots, roads),
            changes=with_streets(self.changes, roads),
            _origin=self._source,
        )
        write_forecast(named, self._source, Path(folder).expanduser(), tiles, backdrop, title)

    def hotspot_keywords(self, **changes: Any) -> dict[str, Any]:
        """The arguments of `predict` that chose its hotspots, with some changed."""
        settings = self.summary["settings"]
        usual: dict[str, Any] = {"coverage": settings["coverage"]}
        if "coverage" not in changes:
            usual |= {"top": settings["top"], "patrol_size": settings["patrol_size"]}
            usual |= {"patrol_hours": settings.get("patrol_hours")}
        if self.districts is not None and "areas" not in changes:
            usual |= {"areas": self.districts, "area_column": "district"}
        if (usual | changes).get("areas") is not None:
            usual["by_need"] = settings.get("by_need", False)
        return usual | changes

    @cached_property
    def _source(self) -> ForecastSource:
        origin = self._origin
        return origin if isinstance(origin, ForecastSource) else _read_source(self, origin)


ForecastLike: TypeAlias = PathLike | Forecast


def build_forecast(
    pipeline: Pipeline,
    fitted: FittedPerCategory,
    window: pd.PeriodIndex,
    budget: Budget,
    *,
    previous: Forecast | None,
    population: Population | None,
    control_share: float | None,
    notices: list[Notice],
) -> Forecast:
    """Predict the window's periods together, and choose the hotspots."""
    earlier = None
    if previous is not None:
        # Only this much is kept, or each month's forecast would hold all the models before it.
        earlier = EarlierRun(previous.name, previous.summary, previous.hotspots())
        check_previous(earlier, window[0].start_time, fitted.data.categories, notices)
    before = None if earlier is None else (earlier.summary, earlier.hotspots)
    design = TrialDesign.from_settings(control_share, budget.top, before)
    forecast = _tabulate(
        ForecastSource(pipeline, fitted, window, budget, earlier, population, design=design),
        notices,
    )
    forecast.summary["alerts"] = current_alerts(pipeline, fitted.data, budget.districts)
    return forecast


def as_forecast(run: ForecastLike) -> Forecast:
    """Take a forecast, its folder, or a file in that folder."""
    if isinstance(run, Forecast):
        return run
    if not isinstance(run, str | os.PathLike):
        raise InputError(f"the run is a {type(run).__name__}. Give a Forecast or its folder.")
    return Forecast.load(run)


def fitted_counts(forecast: Forecast) -> SpaceTimeCounts:
    """What a forecast was fitted to. It holds the incidents' places, so it is never shared."""
    return forecast._source.fitted.data


def described_topics(forecast: Forecast) -> Descriptions | None:
    """What its topics are, if it has several and its model kept the incidents."""
    return forecast._source.described_topics if len(forecast.summary["topics"]) > 1 else None


def _tabulate(source: ForecastSource, notices: list[Notice]) -> Forecast:
    hotspots = source.issued(notices)
    (schedule, intervals), probability = side_by_side(
        lambda: (source.schedule(hotspots, notices), cell_intervals(source.prediction.draws)),
        source.tables.probability,
    )
    return Forecast(
        summary=build_summary(source, hotspots, schedule, notices),
        cells=source.cells(intervals, probability),
        issued_hotspots=hotspots,
        districts=source.tables.district_table(),
        schedule=None if schedule is None else schedule.table,
        changes=source.tables.trend_table(),
        proportions=source.proportions(),
        neighbours=source.neighbours(),
        _origin=source,
    )


def _read_source(forecast: Forecast, folder: RunFolder) -> ForecastSource:
    """What a loaded forecast was made from, less the residents, which no folder holds."""
    name, summary, settings = forecast.name, forecast.summary, forecast.summary["settings"]
    if folder.model_state is None:
        lack = "is a shareable run" if summary["shareable"] else f"has no readable {MODEL_FILE}"
        raise InputError(
            f"{name} {lack}, so it cannot give what needs the model. It can still be plotted, "
            "scored and exported. For the rest, load a full run."
        )
    if not folder.is_model_unchanged:
        raise InputError(f"{name} has changed since it was loaded. Load it again.")
    pipeline, fitted = read_model(folder.path, folder.model)
    data = fitted.data
    if (data.digest, len(data.cells)) != (summary["input_digest"], len(forecast.cells)):
        raise InputError(
            f"the model in {name} is not the one that made its forecast. Run the forecast again."
        )

    calendar = data.calendar
    return ForecastSource(
        pipeline,
        fitted,
        forecast_window(
            calendar.unit, calendar.periods[-1], settings["start"], settings["horizon"]
        ),
        Budget.from_settings(HotspotSettings(**forecast.hotspot_keywords())),
        _run_before(forecast),
        design=TrialDesign.from_settings(None, settings["top"], (summary, forecast.hotspots())),
    )


def _run_before(forecast: Forecast) -> EarlierRun | None:
    """What a forecast shows of the run before it: the hotspots that lasted, and the ids used.

    A new hotspot's id is its rank among the issued ones, which a shareable copy must not show.
    """
    summary, issued = deepcopy(forecast.summary), forecast.issued_hotspots
    lasting, totals = issued["runs_flagged"] > 1, summary["hotspots"]
    new = set(issued.loc[~lasting, "hotspot_id"])
    while totals["last_id"] in new:
        totals["last_id"] -= 1
    return EarlierRun(forecast.name, summary, issued[lasting]) if totals["last_id"] else None
