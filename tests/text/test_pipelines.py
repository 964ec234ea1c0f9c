"""TopicModel among scikit-learn's own estimators, and the order in which it shows terms."""

import numpy as np
import pytest
import themes
from sklearn.ensemble import BaggingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import Binarizer, FunctionTransformer
from sklearn.utils import estimator_checks

import crimetopics as ct

TRAIN = themes.documents(120)
BRIEF = {"burn_in": 30, "samples": 5}


def test_terms_are_words_in_a_pipeline_and_after_saving(tmp_path):
    model, test = ct.TopicModel(8, **themes.QUICK), themes.documents(50, seed=1)
    model.set_output(transform="pandas")
    pipeline = make_pipeline(CountVectorizer(), model, LogisticRegression())
    assert pipeline.fit(TRAIN["text"], TRAIN["label"]).score(test["text"], test["label"]) > 0.95
    assert model.vocabulary_.terms == tuple(pipeline[0].get_feature_names_out())
    assert model.top_terms(1)[0][0] in themes.WORDS
    assert model.top_terms(1)[0][0] in model._repr_html_()
    assert [*pipeline[:-1].get_feature_names_out()] == [*pipeline[-1].feature_names_in_]

    model.save(tmp_path / "model")
    loaded = ct.TopicModel.load(tmp_path / "model")
    corpus = ct.read_corpus(test["text"], vocabulary=loaded.vocabulary_)
    assert np.array_equal(loaded.transform(corpus), pipeline[:-1].transform(test["text"]))


def test_words_are_followed_through_other_steps_and_into_a_search():
    search = GridSearchCV(ct.TopicModel(**BRIEF), {"n_components": [2]}, cv=2)
    steps = FunctionTransformer(list), CountVectorizer(), SelectKBest(chi2, k=9), search
    make_pipeline(*steps).fit(TRAIN["text"], TRAIN["label"])
    chosen = steps[1].get_feature_names_out()[steps[2].get_support()]
    assert search.best_estimator_.vocabulary_.terms == tuple(chosen)


def test_words_are_followed_through_nested_and_cached_pipelines(tmp_path):
    words = tuple(CountVectorizer().fit(TRAIN["text"]).get_feature_names_out())
    model, counting = ct.TopicModel(2, **BRIEF), (FunctionTransformer(list), CountVectorizer())
    nested = make_pipeline(make_pipeline(*counting), make_union(make_pipeline(Binarizer(), model)))
    nested.fit(TRAIN["text"])
    assert model.vocabulary_.terms == words
    cached = make_pipeline(CountVectorizer(), model, "passthrough", memory=str(tmp_path))
    assert cached.fit(TRAIN["text"])[1].vocabulary_.terms == words


def test_columns_that_were_shuffled_or_never_named_get_no_words():
    inner = make_pipeline(ct.TopicModel(2, **BRIEF), LogisticRegression())
    bagging = BaggingClassifier(inner, 1, bootstrap_features=True, random_state=0)
    pipeline = make_pipeline(CountVectorizer(), bagging).fit(TRAIN["text"], TRAIN["label"])
    assert bagging.estimators_[0][0].vocabulary_ is None
    counts = pipeline[0].transform(TRAIN["text"])
    assert make_pipeline(Binarizer(), inner[0]).fit(counts)[-1].vocabulary_ is None


def test_a_matrix_may_be_given_its_terms():
    counts = (vectoriser := CountVectorizer()).fit_transform(TRAIN["text"])
    words, model = vectoriser.get_feature_names_out(), ct.TopicModel(2, **BRIEF)
    assert model.fit(counts).vocabulary_ is None
    for terms in words, vectoriser.vocabulary_:
        assert model.fit(counts, terms=terms).vocabulary_.terms == tuple(words)
    with pytest.raises(ct.InputError, match="input_features is not equal"):
        model.get_feature_names_out(words[::-1])
    with pytest.raises(ct.InputError, match="terms should have length"):
        model.fit(counts, terms=words[1:])


@pytest.mark.parametrize("check", ["", "_pandas"])
@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
def test_scikit_learns_checks_of_feature_names(check):
    run = getattr(estimator_checks, f"check_transformer_get_feature_names_out{check}")
    run("TopicModel", ct.TopicModel(3, **BRIEF))


def test_a_search_prefers_the_planted_topics_and_gains_nothing_from_a_small_vocabulary():
    pipeline = make_pipeline(CountVectorizer(), ct.TopicModel(**BRIEF))
    grid = {"topicmodel__n_components": [1, 4], "countvectorizer__max_features": [6, None]}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(TRAIN["text"])
    assert [*search.best_params_.values()] == [None, 4]
    # One topic is the corpus's own frequencies.
    assert search.cv_results_["mean_test_score"][2] == pytest.approx(
        0, abs=0.05 * search.best_score_
    )


def test_terms_are_shown_by_relevance():
    corpus = ct.read_corpus(TRAIN["text"], max_df=1.0)
    model = ct.TopicModel(4, lam=0, **BRIEF).fit(corpus)
    eta, terms = model.get_topics(), np.array(corpus.vocabulary.terms)
    lift = eta / (corpus.counts.sum(axis=0) / corpus.counts.sum())
    by_relevance = terms[np.argsort(-0.6 * np.log(eta) - 0.4 * np.log(lift), kind="stable")[:, :9]]
    by_probability = terms[np.argsort(-eta, kind="stable")[:, :9]]
    assert (by_relevance != by_probability).any()
    assert model.topic_table(9)["term"].tolist() == by_relevance.ravel().tolist()
    assert model.top_terms(9, relevance=0.6) == by_relevance.tolist()
    assert model.top_terms(9) == by_probability.tolist()
