"""Scale a forecast's counts to the days that the incidents under review cover."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.quality import gap_notices
from crimetopics.counts.study_area import place_rows
from crimetopics.errors import InputError, Notice
from crimetopics.forecast.result import Forecast
from crimetopics.geometry import project
from crimetopics.incidents.events import resolution
from crimetopics.incidents.periods import MONTH, WEEK, Frequency
from crimetopics.incidents.selection import Rows
from crimetopics.models.intervals import scaled_interval
from crimetopics.summaries.forecast import Estimate
from crimetopics.summaries.shared import records
from crimetopics.warning_codes import Code

# So much of the days counts as all of them.
_ALL = 0.995


@dataclass(frozen=True)
class Exposure:
    """What some incidents cover of the `dates` that are scored, which are the shift's."""

    coverage: Coverage
    dates: pd.DatetimeIndex

    @classmethod
    def from_rows(cls, rows: Rows, first: str, last: str, run: Forecast | None) -> Self:
        """Refuse dates that lie outside the record."""
        unit = MONTH if run is None else Frequency.from_summary(run.summary["settings"])
        coarse = resolution(rows.times, rows.provenance)
        unit = unit if coarse in (None, unit.name) else MONTH if coarse == "month" else WEEK
        coverage = Coverage(
            place_rows(rows, None), replace(unit, shift=rows.shift), forecasting=False
        )
        dates = pd.date_range(first, last)
        dates = dates[dates.day_of_week.isin(rows.shift.days)]
        if not coverage.open_days(dates).any():
            ends = coverage.days.dates[[0, -1]].strftime("%Y-%m-%d")
            raise InputError(
                f"{rows.provenance.inputs} covers {ends[0]} to {ends[1]}, and has only stray rows "
                f"from {first} to {last}. Give the incidents of those dates."
            )
        return cls(coverage, dates)

    def notices(self) -> Iterator[Notice]:
        """What the record lacks on these dates."""
        gaps = [gap for gap in self.coverage.gaps if gap.holds(self.dates).any()]
        yield from gap_notices(self.coverage, gaps)
        if (share := self.coverage.open_days(self.dates).mean()) < _ALL:
            yield Notice(
                Code.PARTIAL_DATES,
                f"the incidents cover only {share:.0%} of the days from {self.dates[0]:%Y-%m-%d} "
                f"to {self.dates[-1]:%Y-%m-%d}, so they are compared with those days' share.",
            )

    def scale(self, run: Forecast) -> Forecast:
        """The run, with the expected counts of its hotspots and its total scaled."""
        in_cells, summary, hotspots = self._at(run.cells, run), run.summary, run.issued_hotspots
        if np.allclose(in_cells, 1, 0, 1 - _ALL):
            return run
        overall = np.average(in_cells, weights=run.cells["expected"])
        total: Estimate = records(_scaled(pd.DataFrame([summary["total"]]), np.array([overall])))[0]
        scaled = _scaled(hotspots, self._at(hotspots, run))
        return replace(run, summary=summary | {"total": total}, issued_hotspots=scaled)

    def _at(self, shapes: gpd.GeoDataFrame, run: Forecast) -> Floats:
        """How many times the run's own days each shape has."""
        middles = shapely.get_coordinates(shapely.point_on_surface(shapes.geometry.to_numpy()))
        days = self.coverage.exposure(
            self.dates, project(middles, shapes.crs, self.coverage.placed.crs)
        )
        own = pd.date_range(run.summary["start"], run.summary["end"])
        return np.asarray(days / own.day_of_week.isin(self.coverage.placed.rows.shift.days).sum())


def _scaled(table: pd.DataFrame, exposure: Floats) -> pd.DataFrame:
    expected, lower, upper = table[["expected", "lower_90", "upper_90"]].to_numpy(float).T
    lower, upper = scaled_interval(expected, lower, upper, exposure)
    amounts = {name: table[name] * exposure for name in ("expected", "harm") if name in table}
    return table.assign(**amounts, lower_90=lower, upper_90=upper)
