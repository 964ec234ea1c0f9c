"""Tell the days on which a record is silent from those that chance, or a real fall, left quiet."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.incidents.periods import day_numbers

# While a record is off, it still gets about this share of its usual rows.
_TRICKLE = 0.02
# It has at most this share of them: within the record, and at an end, where late reports thin out.
_OUTAGE = 0.12, 0.15
# Some of its rows are on if they have this share of their own usual rate.
_OWN_PACE = 0.25
_NEAR_DAYS, _ISLAND_DAYS, _SLIPPED_DAYS = 28, 62, 300
# In nats: about one series in 400 is taken to have a silence that it has not.
_SURPRISE = 6.0
# The usual rate is that of blocks with so many rows and days, within so many days either side.
_BLOCK_ROWS, _BLOCK_DAYS, _AROUND = 20, 7, 183
# A block with under this share of the whole record's usual rate says nothing of the rate near it.
_SOUND = 0.05
YEAR, MONTH = 365, 31
# A time of year is a low season if it has under this share of the usual rows in every other year.
_LOW_SEASON = 0.6
# The median of a squared standard normal.
_MEDIAN_SQUARE = 0.455

# So many rows on the first of a month, and none on its other days, merely name the month.
_NAMING_A_MONTH = 10


@dataclass(frozen=True)
class Days:
    """Consecutive `dates`. Those with one `group` number cannot be told apart by the rows."""

    dates: pd.DatetimeIndex
    group: Ints

    @classmethod
    def spanning(cls, times: pd.DatetimeIndex, coarse: str | None) -> Self:
        """The days of these times, or the whole periods of the frequency that they merely name."""
        first, last = (end.to_period(coarse or "M") for end in (times.min(), times.max()))
        dates = pd.date_range(first.start_time, last.end_time)
        periods = dates.to_period(coarse or "M").asi8
        if coarse:
            return cls(dates, periods)
        # Files from two systems may be joined, of which one gave only months.
        counts = pd.Series(
            np.bincount(day_numbers(times) - day_numbers(dates)[0], minlength=len(dates))
        )
        firsts, sizes = counts.groupby(periods).first(), counts.groupby(periods).sum()
        named = (firsts == sizes) & (sizes >= _NAMING_A_MONTH)
        named.iloc[-1] &= len(sizes) > 1 and (named.iloc[-2] or 3 * sizes.iloc[-1] > sizes.iloc[-2])
        blurred = named[periods].to_numpy()
        group = np.cumsum(~blurred | dates.is_month_start).astype(np.int64)
        wanted = blurred | ((dates >= times.min().normalize()) & (dates <= times.max()))
        return cls(dates[wanted], group[wanted])

    def __len__(self) -> int:
        return len(self.dates)

    def __getitem__(self, days: slice) -> Self:
        return type(self)(self.dates[days], self.group[days])

    @property
    def grain(self) -> int:
        """The most days that cannot be told apart."""
        return int(np.bincount(self.group - self.group[0]).max())

    def locate(self, times: "pd.Series[pd.Timestamp] | pd.DatetimeIndex") -> Ints:
        """Each time's day, counted from the first of these."""
        return np.asarray(day_numbers(times) - day_numbers(self.dates[:1])[0])

    def tally(self, day: Ints, sizes: Floats, series: Ints | int = 0, length: int = 1) -> Floats:
        """counts[series, day] of some rows, spread evenly over each group of days."""
        counts = np.bincount(
            series * len(self) + day if length > 1 else day, sizes, length * len(self)
        )
        starts = np.flatnonzero(np.diff(self.group, prepend=-1))
        lengths = np.diff(starts, append=len(self))
        sums = np.add.reduceat(counts.reshape(length, -1), starts, axis=1)
        return np.repeat(sums / lengths, lengths, axis=1)

    def edges(self, days: slice) -> tuple[pd.Timestamp | None, pd.Timestamp | None]:
        """A stretch's first and last date, with None for one that is the record's too."""
        first, last = self.dates[days][[0, -1]]
        return first if days.start else None, last if days.stop < len(self) else None


def outages(counts: Floats, chosen: Floats, days: Days) -> Floats:
    """The share of its usual rows that each day has while the record is off, and otherwise NaN.

    The record is off before and after its proper dates too. It is on where the `chosen` rows keep
    their own pace, since their record may be longer than that of the rest.
    """
    off, usual = _off(counts, days)
    if off.any() and chosen.any() and not np.array_equal(chosen, counts):
        chosen_off, due = _off(chosen, days)
        for own in runs(off & ~chosen_off):
            off[own] = chosen[own].sum() < max(_OWN_PACE * due[own].sum(), 5)
    # A few rows beyond a silence of nearly a year have the wrong year.
    for ends, rows in (off, counts), (off[::-1], counts[::-1]):
        for gap in runs(ends):
            few = gap.start <= _ISLAND_DAYS and rows[: gap.start].sum() < _SOUND * rows.sum()
            ends[: gap.start] |= few and gap.stop - gap.start >= _SLIPPED_DAYS
    shares = np.full(len(counts), np.nan)
    for gap in runs(off):
        shares[gap] = min(counts[gap].sum() / max(usual[gap].sum(), 1e-9), 1)
    return shares


def _off(counts: Floats, days: Days) -> tuple[Bools, Floats]:
    usual = in_season(counts, steady := _usual_rates(counts))
    spread = dispersion(counts, usual, days.grain)
    off = silent(counts[None], usual[None], np.array([spread]))[0]
    for gap in runs(off):
        # A gap is judged by the quieter side: crime may have fallen, or a district have stopped.
        on = np.flatnonzero(~off)
        sides = on[on < gap.start][-_NEAR_DAYS:], on[on >= gap.stop][:_NEAR_DAYS]
        levels = [(counts[side].sum() + 1) / (steady[side].sum() + 1) for side in sides]
        due = np.minimum(usual[gap], steady[gap] * min(levels))
        at_an_end = gap.start == 0 or gap.stop == len(counts)
        seen, least = counts[gap].sum(), (2 - at_an_end) * _cost(len(counts)) * spread
        off[gap] = seen <= _OUTAGE[at_an_end] * due.sum() and due.sum() >= least
        # A part-full month beside it is no part of it.
        groups = days.group[gap]
        for edge in groups == groups[0], groups == groups[-1]:
            if edge.sum() > 1 and counts[gap][edge].sum() > _OUTAGE[0] * due[edge].sum():
                off[gap] &= ~edge
    return off & ~off.all(), usual


def _usual_rates(counts: Floats) -> Floats:
    """Each day's count if the record were on, by the rate around it and the day of the week.

    The medians go by rows and not by days, so neither a long tail nor a gap can drag them down.
    """
    starts = _block_starts(counts)
    sizes, lengths = np.add.reduceat(counts, starts), np.diff(starts, append=len(counts))
    rates, middles = sizes / lengths, starts + lengths / 2
    sound = rates >= _SOUND * _median(rates, sizes)
    rates, sizes, middles = rates[sound], sizes[sound], middles[sound]
    around = np.searchsorted(middles, [middles - _AROUND, middles + _AROUND])
    levels = [_median(rates[start:end], sizes[start:end]) for start, end in around.T]
    days = np.arange(len(counts))
    usual = np.interp(days, middles, levels)
    # An office that shuts at weekends has no gap then.
    by_weekday, expected = (np.bincount(days % 7, one) for one in (counts, usual))
    expected *= counts.sum() / usual.sum()
    return np.asarray(usual * ((by_weekday + 1) / (expected + 1))[days % 7])


def in_season(counts: Floats, expected: Floats) -> Floats:
    """The expected counts, less at any time of year that was as quiet in all the other years."""
    seen, due = (moving_sum(one, MONTH, "edge") for one in (counts, expected))
    ratios = (seen + 1) / (due + 1)
    # Years before a record began, or after it ended, show no season.
    busy = ratios >= _LOW_SEASON
    ratios[~(np.maximum.accumulate(busy) & np.maximum.accumulate(busy[::-1])[::-1])] = np.nan
    highest = np.full(len(counts), np.nan)
    for lag in range(YEAR, len(counts), YEAR):
        highest[lag:] = np.fmax(highest[lag:], ratios[:-lag])
        highest[:-lag] = np.fmax(highest[:-lag], ratios[lag:])
    return np.where(highest < _LOW_SEASON, expected * highest, expected)


def dispersion(counts: Floats, expected: Floats, days: int) -> float:
    """How many times Poisson's variance the counts have, over `days` or as long as 5 rows take."""
    size = max(days, int(np.ceil(5 / max(expected.mean(), 1e-9))))
    starts = np.arange(len(counts) % size, len(counts), size)
    if len(starts) < 4:
        return 1.0
    seen, due = (np.add.reduceat(one, starts) for one in (counts, expected))
    errors = 2 * (np.sqrt(seen) - np.sqrt(due))[seen > due / 4]
    if len(errors) < 4:
        return 1.0
    # Steps from block to block are blind to a slow drift, and their median to a few jumps.
    found = float(np.median(np.diff(errors) ** 2)) / 2 / _MEDIAN_SQUARE
    return max(found / (1 + 2 / np.sqrt(len(errors))), 1.0)


def silent(counts: Floats, expected: Floats, dispersions: Floats) -> Bools:
    """Which of counts[series, day] are off, on the likeliest path of a switch (Viterbi).

    Throwing the switch costs more the more days and series there are to find a silence in.
    """
    evidence = ((1 - _TRICKLE) * expected + np.log(_TRICKLE) * counts) / dispersions[:, None]
    cost = _cost(counts.size)
    # The switch is never thrown within a run of days whose evidence points one way.
    signs = np.sign(evidence).astype(np.int8)
    starts = np.flatnonzero(np.append(True, (signs[:, 1:] != signs[:, :-1]).any(axis=0)))
    # How much likelier the best path that ends off is than the best that ends on.
    leads = np.add.reduceat(evidence, starts, axis=1).T.copy()
    for run in range(1, len(leads)):
        leads[run] += np.minimum(np.maximum(leads[run - 1], -cost), cost)
    settled = np.abs(leads) > cost
    settled[-1] = True
    own = np.where(settled, np.arange(len(leads))[:, None], len(leads))
    deciding = np.minimum.accumulate(own[::-1])[::-1]
    off = np.take_along_axis(leads, deciding, 0).T > 0
    return np.repeat(off, np.diff(starts, append=counts.shape[1]), axis=1)


def moving_sum(values: Floats, width: int, beyond: Literal["edge", "wrap", "constant"]) -> Floats:
    """The sum over an odd number of days around each. `beyond` pads the ends, as in NumPy."""
    return np.convolve(np.pad(values, width // 2, beyond), np.ones(width), "valid")


def runs(marked: Bools) -> list[slice]:
    """Each stretch of true values."""
    edges = np.flatnonzero(np.diff(marked, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2).tolist()]


def shortfall(seen: float, due: float, spread: float) -> float:
    """By how many standard deviations a count falls short, given its `dispersion`."""
    return float(2 * (np.sqrt(due) - np.sqrt(seen)) / np.sqrt(spread))


def _cost(chances: int) -> float:
    return float(np.log(chances) + _SURPRISE) / 2


def _block_starts(counts: Floats) -> Ints:
    reached, starts = np.cumsum(counts), [0]
    while True:
        enough = np.searchsorted(reached, reached[starts[-1]] - counts[starts[-1]] + _BLOCK_ROWS)
        if (start := max(int(enough) + 1, starts[-1] + _BLOCK_DAYS)) >= len(counts):
            return np.array(starts)
        starts.append(start)


def _median(values: Floats, weights: Floats) -> float:
    order = np.argsort(values)
    reached = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(reached, reached[-1] / 2)]])
