"""Move the origin through the last periods, and forecast each from the rows before it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.errors import ConvergenceWarning, InputError, check_whole, warn
from crimetopics.forecast.backtesting.calibration import cell_calibration, interval_rows
from crimetopics.forecast.backtesting.checkpoints import Checkpoints
from crimetopics.forecast.backtesting.outcome import Outcome
from crimetopics.forecast.backtesting.result import Backtest
from crimetopics.forecast.cautions import cautions
from crimetopics.forecast.covariates import check_layers
from crimetopics.forecast.dirt import Dirt
from crimetopics.forecast.expectation import Expectation
from crimetopics.forecast.history import LEAST_PERIODS, History, build_history
from crimetopics.forecast.hotspots import flag
from crimetopics.forecast.models.baselines import BASELINES, Baseline
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.periods import Calendar, build_calendar
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.plan import Plan
from crimetopics.forecast.rows import Rows
from crimetopics.forecast.window import eve
from crimetopics.geometry import DEGREES, project
from crimetopics.mesh import Mesh
from crimetopics.progress import track


def run_backtest(
    plan: Plan,
    rows: Rows,
    *,
    test_periods: int,
    horizon: int,
    gap: int,
    coverage: float,
    folder: Path | None,
) -> Backtest:
    """Every origin has a history of its own, built from its own rows on the first one's cells."""
    unit, record = plan.unit, list(rows.provenance.warnings)
    check_whole("test-periods", test_periods, 1)
    check_whole("horizon", horizon, 1, min(test_periods, unit.most_ahead))
    check_whole("gap", gap, 0, unit.most_ahead - horizon)
    # Only the choice of test periods and the warnings rest on all the rows.
    in_area = place_rows(rows, plan.cells.given).rows
    in_area.check_current()
    calendar = build_calendar(in_area.times, unit, rows.provenance)
    windows = _test_windows(calendar, in_area, test_periods, horizon, gap, record)
    progress = plan.sampling.progress
    quiet = replace(plan, sampling=replace(plan.sampling, progress=False))

    def history_for(window: pd.PeriodIndex, mesh: Mesh | None) -> History:
        return build_history(place_rows(rows.until(eve(window[0] - gap)), mesh), unit, plan.cells)

    with track("Building the cells", show=progress):
        mesh = history_for(windows[0], plan.cells.given).mesh
        check_layers(plan.sampling.layers, mesh)
        whole = build_history(place_rows(rows, mesh), unit, plan.cells)
    for caution in *cautions(whole), *Dirt.of(in_area).cautions():
        warn(caution, record)

    about = plan.describe(rows.provenance)
    design = {"test_periods": int(test_periods), "horizon": int(horizon), "gap": int(gap)}
    about["settings"] |= {**design, "coverage": coverage}
    about["data_end"] = calendar.last_day.date().isoformat()
    checkpoints = Checkpoints(folder, plan, rows, mesh, about)
    found = [checkpoints.find(unit.label(window[0])) for window in windows]
    outcomes, done = [], sum(outcome is not None for outcome in found)
    doing = f"Backtesting, with {done} periods from an earlier run" if done else "Backtesting"
    with track(doing, len(windows), show=progress) as advance:
        for window, outcome in zip(windows, found, strict=True):
            if outcome is None:
                outcome = _outcome(quiet, rows, history_for(window, mesh), window, coverage)
                checkpoints.keep(outcome)
            outcomes.append(outcome)
            advance(1)
    if unconverged := sum(not outcome.converged for outcome in outcomes):
        warn(
            f"the chains had not converged in {unconverged} of the {len(windows)} fits, so another "
            "seed may give somewhat different scores. Raise --burn-in and --samples.",
            record,
            ConvergenceWarning,
        )
    return Backtest(outcomes, mesh, about | whole.describe(), record)


def _test_windows(
    calendar: Calendar, rows: Rows, test_periods: int, horizon: int, gap: int, record: list[str]
) -> list[pd.PeriodIndex]:
    """The last periods in runs of `horizon`, less any run that the data does not cover whole."""
    unit = calendar.unit
    if test_periods % horizon:
        raise InputError(
            f"test-periods ({test_periods}) must be a multiple of the horizon ({horizon})."
        )
    end = np.flatnonzero(calendar.whole).max(initial=-1) + 1
    ours = rows.times[rows.chosen & (rows.table["count"] > 0)].to_period(unit.freq)
    active = np.unique(ours.asi8 - calendar.periods[0].ordinal)
    # The first origin needs enough periods before it, two of which have incidents.
    needed = np.flatnonzero(calendar.observed)[:LEAST_PERIODS], active[:2]
    enough = len(needed[0]) == LEAST_PERIODS and len(needed[1]) == 2
    most = end - gap - max(part[-1] + 1 for part in needed) if enough else 0
    if test_periods > most:
        raise InputError(
            f"the history is too short to test {test_periods} {unit.name}s: "
            f"{rows.provenance.inputs} has incidents of {' and '.join(rows.categories)} from "
            f"{unit.label(ours.min())} to {unit.label(ours.max())}, and the first forecast needs "
            f"{LEAST_PERIODS} {unit.name}s before it. Give more data"
            + (f", or --test-periods {most} or fewer." if most > 0 else ".")
        )

    runs = np.arange(end - test_periods, end).reshape(-1, horizon)
    covered = calendar.whole[runs].all(axis=1)
    if not np.isin(runs[covered], active).any():
        raise InputError(
            f"the last {test_periods} {unit.name}s have no incidents to score in a {unit.name} "
            "that the data covers. Raise --test-periods, or stop earlier with --until."
        )
    if not covered.all():
        skipped = ", ".join(calendar.labels[runs[~covered, 0]])
        warn(f"not tested, since data is missing: {skipped}.", record)
    return [calendar.periods[run] for run in runs[covered]]


def _outcome(
    plan: Plan, rows: Rows, history: History, window: pd.PeriodIndex, coverage: float
) -> Outcome:
    rehearsal = Rehearsal.of(history, plan.cells)
    model = plan.fit(history, rehearsal)
    expectation = Expectation.of(model, history, window, plan.sampling.seed)
    total, period = expectation.totals.mean(), plan.unit.label(window[0])
    expected = {plan.model: expectation.expected}
    for name in BASELINES:
        if name != plan.model:
            expected[name] = total * Baseline(name, rehearsal).shares(expectation.lead)

    observed, outside = _observe(rows, window, history.mesh)
    hotspots = flag(expectation.expected, history.mesh.areas, coverage)
    intervals = interval_rows(plan.model, history, expectation, hotspots, observed)
    intervals.insert(1, "period", period)
    calibration = cell_calibration(expectation, observed)
    converged = model.posterior is None or model.posterior.converged
    return Outcome(period, expected, observed, outside, intervals, calibration, converged)


def _observe(rows: Rows, window: pd.PeriodIndex, mesh: Mesh) -> tuple[Floats, int]:
    """The window's incidents in each cell, and how many fell in none."""
    came = rows.chosen & (rows.times >= window[0].start_time) & (rows.times <= window[-1].end_time)
    assert mesh.crs is not None
    cell = mesh.locate(project(rows.degrees[came], DEGREES, mesh.crs))
    counts = np.bincount(cell + 1, rows.table["count"][came], len(mesh) + 1).astype(float)
    return counts[1:], int(counts[0])
