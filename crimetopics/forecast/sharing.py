"""Take addresses and small counts out of a result that is to leave the building."""

import copy
from pathlib import PureWindowsPath
from typing import Any, TypeVar

import pandas as pd

# A count from 1 to below this could point to one person's report.
LEAST_SHOWN = 5

_COUNTS = ["recent", "year_ago", "incidents"]
# These give a small count away, or tell of one address.
_TELLING = ["busiest_share", "categories"]
# Settings of reading that can name an address or a person.
_QUOTING = ("where", "exclude_points")
_PLAIN_COUNTS = ("last_period", "counts", "decayed_counts")
_PLACE_IN_A_WARNING = ("--exclude-point", "excluded point", "has no effect: no row")

Table = TypeVar("Table", bound=pd.DataFrame)


def shareable_table(table: Table) -> Table:
    """A layer of hotspots, districts or changed places, without names and small counts."""
    shared = table.drop(columns="name", errors="ignore")
    if "ratio" in shared:
        shared["ratio"] = shared["ratio"].mask(_small(shared["recent"]))
    for name in shared.columns.intersection(_COUNTS):
        small = _small(shared[name])
        # The districts' incidents add up to a known total, so one cannot be hidden alone.
        small |= name == "incidents" and bool(small.any())
        shared[name] = shared[name].astype("Int64").mask(small)
    for name in shared.columns.intersection(_TELLING):
        shared[name] = shared[name].mask(pd.Series(True, shared.index))
    return shared


def without_small_rows(counts: pd.DataFrame) -> pd.DataFrame:
    """Hide all of a row that has a small count, since the rest and a total would give it away."""
    return counts.mask(counts.apply(_small).any(axis=1), axis=0)


def shareable_summary(summary: dict[str, Any]) -> dict[str, Any]:
    """A forecast's summary, without small counts, folders or settings that quote the rows."""
    shared = copy.deepcopy(summary)
    shared.update(shareable=True, dropped_by_period={})
    shared.pop("job", None)
    shared["withheld"] += [name for name in _QUOTING if shared["reading"].pop(name, None)]
    if where := shared["settings"]["where"]:
        shared["settings"]["where"] = [text.split("=")[0] + "=(withheld)" for text in where]
    for file in shared["input_files"]:
        file["name"] = _last_part(file["name"])
    for holder, key in (shared["settings"], "areas"), (shared["study_area"], "boundary"):
        holder[key] = holder[key] and _last_part(holder[key])
    shared["periods"] = {
        label: None if 0 < (count or 0) < LEAST_SHOWN else count
        for label, count in shared["periods"].items()
    }
    shared["warnings"] = [
        text for text in shared["warnings"] if not any(mark in text for mark in _PLACE_IN_A_WARNING)
    ]
    return shared


def sharing_caution(summary: dict[str, Any]) -> str | None:
    """What hiding cannot hide."""
    settings, cautions = summary["settings"], []
    if settings["cells"] == "mesh" and not summary["anonymised"]:
        cautions.append(
            "a mesh's cells are centred on incidents, so their shapes can give an address away "
            "(--cells grid or hex avoids that)"
        )
    if settings["model"] in _PLAIN_COUNTS:
        cautions.append(
            f"the expected counts of the model {settings['model']} are past counts in another "
            "unit, so small ones can be worked out (--model kde or blend avoids that)"
        )
    return f"before sharing, note that {', and that '.join(cautions)}." if cautions else None


def _last_part(path: str) -> str:
    return PureWindowsPath(path).name  # It parts at either kind of slash.


def _small(counts: "pd.Series[Any]") -> "pd.Series[bool]":
    return counts.between(1, LEAST_SHOWN - 1).fillna(False).astype(bool)
