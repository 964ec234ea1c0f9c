"""Move the origin through the last periods, and forecast each from the rows before it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.cells.base import Cells
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.quality import data_notices
from crimetopics.counts.space_time import LEAST_PERIODS, SpaceTimeCounts
from crimetopics.errors import InputError, Notice, some, warn
from crimetopics.evaluation.against import Rival, compare_rival, read_rivals
from crimetopics.evaluation.backtest import COVERAGES, Backtest, build_backtest
from crimetopics.evaluation.calibration import cell_calibration, interval_rows
from crimetopics.evaluation.checkpoints import Checkpoints
from crimetopics.evaluation.comparison import FoldResult
from crimetopics.evaluation.layouts import Layouts
from crimetopics.evaluation.observed import Observed
from crimetopics.evaluation.own_map import OwnMap
from crimetopics.evaluation.schedules import backtest_schedule
from crimetopics.forecast.pipeline import Pipeline
from crimetopics.hotspots.budget import Budget
from crimetopics.hotspots.hours import check_timed
from crimetopics.hotspots.support import support_of
from crimetopics.incidents.aoristic import START
from crimetopics.incidents.periods import eve
from crimetopics.incidents.selection import Rows
from crimetopics.incidents.topic_labels import check_unseen
from crimetopics.models.baselines import FittedBaseline
from crimetopics.models.covariates import check_layers
from crimetopics.models.per_category import FittedPerCategory
from crimetopics.models.prediction import Prediction
from crimetopics.models.registry import BASELINES, MODELS
from crimetopics.progress import track
from crimetopics.settings.forecast import BacktestSettings
from crimetopics.threads import meanwhile, running, runtime
from crimetopics.warning_codes import Code

Result = TypeVar("Result")

# A period is tested if the data covers this share of it. What is expected is scaled to match.
_ENOUGH = 0.5


def run_backtest(
    pipeline: Pipeline,
    rows: Rows,
    design: BacktestSettings,
    budget: Budget,
    own_map: OwnMap | None,
    folder: Path | None,
    labelled_until: pd.Timestamp | None,
) -> Backtest:
    """Every origin has data of its own, counted from its own rows on the first one's cells.

    `labelled_until` is the last day seen by any crime topics that chose the rows.
    """
    unit, record, progress = pipeline.unit, list(rows.provenance.warnings), runtime().progress
    design = design.within(unit.most_ahead)
    rivals = read_rivals(pipeline.cells, design.against)
    if budget.settings.patrol_hours:
        check_timed(rows.table[START][rows.in_category], rows.provenance)
    # Only the choice of test periods, their exposure and the warnings rest on all the rows.
    (coverage := pipeline.cover(rows)).check()
    pipeline.cells.check_precision(coverage.placed)
    tests = _test_periods(design, coverage, record)
    check_unseen(labelled_until, tests[0][0] - design.gap, rows.provenance.inputs)

    with track("Building the cells", show=progress):
        first = _data_before(pipeline, rows, tests[0][0] - design.gap, None)
        cells = first.cells
        check_layers(pipeline.layers, cells, first.provenance.reading.get("crs"))
        layouts = Layouts.from_budget(cells, budget, own_map)
        whole = pipeline.count(on_cells := pipeline.cover(rows, cells))
    for notice in data_notices(whole, on_cells):
        warn(notice, record)

    about: Any = pipeline.to_summary(rows.provenance)
    about["settings"] |= design.to_summary(own_map=own_map and own_map.label)
    about["settings"] |= layouts.pieces.budget.describe()
    about["data_end"] = coverage.calendar.last_day.date().isoformat()
    checkpoints = Checkpoints(folder, pipeline, rows, layouts, about)
    labels = [unit.label(periods[0]) for periods in tests]
    polygons = [
        Rival.from_backtest(name, one, about["settings"], labels)
        if isinstance(one, Backtest)
        else _forecast_on(name, replace(pipeline, cells=one), rows, tests, design.gap)
        for name, one in rivals.items()
    ]
    kept = {label: result for label in labels if (result := checkpoints.find(label))}
    observed = dict(zip(labels, _observed(pipeline, rows, tests, cells), strict=True))

    def score(fitted: FittedPerCategory, periods: pd.PeriodIndex) -> FoldResult:
        if (label := unit.label(periods[0])) in kept:
            return kept[label]
        checkpoints.keep(result := _score_fold(fitted, observed[label], periods, layouts, on_cells))
        return result

    doing = f"Backtesting, with {len(kept)} periods from an earlier run" if kept else "Backtesting"
    results = _at_each_origin(score, doing, pipeline, rows, first, tests, design.gap)
    if unconverged := sum(not result.converged for result in results):
        message = (
            f"the chains had not converged in {unconverged} of the {len(tests)} fits, so another "
            "seed may give somewhat different scores. Give more --samples."
        )
        warn(Notice(Code.NOT_CONVERGED, message), record)
    scored = [(result, observed[result.period]) for result in results if result.observed.any()]
    model, coverages = pipeline.model.name, sorted({*COVERAGES, budget.coverage})
    against = [compare_rival(one, model, cells, scored, coverages) for one in polygons if scored]
    about |= whole.describe()
    return build_backtest(results, cells, layouts.own_coverage, against, about, record)


def _data_before(
    pipeline: Pipeline, rows: Rows, origin: pd.Period, cells: Cells | None
) -> SpaceTimeCounts:
    return pipeline.count(pipeline.cover(rows.until(eve(origin)), cells))


def _at_each_origin(
    use: Callable[[FittedPerCategory, pd.PeriodIndex], Result],
    doing: str,
    pipeline: Pipeline,
    rows: Rows,
    first: SpaceTimeCounts,
    tests: list[pd.PeriodIndex],
    gap: int,
) -> list[Result]:
    """Use each origin's model on its test periods, while the next origin's is fitted.

    Each continues the model of the one before, which has seen only earlier rows.
    """

    def updated(fitted: FittedPerCategory, periods: pd.PeriodIndex) -> FittedPerCategory:
        return fitted.update(_data_before(pipeline, rows, periods[0] - gap, first.cells))

    with track(doing, len(tests), show=runtime().progress) as advance, running(progress=False):
        fitted, results = pipeline.model.fit(first, seed=pipeline.seed), []
        for periods, later in pairwise(tests):
            update, using = partial(updated, fitted, later), partial(use, fitted, periods)
            # Nothing says that a user's own model can predict while it is copied.
            if runtime().threads > 1 and pipeline.model.name in MODELS:
                fitted, result = meanwhile(update, using)
            else:
                result, fitted = using(), update()
            results.append(result)
            advance(1)
        results.append(use(fitted, tests[-1]))
        advance(1)
    return results


def _forecast_on(
    name: str, pipeline: Pipeline, rows: Rows, tests: list[pd.PeriodIndex], gap: int
) -> Rival:
    """The same model's forecasts on the pipeline's polygons, each from its own past."""

    def forecast(fitted: FittedPerCategory, periods: pd.PeriodIndex) -> tuple[str, Floats]:
        return pipeline.unit.label(periods[0]), fitted.predict(periods).ranked

    first = _data_before(pipeline, rows, tests[0][0] - gap, None)
    found = _at_each_origin(forecast, "Backtesting on polygons", pipeline, rows, first, tests, gap)
    return Rival(name, first.cells, dict(found))


def _observed(
    pipeline: Pipeline, rows: Rows, tests: list[pd.PeriodIndex], cells: Cells
) -> Iterator[Observed]:
    """The chosen incidents of each run of periods. The user's own cells are a boundary."""
    assert cells.crs is not None
    chosen = rows.table[rows.chosen]
    for periods in tests:
        during = chosen["time"].between(periods[0].start_time, periods[-1].end_time)
        observed = Observed.from_rows(chosen[during], cells.crs, pipeline.weights)
        yield observed if pipeline.cells.given is None else observed.within(cells)


def _test_periods(
    design: BacktestSettings, coverage: Coverage, record: list[Notice]
) -> list[pd.PeriodIndex]:
    """The runs of periods, less any of which the data has too little."""
    calendar, rows = coverage.calendar, coverage.placed.rows
    unit, test_periods = calendar.unit, design.test_periods
    end = len(calendar) - (coverage.unfinished or calendar.shares[-1] < _ENOUGH)
    ours = rows.times[rows.chosen & (rows.table["count"] > 0)].to_period(unit.freq)
    active = np.unique(ours.asi8 - calendar.periods[0].ordinal)
    # The first origin needs enough periods before it, two of which have incidents.
    needed = np.flatnonzero(calendar.observed)[:LEAST_PERIODS], active[:2]
    enough = len(needed[0]) == LEAST_PERIODS and len(needed[1]) == 2
    most = end - design.gap - max(part[-1] + 1 for part in needed) if enough else 0
    if test_periods > most:
        raise InputError(
            f"the history is too short to test {test_periods} {unit.name}s: "
            f"{rows.provenance.inputs} has incidents of {some(rows.categories, 3, ' and ')} "
            f"from {unit.label(ours.min())} to {unit.label(ours.max())}, and the first "
            f"forecast needs {LEAST_PERIODS} {unit.name}s before it. Give more data"
            + (f", or --test-periods {most} or fewer." if most > 0 else ".")
        )

    runs = np.arange(end - test_periods, end).reshape(-1, design.horizon)
    covered = (calendar.shares[runs] >= _ENOUGH).all(axis=1)
    if not np.isin(runs[covered], active).any():
        raise InputError(
            f"the last {test_periods} {unit.name}s have no incidents to score in a {unit.name} "
            "that the data covers. Raise --test-periods, or stop earlier with --until."
        )
    if not covered.all():
        skipped = ", ".join(calendar.labels[runs[~covered, 0]])
        warn(
            Notice(Code.UNTESTED_PERIODS, f"not tested, since data is missing: {skipped}."), record
        )
    return [calendar.periods[run] for run in runs[covered]]


def _predict(
    fitted: FittedPerCategory, periods: pd.PeriodIndex
) -> tuple[Prediction, dict[str, Floats]]:
    """The model's forecast, and the values by which it and each baseline rank the cells.

    All share each category's model of the total, and its validation periods. Only the model's own
    intervals are judged, so the baselines make no draws.
    """
    tested, weights = fitted.model.name, fitted.weights or {}
    maps = {name: np.zeros(len(fitted.data.cells)) for name in (tested, *BASELINES)}
    each = {}
    for category, part in fitted.parts.items():
        window, totals = part.window(periods)
        _shared = part.validation.split(window)  # Held, so that its maps are made once.
        for name, values in maps.items():
            if name == tested:
                prediction = each[category] = part.predict(window, totals)
            else:
                baseline = replace(part, model=FittedBaseline(name, part.validation))
                prediction = baseline.predict(replace(window, needs_draws=False), totals)
            values += weights.get(category, 1) * prediction.expected
    return fitted.combine(each), maps


def _score_fold(
    fitted: FittedPerCategory,
    observed: Observed,
    periods: pd.PeriodIndex,
    layouts: Layouts,
    coverage: Coverage,
) -> FoldResult:
    """Forecast some periods, and set the forecasts against what was observed in them."""
    data, cells, pieces = fitted.data, layouts.cells, layouts.pieces
    unit = data.calendar.unit
    prediction, maps = _predict(fitted, periods)
    label, start, end = unit.label(periods[0]), periods[0].start_time, periods[-1].end_time

    in_cells = cells.apportion(observed.points)
    counts, weighted, squares = (observed.tally(in_cells, power) for power in (0, 1, 2))
    own = None
    if layouts.own is not None:
        inside = in_cells * layouts.own.held(observed.points)[:, None]
        own = np.array([observed.tally(inside, power) for power in (1, 2)])

    support = support_of(pieces, data)
    chosen = pieces.flagged(prediction.ranked, support)
    in_hotspots = observed.tally(pieces.apportion(observed.points), 0)[chosen].sum()
    flagged = np.bincount(pieces.cell[chosen], pieces.share[chosen], len(cells)).astype(float)
    rows = coverage.placed.rows
    schedule_scores = backtest_schedule(pieces, support, prediction, data, periods, rows)
    # The maps are scored as they were issued, but the counts against what could be recorded.
    days = coverage.exposure(pd.date_range(start, end), cells.centres)
    prediction = prediction.within(days / unit.days_in(periods).sum())
    totals = round(counts.sum()), round(in_hotspots)
    intervals = interval_rows(fitted.model.name, data, periods, prediction, flagged, totals)
    intervals.insert(1, "period", label)
    return FoldResult(
        period=label,
        incidents=int(observed.counts.sum()),
        expected=maps,
        observed=weighted,
        outside=observed.outside(in_cells),
        squares=squares,
        own=own,
        intervals=intervals,
        calibration=cell_calibration(prediction, observed.whole_counts(in_cells)),
        layouts=layouts.score(maps, support, observed).assign(period=label),
        converged=all(posterior.converged for posterior in fitted.posteriors.values()),
        schedule_scores=schedule_scores,
    )
