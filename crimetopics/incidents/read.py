"""Read police files into one checked table."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents.columns.sample import heading_key
from crimetopics.incidents.conditions import Condition, as_conditions, keep_matching
from crimetopics.incidents.duplicates import note_withdrawn
from crimetopics.incidents.filters import (
    as_points,
    drop,
    keep_located,
    unlocated_rows,
    without_points,
)
from crimetopics.incidents.inputs import Input, gather, name_of
from crimetopics.incidents.layout import COUNT, Layout
from crimetopics.incidents.parsing.clocks import DAY, as_zones
from crimetopics.incidents.parsing.coordinates import as_crs
from crimetopics.incidents.parsing.times import check_date_format
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.values import as_span
from crimetopics.options import with_keywords
from crimetopics.settings.incidents import ReadSettings
from crimetopics.warning_codes import Code

_ROLES = ("time", "x", "y", "category", "count", "id")
_UNREADABLE = ("malformed_row", "invalid_date", "invalid_count", "invalid_location")


@with_keywords()
def read_incidents(inputs: Input | Iterable[Input], *, settings: ReadSettings) -> pd.DataFrame:
    """Read incidents from files, folders, zips, wildcards, DataFrames or GeoDataFrames.

    Files may be CSV, TSV, Excel, Parquet, GeoPackage, GeoJSON, shapefiles or JSON records.

    The table has `time` (wall-clock; a month is its first midnight), `longitude`, `latitude` and
    `category`, and as text the files' other columns: all, none, or those that `keep_columns` names.
    Where rows are totals it also has `incident_count`, and where they have ids, `incident_key`.
    Rows for an incident's victims or charges all stay, and a forecast counts the incident once.
    A row with a count of -1 is dropped, with the row that it withdraws.

    `since` and `until` are years, months or days such as "2024-03", both inclusive. `boundary` is a
    GIS file or a GeoDataFrame; rows outside it are dropped, and it becomes the study area of a
    forecast. Rows within about a metre of one of `exclude_points`, each a (longitude, latitude),
    are dropped too. So are those that fail `where`: conditions such as "Arrest=true" or
    "District!=12". A row needs one of a column's wanted values, and none of its unwanted. A fit
    never takes one of `keep_points` for a placeholder, such as a geocoder's default point.

    Columns are found by their headings and values; the `*_column` arguments override the choice,
    and "none" for `id_column` or `count_column` counts every row as one incident.
    `crs`, such as "EPSG:27700", is needed for a grid that the file does not name, and `date_format`
    (strptime) where the dates are ambiguous or unusual.

    Times that are marked as UTC become local by the zone of the coordinates, unless their daily
    cycle shows that they are local already. `time_zone`, such as "America/Chicago" or "as-written",
    settles it. If some incidents are known only to an interval or a day, `time` is the start and
    `time_end` the end, which is NaT for the rest.

    `table.attrs["crimetopics"]` holds the `columns` that were chosen, the `rows` that were read and
    those `dropped`, by reason.
    """
    return read_rows(inputs, settings)


def read_rows(
    inputs: Input | Iterable[Input], settings: ReadSettings, *, unlocated: bool = False
) -> pd.DataFrame:
    """As `read_incidents`. The `unlocated` rows may stay, though they still count as dropped."""
    given = _as_list(inputs)
    provenance = Provenance(rows=0, inputs=name_of(given))
    layout, first, last, conditions, excluded = _parse(settings, provenance)
    rows, withdrawn = gather(given, layout, provenance)
    rows = drop(rows, rows["time"].isna().to_numpy(), "invalid_date", provenance)
    rows = _keep_between(rows, first, last, provenance)
    days = pd.unique(rows["time"].to_numpy("datetime64[s]").view(np.int64) // DAY)
    months = days.astype("datetime64[D]").astype("datetime64[M]")
    provenance.months = np.unique(months).astype(str).tolist()
    rows = keep_matching(rows, conditions, provenance)
    if COUNT in rows:
        rows = drop(rows, rows[COUNT].to_numpy() < 0, "invalid_count", provenance)
        if rows.empty:
            raise InputError(
                f"{provenance.inputs} has no whole number of 0 or more in "
                f'"{provenance.columns["count"]}". Give --count-column the totals, or none.'
            )
    located = without_points(keep_located(rows, provenance), excluded, provenance)
    rows = pd.concat([located, unlocated_rows(rows)]).sort_index() if unlocated else located
    rows = rows.reset_index(drop=True)

    if unreadable := {why: n for why, n in provenance.dropped.items() if why in _UNREADABLE}:
        counts = ", ".join(f"{n:,} {why.replace('_', ' ')}" for why, n in unreadable.items())
        message = f"some rows of {provenance.inputs} could not be read: {counts}."
        shared = "some rows could not be read, and are left out."
        warn(Notice(Code.UNREADABLE_ROWS, message, shared), provenance.warnings)
    names = rows["category"].cat
    unused = np.bincount(names.codes, minlength=len(names.categories)) == 0
    if unused.any():
        rows["category"] = names.remove_categories(names.categories[unused])
    provenance.attach(rows)
    if withdrawn is not None:
        note_withdrawn(rows, withdrawn)
    return rows


def check_reading(settings: ReadSettings) -> None:
    """Refuse settings with which no incidents could be read."""
    _parse(settings, Provenance(rows=0, inputs=""))


class _Parsed(NamedTuple):
    layout: Layout
    first: pd.Period | None
    last: pd.Period | None
    conditions: list[Condition]
    excluded: Floats


def _parse(settings: ReadSettings, provenance: Provenance) -> _Parsed:
    """The settings as reading needs them. They and the boundary are noted in `provenance`."""
    first = None if settings.since is None else as_span("since", settings.since)
    last = None if settings.until is None else as_span("until", settings.until)
    if first is not None and last is not None and first.start_time > last.end_time:
        raise InputError(f"since ({first}) is after until ({last}). Swap them.")
    check_date_format(settings.date_format)
    excluded = as_points(settings.exclude_points)
    named = {role: getattr(settings, f"{role}_column") for role in _ROLES}
    headings = {role: str(heading) for role, heading in named.items() if heading is not None}
    grid = None if settings.crs is None else as_crs(settings.crs)
    conditions = as_conditions(settings.where)
    required = {condition.column: "--where" for condition in conditions}
    if settings.address_column is not None:
        required[settings.address_column] = "--address-column"
    kept = _keys_to_keep(settings.keep_columns, required)
    without = frozenset(
        role for role in ("count", "id") if headings.get(role, "").lower() == "none"
    )
    wanted = {role: heading for role, heading in headings.items() if role not in without}
    zones = as_zones(settings.time_zone)
    layout = Layout(wanted, grid, settings.date_format, *zones, kept, required, without)

    recorded = settings.to_summary(
        **{f"{role}_column": heading for role, heading in headings.items()},
        where=[str(condition) for condition in conditions],
        exclude_points=excluded.tolist(),
        keep_points=as_points(settings.keep_points).tolist(),
        crs=grid and grid.srs,
        time_zone=settings.time_zone and str(settings.time_zone),
    )
    provenance.reading = {name: value for name, value in recorded.items() if value}
    if settings.boundary is not None:
        provenance.set_boundary(settings.boundary)
    return _Parsed(layout, first, last, conditions, excluded)


def _as_list(inputs: Input | Iterable[Input]) -> list[Input]:
    single = isinstance(inputs, str | os.PathLike | pd.DataFrame) or not isinstance(
        inputs, Iterable
    )
    given: list[object] = [inputs] if single else list(inputs)  # type: ignore[arg-type]
    if not given:
        raise InputError("no input was given. Name a file, a folder or a zip.")
    usable = [each for each in given if isinstance(each, str | os.PathLike | pd.DataFrame)]
    if len(usable) < len(given):
        raise InputError(
            f"the input is a {type(inputs).__name__} that cannot be read. Give paths or DataFrames."
        )
    return usable


def _keys_to_keep(keep: bool | Iterable[str], required: Iterable[str]) -> bool | frozenset[str]:
    if isinstance(keep, Iterable):
        required = [*required, *([keep] if isinstance(keep, str) else keep)]
    elif keep:
        return True
    return frozenset(heading_key(str(heading)) for heading in required)


def _keep_between(
    rows: pd.DataFrame, first: pd.Period | None, last: pd.Period | None, provenance: Provenance
) -> pd.DataFrame:
    times = rows["time"]
    if first is not None:
        provenance.since = str(first)
        rows = drop(rows, (rows["time"] < first.start_time).to_numpy(), "before_since", provenance)
    if last is not None:
        provenance.until = str(last)
        rows = drop(rows, (rows["time"] > last.end_time).to_numpy(), "after_until", provenance)
    if times.empty:
        raise InputError(
            f"{provenance.inputs} has no date from 1970 to today. Check --date-format."
        )
    if rows.empty:
        form = "%Y-%m" if times.dt.is_month_start.all() else "%Y-%m-%d"
        raise InputError(
            f"{provenance.inputs} has no rows from {first or 'its start'} to {last or 'its end'}. "
            f"It covers {times.min():{form}} to {times.max():{form}}: change --since, --until or "
            "--start."
        )
    return rows
