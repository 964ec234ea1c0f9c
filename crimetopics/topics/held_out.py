"""Judge topics on incidents that they have not seen: how many there are, and what is linked."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from crimetopics.arrays import Bools, Floats, Floats32
from crimetopics.sampling.joint.assignment import log_likelihoods, memberships
from crimetopics.sampling.joint.em import EM
from crimetopics.sampling.joint.observations import PLACE, WORDS, Observations, Profiles

_HELD_SHARE, _MOST_HELD = 0.2, 20_000
# The numbers of topics to try, and the most incidents to try them on.
_LADDER = 1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 25, 30
_MOST_TRIED = 100_000
# Fewer topics do as well if they fall short by no more than this share of the best one's gain, or
# by so many standard errors.
_SLACK, _ERRORS = 0.05, 2.0
# The chance that a model claims any link where there is none.
LEVEL = 0.01


def hold_out(seen: Observations, rng: np.random.Generator) -> tuple[Observations, Observations]:
    """Most of the incidents, and the rest."""
    held = rng.permutation(len(seen)) < min(_HELD_SHARE * len(seen), _MOST_HELD)
    return seen[~held], seen[held]


def choose_topics(
    seen: Observations, most: int, rng: np.random.Generator
) -> tuple[int, dict[int, float]]:
    """The fewest topics that predict held-out incidents about as well as any number does.

    Beside it comes the gain of each number that was tried over one topic, in nats an incident.
    """
    fitted, held = hold_out(seen[rng.permutation(len(seen)) < _MOST_TRIED], rng)
    em, ladder = EM(fitted), [topics for topics in _LADDER if topics <= most]
    profiles, fits = em.seeded(2 * ladder[-1], rng), dict[int, Floats]()
    for topics in reversed(ladder):
        profiles = em.pruned(profiles, topics)[0]
        fits[topics] = log_likelihoods(held, profiles)
    gains = {topics: float(np.mean(fits[topics] - fits[1])) for topics in ladder}
    best = max(ladder, key=gains.__getitem__)

    def suffices(topics: int) -> bool:
        error = np.std(fits[best] - fits[topics], ddof=1) / np.sqrt(len(fits[best]))
        return bool(gains[best] - gains[topics] <= max(_SLACK * gains[best], _ERRORS * error))

    return next(filter(suffices, ladder)), gains


@dataclass(frozen=True)
class Links:
    """How each of a topic's views goes with its map, as [K, view], on held-out incidents.

    `concordance` is the mean rank, from 0 to 1, that the topic's map gives the incidents which the
    view puts in the topic. Without a link it is one half. `p_values` allow for the number of tests.
    A topic is `coherent` if any of its parts foretells another, whether or not that is its map.
    """

    concordance: Floats
    p_values: Floats
    coherent: Bools

    @classmethod
    def from_held_out(cls, held: Observations, profiles: Profiles) -> Self:
        """Test topics that have not seen these incidents."""

        def given(*views: str, seen: Observations = held) -> Floats32:
            return memberships(seen, profiles, views)

        by_place, by_view = given(PLACE), [given(view) for view in held.views]
        concordance, scores = np.stack([_rank_test(one, by_place) for one in by_view], axis=2)
        others = [
            _rank_test(own, given(PLACE, *{*held.views} - {view}))[1]
            for view, own in zip(held.views, by_view, strict=True)
        ]
        if WORDS in held.views:
            odd = np.arange(held.terms.shape[1], dtype=np.float32) % 2
            halves = (held.terms @ sparse.diags_array(half) for half in (odd, 1 - odd))
            first, second = (given(WORDS, seen=replace(held, terms=half)) for half in halves)
            others.append(_rank_test(first, second)[1])
        within = np.column_stack([scores, *others])
        coherent = special.ndtr(-within.max(axis=1)) * within.size < LEVEL
        return cls(concordance, np.minimum(special.ndtr(-scores) * scores.size, 1), coherent)


def _rank_test(members: Floats32, others: Floats32) -> tuple[Floats, Floats]:
    """For each topic, the mean rank by `others` of its `members`, and that mean's z-score.

    The score's mean and variance are exact over all pairings of the two. Ranks keep it near normal
    even if a topic has few members.
    """
    size, weights = len(members), members.astype(float)
    ranks = (pd.DataFrame(others).rank().to_numpy() - 0.5) / size - 0.5
    excess = np.einsum("nk,nk->k", weights, ranks)
    spread = np.sqrt(size**2 / (size - 1) * weights.var(axis=0) * ranks.var(axis=0))
    return 0.5 + excess / weights.sum(axis=0), excess / np.maximum(spread, 1e-6)
