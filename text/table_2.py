"""Table 2 of Virtanen and Girolami (NeurIPS 2019), ours beside the paper's.

K = 200, α = 0.1, γ = 0.01, 5,000 sweeps of burn-in and 200 of samples.
"""

import numpy as np
import pandas as pd

import crimetopics as ct
from studies import arguments, report
from text.corpora import OPTION, read

PER_DOCUMENT = ["recall", "precision", "r_at_j", "p_at_j", "l1"]
PER_SAMPLE = [*(f"coherence_{length}" for length in (5, 10, 15, 20)), "entropy", "ari"]
BEYOND = ["completion_perplexity", "completion_perplexity_mixture", "accuracy", "empirical_share"]
PAPER = {
    "20ng": {
        "balanced": (-5.54, -83.7, 0.0892, 0.323, 1.84, -18.8, -99.2, -257, -521, 4.49, 0.209),
        "lda": (-4.22, -86.4, 0.0985, 0.302, 1.90, -21.0, -116, -306, -606, 5.81, 0.150),
        "sw": (-4.35, -86.3, 0.0976, 0.304, 1.90, -20.4, -106, -277, -538, 5.74, 0.166),
    },
    "movies": {
        "balanced": (-4.41, -73.7, 0.0853, 0.572, 1.67, -16.1, -88.6, -237, -493, 4.89, np.nan),
        "lda": (-3.61, -82.6, 0.0791, 0.515, 1.82, -25.3, -143, -390, -787, 5.87, np.nan),
        "sw": (-3.66, -82.1, 0.0817, 0.528, 1.81, -17.9, -95.5, -255, -522, 5.73, np.nan),
    },
    "nytimes": {
        "balanced": (-3.61, -72.7, 0.0597, 0.636, 1.63, -16.0, -77.6, -190, -358, 4.78, np.nan),
        "lda": (-2.97, -78.8, 0.0522, 0.556, 1.74, -23.1, -114, -275, -511, 5.85, np.nan),
        "sw": (-3.14, -79.3, 0.0528, 0.566, 1.75, -16.4, -80.8, -200, -378, 5.82, np.nan),
    },
}


def by_model(table: pd.DataFrame) -> pd.DataFrame:
    """Each model's means, with LDA under its own name."""
    names = table["model"].mask(table["lambda"] == 0, "lda")
    return table.groupby(names).mean(numeric_only=True)


def main() -> None:
    given = arguments(__doc__, corpora=OPTION, burn_in={"type": int, "default": 5000})
    for name in given.corpora:
        corpus = read(name, given.data)
        print(f"{name}: {corpus.counts.shape}, {corpus.counts.sum():,} tokens", flush=True)
        evaluation = ct.evaluate_topics(
            corpus,
            200,
            lam=[0, 0.1],
            model=["balanced", "sw", "swb"],
            burn_in=given.burn_in,
            samples=200,
            threads=given.threads or 1,
            progress=True,
        )
        evaluation.save(given.out / f"table-2-{name}")
        ours = by_model(evaluation.scores).reindex(columns=PER_DOCUMENT + BEYOND)
        ours = ours.join(by_model(evaluation.samples).reindex(columns=PER_SAMPLE))
        paper = pd.DataFrame(PAPER.get(name, {}), PER_DOCUMENT + PER_SAMPLE).T
        both = pd.concat({"paper": paper, "ours": ours}).swaplevel().sort_index()
        report(both, given.out / f"table-2-{name}.csv")
        tests = evaluation.tests.pivot(index="measure", columns="against", values="p_value")
        report(tests, given.out / f"table-2-{name}-wilcoxon.csv", 4)


if __name__ == "__main__":
    main()
