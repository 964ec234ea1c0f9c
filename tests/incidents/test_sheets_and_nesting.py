"""What comes near a limit on sheets or on JSON, and must still be read."""

import json

import pytest
import xlsxwriter

from crimetopics.io import text as decoding
from crimetopics.io.sheets import read_sheets


def test_far_cells_that_take_no_memory_are_no_fault(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
        sheet, hidden = book.add_worksheet(), book.add_worksheet()
        sheet.write_row("A1", ["a", "b"])
        sheet.write("XFD2", "stray")
        sheet.write_blank("XFD1048576", None, book.add_format({"bold": True}))
        hidden.write("A1", 1)
        hidden.write("XFD1048576", 1)
        hidden.hide()
    assert list(read_sheets(path, "a")) == [("", [["a", "b", ""], ["", "", "stray"]])]


@pytest.mark.parametrize("text", ["", "[{" * 200, "]" * 200, '"[' * 200, "\\"])
def test_nesting_is_counted_outside_strings_and_across_pieces(monkeypatch, text):
    monkeypatch.setattr(decoding, "_PIECE", 7)
    value = [text]
    for _ in range(decoding.DEEPEST_JSON - 1):
        value = [text, [], value]
    assert not decoding.is_too_deep(json.dumps(value).encode())
    assert decoding.is_too_deep(json.dumps({text: value}).encode())
