"""Find the rows that one download repeats from another. Rows within a file never repeat."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Bools, Ints
from crimetopics.incidents.layout import COUNT
from crimetopics.incidents.values import Hashes

# Two files overlap if this share of one's rows is in the other, during the time that both cover.
_NEARLY_ALL = 0.9
# Within the categories and area that both cover, it also takes this many rows.
_MANY = 20
# With this share in common, the user is told that they were kept.
_SUSPICIOUS = 0.25
# In degrees, about 200 m: a later edition may have moved an incident to another anonymous point.
_NEARBY = 0.002
_DAY = 86_400


@dataclass(frozen=True)
class Download:
    """One file's rows. An id is 0 where a row has none."""

    label: str
    rows: pd.DataFrame
    ids: Hashes
    id_heading: str | None
    long_ids: bool

    @cached_property
    def seconds(self) -> Ints:
        """Each row's time. NaT is the least number."""
        return self.rows["time"].to_numpy("datetime64[s]").view(np.int64)

    @cached_property
    def span(self) -> tuple[int, int]:
        """The first and the last time."""
        dated = self.seconds[self.seconds > 0]
        return (int(dated.min()), int(dated.max())) if len(dated) else (0, -_DAY)

    @cached_property
    def timed(self) -> bool:
        """Whether it has times of day. A shapefile, for one, cannot hold them."""
        return bool((self.seconds[self.seconds > 0] % _DAY).any())

    @cached_property
    def points(self) -> Ints:
        """points[2, n] in steps of about a metre, and 0 without a location."""
        degrees = np.array([self.rows["longitude"], self.rows["latitude"]])
        degrees[:, ~(np.abs(degrees) <= 360).all(axis=0)] = 0
        # The steps' edges avoid round numbers, which two formats may give a hair apart.
        return np.asarray(np.floor(degrees * 1e5 + 0.4321), np.int64)

    @cached_property
    def located(self) -> Bools:
        """Where a row has a time and a place."""
        return np.asarray(self.points.any(axis=0) & (self.seconds > 0))

    @property
    def kinds(self) -> Hashes:
        """Each row's category, whether it is spelt as a name or as the API's slug."""
        names = self.rows["category"].cat
        keys = [re.sub(r"\band\b|[\W_]", "", name.casefold()) for name in names.categories]
        keys = [key.replace("violentcrime", "violencesexualoffences") for key in keys]
        return pd.util.hash_array(np.array(keys, object))[names.codes]

    def values(self, unit: int) -> Hashes:
        """A number for each row's time, to `unit` seconds, and its place, category and count."""
        counts = [self.rows[COUNT].to_numpy()] if COUNT in self.rows else []
        return _mixed(self.kinds, self.seconds // unit, *self.points, *counts)


def find_repeats(downloads: Sequence[Download]) -> tuple[list[Bools], list[str]]:
    """Which rows of each file another file has too, and warnings about doubtful pairs of files.

    The file that runs later keeps a shared row, since it is likely to be the newer edition.
    """
    kept = [np.ones(len(download.rows), bool) for download in downloads]
    doubts = []
    if len(downloads) < 2:
        return [~rows for rows in kept], []
    order = sorted(
        range(len(downloads)),
        key=lambda i: (downloads[i].span[1] // _DAY, downloads[i].timed, len(kept[i]), i),
        reverse=True,
    )
    for first, second in _related([downloads[index] for index in order]):
        newer, older = order[first], order[second]
        pair = _Pair(downloads[newer], downloads[older])
        everything = (np.ones_like(kept[newer]), np.ones_like(kept[older]))
        by_id, by_value = pair.match(*everything)
        shared = np.concatenate([by_id, by_value])
        overlap, share = pair.overlap(shared)
        if not overlap and share >= _SUSPICIOUS and len(by_value) >= _MANY:
            doubts.append(
                f"{pair.newer.label} and {pair.older.label} have {len(by_value):,} rows alike, but "
                "differ in too many others to be one download twice. All were kept: if they do "
                "overlap, give only one."
            )
        if not (kept[newer].all() and kept[older].all()):
            by_id, by_value = pair.match(kept[newer], kept[older])
        kept[older][by_id] = False
        kept[older][by_value] &= not overlap
    return [~rows for rows in kept], doubts + _twins(downloads, kept)


def _related(downloads: Sequence[Download]) -> Iterator[list[int]]:
    """The pairs that share an id or a located row on some day, without comparing every pair."""
    first, last = (np.array([download.span for download in downloads]) // _DAY).T
    # The files that start by a file's end, less those that end before its start, include itself.
    meeting = np.searchsorted(np.sort(first), last, "right") - np.searchsorted(np.sort(last), first)
    keys = [
        _distinct(
            download.values(_DAY)[download.located],
            _mixed(download.ids, download.seconds // _DAY)[download.ids != 0],
        )
        if others > 1
        else np.empty(0, np.uint64)
        for download, others in zip(downloads, meeting, strict=True)
    ]
    pooled = np.sort(np.concatenate(keys))
    shared = pd.Index(_distinct(pooled[1:][pooled[1:] == pooled[:-1]]))
    if shared.empty:
        return
    columns = [found[found >= 0] for found in (shared.get_indexer(pd.Index(own)) for own in keys)]
    files = np.repeat(np.arange(len(keys)), [len(found) for found in columns])
    holds = sparse.csr_array((np.ones(len(files)), (files, np.concatenate(columns))))
    yield from sorted(np.transpose(sparse.triu(holds @ holds.T, 1).nonzero()).tolist())


class _Pair:
    """Two files that may overlap."""

    def __init__(self, newer: Download, older: Download) -> None:
        self.newer, self.older = newer, older
        self.unit = 1 if newer.timed and older.timed else _DAY
        self.values = newer.values(self.unit), older.values(self.unit)
        self.ids = newer.ids, older.ids
        if not self._ids_hold():
            self.ids = np.zeros_like(newer.ids), np.zeros_like(older.ids)

    def _ids_hold(self) -> bool:
        """Whether the ids name incidents in both files alike, and are not row numbers."""
        newer, older = self.newer, self.older
        left, right = _matched(self.ids, newer.ids != 0, older.ids != 0)
        if not len(left):
            return newer.id_heading == older.id_heading
        agree = newer.seconds[left] // _DAY == older.seconds[right] // _DAY
        if not (newer.long_ids and older.long_ids):
            apart = np.abs(newer.points[:, left] - older.points[:, right]).max(axis=0)
            agree &= (apart <= _NEARBY * 1e5) | ~(newer.located[left] & older.located[right])
        return bool(2 * np.count_nonzero(agree) > len(agree))

    def match(self, newer: Bools, older: Bools) -> tuple[Ints, Ints]:
        """Among these rows, the older file's that match one to one by id, and by value."""
        newer, older = newer.copy(), older.copy()
        new_id, old_id = self.ids[0] != 0, self.ids[1] != 0
        exact = _mixed(self.ids[0], self.values[0]), _mixed(self.ids[1], self.values[1])
        found = []
        for keys, left, right in (
            (exact, new_id, old_id),
            (self.ids, new_id, old_id),
            # Two rows with different ids are different incidents.
            (self.values, ~new_id, old_id),
            (self.values, np.True_, ~old_id),
        ):
            ours, theirs = _matched(keys, newer & left, older & right)
            newer[ours], older[theirs] = False, False
            found.append(theirs)
        return np.concatenate(found[:2]), np.concatenate(found[2:])

    def overlap(self, shared: Ints) -> tuple[bool, float]:
        """Whether these rows of the older file show an overlap, and their share of the span."""
        files = self.newer, self.older
        count = np.count_nonzero(self.older.located[shared])
        if not count:
            return False, 0
        start = max(file.span[0] for file in files) // self.unit * self.unit
        end = (min(file.span[1] for file in files) // self.unit + 1) * self.unit
        during = [f.located & (f.seconds >= start) & (f.seconds < end) for f in files]
        share = float(count / max(1, min(int(rows.sum()) for rows in during)))
        if share >= _NEARLY_ALL or count < _MANY:
            return share >= _NEARLY_ALL, share
        comparable = []
        for file, other, rows in zip(files, files[::-1], during, strict=True):
            area = other.points[:, other.located]
            points = file.points.T
            inside = (points >= area.min(axis=1)) & (points <= area.max(axis=1))
            alike = np.isin(file.kinds, pd.unique(other.kinds))
            comparable.append(np.count_nonzero(rows & inside.all(axis=1) & alike))
        return bool(count >= _NEARLY_ALL * min(comparable)), share


def _twins(downloads: Sequence[Download], kept: Sequence[Bools]) -> list[str]:
    """Warnings for files with the same days that did not match, as after a change of grid."""
    seen: dict[tuple[int, int], str] = {}
    doubts = []
    for download, rows in zip(downloads, kept, strict=True):
        if np.count_nonzero(rows) < max(_MANY, len(rows) / 2):
            continue
        days = download.seconds // _DAY
        # In a file of one month or day, only the categories can tell it from another.
        pattern = _mixed(download.kinds, days) if days.min() == days.max() else _mixed(days)
        if pattern.min() == pattern.max() or COUNT in download.rows:
            continue
        if (
            other := seen.setdefault((len(rows), int(pattern.sum())), download.label)
        ) != download.label:
            doubts.append(
                f"{other} and {download.label} have the same number of rows on every date, but "
                "not the same rows. Both were kept: if they hold the same incidents, give only one."
            )
    return doubts


def _matched(keys: tuple[Hashes, Hashes], left: Bools, right: Bools) -> tuple[Ints, Ints]:
    """Rows of two files, paired one to one by key, from among those allowed."""
    rows = np.flatnonzero(left), np.flatnonzero(right)
    numbered = []
    for own, among in zip(keys, rows, strict=True):
        turn = pd.Series(own[among]).groupby(own[among], sort=False).cumcount()
        numbered.append(_mixed(own[among], np.asarray(turn, np.int64)))
    _, ours, theirs = np.intersect1d(
        numbered[0], numbered[1], assume_unique=True, return_indices=True
    )
    return rows[0][ours], rows[1][theirs]


def _distinct(*keys: Hashes) -> Hashes:
    ordered = np.sort(np.concatenate(keys))
    return np.delete(ordered, np.flatnonzero(ordered[1:] == ordered[:-1]))


def _mixed(*columns: Hashes | Ints) -> Hashes:
    """One hash of several columns of 64-bit numbers."""
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = pd.util.hash_array(mixed + column.view(np.uint64) + np.uint64(1))
    return mixed
