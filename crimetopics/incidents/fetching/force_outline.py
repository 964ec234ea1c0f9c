"""A force's outline, which the service gives only as the boundaries of its neighbourhoods."""

import io
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import shapely

from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, repaired
from crimetopics.incidents.boundary import read_boundary
from crimetopics.incidents.fetching.connection import RefusedError
from crimetopics.incidents.fetching.disk import Cache, write_whole
from crimetopics.incidents.fetching.service import Service
from crimetopics.progress import track

# In degrees. A hole with no point this far (20 to 30 m) from its edge is a gap between two
# neighbourhoods. A wider one may be another force, as the City is within the Metropolitan.
_SLIVER = 0.0003


def write_outline(service: Service, force: str, path: Path, cache: Cache, progress: bool) -> None:
    """Join the force's neighbourhoods, and write them as KML."""
    neighbourhoods = service.neighbourhoods(force)
    shapes = []
    with track("Fetching the force's outline", len(neighbourhoods), show=progress) as advance:
        for code, name in neighbourhoods.items():
            try:
                corners = cache.get(code) or service.corners(force, code)
            except RefusedError as error:
                raise _incomplete(force, name, f" {error}") from error
            if (shape := _ground(corners)).is_empty:
                raise _incomplete(force, name)
            cache.put(code, corners)
            shapes.append(shape)
            advance(1)
    outline = _without_slivers(read_boundary(gpd.GeoSeries(shapes, crs=DEGREES)))
    kml = io.BytesIO()
    layer = gpd.GeoDataFrame({"Name": [force]}, geometry=[outline], crs=DEGREES)
    layer.to_file(kml, driver="KML", layer="outline")
    write_whole(path, kml.getvalue())


def _incomplete(force: str, name: str, cause: str = "") -> InputError:
    return InputError(
        f'the service has no boundary for the neighbourhood "{name}", so the crimes there would '
        f"be lost.{cause} Take {force}.kml from https://data.police.uk/data/boundaries/, and give "
        "it as --boundary in place of --force."
    )


def _ground(corners: Sequence[Sequence[float]]) -> shapely.Geometry:
    """What a list of corners encloses. It may hold several closed rings, one after another."""
    rings: list[list[Sequence[float]]] = [[]]
    for corner in corners:
        rings[-1].append(corner)
        if len(rings[-1]) > 3 and corner == rings[-1][0]:
            rings.append([])
    ground = shapely.Polygon()
    for ring in rings:
        if len(ring) > 2:
            ground = ground.symmetric_difference(repaired(shapely.Polygon(ring)))
    return repaired(ground)


def _without_slivers(outline: shapely.Geometry) -> shapely.Geometry:
    parts = []
    for part in shapely.get_parts(outline):
        holes = [ring for ring in part.interiors if shapely.Polygon(ring).buffer(-_SLIVER).area]
        parts.append(shapely.Polygon(part.exterior, holes))
    return shapely.union_all(parts)
