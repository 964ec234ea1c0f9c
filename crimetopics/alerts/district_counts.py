"""The meeting's figures: each district's incidents lately and this year, against the usual."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from crimetopics.analysis.watched import WatchedIncidents
from crimetopics.arrays import Bools, Floats, Ints

WHOLE_AREA, ALL = "Whole area", "All"
# The year to date is compared with the same dates of up to so many earlier years.
_YEARS = 3
# The usual count needs a past that is at least this share as long as what it is compared with.
_LEAST_PAST = 0.9


def district_counts(
    watched: WatchedIncidents, district: Ints, names: Sequence[str]
) -> pd.DataFrame:
    """`observed` and `usual` by `district`, `category` and `span`, each with a total first.

    `district` has each incident's place among the `names`, or -1.
    """
    categories = watched.table["category"].astype("category").cat
    families = [watched.families.get(name, "") for name in categories.categories]
    kinds = sorted({*watched.families.values()})
    kind = pd.Index(kinds).get_indexer(pd.Index(families))[categories.codes]
    index = pd.MultiIndex.from_product(
        [[WHOLE_AREA, *names], [ALL, *kinds]], names=["district", "category"]
    )

    def summed(weights: Bools | Floats) -> Floats:
        sums = np.zeros((len(names) + 1, len(kinds) + 1))
        np.add.at(sums, (district + 1, kind + 1), weights)
        sums[0] = sums.sum(axis=0)
        sums[:, 0] = sums.sum(axis=1)
        return sums.ravel()

    tables = []
    for span, window, past in _spans(watched):
        now, then = watched.covered(np.arange(window)), watched.covered(past)
        usual = summed(np.isin(watched.age, past) * now / then.clip(1e-9))
        known = then.max(initial=0) >= _LEAST_PAST * now.max(initial=1)
        start, end = watched.dates(window)
        columns = {"span": span, "start": start, "end": end}
        counts = {
            "observed": summed(watched.age < window).astype(int),
            "usual": usual if known else np.nan,
        }
        tables.append(pd.DataFrame(columns | counts, index))
    table = pd.concat(tables).reset_index()
    return table[(table["category"] == ALL) | (len(kinds) > 1)].reset_index(drop=True)


def _spans(watched: WatchedIncidents) -> Iterator[tuple[str, int, Ints]]:
    """Each span's name, its number of last periods, and the ages of those that give its usual."""
    periods, lengths, unit = watched.periods, watched.lengths, watched.unit.name
    ages = np.arange(len(periods))
    for window in lengths.whole_weeks[0], lengths.whole_weeks[-1]:
        if window <= len(periods):
            name = f"last {window} {unit}s" if window > 1 else f"last {unit}"
            yield name, window, ages[window : window + lengths.usual]
    ends = periods.end_time
    back, dates = ends[0].year - ends.year, 100 * ends.month + ends.day
    # February ends on either of two days.
    earlier = (back > 0) & (back <= _YEARS) & (dates <= dates[0] + (unit == "month"))
    # A year of which the record has only some of these dates would bring its season with it.
    whole = (back < back[-1]) | (periods[-1].start_time.day_of_year <= 7)
    yield "year to date", int((back == 0).sum()), ages[earlier & whole]
