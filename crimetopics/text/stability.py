"""Whether topics recur when they are sought again, from another seed and in other documents.

Another seed alone would show little: chains that start from a factorisation of the same counts
agree even on noise. So the topics are fitted to each half of the corpus, and judged on the other.
"""

from functools import partial

import numpy as np
from scipy import sparse, special

from crimetopics.arrays import Bools, Floats
from crimetopics.sampling.joint.recurrence import recurrence
from crimetopics.settings.text import TextModelSettings
from crimetopics.text.fitted import FittedTextModel, fit_topics, infer
from crimetopics.text.seeds import Seeds
from crimetopics.threads import serial_blas, side_by_side

# Below this, the halves had more that was not the topic than was.
PARTLY_STABLE = 0.5
LEAST_DOCUMENTS = 20
# The halves hold no more tokens than this for each topic, nor need they hold fewer than the least.
_TOKENS_A_TOPIC, _LEAST_TOKENS = 10_000, 400_000
# Of a corpus with more, many documents cut to this length say more than a few whole ones.
_LENGTH = 150
# Topics are compared on so many documents of each half, cut to this length.
_COMPARED, _COMPARED_LENGTH = 1000, 50
_BURN_IN, _SAMPLES = 80, 20
# The chance that any topic of noise passes for coherent.
_LEVEL = 0.01


class Halves:
    """Two random samples of the documents that share none, large enough for so many topics."""

    def __init__(self, counts: sparse.csr_array, topics: int, seed: int) -> None:
        rng, lengths = np.random.default_rng(seed), counts.sum(axis=1)
        most = max(_LEAST_TOKENS, _TOKENS_A_TOPIC * topics)
        rows = rng.permutation(np.flatnonzero(lengths))
        length = max(_LENGTH, most / len(rows))
        rows = rows[np.minimum(lengths[rows], length).cumsum() <= most + 1]
        self.sample = counts[rows]
        if lengths.sum() > most:
            self.sample = _cut(self.sample, length, rng)
        self._halves = self.sample[::2], self.sample[1::2]
        compared = max(_COMPARED, 20 * topics)
        self._compared = [_cut(half[:compared], _COMPARED_LENGTH, rng) for half in self._halves]

    def fit(self, settings: TextModelSettings, seeds: Seeds | None) -> tuple[FittedTextModel, ...]:
        """A short fit to each half, with a seed of its own."""
        brief = settings.changed(
            burn_in=min(settings.burn_in, _BURN_IN),
            samples=min(settings.samples, _SAMPLES),
            threads=1,
        )
        return side_by_side(
            *(
                partial(fit_topics, half, brief.changed(seed=settings.seed + number), seeds)
                for number, half in enumerate(self._halves, 1)
            )
        )

    def agreement(self, fitted: FittedTextModel, refit: FittedTextModel, unseen: int) -> Floats:
        """How far each topic and its partner in the `refit` take the same documents of a half.

        The refit has not seen that half. A partner whose terms do not go together there is none.
        """
        own, other = (infer(one, self._compared[unseen]).proportions for one in (fitted, refit))
        with serial_blas():
            other = other * _cohere(refit, self._halves[unseen])
            return np.asarray(recurrence([own, other])[0])


def stability(fitted: FittedTextModel, counts: sparse.csr_array) -> Floats | None:
    """How well each topic recurs, from 0 to 1. It is None for one topic or very few documents."""
    settings = fitted.settings
    topics = fitted.eta.shape[1]
    if topics < 2 or np.count_nonzero(counts.sum(axis=1)) < LEAST_DOCUMENTS:
        return None
    halves = Halves(counts, topics, settings.seed)
    first, second = halves.fit(settings, fitted.seeds)
    return (halves.agreement(fitted, first, 1) + halves.agreement(fitted, second, 0)) / 2


def _cut(counts: sparse.csr_array, length: float, rng: np.random.Generator) -> sparse.csr_array:
    """Longer documents lose tokens at random, down to about this many."""
    kept = np.minimum(length / np.maximum(counts.sum(axis=1), 1), 1)
    cut = counts.copy()
    cut.data = rng.binomial(cut.data, np.repeat(kept, np.diff(cut.indptr)))
    cut.eliminate_zeros()
    return cut


def _cohere(fitted: FittedTextModel, unseen: sparse.csr_array) -> Bools:
    """Whether half of each topic's terms foretell the rest, in documents that it has not seen.

    Without this test, every fit to noise could agree on a topic for each common word.
    """
    uses = unseen.sum(axis=0)
    leanings = np.minimum(fitted.eta * fitted.tokens[:-2] / (fitted.frequencies[:, None] + 1), 1)
    odd = np.argsort(np.argsort(-fitted.eta, axis=0), axis=0) % 2 == 1
    scores = []
    for half in odd, ~odd:
        usual = uses @ (leanings * half) / np.maximum(uses @ half, 1)
        scores.append(unseen @ ((leanings - usual) * half) / np.sqrt(unseen @ half + 1))
    first, second = scores
    spread = np.sqrt((first**2).mean(axis=0) * (second**2).sum(axis=0))
    return np.asarray((first * second).sum(axis=0) > -special.ndtri(_LEVEL / len(spread)) * spread)
