"""What a forecast is made from, and how its tables follow from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.analysis.trends import Trends, compared_periods, find_trends
from crimetopics.arrays import Floats
from crimetopics.descriptions.evidence import Evidence
from crimetopics.descriptions.fitted import FittedTopics
from crimetopics.descriptions.topics import Descriptions
from crimetopics.errors import Notice, warn
from crimetopics.forecast.pipeline import Pipeline
from crimetopics.hotspots.budget import Budget
from crimetopics.hotspots.population import Population
from crimetopics.hotspots.schedule import Schedule, plan_schedule
from crimetopics.hotspots.select import CellPieces
from crimetopics.hotspots.tables import HotspotTables
from crimetopics.hotspots.tracking import EarlierRun, track_hotspots
from crimetopics.hotspots.trial import Trial, TrialDesign
from crimetopics.incidents.categories import column_names
from crimetopics.memory import release_memory_if_large
from crimetopics.models.intervals import CellIntervals
from crimetopics.models.per_category import FittedPerCategory
from crimetopics.models.prediction import Prediction
from crimetopics.models.topic.posterior import Posterior
from crimetopics.summaries.forecast import ForecastDates
from crimetopics.summaries.shared import LEAST_SHOWN
from crimetopics.threads import serial_blas, side_by_side


@dataclass(frozen=True)
class ForecastSource:
    """A fitted model, the periods to forecast and the budget. It holds the incidents' places.

    Attributes:
        earlier: The run whose hotspots' ids carry on.
        population: The residents to compare with those of the hotspots.
        pooled: For a shareable copy, the prediction that stands in for the model's own.
        design: That of a trial, if some of the hotspots are held back.
    """

    pipeline: Pipeline
    fitted: FittedPerCategory
    window: pd.PeriodIndex
    budget: Budget
    earlier: EarlierRun | None = None
    population: Population | None = None
    pooled: Prediction | None = None
    design: TrialDesign | None = None

    @property
    def prediction(self) -> Prediction:
        """The expected counts and their draws. The model's seed makes them the same each time."""
        return self._prediction_and_trends[0]

    @property
    def trends(self) -> Trends:
        """The rising and cooling places."""
        return self._prediction_and_trends[1]

    @cached_property
    def _prediction_and_trends(self) -> tuple[Prediction, Trends]:
        data = self.fitted.data
        counts = data.comparable(compared_periods(data.calendar))

        def trends() -> Trends:
            found = find_trends(counts, data.calendar, data.cells.centres)
            release_memory_if_large()  # The prediction's peak is still to come.
            return found

        with serial_blas():
            return side_by_side(lambda: self.pooled or self.fitted.predict(self.window), trends)

    @cached_property
    def tables(self) -> HotspotTables:
        """The hotspots of the forecast's own budget, less any that a trial holds back."""
        return self.trial.patrolled if self.trial else self.spend(self.budget)

    @cached_property
    def trial(self) -> Trial | None:
        """Both arms. The model's seed assigns them."""
        if self.design is None:
            return None
        usual = self.spend(self.budget)
        return Trial.from_design(self.design, usual, self.window, self.pipeline.seed)

    @cached_property
    def described_topics(self) -> Descriptions | None:
        """What the model's topics are, if it has several and kept its incidents."""
        posterior, data = self._posterior, self.fitted.data
        if posterior is None or len(posterior.topics.sizes) < 2 or data.source is None:
            return None
        evidence = Evidence.from_counts(data)
        return Descriptions.from_fit(FittedTopics.from_maps(posterior.topics, evidence), evidence)

    @property
    def dates(self) -> ForecastDates:
        """The data's last day, and the first and last day forecast."""
        return {
            "data_end": f"{self.fitted.data.calendar.last_day:%Y-%m-%d}",
            "start": f"{self.window[0].start_time:%Y-%m-%d}",
            "end": f"{self.window[-1].end_time:%Y-%m-%d}",
        }

    def spend(self, budget: Budget) -> HotspotTables:
        """The hotspots of any budget."""
        data = self.fitted.data
        pieces = CellPieces.from_cells(data.cells, budget)
        return HotspotTables(pieces, data, self.prediction, self.trends, self.pooled is not None)

    def hotspots(
        self, tables: HotspotTables, notices: list[Notice] | None = None
    ) -> gpd.GeoDataFrame:
        """A row for each of these hotspots, with its id. It warns of a budget that fits badly."""
        for notice in tables.notices():
            warn(notice, notices)
        return track_hotspots(tables.hotspot_table(self.dates), self.dates["start"], self.earlier)

    def issued(self, notices: list[Notice]) -> gpd.GeoDataFrame:
        """A row for each hotspot of the forecast's own budget, in either arm of a trial."""
        if self.trial is None:
            return self.hotspots(self.tables, notices)
        for notice in self.trial.notices():
            warn(notice, notices)
        table = self.trial.tables.hotspot_table(self.dates)
        return self.trial.with_arms(track_hotspots(table, self.dates["start"], self.earlier))

    def schedule(self, hotspots: gpd.GeoDataFrame, notices: list[Notice]) -> Schedule | None:
        """When to be at the hotspots of the forecast's own budget, if it has patrol hours."""
        rounding = None if self.pooled is None else LEAST_SHOWN
        found = plan_schedule(hotspots, self.fitted.data, self.window, self.budget, rounding)
        for notice in found.notices(self.budget) if found else ():
            warn(notice, notices)
        return found

    def cells(self, intervals: CellIntervals, hotspot_probability: Floats) -> gpd.GeoDataFrame:
        """A row for each cell, given the columns that take long to find."""
        prediction, district = self.prediction, self.tables.district_of_cells()
        columns = {
            **({} if district is None else {"district": district}),
            **self.dates,
            "expected": prediction.expected,
            **intervals._asdict(),
            "hotspot": self.tables.flagged > 0,
            "hotspot_probability": hotspot_probability,
            **self._topic_maps(),
        }
        if harm := prediction.harm:
            names = column_names("expected", harm.by_category)
            columns["harm"] = harm.expected
            columns |= zip(names, harm.by_category.values(), strict=True)
        return with_columns(self.fitted.data.cells.to_frame(), columns)

    def neighbours(self) -> pd.DataFrame:
        """Each pair of neighbouring cells, both ways round."""
        cell, neighbour = self.fitted.data.cells.adjacency.nonzero()
        pairs = pd.DataFrame({"cell_id": cell, "neighbour_id": neighbour}, dtype=np.int64)
        return pairs.sort_values(list(pairs.columns), ignore_index=True)

    def proportions(self) -> pd.DataFrame:
        """Each topic's share of each past period."""
        shares = self._posterior.topics.proportions if self._posterior else None
        periods = self.fitted.data.calendar.periods.rename("period")
        return pd.DataFrame(shares, periods, [*self._topic_maps()])

    def draws(self) -> dict[str, Floats]:
        """The last draws[chain, draw] of each quantity, as many as the shortest run had."""
        each = {name: one.traces() for name, one in self.fitted.posteriors.items()}
        endings = column_names("_of", each) if self.fitted.weights else [""] * len(each)
        found = {
            name + ending: draws
            for ending, traces in zip(endings, each.values(), strict=True)
            for name, draws in traces.items()
        }
        length = min((draws.shape[1] for draws in found.values()), default=0)
        return {name: draws[:, -length:] for name, draws in found.items()}

    @property
    def _posterior(self) -> Posterior | None:
        return None if self.pooled else self.fitted.posterior

    def _topic_maps(self) -> dict[str, Floats]:
        maps = self._posterior.topics.maps if self._posterior else ()
        return {f"topic_{number}": one for number, one in enumerate(maps, 1)}


def with_columns(cells: gpd.GeoDataFrame, columns: dict[str, Any]) -> gpd.GeoDataFrame:
    """Add ours. The user's own columns keep their names, unless a GIS would take one for ours."""
    renamed = cells.rename(columns=lambda name: name + "_" * (name.lower() in columns))
    return renamed.assign(**columns)
