"""What a shareable forecast publishes. A column or a key that is not listed here is withheld.

Every count of incidents or rows is rounded, so that no difference of two gives a small one back.
"""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.errors import Caution, shared_cautions
from crimetopics.hotspots.profiles import Profiles

# A count from 1 to below this could point to one person's report. Others are rounded to it.
LEAST_SHOWN = 5
# The column that names those of a row's counts which are hidden.
HIDDEN = "hidden"

Summary = dict[str, Any]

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
    *("hotspot_harm", "why_none", "geometry"),
)
_COUNT_COLUMNS = ("recent", "year_ago", "usual", "incidents")
BLANK_COLUMNS = ("busiest_share", "categories", "ratio", "q_value")

# Keys that are published whole, and those of which some parts are.
_KEYS = (
    *("kind", "version", "seed", *_DATES, "anonymised", "dated", "updated", "job_digest"),
    *("missing_periods", "partial_periods"),
)
_PARTS = {
    "settings": (
        *("category", "since", "until", "period", "week_start", "hours", "days", "weights"),
        *("cells", "cutoff", "max_edge", "cell_size", "model", "covariates", "built_in_covariates"),
        *("lambda", "topics", "burn_in", "samples", "chains", "priors", "start", "horizon"),
        *("coverage", "top", "patrol_size", "area_column"),
    ),
    "reading": (
        *("time_column", "x_column", "y_column", "category_column", "count_column", "id_column"),
        *("address_column", "crs", "date_format", "time_zone"),
    ),
    "columns": ("time", "time_end", "x", "y", "category", "count", "id"),
    "total": _FORECAST,
    "hotspots": ("count", "cells", "area_km2", "coverage", *_FORECAST, "last_id"),
    "harm": (*_FORECAST, "in_hotspots", "categories"),
    "recent": ("periods", "first", "last"),
    "changes": ("rising", "cooling", "tested", "false_discovery_rate", "reason"),
    "study_area": ("crs", "area_km2", "cells"),
}
_DIAGNOSTICS = ("converged", "chains", "burn_in", "samples", "stopped_by")
_GAP = ("cause", "first", "last", "categories")
_COUNT_KEYS = ("rows", "used", "incidents")
_TALLY_KEYS = ("dropped", "periods")
_RARE = "(rare categories)"
_MOSTLY = 0.5


def rounded(count: float | None) -> int | None:
    """A count as it is published, which is None for a small one."""
    if count is None or 0 < count < LEAST_SHOWN:
        return None
    return LEAST_SHOWN * round(count / LEAST_SHOWN)


def coarse(amount: float) -> float:
    """To two figures, or a whole number."""
    return float(f"{amount:.2g}" if amount < 100 else np.rint(amount))


def shareable_cells(
    cells: gpd.GeoDataFrame, own: Collection[str], summary: Summary
) -> gpd.GeoDataFrame:
    """The cells, with the columns that are their `own` and those of the forecast."""
    by_category = [row["column"] for row in (summary["harm"] or {}).get("categories", ())]
    shared = cells[[name for name in cells if name in (*own, *_CELL_COLUMNS, *by_category)]]
    chances = shared["incident_probability"].map(coarse).clip(upper=0.99)
    return shared.assign(incident_probability=chances)


def shareable_table(table: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """A layer of hotspots, districts or changed places, with rounded counts."""
    listed = (*_COLUMNS, *_COUNT_COLUMNS, *BLANK_COLUMNS)
    shared = table[[name for name in table if name in listed]].copy()
    counts = shared[shared.columns.intersection(_COUNT_COLUMNS)].astype(float)
    small = _small(counts)
    shared[counts.columns] = _rounded_all(counts).mask(small).astype("Int64")
    for name in shared.columns.intersection(BLANK_COLUMNS):
        shared[name] = shared[name].mask(pd.Series(True, shared.index))
    if "ratio" in shared:
        shared["ratio"] = shared["recent"].astype(float) / shared["usual"].astype(float)
    names = [", ".join(small.columns[row]) for row in small.to_numpy(bool)]
    shared.insert(len(shared.columns) - 1, HIDDEN, pd.array(names, "string"))
    return shared


def shareable_profiles(profiles: Profiles, summary: Summary) -> Profiles:
    """Rounded, and without the hours. A row with a small count is hidden whole."""
    named = profiles.categories.columns.intersection(summary["categories"])
    history, categories = (
        _rounded_all(counts).mask(_small(counts).any(axis=1), axis=0)
        for counts in (profiles.history, profiles.categories[named])
    )
    return Profiles(history, categories, hours=None)


def shareable_summary(
    summary: Summary, cells: gpd.GeoDataFrame, rare: Collection[str] = ()
) -> Summary:
    """What is safe of a forecast's summary, given its shareable cells and its rare categories."""
    settings, reading = summary["settings"], summary["reading"]
    shared = _only(summary, _KEYS)
    shared |= {key: summary[key] and _only(summary[key], parts) for key, parts in _PARTS.items()}
    shared |= {key: rounded(summary[key]) for key in _COUNT_KEYS}
    for key, tally in _only(summary, _TALLY_KEYS).items():
        shared[key] = {name: rounded(count) for name, count in tally.items()}
    shared["reading"] = _only(reading, _PARTS["reading"])
    conditions = [text.split("=")[0] + "=(withheld)" for text in settings["where"] or ()]
    shared["settings"]["where"] = conditions or None
    shared["settings"]["areas"] = settings["areas"] and "the districts"
    shared["study_area"]["boundary"] = summary["study_area"]["boundary"] and "the boundary"

    areas, cautions = cells["area_m2"], shared_cautions(summary["warnings"])
    if np.average(cells["pooled"], weights=areas * cells["hotspot"]) > _MOSTLY:
        cautions.append(
            Caution(
                "most of the hotspots lie on pooled ground, which has too few incidents to be "
                "shown cell by cell. Any other part of the same pool would do as well."
            )
        )
    return shared | {
        "shareable": True,
        "sharing": {
            "rounded_to": LEAST_SHOWN,
            "pooled_area": float(np.average(cells["pooled"], weights=areas)),
        },
        "withheld": [name for name in reading if name not in shared["reading"]],
        "warnings": cautions,
        "categories": _categories(summary, rare),
        "unlocated_categories": _unlocated(summary),
        "data_coverage": [_only(gap, _GAP) for gap in summary.get("data_coverage", ())],
        "diagnostics": _diagnostics(summary["diagnostics"]),
        "population": _population(summary["population"]),
        # A digest would confirm a guess at a row, and a file's name may be a person's.
        "input_digest": None,
        "input_files": [],
        "dropped_by_period": {},
        "topics": [],
        "effects": [],
    }


def _only(found: Summary, keys: Iterable[str]) -> Summary:
    return {key: found[key] for key in keys if key in found}


def _small(counts: pd.DataFrame) -> pd.DataFrame:
    return (counts > 0) & (counts < LEAST_SHOWN)


def _rounded_all(counts: pd.DataFrame) -> pd.DataFrame:
    return LEAST_SHOWN * (counts / LEAST_SHOWN).round()


def _categories(summary: Summary, rare: Collection[str]) -> list[str]:
    """Those that the user named, and those that are common. A rare one may be a row's own words."""
    names, named = summary["categories"], _named(summary["settings"])
    shown = [name for name in names if name not in rare or name.casefold() in named]
    return shown + [_RARE] * (len(shown) < len(names))


def _unlocated(summary: Summary) -> dict[str, int | None]:
    """The rows of each category that has no places, with the rare ones as one."""
    named, counts = _named(summary["settings"]), Counter[str]()
    for name, count in summary.get("unlocated_categories", {}).items():
        counts[name if rounded(count) or name.casefold() in named else _RARE] += count
    return {name: rounded(count) for name, count in counts.items()}


def _named(settings: Summary) -> set[str]:
    return {name.casefold() for key in ("category", "weights") for name in settings[key] or ()}


def _diagnostics(found: Summary | None) -> Summary | None:
    if found is None or "categories" not in found:
        return found and _only(found, _DIAGNOSTICS)
    each = {name: _only(one, _DIAGNOSTICS) for name, one in found["categories"].items()}
    return {"converged": found["converged"], "categories": each}


def _population(groups: list[Summary] | None) -> list[Summary] | None:
    """Everyone and then each group, from rounded counts. A group of a few is left out."""
    rows: list[Summary] = []
    for group in groups or ():
        residents, flagged = rounded(group["residents"]), rounded(group["flagged_residents"])
        if not residents or flagged is None:
            if not rows:
                return None
            continue
        rows.append({"group": group["group"], "residents": residents, "flagged_residents": flagged})
    for row in rows:
        overall, everyone = row["residents"] / rows[0]["residents"], rows[0]["flagged_residents"]
        share = row["flagged_residents"] / everyone if everyone else None
        row |= {"share_overall": overall, "share_of_flagged": share}
        row["ratio"] = share and share / overall
    return rows or None
