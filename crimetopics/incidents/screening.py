"""The rules that drop a row. Each looks at that row alone, and a row counts under its first."""

import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Bools
from crimetopics.errors import InputError
from crimetopics.incidents.provenance import Provenance


def drop(rows: pd.DataFrame, unwanted: Bools, reason: str, provenance: Provenance) -> pd.DataFrame:
    """The other rows, with these counted under `reason`."""
    provenance.drop(reason, np.count_nonzero(unwanted))
    return rows[~unwanted] if unwanted.any() else rows


def keep_located(rows: pd.DataFrame, provenance: Provenance) -> pd.DataFrame:
    """The rows at a real place, within the boundary if there is one. Refuse to keep none."""
    x, y = rows["longitude"].to_numpy(), rows["latitude"].to_numpy()
    absent = np.isnan(x) | np.isnan(y) | ((x == 0) & (y == 0))
    if absent.all():
        raise InputError(
            f"{provenance.inputs} has no coordinates: they are blank or 0 in all "
            f"{len(rows):,} rows. Export it again with locations."
        )
    invalid = ~absent & ((np.abs(x) > 180) | (np.abs(y) > 90))
    if (absent | invalid).all():
        raise InputError(
            f"{provenance.inputs} has no coordinates in degrees. A longitude is a number from "
            "-180 to 180 and a latitude from -90 to 90. Read eastings and northings with --crs."
        )
    rows = drop(rows, absent, "no_location", provenance)
    rows = drop(rows, invalid[~absent], "invalid_location", provenance)

    area = provenance.study_area()
    if area is None:
        return rows
    x, y = rows["longitude"].to_numpy(), rows["latitude"].to_numpy()
    inside = shapely.intersects_xy(area, x, y)
    if not inside.any():
        swapped = shapely.intersects_xy(area, y, x).any()
        raise InputError(
            f"none of the {len(rows):,} incidents of {provenance.inputs} lies within "
            f"{provenance.boundary}. They are around longitude {np.median(x):.2f}, latitude "
            f"{np.median(y):.2f}, and it is around {area.centroid.x:.2f}, {area.centroid.y:.2f}. "
            + (
                "One of the two has longitude and latitude swapped: mend that file."
                if swapped
                else "Give the right area's boundary, or leave --boundary out."
            )
        )
    return drop(rows, ~inside, "outside_boundary", provenance)
