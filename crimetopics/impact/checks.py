"""The other estimates and the placebos that stand beside the main one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import shapely
from scipy import sparse
from scipy.spatial import KDTree

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.overlay import holding
from crimetopics.impact.effects import TAIL, normal_effect
from crimetopics.impact.estimators import displacement_difference, synthesise
from crimetopics.impact.operation import Cohort, Operation
from crimetopics.impact.record import LEAST_DAYS
from crimetopics.impact.units import UNTREATED, zones
from crimetopics.incidents.periods import MONTH, YEAR_DAYS
from crimetopics.summaries.impact import CheckRow, Effect, PlaceboSets

FORECAST, DISPLACEMENT = "corrected forecast", "weighted displacement difference"
SYNTHETIC, NAIVE, IN_TIME = "synthetic control", "before and after", "placebo in time"

_MATCHED_MONTHS, _PLACEBO_STARTS, _PLACEBO_SETS = 24, 4, 1000
# A placebo stands for a treated unit if it is within so many ranks, or as many as are treated.
_SIMILAR = 25


def other_estimates(
    operation: Operation, controls: Geometries | None, ring: float
) -> Iterator[CheckRow]:
    """A row for each. The weighted displacement difference matches `controls` if it has none."""
    first = min(one.fit.steps.start for one in operation.cohorts)
    if operation.assignments is not None:
        yield _row(operation, FORECAST, "treated", first, _treated_effect(operation))
    for zone, found in _displacement_differences(operation, controls, ring):
        yield _row(operation, DISPLACEMENT, zone, first, found)
    for name, estimate in (SYNTHETIC, _synthetic_control), (NAIVE, _before_and_after):
        observed, expected, variance = sum(estimate(operation, one) for one in operation.cohorts)  # type: ignore[misc]
        if expected:
            found = normal_effect(observed, expected, np.sqrt(variance))
            yield _row(operation, name, "treated", first, found)


def placebos_in_time(operation: Operation) -> Iterator[CheckRow]:
    """The main estimate as if the places had all been treated earlier, in windows end to end."""
    record = operation.panel.record
    least = int(np.ceil(LEAST_DAYS / record.step_days))
    length = min(operation.end - record.origin, (record.origin - least) // 2)
    starts = range(record.origin - length, least - 1, -length) if length > 0 else range(0)
    for start in starts[:_PLACEBO_STARTS]:
        if record.target[start : start + length].sum():
            timing = np.full_like(operation.timing, start)
            earlier = replace(operation, timing=timing, end=start + length)
            yield _row(earlier, IN_TIME, "treated", start, _treated_effect(earlier))


def placebos_in_place(operation: Operation, rng: np.random.Generator) -> PlaceboSets:
    """The errors in sets of untreated tiles that are as like the treated places as can be found."""
    sets, real = np.zeros((3, _PLACEBO_SETS)), np.zeros(3)
    for _, units, fit in operation.cohorts:
        treated, placebos = units & operation.zone("treated"), fit.placebos
        order = np.argsort(placebos.expected, kind="stable")
        width = min(2 * max(_SIMILAR, int(treated.sum())), len(order))
        rank = np.searchsorted(placebos.expected[order], fit.expected[treated])
        lowest = (rank - width // 2).clip(0, len(order) - width)
        drawn = order[lowest + rng.integers(width, size=(_PLACEBO_SETS, len(rank)))]
        for sums, observed, expected in (
            (sets, placebos.observed[drawn], placebos.expected[drawn]),
            (real, fit.observed[treated], fit.expected[treated]),
        ):
            sums += [one.sum(axis=-1) for one in (observed, expected, fit.own_variance(expected))]
    errors, own = (np.abs(one[0] - one[1]) / np.sqrt(one[2] + 1e-12) for one in (sets, real))
    lower, upper = np.quantile(sets[0] / sets[1].clip(min=1e-12) - 1, [TAIL, 1 - TAIL])
    return {
        "sets": _PLACEBO_SETS,
        "relative_lower_90": float(lower),
        "relative_upper_90": float(upper),
        "as_large": float((errors >= own).mean()),
    }


def _treated_effect(operation: Operation) -> Effect:
    return operation.against_forecast(sparse.csr_array([operation.zone("treated") * 1.0]))[0]


def _row(operation: Operation, method: str, zone: str, first: int, found: Effect) -> CheckRow:
    steps = operation.panel.record.steps
    return {
        "method": method,
        "zone": zone,
        "start": f"{steps[first].start_time:%Y-%m-%d}",
        "end": f"{steps[operation.end - 1].end_time:%Y-%m-%d}",
        **found,
    }


def _windows(operation: Operation, cohort: Cohort) -> tuple[Floats, float]:
    """counts[before and after, place] in windows of one length, and the ratio of their days."""
    record, after = operation.panel.record, cohort.fit.steps
    covered = np.cumsum(record.days[: cohort.origin][::-1])
    # The earlier window reaches back past any days that the record lacks, to the nearest step.
    length = 1 + int(np.abs(covered - record.days[after].sum() - 1e9 * (covered == 0)).argmin())
    before = slice(cohort.origin - length, cohort.origin)
    counts = np.array([record.target[steps].sum(axis=0) for steps in (before, after)])
    return counts * record.fully_reported(before.start), record.days[after].sum() / covered[
        length - 1
    ]


def _before_and_after(operation: Operation, cohort: Cohort) -> Floats:
    """Observed, expected and the variance, if the places should have moved as the rest did."""
    units = operation.panel.units
    counts = _windows(operation, cohort)[0] @ units.members
    before, after = counts @ (cohort.units & operation.zone("treated"))
    rest = counts @ (units.zone == UNTREATED)
    ratio = rest[1] / (rest[0] or 1)
    return np.array([after, ratio * before, after + ratio**2 * before])


def _displacement_differences(
    operation: Operation, controls: Geometries | None, ring: float
) -> Iterator[tuple[str, Effect]]:
    """For the treated places, and with their rings. A given control starts as the nearest does."""
    record, units, cohorts = operation.panel.record, operation.panel.units, operation.cohorts
    if controls is None:
        tiles, served = _matched(operation)
        controls = units.tiling.boxes(units.tile[tiles])
    else:
        treated = np.flatnonzero(operation.active & operation.zone("treated"))
        middles = shapely.get_coordinates(shapely.centroid(controls))
        served = treated[KDTree(units.centre[treated]).query(middles)[1]]
    shapes = zones(controls, ring, record.outline).ravel()
    free = np.isin(units.tiling.locate(record.places), units.tiling.near(shapes))
    free &= units.members @ operation.active == 0
    shape = np.full(len(free), -1)
    shape[free] = holding(shapes, record.places[free])
    for zone, reach in ("treated", len(controls)), ("net", len(shapes)):
        sums = np.zeros(3)
        for cohort in cohorts:
            counts, longer = _windows(operation, cohort)
            own = units.members @ (cohort.units & operation.zone(zone))
            theirs = (shape >= 0) & (shape < reach) & cohort.units[served][shape % len(controls)]
            before, after = counts @ np.column_stack([own, theirs])
            sums += np.power(displacement_difference(before, after, longer), [1, 1, 2])
        yield zone, normal_effect(sums[0], sums[1], np.sqrt(sums[2]))


def _matched(operation: Operation) -> tuple[Ints, Ints]:
    """An untreated tile for each treated unit, like it in the window and the year before."""
    record, units, pairs = operation.panel.record, operation.panel.units, []
    free = units.zone == UNTREATED
    for cohort in operation.cohorts:
        first = max(cohort.origin - round(YEAR_DAYS / record.step_days), 0)
        year = record.target[first : cohort.origin].sum(axis=0) * record.fully_reported(first)
        traits = np.sqrt(np.array([_windows(operation, cohort)[0][0], year]) @ units.members)
        treated = np.flatnonzero(cohort.units & operation.zone("treated"))
        for unit in treated[np.argsort(-traits[0, treated], kind="stable")][: free.sum()]:
            unlike = np.square(traits - traits[:, [unit]]).sum(axis=0)
            pairs.append((match := np.where(free, unlike, np.inf).argmin(), unit))
            free[match] = False
    tiles, served = np.transpose(pairs)
    return tiles, served


def _synthetic_control(operation: Operation, cohort: Cohort) -> Floats:
    """Observed, expected and the variance, from the untreated tiles' months before the start."""
    record, units = operation.panel.record, operation.panel.units
    month = max(round(MONTH.days / record.step_days), 1)
    starts = range(cohort.origin - month, -1, -month)[:_MATCHED_MONTHS]
    spans = [*(slice(start, start + month) for start in starts), cohort.fit.steps]
    counts = np.array([record.target[steps].sum(axis=0) for steps in spans])
    *past, later = counts * record.fully_reported(starts[-1]) @ units.members
    before, own = np.transpose(past), cohort.units & operation.zone("treated")
    donors = (units.zone == UNTREATED) & before.any(axis=1)
    if not (before[own].any() and donors.any()):
        return np.zeros(3)
    weights, variance = synthesise(before[own], before[donors], later[donors])
    return np.array([later[own].sum(), weights @ later[donors], variance])
