"""Turn rows of incidents into the arrays of the joint model, alike when fitting and labelling."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Bools, Ints
from crimetopics.counts.space_time import SpaceTimeCounts, dealt
from crimetopics.counts.study_area import Placed
from crimetopics.errors import InputError, some, suggestion
from crimetopics.incidents.aoristic import START, unknown_hours, week_spans
from crimetopics.incidents.categories import category_key
from crimetopics.incidents.conditions import column_named
from crimetopics.incidents.duplicates import Records
from crimetopics.incidents.events import has_times, resolution
from crimetopics.incidents.layout import END
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.timing import check_zone
from crimetopics.incidents.values import mixed
from crimetopics.io.archive import Stored
from crimetopics.sampling.joint.observations import WEEK, Observations
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.topics.narratives import Vocabulary

_LEAST_INCIDENTS, _MOST_INCIDENTS = 100, 10_000_000
BLANK = "(blank)"


@dataclass(frozen=True)
class Encoding:
    """What the columns of a model's φ, ψ and ω stand for.

    `heaps` has the hours of the day on whose stroke the file put incidents of unknown time, and is
    None if the model has no hours.
    """

    categories: list[str]
    heaps: list[int] | None
    vocabulary: Vocabulary

    def observe(
        self,
        table: pd.DataFrame,
        texts: "pd.Series[str] | None",
        provenance: Provenance,
        cell: Ints,
        adjacency: sparse.csr_array,
    ) -> Observations:
        """New rows, with reading's columns. What the model does not know is left out."""
        keys = {category_key(name): code for code, name in enumerate(self.categories)}
        keys |= {name: code for code, name in enumerate(self.categories)}
        names = table["category"].cat
        codes = [keys.get(name, keys.get(category_key(name), -1)) for name in names.categories]
        seen = Observations.from_arrays(
            cell,
            adjacency,
            category=np.array(codes, np.int64)[names.codes],
            hours=None if self.heaps is None else self._spans(table, provenance),
            terms=self.vocabulary.count(pd.Series("", table.index) if texts is None else texts),
        )
        return replace(seen, categories=len(self.categories))

    def _spans(self, table: pd.DataFrame, provenance: Provenance) -> tuple[Ints, Ints]:
        """A few new rows could not show a heap, so those of the fit decide."""
        undated = table["time"].isna().to_numpy()
        table = table.assign(**{START: table["time"].fillna(table["time"].max())})
        times = pd.DatetimeIndex(table[START])
        exact = table[END].isna().to_numpy() if END in table else True
        unknown = times.hour.isin(self.heaps or ()) & (times.minute < 2) & exact
        days_only = not has_times(times) and (times == times.normalize()).all()
        first, length = week_spans(table, unknown | (days_only & exact))
        coarse = days_only and resolution(times, provenance) is not None
        return first, np.where(undated | coarse, WEEK, length)

    def stored(self) -> Stored:
        """For a model's file."""
        return {
            "categories": self.categories,
            "heaps": self.heaps,
            "tokeniser": self.vocabulary.tokeniser.to_dict(),
            "terms": self.vocabulary.terms,
        }

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        """The inverse of `stored`."""
        vocabulary = Vocabulary(Tokeniser.from_dict(stored["tokeniser"]), stored["terms"])
        return cls(stored["categories"], stored["heaps"], vocabulary)


@dataclass(frozen=True)
class Encoded:
    """The incidents to fit, in an order that ignores the file's.

    Incident i is the row at position `source[i]` of the placed table, and has `term_counts[i]`.
    """

    encoding: Encoding
    seen: Observations
    source: Ints
    term_counts: sparse.csr_array

    @classmethod
    def from_placed(
        cls, placed: Placed, data: SpaceTimeCounts, texts: "pd.Series[str] | None"
    ) -> Self:
        """`texts` has one for each row that was given. Refuse incidents that can have no topics."""
        rows, table, periods = placed.rows, placed.rows.table, data.calendar.periods
        period = rows.times.to_period(data.calendar.unit.freq).asi8 - periods[0].ordinal
        located = np.diff(data.to_cells.indptr)[placed.place] > 0
        usable = rows.chosen & located & (period >= 0) & (period < len(periods))

        keys = [table["category"].cat.codes.to_numpy(np.int64), placed.place, rows.times.asi8]
        if texts is not None:
            given = rows.events.table
            texts = joined_texts(texts.iloc[given.index], incident_numbers(given))[table.index]
            keys.insert(0, pd.factorize(texts, sort=True)[0])
        order, counts = np.lexsort(keys), table["count"].to_numpy() * usable
        if not _LEAST_INCIDENTS <= (total := counts.sum()) <= _MOST_INCIDENTS:
            raise InputError(
                f"{rows.provenance.inputs} has {total:,} incidents to find topics in, and topics "
                f"need {_LEAST_INCIDENTS} to {_MOST_INCIDENTS:,}. Give other dates or categories."
            )
        source = np.repeat(order, counts[order])

        names = table["category"].iloc[source].cat.remove_unused_categories()
        categories = [name for name in names.cat.categories if name != BLANK]
        # Narratives that reading took for the categories count once, as words.
        if len(categories) < 2 or (texts is not None and texts.name == "category"):
            categories = []
        heaps = hours = None
        if data.details.hours is not None:
            unknown = unknown_hours(table)
            heaps = sorted(table[START][unknown].dt.hour.unique().tolist())
            first, length = week_spans(table, unknown)
            hours = first[source], length[source]
        vocabulary, terms = Vocabulary(), sparse.csr_array((len(source), 0))
        if texts is not None:
            vocabulary, terms = Vocabulary.from_texts(texts.iloc[source])
            if not vocabulary.terms:
                raise InputError(
                    f'the column "{texts.name}" of {rows.provenance.inputs} has no words that tell '
                    "incidents apart. Give --text-column the narratives, or leave it out."
                )

        seen = Observations.from_arrays(
            dealt(data.places, data.to_cells, placed.place[source]),
            data.cells.adjacency,
            period=period[source],
            periods=len(periods),
            category=np.asarray(names.cat.set_categories(categories).cat.codes, np.int64),
            hours=hours,
            terms=terms,
        )
        if not seen.views:
            check_zone(rows.provenance)
            raise InputError(
                f"the incidents of {rows.provenance.inputs} have one category, no times of day and "
                "no words. Topics need at least one of those to tell incidents apart: give several "
                "categories (see --category-column), an export with times, or --text-column. For "
                "one map of these incidents, use crimetopics forecast."
            )
        return cls(Encoding(categories, heaps, vocabulary), seen, source, terms)


def read_texts(incidents: pd.DataFrame, name: str, provenance: Provenance) -> "pd.Series[str]":
    """The narratives of a user's table, by position."""
    if (column := column_named(incidents, name, provenance)) is None:
        have = [*map(str, incidents)]
        raise InputError(
            f'{provenance.inputs} has no column "{name}" for --text-column. It has: '
            f"{some(have, 30)}. {suggestion(name, have, 'Name the one with the narratives.')}"
        )
    return column.astype("string").fillna("").reset_index(drop=True)


def incident_numbers(table: pd.DataFrame) -> Ints:
    """A number for each row, which the rows of one incident's victims or charges share."""
    records = Records.from_table(table, "count")
    alone: Bools = records.ids == 0
    keys = mixed(records.ids, records.seconds, records.x, records.y, np.arange(len(table)) * alone)
    return np.asarray(pd.factorize(keys)[0], np.int64)


def joined_texts(texts: "pd.Series[str]", incident: Ints) -> "pd.Series[str]":
    """Each row's text, with those of its incident's other rows."""
    shared = np.bincount(incident)[incident] > 1
    whole = texts[shared].groupby(incident[shared]).agg(lambda own: "\n".join(sorted({*own})))
    joined = texts.copy()
    joined[shared] = whole[incident[shared]].to_numpy()
    return joined
