import json

import numpy as np
import pandas as pd
import pytest
import themes

import crimetopics as ct
from crimetopics.settings.text import TextModelSettings
from crimetopics.text.seeds import Seeds, read_seed_words

# The two smallest themes, which would otherwise come last.
SEEDS = {"Night life": ["Beer", "darts"], "Shoplifting": ["till"]}


@pytest.fixture(scope="module")
def corpus():
    return ct.read_corpus(themes.documents(), max_df=1.0)


def assert_found(model, corpus):
    leading, labels = model.transform(corpus).argmax(axis=1), themes.documents()["label"]
    for topic, theme in enumerate(("pubs", "shops")):
        assert ((leading == topic) == (labels == theme)).mean() > 0.97
        assert set(model.top_terms(6)[topic]) <= {*themes.THEMES[theme].split(), *themes.FILLER}


@pytest.mark.parametrize("settings", [{}, {"lam": 0}, {"lam": 0.1}, {"model": "swb"}], ids=str)
def test_seeded_topics_come_first_and_learn_the_rest_of_their_words(corpus, settings):
    model = ct.TopicModel(4, seed_words=SEEDS, **themes.QUICK, **settings).fit(corpus)
    assert_found(model, corpus)
    assert model.seeds_ == {"Night life": ["beer", "darts"], "Shoplifting": ["till"]}
    assert model.components_.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert model.topic_shares_[2] > model.topic_shares_[3] > model.topic_shares_[0]


def test_a_larger_subject_does_not_take_over_a_seeded_topic():
    table = themes.documents()
    table.loc[:5, "text"] = ["arson smoke flames petrol ladder " * 3] + ["smoke flames arson"] * 5
    corpus = ct.read_corpus(table, max_df=1.0, min_df=1, phrases=False)
    model = ct.TopicModel(5, seed_words={"Arson": "arson"}, **themes.QUICK).fit(corpus)
    assert [*np.flatnonzero(model.transform(corpus).argmax(axis=1) == 0)] == [*range(6)]


def test_auto_counts_the_seeded_topics(corpus):
    model = ct.TopicModel("auto", seed_words=SEEDS, burn_in=30, samples=10).fit(corpus)
    assert min(row["topics"] for row in model.summary_["topic_counts"]) == 3
    assert len(model.components_) == 4
    assert_found(model, corpus)


def test_names_reach_the_folder_and_the_stored_model(run, tmp_path):
    notes, seeds, out = tmp_path / "notes.csv", tmp_path / "seeds.txt", tmp_path / "out"
    themes.documents().to_csv(notes, index=False)
    seeds.write_text("<b>Pubs: beer, darts, ale\n@Shops: till\n")
    run("text", "fit", notes, "--topics", 4, "--max-df", "1.0", "--seed-words", seeds, "--out", out)
    summary = json.loads((out / "summary.json").read_text())
    assert [row["seeded"] for row in summary["topics"]] == [True, True, False, False]
    assert "ale (<b>Pubs)" in summary["warnings"][0]
    names = pd.read_csv(out / "topics.csv").fillna("").groupby("topic")["name"].first()
    assert [*names] == ["<b>Pubs", "'@Shops", "", ""]
    assert "&lt;b&gt;Pubs" in (out / "report.html").read_text("utf-8")

    loaded = ct.TopicModel.load(out)
    assert loaded.seeds_ == {"<b>Pubs": ["beer", "darts"], "@Shops": ["till"]}
    assert loaded.seed_words == {"<b>Pubs": ["beer", "darts", "ale"], "@Shops": ["till"]}


@pytest.mark.parametrize(
    ("words", "terms"),
    [
        ("BIKES", ["bike", "bike_rack"]),
        ("Forced entry", ["forced_entry"]),
        ("forced_entry", ["forced_entry"]),
        ("no forced entry", ["no_forced_entry"]),
        ("entry", ["forced_entry"]),
        ("the sheds and windows", ["shed", "window"]),
        ("ra*, *try", ["bike_rack", "forced_entry"]),
    ],
)
def test_seed_words_are_split_as_the_documents_are(words, terms):
    notes = "Forced entry. Bike. Shed", "No forced entry. Window", "Bike rack. Shed", "Van. Lock"
    texts = [f"{note}. {'x' * size}, {'y' * size}" for note in notes for size in range(2, 12)]
    corpus = ct.read_corpus(texts, stem=True, language="en", max_df=1.0)
    given = read_seed_words(TextModelSettings(seed_words={"Mine": words}))
    (columns,) = Seeds.find(given, corpus.counts, corpus.vocabulary, []).columns
    assert [corpus.vocabulary.terms[column] for column in columns] == terms


def test_a_bare_matrix_takes_column_numbers():
    counts = np.kron(np.eye(3, dtype=int), np.full((5, 2), 9))
    model = ct.TopicModel(3, seed_words={"Last": [5]}).fit(counts)
    assert set(model.top_terms(2)[0]) == {"4", "5"}


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("# Mine\n\nCafé, bar: beer, pint glass # Late\r\nShops : till\n", "utf-8-sig"),
        ("• Café, bar: “beer”; pint glass\nShops: till", "cp1252"),
        ('"Café, bar: beer, pint glass",,\nShops:,till,\n,,\n', "utf-8"),
        ('"Café, bar" = ["beer", "pint glass"]\nShops = ["till"]', "utf-8"),
        ('Topic,Words\n"Café, bar","beer, pint glass"\nShops,till\n', "utf-8"),
        ('Mine\nWords;Topic;By\n"beer\npint glass";Café,\xa0bar;Jo\ntill;Shops;Al', "utf-8"),
        ("name\tword\nCafé, bar\tbeer\nShops\ttill\nCafé, bar\tpint glass\n", "utf-16"),
    ],
)
def test_files_are_read_as_people_save_them(tmp_path, text, encoding):
    (tmp_path / "seeds").write_bytes(text.encode(encoding))
    words = read_seed_words(TextModelSettings(seed_words=tmp_path / "seeds"))
    assert words == {"Café, bar": ["beer", "pint glass"], "Shops": ["till"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Nothing\n", "has no topic"),
        ("Pubs: beer\ntill, aisle\n", "line 2: this is not one name"),
        ("Pubs,Shops\nbeer,till\n", "needs the headings"),
        ("Pubs:\n- beer\n", "line 1"),
        ("Pubs: beer Shops: till\n", "line 1"),
        ("Pubs: ale, the\n", 'no seed word of "Pubs" is among the terms: ale, the'),
        ("A: beer\nB: till\nC: van\n", "3 topics, and --topics, which counts them too, is 2"),
        ("Pubs: " + "beer," * 2001, "may have 2,000 words"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_file_is_refused(corpus, tmp_path, text, message):
    (tmp_path / "seeds").write_text(text)
    with pytest.raises(ct.InputError, match=message):
        ct.TopicModel(2, seed_words=tmp_path / "seeds").fit(corpus)


def test_other_misuses_are_refused(corpus):
    for given, message in (["beer"], "is a list"), ({"Pubs": []}, "a name and its words"):
        with pytest.raises(ct.InputError, match=message):
            ct.TopicModel(seed_words=given).fit(corpus)
    with pytest.raises(ct.InputError, match="without seeds"):
        ct.evaluate_topics(corpus, seed_words=SEEDS)
