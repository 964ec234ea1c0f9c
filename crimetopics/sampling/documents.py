"""Documents as the text samplers take them, and the weights of the routes that are not topics."""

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
        share = repeats / np.repeat(lengths, np.diff(counts.indptr))
        return cls(
            np.concatenate([[0], np.cumsum(lengths)]),
            np.repeat(counts.indices.astype(np.uint32), repeats),
            np.repeat(empirical_weight(share, lam).astype(np.float32), repeats),
        )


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
    special: bool
    background: bool
    route_prior: float
    special_prior: float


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
