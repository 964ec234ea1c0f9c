"""Find the columns that name an incident's street and area."""

import pandas as pd

from crimetopics.errors import InputError
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.columns.streets import area_columns, street_columns
from crimetopics.incidents.conditions import column_named
from crimetopics.incidents.layout import COLUMNS, COUNT, END, ID
from crimetopics.incidents.provenance import Provenance


def name_columns(incidents: pd.DataFrame, provenance: Provenance) -> "dict[str, pd.Series[str]]":
    """The table's `street` and `area`, for those that it has."""
    others = incidents.loc[:, ~incidents.columns.isin([*COLUMNS, COUNT, END, ID])]
    others = others.select_dtypes(["object", "string", "category"])
    some = others[:: 1 + len(others) // SAMPLE_ROWS].astype("string").fillna("")
    sample = Sample(provenance.inputs, [*map(str, others)], some.to_numpy().tolist())
    found = {}
    for role, choose in ("street", street_columns), ("area", area_columns):
        for index in choose(sample, set()):
            # Files that were read together may have their streets under different headings.
            column = others.iloc[:, index]
            if role not in found:
                found[role] = column
            elif found[role].hasnans:
                found[role] = found[role].astype("string").fillna(column.astype("string"))
    if (named := provenance.reading.get("address_column")) is not None:
        if (given := column_named(incidents, named, provenance)) is None:
            raise InputError(
                f'the table was read with the addresses in "{named}". Keep that column.'
            )
        found["street"] = given
    return found
