"""Move the origin through the last periods, and forecast each from the rows before it."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats
from crimetopics.errors import ConvergenceWarning, warn
from crimetopics.forecast.arrivals import Arrivals
from crimetopics.forecast.backtesting.calibration import cell_calibration, interval_rows
from crimetopics.forecast.backtesting.checkpoints import Checkpoints
from crimetopics.forecast.backtesting.design import Design
from crimetopics.forecast.backtesting.layouts import Layouts
from crimetopics.forecast.backtesting.outcome import Outcome
from crimetopics.forecast.backtesting.result import Backtest
from crimetopics.forecast.cautions import cautions
from crimetopics.forecast.covariates import check_layers
from crimetopics.forecast.coverage import Coverage
from crimetopics.forecast.expectation import Expectation
from crimetopics.forecast.fitted import Fitted
from crimetopics.forecast.history import History
from crimetopics.forecast.models.baselines import BASELINES, Baseline
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.own_map import OwnMap
from crimetopics.forecast.plan import Plan
from crimetopics.forecast.rows import Rows
from crimetopics.forecast.tasking.budget import Budget
from crimetopics.forecast.tasking.listing import served_districts
from crimetopics.forecast.window import eve
from crimetopics.mesh import Mesh
from crimetopics.progress import track


def run_backtest(
    plan: Plan,
    rows: Rows,
    design: Design,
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

    def history_for(window: pd.PeriodIndex, mesh: Mesh | None) -> History:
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
        rehearsal = strand.model.rehearsal or Rehearsal.of(
            strand.history.completed, fitted.plan.cells
        )
        for name, total in maps.items():
            total += weight * part.totals.mean() * Baseline(name, rehearsal).shares(part.lead)
    return maps


def _outcome(
    fitted: Fitted, rows: Rows, window: pd.PeriodIndex, layouts: Layouts, coverage: Coverage
) -> Outcome:
    plan, history, mesh, ground = fitted.plan, fitted.history, layouts.mesh, layouts.ground
    parts, period = fitted.expect_each(window), plan.unit.label(window[0])
    expectation = fitted.combine(parts)
    maps = {plan.model: expectation.ranked}
    maps |= {name: one for name, one in _baselines(fitted, parts).items() if name != plan.model}

    assert mesh.crs is not None
    within = (rows.times >= window[0].start_time) & (rows.times <= window[-1].end_time)
    came = Arrivals.of(rows.table[rows.chosen & within], mesh.crs, plan.weights)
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
    return Outcome(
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
