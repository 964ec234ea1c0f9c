"""Each topic's name, where it exceeds crime as a whole, its places, trend and typical incidents."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from string import capwords
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.spatial import KDTree

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.cells.base import Cells
from crimetopics.cells.streets import StreetNetwork
from crimetopics.descriptions import phrases
from crimetopics.descriptions.evidence import Evidence, are_associated
from crimetopics.descriptions.fitted import FittedTopics
from crimetopics.descriptions.phrases import MARKED, Phrase
from crimetopics.geometry import DEGREES, project
from crimetopics.hotspots.profiles import RecordedIncidents
from crimetopics.incidents.aoristic import START
from crimetopics.incidents.street_names import street_of
from crimetopics.sampling.joint.observations import Profiles
from crimetopics.sampling.joint.recurrence import STABLE
from crimetopics.summaries.topics import DescribedTopic, TopicPlace

_MOST_PLACES, _MOST_TYPICAL = 5, 3
# A named place reaches so many metres from its middle.
_REACH = 250
# A topic is named for one or two places that have this share of it, and is said to have places of
# its own only if so much of it lies where it exceeds crime as a whole.
_FEW_PLACES, _LEAST_IN_EXCESS = 0.25, 0.05
# Categories or places so many times as common as usual are what a topic is made of.
_DEFINING = 2.5
# A category or a term is named only if so many of the topic's incidents have it.
_LEAST_NAMED = 10


@dataclass(frozen=True)
class Descriptions:
    """All that a report says of some topics.

    Attributes:
        rows: For a summary.
        excess: [K, D]: each map over that of all incidents, where it is truly higher, or else NaN.
        nameable: [K, V]: the terms that are common in a topic, widespread and not written as names.
        intervals: The 90% intervals [2, M, K] of the shares of the `periods`, NaN for missing ones.
        typical: A few incidents of each `topic`: the position of each one's `row` in the user's
            table, and its `time`, `category`, `street` and `text`.
    """

    rows: list[DescribedTopic]
    profiles: Profiles
    cells: Cells
    excess: Floats
    categories: list[str]
    vocabulary: list[str]
    nameable: Bools
    periods: list[str]
    intervals: Floats
    typical: pd.DataFrame

    @classmethod
    def from_fit(
        cls, fit: FittedTopics, evidence: Evidence, texts: "pd.Series[str] | None" = None
    ) -> Self:
        """`texts` has the narrative of each row of the user's table."""
        calendar = evidence.data.calendar
        nameable = np.zeros(fit.profiles.terms.shape, bool)
        if evidence.terms is not None and texts is not None:
            ordinary = phrases.ordinary_words(evidence.vocabulary, texts) & evidence.widespread()
            nameable = ordinary & (fit.memberships.T @ (evidence.terms > 0) >= _LEAST_NAMED)
        topics = [_Topic(number, fit, evidence, own) for number, own in enumerate(nameable)]
        rows, known = [topic.row() for topic in topics], np.where(calendar.observed, 1, np.nan)
        typical = pd.concat([topic.typical() for topic in topics], ignore_index=True)
        typical["text"] = None if texts is None else texts.iloc[typical["row"]].to_numpy()
        return cls(
            named(rows),
            replace(fit.profiles, proportions=fit.profiles.proportions * known[:, None]),
            evidence.data.cells,
            np.array([topic.excess for topic in topics]),
            evidence.categories,
            evidence.vocabulary,
            nameable,
            [*calendar.labels],
            np.quantile(fit.draws.astype(float), [0.05, 0.95], axis=0) * known[:, None],
            typical,
        )


def named(rows: list[DescribedTopic]) -> list[DescribedTopic]:
    """The rows, each with a distinct `name` made of its what, when and where."""
    seen, result = Counter[str](), list[DescribedTopic]()
    for row in rows:
        name = ", ".join(filter(None, (row["what"], row["when"], row["where"])))
        seen[name] += 1
        name = name[:1].upper() + name[1:] + f" ({seen[name]})" * (seen[name] > 1)
        result.append({**row, "name": name})
    return result


@dataclass(frozen=True)
class _Topic:
    """The topic of this `number`, from 0, held against the evidence."""

    number: int
    fit: FittedTopics
    evidence: Evidence
    nameable: Bools

    def row(self) -> DescribedTopic:
        stability, places = self.fit.stability, self._places()
        where = compass = self._compass()
        special = [one for one in places[:2] if one["excess"] >= _DEFINING or one["share"] > 0.5]
        for first in special[:1], special:
            if sum(place["share"] for place in first) >= _FEW_PLACES:
                streets = [re.split(r", | \(| / ", place["name"] or "")[0] for place in first]
                streets = [capwords(one) if one.isupper() else one for one in streets]
                sites = "often at one site" if len(first) == 1 else "often at two sites"
                where = f"around {' and '.join(dict.fromkeys(streets))}" if all(streets) else sites
                break
        return {
            "topic": self.number + 1,
            "name": "",
            "share": float(self.fit.profiles.shares[self.number]),
            "stability": None if stability is None else float(stability[self.number]),
            "stable": self._is_stable,
            "what": self._what(),
            "when": self._when and self._when.text if self._is_timed else None,
            "where": where,
            "compass": compass,
            "share_in_excess": float(self._in_excess.sum()),
            "places": places,
            "trend": self.fit.trend(self.number, self.evidence),
        }

    @cached_property
    def excess(self) -> Floats:
        own, usual = self._against(self.fit.profiles.maps)
        supported = self._enriched_by_kind | self._enriched_by_time | self._enriched_by_period()
        # A ratio means nothing where there is next to no crime.
        sizes = self.evidence.data.cells.size
        found = supported & (own >= MARKED * usual) & (own >= sizes / sizes.sum() / 2)
        return np.where(found & (own[found].sum() >= _LEAST_IN_EXCESS), own / usual, np.nan)

    def typical(self) -> pd.DataFrame:
        """Its surest incidents among those that fit its name, each at a place of its own."""
        evidence, rows = self.evidence, self.evidence.placed.rows
        fits = self.fit.memberships[:, self.number].round(2) + self._kind
        fits = fits + self._in_window * self._is_timed + (self._in_excess[evidence.cell] > 0)
        fits[self.fit.memberships.argmax(axis=1) != self.number] = 0
        latest = np.lexsort((-evidence.period, -fits))[: np.count_nonzero(fits)]
        chosen = latest[~pd.Series(evidence.cell[latest]).duplicated().to_numpy()][:_MOST_TYPICAL]
        table = rows.table.iloc[evidence.source[chosen]].reindex(
            columns=[START, "category", "street"]
        )
        streets = table["street"].astype(object).map(street_of, na_action="ignore")
        table = table.assign(street=streets, topic=self.number + 1).rename(columns={START: "time"})
        return table.reset_index(names="row")

    @property
    def _is_stable(self) -> bool:
        return self.fit.stability is None or bool(self.fit.stability[self.number] >= STABLE)

    def _against(self, by_topic: Floats) -> tuple[Floats, Floats]:
        """Its own shares of something, and those of all topics together."""
        return by_topic[self.number], np.einsum("k,kj->j", self.fit.profiles.shares, by_topic)

    @cached_property
    def _categories(self) -> Phrase | None:
        usual = self._against(self.fit.profiles.categories)[1]
        second = 0.7 if self.nameable.any() else 1 / 3  # With words, a name is long enough.
        return phrases.category_phrase(self.evidence.categories, self._common, usual, second)

    @cached_property
    def _common(self) -> Floats:
        """Its shares of the categories, less any that is so rare that it may be a row's words."""
        own, size = self.fit.profiles.categories[self.number], self.fit.profiles.shares[self.number]
        return np.asarray(own * (own * size * len(self.evidence) >= _LEAST_NAMED))

    @cached_property
    def _terms(self) -> Phrase | None:
        shares = self._against(self.fit.profiles.terms)
        terms, said = self.evidence.vocabulary, self._categories.text if self._categories else ""
        new = np.array([term not in said.split() for term in terms], bool)
        return phrases.term_phrase(terms, *shares, self.nameable & new)

    @cached_property
    def _when(self) -> Phrase | None:
        hours = self.fit.profiles.hours
        return phrases.time_phrase(*self._against(hours)) if hours.size else None

    @cached_property
    def _kind(self) -> Bools:
        """The incidents that have its terms, or else its categories. Without either, all do."""
        if self._terms and self.evidence.terms is not None:
            return np.asarray(self.evidence.terms @ self._terms.cover > 0)
        if self._categories:
            return np.asarray(self.evidence.kinds @ self._categories.cover > 0)
        return np.ones(len(self.evidence), bool)

    @cached_property
    def _in_window(self) -> Floats:
        if self._when is None or self.evidence.hours is None:
            return np.zeros(len(self.evidence))
        return np.asarray(self.evidence.hours @ self._when.cover)

    @cached_property
    def _kind_has_time(self) -> bool:
        kind, when = self._terms or self._categories, self._when
        if kind is None or when is None:
            return False
        return are_associated(self._kind, self._in_window, kind.choices * when.choices)

    @property
    def _is_timed(self) -> bool:
        """Whether its hours go with its kind of incident, or with its places."""
        return self._kind_has_time or bool(self._in_excess @ self._enriched_by_time)

    def _enriched(self, marked: Floats | Bools, among: Bools | None = None) -> Bools:
        if not (self.fit.linked[self.number] and marked.any()):
            return np.zeros(len(self.evidence.data.cells), bool)
        return self.evidence.enriched(
            marked, np.ones(len(marked), bool) if among is None else among
        )

    @cached_property
    def _enriched_by_kind(self) -> Bools:
        return self._enriched(self._kind)

    @cached_property
    def _enriched_by_time(self) -> Bools:
        return self._enriched(self._in_window, self._kind)

    def _enriched_by_period(self) -> Bools:
        profiles = self.fit.profiles
        high = profiles.proportions[:, self.number] > profiles.shares[self.number]
        # The model chose these periods for their places, so only a topic that recurs may use them.
        return self._enriched(high[self.evidence.period] & self._is_stable)

    @cached_property
    def _in_excess(self) -> Floats:
        """Its map, where it exceeds crime as a whole."""
        return np.asarray(self.fit.profiles.maps[self.number] * np.isfinite(self.excess))

    def _what(self) -> str:
        evidence, categories, terms = self.evidence, self._categories, self._terms
        own, usual = self._against(self.fit.profiles.categories)
        if terms:
            marked = None if categories is None else evidence.kinds @ categories.cover
            if (
                categories
                and marked is not None
                and are_associated(self._kind, marked, terms.choices * categories.choices)
            ):
                return f"{categories.text} ({terms.text})"
            return terms.text
        if categories and (
            own[categories.cover].sum() >= _DEFINING * usual[categories.cover].sum()
            or self._kind_has_time
            or self._in_excess @ self._enriched_by_kind
        ):
            return categories.text
        if len(names := evidence.data.categories) == 1:
            return phrases.plain(names[0])
        if self._common.max(initial=0) > 0.5:
            return f"mostly {phrases.plain(evidence.categories[own.argmax()])}"
        return "mixed incidents"

    def _compass(self) -> str | None:
        """The part of the study area that it favours, in words that name no place."""
        own, usual = self._against(self.fit.profiles.maps)
        found = phrases.compass_phrase(self.evidence.data.cells, own, usual)
        inside = self._in_excess
        return found.text if found and inside[found.cover].sum() > inside.sum() / 2 else None

    def _places(self) -> list[TopicPlace]:
        """The patches that hold most of it where it exceeds crime as a whole."""
        data, left, patches = self.evidence.data, self._in_excess.copy(), list[Ints]()
        if not len(busy := np.flatnonzero(left)):
            return []
        tree = KDTree(data.cells.centres[busy])
        pairs = tree.sparse_distance_matrix(tree, _REACH, output_type="ndarray")
        near = sparse.csr_array((np.ones(len(pairs)), (pairs["i"], pairs["j"])))
        while len(patches) < _MOST_PLACES and left.any():
            patch = busy[near[[np.asarray(near @ left[busy]).argmax()]].indices]
            patches.append(patch[left[patch] > 0])
            # The next must be another place, and not the edge of this one.
            left[busy[near.T @ np.isin(busy, patch) > 0]] = 0

        (own, usual), found = self._against(self.fit.profiles.maps), list[TopicPlace]()
        within = np.column_stack([np.isin(np.arange(len(own)), patch) for patch in patches])
        names = RecordedIncidents(data, data.to_cells @ sparse.csr_array(within * 1.0)).names()
        if names is None and isinstance(cells := data.cells, StreetNetwork):
            busiest = (cells.names[patch[np.argsort(-own[patch])]] for patch in patches)
            names = [", ".join([*dict.fromkeys(filter(None, one))][:2]) for one in busiest]
        assert data.cells.crs is not None
        for number, patch in enumerate(patches):
            middle = np.average(data.cells.centres[patch], axis=0, weights=own[patch])
            longitude, latitude = project(middle[None], data.cells.crs, DEGREES)[0].round(3)
            found.append(
                {
                    "name": names[number] or None if names else None,
                    "longitude": float(longitude),
                    "latitude": float(latitude),
                    "share": float(own[patch].sum()),
                    "excess": float(own[patch].sum() / usual[patch].sum()),
                }
            )
        return found
