"""The kinds of cell, by the name that `--cells`, summaries and stored models give them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import geopandas as gpd
import shapely
from pyproj import CRS

from crimetopics.arrays import Floats, Ints
from crimetopics.cells.base import LENGTH, CellLayer, Cells, as_study_area
from crimetopics.cells.grid import build_grid, build_hexagons
from crimetopics.cells.mesh import Mesh, build_mesh, read_mesh
from crimetopics.cells.polygons import PolygonLayer
from crimetopics.cells.street_lines import StreetLines
from crimetopics.cells.streets import StreetNetwork
from crimetopics.io.archive import Stored
from crimetopics.settings.forecast import CELL_SIZE, CellSettings

Builder = Callable[[CellSettings, Floats, Ints, shapely.Geometry, CRS | None], Cells]


@dataclass(frozen=True)
class CellKind:
    """How to make cells of one kind. They are either read or built.

    Attributes:
        cells: Their class.
        restore: Makes them from what their `stored` gave.
        reopen: Makes as much of them as scoring needs from a forecast's layer of cells.
        read: Makes them from a user's layer, or as much of them as needs no incidents.
        build: Makes them for a study area, given the settings and the incidents at some places.
        adaptive: Whether their shapes depend on those incidents.
        options: The fields of `CellSettings` that only some kinds take, and this one does.
    """

    cells: type[Cells]
    restore: Callable[[Stored], Cells]
    reopen: Callable[[gpd.GeoDataFrame], CellLayer]
    read: Callable[[gpd.GeoDataFrame], Cells | StreetLines] | None = None
    build: Builder | None = None
    adaptive: bool = False
    options: tuple[str, ...] = ()


def _voronoi(
    settings: CellSettings, places: Floats, counts: Ints, outline: shapely.Geometry, crs: CRS | None
) -> Mesh:
    # A copy, since other threads may be using the outline.
    inside = counts * shapely.intersects_xy(as_study_area(outline), *places.T)
    cutoff, max_edge = settings.cutoff, settings.max_edge
    return build_mesh(places, outline, counts=inside, cutoff=cutoff, max_edge=max_edge, crs=crs)


def _tiling(tile: Callable[..., Mesh]) -> Builder:
    return lambda settings, _places, _counts, outline, crs: tile(
        outline, settings.cell_size or CELL_SIZE, crs=crs
    )


_polygonal = partial(CellKind, Mesh, read_mesh, reopen=PolygonLayer)

KINDS = {
    "mesh": _polygonal(build=_voronoi, adaptive=True, options=("cutoff", "max_edge")),
    "grid": _polygonal(build=_tiling(build_grid), options=("cell_size",)),
    "hex": _polygonal(build=_tiling(build_hexagons), options=("cell_size",)),
    "polygons": _polygonal(read=Mesh.from_polygons, reopen=partial(PolygonLayer, gapped=True)),
    "streets": CellKind(
        StreetNetwork, StreetNetwork.restore, StreetNetwork.from_frame, StreetLines.from_layer
    ),
}


def is_given(kind: str) -> bool:
    """Whether cells of this kind are the user's own, and so are the boundary too."""
    return KINDS[kind].read is not None


def kind_of(given: object) -> str | None:
    """The kind of the user's own cells, or None for anything that is not cells."""
    if isinstance(given, StreetLines):
        return "streets"
    own = (name for name, kind in KINDS.items() if kind.read and isinstance(given, kind.cells))
    return next(own, None)


def cells_from_layer(layer: gpd.GeoDataFrame) -> Cells | StreetLines:
    """A user's layer as streets if it has any lines. Polygons refuse what suits neither."""
    has_lines = (shapely.get_dimensions(layer.geometry.to_numpy()) == LENGTH.dimension).any()
    read = KINDS["streets" if has_lines else "polygons"].read
    assert read is not None
    return read(layer)
