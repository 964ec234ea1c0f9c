"""Hold documents back, and score a model's prediction of one half of each from the other."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.errors import InputError
from crimetopics.sampling.fold_in import Folded
from crimetopics.sampling.mixture import mix
from crimetopics.sampling.random import RandomSource, Step
from crimetopics.text.fitted import Fitted

_HELD_OUT, _LEAST_DOCUMENTS = 0.2, 5
_BLOCK = 20_000


@dataclass(frozen=True)
class Split:
    """A random fifth of the non-empty documents is `test`. Its tokens are `seen` or `hidden`."""

    train_rows: Ints
    test_rows: Ints
    train: sparse.csr_array
    test: sparse.csr_array
    seen: sparse.csr_array
    hidden: sparse.csr_array

    @classmethod
    def of(cls, counts: sparse.csr_array, seed: int) -> Self:
        """Split counts[document, term]. A document of odd length shows the larger half."""
        rng = RandomSource(seed).generator(Step.SPLIT)
        rows = rng.permutation(np.flatnonzero(counts.sum(axis=1)))
        if len(rows) < _LEAST_DOCUMENTS:
            raise InputError(
                f"only {len(rows)} documents have any terms, and an evaluation holds a fifth back. "
                f"Give {_LEAST_DOCUMENTS} or more."
            )
        test_rows, train_rows = map(np.sort, np.split(rows, [round(_HELD_OUT * len(rows))]))
        test = counts[test_rows]
        hidden = test.copy()
        for row in np.split(hidden.data, hidden.indptr[1:-1]):
            row[:] = rng.multivariate_hypergeometric(row, row.sum() // 2)
        hidden.eliminate_zeros()
        if not hidden.nnz:
            raise InputError("the held-out documents have one term each, so none can be completed.")
        return cls(train_rows, test_rows, counts[train_rows], test, test - hidden, hidden)

    def unseen(self) -> dict[str, int]:
        """The held-out terms that no training document has. Only the prior predicts them."""
        held = self.test.sum(axis=0)[self.train.sum(axis=0) == 0]
        return {"unseen_terms": int(np.count_nonzero(held)), "unseen_tokens": int(held.sum())}

    def completed(self, proportions: Floats, topics: Floats | Floats32) -> Floats:
        """q at each entry of `hidden`, given θ[M, K] from `seen` and η[K, D]."""
        rows, terms = self.hidden.tocoo().coords
        cuts = range(_BLOCK, len(rows), _BLOCK)
        return np.concatenate(
            [
                np.einsum("nk,kn->n", proportions[some], topics[:, theirs])
                for some, theirs in zip(np.split(rows, cuts), np.split(terms, cuts), strict=True)
            ]
        )

    def mixed(self, q: Floats, fitted: Fitted, folded: Folded) -> Floats:
        """The whole model's chance of each entry of `hidden`, with the own part from `seen`."""
        settings, seen = fitted.settings, self.seen
        rows, terms = self.hidden.tocoo().coords
        if settings.model == "balanced":
            return mix(q, seen[rows, terms] / seen.sum(axis=1)[rows], settings.lam)

        entry = np.repeat(np.arange(seen.nnz), seen.data)
        own = sparse.csr_array(
            (np.bincount(entry, folded.own), seen.indices, seen.indptr), seen.shape
        )
        sigma = settings.special_prior
        special = (own[rows, terms] + sigma) / (folded.routed[rows, 1] + sigma * seen.shape[1])
        routes = folded.routed + settings.route_prior * np.array([1, 1, settings.model == "swb"])
        chances = np.column_stack([q, special, fitted.background[terms]])
        return np.asarray(np.average(chances, axis=1, weights=routes[rows]))

    def by_document(self, chances: Floats) -> Floats:
        """Each test document's log probability of its hidden tokens."""
        hidden = self.hidden.tocoo()
        logs = hidden.data * np.log(chances)
        return np.asarray(np.bincount(hidden.coords[0], logs, hidden.shape[0]), float)
