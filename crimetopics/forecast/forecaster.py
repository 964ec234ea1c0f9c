"""The estimator that users call: fit incidents, then predict."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Self

import pandas as pd
from scipy import sparse

from crimetopics.errors import ConvergenceWarning, InputError, warn
from crimetopics.forecast.backtesting.result import Backtest
from crimetopics.forecast.backtesting.rolling import run_backtest
from crimetopics.forecast.cautions import cautions
from crimetopics.forecast.covariates import check_layers
from crimetopics.forecast.dirt import Dirt
from crimetopics.forecast.expectation import Expectation
from crimetopics.forecast.history import History, build_history
from crimetopics.forecast.hotspots import check_coverage
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.options import Options
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.plan import Plan
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.rows import check_rows
from crimetopics.forecast.stored import read_model, write_model
from crimetopics.forecast.window import forecast_window
from crimetopics.incidents.boundary import BoundaryLike
from crimetopics.incidents.sources import PathLike
from crimetopics.mesh import Mesh
from crimetopics.progress import track
from crimetopics.sampling.diagnostics import describe_failures
from crimetopics.storage.atomic import replacing

_DAYS_FAR_AHEAD = 366


@dataclass(eq=False)
class Forecaster(Options):
    """Forecasts where recorded incidents will concentrate.

    Args:
        category: A category's name, or several to pool. By default, all.
        model: "blend"; "topics" for its topic model alone; "paper" for that without covariates and
            with one cell pinned; or a baseline: "last_period", "counts", "decayed_counts", "kde"
            or "self_exciting".
        period: "month", "week" (from Monday) or "day".
        cells: "mesh", "grid", "hex", or your own polygons as a GIS file, GeoDataFrame or Mesh.
        cutoff: In a mesh, the least distance between two cells' vertices, in metres.
        max_edge: In a mesh, the distance between vertices on empty ground, in metres.
        cell_size: The side of a square or the width of a hexagon, in metres. By default, 250.
        covariates: Your own layers, as a list or by name in a dict. Each is a GIS file or
            GeoDataFrame, or a pair of one and the name of a column of numbers.
        built_in_covariates: Whether cell area and the other categories are covariates too.
        topics: How many maps (K) each period is mixed from. By default, 1 in a blend, else 5.
        lam: The weight (λ) of precision against recall, from 0 up to 1. It sharpens the topics.
        burn_in: Sweeps discarded at the start of each chain. By default, 1,000.
        samples: Sweeps of each chain after that. By default, 2,000.
        chains: How many independent chains to pool and compare.
        threads: By default, all cores. It changes the time taken, never the result.
        priors: By default, the paper's.
        random_state: The seed. None takes a fresh one, which the summary records.
        progress: Whether to show progress on standard error.
    """

    _fitted: tuple[Plan, History, Model] | None = field(default=None, init=False, repr=False)

    def __post_init__(self) -> None:
        Plan.of(self)

    def fit(self, incidents: pd.DataFrame, *, boundary: BoundaryLike | None = None) -> Self:
        """Learn from a table of `read_incidents`, or any filtered copy of one.

        The study area is your own cells, or else `boundary`, or else the one that the table was
        read with, or else an outline of the incidents of all categories.
        """
        plan = Plan.of(self)
        with track("Building the cells", show=self.progress):
            placed = place_rows(check_rows(incidents, plan.categories, boundary), plan.cells.given)
            placed.rows.check_current()
            history = build_history(placed, plan.unit, plan.cells)
            check_layers(plan.sampling.layers, history.mesh)
        record = history.provenance.warnings
        for caution in *cautions(history), *Dirt.of(placed.rows).cautions():
            warn(caution, record)
        model = plan.fit(history)
        if model.posterior and (failures := describe_failures(model.posterior.diagnostics)):
            warn(failures, record, ConvergenceWarning)
        self._fitted = plan, history, model
        return self

    def predict(
        self, horizon: int = 1, *, start: object = None, coverage: float = 0.01
    ) -> Forecast:
        """Forecast the total of `horizon` periods from `start`, by default the one after the data.

        `coverage` is the share of the study area that the hotspots may take.
        """
        plan, history, model = self._state()
        check_coverage(coverage)
        unit, last = plan.unit, history.calendar.periods[-1]
        window = forecast_window(unit, last, start, horizon)
        record = list(history.provenance.warnings)
        if (ahead := window[-1].ordinal - last.ordinal) * unit.days > _DAYS_FAR_AHEAD:
            far = f"the forecast ends {ahead} {unit.name}s after the data: expect places to move."
            warn(far, record)
        with track("Forecasting", show=self.progress):
            expectation = Expectation.of(model, history, window, plan.sampling.seed)
            about = plan.describe(history.provenance)
            state = history, model.posterior, window, expectation, float(coverage), about, record
            return Forecast(*state, partial(write_model, plan=plan, history=history, model=model))

    def backtest(
        self,
        incidents: pd.DataFrame,
        test_periods: int = 12,
        *,
        horizon: int = 1,
        gap: int = 0,
        coverage: float = 0.01,
        boundary: BoundaryLike | None = None,
        checkpoints: PathLike | None = None,
    ) -> Backtest:
        """Forecast each of the last `test_periods` from its own past, beside the baselines.

        Each forecast totals `horizon` periods, and sees none of the `gap` periods before them.
        `coverage` sets the verdict's headline and the hotspots whose intervals are checked.
        Finished periods are kept in the folder `checkpoints`, and the same backtest resumes there.
        """
        plan = Plan.of(self)
        check_coverage(coverage)
        rows = check_rows(incidents, plan.categories, boundary)
        return run_backtest(
            plan,
            rows,
            test_periods=test_periods,
            horizon=horizon,
            gap=gap,
            coverage=float(coverage),
            folder=None if checkpoints is None else Path(checkpoints).expanduser(),
        )

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, whole or not at all."""
        state, file = self._state(), Path(path).expanduser()
        with replacing(file.parent, [file.name]) as scratch:
            write_model(scratch / file.name, *state)

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model that `save` wrote, or the one in a forecast's folder, ready to predict."""
        options, history, model = read_model(Path(path).expanduser())
        forecaster = cls(**vars(options))
        forecaster._fitted = Plan.of(options), history, model
        return forecaster

    @property
    def mesh_(self) -> Mesh:
        """The fitted cells."""
        return self._state()[1].mesh

    @property
    def counts_(self) -> sparse.csr_array:
        """The incidents fitted, as counts[period, cell]."""
        return self._state()[1].counts

    @property
    def periods_(self) -> pd.PeriodIndex:
        """The period of each row of `counts_`, missing ones included."""
        return self._state()[1].calendar.periods

    def _state(self) -> tuple[Plan, History, Model]:
        if self._fitted is None:
            raise InputError("this Forecaster has not been fitted. Call fit(incidents) first.")
        return self._fitted


def backtest(
    incidents: pd.DataFrame,
    category: str | Sequence[str] | None = None,
    *,
    test_periods: int = 12,
    horizon: int = 1,
    gap: int = 0,
    coverage: float = 0.01,
    boundary: BoundaryLike | None = None,
    **settings: Any,
) -> pd.DataFrame:
    """The `scores` of `Forecaster(category, **settings).backtest(...)`, which has more tables."""
    result = Forecaster(category, **settings).backtest(
        incidents, test_periods, horizon=horizon, gap=gap, coverage=coverage, boundary=boundary
    )
    return result.scores
