"""What a shareable forecast publishes. A column or a key that is not listed here is withheld.

Every count of incidents or rows is rounded, so that no difference of two gives a small one back.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any, TypeVar, cast

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.cells.base import LENGTH, measure_of
from crimetopics.errors import Notice, read_notices, shareable_notices, warning_lists
from crimetopics.hotspots.profiles import Profiles
from crimetopics.hotspots.streets import STREETS
from crimetopics.summaries.forecast import ForecastKeys, ForecastSummary, ResidentRow
from crimetopics.summaries.shared import LEAST_SHOWN, ChainAccount, Count, only, rounded
from crimetopics.warning_codes import Code

# The column that names those of a row's counts which are hidden.
HIDDEN = "hidden"

Table = TypeVar("Table", bound=pd.DataFrame)

_DATES = ("data_end", "start", "end")
_FORECAST = ("expected", "lower_90", "upper_90")
_CELL_COLUMNS = (
    *("district", *_DATES, *_FORECAST, "incident_probability", "hotspot", "hotspot_probability"),
    "harm",
)
# Of hotspots, districts and changed places. These follow from the pooled cells and the settings.
_COLUMNS = (
    *("rank", "hotspot_id", "district", "cells", "area_m2", *_DATES, *_FORECAST),
    *("expected_per_km2", "harm", "harm_lower_90", "harm_upper_90", "trend", "flagged"),
    *("flagged_since", "runs_flagged", "hotspots", "hotspot_area_m2", "hotspot_expected"),
    *("hotspot_harm", "why_none", "length_m", "expected_per_km", "hotspot_length_m", "geometry"),
)
_COUNT_COLUMNS = ("recent", "year_ago", "usual", "incidents")
BLANK_COLUMNS = ("busiest_share", "categories", "ratio", "q_value")

# Keys that are published whole, and those of which some parts are.
_KEYS = (
    *("kind", "version", "seed", *_DATES, "anonymised", "dated", "updated", "job_digest"),
    *("missing_periods", "partial_periods", "schedule"),
)
_SETTINGS = (
    *("category", "since", "until", "period", "week_start", "hours", "days", "weights"),
    *("cells", "cutoff", "max_edge", "cell_size", "model", "covariates", "built_in_covariates"),
    *("lambda", "topics", "burn_in", "samples", "chains", "priors", "start", "horizon"),
    *("coverage", "top", "patrol_size", "patrol_hours", "area_column", "by_need"),
)
_READING = (
    *("time_column", "x_column", "y_column", "category_column", "count_column", "id_column"),
    *("address_column", "crs", "date_format", "time_zone"),
)
_ROLES = ("time", "time_end", "x", "y", "category", "count", "id")
_HOTSPOTS = ("count", "cells", "area_km2", "length_km", "coverage", *_FORECAST, "last_id")
_HARM = (*_FORECAST, "in_hotspots", "categories")
_RECENT = ("periods", "first", "last")
_CHANGES = ("rising", "cooling", "tested", "false_discovery_rate", "reason")
_STUDY_AREA = ("crs", "area_km2", "length_km", "cells")
_DIAGNOSTICS = ("converged", "chains", "burn_in", "samples", "stopped_by")
_GAP = ("cause", "first", "last", "categories")
_RARE = "(rare categories)"
_MOSTLY = 0.5

ALERT_KEYS = (
    *("rank", "status", "scope", "category", "family", "district", "start", "end", "observed"),
    *("expected", "p_value", "raised", HIDDEN),
)
_LEAST_P_VALUE = 1e-4


def shareable_cells(
    cells: gpd.GeoDataFrame, own: Collection[str], summary: ForecastSummary
) -> gpd.GeoDataFrame:
    """The cells, with the columns that are their `own` and those of the forecast."""
    by_category = (
        [row["column"] for row in summary["harm"]["categories"]] if summary["harm"] else []
    )
    shared = cells[[name for name in cells if name in (*own, *_CELL_COLUMNS, *by_category)]]
    chances = shared["incident_probability"].map(coarse).clip(upper=0.99)
    return shared.assign(incident_probability=chances)


def shareable_table(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A layer of hotspots, districts or changed places, with rounded counts."""
    # Lines are described by their network, but polygons by their incidents' addresses.
    described = [STREETS] * (LENGTH.size_column in table)
    listed = (*_COLUMNS, *_COUNT_COLUMNS, *BLANK_COLUMNS, *described)
    shared = with_rounded(table[[name for name in table if name in listed]], _COUNT_COLUMNS)
    for name in shared.columns.intersection(BLANK_COLUMNS):
        shared[name] = shared[name].mask(pd.Series(True, shared.index))
    if "ratio" in shared:
        shared["ratio"] = shared["recent"].astype(float) / shared["usual"].astype(float)
    shared.insert(len(shared.columns) - 2, HIDDEN, shared.pop(HIDDEN))
    return shared


def with_rounded(table: Table, columns: Sequence[str]) -> Table:
    """These of its counts are rounded. A small one is left empty, and a last column names it."""
    shared = table.copy()
    counts = shared[shared.columns.intersection(list(columns))].astype(float)
    small = _small(counts)
    shared[counts.columns] = _rounded_all(counts).mask(small).astype("Int64")
    names = [", ".join(small.columns[row]) for row in small.to_numpy(bool)]
    shared[HIDDEN] = pd.array(names, "string")
    return shared


def shareable_profiles(profiles: Profiles, summary: ForecastSummary) -> Profiles:
    """Rounded, and without the hours. A row with a small count is hidden whole."""
    named = profiles.categories.columns.intersection(summary["categories"])
    history, categories = (
        _rounded_all(counts).mask(_small(counts).any(axis=1), axis=0)
        for counts in (profiles.history, profiles.categories[named])
    )
    return Profiles(history, categories, hours=None)


def shareable_summary(
    summary: ForecastSummary, cells: gpd.GeoDataFrame, rare: Collection[str] = ()
) -> ForecastSummary:
    """What is safe of a forecast's summary, given its shareable cells and its rare categories."""
    shared = {
        **only(summary, _KEYS),
        **shareable_account(summary, _SETTINGS, rare),
        "total": only(summary["total"], _FORECAST),
        "hotspots": only(summary["hotspots"], _HOTSPOTS),
        "harm": only(summary["harm"], _HARM),
        "recent": only(summary["recent"], _RECENT),
        "changes": only(summary["changes"], _CHANGES),
        "alerts": (search := summary.get("alerts"))
        and search | {"found": shareable_alerts(search["found"])},
        "periods": {period: rounded(count) for period, count in summary["periods"].items()},
        "sharing": {
            "rounded_to": LEAST_SHOWN,
            "pooled_area": float(np.average(cells["pooled"], weights=_sizes(cells))),
        },
        **warning_lists(_notices(summary, cells)),
        "diagnostics": _diagnostics(summary["diagnostics"]),
        "population": _population(summary["population"]),
        "topics": [],
        "effects": [],
    }
    return cast(ForecastSummary, shared)


def shareable_account(
    summary: Any, listed: Collection[str], rare: Collection[str] = ()
) -> dict[str, Any]:
    """What is safe of any command's account of its data, and its `listed` settings."""
    settings, reading, area = summary["settings"], summary["reading"], summary["study_area"]
    conditions = [text.split("=")[0] + "=(withheld)" for text in settings["where"] or ()]
    return {
        "settings": {
            **only(settings, listed),
            "where": conditions or None,
            "areas": settings.get("areas") and "the districts",
        },
        "reading": only(reading, _READING),
        "columns": only(summary["columns"], _ROLES),
        "study_area": {**only(area, _STUDY_AREA), "boundary": area["boundary"] and "the boundary"},
        "rows": rounded(summary["rows"]),
        "used": rounded(summary["used"]),
        "incidents": rounded(summary["incidents"]),
        "dropped": {reason: rounded(count) for reason, count in summary["dropped"].items()},
        "shareable": True,
        "withheld": [name for name in reading if name not in _READING],
        "categories": _categories(summary, rare),
        "unlocated_categories": _unlocated(summary),
        "data_coverage": [only(gap, _GAP) for gap in summary.get("data_coverage", ())],
        # A digest would confirm a guess at a row, and a file's name may be a person's.
        "input_digest": None,
        "input_files": [],
        "dropped_by_period": {},
    }


def shareable_alerts(rows: list[Any]) -> list[Any]:
    """The alerts that have no small count, rounded, and placed to about a kilometre."""
    shown = [row for row in rows if row["observed"] >= LEAST_SHOWN]
    return [
        {key: row.get(key) for key in ALERT_KEYS}
        | {
            "rank": row["rank"] and rank,
            "observed": rounded(row["observed"]),
            "expected": (expected := rounded(row["expected"])),
            # Its digits would give the counts back.
            "p_value": max(float(f"{row['p_value']:.1g}"), _LEAST_P_VALUE),
            "position": ", ".join(f"{float(one):.2f}" for one in row["position"].split(",")),
            HIDDEN: "expected" * (expected is None),
        }
        for rank, row in enumerate(shown, 1)
    ]


def coarse(amount: float) -> float:
    """To two figures, or a whole number."""
    return float(f"{amount:.2g}" if amount < 100 else np.rint(amount))


def _notices(summary: ForecastSummary, cells: gpd.GeoDataFrame) -> list[Notice]:
    notices = shareable_notices(read_notices(summary))
    if np.average(cells["pooled"], weights=_sizes(cells) * cells["hotspot"]) > _MOSTLY:
        message = (
            "most of the hotspots lie in pooled areas, which have too few incidents to be shown "
            "cell by cell. Any other part of the same pool would do as well."
        )
        notices.append(Notice.public(Code.POOLED_HOTSPOTS, message))
    return notices


def _sizes(cells: gpd.GeoDataFrame) -> "pd.Series[float]":
    return pd.Series(cells[measure_of(cells.geometry.to_numpy()).size_column])


def _small(counts: pd.DataFrame) -> pd.DataFrame:
    return (counts > 0) & (counts < LEAST_SHOWN)


def _rounded_all(counts: pd.DataFrame) -> pd.DataFrame:
    return LEAST_SHOWN * (counts / LEAST_SHOWN).round()


def _categories(summary: ForecastSummary, rare: Collection[str]) -> list[str]:
    """Those that the user named, and those that are common. A rare one may be a row's own words."""
    names, named = summary["categories"], _named(summary["settings"])
    shown = [name for name in names if name not in rare or name.casefold() in named]
    return shown + [_RARE] * (len(shown) < len(names))


def _unlocated(summary: ForecastSummary) -> dict[str, Count]:
    """The rows of each category that has no places, with the rare ones as one."""
    named, counts = _named(summary["settings"]), Counter[str]()
    for name, count in summary.get("unlocated_categories", {}).items():
        counts[name if rounded(count) or name.casefold() in named else _RARE] += count or 0
    return {name: rounded(count) for name, count in counts.items()}


def _named(settings: ForecastKeys) -> set[str]:
    return {
        name.casefold() for name in (*(settings["category"] or ()), *(settings["weights"] or ()))
    }


def _diagnostics(found: ChainAccount | None) -> ChainAccount | None:
    if found is None or "categories" not in found:
        return only(found, _DIAGNOSTICS)
    each = {name: only(one, _DIAGNOSTICS) for name, one in found["categories"].items()}
    return {"converged": found["converged"], "categories": each}


def _population(groups: list[ResidentRow] | None) -> list[ResidentRow] | None:
    """Everyone and then each group, from rounded counts. A group of a few is left out."""
    rows: list[ResidentRow] = []
    for group in groups or ():
        residents, flagged = rounded(group["residents"]), rounded(group["flagged_residents"])
        if not residents or flagged is None:
            if not rows:
                return None
            continue
        overall = residents / (rows[0]["residents"] if rows else residents)
        everyone = rows[0]["flagged_residents"] if rows else flagged
        share = flagged / everyone if everyone else None
        rows.append(
            {
                "group": group["group"],
                "residents": residents,
                "flagged_residents": flagged,
                "share_overall": overall,
                "share_of_flagged": share,
                "ratio": share and share / overall,
            }
        )
    return rows or None
