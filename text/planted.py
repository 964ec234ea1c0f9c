"""Made-up corpora whose topics and proportions are known."""

import numpy as np
from scipy import sparse

TERMS_A_TOPIC, FILLER_TERMS = 60, 100


def topics(number: int, rng: np.random.Generator, overlap: float = 0.2) -> np.ndarray:
    """[topic, term]. Each has terms of its own, and spends `overlap` on a few of anyone's."""
    own = np.kron(np.eye(number), _zipf(TERMS_A_TOPIC))
    shared = rng.dirichlet(np.full(own.shape[1], 20 / own.shape[1]), number)
    return np.pad((1 - overlap) * own + overlap * shared, ((0, 0), (0, FILLER_TERMS)))


def documents(
    planted: np.ndarray,
    proportions: np.ndarray,
    length: int,
    filler: float,
    rng: np.random.Generator,
) -> sparse.csr_array:
    """Counts. Lengths vary about `length`, and a share of every document's tokens is `filler`."""
    chances = (1 - filler) * proportions @ planted
    chances[:, -FILLER_TERMS:] += filler * _zipf(FILLER_TERMS)
    lengths = 1 + rng.negative_binomial(4, 4 / (3 + length), len(chances))
    return sparse.csr_array(rng.multinomial(lengths, chances))


def _zipf(size: int) -> np.ndarray:
    weights = 1 / np.arange(2, size + 2)
    return weights / weights.sum()
