"""Choose the categories to forecast."""

import difflib
import re
from collections.abc import Sequence

import pandas as pd

from crimetopics.errors import InputError

# A category has been discontinued when this many of its incidents, at its last rate, are overdue.
_OVERDUE = 20
_RECENT_MONTHS = 12


def match_categories(rows: pd.DataFrame, wanted: Sequence[str], inputs: str) -> list[str]:
    """The table's own spellings of the wanted names. Case and punctuation do not matter."""
    counts = rows["category"].value_counts()
    names = sorted(str(name) for name in counts[counts > 0].index)
    keys = {name: _key(name) for name in names}
    for name in wanted:
        if _key(name) not in keys.values():
            listed = ", ".join(f"{name} ({counts[name]:,})" for name in names[:30])
            close = difflib.get_close_matches(_key(name), keys.values(), n=1)
            close = close or [key for key in keys.values() if _key(name) in key]
            guess = next((name for name in names if close and keys[name] == close[0]), None)
            raise InputError(
                f'no incidents match --category "{name}".\n'
                f"From {rows['month'].min()} to {rows['month'].max()}, {inputs} has: {listed}"
                f"{', ...' if len(names) > 30 else ''}. "
                + (f'Did you mean "{guess}"?' if guess else "Choose among those.")
            )
    chosen = {_key(name) for name in wanted}
    return [name for name in names if not chosen or keys[name] in chosen]


def check_current(rows: pd.DataFrame, chosen: Sequence[str], inputs: str) -> None:
    """Refuse categories that went out of use before the data ends: they would forecast nothing."""
    ours = rows["category"].isin(chosen)
    monthly = ours.groupby(rows["month"]).sum()
    first, last = monthly[monthly > 0].index[[0, -1]]
    silent = (monthly.index > last).sum()
    if monthly.loc[first:last].tail(_RECENT_MONTHS).mean() * silent < _OVERDUE:
        return
    begins = rows.groupby("category", observed=True)["month"].min()
    newer = ", ".join(f'"{name}"' for name in begins[begins == last + 1].index)
    raise InputError(
        f"{' and '.join(chosen)} seems discontinued: in {inputs} it ends in {last}, and the data "
        f"runs to {monthly.index[-1]}. Stop there with --until {last}, or add the name that "
        "replaced it with another --category." + (f" New in {last + 1}: {newer}." if newer else "")
    )


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", " ", name).strip().casefold()
