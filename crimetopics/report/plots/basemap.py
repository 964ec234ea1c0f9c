"""The streets and other lines that lie behind a map, with their names."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS, Proj

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import LENGTH, Cells
from crimetopics.cells.street_tags import StreetTags
from crimetopics.cells.streets import STREET
from crimetopics.errors import InputError
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer

_ROLE = "the backdrop"
_MARGIN = 0.1
# In metres. Finer detail would be hidden by the width of a line.
DETAIL = 2.0


@dataclass(frozen=True, eq=False)
class Basemap:
    """What tells a reader where a map is.

    Attributes:
        outline: The study area, in the `crs`.
        shapes: Lines and points.
        names: Each one's name, or "". A point with a name is labelled, but not drawn.
        has_backdrop: Whether any of them came from the user's backdrop.
    """

    outline: shapely.Geometry
    crs: CRS
    shapes: Geometries
    names: Geometries
    has_backdrop: bool

    @classmethod
    def from_outline(
        cls,
        outline: shapely.Geometry,
        crs: CRS,
        backdrop: LayerLike | None = None,
        *,
        shareable: bool = False,
    ) -> Self:
        """The user's `backdrop` of streets or boundaries, if any, around a study area."""
        shapes = names = np.empty(0, object)
        if backdrop is not None:
            shapes, names = _whole_streets(*_read_backdrop(backdrop, outline, crs, shareable))
        return cls(outline, crs, shapes, names, backdrop is not None)

    @classmethod
    def from_cells(
        cls, cells: Cells, backdrop: LayerLike | None = None, *, shareable: bool = False
    ) -> Self:
        """The same around some cells, with the cells too if they are streets."""
        assert cells.crs is not None
        base = cls.from_outline(cells.outline, cells.crs, backdrop, shareable=shareable)
        if cells.measure is not LENGTH:
            return base
        names = cells.to_frame().reindex(columns=[STREET], fill_value="")[STREET]
        return base.with_shapes(*_whole_streets(cells.geometry, names.to_numpy(object)))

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
        projection, middle = Proj(self.crs), self.outline.centroid
        place = projection(middle.x, middle.y, inverse=True)
        return -float(projection.get_factors(*place).meridian_convergence)

    def with_shapes(self, shapes: Geometries, names: Geometries) -> Self:
        """The same, with more on it."""
        return replace(
            self, shapes=np.append(self.shapes, shapes), names=np.append(self.names, names)
        )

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
    backdrop: LayerLike, outline: shapely.Geometry, crs: CRS, shareable: bool
) -> tuple[Geometries, Geometries]:
    """The lines, edges and points in and around the study area. Only lines have names."""
    layer = read_layer(backdrop, _ROLE)
    if shareable:
        check_not_reused(layer.columns, layer_label(backdrop, _ROLE))
    # An extract of OpenStreetMap has every fence and pavement. A named river is a landmark.
    tags = StreetTags(layer)
    clutter = ~tags.roads & (tags.names == "").to_numpy(bool) & tags.roads.any()
    given = shapely.force_2d(layer.geometry.to_crs(crs).to_numpy())
    given[clutter & (shapely.get_dimensions(given) == 1)] = None
    # Twice, because a collection may hold multi-part shapes.
    members, rows = shapely.get_parts(given, return_index=True)
    parts, owners = shapely.get_parts(members, return_index=True)
    dimensions, rings = shapely.get_dimensions(parts), shapely.get_rings(parts)
    names = np.where(dimensions == 1, tags.names.to_numpy(object)[rows[owners]], "")
    shapes = np.append(parts[dimensions < 2], rings)
    names = np.append(names[dimensions < 2], np.full(len(rings), "", object))

    west, south, east, north = outline.bounds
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
    if not len(named := np.flatnonzero(names != "")):
        return shapely.simplify(shapes, DETAIL), names
    codes, distinct = pd.factorize(names[named], sort=True)
    order = codes.argsort(kind="stable")
    streets = shapely.multilinestrings(shapes[named[order]], indices=codes[order])
    lines, owners = shapely.get_parts(shapely.line_merge(streets), return_index=True)
    others = np.delete(shapes, named)
    return (
        shapely.simplify(np.append(lines, others), DETAIL, preserve_topology=False),
        np.append(distinct[owners], np.full(len(others), "", object)),
    )
