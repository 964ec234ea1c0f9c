"""Scale what a forecast expected to what the incidents that judge it could have recorded."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.forecast.cautions import gap_cautions
from crimetopics.forecast.coverage import Coverage
from crimetopics.forecast.intervals import scaled_interval
from crimetopics.forecast.issued import Issued
from crimetopics.forecast.periods import MONTH, WEEK, Unit
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.record import resolution
from crimetopics.forecast.rows import Rows
from crimetopics.geometry import project

_ALL = 0.995


@dataclass(frozen=True)
class Exposure:
    """What some incidents cover of the `dates` that are scored, which are the shift's."""

    coverage: Coverage
    dates: pd.DatetimeIndex

    @classmethod
    def from_rows(cls, rows: Rows, first: str, last: str, run: Issued | None) -> Self:
        """Refuse dates that lie outside the record."""
        unit = MONTH if run is None else Unit.described(run.summary["settings"])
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

    def cautions(self) -> Iterator[str]:
        """What the record lacks on these dates."""
        yield from gap_cautions(
            self.coverage, [g for g in self.coverage.gaps if g.holds(self.dates).any()]
        )
        if (share := self.coverage.open_days(self.dates).mean()) < _ALL:
            yield (
                f"the incidents cover only {share:.0%} of the days from {self.dates[0]:%Y-%m-%d} "
                f"to {self.dates[-1]:%Y-%m-%d}, so they are compared with those days' share."
            )

    def scale(self, run: Issued) -> Issued:
        """The run, with the expected counts of its hotspots and its total scaled."""
        in_cells, summary, hotspots = self._at(run.cells, run), run.summary, run.hotspots
        if np.allclose(in_cells, 1, 0, 1 - _ALL):
            return run
        overall = np.average(in_cells, weights=run.cells["expected"])
        total = _scaled(pd.DataFrame([summary["total"]]), np.array([overall])).to_dict("records")[0]
        scaled = _scaled(hotspots, self._at(hotspots, run))
        return replace(run, summary=summary | {"total": total}, hotspots=scaled)

    def _at(self, shapes: gpd.GeoDataFrame, run: Issued) -> Floats:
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
