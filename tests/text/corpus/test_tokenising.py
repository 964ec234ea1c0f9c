import json
import unicodedata

import pytest

from crimetopics import CrimetopicsWarning, InputError
from crimetopics.terms.languages import languages
from crimetopics.terms.tokeniser import Tokeniser
from crimetopics.terms.words import is_unspaced, split_pieces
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


@pytest.mark.parametrize(
    ("language", "text", "terms"),
    [
        ("en", "Set fire to the bin at the back of the house", "set fire bin back house"),
        ("en", "No forced entry", "no_forced entry"),
        ("en", "He doesn\u2019t drive, we've heard", "not_drive heard"),
        ("en", "DIDNT PAY AND CANNOT BE FOUND", "not_pay not_found"),
        ("en", "No obvious signs of smoke or fire", "no_obvious signs no_smoke no_fire"),
        ("en", "No sight of the suspect", "no_sight suspect"),
        ("en", "Took nothing and left", "took_nothing left"),
        ("en", "Injuries: none\nSuspect fled", "injuries_none suspect fled"),
        ("en", "He did not\r\n  stop", "not_stop"),
        ("en", "Police did not. Not only cars", "police cars"),
        ("en", "Flat no 12 entered", "flat entered"),
        ("de", "Der Mann hatte in dem Jahr keine Zeit", "mann jahr keine_zeit"),
        (
            "de",
            "Er zahlte nicht und floh. Verletzt wurde niemand",
            "zahlte_nicht floh verletzt_niemand",
        ),
        ("fr", "La personne n'a pas de trace d'effraction", "personne pas_trace pas_effraction"),
        (
            "es",
            "El estado del trabajo, sin daños ni heridos",
            "estado trabajo sin_daños ni_heridos",
        ),
        ("es", "No vio a nadie. Calle nº 5", "no_vio calle"),
        ("pt", "Não havia sangue no carro", "não_sangue carro"),
        ("pt", "NAO HAVIA SANGUE APOS O FURTO", "nao_sangue furto"),
        ("el", "ΚΛΟΠΗ ΑΠΟ ΣΠΙΤΙ", "κλοπη σπιτι"),
        ("en", "Sold at https://t.co/a1?b=c and WWW.shop.com/bikes today", "sold today"),
        ("ru", "Из дома ничего не украдено", "дома не_украдено"),
        ("tr", "Hasar yok, şüpheli gitti", "hasar_yok şüpheli gitti"),
    ],
)
def test_content_words_stay_and_a_negation_joins_what_it_denies(language, text, terms):
    assert Tokeniser.for_language(language)(text) == terms.split()


def test_every_listed_word_is_one_that_a_text_could_give():
    assert len(languages()) == 58
    for code, language in languages().items():
        spaced = [word for word in language.function_words if not is_unspaced(word)]
        assert split_pieces(" ".join(spaced)) == spaced, code
        assert not language.stop_words & (language.negations | language.final_negations), code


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


@pytest.mark.parametrize(
    ("language", "notes"),
    [
        ("de", "Rad aus Keller entwendet|Einbruch in Laube, keine Beute|Streit vor dem Lokal"),
        ("es", "Robo de móvil en bus|Hurto sin violencia|Daños por fuego|Pelea con navaja"),
        ("nl", "Fiets uit schuur|Inbraak in woning, geen buit|Ruit van auto|Ruzie op straat"),
        ("uk", "Крадіжка з авто|Бійка біля школи|Напад в парку без зброї|Пожежа на складі"),
    ],
)
def test_terse_notes_show_their_language(language, notes):
    assert read_corpus(notes.split("|")).summary["language"] == language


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


def test_added_stop_words_extend_the_list(tmp_path):
    (path := tmp_path / "more.txt").write_text("Suspect # ours\nno_injuries\n")
    for added in path, str(path), "suspect,no_injuries", ["SUSPECT", "no_injuries"]:
        corpus = read_corpus(["The suspect: no injuries, no damage"], add_stop_words=added)
        assert corpus.vocabulary.terms == ("no_damage",)
    assert read_corpus(["didn't pay"], add_stop_words="not").vocabulary.terms == ("pay",)
    plain = read_corpus(["no car or van"], stop_words="none")
    assert plain.vocabulary.terms == ("car", "no", "or", "van")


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
        (GRADED, {"add_stop_words": "absent.txt"}, "absent.txt does not exist.*--add-stop-words"),
        (GRADED, {"add_stop_words": ["van", 3]}, "--add-stop-words holds 3"),
        (GRADED, {"language": "zu", "stem": True}, "--stem has no rules for the language zu"),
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
        ["No fire, and the Police van"], vocabulary=Vocabulary(("Police", "fire"), None)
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
    with pytest.raises(InputError, match="damaged"):
        Vocabulary.from_dict({"terms": ["car"], "tokeniser": {"language": "en", "phrases": [3]}})


def test_an_earlier_release_s_vocabulary_splits_text_as_it_did():
    lists = {"language": "en", "stop_words": ["no", "the", "fire"], "bigrams": False}
    old = Vocabulary.from_dict({"terms": ["entry"], "tokeniser": lists}).tokeniser
    terms = ["forced", "entry", "not", "of", "pay"]
    assert old("No forced entry, not of the fire, didn't pay") == terms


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
