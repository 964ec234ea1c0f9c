"""Whether a seeded topic finds its problem, in the police narratives and 20 Newsgroups.

The documents that a topic leads are compared with those whose label names the problem. No fit sees
a label. Without seeds, each problem is credited with whichever topic suits it best.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import crimetopics as ct
from studies import arguments, report
from text.coherence import CORPORA, TOPICS

# Each problem's seed words, and a pattern for its labels.
PROBLEMS = {
    "narratives": {
        "Drugs": ("cannabis, marijuana", "narcotic|cannabis"),
        "Burglary": ("burglary, forced entry, pried", "burglary"),
        "Drunk driving": ("dui, influence", "dui"),
        "Harassment": ("harassing, unwanted, messages", "harass|stalk"),
        "Fraud": ("fraud*, scam", "fraud|decept"),
        "Fire": ("fire, arson", "arson|fire(?!arm)"),
    },
    "20ng": {
        "Apple": ("mac, apple, quadra", "mac.hardware"),
        "Electronics": ("circuit, voltage, amp", "electronics"),
        "Atheism": ("atheis*", "atheism"),
        "Motorcycles": ("bike, motorcycle, helmet", "motorcycles"),
        "Baseball": ("baseball, pitcher, inning", "baseball"),
        "Guns": ("gun, firearms, handgun", "guns"),
    },
}
SAMPLES = {"narratives": slice(None), "20ng": slice(None, None, 4)}


def agreement(found: np.ndarray, labelled: np.ndarray) -> dict[str, float]:
    both = (found & labelled).sum()
    return {
        "precision": both / max(found.sum(), 1),
        "recall": both / labelled.sum(),
        "F1": 2 * both / (found.sum() + labelled.sum()),
    }


def compare(corpus: ct.Corpus, problems: dict[str, tuple[str, str]], seed: int) -> pd.DataFrame:
    words = {name: listed for name, (listed, _) in problems.items()}
    plain, seeded = (
        ct.TopicModel(TOPICS, seed_words=given, random_state=seed).fit(corpus)
        for given in (None, words)
    )
    filled = corpus.counts.sum(axis=1) > 0
    counts, labels = corpus.counts[filled], corpus.labels[filled].fillna("")
    without, leading = (model.transform(counts).argmax(axis=1) for model in (plain, seeded))
    rows = {}
    for topic, (name, (_, pattern)) in enumerate(problems.items()):
        labelled = labels.str.contains(pattern, case=False).to_numpy(bool)
        has_seed = counts @ np.isin(corpus.vocabulary.terms, seeded.seeds_[name]) > 0
        rows[name] = agreement(leading == topic, labelled) | {
            "F1 without seeds": max(agreement(without == k, labelled)["F1"] for k in range(TOPICS)),
            "F1 of a search": agreement(has_seed, labelled)["F1"],
        }
    return pd.DataFrame(rows).T


def main() -> None:
    given = arguments(__doc__, seed={"type": int, "default": 2})
    tables = {}
    for name, problems in PROBLEMS.items():
        file, settings = CORPORA[name]
        corpus, rows = ct.read_corpus(given.data / file, **settings), SAMPLES[name]
        sample = replace(corpus, counts=corpus.counts[rows], labels=corpus.labels[rows])
        tables[name] = compare(sample, problems, given.seed)
        tables[name].loc["mean"] = tables[name].mean()
    report(pd.concat(tables), given.out / "seeded.csv", 2)


if __name__ == "__main__":
    main()
