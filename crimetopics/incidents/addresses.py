"""Find the columns that name an incident's street and area."""

import re

import pandas as pd

from crimetopics.errors import InputError
from crimetopics.incidents.conditions import column_named
from crimetopics.incidents.provenance import Provenance

# Best first. Chicago has both Block and Location, and its Location holds coordinates.
_STREETS = (
    *("address", "street address", "incident address", "block address", "block", "street"),
    *("street name", "location.street.name", "road", "intersection", "location"),
)
_AREAS = ("neighbourhood", "neighborhood", "ward name", "area name", "LSOA name", "locality")
HEADINGS = (*_STREETS, *_AREAS)

_WORD, _COORDINATES = re.compile(r"[^\W\d_]{2}"), re.compile(r"\d\.\d{3}")
_SAMPLE = 200


def name_columns(incidents: pd.DataFrame, provenance: Provenance) -> "dict[str, pd.Series[str]]":
    """The table's `street` and `area`, for those that it has."""
    found = {}
    for role, headings in {"street": _STREETS, "area": _AREAS}.items():
        columns = (column_named(incidents, heading, provenance) for heading in headings)
        if (column := next(filter(_holds_names, columns), None)) is not None:
            found[role] = column
    if (named := provenance.reading.get("address_column")) is not None:
        if (column := column_named(incidents, named, provenance)) is None:
            raise InputError(
                f'the table was read with the addresses in "{named}". Keep that column.'
            )
        found["street"] = column
    return found


def _holds_names(column: "pd.Series[str] | None") -> bool:
    if column is None:
        return False
    values = [str(value) for value in column[:: 1 + len(column) // _SAMPLE].dropna() if value != ""]
    names = [text for text in values if _WORD.search(text) and not _COORDINATES.search(text)]
    return 2 * len(names) > len(values)
