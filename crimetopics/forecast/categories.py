"""Choose the categories to forecast, by their names or by patterns."""

import difflib
import re
from collections.abc import Iterable, Sequence

from crimetopics.errors import InputError
from crimetopics.forecast.events import Events

_MOST_LISTED = 12


def match_categories(events: Events, wanted: Sequence[str]) -> list[str]:
    """The events' own spellings of the wanted names, or all of them. Refuse one that they lack."""
    table, inputs = events.table, events.provenance.inputs
    counts = table.groupby("category", observed=True)["count"].sum().rename(str)
    counts = counts[counts > 0].sort_values(ascending=False, kind="stable")
    names = sorted(counts.index)
    for name in wanted:
        if matching(names, [name]):
            continue
        if nowhere := matching([*map(str, events.unlocated["category"].unique())], [name]):
            raise InputError(
                f'no incident of --category "{name}" has a place in {inputs}, so '
                f"{'they' if len(nowhere) > 1 else nowhere[0]} cannot be forecast. Export them "
                "with locations, or choose another category."
            )
        listed = ", ".join(f"{one} ({count:,})" for one, count in counts[:_MOST_LISTED].items())
        raise InputError(
            f'no incidents match --category "{name}".\n'
            f"From {table['time'].min():%Y-%m} to {table['time'].max():%Y-%m}, {inputs} has: "
            f"{listed}{', ...' * (len(names) > _MOST_LISTED)}. {_suggestion(name, names)}"
        )
    return matching(names, wanted) if wanted else names


def matching(names: Sequence[str], wanted: Iterable[str]) -> list[str]:
    """The names that are wanted. Case and punctuation do not matter.

    A star stands for any text, unless one of the names is written with that star.
    """
    found: set[str] = set()
    for one in wanted:
        exact = [name for name in names if name.casefold() == one.strip().casefold() and "*" in one]
        pattern = re.compile(".*".join(re.escape(category_key(part)) for part in one.split("*")))
        found.update(exact or (name for name in names if pattern.fullmatch(category_key(name))))
    return [name for name in names if name in found]


def column_names(prefix: str, categories: Iterable[str]) -> list[str]:
    """A distinct column for each category, such as expected_public_order."""
    names: list[str] = []
    for category in categories:
        name = "_".join([prefix, *re.findall(r"[^\W_]+", category.casefold())])
        while name in (prefix, *names):
            name += "_"
        names.append(name)
    return names


def category_key(name: str) -> str:
    """A name without case or punctuation. Signs stay, as in "Theft > $500"."""
    return re.sub(r"(?:[^\w<>=+≤≥]|_)+", " ", name).strip().casefold()


def _suggestion(wanted: str, names: list[str]) -> str:
    stem = wanted.strip(" *")
    for pattern in f"{stem}*", f"*{stem}*":
        if len(pooled := matching(names, [pattern])) > 1:
            return f'To pool the {len(pooled)} that have that name, give --category "{pattern}".'
    keys = {category_key(name): name for name in reversed(names)}
    close = difflib.get_close_matches(category_key(wanted), keys, n=1)
    guess = [keys[key] for key in close] or pooled
    return f'Did you mean "{guess[0]}"?' if guess else "Choose among those."
