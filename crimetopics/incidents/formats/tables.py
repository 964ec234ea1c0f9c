"""The one form in which every format gives its rows, and typed tables in that form."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from crimetopics.incidents.columns.mapping import ColumnMapping, choose
from crimetopics.incidents.columns.sample import SAMPLE_ROWS, Sample
from crimetopics.incidents.layout import Layout, NoTableError
from crimetopics.io.sources import Source
from crimetopics.io.tables import Header, parquet_file, reading_parquet

_BLOCK_ROWS = 2**17


class Block(NamedTuple):
    """Some rows' columns by position, and how many more rows were too broken to split.

    Columns are text without nulls, except that coordinates may be floats.
    """

    columns: dict[int, pa.Array]
    malformed: int = 0


# Each block comes as a function, so that several can be split at once.
Blocks: TypeAlias = Iterator[Callable[[], Block]]


@dataclass(frozen=True)
class Table:
    """A file, sheet or layer of incidents."""

    choice: ColumnMapping
    # Gives the columns at these positions. It may be called once.
    blocks: Callable[[Sequence[int]], Blocks]
    # The digest of the file, which may be asked for after the last block.
    sha256: Callable[[], str]
    # Its sheet or layer, if the file has several.
    part: str = ""


def samples_of(headers: Iterable[Header], label: str) -> Iterator[tuple[Sample, Header]]:
    """Possible headers in the form that `find_header` takes."""
    return ((Sample(label, header.headings, header.sample), header) for header in headers)


def open_frame(
    frame: pd.DataFrame,
    label: str,
    layout: Layout,
    sha256: Callable[[], str] | None = None,
    part: str = "",
) -> Table:
    """A table in memory. Its digest is by default that of the columns that are used."""
    if isinstance(frame.index, pd.DatetimeIndex | pd.PeriodIndex) or any(frame.index.names):
        frame = frame.reset_index(allow_duplicates=True)
    shapes = frame.geometry if getattr(frame, "active_geometry_name", None) in frame else None
    series = [
        (str(name).strip(), column)
        for name, column in frame.items()
        if shapes is None or name != shapes.name
    ]
    headings, columns = [name for name, _ in series], [_to_arrow(column) for _, column in series]
    if shapes is not None:
        headings += [str(shapes.name)] * 2
        columns += _points(shapes, label)
    rows = _first_rows(columns)
    crs = None if shapes is None else shapes.crs
    known = crs is not None and (crs.is_projected or crs.is_geographic)
    choice = choose(
        Sample(label, headings, rows, shapes is not None, crs if known else None), layout
    )

    def digest() -> str:
        hashes = [pd.util.hash_array(np.asarray(_as_text(columns[i]))) for i in choice.needed()]
        return hashlib.sha256(np.array(hashes).tobytes()).hexdigest()

    def blocks(wanted: Sequence[int]) -> Blocks:
        for start in range(0, len(frame), _BLOCK_ROWS):
            some = {index: columns[index][start : start + _BLOCK_ROWS] for index in wanted}
            yield partial(_block, some, choice)

    return Table(choice, blocks, sha256 or digest, part)


def open_parquet(source: Source, path: Path, layout: Layout) -> Iterator[Table]:
    """A Parquet file, a block at a time, or a GeoParquet file whole."""

    def batches(size: int, names: Sequence[str] | None = None) -> Iterator[pa.Table]:
        with reading_parquet(source.label):
            for batch in file.iter_batches(size, columns=names):
                yield pa.Table.from_batches([batch])

    with parquet_file(path, source.label) as file:
        source.limits.check(source.label, rows=file.metadata.num_rows)
        if b"geo" in (file.schema_arrow.metadata or {}):
            import geopandas as gpd  # Plain tables do without it.

            with reading_parquet(source.label, ValueError, shapely.errors.ShapelyError):
                frame = gpd.read_parquet(path)
            yield open_frame(frame, source.label, layout, source.sha256)
            return
        head = next(batches(SAMPLE_ROWS), file.schema_arrow.empty_table()).flatten()
        headings = [name.strip() for name in head.column_names]
        choice = choose(Sample(source.label, headings, _first_rows(head.columns)), layout)

        def blocks(wanted: Sequence[int]) -> Blocks:
            names = [head.column_names[index] for index in wanted]
            flat = head.column_names == file.schema_arrow.names
            narrow = flat and len(set(head.column_names)) == head.num_columns
            for batch in batches(_BLOCK_ROWS, names if narrow else None):
                columns = batch.select(names) if narrow else batch.flatten().select(wanted)
                yield partial(_block, dict(zip(wanted, columns.columns, strict=True)), choice)

        yield Table(choice, blocks, source.sha256)


def _as_text(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column as it would be written in a CSV file, with "" for null."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    if pa.types.is_floating(column.type):
        # Arrow would write a large whole number, such as an id, with an exponent.
        numbers = np.asarray(column.cast(pa.float64()))
        whole = (np.abs(numbers) < 2**63) & (numbers == np.round(numbers))
        integers = pa.array(np.where(whole, numbers, 0).astype(np.int64)).cast(pa.string())
        return pc.if_else(np.isnan(numbers), "", pc.if_else(whole, integers, column.cast("string")))
    if pa.types.is_duration(column.type):
        column = column.cast(pa.duration("s"), safe=False).cast(pa.int64())
        column = column.cast(pa.int32(), safe=False).cast(pa.time32("s"))
    try:
        text = column.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = pa.array([None if cell is None else str(cell) for cell in column.to_pylist()], "str")
    return pc.fill_null(text, "")


def _block(columns: dict[int, pa.Array], choice: ColumnMapping) -> Block:
    def converted(index: int, column: pa.Array) -> pa.Array:
        if index in (choice.place.x, choice.place.y) and pa.types.is_float64(column.type):
            return pa.array(np.asarray(column))
        return _as_text(column)

    return Block({index: converted(index, column) for index, column in columns.items()})


def _first_rows(columns: Iterable[pa.Array]) -> list[tuple[str, ...]]:
    return list(
        zip(*(_as_text(column[:SAMPLE_ROWS]).to_pylist() for column in columns), strict=True)
    )


def _to_arrow(column: pd.Series) -> pa.Array:
    if not column.dtype.name.startswith(("object", "geometry", "period")):
        with suppress(pa.ArrowException, TypeError):
            return pa.array(column, from_pandas=True)
    # Objects may be of several types, or times in several zones.
    cells = zip(column, column.isna(), strict=True)
    return pa.array(["" if absent else str(cell) for cell, absent in cells], pa.string())


def _points(shapes: pd.Series, label: str) -> list[pa.Array]:
    """x and y: NaN without a shape, and infinite for a shape that is not one point."""
    geometries = np.asarray(shapes.array)
    corners = shapely.get_num_coordinates(geometries)
    if np.count_nonzero(corners > 1) > np.count_nonzero(corners == 1):
        raise not_points(label)
    points = np.full((len(geometries), 2), np.nan)
    points[corners == 1] = shapely.get_coordinates(geometries[corners == 1])
    points[corners > 1] = np.inf
    return [pa.array(axis) for axis in points.T]


def not_points(label: str) -> NoTableError:
    """The error for a layer of other shapes."""
    return NoTableError(
        f"{label} holds areas or lines, and incidents are points. If it is the study area, "
        "give it with --boundary."
    )
