"""A quick stand-in for the joint sampler: EM, with smoothing in place of the priors.

It finds where chains start and how many topics there are. The topics' shares do not change with
the period.
"""

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats
from crimetopics.sampling.joint.assignment import Tallies, share_out
from crimetopics.sampling.joint.observations import WEEK, Observations, Profiles

# The Dirichlet priors of each of a topic's categories and terms.
CATEGORY_PRIOR, TERM_PRIOR = 0.1, 0.05
# A cell's mix of topics leans on its neighbours' as if on so many incidents more, as theirs does
# on the whole area's. A topic's week leans likewise on its usual day.
_CELL_PRIOR, _WEEK_PRIOR = 8.0, 300.0
# Runs are compared on at most so many incidents.
_TRIED = 40_000
_FIRST_STEPS, _MOST_STEPS = 15, 80
# In nats an incident.
_SETTLED = 2e-4


def quick_topics(
    seen: Observations, topics: int, seed: int | np.random.Generator = 0, runs: int = 3
) -> Profiles:
    """Start so many runs from random incidents, and finish the one that fits best."""
    rng = np.random.default_rng(seed)
    some = seen[np.sort(rng.permutation(len(seen))[:_TRIED])] if len(seen) > _TRIED else seen
    em = EM(some)
    tries = [em.run(em.seeded(topics, rng), _FIRST_STEPS) for _ in range(runs)]
    best = max(tries, key=lambda run: run[1])[0]
    return (em if some is seen else EM(seen)).run(best, _MOST_STEPS)[0]


def overall_map(seen: Observations) -> Floats:
    """Each cell's share of all the incidents, smoothed so that none has nothing."""
    counts = np.bincount(seen.cell, minlength=seen.cells)
    around = (seen.adjacency @ counts + counts) / (seen.adjacency.sum(axis=1) + 1)
    usual = around + 0.1 * counts.mean()
    return _normalised(usual / (usual + 1) * (counts + 1))


class EM:
    """The steps of EM on some incidents."""

    def __init__(self, seen: Observations) -> None:
        self._seen, self._map = seen, overall_map(seen)
        self._around = sparse.csr_array(seen.adjacency, dtype=float)
        sizes = seen.categories, seen.hours, seen.terms.shape[1]
        even = [np.full((1, size), 1 / max(size, 1)) for size in sizes]
        flat = Profiles(np.ones(1), np.ones((seen.periods, 1)), self._map[None], *even)
        self.overall = self.run(flat, 3)[0]

    def run(self, profiles: Profiles, steps: int) -> tuple[Profiles, float]:
        """Step on until the fit settles. Beside the topics comes their mean log likelihood."""
        before = fit = -np.inf
        for _ in range(steps):
            tallies, fit = share_out(self._seen, profiles)
            profiles = self._fitted(tallies, profiles)
            if abs(fit - before) < _SETTLED:
                break
            before = fit
        return profiles, fit

    def seeded(self, topics: int, rng: np.random.Generator) -> Profiles:
        """Topics that each lean from the whole towards one incident."""
        seen, whole = self._seen, self.overall
        seeds = seen[rng.choice(len(seen), topics, replace=topics > len(seen))]

        def leaning(usual: Floats, own: Floats) -> Floats:
            return _normalised(usual + _normalised(own + 1e-9 * usual))

        near = np.eye(1, seen.cells)[:0].sum(axis=0) + (
            seeds.cell[:, None] == np.arange(seen.cells)
        )
        for _ in range(4):
            near = near + (self._around @ near.T).T > 0
        apart = np.arange(seen.hours) - (seeds.first_hour + seeds.length // 2)[:, None]
        return Profiles(
            np.full(topics, 1 / topics),
            np.full((seen.periods, topics), 1 / topics),
            _normalised(whole.maps * (1 + near)),
            leaning(whole.categories, seeds.category[:, None] == np.arange(seen.categories)),
            _normalised(whole.hours * (2 + np.cos(apart * np.pi / 12))),
            leaning(whole.terms, seeds.terms.toarray()),
        )

    def _fitted(self, tallies: Tallies, before: Profiles) -> Profiles:
        shares = _normalised(np.einsum("dk->k", tallies.by_cell) + 0.5)
        nearby = _normalised(self._around @ tallies.by_cell + _CELL_PRIOR * shares)
        mix = _normalised(tallies.by_cell + _CELL_PRIOR * nearby)
        return Profiles(
            shares,
            np.tile(shares, (self._seen.periods, 1)),
            _normalised(mix.T * self._map),
            _normalised(tallies.by_category.T + CATEGORY_PRIOR),
            self._hours(tallies.by_span, before.hours),
            _normalised(tallies.by_term.T + TERM_PRIOR),
        )

    def _hours(self, by_span: Floats, before: Floats) -> Floats:
        """Each span's incidents are shared among its hours as the topic's were before."""
        if not self._seen.hours:
            return before
        spans = self._seen.spans[1]
        known = (np.diff(spans.indptr) < WEEK)[:, None]
        counts = before * (spans.T @ (known * by_span / (spans @ before.T))).T
        counts = 4 * counts + np.roll(counts, 1, axis=1) + np.roll(counts, -1, axis=1)
        day = counts.reshape(-1, 7, 24).sum(axis=1) / 6 + 1
        return _normalised(counts / 6 + _WEEK_PRIOR * _normalised(np.tile(day, 7)))


def _normalised(weights: Floats) -> Floats:
    return np.asarray(weights / np.einsum("...j->...", weights)[..., None])
