import gzip
import zipfile

import pytest
from incident_files import HEADER, ROW, assert_says, lines, made_up, refusal, write, zipped

from crimetopics import read_incidents
from crimetopics.io import limits

TEXT = lines(HEADER, *[ROW] * 20_000).encode()


@pytest.mark.parametrize("name", ["a.csv.gz", "a.zip", "a.xlsx"])
def test_a_file_that_shrank_too_much_is_refused(tmp_path, monkeypatch, name):
    monkeypatch.setattr(limits, "SMALL_FILE", 1000)
    if name.endswith(".gz"):
        (tmp_path / name).write_bytes(gzip.compress(TEXT))
    else:
        with zipfile.ZipFile(tmp_path / name, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv" if name == "a.zip" else "[Content_Types].xml", TEXT)
    assert_says(refusal(read_incidents, tmp_path / name), name, "200 times", "unpack it yourself")


def test_archives_may_be_nested_only_so_deep(tmp_path):
    path = zipped(tmp_path / "a.zip", {"a.csv": lines(HEADER, ROW)})
    for _ in range(limits.DEEPEST_NESTING - 1):
        zipped(path, {"a.zip": path.read_bytes()})
    assert len(read_incidents(path)) == 1
    zipped(path, {"a.zip": path.read_bytes()})
    assert_says(refusal(read_incidents, path), "a.zip", "4 archives deep")


@pytest.mark.parametrize(
    ("limit", "most", "phrase"),
    [("MOST_ROWS", 3, "3 rows"), ("MOST_BYTES", 150, "150 unpacked"), ("MOST_FILES", 1, "1 files")],
)
def test_totals_are_limited_over_all_files(tmp_path, monkeypatch, limit, most, phrase):
    monkeypatch.setattr(limits, limit, most)
    write(tmp_path / "a.csv", ROW, ROW)
    assert len(read_incidents(tmp_path)) == 2
    write(tmp_path / "b.csv", ROW, ROW)
    assert_says(refusal(read_incidents, tmp_path), "b.csv", phrase, "smaller files")


def test_formats_held_whole_and_endless_rows_are_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_BYTES_AT_ONCE", 100)
    monkeypatch.setattr(limits, "LONGEST_ROW", 100)
    made_up().to_json(tmp_path / "a.json", orient="records", date_format="iso")
    assert_says(refusal(read_incidents, tmp_path / "a.json"), "100 bytes", "CSV or Parquet")
    (tmp_path / "a.csv").write_text("x" * 101)
    assert_says(refusal(read_incidents, tmp_path / "a.csv"), "row longer than")
