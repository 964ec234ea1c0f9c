"""Choose the study area and its cells, and set aside the rows that lie beyond it."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import Cells
from crimetopics.cells.kinds import KINDS, cells_from_layer, is_given, kind_of
from crimetopics.cells.outline import outline_of
from crimetopics.cells.street_lines import StreetLines
from crimetopics.cells.streets import REACH, StreetNetwork
from crimetopics.errors import InputError, Notice, some, warn
from crimetopics.geometry import DEGREES, distinct_rows, project, project_shape, utm_zone
from crimetopics.incidents.filters import at_points
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer
from crimetopics.incidents.placeholders import precinct_points
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.selection import Rows
from crimetopics.settings.forecast import CELL_SIZE, CellSettings
from crimetopics.warning_codes import Code

# Cells are too fine for the points of precincts if this many fit from one point to the next.
_CELLS_BETWEEN = 3
OFF_NETWORK = "off_network"
# In degrees, the corners of a box round the United Kingdom.
_UNITED_KINGDOM = (-8.7, 49.8), (1.8, 61.0)
# Rows lie on a list of anonymous points if they have fewer distinct places than this for each.
MOST_PLACES_A_ROW = 0.8


@dataclass(frozen=True)
class Placed:
    """The rows within `outline`. Row i is at places[place[i]], and places are distinct."""

    rows: Rows
    places: Floats
    place: Ints
    outline: shapely.Geometry
    crs: CRS
    cells: Cells | None

    def only(self, kept: Bools, unlocated: Bools, reason: str) -> Self:
        """Some of the rows, and of the tally of the unlocated. The rest are counted as dropped."""
        rows = replace(self.rows.without(~kept, reason), unlocated=self.rows.unlocated[unlocated])
        _check_any(rows, "outside the dates of the rest", "Check the dates")
        used = np.bincount(self.place[kept], minlength=len(self.places)) > 0
        place = (np.cumsum(used) - 1)[self.place[kept]]
        return replace(self, rows=rows, places=self.places[used], place=place)


def place_rows(
    rows: Rows, cells: Cells | StreetLines | None, *, like: Placed | None = None
) -> Placed:
    """The study area is the cells', or else the boundary, or else an outline of all categories.

    The outline and the CRS are those of any other rows that these are placed `like`.
    """
    provenance, degrees, known = rows.provenance, rows.degrees, like or cells
    if known is None or isinstance(known, StreetLines):
        crs: CRS | None = utm_zone(*np.median(degrees, axis=0))
    else:
        crs = known.crs
    assert crs is not None
    pairs, place = distinct_rows(degrees)
    places = project(pairs, DEGREES, crs)
    sizes = np.bincount(place, rows.table["count"], len(places)).astype(np.int64)
    if isinstance(cells, StreetLines):
        cells = _network(cells, provenance, places, sizes, crs)
    if cells is not None:
        outline, reason = cells.outline, "outside_cells"
    elif (area := provenance.study_area()) is not None:
        outline, reason = project_shape(area, DEGREES, crs), "outside_boundary"
    elif like is not None:
        outline, reason = like.outline, "stray"
    else:
        outline, reason = outline_of(places, sizes), "stray"

    def within(points: Floats) -> Bools:
        if cells is None:
            return np.asarray(shapely.intersects_xy(outline, *points.T))
        return cells.locate(points) >= 0

    kept = within(places)
    swapped = ~kept
    swapped[~kept] = within(project(pairs[~kept, ::-1], DEGREES, crs))
    off = ~kept & ~swapped
    off[off] = cells is not None and cells.covers(places[off])
    rows = rows.without(swapped[place], "swapped_axes")
    rows = rows.without(off[place[~swapped[place]]], OFF_NETWORK)
    rows = rows.without(~kept[place[~(swapped | off)[place]]], reason)
    # As large a share of the unlocated incidents is taken to lie outside.
    unlocated = rows.unlocated.assign(count=rows.unlocated["count"] * kept[place].mean())
    rows = replace(rows, unlocated=unlocated)
    if off[place].sum() > kept[place].sum():
        raise InputError(
            f"most incidents in {provenance.inputs} lie more than {REACH:g} m from every street "
            "in the file of cells. Give --cells a file with the minor streets too, and check the "
            "CRS of both."
        )
    if cells is None:
        _check_any(rows, "outside the study area", "Check --boundary")
    else:
        _check_any(rows, "in none of the cells", "Give --cells for the same area")
    return Placed(
        rows, places[kept], (np.cumsum(kept) - 1)[place[kept[place]]], outline, crs, cells
    )


def _network(
    lines: StreetLines, provenance: Provenance, places: Floats, sizes: Ints, crs: CRS
) -> StreetNetwork:
    """The segments within the boundary, or else around so many incidents at some places."""
    if (boundary := provenance.study_area()) is None:
        network = lines.network(crs, lines.area_around(places, sizes, crs))
    else:
        network = lines.network(crs, project_shape(boundary, DEGREES, crs))
    if network is None:
        raise InputError(
            f"the streets in {lines.label} lie nowhere near the incidents in "
            f"{provenance.inputs}. Give --cells for the same area, and check the CRS of both."
        )
    return network


def _check_any(rows: Rows, where: str, remedy: str) -> None:
    if not rows.table["count"][rows.chosen].any():
        raise InputError(
            f"the incidents of {some(rows.categories, 3, ' and ')} in {rows.provenance.inputs} lie "
            f"{where}. {remedy}."
        )


@dataclass(frozen=True)
class CellChoice:
    """The settings, with the name of their `kind`, and the user's own cells if they are `given`."""

    settings: CellSettings
    kind: str
    given: Cells | StreetLines | None = None

    @classmethod
    def from_settings(cls, settings: CellSettings) -> Self:
        """Read the user's cells, unless the settings name a kind that is built."""
        named = settings.cells
        built = isinstance(named, str) and named in KINDS and not is_given(named)
        if settings.cell_size is not None and not (built and "cell_size" in KINDS[named].options):
            raise InputError("a cell size applies only to --cells grid or --cells hex.")
        if built:
            return cls(settings, named)
        given: Cells | StreetLines = named if kind_of(named) else _read_cells(named)
        if given.crs is None:
            raise InputError("the cells have no CRS. Build them with crs=...")
        return cls(settings, str(kind_of(given)), given)

    def suited_to(self, rows: Rows) -> Self:
        """The mesh in place of a file of streets, if the rows' places say nothing of their street.

        data.police.uk moves incidents to a few points, whose segments would seem to hold them all.
        """
        if not isinstance(self.given, StreetLines) or not _from_police_uk(rows):
            return self
        message = (
            "data.police.uk moves each incident to an anonymous point, often on another street. "
            "So the cells are a mesh, whose sizes are areas, and streets serve only as a backdrop."
        )
        warn(Notice.public(Code.STREETS_UNUSED, message), rows.provenance.warnings)
        return self.from_settings(self.settings.changed(cells="mesh"))

    @property
    def size(self) -> float:
        """The width of squares or hexagons, in metres."""
        return self.settings.cell_size or CELL_SIZE

    @property
    def follow_incidents(self) -> bool:
        """Whether the cells' shapes depend on where the incidents were."""
        return KINDS[self.kind].adaptive

    def build(
        self, places: Floats, counts: Ints, outline: shapely.Geometry, crs: CRS | None
    ) -> Cells:
        """The cells for so many incidents at each of places[n, 2]. They must not be `given`."""
        build = KINDS[self.kind].build
        assert build is not None
        return build(self.settings, places, counts, outline, crs)

    def describe(self) -> dict[str, Any]:
        """The settings that apply to this kind, for a summary."""
        idle = {name for kind in KINDS.values() for name in kind.options}
        idle -= set(KINDS[self.kind].options)
        settings = self.settings.to_summary(cells=self.kind, cell_size=self.size)
        return {name: value for name, value in settings.items() if name not in idle}

    def check_precision(self, placed: Placed) -> None:
        """Refuse cells far finer than rows that have one point for each precinct or the like."""
        table, provenance = placed.rows.table, placed.rows.provenance
        rows = np.bincount(placed.place[table["count"].to_numpy() > 0])
        points, apart = precinct_points(placed.places, rows)
        if not len(points) or not self._too_fine(placed.cells, points, apart):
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

    def _too_fine(self, given: Cells | None, points: Floats, apart: float) -> bool:
        if given is None:
            width = self.settings.cutoff if self.follow_incidents else self.size
            return _CELLS_BETWEEN * width < apart
        width = given.measure.width(float(np.median(given.size[given.locate(points)])))
        return len(given) > _CELLS_BETWEEN * len(points) and _CELLS_BETWEEN * width < apart


def _from_police_uk(rows: Rows) -> bool:
    """It gives only the month, and snaps each incident to one of a list of points."""
    if rows.provenance.columns.get("time", "").lower() != "month":
        return False
    (low, high), middle = _UNITED_KINGDOM, np.median(rows.degrees, axis=0)
    if not ((middle > low) & (middle < high)).all():
        return False
    if "street" in rows.table and rows.table["street"].notna().any():
        return bool(rows.table["street"].dropna().str.match("(?i)on or near").mean() > 0.5)
    return bool(len(distinct_rows(rows.degrees)[0]) < MOST_PLACES_A_ROW * rows.table["count"].sum())


def read_streets(given: LayerLike, role: str) -> StreetLines:
    """The roads in a file of lines, with their names. `role` names it in messages."""
    layer = read_layer(given, role)
    try:
        return StreetLines.from_layer(layer)
    except InputError as error:
        raise InputError(f"in {layer_label(given, role)}, {error}") from error


def _read_cells(cells: LayerLike) -> Cells | StreetLines:
    try:
        layer = read_layer(cells, "the file of cells")
    except InputError as error:
        if isinstance(error.__cause__, FileNotFoundError):
            raise InputError(f"{error} --cells takes mesh, grid, hex or a GIS file.") from error
        raise
    try:
        found = cells_from_layer(layer)
    except InputError as error:
        raise InputError(f"{layer_label(cells, 'in the layer')}, {error}") from error
    if not isinstance(found, StreetLines):
        return found
    label = layer_label(cells, "the file of cells")
    if shapeless := np.count_nonzero(shapely.get_num_coordinates(layer.geometry.array) == 0):
        message = (
            f"{label} has no readable shape for {shapeless:,} of its {len(layer):,} features. "
            "Check that no street is missing."
        )
        warn(Notice(Code.MISSING_SHAPES, message))
    return replace(found, label=label)
