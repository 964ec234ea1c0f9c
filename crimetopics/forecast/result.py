"""A finished forecast: its cells, hotspots and summary."""

import copy
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self
from warnings import catch_warnings

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.analysis.trends import compared_periods, find_trends
from crimetopics.arrays import Floats
from crimetopics.errors import CrimetopicsWarning, shared_wordings, warn
from crimetopics.forecast import summaries
from crimetopics.forecast.orders import Orders
from crimetopics.forecast.sharing import disclosure
from crimetopics.forecast.sharing.disclosure import LEAST_SHOWN
from crimetopics.forecast.sharing.pooling import Spots, pooled_expectation, public_cells
from crimetopics.forecast.sharing.reused import follows_incidents
from crimetopics.hotspots.select import Budget, CellPieces
from crimetopics.hotspots.tables import HotspotTables
from crimetopics.hotspots.tracking import last_id, lineage
from crimetopics.incidents.categories import column_names
from crimetopics.incidents.layers import LayerLike
from crimetopics.io.sources import PathLike
from crimetopics.models.per_category import Fitted
from crimetopics.models.prediction import Expectation, chance_of_any, interval_90

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Forecast:
    """What `Forecaster.predict` returns.

    Attributes:
        cells: A GeoDataFrame with a row for each cell.
        districts: One with a row for each district, or None without `areas`.
        changes: One with a row for each rising or cooling place, flagged or not.
        profiles: Each hotspot's `history`, `categories` and `hours`, by `hotspot_id`.
        proportions: Each topic's share of each past period. A baseline has no topics.
        effects: Each covariate's effect on the log rate, per standard deviation, with its interval.
        summary: The settings, data, diagnostics and headline figures, ready for JSON.
        mesh: The cells' geometry and neighbours.
    """

    def __init__(
        self, fitted: Fitted, window: pd.PeriodIndex, orders: Orders, warnings: list[str]
    ) -> None:
        history, posterior, calendar = fitted.history, fitted.posterior, fitted.history.calendar
        self._window, self._orders, self._dates = window, orders, summaries.dates(calendar, window)
        maps = np.empty((0, len(history.mesh))) if posterior is None else posterior.topics.maps
        names = [f"topic_{number + 1}" for number in range(len(maps))]
        proportions = None if posterior is None else posterior.topics.proportions
        self.proportions = pd.DataFrame(proportions, calendar.periods.rename("period"), names)
        self.effects = _effects({} if posterior is None else posterior.effects)
        topics = dict(zip(names, maps, strict=True))
        self._tabulate(fitted, fitted.expect(window), topics, warnings)

    def _tabulate(
        self,
        fitted: Fitted,
        expectation: Expectation,
        topics: dict[str, Floats],
        warnings: list[str],
    ) -> None:
        """Choose the hotspots, and make the tables and the summary."""
        history, orders = fitted.history, self._orders
        self._fitted, self.mesh = fitted, history.mesh
        ground = CellPieces.of(self.mesh, orders.budget)
        counts = history.comparable(compared_periods(history.calendar))
        changes = find_trends(counts, history.calendar, self.mesh)
        self._listing = listing = HotspotTables(ground, history, expectation, changes)
        self.cells = _cells(listing, self._dates, topics)
        self._hotspots = self._list(listing, warnings)
        self.districts, self.changes = listing.districts(), listing.changed_places()
        self.profiles = listing.evidence.profiles(pd.Index(self._hotspots["hotspot_id"]))

        population = None
        if orders.residents is not None:
            assert self.mesh.crs is not None
            area = self.mesh.outline, self.mesh.crs
            population = summaries.records(
                orders.residents.compare(listing.shapes, *area, warnings)
            )
        self.summary: dict[str, Any] = {
            **summaries.of_forecast(fitted, listing, self._window, warnings),
            "effects": summaries.records(self.effects.reset_index()),
            "population": population,
            "shared_warnings": shared_wordings(warnings),
        }
        ids = [last_id(orders.previous), *self._hotspots["hotspot_id"]]
        self.summary["hotspots"]["last_id"] = int(max(ids))

    def __repr__(self) -> str:
        return (
            f"<Forecast for {self._dates['start']} to {self._dates['end']} from data to "
            f"{self._dates['data_end']}: {self.cells['expected'].sum():,.0f} incidents expected>"
        )

    def _repr_html_(self) -> str:
        from crimetopics.report.html.forecast import forecast_card

        return forecast_card(self)

    def hotspots(
        self, coverage: float | None = None, *, top: int | None = None
    ) -> gpd.GeoDataFrame:
        """The flagged areas, ranked within each district, with what was recorded in them.

        By default they are those that `predict` was asked for. Give `coverage`, a share of the
        area, or `top`, a number of patrol areas, to spend another budget in the same districts.
        """
        table, budget = self._hotspots.copy(), self._listing.ground.budget
        if coverage is not None or top is not None:
            asked = Budget.of(budget.coverage if coverage is None else coverage, top)
            budget = replace(budget, coverage=asked.coverage, top=asked.top)
            table = self._list(replace(self._listing, ground=CellPieces.of(self.mesh, budget)), [])
        return disclosure.shareable_table(table) if self.summary["shareable"] else table

    def shareable(self) -> Self:
        """A copy that gives away no incident's place and no small count.

        A mesh is summed to squares, quiet cells are pooled, and the hotspots are chosen again from
        those. Counts are rounded to 5. It has no topics, effects or draws, and saves no model.
        """
        if self.summary["shareable"]:
            return self
        fitted, history, shared = self._fitted, self._fitted.history, copy.copy(self)
        spots = Spots(history.places, history.own.sum(axis=0))
        outlined = spots if follows_incidents(self.mesh, history.provenance.boundary) else None
        mesh = public_cells(self.mesh, fitted.plan.cells, self._orders.budget, outlined)
        expectation, pooled = pooled_expectation(
            fitted, self._listing.expectation, self._window, mesh
        )
        history, outdated = history.on_cells(mesh), list(self._listing.cautions())
        cautions = [text for text in self.summary["warnings"] if text not in outdated]
        shared.proportions, shared.effects = self.proportions[[]], _effects({})
        with catch_warnings(action="ignore", category=CrimetopicsWarning):
            shared._tabulate(replace(fitted, history=history), expectation, {}, cautions)

        own = shared.cells.columns[: len(mesh.to_frame().columns)]
        cells = disclosure.shareable_cells(shared.cells, own, shared.summary)
        shared.cells = _beside_own(cells, {"pooled": pooled})
        rare = [name for name, one in history.by_category.items() if one.sum() < LEAST_SHOWN]
        summary = self.summary | shared.summary
        shared.summary = disclosure.shareable_summary(summary, shared.cells, rare)
        shared.changes = disclosure.shareable_table(shared.changes)
        if shared.districts is not None:
            shared.districts = disclosure.shareable_table(shared.districts)
        shared.profiles = disclosure.shareable_profiles(shared.profiles, shared.summary)
        return shared

    def draws(self) -> dict[str, Floats]:
        """The chains' draws[chain, draw] of each diagnosed quantity and effect, for ArviZ.

        With weights, names end with their category, and each keeps as many of its last draws as
        the shortest run had.
        """
        if self.summary["shareable"]:
            return {}
        each = {name: one.traces() for name, one in self._fitted.posteriors.items()}
        endings = column_names("_of", each) if self._fitted.weights else [""] * len(each)
        found = {
            name + ending: draws
            for ending, traces in zip(endings, each.values(), strict=True)
            for name, draws in traces.items()
        }
        length = min((draws.shape[1] for draws in found.values()), default=0)
        return {name: draws[:, -length:] for name, draws in found.items()}

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the expected density and the hotspots, on `ax` or a new figure."""
        from crimetopics.report.plots.forecast import plot_forecast

        return plot_forecast(self, ax)

    def plot_topics(self, figure: "Figure | None" = None) -> "list[Axes]":
        """Draw each topic's map and, on the last axes, the topics' proportions over time."""
        from crimetopics.report.plots.forecast import plot_topics

        return plot_topics(self, figure)

    def save(
        self, folder: PathLike, *, tiles: str | None = None, backdrop: LayerLike | None = None
    ) -> None:
        """Write the report, the GeoPackage and the run's other files: all of them, or none.

        Behind the report's map can lie a `backdrop` of your own streets or boundaries, or `tiles`
        from a URL template, whose server then learns where each reader looks.
        """
        from crimetopics.report.crime_folders import write_forecast

        write_forecast(self, self._fitted, Path(folder).expanduser(), tiles, backdrop)

    def _list(self, listing: HotspotTables, warnings: list[str]) -> gpd.GeoDataFrame:
        for caution in listing.cautions():
            warn(caution, warnings)
        table = listing.hotspots(self._dates)
        ancestry = lineage(table.geometry, self._dates["start"], self._orders.previous)
        table.insert(1, "hotspot_id", ancestry.pop("hotspot_id"))
        for name, column in ancestry.items():
            table.insert(len(table.columns) - 1, name, column)
        return table


def _cells(
    listing: HotspotTables, dates: dict[str, str], topics: dict[str, Floats]
) -> gpd.GeoDataFrame:
    expectation, district = listing.expectation, listing.district_of_cells()
    lower, upper = interval_90(expectation.draws)
    columns = {
        **({} if district is None else {"district": district}),
        **dates,
        "expected": expectation.expected,
        "lower_90": lower,
        "upper_90": upper,
        "incident_probability": chance_of_any(expectation.draws),
        "hotspot": listing.flagged > 0,
        "hotspot_probability": listing.probability(),
        **topics,
    }
    if harm := expectation.harm:
        names = column_names("expected", harm.by_category)
        columns |= {"harm": harm.expected} | dict(
            zip(names, harm.by_category.values(), strict=True)
        )
    return _beside_own(listing.history.mesh.to_frame(), columns)


def _beside_own(cells: gpd.GeoDataFrame, columns: dict[str, Any]) -> gpd.GeoDataFrame:
    """The user's own columns keep their names, unless a GIS would take one for ours."""
    return cells.rename(columns=lambda name: name + "_" * (name.lower() in columns)).assign(
        **columns
    )


def _effects(draws: dict[str, Floats]) -> pd.DataFrame:
    rows = [(one.mean(), *np.quantile(one, [0.05, 0.95])) for one in draws.values()]
    index = pd.Index(list(draws), name="covariate")
    return pd.DataFrame(rows, index, ["effect", "lower_90", "upper_90"])
