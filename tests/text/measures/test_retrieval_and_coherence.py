import tracemalloc

import numpy as np
import pytest
from scipy import sparse, stats

from crimetopics import InputError, metrics
from crimetopics.text.measures import topics as retrieval
from crimetopics.text.measures.topics import (
    Coherence,
    diversity,
    entropy,
    npmi,
    retrieval_scores,
    top_term_ids,
)


def test_retrieval_equals_the_one_row_measures_across_blocks(monkeypatch):
    monkeypatch.setattr(retrieval, "_BLOCK_BYTES", 3 * 30 * 8)
    rng = np.random.default_rng(0)
    proportions, topics = rng.dirichlet(np.ones(4), 11), rng.dirichlet(np.full(30, 0.3), 4)
    counts = rng.poisson(0.6, (11, 30))
    counts[4], counts[7] = 0, counts[7] + 1
    scores = retrieval_scores(proportions, topics, sparse.csr_array(counts), top=5)

    assert list(scores.index) == [0, 1, 2, 3, 5, 6, 7, 8, 9, 10]
    for document, row in scores.iterrows():
        q, y = proportions[document] @ topics, counts[document]
        hits = np.count_nonzero(y[np.argsort(-q)[:5]])
        assert row.to_dict() == pytest.approx(
            {
                "recall": metrics.kl_recall(q, y),
                "precision": metrics.kl_precision(q, y),
                "r_at_j": hits / np.count_nonzero(y),
                "p_at_j": hits / 5,
                "l1": metrics.l1_distance(q, y),
            },
            rel=1e-10,
        )


def test_stored_zeros_and_repeats_are_not_distinct_terms():
    counts = sparse.csr_array(([1, 1, 0, 0], [0, 0, 1, 2], [0, 3, 4]), shape=(2, 3))
    scores = retrieval_scores(np.ones((2, 1)), np.array([[0.5, 0.5, 0]]), counts)
    assert scores[["recall", "r_at_j", "p_at_j", "l1"]].to_numpy() == pytest.approx(
        np.array([[np.log(0.5), 1, 1 / 3, 1]])
    )
    assert counts.nnz == 4


def test_retrieval_never_holds_every_documents_distribution(monkeypatch):
    monkeypatch.setattr(retrieval, "_BLOCK_BYTES", 400_000)
    topics = np.random.default_rng(0).dirichlet(np.ones(5000), 1)
    counts = sparse.eye_array(300, 5000, format="csr")
    tracemalloc.start()
    retrieval_scores(np.ones((300, 1)), topics, counts)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300 * 5000 * 8 / 5


@pytest.mark.parametrize(
    ("proportions", "counts", "message"),
    [
        ([[1]], [[1, 1, 1]], "numbers of terms differ"),
        ([[1], [1]], [[1, 1]], "numbers of documents differ"),
        ([[np.nan]], [[1, 1]], "row 0 of proportions"),
        ([[1]], [[1, -1]], "negative"),
    ],
)
def test_retrieval_refuses_arrays_that_do_not_fit(proportions, counts, message):
    with pytest.raises(InputError, match=message):
        retrieval_scores(np.array(proportions), np.full((1, 2), 0.5), sparse.csr_array(counts))


def test_top_terms_break_ties_by_lower_id_and_stop_at_the_vocabulary():
    topics = np.array([[0.1, 0.2, 0.4, 0.2, 0.1], [0.2] * 5])
    assert top_term_ids(topics, 2).tolist() == [[2, 1], [0, 1]]
    assert top_term_ids(topics, 9).tolist() == [[2, 1, 3, 0, 4], [0, 1, 2, 3, 4]]


def test_entropy_matches_scipy():
    topics = np.array([[1, 0, 0], [0.5, 0.5, 0], [0.7, 0.2, 0.1]])
    assert entropy(topics) == pytest.approx(stats.entropy(topics, axis=1))


def test_coherence_of_a_worked_case_with_an_unseen_term():
    coherence = Coherence(sparse.csr_array([[5, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0]]))
    scores = coherence(np.array([[0, 1, 2], [2, 1, 0]]), (1, 2, 20))
    assert scores[1].tolist() == [0, 0]
    assert np.exp(scores[2]) == pytest.approx([2 / 3, 1 / 4])
    assert np.exp(scores[20]) == pytest.approx([2 / 3 * 1 / 3 * 1, 1 / 4 * 1 / 4 * 2])
    with pytest.raises(InputError, match="length is 3"):
        coherence(np.array([[0, 1]]), (3,))
    with pytest.raises(InputError, match="ids from 0 to 2"):
        coherence(np.array([[0, -1]]), (2,))


def test_coherence_matches_gensim(monkeypatch):
    gensim = pytest.importorskip("gensim")
    rng = np.random.default_rng(1)
    counts = rng.poisson(np.linspace(0.1, 1, 15), (40, 15))
    top = np.array([rng.permutation(15)[:10] for _ in range(3)])
    corpus = [[(term, n) for term, n in enumerate(row) if n] for row in counts]
    # gensim adds its constant to the share of documents with both terms, and averages the pairs.
    monkeypatch.setattr(gensim.topic_coherence.direct_confirmation_measure, "EPSILON", 1 / 40)
    for length, ours in Coherence(sparse.csr_array(counts))(top, (5, 10)).items():
        theirs = gensim.models.CoherenceModel(
            topics=top[:, :length].astype(str).tolist(),
            corpus=corpus,
            dictionary=gensim.corpora.Dictionary.from_corpus(corpus),
            coherence="u_mass",
        ).get_coherence_per_topic()
        assert ours / (length * (length - 1) / 2) == pytest.approx(theirs)


def test_npmi_matches_gensim():
    gensim = pytest.importorskip("gensim")
    rng = np.random.default_rng(1)
    counts = rng.poisson(np.linspace(0.5, 1, 15), (40, 15))
    top = np.array([rng.permutation(15)[:10] for _ in range(3)])
    texts = [np.flatnonzero(row).astype(str).tolist() for row in counts]
    theirs = gensim.models.CoherenceModel(
        topics=top.astype(str).tolist(),
        texts=texts,
        dictionary=gensim.corpora.Dictionary(texts),
        coherence="c_npmi",
        window_size=15,
        processes=1,
    )
    assert npmi(top, sparse.csr_array(counts)) == pytest.approx(theirs.get_coherence_per_topic())


def test_npmi_at_its_limits_ignores_empty_documents():
    counts = sparse.csr_array([[1, 3, 0, 1, 1, 0], [0, 0, 2, 1, 1, 0], [0] * 6])
    pairs = {(0, 1): 1, (0, 2): -1, (0, 3): 0, (3, 4): 0, (0, 5): -1}
    assert npmi(np.array([*pairs]), counts) == pytest.approx([*pairs.values()])
    assert npmi(np.array([[0]]), counts) == [0]


def test_diversity_counts_a_shared_term_once():
    assert diversity(np.array([[0, 1, 2], [2, 1, 3]])) == 4 / 6
