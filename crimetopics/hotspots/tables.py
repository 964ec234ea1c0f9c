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
from crimetopics.errors import Caution, InputError, some
from crimetopics.hotspots.profiles import RecordedIncidents
from crimetopics.hotspots.select import CellPieces
from crimetopics.models.prediction import Expectation, interval_90

_FEW_CELLS, _FEW_INCIDENTS = 10, 30
# With fewer, chance alone moves a district's whole count by a third or more (1/√n), and its record
# says still less of where in it the next incident will be.
_LEAST_INCIDENTS = 10


def served_districts(ground: CellPieces, history: SpaceTimeCounts) -> Bools:
    """Which districts have had enough incidents to get hotspots. An undivided area always has."""
    served = incidents_by_district(ground, history) >= _LEAST_INCIDENTS
    if ground.budget.districts is not None and not served.any():
        raise InputError(
            f"no district of {ground.budget.source} has had {_LEAST_INCIDENTS} "
            "incidents, which is the least that hotspots are drawn from. Check that --areas has "
            "the districts of the same place, or leave it out, or give more data."
        )
    return served | (ground.budget.districts is None)


def incidents_by_district(ground: CellPieces, history: SpaceTimeCounts) -> Ints:
    """Each district's chosen incidents so far."""
    if ground.budget.districts is None:
        return np.array([history.totals.sum()])
    district, size = holding(ground.districts, history.places), len(ground.districts)
    return np.bincount(district + 1, history.own.sum(axis=0), size + 1)[1:].astype(np.int64)


@dataclass(frozen=True)
class HotspotTables:
    """A budget, spent on an expectation."""

    ground: CellPieces
    history: SpaceTimeCounts
    expectation: Expectation
    changes: Trends

    @cached_property
    def served(self) -> Bools:
        """Which districts get hotspots: those with enough incidents."""
        return served_districts(self.ground, self.history)

    @cached_property
    def groups(self) -> list[Ints]:
        """The pieces of each hotspot, by district and then rank."""
        ground, values = self.ground, self.ground.spread(self.expectation.ranked)
        groups = ground.choose(self.expectation.ranked, self.served)
        return sorted(groups, key=lambda group: (ground.district[group[0]], -values[group].sum()))

    @cached_property
    def shapes(self) -> Geometries:
        """Each hotspot's outline."""
        return np.array([self.ground.outline_of(group) for group in self.groups], object)

    @cached_property
    def evidence(self) -> RecordedIncidents:
        """What was recorded in the hotspots."""
        return RecordedIncidents.within(self.shapes, self.history)

    @cached_property
    def flagged(self) -> Floats:
        """How much of each cell is flagged."""
        return np.asarray(self.ground.totals(self.groups, len(self.history.mesh)).sum(axis=1))

    def probability(self) -> Floats:
        """The share of draws in which some of each cell is flagged."""
        draws, times = self.expectation.ranked_draws, np.zeros(len(self.history.mesh))
        for draw in draws:
            times[self.ground.cell[self.ground.flagged(draw, self.served, quick=True)]] += 1
        return times / len(draws)

    def hotspots(self, dates: dict[str, str]) -> gpd.GeoDataFrame:
        """A row for each hotspot."""
        ground, expectation, mesh = self.ground, self.expectation, self.history.mesh
        sums, district = ground.totals(self.groups, len(mesh)), self._district_of_hotspots
        areas, expected = mesh.size @ sums, expectation.expected @ sums
        lower, upper = interval_90(expectation.draws @ sums)
        columns = {
            "rank": pd.Series(district).groupby(district).cumcount() + 1,
            **self._whereabouts(district, self.evidence),
            "cells": np.bincount(sums.indices, minlength=len(self.groups)),
            "area_m2": areas,
            **dates,
            "expected": expected,
            "lower_90": lower,
            "upper_90": upper,
            "expected_per_km2": expected / areas * 1e6,
            **({} if expectation.harm is None else expectation.harm.columns(sums)),
            **self.evidence.columns(),
            "trend": [self._trend(ground.cell[group]) for group in self.groups],
        }
        return gpd.GeoDataFrame(columns, geometry=self.shapes, crs=mesh.crs)

    def districts(self) -> gpd.GeoDataFrame | None:
        """A row for each district."""
        ground, mesh, harm = self.ground, self.history.mesh, self.expectation.harm
        if ground.budget.districts is None:
            return None
        size, district = len(ground.districts), self._district_of_hotspots
        whole, flagged = (
            ground.totals(groups, len(mesh)) for groups in (ground.members, self.groups)
        )
        values = {"area_m2": mesh.size, "expected": self.expectation.expected}
        values |= {} if harm is None else {"harm": harm.expected}
        found = np.bincount(district, minlength=size)
        reasons = {
            "": found > 0,
            "no incidents": self._incidents == 0,
            f"fewer than {_LEAST_INCIDENTS} incidents": ~self.served,
        }
        columns = {
            "district": ground.budget.districts.index,
            "incidents": self._incidents,
            **{name: one @ whole for name, one in values.items()},
            "hotspots": found,
            **{
                f"hotspot_{name}": np.bincount(district, one @ flagged, size)
                for name, one in values.items()
            },
            "why_none": np.select([*reasons.values()], [*reasons], "no patrol area fits"),
        }
        return gpd.GeoDataFrame(columns, geometry=ground.districts, crs=mesh.crs)

    def district_of_cells(self) -> "pd.Series[str] | None":
        """The district that holds most of each cell."""
        if (districts := self.ground.budget.districts) is None:
            return None
        order = np.argsort(self.ground.share, kind="stable")
        number = np.full(len(self.history.mesh), -1)
        number[self.ground.cell[order]] = self.ground.district[order]
        return _named(districts.index, number)

    def changed_places(self) -> gpd.GeoDataFrame:
        """A row for each rising or cooling place."""
        mesh, groups, table = self.history.mesh, self.changes.groups, self.changes.table
        shapes = np.array([shapely.union_all(mesh.polygons[cells]) for cells in groups], object)
        middles = shapely.get_coordinates(shapely.point_on_surface(shapes))
        columns = {
            "trend": table["trend"],
            **self._whereabouts(
                holding(self.ground.districts, middles),
                RecordedIncidents.within(shapes, self.history),
            ),
            "cells": np.array([len(cells) for cells in groups], np.int64),
            "area_m2": shapely.area(shapes),
            **{name: table[name] for name in table.columns.drop("trend")},
            "flagged": np.array([self.flagged[cells].any() for cells in groups], bool),
        }
        return gpd.GeoDataFrame(columns, geometry=shapes, crs=mesh.crs)

    def cautions(self) -> Iterator[str]:
        """Districts that got less than the budget, or a budget too small to mean much."""
        budget, size = self.ground.budget, len(self.ground.districts)
        names = pd.Index(["the study area"]) if budget.districts is None else budget.districts.index
        found = np.bincount(self._district_of_hotspots, minlength=size)
        check = "Check that the data covers every district."
        if (empty := ~self.served & (self._incidents == 0)).any():
            where = some([*names[empty]])
            yield _caution(
                f"no incident to forecast from lies in {where}, so no hotspot does either.", check
            )
        if (scant := ~self.served & ~empty).any():
            yield _caution(
                f"fewer than {_LEAST_INCIDENTS} incidents lie in {some([*names[scant]])}, too few "
                "to draw a hotspot from.",
                check,
            )
        if size > 1 and (thin := self.served & (self._incidents < _FEW_INCIDENTS)).any():
            yield _caution(
                f"fewer than {_FEW_INCIDENTS} incidents lie in {some([*names[thin]])}, so the "
                "hotspots there mean little.",
                check,
            )
        if budget.top and (short := self.served & (found < budget.top)).any():
            yield _caution(
                f"fewer than {budget.top} patrol areas of {budget.size[0]:g} to {budget.size[1]:g} "
                f"km² fit in {some([*names[short]])}.",
                "Change --patrol-size, or use smaller cells.",
            )
        if budget.top and (missed := self._too_large()).any():
            yield _caution(
                f"{missed.sum():,} of the cells are larger than a patrol area may be "
                f"({budget.size[1]:g} km²), so they were passed over, though they are denser than "
                "some that were flagged.",
                "Raise --patrol-size, or use smaller cells.",
            )
        if not budget.top and (count := np.count_nonzero(self.flagged)) < _FEW_CELLS:
            flagged = (
                f"flagged at a coverage of {100 * budget.coverage:g}%, so chance decides much of "
                "the map."
            )
            # An export may share this beside other cells than these, so it is shared uncounted.
            yield Caution(
                f"only {count} of the {len(self.flagged):,} cells {'is' if count == 1 else 'are'} "
                f"{flagged} Raise --coverage, or use smaller cells.",
                f"few cells are {flagged}",
            )

    def _too_large(self) -> Bools:
        """The pieces that would beat one of their district's patrol areas, if only they fitted."""
        ground, weakest = self.ground, np.full(len(self.ground.districts), np.inf)
        areas, values = ground.pieces.size, ground.spread(self.expectation.ranked)
        densities = [values[group].sum() / areas[group].sum() for group in self.groups]
        np.minimum.at(weakest, self._district_of_hotspots, densities)
        return (areas > ground.budget.size[1] * 1e6) & (values / areas > weakest[ground.district])

    @cached_property
    def _incidents(self) -> Ints:
        return incidents_by_district(self.ground, self.history)

    @property
    def _district_of_hotspots(self) -> Ints:
        return self.ground.district[[group[0] for group in self.groups]]

    def _whereabouts(self, district: Ints, evidence: RecordedIncidents) -> dict[str, object]:
        districts, names = self.ground.budget.districts, evidence.names()
        found = {} if districts is None else {"district": _named(districts.index, district)}
        return {**found, **({} if names is None else {"name": pd.Series(names, dtype=str)})}

    @cached_property
    def _direction(self) -> Floats:
        """1 for a cell in a rising place, and −1 in a cooling one."""
        direction = np.zeros(len(self.history.mesh))
        for cells, trend in zip(self.changes.groups, self.changes.table["trend"], strict=True):
            direction[cells] = 1 if trend == "rising" else -1
        return direction

    def _trend(self, cells: Ints) -> str:
        """That of the places which hold most of the hotspot's expected incidents."""
        lean = np.average(self._direction[cells], weights=self.expectation.expected[cells])
        return "rising" if lean > 0.5 else "cooling" if lean < -0.5 else ""


def _caution(finding: str, remedy: str) -> Caution:
    """Whoever a forecast is shared with is told the finding alone."""
    return Caution(f"{finding} {remedy}", finding)


def _named(names: "pd.Index[str]", numbers: Ints) -> "pd.Series[str]":
    return pd.Series(pd.Categorical.from_codes(numbers, names)).astype("string")
