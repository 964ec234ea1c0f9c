"""The field's usual estimators, on a plain table with a row for each unit and period."""

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats
from scipy.optimize import minimize

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError, some
from crimetopics.impact.effects import TAIL

# One unit's name, or several.
Names = Hashable | Collection[Hashable]

_MOST_DONORS = 1000
# With fewer units, a group's own variance is taken to be no less than that of the other group.
_FEW_UNITS = 10


@dataclass(frozen=True)
class Contrast:
    """The treated units' count from the start on, and what was expected had nothing been done.

    Attributes:
        standard_error: That of the `change`.
        unit_periods: The treated units times the periods from the start on.
        weights: For a synthetic control, those of the units that make it up.
    """

    observed: float
    expected: float
    standard_error: float
    unit_periods: int
    weights: "pd.Series[float] | None" = field(default=None, repr=False, compare=False)

    @property
    def change(self) -> float:
        """In incidents, and negative for a fall."""
        return self.observed - self.expected

    @property
    def change_lower_90(self) -> float:
        """The lower end of its 90% interval."""
        return self.change - float(stats.norm.isf(TAIL)) * self.standard_error

    @property
    def change_upper_90(self) -> float:
        """The upper end."""
        return 2 * self.change - self.change_lower_90

    @property
    def relative_change(self) -> float:
        """As a share of what was expected."""
        return self.change / self.expected if self.expected > 0 else math.nan

    @property
    def change_per_unit_period(self) -> float:
        """As a regression's coefficient would give it."""
        return self.change / self.unit_periods


def weighted_displacement_difference(
    counts: pd.DataFrame,
    *,
    start: object,
    treated: Names,
    controls: Names,
    nearby: Names = (),
    controls_nearby: Names = (),
    unit: str = "unit",
    period: str = "period",
    count: str = "count",
) -> Contrast:
    """The change in the treated units and those `nearby`, less that in their controls.

    This is the test of Wheeler and Ratcliffe (2018), which takes the counts to be Poisson, and the
    controls to be about as busy as the treated units. `counts` has a row for each unit and period,
    in the three columns named, and a row that is missing is 0. `start` is the first period treated.
    """
    table = _Table.from_rows(counts, start, unit, period, count)
    groups = table.groups(treated, controls, nearby, controls_nearby)
    if groups[2].any() != groups[3].any():
        raise InputError("nearby and controls_nearby go together. Give both, or neither.")
    sides = groups[0] | groups[2], groups[1] | groups[3]
    before, after = (np.array(sides) @ one.sum(axis=1) for one in (table.before, table.after))
    periods = table.after.shape[1]
    found = displacement_difference(before, after, periods / table.before.shape[1])
    return Contrast(*found, int(groups[0].sum()) * periods)


def difference_in_differences(
    counts: pd.DataFrame,
    *,
    start: object,
    treated: Names,
    controls: Names | None = None,
    unit: str = "unit",
    period: str = "period",
    count: str = "count",
) -> Contrast:
    """The treated units' mean change less that of the `controls`, which are by default the rest.

    The table is as for `weighted_displacement_difference`. Errors are clustered by unit.
    """
    table = _Table.from_rows(counts, start, unit, period, count)
    own, other = table.groups(treated, controls)[:2]
    changes = table.after.mean(axis=1) - table.before.mean(axis=1)
    sizes = np.array([own.sum(), other.sum()])
    if sizes.max() < 2:
        raise InputError(
            "two units give no standard error. Use weighted_displacement_difference for them."
        )
    spreads = np.array([changes[one].var(ddof=int(one.sum() > 1)) for one in (own, other)])
    error = np.sqrt((np.where(sizes < _FEW_UNITS, spreads.max(), spreads) / sizes).sum())
    observed, size = float(table.after[own].sum()), table.after[own].size
    change = size * (changes[own].mean() - changes[other].mean())
    return Contrast(observed, float(observed - change), float(size * error), size)


def synthetic_control(
    counts: pd.DataFrame,
    *,
    start: object,
    treated: Names,
    controls: Names | None = None,
    unit: str = "unit",
    period: str = "period",
    count: str = "count",
) -> Contrast:
    """The treated units against the weighted sum of `controls` that best followed them before.

    The table is as for `weighted_displacement_difference`. The controls are by default the rest.
    """
    table = _Table.from_rows(counts, start, unit, period, count)
    own, other = table.groups(treated, controls)[:2]
    if not (table.before[own].any() and table.before[other].any()):
        raise InputError(
            "the treated units or the controls have no incident before the start, so they cannot "
            "be matched. Give earlier periods."
        )
    after = table.after.sum(axis=1)
    weights, variance = synthesise(table.before[own], table.before[other], after[other])
    used = pd.Series(weights, table.units[other], name="weight")[weights > 0]
    observed, expected = float(after[own].sum()), float(weights @ after[other])
    return Contrast(observed, expected, math.sqrt(variance), table.after[own].size, used)


def displacement_difference(
    before: Floats, after: Floats, longer: float
) -> tuple[float, float, float]:
    """Observed, expected and the standard error, from the counts [treated, control].

    The time after is `longer` times that before.
    """
    expected = longer * before[0] + after[1] - longer * before[1]
    return float(after[0]), float(expected), math.sqrt(after.sum() + longer**2 * before.sum())


def synthesise(treated: Floats, donors: Floats, later: Floats) -> tuple[Floats, float]:
    """The donors' weights, from counts[unit, period] before, and the variance of the change.

    As in Robbins, Saunders and Kilmer (2017), the weights are not negative, are spread over many
    small units, and match the number of treated units as well as each period's count.
    """
    level, means = treated.mean(), donors.mean(axis=1)
    near = np.argsort(np.abs(np.sqrt(means) - np.sqrt(level)), kind="stable")[:_MOST_DONORS]
    past = np.column_stack([donors[near], np.full(len(near), level)])
    goal = np.append(treated.sum(axis=0), level * len(treated))
    weights = np.zeros(len(donors))
    # The penalty is the Poisson variance that a weight adds to one period.
    weights[near] = _positive_ridge(past / np.sqrt(level), goal / np.sqrt(level))
    # The penalty also shrinks the sum, which is put back.
    weights *= level * len(treated) / ((weights @ means) or 1)
    expected = weights @ later
    errors = later - means * expected / ((weights @ means) or 1)
    own, theirs = weights @ errors**2, weights**2 @ np.maximum(errors**2, later)
    return weights, float(max(own, expected) + theirs)


def _positive_ridge(past: Floats, goal: Floats) -> Floats:
    """The w ≥ 0 that minimises |w · past − goal|² + |w|².

    It is found from the dual, which has an unknown for each period only. scikit-learn's Ridge stops
    short when the donors are much alike.
    """

    def cost(dual: Floats) -> tuple[float, Floats]:
        weights = (past @ dual).clip(min=0)
        return (weights @ weights + dual @ dual) / 2 - goal @ dual, weights @ past + dual - goal

    def curvature(dual: Floats) -> Floats:
        used = past[past @ dual >= 0]
        return used.T @ used + np.eye(len(goal))

    best = minimize(cost, np.zeros(len(goal)), jac=True, hess=curvature, method="trust-exact")
    return np.asarray(past @ best.x).clip(min=0)


@dataclass(frozen=True)
class _Table:
    """counts[unit, period] on either side of a start."""

    units: "pd.Index[Any]"
    before: Floats
    after: Floats

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, start: Any, unit: str, period: str, count: str) -> Self:
        if absent := [name for name in (unit, period, count) if name not in rows]:
            raise InputError(
                f"the table has no column {some(absent)}. It has {some([*map(str, rows)])}. Name "
                "the three with unit=, period= and count=."
            )
        values = pd.to_numeric(rows[count], errors="coerce").astype(float)
        sound = np.isfinite(values) & (values >= 0) & rows[[unit, period]].notna().all(axis=1)
        if not sound.all():
            raise InputError(
                f"{(~sound).sum():,} rows lack a unit, a period or a count of 0 or more. Mend them."
            )
        keys = [rows[unit], rows[period].astype(object)]
        wide = values.groupby(keys, observed=True).sum().unstack(fill_value=0)
        after = _from(start, wide.columns.infer_objects())
        if after.all() or not after.any():
            raise InputError(
                f"start is {start!r}, and the periods run from {wide.columns[0]} to "
                f"{wide.columns[-1]}. Give the first treated period, with others before it."
            )
        return cls(wide.index, wide.to_numpy()[:, ~after], wide.to_numpy()[:, after])

    def groups(self, treated: Names, controls: Names | None, *others: Names) -> list[Bools]:
        """Which units each names. Without `controls`, they are all but the treated."""
        own = self._named(treated)
        found = [
            own,
            ~own if controls is None else self._named(controls),
            *map(self._named, others),
        ]
        if not (found[0].any() and found[1].any()) or np.sum(found, axis=0).max() > 1:
            raise InputError("name some treated units and some controls, and no unit twice.")
        return found

    def _named(self, names: Any) -> Bools:
        wanted = pd.Index([*names] if pd.api.types.is_list_like(names) else [names])
        if len(unknown := wanted.difference(self.units)):
            raise InputError(
                f"the table has no unit {some([*map(repr, unknown)])}. Check the names."
            )
        return np.asarray(self.units.isin(wanted))


def _from(start: Any, periods: "pd.Index[Any]") -> Bools:
    """Which periods are not before the start. Text has an order only if it is like 2024-03."""
    remedy = "Give the periods and the start as numbers, or as dates."
    if periods.inferred_type == "string":
        if len(periods) == 2 and start in periods:
            return np.asarray(periods == start)
        if not periods.str.fullmatch(r"\d{4}(-\d\d){0,2}|\d{4}-?Q\d").all():
            raise InputError(f"the periods are text, such as {periods[0]!r}. {remedy}")
        start = str(start)[: len(periods[0])]
    try:
        return np.asarray(periods >= start)
    except (TypeError, ValueError) as error:
        raise InputError(f"start is {start!r}, but a period is {periods[0]!r}. {remedy}") from error
