"""Share out incidents whose time is known only to an interval or a day (aoristic weighting).

An interval counts evenly over its length. An unknown hour counts by the known hours of its
category. The samplers need whole counts, so each row is then given one time, in such a way that
sums of rows stay close to the sums of the weights.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special
from scipy.sparse.csgraph import connected_components

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.incidents.layout import END
from crimetopics.incidents.periods import TimeOfWeekFilter

# The wall-clock time that was recorded, which `share_out` keeps beside the one that counts.
START = "time_start"
_HOURS_A_WEEK = 7 * 24

_MINUTE, _HOUR, _DAY, _WEEK = 60, 3600, 86_400, 604_800
# Times are held as seconds since a Monday.
_MONDAY = np.datetime64("1969-12-29", "s")
# The hours that are written for an unknown time, each with how many times the incidents of the
# hours beside it make a heap. People round real times to noon as well, so it needs more.
_HEAPS = {0: 2, 12: 3}
# A heap lies on the stroke or a minute past, for some systems cannot store 00:00.
_STROKE = 2 * _MINUTE
_CHANCE = 1e-4
# Known times that fall in fewer of the day's hours are no daily cycle to judge a heap by.
_LEAST_HOURS = 12
# A category's hours lean on those of all categories as if on this many incidents more.
_PRIOR = 24
_BITS = 16
_ROWS_AT_ONCE = 20_000


def share_out(
    table: pd.DataFrame, shift: TimeOfWeekFilter, until: pd.Timestamp | None = None
) -> pd.DataFrame:
    """The table with the `time` by which each row counts, set back by the shift's offset.

    It needs `time`, `longitude`, `latitude`, `category` and `count`, and may have `END`. The result
    keeps the recorded time as `START`, so that it can be shared out again.

    `until` is the last moment known, on the wall clock. Later rows, and those whose interval had
    not ended, have no effect on the rest and get a time after it, by which they can be dropped.
    """
    table = table if START in table else table.assign(**{START: table["time"]})
    times = table[START].to_numpy(copy=True)
    known = np.ones(len(table), bool)
    if until is not None:
        ends = known_from(table).to_numpy(times.dtype)
        known = ends <= until.to_datetime64()
        times[~known] = ends[~known]
    if (
        vague := _Vague.from_table(part := table if known.all() else table[known], until)
    ) is not None:
        seconds = vague.rounded(part, shift).astype("timedelta64[s]")
        times[np.flatnonzero(known)[vague.rows]] = _MONDAY + seconds
    return table.assign(time=times - shift.offset.to_timedelta64().astype("timedelta64[s]"))


def hours_of_week(
    table: pd.DataFrame, shift: TimeOfWeekFilter, chosen: Bools, place: Ints, places: int
) -> sparse.csr_array:
    """incidents[hour of the week, place] within the shift, in exact shares of the `chosen` rows."""
    counts, shape = table["count"].to_numpy(float) * chosen, (_HOURS_A_WEEK, places)
    recorded = pd.DatetimeIndex(table[START])
    exact = counts * shift.holds(recorded - shift.offset)
    hours = sparse.csr_array(shape, dtype=float)
    if (vague := _Vague.from_table(table)) is not None:
        exact[vague.rows] = 0
        week, wanted = _Week.from_vague(vague, shift), np.flatnonzero(chosen[vague.rows])
        for part in np.array_split(wanted, 1 + len(wanted) // _ROWS_AT_ONCE):
            which, hour, share = week.by_hour(vague.kind[part], vague.start[part], vague.end[part])
            row = vague.rows[part][which]
            hours = hours + sparse.csr_array((share * counts[row], (hour, place[row])), shape)
    hour = _seconds(table[START]) // _HOUR % _HOURS_A_WEEK
    return sparse.csr_array(hours + sparse.csr_array((exact, (hour, place)), shape=shape))


def hours_by_row(table: pd.DataFrame, shift: TimeOfWeekFilter, chosen: Bools) -> sparse.csr_array:
    """The same as incidents[hour of the week, row]."""
    return hours_of_week(table, shift, chosen, np.arange(len(table)), len(table))


def unknown_hours(table: pd.DataFrame) -> Bools:
    """Which rows of a table that was shared out have midnight or noon for want of a time.

    As many of a heap as would have fallen on that stroke anyway keep their hour.
    """
    unknown = np.zeros(len(table), bool)
    if (vague := _Vague.from_table(table)) is not None:
        # Multiples of the golden ratio spread evenly over any run of days.
        turn = vague.start // _DAY * (5**0.5 - 1) / 2 % 1
        unknown[vague.rows] = (vague.stroke[vague.kind] >= 0) & (turn >= vague.due[vague.kind])
    return unknown


def week_spans(table: pd.DataFrame, unknown: Bools) -> tuple[Ints, Ints]:
    """The first hour of the week in which each row may lie, from Monday, and how many follow.

    An interval's ends are rounded to the hour. A row of `unknown` hour has its whole day.
    """
    start = _seconds(table[START])
    end = np.maximum(_seconds(table.get(END, table[START]).fillna(table[START])), start)
    start, end = np.where(unknown, start - start % _DAY, start), np.where(unknown, _eve(end), end)
    first, last = ((edge + _HOUR // 2) // _HOUR for edge in (start, end))
    first = np.where(last > first, first, (start + end) // 2 // _HOUR)
    return first % _HOURS_A_WEEK, np.clip(last - first, 1, _HOURS_A_WEEK)


@dataclass(frozen=True)
class Vagueness:
    """The shares of some incidents that have an interval, and whose hour is unknown.

    `midnight_share` is that of the incidents timed at midnight, if they are a heap.
    """

    interval_share: float = 0
    unknown_share: float = 0
    midnight_share: float | None = None

    @classmethod
    def from_table(cls, table: pd.DataFrame, chosen: Bools) -> Self:
        """Those of the `chosen` rows of a table that was shared out."""
        counts = table["count"].to_numpy(float) * chosen
        if not counts.any() or (vague := _Vague.from_table(table)) is None:
            return cls()
        shares, kinds = counts[vague.rows] / counts.sum(), vague.kind
        return cls(
            float(shares[kinds == 0].sum()),
            float(shares @ np.where(kinds == 0, 0, 1 - vague.due[kinds])),
            float(shares[vague.stroke[kinds] == 0].sum()) or None,
        )

    def notice(self) -> str | None:
        """One line on what was shared out, if it was enough to mention."""
        parts = [
            text.format(share)
            for share, text in (
                (self.interval_share, "{:.0%} are shared over their intervals of occurrence"),
                (self.unknown_share, "{:.0%} have no known hour and are shared by the known hours"),
            )
            if share > 0.005
        ]
        return ", and ".join(parts).replace("%", "% of the incidents", 1) + "." if parts else None


@dataclass(frozen=True)
class _Vague:
    """The `rows` of a table that lie somewhere from `start` to `end`, in seconds since a Monday.

    Each is of a `kind`, with weights hourly[kind, hour of the day]. Kind 0 is even. A kind that
    was heaped on the hour `stroke`, and not -1, keeps the share `due` there.
    """

    rows: Ints
    start: Ints
    end: Ints
    kind: Ints
    hourly: Floats
    stroke: Ints
    due: Floats
    timed: bool

    @classmethod
    def from_table(cls, table: pd.DataFrame, until: pd.Timestamp | None = None) -> Self | None:
        """None if every row is a moment."""
        start = _seconds(table[START])
        timed = bool((start % _DAY).any())
        if not timed and (END not in table or (table[START].dt.day == 1).all()):
            return None
        end = np.maximum(_seconds(table.get(END, table[START]).fillna(table[START])), start)
        category, counts = pd.factorize(table["category"], sort=True)[0], table["count"].to_numpy()
        size, hour = category.max() + 1, (start + end) // 2 % _DAY // _HOUR

        def by_hour(rows: Bools) -> Floats:
            cell = 24 * category[rows] + hour[rows]
            return np.bincount(cell, counts[rows], 24 * size).reshape(size, 24).astype(float)

        on_stroke = (end == start) & (start % _HOUR < _STROKE)
        strokes, known = by_hour(on_stroke), by_hour(end - start < _DAY // 2)
        # The kinds are the even one, then each category's blank hours, then its heaps.
        kind = np.where(_is_whole_days(start, end) & timed, 1 + category, 0)
        dues = [np.zeros(1 + size)]
        for at, ratio in _HEAPS.items():
            due = _due(strokes, known, at, ratio)
            heaped = on_stroke & (hour == at) & (due < 1)[category]
            kind[heaped] = sum(map(len, dues)) + category[heaped]
            known[:, at] -= (1 - due) * strokes[:, at]
            dues.append(due)
        if not len(rows := np.flatnonzero((kind > 0) | (end > start))):
            return None

        latest, start, end, kind = start.max(), start[rows], end[rows], kind[rows]
        daily = (kind > 0) | (not timed)
        # Nothing is put after the last recorded time, unless that is only a day, or a limit and
        # not the export has cut its day short.
        cut = until is not None and latest // _DAY == _seconds(pd.Series([until]))[0] // _DAY
        all_day = cut or not timed or daily[start == latest].any()
        start, end = np.where(daily, start - start % _DAY, start), np.where(daily, _eve(end), end)
        end = np.minimum(end, np.where(daily & all_day, _eve(latest), latest + 1))
        overall = (known.sum(axis=0) + 1 / 24) / (known.sum() + 1)
        hourly = (known + _PRIOR * overall) / (known.sum(axis=1, keepdims=True) + _PRIOR)
        return cls(
            rows,
            start,
            end,
            kind,
            np.vstack([np.full(24, 1 / 24), *[hourly] * len(dues)]),
            np.repeat([-1, *_HEAPS], [*map(len, dues)]),
            np.concatenate(dues),
            timed,
        )

    def rounded(self, table: pd.DataFrame, shift: TimeOfWeekFilter) -> Ints:
        """One time for each row: in the shift or not, on its first day or later, and then when."""
        own = table.iloc[self.rows]
        x, y = (np.nan_to_num(own[axis].to_numpy()) for axis in ("longitude", "latitude"))
        group = pd.factorize(own["category"], sort=True)[0], own["count"].to_numpy()
        place, when = (y, x, _z_order(x, y)), (self.kind, self.end, self.start)
        by_place, by_time = np.lexsort((*when, *place, *group)), np.lexsort((*place, *when, *group))

        week, start, end = _Week.from_vague(self, shift), self.start, self.end
        outside, inside = (week.between(2 * self.kind + side, start, end) for side in (0, 1))
        side = _round_two_ways(inside / (inside + outside), by_place, by_time)
        line = 2 * self.kind + side
        by_place, by_time = (o[np.argsort(side[o], kind="stable")] for o in (by_place, by_time))

        offset = int(shift.offset.total_seconds())
        turn = np.minimum(_eve(start - offset) + offset, end)
        share = week.between(line, start, turn) / np.where(side, inside, outside)
        first = _round_two_ways(share, by_place, by_time)
        start, end = np.where(first, start, turn), np.where(first, turn, end)

        # Multiples of the golden ratio spread evenly over any run of rows.
        quantile = (0.5 + np.argsort(by_time) * (5**0.5 - 1) / 2) % 1
        seconds = week.quantile(line, start, end, quantile)
        return seconds if self.timed else seconds - seconds % _DAY


@dataclass(frozen=True)
class _Week:
    """Weights that repeat every week, and are even between `edges`.

    cumulative[line, edge] has two lines for each kind: outside the shift, then inside it.
    """

    edges: Ints
    cumulative: Floats

    @classmethod
    def from_vague(cls, vague: _Vague, shift: TimeOfWeekFilter) -> Self:
        marks = [at * _HOUR + _MINUTE for at in _HEAPS]
        marks += [_MINUTE * shift.start, _MINUTE * shift.end, *range(0, _DAY + 1, _HOUR)]
        edges = np.unique(np.add.outer(np.arange(7) * _DAY, marks))
        clock, due = edges[:-1] % _DAY, vague.due[:, None]
        weights = (1 - due) * vague.hourly[:, clock // _HOUR] * np.diff(edges) / _HOUR
        weights += due * (clock == _HOUR * vague.stroke[:, None])
        opens = pd.DatetimeIndex(_MONDAY + edges[:-1].astype("timedelta64[s]"))
        inside = shift.holds(opens - shift.offset)
        lines = (weights[:, None] * np.array([~inside, inside])).reshape(-1, len(clock))
        return cls(edges, np.pad(lines.cumsum(axis=1), ((0, 0), (1, 0))))

    def between(self, line: Ints, start: Ints, end: Ints) -> Floats:
        """The weight of each line between two times."""
        monday = start - start % _WEEK
        return self._before(line, end - monday) - self._before(line, start - monday)

    def quantile(self, line: Ints, start: Ints, end: Ints, share: Floats) -> Ints:
        """The second in which this share of the weight from start to end is reached."""
        wanted, low, high = share * self.between(line, start, end), start.copy(), end.copy()
        while len(open_ := np.flatnonzero(high - low > 1)):
            middle = (low[open_] + high[open_]) // 2
            early = self.between(line[open_], start[open_], middle) <= wanted[open_]
            low[open_[early]], high[open_[~early]] = middle[early], middle[~early]
        return low

    def by_hour(self, kind: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints, Floats]:
        """Each row with each hour of the week that it reaches, and its share then in the shift."""
        total = self.between(2 * kind, start, end) + self.between(2 * kind + 1, start, end)
        first = start // _HOUR
        spans = np.minimum((end - 1) // _HOUR - first + 1, _HOURS_A_WEEK)
        row = np.repeat(np.arange(len(spans)), spans)
        hour = (first[row] + np.arange(len(row)) - (spans.cumsum() - spans)[row]) % _HOURS_A_WEEK
        line, opens = 2 * kind[row] + 1, hour * _HOUR
        whole = self._before(line, opens + _HOUR) - self._before(line, opens)

        def reached(times: Ints) -> Floats:
            weeks, rest = np.divmod(times, _WEEK)
            return weeks * whole + self._before(line, np.clip(rest, opens, opens + _HOUR))

        return row, hour, np.maximum(reached(end[row]) - reached(start[row]), 0) / total[row]

    def _before(self, line: Ints, times: Ints) -> Floats:
        weeks, rest = np.divmod(times, _WEEK)
        piece = self._pieces[rest // _MINUTE]
        low, high = self.cumulative[line, piece], self.cumulative[line, piece + 1]
        part = (rest - self.edges[piece]) / (self.edges[piece + 1] - self.edges[piece])
        return np.asarray(weeks * self.cumulative[line, -1] + (low + part * (high - low)))

    @cached_property
    def _pieces(self) -> Ints:
        return np.repeat(np.arange(len(self.edges) - 1), np.diff(self.edges) // _MINUTE)


def _seconds(times: "pd.Series[pd.Timestamp]") -> Ints:
    return (times.to_numpy("datetime64[s]") - _MONDAY).view(np.int64)


def _eve(seconds: Ints) -> Ints:
    """The midnight that ends each time's day."""
    return seconds - seconds % _DAY + _DAY


def known_from(table: pd.DataFrame) -> "pd.Series[pd.Timestamp]":
    """When each incident could first be on record. One of unknown hour may be so all day."""
    start = table[START]
    if END not in table:
        return start
    first, last = _seconds(start), _seconds(table[END].fillna(start))
    unknown = _is_whole_days(first, last) & (last - first < _DAY)
    return table[END].where((last > first) & ~unknown, start)


def _is_whole_days(start: Ints, end: Ints) -> Bools:
    return (start % _DAY < _STROKE) & (end % _DAY >= _DAY - _MINUTE)


def _due(strokes: Floats, known: Floats, at: int, ratio: float) -> Floats:
    """The share of each category's incidents on the stroke of this hour that are real.

    Times are often rounded to the hour, so the stroke is set against those on either side.
    """
    piled, sides = strokes[:, at], strokes[:, [at - 1, at + 1]]

    def is_heap(piled: Floats, sides: Floats) -> Bools:
        chance = special.betainc(np.maximum(piled, 1), sides.sum(axis=-1) + 1, 1 / 3)
        return np.asarray((piled >= ratio * sides.max(axis=-1)) & (chance < _CHANCE))

    heaped = is_heap(piled, sides) | is_heap(piled.sum(), sides.sum(axis=0))
    if not heaped.any() or np.count_nonzero(known.sum(axis=0)) < _LEAST_HOURS:
        return np.ones(len(strokes))
    others, usual = known.sum(axis=1) - piled, sides.mean(axis=1)
    rate = (usual + _PRIOR * usual.sum() / others.sum()) / (others + _PRIOR)
    return np.where(heaped, np.minimum(rate * others / np.maximum(piled, 1), 1), 1)


def _z_order(longitude: Floats, latitude: Floats) -> Ints:
    """Positions along a curve that visits each square of the map before it goes on to the next."""
    x, y = (((axis + 180) * 2**16).astype(np.int64) for axis in (longitude, latitude))
    code = np.zeros(len(x), np.int64)
    for bit in range(25):
        code |= (x >> bit & 1) << 2 * bit | (y >> bit & 1) << 2 * bit + 1
    return code


def _round_two_ways(shares: Floats, first: Ints, second: Ints) -> Bools:
    """Round shares to 0 or 1, so that running sums in both orders stay within 1 of the true ones.

    The binary digits are cleared from the last. The rows that have the digit are paired with their
    neighbours in each order, and of every pair one goes up and the other down. The pairs form
    paths and cycles of even length, so that is always possible.
    """
    # The generator only keeps any row from being favoured. Its draws follow the first order.
    rng, rank = np.random.default_rng(0), np.argsort(first)[second]
    units = np.round(shares[first] * 2**_BITS).astype(np.int64)
    for bit in range(_BITS):
        odd = (units >> bit & 1).astype(bool)
        if not (size := int(odd.sum())):
            continue
        orders = np.arange(size), (odd.cumsum() - 1)[rank[odd[rank]]]
        a, b = np.concatenate([order[: size - size % 2].reshape(-1, 2) for order in orders]).T
        # Node i stands for row i going up, and node size + i for its going down.
        links = np.ones(2 * len(a)), (np.r_[a, b], np.r_[b, a] + size)
        found, labels = connected_components(sparse.coo_array(links, (2 * size,) * 2), False)
        up, down = rng.random(found)[labels].reshape(2, size)
        units[odd] += np.where(up > down, 1, -1) << bit
    return np.asarray(units > 0)[np.argsort(first)]
