"""The corpora that the studies use."""

from dataclasses import replace
from pathlib import Path

import numpy as np

import crimetopics as ct

# Each file, and how to read it. NYTimes and KOS are both UCI bag-of-words files.
CORPORA = {
    "20ng": ("docword.20ng.txt.gz", {}),
    "movies": ("movies.jsonl.gz", {"min_df": 2, "max_df": 1.0}),
    "kos": ("docword.kos.txt.gz", {}),
    "nytimes": ("docword.nytimes.txt.gz", {}),
}
# The paper takes this many of NYTimes' 300,000 articles, and does not say which.
MOST_UCI_DOCUMENTS = 6800
OPTION = {"nargs": "+", "choices": CORPORA, "default": ["20ng", "movies"]}


def read(name: str, data: Path) -> ct.Corpus:
    """One of `CORPORA`."""
    file, settings = CORPORA[name]
    if name == "20ng":
        return ct.read_corpus(data / "text" / file, labels=data / "text" / "labels.20ng.txt")
    corpus = ct.read_corpus(data / "text" / file, **settings)
    return corpus if corpus.texts else _first_documents(corpus, MOST_UCI_DOCUMENTS)


def _first_documents(corpus: ct.Corpus, size: int) -> ct.Corpus:
    """The first documents, with the terms that five or more of them have."""
    counts = corpus.counts[:size]
    kept = np.flatnonzero((counts > 0).sum(axis=0) >= 5)
    terms = tuple(corpus.vocabulary.terms[term] for term in kept)
    return replace(
        corpus,
        counts=counts[:, kept].sorted_indices(),
        vocabulary=replace(corpus.vocabulary, terms=terms),
        documents=corpus.documents[:size],
    )
