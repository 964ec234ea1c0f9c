"""The kinds of cell, by the name that `--cells`, summaries and stored models give them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import geopandas as gpd
import shapely

from crimetopics.cells.base import CellLayer, Cells
from crimetopics.cells.grid import build_grid, build_hexagons
from crimetopics.cells.mesh import Mesh, read_mesh
from crimetopics.cells.polygons import PolygonLayer
from crimetopics.io.archive import Stored


@dataclass(frozen=True)
class CellKind:
    """How to make cells of one kind. A kind that cannot be `read` is built for the study area.

    Attributes:
        cells: Their class.
        restore: Make them from what their `stored` gave.
        reopen: Make as much of them as scoring needs from a forecast's layer of cells.
        read: Make them from a user's layer.
        tile: Cover an outline with cells of one width, in a `crs`.
    """

    cells: type[Cells]
    restore: Callable[[Stored], Cells]
    reopen: Callable[[gpd.GeoDataFrame], CellLayer]
    read: Callable[[gpd.GeoDataFrame], Cells] | None = None
    tile: Callable[..., Cells] | None = None


_of_polygons = partial(CellKind, Mesh, read_mesh)

KINDS = {
    "mesh": _of_polygons(PolygonLayer),
    "grid": _of_polygons(PolygonLayer, tile=build_grid),
    "hex": _of_polygons(PolygonLayer, tile=build_hexagons),
    "polygons": _of_polygons(partial(PolygonLayer, gapped=True), read=Mesh.from_polygons),
}


def is_given(kind: str) -> bool:
    """Whether cells of this kind are the user's own, and so are the boundary too."""
    return KINDS[kind].read is not None


def kind_of(given: object) -> str | None:
    """The kind of the user's own cells, or None for anything that is not cells."""
    own = (name for name, kind in KINDS.items() if kind.read and isinstance(given, kind.cells))
    return next(own, None)


def cells_from_layer(layer: gpd.GeoDataFrame) -> Cells:
    """A user's layer as the kind that its shapes suit. Polygons refuse what suits none."""
    readers = {kind.cells.measure.dimension: kind.read for kind in KINDS.values() if kind.read}
    dimension = shapely.get_dimensions(layer.geometry.to_numpy()).max(initial=-1)
    return readers.get(dimension, Mesh.from_polygons)(layer)
