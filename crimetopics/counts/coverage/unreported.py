"""Find the districts and categories that fall silent while the rest of the record goes on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.counts.coverage.silences import (
    MONTH,
    YEAR,
    Days,
    dispersion,
    in_season,
    moving_sum,
    runs,
    shortfall,
    silent,
)

# A part is silent if so many incidents were due, besides those of which its rows are this share.
_DUE, _TRICKLE = 20, 0.05
# A district is drawn around whatever is empty, so it needs more. It starts from a zone with fewer.
_DISTRICT_DUE, _ZONE_DUE = 30, 16
# What was due goes by the part's share on so many of the nearest days.
_NEAREST_DAYS = 365
# The rate of a season, or of one side of a silence, starts from so many incidents at the usual one.
_DOUBT = 5
# A part has fallen if so many days on one side are short by so many standard deviations.
_SIDE_DAYS, _FALLEN = 91, 2
# A surge in the rest raises what was due of a part to at most so many times the usual.
_SURGE = 2
# The area is halved so many times at most, into zones of so many places or more.
_HALVINGS, _ZONE_PLACES = 8, 15
# A district has this share of the incidents, as evenly as so many equal places would, so that a
# shop that shuts is none. They lie so many metres from their middle, as a root mean square, so that
# a hotspot that flares up or is put out is none.
_DISTRICT_SHARE, _DISTRICT_PLACES, _DISTRICT_RADIUS = 0.01, 6, 200
# It reported for so many days, and evenly over half of them or so many, so that a festival or a run
# of sprees is none. Silent for so many, it has left.
_REPORTED_DAYS, _STEADY_DAYS, _GONE_DAYS, _BLOCK_DAYS = 60, 365, 730, 14
# Categories whose silences begin and end within so many days count as one. With under this share of
# the chosen incidents, they come and go unremarked.
_TOGETHER_DAYS, _CATEGORY_SHARE = 31, 0.05
_MOST_SEARCHES = 40
# In nats: how unlikely it must be that chance left a place's surroundings empty.
_EMPTY = 8.3
_NEIGHBOURS = 8


@dataclass(frozen=True)
class Silence:
    """A stretch of `days` on which a `series` had `seen` incidents, where more were `due`."""

    series: int
    days: slice
    seen: float
    due: float


def silences(counts: Floats, totals: Floats, grain: int, least: float = _DUE) -> list[Silence]:
    """Those of counts[series, day], which are parts of totals[day]. The largest come first."""
    if not len(large := np.flatnonzero(counts.sum(axis=1) >= least)):
        return []
    counts = counts[large]
    expected = np.outer(counts.sum(axis=1) / totals.sum(), totals)
    spreads = np.array([dispersion(*pair, grain) for pair in zip(counts, expected, strict=True)])
    off, found = silent(counts, expected, spreads), []
    for series in np.flatnonzero(off.any(axis=1) & ~off.all(axis=1)).tolist():
        own = counts[series]
        for days in runs(off[series]):
            on, rest = ~off[series] & (totals > 0), (totals - own).clip(min=0)
            seen, due = own[days].sum(), _due(own, rest, days, on, spreads[series])
            if due >= least + seen / _TRICKLE:
                found.append(Silence(int(large[series]), days, seen, due))
    return sorted(found, key=lambda silence: -silence.due)


def _due(own: Floats, rest: Floats, days: slice, on: Bools, spread: float) -> float:
    """The incidents that a part would have had in a stretch, by its size beside the rest nearby.

    That allows for its seasons, and is less if it had clearly fallen on either side.
    """
    near, shape = _nearest_days(days, on, _NEAREST_DAYS), rest * _seasons(own, rest, days)
    seasonal = shape * own[near].sum() / max(shape[near].sum(), 1)
    reporting, levels = np.flatnonzero(on), [1.0]
    if near.size and (most := _SURGE * shape[near].mean()) < shape[days].mean():
        levels.append(most / shape[days].mean())
    before, after = reporting[reporting < days.start], reporting[reporting >= days.stop]
    for side in before[-_SIDE_DAYS:], after[:_SIDE_DAYS]:
        seen, usual = own[side].sum() + _DOUBT, seasonal[side].sum() + _DOUBT
        if shortfall(seen, usual, spread) > _FALLEN:
            levels.append(seen / usual)
    return float(in_season(own, seasonal)[days].sum() * min(levels))


def _seasons(own: Floats, rest: Floats, days: slice) -> Floats:
    """A part's size at each day's time of year, over its usual one, apart from a stretch."""
    known = np.maximum.accumulate(own > 0) & np.maximum.accumulate(own[::-1] > 0)[::-1]
    known[days] = False
    date, share = np.arange(len(own)) % YEAR, own[known].sum() / max(rest[known].sum(), 1)
    seen, usual = (
        moving_sum(np.bincount(date, one * known, YEAR).astype(float), MONTH, "wrap") + _DOUBT
        for one in (own, share * rest)
    )
    return np.asarray((seen / usual)[date])


def category_gaps(
    found: list[Silence], counts: Floats, chosen: Bools, exposure: Floats
) -> Iterator[tuple[slice, list[int], float]]:
    """The stretches in which some `chosen` categories are unreported, which, and their share.

    If the other chosen ones rose in their stead, they were only renamed, and nothing is missing.
    """
    waiting = [one for one in found if chosen[one.series]]
    while waiting:
        days = waiting[0].days
        ends = np.array(
            [(one.days.start - days.start, one.days.stop - days.stop) for one in waiting]
        )
        together = (np.abs(ends) <= _TOGETHER_DAYS).all(axis=1)
        series = sorted({one.series for one, joins in zip(waiting, together, strict=True) if joins})
        waiting = [one for one, joins in zip(waiting, together, strict=True) if not joins]

        near = _nearest_days(days, exposure > 0, _NEAREST_DAYS // 2)
        within = np.arange(days.start, days.stop)
        within = within[np.argsort(np.abs(within - near.mean()))[: _NEAREST_DAYS // 2]]
        own = counts[series].sum(axis=0)
        rest = counts[chosen].sum(axis=0) - own
        lost, others, meanwhile = (
            one[when].sum() / max(exposure[when].sum(), 1)
            for one, when in ((own, near), (rest, near), (rest, within))
        )
        retired = days.stop == len(own) and days.stop - days.start > _NEAREST_DAYS
        notable = lost >= _CATEGORY_SHARE * (lost + others)
        if notable and meanwhile - others < lost / 2 and not retired:
            yield days, series, lost / (lost + others)


def silent_districts(
    days: Days, day: Ints, sizes: Floats, place: Ints, places: Floats, leaf: Ints
) -> Iterator[tuple[slice, Bools]]:
    """Each stretch of days in which a district has no rows, and which of the places lie in it.

    No borders are needed. Silent zones give the days, and the district is then the empty area
    around those zones. `leaf` has the `zones_of` the places.
    """
    if not (depth := int(leaf.max()).bit_length()):
        return
    levels = [days.tally(day, sizes, leaf[place], 2**depth)]
    while len(levels[-1]) > 2:
        levels.append(levels[-1][::2] + levels[-1][1::2])
    zones = [(level, zone) for level in range(depth) for zone in range(2 ** (depth - level))]
    totals, found = levels[-1].sum(axis=0), list[tuple[slice, Bools]]()
    at_places = np.bincount(place, sizes, len(places))
    waiting = silences(np.vstack(levels), totals, days.grain, _ZONE_DUE)
    for _ in range(_MOST_SEARCHES):
        if not waiting:
            return
        level, zone = zones[(first := waiting.pop(0)).series]
        stretch, inside = first.days, leaf >> level == zone
        # The area sharpens the days, and the days the area.
        for _ in range(2):
            inside = _empty_area(stretch, inside, days, totals, day, place, places)
            own = days.tally(day, sizes * inside[place])
            again = [
                one
                for one in silences(own, totals, days.grain, _DISTRICT_DUE)
                if _meet(one.days, stretch)
            ]
            if not again:
                break
            stretch = again[0].days
        if (
            again
            and _has_extent(places[inside], at_places[inside], len(places))
            and _reports_steadily(own[0], totals, stretch)
        ):
            for earlier, area in found:
                inside &= ~(area & _meet(earlier, stretch))
            if inside.any():
                found.append((stretch, inside))
                yield stretch, inside
        done = np.bincount(leaf, inside, 2**depth) > np.bincount(leaf, ~inside, 2**depth)
        waiting = [
            one
            for one in waiting
            if not (_meet(one.days, stretch) and _holds(done, *zones[one.series]))
        ]


def _nearest_days(days: slice, usable: Bools, most: int) -> Ints:
    """The usable days that lie outside a stretch and nearest to it."""
    others = np.flatnonzero(usable)
    others = others[(others < days.start) | (others >= days.stop)]
    distances = np.abs(others - (days.start + days.stop - 1) / 2)
    return np.asarray(others[np.argsort(distances)[:most]])


def _holds(leaves: Bools, level: int, zone: int) -> bool:
    return bool(leaves[zone << level : (zone + 1) << level].mean() >= 0.5)


def _meet(one: slice, other: slice) -> bool:
    shared = min(one.stop, other.stop) - max(one.start, other.start)
    return bool(2 * shared > min(one.stop - one.start, other.stop - other.start))


def _has_extent(places: Floats, sizes: Floats, among: int) -> bool:
    """Whether these places, with so many incidents each, are more than one hotspot.

    They are `among` so many in all. Where those are few, one may stand for a precinct.
    """
    if (least := min(_DISTRICT_PLACES, among // _ZONE_PLACES / 2)) <= 1:
        return True
    offsets = places - np.average(places, axis=0, weights=sizes)
    radius = np.sqrt(np.average((offsets**2).sum(axis=1), weights=sizes))
    return bool(sizes.sum() ** 2 / (sizes @ sizes) >= least and radius >= _DISTRICT_RADIUS)


def _reports_steadily(own: Floats, totals: Floats, days: slice) -> bool:
    elsewhere = totals.sum() - totals[days].sum()
    # Of the days on which it reports, the number that its incidents fill evenly.
    reporting = np.delete(own, days)
    blocks = np.add.reduceat(reporting, np.arange(0, len(reporting), _BLOCK_DAYS))
    steady = len(reporting) / len(blocks) * blocks.sum() ** 2 / max(blocks @ blocks, 1)
    return bool(
        own.sum() >= _DISTRICT_SHARE * elsewhere
        and len(reporting) >= min(_REPORTED_DAYS, len(own) // 2) - 7
        and steady >= min(_STEADY_DAYS, len(reporting) / 2)
        and (days.stop < len(own) or days.stop - days.start <= _GONE_DAYS)
    )


def zones_of(places: Floats) -> Ints:
    """Each place's zone, after halving the places again and again across their longer side."""
    # Where each precinct has one point, a zone may be a single one.
    least = np.clip(len(places) // _ZONE_PLACES, 1, _ZONE_PLACES)
    depth = min(int(np.log2(len(places) / least)), _HALVINGS)
    groups = [np.arange(len(places))]
    axes = np.ascontiguousarray(places.T)
    for _ in range(depth):
        ordered = (g[max(axes.take(g, axis=1), key=np.ptp).argsort()] for g in groups)
        groups = [half for group in ordered for half in np.array_split(group, 2)]
    zone = np.empty(len(places), np.int64)
    for number, group in enumerate(groups):
        zone[group] = number
    return zone


def _empty_area(
    stretch: slice, seeds: Bools, days: Days, totals: Floats, day: Ints, place: Ints, places: Floats
) -> Bools:
    """The places in discs that have no row on these days, around the seeds and next to them."""
    during, around = np.zeros((2, len(totals)), bool)
    during[stretch] = totals[stretch] > 0
    around[_nearest_days(stretch, totals > 0, max(during.sum(), 2 * days.grain))] = True
    now, then = (np.bincount(place, on[day], len(places)) > 0 for on in (during, around))
    if not now.any() or not then.any():
        return np.zeros(len(places), bool)
    reach = np.asarray(KDTree(places[now]).query(places)[0])
    enough = int(np.ceil(_EMPTY / np.log1p(during.sum() / around.sum())))
    surely = reach > np.ravel(KDTree(places[then]).query(places, [enough])[0])
    if not len(core := np.flatnonzero(surely | (seeds & ~now))):
        return np.zeros(len(places), bool)

    ranks = np.arange(min(_NEIGHBOURS, len(core))) + 1
    distances, nearest = KDTree(places[core]).query(places, ranks)
    within = np.asarray(distances < reach[core][nearest])
    start, rank = np.nonzero(within[core])
    links = np.ones(len(start)), (start, np.asarray(nearest)[core][start, rank])
    _, group = connected_components(sparse.coo_array(links, (len(core),) * 2), directed=False)
    joined = np.isin(group, group[seeds[core]])
    return np.asarray((within & joined[nearest]).any(axis=1))
