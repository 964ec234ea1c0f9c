"""What every kind of cell offers, and the checks of the arguments that they share.

Models, hotspots and scores use only this, so they cannot tell a polygon from a street segment.
Points are arrays [n, 2] in the cells' CRS. A cell's position in each array is its `cell_id`.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol, Self

import numpy as np
import shapely
from numpy.typing import ArrayLike
from pyproj import CRS
from pyproj.exceptions import CRSError
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.errors import InputError
from crimetopics.geometry import project_shapes, repaired
from crimetopics.io.archive import Stored

if TYPE_CHECKING:
    import geopandas as gpd

CRSLike = CRS | str | int

# In metres. An incident farther than this from every street is off the network.
REACH = 100.0
# In metres. Ranked by their own length, the stubs at busy junctions would take the top.
_LEAST_CHARGED = 50


class CellLayer(Protocol):
    """Cells as shapes. This much can be read back from a forecast, and is enough to score it."""

    measure: ClassVar["Measure"]

    @property
    def geometry(self) -> Geometries:
        """Each cell's shape, in metres."""

    @property
    def size(self) -> Floats:
        """Each cell's exposure: its area or length, as `measure` says."""

    @property
    def crs(self) -> CRS | None:
        """The coordinate system. Cells that are given to a forecast must have one."""

    @property
    def outline(self) -> shapely.Geometry:
        """The study area, which is a polygon or multipolygon whatever the cells are."""

    def locate(self, points: Floats) -> Ints:
        """The cell that holds each point, or is nearest to it, or -1."""

    def covers(self, points: Floats) -> Bools:
        """Which points lie in the study area. One that does, but is in no cell, is a miss."""

    def apportion(self, points: Floats) -> sparse.csr_array:
        """[point, cell]: each point's share in each cell. Only a junction divides one."""

    def apportion_in(self, shapes: Geometries, points: Floats) -> sparse.csr_array:
        """[point, shape]: the same for shapes that `join` made."""

    def size_within(self, polygons: Geometries) -> Floats:
        """The size of the parts of cells in each of some polygons that lie within the outline."""


class Cells(CellLayer, Protocol):
    """The spatial units on which incidents are counted. They are hashed by identity."""

    @property
    def centres(self) -> Floats:
        """A point on each cell."""

    @property
    def adjacency(self) -> sparse.csr_array:
        """The symmetric matrix with 1 between neighbours."""

    def __len__(self) -> int: ...

    def smoother(self, points: Floats) -> "Smoother":
        """Prepare to smooth many sets of weights at these points."""

    def split(self, districts: Geometries | None) -> tuple[Self, Ints, Ints]:
        """Cut the cells into connected pieces, and give each piece's cell and district.

        Districts are polygons that do not overlap. Without any, everything is in district 0.
        What lies in no district is left out, and neighbouring pieces share a district.
        """

    def join(self, cells: Ints, *, contiguous: bool = False) -> shapely.Geometry:
        """Some cells as one shape. If they are `contiguous`, hairline gaps do not part it."""

    def to_frame(self) -> "gpd.GeoDataFrame":
        """The cells, with `cell_id`, the measure's `size_column` and then the user's columns."""

    def stored(self) -> Stored:
        """For a model's file. The kind's `restore` reads it."""


class Smoother(Protocol):
    """Spreads weights from fixed points over the cells: in the plane, or along a network."""

    def spread(self, weights: Floats, bandwidth: float) -> Floats:
        """Each cell's mass under a kernel whose standard deviation is `bandwidth` metres."""


@dataclass(frozen=True)
class Measure:
    """Whether a cell's size is an area or a length, and what tables and messages call it.

    Attributes:
        dimension: That of the shapes: 2 for polygons and 1 for lines.
        noun: What a coverage is a share of.
        unit: The unit of totals, densities and patrol sizes.
        size_column: The column of sizes, which are in metres or square metres.
        total_key: The name of a size in `unit`.
        density_column: The column of expected incidents per `unit`.
        size_of: The size of each of some shapes.
        squared_radius: How far a compact patrol area of some size reaches from its centre, squared.
    """

    dimension: int
    noun: str
    unit: str
    size_column: str
    total_key: str
    density_column: str
    size_of: Callable[[Geometries], Floats]
    squared_radius: Callable[[float], float]

    @property
    def scale(self) -> float:
        """The size of one `unit`."""
        return 1000.0**self.dimension

    def total(self, size: float) -> dict[str, float]:
        """A size as a summary gives it, such as {"area_km2": 1.5}."""
        return {self.total_key: float(size / self.scale)}

    def width(self, size: float) -> float:
        """How many metres across a cell of this size is."""
        return float(size ** (1 / self.dimension))

    def charged(self, sizes: Floats) -> Floats:
        """What it costs to flag cells of these sizes. No length of street costs under 50 m."""
        return np.maximum(sizes, _LEAST_CHARGED) if self.dimension == 1 else sizes

    def discounted(self, values: Floats, sizes: Floats) -> Floats:
        """Values whose density on the true sizes ranks cells as it would on those charged."""
        return values * (sizes / self.charged(sizes))


def _of_disc(area: float) -> float:
    return area / math.pi


def _of_straight_line(length: float) -> float:
    return (length / 2) ** 2


AREA = Measure(2, "area", "km²", "area_m2", "area_km2", "expected_per_km2", shapely.area, _of_disc)
LENGTH = Measure(
    1, "length", "km", "length_m", "length_km", "expected_per_km", shapely.length, _of_straight_line
)


def measure_of(shapes: Geometries) -> Measure:
    """The measure of a forecast's cells or hotspots, from their shapes."""
    return LENGTH if shapely.get_dimensions(shapes).max(initial=0) == LENGTH.dimension else AREA


def shapes_in(layer: "gpd.GeoDataFrame", crs: CRS) -> Geometries:
    """The shapes of a forecast's cells or hotspots, in a CRS that may be another."""
    shapes: Geometries = layer.geometry.to_numpy()
    if layer.crs == crs:
        return shapes
    if measure_of(shapes) is AREA:
        return project_shapes(shapes, layer.crs, crs)
    return np.asarray(layer.geometry.to_crs(crs))


def as_points(points: ArrayLike) -> Floats:
    """The points as an array [n, 2], which may be empty."""
    remedy = "Give an (x, y) row of numbers for each point."
    try:
        array = np.asarray(points, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the points are not a table of numbers. {remedy}") from error
    if array.size and (array.ndim != 2 or array.shape[1] != 2):
        raise InputError(f"the points have the shape {array.shape}. {remedy}")
    return array.reshape(-1, 2)


def as_counts(counts: ArrayLike | None, points: int) -> Ints:
    """The incidents at each of so many points: one, unless they are given."""
    array = np.ones(points, np.int64) if counts is None else np.asarray(counts)
    numbers = array.shape == (points,) and array.dtype.kind in "iuf" and np.isfinite(array).all()
    if not numbers or not ((array >= 0) & (array == array.round())).all():
        raise InputError(f"the counts must be {points:,} whole numbers from 0, one for each point.")
    return array.astype(np.int64, copy=False)


def as_study_area(outline: shapely.Geometry) -> shapely.Geometry:
    """A repaired copy of the outline, prepared for many tests against it."""
    if not isinstance(outline, shapely.Geometry):
        raise InputError(
            f"the study area is a {type(outline).__name__}. Give a shapely polygon in metres, "
            "such as a projected GeoDataFrame's union_all()."
        )
    area = repaired(outline)
    if area.is_empty:
        raise InputError("the study area encloses no ground. Give a polygon.")
    shapely.prepare(area)
    return area


def metric_crs(crs: CRSLike | None) -> CRS | None:
    """The coordinate system, which must be projected and in metres."""
    if crs is None:
        return None
    remedy = "Give a projected one in metres, such as a UTM zone or EPSG:27700."
    try:
        system = CRS.from_user_input(crs)
    except CRSError as error:
        raise InputError(f"{crs!r} is not a known CRS. {remedy}") from error
    if not system.is_projected or system.axis_info[0].unit_conversion_factor != 1:
        raise InputError(f"cells cannot be measured in the CRS {system.name}. {remedy}")
    return system
