"""Cancel a row for each withdrawal, which is a row with a count of -1."""

import json
from dataclasses import fields

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools
from crimetopics.incidents.repeats.records import Records, among, paired
from crimetopics.incidents.values import WITHDRAWAL, mixed

_KEY = "crimetopics_withdrawn"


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
