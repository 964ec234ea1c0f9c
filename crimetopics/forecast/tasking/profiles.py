"""Why here? What was recorded in each hotspot."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Floats, Geometries
from crimetopics.forecast.changes import recent_periods
from crimetopics.forecast.history import History
from crimetopics.forecast.periods import YEAR_DAYS
from crimetopics.forecast.tasking.streets import street_of
from crimetopics.mesh.holding import holding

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
class Evidence:
    """A history, and the 0/1 matrix [place, shape] of which of its places lie in some shapes."""

    history: History
    members: sparse.csr_array

    @classmethod
    def within(cls, shapes: Geometries, history: History) -> Self:
        """Find the places in each of the shapes, which do not overlap."""
        owner = holding(shapes, history.places)
        inside = np.flatnonzero(owner >= 0)
        entries = np.ones(len(inside), np.int64), (inside, owner[inside])
        return cls(history, sparse.csr_array(entries, shape=(len(owner), len(shapes))))

    def columns(self) -> dict[str, object]:
        """The recent and year-ago counts, the busiest place's share and the mix of categories."""
        history, calendar = self.history, self.history.calendar
        counts, recent = (history.own @ self.members).toarray(), np.array(recent_periods(calendar))
        before = recent - _YEAR[calendar.unit.name]
        shares = history.shares_at(self.members)
        covered, year_ago = shares[recent], np.full(counts.shape[1], np.nan)
        reported = covered.any(axis=0)
        if before[0] >= 0:
            # A year-ago count means something only over as many days as the recent one.
            alike = reported & (np.isclose(shares[before], 1) | (covered == 0)).all(axis=0)
            year_ago[alike] = (covered * counts[before]).sum(axis=0).round()[alike]

        at_places = self.members.multiply(self._last_year(history.own)[:, None]).tocsc()
        totals = pd.Series(at_places.sum(axis=0), dtype="Float64")
        return {
            "recent": pd.array(np.where(reported, counts[recent].sum(axis=0), np.nan), "Int64"),
            "year_ago": pd.array(year_ago, "Int64"),
            "busiest_share": (at_places.max(axis=0).toarray() / totals.mask(totals == 0)).array,
            "categories": [_mix(row) for _, row in self._categories().iterrows()],
        }

    def names(self) -> list[str] | None:
        """Each shape's busiest streets and its area, or None if the input named none."""
        names, history = self.history.details.names, self.history
        if not len(names.columns):
            return None
        # Older incidents break ties, and then places with incidents of other kinds.
        weights = self._last_year(history.own) + 1e-3 * history.own.sum(axis=0) + 1e-6
        place, shape = self.members.nonzero()
        table = names.iloc[place].assign(weight=weights[place], shape=shape)
        if "street" in table:
            streets = {text: street_of(str(text)) for text in table["street"].dropna().unique()}
            spellings = {street.casefold(): street for street in sorted(streets.values())}
            streets = {text: spellings[street.casefold()] for text, street in streets.items()}
            table["street"] = table["street"].astype(object).map(streets)

        def busiest(role: str, most: int) -> "pd.Series[str]":
            found = pd.Series("", pd.RangeIndex(self.members.shape[1]), dtype=str)
            if role in table:
                text = table[role].astype("string")
                sizes = table["weight"].groupby([table["shape"], text.mask(text == "")]).sum()
                first = (
                    sizes.sort_values(ascending=False, kind="stable").groupby("shape").head(most)
                )
                found.update(first.reset_index().groupby("shape")[role].agg(", ".join))
            return found

        pairs = zip(busiest("street", _MOST_STREETS), busiest("area", 1), strict=True)
        return [
            f"{street} ({area})" if street and area else street or area for street, area in pairs
        ]

    def profiles(self, index: "pd.Index[int]") -> Profiles:
        """The tables behind the sparklines and the other small charts."""
        calendar, hours = self.history.calendar, self.history.details.hours
        last = slice(-_SPARKLINE[calendar.unit.name], None)
        counts = (self.history.own @ self.members).toarray().T
        whole = np.isclose(self.history.shares_at(self.members), 1).T
        history = pd.DataFrame(np.where(whole, counts, np.nan)[:, last], index)
        week = pd.MultiIndex.from_product([range(7), range(24)], names=["weekday", "hour"])
        return Profiles(
            history.set_axis(calendar.labels[last], axis=1),
            self._categories().set_axis(index),
            None
            if hours is None
            else pd.DataFrame((hours @ self.members).toarray().T, index, week),
        )

    def _categories(self) -> pd.DataFrame:
        parts = self.history.by_category.items()
        return pd.DataFrame({name: self._last_year(own) @ self.members for name, own in parts})

    def _last_year(self, counts: sparse.csr_array) -> Floats:
        periods = round(YEAR_DAYS / self.history.calendar.unit.days)
        return np.asarray(counts[max(counts.shape[0] - periods, 0) :].sum(axis=0))


def _mix(counts: "pd.Series[int]") -> str:
    largest = counts[counts > 0].nlargest(_MOST_CATEGORIES)
    shares = (largest / counts.sum()).clip(0.01, 0.99 if len(largest) > 1 else 1)
    return ", ".join(f"{name} {share:.0%}" for name, share in shares.items())
