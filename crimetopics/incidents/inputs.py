"""Read all the inputs into one table, in which no download repeats another."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents.columns.category import counts_incidents, is_vague
from crimetopics.incidents.columns.ids import is_case_heading, is_id_heading
from crimetopics.incidents.columns.time import is_recognised
from crimetopics.incidents.conditions import check_column
from crimetopics.incidents.duplicates import Records, are_ids, cancel
from crimetopics.incidents.files import ParsedFile, read_table
from crimetopics.incidents.filters import drop
from crimetopics.incidents.formats.opening import open_tables
from crimetopics.incidents.formats.tables import Table, open_frame
from crimetopics.incidents.layout import (
    COUNT,
    END,
    ID,
    ONE_CATEGORY,
    Layout,
    LayoutError,
    MisfitError,
    NoTableError,
)
from crimetopics.incidents.overlaps import Download, find_repeats
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.timing import settle_times
from crimetopics.incidents.values import NO_COUNT, WITHDRAWAL, mixed, usual_spellings
from crimetopics.io.limits import ReadLimits
from crimetopics.io.sources import PathLike, Source, open_sources
from crimetopics.threads import runtime
from crimetopics.warning_codes import Code

# Counts that add less than this share to the rows would hardly change a forecast.
_SLIGHT = 0.02
# Totals have one row for a period, place and category. A few may have been split.
_SINGLE = 0.9
# If a usual minute and place has more than this, it is an amount of something else.
_MOST_AT_ONCE = 20

Input: TypeAlias = PathLike | pd.DataFrame

# The publisher's name for one force's month. Two files of one name are two editions of it.
_PUBLISHED_NAME = re.compile(r"\d{4}-\d\d-.+-street\.csv")
# The publisher's downloads hold these beside the street files. Their rows are not incidents.
_NOT_INCIDENTS = ("-outcomes.csv", "-stop-and-search.csv")
_MOST_THREADS = 4
# A file of incidents has this many rows, and a tenth as many a day as the files beside it.
_MANY, _AS_BUSY = 20, 0.1


def name_of(inputs: Sequence[Input]) -> str:
    """What messages call the inputs."""
    first = "the table" if isinstance(inputs[0], pd.DataFrame) else str(inputs[0])
    return first + (f" (and {len(inputs) - 1} more)" if len(inputs) > 1 else "")


def gather(
    inputs: Sequence[Input], layout: Layout, provenance: Provenance
) -> tuple[pd.DataFrame, Records | None]:
    """The rows of all files, and any that were withdrawn, with their withdrawals.

    Counts are negative where they cannot be read.
    """
    files = _without_copies(_read_files(inputs, layout, provenance), layout, provenance)
    if not files:
        raise InputError(f"{provenance.inputs} has a header but no rows. Export it again.")
    withdrawing = [_settle_counts(file, rows, layout) for file, rows in files]
    for role in ("time", END, "x", "y", "category", "count", "id"):
        if chosen := dict.fromkeys(f.headings[role] for f, _ in files if role in f.headings):
            provenance.columns[role] = " / ".join(chosen)
    for notice in _notices([file for file, _ in files]):
        warn(notice, provenance.warnings)

    tables = [rows for _, rows in files]
    _unify_categories(tables)
    for name, role, usual in (COUNT, "count", 1), (ID, "id", np.uint64(0)):
        for rows in tables:
            if role in provenance.columns and name not in rows:
                rows[name] = usual
    repeats = np.zeros(sum(map(len, tables)), bool)
    if len(files) > 1:
        found, doubts = find_repeats(
            [
                Download(file.label, Records.from_table(rows), file.headings.get("id"))
                for file, rows in files
            ]
        )
        repeats = np.concatenate(found)
        for message in doubts[:3]:
            shared = "some rows may be in two of the files, and so counted twice."
            warn(Notice(Code.OVERLAPPING_FILES, message, shared), provenance.warnings)
    rows = drop(pd.concat(tables, ignore_index=True), repeats, "repeated_row", provenance)
    return _without_withdrawn(rows, provenance) if any(withdrawing) else (rows, None)


def _settle_counts(file: ParsedFile, rows: pd.DataFrame, layout: Layout) -> bool:
    """Leave the file only the ids and counts that are what they seem. Has it withdrawals?"""

    def forget(role: str, name: str) -> None:
        del rows[name], file.headings[role]

    found_ids = ID in rows and "id" not in layout.headings
    if found_ids and not are_ids(rows, headed=is_id_heading(file.headings["id"])):
        forget("id", ID)
    if COUNT not in rows:
        return False
    counts, named = rows[COUNT].to_numpy(), "count" in layout.headings
    if counts.max() > 1 and (named or _are_totals(rows, file.headings, file.label)):
        if found_ids and ID in rows:
            forget("id", ID)
        rows[COUNT] = np.where(counts == WITHDRAWAL, NO_COUNT, counts)
        return False
    if not named:
        rows[COUNT] = counts = np.where((counts == NO_COUNT) | (counts > 1), 1, counts)
        if (counts == 1).all():
            forget("count", COUNT)
    return bool((counts == WITHDRAWAL).any())


def _are_totals(rows: pd.DataFrame, headings: dict[str, str], label: str) -> bool:
    """Whether each row stands for its count of incidents. Refuse a file that does not show it."""
    heading, counts = headings["count"], rows[COUNT].to_numpy()
    records = Records.from_table(rows)
    if "id" in headings and (is_case_heading(headings["id"]) or records.resolution <= 60):
        return False
    if counts_incidents(heading):
        return True
    place = mixed(records.x, records.y)
    single = len(pd.unique(mixed(place, records.seconds, records.kinds))) >= _SINGLE * len(rows)
    monthly = records.resolution > 3600 and rows["time"].dropna().dt.is_month_start.all()
    recurring = records.resolution >= 3600 and 2 * len(pd.unique(place)) <= len(rows)
    if single and (monthly or recurring):
        return True
    if records.resolution <= 60 and np.median(counts) > _MOST_AT_ONCE:
        return False
    if (total := np.maximum(counts, 1).sum()) <= (1 + _SLIGHT) * len(rows):
        return False
    raise InputError(
        f'{label} has {len(rows):,} rows, but its column "{heading}" adds up to about {total:,}. '
        f'If the rows are totals, give --count-column "{heading}". If each is one incident, give '
        "--count-column none."
    )


def _without_withdrawn(rows: pd.DataFrame, provenance: Provenance) -> tuple[pd.DataFrame, Records]:
    records = Records.from_table(rows)
    cancelled, withdrawals = cancel(records)[0], records.counts == WITHDRAWAL
    rows = drop(rows, withdrawals, "withdrawal", provenance)
    rows = drop(rows, cancelled[~withdrawals], "withdrawn", provenance)
    if rows.empty:
        raise InputError(
            f"{provenance.inputs} has no incident that was not withdrawn by a count of -1. "
            "Give it together with the files that hold the incidents."
        )
    return rows, records[cancelled | withdrawals]


def _unify_categories(tables: Sequence[pd.DataFrame]) -> None:
    """Give all the tables the same categories, each in its usual spelling."""
    counts: Counter[str] = Counter()
    categories = [pd.Categorical(rows["category"].array) for rows in tables]
    for own in categories:
        sizes = np.bincount(own.codes, minlength=len(own.categories))
        counts.update(dict(zip(own.categories.tolist(), sizes.tolist(), strict=True)))
    usual = usual_spellings(counts)
    positions = {name: at for at, name in enumerate(sorted(set(usual.values())))}
    shared = pd.CategoricalDtype(list(positions))
    for rows, own in zip(tables, categories, strict=True):
        codes = np.array([positions[usual[name]] for name in own.categories.tolist()], np.int32)
        rows["category"] = pd.Categorical.from_codes(codes[own.codes], dtype=shared)


def incident_sources(
    paths: Iterable[PathLike], limits: ReadLimits, *, alone: bool
) -> Iterator[Source]:
    """The files behind these paths that may hold incidents."""
    return open_sources(paths, limits, alone=alone, ignored=_NOT_INCIDENTS)


def _read_files(
    inputs: Sequence[Input], layout: Layout, provenance: Provenance
) -> list[tuple[str, ParsedFile]]:
    """Each table of incidents, with a name that only another edition of it has too."""
    limits = ReadLimits()
    files: list[tuple[str, ParsedFile]] = []
    guessed: list[tuple[str, ParsedFile]] = []
    skipped: list[LayoutError] = []
    with ThreadPoolExecutor(min(_MOST_THREADS, runtime().threads)) as pool:

        def read(table: Table, alone: bool) -> ParsedFile:
            for column, flag in layout.required.items():
                check_column(table.choice, column, flag)
            return read_table(table, layout, limits, pool, alone and not table.part)

        for number, given in enumerate(inputs, 1):
            if isinstance(given, pd.DataFrame):
                label = "the table" if len(inputs) == 1 else f"table {number}"
                limits.check(label, rows=len(given))
                files.append((label, read(open_frame(given, label, layout), len(inputs) == 1)))
        paths = [given for given in inputs if not isinstance(given, pd.DataFrame)]
        for source in incident_sources(paths, limits, alone=len(paths) == len(inputs)):
            published = _PUBLISHED_NAME.fullmatch(source.name)
            try:
                for table in open_tables(source, layout, skipped):
                    file = read(table, source.alone)
                    heading = table.choice.sample.headings[table.choice.time.date[0]]
                    sure = "time" in layout.headings or is_recognised(heading)
                    sure = sure or (source.named and not table.part)
                    name = source.name if published else f"{len(files) + len(guessed)}"
                    (files if sure else guessed).append((name, file))
            except LayoutError as error:
                if source.named or published:
                    raise
                skipped.append(error)

    if misfit := next((error for error in skipped if isinstance(error, MisfitError)), None):
        others = " If it holds no incidents, move it away from those that do."
        raise InputError(f"{misfit}{others * bool(files or guessed)}")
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
    for _, file in guessed if files else ():
        reason = f'{file.label} has only "{file.headings["time"]}" for a date'
        if _is_like(file, [other for _, other in files]):
            raise InputError(
                f"{reason}, unlike the files beside it. If that is when its incidents happened, "
                "give each file by its own path. If it holds no incidents, move it away."
            )
        reasons.append(f"{reason}. To read it, give its path.")
    for reason in reasons:
        message, shared = f"a table was skipped: {reason}", "a table of the input was skipped."
        warn(Notice(Code.SKIPPED_INPUT, message, shared), provenance.warnings)
    return files or guessed


def _is_like(file: ParsedFile, others: Sequence[ParsedFile]) -> bool:
    """Whether a table of dated places has the others' categories, or is about as busy as they."""

    def names(one: ParsedFile) -> set[str]:
        return {name.casefold() for name in one.categories.unique().to_pylist()}

    def rate(one: ParsedFile) -> float:
        days = pd.Series(one.stamps.day_first).dropna()
        return len(days) / ((days.max() - days.min()).days + 1) if len(days) else 0

    if "category" in file.headings and (
        not is_vague(file.headings["category"].lower())
        or any(names(file) & names(other) for other in others)
    ):
        return True
    return len(file) >= _MANY and rate(file) >= _AS_BUSY * min(map(rate, others))


def _without_copies(
    named: Sequence[tuple[str, ParsedFile]], layout: Layout, provenance: Provenance
) -> list[tuple[ParsedFile, pd.DataFrame]]:
    """The fullest edition of each file, and one of any files with the same bytes."""
    editions: dict[str, list[tuple[ParsedFile, pd.DataFrame]]] = {}
    times = settle_times([file for _, file in named], layout, provenance)
    for (name, file), own in zip(named, times, strict=True):
        editions.setdefault(name, []).append((file, _frame(file, own)))
    chosen: dict[tuple[str, str], tuple[ParsedFile, pd.DataFrame]] = {}
    for files in editions.values():
        fullest = max((file for file, _ in files), key=lambda file: (len(file), file.sha256))
        for file, rows in files:
            provenance.rows += len(file) + file.malformed
            if file is fullest and (file.sha256, file.part) not in chosen:
                chosen[file.sha256, file.part] = file, rows
                provenance.drop("malformed_row", file.malformed)
                provenance.files.append({"name": file.label, "sha256": file.sha256})
            else:
                provenance.drop("repeated_file", file.malformed)
                provenance.drop_dated("repeated_file", rows["time"])
    return [(file, rows) for file, rows in chosen.values() if len(file)]


def _frame(file: ParsedFile, times: Mapping[str, object]) -> pd.DataFrame:
    columns = {
        "time": times["time"],
        "longitude": file.points[0],
        "latitude": file.points[1],
        "category": file.categories.to_pandas(),
        **times,
    }
    columns |= {
        name: own for name, own in ((COUNT, file.counts), (ID, file.ids)) if own is not None
    }
    others = pa.table(file.others).to_pandas().items() if file.others else ()
    return pd.DataFrame(columns | dict(others), copy=False)


def _notices(files: Sequence[ParsedFile]) -> Iterator[Notice]:
    yield from [notice for file in files for notice in file.notices][:3]
    plain = [file.label for file in files if "category" not in file.headings]
    if 0 < len(plain) < len(files):
        yield Notice(
            Code.NO_CATEGORY_COLUMN,
            f"{name_of(plain)} has no category column, unlike the other files. "
            f'Its rows are in the category "{ONE_CATEGORY}".',
        )
