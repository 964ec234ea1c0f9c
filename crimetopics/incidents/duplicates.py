"""Tell which rows record one incident: victims' and charges' rows, and withdrawals."""

import json
import re
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.incidents.layout import COUNT, ID
from crimetopics.incidents.parsing.clocks import DAY
from crimetopics.incidents.values import WITHDRAWAL, Hashes, mixed

# Coordinates are compared as whole numbers of steps, each about a centimetre.
STEPS_A_DEGREE = 10**7

_ENOUGH_TO_TELL = 20_000

_KEY = "crimetopics_withdrawn"


@dataclass(frozen=True)
class Records:
    """A table's rows as numbers. An id is 0 for none, and so are both `x` and `y`.

    NaT is the least of `seconds`. `kinds` stands for the category, however it is spelt.
    """

    ids: Hashes
    seconds: Ints
    x: Ints
    y: Ints
    kinds: Hashes
    counts: Ints

    @classmethod
    def from_table(cls, rows: pd.DataFrame, count: str = COUNT) -> Self:
        """Those of a table with reading's columns. Its ids and its counts are optional."""
        degrees = np.array([rows[axis].to_numpy(float) for axis in ("longitude", "latitude")])
        degrees[:, ~(np.abs(degrees) <= 360).all(axis=0)] = 0
        x, y = np.rint(degrees * STEPS_A_DEGREE).astype(np.int64)
        seconds = rows["time"].to_numpy("datetime64[s]").view(np.int64)
        counts = rows[count].to_numpy(np.int64) if count in rows else np.ones(len(rows), np.int64)
        return cls(ids_of(rows), seconds, x, y, _kinds(rows["category"]), counts)

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Bools | Ints) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __add__(self, other: Self) -> Self:
        names = [field.name for field in fields(self)]
        return type(self)(*(np.r_[getattr(self, name), getattr(other, name)] for name in names))

    @cached_property
    def days(self) -> Ints:
        """Each row's day."""
        return self.seconds // DAY

    @cached_property
    def span(self) -> tuple[int, int]:
        """The first and the last day."""
        dated = self.days[self.seconds > 0]
        return (int(dated.min()), int(dated.max())) if len(dated) else (0, -1)

    @cached_property
    def resolution(self) -> int:
        """The seconds that times are given to. A shapefile, for one, holds only days."""
        dated = self.seconds[self.seconds > 0]
        return next(unit for unit in (DAY, 3600, 60, 1) if not (dated % unit).any())

    @cached_property
    def located(self) -> Bools:
        """Where a row has a place."""
        return np.asarray((self.x != 0) | (self.y != 0))


def ids_of(rows: pd.DataFrame) -> Hashes:
    """A table's ids, which pandas may have made into floats with gaps."""
    if ID not in rows:
        return np.zeros(len(rows), np.uint64)
    if (ids := rows[ID]).dtype != np.uint64:
        ids = pd.to_numeric(ids, errors="coerce").fillna(0)
    return ids.to_numpy(np.uint64)


def _kinds(categories: "pd.Series[str]") -> Hashes:
    names = pd.Categorical(categories.array)
    kinds = np.array([*map(_kind, names.categories.tolist()), _kind("blank")], np.uint64)
    return kinds.take(names.codes)


@lru_cache(maxsize=4096)
def _kind(name: object) -> int:
    """A name and data.police.uk's slug for it are one kind."""
    key = re.sub(r"\band\b|[\W_]", "", str(name).casefold())
    key = key.replace("violentcrime", "violencesexualoffences")
    return int.from_bytes(blake2b(key.encode(), digest_size=8).digest())


def among(keys: Hashes, others: Hashes) -> Bools:
    """Which keys are among the others. For many, this is far quicker than `np.isin`."""
    return np.asarray(pd.Index(keys).isin(others))


def repeated(keys: Hashes) -> Hashes:
    """The keys that occur more than once, each one time fewer."""
    ordered = np.sort(keys)
    return ordered[1:].compress(ordered[1:] == ordered[:-1])


def paired(keys: tuple[Hashes, Hashes], left: Bools, right: Bools) -> tuple[Ints, Ints]:
    """Rows of two tables, paired one to one by key and in order, from among those allowed."""
    rows = np.flatnonzero(left), np.flatnonzero(right)
    numbered = []
    for own, allowed in zip(keys, rows, strict=True):
        turn = pd.Series(own[allowed]).groupby(own[allowed], sort=False).cumcount()
        numbered.append(pd.Index(mixed(own[allowed], np.asarray(turn, np.int64))))
    partner = numbered[1].get_indexer(numbered[0])
    return rows[0][partner >= 0], rows[1][partner[partner >= 0]]


def are_ids(rows: pd.DataFrame, headed: bool) -> bool:
    """Whether a whole file bears out its ids. A code for an offence or a place recurs far more.

    Those that are `headed` as ids may start again each year, or with each station.
    """
    ids = rows[ID].to_numpy()
    # Choosing by id keeps all the rows of each one that is chosen.
    tried = np.flatnonzero((ids <= 2**53 * _ENOUGH_TO_TELL // len(ids)) & (ids != 0))
    if len(pd.unique(ids[tried])) >= 0.9 * len(tried):
        return bool(ids.any())
    some = Records.from_table(rows.iloc[tried])
    months = some.seconds.astype("datetime64[s]").astype("datetime64[M]").view(np.int64)
    events = len(pd.unique(mixed(some.ids, some.seconds, some.x, some.y)))
    if headed:
        return len(pd.unique(mixed(some.ids, months))) >= 0.5 * events
    return len(pd.unique(some.ids)) >= 0.9 * events


def repeated_incidents(table: pd.DataFrame, chosen: Bools, harm: Floats | None = None) -> Bools:
    """Which rows have the id, the time and the place of another row that stays.

    An incident counts once within the `chosen` rows together, and once within each other category.
    Its first row stays, or that of most `harm`. A row without a place yields to one that has one.
    """
    ids, repeats = ids_of(table), np.zeros(len(table), bool)
    rows = np.flatnonzero(among(ids, repeated(ids[ids != 0])))
    if harm is not None:
        rows = rows[np.argsort(-harm[rows], kind="stable")]
    records = Records.from_table(table.iloc[rows], "count")
    records, rows = records[records.counts > 0], rows[records.counts > 0]
    incident = mixed(records.ids, records.seconds, records.kinds * ~chosen[rows])
    again = pd.Index(mixed(incident, records.x, records.y)).duplicated()
    repeats[rows] = again | (~records.located & among(incident, incident[records.located]))
    return repeats


def cancel(records: Records, *, exactly: bool = False) -> tuple[Bools, Bools]:
    """The rows that are cancelled, and the withdrawals that found none to cancel.

    Each takes one row of its id and category: one at its own time and place if there is one, as
    there must be without an id, or if it is to match `exactly`.
    """
    unsettled, cancelled = records.counts == WITHDRAWAL, np.zeros(len(records), bool)
    offence = mixed(records.ids, records.kinds)
    standing = (records.counts > 0) & among(offence, offence[unsettled])
    timed = mixed(offence, records.seconds)
    for keys in (mixed(timed, records.x, records.y), timed, offence)[: 1 if exactly else None]:
        withdrawals, rows = paired((keys, keys), unsettled, standing & ~cancelled)
        unsettled[withdrawals], cancelled[rows] = False, True
        standing &= records.ids != 0
    return cancelled, unsettled


def note_withdrawn(table: pd.DataFrame, withdrawn: Records) -> None:
    """Keep the withdrawals and the rows that they cancelled on the table, for an update."""
    # As one string, since pandas copies `attrs` deeply at every step.
    columns = [getattr(withdrawn, field.name).tolist() for field in fields(withdrawn)]
    table.attrs[_KEY] = json.dumps(columns)


def withdrawn_from(table: pd.DataFrame) -> Records:
    """What `note_withdrawn` kept, if anything."""
    ids, seconds, x, y, kinds, counts = json.loads(table.attrs.get(_KEY, "null")) or [[]] * 6
    seconds, x, y, counts = np.array([seconds, x, y, counts], np.int64)
    return Records(np.array(ids, np.uint64), seconds, x, y, np.array(kinds, np.uint64), counts)
