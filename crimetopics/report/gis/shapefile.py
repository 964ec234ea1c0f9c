"""Shapefiles, whose fields have names of ten bytes and text of 254."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import geopandas as gpd
import pandas as pd
from pyproj import CRS
from pyproj.exceptions import CRSError

from crimetopics.errors import InputError, warn
from crimetopics.report.gis.fields import field, is_ours
from crimetopics.report.gis.geopackage import write_with_gdal
from crimetopics.report.gis.layers import values_of

PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")

_NAME_BYTES, _TEXT_BYTES, _MOST_FIELDS = 10, 254, 255


def check_shapefile_crs(crs: CRS) -> None:
    """Refuse a system that a .prj file cannot describe."""
    try:
        crs.to_wkt("WKT1_ESRI")
    except CRSError as error:
        raise InputError(
            f"a shapefile cannot describe {crs.name}. Give another --crs, or use --format gpkg."
        ) from error


def write_shapefile(table: gpd.GeoDataFrame, path: Path, warnings: list[str]) -> None:
    """Write a layer in UTF-8, under the names that `key` lists."""
    values = values_of(table)
    if values.shape[1] > _MOST_FIELDS:
        raise InputError(
            f"{path.name} would have {values.shape[1]} fields, and a shapefile holds "
            f"{_MOST_FIELDS}. Use --format gpkg."
        )
    for name in values.columns:
        column = values[name]
        if column.dtype.kind == "b":
            values[name] = column.astype("Int32")
        elif column.dtype.kind not in "iuf":
            values[name] = _fitted(column.astype("string"), path, warnings)
    values = values.rename(columns=short_names(values.columns))
    write_with_gdal(gpd.GeoDataFrame(values, geometry=table.geometry), path, encoding="UTF-8")


def key(table: gpd.GeoDataFrame) -> pd.DataFrame:
    """Each field's name in the shapefile, its name in the other formats, and its meaning."""
    names = short_names(values_of(table).columns)
    rows = [(short, name, field(name).heading) for name, short in names.items()]
    return pd.DataFrame(rows, columns=["field", "column", "meaning"])


def short_names(columns: Iterable[str]) -> dict[str, str]:
    """A distinct name for each column. Ours come first, and then those that need no change."""
    wanted = {name: _plain(field(name).short or name) for name in columns}
    taken, names = {"fid", "shape", "geometry"}, {}
    for name in sorted(wanted, key=lambda name: (not is_ours(name), wanted[name] != name)):
        short, endings = wanted[name], (f"_{number}" for number in count(2))
        while short.lower() in taken:
            ending = next(endings)
            short = wanted[name][: _NAME_BYTES - len(ending)] + ending
        taken.add(short.lower())
        names[name] = short
    return {name: names[name] for name in wanted}


def _plain(name: str) -> str:
    """ArcGIS takes only unaccented letters, digits and underscores, and a letter first."""
    letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    letters = re.sub(r"\W+", "_", letters).lstrip("_")
    return (letters if letters[:1].isalpha() else f"f{letters}")[:_NAME_BYTES]


def _fitted(text: pd.Series, path: Path, warnings: list[str]) -> pd.Series:
    fitted = text.map(
        lambda cell: cell.encode()[:_TEXT_BYTES].decode(errors="ignore"), "ignore"
    ).astype("string")
    if cut := (fitted != text).sum():
        warn(
            f'{path.name} has {cut:,} values of "{text.name}" cut to {_TEXT_BYTES} bytes, which '
            "is all that a shapefile holds. The other formats keep them whole.",
            warnings,
        )
    return fitted
