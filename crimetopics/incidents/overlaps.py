"""Find the rows that one download repeats from another, or an update from a model."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Bools, Ints
from crimetopics.incidents.columns.ids import same_ids
from crimetopics.incidents.duplicates import (
    STEPS_A_DEGREE,
    Records,
    among,
    cancel,
    paired,
    repeated,
    withdrawn_from,
)
from crimetopics.incidents.parsing.clocks import DAY
from crimetopics.incidents.values import WITHDRAWAL, Hashes, is_long, mixed

# Two tables overlap if this share of one's rows is in the other, during the time that both cover.
_NEARLY_ALL = 0.9
# Within a part of that time, or the categories and area that both cover, it takes this many rows.
_MANY = 20
# Row numbers, and numbers that restart each year, would have more than this share in common.
_FEW = 0.1
# About 200 m: a later edition may have moved an incident to another anonymous point.
_NEARBY = STEPS_A_DEGREE // 500
# Coordinates may be rounded to five, four or three decimals.
_ROUNDINGS = tuple(STEPS_A_DEGREE // 10**decimals for decimals in (5, 4, 3))
# A short id that comes again elsewhere after so many days is the next year's.
_HALF_A_YEAR = 183

# With this share of rows in common, the user is told that they were kept.
_SUSPICIOUS = 0.25
# Points this close, about 100 m, may be one point rounded.
_COARSE = STEPS_A_DEGREE // 1000


class Download(NamedTuple):
    """One file's rows, and the heading of its ids."""

    label: str
    records: Records
    id_heading: str | None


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
        copies = _find_copies(tables[newer], tables[older], same_ids=alike, same_series=False)
        kept[older] &= ~copies.replaced
        if copies.share >= _SUSPICIOUS and copies.alike >= _MANY:
            doubts.append(
                f"{downloads[newer].label} and {downloads[older].label} have {copies.alike:,} rows "
                "alike, but differ in too many others to be one download twice. All were kept: if "
                "they do overlap, give only one."
            )
    return [~rows for rows in kept], doubts + _twins(downloads, kept)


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
        Records.from_table(earlier, "count"),
        withdrawn_from(later if as_read is None else as_read),
    )
    newer = Records.from_table(later, "count") + withdrawn
    replaced = _find_copies(
        newer, older, same_ids=same_ids(*id_headings), same_series=True
    ).replaced
    if len(unsettled := withdrawn[cancel(withdrawn)[1]]):
        replaced[~replaced] = cancel(unsettled + older[~replaced])[0][len(unsettled) :]
    return replaced


class _Copies(NamedTuple):
    """Rows of the older table. `alike` matched by value, but too few to show an overlap."""

    replaced: Bools
    alike: int
    # Their share of the rows in the time that both tables cover.
    share: float


def _find_copies(newer: Records, older: Records, *, same_ids: bool, same_series: bool) -> _Copies:
    """The older rows that the newer table replaces.

    `same_ids` says that the ids of both come from one column, so that they part two incidents even
    if the tables share none. `same_series` says that totals which differ are revisions.
    """
    replaced = np.zeros(len(older), bool)
    new_free, old_free = np.ones(len(newer), bool), np.ones(len(older), bool)
    new_ids, old_ids = np.zeros_like(newer.ids), np.zeros_like(older.ids)
    if _ids_hold(newer, older, same_ids):
        new_ids, old_ids = newer.ids, older.ids
        # A withdrawal that refers to another table amends an incident, and is no new copy of it.
        amended = np.r_[_amended(newer), _amended(older)]
        new_whole, old_whole = (
            among(own, other[other != 0]) & ~among(own, amended)
            for own, other in ((new_ids, old_ids), (old_ids, new_ids))
        )
        replaced[old_whole] = _by_id(newer, older, new_whole, old_whole)
        new_free, old_free = ~new_whole, ~replaced

    start, end = max(newer.span[0], older.span[0]), min(newer.span[1], older.span[1])
    new_during, old_during = ((one.days >= start) & (one.days <= end) for one in (newer, older))
    new_undated, old_undated = newer.seconds <= 0, older.seconds <= 0
    ours, theirs = _by_value(
        (newer, older),
        (new_ids, old_ids),
        new_free & (new_during | new_undated),
        old_free & (old_during | old_undated),
    )
    if not same_series and 2 * np.sum(newer.counts[ours] != older.counts[theirs]) > len(ours):
        return _Copies(replaced, 0, 0)
    # Chance does not give two rows one id, nor one minute and one place.
    to_the_minute = max(newer.resolution, older.resolution) <= 60
    timed = to_the_minute & (older.seconds[theirs] % 3600 != 0) & ~old_undated[theirs]
    placed = newer.located[ours] & older.located[theirs]
    replaced[theirs[(timed & placed) | ((new_ids[ours] != 0) & (old_ids[theirs] != 0))]] = True

    shared = replaced & older.located
    shared[theirs[placed | (timed & newer.located[ours])]] = True
    overlap, share = _overlap(
        newer[new_during & newer.located],
        older[old_during & (older.located | shared)],
        older.days[old_during & shared],
    )
    replaced[theirs] |= overlap
    return _Copies(replaced, int(np.sum(~replaced[theirs])), share)


def _amended(records: Records) -> Hashes:
    withdrawing = records[among(records.ids, records.ids[records.counts == WITHDRAWAL])]
    return withdrawing.ids[cancel(withdrawing, exactly=True)[1]]


def _ids_hold(newer: Records, older: Records, same_ids: bool) -> bool:
    """Whether the ids name the same incidents in both tables, and are not row numbers."""
    rows = paired((newer.ids, older.ids), newer.ids != 0, older.ids != 0)
    if not len(rows[0]):
        return same_ids
    new, old = newer[rows[0]], older[rows[1]]
    agree = (new.days == old.days) & (is_long(new.ids) | _near(new, old))
    if len(new) <= _FEW * min(np.count_nonzero(newer.ids), np.count_nonzero(older.ids)):
        agree |= (new.days == old.days) | _near(new, old) | (new.kinds == old.kinds)
    # A table of corrections keeps the day or the place, where its next row has another.
    if len(new) <= _FEW * max(len(newer), len(older)):
        other = old[np.roll(np.arange(len(old)), 1)]
        agree |= (new.days == old.days) & ((new.days != other.days) | (len(new) == 1))
        agree |= _near(new, old) & (~_near(new, other) | (len(new) == 1))
        agree |= is_long(new.ids)
    return bool(2 * np.count_nonzero(agree) > len(agree))


def _near(one: Records, other: Records) -> Bools:
    apart = np.maximum(np.abs(one.x - other.x), np.abs(one.y - other.y))
    return np.asarray((apart <= _NEARBY) | ~(one.located & other.located))


def _by_id(newer: Records, older: Records, new_rows: Bools, old_rows: Bools) -> Bools:
    """Which of these older rows, whose ids the newer rows have too, are replaced."""
    new, old = newer[new_rows], older[old_rows]
    new_day, old_day = mixed(new.ids, new.days), mixed(old.ids, old.days)
    same = among(old_day, new_day)
    ours, theirs = paired((new.ids, old.ids), ~among(new_day, old_day), ~same)
    soon = np.abs(new.days[ours] - old.days[theirs]) < _HALF_A_YEAR
    redated = soon | is_long(old.ids[theirs]) | _near(new[ours], old[theirs])
    same |= among(old_day, old_day[theirs[redated]])

    # A download of some categories says nothing of an incident's others, unless it has a new one.
    covered = among(old.kinds, pd.unique(newer.kinds))
    gained = ~among(mixed(new.ids, new.kinds), mixed(old.ids, old.kinds))
    if not (covered.any() or among(new.kinds, pd.unique(older.kinds)).any()):
        # Files of separate categories share only their few incidents of several offences.
        during = (older.days >= newer.span[0]) & (older.days <= newer.span[1])
        meanwhile = (newer.days >= older.span[0]) & (newer.days <= older.span[1])
        gained &= 2 * len(old) > min(during.sum(), meanwhile.sum())
    return same & (covered | among(old.ids, new.ids[gained]))


def _by_value(
    tables: tuple[Records, Records], ids: tuple[Hashes, Hashes], left: Bools, right: Bools
) -> tuple[Ints, Ints]:
    """Rows of the two tables that have one category, time and place, paired one to one."""
    unit = max(table.resolution for table in tables)
    free, found = (left, right), [(np.empty(0, np.int64), np.empty(0, np.int64))]
    named = ids[0] != 0, ids[1] != 0
    signed = [table.kinds + (table.counts == WITHDRAWAL) for table in tables]
    # A time may be cut short or rounded, or may not have been known at first.
    clocks = [(unit, 0, right)]
    clocks += [(unit, unit // 2, right)] if 1 < unit < DAY else []
    clocks += [(DAY, 0, tables[1].seconds % DAY == 0)] if unit < DAY else []
    for step, half, able in clocks:
        new, old = (
            mixed(k, (t.seconds + half) // step) for k, t in zip(signed, tables, strict=True)
        )
        # Two rows with different ids are different incidents.
        for keys, allowed in (
            ((mixed(new, ids[0]), mixed(old, ids[1])), (np.True_, np.True_)),
            ((new, old), (~named[0], named[1])),
            ((new, old), (named[0], ~named[1])),
        ):
            ours, theirs = (
                np.flatnonzero(free[0] & allowed[0]),
                np.flatnonzero(free[1] & allowed[1] & able),
            )
            ours = ours[among(keys[0][ours], keys[1][theirs])]
            theirs = theirs[among(keys[1][theirs], keys[0][ours])]
            some = tables[0][ours], tables[1][theirs]
            for one, other in _by_place(*some, keys[0][ours], keys[1][theirs]):
                free[0][ours[one]], free[1][theirs[other]] = False, False
                found.append((ours[one], theirs[other]))
    return np.concatenate([one for one, _ in found]), np.concatenate([other for _, other in found])


def _by_place(
    new: Records, old: Records, new_keys: Hashes, old_keys: Hashes
) -> Iterator[tuple[Ints, Ints]]:
    """Pairs of rows with one key: at one place, then at a rounding of it, then at none."""
    left, right = np.ones(len(new), bool), np.ones(len(old), bool)

    def take(keys: tuple[Hashes, Hashes], ours: Bools, theirs: Bools) -> tuple[Ints, Ints]:
        pairs = paired(keys, left & ours, right & theirs)
        left[pairs[0]], right[pairs[1]] = False, False
        return pairs

    yield take((mixed(new_keys, new.x, new.y), mixed(old_keys, old.x, old.y)), left, right)
    for step, new_is_rounded in product(_ROUNDINGS, (True, False)):
        # A change of format or of grid moves any point a little.
        rounded, free = (new, left) if new_is_rounded else (old, right)
        able = ((rounded.x % step == 0) & (rounded.y % step == 0)) | (step == _ROUNDINGS[0])
        # The nearest corner of the grid comes first, and the others serve for digits cut off.
        for shifts in (step // 2, step // 2), *product((0, step - 1), repeat=2):
            if not ((able & free).any() and left.any() and right.any()):
                break
            own = step // 2, step // 2
            if new_is_rounded:
                keys = _snapped(new_keys, new, step, own), _snapped(old_keys, old, step, shifts)
                yield take(keys, able, right)
            else:
                keys = _snapped(new_keys, new, step, shifts), _snapped(old_keys, old, step, own)
                yield take(keys, left, able)
    # A row may have been geocoded since. It takes an exact time to show that one lost its place.
    yield take((new_keys, old_keys), left, ~old.located)
    yield take((new_keys, old_keys), ~new.located & (new.seconds % 3600 != 0), right)


def _snapped(keys: Hashes, records: Records, step: int, shifts: tuple[int, ...]) -> Hashes:
    return mixed(keys, (records.x + shifts[0]) // step, (records.y + shifts[1]) // step)


def _overlap(newer: Records, older: Records, shared: Ints) -> tuple[bool, float]:
    """Whether two tables overlap, and the share of rows that both have.

    They are given for the time that both cover, with the day of each `shared` row.
    """
    if not (len(shared) and len(newer)):
        return False, 0
    if (share := len(shared) / min(len(newer), len(older))) >= _NEARLY_ALL:
        return True, share
    comparable = [one.days[_within(one, other)] for one, other in ((newer, older), (older, newer))]
    # Late reports for earlier days may come before the time that was downloaded twice.
    starts = np.unique(shared)
    both, *own = (
        len(days) - np.searchsorted(np.sort(days), starts) for days in (shared, *comparable)
    )
    return bool(np.any((both >= _MANY) & (both >= _NEARLY_ALL * np.minimum(*own)))), share


def _within(records: Records, other: Records) -> Bools:
    """Which rows are of the other's categories, and in its area."""
    inside = among(records.kinds, pd.unique(other.kinds))
    for own, theirs in (records.x, other.x), (records.y, other.y):
        if len(theirs := theirs[other.located]):
            inside &= (own >= theirs.min()) & (own <= theirs.max())
    return inside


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
        if np.count_nonzero(rows) < max(_MANY, len(rows) / 2):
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
