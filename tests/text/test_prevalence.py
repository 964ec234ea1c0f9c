"""Prevalence finds the shares that were planted in groups, and its intervals hold them."""

import numpy as np
import pandas as pd
import pytest
import themes

import crimetopics as ct
from crimetopics.settings.text import PrevalenceSettings
from crimetopics.text.groups import find_groups
from crimetopics.text.prevalence import measure
from crimetopics.text.topic_model import fitted_and_counts
from text import planted


@pytest.fixture(scope="module")
def topics():
    return planted.topics(4, np.random.default_rng(0))


def notes(topics, means, seed):
    """A note of about 12 tokens, with filler, for each row of mean proportions."""
    rng = np.random.default_rng(seed)
    proportions = np.array([rng.dirichlet(0.6 * mean) for mean in means])
    return planted.documents(topics, proportions, 12, 0.3, rng)


@pytest.fixture(scope="module")
def model(topics):
    return ct.TopicModel(4).fit(notes(topics, np.full((3000, 4), 0.25), 1))


@pytest.mark.parametrize(("size", "groups"), [(20, 100), (300, 40)])
def test_intervals_hold_the_true_shares_and_differences_keep_their_size(
    topics, model, size, groups
):
    truth = np.random.default_rng(size).dirichlet(np.full(4, 2.0), groups)
    counts = notes(topics, truth.repeat(size, axis=0), 2)
    found = ct.topic_prevalence(model, counts, [f"beat {n // size}" for n in range(groups * size)])
    true = truth[:, (model.components_ @ topics.T).argmax(axis=1)].ravel()
    assert 0.83 < ((found["lower_90"] <= true) & (true <= found["upper_90"])).mean() < 0.98
    # The mean of the documents' own proportions has a slope of about 0.85.
    assert np.polyfit(true, found["prevalence"], 1)[0] == pytest.approx(1, abs=0.07)


def test_only_a_group_that_differs_stands_out(topics, model):
    means = np.full((2000, 4), 0.25)
    means[:50] = 0.7, 0.1, 0.1, 0.1
    beats = pd.DataFrame({"beat": [f"beat {n // 50}" for n in range(2000)]})
    groups = find_groups(beats, PrevalenceSettings(), [])
    (found,) = measure(*fitted_and_counts(model, notes(topics, means, 3)), groups)
    (standout,) = found.summary()["standouts"]
    first = (model.components_ @ topics[0]).argmax() + 1
    assert (standout["group"], standout["topic"]) == ("beat 0", first)


def test_a_group_depends_on_no_other_and_one_document_says_nothing():
    table = themes.documents(60)
    table.loc[0, "label"], table.loc[1, "label"] = "alone", None
    table.loc[2, ["text", "label"]] = "", "empty"
    corpus = ct.read_corpus(table, label_column="label")
    model = ct.TopicModel(4).fit(corpus)
    found = ct.topic_prevalence(model, corpus).set_index("group")
    assert set(found.index) == {"alone", *themes.THEMES}
    assert found.loc["alone", ["lower_90", "upper_90"]].to_numpy().tolist() == [[0, 1]] * 4
    cars = ct.topic_prevalence(model, table[table["label"] == "cars"], "label").set_index("group")
    pd.testing.assert_frame_equal(cars, found.loc["cars"])
    with pytest.raises(ct.InputError, match="60 documents, and 3 values"):
        ct.topic_prevalence(model, corpus, [1, 2, 3])


@pytest.mark.parametrize("kind", [pd.Series, np.array, pd.Categorical, pd.DataFrame])
def test_each_documents_group_may_come_in_any_container(topics, model, kind):
    counts, beats = notes(topics, np.full((40, 4), 0.25), 3), ["north", "south"] * 20
    found = ct.topic_prevalence(model, counts, kind(beats))
    assert found.equals(ct.topic_prevalence(model, counts, beats))
