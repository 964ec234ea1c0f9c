import json
import unicodedata

import pytest

from crimetopics import CrimetopicsWarning, InputError
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.text.corpus.corpus import Vocabulary
from crimetopics.text.corpus.read import read_corpus


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("A 4x4, 2 VANS and 1999_cars", "4x4 vans and cars"),
        ("À 4x4, 2 VANS and 1999_cars", "4x4 vans and cars"),
        (unicodedata.normalize("NFD", "CAFÉ Straße"), "café straße"),
        ("\ufb01re of\xadfence İstanbul", "fire offence istanbul"),
        ("caf&eacute;&nbsp;bar &amp; pub&notice", "café bar pub notice"),
        ("Кража велосипеда", "кража велосипеда"),
        ("पुलिस ने चोरी।", "पुलिस ने चोरी"),
        ("自行车被盗。iPhone手机", "自行 行车 车被 被盗 iphone 手机"),
        ("ผู้ร้าย", "ผู้ร้ ร้า าย"),
    ],
)
def test_words_in_any_script(text, words):
    assert Tokeniser()(text) == words.split()


def test_bigrams_stop_at_punctuation_and_stop_words():
    corpus = read_corpus(["Stolen car, rear window of the van"], bigrams=True)
    assert set(corpus.vocabulary.terms) == {
        *("stolen", "car", "rear", "window", "van"),
        *("stolen_car", "rear_window"),
    }


def test_english_contractions_leave_no_fragments():
    assert read_corpus(["He doesn\u2019t drive, we've heard"]).vocabulary.terms == (
        "heard",
        "not_drive",
    )


@pytest.mark.parametrize(
    ("language", "text", "kept", "dropped"),
    [
        ("en", "The thief broke into the shop and took all of it", "thief", "the"),
        ("fr", "Le voleur est entré dans la maison avec une clé et il a pris", "voleur", "dans"),
        ("de", "Der Dieb ist mit dem Rad durch die Stadt und über den Fluss", "dieb", "über"),
        ("es", "El ladrón entró en la casa por una ventana y se fue con las joyas", "casa", "una"),
        ("hi", "चोर ने घर में घुस कर गहने और पैसे लिए और वह भाग गया है", "चोर", "और"),
        ("zh", "我们在商店的门口发现了小偷。但是他已经把自行车和手机都拿走了", "小偷", "我们"),
        ("ja", "犯人は店に入って、そして自転車を盗んだことがあると話した", "犯人", "こと"),
    ],
)
def test_the_language_is_detected_and_its_stop_words_go(language, text, kept, dropped):
    corpus = read_corpus([text])
    assert (corpus.summary["language"], corpus.summary["language_detected"]) == (language, True)
    assert kept in corpus.vocabulary.terms
    assert dropped not in corpus.vocabulary.terms


def test_terse_english_is_not_taken_for_dutch():
    corpus = read_corpus(["van door forced", "men seen near van"])
    assert corpus.summary["language"] == "en"
    assert {"van", "door"} <= set(corpus.vocabulary.terms)


def test_the_language_can_be_given():
    corpus = read_corpus(["the van and the door"], language="nl-BE")
    assert corpus.vocabulary.terms == ("and", "the")
    assert not corpus.summary["language_detected"]


def test_own_stop_words_replace_the_list_and_are_normalised(tmp_path):
    path = tmp_path / "stop.txt"
    path.write_text("# the list\nCAFE\u0301\r\nSuspect, victim\n", "utf-8-sig")
    corpus = read_corpus(["the suspect left the café"], stop_words=path)
    assert corpus.vocabulary.terms == ("left", "the")
    assert corpus.summary["stop_words"] == {"count": 3, "source": "stop.txt"}
    assert read_corpus(["of the"], stop_words="none").vocabulary.terms == ("of", "the")


GRADED = [
    "always " + "often " * (n < 12) + "twice " * (n < 2) + "lone" * (n < 1) for n in range(20)
]


@pytest.mark.parametrize(
    ("limits", "terms"),
    [
        ({}, "often twice"),
        ({"min_df": 1, "max_df": 1.0}, "always lone often twice"),
        ({"min_df": 1, "max_df": 1}, "lone"),
        ({"min_df": 0.6}, "often"),
        ({"min_df": 0, "max_df": 0.5}, "lone twice"),
    ],
)
def test_limits_are_documents_or_shares(limits, terms):
    corpus = read_corpus(GRADED, stop_words="none", **limits)
    assert corpus.vocabulary.terms == tuple(terms.split())
    assert corpus.summary["min_df"] == limits.get("min_df", 2)


@pytest.mark.parametrize(
    ("texts", "settings", "message"),
    [
        (["the 1 of", ""], {}, "vocabulary is empty.*--stop-words"),
        (GRADED, {"min_df": 21}, "vocabulary is empty.*Lower --min-df"),
        (GRADED, {"max_df": 2.5}, "--max-df is 2.5"),
        (GRADED, {"min_df": -1}, "--min-df is -1"),
        (GRADED, {"language": "klingon"}, "--language is 'klingon'"),
        (GRADED, {"stop_words": "absent.txt"}, "absent.txt does not exist.*--stop-words"),
        ([["split", "already"]], {}, "document 1 is of type list"),
        ([], {}, "no documents"),
    ],
)
def test_unusable_texts_and_settings(texts, settings, message):
    with pytest.raises(InputError, match=message):
        read_corpus(texts, **settings)


def test_new_documents_are_read_as_the_old_were():
    old = read_corpus(["stolen car", "the van"], bigrams=True, stop_words=["the"]).vocabulary
    stored = Vocabulary.from_dict(json.loads(json.dumps(old.to_dict())))
    assert stored == old
    assert old.terms == ("car", "stolen", "stolen_car", "van")

    new = read_corpus(["The STOLEN car and bike bike", ""], vocabulary=stored)
    assert new.counts.toarray().tolist() == [[1, 1, 1, 0], [0, 0, 0, 0]]
    assert (new.summary["unseen_terms"], new.summary["unseen_tokens"]) == (2, 3)


def test_a_model_fitted_to_counts_reads_text():
    corpus = read_corpus(
        ["The fire and the Police van"], vocabulary=Vocabulary(("Police", "fire"), None)
    )
    assert corpus.counts.toarray().tolist() == [[1, 1]]
    assert corpus.summary["unseen_tokens"] == 1


def test_a_model_warns_of_foreign_text_and_of_settings_it_overrides():
    vocabulary = read_corpus(["stolen car"]).vocabulary
    with pytest.warns(CrimetopicsWarning, match="none of the model's terms"):
        assert read_corpus(["the"], vocabulary=vocabulary).summary["empty_documents"] == 1
    with pytest.warns(CrimetopicsWarning, match="--min-df ignored"):
        assert read_corpus(["car"], vocabulary=vocabulary, min_df=9).summary["tokens"] == 1


def test_a_damaged_vocabulary_is_refused():
    with pytest.raises(InputError, match="damaged"):
        Vocabulary.from_dict({"terms": ["car", 3], "tokeniser": None})


def test_gensim_scores_coherence_without_glue():
    models = pytest.importorskip("gensim.models")
    corpus = read_corpus(["van and car", "", "car van car", "shop till", "till shop"])
    keywords = corpus.to_gensim()
    assert keywords["texts"][:3] == [["van", "car"], [], ["car", "van", "car"]]
    assert list(keywords["corpus"]) == list(map(keywords["dictionary"].doc2bow, keywords["texts"]))
    for measure in ("u_mass", "c_npmi"):
        together, apart = models.CoherenceModel(
            topics=[["car", "van"], ["car", "till"]], coherence=measure, processes=1, **keywords
        ).get_coherence_per_topic()
        assert together > apart
