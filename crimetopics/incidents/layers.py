"""Read a user's GIS layer or boundary, with a known coordinate system."""

import os
import re
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from typing import NamedTuple, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from crimetopics.errors import InputError, Notice, some, warn
from crimetopics.geometry import DEGREES, all_repaired, project_shape, repaired, utm_zone
from crimetopics.incidents.formats.layer_files import Readers, as_points, open_layers
from crimetopics.io.sources import PathLike
from crimetopics.warning_codes import Code

LayerLike: TypeAlias = PathLike | gpd.GeoDataFrame | gpd.GeoSeries
BoundaryLike: TypeAlias = LayerLike

# Neighbouring districts seldom touch exactly. Gaps of up to twice this, in metres, are closed.
_HAIRLINE = 0.5
# In degrees. A longer edge would bend away from its neighbour's when projected.
_LONGEST_EDGE = 0.005


class _Role(NamedTuple):
    """Whether a role needs `polygons` or takes `streets`, and which of a forecast's layers suit."""

    polygons: bool = False
    ours: tuple[str, ...] = ()
    streets: bool = False


_ROLES = {
    "the boundary": _Role(True, ("cells",)),
    "the file of cells": _Role(True, ("cells",), streets=True),
    "the file of districts": _Role(True, ("districts",)),
    "the areas": _Role(True, ("districts", "hotspots")),
    "the map": _Role(True, ("hotspots",)),
    "the treated places": _Role(False, ("hotspots",)),
    "the backdrop": _Role(False, ("districts", "hotspots"), streets=True),
}
_OPENSTREETMAP = ".osm", ".pbf"
# Britain's statistical office ends such headings with NM, as in LAD21NM.
_NAMING = re.compile(r"name|nm$", re.IGNORECASE)
_FORMATS = "Give a GeoPackage, GeoJSON, KML, GeoParquet or shapefile."
# Neighbouring parts of an outline overlap by slivers, which are less than this share of either.
_SLIVER = 0.05


@dataclass(frozen=True, eq=False)
class _LoadedFile:
    """A path, with the layer that was read from it."""

    path: PathLike
    layer: gpd.GeoDataFrame

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    __str__ = __fspath__


def read_once(given: LayerLike, role: str) -> LayerLike:
    """What was given, such that `read_layer` need not open its file again."""
    is_file = isinstance(given, str | os.PathLike)
    return _LoadedFile(given, read_layer(given, role)) if is_file else given


def read_layer(given: LayerLike, role: str, *, needs_crs: bool = True) -> gpd.GeoDataFrame:
    """The features of a GIS file or table, with their attributes, in their own order and CRS.

    `role` names it in messages, such as "the boundary". FILE#LAYER picks one of a file's layers.
    A table of coordinates gives points. Without a CRS, coordinates that could be degrees are
    WGS 84, and others are refused, unless they are points and not `needs_crs`. Shapes are as given:
    they may be invalid, and some may be missing.
    """
    label = layer_label(given, role)
    if isinstance(given, _LoadedFile):
        return given.layer.copy()
    if isinstance(given, gpd.GeoSeries):
        layer = gpd.GeoDataFrame(geometry=given.rename("geometry"))
    elif isinstance(given, gpd.GeoDataFrame):
        layer = given.copy()
    elif isinstance(given, pd.DataFrame):
        layer = as_points(given, label)
    elif isinstance(given, str | os.PathLike):
        layer = _read_file(*file_and_layer(given), label, _ROLES.get(role, _Role()))
    elif isinstance(given, shapely.Geometry):
        raise InputError(f"{role} is a bare shape, with no CRS. Give GeoSeries([shape], crs=...).")
    else:
        raise InputError(f"{role} is a {type(given).__name__}. Give a path or a GeoDataFrame.")
    if not _has_shapes(layer):
        raise _shapeless(label)
    if not needs_crs and layer.crs is None and not _in_degrees(layer) and _dimension(layer) == 0:
        return layer
    return _with_crs(layer, label)


def file_and_layer(given: PathLike) -> tuple[Path, str | None]:
    """Split FILE or FILE#LAYER. A file whose own name has such a mark comes first."""
    text = os.path.expanduser(given)  # noqa: PTH111 (A Path would tidy the slashes in a layer's name.)
    if not os.path.exists(text):  # noqa: PTH110 (Path.exists raises on a very long name.)
        for mark in reversed(list(re.finditer("#", text))):
            if os.path.exists(file := text[: mark.start()]):  # noqa: PTH110
                return Path(file), text[mark.end() :]
    return Path(text), None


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


def read_boundary(boundary: BoundaryLike) -> shapely.Geometry:
    """All of the boundary's polygons as one valid shape, in degrees."""
    label = layer_label(boundary, "the boundary")
    layer = read_layer(boundary, "the boundary")
    shapes = [shape for shape in layer.geometry if shape is not None and not shape.is_empty]
    # KML and CAD files often draw an outline as a closed line.
    polygons = _polygons(shapes) or _polygons([shapely.build_area(shapely.union_all(shapes))])
    if not polygons:
        raise InputError(f"{label} holds no polygon. Give a file with the study area's outline.")
    if shapeless := len(layer) - len(shapes):
        message = (
            f"{label} has no readable shape for {shapeless:,} of its {len(layer):,} features. "
            "Check that the study area is whole."
        )
        warn(Notice(Code.MISSING_SHAPES, message))
    degrees = gpd.GeoSeries(polygons, crs=layer.crs).to_crs(DEGREES)
    if not np.isfinite(degrees.total_bounds).all():
        raise InputError(
            f"{label} has coordinates that its coordinate system, {layer.crs.name}, cannot hold. "
            "Set the right CRS in your GIS and save it again."
        )
    parts = shapely.get_parts(_polygons(list(degrees)))
    if len(parts) == 1:
        return parts[0]
    centre = shapely.GeometryCollection(list(parts)).centroid
    metres = utm_zone(centre.x, centre.y)
    dense = gpd.GeoSeries(shapely.segmentize(parts, _LONGEST_EDGE), crs=DEGREES)
    parts = _polygons(list(dense.to_crs(metres)))
    # Growing each part first spares the union a sliver between every two districts.
    grown = shapely.union_all(shapely.buffer(parts, _HAIRLINE, join_style="mitre"))
    return project_shape(grown.buffer(-_HAIRLINE, join_style="mitre"), metres, DEGREES)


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


def _read_file(path: Path, name: str | None, label: str, needs: _Role) -> gpd.GeoDataFrame:
    try:
        if not path.exists():
            raise FileNotFoundError
        with open_layers(path, label) as readers:
            if name is not None:
                return readers[_named(name, readers, path)]()
            if path.suffix.lower() in _OPENSTREETMAP and needs.streets:
                return readers["lines"]()
            if {"cells", "hotspots"} <= readers.keys():
                for ours in filter(readers.__contains__, needs.ours):
                    return readers[ours]()
            layers = {name: layer for name in readers if _has_shapes(layer := readers[name]())}
    except InputError:
        raise
    except FileNotFoundError as error:
        raise InputError(f"{label} does not exist. Check the path.") from error
    except (DataSourceError, DataLayerError, OSError, ValueError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot read {label}: it is damaged, incomplete or not a GIS file "
            f"({str(error).split(';')[0]}). {_FORMATS}"
        ) from error
    return _only(layers, path, label, needs)


def _named(name: str, readers: Readers, path: Path) -> str:
    alike = [other for other in readers if other.casefold() == name.casefold()]
    if name not in readers and len(alike) != 1:
        raise InputError(
            f'{path} has no layer "{name}". It has: {some(list(readers), 20) or "none by name"}.'
        )
    return name if name in readers else alike[0]


def _only(
    layers: Mapping[str, gpd.GeoDataFrame], path: Path, label: str, needs: _Role
) -> gpd.GeoDataFrame:
    """The one layer that can be meant, or the folders of a KML file that make up one outline."""
    if not layers:
        raise _shapeless(label)
    if len(layers) == 1:
        return next(iter(layers.values()))
    suited = dict(layers)
    if needs.polygons:
        suited = {name: layer for name, layer in layers.items() if _encloses(layer)} or suited
    if needs.streets and not any(map(_encloses, layers.values())):
        suited = {name: layer for name, layer in layers.items() if _dimension(layer)} or suited
    if len(suited) == 1:
        held = "areas" if _encloses(next(iter(suited.values()))) else "lines"
        taken = f'and only "{next(iter(suited))}" holds {held}, so that is used'
    elif path.suffix.lower() in (".kml", ".kmz") and _are_parts(list(suited.values()), needs):
        taken = f"which do not overlap, so they are used as one ({some(list(suited))})"
    else:
        raise InputError(
            f"{label} has {len(layers)} layers: {some(list(layers), 20)}. Pick one, as in "
            f'"{path}#{next(iter(suited))}", or merge them in your GIS.'
        )
    warn(Notice(Code.SEVERAL_LAYERS, f"{label} has {len(layers)} layers, {taken}."))
    return pd.concat(suited.values(), ignore_index=True)


def _dimension(layer: gpd.GeoDataFrame) -> int:
    return int(shapely.get_dimensions(layer.geometry.array).max())


def _encloses(layer: gpd.GeoDataFrame) -> bool:
    """Whether it has polygons, or closed lines alone, as KML and CAD files draw outlines."""
    if _dimension(layer) != 1:
        return _dimension(layer) == 2
    return bool(shapely.is_closed(shapely.get_parts(layer.geometry.to_numpy())).all())


def _are_parts(layers: list[gpd.GeoDataFrame], needs: _Role) -> bool:
    if not all(map(_encloses, layers)):
        # Each folder may hold a stretch of the outline's edge.
        return needs.polygons and any(_dimension(layer) == 1 for layer in layers)
    areas = [
        shapely.union_all(all_repaired(layer.geometry.to_numpy()))
        if _dimension(layer) == 2
        else shapely.build_area(layer.union_all())
        for layer in layers
    ]
    return all(
        one.intersection(other).area <= _SLIVER * min(one.area, other.area)
        for one, other in combinations(areas, 2)
    )


def _shapeless(label: str) -> InputError:
    return InputError(f"{label} holds no shapes that can be read. Export it again from your GIS.")


def _in_degrees(layer: gpd.GeoDataFrame) -> bool:
    return bool((np.abs(layer.total_bounds) <= (180, 90, 180, 90)).all())


def _has_shapes(layer: pd.DataFrame) -> bool:
    if not isinstance(layer, gpd.GeoDataFrame) or layer.active_geometry_name not in layer:
        return False
    return bool(shapely.get_num_coordinates(layer.geometry.array).any())


def _with_crs(layer: gpd.GeoDataFrame, label: str) -> gpd.GeoDataFrame:
    if layer.crs is not None and layer.crs.is_projected:
        return layer
    # GeoJSON and KML are read as degrees whatever they hold, so a stated CRS is checked too.
    if not _in_degrees(layer):
        raise InputError(
            f"{label} has coordinates that are not degrees, and no coordinate system that fits "
            "them. Set its CRS in your GIS and save it again; a shapefile or a CSV file needs "
            "its .prj file."
        )
    if layer.crs is not None and layer.crs.is_geographic:
        return layer
    return layer.set_crs(DEGREES, allow_override=True)


def _polygons(shapes: list[shapely.Geometry]) -> list[shapely.Geometry]:
    return [polygon for shape in shapes if not (polygon := repaired(shape)).is_empty]
