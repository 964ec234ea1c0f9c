"""Find the incidents in the sheets of Excel and OpenDocument workbooks."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from crimetopics.incidents.columns.choice import MOST_TITLE_LINES, find_header
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.formats.sheets import read_sheets
from crimetopics.incidents.formats.table import Block, Blocks, Table
from crimetopics.incidents.layout import Layout, LayoutError, MisfitError, NoTableError
from crimetopics.incidents.sources import Source

_SHORT = 100
_BARE_DATE = r"^\d{4}-\d\d-\d\d$"


def open_workbook(source: Source, path: Path, layout: Layout) -> Iterator[Table | LayoutError]:
    """Each visible sheet of incidents, or the reason that a sheet holds none."""
    for part, rows in read_sheets(path, source.label):
        try:
            yield _open_sheet(source, part, rows, layout)
        except LayoutError as error:
            # Notes and summaries are usual, but a long sheet may be incidents.
            likely = len(rows) > _SHORT or not part or isinstance(error, MisfitError)
            yield error if likely else NoTableError(str(error))


def _open_sheet(source: Source, part: str, rows: list[list[str]], layout: Layout) -> Table:
    label = f"{source.label}, sheet {part}" if part else source.label
    samples = (
        (Sample(label, [" ".join(cell.split()) for cell in row], rows[n : n + SAMPLE_ROWS]), n)
        for n, row in enumerate(islice(rows, MOST_TITLE_LINES), 1)
    )
    if (found := find_header(samples, layout)) is None:
        raise NoTableError(f"{label} is empty. Export it again.")
    choice, start = found

    def blocks(wanted: Sequence[int]) -> Blocks:
        columns = {i: pa.array([row[i] for row in rows[start:]], pa.string()) for i in wanted}
        # A workbook holds a midnight and a bare date alike, so a bare date is no unknown hour.
        for index in set(choice.time.needed()) & set(wanted):
            columns[index] = pc.replace_substring_regex(columns[index], _BARE_DATE, r"\0 00:00:00")
        yield partial(Block, columns)

    return Table(choice, blocks, source.sha256, part)
