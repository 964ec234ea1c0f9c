import json

import numpy as np
import pytest
import themes

import crimetopics as ct
from crimetopics.report.text_folders import write_fit
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.text.corpus.corpus import Vocabulary

PLANTED = ["forced entry", "no forced entry", "bunch of keys", "anti-social behaviour", "Jo Bloggs"]


@pytest.fixture(scope="module")
def texts():
    """Words in no order, but for one planted phrase in each document."""
    rng = np.random.default_rng(0)
    return [
        " ".join(np.insert(np.array(text.split(), object), rng.integers(30), PLANTED[row % 5]))
        for row, text in enumerate(themes.documents(100)["text"])
    ]


def joined(corpus):
    return {term for term in corpus.vocabulary.terms if "_" in term}


def test_planted_phrases_are_merged_and_no_others(texts):
    corpus = ct.read_corpus(texts)
    assert joined(corpus) == {
        *("forced_entry", "no_forced_entry", "bunch_of_keys", "anti_social_behaviour", "jo_bloggs")
    }
    assert "entry" not in corpus.vocabulary.terms
    assert corpus.counts.sum() <= 31 * len(texts)
    assert joined(ct.read_corpus(texts, phrases=False)) == {"no_forced"}
    assert {"forced", "forced_entry"} <= {*ct.read_corpus(texts, bigrams=True).vocabulary.terms}


def test_the_words_of_one_subject_are_no_phrase():
    rng = np.random.default_rng(0)
    subjects = [[f"w{subject}x{word}" for word in range(5)] for subject in range(60)]
    texts = [" ".join(rng.choice(subjects[row % 60], 20)) for row in range(600)]
    assert ct.read_corpus(texts).summary["phrases"] <= 1


def test_one_document_makes_no_phrase_though_it_is_copied(texts):
    assert "jon_doe" not in joined(ct.read_corpus([*texts, *["Jon Doe. " * 50] * 9]))


def test_the_stronger_of_two_phrases_that_overlap_is_taken():
    tokeniser = Tokeniser(phrases=(("mountain_bike", "black_mountain"),))
    assert tokeniser("black mountain bike, black mountain") == [
        *("black", "mountain_bike", "black_mountain")
    ]


@pytest.mark.parametrize("settings", [{}, {"stem": True}, {"bigrams": True, "stem": True}])
def test_a_stored_vocabulary_counts_any_text_as_the_fit_did(texts, settings):
    texts = [*texts, "Windows and doors. Doors"]
    corpus = ct.read_corpus(texts, **settings)
    stored = Vocabulary.from_dict(json.loads(json.dumps(corpus.vocabulary.to_dict())))
    assert stored == corpus.vocabulary
    assert (ct.read_corpus(texts[-7:], vocabulary=stored).counts != corpus.counts[-7:]).nnz == 0


def test_forms_are_joined_under_the_commonest():
    texts = ["burglaries reported", "burglary, no injury", "burglaries, no injuries, no injuries"]
    corpus = ct.read_corpus(texts, stem=True)
    assert corpus.vocabulary.terms == ("burglaries", "no_injuries", "reported")
    assert corpus.vocabulary.tokeniser("Reporting a burglary") == ["reported", "burglaries"]
    german = ct.read_corpus(["Häuser", "Haus", "Häuser"], language="de", stem=True)
    assert german.vocabulary.terms == ("häuser",)


@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
def test_a_shareable_folder_has_no_full_name_and_no_rare_form(texts, tmp_path):
    corpus = ct.read_corpus([*texts, "Manning " * 9, *["manned"] * 5], stem=True)
    assert {"jo_bloggs", "manning"} <= {*corpus.vocabulary.terms}
    model = ct.TopicModel(2, burn_in=5, samples=5).fit(corpus)
    write_fit(model, corpus, tmp_path / "out", intrusion=False, shareable=True)
    written = " ".join(file.read_text("utf-8") for file in (tmp_path / "out").iterdir())
    assert "forced_entry" in written
    assert "bloggs" not in written
    assert "manning" not in written
