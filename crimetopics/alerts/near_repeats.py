"""Each family's Knox table, its plain reading, and the zones at raised risk today."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.analysis.knox import DAYS, DISTANCES, PERMUTATIONS, Knox
from crimetopics.analysis.significance import discoveries
from crimetopics.analysis.watched import Series, WatchedIncidents
from crimetopics.arrays import Floats, Ints
from crimetopics.summaries.alerts import NearRepeatAccount, NearRepeatRow

_SEASON = 91
# A family needs so many incidents. Beyond the most, a random part of them gives the same ratios.
_LEAST_INCIDENTS, _MOST_INCIDENTS = 100, 30_000
# A reading needs so many pairs. A smaller ratio is not worth acting on, however sure.
_LEAST_PAIRS, _LEAST_RATIO = 10, 1.1
_FALSE_DISCOVERY_RATE = 0.05
_SAME_PLACE, _NEARBY = slice(0, 1), slice(1, len(DISTANCES))
_KNOX_COLUMNS = (
    *("category", "from_m", "to_m", "from_days", "to_days"),
    *("observed", "expected", "ratio", "p_value"),
)
_ZONE_COLUMNS: dict[str, Any] = {
    "category": "string",
    "incidents": int,
    "until": "string",
    "ratio": float,
}


class _Reading(NamedTuple):
    metres: int
    days: int
    ratio: float
    p_value: float


@dataclass(frozen=True)
class NearRepeats:
    """The Knox `table` of each family, the `zones`, and the `account` for a summary."""

    table: pd.DataFrame
    zones: gpd.GeoDataFrame
    account: NearRepeatAccount

    @classmethod
    def from_watched(cls, watched: WatchedIncidents, crs: CRS, seed: int) -> Self:
        """Test every family that has enough incidents."""
        dated, rng = watched.unit.name == "day", np.random.default_rng(seed)
        families = [one for one in watched.series if dated and one.family in (one.name, None)]
        families = [one for one in families if len(one.rows) >= _LEAST_INCIDENTS]
        families.sort(key=lambda one: -len(one.rows))
        tests = [_knox(watched, one, rng) for one in families]
        readings = [(_read(one, _NEARBY), _read(one, _SAME_PLACE)) for one in tests]
        p_values = np.reshape([[one.p_value for one in pair] for pair in readings], (-1, 2))
        passed = np.transpose([discoveries(one, _FALSE_DISCOVERY_RATE) for one in p_values.T])

        rows, zones = list[NearRepeatRow](), list[tuple[object, ...]]()
        for one, (near, same), (spreads, returns) in zip(families, readings, passed, strict=True):
            rows.append(
                {
                    "category": one.name,
                    "metres": near.metres if spreads else None,
                    "days": near.days if spreads else None,
                    "ratio": near.ratio if spreads else None,
                    "same_place_ratio": same.ratio if returns else None,
                    "reading": _in_words(near if spreads else None, same if returns else None),
                }
            )
            zones += _zones(watched, one, near) if spreads else []

        reason = None
        if not dated:
            reason = f"near repeats need dates, and the data gives only the {watched.unit.name}"
        elif not families:
            reason = f"near repeats need {_LEAST_INCIDENTS} incidents of one kind"
        tables = [_table(one, knox) for one, knox in zip(families, tests, strict=True)]
        table = pd.concat(tables or [pd.DataFrame()], ignore_index=True)
        layer = pd.DataFrame(zones, columns=[*_ZONE_COLUMNS, "geometry"]).astype(_ZONE_COLUMNS)
        return cls(
            table.reindex(columns=_KNOX_COLUMNS),
            gpd.GeoDataFrame(layer, geometry="geometry", crs=crs),
            {"reason": reason, "categories": rows},
        )


def _knox(watched: WatchedIncidents, series: Series, rng: np.random.Generator) -> Knox:
    rows = watched.without_batches(series.rows)
    if len(rows) > _MOST_INCIDENTS:
        rows = rng.choice(rows, _MOST_INCIDENTS, replace=False)
    points, ages = watched.points[rows].round(), watched.age[rows]
    return Knox.count(points, ages, DISTANCES, DAYS, False, _SEASON, PERMUTATIONS, rng)


def _table(series: Series, knox: Knox) -> pd.DataFrame:
    table = knox.table().assign(category=series.name)
    # The incidents of one place and day were taken as one, so they make no pairs to test.
    table.loc[0, ["ratio", "p_value"]] = np.nan
    return table


def _read(knox: Knox, bands: slice) -> _Reading:
    """The distance and time within which pairs stand out most, with a p-value for that search.

    The day itself is left out, since nobody can be warned in time.
    """

    def within(pairs: Ints | Floats) -> Floats:
        return np.asarray(pairs[..., bands, 1 : len(DAYS)].cumsum(axis=-1).cumsum(axis=-2), float)

    pairs, expected = within(knox.pairs), within(knox.expected).clip(1e-9)
    large = (pairs >= _LEAST_RATIO * expected) & (pairs >= _LEAST_PAIRS)
    scores = large * (pairs - expected) / pairs.std(axis=0).clip(1e-9)
    best = scores.max(axis=(1, 2))
    near, soon = divmod(int(scores[0].argmax()), expected.shape[1])
    ratio = float(pairs[0, near, soon] / expected[near, soon])
    return _Reading(
        DISTANCES[bands.start + near], DAYS[1 + soon], ratio, float((best >= best[0]).mean())
    )


def _in_words(near: _Reading | None, same: _Reading | None) -> str:
    weeks = {7: "a week", 14: "two weeks", 21: "three weeks", 28: "four weeks"}
    parts = [
        f"For {weeks[one.days]}, risk {where} is {one.ratio:.1f} times the usual."
        for one, where in ((near, near and f"within {near.metres} m"), (same, "at the same place"))
        if one
    ]
    return " ".join(parts) or "No clear rise in risk follows an incident."


def _zones(
    watched: WatchedIncidents, series: Series, reading: _Reading
) -> list[tuple[object, ...]]:
    """The area near incidents that are recent enough. Where discs meet, they are one zone."""
    rows = series.rows[watched.age[series.rows] < reading.days]
    points = shapely.points(watched.points[rows])
    discs = shapely.buffer(shapely.points(np.unique(watched.points[rows], axis=0)), reading.metres)
    zones = shapely.get_parts(shapely.union_all(discs))
    zone, point = shapely.STRtree(points).query(zones, "intersects")
    ages = pd.Series(watched.age[rows[point]]).groupby(zone).agg(["size", "min"])
    return [
        (series.name, size, str(watched.periods[age] + reading.days), reading.ratio, zones[number])
        for number, size, age in ages.nlargest(len(ages), "size").itertuples()
    ]
