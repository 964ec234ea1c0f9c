"""The cells on which incidents are counted."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import ArrayLike
from pyproj import CRS
from scipy import sparse
from scipy.spatial import KDTree

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.errors import InputError, check_positive
from crimetopics.geometry import repaired
from crimetopics.mesh.vertices import distinct_by_count, fill, thin
from crimetopics.mesh.voronoi import tessellate

if TYPE_CHECKING:
    from libpysal.graph import Graph

_MOST_FILL_CELLS = 1_000_000


@dataclass(frozen=True, eq=False, repr=False)
class Mesh:
    """Cells that tile a study area, in metres. A cell's position in each array is its `cell_id`."""

    vertices: Floats
    polygons: Geometries
    adjacency: sparse.csr_array
    outline: shapely.Geometry
    crs: CRS | None

    def __len__(self) -> int:
        return len(self.vertices)

    def __repr__(self) -> str:
        return f"<Mesh of {len(self):,} cells over {self.areas.sum() / 1e6:,.1f} km²>"

    @cached_property
    def areas(self) -> Floats:
        """Each cell's area in square metres."""
        return np.asarray(shapely.area(self.polygons))

    def locate(self, points: ArrayLike) -> Ints:
        """The cell of each of points[n, 2] in the study area: that of its nearest vertex."""
        return np.asarray(KDTree(self.vertices).query(np.asarray(points, float))[1], np.int64)

    def to_frame(self) -> gpd.GeoDataFrame:
        """The cells, with `cell_id` and `area_m2`."""
        columns = {"cell_id": np.arange(len(self)), "area_m2": self.areas}
        return gpd.GeoDataFrame(columns, geometry=self.polygons, crs=self.crs)

    def precision(self, smoothness: float = 1.0, kappa: float = 0.01) -> sparse.csr_array:
        """The maps' prior precision Q = δ (diag(neighbours + κ) − A), where δ is `smoothness`."""
        diagonal = sparse.diags_array(self.adjacency.sum(axis=1) + kappa)
        return sparse.csr_array(smoothness * (diagonal - self.adjacency))

    def neighbour_graph(self) -> "Graph":
        """A as a libpysal graph: weight 1 between cells that share a border."""
        return _graph(self.adjacency)

    def precision_graph(self, smoothness: float = 1.0, kappa: float = 0.01) -> "Graph":
        """Q as a libpysal graph, with its diagonal as self-weights."""
        return _graph(self.precision(smoothness, kappa))


def _graph(matrix: sparse.csr_array) -> "Graph":
    from libpysal.graph import Graph  # Slow to import, and a forecast does not need it.

    # libpysal knows of a cell without neighbours only by a self-weight of 0.
    entries, alone = matrix.tocoo(), np.flatnonzero(np.diff(matrix.indptr) == 0)
    cell, other = np.append(entries.row, alone), np.append(entries.col, alone)
    weight, order = np.append(entries.data, np.zeros(len(alone))), np.lexsort((other, cell))
    return Graph.from_arrays(cell[order], other[order], weight[order])


def check_spacing(cutoff: float, max_edge: float) -> None:
    """Refuse spacings that cannot make a mesh."""
    check_positive("cutoff", cutoff)
    check_positive("max-edge", max_edge)
    if max_edge <= cutoff:
        raise InputError(
            f"max-edge ({max_edge:g} m) must be longer than the cutoff ({cutoff:g} m). "
            f"Try --max-edge {4 * cutoff:g}."
        )


def build_mesh(
    points: ArrayLike,
    outline: shapely.Geometry,
    *,
    cutoff: float = 100.0,
    max_edge: float = 400.0,
    crs: CRS | str | int | None = None,
) -> Mesh:
    """Make cells from the incidents at points[n, 2] within a polygon, both in metres.

    No two vertices lie within `cutoff` of each other. Empty ground gets vertices `max_edge` apart.
    The order of the points has no effect.
    """
    check_spacing(cutoff, max_edge)
    places = np.asarray(points, float)
    if places.ndim != 2 or places.shape[1] != 2 or not len(places):
        raise InputError(f"a mesh needs one or more (x, y) points, not an array of {places.shape}.")
    outline = repaired(outline)
    if outline.is_empty:
        raise InputError("the study area encloses no ground. Give a polygon.")
    needed = outline.area / (max_edge**2 * np.sqrt(3) / 2)
    if needed > _MOST_FILL_CELLS:
        raise InputError(
            f"the study area of {outline.area / 1e6:,.0f} km² would take {needed:,.0f} cells, and "
            f"the limit is {_MOST_FILL_CELLS:,}. Give a smaller --boundary or a longer --max-edge."
        )
    shapely.prepare(outline)
    places = distinct_by_count(places)
    if outside := np.count_nonzero(~shapely.intersects_xy(outline, *places.T)):
        raise InputError(f"{outside:,} locations lie outside the study area. Leave them out.")

    vertices = fill(thin(places, cutoff), outline, cutoff, max_edge)
    vertices = vertices[np.lexsort((vertices[:, 0], vertices[:, 1]))]
    polygons, adjacency = tessellate(vertices, outline)
    return Mesh(
        vertices, polygons, adjacency, outline, None if crs is None else CRS.from_user_input(crs)
    )
