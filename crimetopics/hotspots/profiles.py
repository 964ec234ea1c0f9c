"""Why here? What was recorded in each hotspot, and when it is busier than chance.

The null is that incidents fall evenly over the time that the forecast covers. Each day, and each
window of up to four hours, has a binomial test. Bonferroni's bound allows for the search within a
hotspot, and Benjamini and Hochberg's procedure for the number of hotspots.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from crimetopics.analysis.significance import discoveries
from crimetopics.analysis.trends import recent_periods
from crimetopics.arrays import Bools, Floats, Geometries
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.incidents.periods import YEAR_DAYS, TimeOfWeekFilter
from crimetopics.incidents.street_names import street_of

_SPARKLINE = {"month": 24, "week": 52, "day": 56}
# So many periods back lies the same time of year, on the same days of the week.
_YEAR = {"month": 12, "week": 52, "day": 364}
_MOST_STREETS, _MOST_CATEGORIES = 2, 3

# Days and hours have half each. If times are random, at most this share of forecasts name any.
_FALSE_DISCOVERY_RATE = 0.05

_LONGEST, _SCALINGS = 4, 5
_STARTS, _LENGTHS = (axis.ravel() for axis in np.mgrid[:24, 1 : _LONGEST + 1])
# [window, hour]: which hours each window takes in, round midnight too.
_WINDOWS = (np.arange(24) - _STARTS[:, None]) % 24 < _LENGTHS[:, None]


@dataclass(frozen=True)
class Profiles:
    """Tables with a row for each hotspot.

    Attributes:
        history: Its incidents in each of the last periods. One not covered whole is NaN.
        categories: Its incidents of each category in the last year.
        hours: All its incidents by the clock's weekday (0 is Monday) and hour. None without times.
            An incident known only to an interval is shared over its hours.
    """

    history: pd.DataFrame
    categories: pd.DataFrame
    hours: pd.DataFrame | None


@dataclass(frozen=True)
class RecordedIncidents:
    """The counts, and members[place, shape], the share of each of their places in some shapes."""

    data: SpaceTimeCounts
    members: sparse.csr_array

    @classmethod
    def from_shapes(cls, shapes: Geometries, data: SpaceTimeCounts) -> Self:
        """Find the places in each of the shapes, which do not overlap."""
        return cls(data, data.cells.apportion_in(shapes, data.places))

    def columns(self) -> dict[str, object]:
        """The recent and year-ago counts, the busiest place's share and the mix of categories."""
        data, calendar = self.data, self.data.calendar
        counts, recent = (
            (data.target @ self.members).toarray(),
            np.array(recent_periods(calendar)),
        )
        before = recent - _YEAR[calendar.unit.name]
        shares = data.shares_at(self.members)
        covered, year_ago = shares[recent], np.full(counts.shape[1], np.nan)
        reported = covered.any(axis=0)
        if before[0] >= 0:
            # A year-ago count means something only over as many days as the recent one.
            alike = reported & (np.isclose(shares[before], 1) | (covered == 0)).all(axis=0)
            year_ago[alike] = (covered * counts[before]).sum(axis=0).round()[alike]

        lately = counts[recent].sum(axis=0).round()
        at_places = self.members.multiply(self._last_year(data.target)[:, None]).tocsc()
        totals = pd.Series(at_places.sum(axis=0), dtype="Float64")
        return {
            "recent": pd.array(np.where(reported, lately, np.nan), "Int64"),
            "year_ago": pd.array(year_ago, "Int64"),
            "busiest_share": (at_places.max(axis=0).toarray() / totals.mask(totals == 0)).array,
            "categories": [_mix([*data.by_category], row) for row in self._categories().to_numpy()],
        }

    def names(self) -> list[str] | None:
        """Each shape's busiest streets and its area, or None if the input named none."""
        if not len(self.data.details.names.columns):
            return None
        pairs = zip(self._busiest("street", _MOST_STREETS), self._busiest("area", 1), strict=True)
        return [
            f"{street} ({area})" if street and area else street or area for street, area in pairs
        ]

    def streets(self, most: int) -> list[str] | None:
        """Each shape's busiest streets alone, or None if the input named none."""
        return [*self._busiest("street", most)] if "street" in self.data.details.names else None

    def _busiest(self, role: str, most: int) -> "pd.Series[str]":
        table, found = self._places, pd.Series("", pd.RangeIndex(self.members.shape[1]), dtype=str)
        if role in table:
            text = table[role].astype("string")
            sizes = table["weight"].groupby([table["shape"], text.mask(text == "")]).sum()
            first = sizes.sort_values(ascending=False, kind="stable").groupby("shape").head(most)
            found.update(first.reset_index().groupby("shape")[role].agg(", ".join))
        return found

    @cached_property
    def _places(self) -> pd.DataFrame:
        """The names of each place in a `shape`, and its `weight`."""
        data = self.data
        # Older incidents break ties, and then places with incidents of other kinds.
        weights = self._last_year(data.target) + 1e-3 * data.target.sum(axis=0) + 1e-6
        place, shape = self.members.nonzero()
        table = data.details.names.iloc[place].assign(weight=weights[place], shape=shape)
        if "street" in table:
            streets = {text: street_of(str(text)) for text in table["street"].dropna().unique()}
            spellings = {street.casefold(): street for street in sorted(streets.values())}
            streets = {text: spellings[street.casefold()] for text, street in streets.items()}
            table["street"] = table["street"].astype(object).map(streets)
        return table

    def profiles(self, index: "pd.Index[int]") -> Profiles:
        """The tables behind the sparklines and the other small charts."""
        calendar, hours = self.data.calendar, self.data.details.hours
        last = slice(-_SPARKLINE[calendar.unit.name], None)
        counts = (self.data.target @ self.members).toarray().T.round()
        whole = np.isclose(self.data.shares_at(self.members), 1).T
        history = pd.DataFrame(np.where(whole, counts, np.nan)[:, last], index)
        week = pd.MultiIndex.from_product([range(7), range(24)], names=["weekday", "hour"])
        return Profiles(
            history.set_axis(calendar.labels[last], axis=1),
            self._categories().round().set_axis(index),
            None
            if hours is None
            else pd.DataFrame((hours @ self.members).toarray().T, index, week),
        )

    def _categories(self) -> pd.DataFrame:
        parts = self.data.by_category.items()
        return pd.DataFrame({name: self._last_year(own) @ self.members for name, own in parts})

    def _last_year(self, counts: sparse.csr_array) -> Floats:
        periods = round(YEAR_DAYS / self.data.calendar.unit.days)
        return np.asarray(counts[max(counts.shape[0] - periods, 0) :].sum(axis=0))


def _mix(names: list[str], counts: Floats) -> str:
    """Such as "Theft 80%, Robbery 20%"."""
    largest = np.argsort(-counts, kind="stable")[: min(np.count_nonzero(counts), _MOST_CATEGORIES)]
    shares = (counts[largest] / counts.sum()).clip(0.01, 0.99 if len(largest) > 1 else 1)
    return ", ".join(f"{names[j]} {share:.0%}" for j, share in zip(largest, shares, strict=True))


class Peak(NamedTuple):
    """A hotspot's busy days, of which Monday is 0, and the start and end of its busiest hours."""

    days: list[int]
    hours: tuple[int, int] | None


def find_peaks(counts: Floats, shift: TimeOfWeekFilter, weeks: int) -> list[Peak]:
    """The peak of each of counts[hotspot, weekday, hour], which span so many whole `weeks`."""
    exposure = shift.hours_of_week.reshape(7, 24)
    exposure = exposure / exposure.sum()
    counts = counts * (exposure > 0)
    counts = counts / _dispersion(counts, exposure)[:, None, None]
    hours = _busiest_hours(counts.sum(axis=1), exposure.sum(axis=0))

    # Hours that run past midnight count for the day on which they start.
    dawns = np.array([window[1] if window and window[1] < window[0] else 0 for window in hours])
    week = (np.arange(7 * 24) + dawns[:, None]) % (7 * 24)
    by_day = np.take_along_axis(counts.reshape(week.shape), week, 1).reshape(-1, 7, 24).sum(axis=2)
    shares = exposure.ravel()[week].reshape(-1, 7, 24).sum(axis=2)
    # The days beyond the whole weeks may hold one more of any weekday.
    shares = shares * (weeks + 1) / (weeks + shares.clip(1e-9))
    days = _beyond_chance(by_day, by_day.sum(axis=1, keepdims=True), shares)
    return [
        Peak(np.flatnonzero(busy).tolist(), window)
        for busy, window in zip(days, hours, strict=True)
    ]


def _busiest_hours(counts: Floats, exposure: Floats) -> list[tuple[int, int] | None]:
    """The start and end of the most striking window in each of counts[hotspot, hour], if any is."""
    windows = np.flatnonzero(~_WINDOWS[:, exposure == 0].any(axis=1))
    inside, shares = counts @ _WINDOWS[windows].T, (_WINDOWS[windows] @ exposure).clip(max=1)
    totals = counts.sum(axis=1, keepdims=True)
    passed = _beyond_chance(inside, totals, shares)
    # By likelihood ratio, as in a scan statistic, since the p-values of busy places underflow.
    ratios = special.rel_entr(inside, totals * shares)
    ratios += special.rel_entr((totals - inside).clip(0), totals * (1 - shares))
    best = windows[np.where(passed, ratios, -1).argmax(axis=1)]
    starts, ends = _STARTS[best].tolist(), ((_STARTS + _LENGTHS - 1)[best] % 24 + 1).tolist()
    return [
        (start, end) if row.any() else None
        for start, end, row in zip(starts, ends, passed, strict=True)
    ]


def _beyond_chance(inside: Floats, totals: Floats, shares: Floats) -> Bools:
    """Which of inside[hotspot, window] are too many, given each window's share of the time."""
    # The binomial's upper tail, in the form that takes fractional counts.
    tails = special.betainc(inside, (totals - inside).clip(0) + 1, shares.clip(max=1))
    tests = np.count_nonzero(shares, axis=-1, keepdims=True)
    p_values = np.where(inside > totals * shares, tails * tests, 1).clip(max=1)
    level = _FALSE_DISCOVERY_RATE / 2
    found = discoveries(p_values.min(axis=1), level)
    return np.asarray((p_values <= level * found.mean()) & found[:, None])


def _dispersion(counts: Floats, exposure: Floats) -> Floats:
    """How many incidents count as one in each hotspot, since a spree's come in the same hour.

    It is Pearson's statistic over its degrees of freedom, once the exposure is scaled to the
    hotspot's totals by day and by hour (iterative proportional fitting).
    """
    usual = np.tile(exposure, (len(counts), 1, 1))
    for axis in (1, 2) * _SCALINGS:
        usual *= counts.sum(axis, keepdims=True) / usual.sum(axis, keepdims=True).clip(1e-9)
    pearson = ((counts - usual) ** 2 / usual.clip(1e-9)).sum(axis=(1, 2))
    scaled = usual.any(axis=1).sum(axis=1) + usual.any(axis=2).sum(axis=1) - 1
    freedom = np.count_nonzero(usual, axis=(1, 2)) - scaled
    return np.asarray(np.maximum(pearson / np.maximum(freedom, 1), 1))
