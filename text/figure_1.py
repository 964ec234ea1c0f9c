"""Figure 1 of Virtanen and Girolami (NeurIPS 2019): the measures as λ rises from 0 to 0.2."""

import crimetopics as ct
from studies import arguments, report
from text.corpora import OPTION, read

LAMBDAS = (0, 0.01, 0.05, 0.1, 0.15, 0.2)
SHOWN = ["recall", "precision", "l1", "coherence_5", "entropy", "completion_perplexity"]


def main() -> None:
    given = arguments(__doc__, corpora=OPTION, burn_in={"type": int, "default": 1000})
    for name in given.corpora:
        evaluation = ct.evaluate_topics(
            read(name, given.data),
            200,
            lam=LAMBDAS,
            model="balanced",
            burn_in=given.burn_in,
            samples=50,
            threads=given.threads or 1,
            progress=True,
        )
        evaluation.save(given.out / f"figure-1-{name}")
        scores = evaluation.scores.dropna(subset="lambda").set_index("lambda")
        report(
            scores.filter([*SHOWN, "ari", "empirical_share"]), given.out / f"figure-1-{name}.csv"
        )


if __name__ == "__main__":
    main()
