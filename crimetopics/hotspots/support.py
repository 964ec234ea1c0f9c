"""Whether the record says enough of a district, or of a place, to issue a hotspot there."""

import numpy as np
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import AREA
from crimetopics.cells.overlay import holding
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.hotspots.budget import SUPPORT_REACH, SUPPORT_YEARS
from crimetopics.hotspots.select import CellPieces, Support
from crimetopics.incidents.periods import YEAR_DAYS

# With fewer, chance alone moves a district's whole count by a third or more (1/√n), and its record
# says still less of where in it the next incident will be.
LEAST_INCIDENTS = 10


def support_of(pieces: CellPieces, data: SpaceTimeCounts) -> Support:
    """The districts that have had enough incidents, as an undivided area always has, and where.

    The last years end with the last incident, and skip what the data does not cover.
    """
    served = incidents_by_district(pieces, data) >= LEAST_INCIDENTS
    if pieces.budget.districts is not None and not served.any():
        raise InputError(
            f"no district of {pieces.budget.source} has had {LEAST_INCIDENTS} "
            "incidents, which is the least that hotspots are drawn from. Check that --areas has "
            "the districts of the same place, or leave it out, or give more data."
        )
    end = np.flatnonzero(data.totals)[-1] + 1
    days_since = np.cumsum(data.calendar.days[:end][::-1])[::-1]
    # A day's grace lets the years hold a leap day.
    start = int(np.argmax(days_since <= SUPPORT_YEARS * YEAR_DAYS + 1))
    counts = data.completed.target[start:end].sum(axis=0)
    places = np.flatnonzero(counts)
    if pieces.budget.top or pieces.cells.measure is AREA:
        incidents = counts[places] @ pieces.apportion(data.places[places])
    else:
        incidents = KDTree(data.places[places]).query_ball_point(
            pieces.parts.centres, SUPPORT_REACH, return_length=True
        )
    return Support(served | (pieces.budget.districts is None), incidents.astype(float))


def incidents_by_district(pieces: CellPieces, data: SpaceTimeCounts) -> Ints:
    """Each district's chosen incidents so far."""
    if pieces.budget.districts is None:
        return np.array([data.totals.sum()])
    district, size = holding(pieces.districts, data.places), len(pieces.districts)
    return np.bincount(district + 1, data.target.sum(axis=0), size + 1)[1:].astype(np.int64)


def unsupported(pieces: CellPieces, groups: list[Ints], values: Floats, support: Support) -> Bools:
    """The districts whose budget these hotspots leave unspent, only for want of incidents."""
    budget, size = pieces.budget, len(pieces.districts)
    if support.incidents is None:
        return np.zeros(size, bool)

    def by_budget(some: Ints, amounts: Floats) -> Floats:
        sums = np.bincount(pieces.district[some], amounts[some], size).astype(float)
        return np.full(size, sums.sum()) if budget.settings.by_need else sums

    def spent(hotspots: list[Ints]) -> Floats:
        if budget.top:
            return by_budget(np.array([one[0] for one in hotspots]), np.ones(len(pieces.parts)))
        return by_budget(np.concatenate(hotspots), pieces.parts.size)

    if budget.top:
        short = spent(groups) < budget.top
    else:
        rest = np.setdiff1d(np.flatnonzero(support.served[pieces.district]), np.concatenate(groups))
        short = by_budget(rest, support.incidents) == 0
    if (short := short & support.served).any():
        short &= spent(groups) < spent(pieces.spend(values, Support(support.served), quick=True))
    return np.asarray(short)
