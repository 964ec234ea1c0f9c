"""Put rows on the map, choose the study area, and set aside what lies beyond it or its dates."""

from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.errors import InputError
from crimetopics.forecast.record import stray_dates
from crimetopics.forecast.rows import Rows
from crimetopics.geometry import DEGREES, distinct_rows, project, project_shape, utm_zone
from crimetopics.incidents.screening import drop
from crimetopics.mesh import Mesh
from crimetopics.mesh.outline import outline_of


@dataclass(frozen=True)
class Placed:
    """The rows within `outline`. Row i is at places[place[i]], and places are distinct."""

    rows: Rows
    places: Floats
    place: Ints
    outline: shapely.Geometry
    crs: CRS
    mesh: Mesh | None


def place_rows(rows: Rows, mesh: Mesh | None) -> Placed:
    """The study area is the mesh's, or else the boundary, or else an outline of all categories."""
    provenance = deepcopy(rows.provenance)
    strays = stray_dates(rows.times, rows.chosen, provenance)
    rows = replace(rows, table=drop(rows.table, strays, "stray_date", provenance))
    degrees = rows.degrees
    crs = utm_zone(*np.median(degrees, axis=0)) if mesh is None else mesh.crs
    assert crs is not None
    pairs, place = distinct_rows(degrees)
    places = project(pairs, DEGREES, crs)
    if mesh is not None:
        outline, reason = mesh.outline, "outside_cells"
    elif (area := provenance.study_area()) is not None:
        outline, reason = project_shape(area, DEGREES, crs), "outside_boundary"
    else:
        incidents = np.repeat(places[place], rows.table["count"], axis=0)
        outline, reason = outline_of(incidents), "stray"

    def within(points: Floats) -> Bools:
        inside = (
            shapely.intersects_xy(outline, *points.T) if mesh is None else mesh.locate(points) >= 0
        )
        return np.asarray(inside)

    kept = within(places)
    swapped = ~kept
    swapped[~kept] = within(project(pairs[~kept, ::-1], DEGREES, crs))
    table = drop(rows.table, swapped[place], "swapped_axes", provenance)
    table = drop(table, ~kept[place[~swapped[place]]], reason, provenance)
    remaining = replace(rows, table=table, provenance=provenance)
    if not table["count"][remaining.chosen].any():
        where, remedy = "outside the study area or its dates", "Check --boundary and the dates"
        if mesh is not None:
            where, remedy = "in none of the cells", "Give --cells for the same area"
        raise InputError(
            f"the incidents of {' and '.join(rows.categories)} in {provenance.inputs} lie {where}. "
            f"{remedy}."
        )
    return Placed(
        remaining, places[kept], (np.cumsum(kept) - 1)[place[kept[place]]], outline, crs, mesh
    )
