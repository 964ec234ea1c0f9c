import gzip

import pandas as pd
import pytest

from crimetopics import CrimetopicsWarning, InputError
from crimetopics.text.corpus.read import read_corpus

TEXTS = ["Café window, smashed", "", "Bicycle stolen"]
CSV = 'ref,text\n007,"Café window, smashed"\n1.50,\nNA,Bicycle stolen\n'
JSON_LINES = (
    '{"ref": "007", "text": "Caf\\u00e9 window, smashed"}\n{"ref": 1.50, "text": null}\n\n'
    '{"text": "Bicycle stolen", "ref": "NA"}'
)
TSV = "ref\ttext\n007\tCafé window, smashed\n1.50\t\nNA\tBicycle stolen\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text, encoding="utf-8"):
        path, data = tmp_path / name, text.encode(encoding)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return path

    return write


@pytest.mark.parametrize(
    ("name", "text", "encoding"),
    [
        ("a.csv", CSV, "utf-8"),
        ("a.CSV.gz", CSV.replace("\n", "\r\n"), "utf-8-sig"),
        ("a.csv", CSV.replace("\n", "\r").replace("ref,text", " Ref ,TEXT"), "utf-32"),
        ("a.csv", "Reports, 2024\n\n" + CSV + ",\n\n", "utf-8"),
        ("a.csv", "sep=;\n" + TSV.replace("\t", ";"), "utf-8"),
        ("a.csv", CSV.replace("text", "narrative"), "utf-8"),
        ("a.tsv", TSV, "utf-8"),
        ("a.txt", TSV, "utf-16"),
        ("a.jsonl.gz", JSON_LINES, "utf-8"),
        ("a.txt", JSON_LINES, "utf-8-sig"),
    ],
)
def test_tables_as_people_save_them(write, name, text, encoding):
    corpus = read_corpus(write(name, text, encoding), id_column="ref")
    assert corpus.texts == TEXTS
    assert corpus.documents.to_dict("list") == {"id": ["007", "1.50", "NA"]}
    assert corpus.vocabulary.terms == ("bicycle", "café", "smashed", "stolen", "window")
    assert corpus.counts.toarray().tolist() == [[0, 1, 1, 0, 1], [0] * 5, [1, 0, 0, 1, 0]]


@pytest.mark.parametrize(
    ("name", "text", "texts"),
    [
        ("a.txt", "car\r\n\r\nvan\x0cbus\u2028cab\r\n", ["car", "", "van\x0cbus\u2028cab"]),
        ("a.csv", "text\ncar, van\n\nbus, cab\n", ["car, van", "", "bus, cab"]),
        ("a.csv", 'id,text\n1,"car\n""van"""\n', ['car\n"van"']),
        ("a.csv", "kind,body\ntext,stolen bicycle\n", ["stolen bicycle"]),
        ("a.csv", "Log\nMay; June\nid,text\n1,car\n", ["car"]),
        ("a.tsv", 'id\ttext\n1\t"Stop" he said\n2\t"van\n', ['"Stop" he said', '"van']),
        ("a.csv", "id,text\n1," + "car " * 40_000, ["car " * 40_000]),
        ("a.txt", TSV, TEXTS),
    ],
    ids=["lines", "one column", "quoted", "value named text", "titles", "unquoted", "long", "tabs"],
)
def test_documents_are_split_where_they_end(write, name, text, texts):
    assert read_corpus(write(name, text)).texts == texts


def test_a_folder_is_read_in_order_with_its_subfolders_as_labels(write, tmp_path):
    for name in ("theft/2", "arson/1.txt.gz", "top.TXT", ".hidden/3.txt", "scan.pdf"):
        write(name, f"report {name}")
    with pytest.warns(CrimetopicsWarning, match=r"scan\.pdf"):
        corpus = read_corpus(tmp_path, label_column="folder")
    assert corpus.documents["id"].tolist() == ["arson/1.txt.gz", "theft/2", "top.TXT"]
    assert corpus.texts[0] == "report arson/1.txt.gz"
    assert corpus.labels.fillna("?").tolist() == ["arson", "theft", "?"]


def test_a_dataframe_keeps_clashing_columns_and_repeated_ids():
    frame = pd.DataFrame(
        {"ref": [7, 7], "id": ["a", "b"], "topic_1": ["x", None], "text": ["car", None]}, [5, 3]
    )
    with pytest.warns(CrimetopicsWarning):
        corpus = read_corpus(frame, id_column="ref", keep_columns=["id", "topic_1"])
    assert corpus.documents.to_dict("index") == {
        0: {"id": "7", "id_": "a", "topic_1_": "x"},
        1: {"id": "7", "id_": "b", "topic_1_": ""},
    }
    assert len(corpus.summary["warnings"]) == 3
    assert corpus.texts == ["car", ""]


def test_windows_1252_is_assumed_aloud_and_other_encodings_are_named(write):
    path = write("a.txt", "van\ncafé window\n", "cp1252")
    with pytest.warns(CrimetopicsWarning, match=r"a\.txt: .*Windows-1252.*--encoding"):
        assert "café" in read_corpus(path).vocabulary.terms
    assert "café" in read_corpus(path, encoding="cp1252").vocabulary.terms
    with pytest.raises(InputError, match=r"a\.txt .*--encoding"):
        read_corpus(path, encoding="utf-8")
    with pytest.raises(InputError, match=r"d\.txt .*--encoding"):
        read_corpus(write("d.txt", "кража велосипеда", "cp1251"))
    for encoding in "cp1251", "shift_jis", "iso2022_jp", "utf-16-be":
        assert read_corpus(write("d.txt", "кража", encoding), encoding=encoding).texts == ["кража"]
    assert read_corpus(write("b.txt", "café"), encoding="cp1252").texts == ["café"]

    unmarked = write("c.txt", "van\n", "utf-16-le")
    with pytest.raises(InputError, match="--encoding utf-16-le"):
        read_corpus(unmarked)
    assert read_corpus(unmarked, encoding="utf-16-le").texts == ["van"]


def test_short_rows_are_reported(write):
    with pytest.warns(CrimetopicsWarning, match="first on line 3"):
        corpus = read_corpus(write("a.csv", "text,area\ncar,N\nvan"), keep_columns=["area"])
    assert corpus.documents["area"].tolist() == ["N", ""]


@pytest.mark.parametrize(
    ("name", "text", "settings", "message"),
    [
        ("a.jsonl", '{"text": "car"}\n{"text": "va', {}, "line 2: the line is truncated"),
        ("a.jsonl", '[{"text": "car"}]', {}, "line 1: the line is not a JSON object"),
        ("a.csv", 'id,text\n1,car\n2,"van\n3,bus\n', {}, "line 3: a quoted value"),
        ("a.csv", "id,text\n1,car\n2,van, bus\n3,cab\n", {}, "line 3: the row has 3 values"),
        ("a.csv", "title,body\nred car,red van\n", {}, "title, body.*--text-column"),
        ("a.csv", "area,body\nNorth,\nSouth,\n", {}, "no column clearly holds the text"),
        ("a.json", '[\n{"text": "car"}\n]', {}, "not JSON Lines"),
        ("a.csv", "1,a car was taken from here\n2,a van was taken\n", {}, "no header"),
        ("a.csv", CSV, {"label_column": "reff"}, 'Did you mean "ref"'),
        ("a.csv", CSV, {"vocab": "terms.txt"}, "--vocab is for files of counts"),
        ("a.csv", CSV, {"format": "xml"}, "--format is 'xml'"),
        ("a.csv", CSV, {"encoding": "rot13"}, "--encoding is 'rot13'"),
        ("a.csv", "id,text\n", {}, "no documents"),
        ("a.csv", "", {}, "no documents"),
        ("a.xlsx", "PK\x03\x04", {}, "workbook"),
        ("a.txt", "car\n", {"format": "uci"}, "expected a header"),
    ],
)
def test_bad_documents_are_refused(write, name, text, settings, message):
    with pytest.raises(InputError, match=message):
        read_corpus(write(name, text), **settings)
