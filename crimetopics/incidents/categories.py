"""Choose categories by name or pattern, and weigh them as a crime harm index does."""

import math
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

import pandas as pd

from crimetopics.errors import InputError, suggestion
from crimetopics.io.lines import InputFile
from crimetopics.io.sources import PathLike
from crimetopics.io.tables import Header, open_sheets

if TYPE_CHECKING:
    from crimetopics.incidents.events import Events

_MOST_LISTED = 12

WeightsLike: TypeAlias = PathLike | Mapping[str, float] | pd.Series | pd.DataFrame

_WEIGHT_HEADING = re.compile(r"weight|harm|score|chi\b|days", re.IGNORECASE)
_MOST_CELLS = 500_000
_FORM = "Give one column of categories and one of weights, as Burglary,19."


def match_categories(events: "Events", wanted: Sequence[str]) -> list[str]:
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
            f"{listed}{', ...' * (len(names) > _MOST_LISTED)}. {_advice(name, names)}"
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


def _advice(wanted: str, names: list[str]) -> str:
    stem = wanted.strip(" *")
    for pattern in f"{stem}*", f"*{stem}*":
        if len(pooled := matching(names, [pattern])) > 1:
            return f'To pool the {len(pooled)} that have that name, give --category "{pattern}".'
    keys = {category_key(name): name for name in reversed(names)}
    otherwise = suggestion(pooled[0], pooled) if pooled else "Choose among those."
    return suggestion(category_key(wanted), keys, otherwise)


def read_weights(given: WeightsLike) -> dict[str, float]:
    """The weights of a CSV file, workbook, table or dict, checked."""
    label, rows = "the weights", []
    if isinstance(given, str | os.PathLike):
        label = f"the file of weights {given}"
        rows = _read_rows(Path(given).expanduser(), label)
    elif isinstance(given, pd.DataFrame):
        rows = [list(given.columns), *given.to_numpy(object).tolist()]
    elif isinstance(given, Mapping | pd.Series):
        rows = [["category", "weight"], *map(list, given.items())]

    weights: dict[str, float] = {}
    spellings: dict[str, str] = {}
    pairs = list(_pairs(rows, label))
    decimal_commas = any("," in value and _number(value) for _, value in pairs)
    for name, value in pairs:
        weight = _number(value.replace(".", ",") if decimal_commas else value)
        if weight is None or not 0 <= weight < math.inf:
            raise InputError(
                f'in {label}, "{name}" has the weight "{value}". Give a number of 0 or more, '
                "with no separator of thousands."
            )
        if weights.setdefault(spellings.setdefault(category_key(name), name), weight) != weight:
            raise InputError(f'in {label}, "{name}" has two different weights. Keep one.')
    if not weights:
        raise InputError(f"{label} lists no category with a weight. {_FORM}")
    return weights


def weights_of(categories: Iterable[str], weights: Mapping[str, float]) -> dict[str, float]:
    """The weight of each of the data's categories, under the data's spelling."""
    by_key = {category_key(name): weight for name, weight in weights.items()}
    found = {name: by_key.get(category_key(name)) for name in categories}
    if missing := [name for name, weight in found.items() if weight is None]:
        used = set(map(category_key, found))
        spare = [name for name in weights if category_key(name) not in used]
        raise InputError(
            f"the weights have none for {', '.join(map(repr, missing))}. Add each (0 leaves a "
            "category out), or choose categories with --category."
            + (
                f" They have {', '.join(map(repr, spare[:12]))}, which the data lacks."
                * bool(spare)
            )
        )
    if not any(found.values()):
        raise InputError("every category has the weight 0. Give one a weight above it.")
    return {name: weight or 0.0 for name, weight in found.items()}


def _read_rows(path: Path, label: str) -> list[list[object]]:
    """The rows of the first sheet, or of a text file by the delimiter that yields most numbers."""

    def numbered(header: Header) -> tuple[int, bool]:
        rows = (header.cells, *header.sample)
        # Decimal commas make commas the last resort.
        return sum(len(row) > 1 and _has_number(row) for row in rows), header.delimiter != ","

    best = []
    for sheet in islice(open_sheets(InputFile(path, label), typed=True), 1):
        if header := max(sheet.headers(), key=numbered, default=None):
            best = [row.cells for row in sheet.rows(header) if any(row.cells)]
    if (cells := len(best) * max(map(len, best), default=0)) > _MOST_CELLS:
        raise InputError(f"{label} has {cells:,} cells, and the limit is {_MOST_CELLS:,}. {_FORM}")
    return [list(row) for row in best]


def _pairs(rows: Sequence[Sequence[object]], label: str) -> Iterator[tuple[str, str]]:
    """Names and weights, from below any title and headings."""
    table = pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object)
    table = table.fillna("").map(lambda cell: str(cell).strip())
    table = table[(table != "").sum(axis=1) > 1]
    if table.empty:
        return
    headings = table.iloc[0]
    body = table if _has_number(headings) else table[(table != headings).any(axis=1)]
    body = body.loc[:, (body != "").any()]
    if body.shape[1] < 2:
        return
    beyond = body.loc[:, body.columns > headings[headings != ""].index[-1]]
    if len(spilt := body[beyond.map(_number).notna().any(axis=1)]):
        raise InputError(
            f'in {label}, the row "{",".join(spilt.iloc[0])}" has a number beyond the last column. '
            "Write weights with no separator of thousands."
        )
    numeric = list(body.columns[body.map(_number).notna().mean() >= 0.5])
    # Without a column of words, the categories are codes.
    name = next((column for column in body if column not in numeric), body.columns[0])
    others = [column for column in numeric if column != name] or list(body.columns.drop([name]))[:1]
    choices = [column for column in others if _WEIGHT_HEADING.search(headings[column])] or others
    if len(choices) > 1:
        raise InputError(f"{label} has several columns of numbers. {_FORM}")
    yield from zip(body[name].str.removesuffix(".0"), body[choices[0]], strict=True)


def _has_number(row: Iterable[object]) -> bool:
    return any(_number(cell) is not None for cell in row)


def _number(cell: object) -> float | None:
    """1,825 could be nearly two or nearly two thousand, so it is no number."""
    text = str(cell).strip().removeprefix("'")
    try:
        return None if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text) else float(text.replace(",", "."))
    except ValueError:
        return None
