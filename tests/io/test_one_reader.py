"""Incidents, corpora and side files are read by the same code, so the same files serve all."""

import pandas as pd
import pytest

from crimetopics import InputError, read_corpus, read_incidents
from crimetopics.incidents.categories import read_weights
from crimetopics.incidents.layers import read_layer
from crimetopics.io.lines import whole_lines
from crimetopics.io.text import Decoder

TABLE = pd.DataFrame(
    {
        "Month": "2024-03",
        "Longitude": [-0.12, -0.13],
        "Latitude": 51.5,
        "Crime type": ["Café theft", "Arson"],
        "Narrative": [
            'A till, "emptied"; at the café on the quay',
            "A bin\nset alight by the mill",
        ],
    }
)
SAVERS = {
    "windows.csv": lambda path: TABLE.to_csv(path, index=False, encoding="cp1252"),
    "wide.txt": lambda path: TABLE.to_csv(path, index=False, encoding="utf-16", sep="\t"),
    "semicolons.csv": lambda path: TABLE.to_csv(path, index=False, sep=";", decimal=","),
    "book.xlsx": lambda path: TABLE.to_excel(path, index=False, startrow=2),
    "table.parquet": lambda path: TABLE.to_parquet(path),
}


@pytest.mark.filterwarnings("ignore:.*read as Windows-1252")
@pytest.mark.parametrize("name", SAVERS)
def test_one_file_reads_as_incidents_as_a_corpus_and_as_points(tmp_path, name):
    SAVERS[name](path := tmp_path / name)
    assert list(read_incidents(path)["category"]) == list(TABLE["Crime type"])
    assert read_corpus(path, text_column="narrative").texts == list(TABLE["Narrative"])
    assert list(read_layer(path, "the points").geometry.x) == list(TABLE["Longitude"])


def test_a_corpus_comes_from_the_sheet_that_has_its_text(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "a.xlsx") as book:
        pd.DataFrame({"Beat": range(9)}).to_excel(book, sheet_name="Beats")
        TABLE.to_excel(book, sheet_name="Reports")
    with pytest.warns(UserWarning, match='only "Reports" is read'):
        assert read_corpus(path, text_column="Narrative").texts == list(TABLE["Narrative"])


def test_an_open_quotation_mark_swallows_no_rows_of_a_side_file(tmp_path):
    (path := tmp_path / "a.csv").write_text('lon,lat,name\n1,51,"Mill\n2,52,Quay\n')
    with pytest.raises(InputError, match="row 2 opens a quotation mark"):
        read_layer(path, "the points")
    path.write_text('"Theft, other", 2\n"Arson" , 3\n')
    assert read_weights(path) == {"Theft, other": 2, "Arson": 3}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("size", [61, 62, 63, 64])
def test_a_late_accent_and_line_breaks_survive_any_cut(encoding, size):
    text = "a plain line\r\n" * 30 + "the café on the quay\r\n" * 9
    data = text.encode(encoding)
    pieces = (data[at : at + size] for at in range(0, len(data), size))
    blocks = whole_lines(Decoder().as_utf8(pieces, "a"), "a")
    assert [line.decode() for block in blocks for line in block.splitlines()] == text.splitlines()


@pytest.mark.parametrize(
    "text", ["🚲🔒💥 🚓🚓", "ขโมยจักรยาน", "£££ §§ ¿¿ ±±", "àÀéÉààéÀéééÀéàÀààÀéàÀÉÉéàÀéÀÀà", "東京"]
)
def test_valid_utf8_is_never_misread(text):
    assert Decoder().text(text.encode(), "a") == text
