import gzip
import json
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
from scipy.sparse import coo_array

from crimetopics import CrimetopicsWarning, InputError
from crimetopics.text.corpus.corpus import Vocabulary
from crimetopics.text.corpus.read import read_corpus

COUNTS = [[2, 1, 0], [0, 0, 0], [1, 0, 4]]
ENTRIES = "1 1 2\n1 2 1\n3 3 4\n3 1 1\n"
BANNER = "%%MatrixMarket matrix coordinate real general\n"
FILES = {
    "uci": "3\n3\n4\n" + ENTRIES,
    "mm": BANNER + "% a comment\n3 3 4\n" + ENTRIES.replace("4", "4.0e0"),
    "ldac": "2 0:2 1:1\n0\n2 2:4 0:1\n",
}


@pytest.fixture
def save(tmp_path):
    def save(text, terms="car\nvan\nbike\n", name="counts.txt", vocab="counts.vocab.txt"):
        if terms:
            (tmp_path / vocab).write_text(terms)
        data = text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(("name", "ending"), [("counts.txt", "\n"), ("counts.txt.gz", "\r\n")])
def test_each_format_is_recognised_by_content(save, kind, name, ending):
    corpus = read_corpus(save(FILES[kind].replace("\n", ending), name=name))
    assert corpus.counts.toarray().tolist() == COUNTS
    assert corpus.counts.has_canonical_format
    assert corpus.counts.dtype == np.int64
    assert corpus.vocabulary == Vocabulary(("car", "van", "bike"), None)
    assert corpus.documents["id"].tolist() == ["1", "2", "3"]
    summary = json.loads(json.dumps(corpus.summary))
    assert (summary["format"], summary["empty_documents"], summary["tokens"]) == (kind, 1, 8)
    assert summary["vocab"] == {"name": "counts.vocab.txt", "found": True}


@pytest.mark.parametrize("layout", [np.array, coo_array])
@pytest.mark.parametrize("counts", [COUNTS, [[1, 2, 0], [2, 0, 3], [0, 3, 1]]])
def test_matrix_market_as_scipy_writes_it(save, layout, counts):
    path = save("", name="counts.mtx")
    scipy.io.mmwrite(path, layout(np.array(counts)))
    assert read_corpus(path).counts.toarray().tolist() == counts


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1\n3\n2\n1 1 1\n\n1 2 -1\n", "line 6: the count -1 is negative"),
        ("1\n3\n1\n1 1 0.5\n", "line 4: the count 0.5 is not whole"),
        ("1\n3\n1\n1 1 nan\n", "line 4: the count nan is not whole"),
        ("1\n3\n1\n1 1 1e30\n", "too large"),
        ("1\n3\n2\n1 1 1\n", "truncated: the header promises 2 entries and 1 follow"),
        ("1\n3\n2\n1 1 1\n1 2", "line 5: .*truncated"),
        ("1\n3\n1\n1 4 1\n", "line 4: term id 4"),
        ("1\n3\n1\n0 1 1\n", "line 4: document id 0"),
        ("1\n4\n1\n1 4 1\n", "beyond the vocabulary, give the right --vocab"),
        ("99999999999\n3\n1\n1 1 1\n", "99,999,999,999 documents, and the limit"),
        ("9000000\n3\n1\n1 1 1\n", "9,000,000 documents for only 1 entries"),
        ("%%MatrixMarket matrix array real symmetric\n1 3\n1\n1\n1\n", "must be square"),
        ("2\n3\n0\n", "vocabulary is empty"),
        ("1 0:1\n\n2 0:1\n", "line 3: the line promises 2 terms and holds 1"),
        ("1 0:1\n2 0:1 1:", "line 2: .*truncated"),
        ("1 0:1\n0\n1 3:1\n", "line 3: term id 3 is beyond the vocabulary"),
        ("1 0:1\n1 1:-2\n", "line 2: the count -2 is negative"),
        (BANNER + "1 3 1\n1 1 0.25\n", "line 3: the count 0.25"),
        ("%%MatrixMarket matrix array integer general\n1 3\n1\n1.5\n1\n", "1.5 is not whole"),
        ("%%MatrixMarket matrix array real general\n900000 900000\n1\n", "truncated"),
    ],
)
def test_bad_counts_are_refused_by_name(save, text, message):
    with pytest.raises(InputError, match=f"counts.txt.*{message}"):
        read_corpus(save(text))


@pytest.mark.parametrize(
    ("terms", "message"),
    [("\n", "is empty"), ("car\n\nvan\n", "line 2: .*blank"), ("a\nb\na\n", "also on line 1")],
)
def test_bad_vocabularies(save, terms, message):
    with pytest.raises(InputError, match=f"vocab.txt.*{message}"):
        read_corpus(save(FILES["uci"], terms))


def test_a_truncated_gzip_file(save):
    path = save(FILES["uci"], name="counts.txt.gz")
    path.write_bytes(path.read_bytes()[:-12])
    with pytest.raises(InputError, match="gz is damaged or cut short"):
        read_corpus(path)


def test_labels_must_match_the_documents(save, tmp_path):
    path, labels = save(FILES["uci"]), tmp_path / "labels.txt"
    labels.write_text("01\n\nNA\n\n")
    assert read_corpus(path, labels=labels).labels.fillna("?").tolist() == ["01", "?", "NA"]
    labels.write_text("a\nb\n")
    with pytest.raises(InputError, match="2 labels for 3 documents"):
        read_corpus(path, labels=labels)


def test_counts_are_pruned_when_asked(save):
    path = save(FILES["uci"])
    assert read_corpus(path, min_df=2).counts.toarray().tolist() == [[2], [0], [1]]
    assert read_corpus(path, stop_words=["VAN"]).vocabulary.terms == ("car", "bike")
    with pytest.raises(InputError, match="Leave out --bigrams"):
        read_corpus(path, bigrams=True)


def test_numbered_terms_keep_their_numbers_through_pruning(save):
    path = save(FILES["ldac"], terms=None)
    with pytest.warns(CrimetopicsWarning, match="--vocab"):
        pruned = read_corpus(path, max_df=1)
    assert pruned.vocabulary.terms == ("2", "3")
    again = read_corpus(path, vocabulary=pruned.vocabulary)
    assert again.counts.toarray().tolist() == [[1, 0], [0, 0], [0, 4]]


def test_a_model_maps_counts_by_id_or_else_by_term(save):
    model = Vocabulary(("bike", "shop", "car"), None)
    by_id = read_corpus(save(FILES["uci"], terms=None), vocabulary=model)
    assert by_id.counts.toarray().tolist() == COUNTS
    by_term = read_corpus(save(FILES["uci"]), vocabulary=model)
    assert by_term.counts.toarray().tolist() == [[0, 0, 2], [0, 0, 0], [4, 0, 1]]
    assert (by_term.summary["unseen_terms"], by_term.summary["unseen_tokens"]) == (1, 1)


def test_a_vocabulary_with_spare_terms_is_kept_whole(save):
    with pytest.warns(CrimetopicsWarning, match="belong together"):
        corpus = read_corpus(save(FILES["uci"], "car\nvan\nbike\nbus\n"))
    assert corpus.counts.toarray().tolist() == [[*row, 0] for row in COUNTS]


@pytest.mark.parametrize(
    ("name", "shape", "tokens"),
    [("docword.kos.txt.gz", (3430, 6906), 467_714), ("ap.dat", (2246, 10_473), 435_838)],
)
def test_published_corpora(data, name, shape, tokens):
    corpus = read_corpus(data / "text" / name)
    assert (corpus.counts.shape, corpus.summary["tokens"]) == (shape, tokens)


@pytest.mark.exhaustive
def test_importing_loads_no_maps_and_no_gensim():
    script = "import sys, crimetopics.text.corpus.read; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"geopandas", "gensim", "crimetopics.mesh", "crimetopics.forecast"} & set(loaded)
