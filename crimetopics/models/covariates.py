"""What is known of each cell besides its own incidents."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Self, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Floats, Geometries
from crimetopics.cells.base import LENGTH, Cells
from crimetopics.cells.overlay import intersections
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents.layers import LayerLike, file_and_layer, read_layer
from crimetopics.models.distance_bands import BANDS, Band, choose_bands
from crimetopics.warning_codes import Code

# A layer, or a layer and the name of a column of numbers in it.
CovariateLike: TypeAlias = LayerLike | tuple[LayerLike, str]
CovariatesLike: TypeAlias = CovariateLike | Sequence[CovariateLike] | Mapping[str, CovariateLike]

_POINTS, _LINES, _POLYGONS = 0, 1, 2
# Lines are counted in stretches of this many metres.
_STRETCH = 100.0
# A street has the lines and polygons within so many metres of it, as they seldom lie exactly on it.
_FRONTAGE = 25.0


@dataclass(frozen=True)
class Layer:
    """A user's shapes, all of one dimension, with a number for each if a column was named."""

    name: str
    shapes: gpd.GeoSeries
    dimension: int
    values: Floats | None
    _known: dict[Cells, tuple[Floats, Floats | None]] = field(
        default_factory=dict, repr=False, compare=False
    )

    @classmethod
    def read(cls, given: CovariateLike, name: str | None, position: int) -> Self:
        """Read and check a layer. Without a `name`, it takes its file's and its column's."""
        source, column = given if isinstance(given, tuple) else (given, None)
        if name is None:
            name = f"layer {position}"
            if isinstance(source, str | os.PathLike):
                file, layer = file_and_layer(source)
                name = layer or file.stem
            name += "" if column is None else f": {column}"
        table = read_layer(source, "the covariate", needs_crs=False)
        placed = shapely.get_num_coordinates(table.geometry.array) > 0
        if not placed.all():
            message = (
                f'the covariate "{name}" has no place for {np.count_nonzero(~placed):,} of its '
                f"{len(table):,} rows, which are left out."
            )
            warn(Notice(Code.UNPLACED_COVARIATE, message))
        table = table[placed]
        dimensions = np.unique(shapely.get_dimensions(table.geometry.array))
        if len(dimensions) > 1:
            raise InputError(f'the covariate "{name}" mixes points, lines or polygons. Split it.')
        values = None if column is None else _numbers(table, column, name, dimensions[0])
        return cls(name, table.geometry, int(dimensions[0]), values)

    def on(self, cells: Cells) -> Floats:
        """Each cell's value."""
        return self._measured(cells)[0]

    def distances(self, cells: Cells) -> Floats | None:
        """How far each cell's centre is from the nearest shape. Zones with values have none."""
        return self._measured(cells)[1]

    def _measured(self, cells: Cells) -> tuple[Floats, Floats | None]:
        """Two sets of cells are remembered: validation has its own."""
        self._known[cells] = (
            self._known.pop(cells) if cells in self._known else self._measure(cells)
        )
        for oldest in list(self._known)[:-2]:
            del self._known[oldest]
        return self._known[cells]

    def _measure(self, cells: Cells) -> tuple[Floats, Floats | None]:
        shapes = shapely.make_valid(self.shapes.to_crs(cells.crs).to_numpy())
        values = np.ones(len(shapes)) if self.values is None else self.values
        if self.dimension == _POLYGONS and self.values is not None:
            return self._values(shapes, values, cells), None
        tree, apart = shapely.STRtree(shapes[values > 0]), np.full(len(cells), np.inf)
        (cell, _), nearest = tree.query_nearest(shapely.points(cells.centres), max(BANDS), True)
        apart[cell] = nearest
        return self._values(shapes, values, cells), apart

    def _values(self, shapes: Geometries, values: Floats, cells: Cells) -> Floats:
        if self.dimension == _POINTS:
            points, shape = shapely.get_coordinates(shapes, return_index=True)
            return np.asarray(np.log(values[shape] @ cells.apportion(points) + 0.5))

        areas = cells.geometry
        if cells.measure is LENGTH:
            areas = shapely.buffer(areas, _FRONTAGE, quad_segs=1, cap_style="flat")
        shape, cell, sizes = intersections(shapes, areas)
        total = np.bincount(cell, sizes * values[shape], len(cells))
        if self.dimension == _LINES:
            return np.log(total / _STRETCH + 0.5)
        if self.values is None:
            return np.asarray(np.minimum(total / shapely.area(areas), 1))
        covered = np.bincount(cell, sizes, len(cells))
        typical = total.sum() / max(covered.sum(), 1)
        return np.asarray(
            np.divide(total, covered, np.full(len(cells), typical), where=covered > 0)
        )


def read_covariates(given: CovariatesLike | None) -> list[Layer]:
    """The layers of a `covariates` setting."""
    named: list[tuple[str | None, CovariateLike]]
    if isinstance(given, Mapping):
        named = list(given.items())
    elif isinstance(given, list) or (isinstance(given, tuple) and not _names_a_column(given)):
        named = [(None, one) for one in given]
    else:
        named = [] if given is None else [(None, given)]
    layers = [Layer.read(one, name, position) for position, (name, one) in enumerate(named, 1)]
    names = [layer.name for layer in layers]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f'two covariates are named "{twice[0]}". Leave one out, or rename it.')
    return layers


def check_layers(layers: Sequence[Layer], cells: Cells, grid: str | None = None) -> None:
    """Refuse a layer that cannot tell the cells apart.

    Points that name no coordinate system take `grid`, the one that the incidents were read in.
    """
    for layer in layers:
        if layer.shapes.crs is None:
            if grid is None or not CRS(grid).is_projected:
                raise InputError(
                    f'the covariate "{layer.name}" has coordinates that are not degrees. Give it '
                    "columns of longitude and latitude, or a .prj file of the same name. If the "
                    "incidents are on the same grid, name it with --crs."
                )
            layer.shapes.set_crs(grid, inplace=True)
        apart = layer.distances(cells) if cells.measure is LENGTH else None
        if not _varies(layer.on(cells)) and (apart is None or not _varies(apart.clip(max=1e4))):
            raise InputError(
                f'the covariate "{layer.name}" is the same in every cell. Check that it lies in '
                "the study area; for polygons that cover it all, name a column as FILE:COLUMN."
            )


def covariate_table(data: SpaceTimeCounts, layers: Sequence[Layer], built_in: bool) -> pd.DataFrame:
    """X[cell, covariate], standardised. A column that does not vary is left out."""
    columns = {}
    if built_in:
        measure = data.cells.measure
        columns[f"cell {measure.noun}"] = np.log(measure.charged(data.cells.size))
        for name, counts in data.auxiliary.items():
            columns[f"category: {name}"] = np.log(counts.sum(axis=0) @ data.to_cells + 0.5)
    columns |= {layer.name: layer.on(data.cells) for layer in layers}
    if data.cells.measure is LENGTH:
        for band in bands_of(data, layers):
            if band.is_clear:
                columns["{covariate}: within {within_m} m".format(**band.row)] = 1.0 * band.inside
    return pd.DataFrame(
        {name: (x - x.mean()) / x.std() for name, x in columns.items() if _varies(x)}
    )


def bands_of(data: SpaceTimeCounts, layers: Sequence[Layer]) -> list[Band]:
    """The distance within which each layer has best told these incidents' places from the rest."""
    distances = {layer.name: layer.distances(data.cells) for layer in layers}
    return choose_bands(data, {name: one for name, one in distances.items() if one is not None})


def _names_a_column(given: tuple[object, ...]) -> bool:
    """Whether this is a layer and a column, as against several layers."""
    if len(given) != 2 or not isinstance(given[1], str):
        return False
    return not file_and_layer(given[1])[0].exists()


def _varies(values: Floats) -> bool:
    return bool(np.ptp(values) > 1e-6 * np.abs(values).max())


def _numbers(table: gpd.GeoDataFrame, column: str, name: str, dimension: int) -> Floats:
    alike = [other for other in table if str(other).casefold() == column.casefold()]
    column = alike[0] if len(alike) == 1 else column
    if column not in table:
        have = ", ".join(map(str, table.columns.drop(table.active_geometry_name))) or "none"
        raise InputError(f'the covariate "{name}" has no column "{column}". Its columns: {have}.')
    values: Floats = pd.to_numeric(table[column], errors="coerce").astype(float).to_numpy()
    unusable = ~np.isfinite(values) | ((values < 0) & (dimension != _POLYGONS))
    if unusable.any():
        raise InputError(
            f'the covariate "{name}" has {unusable.sum():,} unusable values in "{column}", such as '
            f'"{table[column].iloc[unusable.argmax()]}". Give every row a number'
            f"{'' if dimension == _POLYGONS else ' of 0 or more'}, or remove those rows."
        )
    return values
