"""Pick, from any table, the incidents that a finished run is about."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools
from crimetopics.forecast.aoristic import share_out
from crimetopics.forecast.categories import category_key, match_categories, matching
from crimetopics.forecast.events import Events
from crimetopics.forecast.rows import Rows, check_times
from crimetopics.forecast.shift import ALWAYS, Shift
from crimetopics.incidents.conditions import as_conditions, keep_matching
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.screening import as_points, without_points
from crimetopics.incidents.timing import in_zone_of_run

_FEW_DATES = 3


@dataclass(frozen=True)
class Selection:
    """`categories` is None for all. `reading` has arguments of `read_incidents`.

    `dated` says that the run's rows had full dates.
    """

    categories: list[str] | None = None
    shift: Shift = ALWAYS
    weights: dict[str, float] | None = None
    reading: dict[str, Any] = field(default_factory=dict)
    dated: bool = False

    @classmethod
    def of_run(cls, summary: dict[str, Any]) -> Self:
        """That of a forecast's summary."""
        settings = summary["settings"]
        shift = Shift.of(settings["hours"], settings["days"])
        return cls(
            settings["category"], shift, settings["weights"], summary["reading"], summary["dated"]
        )

    def screened(self, incidents: pd.DataFrame) -> pd.DataFrame:
        """The table, under the run's conditions unless it was read with some of its own."""
        provenance = Provenance.of(incidents)
        incidents = in_zone_of_run(incidents, provenance, self.reading)
        own = provenance.reading
        where = [] if "where" in own else self.reading.get("where", [])
        points = self.reading.get("exclude_points", [])
        points = [point for point in points if point not in own.get("exclude_points", ())]
        rows = keep_matching(incidents, as_conditions(where), provenance)
        rows = without_points(rows, as_points(points), provenance).copy(deep=False)
        own |= {"where": where} if where else {}
        # A day or two of rows could be taken for months, if they fell on a first.
        provenance.dated = self.dated and rows["time"].nunique() <= _FEW_DATES
        provenance.attach(rows)
        return rows

    def holds(self, rows: Rows, first: str | None, last: str | None) -> Bools:
        """Which rows, checked with this shift, are chosen between these days."""
        names = rows.table["category"]
        chosen = self.shift.holds(rows.times) & self.in_category(names)
        if first is not None:
            chosen &= rows.times >= pd.Period(first).start_time
        if last is not None:
            chosen &= rows.times <= pd.Period(last).end_time
        return chosen

    def rows_of(self, incidents: pd.DataFrame) -> pd.DataFrame:
        """A table's own rows, with all their columns, that are of the categories and the shift."""
        table = self.screened(incidents)
        times = pd.DatetimeIndex(table["time"]).tz_localize(None)
        check_times(times, self.shift, Provenance.of(table))
        counted = share_out(table.assign(time=times, count=1), self.shift)["time"]
        return table[
            self.shift.holds(pd.DatetimeIndex(counted)) & self.in_category(table["category"])
        ]

    def among(self, names: Sequence[str]) -> list[str]:
        """Those that are among the categories, and have a weight above 0 if any has."""
        idle = [category_key(name) for name, weight in (self.weights or {}).items() if not weight]
        return [n for n in matching(names, self.categories or ["*"]) if category_key(n) not in idle]

    def in_category(self, names: "pd.Series[str]") -> Bools:
        """Which rows have one of those names."""
        codes, distinct = pd.factorize(names, use_na_sentinel=False)
        texts = [*map(str, distinct)]
        return np.isin(texts, self.among(texts))[codes]

    def check_names(self, events: Events, *, strictly: bool) -> None:
        """Refuse events that lack all of the categories or, `strictly`, any of them."""
        if self.categories and (strictly or not self.in_category(events.table["category"]).any()):
            match_categories(events, self.categories)

    def describe(self) -> dict[str, Any]:
        """As a summary's settings."""
        where = self.reading.get("where")
        return {
            "category": self.categories,
            **self.shift.describe(),
            "weights": self.weights,
            "where": where,
        }
