"""Polygons as cells, and the Voronoi mesh that follows the incidents."""

import io
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike
from pyproj import CRS
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells import polygons as own_polygons
from crimetopics.cells.base import (
    AREA,
    CRSLike,
    Measure,
    Smoother,
    as_counts,
    as_points,
    as_study_area,
    metric_crs,
)
from crimetopics.cells.buckets import spaced_out
from crimetopics.cells.clip import adjacency_of, centres_of, clip
from crimetopics.cells.overlay import Locator
from crimetopics.cells.smoothing import CellSamples, RasterSmoother
from crimetopics.cells.voronoi import distinct_by_count, fill, tessellate
from crimetopics.errors import InputError, check_positive
from crimetopics.io.archive import Stored
from crimetopics.settings.forecast import CellSettings

if TYPE_CHECKING:
    from libpysal.graph import Graph

# In square metres. Less is left over from borders that were drawn twice.
_LEAST_AREA = 1.0
# Pieces adjoin if they lie within a gap of each other along this much border, both in metres.
_GAP, _LEAST_BORDER = 0.5, 5.0


@dataclass(frozen=True, eq=False, repr=False)
class Mesh(own_polygons.Polygonal):
    """Cells that tile a study area, in metres. A cell's position in each array is its `cell_id`.

    Attributes:
        centres: A place [n, 2] in each cell: the vertex of a Voronoi cell, otherwise the centroid,
            or a point on the surface if the centroid lies outside.
        polygons: Each cell's valid polygon or multipolygon.
        adjacency: The symmetric matrix with 1 between neighbours (A in the paper).
        outline: The area that the cells cover.
        crs: The coordinate system, if known.
        attributes: The other columns of the table that `from_polygons` was given.
    """

    measure: ClassVar[Measure] = AREA

    centres: Floats
    polygons: Geometries
    adjacency: sparse.csr_array
    outline: shapely.Geometry
    crs: CRS | None
    attributes: pd.DataFrame | None = None

    @classmethod
    def from_polygons(cls, polygons: gpd.GeoDataFrame, *, crs: CRSLike | None = None) -> "Mesh":
        """Take each row of a table, such as beats or LSOAs, as a cell, and keep its columns.

        The polygons are repaired and projected to `crs`, by default their UTM zone. Hairline gaps
        and sliver overlaps are tolerated. Rows without area and real overlaps are refused.
        """
        cells, target = own_polygons.projected(polygons, metric_crs(crs))
        adjacency = own_polygons.neighbours(cells)
        own_polygons.check_overlaps(cells, adjacency, polygons)
        outline, attributes = own_polygons.closed_union(cells), own_polygons.attributes(polygons)
        return cls(centres_of(cells), cells, adjacency, outline, target, attributes)

    def __len__(self) -> int:
        return len(self.polygons)

    def __repr__(self) -> str:
        return f"<Mesh of {len(self):,} cells over {self.areas.sum() / 1e6:,.1f} km²>"

    @cached_property
    def areas(self) -> Floats:
        """Each cell's area in square metres."""
        return np.asarray(shapely.area(self.polygons))

    @property
    def size(self) -> Floats:
        """Each cell's exposure, which for polygons is their area."""
        return self.areas

    @property
    def geometry(self) -> Geometries:
        """Each cell's shape, which is its polygon."""
        return self.polygons

    def locate(self, points: ArrayLike) -> Ints:
        """The cell of each of points[n, 2], or -1 for one that is outside or not finite.

        A point on a shared border gets the lowest `cell_id`, and one in a hairline gap between
        cells gets the nearest.
        """
        return self._locator.locate(as_points(points))

    def smoother(self, points: Floats) -> Smoother:
        """Prepare to spread weights from points[n, 2] over the cells, with a Gaussian kernel."""
        return RasterSmoother(self._samples, points)

    def split(self, districts: Geometries | None) -> tuple["Mesh", Ints, Ints]:
        """The pieces, each one's cell, and its district. Neighbours share a border and a district.

        Districts must not overlap. What lies in none is left out.
        """
        cell, district = np.arange(len(self)), np.zeros(len(self), np.int64)
        shapes = self.polygons
        if districts is not None:
            shapely.prepare(districts)
            district, cell = shapely.STRtree(shapes).query(districts, "intersects")
            shapes = shapes[cell]
            for number, area in enumerate(districts):
                shapes[district == number] = clip(shapes[district == number], area)
        parts, owner = shapely.get_parts(shapes, return_index=True)
        kept = shapely.area(parts) >= _LEAST_AREA
        parts, cell, district = parts[kept], cell[owner[kept]], district[owner[kept]]

        was_cut = ~np.isclose(shapely.area(parts), self.areas[cell])
        # The user's own polygons are neighbours even if they meet only at a corner.
        pairs = _pairs(self, parts, cell, district, was_cut | (self.attributes is not None))
        adjacency = adjacency_of(pairs, len(parts))
        return Mesh(centres_of(parts), parts, adjacency, self.outline, self.crs), cell, district

    def join(self, cells: Ints, *, contiguous: bool = False) -> shapely.Geometry:
        """Some cells as one shape. If they are `contiguous`, hairline gaps do not part it."""
        shape = shapely.union_all(self.polygons[cells])
        if contiguous and shape.geom_type != "Polygon":
            return own_polygons.closed_union(self.polygons[cells])
        return shape

    def to_frame(self) -> gpd.GeoDataFrame:
        """The cells, with `cell_id`, `area_m2` and then any `attributes`."""
        table = pd.DataFrame({"cell_id": np.arange(len(self)), AREA.size_column: self.areas})
        if self.attributes is not None:
            table = table.join(self.attributes)
        return gpd.GeoDataFrame(table, geometry=self.polygons.copy(), crs=self.crs)

    def precision(self, smoothness: float = 1.0, kappa: float = 0.01) -> sparse.csr_array:
        """The maps' prior precision Q = δ (diag(neighbours + κ) − A), where δ is `smoothness`."""
        check_positive("smoothness", smoothness)
        check_positive("kappa", kappa)
        diagonal = sparse.diags_array(self.adjacency.sum(axis=1) + kappa)
        return sparse.csr_array(smoothness * (diagonal - self.adjacency))

    def neighbour_graph(self) -> "Graph":
        """A as a libpysal graph: weight 1 between neighbours."""
        return _graph(self.adjacency)

    def precision_graph(self, smoothness: float = 1.0, kappa: float = 0.01) -> "Graph":
        """Q as a libpysal graph, with its diagonal as self-weights."""
        return _graph(self.precision(smoothness, kappa))

    def stored(self) -> Stored:
        """The cells for a model's file, with their own columns as Parquet bytes."""
        assert self.crs is not None
        attributes = None
        if (table := self.attributes) is not None:
            # A column of mixed objects has no type in Parquet, or in a GeoPackage.
            mixed = {name: "string" for name in table if table[name].dtype == object}
            attributes = np.frombuffer(table.astype(mixed).to_parquet(), np.uint8)
        return {
            "centres": self.centres,
            "polygons": store_shapes(self.polygons),
            "adjacency": self.adjacency,
            "outline": store_shapes(np.array([self.outline])),
            "crs": self.crs.srs,
            "attributes": attributes,
        }

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self.polygons, self.outline)

    @cached_property
    def _samples(self) -> CellSamples:
        return CellSamples(self)


def _graph(matrix: sparse.csr_array) -> "Graph":
    from libpysal.graph import Graph  # Slow to import, and a forecast does not need it.

    # libpysal knows of a cell without neighbours only by a self-weight of 0.
    entries, alone = matrix.tocoo(), np.flatnonzero(np.diff(matrix.indptr) == 0)
    cell, other = np.append(entries.row, alone), np.append(entries.col, alone)
    weight, order = np.append(entries.data, np.zeros(len(alone))), np.lexsort((other, cell))
    return Graph.from_arrays(cell[order], other[order], weight[order])


def build_mesh(
    points: ArrayLike,
    outline: shapely.Geometry,
    *,
    counts: ArrayLike | None = None,
    cutoff: float = 100.0,
    max_edge: float = 400.0,
    crs: CRSLike | None = None,
) -> Mesh:
    """Make cells from the incidents at points[n, 2] within a polygon, both in metres.

    No two vertices lie within `cutoff` of each other. Empty areas get vertices `max_edge` apart.
    Each point has one incident, or as many as `counts` says. Their order has no effect.
    """
    CellSettings(cutoff=cutoff, max_edge=max_edge)  # Refuses spacings that cannot make a mesh.
    places, outline, crs = as_points(points), as_study_area(outline), metric_crs(crs)
    sizes = as_counts(counts, len(places))
    places, sizes = places[sizes > 0], sizes[sizes > 0]
    if not len(places):
        raise InputError("a mesh needs one or more points. build_grid makes cells without any.")
    if unknown := np.count_nonzero(~np.isfinite(places).all(axis=1)):
        raise InputError(f"{unknown:,} of the points have no finite coordinates. Leave them out.")
    places = distinct_by_count(places, sizes)
    if outside := np.count_nonzero(~shapely.intersects_xy(outline, *places.T)):
        raise InputError(
            f"{outside:,} of the {len(places):,} locations lie outside the study area. "
            "Leave them out, and check that both are in the same CRS."
        )

    vertices = fill(places[spaced_out(places, cutoff)], outline, cutoff, max_edge)
    vertices = vertices[np.lexsort((vertices[:, 0], vertices[:, 1]))]
    polygons, adjacency = tessellate(vertices, outline)
    return Mesh(vertices, polygons, adjacency, outline, crs)


def _pairs(mesh: Mesh, parts: Geometries, cell: Ints, district: Ints, doubtful: Bools) -> Ints:
    """Pieces of neighbouring cells adjoin, unless one is `doubtful` and proves not to."""
    first, second = mesh.adjacency[cell][:, cell].nonzero()
    pairs = np.column_stack([first, second])[
        (first < second) & (district[first] == district[second])
    ]
    unsure = doubtful[pairs].any(axis=1)
    one, other = parts[pairs[unsure]].T
    near = shapely.intersection(shapely.boundary(one), shapely.buffer(other, _GAP, quad_segs=1))
    return np.vstack([pairs[~unsure], pairs[unsure][shapely.length(near) >= _LEAST_BORDER]])


def read_mesh(stored: Stored) -> Mesh:
    """The inverse of `Mesh.stored`."""
    attributes = stored["attributes"]
    return Mesh(
        stored["centres"],
        read_shapes(stored["polygons"]),
        stored["adjacency"],
        read_shapes(stored["outline"])[0],
        CRS(stored["crs"]),
        None if attributes is None else pd.read_parquet(io.BytesIO(attributes.tobytes())),
    )


def store_shapes(shapes: Geometries) -> Stored:
    """WKB bytes, with each shape's end."""
    blobs = shapely.to_wkb(shapes, byte_order=1)
    return {"wkb": np.frombuffer(b"".join(blobs), np.uint8), "ends": np.cumsum([*map(len, blobs)])}


def read_shapes(stored: Stored) -> Geometries:
    """The inverse of `store_shapes`."""
    blobs = [blob.tobytes() for blob in np.split(stored["wkb"], stored["ends"][:-1])]
    return np.asarray(shapely.from_wkb(np.array(blobs, object)))
