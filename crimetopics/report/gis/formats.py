"""The formats of an export, and the files that each makes of a forecast's layers."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from pyproj.exceptions import CRSError

from crimetopics.errors import InputError, Notice, suggestion, warn
from crimetopics.geometry import DEGREES
from crimetopics.hotspots.schedule import scheduled
from crimetopics.io.csv import write_csv
from crimetopics.report.gis import kml
from crimetopics.report.gis.destination import ExportFile
from crimetopics.report.gis.fields import field, is_ours
from crimetopics.report.gis.geopackage import write_layers, write_with_gdal
from crimetopics.report.gis.gpx import write_gpx
from crimetopics.report.gis.layers import Layers, making_way, values_of
from crimetopics.report.gis.projection import in_degrees, places, reprojected
from crimetopics.report.gis.styles import styles_of, topic_styles
from crimetopics.summaries.kinds import MapSummary
from crimetopics.warning_codes import Code

_PARTS = (".shp", ".shx", ".dbf", ".prj", ".cpg")

_NAME_BYTES, _TEXT_BYTES, _MOST_FIELDS = 10, 254, 255

FORMATS = ("gpkg", "geojson", "shapefile", "parquet", "kml", "gpx", "csv", "weights")

_ALIASES = {"geopackage": "gpkg", "shp": "shapefile", "geoparquet": "parquet", "gal": "weights"}
_DEGREES_ONLY = ("geojson", "kml", "gpx")
_LONGEST_CELL = 32_767


def chosen_formats(given: str | Sequence[str], crs: CRS | None) -> list[str]:
    """The formats asked for. Refuse an unknown one, and one that cannot be in `crs`."""
    asked = [given] if isinstance(given, str) else map(str, given)
    names = [name.strip(" .").lower() for text in asked for name in text.split(",")]
    names = list(dict.fromkeys(_ALIASES.get(name, name) for name in names))
    for name in names or [""]:
        if name not in FORMATS:
            hint = f" {suggestion(name, FORMATS)}".rstrip()
            raise InputError(f'there is no format "{name}". Choose {", ".join(FORMATS)}.{hint}')
        if crs and name in _DEGREES_ONLY and not crs.equals(DEGREES, ignore_axis_order=True):
            raise InputError(
                f"{name} is always in WGS 84 degrees, so it cannot be in {crs.name}. "
                "Export it apart without --crs, or choose gpkg, shapefile, parquet or csv."
            )
        if crs and name == "shapefile":
            _check_shapefile_crs(crs)
    return names


@dataclass(frozen=True)
class Files:
    """The files of these layers, in `crs` or else in whichever system suits each format."""

    layers: Layers
    summary: MapSummary
    crs: CRS | None
    warnings: list[Notice]

    def in_format(self, format: str) -> Iterator[ExportFile]:
        """The files of one format."""
        if format == "gpkg":
            yield ExportFile("export.gpkg", self._geopackage, self._projected)
        elif format == "weights":
            yield ExportFile("cells.gal", self._weights)
        elif format == "gpx":
            if (
                name := "places" if self.summary["kind"] == "topics" else "hotspots"
            ) not in self.layers:
                raise InputError("these topics name no places to put in gpx. Use --format kml.")
            shapes = scheduled(self.layers[name])
            yield ExportFile(f"{name}.gpx", partial(write_gpx, shapes, self.summary), DEGREES)
        else:
            for name in self.layers:
                if name != "neighbours":
                    yield from self.layer_in_format(name, format)

    def layer_in_format(self, name: str, format: str) -> Iterator[ExportFile]:
        """The files of one layer. A table without shapes is CSV beside formats that need them."""
        table, path = self.layers[name], f"{name}.{format}"
        if not isinstance(table, gpd.GeoDataFrame):
            ending, write = (format, self._parquet) if format == "parquet" else ("csv", self._csv)
            yield ExportFile(f"{name}.{ending}", partial(write, table))
        elif format == "parquet":
            yield ExportFile(path, partial(self._parquet, table), self._projected)
        elif format == "csv":
            yield ExportFile(path, partial(self._csv, table), self.crs or DEGREES)
        elif format == "geojson":
            yield ExportFile(path, partial(_geojson, table), DEGREES)
        elif format == "shapefile":
            yield ExportFile(f"{name}.shp", partial(self._shapefile, table), self._projected)
            yield from (ExportFile(name + part, None) for part in _PARTS[1:])
            yield ExportFile(f"{name}_fields.csv", partial(self._csv, _field_key(table)))
        else:
            style = styles_of(name, table, self.summary)[0]
            yield ExportFile(path, partial(kml.write_kml, table, style, self.summary), DEGREES)
            topics = topic_styles(table, self.summary) if name == "cells" else {}
            for topic, style in topics.items():
                write_topic = partial(kml.write_bands, table, style, self.summary)
                yield ExportFile(f"{topic}.kml", write_topic, DEGREES)

    @property
    def _projected(self) -> CRS:
        return self.crs or self.layers["cells"].crs

    def _moved(self, table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
        return table if self.crs is None else reprojected(table, self.crs)

    def _geopackage(self, path: Path) -> None:
        moved = {name: self._moved(table) for name, table in self.layers.items()}
        write_layers(moved, self.summary, path)

    def _parquet(self, table: gpd.GeoDataFrame, path: Path) -> None:
        self._moved(table).to_parquet(path, index=False)

    def _shapefile(self, table: gpd.GeoDataFrame, path: Path) -> None:
        _write_shapefile(self._moved(table), path, self.warnings)

    def _csv(self, table: gpd.GeoDataFrame, path: Path) -> None:
        if isinstance(table, gpd.GeoDataFrame):
            where = self._whereabouts(table, path)
            table = making_way(values_of(table), where).assign(**where)
        # Without the mark, Excel misreads accents.
        write_csv(table, path, encoding="utf-8-sig")

    def _whereabouts(self, table: gpd.GeoDataFrame, path: Path) -> dict[str, np.ndarray]:
        """A point in each shape, and its outline or line as text."""
        crs = self.crs or DEGREES
        axes = ("longitude", "latitude") if crs.is_geographic else ("x", "y")
        where = dict(zip(axes, places(table, crs).T, strict=True))
        if path.stem == "incidents":
            return {} if crs == DEGREES else where
        moved = in_degrees(table) if crs == DEGREES else reprojected(table, crs)
        outlines = shapely.to_wkt(moved.geometry.to_numpy(), rounding_precision=-1)
        if max(map(len, outlines), default=0) <= _LONGEST_CELL:
            return where | {"wkt": outlines}
        warn(
            Notice(
                Code.FORMAT_LIMIT,
                f"{path.name} has no wkt column, because an outline is too long for a "
                "spreadsheet's cell. The other formats hold the shapes.",
            ),
            self.warnings,
        )
        return where

    def _weights(self, path: Path) -> None:
        """GAL, as libpysal, GeoDa and spdep read it. A cell with no neighbour has an empty line."""
        ids = self.layers["cells"]["cell_id"].tolist()
        neighbours: dict[int, list[int]] = {cell: [] for cell in ids}
        for cell, other in self.layers.get("neighbours", pd.DataFrame()).to_numpy().tolist():
            neighbours[cell].append(other)
        lines = [f"0 {len(ids)} cells cell_id"]
        for cell, others in neighbours.items():
            lines += f"{cell} {len(others)}", " ".join(map(str, others))
        path.write_text("\n".join(lines) + "\n", "ascii")


def _geojson(table: gpd.GeoDataFrame, path: Path) -> None:
    moved = in_degrees(table)
    # JSON has no infinity.
    for name in moved.select_dtypes("floating"):
        moved[name] = moved[name].replace([np.inf, -np.inf], np.nan)
    text = moved.to_json(drop_id=True, default=str, ensure_ascii=False, separators=(",", ":"))
    path.write_text(text, "utf-8")


def _check_shapefile_crs(crs: CRS) -> None:
    """Refuse a system that a .prj file cannot describe."""
    try:
        crs.to_wkt("WKT1_ESRI")
    except CRSError as error:
        raise InputError(
            f"a shapefile cannot describe {crs.name}. Give another --crs, or use --format gpkg."
        ) from error


def _write_shapefile(table: gpd.GeoDataFrame, path: Path, warnings: list[Notice]) -> None:
    """Write a layer in UTF-8, under the names that `_field_key` lists."""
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
    values = values.rename(columns=_short_names(values.columns))
    write_with_gdal(gpd.GeoDataFrame(values, geometry=table.geometry), path, encoding="UTF-8")


def _field_key(table: gpd.GeoDataFrame) -> pd.DataFrame:
    """Each field's name in the shapefile, its name in the other formats, and its meaning."""
    names = _short_names(values_of(table).columns)
    rows = [(short, name, field(name).heading) for name, short in names.items()]
    return pd.DataFrame(rows, columns=["field", "column", "meaning"])


def _short_names(columns: Iterable[str]) -> dict[str, str]:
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


def _fitted(text: pd.Series, path: Path, warnings: list[Notice]) -> pd.Series:
    fitted = text.map(
        lambda cell: cell.encode()[:_TEXT_BYTES].decode(errors="ignore"), "ignore"
    ).astype("string")
    if cut := (fitted != text).sum():
        warn(
            Notice(
                Code.FORMAT_LIMIT,
                f'{path.name} has {cut:,} values of "{text.name}" cut to {_TEXT_BYTES} bytes, '
                "which is all that a shapefile holds. The other formats keep them whole.",
            ),
            warnings,
        )
    return fitted
