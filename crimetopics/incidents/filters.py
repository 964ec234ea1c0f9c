"""Drop rows for where they lie, and keep a tally of the incidents that have no place.

A row counts under the first rule that it meets.
"""

import base64
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import shapely

from crimetopics.arrays import Bools, Floats
from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents.duplicates import repeated_incidents
from crimetopics.incidents.layout import COUNT, ID
from crimetopics.incidents.parsing.coordinates import filled_in
from crimetopics.incidents.provenance import Provenance
from crimetopics.warning_codes import Code

# A degree of latitude is about 111 km, so this is a little over a metre.
_SAME_POINT = 1e-5


def keep_located(rows: pd.DataFrame, provenance: Provenance) -> pd.DataFrame:
    """The rows at a real place, within the boundary if there is one. Refuse to keep none."""
    x, y = rows["longitude"].to_numpy(), rows["latitude"].to_numpy()
    absent = np.isnan(x) | np.isnan(y) | filled_in(x, y)
    if absent.all():
        raise InputError(
            f"{provenance.inputs} has no coordinates: they are blank or 0, or another "
            f"placeholder, in all {len(rows):,} rows. Export it again with locations."
        )
    invalid = ~absent & ((np.abs(x) > 180) | (np.abs(y) > 90))
    if (absent | invalid).all():
        raise InputError(
            f"{provenance.inputs} has no coordinates in degrees. A longitude is a number from "
            "-180 to 180 and a latitude from -90 to 90. Read eastings and northings with --crs."
        )
    record_unlocated(rows, absent | invalid, provenance)
    rows = drop(rows, absent, "no_location", provenance)
    rows = drop(rows, invalid[~absent], "invalid_location", provenance)

    area = provenance.study_area()
    if area is None:
        return rows
    x, y = rows["longitude"].to_numpy(), rows["latitude"].to_numpy()
    inside = shapely.intersects_xy(area, x, y)
    if not inside.any():
        raise InputError(
            f"none of the {len(rows):,} incidents of {provenance.inputs} lies within "
            f"{provenance.boundary}. They are around longitude {np.median(x):.2f}, latitude "
            f"{np.median(y):.2f}, and it is around {area.centroid.x:.2f}, {area.centroid.y:.2f}. "
            + (
                "One of the two has longitude and latitude swapped: mend that file."
                if shapely.intersects_xy(area, y, x).any()
                else "Give the right area's boundary, or leave --boundary out."
            )
        )
    swapped = ~inside
    swapped[~inside] = shapely.intersects_xy(area, y[~inside], x[~inside])
    rows = drop(rows, swapped, "swapped_axes", provenance)
    return drop(rows, ~inside[~swapped], "outside_boundary", provenance)


def unlocated_rows(rows: pd.DataFrame) -> pd.DataFrame:
    """The rows that `keep_located` finds at no real place, with blank coordinates."""
    x, y = rows["longitude"].to_numpy(), rows["latitude"].to_numpy()
    real = (np.abs(x) <= 180) & (np.abs(y) <= 90) & ~filled_in(x, y)
    return rows[~real].assign(longitude=np.nan, latitude=np.nan)


def drop(rows: pd.DataFrame, unwanted: Bools, reason: str, provenance: Provenance) -> pd.DataFrame:
    """The other rows, with these counted under `reason`."""
    provenance.drop_dated(reason, rows["time"].to_numpy()[unwanted])
    return rows[~unwanted] if unwanted.any() else rows


def without_points(rows: pd.DataFrame, points: Floats, provenance: Provenance) -> pd.DataFrame:
    """The rows that are not within about a metre of one of the points."""
    x, y = rows["longitude"].to_numpy(), rows["latitude"].to_numpy()
    excluded = at_points(x, y, points)
    for point in points:
        if not at_points(x[excluded], y[excluded], point[None]).any():
            message = (
                f"no incident lies at the excluded point {point[0]},{point[1]}. Give its "
                "longitude first, and both numbers to six decimal places."
            )
            warn(Notice(Code.IDLE_FILTER, message), provenance.warnings)
    if excluded.all():
        raise InputError(
            f"every incident of {provenance.inputs} lies at an excluded point. "
            "Leave --exclude-point out."
        )
    return drop(rows, excluded, "excluded_point", provenance)


def as_points(given: Iterable[Sequence[float]]) -> Floats:
    """points[n, 2] from a setting of (longitude, latitude) pairs."""
    try:
        points = np.array([(x, y) for x, y in given], float).reshape(-1, 2)
    except (TypeError, ValueError):
        points = None
    if points is None or not (np.abs(points) <= (180, 90)).all():
        raise InputError(
            f"the points to exclude or keep are {given!r}. Give each as a longitude and a latitude "
            "in degrees: -0.12,51.51 for --exclude-point or --keep-point, or [(-0.12, 51.51)] for "
            "exclude_points or keep_points."
        )
    return points


def at_points(longitude: Floats, latitude: Floats, points: Floats) -> Bools:
    """Which of the places lie within about a metre of one of points[n, 2]."""
    found = np.zeros(len(latitude), bool)
    if not len(points):
        return found
    # Few rows are level with any of the points, and only those need be measured.
    levels = np.append(np.sort(points[:, 1]), np.inf)
    above = levels[np.searchsorted(levels[:-1], latitude - _SAME_POINT)]
    level = np.flatnonzero(above <= latitude + _SAME_POINT)
    x, y = longitude[level], latitude[level]
    for east, north in points:
        found[level] |= np.hypot((x - east) * np.cos(np.radians(north)), y - north) <= _SAME_POINT
    return found


def record_unlocated(rows: pd.DataFrame, unlocated: Bools, provenance: Provenance) -> None:
    """Tally the incidents with and without a place, by day and category."""
    if not unlocated.any():
        return
    column = next((name for name in (COUNT, "count") if name in rows), None)
    sizes = np.ones(len(rows)) if column is None else rows[column].to_numpy(float)
    lost = sizes * unlocated
    if ID in rows:  # A fit counts each located incident once, and must do the same with these.
        some = rows[unlocated].assign(count=sizes[unlocated], longitude=np.nan, latitude=np.nan)
        lost[unlocated] *= ~repeated_incidents(some, np.ones(len(some), bool))
    days, names = rows["time"].to_numpy("datetime64[D]").view(np.int64), rows["category"].cat
    group, keys = pd.factorize(days * len(names.categories) + names.codes.to_numpy())
    day, code = np.divmod(keys, len(names.categories))
    tally = pd.DataFrame(
        {
            "time": day.astype("datetime64[D]"),
            "category": pd.Categorical.from_codes(code, names.categories),
            "located": np.bincount(group, sizes * ~unlocated),
            "unlocated": np.bincount(group, lost),
        }
    )
    if (earlier := _tally(provenance)) is not None:
        tally = pd.concat([earlier, tally.assign(located=0.0)], ignore_index=True)
    # As one string, because pandas copies `attrs` in depth at every step.
    packed = pa.compress(pa.ipc.serialize_pandas(tally, preserve_index=False), "zstd", asbytes=True)
    provenance.geocoding = base64.b64encode(packed).decode()


def unlocated_beside(rows: pd.DataFrame, provenance: Provenance) -> pd.DataFrame:
    """The `time`, `category` and `count` of the unlocated incidents that go with these rows.

    If a boundary or a filter left only some of the located rows, as large a share of the
    unlocated ones is taken to belong with them.
    """
    if (tally := _tally(provenance)) is None:
        return rows[["time", "category", "count"]].iloc[:0].astype({"count": float})
    if "filtered_out" in provenance.dropped:
        days = rows["time"].min().normalize(), rows["time"].max()
        removed = tally["category"][tally["located"] > 0].drop_duplicates()
        removed = removed[~removed.isin(rows["category"].unique())]
        tally = tally[tally["time"].between(*days) & ~tally["category"].isin(removed)]
    share = min(rows["count"].sum() / max(tally["located"].sum(), 1), 1)
    lost = tally[tally["unlocated"] > 0].reset_index(drop=True)
    return lost[["time", "category"]].assign(count=share * lost["unlocated"])


def _tally(provenance: Provenance) -> pd.DataFrame | None:
    if provenance.geocoding is None:
        return None
    packed = pa.input_stream(pa.py_buffer(base64.b64decode(provenance.geocoding)), "zstd")
    tally: pd.DataFrame = pa.ipc.open_stream(packed).read_pandas()
    return tally
