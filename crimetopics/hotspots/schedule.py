"""Spend a week's patrol hours on the hotspots and hours at which most is expected."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError, Notice
from crimetopics.hotspots.budget import Budget
from crimetopics.hotspots.hours import HotspotHours
from crimetopics.hotspots.trial import ARM, CONTROL
from crimetopics.incidents.periods import WEEKDAYS
from crimetopics.summaries.forecast import ScheduleTotals
from crimetopics.warning_codes import Code

# A block's hours. A shorter one is mostly travel, and a longer one outlasts a shift.
_SHORTEST, _LONGEST = 2, 8
# A lone free hour between two blocks is of little use elsewhere, so it counts for more here.
_JOINING = 1.5


@dataclass(frozen=True)
class Schedule:
    """The `table` of blocks, and its `totals` for a summary."""

    table: pd.DataFrame
    totals: ScheduleTotals

    def notices(self, budget: Budget) -> Iterator[Notice]:
        """Hours that could not be spent."""
        if (spent := self.totals["hours"]) < (asked := budget.settings.patrol_hours or 0):
            yield Notice.public(
                Code.UNSPENT_HOURS,
                f"only {spent:,} of the {asked:,} patrol hours are scheduled, since some hotspots "
                "are then patrolled at every hour that is forecast.",
            )


def plan_schedule(
    hotspots: gpd.GeoDataFrame,
    data: SpaceTimeCounts,
    window: pd.PeriodIndex,
    budget: Budget,
    rounding: int | None = None,
) -> Schedule | None:
    """Spend the budget's patrol hours, if it has any. A shareable schedule has a `rounding`.

    The hotspots have a `hotspot_id` and what is `expected` in the window. They may have a `harm`,
    which then decides, and a `district`. Districts get equal hours unless the budget goes by need,
    and so do a trial's treated hotspots.
    """
    if (hours := budget.settings.patrol_hours) is None:
        return None
    hotspots = scheduled(hotspots)
    shapes = hotspots.geometry.to_numpy()
    shares = (
        HotspotHours.from_rounded(data, shapes, rounding)
        if rounding
        else HotspotHours.from_record(data, shapes)
    )
    clock = pd.date_range(window[0].start_time, window[-1].end_time, freq="h")
    clock += data.calendar.unit.shift.offset
    times = np.bincount(24 * clock.day_of_week + clock.hour, minlength=7 * 24)
    if not (open_ := (times > 0) & (shares.city > 0)).any():
        raise InputError("no day of the forecast is among --days. Raise --horizon.")
    # What each hour would have once, since a month's fifth Friday makes no hour the better.
    rates = {
        name: hotspots[name].to_numpy()[:, None] * one / (one * times).sum(axis=1, keepdims=True)
        for name, one in (("expected", shares.incidents), ("harm", shares.ranked))
        if name in hotspots
    }
    values, taken = rates.get("harm", rates["expected"]), np.zeros(shares.ranked.shape, bool)
    apart = budget.districts is not None and not budget.settings.by_need
    district = pd.factorize(hotspots["district"])[0] if apart else np.zeros(len(values), int)
    # A treated hotspot with no hours would be a control in all but name.
    for own, part in _parts(np.arange(len(values)) if ARM in hotspots else district, values, hours):
        taken[own] = _best_hours(values[own], open_, part)

    amounts = {name: (one * times).reshape(-1, 7, 24) for name, one in rates.items()}
    ids = hotspots["hotspot_id"].to_numpy()
    rows = [
        [ids[at], WEEKDAYS[day], start, end]
        + [one[at, day, start:end].sum() for one in amounts.values()]
        for at, day, start, end in _blocks(taken)
    ]
    table = pd.DataFrame(rows, columns=["hotspot_id", "day", "from_hour", "to_hour", *amounts])
    totals: ScheduleTotals = {
        "hours": int(taken.sum()),
        "blocks": len(table),
        "hotspots": int(taken.any(axis=1).sum()),
        "expected": float(table["expected"].sum()),
        "expected_evenly": float(hotspots["expected"].mean() * taken.sum() / open_.sum()),
        "busiest_hours": [int(at) for at in np.argsort(-shares.city, kind="stable") if open_[at]],
    }
    return Schedule(table, totals)


def scheduled(hotspots: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The hotspots that may get hours, which a trial's controls may not."""
    return hotspots[hotspots[ARM] != CONTROL] if ARM in hotspots else hotspots


def patrolled(table: pd.DataFrame, ids: "pd.Series[int]") -> Bools:
    """The hours that a schedule takes at the hotspots with these ids, as [hotspot, hour]."""
    taken, where = np.zeros((len(ids), 7, 24), bool), pd.Index(ids)
    for at, day, start, end in table[["hotspot_id", "day", "from_hour", "to_hour"]].to_numpy():
        taken[where.get_loc(at), WEEKDAYS.index(day), start:end] = True
    return taken.reshape(len(ids), -1)


def _parts(district: Ints, values: Floats, hours: int) -> Iterator[tuple[Bools, int]]:
    """Each district's hotspots and its hours, dealt out a block at a time from the busiest."""
    order = pd.Series(values.max(axis=1)).groupby(district).max().sort_values(ascending=False).index
    blocks, odd = divmod(hours, _SHORTEST)
    each, spare = divmod(blocks, len(order))
    for rank, one in enumerate(order):
        yield district == one, _SHORTEST * (each + (rank < spare)) + odd * (rank == 0)


def _best_hours(values: Floats, open_: Bools, hours: int) -> Bools:
    """So many of values[hotspot, hour], each time a new block or one more hour of an old one."""

    def parted(by_hour: Floats | Bools) -> Floats:
        """With a closed hour after each day, which no block can cross."""
        days = np.broadcast_to(by_hour, values.shape).reshape(-1, 24)
        return np.pad(days, ((0, 0), (0, 1))).ravel().astype(float)

    worth, free = parted(values), parted(open_).astype(bool)
    taken, after = np.zeros_like(free), np.roll(free, -1)
    offers = [(-worth[at : at + 2].mean(), at, _SHORTEST) for at in np.flatnonzero(free & after)]
    # A shift such as 23-04 has only one hour before midnight.
    offers += [(-worth[at], at, 1) for at in np.flatnonzero(free & ~after & ~np.roll(free, 1))]
    heapq.heapify(offers)
    while hours and offers:
        _, start, length = heapq.heappop(offers)
        if length <= hours and free[block := slice(start, start + length)].all():
            taken[block], free[block], hours = True, False, hours - length
            for beside in start - 1, start + length:
                joins = free[beside] and taken[beside - 1] and taken[beside + 1]
                heapq.heappush(offers, (-worth[beside] * (_JOINING if joins else 1), beside, 1))
    # An odd hour stands alone if no block can grow.
    rest = np.flatnonzero(free)
    taken[rest[np.argsort(-worth[rest], kind="stable")[:hours]]] = True
    return taken.reshape(-1, 25)[:, :24].reshape(values.shape)


def _blocks(taken: Bools) -> Iterator[tuple[int, int, int, int]]:
    """Each block's hotspot, day, start and end. A long run of hours is cut in equal parts."""
    edges = np.diff(taken.reshape(-1, 7, 24).astype(int), prepend=0, append=0)
    ends = np.nonzero(edges < 0)[2]
    for (hotspot, day, start), end in zip(np.argwhere(edges > 0), ends, strict=True):
        for part in np.array_split(np.arange(start, end), -((start - end) // _LONGEST)):
            yield hotspot, day, part[0], part[-1] + 1
