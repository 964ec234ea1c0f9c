import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import themes
from scipy import sparse
from sklearn.metrics import homogeneity_score
from sklearn.utils.estimator_checks import parametrize_with_checks

import crimetopics as ct
from crimetopics.sampling.core.chains import Workers
from crimetopics.settings.text import TextModelSettings

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture(scope="module")
def corpus():
    return ct.read_corpus(themes.documents(), max_df=1.0)


@pytest.fixture(scope="module")
def model(corpus):
    return ct.TopicModel(4, **themes.QUICK).fit(corpus)


# The checks' data are random fractions, and too little for topics to settle on.
@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
@parametrize_with_checks([ct.TopicModel(3, burn_in=5, samples=3)])
def test_scikit_learns_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "settings",
    [{}, {"lam": 0.1}, {"term_prior": "frequency"}, {"model": "sw"}, {"threads": 2}],
    ids=str,
)
def test_finds_the_themes_largest_first(corpus, settings):
    # With no topic to spare, one chain in five merges two themes.
    model = ct.TopicModel(8, **themes.QUICK, **settings).fit(corpus)
    found = [set(terms) - set(themes.FILLER) for terms in model.top_terms(5)]
    for theme in themes.THEMES.values():
        assert any(terms <= set(theme.split()) for terms in found)
    assert model.components_.sum(axis=1) == pytest.approx(1, abs=1e-4)
    proportions = model.transform(corpus)
    assert homogeneity_score(themes.documents()["label"], proportions.argmax(axis=1)) > 0.9
    assert (np.diff(model.topic_shares_) <= 0).all()
    assert np.corrcoef(proportions.mean(axis=0), model.topic_shares_)[0, 1] > 0.9


@pytest.mark.parametrize(("threads", "most"), [(None, 3), (1, 1), (2, 2)])
@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
def test_a_stated_number_of_threads_limits_every_step(monkeypatch, threads, most):
    used, brief = set(), {"burn_in": 2, "samples": 2, "threads": threads}
    monkeypatch.setattr("crimetopics.threads.available_cores", lambda: 3)
    monkeypatch.setattr("crimetopics.text.fitted.Workers", lambda n: used.add(n) or Workers(n))
    corpus = ct.read_corpus(themes.documents(20))
    model = ct.TopicModel("auto", **brief).fit(corpus)
    for step in model.transform, model.topic_stability, model.score:
        step(corpus)
    ct.evaluate_topics(corpus, 2, model="background", **brief)
    assert (used, model.summary_["settings"]["threads"]) == ({most}, threads or 1)


def test_the_empirical_part_takes_the_words_that_single_documents_repeat():
    table = themes.documents()
    table.loc[::12, "text"] += " alias" * 15
    corpus = ct.read_corpus(table, max_df=1.0)
    plain, sharp = (ct.TopicModel(4, lam=lam, **themes.QUICK).fit(corpus) for lam in (0, 0.3))
    alias = corpus.vocabulary.terms.index("alias")
    assert sharp.components_[:, alias].sum() < plain.components_[:, alias].sum() / 5
    terms = sharp.empirical_terms().set_index("term")
    assert terms["share"].idxmax() == "alias"
    assert terms["tokens"].sum() / corpus.counts.sum() == pytest.approx(
        sharp.summary_["empirical_share"]
    )
    assert plain.empirical_terms().empty


@pytest.mark.parametrize(
    ("given", "settled"),
    [
        ({}, ("background", 0, 200, 50)),
        ({"burn_in": 0, "lam": None}, ("background", 0, 0, 50)),
        ({"lam": 0}, ("balanced", 0, 800, 200)),
        ({"lam": 0.1, "samples": 9}, ("balanced", 0.1, 800, 9)),
        ({"model": "sw"}, ("sw", 0, 800, 200)),
    ],
    ids=str,
)
def test_a_given_lambda_or_model_is_the_published_one(given, settled):
    settings = TextModelSettings(**given)
    assert (settings.model, settings.lam, settings.burn_in, settings.samples) == settled


def test_the_default_keeps_filler_out_of_the_topics(corpus, model):
    filler = [corpus.vocabulary.terms.index(word) for word in themes.FILLER]
    plain = ct.TopicModel(4, lam=0, **themes.QUICK).fit(corpus)
    assert model.components_[:, filler].sum() < plain.components_[:, filler].sum() / 3
    assert plain.summary_["background_share"] == plain.summary_["empirical_share"] == 0


@pytest.mark.filterwarnings("ignore::crimetopics.ConvergenceWarning")
@pytest.mark.parametrize("topics", [1, 2, 30])
@pytest.mark.parametrize(
    "counts",
    [[[1]], [[3, 1, 0]], [[2], [0], [5]], [[1, 1]] * 6, np.eye(5, dtype=int), [[0, 0], [0, 1]]],
    ids=["token", "document", "term", "copies", "apart", "empty"],
)
def test_the_default_takes_corpora_with_too_little_for_their_topics(counts, topics):
    model = ct.TopicModel(topics, burn_in=5, samples=5).fit(counts)
    for table in model.components_, model.transform(counts):
        assert table.sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_the_default_finds_the_themes_of_three_word_notes():
    table = themes.documents(600)
    corpus = ct.read_corpus([" ".join(text.split()[:3]) for text in table["text"]])
    model = ct.TopicModel(4, burn_in=30, samples=10).fit(corpus)
    assert homogeneity_score(table["label"], model.transform(corpus).argmax(axis=1)) > 0.95


def test_a_document_gets_one_answer_in_any_batch_and_form(corpus, model):
    counts, whole = corpus.counts, model.transform(corpus)
    assert np.array_equal(model.transform(counts[[7, 3]]), whole[[7, 3]])
    assert np.array_equal(model.transform(counts.toarray()[::-1]), whole[::-1])
    assert np.array_equal(model.transform(sparse.coo_matrix(counts[[9]])), whole[[9]])
    assert np.array_equal(pickle.loads(pickle.dumps(model)).transform(corpus), whole)
    assert model.transform(0 * counts[[0]]) == pytest.approx(0.25)


def test_fractions_are_rounded_with_a_warning(corpus, model):
    with pytest.warns(ct.CrimetopicsWarning, match="have been rounded"):
        rounded = model.transform(corpus.counts[:5] * 1.01)
    assert np.array_equal(rounded, model.transform(corpus.counts[:5]))


def test_warns_of_an_unsettled_or_starved_fit(corpus):
    with pytest.warns(ct.ConvergenceWarning, match="Raise --burn-in"):
        ct.TopicModel(4, lam=0, burn_in=0, samples=12).fit(corpus)
    with pytest.warns(ct.CrimetopicsWarning, match="lower --lambda"):
        ct.TopicModel(4, lam=0.95, **themes.QUICK).fit(corpus)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "topics is 0"),
        ({"lam": 1}, "below 1"),
        ({"model": "sw", "lam": 0.1}, "Leave lambda out"),
        ({"model": "lsa"}, "balanced, sw, swb"),
        ({"alpha": 0}, "alpha is 0"),
        ({"gamma": 1e-30}, "Give 1e-08"),
        ({"samples": 0}, "samples is 0"),
    ],
)
def test_bad_settings_are_refused(corpus, settings, message):
    with pytest.raises(ct.InputError, match=message):
        ct.TopicModel(**settings).fit(corpus)


def test_bad_counts_are_refused(model):
    with pytest.raises(ct.InputError, match="every document is empty"):
        ct.TopicModel().fit(np.zeros((3, 3)))
    with pytest.raises(ct.InputError, match="The limits are"):
        ct.TopicModel().fit([[1e15, 1]])
    with pytest.raises(ct.InputError, match=r"vocabulary=model\.vocabulary_"):
        model.transform(ct.read_corpus(themes.documents(), max_df=0.5))


@pytest.mark.parametrize("name", ["background", "balanced", "swb"])
def test_a_saved_model_loads_whole(corpus, tmp_path, name):
    model = ct.TopicModel(4, model=name, **themes.QUICK).fit(corpus)
    model.save(tmp_path / "topics.crimetopics")
    loaded = ct.TopicModel.load(tmp_path / "topics.crimetopics")
    assert np.array_equal(loaded.transform(corpus), model.transform(corpus))
    assert loaded.topic_table().equals(model.topic_table())
    assert (loaded.summary_, loaded.vocabulary_) == (model.summary_, model.vocabulary_)
    assert (loaded.model, loaded.lam) == (name, 0)


def test_a_loaded_model_checks_a_tables_columns(corpus, tmp_path):
    table = pd.DataFrame(corpus.counts.toarray(), columns=corpus.vocabulary.terms)
    model = ct.TopicModel(4, **themes.QUICK).fit(table)
    model.save(tmp_path / "model")
    loaded = ct.TopicModel.load(tmp_path / "model")
    assert np.array_equal(loaded.transform(table), model.transform(table))
    with pytest.raises(ct.InputError, match="in their order"):
        loaded.transform(table.iloc[:, ::-1])


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_format_still_opens(version):
    model = ct.TopicModel.load(STORED / f"text-{version}.crimetopics")
    new = ct.read_corpus(
        ["the van lost a wheel and a tyre", "kitchen window"], vocabulary=model.vocabulary_
    )
    leading = model.transform(new).argmax(axis=1)
    for topic, theme in zip(leading, ("cars", "homes"), strict=True):
        assert set(model.top_terms(5)[topic]) <= {*themes.THEMES[theme].split(), *themes.FILLER}


def changed(tmp_path, **manifest):
    with (
        zipfile.ZipFile(STORED / "text-1.crimetopics") as old,
        zipfile.ZipFile(tmp_path / "changed", "w") as new,
    ):
        for name in old.namelist():
            content = old.read(name)
            new.writestr(
                name, json.dumps(json.loads(content) | manifest) if ".json" in name else content
            )
    return tmp_path / "changed"


def test_a_damaged_or_newer_model_is_refused(tmp_path):
    whole = (STORED / "text-1.crimetopics").read_bytes()
    (tmp_path / "cut").write_bytes(whole[:-40])
    at = whole.index(b"0.npy") + 200
    (tmp_path / "flipped").write_bytes(whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :])
    for name, message in ("cut", "damaged"), ("flipped", "damaged"), ("absent", "does not exist"):
        with pytest.raises(ct.InputError, match=message):
            ct.TopicModel.load(tmp_path / name)
    with pytest.raises(ct.InputError, match="Upgrade crimetopics"):
        ct.TopicModel.load(changed(tmp_path, format_version=99))
    with pytest.raises(ct.InputError, match="differ in size"):
        ct.TopicModel.load(changed(tmp_path, vocabulary={"terms": ["one"], "tokeniser": None}))


@pytest.mark.filterwarnings("ignore")  # The peers' own deprecations.
def test_feeds_pyldavis_and_gensim(corpus, model):
    pyldavis, gensim = pytest.importorskip("pyLDAvis"), pytest.importorskip("gensim")
    prepared = pyldavis.prepare(**model.to_pyldavis(corpus), n_jobs=1)
    assert prepared.topic_order == [1, 2, 3, 4]
    assert prepared.topic_coordinates["Freq"].to_numpy() / 100 == pytest.approx(
        model.topic_shares_, abs=0.03
    )
    coherence = gensim.models.CoherenceModel(
        model, **corpus.to_gensim(), coherence="u_mass", topn=5
    )
    assert -0.5 < coherence.get_coherence() < 0


def test_a_few_huge_documents_do_not_make_the_defaults_largest_topic(tmp_path):
    rng, counts = np.random.default_rng(0), np.zeros((93, 30), int)
    counts[:60, :10], counts[60:90, 10:20] = rng.poisson(2, (60, 10)), rng.poisson(2, (30, 10))
    counts[90:, 20:] = rng.poisson(300, (3, 10))
    model = ct.TopicModel(3, **themes.QUICK).fit(counts)
    assert (model.components_.argmax(axis=1) // 10).tolist() == [0, 1, 2]
    assert model.topic_shares_ == pytest.approx(np.array([60, 30, 3]) / 93, abs=0.02)
    model.save(tmp_path / "model.crimetopics")
    assert ct.TopicModel.load(tmp_path).topic_shares_.tolist() == model.topic_shares_.tolist()
