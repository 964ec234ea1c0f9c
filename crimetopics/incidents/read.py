"""Read police files into one checked table."""

import hashlib
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from crimetopics.errors import InputError, warn
from crimetopics.incidents import values
from crimetopics.incidents.boundary import BoundaryLike, read_boundary
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.screening import drop, keep_located
from crimetopics.incidents.sources import PathLike, Source, open_sources
from crimetopics.incidents.street_csv import COLUMNS, LayoutError, parse_street_csv

# The publisher's name for one force's month. Two files of one name are two editions of it.
_PUBLISHED_NAME = re.compile(r"\d{4}-\d\d-.+-street\.csv")
_UNREADABLE = ("malformed_row", "invalid_date", "invalid_location")


@dataclass(frozen=True)
class _File:
    label: str
    sha256: str
    rows: pd.DataFrame
    malformed: int


def read_incidents(
    inputs: PathLike | Iterable[PathLike],
    *,
    boundary: BoundaryLike | None = None,
    since: object = None,
    until: object = None,
    keep_columns: bool = True,
) -> pd.DataFrame:
    """Read data.police.uk street files: CSVs, `.csv.gz`, folders, zips or wildcards.

    The table has `time` (the first day of the month), `longitude`, `latitude` and `category`, and
    with `keep_columns` the files' other columns as text. `since` and `until` are months such as
    "2024-03", both inclusive. `boundary` is a GIS file or a GeoDataFrame; rows outside it are
    dropped, and it becomes the study area of a forecast.

    `table.attrs["crimetopics"]` holds the `rows` that were read and those `dropped`, by reason.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    provenance = Provenance(rows=0, inputs=_name(paths))
    first = None if since is None else values.as_span("since", since)
    last = None if until is None else values.as_span("until", until)
    if first is not None and last is not None and first.start_time > last.end_time:
        raise InputError(f"since ({first}) is after until ({last}). Swap them.")
    if boundary is not None:
        provenance.set_boundary(boundary, read_boundary(boundary))

    rows = _read_files(paths, keep_columns, provenance)
    rows = drop(rows, rows["time"].isna().to_numpy(), "invalid_date", provenance)
    span = f"{rows['time'].min():%Y-%m} to {rows['time'].max():%Y-%m}"
    if first is not None:
        provenance.since = str(first)
        rows = drop(rows, (rows["time"] < first.start_time).to_numpy(), "before_since", provenance)
    if last is not None:
        provenance.until = str(last)
        rows = drop(rows, (rows["time"] > last.end_time).to_numpy(), "after_until", provenance)
    if rows.empty:
        raise InputError(
            f"{provenance.inputs} has no rows from {first or 'its start'} to {last or 'its end'}. "
            f"It covers {span}: change --since, --until or --start."
        )
    provenance.months = [f"{month:%Y-%m}" for month in sorted(rows["time"].unique())]
    rows = keep_located(rows, provenance).reset_index(drop=True)

    if unreadable := {why: n for why, n in provenance.dropped.items() if why in _UNREADABLE}:
        counts = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in unreadable.items())
        warn(f"some rows of {provenance.inputs} could not be read: {counts}.", provenance.warnings)
    rows["category"] = rows["category"].astype("category")
    provenance.attach(rows)
    return rows


def _name(paths: list[PathLike]) -> str:
    if not paths:
        raise InputError("no input was given. Name a file, a folder or a zip.")
    return str(paths[0]) + (f" (and {len(paths) - 1} more)" if len(paths) > 1 else "")


def _read_files(paths: list[PathLike], keep_columns: bool, provenance: Provenance) -> pd.DataFrame:
    """The rows of all files, taking each force's month from one file only."""
    editions: dict[str, list[_File]] = {}
    skipped = []
    for source in open_sources(paths):
        published = _PUBLISHED_NAME.fullmatch(source.name)
        try:
            file = _parse(source, keep_columns)
        except LayoutError as error:
            if source.named or published:
                raise
            skipped.append(error)
        else:
            editions.setdefault(source.name if published else source.label, []).append(file)
    if not editions:
        raise (
            skipped[0]
            if skipped
            else InputError(
                f"{provenance.inputs} holds no street-crime CSV file. Outcomes and stop-and-search "
                'files are not incidents: download again with "Include crime data" ticked.'
            )
        )
    for reason in skipped:
        warn(f"a file was skipped: {reason}", provenance.warnings)

    chosen: dict[str, pd.DataFrame] = {}
    for files in editions.values():
        fullest = max(files, key=lambda file: (len(file.rows), file.sha256))
        for file in files:
            provenance.rows += len(file.rows) + file.malformed
            if file is fullest and file.sha256 not in chosen:
                chosen[file.sha256] = file.rows
                provenance.drop("malformed_row", file.malformed)
                provenance.files.append({"name": file.label, "sha256": file.sha256})
            else:
                provenance.drop("repeated_file", len(file.rows) + file.malformed)
    tables = [rows for rows in chosen.values() if len(rows)]
    if not tables:
        raise InputError(f"{provenance.inputs} has a header but no rows. Export it again.")
    return pd.concat(tables, ignore_index=True)


def _parse(source: Source, keep_columns: bool) -> _File:
    text, malformed = parse_street_csv(source, keep_columns)
    # A spreadsheet's empty rows are lines of bare delimiters.
    text = text.filter(~np.logical_and.reduce([values.is_blank(text[name]) for name in COLUMNS]))
    months = values.parse_months(text["time"], source.label)
    if malformed and not len(text):
        raise InputError(
            f"no row of {source.label} has as many fields as its header. Export it again."
        )
    if len(text) and np.isnat(months).all():
        raise InputError(
            f'{source.label}: no Month can be read; the first is "{text["time"][0]}". '
            "Write the column as year and month, such as 2024-03."
        )
    columns = {"time": months.astype("datetime64[s]")}
    for axis in ("longitude", "latitude"):
        degrees = values.parse_numbers(text[axis])
        # Infinity marks text that is no number: an invalid location, as against an absent one.
        columns[axis] = np.where(np.isnan(degrees) & ~values.is_blank(text[axis]), np.inf, degrees)
    columns["category"] = values.parse_categories(text["category"])
    others = {name: text[name] for name in text.column_names if name not in COLUMNS}
    rows = pa.table(columns | others).to_pandas()
    return _File(source.label, hashlib.sha256(source.data).hexdigest(), rows, malformed)
