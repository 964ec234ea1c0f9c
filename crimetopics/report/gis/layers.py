"""A forecast as named tables, what their columns are called, and their projection."""

import math
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from pyproj.exceptions import ProjError
from shapely.affinity import translate

from crimetopics.arrays import Floats, Geometries
from crimetopics.cells.base import LENGTH, measure_of
from crimetopics.errors import InputError, Notice, warn
from crimetopics.geometry import DEGREES, all_repaired, project, repaired
from crimetopics.incidents.periods import Frequency
from crimetopics.summaries.kinds import MapSummary
from crimetopics.warning_codes import Code

if TYPE_CHECKING:
    from crimetopics.forecast.result import Forecast

# Each is a GeoDataFrame or, without shapes, a DataFrame.
Layers = dict[str, gpd.GeoDataFrame]

POINT_LAYERS = ("incidents", "places")

# About a millimetre.
_DECIMALS = 8
# In metres. A longer edge would bend by more than a centimetre or so.
_LONGEST_EDGE = 500
# No projection stretches one of a city's shapes this much more than another, unless it tears it.
_TORN = 10


def layers_of(forecast: "Forecast") -> Layers:
    """The cells, the hotspots, and whichever other layers have rows."""
    layers = {
        "cells": forecast.cells,
        "hotspots": forecast.hotspots(),
        "changes": forecast.changes,
        "districts": forecast.districts,
        "schedule": forecast.schedule,
        "proportions": _proportions(forecast),
        "neighbours": forecast.neighbours,
    }
    return {
        name: plain(table)
        for name, table in layers.items()
        if table is not None and (len(table) or name == "hotspots")
    }


def plain(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """The table with text in place of any type that GIS files lack, as users' columns may have."""
    unusual = [
        name
        for name, dtype in table.dtypes.items()
        if dtype.kind not in "biufM" and dtype.name != "geometry"
    ]
    return table.astype(dict.fromkeys(unusual, "string"))


def values_of(table: gpd.GeoDataFrame) -> pd.DataFrame:
    """The columns other than geometry."""
    return pd.DataFrame(table.select_dtypes(exclude="geometry"))


def making_way(theirs: pd.DataFrame, ours: Iterable[str]) -> pd.DataFrame:
    """The user's columns, with "_" after any name that a GIS, which ignores case, has met."""
    taken = {name.lower() for name in (*ours, "fid", "geom", "geometry")}
    names = []
    for name in map(str, theirs):
        while name.lower() in taken:
            name += "_"
        taken.add(name.lower())
        names.append(name)
    return theirs.set_axis(names, axis="columns")


def topic_columns(summary: MapSummary) -> list[str]:
    """The cells' columns that hold the topics' maps."""
    return [f"topic_{topic['topic']}" for topic in summary["topics"]]


def _proportions(forecast: "Forecast") -> pd.DataFrame | None:
    table, summary = forecast.proportions, forecast.summary
    if table.empty:
        return None
    labels = pd.Index(map(Frequency.from_summary(summary["settings"]).label, table.index))
    table = table.set_axis(labels.rename("period"))
    # A period without data has only the prior's proportions.
    return table.drop(summary["missing_periods"], errors="ignore").reset_index()


class Field(NamedTuple):
    """A column's `heading`, its `short` name, and for a number the `form` that `format` takes."""

    heading: str
    short: str = ""
    form: str = ""


_WHOLE, _TENTHS, _HUNDREDTHS, _PERCENT = ",.0f", ",.1f", ",.2f", ".0%"
_FIELDS = {
    "rank": Field("Rank"),
    "hotspot_id": Field("Hotspot id"),
    "cell_id": Field("Cell id"),
    "name": Field("Place"),
    "streets": Field("Streets"),
    "district": Field("District"),
    "data_end": Field("Data ends"),
    "start": Field("Forecast from"),
    "end": Field("Forecast to"),
    "cells": Field("Cells", form=_WHOLE),
    "area_m2": Field("Area (m²)", form=_WHOLE),
    "length_m": Field("Length of street (m)", form=_WHOLE),
    "covered_m2": Field("Area forecast (m²)", form=_WHOLE),
    "expected": Field("Incidents expected", form=_HUNDREDTHS),
    "lower_90": Field("90% interval from", form=_WHOLE),
    "upper_90": Field("90% interval to", form=_WHOLE),
    "expected_per_km2": Field("Expected per km²", "exp_km2", _TENTHS),
    "expected_per_km": Field("Expected per km", "exp_km", _HUNDREDTHS),
    "incident_probability": Field("Chance of an incident", "p_incident", _PERCENT),
    "hotspot": Field("In a hotspot"),
    "hotspot_probability": Field("Hotspot probability", "p_hotspot", _PERCENT),
    "harm": Field("Harm expected", form=_TENTHS),
    "harm_lower_90": Field("Harm: 90% interval from", "harm_lo_90", _WHOLE),
    "harm_upper_90": Field("Harm: 90% interval to", "harm_up_90", _WHOLE),
    "flagged_since": Field("Flagged since", "flag_since"),
    "runs_flagged": Field("Runs flagged", "flag_runs", _WHOLE),
    "recent": Field("Recent incidents", form=_WHOLE),
    "year_ago": Field("A year earlier", form=_WHOLE),
    "busiest_share": Field("Share at busiest address", "busiest", _PERCENT),
    "categories": Field("Categories"),
    "trend": Field("Trend"),
    "incidents": Field("Past incidents", form=_WHOLE),
    "hotspots": Field("Hotspots", form=_WHOLE),
    "why_none": Field("Why no hotspots"),
    "hotspot_area_m2": Field("Hotspot area (m²)", "hot_m2", _WHOLE),
    "hotspot_length_m": Field("Hotspot length (m)", "hot_m", _WHOLE),
    "hotspot_expected": Field("Expected in hotspots", "hot_exp", _HUNDREDTHS),
    "hotspot_harm": Field("Harm in hotspots", "hot_harm", _TENTHS),
    "usual": Field("Usual incidents", form=_TENTHS),
    "ratio": Field("Times the usual", form=_HUNDREDTHS),
    "q_value": Field("q-value", form=".3f"),
    "flagged": Field("In a hotspot"),
    "pooled": Field("Pooled with other quiet cells"),
    "hidden": Field("Hidden for being under 5"),
    "day": Field("Day"),
    "from_hour": Field("From hour"),
    "to_hour": Field("To hour"),
    "latitude": Field("Latitude", form=".5f"),
    "longitude": Field("Longitude", form=".5f"),
}


def field(column: str) -> Field:
    """How to show a column. One of the user's own is headed by its name."""
    if topic := re.fullmatch(r"topic_(\d+)", column):
        return Field(f"Share of topic {topic[1]}", form=".3%")
    if topic := re.fullmatch(r"excess_(\d+)", column):
        return Field(f"Topic {topic[1]}: times its share of all incidents", form=_TENTHS)
    if column not in _FIELDS and (category := column.removeprefix("expected_")) != column:
        return Field(f"Expected: {category.replace('_', ' ')}", f"e_{category}", _HUNDREDTHS)
    return _FIELDS.get(column, Field(column))


def is_ours(column: str) -> bool:
    """Whether a forecast gives its columns this name."""
    return field(column) != Field(column)


def check_crs(cells: gpd.GeoDataFrame, crs: CRS, notices: list[Notice]) -> None:
    """Refuse a system that cannot hold the study area, and warn of one meant for elsewhere."""
    place = shapely.get_coordinates(cells.geometry.iloc[len(cells) // 2])[:1]
    try:
        held = bool(np.isfinite(project(place, cells.crs, crs)).all())
    except ProjError:
        held = False
    if not held:
        raise _unfit(crs)
    if use := crs.area_of_use:
        longitude, latitude = project(place, cells.crs, DEGREES)[0]
        width = (use.east - use.west) % 360 or 360
        if (longitude - use.west + 1) % 360 > width + 2 or not (
            use.south - 1 <= latitude <= use.north + 1
        ):
            finding = f"{crs.name} is meant for another part of the world."
            warn(Notice(Code.DISTANT_CRS, f"{finding} Check --crs.", finding), notices)


def reprojected(table: gpd.GeoDataFrame, crs: CRS) -> gpd.GeoDataFrame:
    """A layer that is in metres, moved to `crs`. In degrees, shapes are cut at the antimeridian."""
    if not isinstance(table, gpd.GeoDataFrame) or table.crs == crs:
        return table
    given = table.geometry.to_numpy()
    shapes = shapely.transform(
        shapely.segmentize(given, _LONGEST_EDGE), lambda points: project(points, table.crs, crs)
    )
    if not np.isfinite(shapely.get_coordinates(shapes)).all():
        raise _unfit(crs)
    if (drawn := shapely.length(given) > 0).any():
        if crs.is_geographic:
            half_turn = round(math.pi / crs.axis_info[0].unit_conversion_factor)
            west, _, east, _ = shapely.bounds(shapes).T
            crossing = east - west > half_turn
            shapes[crossing] = [_cut(shape, half_turn) for shape in shapes[crossing]]
        else:
            stretch = shapely.length(shapes[drawn]) / shapely.length(given[drawn])
            if stretch.max() > _TORN * stretch.min():
                raise _unfit(crs)
        shapes = all_repaired(shapes) if shapely.area(given).any() else shapes
    return table.set_geometry(gpd.GeoSeries(shapes, table.index, crs))


def in_degrees(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A layer as GeoJSON and KML want it: WGS 84, rounded, with outlines anticlockwise."""
    table = reprojected(table, DEGREES)
    shapes = shapely.orient_polygons(_rounded(table.geometry.to_numpy()))
    return table.set_geometry(gpd.GeoSeries(shapes, table.index, DEGREES))


def places(table: gpd.GeoDataFrame, crs: CRS) -> Floats:
    """A point [n, 2] within each shape, or halfway along a line."""
    lines = measure_of(table.geometry.to_numpy()) is LENGTH
    inside = table.interpolate(0.5, normalized=True) if lines else table.representative_point()
    points = inside.get_coordinates().to_numpy()
    return project(points, table.crs, crs).round(_DECIMALS - 1 if crs.is_geographic else 2)


def _cut(shape: shapely.Geometry, half_turn: int) -> shapely.Geometry:
    def unwrap(points: Floats) -> Floats:
        return np.column_stack([points[:, 0] % (2 * half_turn), points[:, 1]])

    whole = shapely.transform(shape, unwrap)
    whole = repaired(whole) if shapely.get_dimensions(shape) == 2 else whole
    east = shapely.box(0, -half_turn, half_turn, half_turn)
    return shapely.union(whole & east, translate(whole - east, -2 * half_turn))


def _rounded(shapes: Geometries) -> Geometries:
    rounded: Geometries = shapely.transform(shapes, lambda points: points.round(_DECIMALS))
    # Rounding can make close edges cross. Those few shapes keep all their digits.
    return np.where(shapely.is_valid(rounded), rounded, shapes)


def _unfit(crs: CRS) -> InputError:
    return InputError(
        f"{crs.name} cannot hold the study area. Give --crs a system that is meant for it."
    )
