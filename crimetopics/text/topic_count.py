"""Choose the number of topics by their stability, diversity and coherence.

Perplexity would only ever ask for more. Here each topic earns its stability, times the share of its
top terms that are its own, times one plus its NPMI, and each costs the same. So another topic is
worth having only if it recurs, repeats no other, and does not break a good one up.
"""

from statistics import fmean
from typing import NamedTuple

import numpy as np
from scipy import sparse

from crimetopics.errors import InputError
from crimetopics.progress import track
from crimetopics.settings.text import TextModelSettings
from crimetopics.summaries.text import TopicCountRow
from crimetopics.text.measures.topics import npmi, relevance, top_term_ids
from crimetopics.text.seeds import Seeds
from crimetopics.text.stability import LEAST_DOCUMENTS, Halves

# The further numbers are tried only while the last is the best so far.
_LADDER, _FURTHER = (2, 3, 5, 8, 12, 18, 27, 40), (60, 90, 135, 200)
_DOCUMENTS_A_TOPIC, _TERMS_A_TOPIC = 10, 3
# The search ends when the best number's neighbours are within this share of it, or within one.
_PRECISION = 0.06
_TOP_TERMS = 10
# As a share of what a stable, distinct topic of the corpus's usual coherence is worth. Terms seldom
# meet in short notes, so a fixed cost would leave those only two topics.
_COST = 0.4


class _Trial(NamedTuple):
    """Means over the topics of both halves."""

    stability: float
    diversity: float
    npmi: float
    worth: float


def choose_topics(
    counts: sparse.csr_array,
    settings: TextModelSettings,
    seeds: Seeds | None = None,
    *,
    show: bool = False,
) -> tuple[int, list[TopicCountRow]]:
    """The number of topics with the highest score, and the scores of all that were tried."""
    documents = np.count_nonzero(counts.sum(axis=1))
    if documents < LEAST_DOCUMENTS:
        raise InputError(
            f"--topics auto needs {LEAST_DOCUMENTS} documents that are not empty, and there are "
            f"{documents}. Give a number of topics."
        )
    terms = np.count_nonzero(counts.sum(axis=0))
    # Seeded topics would otherwise have to take in every other subject.
    least = len(seeds.words) + 1 if seeds else 2
    most = max(least, int(min(documents // _DOCUMENTS_A_TOPIC, terms // _TERMS_A_TOPIC)))
    halves, tried = Halves(counts, _LADDER[-1], settings.seed), dict[int, _Trial]()

    def score(topics: int) -> float:
        return topics * (tried[topics].worth - cost)

    def best() -> int:
        return max(sorted(tried), key=score)

    def attempt(*numbers: int) -> bool:
        new = sorted({min(max(topics, least), most) for topics in numbers} - {*tried})
        tried.update(
            {topics: _try(halves, settings.changed(topics=topics), seeds) for topics in new}
        )
        return bool(new)

    with track("Choosing the number of topics", show=show):
        attempt(*_LADDER)
        cost = _COST * (1 + fmean(one.npmi for one in tried.values()))
        for topics in _FURTHER:
            if best() == max(tried):
                attempt(topics)
        while attempt(*_between(best(), sorted(tried))):
            pass
    return best(), [
        {
            "topics": topics,
            "stability": one.stability,
            "diversity": one.diversity,
            "npmi": one.npmi,
            "score": score(topics),
        }
        for topics, one in sorted(tried.items())
    ]


def _between(best: int, tried: list[int]) -> list[int]:
    """The numbers midway to the best one's neighbours, unless those are close."""
    at = tried.index(best)
    near = tried[max(at - 1, 0) : at + 2]
    return [(best + one) // 2 for one in near if abs(one - best) > max(1, _PRECISION * best)]


def _try(halves: Halves, settings: TextModelSettings, seeds: Seeds | None) -> _Trial:
    fits = halves.fit(settings, seeds)
    parts = []
    for seen, (own, other) in enumerate((fits, fits[::-1])):
        top = top_term_ids(relevance(own.eta.T, own.frequencies), _TOP_TERMS)
        distinct = (1 / np.bincount(top.ravel())[top]).mean(axis=1)
        parts.append([halves.agreement(own, other, seen), distinct, npmi(top, halves.sample)])
    stable, distinct, coherent = np.hstack(parts)
    worth = stable * distinct * (1 + coherent)
    return _Trial(*(float(one.mean()) for one in (stable, distinct, coherent, worth)))
