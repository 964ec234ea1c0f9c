"""The cells that a run asks for: the user's own, or those of a kind that is built."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import shapely
from pyproj import CRS

from crimetopics.arrays import Floats, Ints
from crimetopics.cells.base import Cells
from crimetopics.cells.kinds import KINDS, cells_from_layer, is_given, kind_of
from crimetopics.cells.street_lines import StreetLines
from crimetopics.cells.streets import StreetNetwork
from crimetopics.counts.study_area import MOST_PLACES_A_ROW, Placed, place_rows
from crimetopics.errors import InputError, Notice, warn
from crimetopics.geometry import DEGREES, distinct_rows, project, project_shape, utm_zone
from crimetopics.incidents.filters import at_points
from crimetopics.incidents.layers import LayerLike, layer_label, read_layer
from crimetopics.incidents.placeholders import precinct_points
from crimetopics.incidents.selection import Rows
from crimetopics.settings.forecast import CELL_SIZE, CellSettings
from crimetopics.warning_codes import Code

# Cells are too fine for the points of precincts if this many fit from one point to the next.
_CELLS_BETWEEN = 3
# In degrees, the corners of a box round the United Kingdom.
_UNITED_KINGDOM = (-8.7, 49.8), (1.8, 61.0)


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

    def place(self, rows: Rows) -> Placed:
        """The rows within the user's own cells, or else within their study area."""
        given = self.given
        return place_rows(rows, _network(given, rows) if isinstance(given, StreetLines) else given)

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


def _network(lines: StreetLines, rows: Rows) -> StreetNetwork:
    """The segments within the boundary, or else around the incidents."""
    crs = utm_zone(*np.median(rows.degrees, axis=0))
    if (boundary := rows.provenance.study_area()) is None:
        pairs, place = distinct_rows(rows.degrees)
        sizes = np.bincount(place, rows.table["count"]).astype(np.int64)
        network = lines.network(crs, lines.area_around(project(pairs, DEGREES, crs), sizes, crs))
    else:
        network = lines.network(crs, project_shape(boundary, DEGREES, crs))
    if network is None:
        raise InputError(
            f"the streets in {lines.label} lie nowhere near the incidents in "
            f"{rows.provenance.inputs}. Give --cells for the same area, and check the CRS of both."
        )
    return network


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
