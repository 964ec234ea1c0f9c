"""The estimator that users call: fit incidents, then predict.

The matrices are small. BLAS's threads gain nothing on them, and when the cores are busy they wait
on each other for ten times as long as the whole run.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, fields, replace
from operator import is_
from pathlib import Path
from threading import Lock
from typing import Any, Self

import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

from crimetopics.cells.mesh import Mesh
from crimetopics.counts.quality import cautions, district_cautions
from crimetopics.counts.updating import updated_rows
from crimetopics.errors import Caution, ConvergenceWarning, InputError, warn
from crimetopics.evaluation.backtest import Backtest
from crimetopics.evaluation.observed import OwnMap
from crimetopics.evaluation.rolling_origin import BacktestDesign, run_backtest
from crimetopics.forecast.issued import RunLike
from crimetopics.forecast.orders import Orders
from crimetopics.forecast.plan import Plan
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.stored import read_model, write_model
from crimetopics.hotspots.select import Budget, SizeLike
from crimetopics.hotspots.tracking import check_previous
from crimetopics.incidents.layers import BoundaryLike, LayerLike
from crimetopics.incidents.periods import forecast_window
from crimetopics.io.output import replacing_model
from crimetopics.io.sources import PathLike
from crimetopics.models.covariates import check_layers
from crimetopics.models.options import Options
from crimetopics.models.per_category import Fitted
from crimetopics.progress import track

_lock, _limit, _users = Lock(), ExitStack(), 0

_DAYS_FAR_AHEAD = 366


@contextmanager
def serial_blas() -> Iterator[None]:
    """The limit is the whole process's, so of overlapping forecasts the last one lifts it."""
    global _users
    with _lock:
        if not _users:
            _limit.enter_context(threadpool_limits(1, "blas"))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()


@dataclass(eq=False)
class Forecaster(Options):
    """Forecasts where recorded incidents will concentrate.

    Args:
        category: A name, or several to pool. A star stands for any text. By default, all.
        model: "blend"; "topics" for its topic model alone; "paper" for that without covariates and
            with one cell pinned; or a baseline: "last_period", "counts", "decayed_counts", "kde"
            or "self_exciting".
        period: "month", "week" or "day".
        week_start: The first day of a week, such as "sun". By default, Monday.
        hours: The hours to forecast, such as "22-04". A night belongs to the day that it starts on.
        days: The days to forecast, such as "fri,sat" or "mon-fri".
        weights: Each category's harm, as a CSV file, workbook, table or dict. Each category is then
            forecast on its own, and cells are ranked by the weighted sum.
        cells: "mesh", "grid", "hex", or your own polygons as a GIS file, GeoDataFrame or Mesh.
        cutoff: In a mesh, the least distance between two cells' vertices, in metres.
        max_edge: In a mesh, the distance between vertices on empty ground, in metres.
        cell_size: The side of a square or the width of a hexagon, in metres. By default, 250.
        covariates: Your own layers, as a list or by name in a dict. Each is a GIS file or
            GeoDataFrame, or a pair of one and the name of a column of numbers.
        built_in_covariates: Whether cell area and the other categories are covariates too.
        topics: How many maps (K) each period is mixed from. By default the data chooses,
            and "paper" has 5.
        lam: The weight (λ) of precision against recall, from 0 up to 1. It sharpens the topics.
        burn_in: Sweeps discarded at the start of each chain.
        samples: Sweeps of each chain after that. Without either, the chains run until they
            converge or their budget ends.
        chains: How many independent chains to pool and compare.
        threads: By default, all cores. It changes the time taken, never the result.
        priors: By default, the paper's.
        random_state: The seed. None takes a fresh one, which the summary records.
        progress: Whether to show progress on standard error.
    """

    _fitted: Fitted | None = field(default=None, init=False, repr=False)
    _planned: tuple[list[object], Plan] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        self._plan()

    def fit(self, incidents: pd.DataFrame, *, boundary: BoundaryLike | None = None) -> Self:
        """Learn from a table of `read_incidents`, or any filtered copy of one.

        The study area is your own cells, or else `boundary`, or else the one that the table was
        read with, or else an outline of the incidents of all categories.
        """
        plan = self._plan()
        with track("Building the cells", show=self.progress):
            coverage = plan.cover(plan.rows(incidents, boundary), plan.cells.given)
            coverage.check()
            plan.cells.check_precision(coverage.placed)
            history = plan.count(coverage)
            check_layers(plan.sampling.layers, history.mesh, history.provenance.reading.get("crs"))
        for caution in cautions(history, coverage):
            warn(caution, history.provenance.warnings)
        with serial_blas():
            return self._keep(Fitted.fit(plan, history))

    def update(self, incidents: pd.DataFrame) -> Self:
        """Continue the fitted model, on the same cells, with later, late and revised incidents.

        The table may hold the earlier ones too. Its copy of an incident replaces the model's.
        """
        fitted = self._state()
        with track("Adding the incidents", show=self.progress):
            rows = updated_rows(
                fitted.history, incidents, fitted.plan.categories, fitted.plan.weights
            )
            (coverage := fitted.plan.cover(rows, fitted.history.mesh)).check()
            history = fitted.plan.count(coverage)
        for caution in cautions(history, coverage):
            warn(caution, history.provenance.warnings)
        # How it runs may have been changed since, but not what it fits.
        running = {name: getattr(self._plan().sampling, name) for name in ("threads", "progress")}
        plan = replace(fitted.plan, sampling=replace(fitted.plan.sampling, **running))
        with serial_blas():
            return self._keep(replace(fitted, plan=plan).update(history))

    def predict(
        self,
        horizon: int = 1,
        *,
        start: object = None,
        coverage: float = 0.01,
        top: int | None = None,
        patrol_size: SizeLike | None = None,
        areas: LayerLike | None = None,
        area_column: str | None = None,
        previous: RunLike | None = None,
        population: LayerLike | None = None,
    ) -> Forecast:
        """Forecast the total of `horizon` periods from `start`, by default the one after the data.

        Args:
            coverage: The share of the study area that hotspots of scattered cells may take.
            top: Instead of those, so many compact, contiguous patrol areas.
            patrol_size: Their least and most km². By default, (0.05, 0.25).
            areas: Districts, as a GIS file or GeoDataFrame. Each gets the coverage, or `top`.
            area_column: The column of their names. By default, the likeliest.
            previous: The last `Forecast` or its folder, whose hotspots' ids are to carry on.
            population: A layer of residents by group, to compare with those of the hotspots.
        """
        fitted = self._state()
        orders = Orders.of(coverage, top, patrol_size, areas, area_column, previous, population)
        history, unit = fitted.history, fitted.plan.unit
        last, record = history.calendar.periods[-1], list(history.provenance.warnings)
        window = forecast_window(unit, last, start, horizon)
        if (ahead := window[-1].ordinal - last.ordinal) * unit.days > _DAYS_FAR_AHEAD:
            far = f"the forecast ends {ahead} {unit.name}s after the data: expect places to move."
            warn(Caution(far), record)
        if orders.budget.districts is not None:
            for caution in district_cautions(history, orders.budget.districts):
                warn(caution, record)
        if orders.previous is not None:
            check_previous(orders.previous, window[0].start_time, history.categories, record)
        with track("Forecasting", show=self.progress), serial_blas():
            return Forecast(fitted, window, orders, record)

    def backtest(
        self,
        incidents: pd.DataFrame,
        test_periods: int = 12,
        *,
        horizon: int = 1,
        gap: int = 0,
        coverage: float = 0.01,
        top: int | None = None,
        patrol_size: SizeLike | None = None,
        areas: LayerLike | None = None,
        area_column: str | None = None,
        own_map: LayerLike | None = None,
        boundary: BoundaryLike | None = None,
        checkpoints: PathLike | None = None,
    ) -> Backtest:
        """Forecast each of the last `test_periods` from its own past, beside the baselines.

        Each forecast totals `horizon` periods, and sees none of the `gap` periods before them.
        `coverage` sets the verdict's headline. It and the next four are as in `predict`, and the
        hotspots that they give are scored too. `own_map`, your hotspot polygons, is one more
        baseline. Finished periods are kept in the folder `checkpoints`, and the same backtest
        resumes there.
        """
        plan, budget = self._plan(), Budget.of(coverage, top, patrol_size, areas, area_column)
        own = None if own_map is None else OwnMap.read(own_map)
        folder = None if checkpoints is None else Path(checkpoints).expanduser()
        design = BacktestDesign(test_periods, horizon, gap)
        with serial_blas():
            return run_backtest(plan, plan.rows(incidents, boundary), design, budget, own, folder)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, whole or not at all."""
        fitted = self._state()
        with replacing_model(Path(path).expanduser()) as scratch:
            write_model(scratch, fitted)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model that `save` wrote, or the one in a forecast's folder, ready to predict."""
        options, fitted = read_model(Path(path).expanduser())
        forecaster = cls(**vars(options))
        forecaster._fitted = fitted
        return forecaster

    @property
    def mesh_(self) -> Mesh:
        """The fitted cells."""
        return self._state().history.mesh

    @property
    def counts_(self) -> sparse.csr_array:
        """The incidents fitted, as counts[period, cell]."""
        return self._state().history.counts

    @property
    def periods_(self) -> pd.PeriodIndex:
        """The period of each row of `counts_`, missing ones included."""
        return self._state().history.calendar.periods

    def _plan(self) -> Plan:
        """The options, checked. Their files are read again only if an option has been changed."""
        values = [getattr(self, option.name) for option in fields(Options)]
        if self._planned is None or not all(map(is_, values, self._planned[0])):
            self._planned = values, Plan.of(self)
        return self._planned[1]

    def _keep(self, fitted: Fitted) -> Self:
        record = fitted.history.provenance.warnings
        for caution in fitted.cautions():
            warn(caution, record)
        for failure in fitted.failures():
            warn(failure, record, ConvergenceWarning)
        self._fitted = fitted
        return self

    def _state(self) -> Fitted:
        if self._fitted is None:
            raise InputError("this Forecaster has not been fitted. Call fit(incidents) first.")
        return self._fitted


def backtest(
    incidents: pd.DataFrame,
    category: str | Sequence[str] | None = None,
    *,
    test_periods: int = 12,
    **settings: Any,
) -> pd.DataFrame:
    """The `scores` of `Forecaster(category, ...).backtest(...)`, given the arguments of both."""
    names = {option.name for option in fields(Options)} & settings.keys()
    forecaster = Forecaster(category, **{name: settings.pop(name) for name in names})
    return forecaster.backtest(incidents, test_periods, **settings).scores
