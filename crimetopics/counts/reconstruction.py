"""Make events for a model of stored format 1 or 2, which has none, so that it can be updated.

They give back its counts by period, place and category, and its places' names and hours.
"""

from copy import deepcopy

import numpy as np
import pandas as pd

from crimetopics.arrays import Ints
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.counts.study_area import OTHER_TIMES
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.events import Events
from crimetopics.incidents.periods import Calendar

# The column that marks such an event, whose day within its period is not known.
APPROXIMATE = "approximate"

_HOUR, _DAY = 60, 24 * 60
_WEEK = 7 * _DAY
_A_MONDAY = np.datetime64("1969-12-29", "m")


def reconstruct_events(data: SpaceTimeCounts) -> Events:
    """A row for each incident that was counted."""
    target, provenance = data.by_category, deepcopy(data.provenance)
    parts = []
    for name, counts in (target | data.auxiliary).items():
        entries = counts.tocoo()
        part = pd.DataFrame({"period": entries.row, "place": entries.col})
        category = next(iter(target)) if name == OTHER_TIMES else name
        part = part.assign(category=category, chosen=name in target, idle=name == OTHER_TIMES)
        parts.append(part.loc[part.index.repeat(entries.data)])
    rows = pd.concat(parts).sort_values(["chosen", "place", "period"], ignore_index=True)

    assert data.cells.crs is not None
    # Rounding undoes the errors of projecting there and back.
    degrees = project(data.places, data.cells.crs, DEGREES).round(9)[rows["place"]]
    table = pd.DataFrame({"time": _times(rows, data)}).assign(
        longitude=degrees[:, 0],
        latitude=degrees[:, 1],
        category=rows["category"].astype("category"),
    )
    for role, names in data.details.names.items():
        table[role] = names.array[rows["place"].to_numpy()]

    # These rows were counted as dropped, and are now in the table again.
    for reasons in provenance.dropped, *provenance.dropped_by_period.values():
        reasons.pop("other_category", None)
        reasons.pop("other_time", None)
    provenance.rows = sum(provenance.dropped.values()) + len(table)
    table = table.assign(count=1, **{APPROXIMATE: True})
    return Events(table, table[["time", "category", "count"]].iloc[:0], provenance)


def _times(rows: pd.DataFrame, data: SpaceTimeCounts) -> pd.DatetimeIndex:
    """Times that are spread over each period's days, at the minutes of the week that fit."""
    calendar, period = data.calendar, rows["period"].to_numpy()
    shift, starts = calendar.unit.shift, calendar.periods.start_time
    if not (data.provenance.dated or calendar.unit.name != "month" or not calendar.whole.all()):
        return pd.DatetimeIndex(starts[period])
    offset = shift.offset // pd.Timedelta(minutes=1)
    minute = (_minutes_of_week(rows, data) - offset) % _WEEK
    begin, end = (edges[period] for edges in _covered(calendar, data.provenance.last_time))
    first = begin + (minute - begin) % _WEEK
    # The first of the period's weeks that have that minute goes to the first row, and so on.
    weeks = np.maximum(-(-(end - first) // _WEEK), 1)
    times = first + _WEEK * (rows.groupby("period").cumcount().to_numpy() % weeks)
    # A period of a few days may lack that day of the week.
    times = np.where(times < end, times, np.minimum(begin - begin % _DAY + minute % _DAY, end - 1))
    return pd.DatetimeIndex(
        _A_MONDAY + (np.maximum(times, begin) + offset).astype("timedelta64[m]")
    )


def _covered(calendar: Calendar, last_time: str | None) -> tuple[Ints, Ints]:
    """When each period's data begins and ends, in minutes since a Monday, on the shift's clock."""
    last = calendar.last_day + pd.Timedelta(days=1)
    if last_time is not None and pd.Timestamp(last_time) != pd.Timestamp(last_time).normalize():
        last = min(
            last, pd.Timestamp(last_time) - calendar.unit.shift.offset + pd.Timedelta("1min")
        )
    begin, end = (
        (
            np.minimum(edges.start_time.to_numpy("datetime64[m]"), np.datetime64(last, "m"))
            - _A_MONDAY
        ).view(np.int64)
        for edges in (calendar.periods, calendar.periods + 1)
    )
    begin[0] += round((end[0] - begin[0]) * (1 - calendar.shares[0]) / _DAY) * _DAY
    return begin, end


def _minutes_of_week(rows: pd.DataFrame, data: SpaceTimeCounts) -> Ints:
    """Each row's minute on the wall clock: at its place's hours, or off the shift if `idle`."""
    shift, hours = data.calendar.unit.shift, data.details.hours
    week = np.arange(0, _WEEK, _DAY if hours is None else 1)
    inside = shift.holds(pd.DatetimeIndex(_A_MONDAY + week.astype("timedelta64[m]")) - shift.offset)
    spread = np.random.default_rng(0).random(len(rows))
    idle, chosen = rows["idle"].to_numpy(), rows["chosen"].to_numpy()
    minutes = week[inside][(spread * inside.sum()).astype(np.int64)]
    minutes[idle] = week[~inside][(spread[idle] * (~inside).sum()).astype(np.int64)]
    if hours is not None and hours.sum() == chosen.sum():
        by_place = hours.tocsc()
        hour = np.repeat(by_place.indices, by_place.data.astype(np.int64))
        low, high = np.searchsorted(week[inside], [hour * _HOUR, (hour + 1) * _HOUR])
        minutes[chosen] = week[inside][low + (spread[chosen] * (high - low)).astype(np.int64)]
    return np.asarray(minutes)
