"""Find the rows that one download repeats from another, or an update from a model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Bools
from crimetopics.incidents.columns.which import same_ids
from crimetopics.incidents.parsing.clocks import DAY
from crimetopics.incidents.repeats.editions import MANY, find_copies
from crimetopics.incidents.repeats.records import STEPS_A_DEGREE, Records, among, repeated
from crimetopics.incidents.repeats.withdrawals import cancel, withdrawn_from
from crimetopics.incidents.values import Hashes, mixed

# With this share of rows in common, the user is told that they were kept.
_SUSPICIOUS = 0.25
# Points this close, about 100 m, may be one point rounded.
_COARSE = STEPS_A_DEGREE // 1000


class Download(NamedTuple):
    """One file's rows, and the heading of its ids."""

    label: str
    records: Records
    id_heading: str | None


def replaced_rows(
    earlier: pd.DataFrame,
    later: pd.DataFrame,
    as_read: pd.DataFrame | None = None,
    id_headings: tuple[str | None, str | None] = ("id", "id"),
) -> Bools:
    """Which of a model's `earlier` rows the `later` ones replace or withdraw.

    Both have their incidents in `count`. `as_read` is the table that reading gave for the later
    rows, which remembers their withdrawals.
    """
    older, withdrawn = (
        Records.of(earlier, "count"),
        withdrawn_from(later if as_read is None else as_read),
    )
    newer = Records.of(later, "count") + withdrawn
    replaced = find_copies(newer, older, same_ids=same_ids(*id_headings), same_series=True).replaced
    if len(unsettled := withdrawn[cancel(withdrawn)[1]]):
        replaced[~replaced] = cancel(unsettled + older[~replaced])[0][len(unsettled) :]
    return replaced


def find_repeats(downloads: Sequence[Download]) -> tuple[list[Bools], list[str]]:
    """Which rows of each file another file replaces, and warnings about doubtful pairs of files.

    The file that runs later keeps a shared row, since it is likely to be the newer edition.
    """
    tables = [download.records for download in downloads]
    kept = [np.ones(len(table), bool) for table in tables]
    pairs = _related(tables) if len(tables) > 1 else []
    recency = [(table.span[1], table.resolution < DAY) for table in tables]
    for first, second in pairs:
        if _corrects(tables[second], tables[first]):
            recency[second] = max(recency[first], recency[second])
    doubts = []
    for pair in pairs:
        older, newer = sorted(pair, key=lambda index: (recency[index], index))
        alike = same_ids(downloads[newer].id_heading, downloads[older].id_heading)
        # A copy that is itself replaced still replaces those before it.
        copies = find_copies(tables[newer], tables[older], same_ids=alike, same_series=False)
        kept[older] &= ~copies.replaced
        if copies.share >= _SUSPICIOUS and copies.alike >= MANY:
            doubts.append(
                f"{downloads[newer].label} and {downloads[older].label} have {copies.alike:,} rows "
                "alike, but differ in too many others to be one download twice. All were kept: if "
                "they do overlap, give only one."
            )
    return [~rows for rows in kept], doubts + _twins(downloads, kept)


def _corrects(later: Records, whole: Records) -> bool:
    """Whether a small file that was given later holds only other versions of the whole's rows."""
    if 2 * len(later) > len(whole) or not among(later.ids, whole.ids[whole.ids != 0]).all():
        return False
    ours, theirs = (mixed(one.ids, one.days, _spots(one)) for one in (later, whole))
    return bool(later.located.all() and 2 * np.sum(among(ours, theirs)) < len(later))


def _spots(records: Records) -> Hashes:
    """A number for each row's category and rough place."""
    x, y = ((axis + _COARSE // 2) // _COARSE for axis in (records.x, records.y))
    return mixed(records.kinds, x, y)


def _related(tables: Sequence[Records]) -> list[list[int]]:
    """The pairs that share an id or a row, without comparing every pair."""
    first, last = np.array([table.span for table in tables]).T
    # The files that start by a file's end, less those that end before its start, include itself.
    begun = np.asarray(np.searchsorted(np.sort(first), last, "right"))
    meeting = begun - np.searchsorted(np.sort(last), first)
    ids = [_distinct(table.ids[table.ids != 0]) for table in tables]
    # An id in many files is a row number, unless it has one day in them too.
    again = repeated(np.concatenate(ids))
    twice = again[~among(again, repeated(again))]
    unplaced = np.concatenate([_minutes(table[~table.located]) for table in tables])
    keys = []
    for table, own, others in zip(tables, ids, meeting, strict=True):
        marks = [own[among(own, twice)]]
        if others > 1:
            marks.append(mixed(_spots(table), table.days)[table.located & (table.seconds > 0)])
            marks.append(mixed(table.ids, table.days)[table.ids != 0])
            marks.append((minutes := _minutes(table))[among(minutes, unplaced)])
        keys.append(_distinct(np.concatenate(marks)))
    shared = pd.Index(_distinct(repeated(np.concatenate(keys))))
    if shared.empty:
        return []
    columns = [found[found >= 0] for found in (shared.get_indexer(pd.Index(own)) for own in keys)]
    files = np.repeat(np.arange(len(keys)), [len(found) for found in columns])
    holds = sparse.csr_array((np.ones(len(files)), (files, np.concatenate(columns))))
    return sorted(np.transpose(sparse.triu(holds @ holds.T, 1).nonzero()).tolist())


def _minutes(records: Records) -> Hashes:
    """A number for the category and minute of each row whose time is not a round hour."""
    timed = (records.seconds > 0) & (records.seconds % 3600 != 0)
    return mixed(records.kinds[timed], records.seconds[timed] // 60)


def _twins(downloads: Sequence[Download], kept: Sequence[Bools]) -> list[str]:
    """Warnings for files with the same days that did not match, as after a change of grid."""
    seen: dict[tuple[int, int], str] = {}
    doubts = []
    for (label, records, _), rows in zip(downloads, kept, strict=True):
        if np.count_nonzero(rows) < max(MANY, len(rows) / 2):
            continue
        days = records.days
        # In a file of one month or day, only the categories can tell it from another.
        pattern = mixed(records.kinds, days) if days.min() == days.max() else mixed(days)
        if pattern.min() == pattern.max() or records.counts.max() > 1:
            continue
        if (other := seen.setdefault((len(rows), int(pattern.sum())), label)) != label:
            doubts.append(
                f"{other} and {label} have the same number of rows on every date, but "
                "not the same rows. Both were kept: if they hold the same incidents, give only one."
            )
    return doubts


def _distinct(keys: Hashes) -> Hashes:
    ordered = np.sort(keys)
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))
