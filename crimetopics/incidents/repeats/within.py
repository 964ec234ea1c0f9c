"""Find the rows of one table that repeat an incident, as rows for victims and charges do."""

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats
from crimetopics.incidents.layout import ID
from crimetopics.incidents.repeats.records import Records, among, ids_of, repeated
from crimetopics.incidents.values import mixed

_ENOUGH_TO_TELL = 20_000


def are_ids(rows: pd.DataFrame, headed: bool) -> bool:
    """Whether a whole file bears out its ids. A code for an offence or a place recurs far more.

    Those that are `headed` as ids may start again each year, or with each station.
    """
    ids = rows[ID].to_numpy()
    # Choosing by id keeps all the rows of each one that is chosen.
    tried = np.flatnonzero((ids <= 2**53 * _ENOUGH_TO_TELL // len(ids)) & (ids != 0))
    if len(pd.unique(ids[tried])) >= 0.9 * len(tried):
        return bool(ids.any())
    some = Records.of(rows.iloc[tried])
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
    records = Records.of(table.iloc[rows], "count")
    records, rows = records[records.counts > 0], rows[records.counts > 0]
    incident = mixed(records.ids, records.seconds, records.kinds * ~chosen[rows])
    again = pd.Index(mixed(incident, records.x, records.y)).duplicated()
    repeats[rows] = again | (~records.located & among(incident, incident[records.located]))
    return repeats
