"""The columns of the table that reading gives, and what the user said about the files."""

from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

from pyproj import CRS

from crimetopics.errors import InputError

COLUMNS = ("time", "longitude", "latitude", "category")
COUNT = "incident_count"
# A number that stands for the incident's id in any file, and 0 for a row without one.
ID = "incident_key"
# When an incident's interval of occurrence ends.
END = "time_end"
ONE_CATEGORY = "All incidents"
# Among the columns to keep, this stands for those of the street and the area, however headed.
ADDRESS = "address"


class LayoutError(InputError):
    """The file lacks a column that incidents need. Within a folder it is skipped with a warning."""


class MisfitError(LayoutError):
    """The file lacks a column, but seems to hold incidents. It is never skipped."""


class NoTableError(LayoutError):
    """The file is plainly something else, such as a boundary. Within a folder it is ignored."""


@dataclass(frozen=True)
class Layout:
    """`ReadSettings`, parsed. `headings` is keyed by time, x, y, category, count and id."""

    headings: dict[str, str] = field(default_factory=dict)
    crs: CRS | None = None
    date_format: str | None = None
    # The zone that times are wanted in, and the zone of those that are written without one.
    time_zone: ZoneInfo | None = None
    written_zone: ZoneInfo | None = None
    # All the other columns, or those whose headings have these keys.
    keep_columns: bool | frozenset[str] = True
    # The columns that every file must have, each with the option that named it.
    required: dict[str, str] = field(default_factory=dict)

    # The roles, of count and id, for which the user wants no column.
    without: frozenset[str] = frozenset()

    @property
    def projected(self) -> bool:
        """Whether the user named a grid."""
        return self.crs is not None and self.crs.is_projected
