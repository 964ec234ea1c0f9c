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
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError, Notice, some
from crimetopics.hotspots.profiles import RecordedIncidents
from crimetopics.hotspots.select import CellPieces
from crimetopics.models.prediction import Prediction, interval_90
from crimetopics.summaries import ForecastDates
from crimetopics.warning_codes import Code

_FEW_CELLS, _FEW_INCIDENTS = 10, 30
# With fewer, chance alone moves a district's whole count by a third or more (1/√n), and its record
# says still less of where in it the next incident will be.
_LEAST_INCIDENTS = 10


@dataclass(frozen=True)
class HotspotTables:
    """A budget, spent on a prediction."""

    pieces: CellPieces
    data: SpaceTimeCounts
    prediction: Prediction
    trends: Trends

    @cached_property
    def served(self) -> Bools:
        """Which districts get hotspots: those with enough incidents."""
        return served_districts(self.pieces, self.data)

    @cached_property
    def groups(self) -> list[Ints]:
        """The pieces of each hotspot, by district and then rank."""
        return self.pieces.choose(self.prediction.ranked, self.served)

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
            times[self.pieces.cell[self.pieces.flagged(draw, self.served, quick=True)]] += 1
        return times / len(draws)

    def hotspot_table(self, dates: ForecastDates) -> gpd.GeoDataFrame:
        """A row for each hotspot."""
        pieces, prediction, cells = self.pieces, self.prediction, self.pieces.cells
        sums, district = pieces.totals(self.groups), self._district_of_hotspots
        sizes, expected = cells.size @ sums, prediction.expected @ sums
        lower, upper = interval_90(prediction.draws @ sums)
        columns = {
            "rank": pd.Series(district).groupby(district).cumcount() + 1,
            **self._whereabouts(district, self.evidence),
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
            f"fewer than {_LEAST_INCIDENTS} incidents": ~self.served,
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
            "why_none": np.select([*reasons.values()], [*reasons], "no patrol area fits"),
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
        found = np.bincount(self._district_of_hotspots, minlength=size)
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
                f"fewer than {_LEAST_INCIDENTS} incidents lie in {some([*names[scant]])}, too few "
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
        if budget.top and (short := self.served & (found < budget.top)).any():
            yield _notice(
                Code.FEW_PATROL_AREAS,
                f"fewer than {budget.top} patrol areas of {budget.size[0]:g} to {budget.size[1]:g} "
                f"{unit} fit in {some([*names[short]])}.",
                "Change --patrol-size, or use smaller cells.",
            )
        if budget.top and (missed := self._too_large()).any():
            yield _notice(
                Code.OVERSIZED_CELLS,
                f"{missed.sum():,} of the cells are larger than a patrol area may be "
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
        return _incidents_by_district(self.pieces, self.data)

    @property
    def _district_of_hotspots(self) -> Ints:
        return self.pieces.district[[group[0] for group in self.groups]]

    def _whereabouts(self, district: Ints, evidence: RecordedIncidents) -> dict[str, object]:
        districts, names = self.pieces.budget.districts, evidence.names()
        found = {} if districts is None else {"district": _named(districts.index, district)}
        return {**found, **({} if names is None else {"name": pd.Series(names, dtype=str)})}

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


def served_districts(pieces: CellPieces, data: SpaceTimeCounts) -> Bools:
    """Which districts have had enough incidents to get hotspots. An undivided area always has."""
    served = _incidents_by_district(pieces, data) >= _LEAST_INCIDENTS
    if pieces.budget.districts is not None and not served.any():
        raise InputError(
            f"no district of {pieces.budget.source} has had {_LEAST_INCIDENTS} "
            "incidents, which is the least that hotspots are drawn from. Check that --areas has "
            "the districts of the same place, or leave it out, or give more data."
        )
    return served | (pieces.budget.districts is None)


def _incidents_by_district(pieces: CellPieces, data: SpaceTimeCounts) -> Ints:
    """Each district's chosen incidents so far."""
    if pieces.budget.districts is None:
        return np.array([data.totals.sum()])
    district, size = holding(pieces.districts, data.places), len(pieces.districts)
    return np.bincount(district + 1, data.target.sum(axis=0), size + 1)[1:].astype(np.int64)


def _notice(code: Code, finding: str, remedy: str) -> Notice:
    """Whoever a forecast is shared with is told the finding alone."""
    return Notice(code, f"{finding} {remedy}", finding)


def _named(names: "pd.Index[str]", numbers: Ints) -> "pd.Series[str]":
    return pd.Series(pd.Categorical.from_codes(numbers, names)).astype("string")
