"""The limits on what is read, each checked before the memory is taken."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from crimetopics.errors import InputError
from crimetopics.io.text import TOO_DEEP, UnusableFileError, is_too_deep

MOST_ROWS = 50_000_000
# The bytes of all inputs together, after unpacking.
MOST_BYTES = 32 * 2**30
# A workbook or JSON file is held in memory whole, at several times its size.
MOST_BYTES_AT_ONCE = 2**30
LONGEST_ROW = 2**24
# As many as a GeoPackage can hold.
MOST_COLUMNS = 2000
# An empty cell takes memory, though it takes no room in a workbook or a JSON file.
MOST_SPARSE_CELLS, _CELLS_A_VALUE = 10_000_000, 20
MOST_FILES = 100_000
DEEPEST_NESTING = 4
# Real tables shrink about 5 to 30 times. Small files may shrink by any amount.
_MOST_COMPRESSION, SMALL_FILE = 200, 2**26

_SPLIT = "Give fewer or smaller files, such as one force or a few years."


@dataclass
class ReadLimits:
    """What one reading has used so far."""

    rows: int = 0
    size: int = 0
    files: int = 0

    def spend(self, label: str, *, rows: int = 0, size: int = 0, files: int = 0) -> None:
        """Count what is about to be read, and refuse it if that passes a limit."""
        self.check(label, rows=rows, size=size, files=files)
        self.rows += rows
        self.size += size
        self.files += files

    def check(self, label: str, *, rows: int = 0, size: int = 0, files: int = 0) -> None:
        """Refuse a file that declares more than is left."""
        for total, most, unit in (
            (self.rows + rows, MOST_ROWS, "rows"),
            (self.size + size, MOST_BYTES, "unpacked bytes"),
            (self.files + files, MOST_FILES, "files"),
        ):
            if total > most:
                raise InputError(
                    f"{label} takes the input past the limit of {most:,} {unit}. {_SPLIT}"
                )


def check_compression(label: str, packed: int, unpacked: int) -> None:
    """Refuse a large file that has shrunk more than real data can."""
    if unpacked > max(SMALL_FILE, _MOST_COMPRESSION * packed):
        raise InputError(
            f"{label} unpacks to more than the limit of {_MOST_COMPRESSION} times its size. "
            "If you trust it, unpack it yourself and give the result."
        )


def check_nesting(label: str, depth: int) -> None:
    """Refuse archives within too many archives."""
    if depth > DEEPEST_NESTING:
        raise InputError(
            f"{label} is packed more than the limit of {DEEPEST_NESTING} archives deep. "
            "If you trust it, unpack it yourself and give the folder."
        )


def check_loadable(label: str, size: int) -> None:
    """Refuse a file that is too large to hold in memory whole."""
    if size > MOST_BYTES_AT_ONCE:
        raise InputError(
            f"{label} holds more than the limit of {MOST_BYTES_AT_ONCE:,} bytes for its format. "
            "Save it as CSV or Parquet."
        )


def check_columns(label: str, columns: int) -> None:
    """Refuse a table that is too wide, as one is that has lost its line breaks."""
    if columns > MOST_COLUMNS:
        raise UnusableFileError(
            f"{label} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Check that each "
            "row is on a line of its own, and export only the columns that are needed."
        )


def check_json(label: str, text: bytes) -> None:
    """Refuse JSON that no parser could follow."""
    if is_too_deep(text):
        raise InputError(f"cannot read {label}: {TOO_DEEP}. Export it again as a plain table.")


def is_too_sparse(cells: int, values: int) -> bool:
    """Whether a table would be large, and nearly all of it empty."""
    return cells > max(MOST_SPARSE_CELLS, _CELLS_A_VALUE * values)


def check_records(label: str, records: Sequence[Collection[str]]) -> None:
    """Refuse records that have too few keys in common to make a table."""
    keys = len(set().union(*records))
    check_columns(label, keys)
    if is_too_sparse(keys * len(records), sum(map(len, records))):
        raise InputError(
            f"{label} has {len(records):,} records with {keys:,} different keys, past the limit of "
            f"{MOST_SPARSE_CELLS:,} cells for a table that is nearly empty. Export fewer keys."
        )
