"""Read a user's GIS file into one table with a known coordinate system."""

import os
import re
import warnings
import zipfile
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.errors import CrimetopicsWarning, InputError
from crimetopics.geometry import DEGREES, all_repaired
from crimetopics.incidents.sources import PathLike

LayerLike: TypeAlias = PathLike | gpd.GeoDataFrame | gpd.GeoSeries

_ZIPPED = (".shp", ".gpkg", ".geojson", ".kml", ".tab")
# Britain's statistical office ends such headings with NM, as in LAD21NM.
_NAMING = re.compile(r"name|nm$", re.IGNORECASE)
_FORMATS = "Give a GeoPackage, GeoJSON, KML, GeoParquet or shapefile."


def read_layer(given: LayerLike, role: str) -> gpd.GeoDataFrame:
    """The features of a GIS file or table, with their attributes, in their own order and CRS.

    `role` names it in messages, such as "the boundary". Without a CRS, coordinates that could be
    degrees are WGS 84. A file's layers are joined in the CRS of the first. Shapes are as given:
    they may be invalid, and some may be missing.
    """
    label = layer_label(given, role)
    if isinstance(given, gpd.GeoSeries):
        found = [gpd.GeoDataFrame(geometry=given.rename("geometry"))]
    elif isinstance(given, gpd.GeoDataFrame):
        found = [given.copy()]
    elif isinstance(given, str | os.PathLike):
        found = _read_file(Path(given).expanduser(), label)
    elif isinstance(given, shapely.Geometry):
        raise InputError(f"{role} is a bare shape, with no CRS. Give GeoSeries([shape], crs=...).")
    else:
        raise InputError(f"{role} is a {type(given).__name__}. Give a path or a GeoDataFrame.")

    layers = [_with_crs(layer, label) for layer in found if _has_shapes(layer)]
    if not layers:
        raise InputError(
            f"{label} holds no shapes that can be read. Export it again from your GIS."
        )
    if len(layers) == 1:
        return layers[0]
    message = f"{label} has {len(layers)} layers, and all are used. To use one, save it alone."
    warnings.warn(message, CrimetopicsWarning, stacklevel=2)
    return pd.concat([layer.to_crs(layers[0].crs) for layer in layers], ignore_index=True)


def read_polygons(given: LayerLike, role: str) -> gpd.GeoDataFrame:
    """`read_layer`, with every shape repaired. Points and lines are refused."""
    layer = read_layer(given, role).reset_index(drop=True)
    shapes = all_repaired(layer.geometry.to_numpy())
    if bare := np.count_nonzero(shapely.is_empty(shapes)):
        raise InputError(
            f"{bare:,} of the {len(layer):,} rows of {layer_label(given, role)} are empty, points "
            "or lines. Give polygons: buffer those rows in your GIS, or remove them."
        )
    return layer.set_geometry(shapes, crs=layer.crs)


def names_in(layer: gpd.GeoDataFrame, column: str | None, label: str) -> "pd.Series[str]":
    """Each row's name: from `column`, or else the likeliest column, or else its number."""
    table = pd.DataFrame(layer.select_dtypes(exclude="geometry")).rename(columns=str)
    texts: pd.DataFrame = (
        table.convert_dtypes().astype("string").apply(lambda values: values.str.strip())
    )
    blank = texts.fillna("") == ""
    if column is None:
        # A few rows without a name should not cost the others theirs.
        gaps = blank[[name for name in texts.columns if _NAMING.search(name)]].sum()
        if 0 < 2 * gaps.min() < len(table):
            fullest, unnamed = str(gaps.idxmin()), [f"Unnamed {n + 1}" for n in range(len(table))]
            texts[fullest], blank[fullest] = texts[fullest].mask(blank[fullest], unnamed), False
        usable = [
            name
            for name in texts.columns
            if not blank[name].any() and table[name].dtype.kind != "f"
        ]
        # A name may be shared by a district's islands. Anything else must tell the rows apart.
        kinds = {name: texts[name].nunique() for name in usable}
        named = [name for name in usable if _NAMING.search(name) and kinds[name] > 1]
        usable = sorted(named, key=lambda name: -kinds[name]) or sorted(
            (name for name in usable if kinds[name] == len(table)),
            key=lambda name: (not _NAMING.search(name), table[name].dtype.kind in "iu"),
        )
        return texts[usable[0]] if usable else pd.Series(range(1, len(layer) + 1)).astype("string")
    alike = [name for name in texts.columns if name.casefold() == column.casefold()]
    if not (found := [column] if column in alike else alike):
        have = ", ".join(texts.columns) or "none"
        raise InputError(f'{label} has no column "{column}". It has: {have}.')
    if nameless := blank[found[0]].sum():
        raise InputError(
            f'{label} has {nameless:,} rows with no "{found[0]}". Name or remove them.'
        )
    return texts[found[0]]


def layer_name(given: object) -> str:
    """A layer's path, if it has one."""
    return str(given) if isinstance(given, str | os.PathLike) else "the layer"


def layer_label(given: object, role: str) -> str:
    """What messages call a layer: its role, and its path if it has one."""
    return f"{role} {given}" if isinstance(given, str | os.PathLike) else role


def _read_file(path: Path, label: str) -> list[gpd.GeoDataFrame]:
    try:
        if not path.exists():
            raise FileNotFoundError
        if path.suffix.lower() in (".parquet", ".geoparquet"):
            return [gpd.read_parquet(path)]
        if path.suffix.lower() in (".feather", ".arrow"):
            return [gpd.read_feather(path)]
        with warnings.catch_warnings():
            # GDAL's advice about open rings is for programmers, and `on_invalid` closes them.
            warnings.filterwarnings("ignore", "Non closed ring", RuntimeWarning)
            return [
                gpd.read_file(dataset, layer=name, on_invalid="fix")
                for dataset in _datasets(path)
                for name in gpd.list_layers(dataset).dropna()["name"]
            ]
    except FileNotFoundError as error:
        raise InputError(f"{label} does not exist. Check the path.") from error
    except (DataSourceError, DataLayerError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot read {label}: it is damaged, incomplete or not a GIS file "
            f"({str(error).split(';')[0]}). {_FORMATS}"
        ) from error


def _datasets(path: Path) -> list[str]:
    """What to ask GDAL for. It does not look into a zip's folders by itself."""
    if path.suffix.lower() != ".zip":
        return [str(path)]
    with zipfile.ZipFile(path) as archive:
        members = [
            f"/vsizip/{path.resolve().as_posix()}/{name}"
            for name in archive.namelist()
            if name.lower().endswith(_ZIPPED) and not Path(name).name.startswith(".")
        ]
    return members or [str(path)]


def _has_shapes(layer: pd.DataFrame) -> bool:
    if not isinstance(layer, gpd.GeoDataFrame) or layer.active_geometry_name not in layer:
        return False
    return bool(shapely.get_num_coordinates(layer.geometry.array).any())


def _with_crs(layer: gpd.GeoDataFrame, label: str) -> gpd.GeoDataFrame:
    if layer.crs is not None and layer.crs.is_projected:
        return layer
    # GeoJSON and KML are read as degrees whatever they hold, so a stated CRS is checked too.
    if not (np.abs(layer.total_bounds) <= (180, 90, 180, 90)).all():
        raise InputError(
            f"{label} has coordinates that are not degrees, and no coordinate system that fits "
            "them. Set its CRS in your GIS and save it again; a shapefile needs its .prj file."
        )
    if layer.crs is not None and layer.crs.is_geographic:
        return layer
    return layer.set_crs(DEGREES, allow_override=True)
