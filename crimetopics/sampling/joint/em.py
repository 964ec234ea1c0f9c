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
# A cell's mix of topics leans on its neighbours' as if on so many incidents more, and theirs on
# the whole area's. A topic's week leans likewise on its usual day.
_CELL_PRIOR, _AROUND_PRIOR, _WEEK_PRIOR = 20.0, 8.0, 300.0
# A run starts with so many times the topics that are wanted, and each round keeps this share.
_SPARE, _KEPT = 3, 0.8
_FIRST_STEPS, _STEPS_A_ROUND, _MOST_STEPS = 12, 6, 60
# Runs are made and compared on at most so many incidents.
_TRIED = 100_000
# In nats an incident.
_SETTLED = 2e-4


def quick_topics(
    seen: Observations, topics: int, seed: int | np.random.Generator = 0, runs: int = 1
) -> Profiles:
    """Make so many runs from random incidents, and finish the one that fits best."""
    rng = np.random.default_rng(seed)
    em = EM(seen[rng.permutation(len(seen)) < _TRIED])
    tries = (em.pruned(em.seeded(_SPARE * topics, rng), topics) for _ in range(runs))
    best = max(tries, key=lambda run: run[1])[0]
    return (EM(seen) if len(seen) > _TRIED else em).run(best, _MOST_STEPS)[0]


class EM:
    """The steps of EM on some incidents. `overall` is the one topic that has them all."""

    def __init__(self, seen: Observations) -> None:
        self._seen, self._around = seen, seen.adjacency.astype(np.float64)
        counts = np.bincount(seen.cell, minlength=seen.cells)
        usual = (self._around @ counts + counts) / (self._around.sum(axis=1) + 1)
        usual += 0.1 * counts.mean()
        # The mean of a gamma posterior, so that no cell has nothing.
        self._map = _normalised(usual / (usual + 1) * (counts + 1))
        sizes = seen.categories, seen.hours, seen.terms.shape[1]
        even = [np.full((1, size), 1 / max(size, 1)) for size in sizes]
        self.overall = self.run(self._profiles(np.ones(1), self._map[None], *even), 3)[0]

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
        """Topics that have each grown for a few steps from one incident."""
        seen, whole = self._seen, self.overall
        seeds = seen[rng.choice(len(seen), topics, replace=topics > len(seen))]

        def leaning(usual: Floats, own: Floats) -> Floats:
            return _normalised(usual + _normalised(own + 1e-9 * usual))

        near = np.arange(seen.cells)[:, None] == seeds.cell
        for _ in range(4):
            near |= self._around @ near > 0
        apart = np.arange(seen.hours) - (seeds.first_hour + seeds.length // 2)[:, None]
        start = self._profiles(
            np.full(topics, 1 / topics),
            _normalised(whole.maps * (1 + near.T)),
            leaning(whole.categories, seeds.category[:, None] == np.arange(seen.categories)),
            _normalised(whole.hours * (2 + np.cos(apart * np.pi / 12))),
            leaning(whole.terms, seeds.terms.toarray()),
        )
        return self.run(start, _FIRST_STEPS)[0]

    def pruned(self, profiles: Profiles, topics: int) -> tuple[Profiles, float]:
        """Merge the likest topics and step on, in rounds, until so many are left.

        EM by itself cannot move a topic from a crowded kind of incident to one that has none. Runs
        that start with too many miss fewer kinds, and so agree with each other far more often.
        """
        while (size := int(_KEPT * len(profiles))) > topics:
            profiles = self.run(self._merged(profiles, size), _STEPS_A_ROUND)[0]
        return self.run(self._merged(profiles, topics), 3 * _STEPS_A_ROUND)

    def _merged(self, profiles: Profiles, topics: int) -> Profiles:
        """By Ward's method, on the Hellinger distances between the topics."""
        views = profiles.maps, profiles.categories, profiles.hours, profiles.terms
        weights = 1, 1, 1, self._seen.terms.sum() / len(self._seen)
        roots = np.hstack([np.sqrt(w * v) for w, v in zip(weights, views, strict=True)], dtype="f4")
        products = np.einsum("kd,jd->kj", roots, roots).astype(float)
        groups = np.diag(profiles.shares)
        while len(groups) > topics:
            sizes, parts = groups.sum(axis=1), _normalised(groups)
            near = np.einsum("gj,hj->gh", np.einsum("gk,kj->gj", parts, products), parts)
            apart = np.add.outer(near.diagonal(), near.diagonal()) - 2 * near
            cost = apart / np.add.outer(1 / sizes, 1 / sizes)
            np.fill_diagonal(cost, np.inf)
            kept, gone = divmod(int(cost.argmin()), len(groups))
            groups[kept] += groups[gone]
            groups = np.delete(groups, gone, axis=0)
        means = sparse.csr_array(_normalised(groups))
        return self._profiles(groups.sum(axis=1), *(np.asarray(means @ view) for view in views))

    def _profiles(self, shares: Floats, *views: Floats) -> Profiles:
        return Profiles(shares, np.tile(shares, (self._seen.periods, 1)), *views)

    def _fitted(self, tallies: Tallies, before: Profiles) -> Profiles:
        shares = _normalised(np.einsum("dk->k", tallies.by_cell) + 0.5)
        nearby = _normalised(self._around @ tallies.by_cell + _AROUND_PRIOR * shares)
        mix = _normalised(tallies.by_cell + _CELL_PRIOR * nearby)
        return self._profiles(
            shares,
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
