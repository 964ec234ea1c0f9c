"""Match the force, categories and months that were asked for with those on offer."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches

import pandas as pd

from crimetopics.errors import InputError, warn
from crimetopics.incidents.fetching.service import ALL_CRIME

_DOWNLOADS = "Earlier months are in the zips at https://data.police.uk/data/archive/."


def choose_force(asked: str, forces: Mapping[str, str]) -> str:
    """The id of a force, given by its id or its name."""
    return _choose("--force", asked, forces, shown={force: force for force in forces})


def choose_categories(asked: Iterable[str], categories: Mapping[str, str]) -> list[str]:
    """The slugs to request. The service would answer an unknown one with all crime."""
    offered = {ALL_CRIME: "All crime", **categories}
    slugs = {_choose("--category", name, offered, shown=offered) for name in asked}
    return [ALL_CRIME] if not slugs or ALL_CRIME in slugs else sorted(slugs)


def choose_months(
    since: pd.Period | None, until: pd.Period | None, listed: Sequence[str], record: list[str]
) -> list[str]:
    """The listed months in a span. The service would answer a future one with no crimes."""
    first = listed[0] if since is None else str(since.asfreq("M", "start"))
    last = listed[-1] if until is None else str(until.asfreq("M", "end"))
    offer = f"It has {month_spans(listed)}." + f" {_DOWNLOADS}" * (min(first, last) < listed[0])
    months = [month for month in listed if first <= month <= last]
    if not months:
        raise InputError(
            f"the service has no month from {since or 'its start'} to {until or 'its end'}. "
            f"{offer} Change --since or --until."
        )
    if absent := set(map(str, pd.period_range(first, last, freq="M"))) - set(months):
        warn(f"the service does not list {month_spans(absent)}. {offer}", record)
    return months


def month_spans(months: Iterable[str]) -> str:
    """Such as "2024-01 to 2024-03, 2024-07"."""
    runs: list[list[str]] = []
    for month in sorted(months):
        if runs and pd.Period(runs[-1][-1], "M") + 1 == pd.Period(month, "M"):
            runs[-1].append(month)
        else:
            runs.append([month])
    return ", ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)


def _choose(flag: str, asked: str, names: Mapping[str, str], shown: Mapping[str, str]) -> str:
    spellings = {_key(text): slug for slug, name in names.items() for text in (name, slug)}
    if (key := _key(asked)) in spellings:
        return spellings[key]
    close = get_close_matches(key, spellings, n=1)
    hint = f'Did you mean "{shown[spellings[close[0]]]}"?' if close else "Give one of those."
    raise InputError(
        f'the service does not know {flag} "{asked}". It has: {", ".join(shown.values())}. {hint}'
    )


def _key(name: str) -> str:
    return re.sub(r"[\W_]+", "", str(name).replace("&", "and")).casefold()
