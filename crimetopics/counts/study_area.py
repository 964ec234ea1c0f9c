"""Choose the study area and its cells, and set aside the rows that lie beyond it."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.grid import build_grid, build_hexagons
from crimetopics.cells.mesh import Mesh, build_mesh, check_spacing
from crimetopics.cells.outline import outline_of
from crimetopics.errors import InputError, check_positive, some
from crimetopics.geometry import DEGREES, distinct_rows, project, project_shape, utm_zone
from crimetopics.incidents.filters import at_points
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer
from crimetopics.incidents.placeholders import precinct_points
from crimetopics.incidents.selection import Rows

_LATTICES = {"grid": build_grid, "hex": build_hexagons}
_CELL_SIZE = 250.0
# Cells are too fine for the points of precincts if this many fit from one point to the next.
_CELLS_BETWEEN = 3


@dataclass(frozen=True)
class Placed:
    """The rows within `outline`. Row i is at places[place[i]], and places are distinct."""

    rows: Rows
    places: Floats
    place: Ints
    outline: shapely.Geometry
    crs: CRS
    mesh: Mesh | None

    def only(self, kept: Bools, unlocated: Bools, reason: str) -> Self:
        """Some of the rows, and of the tally of the unlocated. The rest are counted as dropped."""
        rows = replace(self.rows.without(~kept, reason), unlocated=self.rows.unlocated[unlocated])
        _check_any(rows, "outside the dates of the rest", "Check the dates")
        used = np.bincount(self.place[kept], minlength=len(self.places)) > 0
        place = (np.cumsum(used) - 1)[self.place[kept]]
        return replace(self, rows=rows, places=self.places[used], place=place)


def place_rows(rows: Rows, mesh: Mesh | None) -> Placed:
    """The study area is the mesh's, or else the boundary, or else an outline of all categories."""
    provenance, degrees = rows.provenance, rows.degrees
    crs = utm_zone(*np.median(degrees, axis=0)) if mesh is None else mesh.crs
    assert crs is not None
    pairs, place = distinct_rows(degrees)
    places = project(pairs, DEGREES, crs)
    if mesh is not None:
        outline, reason = mesh.outline, "outside_cells"
    elif (area := provenance.study_area()) is not None:
        outline, reason = project_shape(area, DEGREES, crs), "outside_boundary"
    else:
        sizes = np.bincount(place, rows.table["count"], len(places))
        outline, reason = outline_of(places, sizes), "stray"

    def within(points: Floats) -> Bools:
        inside = (
            shapely.intersects_xy(outline, *points.T) if mesh is None else mesh.locate(points) >= 0
        )
        return np.asarray(inside)

    kept = within(places)
    swapped = ~kept
    swapped[~kept] = within(project(pairs[~kept, ::-1], DEGREES, crs))
    rows = rows.without(swapped[place], "swapped_axes")
    rows = rows.without(~kept[place[~swapped[place]]], reason)
    # As large a share of the unlocated incidents is taken to lie outside.
    unlocated = rows.unlocated.assign(count=rows.unlocated["count"] * kept[place].mean())
    rows = replace(rows, unlocated=unlocated)
    if mesh is None:
        _check_any(rows, "outside the study area", "Check --boundary")
    else:
        _check_any(rows, "in none of the cells", "Give --cells for the same area")
    return Placed(rows, places[kept], (np.cumsum(kept) - 1)[place[kept[place]]], outline, crs, mesh)


def _check_any(rows: Rows, where: str, remedy: str) -> None:
    if not rows.table["count"][rows.chosen].any():
        raise InputError(
            f"the incidents of {some(rows.categories, 3, ' and ')} in {rows.provenance.inputs} lie "
            f"{where}. {remedy}."
        )


@dataclass(frozen=True)
class CellChoice:
    """`kind` is "mesh", "grid", "hex" or "polygons". The last comes with its `given` cells."""

    kind: str
    cutoff: float
    max_edge: float
    size: float
    given: Mesh | None = None

    @classmethod
    def choose(
        cls, cells: str | LayerLike | Mesh, cutoff: float, max_edge: float, size: float | None
    ) -> Self:
        """Check the settings, and read the user's polygons if `cells` names none of the kinds."""
        check_spacing(cutoff, max_edge)
        kind = cells if isinstance(cells, str) and cells in ("mesh", *_LATTICES) else "polygons"
        if size is not None:
            check_positive("cell-size", size)
            if kind not in _LATTICES:
                raise InputError("a cell size applies only to --cells grid or --cells hex.")
        spacings = float(cutoff), float(max_edge), float(size or _CELL_SIZE)
        return cls(kind, *spacings, _own_cells(cells) if kind == "polygons" else None)

    @property
    def follow_incidents(self) -> bool:
        """Whether the cells' shapes depend on where the incidents were."""
        return self.kind == "mesh"

    def check_precision(self, placed: Placed) -> None:
        """Refuse cells far finer than rows that have one point for each precinct or the like."""
        table, provenance = placed.rows.table, placed.rows.provenance
        rows = np.bincount(placed.place[table["count"].to_numpy() > 0])
        points, apart = precinct_points(placed.places, rows)
        if not len(points) or not self._too_fine(points, apart):
            return
        longitude, latitude = project(points, placed.crs, DEGREES).T
        if at_points(
            longitude, latitude, np.array(provenance.reading.get("keep_points", []))
        ).any():
            return
        raise InputError(
            f"nearly all rows of {provenance.inputs} lie on {len(points):,} points about "
            f"{apart / 1000:.1f} km apart, as if each stood for a precinct. Finer cells would show "
            "false hotspots at those points. Give --cells with a GIS file of the precincts, or "
            f"--cells grid --cell-size {round(apart, -2):.0f}. If the points are real sites, name "
            f"one with --keep-point={longitude[0]:.6f},{latitude[0]:.6f}"
        )

    def _too_fine(self, points: Floats, apart: float) -> bool:
        if self.given is None:
            return _CELLS_BETWEEN * (self.cutoff if self.follow_incidents else self.size) < apart
        width = np.sqrt(np.median(self.given.size[self.given.locate(points)]))
        return len(self.given) > _CELLS_BETWEEN * len(points) and _CELLS_BETWEEN * width < apart

    def build(
        self, places: Floats, sizes: Ints, outline: shapely.Geometry, crs: CRS | None
    ) -> Mesh:
        """A mesh, grid or hexagons for so many incidents at each of places[n, 2]."""
        if self.follow_incidents:
            inside = sizes * shapely.intersects_xy(outline, *places.T)
            return build_mesh(
                places, outline, counts=inside, cutoff=self.cutoff, max_edge=self.max_edge, crs=crs
            )
        return _LATTICES[self.kind](outline, self.size, crs=crs)

    def describe(self) -> dict[str, str | float]:
        """The settings that apply to this kind."""
        if self.follow_incidents:
            return {"cells": self.kind, "cutoff": self.cutoff, "max_edge": self.max_edge}
        return {"cells": self.kind} | ({"cell_size": self.size} if self.given is None else {})


def _own_cells(cells: str | LayerLike | Mesh) -> Mesh:
    if isinstance(cells, Mesh):
        if cells.crs is None:
            raise InputError("the cells have no CRS. Build them with crs=...")
        return cells
    try:
        layer = read_layer(cells, "the file of cells")
    except InputError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            raise InputError(f"{error} --cells takes mesh, grid, hex or a GIS file.") from error
        raise
    try:
        return Mesh.from_polygons(layer)
    except InputError as error:
        raise InputError(f"{layer_label(cells, 'in the layer')}, {error}") from error
