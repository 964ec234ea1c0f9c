"""Planted topics are stable and `auto` finds their number. Noise has no stable topic."""

import json

import numpy as np
import pytest

import crimetopics as ct
from text import planted


def corpus(topics, documents, length):
    rng = np.random.default_rng(0)
    proportions = rng.dirichlet(np.full(topics, 0.8 / topics), documents)
    return planted.documents(planted.topics(topics, rng), proportions, length, 0.3, rng)


@pytest.mark.parametrize(
    ("topics", "documents", "length"),
    [(4, 120, 60), pytest.param(7, 2000, 12, marks=pytest.mark.exhaustive)],
)
def test_auto_finds_the_planted_number_and_those_topics_are_stable(topics, documents, length):
    counts = corpus(topics, documents, length)
    model = ct.TopicModel("auto").fit(counts)
    assert len(model.components_) == topics
    tried = json.loads(json.dumps(model.summary_["topic_counts"]))
    assert {topics - 1, topics + 1} <= {row["topics"] for row in tried}
    assert model.topic_stability(counts).min() >= 0.8


def test_topics_of_noise_are_unstable():
    counts = corpus(1, 400, 30)
    assert ct.TopicModel(3).fit(counts).topic_stability(counts).max() < 0.5


def test_few_documents_have_no_stability_and_no_auto():
    counts = corpus(2, 19, 30)
    assert ct.TopicModel(2).fit(counts).topic_stability(counts) is None
    with pytest.raises(ct.InputError, match="auto needs 20 documents"):
        ct.TopicModel("auto").fit(counts)
