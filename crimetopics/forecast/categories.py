"""Choose the categories to forecast, given incidents[month, category] for the months with rows."""

import difflib
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from crimetopics.errors import InputError

# A category is out of use when this many of its incidents, at its nearest year's rate, are overdue.
_OVERDUE = 20
_NEAREST_MONTHS = 12


@dataclass(frozen=True)
class Change:
    """The first month without the categories that `ended`, and with those that `began`."""

    month: str
    ended: list[str]
    began: list[str]


def match_categories(monthly: pd.DataFrame, wanted: Sequence[str], inputs: str) -> list[str]:
    """The table's own spellings of the wanted names. Case and punctuation do not matter."""
    counts = monthly.sum()
    names = sorted(monthly.columns)
    keys = {name: category_key(name) for name in names}
    for name in wanted:
        if category_key(name) not in keys.values():
            listed = ", ".join(f"{name} ({counts[name]:,})" for name in names[:30])
            close = difflib.get_close_matches(category_key(name), keys.values(), n=1)
            close = close or [key for key in keys.values() if category_key(name) in key]
            guess = next((name for name in names if close and keys[name] == close[0]), None)
            raise InputError(
                f'no incidents match --category "{name}".\n'
                f"From {monthly.index[0]} to {monthly.index[-1]}, {inputs} has: {listed}"
                f"{', ...' if len(names) > 30 else ''}. "
                + (f'Did you mean "{guess}"?' if guess else "Choose among those.")
            )
    chosen = {category_key(name) for name in wanted}
    return [name for name in names if not chosen or keys[name] in chosen]


def category_changes(monthly: pd.DataFrame) -> list[Change]:
    """The months in which categories came into use or went out of it."""
    found: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
    for name in sorted(monthly.columns):
        if silent := _overdue_months(monthly[name]):
            found[str(monthly.index[-silent])][0].append(name)
        if silent := _overdue_months(monthly[name].iloc[::-1]):
            found[str(monthly.index[silent])][1].append(name)
    return [Change(month, *found[month]) for month in sorted(found)]


def check_current(monthly: pd.DataFrame, chosen: list[str], inputs: str) -> None:
    """Refuse categories that went out of use before the data ends: they would forecast nothing."""
    if not (silent := _overdue_months(monthly[chosen].sum(axis=1))):
        return
    last, after = monthly.index[-silent - 1], str(monthly.index[-silent])
    begun = (change.began for change in category_changes(monthly) if change.month == after)
    newer = ", ".join(f'"{name}"' for name in next(begun, []))
    raise InputError(
        f"{' and '.join(chosen)} seems discontinued: in {inputs} it ends in {last}, and the data "
        f"runs to {monthly.index[-1]}. Stop there with --until {last}, or add the name that "
        "replaced it with another --category." + (f" New in {after}: {newer}." if newer else "")
    )


def column_names(prefix: str, categories: Iterable[str]) -> list[str]:
    """A distinct column for each category, such as expected_public_order."""
    names: list[str] = []
    for category in categories:
        name = "_".join([prefix, *re.findall(r"[^\W_]+", category.casefold())])
        while name in (prefix, *names):
            name += "_"
        names.append(name)
    return names


def _overdue_months(counts: "pd.Series[int]") -> int:
    """The empty months at the end, or 0 if chance could have left them empty."""
    first, last = counts.to_numpy().nonzero()[0][[0, -1]]
    silent, rate = (
        len(counts) - 1 - last,
        counts.iloc[first : last + 1].tail(_NEAREST_MONTHS).mean(),
    )
    # A name used in just one or two months has no rate to go by, unless they were busy.
    return int(silent) if min(rate * silent, counts.sum()) >= _OVERDUE else 0


def category_key(name: str) -> str:
    """A name without case or punctuation. Signs stay, as in "Theft > $500"."""
    return re.sub(r"(?:[^\w<>=+≤≥]|_)+", " ", name).strip().casefold()
