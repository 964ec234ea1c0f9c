"""The estimator that users call: fit incidents, then predict."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from inspect import cleandoc
from operator import is_
from pathlib import Path
from typing import Any, Self

import pandas as pd
from scipy import sparse

from crimetopics.cells.base import Cells
from crimetopics.counts.districts import unreported_districts
from crimetopics.counts.quality import data_notices
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.counts.updating import updated_rows
from crimetopics.errors import InputError, Notice, warn
from crimetopics.evaluation.backtest import Backtest
from crimetopics.evaluation.own_map import OwnMap
from crimetopics.evaluation.rolling_origin import run_backtest
from crimetopics.forecast.pipeline import GROUPS, Pipeline
from crimetopics.forecast.result import Forecast, as_forecast, build_forecast
from crimetopics.forecast.stored import read_model, write_model
from crimetopics.hotspots.budget import Budget
from crimetopics.hotspots.population import Population
from crimetopics.incidents.layers import BoundaryLike
from crimetopics.incidents.periods import forecast_window
from crimetopics.incidents.topic_labels import fitted_until
from crimetopics.io.output import replacing_model
from crimetopics.io.sources import PathLike
from crimetopics.memory import release_memory_if_large
from crimetopics.models.base import Model
from crimetopics.models.covariates import check_layers
from crimetopics.models.per_category import FittedPerCategory
from crimetopics.models.registry import model_help
from crimetopics.options import documented, keyword_attributes, with_keywords
from crimetopics.progress import track
from crimetopics.settings.forecast import BacktestSettings, ForecastSettings, HotspotSettings
from crimetopics.threads import running, serial_blas
from crimetopics.warning_codes import Code

_OPTIONS = {one.keyword: one for group in GROUPS for one in group.options().values()}
_DAYS_FAR_AHEAD = 366


@dataclass(eq=False)
class Forecaster(keyword_attributes(*GROUPS, positional="category")):  # type: ignore[misc]
    """Forecasts where recorded incidents will concentrate.

    Each argument is also an attribute, which may be changed before the next fit.
    """

    def __post_init__(self) -> None:
        self._fit: tuple[Pipeline, FittedPerCategory] | None = None
        self._checked: tuple[dict[str, Any], Pipeline] | None = None
        self._pipeline()

    def fit(self, incidents: pd.DataFrame, *, boundary: BoundaryLike | None = None) -> Self:
        """Learn from a table of `read_incidents`, or any filtered copy of one.

        The study area is your own cells, or else `boundary`, or else the one that the table was
        read with, or else an outline of the incidents of all categories.
        """
        pipeline, data = self._count(incidents, boundary)
        release_memory_if_large()
        with self._running():
            return self._keep(pipeline, pipeline.model.fit(data, seed=pipeline.seed))

    def update(self, incidents: pd.DataFrame) -> Self:
        """Continue the fitted model, on the same cells, with later, late and revised incidents.

        The table may hold the earlier ones too. Its copy of an incident replaces the model's.
        """
        pipeline, fitted = self._state()
        with track("Adding the incidents", show=self.progress), self._running(progress=False):
            rows = updated_rows(fitted.data, incidents, pipeline.categories, pipeline.weights)
            (coverage := pipeline.cover(rows, fitted.data.cells)).check()
            data = pipeline.count(coverage)
        for notice in data_notices(data, coverage):
            warn(notice, data.provenance.warnings)
        with self._running():
            return self._keep(pipeline, fitted.update(data))

    @with_keywords("horizon")
    def predict(self, *, asked: ForecastSettings, hotspots: HotspotSettings) -> Forecast:
        """Forecast the total of `horizon` periods from `start`, and choose the hotspots."""
        pipeline, fitted = self._state()
        budget = Budget.from_settings(hotspots)
        previous = None if asked.previous is None else as_forecast(asked.previous)
        population = None if asked.population is None else Population.read(asked.population)
        data, unit = fitted.data, pipeline.unit
        last, record = data.calendar.periods[-1], list(data.provenance.warnings)
        window = forecast_window(unit, last, asked.start, asked.horizon)
        if (ahead := window[-1].ordinal - last.ordinal) * unit.days > _DAYS_FAR_AHEAD:
            far = f"the forecast ends {ahead} {unit.name}s after the data: expect places to move."
            warn(Notice.public(Code.FAR_AHEAD, far), record)
        if budget.districts is not None:
            for notice in unreported_districts(data, budget.districts):
                warn(notice, record)
        with track("Forecasting", show=self.progress), self._running(progress=False):
            return build_forecast(
                pipeline,
                fitted,
                window,
                budget,
                previous=previous,
                population=population,
                control_share=asked.control_share,
                notices=record,
            )

    @with_keywords("test_periods")
    def backtest(
        self,
        incidents: pd.DataFrame,
        *,
        design: BacktestSettings,
        hotspots: HotspotSettings,
        boundary: BoundaryLike | None = None,
        checkpoints: PathLike | None = None,
    ) -> Backtest:
        """Forecast each of the last `test_periods` from its own past, beside the baselines.

        `coverage` sets the verdict's headline, and the hotspots that `predict` would choose are
        scored too. Finished periods are kept in the folder `checkpoints`, and the same backtest
        resumes there.
        """
        pipeline, budget = self._pipeline(), Budget.from_settings(hotspots)
        own = None if design.own_map is None else OwnMap.read(design.own_map)
        folder = None if checkpoints is None else Path(checkpoints).expanduser()
        with self._running():
            pipeline = pipeline.suited_to(rows := pipeline.rows(incidents, boundary))
            return run_backtest(
                pipeline, rows, design, budget, own, folder, fitted_until(incidents)
            )

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, whole or not at all."""
        pipeline, fitted = self._state()
        with replacing_model(Path(path).expanduser()) as scratch:
            write_model(pipeline, fitted, scratch)

    @classmethod
    def load(cls, path: PathLike, *, model: Model | None = None) -> Self:
        """Read a model that `save` wrote, or the one in a forecast's folder, ready to predict.

        A file that a model of your own wrote needs that `model` again.
        """
        pipeline, fitted = read_model(Path(path).expanduser(), model)
        forecaster = cls(**pipeline.keywords())
        forecaster._fit = pipeline, fitted
        return forecaster

    @property
    def mesh_(self) -> Cells:
        """The fitted cells."""
        return self._state()[1].data.cells

    @property
    def counts_(self) -> sparse.csr_array:
        """The incidents fitted, as counts[period, cell]."""
        return self._state()[1].data.counts

    @property
    def periods_(self) -> pd.PeriodIndex:
        """The period of each row of `counts_`, missing ones included."""
        return self._state()[1].data.calendar.periods

    def _count(
        self, incidents: pd.DataFrame, boundary: BoundaryLike | None
    ) -> tuple[Pipeline, SpaceTimeCounts]:
        """The pipeline that suits the incidents, and their counts. The rows end with the call."""
        pipeline = self._pipeline()
        with track("Building the cells", show=self.progress), self._running(progress=False):
            pipeline = pipeline.suited_to(rows := pipeline.rows(incidents, boundary))
            (coverage := pipeline.cover(rows)).check()
            pipeline.cells.check_precision(coverage.placed)
            data = pipeline.count(coverage)
            check_layers(pipeline.layers, data.cells, data.provenance.reading.get("crs"))
        for notice in data_notices(data, coverage):
            warn(notice, data.provenance.warnings)
        return pipeline, data

    def _pipeline(self) -> Pipeline:
        """The attributes, checked. Their files are read again only if one has been changed."""
        given = {name: getattr(self, name) for name in _OPTIONS}
        if self._checked is None or not all(map(is_, given.values(), self._checked[0].values())):
            self._checked = given, Pipeline.from_keywords(given)
        return self._checked[1]

    @contextmanager
    def _running(self, *, progress: bool = True) -> Iterator[None]:
        """How a model runs may have been changed since it was fitted, but not what it fits."""
        settings = self._pipeline().settings
        shown = progress and settings.progress
        with running(threads=settings.threads, progress=shown), serial_blas():
            yield

    def _keep(self, pipeline: Pipeline, fitted: FittedPerCategory) -> Self:
        for notice in *fitted.cautions(), *fitted.failures():
            warn(notice, fitted.data.provenance.warnings)
        self._fit = pipeline, fitted
        return self

    def _state(self) -> tuple[Pipeline, FittedPerCategory]:
        if self._fit is None:
            raise InputError("this Forecaster has not been fitted. Call fit(incidents) first.")
        return self._fit


Forecaster.__doc__ = documented(
    f"{cleandoc(Forecaster.__doc__ or '')}\n\nThe models are {model_help()}", _OPTIONS.values()
)


def backtest(
    incidents: pd.DataFrame,
    category: str | Sequence[str] | None = None,
    *,
    test_periods: int = BacktestSettings().test_periods,
    **settings: Any,
) -> pd.DataFrame:
    """The `scores` of `Forecaster(category, ...).backtest(...)`, given the arguments of both."""
    own = {name: settings.pop(name) for name in _OPTIONS.keys() & settings.keys()}
    return Forecaster(category, **own).backtest(incidents, test_periods, **settings).scores
