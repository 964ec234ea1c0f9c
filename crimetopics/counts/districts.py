"""The user's districts, each of which gets its own hotspots and alerts."""

from collections.abc import Iterator

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Geometries, Ints
from crimetopics.cells.overlay import holding
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError, Notice, some
from crimetopics.geometry import all_repaired, project_shapes
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_polygons
from crimetopics.warning_codes import Code

_ROLE = "the file of districts"
# Districts that share less than this much of the smaller one were merely drawn roughly.
_SLIVER = 0.05
_MOST_NAMED = 3


def read_districts(areas: LayerLike, column: str | None) -> gpd.GeoSeries:
    """Each district's polygon, by name. Rows with one name are one district."""
    layer = read_polygons(areas, _ROLE)
    names = names_in(layer, column, layer_label(areas, _ROLE))
    shapes = layer.geometry.groupby(names).apply(lambda parts: shapely.union_all(parts.array))
    order = pd.to_numeric(shapes.index, errors="coerce").argsort(kind="stable")
    districts = gpd.GeoSeries(shapes, crs=layer.crs).iloc[order]

    polygons = districts.to_numpy()
    first, second = _touching(polygons)
    sizes = shapely.area(polygons)
    shared = shapely.area(shapely.intersection(polygons[first], polygons[second]))
    if (real := shared > _SLIVER * np.minimum(sizes[first], sizes[second])).any():
        one, other = districts.index[[first[real][0], second[real][0]]]
        raise InputError(
            f'in {layer_label(areas, _ROLE)}, "{one}" and "{other}" overlap. A hotspot can belong '
            "to only one district: keep one level of areas, or trim the overlap."
        )
    return districts


def project_districts(districts: gpd.GeoSeries, crs: CRS) -> Geometries:
    """The districts in `crs`. An area that two of them claim goes to the first."""
    polygons = project_shapes(districts.to_numpy(), districts.crs, crs)
    for first, second in zip(*_touching(polygons), strict=True):
        polygons[second] = polygons[second].difference(polygons[first])
    return all_repaired(polygons)


def check_within(districts: Geometries, area: shapely.Geometry, source: str | None) -> None:
    """Refuse districts that all lie outside the area."""
    near = districts[shapely.intersects(districts, area)]
    if not any(district.intersection(area).area for district in near):
        raise InputError(
            f"no district of {source} lies in the study area. Give --areas the districts of the "
            "same place, and check their CRS."
        )


def unreported_districts(data: SpaceTimeCounts, districts: gpd.GeoSeries) -> Iterator[Notice]:
    """A warning that names the districts which report nothing for a time, if any do."""
    if not (gaps := [gap for gap in data.gaps if gap.places is not None]):
        return
    assert data.cells.crs is not None
    district = holding(project_districts(districts, data.cells.crs), data.places) + 1
    sizes, parts = np.bincount(district, minlength=len(districts) + 1), []
    for gap in gaps:
        silent = np.bincount(district[gap.places], minlength=len(sizes))
        shares = (silent / sizes.clip(min=1))[1:]
        names = [*districts.index[shares > 0.5]] or [f"part of {districts.index[shares.argmax()]}"]
        if shares.any():
            parts.append(f"{some(names)} {'are' if names[1:] else 'is'} unreported {gap.dates}")
    if parts:
        latest = some(parts[::-1], _MOST_NAMED, "; ")
        yield Notice.public(
            Code.UNREPORTED_AREA, f"{latest}. The forecast there rests on the rest of the record."
        )


def _touching(shapes: Geometries) -> Ints:
    pairs: Ints = shapely.STRtree(shapes).query(shapes, "intersects")
    return pairs[:, pairs[0] < pairs[1]]
