"""Read one table's blocks into typed columns, several blocks at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError, Notice
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents import values
from crimetopics.incidents.columns.location import in_degrees
from crimetopics.incidents.columns.mapping import ColumnMapping
from crimetopics.incidents.columns.sample import heading_key
from crimetopics.incidents.columns.streets import area_columns, street_columns
from crimetopics.incidents.formats.tables import Block, Table
from crimetopics.incidents.layout import ADDRESS, ONE_CATEGORY, Layout
from crimetopics.incidents.parsing.coordinates import Places, read_places, to_degrees
from crimetopics.incidents.parsing.times import ParsedTimes, read_stamps
from crimetopics.incidents.topic_labels import label_keys
from crimetopics.io.limits import ReadLimits
from crimetopics.warning_codes import Code

_BLOCKS_AHEAD = 6
# Two names for one grid put a point this close, in degrees, whatever their datums' details.
_SAME_GRID = 1e-4


@dataclass
class ParsedFile:
    """One table's rows, whose order of day and month is not yet settled."""

    label: str
    sha256: str
    part: str
    headings: dict[str, str]
    malformed: int
    stamps: ParsedTimes
    points: Floats
    categories: pa.ChunkedArray
    counts: Ints | None
    ids: values.Hashes | None
    others: dict[str, pa.ChunkedArray]
    notices: list[Notice] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.categories)


@dataclass(frozen=True)
class _ParsedBlock:
    malformed: int
    stamps: ParsedTimes
    places: Places
    categories: pa.DictionaryArray
    counts: Ints | None
    ids: values.Hashes | None
    others: dict[str, pa.Array]


def read_table(
    table: Table, layout: Layout, limits: ReadLimits, pool: Executor, alone: bool
) -> ParsedFile:
    """`alone` says that there is no other table, so that `--crs` is meant for this one."""
    choice, label = table.choice, table.choice.sample.label
    if (
        not alone
        and layout.projected
        and choice.place.crs is layout.crs
        and in_degrees(choice.sample, choice.place)
        and "x" not in layout.headings
    ):
        # Among several files, the grid is meant for those that are not in degrees.
        choice = replace(choice, place=replace(choice.place, crs=None))
    blocks = []
    for block in _parsed_blocks(table, choice, layout, pool):
        limits.spend(label, rows=len(block.categories) + block.malformed)
        blocks.append(block)

    headings, malformed = choice.headings(), sum(block.malformed for block in blocks)
    categories = pa.chunked_array([block.categories for block in blocks])
    if malformed and not len(categories):
        raise InputError(f"no row of {label} has as many fields as its header. Export it again.")
    stamps = ParsedTimes.joined([block.stamps for block in blocks])
    if len(categories) and all(np.isnat(t).all() for t in (stamps.day_first, stamps.month_first)):
        raise _undated(f'{label}: the column "{headings["time"]}"', stamps.unread, layout)
    columns = " and ".join(dict.fromkeys(f'"{headings[axis]}"' for axis in "xy"))
    where = f"{label}: {'the coordinates in ' * (headings['x'] == headings['y'])}{columns}"
    points = to_degrees([block.places for block in blocks], choice.place.crs, where, pool)
    counts = [block.counts for block in blocks if block.counts is not None]
    ids = [block.ids for block in blocks if block.ids is not None]
    return ParsedFile(
        label,
        table.sha256(),
        table.part,
        headings,
        malformed,
        stamps,
        points,
        categories,
        np.concatenate(counts) if counts else None,
        np.concatenate(ids) if ids else None,
        {name: pa.chunked_array([b.others[name] for b in blocks]) for name in blocks[0].others},
        _contradictions(choice, layout, points),
    )


def _parsed_blocks(
    table: Table, choice: ColumnMapping, layout: Layout, pool: Executor
) -> Iterator[_ParsedBlock]:
    """Each block in order. There is always one, though it may be empty."""
    others = _kept_columns(choice, layout)
    wanted = list(dict.fromkeys([*choice.needed(), *others.values()]))
    count = choice.likely_count if choice.count is None else choice.count
    read_ids = values.parse_hashes if choice.id == choice.sample.hashed_ids else values.hash_ids

    def parse(split: Callable[[], Block]) -> _ParsedBlock:
        columns, malformed = split()
        names = (
            pa.repeat(ONE_CATEGORY, len(columns[choice.place.x]))
            if choice.category is None
            else columns[choice.category]
        )
        return _ParsedBlock(
            malformed,
            read_stamps(columns, choice.time, layout),
            read_places(columns[choice.place.x], columns[choice.place.y], choice.place),
            values.parse_categories(names),
            None if count is None else values.parse_counts(columns[count]),
            None if choice.id is None else read_ids(columns[choice.id]),
            {name: columns[index] for name, index in others.items()},
        )

    pending: deque[Future[_ParsedBlock]] = deque()
    for split in table.blocks(wanted):
        if len(pending) == _BLOCKS_AHEAD:
            yield pending.popleft().result()
        pending.append(pool.submit(parse, split))
    if not pending:
        yield parse(lambda: Block(dict.fromkeys(wanted, pa.array([], pa.string()))))
    yield from (future.result() for future in pending)


def _kept_columns(choice: ColumnMapping, layout: Layout) -> dict[str, int]:
    """Those of the other columns that the user wants."""
    others, keys = choice.others(), layout.keep_columns
    if keys is True:
        return others
    keys = (keys or frozenset()) | label_keys(others)
    named = []
    if ADDRESS in keys:
        taken = set(range(len(choice.sample.headings))) - set(others.values())
        named = street_columns(choice.sample, taken)[:1] + area_columns(choice.sample, taken)[:1]
    return {name: at for name, at in others.items() if heading_key(name) in keys or at in named}


def _undated(where: str, first: str | None, layout: Layout) -> InputError:
    if first is None:
        return InputError(
            f"{where} is blank in every row. Name the column of dates with --time-column."
        )
    form = layout.date_format
    cause = "holds no date from 1970 to today" if form is None else f'has no date like "{form}"'
    return InputError(
        f'{where} {cause}; its first value is "{first}". Give its form with --date-format, '
        "or name another column with --time-column."
    )


def _contradictions(choice: ColumnMapping, layout: Layout, points: Floats) -> list[Notice]:
    """A warning if `--crs` would put a file that has its own system somewhere else."""
    own, given = choice.place.crs, layout.crs
    if own is None or given is None or own is given:
        return []
    point = points[:, np.isfinite(points).all(axis=0)][:, :1].T
    if np.allclose(project(project(point, DEGREES, own), given, DEGREES), point, 0, _SAME_GRID):
        return []
    message = (
        f"{choice.sample.label} says that it is in {own.name}, which is used, but --crs is "
        f"{given.name}. If the file is wrong, set its CRS in your GIS and save it again."
    )
    return [Notice(Code.MALFORMED_FILE, message)]
