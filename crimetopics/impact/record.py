"""The incidents on either side of a start, by day and place, and what the record lacks.

Whatever is judged from many rows, such as the outline, repeats and gaps, is judged for the time
before the start from that time's rows alone. So no later row can change what is fitted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy import sparse
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.coverage.gaps import CATEGORY
from crimetopics.counts.study_area import place_rows
from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, distinct_rows, project
from crimetopics.incidents.events import resolution
from crimetopics.incidents.periods import Frequency, eve
from crimetopics.incidents.placeholders import at_placeholders
from crimetopics.incidents.selection import Rows
from crimetopics.summaries.shared import Placeholder

LEAST_DAYS = 120
# Of the categories that are not measured, the largest are kept apart and the rest are pooled.
_OTHER_CATEGORIES = 5


@dataclass(frozen=True)
class Silence:
    """The `steps` in which a district reported nothing, and which of some places are `inside`."""

    steps: Bools
    places: KDTree
    inside: Bools

    def holds(self, points: Floats) -> Bools:
        """Which of points[n, 2] lie in the district."""
        return np.asarray(self.inside[self.places.query(points)[1]])


@dataclass(frozen=True)
class Record:
    """Counts[step, place]. A step is a day, or the week or month that the rows merely name.

    Attributes:
        origin: The first step that does not lie wholly before the start.
        days: How many of the chosen days each step has in the record.
        target: The chosen incidents.
        harm: The sum of their weights, if they have any.
        others: The incidents of other categories and hours, in a few groups.
        late_placeholders: The places that only the later rows show to be placeholders.
        outline: The study area, as the time before the start gives it.
        coverage: The account of the whole record.
    """

    steps: pd.PeriodIndex
    origin: int
    days: Floats
    places: Floats
    target: sparse.csr_array
    harm: sparse.csr_array | None
    others: list[sparse.csr_array]
    silences: list[Silence]
    late_placeholders: Bools
    outline: shapely.Geometry
    crs: CRS
    coverage: Coverage

    @classmethod
    def from_rows(cls, rows: Rows, start: pd.Timestamp, known: Sequence[Placeholder] = ()) -> Self:
        """Refuse a start that leaves too little before it, or nothing after it.

        The rows have already lost those at the placeholders that are `known` from a run.
        """
        coarse = resolution(rows.times, rows.provenance)
        first_day = rows.times[0].day_name() if coarse == "week" else None
        unit = Frequency.from_settings(coarse or "month", first_day, **rows.shift.describe())
        freq = unit.freq if coarse else "D"
        opening = start.to_period(freq)
        _check_within(rows, start, rows.times.min(), rows.times.max().to_period(freq).end_time)
        earliest = rows.times[rows.chosen].min().to_period(freq).start_time
        _check_history(rows, start, max((opening.start_time - earliest).days, 0))

        before = Coverage(place_rows(rows.until(eve(opening)), None), unit, forecasting=False)
        after = Coverage(place_rows(rows, None, like=before.placed), unit, forecasting=False)
        _check_within(rows, start, before.days.dates[0], after.days.dates[-1])
        steps = pd.period_range(before.days.dates[0], after.days.dates[-1], freq=freq)
        origin = opening.ordinal - steps[0].ordinal
        dates = pd.date_range(steps[0].start_time, steps[-1].end_time)
        step, early = dates.to_period(freq).asi8 - steps[0].ordinal, dates < opening.start_time
        reported = np.append(_reported(before, dates[early]), _reported(after, dates[~early]))
        _check_history(rows, start, round(reported[early].sum() * 7 / len(rows.shift.days)))

        earlier, later = before.placed.rows, after.placed.rows
        kept = (later.times >= opening.start_time) & ~at_placeholders(
            later.table, earlier.placeholders.points
        )
        table = pd.concat([_tagged(earlier), _tagged(later)[kept]], ignore_index=True)
        degrees, place = distinct_rows(table[["longitude", "latitude"]].to_numpy())
        places = project(degrees, DEGREES, before.placed.crs)
        at = pd.DatetimeIndex(table["time"]).to_period(freq).asi8 - steps[0].ordinal

        def count(sizes: Floats) -> sparse.csr_array:
            which = np.flatnonzero(sizes)
            entries = sizes[which], (at[which], place[which])
            return sparse.csr_array(entries, shape=(len(steps), len(places)))

        sizes, chosen = table["count"].to_numpy(float), table["chosen"].to_numpy()
        harm = table["category"].map(rows.weights or {}).to_numpy(float, na_value=0)
        group = _groups(table, at < origin)
        known_others = (at < origin) & ~chosen
        silences = [
            Silence(
                np.bincount(step, gap.holds(dates) & side) > 0,
                KDTree(coverage.placed.places),
                np.isin(range(len(coverage.placed.places)), gap.places),
            )
            for coverage, side in ((before, early), (after, ~early))
            for gap in coverage.gaps
            if gap.places is not None and gap.holds(dates)[side].any()
        ]
        return cls(
            steps,
            origin,
            np.bincount(step, reported).astype(float),
            places,
            count(sizes * chosen),
            count(sizes * chosen * harm) if rows.weights else None,
            [count(sizes * ~chosen * (group == one)) for one in np.unique(group[known_others])],
            silences,
            at_placeholders(
                pd.DataFrame(degrees, columns=["longitude", "latitude"]),
                [*later.placeholders.points, *known],
            ),
            before.placed.outline,
            before.placed.crs,
            after,
        )

    @property
    def step_days(self) -> float:
        """How many days a step has, on average."""
        return ((self.steps[-1] + 1).start_time - self.steps[0].start_time).days / len(self.steps)

    def fully_reported(self, first: int) -> Bools:
        """The places whose record has no gap of their own from this step on."""
        silent = [one.holds(self.places) for one in self.silences if one.steps[first:].any()]
        return ~np.asarray(np.any([self.late_placeholders, *silent], axis=0))

    def steps_at(self, start: pd.Timestamp) -> tuple[int, int]:
        """The first step that is not wholly before a start, and the first that is wholly after."""
        step = start.to_period(self.steps.freqstr)
        origin = step.ordinal - self.steps[0].ordinal
        return origin, origin + (step.start_time < start)


def _reported(coverage: Coverage, dates: pd.DatetimeIndex) -> Floats:
    """The share of each day's chosen incidents that the record has, where districts report."""
    day = coverage.days.locate(dates).clip(0, len(coverage.days) - 1)
    shares = coverage.open_days(dates) * coverage.reported[day]
    for gap in coverage.gaps:
        shares *= 1 - (gap.cause == CATEGORY) * gap.share * gap.holds(dates)
    return np.asarray(shares)


def _tagged(rows: Rows) -> pd.DataFrame:
    columns = ["time", "longitude", "latitude", "category", "count"]
    return rows.table[columns].assign(chosen=rows.chosen, in_category=rows.in_category)


def _groups(table: pd.DataFrame, early: Bools) -> Ints:
    """A number for each of the largest other categories, for the rest, and for other hours."""
    others = table[early & ~table["in_category"]]
    sizes = others.groupby("category", observed=True)["count"].sum().rename(str).sort_index()
    largest = sizes.nlargest(_OTHER_CATEGORIES).index
    codes, names = pd.factorize(table["category"])
    return np.where(table["in_category"], -2, largest.get_indexer(pd.Index(names))[codes])


def _check_within(rows: Rows, start: pd.Timestamp, first: pd.Timestamp, last: pd.Timestamp) -> None:
    if not first <= start <= last:
        raise InputError(
            f"the start, {start:%Y-%m-%d}, lies outside the data: {rows.provenance.inputs} runs "
            f"from {first:%Y-%m-%d} to {last:%Y-%m-%d}. Give incidents from both before and after "
            "it, and check --start, --since and --until."
        )


def _check_history(rows: Rows, start: pd.Timestamp, days: int) -> None:
    if days < LEAST_DAYS:
        raise InputError(
            f"the history is too short: {rows.provenance.inputs} has {days} days before the start, "
            f"{start:%Y-%m-%d}, and it takes {LEAST_DAYS} to say what to expect. Give earlier "
            "incidents too, two years or more if you have them."
        )
