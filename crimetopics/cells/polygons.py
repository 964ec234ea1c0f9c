"""Cells from a table of polygons: a user's own, such as beats, or those of a saved forecast."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import ClassVar, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.base import AREA, Measure
from crimetopics.cells.clip import adjacency_of
from crimetopics.cells.overlay import holding, wholly_in
from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, all_repaired, project, project_shapes, repaired, utm_zone

# A gap up to this wide, in metres, comes from rounding or digitising.
_HAIRLINE = 1.0
# So does an overlap within both limits: its width in metres, and its share of the smaller polygon.
_SLIVER_WIDTH, _SLIVER_SHARE = 20.0, 0.05
# The cells' own columns, and those of a GeoPackage, which ignores case.
_RESERVED = "cell_id", AREA.size_column, "fid", "geom", "geometry"
_MOST_NAMED = 5


class Polygonal(ABC):
    """What cells that are polygons have alike, given how they locate a point."""

    @abstractmethod
    def locate(self, points: Floats) -> Ints:
        """The cell of each point, or -1."""

    @abstractmethod
    def __len__(self) -> int: ...

    def covers(self, points: Floats) -> Bools:
        """Which points lie in some cell."""
        return self.locate(points) >= 0

    def apportion(self, points: Floats) -> sparse.csr_array:
        """[point, cell]: 1 for each point's cell."""
        return wholly_in(self.locate(points), len(self))

    def apportion_in(self, shapes: Geometries, points: Floats) -> sparse.csr_array:
        """[point, shape]: 1 for the first of the shapes that holds each point."""
        return wholly_in(holding(shapes, points), len(shapes))

    def size_within(self, polygons: Geometries) -> Floats:
        """The area of each of some polygons that lie within the outline."""
        return np.asarray(shapely.area(polygons))


class PolygonLayer(Polygonal):
    """A forecast's layer of cells. A user's own polygons are `gapped` by hairlines."""

    measure: ClassVar[Measure] = AREA

    def __init__(self, layer: gpd.GeoDataFrame, *, gapped: bool = False) -> None:
        self.geometry: Geometries = layer.geometry.to_numpy()
        self.size: Floats = layer[AREA.size_column].to_numpy()
        self.crs: CRS | None = layer.crs
        self._gapped = gapped

    @classmethod
    def from_outline(cls, outline: shapely.Geometry, crs: CRS) -> Self:
        """A study area as one cell."""
        return cls(
            gpd.GeoDataFrame({AREA.size_column: [outline.area]}, geometry=[outline], crs=crs)
        )

    def __len__(self) -> int:
        return len(self.size)

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The area that the cells cover."""
        return (closed_union if self._gapped else shapely.union_all)(self.geometry)

    def locate(self, points: Floats) -> Ints:
        """The cell of each point, or -1."""
        return holding(self.geometry, points, self._gapped * _HAIRLINE / 2)


def projected(table: gpd.GeoDataFrame, crs: CRS | None) -> tuple[Geometries, CRS]:
    """Each row's repaired polygon in `crs` or else in their UTM zone, and that system."""
    if not isinstance(table, gpd.GeoDataFrame) or table.active_geometry_name is None:
        raise InputError(
            "the cells are not a GeoDataFrame with geometry. Read them with geopandas.read_file."
        )
    if not len(table):
        raise InputError("the table of cells has no rows. Give one polygon or more.")
    if table.crs is None:
        raise InputError(
            "the cells have no CRS. Keep a shapefile's .prj file beside it, or call set_crs."
        )
    shapes = all_repaired(table.geometry.to_numpy())
    if len(bare := np.flatnonzero(shapely.is_empty(shapes))):
        raise InputError(
            f"the cells have no ground in {_name_rows(table, bare)}. "
            "Remove the rows that are empty, points or lines."
        )
    zone = _zone_of(shapes, table.crs)
    target = zone if crs is None else crs
    cells = shapes if target == table.crs else project_shapes(shapes, table.crs, target)
    if len(lost := np.flatnonzero(shapely.is_empty(cells))):
        raise InputError(
            f"{target.name} cannot hold the cells in {_name_rows(table, lost)}. "
            "Remove those that lie far from the rest, or give another CRS."
        )
    return cells, target


def _zone_of(shapes: Geometries, crs: CRS) -> CRS:
    fault = InputError(
        f"the cells' coordinates are not places on Earth in their CRS, {crs.name}. "
        "Give them the CRS that they were drawn in."
    )
    try:
        degrees = project(shapely.bounds(shapes).reshape(-1, 2), crs, DEGREES)
    except ProjError as error:
        raise fault from error
    if not (np.abs(degrees) <= (360, 90)).all():
        raise fault
    return utm_zone(*np.quantile(degrees, 0.5, axis=0, method="lower"))


def neighbours(cells: Geometries) -> sparse.csr_array:
    """The 0/1 matrix of the cells that touch, at a corner too, or lie a hairline apart."""
    from libpysal.graph import Graph  # Slow to import, and other kinds of cell do not need it.

    graph = Graph.build_fuzzy_contiguity(
        gpd.GeoSeries(cells), buffer=_HAIRLINE / 2, join_style="mitre"
    )
    return adjacency_of(graph.adjacency.index.to_frame().to_numpy(np.int64), len(cells))


def check_overlaps(cells: Geometries, adjacency: sparse.csr_array, table: gpd.GeoDataFrame) -> None:
    """Refuse neighbours that overlap by more than a sliver, and name the worst pair."""
    pairs = np.column_stack(sparse.triu(adjacency).nonzero())
    overlaps = shapely.intersection(*cells[pairs].T)
    areas = shapely.area(overlaps)
    real = areas > _SLIVER_SHARE * shapely.area(cells)[pairs].min(axis=1)
    roomy = areas > np.pi * (_SLIVER_WIDTH / 2) ** 2
    real[roomy] |= ~shapely.is_empty(shapely.buffer(overlaps[roomy], -_SLIVER_WIDTH / 2))
    if real.any():
        worst = np.where(real, areas, 0).argmax()
        others = f", the worst of {real.sum():,} pairs" if real.sum() > 1 else ""
        raise InputError(
            f"the cells in {_name_rows(table, pairs[worst])} overlap by {areas[worst]:,.0f} m²"
            f"{others}. An incident can count in only one cell: remove repeated rows, keep one "
            "level of areas, or trim the overlap."
        )


def closed_union(cells: Geometries) -> shapely.Geometry:
    """The area that the cells cover, with the hairline gaps between them."""
    grown = shapely.union_all(shapely.buffer(cells, _HAIRLINE / 2, join_style="mitre"))
    return repaired(shapely.buffer(grown, -_HAIRLINE / 2, join_style="mitre"))


def attributes(table: gpd.GeoDataFrame) -> pd.DataFrame:
    """Any named index and the columns other than geometry, under names that a GIS file can hold."""
    columns = pd.DataFrame(table.select_dtypes(exclude="geometry"))
    levels = [name for name in table.index.names if name is not None and name not in columns]
    columns = columns.reset_index(levels).reset_index(drop=True)
    given = [str(name) for name in columns]
    taken, spoken_for = set(_RESERVED), {name.lower() for name in given}
    names = []
    for original in given:
        name = original
        while name.lower() in taken or (name != original and name.lower() in spoken_for):
            name += "_"
        taken.add(name.lower())
        names.append(name)
    return columns.set_axis(names, axis="columns")


def _name_rows(table: gpd.GeoDataFrame, rows: Ints) -> str:
    """Such as "rows 3 (name=Soho) and 7 (name=Bank)", counted from 0 like `cell_id`."""
    columns = attributes(table)
    # Text makes a better label than numbers, which may be measurements.
    labels = sorted(
        (name for name in columns if columns[name].dropna().astype(str).nunique() == len(table)),
        key=lambda name: pd.api.types.is_numeric_dtype(columns[name]),
    )
    names = [
        f"{row} ({labels[0]}={columns[labels[0]].iloc[row]})" if labels else str(row)
        for row in rows[:_MOST_NAMED]
    ]
    if len(rows) > _MOST_NAMED:
        names.append(f"{len(rows) - _MOST_NAMED:,} more")
    return f"rows {', '.join(names[:-1])} and {names[-1]}" if names[1:] else f"row {names[0]}"
