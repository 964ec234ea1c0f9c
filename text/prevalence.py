"""Do the 90% intervals of prevalence hold? `python -m text.prevalence`

Each corpus has groups of 5 to 1,000 documents, whose true mean proportions are known. The topics
are fitted with the defaults. Beside the product stands the mean of the documents' proportions, with
a t interval. A fit that misses a planted topic has no true shares, so it is counted and left out.
"""

import argparse

import numpy as np
import pandas as pd
from scipy import optimize, stats

import crimetopics as ct
from text import planted

SIZES = [5] * 8 + [30] * 8 + [200] * 4 + [1000]
# The topics, the tokens in a document, the concentration of its proportions, and its filler.
CASES = {
    "6 topics, 4 tokens": (6, 4, 0.3, 0.0),
    "6 topics, 10 tokens, 30% filler": (6, 10, 0.6, 0.3),
    "6 topics, 100 tokens, 30% filler": (6, 100, 0.6, 0.3),
    "6 topics, 100 tokens, well mixed": (6, 100, 3.0, 0.0),
    "15 topics, 40 tokens, 50% filler": (15, 40, 1.0, 0.5),
}
# A planted topic is found if so much of a fitted topic is on its own terms.
FOUND = 0.6


def trial(
    number: int, length: int, concentration: float, filler: float, seed: int
) -> pd.DataFrame | None:
    """For each group and topic, each method's error and whether its interval holds the truth."""
    rng = np.random.default_rng(seed)
    topics = planted.topics(number, rng)
    truth = rng.dirichlet(np.full(number, 2.0), len(SIZES))
    group = np.repeat(np.arange(len(SIZES)), SIZES)
    proportions = np.array([rng.dirichlet(concentration * truth[one]) for one in group])
    counts = planted.documents(topics, proportions, length, filler, rng)

    model = ct.TopicModel(number, random_state=seed).fit(counts)
    own = model.components_[:, : -planted.FILLER_TERMS].reshape(number, number, -1).sum(axis=2)
    fitted, match = optimize.linear_sum_assignment(own, maximize=True)
    if own[fitted, match].min() < FOUND:
        return None
    true = truth[:, match].ravel()
    found = ct.topic_prevalence(model, counts, [f"group {one}" for one in group])
    plain = pd.DataFrame(model.transform(counts)).groupby(group)
    error = plain.mean().to_numpy().ravel() - true
    reach = stats.t.ppf(0.95, found["documents"] - 1) * plain.sem().to_numpy().ravel()
    return pd.DataFrame(
        {
            "documents": found["documents"],
            "held": (found["lower_90"] <= true) & (true <= found["upper_90"]),
            "held, plain mean": np.abs(error) <= reach,
            "width": found["upper_90"] - found["lower_90"],
            "error": np.abs(found["prevalence"] - true),
            "error, plain mean": np.abs(error),
        }
    )


def main() -> None:
    """Print each case's coverage, mean width and mean absolute error, in percent."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.corpora)
    for name, case in CASES.items():
        trials = [one for seed in seeds if (one := trial(*case, seed)) is not None]
        print(f"\n{name}: {len(trials)} of {len(seeds)} fits found every topic", flush=True)
        if trials:
            print((100 * pd.concat(trials).groupby("documents").mean()).round(1).to_string())


if __name__ == "__main__":
    main()
