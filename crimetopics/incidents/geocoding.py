"""Keep count of the rows that have no place, which reading drops but a fit must know of."""

import base64
import io

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools
from crimetopics.incidents.layout import COUNT, ID
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.repeats.within import repeated_incidents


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
    packed = tally.to_parquet(compression="zstd", index=False)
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
    return pd.read_parquet(io.BytesIO(base64.b64decode(provenance.geocoding)))
