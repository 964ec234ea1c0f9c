"""Add later incidents to a history, on its own cells."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Ints
from crimetopics.errors import InputError, warn
from crimetopics.forecast.categories import category_key
from crimetopics.forecast.details import Details
from crimetopics.forecast.history import History, count_rows, regrouped
from crimetopics.forecast.periods import Calendar, build_calendar
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.plan import Plan
from crimetopics.forecast.rows import Rows, check_rows
from crimetopics.forecast.selection import Selection
from crimetopics.forecast.weights import weights_of
from crimetopics.geometry import distinct_rows
from crimetopics.incidents.screening import drop

# Periods that the model holds have been revised if their incidents differ by more than this.
_REVISED = 0.05


def later_rows(history: History, plan: Plan, incidents: pd.DataFrame) -> Rows:
    """The table's rows after the history's last day, chosen and spelt as the history's were."""
    earlier, last_day = history.provenance, history.calendar.last_day
    selection = Selection(plan.categories or None, plan.unit.shift, plan.weights, earlier.reading)
    rows = check_rows(selection.screened(incidents), None, None, plan.unit.shift)
    selection.check_names(rows, strictly=False)
    spellings = {category_key(name): name for name in (*history.others, *history.by_category)}
    names = rows.table["category"].map(lambda name: spellings.get(category_key(name), name))
    table = rows.table.assign(category=names.astype("category"))
    categories = sorted(set(names[selection.in_category(names)]))
    if plan.weights is not None:
        weights_of(categories, plan.weights)
    rows = replace(rows, table=table, categories=categories)

    known = rows.times.normalize() <= last_day
    if not rows.chosen[~known].any():
        raise InputError(
            f"{rows.provenance.inputs} has no incident to forecast from after "
            f"{last_day:%Y-%m-%d}, where the model's data ends. Give later incidents."
        )
    for caution in _revisions(history, rows):
        warn(caution, rows.provenance.warnings)
    provenance = rows.provenance
    provenance.since = str(last_day.to_period("D") + 1)
    return replace(rows, table=drop(table, known, "already_fitted", provenance))


def _revisions(history: History, rows: Rows) -> Iterator[str]:
    calendar = history.calendar
    periods = rows.times[rows.chosen].to_period(calendar.unit.freq)
    now = rows.table["count"][rows.chosen].groupby(periods).sum()
    before = pd.Series(history.totals, calendar.periods)[calendar.whole]
    # The table may begin within a period, and hold places that the model left out.
    both = now.index[1:].intersection(before.index)
    if abs(now[both].sum() - before[both].sum()) > _REVISED * before[both].sum():
        yield (
            f"{rows.provenance.inputs} has {now[both].sum():,} incidents in {len(both)} periods in "
            f"which the model holds {before[both].sum():,}. An update takes only later rows: to "
            "use revised ones, forecast afresh."
        )


def extend_history(history: History, rows: Rows) -> History:
    """The history, followed by the rows of `later_rows`."""
    placed = place_rows(rows, history.mesh)
    unit = history.calendar.unit
    later = count_rows(
        placed, build_calendar(placed.rows.times, unit, rows.provenance), history.mesh
    )
    calendar, offset = _joined_calendar(history.calendar, later.calendar)
    places, position = distinct_rows(np.vstack([history.places, later.places]))
    old, new = np.split(position, [len(history.places)])

    def joined(
        first: dict[str, sparse.csr_array], second: dict[str, sparse.csr_array]
    ) -> dict[str, sparse.csr_array]:
        shape = len(calendar), len(places)
        found: dict[str, sparse.csr_array] = {}
        for group, start, columns in (first, 0, old), (second, offset, new):
            for name, counts in group.items():
                moved = _moved(counts, start, columns, shape)
                found[name] = found[name] + moved if name in found else moved
        return found

    own = history.by_category
    if list(own) != history.categories:  # The first stored format pooled them.
        later = replace(later, by_category=dict.fromkeys(own, later.own))
    others = joined(history.others, later.others)
    return History(
        places,
        joined(own, later.by_category),
        regrouped(others, history.others or others),
        calendar,
        history.mesh,
        list(dict.fromkeys([*history.categories, *later.categories])),
        _joined_details(history.details, later.details, old, new, len(places)),
        deepcopy(history.provenance).followed_by(later.provenance),
        sha256((history.digest + later.digest).encode()).hexdigest(),
    )


def _joined_calendar(first: Calendar, second: Calendar) -> tuple[Calendar, int]:
    """Both, with any periods between as missing, and where the second starts."""
    periods = pd.period_range(first.periods[0], second.periods[-1])
    days, offset = np.zeros(len(periods)), len(periods) - len(second)
    days[: len(first)] = first.days
    days[offset:] += second.days
    days = np.minimum(days, first.unit.days_in(periods))
    return Calendar(first.unit, periods, days, second.last_day), offset


def _moved(
    counts: sparse.csr_array, start: int, columns: Ints, shape: tuple[int, int]
) -> sparse.csr_array:
    entries = counts.tocoo()
    return sparse.csr_array(
        (entries.data, (entries.row + start, columns[entries.col])), shape=shape
    )


def _joined_details(first: Details, second: Details, old: Ints, new: Ints, size: int) -> Details:
    earlier, later = first.names.set_axis(old), second.names.set_axis(new)
    names = later.astype("string").combine_first(earlier.astype("string"))
    hours = None
    if first.hours is not None and second.hours is not None:
        shape = first.hours.shape[0], size
        hours = _moved(first.hours, 0, old, shape) + _moved(second.hours, 0, new, shape)
    return Details(names.reindex(range(size)).astype("category"), hours)
