"""Read police files into one checked table."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from crimetopics.errors import InputError, warn
from crimetopics.incidents import values
from crimetopics.incidents.boundary import BoundaryLike, read_boundary
from crimetopics.incidents.coordinates import as_crs, parse_degrees
from crimetopics.incidents.dates import check_date_format, parse_times
from crimetopics.incidents.delimited import split_csv
from crimetopics.incidents.layout import COLUMNS, COUNT, Layout, LayoutError, heading_key
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.screening import as_points, drop, keep_located, without_points
from crimetopics.incidents.sources import PathLike, Source, open_sources

# The publisher's name for one force's month. Two files of one name are two editions of it.
_PUBLISHED_NAME = re.compile(r"\d{4}-\d\d-.+-street\.csv")
_UNREADABLE = ("malformed_row", "invalid_date", "invalid_count", "invalid_location")
_ONE_CATEGORY = "All incidents"


@dataclass(frozen=True)
class _File:
    label: str
    sha256: str
    rows: pd.DataFrame
    malformed: int
    categorised: bool
    headings: dict[str, str]


def read_incidents(
    inputs: PathLike | Iterable[PathLike],
    *,
    boundary: BoundaryLike | None = None,
    since: object = None,
    until: object = None,
    crs: object = None,
    time_column: str | None = None,
    x_column: str | None = None,
    y_column: str | None = None,
    category_column: str | None = None,
    count_column: str | None = None,
    exclude_points: Iterable[Sequence[float]] = (),
    date_format: str | None = None,
    keep_columns: bool = True,
) -> pd.DataFrame:
    """Read incidents from CSV files, `.csv.gz`, folders, zips or wildcards.

    The table has `time` (wall-clock; a month is its first midnight), `longitude`, `latitude` and
    `category`, and with `keep_columns` the files' other columns as text. `since` and `until` are
    years, months or days such as "2024-03", both inclusive. `boundary` is a GIS file or a
    GeoDataFrame; rows outside it are dropped, and it becomes the study area of a forecast.

    data.police.uk's headings and other ordinary ones are recognised; the `*_column` arguments name
    any others. `crs`, such as "EPSG:27700", is needed unless the coordinates are degrees, and
    `date_format` (strptime) where the dates are ambiguous or unusual.

    `table.attrs["crimetopics"]` holds the `rows` that were read and those `dropped`, by reason.
    """
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    provenance = Provenance(rows=0, inputs=_name(paths))
    first = None if since is None else values.as_span("since", since)
    last = None if until is None else values.as_span("until", until)
    if first is not None and last is not None and first.start_time > last.end_time:
        raise InputError(f"since ({first}) is after until ({last}). Swap them.")
    check_date_format(date_format)
    named = zip(
        (*COLUMNS, COUNT),
        (time_column, x_column, y_column, category_column, count_column),
        strict=True,
    )
    excluded = as_points(exclude_points)
    headings = {name: str(heading) for name, heading in named if heading is not None}
    layout = Layout(headings, None if crs is None else as_crs(crs), date_format)
    if boundary is not None:
        provenance.set_boundary(boundary, read_boundary(boundary))

    rows = _read_files(paths, layout, keep_columns, provenance)
    rows = drop(rows, rows["time"].isna().to_numpy(), "invalid_date", provenance)
    span = _span(rows["time"])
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
    provenance.months = np.unique(rows["time"].to_numpy("datetime64[M]")).astype(str).tolist()
    if COUNT in rows:
        counts = rows[COUNT].to_numpy()
        rows = drop(
            rows, ~((counts >= 0) & (counts == np.round(counts))), "invalid_count", provenance
        )
        rows = rows.astype({COUNT: np.int64})
    rows = without_points(keep_located(rows, provenance), excluded, provenance).reset_index(
        drop=True
    )

    if unreadable := {why: n for why, n in provenance.dropped.items() if why in _UNREADABLE}:
        listed = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in unreadable.items())
        warn(f"some rows of {provenance.inputs} could not be read: {listed}.", provenance.warnings)
    rows["category"] = rows["category"].astype("category")
    provenance.attach(rows)
    return rows


def _name(paths: Sequence[PathLike]) -> str:
    if not paths:
        raise InputError("no input was given. Name a file, a folder or a zip.")
    return str(paths[0]) + (f" (and {len(paths) - 1} more)" if len(paths) > 1 else "")


def _span(times: "pd.Series[pd.Timestamp]") -> str:
    form = "%Y-%m" if times.dt.is_month_start.all() else "%Y-%m-%d"
    return f"{times.min():{form}} to {times.max():{form}}"


def _read_files(
    paths: list[PathLike], layout: Layout, keep_columns: bool, provenance: Provenance
) -> pd.DataFrame:
    """The rows of all files, taking each force's month from one file only."""
    editions: dict[str, list[_File]] = {}
    skipped = []
    for source in open_sources(paths):
        published = _PUBLISHED_NAME.fullmatch(source.name)
        try:
            file = _parse(source, layout, keep_columns)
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
                f"{provenance.inputs} holds no CSV file of incidents. Export them as CSV. Outcomes "
                "and stop-and-search files are not incidents: on data.police.uk, tick "
                '"Include crime data".'
            )
        )
    for reason in skipped:
        warn(f"a file was skipped: {reason}", provenance.warnings)

    files = [file for file in _without_repeats(editions.values(), provenance) if len(file.rows)]
    if not files:
        raise InputError(f"{provenance.inputs} has a header but no rows. Export it again.")
    for key, name in zip(("time", "x", "y", "category", "count"), (*COLUMNS, COUNT), strict=True):
        if chosen := dict.fromkeys(f.headings[name] for f in files if name in f.headings):
            provenance.columns[key] = " / ".join(chosen)
    plain = [file.label for file in files if not file.categorised]
    if 0 < len(plain) < len(files):
        warn(
            f"{_name(plain)} has no category column, unlike the other files. "
            f'Its rows are in the category "{_ONE_CATEGORY}".',
            provenance.warnings,
        )
    return pd.concat([file.rows for file in files], ignore_index=True)


def _without_repeats(editions: Iterable[list[_File]], provenance: Provenance) -> list[_File]:
    """The fullest edition of each file, and one of any files with the same bytes."""
    chosen: dict[str, _File] = {}
    for files in editions:
        fullest = max(files, key=lambda file: (len(file.rows), file.sha256))
        for file in files:
            provenance.rows += len(file.rows) + file.malformed
            if file is fullest and file.sha256 not in chosen:
                chosen[file.sha256] = file
                provenance.drop("malformed_row", file.malformed)
                provenance.files.append({"name": file.label, "sha256": file.sha256})
            else:
                provenance.drop("repeated_file", file.malformed)
                provenance.drop_dated("repeated_file", file.rows["time"])
    return list(chosen.values())


def _parse(source: Source, layout: Layout, keep_columns: bool) -> _File:
    table = split_csv(source, layout)
    text, headings, label = table.rows, table.headings, source.label
    if table.malformed and not len(text):
        raise InputError(f"no row of {label} has as many fields as its header. Export it again.")
    times = parse_times(
        text["time"],
        layout.date_format,
        f'{label}: the column "{headings["time"]}"',
        monthly=heading_key(headings["time"]) == "month",
    )
    where = f'{label}: "{headings["longitude"]}" and "{headings["latitude"]}"'
    longitude, latitude = parse_degrees(text["longitude"], text["latitude"], layout.crs, where).T
    categorised = "category" in headings
    categories = (
        values.parse_categories(text["category"])
        if categorised
        else pa.repeat(_ONE_CATEGORY, len(text))
    )
    columns = dict(zip(COLUMNS, (times, longitude, latitude, categories), strict=True))
    if COUNT in headings:
        columns[COUNT] = values.parse_numbers(text[COUNT])
    if keep_columns:
        columns |= {name: text[name] for name in text.column_names if name not in columns}
    sha256 = hashlib.sha256(source.data).hexdigest()
    return _File(
        label, sha256, pa.table(columns).to_pandas(), table.malformed, categorised, headings
    )
