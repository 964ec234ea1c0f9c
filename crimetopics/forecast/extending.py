"""Add later incidents to a history, on its own cells."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from hashlib import sha256

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Bools, Ints
from crimetopics.errors import InputError, warn
from crimetopics.forecast.categories import category_changes, category_key, check_current
from crimetopics.forecast.details import Details
from crimetopics.forecast.dirt import Dirt, thin_among
from crimetopics.forecast.history import History, count_rows, regrouped
from crimetopics.forecast.periods import YEAR_DAYS, Calendar, build_calendar
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.plan import Plan
from crimetopics.forecast.record import stray_dates
from crimetopics.forecast.rows import Rows, check_rows
from crimetopics.forecast.selection import Selection
from crimetopics.forecast.weights import weights_of
from crimetopics.geometry import distinct_rows
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.screening import drop

# Periods that the model holds have been revised if their incidents differ by more than this.
_REVISED = 0.05
# A month of weeks has four or five of them.
_NEARLY_WHOLE = 0.75


def later_rows(history: History, plan: Plan, incidents: pd.DataFrame) -> Rows:
    """The table's rows after the history's last, chosen and spelt as the history's were."""
    earlier, shift = history.provenance, plan.unit.shift
    selection = Selection(
        plan.categories or None, shift, plan.weights, earlier.reading, earlier.dated
    )
    provenance = Provenance.of(incidents := selection.screened(incidents))
    if (where := provenance.reading.get("where")) != earlier.reading.get("where"):
        raise InputError(
            f"the incidents were read with --where {' and '.join(where or ())}, unlike the "
            "model's. An update counts the same kind as before: leave it out, or forecast afresh."
        )
    provenance.follows = last = (
        earlier.last_time or f"{history.calendar.last_day:%Y-%m-%d} 23:59:59"
    )
    provenance.attach(incidents)
    rows = check_rows(incidents, None, None, shift)
    selection.check_names(rows, strictly=False)

    spellings = {category_key(name): name for name in (*history.others, *history.by_category)}
    names = rows.table["category"].map(lambda name: spellings.get(category_key(name), name))
    categories = sorted(set(names[selection.in_category(names)]))
    if plan.weights is not None:
        weights_of(categories, plan.weights)
    table = rows.table.assign(category=names.astype("category"))
    rows = replace(rows, table=table, categories=categories)
    revisions = list(_revisions(history, rows))

    known = rows.times + shift.offset <= pd.Timestamp(last)
    rows = replace(rows, table=drop(table, known, "already_fitted", rows.provenance))
    rows = replace(
        rows, table=drop(rows.table, _strays(history, rows), "stray_date", rows.provenance)
    )
    if not rows.chosen.any():
        raise InputError(
            f"{rows.provenance.inputs} has no incident to forecast from after "
            f"{history.calendar.last_day:%Y-%m-%d}, where the model's data ends. Give later ones."
        )
    for caution in revisions:
        warn(caution, rows.provenance.warnings)
    return rows


def _strays(history: History, rows: Rows) -> Bools:
    """A few new months cannot tell a stray date, so the history's last year stands before them."""
    year = slice(-round(YEAR_DAYS / history.calendar.unit.days), None)
    starts = history.calendar.periods.start_time[year]
    others = sum((counts.sum(axis=1) for counts in history.others.values()), 0 * history.totals)
    own, rest = (starts.repeat(totals[year]) for totals in (history.totals, others))
    times = pd.DatetimeIndex(np.concatenate([own, rest, rows.times.repeat(rows.table["count"])]))
    chosen = np.r_[
        np.ones(len(own), bool), np.zeros(len(rest), bool), rows.chosen.repeat(rows.table["count"])
    ]
    strays = times[stray_dates(times, chosen, history.provenance)]
    return np.asarray(rows.times.to_period("M").isin(strays.to_period("M").unique()))


def new_faults(history: History, rows: Rows) -> Dirt:
    """What is wrong in the later `rows`, which the history now includes."""
    calendar, first = history.calendar, str(rows.times.min().to_period("M"))
    counts = {name: one.sum(axis=1) for name, one in (history.by_category | history.others).items()}
    months = calendar.periods.start_time.to_period("M")
    monthly = pd.DataFrame(counts).groupby(months).sum()
    monthly = monthly.loc[monthly.any(axis=1), monthly.any()]
    check_current(
        monthly, [name for name in history.by_category if name in monthly], rows.provenance.inputs
    )

    days = pd.Series(calendar.days).groupby(months).sum()
    whole = days.index[days >= _NEARLY_WHOLE * days.max()]
    thin = thin_among(monthly.sum(axis=1).reindex(whole, fill_value=0))
    return replace(
        Dirt.of(rows),
        thin_periods={month: sizes for month, sizes in thin.items() if month >= first},
        category_changes=[
            change
            for change in category_changes(monthly)
            if set(change.ended) & set(history.categories)
        ],
    )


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
    if not own.keys() <= set(history.categories):  # Stored format 1 pooled them under one name.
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
