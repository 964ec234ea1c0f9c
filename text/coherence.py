"""The default's topics beside tomotopy's and NMF's: coherence, diversity, NMI and time.

Each corpus is read once with the defaults, and all programs fit its counts on one thread. Terms are
ranked by probability, and NMF's by their loadings. Install the `peers` extra. Finished runs are
kept in --out, so delete a program's files there to run it again.
"""

import time
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import NMF
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import normalized_mutual_info_score
from threadpoolctl import threadpool_limits

import crimetopics as ct
from crimetopics.text.measures.topics import diversity, npmi, top_term_ids
from studies import arguments, report
from text.peers import token_lists

CORPORA = {
    "narratives": (
        "crime/uchicago_police_narratives.csv.gz",
        {"text_column": "comments", "label_column": "incident"},
    ),
    "ap": ("text/ap.dat", {}),
    "movies": ("text/movies.jsonl.gz", {"label_column": "label"}),
    "20ng": ("text/20newsgroups.jsonl.gz", {"label_column": "label"}),
}
TOPICS, SEEDS = 20, (1, 2, 3)
SWEEPS, CHECKPOINT = 1000, 20
COHERENT, DIVERSE, READ = 10, 25, 5

# The seconds so far and the top terms, at each checkpoint; and each document's main topic.
Run = tuple[list[float], list[np.ndarray], np.ndarray]


def default(counts: sparse.csr_array, seed: int) -> Run:
    """The whole of a fit, with its start."""
    start = time.process_time()
    model = ct.TopicModel(TOPICS, random_state=seed).fit(counts)
    seconds, top = time.process_time() - start, top_term_ids(model.components_, DIVERSE)
    return [seconds], [top], model.transform(counts).argmax(axis=1)


def tomotopy(counts: sparse.csr_array, seed: int) -> Run:
    """LDA with its own defaults, which learn α. Only its training is timed."""
    from tomotopy import LDAModel

    model, seconds, tops = LDAModel(k=TOPICS, seed=seed), [0.0], []
    for tokens in token_lists(counts):
        model.add_doc(tokens)
    for _ in range(SWEEPS // CHECKPOINT):
        start = time.process_time()
        model.train(CHECKPOINT, workers=1)
        seconds.append(seconds[-1] + time.process_time() - start)
        topics = np.array([model.get_topic_word_dist(topic) for topic in range(TOPICS)])
        tops.append(np.array(list(model.used_vocabs), int)[top_term_ids(topics, DIVERSE)])
    return seconds[1:], tops, np.array([one.get_topic_dist().argmax() for one in model.docs])


def nmf(counts: sparse.csr_array, seed: int) -> Run:
    """scikit-learn's NMF of TF-IDF."""
    start, model = time.process_time(), NMF(TOPICS, init="nndsvda", random_state=seed)
    weights = model.fit_transform(TfidfTransformer(sublinear_tf=True).fit_transform(counts))
    seconds, top = time.process_time() - start, top_term_ids(model.components_, DIVERSE)
    return [seconds], [top], (weights * np.linalg.norm(model.components_, axis=1)).argmax(axis=1)


PROGRAMS = {"default": default, "tomotopy": tomotopy, "nmf": nmf}


def kept_run(program: str, counts: sparse.csr_array, seed: int, stem: Path) -> Run:
    """The run's name has the corpus's sizes, so that another vocabulary starts afresh."""
    path = Path(f"{stem}-{counts.shape[1]}-{counts.sum()}-{program}-{seed}.npz")
    if not path.exists():
        with threadpool_limits(1):
            np.savez(path, *PROGRAMS[program](counts, seed))
    with np.load(path) as arrays:
        return tuple(arrays.values())


def scores(run: Run, counts: sparse.csr_array, labels: pd.Series | None) -> dict[str, float]:
    """The last checkpoint's measures, and the best mean NPMI of any with the time to reach it."""
    seconds, tops, leading = run
    curve = np.array([npmi(top[:, :COHERENT], counts) for top in tops])
    means, nmi = curve.mean(axis=1), np.nan
    if labels is not None:
        known = labels.notna().to_numpy()
        nmi = normalized_mutual_info_score(labels[known], leading[known])
    return {
        "mean NPMI": means[-1],
        "median NPMI": np.median(curve[-1]),
        "diversity": diversity(tops[-1]),
        "NMI": nmi,
        "best NPMI": means.max(),
        "seconds to best": seconds[means.argmax()],
        "seconds to 95% of it": seconds[np.argmax(means >= means.max() - 0.05 * abs(means.max()))],
        "seconds": seconds[-1],
    }


def main() -> None:
    given = arguments(
        __doc__,
        corpora={"nargs": "+", "choices": CORPORA, "default": list(CORPORA)},
        programs={"nargs": "+", "choices": PROGRAMS, "default": list(PROGRAMS)},
    )
    ct.TopicModel(2).fit(np.eye(4))  # Compile first.
    rows = {}
    for name in given.corpora:
        file, settings = CORPORA[name]
        corpus = ct.read_corpus(given.data / file, **settings)
        filled = corpus.counts.sum(axis=1) > 0
        counts, terms = corpus.counts[filled], np.array(corpus.vocabulary.terms)
        labels = None if corpus.labels is None else corpus.labels[filled]
        print(f"\n{name}: {counts.shape}, {counts.sum():,} tokens", flush=True)
        for program in given.programs:
            for seed in SEEDS:
                run = kept_run(program, counts, seed, given.out / f"coherence-{name}")
                rows[name, program, seed] = scores(run, counts, labels)
                if program == "default":
                    largest = terms[run[1][-1][:READ, :COHERENT]]
                    print(f"Seed {seed}", *map(" ".join, largest), sep="\n  ", flush=True)

    runs = pd.DataFrame(rows).T.rename_axis(["corpus", "program", "seed"])
    report(runs, given.out / "coherence-runs.csv")
    means = runs.groupby(["corpus", "program"], sort=False).mean()
    report(means, given.out / "coherence.csv")
    if {"default", "tomotopy"} <= {*given.programs}:
        ratios = means.xs("default", level="program") / means.xs("tomotopy", level="program")
        ratios.loc["mean"] = ratios.mean()
        report(ratios, given.out / "coherence-ratios.csv")


if __name__ == "__main__":
    main()
