"""What was recorded in each hotspot: its history, categories, hours and streets."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.analysis.trends import recent_periods
from crimetopics.arrays import Floats, Geometries
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.incidents.periods import YEAR_DAYS
from crimetopics.incidents.street_names import street_of

_SPARKLINE = {"month": 24, "week": 52, "day": 56}
# So many periods back lies the same time of year, on the same days of the week.
_YEAR = {"month": 12, "week": 52, "day": 364}
_MOST_STREETS, _MOST_CATEGORIES = 2, 3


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
        counts, recent = (data.target @ self.members).toarray(), np.array(recent_periods(calendar))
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
