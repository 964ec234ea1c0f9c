"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import IO, Any

import pandas as pd

from crimetopics.formulas import inert


def write_csv(table: pd.DataFrame, target: Path | IO[str], **options: Any) -> None:
    """Write a table without its index, so that no cell or heading is a formula.

    `options` go to `DataFrame.to_csv`.
    """
    if options.pop("index", False):
        table = table.reset_index(allow_duplicates=True)
    safe = pd.DataFrame(table).copy(deep=False)
    for place, dtype in enumerate(table.dtypes):
        if dtype.kind not in "biufM":
            safe.isetitem(place, table.iloc[:, place].astype(object).map(_cell, "ignore").array)
    safe.rename(columns=_cell).to_csv(target, index=False, **options)


def _cell(value: object) -> str:
    return inert(str(value))
