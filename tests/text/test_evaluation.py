import json

import numpy as np
import pandas as pd
import pytest
import themes
from scipy import sparse

import crimetopics as ct
from crimetopics.report.text_scores import advice
from crimetopics.text.baselines import BASELINES
from crimetopics.text.evaluation.scoring import Split
from crimetopics.text.fitted import fit_topics, infer
from crimetopics.text.measures.topics import log_likelihoods
from crimetopics.text.topic_model import checked_settings

EVERY_MODEL = ["background", "balanced", "sw", "swb", "nmf", "kmeans", "embeddings", "random"]


@pytest.fixture(scope="module")
def corpus():
    table = themes.documents()
    table.loc[3, "text"], table.loc[5, "label"] = "", ""
    return ct.read_corpus(table, label_column="label", max_df=1.0)


@pytest.fixture(scope="module")
def evaluation(corpus):
    return ct.evaluate_topics(corpus, 4, lam=[0, 0.3], model=EVERY_MODEL, **themes.QUICK)


@pytest.fixture(scope="module")
def settled(corpus):
    """The best of three starts, since now and then LDA's chain sticks with two themes joined."""
    settings = {"lam": [0, 0.3], "model": ["balanced", "random"], **themes.QUICK}
    runs = (ct.evaluate_topics(corpus, 4, random_state=seed, **settings) for seed in range(3))
    return min(runs, key=lambda run: run.scores["completion_perplexity"][0])


def test_the_split_loses_nothing_and_shares_nothing(corpus):
    split = Split.from_counts(corpus.counts, 0)
    assert sorted([3, *split.train_rows, *split.test_rows]) == list(range(240))
    assert len(split.test_rows) == 48
    assert (split.seen + split.hidden != corpus.counts[split.test_rows]).nnz == 0
    assert (split.hidden.sum(axis=1) == 15).all()


def test_lda_completes_documents_about_as_well_as_the_truth(settled):
    scores = settled.scores.drop_duplicates("model").set_index("model")
    chances = np.array([24 / 8 + 2 / 32] * 8 + [2 / 32] * 24 + [4 / 3] * 3) / 30
    best = np.exp(-chances @ np.log(chances))
    assert scores.loc["balanced", "completion_perplexity"] == pytest.approx(best, rel=0.08)
    assert scores.loc["random", "completion_perplexity"] > 1.8 * best
    assert scores.loc["balanced", "ari"] > 0.95 > 0.1 > scores.loc["random", "ari"]
    assert scores.loc["tfidf", "accuracy"] > 0.95 > 0.5 > scores.loc["random", "accuracy"]


def test_lambda_trades_recall_for_precision_and_the_tests_say_so(settled, evaluation):
    tests = settled.tests.set_index("measure")
    assert tests.loc["precision", "p_value"] < 0.01 < 0.99 < tests.loc["recall", "p_value"]
    assert tests.loc["entropy", "difference"] < 0 < tests.loc["entropy", "p_value"] < 0.01
    assert set(evaluation.tests["against"]) == {"background", "lda", "sw", "swb"}


@pytest.mark.parametrize("settings", [{}, {"lam": 0.3}, {"model": "sw"}, {"model": "swb"}], ids=str)
def test_the_whole_model_is_a_distribution_that_has_not_seen_the_hidden_half(corpus, settings):
    split = Split.from_counts(corpus.counts, 0)
    fitted = fit_topics(split.train, checked_settings(ct.TopicModel(4, **themes.QUICK, **settings)))
    everything = sparse.csr_array(np.ones(split.test.shape))
    probe = Split(*[None] * 4, split.seen, everything)
    half = infer(fitted, split.seen)
    chances = probe.mixed(probe.completed(half.proportions, fitted.eta.T), fitted, half)
    assert chances.reshape(everything.shape).sum(axis=1) == pytest.approx(1, abs=1e-4)


@pytest.mark.exhaustive
def test_lists_give_every_combination_and_curves(corpus):
    evaluation = ct.evaluate_topics(
        corpus, [2, 4, 6], lam=0, alpha=[0.1, 1], model="balanced", **themes.QUICK
    )
    table = evaluation.scores.dropna(subset="topics").pivot(index="topics", columns="alpha")
    assert table["completion_perplexity"].shape == (3, 2)
    assert (
        table.loc[2, ("completion_perplexity", 0.1)] > table.loc[4, ("completion_perplexity", 0.1)]
    )
    axes = evaluation.plot()
    assert (axes[0].get_xlabel(), len(axes[0].lines)) == ("K", 2)


def test_saved_scores_say_which_see_their_own_document(evaluation, tmp_path):
    evaluation.save(tmp_path)
    assert len(pd.read_csv(tmp_path / "scores.csv")) == 10
    assert "same document" in json.loads((tmp_path / "summary.json").read_text())["note"]
    assert evaluation.plot()[0].get_title().endswith("*")


def test_a_baseline_that_cannot_find_so_many_topics_costs_no_other_result(corpus):
    with pytest.warns(ct.CrimetopicsWarning, match="nmf, 50 topics is left out"):
        evaluation = ct.evaluate_topics(corpus, 50, model=["random", "nmf"])
    assert evaluation.scores["model"].tolist() == ["random", "tfidf"]


def test_terms_that_only_held_out_documents_have_are_counted():
    table = themes.documents(50)
    table["text"] += [f" only{'x' * n}" for n in range(1, 51)]
    evaluation = ct.evaluate_topics(ct.read_corpus(table, min_df=1), 2, model="random")
    assert evaluation.summary["held_out"] == {
        "documents": 10,
        "unseen_terms": 10,
        "unseen_tokens": 10,
    }


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"lam": [0, 2]}, "lambda is 2"),
        ({"model": "lsa"}, "Choose from"),
        ({"alpha": []}, "empty"),
        ({"n_components": "auto"}, "as 10,20"),
    ],
)
def test_bad_lists_are_refused(corpus, settings, message):
    with pytest.raises(ct.InputError, match=message):
        ct.evaluate_topics(corpus, **settings)


@pytest.mark.filterwarnings("ignore")  # tomotopy's own deprecations.
@pytest.mark.exhaustive
def test_held_out_likelihood_matches_tomotopys_within_seed_noise(data):
    tomotopy = pytest.importorskip("tomotopy")
    split = Split.from_counts(ct.read_corpus(data / "text" / "docword.kos.txt.gz").counts[::6], 0)
    used = np.flatnonzero(split.train.sum(axis=0))
    train, test = split.train[:, used], split.test[:, used]

    def ours(seed):
        return (
            ct.TopicModel(8, lam=0, burn_in=199, samples=1, random_state=seed)
            .fit(train)
            .components_
        )

    def theirs(seed):
        peer = tomotopy.LDAModel(k=8, alpha=0.1, eta=0.01, seed=seed)
        peer.optim_interval = 0
        for row in train.toarray():
            peer.add_doc(np.repeat(np.arange(len(row)), row).astype(str).tolist())
        peer.train(200, workers=1)
        order = np.argsort(np.array(list(peer.used_vocabs), int))
        return np.array([peer.get_topic_word_dist(k) for k in range(8)])[:, order]

    first, second = (
        [log_likelihoods(fit(seed), test, 0.1).sum() / test.sum() for seed in range(1, 6)]
        for fit in (ours, theirs)
    )
    error = np.sqrt((np.var(first, ddof=1) + np.var(second, ddof=1)) / 5)
    assert error < 0.01
    assert abs(np.mean(first) - np.mean(second)) < 4 * error


def test_the_advice_names_a_model_that_fit_takes_and_the_placebo_comes_last(evaluation):
    scores, summary = evaluation.scores, evaluation.summary
    assert scores["quality"].to_numpy() == pytest.approx(
        scores["npmi"] * scores["diversity"], nan_ok=True
    )
    assert scores.loc[scores["quality"].idxmin(), "model"] == "random"
    assert scores.loc[scores["completion_perplexity_mixture"].idxmax(), "model"] == "random"
    assert scores.loc[summary["recommended"], "model"] not in BASELINES

    rows = [
        row | {"quality": {"swb": 0.2, "nmf": 0.9}.get(row["model"], 0.1)}
        for row in summary["scores"]
    ]
    place = [row["model"] for row in rows].index("swb")
    first, *_, last = advice(summary | {"scores": rows, "recommended": place})
    assert first == "Fit with --topics 4 --model swb."
    assert "baseline (NMF) scores 0.900" in last


def test_topics_that_leave_documents_out_are_not_recommended():
    table = themes.documents()
    table["text"] = table["text"].str.split().str[:6].str.join(" ")
    with pytest.warns(ct.CrimetopicsWarning, match="Short documents"):
        evaluation = ct.evaluate_topics(
            ct.read_corpus(table), 4, lam=[0.6, 0], model="balanced", **themes.QUICK
        )
    assert evaluation.summary["recommended"] == 1
