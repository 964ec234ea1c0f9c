"""Outline a study area from the incidents themselves, leaving out strays."""

import numpy as np
import shapely
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import as_counts, as_points
from crimetopics.cells.delaunay import triangulate
from crimetopics.errors import InputError
from crimetopics.geometry import distinct_rows

# All in metres. Locations are rounded to a grid, and the outline lies a margin beyond them.
_GRID = 100.0
_MARGIN = 200.0
# The widest empty land that counts as within the area: least in a city, most in open country.
_SPANS = 2_000.0, 15_000.0
# Locations on the far side of the globe would cost the triangulation its precision.
_FARTHEST = 2_000_000.0

# A detached group with fewer of the locations than this is made of strays.
_LEAST_SHARE = 0.01
_LEAST_LOCATIONS = 3
# Unless it is a district: so many incidents, with this share of all for each so many metres of the
# gap, up to the widest. Or one site, such as an airport, with so many and such a share, close by.
_DISTRICT, _DISTRICT_SHARE, _DISTRICT_GAPS = 5, 0.0005, (5_000.0, 40_000.0)
_SITE, _SITE_SHARE = 10, 0.005
# Shares of the incidents: the most that a short span may cut off, and that specks may hold.
_CUT_OFF_SHARE = 0.005
_SPECK_SHARE = 0.0001
# The most scattered incidents, up to this share, are strays if they multiply the area this much.
_HALO_SHARE, _HALO_GROWTH = 0.02, 5.0
_HALO_NEIGHBOURS = 8


def outline_of(points: ArrayLike, counts: ArrayLike | None = None) -> shapely.Geometry:
    """The area covered by points[n, 2] (in metres), without holes. Strays lie outside it.

    Each point has one incident, or as many as `counts` says.
    """
    points = as_points(points)
    places, sizes = _rounded(points, as_counts(counts, len(points)))
    # The cap tames a default address.
    weights = np.minimum(sizes, np.quantile(sizes, 0.99, method="lower"))
    whole = _outline(triangles := _Triangles(places), sizes, weights)
    # A small force records a few incidents all over its neighbours' areas, close enough to link.
    dense = shapely.intersects_xy(whole, *places.T)
    dense[dense] = ~_most_scattered(places[dense], weights[dense])
    if whole.area <= _HALO_GROWTH * triangles.least_area(dense):
        return whole
    core = _outline(_Triangles(places[dense]), sizes[dense], weights[dense])
    return core if whole.area > _HALO_GROWTH * core.area else whole


def _rounded(points: Floats, counts: Ints) -> tuple[Floats, Ints]:
    """The distinct rounded locations and their incidents."""
    used = np.isfinite(points).all(axis=1) & (counts > 0)
    if not used.any():
        raise InputError("no incident has coordinates to outline. Check the location columns.")
    places, codes = distinct_rows(np.round(points[used] / _GRID) * _GRID)
    middle = places[np.abs(places - np.median(places, axis=0)).max(axis=1).argmin()]
    near = np.abs(places - middle).max(axis=1) < _FARTHEST
    return places[near], np.bincount(codes, counts[used]).astype(np.int64)[near]


def _most_scattered(places: Floats, weights: Ints) -> Bools:
    """The places with the fewest incidents per area around them."""
    if len(places) <= _HALO_NEIGHBOURS:
        return np.zeros(len(places), bool)
    distances, nearest = KDTree(places).query(places, k=list(range(1, _HALO_NEIGHBOURS + 1)))
    density = weights[nearest].sum(axis=1) / np.max(distances, axis=1) ** 2
    return _lowest(density, weights, _HALO_SHARE)


def _lowest(scores: Floats | Ints, weights: Ints, share: float) -> Bools:
    """The items of lowest score that together hold no more than a share of the weight."""
    order = np.argsort(scores, kind="stable")
    chosen = np.empty(len(order), bool)
    chosen[order] = np.cumsum(weights[order]) <= share * weights.sum()
    return chosen


class _Triangles:
    """The Delaunay triangles of some `places`, which are the first of the `nodes`."""

    def __init__(self, places: Floats) -> None:
        origin = places[len(places) // 2]
        # Four far points let any set be triangulated, and their edges are too long to be links.
        reach = 2 * np.abs(places - origin).max() + 2 * _SPANS[1]
        frame = origin + reach * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
        self.places, self.nodes = places, np.concatenate([places, frame])
        self.corners, self.neighbours = triangulate(self.nodes - origin)
        self._following = np.roll(self.corners, 1, axis=1)
        squares = ((axis[self.corners] - axis[self._following]) ** 2 for axis in self.nodes.T)
        self.lengths: Floats = np.sqrt(sum(squares))

    def groups(self, links: Bools) -> Ints:
        """Each place's group, when those that links[triangle, side] join are one."""
        entries = np.ones(links.sum()), (self.corners[links], self._following[links])
        graph = sparse.coo_array(entries, shape=(len(self.nodes),) * 2)
        return connected_components(graph, directed=False)[1][: len(self.places)].astype(np.int64)

    def least_area(self, chosen: Bools) -> float:
        """An area that the outline of the chosen places alone would have at the least.

        It would have their small triangles too, in any group that is large.
        """
        sides = np.append(chosen, [False] * 4)[self.corners] & (self.lengths <= _SPANS[0])
        small = np.asarray(sides.all(axis=1))
        large = _in_large_group(self.groups(small[:, None].repeat(3, axis=1)))
        first, second, third = self.corners[small].T
        (ax, ay), (bx, by) = ((self.nodes[one] - self.nodes[first]).T for one in (second, third))
        return float(np.abs(ax * by - ay * bx)[large[first]].sum() / 2)


def _in_large_group(group: Ints) -> Bools:
    members = np.bincount(group)
    least = min(max(_LEAST_SHARE * len(group), _LEAST_LOCATIONS), members.max())
    return np.asarray(members[group] >= least)


def _outline(triangles: _Triangles, sizes: Ints, weights: Ints) -> shapely.Geometry:
    """Link places that are closer than a span, and draw round the linked groups that matter."""
    places, corners = triangles.places, triangles.corners

    def linked(span: float) -> Bools:
        large = _in_large_group(group := triangles.groups(triangles.lengths <= span))
        return np.asarray(large | _outlying(places, sizes, weights, group, large))

    to_nearest = np.minimum(KDTree(places).query(places, k=[2])[0], _SPANS[1])
    span = float(np.clip(10 * np.quantile(to_nearest, 0.9), *_SPANS))
    # Villages are dense within and far apart, so the spacing of locations alone would lose them.
    enough = (1 - _CUT_OFF_SHARE) * weights[linked(_SPANS[1])].sum()
    while weights[kept := linked(span)].sum() < enough:
        span = min(1.5 * span, _SPANS[1])

    solid = np.asarray((triangles.lengths <= span).all(axis=1))
    solid[solid] = kept[corners[solid, 0]]
    # Holes are filled in the end, so the triangles along the edges do for them all.
    on_edge = np.zeros(len(triangles.nodes), bool)
    on_edge[corners[solid & ~solid[triangles.neighbours].all(axis=1)]] = True
    rims = shapely.polygons(places[corners[solid & on_edge[corners].any(axis=1)]])
    bodies = shapely.get_parts(shapely.coverage_union_all(rims))
    kept[corners[solid]] = False
    loose = shapely.points(places[kept])
    grown = shapely.union_all(shapely.buffer([*bodies, *loose], _MARGIN, quad_segs=4))
    busy = sizes >= _SITE_SHARE * sizes.sum()
    return _without_specks(without_holes(grown), places, np.where(busy, sizes, weights))


def _outlying(places: Floats, sizes: Ints, weights: Ints, group: Ints, large: Bools) -> Bools:
    """The places of the small groups that are islands, outlying districts or busy sites."""
    members, incidents = np.bincount(group), np.bincount(group, sizes)
    share = np.bincount(group, weights) / weights.sum()
    district = (members >= _LEAST_LOCATIONS) & (incidents >= _DISTRICT) & (share >= _DISTRICT_SHARE)
    site = incidents >= max(_SITE, _SITE_SHARE * sizes.sum())
    asked = (district | site)[group] & ~large
    if not asked.any():
        return np.asarray(asked)
    gap = np.full(len(members), np.inf)
    np.minimum.at(gap, group[asked], KDTree(places[large]).query(places[asked])[0])
    step, widest = _DISTRICT_GAPS
    district &= (gap <= widest) & (share >= _DISTRICT_SHARE * gap / step)
    return np.asarray((district | (site & (gap <= _SPANS[1])))[group])


def without_holes(shape: shapely.Geometry) -> shapely.Geometry:
    """Polygons, with whatever they enclose."""
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(shape))))


def _without_specks(shape: shapely.Geometry, places: Floats, weights: Ints) -> shapely.Geometry:
    parts = shapely.get_parts(shape)
    if len(parts) == 1:
        return shapely.union_all(parts)
    part, place = shapely.STRtree(shapely.points(places)).query(parts, "intersects")
    held = np.bincount(part, weights[place], len(parts)).astype(np.int64)
    return shapely.union_all(parts[~_lowest(held, held, _SPECK_SHARE)])
