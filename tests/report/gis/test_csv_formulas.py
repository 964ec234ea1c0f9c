import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crimetopics.io.csv import write_csv


def written(table, delimiter=",", **options):
    write_csv(table, file := io.StringIO(newline=""), **options)
    return list(csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=delimiter))


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_cells_headings_and_the_index_stay_text(dtype):
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\tx", " =1"]
    table = pd.DataFrame({"=A1": pd.array(texts, dtype)}, index=pd.Index(texts, name="@id"))
    before = table.copy()
    assert written(table, index=True) == [["'@id", "'=A1"], *([f"'{t}"] * 2 for t in texts)]
    pd.testing.assert_frame_equal(table, before)


def test_numbers_blanks_and_harmless_text_are_unchanged():
    columns = {"x": [-1.5, np.nan], "n": pd.array([-3, None]), "y": ["-0.12", None]}
    table = pd.DataFrame({**columns, "id": ["007", "a-b=c"], "mixed": [-4, "-"]})
    assert written(table)[1:] == [["-1.5", "-3", "-0.12", "007", "-4"], ["", "", "", "a-b=c", "-"]]


@given(st.text('=+-@ ",;\t\r\na', max_size=8), st.sampled_from(",;\t"))
def test_no_delimiter_finds_a_formula(text, delimiter):
    rows = written(pd.DataFrame({"before": ["a"], "text": [text]}), delimiter)
    cells = [cell.strip(' -"') and cell.lstrip(" ") for row in rows for cell in row]
    assert not any(cell.startswith(tuple("=+-@")) for cell in cells)
