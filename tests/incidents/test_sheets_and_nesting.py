"""What comes near a limit on sheets or on JSON, and must still be read."""

import json

import pytest
import xlsxwriter
import xlwt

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


@pytest.mark.parametrize(("top", "left"), [(0, 0), (3, 2)])
@pytest.mark.parametrize("ending", ["xlsx", "xls"])
def test_a_merged_cell_belongs_to_each_row_that_has_anything_else(tmp_path, ending, top, left):
    merged = {(0, 0, 0, 1): "Title", (2, 0, 5, 0): "May", (4, 1, 5, 1): "c"}
    plain = {(1, 0): "month", (1, 1): "note", (2, 1): "a", (3, 1): "b", (6, 1): "d"}
    if ending == "xlsx":
        with xlsxwriter.Workbook(path := tmp_path / "a.xlsx") as book:
            sheet = book.add_worksheet()
            for (row, column, bottom, right), text in merged.items():
                sheet.merge_range(top + row, left + column, top + bottom, left + right, text)
            for (row, column), text in plain.items():
                sheet.write(top + row, left + column, text)
    else:
        sheet = (book := xlwt.Workbook()).add_sheet("a")
        for (row, column, bottom, right), text in merged.items():
            sheet.write_merge(top + row, top + bottom, left + column, left + right, text)
        for (row, column), text in plain.items():
            sheet.write(top + row, left + column, text)
        book.save(path := tmp_path / "a.xls")
    rows = [["Title", ""], ["month", "note"], ["May", "a"], ["May", "b"], ["May", "c"], ["", "d"]]
    assert list(read_sheets(path, "a")) == [("", rows)]


@pytest.mark.parametrize("text", ["", "[{" * 200, "]" * 200, '"[' * 200, "\\"])
def test_nesting_is_counted_outside_strings_and_across_pieces(monkeypatch, text):
    monkeypatch.setattr(decoding, "_PIECE", 7)
    value = [text]
    for _ in range(decoding.DEEPEST_JSON - 1):
        value = [text, [], value]
    assert not decoding.is_too_deep(json.dumps(value).encode())
    assert decoding.is_too_deep(json.dumps({text: value}).encode())
