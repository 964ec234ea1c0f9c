"""Read a study area from a GIS file."""

import warnings
import zipfile
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.errors import CrimetopicsWarning, InputError
from crimetopics.geometry import DEGREES, project_shape, repaired, utm_zone
from crimetopics.incidents.sources import PathLike

BoundaryLike: TypeAlias = PathLike | gpd.GeoDataFrame | gpd.GeoSeries

# Neighbouring districts seldom touch exactly. Gaps of up to twice this, in metres, are closed.
_HAIRLINE = 0.5


def read_boundary(boundary: BoundaryLike) -> shapely.Geometry:
    """All of the boundary's polygons as one valid shape, in degrees."""
    if isinstance(boundary, gpd.GeoDataFrame | gpd.GeoSeries):
        label, layers = "the boundary", [boundary.geometry]
    elif isinstance(boundary, shapely.Geometry):
        raise InputError(
            "a bare shape has no CRS. Give the boundary as GeoSeries([shape], crs=...)."
        )
    else:
        label, layers = str(boundary), _read_layers(Path(boundary).expanduser())

    shapes = [found for layer in layers if (found := _polygons_in_degrees(label, layer))]
    if not shapes:
        raise InputError(f"{label} holds no polygon. Give a file with the study area's outline.")
    if len(shapes) > 1:
        message = f"{label} has {len(shapes)} layers of polygons. The study area is all of them."
        warnings.warn(message, CrimetopicsWarning, stacklevel=3)
    polygons = [polygon for layer in shapes for polygon in layer]
    whole = shapely.union_all(polygons)
    if len(polygons) == 1:
        return whole
    metres = utm_zone(whole.centroid.x, whole.centroid.y)
    grown = project_shape(whole, DEGREES, metres).buffer(_HAIRLINE, join_style="mitre")
    return project_shape(grown.buffer(-_HAIRLINE, join_style="mitre"), metres, DEGREES)


def _read_layers(path: Path) -> list[gpd.GeoSeries]:
    if not path.exists():
        raise InputError(f"the boundary {path} does not exist. Check the path.")
    try:
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            return [gpd.read_parquet(path).geometry]
        if path.suffix.lower() in (".feather", ".arrow"):
            return [gpd.read_feather(path).geometry]
        return [
            gpd.read_file(dataset, layer=name, columns=[], on_invalid="fix").geometry
            for dataset in _datasets(path)
            for name in gpd.list_layers(dataset).dropna()["name"]
        ]
    except (DataSourceError, DataLayerError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot read the boundary {path}: it is damaged, incomplete or not a GIS file "
            f"({str(error).split(';')[0]}). Give a GeoPackage, GeoJSON, KML or shapefile."
        ) from error


def _datasets(path: Path) -> list[str]:
    """What to ask GDAL for. It does not look into a zip's folders by itself."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        members = [
            f"/vsizip/{path.resolve().as_posix()}/{name}"
            for name in archive.namelist()
            if name.lower().endswith((".shp", ".gpkg", ".geojson", ".kml", ".tab"))
            and not Path(name).name.startswith(".")
        ]
    return members or [str(path)]


def _polygons_in_degrees(label: str, layer: gpd.GeoSeries) -> list[shapely.Geometry]:
    shapes = layer[~(shapely.is_missing(layer.array) | layer.is_empty)]
    if not shapely.area(shapes.array).any():
        # KML and CAD files often draw an outline as a closed line.
        rings = shapely.get_parts(shapely.polygonize(shapely.get_parts(shapes.array)))
        shapes = gpd.GeoSeries([*shapes, *rings], crs=layer.crs)
    polygons = [polygon for shape in shapes if not (polygon := repaired(shape)).is_empty]
    if not polygons:
        return []
    if layer.crs is not None:
        polygons = list(gpd.GeoSeries(polygons, crs=layer.crs).to_crs(DEGREES))
    if not (np.abs(shapely.total_bounds(polygons)) <= (180, 90, 180, 90)).all():
        raise InputError(
            f"{label} has coordinates that are not degrees, and no coordinate system that fits "
            "them. Set its CRS in your GIS and save it again; a shapefile needs its .prj file."
        )
    return [repaired(polygon) for polygon in polygons]
