"""The streets and other lines that lie behind a map, with their names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely
from pyproj import Proj

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import LENGTH, Cells
from crimetopics.errors import InputError
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer

_ROLE = "the backdrop"
_MARGIN = 0.1
# In metres. Finer detail would be hidden by the width of a line.
DETAIL = 2.0


def street_names(layer):
    found = [name for name in layer.columns if "name" in name.lower()]
    return layer[found[0]].fillna("").to_numpy(object) if found else np.full(len(layer), "", object)


@dataclass(frozen=True, eq=False)
class Basemap:
    """What tells a reader where a map of some cells is.

    Attributes:
        shapes: Lines and points, in the cells' CRS.
        names: Each one's name, or "". A point with a name is labelled, but not drawn.
        has_backdrop: Whether any of them came from the user's backdrop.
    """

    cells: Cells
    shapes: Geometries
    names: Geometries
    has_backdrop: bool

    @classmethod
    def from_cells(
        cls, cells: Cells, backdrop: LayerLike | None = None, *, shareable: bool = False
    ) -> Self:
        """The user's `backdrop` of streets or boundaries, and the cells if they are streets."""
        shapes, names = np.empty(0, object), np.empty(0, object)
        if backdrop is not None:
            shapes, names = _read_backdrop(backdrop, cells, shareable)
        if cells.measure is LENGTH:
            lines, owners = shapely.get_parts(cells.geometry, return_index=True)
            shapes = np.append(shapes, lines)
            names = np.append(names, street_names(cells.to_frame())[owners])
        return cls(cells, *_whole_streets(shapes, names), backdrop is not None)

    @property
    def is_named(self) -> bool:
        """Whether it has anything to label."""
        return bool((self.names != "").any())

    @cached_property
    def lengths(self) -> Floats:
        """The whole length of each shape's street. The longest are taken for the main ones."""
        each = pd.Series(shapely.length(self.shapes))
        return np.asarray(each.groupby(self.names).transform("sum"))

    @cached_property
    def north(self) -> float:
        """How many degrees clockwise from the top of a map true north lies."""
        projection, middle = Proj(self.cells.crs), self.cells.outline.centroid
        place = projection(middle.x, middle.y, inverse=True)
        return -float(projection.get_factors(*place).meridian_convergence)

    def with_places(self, points: Floats, names: Geometries) -> Self:
        """The same, with names at some points."""
        named = names != ""
        shapes = np.append(self.shapes, shapely.points(points[named]))
        return replace(self, shapes=shapes, names=np.append(self.names, names[named]))

    def within(self, bounds: tuple[float, ...]) -> tuple[Geometries, Ints]:
        """The parts of the shapes that lie within some bounds, and the shape that each is of."""
        near = np.sort(self._tree.query(shapely.box(*bounds)))
        cut = shapely.clip_by_rect(self.shapes[near], *bounds)
        parts, owners = shapely.get_parts(cut, return_index=True)
        return parts, near[owners]

    @cached_property
    def _tree(self) -> shapely.STRtree:
        return shapely.STRtree(self.shapes)


def _read_backdrop(
    backdrop: LayerLike, cells: Cells, shareable: bool
) -> tuple[Geometries, Geometries]:
    """The lines, edges and points in and around the study area. Only lines have names."""
    layer = read_layer(backdrop, _ROLE)
    if shareable:
        check_not_reused(layer.columns, layer_label(backdrop, _ROLE))
    given = shapely.force_2d(layer.geometry.to_crs(cells.crs).to_numpy())
    # Twice, because a collection may hold multi-part shapes.
    members, rows = shapely.get_parts(given, return_index=True)
    parts, owners = shapely.get_parts(members, return_index=True)
    dimensions, rings = shapely.get_dimensions(parts), shapely.get_rings(parts)
    names = np.where(dimensions == 1, street_names(layer)[rows[owners]], "")
    shapes = np.append(parts[dimensions < 2], rings)
    names = np.append(names[dimensions < 2], np.full(len(rings), "", object))

    west, south, east, north = cells.outline.bounds
    margin = _MARGIN * max(east - west, north - south)
    finite = np.isfinite(shapely.bounds(shapes)).all(axis=1)
    bounds = west - margin, south - margin, east + margin, north + margin
    near, kept = shapely.get_parts(shapely.clip_by_rect(shapes[finite], *bounds), return_index=True)
    if not len(near):
        raise InputError(
            f"{layer_label(backdrop, _ROLE)} has no line or edge near the study area. Check that "
            "it is the right file, and that its coordinate system is set."
        )
    return near, names[finite][kept]


def _whole_streets(shapes: Geometries, names: Geometries) -> tuple[Geometries, Geometries]:
    """Join the lines of each name end to end, since a label is longer than a block."""
    named = np.flatnonzero(names != "")
    codes, distinct = pd.factorize(names[named], sort=True)
    order = codes.argsort(kind="stable")
    streets = shapely.multilinestrings(shapes[named[order]], indices=codes[order]) if len(named) else []
    lines, owners = shapely.get_parts(shapely.line_merge(streets), return_index=True)
    others = np.delete(shapes, named)
    return (
        shapely.simplify(np.append(lines, others), DETAIL),
        np.append(distinct[owners], np.full(len(others), "", object)),
    )
