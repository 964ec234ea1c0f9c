"""What the default model takes from the corpus before it samples: a start and a background.

A factorisation of TF-IDF gives rough topics. A term that all of them use is filler, whatever the
language, and one that few use is a subject. The background is the filler, and weighs more the more
filler there is, so the sampler's topics are left only what sets their documents apart.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import sparse, special

from crimetopics.arrays import Floats, Floats32
from crimetopics.threads import serial_blas

_STEPS, _RIDGE = 25, 1e-4
# With no factor to spare, a start often splits one subject and joins two others for good.
_MOST_SPARE, _STEPS_WITH_SPARE = 20, 10
# Each term is credited with so many documents a topic, so that chance makes no rare one a subject.
_PRIOR_DOCUMENTS = 0.25
# Only a background that expects more filler than there is takes all of it from the topics.
_EXCESS, _MOST_WEIGHT = 1.3, 0.8
# Documents of this length have few tokens to spare, and get half the weight.
_SHORT = 5
# The chance that the empirical part gives to a single use, over that of a uniform distribution.
_OWN_CHANCE, _MOST_LAMBDA = 0.25, 0.01

# The columns of each seeded topic's terms.
Seeded = Sequence[list[int]]


class Factors(NamedTuple):
    """Rough topics, whose product is near the documents' TF-IDF. No entry is negative."""

    documents: Floats32  # [M, K]
    terms: Floats32  # [D, K] in columns of unit length

    def start(self, background: "Background | None") -> tuple[Floats32, Floats32]:
        """As the sampler takes them: as chances, with any background last."""
        shares, topics = _shares(self.documents * self.terms.sum(axis=0)), _shares(self.terms.T)
        if not (background and (weight := background.weight)):
            return shares, topics
        shares = np.pad(shares * (1 - weight), [(0, 0), (0, 1)], constant_values=weight)
        return shares, np.vstack([topics, background.terms])


class Background(NamedTuple):
    """Of the tokens outside the empirical part, whose weight is `lam`, it takes `weight`."""

    terms: Floats32  # [D]
    weight: float
    lam: float

    @classmethod
    def from_factors(cls, counts: sparse.csr_array, factors: Factors, seeded: Seeded = ()) -> Self:
        """The background of counts[document, term], in which not every document is empty."""
        frequencies, spread = counts.sum(axis=0), _spread(counts, factors.documents)
        for columns in seeded:
            spread[columns] = 0
        length = frequencies.sum() / np.count_nonzero(counts.sum(axis=1))
        weight = min(_EXCESS * np.average(spread, weights=frequencies), _MOST_WEIGHT)
        lam = min(_OWN_CHANCE * length / np.count_nonzero(frequencies), _MOST_LAMBDA)
        # A term that is new to the model says nothing of a document's topics.
        filler = np.maximum(frequencies, 0.5) * spread**2 + 1e-12
        terms = (filler / filler.sum()).astype(np.float32)
        return cls(terms, float(weight * length / (length + _SHORT)), float(lam))

    @classmethod
    def from_stored(cls, stored: dict[str, Any], terms: int) -> Self:
        """Checked against the model's size."""
        chances, weight, lam = (stored[name] for name in cls._fields)
        whole = chances.min() >= 0 and np.isclose(chances.sum(dtype=float), 1, atol=1e-2)
        if not (whole and chances.shape == (terms,) and 0 <= weight < 1 and 0 <= lam < 1):
            raise ValueError("its background is not a distribution over its terms, with a weight")
        return cls(chances.astype(np.float32), float(weight), float(lam))


def factorise(counts: sparse.csr_array, topics: int, seed: int, seeded: Seeded = ()) -> Factors:
    """Alternating least squares, from a random partition of the documents.

    Unlike scikit-learn's NMF, it spends its time in matrix products, so hundreds of topics stay
    quick, and it takes any number of them. The first topics are the `seeded` ones, and each is
    found among the documents that have a seed of it.
    """
    tfidf, rng = _tfidf(counts), np.random.default_rng(seed)
    size = topics + min(topics // 2 + 1, _MOST_SPARE)
    of_documents = np.eye(size, dtype=np.float32)[rng.permutation(counts.shape[0]) % size]
    for topic, columns in enumerate(seeded):
        of_documents[:, topic] = tfidf[:, columns].sum(axis=1)
    has_seed = of_documents[:, : len(seeded)] > 0
    with serial_blas():
        for step in range(_STEPS):
            if step == _STEPS_WITH_SPARE:
                of_documents = _merged(of_documents, topics, len(seeded))
            of_terms = _least_squares(tfidf.T, of_documents)
            of_terms /= np.maximum(np.sqrt(np.einsum("dk,dk->k", of_terms, of_terms)), 1e-20)
            of_documents = _least_squares(tfidf, of_terms)
            of_documents[:, : len(seeded)] *= has_seed
    return Factors(of_documents, of_terms)


def _merged(of_documents: Floats32, topics: int, seeded: int) -> Floats32:
    """Join the two factors whose documents are most alike, until there are only so many."""
    gram = (of_documents.T @ of_documents).astype(float)
    kept = np.arange(len(gram))
    while len(kept) > topics:
        norms = np.sqrt(gram.diagonal()[kept]) + 1e-20
        cosines = gram[np.ix_(kept, kept)] / np.outer(norms, norms)
        # The later of a pair is the one to go, and is never a seeded topic.
        cosines[np.tri(len(kept), dtype=bool)] = cosines[:, :seeded] = -1
        first, second = kept[[*np.unravel_index(cosines.argmax(), cosines.shape)]]
        for table in of_documents, gram, gram.T:
            table[:, first] += table[:, second]
        kept = kept[kept != second]
    return of_documents[:, kept]


def _tfidf(counts: sparse.csr_array) -> sparse.csr_array:
    """With logarithms of the counts, and rows of unit length."""
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = 1 + np.log((1 + np.count_nonzero(np.diff(counts.indptr))) / (1 + documents))
    tfidf: sparse.csr_array = counts.astype(np.float32)
    tfidf.data = (1 + np.log(tfidf.data)) * rarity.astype(np.float32)[counts.indices]
    tfidf.data /= np.repeat(np.sqrt(tfidf.power(2).sum(axis=1)), np.diff(counts.indptr))
    return tfidf


def _least_squares(table: sparse.csr_array | sparse.csc_array, known: Floats32) -> Floats32:
    """The other factor of the table, with any negative entry set to 0."""
    gram = (known.T @ known).astype(float)
    gram += np.eye(len(gram)) * _RIDGE * (gram.diagonal().mean() or 1)
    other: Floats32 = table @ known @ np.linalg.inv(gram).astype(np.float32)
    return other.clip(0, out=other)


def _spread(counts: sparse.csr_array, of_documents: Floats32) -> Floats:
    """How evenly the rough topics use each term: 0 for one of them, and 1 for all alike."""
    topics = of_documents.shape[1]
    uses = (counts > 0).T @ _shares(of_documents**2) + 1e-9
    usual = uses.sum(axis=0) / uses.sum()
    divergence = special.rel_entr(_shares(uses + _PRIOR_DOCUMENTS * topics * usual), usual)
    used = topics * np.exp(-divergence.sum(axis=1, dtype=float))
    return np.asarray(((used - 1) / max(topics - 1, 1)).clip(0, 1))


def _shares(table: Floats32) -> Floats32:
    """Rows that sum to 1, but for any that are all 0."""
    return np.asarray(table / np.maximum(table.sum(axis=1, keepdims=True), 1e-30))
