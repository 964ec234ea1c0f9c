"""Street segments as cells."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from threading import Lock
from typing import Any, ClassVar, NamedTuple, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray
from pyproj import CRS
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.base import LENGTH, REACH, Measure, Smoother, as_points
from crimetopics.cells.clip import adjacency_of
from crimetopics.cells.diffusion import Diffusion, NetworkSmoother
from crimetopics.cells.mesh import read_shapes, store_shapes
from crimetopics.cells.outline import without_holes
from crimetopics.cells.overlay import intersections
from crimetopics.geometry import distinct_rows
from crimetopics.io.archive import Stored
from crimetopics.threads import side_by_side

STREET = "street"
# All in metres. An incident this close to a junction belongs to all of its segments alike.
_AT_JUNCTION = 10.0
# A point on a segment lies this far from its ends, so that it lies on no other.
_INSET = 0.05
# The outline is drawn round squares of this side, and closes gaps of up to twice the span.
_SQUARE, _SPAN = 100.0, 400.0
# More than any segment has.
_MILLIMETRES = 10**8

# Points become GEOS objects this many at a time, to bound their memory and share out the work.
_BATCH = 10_000
_MOST_KNOWN, _UNKNOWN = 2_000_000, -2


class KnownPlaces:
    """Remembers cells, since a backtest or an update asks about the same places again and again."""

    def __init__(self) -> None:
        self._known = pd.Series(np.empty(0, np.int64), np.empty(0, complex))
        # pandas builds an index's table on first use, which two threads must not do at once.
        self._lock = Lock()

    def find(self, points: Floats, locate: Callable[[Floats], Ints]) -> Ints:
        """The cell of each of points[n, 2], or -1. Only new, finite places go to `locate`."""
        finite = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1])
        places, codes = distinct_rows(points[finite])
        keys, known = pd.Index(places[:, 0] + 1j * places[:, 1]), self._known
        with self._lock:
            found = known.reindex(keys, fill_value=_UNKNOWN).to_numpy(copy=True)
        new = np.flatnonzero(found == _UNKNOWN)
        if len(new):
            batches = np.array_split(places[new], -(-len(new) // _BATCH))
            found[new] = np.concatenate(side_by_side(*(partial(locate, one) for one in batches)))
        if len(new) and len(known) < _MOST_KNOWN:
            self._known = pd.concat([known, pd.Series(found[new], keys[new])])
        cells = np.full(len(points), -1, np.int64)
        cells[finite] = found[codes]
        return cells


class Snapped(NamedTuple):
    """Each `point` that is on the network has a `share` in a `cell`, so many metres `along` it."""

    point: Ints
    cell: Ints
    share: Floats
    along: Floats


@dataclass(frozen=True, eq=False, repr=False)
class StreetNetwork:
    """Segments of street, in metres. A segment's position in each array is its `cell_id`.

    Attributes:
        geometry: Each segment's line. Segments meet where their ends are the same point.
        names: The name of each one's street, which may be empty.
        crs: The coordinate system.
        district: Each one's district, in a network that was `split`. Districts do not meet.
    """

    measure: ClassVar[Measure] = LENGTH

    geometry: Geometries
    names: NDArray[np.object_]
    crs: CRS
    district: Ints | None = None

    @classmethod
    def from_frame(cls, layer: gpd.GeoDataFrame) -> Self:
        """The inverse of `to_frame`."""
        names = layer[STREET].fillna("").to_numpy(object)
        # A GeoPackage holds each as a multi-line of one part.
        return cls(shapely.get_geometry(layer.geometry.to_numpy(), 0), names, layer.crs)

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        """The inverse of `stored`."""
        names = np.array(stored["names"], object)[stored["name_codes"]]
        return cls(read_shapes(stored["lines"]), names, CRS(stored["crs"]))

    def __len__(self) -> int:
        return len(self.geometry)

    def __repr__(self) -> str:
        return f"<StreetNetwork of {len(self):,} segments, {self.size.sum() / 1000:,.1f} km long>"

    def __reduce__(self) -> tuple[Any, ...]:
        # What is cached has a lock, which cannot be pickled.
        return type(self), (self.geometry, self.names, self.crs, self.district)

    @cached_property
    def size(self) -> Floats:
        """Each segment's length."""
        return np.asarray(shapely.length(self.geometry))

    @cached_property
    def centres(self) -> Floats:
        """The point halfway along each segment."""
        halfway = shapely.line_interpolate_point(self.geometry, 0.5, normalized=True)
        return np.asarray(shapely.get_coordinates(halfway))

    @cached_property
    def ends(self) -> Floats:
        """Each segment's first and last point, [n, 2, 2]."""
        tips = shapely.get_point(self.geometry[:, None], [0, -1])
        return np.asarray(shapely.get_coordinates(tips).reshape(-1, 2, 2))

    @cached_property
    def junctions(self) -> Ints:
        """The junction at each segment's first and last point, [n, 2], numbered from 0."""
        junction = distinct_rows(self.ends.reshape(-1, 2))[1].reshape(-1, 2)
        if self.district is not None:
            junction = junction + junction.size * self.district[:, None]
        return np.unique(junction, return_inverse=True)[1].astype(np.int64)

    @cached_property
    def adjacency(self) -> sparse.csr_array:
        """The symmetric matrix with 1 between segments that share a junction."""
        return adjacency_of(np.column_stack((self.arms.T @ self.arms).nonzero()), len(self))

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The area among the streets and within reach of them, with its parks and rivers."""
        points = shapely.get_coordinates(shapely.segmentize(self.geometry, _SQUARE / 2))
        x, y = distinct_rows(points // _SQUARE * _SQUARE)[0].T
        squares = shapely.coverage_union_all(shapely.box(x, y, x + _SQUARE, y + _SQUARE))
        grown = without_holes(without_holes(squares).buffer(_SPAN + REACH, quad_segs=4))
        return grown.buffer(_SQUARE / 2 - _SPAN, quad_segs=4).simplify(_SQUARE / 5)

    def locate(self, points: ArrayLike) -> Ints:
        """The nearest segment to each of points[n, 2], or -1 for one that is off the network."""
        return self._feet(as_points(points))[0]

    def distances(self, points: Floats) -> Floats:
        """How far each of some points on the network lies from its segment."""
        lines = self.geometry[self.locate(points)]
        return np.asarray(shapely.distance(lines, shapely.points(points)))

    def covers(self, points: Floats) -> Bools:
        """Which points lie in the study area. Those that are off the network are misses."""
        inside = self.locate(points) >= 0
        inside[~inside] = shapely.intersects_xy(self.outline, *points[~inside].T)
        return inside

    def snap(self, points: Floats) -> Snapped:
        """Move each point to its nearest segment, or share it among those of its junction."""
        cell, along = self._feet(points)
        point = np.flatnonzero(cell >= 0)
        cell, along, points = cell[point], along[point], points[point]
        to_ends = np.linalg.norm(self.ends[cell] - points[:, None], axis=2)
        junction, there = self.junctions[cell, to_ends.argmin(axis=1)], to_ends.min(axis=1)
        alone = there > _AT_JUNCTION
        arms = self.arms[junction[~alone]].tocoo()
        at_end = self.junctions[arms.col, 1] == junction[~alone][arms.row]
        point = np.append(point[alone], point[~alone][arms.row])
        cell = np.append(cell[alone], arms.col)
        along, size = np.append(along[alone], at_end * self.size[arms.col]), self.size[cell]
        inset = np.minimum(_INSET, size / 2)
        return Snapped(point, cell, 1 / np.bincount(point)[point], along.clip(inset, size - inset))

    def apportion(self, points: Floats) -> sparse.csr_array:
        """[point, cell]: each point's share in each segment."""
        point, cell, share, _ = self.snap(points)
        return sparse.csr_array((share, (point, cell)), shape=(len(points), len(self)))

    def apportion_in(self, shapes: Geometries, points: Floats) -> sparse.csr_array:
        """[point, shape]: each point's share in each of some shapes that `join` made."""
        point, cell, share, along = self.snap(points)
        shape = self._holding(shapes, cell, along)
        entries = share[shape >= 0], (point[shape >= 0], shape[shape >= 0])
        return sparse.csr_array(entries, shape=(len(points), len(shapes)))

    def size_within(self, polygons: Geometries) -> Floats:
        """The length of street in each polygon."""
        polygon, _, lengths = intersections(polygons, self.geometry)
        return np.bincount(polygon, lengths, len(polygons)).astype(float)

    def smoother(self, points: Floats) -> Smoother:
        """Prepare to spread weights from points[n, 2] along the streets."""
        return NetworkSmoother(self._diffusion, len(points), *self.snap(points))

    def split(self, districts: Geometries | None) -> tuple[Self, Ints, Ints]:
        """The pieces, each one's segment, and its district. What lies in none is left out.

        A street along a border would weave in and out of both districts. So a segment is never
        cut: it belongs to the district that holds most of it.
        """
        cell, district = np.arange(len(self)), np.zeros(len(self), np.int64)
        if districts is None:
            return self, cell, district
        district, cell, lengths = intersections(districts, self.geometry)
        order = np.lexsort((district, -lengths.round(3), cell))
        most = order[np.unique(cell[order], return_index=True)[1]]
        most = most[np.bincount(cell, lengths)[cell[most]] >= self.size[cell[most]] / 2]
        cell, district = cell[most], district[most]
        return type(self)(self.geometry[cell], self.names[cell], self.crs, district), cell, district

    def join(self, cells: Ints, *, contiguous: bool = False) -> shapely.Geometry:
        """Some segments as one shape, with a part for each."""
        return shapely.multilinestrings(self.geometry[cells])

    def to_frame(self) -> gpd.GeoDataFrame:
        """The segments, with `cell_id`, `length_m` and `street`."""
        columns = {
            "cell_id": np.arange(len(self)),
            LENGTH.size_column: self.size,
            STREET: self.names,
        }
        return gpd.GeoDataFrame(columns, geometry=self.geometry.copy(), crs=self.crs)

    def stored(self) -> Stored:
        """The segments for a model's file."""
        codes, names = pd.factorize(self.names)
        lines = store_shapes(self.geometry)
        return {"lines": lines, "names": list(names), "name_codes": codes, "crs": self.crs.srs}

    def _feet(self, points: Floats) -> tuple[Ints, Floats]:
        """Each point's nearest segment or -1, and how far along that it lies."""
        cell, along = np.divmod(self._known.find(points, self._nearest), _MILLIMETRES)
        return cell, along / 1000

    def _nearest(self, places: Floats) -> Ints:
        """The segment and the millimetres along it as one number, which can be remembered."""
        points, found = shapely.points(places), np.full(len(places), -1)
        pairs, apart = self._tree.query_nearest(points, return_distance=True, all_matches=False)
        point, cell = pairs[:, apart <= REACH]
        along = shapely.line_locate_point(self.geometry[cell], points[point])
        found[point] = cell * _MILLIMETRES + np.rint(1000 * along)
        return found

    def _holding(self, shapes: Geometries, cell: Ints, along: Floats) -> Ints:
        """The shape that holds each place on a segment, or -1."""
        parts, owner = shapely.get_parts(shapes, return_index=True)
        asked = np.flatnonzero(np.isin(cell, self._tree.query(parts)[1]))
        places = shapely.line_interpolate_point(self.geometry[cell[asked]], along[asked])
        place, part = shapely.STRtree(parts).query_nearest(places, _INSET / 50, all_matches=False)
        found = np.full(len(cell), -1)
        found[asked[place]] = owner[part]
        return found

    @cached_property
    def arms(self) -> sparse.csr_array:
        """[junction, cell]: 1 for each segment that meets there."""
        entries = self.junctions.ravel(), np.repeat(np.arange(len(self)), 2)
        return sparse.csr_array((np.ones(2 * len(self)), entries))

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.geometry)

    @cached_property
    def _known(self) -> KnownPlaces:
        return KnownPlaces()

    @cached_property
    def _diffusion(self) -> Diffusion:
        return Diffusion(self.junctions, self.size)
