"""Find the zone of some incidents, and whether times that are marked as UTC really are.

Some portals put a Z on local times. Recorded crime is low in the early morning, so the true
reading is the one that is quiet then.
"""

from collections import Counter
from zoneinfo import ZoneInfo, available_timezones

import numpy as np

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError
from crimetopics.incidents.parsing.clocks import AS_WRITTEN, DAY, HOUR, PROBABLY, UTC, Times, moved
from crimetopics.incidents.provenance import Provenance

_POINTS_ASKED = 100
# The early morning is the quietest of the spells of this many hours that begin at these.
_SPELL, _EARLY = 3, [3, 4, 5]
# One spell is busier than another by this ratio and this many standard errors.
_RATIO, _ERRORS = 1.3, 3
# So many rows with the same clock are dates, and not times.
_SAME_CLOCK = 5


def zone_at(points: Floats) -> str | None:
    """The zone that holds most of the points[2, n], in degrees."""
    import tzfpy  # Its polygons take 30 MB, and few files need them.

    located = points[:, np.isfinite(points).all(axis=0) & (np.abs(points) > 1).any(axis=0)]
    asked = located[:, :: 1 + located.shape[1] // _POINTS_ASKED].T
    names = Counter(tzfpy.get_tz(*point) for point in asked.tolist())
    known = available_timezones()
    return next((name for name, _ in names.most_common() if name in known), None)


def judge_zone(marked: Times, zone: str, declared: bool) -> str:
    """The setting of `time_zone` that suits these times, which are marked as UTC.

    `declared` says that more than the mark calls them UTC, so only their cycle can overrule it.
    """
    written, local = (t.view(np.int64) % DAY for t in (marked, moved(marked, UTC, ZoneInfo(zone))))
    if not local.any() or (written == local).all():
        return zone
    if not written.any() or (len(written) >= _SAME_CLOCK and not np.ptp(written)):
        return AS_WRITTEN
    kept, converted = _spells(written), _spells(local)
    for setting, ours, other in (zone, converted, kept), (AS_WRITTEN, kept, converted):
        early = ours[_EARLY].min()
        if _is_busier(other[_EARLY].min(), early) and not _is_busier(early, ours.min()):
            return setting
    return zone if declared else PROBABLY + zone


def is_in_doubt(provenance: Provenance) -> bool:
    """Whether the times were taken to be in UTC only because they are marked so."""
    return str(provenance.reading.get("time_zone")).startswith(PROBABLY)


def check_zone(provenance: Provenance) -> None:
    """Refuse times whose hours are in doubt, for a result that depends on them."""
    if is_in_doubt(provenance):
        zone = provenance.reading["time_zone"].removeprefix(PROBABLY)
        raise InputError(
            f"{provenance.inputs} marks its times as UTC, but some portals do that to local times, "
            f"and its daily cycle does not show which these are. Give --time-zone {zone} if they "
            f"are in UTC, or --time-zone {AS_WRITTEN} if they are local."
        )


def _spells(seconds: Ints) -> Ints:
    """The incidents in the spell that begins at each hour."""
    hourly = np.bincount(seconds // HOUR, minlength=24)
    return np.convolve(np.tile(hourly, 2), np.ones(_SPELL, int), "valid")[:24]


def _is_busier(one: int, other: int) -> bool:
    return bool(one > _RATIO * other and one - other > _ERRORS * np.sqrt(one + other))
