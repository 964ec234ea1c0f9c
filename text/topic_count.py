"""Does `n_components="auto"` find a planted number of topics? `python -m text.topic_count`

The last case has no topics, since its tokens are dealt out to the documents at random.
"""

import argparse

import numpy as np

import crimetopics as ct
from text import planted

# The topics, the documents, their mean length and their share of filler.
CASES = {
    "3 topics, notes": (3, 1500, 8, 0.0),
    "4 topics, articles with filler": (4, 300, 150, 0.4),
    "7 topics, notes with filler": (7, 2000, 12, 0.3),
    "13 topics, articles": (13, 600, 80, 0.0),
    "24 topics, notes with filler": (24, 5000, 12, 0.3),
    "45 topics, articles with filler": (45, 2000, 60, 0.3),
    "noise": (1, 1000, 30, 0.3),
}
CONCENTRATION = 0.8


def trial(topics: int, documents: int, length: int, filler: float, seed: int) -> str:
    """The number chosen, and how many of those topics are stable."""
    rng = np.random.default_rng(seed)
    proportions = rng.dirichlet(np.full(topics, CONCENTRATION / topics), documents)
    counts = planted.documents(planted.topics(topics, rng), proportions, length, filler, rng)
    model = ct.TopicModel("auto", random_state=seed).fit(counts)
    return f"{len(model.components_)} ({(model.topic_stability(counts) >= 0.8).sum()})"


def main() -> None:
    """Print each case's choices, with the stable topics in brackets."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=3)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.corpora)
    for name, case in CASES.items():
        print(f"{name:<34}", *(trial(*case, seed) for seed in seeds), sep="  ", flush=True)


if __name__ == "__main__":
    main()
