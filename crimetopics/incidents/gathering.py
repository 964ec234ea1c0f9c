"""Read all the inputs into one table, in which no download repeats another."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from crimetopics.errors import InputError, warn
from crimetopics.incidents.columns import what, when
from crimetopics.incidents.columns.sample import heading_key
from crimetopics.incidents.conditions import check_column
from crimetopics.incidents.files import File, read_table
from crimetopics.incidents.formats.frames import open_frame
from crimetopics.incidents.formats.opening import open_tables
from crimetopics.incidents.formats.table import Table
from crimetopics.incidents.layout import COUNT, ONE_CATEGORY, Layout, LayoutError, NoTableError
from crimetopics.incidents.limits import Allowance
from crimetopics.incidents.overlaps import Download, find_repeats
from crimetopics.incidents.parsing.order import Evidence, is_day_first
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.screening import drop
from crimetopics.incidents.sources import PathLike, open_sources
from crimetopics.incidents.values import usual_spellings

Input: TypeAlias = PathLike | pd.DataFrame

# The publisher's name for one force's month. Two files of one name are two editions of it.
_PUBLISHED_NAME = re.compile(r"\d{4}-\d\d-.+-street\.csv")
_MOST_THREADS = 4


def name_of(inputs: Sequence[Input]) -> str:
    """What messages call the inputs."""
    first = "the table" if isinstance(inputs[0], pd.DataFrame) else str(inputs[0])
    return first + (f" (and {len(inputs) - 1} more)" if len(inputs) > 1 else "")


def gather(inputs: Sequence[Input], layout: Layout, provenance: Provenance) -> pd.DataFrame:
    """The rows of all files. Their counts are -1 where they cannot be read."""
    files = _without_copies(_read_files(inputs, layout, provenance), provenance)
    if not files:
        raise InputError(f"{provenance.inputs} has a header but no rows. Export it again.")
    for role in ("time", "x", "y", "category", "count"):
        if chosen := dict.fromkeys(f.headings[role] for f, _ in files if role in f.headings):
            provenance.columns[role] = " / ".join(chosen)
    for message in _cautions([file for file, _ in files], layout):
        warn(message, provenance.warnings)

    _unify_categories([rows for _, rows in files])
    downloads = []
    for file, rows in files:
        ids = np.zeros(len(rows), np.uint64) if file.ids is None else file.ids
        downloads.append(Download(file.label, rows, ids, file.id_heading, file.long_ids))
    repeats, doubts = find_repeats(downloads)
    for message in doubts[:3]:
        warn(message, provenance.warnings)
    del downloads
    rows = pd.concat([rows for _, rows in files], ignore_index=True)
    return drop(rows, np.concatenate(repeats), "repeated_row", provenance)


def _unify_categories(tables: Sequence[pd.DataFrame]) -> None:
    """Give all the tables the same categories, each in its usual spelling."""
    counts: Counter[str] = Counter()
    for rows in tables:
        own = rows["category"].cat
        sizes = np.bincount(own.codes, minlength=len(own.categories))
        counts.update(dict(zip(own.categories, sizes.tolist(), strict=True)))
    usual = usual_spellings(counts)
    names = pd.Index(sorted(set(usual.values())))
    for rows in tables:
        own = rows["category"].cat
        codes = names.get_indexer(own.categories.map(usual))
        rows["category"] = pd.Categorical.from_codes(codes[own.codes], names)


def _read_files(
    inputs: Sequence[Input], layout: Layout, provenance: Provenance
) -> list[tuple[str, File]]:
    """Each table of incidents, with a name that only another edition of it has too."""
    allowance = Allowance()
    files: list[tuple[str, File]] = []
    guessed: list[tuple[str, File]] = []
    skipped: list[LayoutError] = []
    totals: dict[str, str] = {}
    with ThreadPoolExecutor(min(_MOST_THREADS, pa.cpu_count())) as pool:

        def read(table: Table, alone: bool) -> File:
            if "count" not in layout.headings and (found := what.find_totals(table.choice.sample)):
                totals.setdefault(found, table.choice.sample.label)
            for column, flag in layout.required.items():
                check_column(table.choice, column, flag)
            return read_table(table, layout, allowance, pool, alone and not table.part)

        for number, given in enumerate(inputs, 1):
            if isinstance(given, pd.DataFrame):
                label = "the table" if len(inputs) == 1 else f"table {number}"
                allowance.check(label, rows=len(given))
                files.append((label, read(open_frame(given, label, layout), len(inputs) == 1)))
        paths = [given for given in inputs if not isinstance(given, pd.DataFrame)]
        for source in open_sources(paths, allowance, alone=len(paths) == len(inputs)):
            published = _PUBLISHED_NAME.fullmatch(source.name)
            try:
                for table in open_tables(source, layout, skipped):
                    file = read(table, source.alone)
                    heading = table.choice.sample.headings[table.choice.time.date[0]]
                    sure = "time" in layout.headings or when.is_recognised(heading)
                    sure = sure or (source.named and not table.part)
                    name = source.name if published else f"{len(files) + len(guessed)}"
                    (files if sure else guessed).append((name, file))
            except LayoutError as error:
                if source.named or published:
                    raise
                skipped.append(error)

    reasons = [str(error) for error in skipped if not isinstance(error, NoTableError)]
    if not files and not guessed:
        raise next(
            (error for error in skipped if not isinstance(error, NoTableError)),
            InputError(
                f"{provenance.inputs} holds no CSV file, workbook or GIS file of incidents. "
                "Outcomes and stop-and-search files are not incidents: on data.police.uk, tick "
                '"Include crime data".'
            ),
        )
    # Beside files of incidents, a table of places with some other date is not one of them.
    reasons += [
        f'{file.label} has only "{file.headings["time"]}" for a date. To read it, give its path.'
        for _, file in (guessed if files else ())
    ]
    for reason in reasons:
        warn(f"a table was skipped: {reason}", provenance.warnings)
    for heading, label in totals.items():
        warn(
            f'{label} has a column "{heading}", yet each row was read as one incident. If the '
            f'rows are totals, give --count-column "{heading}".',
            provenance.warnings,
        )
    return files or guessed


def _without_copies(
    named: Sequence[tuple[str, File]], provenance: Provenance
) -> list[tuple[File, pd.DataFrame]]:
    """The fullest edition of each file, and one of any files with the same bytes."""
    editions: dict[str, list[File]] = {}
    evidence: dict[str, list[Evidence]] = {}
    for name, file in named:
        editions.setdefault(name, []).append(file)
        evidence.setdefault(heading_key(file.headings["time"]), []).append(file.stamps.evidence)
    chosen: dict[tuple[str, str], tuple[File, pd.DataFrame]] = {}
    for files in editions.values():
        fullest = max(files, key=lambda file: (len(file), file.sha256))
        for file in files:
            rows = _frame(file, evidence[heading_key(file.headings["time"])])
            provenance.rows += len(file) + file.malformed
            if file is fullest and (file.sha256, file.part) not in chosen:
                chosen[file.sha256, file.part] = file, rows
                provenance.drop("malformed_row", file.malformed)
                provenance.files.append({"name": file.label, "sha256": file.sha256})
            else:
                provenance.drop("repeated_file", file.malformed)
                provenance.drop_dated("repeated_file", rows["time"])
    return [(file, rows) for file, rows in chosen.values() if len(file)]


def _frame(file: File, evidence: Sequence[Evidence]) -> pd.DataFrame:
    heading, stamps = file.headings["time"], file.stamps
    where = f'{file.label}: the column "{heading}"'
    day_first = is_day_first(stamps.evidence, evidence, where, when.promises_months(heading))
    columns = {
        "time": stamps.day_first if day_first else stamps.month_first,
        "longitude": file.points[0],
        "latitude": file.points[1],
        "category": file.categories.to_pandas(),
    }
    if file.counts is not None:
        columns[COUNT] = file.counts
    others = pa.table(file.others).to_pandas().items() if file.others else ()
    return pd.DataFrame(columns | dict(others), copy=False)


def _cautions(files: Sequence[File], layout: Layout) -> Iterator[str]:
    yield from [message for file in files for message in file.warnings][:3]
    plain = [file.label for file in files if "category" not in file.headings]
    if 0 < len(plain) < len(files):
        yield (
            f"{name_of(plain)} has no category column, unlike the other files. "
            f'Its rows are in the category "{ONE_CATEGORY}".'
        )
    zones = set().union(*(file.stamps.zones for file in files))
    universal = [file.label for file in files if file.stamps.zones == {"utc"}]
    if layout.time_zone is None and universal and "other" not in zones:
        yield (
            f"{name_of(universal)} gives its times in UTC, and they were kept so. For local "
            "times, give --time-zone with a name such as America/Chicago."
        )
    if layout.time_zone is not None and layout.written_zone is None and zones == {"none"}:
        yield (
            f"the times of {name_of([file.label for file in files])} carry no zone, so they were "
            f'taken as local. If they are in UTC, give --time-zone "UTC to {layout.time_zone}".'
        )
