"""Who lives in the hotspots, from a population layer that never enters the model."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Geometries
from crimetopics.cells.base import AREA, measure_of
from crimetopics.cells.overlay import area_shares
from crimetopics.errors import InputError, Notice, warn
from crimetopics.geometry import all_repaired, project_shapes
from crimetopics.incidents.layers import LayerLike, file_and_layer, layer_label, read_layer
from crimetopics.warning_codes import Code

_EVERYONE = "All residents"

_ROLE = "the population layer"
_NO_COUNT = re.compile(
    r"%|\b(f?id|(object|geo|g|o)id|index|code|cd|fips|\w+fp|tract\w*|zip|year|x|y|lat|"
    r"latitude|lon|long|longitude|easting|northing|area|aland|awater|hectares?|ha|acres|km|sqkm|"
    r"leng|length|perimeter|\w*dens(ity)?|popden|pct|perc|percent\w*|prop|share|rate|ratio|rank|"
    r"score|decile|mean|median|avg?|average|income|hholds|households|dwellings)\b"
)
_TOTAL = re.compile(
    r"((all|tot|total|usual|ages|res|residents?|pop|population|persons|people|count) ?)+"
)
# Published counts are rounded or perturbed, so groups seldom add up exactly.
_SLACK = 0.02
_LEAST_COVER = 0.9
# A street's residents are those within so many metres of it.
BESIDE_STREET = 50


@dataclass(frozen=True)
class Population:
    """Polygons or points, and for each the `counts` of everyone and then of each group."""

    label: str
    shapes: gpd.GeoSeries
    counts: pd.DataFrame

    @classmethod
    def read(cls, layer: LayerLike, columns: str | Sequence[str] | None = None) -> Self:
        """Read and check a layer, or "FILE:COLUMN,COLUMN".

        By default the groups are the columns that look like counts. A column of totals gives the
        number of all residents. Without one, the groups are taken to add up to it.
        """
        if isinstance(layer, str) and columns is None:
            file, _, named = layer.rpartition(":")
            if file and file_and_layer(file)[0].is_file():
                layer, columns = file, named
        label, table = layer_label(layer, _ROLE), read_layer(layer, _ROLE)
        values = pd.DataFrame(table.select_dtypes(exclude="geometry")).rename(columns=str)
        likely = _likely_counts(values)
        groups = likely if columns is None else _named(columns, values, label)
        if not groups:
            raise InputError(
                f"{label} has no column that looks like a count of people. Name the columns as "
                f"FILE:COLUMN,COLUMN. It has: {', '.join(values.columns) or 'none'}."
            )
        counts = pd.DataFrame({name: _counts(values[name], label) for name in groups})
        known = values[likely].drop(columns=groups, errors="ignore").astype(float)
        everyone = _total(counts, known.dropna(axis="columns"))
        counts = counts.drop(columns=[everyone.name, _EVERYONE], errors="ignore")
        counts.insert(0, _EVERYONE, everyone)
        if not everyone.any():
            raise InputError(f"{label} counts nobody in {', '.join(groups)}. Name other columns.")
        lived_in = counts.any(axis="columns").to_numpy()
        shapes = _shapes(table.geometry, lived_in, label)
        return cls(label, shapes, counts)

    def check(self, outline: shapely.Geometry, crs: CRS) -> None:
        """Refuse a layer that has nobody in the study area."""
        self._within(self._projected(crs), outline)

    def compare(
        self,
        hotspots: Geometries | gpd.GeoSeries,
        outline: shapely.Geometry,
        crs: CRS,
        warnings: list[Notice] | None = None,
    ) -> pd.DataFrame:
        """Each group's share of the hotspots' residents, beside its share of the study area's.

        The shapes are in `crs`. A polygon's residents are spread evenly over it. The first row is
        everyone. A share of nobody is NaN.
        """
        if measure_of(np.asarray(hotspots)) is not AREA:
            hotspots = shapely.buffer(np.asarray(hotspots), BESIDE_STREET)
        shapes, counts = self._projected(crs), self.counts.to_numpy()
        inside = self._within(shapes, outline)
        flagged_area = shapely.intersection(shapely.union_all(np.asarray(hotspots)), outline)
        residents, flagged = inside @ counts, _shares(shapes, flagged_area) @ counts
        if 0 < (cover := inside @ shapely.area(shapes) / outline.area) < _LEAST_COVER:
            rest = "Whoever lives in the rest is left out of the comparison of residents."
            notice = Notice(
                Code.PARTIAL_POPULATION,
                f"{_ROLE} covers only {cover:.0%} of the study area. {rest}",
                f"{_ROLE} covers only part of the study area. {rest}",
            )
            warn(notice, warnings)
        table = pd.DataFrame(
            {"group": self.counts.columns, "residents": residents, "flagged_residents": flagged}
        )
        table["share_overall"] = table["residents"] / residents[0]
        table["share_of_flagged"] = table["flagged_residents"] / (flagged[0] or np.nan)
        return table.assign(ratio=table["share_of_flagged"] / table["share_overall"])

    def _projected(self, crs: CRS) -> Geometries:
        if _are_points(self.shapes.to_numpy()):
            return np.asarray(self.shapes.to_crs(crs))
        return project_shapes(self.shapes.to_numpy(), self.shapes.crs, crs)

    def _within(self, shapes: Geometries, outline: shapely.Geometry) -> Floats:
        inside = _shares(shapes, outline)
        if not inside @ self.counts[_EVERYONE].to_numpy() > 0:
            raise InputError(
                f"{self.label} has no residents in the study area. "
                "Check that it is of the same place, and that its CRS is right."
            )
        return inside


def _are_points(shapes: Geometries) -> bool:
    return bool(shapely.get_dimensions(shapes).max() == 0)


def _shares(shapes: Geometries, area: shapely.Geometry) -> Floats:
    """How much of each shape lies in the area."""
    if _are_points(shapes):
        found = shapely.STRtree(shapes).query(area, "intersects")
        return np.bincount(found, minlength=len(shapes)).astype(float)
    return np.asarray(area_shares(shapes, shapely.get_parts(area)).sum(axis=0))


def _shapes(given: gpd.GeoSeries, lived_in: Bools, label: str) -> gpd.GeoSeries:
    shapes = given.to_numpy()
    shapes = shapely.centroid(shapes) if _are_points(shapes) else all_repaired(shapes)
    if lost := np.count_nonzero(lived_in & (shapely.get_num_coordinates(shapes) == 0)):
        raise InputError(
            f"{label} has {lost:,} rows with residents but no usable shape. "
            "Give polygons alone or points alone, and remove rows without a shape."
        )
    return gpd.GeoSeries(shapes, crs=given.crs)


def _words(name: str) -> str:
    """Such as "shape area" for Shape_Area, and "total pop" for TotalPop2021."""
    return " ".join(re.findall(r"[^\W\d_]+|%", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))).lower()


def _likely_counts(values: pd.DataFrame) -> list[str]:
    numbers = values.select_dtypes("number").dropna(axis="columns", how="all")
    names = [str(name) for name in numbers if not _NO_COUNT.search(_words(str(name)))]
    # Beside whole numbers, fractions are rates. Alone, they are a model's estimates of counts.
    return [name for name in names if (numbers[name].dropna() % 1 == 0).all()] or names


def _named(columns: str | Sequence[str], values: pd.DataFrame, label: str) -> list[str]:
    if isinstance(columns, str):
        columns = [columns] if columns in values else columns.split(",")
    by_spelling = {name.casefold(): name for name in values.columns}
    names = [
        name if name in values else by_spelling.get(name.strip().casefold(), name)
        for name in columns
    ]
    if unknown := [name for name in names if name not in values]:
        raise InputError(
            f'{label} has no column "{unknown[0]}". It has: {", ".join(values.columns) or "none"}.'
        )
    return list(dict.fromkeys(names))


def _counts(column: pd.Series, label: str) -> pd.Series:
    counts = pd.to_numeric(column, errors="coerce").astype(float)
    if (unusable := ~np.isfinite(counts) | (counts < 0)).any():
        raise InputError(
            f'{label} has {unusable.sum():,} values in "{column.name}" that are not counts, such '
            f'as "{column[unusable].iloc[0]}". Give every row a number of 0 or more, or name the '
            "columns to use as FILE:COLUMN,COLUMN."
        )
    return counts


def _total(groups: pd.DataFrame, others: pd.DataFrame) -> pd.Series:
    """A column that no group exceeds, if it is named as a total or is the groups' sum."""
    columns, largest = pd.concat([groups, others], axis="columns"), groups.max(axis="columns")
    for name in columns.sum().sort_values(ascending=False, kind="stable").index:
        column, rest = columns[name], groups.drop(columns=name, errors="ignore")
        gap = (rest.sum(axis="columns") - column).abs().sum()
        is_sum = rest.shape[1] > 1 and gap <= _SLACK * column.sum()
        if (is_sum or _TOTAL.fullmatch(_words(name))) and (column >= largest).mean() > 1 - _SLACK:
            return pd.Series(column)
    return groups.sum(axis="columns")
