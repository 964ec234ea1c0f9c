"""Keep the rows that meet conditions such as "Arrest=true" or "District!=12"."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools
from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents.categories import category_key, matching
from crimetopics.incidents.columns.mapping import ColumnMapping
from crimetopics.incidents.columns.sample import heading_key
from crimetopics.incidents.filters import drop
from crimetopics.incidents.provenance import Provenance
from crimetopics.warning_codes import Code

_FORM = re.compile(r"\s*(.*?\S)\s*(!=|==?)\s*(.*?)\s*", re.DOTALL)
_NUMBER = re.compile(r"[-+]?\d{1,15}(\.\d*)?")
_MOST_LISTED = 12


class Condition(NamedTuple):
    """A column, and a value that it must have or, unless `wanted`, must not."""

    column: str
    wanted: bool
    value: str

    def __str__(self) -> str:
        return f"{self.column}{'=' if self.wanted else '!='}{self.value}"


def as_conditions(where: str | Iterable[str] | None) -> list[Condition]:
    """The conditions of a `where` setting."""
    several = isinstance(where, Iterable) and not isinstance(where, str | dict)
    found = []
    for text in [] if where is None else list(where) if several else [where]:
        if not isinstance(text, str) or not (parts := _FORM.fullmatch(text)) or parts[1] == "!":
            raise InputError(f"where is {text!r}. Give COLUMN=VALUE or COLUMN!=VALUE.")
        found.append(Condition(parts[1], parts[2] != "!=", parts[3]))
    return found


def check_column(choice: ColumnMapping, column: str, flag: str) -> None:
    """Refuse a file that lacks the column, or that needs it for its dates or places."""
    sample = choice.sample
    if heading_key(column) == "category":
        return
    if not (found := sample.positions(column)):
        raise InputError(
            f'{sample.label} has no column "{column}". {sample.listed()} Give {flag} one of those.'
        )
    if found[0] not in (choice.category, *choice.others().values()):
        raise InputError(
            f'"{column}" holds the dates, places or counts of {sample.label}, which {flag} cannot '
            "use. Choose rows by those with --since, --until, --hours, --days or --boundary."
        )


def column_named(rows: pd.DataFrame, name: str, provenance: Provenance) -> "pd.Series[str] | None":
    """The column with this heading, whatever its case and punctuation in each file."""
    key = heading_key(name)
    if key in map(heading_key, provenance.columns.get("category", "").split(" / ")):
        key = "category"
    alike = [rows[other] for other in rows if heading_key(str(other)) == key]
    if len(alike) < 2 or key == "category":
        return next(iter(alike), None)
    return pd.concat(alike, axis=1).astype("string").bfill(axis=1).iloc[:, 0]


def keep_matching(
    rows: pd.DataFrame, conditions: Sequence[Condition], provenance: Provenance
) -> pd.DataFrame:
    """The rows that have, in every column, one of its wanted values and none of the unwanted."""
    kept, seen = np.ones(len(rows), bool), []
    for key in dict.fromkeys(heading_key(condition.column) for condition in conditions):
        own = [condition for condition in conditions if heading_key(condition.column) == key]
        if (column := column_named(rows, own[0].column, provenance)) is None:
            raise InputError(
                f'{provenance.inputs} has no column "{own[0].column}". It has: '
                f"{', '.join(map(str, rows))}."
            )
        matches = {condition: _equal(column, condition.value) for condition in own}
        wanted = [match for condition, match in matches.items() if condition.wanted]
        unwanted = [match for condition, match in matches.items() if not condition.wanted]
        kept &= np.any(wanted or True, axis=0) & ~np.any(unwanted or False, axis=0)
        seen.append((own[0].column, column, [c for c, match in matches.items() if not match.any()]))

    if not kept.any():
        raise InputError(
            f"no row of {provenance.inputs} meets {' and '.join(map(str, conditions))}. "
            + " ".join(_values(name, column) for name, column, _ in seen)
            + " Change --where."
        )
    for name, column, idle in seen:
        for condition in idle:
            message = f'{condition} has no effect: no row has "{condition.value}".'
            warn(
                Notice(Code.IDLE_FILTER, f"{message} {_values(name, column)}"), provenance.warnings
            )
    return drop(rows, ~kept, "not_matching", provenance)


def _equal(column: "pd.Series[str]", value: str) -> Bools:
    codes, distinct = pd.factorize(column)
    # A missing value has the code -1, and is blank.
    values = [*map(str, distinct), ""]
    # Stars alone are a flag or a redaction, and no pattern.
    if "*" in value and category_key(value):
        found = set(matching(values, [value]))
        return np.array([one in found for one in values])[codes]
    return np.array([_key(one) == _key(value) for one in values])[codes]


def _key(value: object) -> str | float:
    """Case and outer spaces do not matter, nor how a number is written: 009 is 9."""
    text = str(value).strip()
    return float(text) if _NUMBER.fullmatch(text) else text.casefold()


def _values(name: str, column: "pd.Series[str]") -> str:
    counts = column.astype("string").fillna("").str.strip().value_counts()
    listed = [f"{value or '(blank)'} ({n:,})" for value, n in counts[:_MOST_LISTED].items()]
    return f'"{name}" has: {", ".join(listed)}{", ..." * (len(counts) > _MOST_LISTED)}.'
