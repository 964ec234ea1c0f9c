"""Join a later table to the events that a model holds. Its copy of an incident replaces theirs."""

from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from crimetopics.arrays import Bools
from crimetopics.counts.reconstruction import APPROXIMATE, reconstruct_events
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.incidents.categories import category_key, weights_of
from crimetopics.incidents.events import Events
from crimetopics.incidents.filters import as_points, at_points, drop, keep_located
from crimetopics.incidents.layout import ID
from crimetopics.incidents.overlaps import replaced_rows
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.selection import RowFilter, Rows

# A table that has this share of a month's rows again is a new edition of that month, if there are
# so many. So is one with as many rows, if both together would make so many usual months.
_AGAIN, _ENOUGH, _TOO_MANY = 0.8, 20, 1.5
# In degrees, about a kilometre: an edition speaks only for the area near its rows.
_NEAR = 0.01
_NAMES, _BY_DAY = ["category", "street", "area"], ["time", "category"]


def updated_rows(
    data: SpaceTimeCounts,
    incidents: pd.DataFrame,
    categories: list[str],
    weights: dict[str, float] | None,
) -> Rows:
    """The model's events and the table's together, chosen and spelt as the model's were."""
    held, unit = data.record or reconstruct_events(data), data.calendar.unit
    earlier = held.provenance
    selection = RowFilter(categories or None, unit.shift, weights, earlier.reading, earlier.dated)
    later = Events.from_table(selection.screened(incidents), None)
    if (where := later.provenance.reading.get("where")) != earlier.reading.get("where"):
        raise InputError(
            f"the incidents were read with --where {' and '.join(where or ())}, unlike the "
            "model's. An update counts the same kind as before: leave it out, or forecast afresh."
        )
    # A row that was revised so that it fails the run's conditions still replaces its old copy.
    later = unscreened = _spelt_as(held, later)
    if where and "where" not in Provenance.from_table(incidents).reading:
        rest = replace(selection, reading=earlier.reading | {"where": []})
        unscreened = _spelt_as(held, Events.from_table(rest.screened(incidents), None))
    events = _joined(held, later, _replaced(held, unscreened, incidents, unit.freq))
    selection.check_names(later, strictly=False)
    if len(events.table) == len(held.table) and _digest(events.table) == _digest(held.table):
        raise InputError(
            f"{later.provenance.inputs} has no incident that the model lacks, and none after "
            f"{data.calendar.last_day:%Y-%m-%d}, where the model's data ends. Give later ones."
        )
    names = sorted(map(str, events.table["category"][events.table["count"] > 0].unique()))
    chosen = sorted({*selection.among(names), *(data.by_category.keys() & names)})
    harms = None if weights is None else weights_of(chosen, weights)
    return Rows.from_events(events, chosen, unit.shift, harms)


def _spelt_as(held: Events, later: Events) -> Events:
    spellings = {category_key(name): name for name in held.table["category"].cat.categories}

    def spelt(table: pd.DataFrame) -> pd.DataFrame:
        names = table["category"].map(lambda name: spellings.get(category_key(name), name))
        return table.assign(category=names.astype("category"))

    return replace(later, table=spelt(later.table), unlocated=spelt(later.unlocated))


def _joined(held: Events, later: Events, gone: Bools) -> Events:
    provenance = deepcopy(held.provenance).followed_by(later.provenance)
    if later.table["time"].max() < held.table["time"].max():
        provenance.until, later = held.provenance.until, replace(later, closed=held.closed)
    kept = drop(held.table, gone, "repeated_row", provenance)
    points = as_points(later.provenance.reading.get("exclude_points", ()))
    excluded = at_points(kept["longitude"].to_numpy(), kept["latitude"].to_numpy(), points)
    kept = drop(kept, excluded, "excluded_point", provenance)
    later = _within(later, provenance)
    table = _stacked([kept, later.table])
    return Events(table, _still_unlocated(held, later, table), provenance, later.closed)


def _within(later: Events, provenance: Provenance) -> Events:
    """Those in the run's boundary and dates."""
    table, unlocated = keep_located(later.table, provenance), later.unlocated
    unlocated = unlocated.assign(count=unlocated["count"] * len(table) / len(later.table))
    if provenance.since is not None:
        start = pd.Period(provenance.since).start_time
        table = drop(table, (table["time"] < start).to_numpy(), "before_since", provenance)
        unlocated = unlocated[unlocated["time"] >= start]
    return replace(later, table=table, unlocated=unlocated)


def _replaced(held: Events, later: Events, as_read: pd.DataFrame, freq: str) -> Bools:
    old, new = held.table, later.table
    vague = old[APPROXIMATE].to_numpy() if APPROXIMATE in old else np.zeros(len(old), bool)
    headings = held.provenance.columns.get("id"), later.provenance.columns.get("id")
    gone = np.zeros(len(old), bool)
    if not vague.all():
        gone[~vague] = replaced_rows(old[~vague], new, as_read=as_read, id_headings=headings)
    if vague.any():
        gone[vague] = _in_the_same_period(old[vague], new, freq)
    return gone | _dropped_from_an_edition(old, new, gone, vague)


def _in_the_same_period(old: pd.DataFrame, new: pd.DataFrame, freq: str) -> Bools:
    """Which rows, whose times and categories are only approximate, a table has again."""
    new = new[new["time"] <= old["time"].max()]
    keys = []
    for table in old, new:
        key = (
            table[["longitude", "latitude"]]
            .round(6)
            .assign(period=table["time"].dt.to_period(freq))
        )
        keys.append(pd.MultiIndex.from_frame(key.assign(turn=key.groupby(list(key)).cumcount())))
    # Late reports come from the same addresses too, but cannot be most of a period's rows.
    again = pd.Series(keys[0].isin(keys[1]), keys[0].get_level_values("period"))
    return np.asarray(again & (again.groupby(level=0).transform("mean") >= 1 / 3))


def _dropped_from_an_edition(
    old: pd.DataFrame, new: pd.DataFrame, matched: Bools, vague: Bools
) -> Bools:
    """The rows that a new edition of their month lacks: those deleted, or revised without an id."""
    days = new["time"].min().normalize(), new["time"].max()
    scope = old["time"].between(*days) & (old["category"].isin(new["category"].unique()) | vague)
    doubtful = np.flatnonzero(scope & ~matched)
    tree = KDTree(new[["longitude", "latitude"]].drop_duplicates())
    far = np.isinf(tree.query(old.iloc[doubtful][["longitude", "latitude"]], 1, 0, 2, _NEAR)[0])
    scope.iloc[doubtful[far]] = False

    if not scope.any():
        return np.asarray(scope)
    months, later = (table["time"].dt.to_period("M") for table in (old, new))
    had, again = (pd.Series(one).groupby(months.array).sum() for one in (scope.array, matched))
    has = later.value_counts().reindex(had.index, fill_value=0)
    doubled = (has >= _AGAIN * had) & (
        has + had - again > _TOO_MANY * months.value_counts().median()
    )
    editions = had.index[(had >= _ENOUGH) & ((again >= _AGAIN * had) | doubled)]
    return np.asarray(scope & months.isin(editions))


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table, with the columns of any."""
    blanks: dict[str, Any] = {ID: np.uint64(0), APPROXIMATE: False}
    blanks = {name: blank for name, blank in blanks.items() if any(name in one for one in tables)}
    filled = [one.assign(**{n: b for n, b in blanks.items() if n not in one}) for one in tables]
    table = pd.concat([one for one in filled if len(one)], ignore_index=True)
    for name in table.columns.intersection(_NAMES):
        names = table[name].astype("category").cat.remove_unused_categories()
        table[name] = names.cat.reorder_categories(sorted(names.cat.categories))
    return table


def _still_unlocated(held: Events, later: Events, table: pd.DataFrame) -> pd.DataFrame:
    """What the fuller of the two had by day and category, less what now has a place."""
    if held.unlocated.empty:
        return later.unlocated

    def tally(rows: pd.DataFrame) -> "pd.Series[float]":
        rows = rows.loc[rows["time"].dt.normalize().isin(days), [*_BY_DAY, "count"]]
        keys = [rows["time"].dt.normalize().dt.as_unit("s"), rows["category"]]
        sums: pd.DataFrame = rows["count"].groupby(keys, observed=True).sum().reset_index()
        return sums.astype({"category": str, "count": float}).groupby(_BY_DAY)["count"].sum()

    days = pd.concat([held.unlocated["time"], later.unlocated["time"]]).unique()
    keys = tally(held.unlocated).index.union(tally(later.unlocated).index)
    old, old_lost, new, new_lost, placed = (
        tally(rows).reindex(keys, fill_value=0)
        for rows in (held.table, held.unlocated, later.table, later.unlocated, table)
    )
    lost = np.maximum(np.maximum(old + old_lost, new + new_lost) - placed, new_lost)
    return pd.DataFrame({"count": lost[lost > 0]}).reset_index().astype({"category": "category"})


def _digest(table: pd.DataFrame) -> int:
    """A number for the incidents, whatever their order."""
    told = table[["longitude", "latitude", "category", "count"]]
    told = told.assign(time=table["time"].to_numpy("datetime64[s]"))
    return int(pd.util.hash_pandas_object(told, index=False).sum())
