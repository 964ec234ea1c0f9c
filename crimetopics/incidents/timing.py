"""Turn the files' written times into local starts and ends, by what they all show together.

Some portals put a Z on local times. Recorded crime is low in the early morning, so the true
reading is the one that is quiet then.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents.columns.sample import heading_key
from crimetopics.incidents.columns.time import promises_months
from crimetopics.incidents.files import ParsedFile
from crimetopics.incidents.layout import END, Layout
from crimetopics.incidents.parsing import clocks
from crimetopics.incidents.parsing.clocks import AS_WRITTEN, DAY, HOUR, PROBABLY, UTC, Times, moved
from crimetopics.incidents.parsing.dates import is_day_first
from crimetopics.incidents.parsing.times import ParsedTimes
from crimetopics.incidents.provenance import Provenance
from crimetopics.warning_codes import Code

_POINTS_ASKED = 100
# The early morning is the quietest of the windows of this many hours that begin at these.
_WINDOW_HOURS, _EARLY = 3, [3, 4, 5]
# One window is busier than another by this ratio and this many standard errors.
_RATIO, _ERRORS = 1.3, 3
# So many rows with the same clock are dates, and not times.
_SAME_CLOCK = 5

_NO_TIME = np.datetime64("NaT", "s")
_SECOND = np.timedelta64(1, "s")
_CONVERTED = "the times were converted from UTC to"
# A column is not that of the reports if more of its rows than this come before their offences.
_MOST_EARLY_REPORTS = 0.05
# Midnights in UTC are bare dates if there are so many, and so many times any other hour's stroke.
_BARE_DATES, _BARE_RATIO = 10, 3


@dataclass(frozen=True)
class _Column:
    """`ParsedTimes` whose order of day and month is settled."""

    times: Times
    timed: Bools
    offsets: NDArray[np.float32]

    @classmethod
    def from_parsed(cls, stamps: ParsedTimes, day_first: bool | None) -> "_Column":
        times = stamps.day_first if day_first else stamps.month_first
        if day_first is None and times is not stamps.day_first:
            times = np.where(times == stamps.day_first, times, _NO_TIME)
        return cls(times, stamps.timed & ~np.isnat(times), stamps.offsets)

    def in_utc(self) -> Bools:
        """The rows marked as UTC. Among other offsets, that is only a local one of zero."""
        marked = self.timed & (self.offsets == 0)
        return np.asarray(marked & (marked.any() and not (np.abs(self.offsets) > 0).any()))

    def local(self, wanted: ZoneInfo | None, written: ZoneInfo | None) -> "_Column":
        if wanted is None:
            return self
        times, timed = self.times.copy(), self.timed & ~self._bare_dates()
        marked = timed & ~np.isnan(self.offsets)
        universal = times[marked] - self.offsets[marked].astype(np.int64) * _SECOND
        times[marked] = clocks.moved(universal, UTC, wanted)
        if written is not None:
            times[timed & ~marked] = clocks.moved(times[timed & ~marked], written, wanted)
        return replace(self, times=times, timed=timed)

    def latest(self) -> Times:
        """The times, with a bare date at the end of its day."""
        return np.where(self.timed, self.times, _last_second(self.times))

    def _bare_dates(self) -> Bools:
        hour, rest = np.divmod(self.times.view(np.int64) % DAY, HOUR)
        stroke = self.in_utc() & (rest == 0)
        counts = np.bincount(hour[stroke], minlength=24)
        heaped = counts[0] >= max(_BARE_DATES, _BARE_RATIO * counts[1:].max())
        return np.asarray(stroke & (hour == 0) & heaped)


def settle_times(
    files: Sequence[ParsedFile], layout: Layout, provenance: Provenance
) -> list[dict[str, Times]]:
    """Each file's `time` and, if any row of any file is not a moment, its `END`."""
    orders = [_is_day_first(file, files) for file in files]
    starts = [
        _Column.from_parsed(file.stamps, order) for file, order in zip(files, orders, strict=True)
    ]
    zones = layout.time_zone, layout.written_zone
    if "time_zone" not in provenance.reading:
        zones = clocks.as_zones(_choose_zone(files, starts, provenance))
    elif layout.time_zone is not None and layout.written_zone is None:
        _check_marked(starts, provenance)

    spans, redated = [], 0
    for file, order, written in zip(files, orders, starts, strict=True):
        stamps, start = file.stamps, written.local(*zones)
        end, report = (
            None if part is None else _Column.from_parsed(part, order).local(*zones)
            for part in (stamps.end, stamps.report)
        )
        if stamps.offence is not None:
            start = _before_report(start, stamps.offence)
        if report is not None:
            start, end, rows = _within_report(start, end, report)
            redated += rows
        spans.append((start.times, _ends(start, end)))
    if redated:
        text = f"{redated:,} rows have no usable date of occurrence, and are dated by their report."
        shared = "some rows are dated by their report."
        warn(Notice(Code.DATED_BY_REPORT, text, shared), provenance.warnings)
    if all(end is None for _, end in spans):
        return [{"time": start} for start, _ in spans]
    return [
        {"time": start, END: np.full(len(start), _NO_TIME) if end is None else end}
        for start, end in spans
    ]


def in_zone_of_run(
    incidents: pd.DataFrame, provenance: Provenance, run: Mapping[str, Any]
) -> pd.DataFrame:
    """A table that was too small to show its zone, with its times as a `run`'s reading had them."""
    if not is_in_doubt(provenance) or "time_zone" not in run:
        return incidents
    taken = ZoneInfo(provenance.reading["time_zone"].removeprefix(PROBABLY))
    provenance.reading["time_zone"] = run["time_zone"]
    if (wanted := clocks.as_zones(run["time_zone"])[0] or UTC) == taken:
        return incidents
    provenance.warnings = [w for w in provenance.warnings if not w.message.startswith(_CONVERTED)]
    columns = {name: incidents[name].to_numpy() for name in ("time", END) if name in incidents}
    # Whole days were never moved.
    days = columns[END] == _last_second(columns[END]) if END in columns else False
    moved = {name: clocks.moved(times, taken, wanted) for name, times in columns.items()}
    return incidents.assign(**{name: np.where(days, columns[name], moved[name]) for name in moved})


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


def _is_day_first(file: ParsedFile, files: Sequence[ParsedFile]) -> bool | None:
    """None if the start reads alike in both orders, and nothing beside it shows which is meant."""
    heading, stamps = file.headings["time"], file.stamps
    own, key = stamps.evidence, heading_key(heading)
    beside = [part.evidence for part in (stamps.end, stamps.report) if part]
    if not (own.either or own.day_first or own.month_first):
        proofs = (bool(one.day_first) for one in beside if one.day_first or one.month_first)
        return next(proofs, None)
    others = (f.stamps.evidence for f in files if heading_key(f.headings["time"]) == key)
    where = f'{file.label}: the column "{heading}"'
    return is_day_first(own, chain(others, beside), where, promises_months(heading))


def _choose_zone(
    files: Sequence[ParsedFile], starts: Sequence[_Column], provenance: Provenance
) -> str | None:
    """Decide what a mark of UTC means, say so, and record it for later files."""
    marked = [
        (file, times)
        for file, start in zip(files, starts, strict=True)
        if len(times := start.times[start.in_utc()])
    ]
    if not marked or (zone := zone_at(np.hstack([file.points for file, _ in marked]))) is None:
        return None
    declared = all(file.stamps.universal for file, _ in marked)
    times = np.concatenate([times for _, times in marked])
    provenance.reading["time_zone"] = setting = _judge_zone(times, zone, declared)
    if setting == AS_WRITTEN:
        text = shared = "the times are marked as UTC but look local, so they were kept as written."
    elif (clocks.moved(times, UTC, ZoneInfo(zone)) == times).all():
        return setting
    else:
        shared = f"{_CONVERTED} {zone}."
        doubt = f" If they were local already, give --time-zone {AS_WRITTEN}."
        text = shared + doubt * setting.startswith(PROBABLY)
    warn(Notice(Code.TIME_ZONE, text, shared), provenance.warnings)
    return setting


def zone_at(points: Floats) -> str | None:
    """The zone that holds most of the points[2, n], in degrees."""
    import tzfpy  # Its polygons take 30 MB, and few files need them.

    located = points[:, np.isfinite(points).all(axis=0) & (np.abs(points) > 1).any(axis=0)]
    asked = located[:, :: 1 + located.shape[1] // _POINTS_ASKED].T
    names = Counter(tzfpy.get_tz(*point) for point in asked.tolist())
    known = available_timezones()
    return next((name for name, _ in names.most_common() if name in known), None)


def _judge_zone(marked: Times, zone: str, declared: bool) -> str:
    """The setting of `time_zone` that suits these times, which are marked as UTC.

    `declared` says that more than the mark calls them UTC, so only their cycle can overrule it.
    """
    written, local = (t.view(np.int64) % DAY for t in (marked, moved(marked, UTC, ZoneInfo(zone))))
    if not local.any() or (written == local).all():
        return zone
    if not written.any() or (len(written) >= _SAME_CLOCK and not np.ptp(written)):
        return AS_WRITTEN
    kept, converted = _in_windows(written), _in_windows(local)
    for setting, ours, other in (zone, converted, kept), (AS_WRITTEN, kept, converted):
        early = ours[_EARLY].min()
        if _is_busier(other[_EARLY].min(), early) and not _is_busier(early, ours.min()):
            return setting
    return zone if declared else PROBABLY + zone


def _in_windows(seconds: Ints) -> Ints:
    """The incidents in the window that begins at each hour."""
    hourly = np.bincount(seconds // HOUR, minlength=24)
    return np.convolve(np.tile(hourly, 2), np.ones(_WINDOW_HOURS, int), "valid")[:24]


def _is_busier(one: int, other: int) -> bool:
    return bool(one > _RATIO * other and one - other > _ERRORS * np.sqrt(one + other))


def _check_marked(starts: Sequence[_Column], provenance: Provenance) -> None:
    offsets = [one.offsets[one.timed & (one.times != _midnight(one.times))] for one in starts]
    if any(map(len, offsets)) and all(np.isnan(part).all() for part in offsets):
        zone = provenance.reading["time_zone"].removeprefix(PROBABLY)
        message = (
            f"the times of {provenance.inputs} carry no zone, so they were taken as local. If "
            f'they are in UTC, give --time-zone "UTC to {zone}".'
        )
        warn(Notice(Code.TIME_ZONE, message), provenance.warnings)


def _before_report(report: _Column, offence: Floats) -> _Column:
    """The last time that the clocks showed the offence's hour, up to the minute of its report."""
    timed, latest = np.isfinite(offence), _latest_report(report.times)
    times = _midnight(latest) + np.where(timed, offence, 0).astype(np.int64) * _SECOND
    times -= (times.astype("datetime64[m]") > latest) * DAY * _SECOND
    return replace(report, times=np.minimum(times, latest), timed=timed)


def _within_report(
    start: _Column, end: _Column | None, report: _Column
) -> tuple[_Column, _Column | None, int]:
    """Let nothing come after its report. Also count the rows that had to take the report's day."""
    day, latest = _midnight(report.times), _latest_report(report.times)
    # Times of occurrence are often rounded up.
    late = start.times > latest + HOUR * _SECOND * (report.times != day)
    if late.sum() > max(_MOST_EARLY_REPORTS * len(late), 1):
        return start, end, 0
    lost = late | (np.isnat(start.times) & ~np.isnat(day))
    times = np.where(lost, day, np.where(start.times > latest, latest, start.times))
    if end is not None:
        limit = np.where(end.timed, latest, day)
        ends = np.where(lost, _NO_TIME, np.where(end.times > limit, limit, end.times))
        end = replace(end, times=ends)
    return replace(start, times=times, timed=start.timed & ~lost), end, int(lost.sum())


def _latest_report(times: Times) -> Times:
    """A report at midnight exactly has only a date, and may have come at any time on it."""
    return np.where(times == _midnight(times), _last_second(times), times)


def _ends(start: _Column, end: _Column | None) -> Times | None:
    """The end of each interval or day of unknown hour, and NaT for a moment. None if all are."""
    if end is None and (start.timed.all() or not start.timed.any()):
        return None
    clock = start.times[start.timed].view(np.int64) % DAY
    has_times = len(clock) > 0 and np.ptp(clock) > 0
    ends = np.where(~start.timed & has_times, _last_second(start.times), _NO_TIME)
    if end is not None:
        # A bare date of ending says nothing new if it is the day of the start.
        ends = np.where(end.times > start.times, end.latest(), ends)
    return None if np.isnat(ends).all() else ends


def _midnight(times: Times) -> Times:
    return times.astype("datetime64[D]").astype("datetime64[s]")


def _last_second(times: Times) -> Times:
    return _midnight(times) + (DAY - 1) * _SECOND
