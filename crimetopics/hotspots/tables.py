"""The tables of hotspots, districts, and rising and cooling places."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.analysis.trends import Trends
from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.overlay import holding
from crimetopics.cells.streets import StreetNetwork
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import Notice, some
from crimetopics.hotspots.profiles import RecordedIncidents
from crimetopics.hotspots.select import CellPieces, Support
from crimetopics.hotspots.streets import MOST_STREETS, STREETS, describe_runs
from crimetopics.hotspots.support import (
    LEAST_INCIDENTS,
    incidents_by_district,
    support_of,
    unsupported,
)
from crimetopics.models.intervals import interval_90, summed
from crimetopics.models.prediction import Prediction
from crimetopics.summaries.forecast import ForecastDates
from crimetopics.warning_codes import Code

_FEW_CELLS, _FEW_INCIDENTS = 10, 30


@dataclass(frozen=True)
class HotspotTables:
    """A budget, spent on a prediction. That of a shareable copy is `pooled`."""

    pieces: CellPieces
    data: SpaceTimeCounts
    prediction: Prediction
    trends: Trends
    pooled: bool = False
    # A trial chooses its own `groups`.
    chosen: list[Ints] | None = None

    @cached_property
    def support(self) -> Support:
        """Where hotspots may lie. Those of a shareable copy must not show where an incident did."""
        found = support_of(self.pieces, self.data)
        return Support(found.served) if self.pooled else found

    @property
    def served(self) -> Bools:
        """Which districts get hotspots: those with enough incidents."""
        return self.support.served

    @cached_property
    def groups(self) -> list[Ints]:
        """The pieces of each hotspot, by district and then rank."""
        return self.chosen or self.pieces.choose(self.prediction.ranked, self.support)

    @cached_property
    def shapes(self) -> Geometries:
        """Each hotspot's shape."""
        return self.pieces.shapes(self.groups)

    @cached_property
    def evidence(self) -> RecordedIncidents:
        """What was recorded in the hotspots."""
        return RecordedIncidents.from_shapes(self.shapes, self.data)

    @cached_property
    def flagged(self) -> Floats:
        """How much of each cell is flagged."""
        return np.asarray(self.pieces.totals(self.groups).sum(axis=1))

    def probability(self) -> Floats:
        """The share of draws in which some of each cell is flagged."""
        draws, times = self.prediction.ranked_draws, np.zeros(len(self.pieces.cells))
        for draw in draws:
            times[self.pieces.cell[self.pieces.flagged(draw, self.support, quick=True)]] += 1
        return times / len(draws)

    def hotspot_table(self, dates: ForecastDates) -> gpd.GeoDataFrame:
        """A row for each hotspot."""
        pieces, prediction, cells = self.pieces, self.prediction, self.pieces.cells
        sums, district = pieces.totals(self.groups), self._district_of_hotspots
        sizes, expected = cells.size @ sums, prediction.expected @ sums
        lower, upper = interval_90(summed(prediction.draws, sums))
        columns = {
            "rank": pd.Series(district).groupby(district).cumcount() + 1,
            **self._whereabouts(district, self.evidence, [pieces.cell[one] for one in self.groups]),
            "cells": np.bincount(sums.indices, minlength=len(self.groups)),
            cells.measure.size_column: sizes,
            **dates,
            "expected": expected,
            "lower_90": lower,
            "upper_90": upper,
            cells.measure.density_column: expected / sizes * cells.measure.scale,
            **({} if prediction.harm is None else prediction.harm.columns(sums)),
            **self.evidence.columns(),
            "trend": [self._trend(pieces.cell[group]) for group in self.groups],
        }
        return gpd.GeoDataFrame(columns, geometry=self.shapes, crs=cells.crs)

    def district_table(self) -> gpd.GeoDataFrame | None:
        """A row for each district."""
        pieces, cells, harm = self.pieces, self.pieces.cells, self.prediction.harm
        if pieces.budget.districts is None:
            return None
        size, district = len(pieces.districts), self._district_of_hotspots
        whole, flagged = (pieces.totals(groups) for groups in (pieces.members, self.groups))
        values = {cells.measure.size_column: cells.size, "expected": self.prediction.expected}
        values |= {} if harm is None else {"harm": harm.expected}
        found = np.bincount(district, minlength=size)
        reasons = {
            "": found > 0,
            "no incidents": self._incidents == 0,
            f"fewer than {LEAST_INCIDENTS} incidents": ~self.served,
            "too few recent incidents in any one place": self._unsupported,
            "greater need elsewhere": np.full(size, pieces.budget.settings.by_need),
        }
        columns = {
            "district": pieces.budget.districts.index,
            "incidents": self._incidents,
            **{name: one @ whole for name, one in values.items()},
            "hotspots": found,
            **{
                f"hotspot_{name}": np.bincount(district, one @ flagged, size)
                for name, one in values.items()
            },
            "why_none": np.select(
                [*reasons.values()], [*reasons], f"no {pieces.budget.patrol} fits"
            ),
        }
        return gpd.GeoDataFrame(columns, geometry=pieces.districts, crs=cells.crs)

    def district_of_cells(self) -> "pd.Series[str] | None":
        """The district that holds most of each cell."""
        if (districts := self.pieces.budget.districts) is None:
            return None
        return _named(districts.index, self.pieces.district_of_cells())

    def trend_table(self) -> gpd.GeoDataFrame:
        """A row for each rising or cooling place."""
        cells, groups, table = self.pieces.cells, self.trends.groups, self.trends.table
        shapes = np.array([cells.join(group) for group in groups], object)
        middles = shapely.get_coordinates(shapely.point_on_surface(shapes))
        columns = {
            "trend": table["trend"],
            **self._whereabouts(
                holding(self.pieces.districts, middles),
                RecordedIncidents.from_shapes(shapes, self.data),
                groups,
            ),
            "cells": np.array([len(group) for group in groups], np.int64),
            cells.measure.size_column: cells.measure.size_of(shapes),
            **{name: table[name] for name in table.columns.drop("trend")},
            "flagged": np.array([self.flagged[group].any() for group in groups], bool),
        }
        return gpd.GeoDataFrame(columns, geometry=shapes, crs=cells.crs)

    def notices(self) -> Iterator[Notice]:
        """Districts that got less than the budget, or a budget too small to mean much."""
        budget, size = self.pieces.budget, len(self.pieces.districts)
        names = pd.Index(["the study area"]) if budget.districts is None else budget.districts.index
        unit = self.pieces.cells.measure.unit
        check = "Check that the data covers every district."
        if (empty := ~self.served & (self._incidents == 0)).any():
            where = some([*names[empty]])
            yield _notice(
                Code.EMPTY_DISTRICT,
                f"no incident to forecast from lies in {where}, so no hotspot does either.",
                check,
            )
        if (scant := ~self.served & ~empty).any():
            yield _notice(
                Code.EMPTY_DISTRICT,
                f"fewer than {LEAST_INCIDENTS} incidents lie in {some([*names[scant]])}, too few "
                "to draw a hotspot from.",
                check,
            )
        if size > 1 and (thin := self.served & (self._incidents < _FEW_INCIDENTS)).any():
            yield _notice(
                Code.THIN_DISTRICT,
                f"fewer than {_FEW_INCIDENTS} incidents lie in {some([*names[thin]])}, so the "
                "hotspots there mean little.",
                check,
            )
        yield from self._shortfalls(names)
        if budget.top and (missed := self._too_large()).any():
            yield _notice(
                Code.OVERSIZED_CELLS,
                f"{missed.sum():,} of the cells are larger than a {budget.patrol} may be "
                f"({budget.size[1]:g} {unit}), so they were passed over, though they are denser "
                "than some that were flagged.",
                "Raise --patrol-size, or use smaller cells.",
            )
        if not budget.top and (count := np.count_nonzero(self.flagged)) < _FEW_CELLS:
            flagged = (
                f"flagged at a coverage of {100 * budget.coverage:g}%, so chance decides much of "
                "the map."
            )
            # An export may share this beside other cells than these, so it is shared uncounted.
            yield Notice(
                Code.FEW_FLAGGED_CELLS,
                f"only {count} of the {len(self.flagged):,} cells {'is' if count == 1 else 'are'} "
                f"{flagged} Raise --coverage, or use smaller cells.",
                f"few cells are {flagged}",
            )

    def _shortfalls(self, names: "pd.Index[str]") -> Iterator[Notice]:
        """Where the budget could not be spent, for want of incidents or of room."""
        budget, lacking = self.pieces.budget, self._unsupported
        found = np.bincount(self._district_of_hotspots, minlength=len(names))
        short = self.served & (found < (budget.top or 0))
        if budget.settings.by_need:
            names, lacking = pd.Index(["the districts"]), np.array([lacking.any()])
            short = found.sum(keepdims=True) < (budget.top or 0)
        if lacking.any():
            # It tells of small counts, so it is not shared.
            yield Notice(
                Code.UNSUPPORTED_PLACES,
                f"less is flagged in {some([*names[lacking]])} than was asked for, because no "
                f"other {budget.patrol if budget.top else 'place'} there has had "
                f"{budget.least_support}. Pool more categories, "
                f"{'give --by-need, ' * (len(names) > 1)}or flag less.",
            )
        if (short := short & ~lacking).any():
            yield _notice(
                Code.FEW_PATROL_AREAS,
                f"fewer than {budget.top} {budget.patrol}s of {budget.size[0]:g} to "
                f"{budget.size[1]:g} {budget.measure.unit} fit in {some([*names[short]])}.",
                "Change --patrol-size, or use smaller cells.",
            )

    @cached_property
    def _unsupported(self) -> Bools:
        return unsupported(self.pieces, self.groups, self.prediction.ranked, self.support)

    def _too_large(self) -> Bools:
        """The pieces that would beat one of their district's patrol areas, if only they fitted."""
        pieces, weakest = self.pieces, np.full(len(self.pieces.districts), np.inf)
        sizes, values = pieces.parts.size, pieces.spread(self.prediction.ranked)
        densities = [values[group].sum() / sizes[group].sum() for group in self.groups]
        np.minimum.at(weakest, self._district_of_hotspots, densities)
        most = pieces.budget.size[1] * pieces.cells.measure.scale
        return (sizes > most) & (values / sizes > weakest[pieces.district])

    @cached_property
    def _incidents(self) -> Ints:
        return incidents_by_district(self.pieces, self.data)

    @property
    def _district_of_hotspots(self) -> Ints:
        return self.pieces.district[[group[0] for group in self.groups]]

    def _whereabouts(
        self, district: Ints, evidence: RecordedIncidents, groups: list[Ints]
    ) -> dict[str, object]:
        """The district, name and streets of some `groups` of cells, as far as they are known."""
        districts, cells = self.pieces.budget.districts, self.pieces.cells
        found = {} if districts is None else {"district": _named(districts.index, district)}
        texts = {
            "name": evidence.names(),
            STREETS: describe_runs(cells, groups)
            if isinstance(cells, StreetNetwork)
            else evidence.streets(MOST_STREETS),
        }
        known = {name: pd.Series(one, dtype=str) for name, one in texts.items() if one is not None}
        return {**found, **known}

    @cached_property
    def _direction(self) -> Floats:
        """1 for a cell in a rising place, and −1 in a cooling one."""
        direction = np.zeros(len(self.pieces.cells))
        for cells, trend in zip(self.trends.groups, self.trends.table["trend"], strict=True):
            direction[cells] = 1 if trend == "rising" else -1
        return direction

    def _trend(self, cells: Ints) -> str:
        """That of the places which hold most of the hotspot's expected incidents."""
        lean = np.average(self._direction[cells], weights=self.prediction.expected[cells])
        return "rising" if lean > 0.5 else "cooling" if lean < -0.5 else ""


def _notice(code: Code, finding: str, remedy: str) -> Notice:
    """Whoever a forecast is shared with is told the finding alone."""
    return Notice(code, f"{finding} {remedy}", finding)


def _named(names: "pd.Index[str]", numbers: Ints) -> "pd.Series[str]":
    return pd.Series(pd.Categorical.from_codes(numbers, names)).astype("string")
