"""Do the 90% intervals of prevalence hold? `python text/prevalence.py`

Each corpus has groups of 5 to 1,000 documents, whose true mean proportions are known. The topics
are fitted with the defaults. Beside the product stands the mean of the documents' proportions, with
a t interval.
"""

import argparse

import numpy as np
import pandas as pd
import planted
from scipy import optimize, stats

import crimetopics as ct

TOPICS, SIZES = 6, [5] * 8 + [30] * 8 + [200] * 4 + [1000]
# The tokens in a document, the concentration of its proportions, and its share of filler.
CASES = {
    "4 tokens": (4, 0.3, 0.0),
    "10 tokens": (10, 0.6, 0.0),
    "10 tokens, 30% filler": (10, 0.6, 0.3),
    "100 tokens, 30% filler": (100, 0.6, 0.3),
    "100 tokens, well mixed": (100, 3.0, 0.0),
}


def trial(length: int, concentration: float, filler: float, seed: int) -> pd.DataFrame:
    """For each group and topic, each method's error and whether its interval holds the truth."""
    rng = np.random.default_rng(seed)
    topics = planted.topics(TOPICS, rng)
    truth = rng.dirichlet(np.full(TOPICS, 2.0), len(SIZES))
    group = np.repeat(np.arange(len(SIZES)), SIZES)
    proportions = np.array([rng.dirichlet(concentration * truth[one]) for one in group])
    counts = planted.documents(topics, proportions, length, filler, rng)

    model = ct.TopicModel(TOPICS, random_state=seed).fit(counts)
    _, match = optimize.linear_sum_assignment(np.sqrt(model.components_ @ topics.T), maximize=True)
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
            "error": np.abs(found["prevalence"] - true),
            "error, plain mean": np.abs(error),
        }
    )


def main() -> None:
    """Print each case's coverage and mean absolute error, in percent."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=100)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.corpora)
    trials = {
        name: pd.concat(trial(*case, seed) for seed in seeds).groupby("documents").mean()
        for name, case in CASES.items()
    }
    print((100 * pd.concat(trials)).round(1).to_string())


if __name__ == "__main__":
    main()
