"""Read the districts among which hotspots are shared out."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Geometries
from crimetopics.errors import InputError
from crimetopics.geometry import all_repaired, project_shapes
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_polygons

_ROLE = "the file of districts"
# Districts that share less than this much of the smaller one were merely drawn roughly.
_SLIVER = 0.05


def read_districts(areas: LayerLike, column: str | None) -> gpd.GeoSeries:
    """Each district's ground, by name. Rows with one name are one district."""
    layer = read_polygons(areas, _ROLE)
    names = names_in(layer, column, layer_label(areas, _ROLE))
    shapes = layer.geometry.groupby(names).apply(lambda parts: shapely.union_all(parts.array))
    order = pd.to_numeric(shapes.index, errors="coerce").argsort(kind="stable")
    districts = gpd.GeoSeries(shapes, crs=layer.crs).iloc[order]

    ground = districts.to_numpy()
    first, second = _touching(ground)
    sizes = shapely.area(ground)
    shared = shapely.area(shapely.intersection(ground[first], ground[second]))
    if (real := shared > _SLIVER * np.minimum(sizes[first], sizes[second])).any():
        one, other = districts.index[[first[real][0], second[real][0]]]
        raise InputError(
            f'in {layer_label(areas, _ROLE)}, "{one}" and "{other}" overlap. A hotspot can belong '
            "to only one district: keep one level of areas, or trim the overlap."
        )
    return districts


def laid_out(districts: gpd.GeoSeries, crs: CRS) -> Geometries:
    """The districts in `crs`. Ground that two of them claim goes to the first."""
    ground = project_shapes(districts.to_numpy(), districts.crs, crs)
    for first, second in zip(*_touching(ground), strict=True):
        ground[second] = ground[second].difference(ground[first])
    return all_repaired(ground)


def check_within(districts: Geometries, area: shapely.Geometry, source: str | None) -> None:
    """Refuse districts that all lie outside the area."""
    near = districts[shapely.intersects(districts, area)]
    if not any(district.intersection(area).area for district in near):
        raise InputError(
            f"no district of {source} lies in the study area. Give --areas the districts of the "
            "same place, and check their CRS."
        )


def _touching(shapes: Geometries) -> np.ndarray:
    pairs: np.ndarray = shapely.STRtree(shapes).query(shapes, "intersects")
    return pairs[:, pairs[0] < pairs[1]]
