"""What shareable alerts publish. A column or a key that is not listed here is withheld."""

from typing import Any, cast

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.alerts.district_counts import ALL
from crimetopics.alerts.search import Search
from crimetopics.analysis.alerts import DISTRICT, PLACE, alert_rows
from crimetopics.analysis.discs import Squares
from crimetopics.errors import read_notices, shareable_notices, warning_lists
from crimetopics.forecast.sharing import disclosure
from crimetopics.forecast.sharing.disclosure import HIDDEN, with_rounded
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.geometry import distinct_rows
from crimetopics.incidents.layers import layer_label, read_layer
from crimetopics.summaries.alerts import AlertsSummary
from crimetopics.summaries.shared import LEAST_SHOWN, only

# In metres: the fixed squares that an alert is drawn on, and those that outline the study area.
_SQUARE, _BLOCK = Squares(250), Squares(1000)
_KEYS = ("kind", "version", "seed", "data_end", "compared", "job_digest")
_SETTINGS = (
    *("category", "since", "until", "period", "week_start", "hours", "days", "weights"),
    *("cells", "cutoff", "max_edge", "cell_size", "false_alert_rate", "area_column"),
)


def outlines(full: gpd.GeoSeries, search: Search) -> gpd.GeoSeries:
    """The user's districts, after the hull of the blocks that have no small count."""
    if (areas := search.query.settings.areas) is not None:
        role = "the file of districts"
        check_not_reused(read_layer(areas, role).columns, layer_label(areas, role))
    points = search.finder.watched.points
    blocks, block = distinct_rows(_BLOCK.centres_of(points))
    busy = blocks[np.bincount(block) >= LEAST_SHOWN]
    wide = Squares(20 * _BLOCK.size)
    squares = _BLOCK.around(busy) if len(busy) else wide.around(wide.centres_of(points))
    hull = shapely.convex_hull(shapely.multipolygons(squares))
    return gpd.GeoSeries([hull, *full.iloc[1:]], full.index, crs=full.crs)


def alerts(table: gpd.GeoDataFrame, shapes: gpd.GeoSeries) -> gpd.GeoDataFrame:
    """Those with no small count, on fixed squares, the user's districts or the coarse outline."""
    table = table[(table["scope"] != DISTRICT) | table["district"].isin(shapes.index)]
    table = table[table["observed"] >= LEAST_SHOWN]
    rows = pd.DataFrame(
        disclosure.shareable_alerts(alert_rows(table)), columns=disclosure.ALERT_KEYS
    )
    drawn = [
        _on_squares(shape) if scope == PLACE else shapes[district if scope == DISTRICT else ""]
        for scope, district, shape in zip(
            table["scope"], table["district"], table.geometry, strict=True
        )
    ]
    types = table.dtypes[rows.columns.intersection(table.columns)].to_dict() | {HIDDEN: "string"}
    rows = rows.astype(types | {"rank": "Int64"}).assign(
        area_m2=shapely.area(np.array(drawn, object))
    )
    return gpd.GeoDataFrame(rows, geometry=np.array(drawn, object), crs=table.crs)


def knox(table: pd.DataFrame) -> pd.DataFrame:
    """With rounded counts of pairs, and the ratio of those."""
    shared = with_rounded(table, ["observed", "expected"])
    return shared.assign(ratio=shared["observed"] / shared["expected"].replace(0, None))


def districts(table: pd.DataFrame) -> pd.DataFrame:
    """With rounded counts, and without the rare families, whose names may be a row's own words."""
    common = table.groupby("category")["observed"].transform("max") >= LEAST_SHOWN
    shown = table[common | (table["category"] == ALL)].reset_index(drop=True)
    return with_rounded(shown, ["observed", "usual"])


def summary(full: AlertsSummary, search: Search, table: gpd.GeoDataFrame) -> AlertsSummary:
    """What is safe of a summary, given the shareable table of alerts."""
    sizes = search.finder.watched.table["category"].value_counts()
    rare = [name for name in full["categories"] if sizes.get(name, 0) < LEAST_SHOWN]
    readings = [
        row | {name: row[name] and round(row[name], 1) for name in ("ratio", "same_place_ratio")}
        for row in cast(list[dict[str, Any]], full["near_repeats"]["categories"])
    ]
    shared = {
        **only(full, _KEYS),
        **disclosure.shareable_account(full, _SETTINGS, rare),
        "data_start": full["data_start"][:7] + "-01",
        "alerts": search.finder.describe(table),
        "near_repeats": {"reason": full["near_repeats"]["reason"], "categories": readings},
        "families": {},
        "concentration": None,
        **warning_lists(shareable_notices(read_notices(full))),
    }
    return cast(AlertsSummary, shared)


def _on_squares(shape: shapely.Geometry) -> shapely.Geometry:
    """The fixed squares that a shape reaches into."""
    low, high = _SQUARE.centres_of(np.reshape(shape.bounds, (2, 2)))
    steps = (np.arange(*ends, _SQUARE.size) for ends in zip(low, high + 1, strict=True))
    squares = _SQUARE.around(np.stack(np.meshgrid(*steps), -1).reshape(-1, 2))
    # An area that only touches a square is not in it, but a street along its edge is.
    touching = shapely.touches(squares, shape) & (shape.area > 0)
    reached = squares[shapely.intersects(squares, shape) & ~touching]
    return shapely.simplify(shapely.union_all(reached), 0)
