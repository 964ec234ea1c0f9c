"""Read the treated places, with their starts: the user's own shapes, or a run's hotspots."""

import os
import re
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Geometries
from crimetopics.cells.streets import STREET
from crimetopics.errors import InputError
from crimetopics.forecast.folder import GEOPACKAGE, folder_of
from crimetopics.forecast.result import Forecast, ForecastLike
from crimetopics.geometry import DEGREES, all_repaired, project_shapes, utm_zone
from crimetopics.hotspots.trial import ARM, CONTROL, PAIR
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_layer
from crimetopics.incidents.parsing.dates import read_day
from crimetopics.incidents.timing import zone_at
from crimetopics.incidents.values import as_span
from crimetopics.settings.analyses import ImpactSettings

PlacesLike: TypeAlias = ForecastLike | LayerLike

_ROLE = "the treated places"
_START = re.compile(r"start(ed|s|[ _]?date?)?|date[ _]?start(ed)?", re.IGNORECASE)
_IN_UTC = r"\d{4}-\d\d-\d\d[T ](?!00:00)\d\d:[\d:.]+(?:Z|\+00(?::?00)?)"


@dataclass(frozen=True)
class TreatedPlaces:
    """The places in order of their starts, and what messages call them.

    Attributes:
        table: Each one's `name`, `start` and shape. A trial has both arms, with `arm` and `pair`.
        controls: Any places that the user gave to compare with.
        run: The forecast whose hotspots they are.
        from_incidents: Whether a full run drew them, so that their edges may follow incidents.
    """

    label: str
    table: gpd.GeoDataFrame
    controls: gpd.GeoSeries | None
    run: Forecast | None
    from_incidents: bool

    @classmethod
    def read(cls, given: "PlacesLike | TreatedPlaces", settings: ImpactSettings) -> Self:
        """Read and check them. A row of the user's own whose `arm` is control is a control."""
        if isinstance(given, cls):
            return given
        if isinstance(given, str | os.PathLike) and (folder_of(given) / GEOPACKAGE).is_file():
            given = Forecast.load(given)
        run = given if isinstance(given, Forecast) else None
        label = f"the hotspots of {run.name}" if run else layer_label(given, _ROLE)
        layer = run.hotspots() if run else _read_shapes(given, _ROLE)
        trial = run.summary.get("trial") if run else None

        controls, arms = None, layer.get(ARM, pd.Series("", layer.index))
        if not trial and (held := arms.astype(str).str.strip().str.lower() == CONTROL).any():
            controls, layer = layer.geometry[held], layer[~held].reset_index(drop=True)
        if settings.controls is not None:
            if trial:
                raise InputError(f"{label} have their own controls. Leave out --controls.")
            controls = _read_shapes(settings.controls, "the controls").geometry
        if layer.empty:
            raise InputError(f"{label} hold no treated place. Give at least one.")

        starts = _starts(layer.assign(start=trial["start"]) if trial else layer, settings, label)
        if run and settings.start is not None:
            _check_unseen(run, starts.min(), label)
        columns = {"name": _names(layer, label, issued=bool(run)), "start": starts}
        columns |= {
            name: layer[name] for name in ("hotspot_id", ARM, PAIR) if run and name in layer
        }
        table = gpd.GeoDataFrame(columns, geometry=layer.geometry.to_numpy(), crs=layer.crs)
        if trial:  # Where two rings meet the first counts, and the arms must not decide which.
            table = table.iloc[np.lexsort((table.bounds["minx"], table[PAIR]))]
        table = table.sort_values("start", kind="stable", ignore_index=True)
        return cls(label, table, controls, run, "expected" in layer and "hidden" not in layer)

    @property
    def streets(self) -> gpd.GeoDataFrame | None:
        """All the segments of a run on streets, with their names."""
        if self.run is None or self.run.summary["settings"]["cells"] != "streets":
            return None
        return self.run.cells.filter([STREET, "geometry"])


def as_polygons(shapes: gpd.GeoSeries, buffer: float, crs: CRS) -> Geometries:
    """The shapes in a CRS. A line or a point stands for all that is within `buffer` metres."""
    corner = shapely.get_coordinates(shapes.iloc[:1].to_crs(DEGREES))[0]
    polygons = project_shapes(all_repaired(shapes.to_numpy()), shapes.crs, crs)
    if (thin := shapely.get_dimensions(shapes.to_numpy()) < 2).any():
        lines = shapes[thin].to_crs(metres := utm_zone(*corner)).to_numpy()
        polygons[thin] = project_shapes(shapely.buffer(lines, buffer, quad_segs=4), metres, crs)
    return polygons


def _check_unseen(run: Forecast, start: pd.Timestamp, label: str) -> None:
    """Places that were chosen for being high after the start would show a rise."""
    summary, day = run.summary, f"{start:%Y-%m-%d}"
    # A trial's hotspots were chosen before it began, whatever its updates have seen since.
    if summary["trial"]["start"] > day if "trial" in summary else summary["data_end"] >= day:
        raise InputError(
            f"{label} were chosen from incidents after the start, {day}, and for being high then, "
            "so they would show a false rise. Give the run that was issued before the start, or "
            "the places that were really treated."
        )


def _read_shapes(given: LayerLike, role: str) -> gpd.GeoDataFrame:
    layer = read_layer(given, role).reset_index(drop=True)
    if bare := np.count_nonzero(shapely.get_num_coordinates(layer.geometry.array) == 0):
        raise InputError(
            f"{bare:,} of the {len(layer):,} rows of {layer_label(given, role)} have no shape. "
            "Draw them, or remove them."
        )
    return layer


def _names(layer: gpd.GeoDataFrame, label: str, *, issued: bool) -> "pd.Series[str]":
    if not issued:
        undated = [name for name in layer if not _START.fullmatch(str(name))]
        return names_in(layer[undated], None, label)
    names: pd.Series[str] = "Hotspot " + layer["hotspot_id"].astype("string")
    for column in (name for name in ("name", "streets") if name in layer):
        names = names.mask(layer[column].fillna("") != "", layer[column])
    return names


def _starts(
    layer: gpd.GeoDataFrame, settings: ImpactSettings, label: str
) -> "pd.Series[pd.Timestamp]":
    """Each row's first day: that of --start, or else from a column."""
    if settings.start is not None:
        return pd.Series(as_span("start", settings.start).start_time, layer.index)
    named, columns = settings.start_column, [str(name) for name in layer if name != "geometry"]
    if named is None:
        found = [name for name in columns if _START.fullmatch(name)]
    else:
        found = [name for name in columns if name.casefold() == named.casefold()]
    if len(found) != 1:
        cause = f'have no column "{named}"' if named else "do not say when they began"
        raise InputError(
            f"{label} {cause}. Give --start DATE, or --start-column with the column of dates. "
            f"The columns are: {', '.join(columns) or 'none'}."
        )
    return _dates(layer[found[0]], layer.geometry, f'in {label}, the column "{found[0]}"')


def _dates(
    values: "pd.Series[Any]", shapes: gpd.GeoSeries, where: str
) -> "pd.Series[pd.Timestamp]":
    if blank := int((values.isna() | (values.astype(str).str.strip() == "")).sum()):
        raise InputError(f"{where} is empty in {blank:,} rows. Date those places, or remove them.")
    texts = values.convert_dtypes().astype(str).str.strip()
    # A GIS saves local midnight in UTC, which east of Greenwich is the day before.
    if (marked := texts.str.fullmatch(_IN_UTC)).any():
        zone = zone_at(shapely.get_coordinates(shapes.to_crs(DEGREES)).T)
        local = pd.to_datetime(texts[marked], format="ISO8601", utc=True).dt.tz_convert(zone)
        texts = texts.mask(marked, local.dt.strftime("%Y-%m-%d"))
    days = [read_day(text) for text in texts.str.replace(r"[T ]\d\d?:\d\d.*", "", regex=True)]
    orders = {
        dates
        for dates in zip(*((day.day_first, day.month_first) for day in days), strict=True)
        if None not in dates
    }
    if len(orders) == 1:
        return pd.Series(pd.to_datetime(orders.pop()), values.index)
    unread = [text for text, day in zip(texts, days, strict=True) if not any(day[:2])]
    cause = "could be day-first or month-first" if orders else "mixes day-first with month-first"
    cause = f'has "{unread[0]}", which is no date' if unread else cause
    raise InputError(f"{where} {cause}. Write the dates like 2024-03-15.")
