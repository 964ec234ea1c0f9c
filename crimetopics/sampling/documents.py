"""Documents as the text samplers take them, and the weights of the routes that are not topics."""

import hashlib
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats32, Indices, Ints
from crimetopics.sampling.jit import inline
from crimetopics.sampling.mixture import empirical_weight


class Documents(NamedTuple):
    """One entry to a token, in order of document and then term."""

    starts: Ints
    terms: Indices
    empirical: Floats32

    @classmethod
    def from_counts(cls, counts: sparse.csr_array, lam: float) -> Self:
        """Expand counts[document, term], whose indices are sorted."""
        lengths, repeats = np.asarray(counts.sum(axis=1), np.int64), counts.data
        each = empirical_weight(1 / np.maximum(lengths, 1), lam).astype(np.float32)
        weights = np.repeat(each, np.diff(counts.indptr))
        weights *= repeats
        return cls(
            np.concatenate([[0], np.cumsum(lengths)]),
            np.repeat(counts.indices.astype(np.uint32), repeats),
            np.repeat(weights, repeats),
        )


def random_keys(counts: sparse.csr_array, seed: int) -> Indices:
    """A key[M, 2] for each document, which depends on the seed and its own counts alone."""
    rows = (
        np.array([counts.indices[a:b], counts.data[a:b]], "<i8") for a, b in pairwise(counts.indptr)
    )
    digests = (
        hashlib.blake2b(b"%d:" % seed + row.tobytes(), digest_size=8).digest() for row in rows
    )
    return np.frombuffer(b"".join(digests), "<u4").reshape(-1, 2).astype(np.uint32)


class Routes(NamedTuple):
    """The priors of a document's routes.

    With `special`, each document infers its own part (SW: Chemudugunta, Smyth and Steyvers, NIPS
    2006) under the priors ν (`route_prior`) and σ (`special_prior`). With `background` too, a
    distribution shared by all documents is a third route (SWB). Otherwise the own part is the
    document's empirical distribution, with the fixed weight λ.
    """

    topics: int
    terms: int
    alpha: float
    special: bool = False
    background: bool = False
    route_prior: float = 0.3
    special_prior: float = 1e-4


@inline
def special_weights(
    routes: Routes, topical: float, own: float, own_of_term: float, shared: float, chance: float
) -> tuple[float, float]:
    """The own and background weights in SW and SWB, where topic k has (n_k + α) η[k, d].

    The document has `topical`, `own` and `shared` other tokens on each route. `chance` is the
    term's in the background.
    """
    nu, sigma = routes.route_prior, routes.special_prior
    scale = (topical + routes.topics * routes.alpha) / (topical + nu)
    special = scale * (own + nu) * (own_of_term + sigma) / (own + sigma * routes.terms)
    return special, scale * (shared + nu) * chance if routes.background else 0.0
