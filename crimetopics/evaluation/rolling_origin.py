"""Move the origin through the last periods, and forecast each from the rows before it."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats
from crimetopics.cells.mesh import Mesh
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.quality import cautions
from crimetopics.counts.space_time import LEAST_PERIODS, SpaceTimeCounts
from crimetopics.errors import ConvergenceWarning, InputError, check_whole, some, warn
from crimetopics.evaluation.backtest import Backtest
from crimetopics.evaluation.calibration import cell_calibration, interval_rows
from crimetopics.evaluation.checkpoints import Checkpoints
from crimetopics.evaluation.comparison import FoldResult, Layouts
from crimetopics.evaluation.observed import Observed, OwnMap
from crimetopics.forecast.plan import Plan
from crimetopics.hotspots.select import Budget
from crimetopics.hotspots.tables import served_districts
from crimetopics.incidents.periods import Frequency, eve
from crimetopics.incidents.selection import Rows
from crimetopics.models.baselines import BASELINES, Baseline
from crimetopics.models.covariates import check_layers
from crimetopics.models.per_category import Fitted
from crimetopics.models.prediction import Expectation
from crimetopics.models.validation import RollingValidation
from crimetopics.progress import track

# A period is tested if the data covers this share of it. What is expected is scaled to match.
_ENOUGH = 0.5


@dataclass(frozen=True)
class BacktestDesign:
    """The last `test_periods`, in runs of `horizon`, each forecast from `gap` periods before."""

    test_periods: int
    horizon: int
    gap: int

    def check(self, unit: Frequency) -> None:
        """Refuse numbers that no data could serve."""
        check_whole("test-periods", self.test_periods, 1)
        check_whole("horizon", self.horizon, 1, min(self.test_periods, unit.most_ahead))
        check_whole("gap", self.gap, 0, unit.most_ahead - self.horizon)
        if self.test_periods % self.horizon:
            raise InputError(
                f"test-periods ({self.test_periods}) must be a multiple of the horizon "
                f"({self.horizon})."
            )

    def windows(self, coverage: Coverage, record: list[str]) -> list[pd.PeriodIndex]:
        """The runs of periods, less any of which the data has too little."""
        calendar, rows = coverage.calendar, coverage.placed.rows
        unit, test_periods = calendar.unit, self.test_periods
        end = len(calendar) - (coverage.unfinished or calendar.shares[-1] < _ENOUGH)
        ours = rows.times[rows.chosen & (rows.table["count"] > 0)].to_period(unit.freq)
        active = np.unique(ours.asi8 - calendar.periods[0].ordinal)
        # The first origin needs enough periods before it, two of which have incidents.
        needed = np.flatnonzero(calendar.observed)[:LEAST_PERIODS], active[:2]
        enough = len(needed[0]) == LEAST_PERIODS and len(needed[1]) == 2
        most = end - self.gap - max(part[-1] + 1 for part in needed) if enough else 0
        if test_periods > most:
            raise InputError(
                f"the history is too short to test {test_periods} {unit.name}s: "
                f"{rows.provenance.inputs} has incidents of {some(rows.categories, 3, ' and ')} "
                f"from {unit.label(ours.min())} to {unit.label(ours.max())}, and the first "
                f"forecast needs {LEAST_PERIODS} {unit.name}s before it. Give more data"
                + (f", or --test-periods {most} or fewer." if most > 0 else ".")
            )

        runs = np.arange(end - test_periods, end).reshape(-1, self.horizon)
        covered = (calendar.shares[runs] >= _ENOUGH).all(axis=1)
        if not np.isin(runs[covered], active).any():
            raise InputError(
                f"the last {test_periods} {unit.name}s have no incidents to score in a {unit.name} "
                "that the data covers. Raise --test-periods, or stop earlier with --until."
            )
        if not covered.all():
            skipped = ", ".join(calendar.labels[runs[~covered, 0]])
            warn(f"not tested, since data is missing: {skipped}.", record)
        return [calendar.periods[run] for run in runs[covered]]


def run_backtest(
    plan: Plan,
    rows: Rows,
    design: BacktestDesign,
    budget: Budget,
    own_map: OwnMap | None,
    folder: Path | None,
) -> Backtest:
    """Every origin has a history of its own, built from its own rows on the first one's cells."""
    unit, record, progress = plan.unit, list(rows.provenance.warnings), plan.sampling.progress
    design.check(unit)
    # Only the choice of test periods, their exposure and the warnings rest on all the rows.
    (coverage := plan.cover(rows, plan.cells.given)).check()
    plan.cells.check_precision(coverage.placed)
    calendar, windows = coverage.calendar, design.windows(coverage, record)

    def history_for(window: pd.PeriodIndex, mesh: Mesh | None) -> SpaceTimeCounts:
        return plan.count(plan.cover(rows.until(eve(window[0] - design.gap)), mesh))

    with track("Building the cells", show=progress):
        first = history_for(windows[0], plan.cells.given)
        mesh = first.mesh
        check_layers(plan.sampling.layers, mesh, first.provenance.reading.get("crs"))
        layouts = Layouts.of(mesh, budget, own_map)
        whole = plan.count(on_mesh := plan.cover(rows, mesh))
    for caution in cautions(whole, on_mesh):
        warn(caution, record)

    def fits() -> Iterator[Fitted]:
        """Each origin continues the model of the one before, which has seen only earlier rows."""
        yield (fitted := Fitted.fit(plan.quiet(), first))
        for window in windows[1:]:
            yield (fitted := fitted.update(history_for(window, mesh)))

    about = plan.describe(rows.provenance)
    about["settings"] |= {name: int(value) for name, value in asdict(design).items()}
    about["settings"] |= budget.describe() | {"own_map": own_map and own_map.label}
    about["data_end"] = calendar.last_day.date().isoformat()
    checkpoints = Checkpoints(folder, plan, rows, layouts, about)
    found = [checkpoints.find(unit.label(window[0])) for window in windows]
    outcomes, done = [], sum(outcome is not None for outcome in found)
    doing = f"Backtesting, with {done} periods from an earlier run" if done else "Backtesting"
    with track(doing, len(windows), show=progress) as advance:
        for window, outcome, fitted in zip(windows, found, fits(), strict=True):
            if outcome is None:
                checkpoints.keep(outcome := _outcome(fitted, rows, window, layouts, on_mesh))
            outcomes.append(outcome)
            advance(1)
    if unconverged := sum(not outcome.converged for outcome in outcomes):
        warn(
            f"the chains had not converged in {unconverged} of the {len(windows)} fits, so another "
            "seed may give somewhat different scores. Give more --samples.",
            record,
            ConvergenceWarning,
        )
    return Backtest(outcomes, mesh, layouts.own_coverage, about | whole.describe(), record)


def _baselines(fitted: Fitted, parts: dict[str, Expectation]) -> dict[str, Floats]:
    """What each baseline ranks the cells by, given the model's own totals and weights."""
    maps = {name: np.zeros(len(fitted.history.mesh)) for name in BASELINES}
    for key, part in parts.items():
        strand, weight = fitted.strands[key], (fitted.weights or {}).get(key, 1)
        rehearsal = strand.model.rehearsal or RollingValidation.of(
            strand.history.completed, fitted.plan.cells
        )
        for name, total in maps.items():
            total += weight * part.totals.mean() * Baseline(name, rehearsal).shares(part.lead)
    return maps


def _outcome(
    fitted: Fitted, rows: Rows, window: pd.PeriodIndex, layouts: Layouts, coverage: Coverage
) -> FoldResult:
    plan, history, mesh, ground = fitted.plan, fitted.history, layouts.mesh, layouts.ground
    parts, period = fitted.expect_each(window), plan.unit.label(window[0])
    expectation = fitted.combine(parts)
    maps = {plan.model: expectation.ranked}
    maps |= {name: one for name, one in _baselines(fitted, parts).items() if name != plan.model}

    assert mesh.crs is not None
    within = (rows.times >= window[0].start_time) & (rows.times <= window[-1].end_time)
    came = Observed.of(rows.table[rows.chosen & within], mesh.crs, plan.weights)
    if plan.cells.given is not None:  # The user's own cells are a boundary.
        came = came.only(mesh.locate(came.points) >= 0)
    cell = mesh.locate(came.points)
    counts, observed, squares = (came.tally(cell, len(mesh), power) for power in (0, 1, 2))
    own = None
    if layouts.own is not None:
        inside = np.where(shapely.intersects_xy(layouts.own, *came.points.T), cell, -1)
        own = np.array([came.tally(inside, len(mesh), power) for power in (1, 2)])

    served = served_districts(ground, history)
    pieces = ground.flagged(expectation.ranked, served)
    in_hotspots = came.counts[np.isin(ground.pieces.locate(came.points), pieces)].sum()
    flagged = np.bincount(ground.cell[pieces], ground.share[pieces], len(mesh)).astype(float)
    # The maps are scored as they were issued, but the counts against what could be recorded.
    days = coverage.exposure(pd.date_range(window[0].start_time, window[-1].end_time), mesh.centres)
    expectation = expectation.within(days / plan.unit.days_in(window).sum())
    intervals = interval_rows(
        plan.model, history, expectation, flagged, (counts.sum(), in_hotspots)
    )
    intervals.insert(1, "period", period)
    return FoldResult(
        period=period,
        incidents=int(came.counts.sum()),
        expected=maps,
        observed=observed,
        outside=float(came.worth[cell < 0].sum()),
        squares=squares,
        own=own,
        intervals=intervals,
        calibration=cell_calibration(expectation, counts),
        layouts=layouts.score(maps, served, came).assign(period=period),
        converged=all(posterior.converged for posterior in fitted.posteriors.values()),
    )
