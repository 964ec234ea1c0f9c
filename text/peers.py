"""crimetopics and its peers behind one face: LDA on one thread, with the same priors."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy import sparse

from crimetopics.sampling import Routes, TextSampler, Workers

ALPHA, GAMMA = 0.1, 0.01


def token_lists(counts: sparse.csr_array) -> Iterator[list[str]]:
    """Each document as its terms' numbers."""
    for row in range(counts.shape[0]):
        entries = slice(*counts.indptr[row : row + 2])
        yield np.repeat(counts.indices[entries], counts.data[entries]).astype(str).tolist()


class Ours:
    def __init__(
        self, counts: sparse.csr_array, k: int, lam: float = 0.0, threads: int = 1
    ) -> None:
        gamma, priors = np.full(counts.shape[1], GAMMA), Routes(k, counts.shape[1], ALPHA)
        self.sampler = TextSampler(counts, priors, gamma, lam, seed=1, parts=threads)
        self.workers, self.topics = Workers(threads), self.sampler.topics

    def step(self) -> None:
        for _ in range(5):
            self.sampler.sweep(self.workers)


class Tomotopy:
    def __init__(self, counts: sparse.csr_array, k: int) -> None:
        import tomotopy

        self.model = tomotopy.LDAModel(k=k, alpha=ALPHA, eta=GAMMA, seed=1)
        self.model.optim_interval = 0
        for tokens in token_lists(counts):
            self.model.add_doc(tokens)
        self.model.train(0, workers=1)

    def step(self) -> None:
        self.model.train(5, workers=1)

    def topics(self) -> np.ndarray:
        order = np.argsort(np.array(list(self.model.used_vocabs), int))
        return np.array([self.model.get_topic_word_dist(k) for k in range(self.model.k)])[:, order]


class Gensim:
    """Online variational Bayes. A step is one pass."""

    def __init__(self, counts: sparse.csr_array, k: int) -> None:
        from gensim import matutils, models

        self.corpus = list(matutils.Sparse2Corpus(counts, documents_columns=False))
        terms = {term: str(term) for term in range(counts.shape[1])}
        self.model = models.LdaModel(
            num_topics=k, id2word=terms, alpha=ALPHA, eta=GAMMA, eval_every=None, random_state=1
        )
        self.topics = self.model.get_topics

    def step(self) -> None:
        self.model.update(self.corpus)


class ScikitLearn:
    """Online variational Bayes. A step is one pass."""

    def __init__(self, counts: sparse.csr_array, k: int) -> None:
        from sklearn.decomposition import LatentDirichletAllocation

        priors = {"doc_topic_prior": ALPHA, "topic_word_prior": GAMMA}
        self.counts, size = counts, counts.shape[0]
        self.model = LatentDirichletAllocation(
            k, batch_size=512, total_samples=size, random_state=1, **priors
        )

    def step(self) -> None:
        self.model.partial_fit(self.counts)

    def topics(self) -> np.ndarray:
        return self.model.components_ / self.model.components_.sum(axis=1, keepdims=True)


def run_mallet(
    counts: sparse.csr_array, k: int, sweeps: int
) -> tuple[np.ndarray, np.ndarray] | None:
    """The seconds at every tenth sweep from the start, and the last topics. None without MALLET."""
    if not (mallet := shutil.which("mallet")):
        return None
    with tempfile.TemporaryDirectory() as folder:
        text, corpus, result = (Path(folder, name) for name in ("text", "corpus", "result"))
        text.write_text("".join(f"d x {' '.join(tokens)}\n" for tokens in token_lists(counts)))
        reading = "--input", text, "--output", corpus, "--keep-sequence", "--token-regex", r"\d+"
        subprocess.run([mallet, "import-file", *reading], check=True)
        options = {"input": corpus, "word-topic-counts-file": result, "num-topics": k}
        options |= {"alpha": ALPHA * k, "beta": GAMMA, "optimize-interval": 0, "random-seed": 1}
        options |= {"num-iterations": sweeps, "num-threads": 1, "show-topics-interval": 0}
        flags = [part for name, value in options.items() for part in (f"--{name}", str(value))]
        command = [mallet, "train-topics", *flags]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            marks = "total tokens", "<"
            times = [time.perf_counter() for line in process.stderr if line.startswith(marks)]

        table = np.full((k, counts.shape[1]), GAMMA)
        for _, term, *entries in map(str.split, result.read_text().splitlines()):
            for topic, count in (entry.split(":") for entry in entries):
                table[int(topic), int(term)] += int(count)
    return np.array(times[1:]) - times[0], table / table.sum(axis=1, keepdims=True)
