"""Choose the number of topics: one more only while it forecasts held-back periods clearly better.

A quick EM stands in for the sampler. Its topics are learnt before the validation periods, and each
of those is forecast with the proportions of the one before.
"""

from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.cluster.hierarchy import cut_tree, ward
from scipy.spatial.distance import pdist

from crimetopics.arrays import Floats, Ints
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.models.features import decay, neighbourhoods
from crimetopics.models.validation import first_held_back

_MOST_TOPICS = 5
# A clear gain is so many nats an incident, and so many standard errors.
_NATS, _ERRORS = 0.02, 3.0
# Periods are pooled into at most this many stretches.
_STRETCHES = 72
_STEPS = 8
# Of decayed counts, in stretches.
_HALF_LIVES = 3, 12
# A cell needs this many incidents before its own count says as much as its neighbours' do.
_CREDIBLE = 2.0


def choose_topics(data: SpaceTimeCounts, most: int, blended: bool) -> int:
    """From 1 up to 5, or `most` if that is fewer.

    A blend follows slow drift by itself, so there topics have to beat decayed counts too.
    """
    if np.count_nonzero(data.totals) < 2:
        return 1
    earlier, later = _stretches(data)
    around, places = neighbourhoods(data.cells), _places(earlier)
    topics, best = 1, _by_topics(earlier, later, around, _groups(places, 1))
    while topics < min(most, _MOST_TOPICS, earlier.shape[0]):
        logs = _by_topics(earlier, later, around, _groups(places, topics + 1))
        if not _clear(logs - best, later.data):
            break
        topics, best = topics + 1, logs
    if blended and topics > 1:
        rivals = (_by_decay(earlier, later, around, life) for life in _HALF_LIVES)
        return topics if all(_clear(best - rival, later.data) for rival in rivals) else 1
    return topics


def _clear(gains: Floats, counts: Floats) -> bool:
    """Whether so many incidents with each of these gains have clearly gained."""
    gain = np.average(gains, weights=counts)
    variance = np.average((gains - gain) ** 2, weights=counts) / counts.sum()
    return bool(gain > max(_NATS, _ERRORS * np.sqrt(variance)))


def _stretches(data: SpaceTimeCounts) -> tuple[sparse.csr_array, sparse.csr_array]:
    """counts[stretch, cell] before and in the validation periods, without empty stretches."""
    cut, counts = first_held_back(data), data.counts.tocoo()
    stretch = (counts.row - cut) // -(-len(data.calendar) // _STRETCHES)
    stretches, row = np.unique(stretch, return_inverse=True)
    pooled = sparse.csr_array(
        (counts.data * 1.0, (row, counts.col)), (row.max() + 1, len(data.cells))
    )
    return pooled[stretches < 0], pooled[stretches >= 0]


def _by_decay(
    earlier: sparse.csr_array, later: sparse.csr_array, around: sparse.csr_array, half_life: float
) -> Floats:
    """The log of the share that one map of decayed counts gave each entry of `later`."""
    faded, chances = decay(earlier.shape[0], 1, half_life) @ earlier, []
    for start, stop in pairwise(later.indptr):
        rates, cells = (
            _trust(faded[None], around)[0] * (faded + _CREDIBLE),
            later.indices[start:stop],
        )
        chances.append(rates[cells] / rates.sum())
        faded *= 0.5 ** (1 / half_life)
        faded[cells] += later.data[start:stop]
    return np.log(np.concatenate(chances, dtype=np.float64))


def _by_topics(
    earlier: sparse.csr_array, later: sparse.csr_array, around: sparse.csr_array, groups: Ints
) -> Floats:
    """The log of the share that the topics gave each entry of `later`."""
    maps, proportions = _learn(earlier, around, groups)
    topics, chances = len(maps), []
    for start, stop in pairwise(later.indptr):
        shares, observed = maps[:, later.indices[start:stop]], later.data[start:stop]
        # The walk may move on, so no topic is ruled out.
        chances.append(np.einsum("k,kn->n", 0.9 * proportions + 0.1 / topics, shares))
        proportions = np.full(topics, 1 / topics)
        for _ in range(3 * _STEPS):
            ratios = observed / np.einsum("k,kn->n", proportions, shares)
            proportions *= np.einsum("kn,n->k", shares, ratios) / observed.sum()
    return np.log(np.concatenate(chances, dtype=np.float64))


def _learn(
    counts: sparse.csr_array, around: sparse.csr_array, groups: Ints
) -> tuple[Floats, Floats]:
    """η[K, D], and the last stretch's θ[K]. Each stretch starts mostly in its group's topic.

    Incidents are shared among the topics by those of the other stretches. Otherwise each stretch
    would keep to whichever topic it started in.
    """
    sizes, cell, cells = np.diff(counts.indptr), counts.indices.astype(np.intp), counts.shape[1]
    topics = groups.max() + 1
    proportions = 0.9 * (groups == np.arange(topics)[:, None]) + 0.1 / topics
    shared = np.repeat(proportions, sizes, axis=1) * counts.data
    steps = _STEPS * (topics > 1)
    for step in range(steps + 1):
        by_cell = np.array([np.bincount(cell, one, cells) for one in shared], np.float64)
        trust = _trust(by_cell, around)
        maps = trust * (by_cell + _CREDIBLE)
        if step == steps:
            break
        by_stretch = np.add.reduceat(shared, counts.indptr[:-1], axis=1)
        elsewhere = np.maximum(maps.sum(axis=1, keepdims=True) - by_stretch, 1)
        proportions = by_stretch / by_stretch.sum(axis=0)
        shared = maps.take(cell, axis=1) - trust.take(cell, axis=1) * shared
        shared *= np.repeat(proportions / elsewhere, sizes, axis=1)
        shared *= counts.data / shared.sum(axis=0)
    return maps / maps.sum(axis=1, keepdims=True), proportions[:, -1]


def _places(counts: sparse.csr_array) -> Floats:
    """Where each stretch lies along the ways in which their maps vary together, the main last."""
    shares = sparse.diags_array(1 / counts.sum(axis=1)) @ counts
    likeness = (shares @ sparse.diags_array(1 / (counts.sum(axis=0) + 1)) @ shares.T).toarray()
    # A stretch's likeness to itself is mostly noise.
    others = max(len(likeness) - 1, 1)
    np.fill_diagonal(likeness, (likeness.sum(axis=1) - likeness.diagonal()) / others)
    likeness -= likeness.mean(axis=0)
    likeness -= likeness.mean(axis=1, keepdims=True)
    values, vectors = np.linalg.eigh(likeness)
    return np.asarray(vectors * np.sqrt(np.abs(values)))


def _groups(places: Floats, topics: int) -> Ints:
    """A first topic for each stretch."""
    if topics == 1:
        return np.zeros(len(places), np.int64)
    return np.asarray(cut_tree(ward(pdist(places[:, 1 - topics :])), [topics]).ravel(), np.int64)


def _trust(counts: Floats, around: sparse.csr_array) -> Floats:
    """The weight of each of counts[K, D] against its neighbourhood, as in a gamma posterior."""
    usual = (around @ counts.T).T + 0.1 * counts.mean(axis=1, keepdims=True) + 1e-9
    return np.asarray(usual / (usual + _CREDIBLE))
