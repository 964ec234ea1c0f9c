"""Find where a record is on but not whole: part-full months, late reports and rows with no place.

An incomplete stretch is a random part of its incidents. A real fall, such as a lockdown, is seldom
so deep, and changes their mix.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import betainc, chdtrc, xlogy

from crimetopics.arrays import Floats, Ints
from crimetopics.counts.coverage.silences import (
    Days,
    dispersion,
    in_season,
    moving_sum,
    runs,
    shortfall,
)

# Below this share of the months beside it, a month is part full: the second if the record is
# known to have gone on. Up to the third, a last month that has no dates could be either.
_PART_FULL, _PART_FULL_IF_CLOSED, _DOUBTFUL = 0.45, 0.35, 0.65
# The months before a part-full last one lack late reports too, if they have under this share.
_STILL_FILLING = 0.85
# A shortfall is beyond chance at so many standard deviations: at the end, and anywhere else.
_AT_THE_END, _ANYWHERE = 3.5, 4.5
# A month is thin, whatever the cause, below this share of the median of the year around it.
_THIN = 0.6
_LEAST_DAYS, _REFERENCE_DAYS = 20, 91
# Late reports are looked for in so many last days. What they explain must reach so many nats.
_TAILS, _TAIL_NATS = (3, 5, 7, 10, 14, 21, 28, 42, 60), 8.0
# The mix has changed if chi-squared, beyond its mean, is this much for each incident.
_CHANGED_MIX, _CHANCE = 0.05, 1e-3
# Geocoding is behind if, over so many days, it has reached under this share of its usual rate.
_WINDOWS, _BEHIND, _UNLIKELY = (1, 7, 29, 91), 0.9, 1e-5
_MONTHS_AROUND = 18


@dataclass(frozen=True)
class DailyCounts:
    """A record's incidents on each of its `days`, and the `exposure` that is known so far.

    Each of the `mixes` is counts[kind, day], by category or by zone.
    """

    days: Days
    counts: Floats
    exposure: Floats
    mixes: list[Floats]
    closed: bool

    def part_full(self) -> Iterator[tuple[slice, Floats]]:
        """Each incomplete stretch, with the share of each of its days that it has."""
        months = self._months()
        tail = self._late_reports() if self.days[-_LEAST_DAYS:].grain == 1 else None
        if tail is not None:
            yield tail
            months = [month for month in months if month.stop <= tail[0].start]
        limit = _PART_FULL_IF_CLOSED if self.closed else _PART_FULL
        for number, month in enumerate(months[1:], 1):
            if month is months[-1]:
                if tail is None and self._falls(month, months[-2:-1], limit, _AT_THE_END):
                    yield from self._filling(months)
            elif self._falls(month, months[number - 1 : number + 2 : 2], _PART_FULL, _ANYWHERE):
                around = months[number - 1], months[number + 1]
                yield month, np.array(self._rate(month) / np.mean([*map(self._rate, around)]))

    def last_in_doubt(self) -> float | None:
        """A last month's share of the one before, if it may be part full or a real fall."""
        months = self._months()
        if self.closed or len(months) < 2 or self.days[months[-1]].grain < _LEAST_DAYS:
            return None
        doubtful = self._falls(months[-1], months[-2:-1], _DOUBTFUL, _AT_THE_END)
        return self._rate(months[-1]) / self._rate(months[-2]) if doubtful else None

    def _months(self) -> list[slice]:
        starts = np.flatnonzero(self.days.dates.is_month_start)
        edges = np.unique([0, *starts, len(self.days)]).tolist()
        months = map(slice, edges, edges[1:])
        return [month for month in months if self.exposure[month].sum() >= _LEAST_DAYS / 2]

    def _rate(self, days: slice) -> float:
        return float(self.counts[days].sum() / max(self.exposure[days].sum(), 1e-9))

    def _due(self, rate: float) -> Floats:
        return in_season(self.counts, rate * self.exposure)

    def _spread(self, days: int) -> float:
        return dispersion(self.counts, self._rate(slice(None)) * self.exposure, days)

    def _falls(self, month: slice, beside: list[slice], limit: float, deviations: float) -> bool:
        rate, seen = min(map(self._rate, beside)), self.counts[month].sum()
        if self._rate(month) >= limit * rate:
            return False
        due = self._due(rate)[month].sum()
        beyond_chance = shortfall(seen, due, self._spread(30)) > deviations
        return bool(seen < limit * due and beyond_chance and self._same_mix(month))

    def _filling(self, months: list[slice]) -> Iterator[tuple[slice, Floats]]:
        """The last month, and those before it that are short too."""
        usual = float(np.median([*map(self._rate, months[-7:-1])]))
        due, spread = self._due(usual), self._spread(30)
        for month in months[:-4:-1]:
            seen, expected = self.counts[month].sum(), due[month].sum()
            short = seen < _STILL_FILLING * expected and shortfall(seen, expected, spread) > 2
            if not short:
                return
            yield month, np.array(seen / expected)

    def _late_reports(self) -> tuple[slice, Floats] | None:
        """The last days, if they fade away or drop to a fraction of those before."""
        best, most, end, spread = None, _TAIL_NATS, len(self.days), self._spread(1)
        for length in () if self.closed else _TAILS:
            if end - length < max(length, _LEAST_DAYS):
                break
            tail = slice(end - length, end)
            rate = self._rate(slice(max(tail.start - _REFERENCE_DAYS // 2, 0), tail.start))
            seen, due = self.counts[tail], (self._due(rate) * self._weekdays())[tail]
            shapes = [np.linspace(1, floor, length + 1)[1:] for floor in (0.02, 0.15, 0.3)]
            shapes.append(np.full(length, max(seen.sum(), 0.5) / max(due.sum(), 1e-9)))
            last = slice(-max(length // 3, 3), None)
            for shape in shapes if seen[last].sum() < _PART_FULL * due[last].sum() else ():
                nats = (xlogy(seen, shape) - due * (shape - 1)).sum() / spread
                if nats > most and shape[-1] < _PART_FULL:
                    scaled = shape * max(seen.sum(), 0.5) / (shape * due).sum()
                    best, most = (tail, scaled.clip(max=1)), nats
        return best if best is not None and self._same_mix(best[0]) else None

    def _weekdays(self) -> Floats:
        weekday = np.arange(len(self.days)) % 7
        seen, days = (np.bincount(weekday, one) for one in (self.counts, self.exposure))
        return np.asarray(((seen + 1) / (days * self._rate(slice(None)) + 1))[weekday])

    def _same_mix(self, days: slice) -> bool:
        before = slice(max(days.start - _REFERENCE_DAYS, 0), days.start)
        for mix in self.mixes:
            table = np.array([mix[:, one].sum(axis=1) for one in (days, before)])
            # A kind that has stopped altogether says nothing of whether the rest is whole.
            table = table[:, table[0] > 0]
            if table.shape[1] < 2 or not table.any(axis=1).all():
                continue
            expected = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
            squares, freedom = ((table - expected) ** 2 / expected).sum(), table.shape[1] - 1
            large = squares - freedom > _CHANGED_MIX * table[0].sum()
            if large and chdtrc(freedom, squares) < _CHANCE:
                return False
        return True


def thin_months(
    days: Days, counts: Floats, begin: pd.Timestamp, end: pd.Timestamp
) -> dict[str, dict[str, int]]:
    """The incidents and the usual number of each thin month that lies between two times."""
    totals = pd.Series(counts).groupby(days.dates.to_period("M")).sum().round()
    months = pd.PeriodIndex(totals.index)
    totals = totals[
        (months.start_time >= begin) & (months.end_time.normalize() < end) & (totals > 0)
    ]
    usual = totals.rolling(13, min_periods=1, center=True).median()
    thin = totals.index[(totals < _THIN * usual) & (totals < usual - 4 * usual**0.5)]
    return {
        str(month): {"incidents": int(totals[month]), "usual": int(usual[month])} for month in thin
    }


def awaiting_places(
    days: Days, period: Ints, located: Floats, unlocated: Floats
) -> Iterator[tuple[slice, Floats]]:
    """The periods in which unusually few incidents have a place, and their share of the usual.

    The counts are [2, day]: those of the chosen categories, then those of all.
    """
    months = days.dates.to_period("M").asi8
    behind, totals = np.zeros(len(days), bool), located + unlocated
    usuals = [_usual_share(*pair, months) for pair in zip(located, totals, strict=True)]
    for found, total, usual in zip(located, totals, usuals, strict=True):
        for width in _WINDOWS:
            seen, lost, due = (
                moving_sum(one, width, "constant").clip(min=0)
                for one in (found, total - found, total * usual)
            )
            chance = betainc(lost.clip(min=1e-9), seen + 1, 1 - usual.clip(max=0.99))
            behind |= (seen < _BEHIND * due) & (chance < _UNLIKELY)

    number = period - period[0]
    seen, due = np.bincount(number, located[0]), np.bincount(number, totals[0] * usuals[0])
    overall = np.bincount(number, located[1]) / np.bincount(number, totals[1] * usuals[1]).clip(
        1e-9
    )
    known = np.bincount(number, totals[1]) > 0
    shares = np.where(due > 0, seen / due.clip(1e-9), np.where(known, overall, np.nan))
    shares = pd.Series(shares).interpolate(limit_direction="both").to_numpy()
    short = (np.bincount(number, behind) > 0) & (shares < (1 + _BEHIND) / 2)
    for stretch in runs(short[number]):
        yield stretch, shares[number[stretch]]


def _usual_share(located: Floats, totals: Floats, months: Ints) -> Floats:
    """For each day, the share that has a place in the better months around it."""
    number = months - months[0]
    sizes = np.bincount(number, totals)
    shares = pd.Series(np.bincount(number, located) / np.where(sizes > 0, sizes, np.nan))
    around = shares.rolling(2 * _MONTHS_AROUND + 1, min_periods=1, center=True).quantile(0.75)
    return np.asarray(around.fillna(1).clip(lower=shares.max() / 2).to_numpy()[number])
