"""Documents as the text samplers take them, and the routes that their tokens may take."""

import hashlib
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np
from numpy import float32 as f32
from scipy import sparse

from crimetopics.arrays import Floats32, Indices, Ints
from crimetopics.sampling.core.jit import inline
from crimetopics.sampling.core.mixture import empirical_weight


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
    prefix = b"%d:" % seed
    terms, repeats = (part.astype("<i8").tobytes() for part in (counts.indices, counts.data))
    digests = (
        hashlib.blake2b(prefix + terms[a:b] + repeats[a:b], digest_size=8).digest()
        for a, b in pairwise((counts.indptr.astype(np.int64) * 8).tolist())
    )
    return np.frombuffer(b"".join(digests), "<u4").reshape(-1, 2).astype(np.uint32)


class Routes(NamedTuple):
    """The priors of a document's routes.

    With `special`, each document infers its own part (SW: Chemudugunta, Smyth and Steyvers, NIPS
    2006) under the priors ν (`route_prior`) and σ (`special_prior`). With `background` too, a
    distribution shared by all documents is a third route (SWB). Otherwise the own part is the
    document's empirical distribution, with the fixed weight λ.

    Beside that empirical part, a fixed background may take the share `background_weight` (w). A
    token then has the distribution (1 − λ) ((1 − w) q + w b) + λ p.
    """

    topics: int
    terms: int
    alpha: float
    special: bool = False
    background: bool = False
    route_prior: float = 0.3
    special_prior: float = 1e-4
    background_weight: float = 0.0


@inline
def aside_weights(
    routes: Routes, fellows: f32, own: f32, shared: f32, of_own: f32, chance: f32
) -> tuple[f32, f32]:
    """The weights of the own part and the background, where topic k has (n_k + α) η[k, d].

    Of the token's `fellows` in its document, `own` and `shared` are on those two routes. `of_own`
    is its empirical weight or, in SW and SWB, how many of the `own` are of its term. `chance` is
    the term's in the background.
    """
    topical = fellows - own - shared
    scale = topical + f32(routes.topics * routes.alpha)
    if routes.special:
        nu, sigma = routes.route_prior, routes.special_prior
        each = scale / (topical + nu)
        special = each * (own + nu) * (of_own + sigma) / (own + sigma * routes.terms)
        return f32(special), f32(each * (shared + nu) * chance * routes.background)
    scale *= f32(1 / (1 - routes.background_weight))
    return of_own * scale, chance * f32(routes.background_weight) * scale
