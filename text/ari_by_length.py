"""Where the paper's gain in ARI holds: 20 Newsgroups at K = 200, by the documents' length."""

import pandas as pd
from sklearn.metrics import adjusted_rand_score

import crimetopics as ct
from studies import arguments, report
from text.corpora import read

LEAST_TOKENS = (1, 20, 50, 100)


def main() -> None:
    given = arguments(__doc__, burn_in={"type": int, "default": 1000})
    corpus = read("20ng", given.data)
    lengths, labels = corpus.counts.sum(axis=1), corpus.labels.to_numpy()
    chosen = {least: lengths >= least for least in LEAST_TOKENS}
    rows = {"share of the documents": {least: kept.mean() for least, kept in chosen.items()}}
    for lam in 0, 0.1:
        model = ct.TopicModel(
            200, lam=lam, burn_in=given.burn_in, samples=50, threads=given.threads or 1
        )
        clusters = model.fit_transform(corpus).argmax(axis=1)
        rows[f"lambda {lam}"] = {
            least: adjusted_rand_score(labels[kept], clusters[kept])
            for least, kept in chosen.items()
        }
    report(pd.DataFrame(rows).rename_axis("least tokens").T, given.out / "ari-by-length.csv")


if __name__ == "__main__":
    main()
