import gzip
import hashlib
from pathlib import Path

import pytest
from incident_files import HEADER, ROW, account, assert_says, lines, refusal, write, zipped

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning

APRIL = "2024-04,-0.13,51.52,Robbery"
OUTCOMES = lines("Crime ID,Month,Longitude,Latitude,Outcome type", "a,2024-03,-0.1,51.5,Caution")
SEARCHES = lines("Date,Latitude,Longitude,Object of search", "2024-03-01,51.5,-0.1,Drugs")
ARCHIVE = {
    "2024-03/2024-03-town-street.csv": lines(HEADER, ROW),
    "2024-03/2024-03-town-outcomes.csv": OUTCOMES,
    "2024-03/2024-03-town-stop-and-search.csv": SEARCHES,
    "2024-04/2024-04-town-street.csv": lines(HEADER, APRIL),
    "__MACOSX/2024-04/._2024-04-town-street.csv": "\0\5\26",
    "notes.txt": "Nothing here.",
}


@pytest.fixture
def downloads(tmp_path):
    for name, text in ARCHIVE.items():
        path = tmp_path / "folder [1]" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    archive = zipped(tmp_path / "archive.zip", ARCHIVE)
    zipped(tmp_path / "nested.zip", {"inner.zip": archive.read_bytes()})
    both = write(tmp_path / "both.csv", ROW, APRIL)
    (tmp_path / "both.csv.gz").write_bytes(gzip.compress(both.read_bytes()))
    return tmp_path


@pytest.mark.parametrize(
    "name",
    ["both.csv", "both.csv.gz", "folder [1]", "archive.zip", "nested.zip", "f*/*/2*.csv", "f*"],
)
def test_every_packaging_gives_the_same_table(downloads, name):
    table = read_incidents(str(downloads / name))
    assert table.astype({"time": str}).to_dict("list") == {
        "time": ["2024-03-01", "2024-04-01"],
        "longitude": [-0.12, -0.13],
        "latitude": [51.51, 51.52],
        "category": ["Burglary", "Robbery"],
    }
    assert account(table)["dropped"] == {}


def test_a_file_named_twice_is_read_once(downloads):
    assert account(read_incidents([downloads / "both.csv", downloads / "b*.csv"]))["rows"] == 2


def test_a_copy_of_a_file_is_dropped(downloads):
    found = account(read_incidents(downloads / "both*"))
    assert found["dropped"] == {"repeated_file": 2}
    digest = hashlib.sha256((downloads / "both.csv").read_bytes()).hexdigest()
    assert [file["sha256"] for file in found["files"]] == [digest]


@pytest.mark.parametrize("order", [1, -1])
def test_the_fullest_edition_of_a_published_month_is_used(tmp_path, order):
    paths = [
        write(tmp_path / "old" / "2024-03-town-street.csv", ROW),
        write(tmp_path / "new" / "2024-03-town-street.csv", ROW, ROW),
    ]
    table = read_incidents(paths[::order])
    assert (len(table), account(table)["dropped"]) == (2, {"repeated_file": 1})


def test_other_files_that_share_a_name_are_all_used(tmp_path):
    write(tmp_path / "north" / "crime.csv", ROW)
    write(tmp_path / "south" / "crime.csv", APRIL)
    assert len(read_incidents(tmp_path)) == 2


def test_a_stray_table_in_a_folder_is_skipped_with_a_warning(tmp_path):
    write(tmp_path / "crime.csv", ROW)
    write(tmp_path / "rota.csv", "Ann,nights", header="Name,Shift")
    with pytest.warns(CrimetopicsWarning, match="skipped.*rota.csv"):
        assert "rota.csv" in account(read_incidents(tmp_path))["warnings"][0]


def test_a_broken_published_file_in_a_folder_is_not_skipped(tmp_path):
    write(tmp_path / "2024-03-town-street.csv", ROW)
    (tmp_path / "2024-04-town-street.csv").touch()
    assert_says(refusal(read_incidents, tmp_path), "2024-04-town-street.csv is empty")


def test_files_with_and_without_categories_warn(tmp_path):
    write(tmp_path / "a.csv", ROW)
    write(tmp_path / "b.csv", "2024-03,-0.1,51.5", header="Month,Longitude,Latitude")
    with pytest.warns(CrimetopicsWarning, match="b.csv has no category column"):
        assert list(read_incidents(tmp_path)["category"]) == ["Burglary", "All incidents"]


@pytest.mark.parametrize(
    ("name", "contents", "phrases"),
    [
        ("a.csv", b"", ["is empty", "export it again"]),
        ("a.csv", b"\r\n\r\n", ["is empty"]),
        ("a.csv", HEADER.encode(), ["header but no rows", "Export it again"]),
        ("a.csv", bytes(range(256)) * 9, ["not a text file", "Save it as CSV"]),
        ("a.csv", HEADER.encode("utf-16-le"), ["known encoding", "in UTF-8"]),
        ("a.csv.gz", gzip.compress(lines(HEADER, ROW).encode())[:-9], ["cut short", "Download"]),
        ("a.zip", b"PK\x03\x04" + bytes(50), ["cut short", "Download"]),
        ("a.zip", {"2024-03-town-outcomes.csv": OUTCOMES}, ["no CSV", "Include crime data"]),
        ("a.xlsx", {"[Content_Types].xml": ""}, ["as a workbook", "as CSV"]),
        ("2024-03-town-outcomes.csv", OUTCOMES.encode(), ["not incidents"]),
        ("renamed.csv", OUTCOMES.encode(), ["lists outcomes", "street files"]),
        ("renamed.csv", SEARCHES.encode(), ["lists stops and searches", "street files"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_unusable_files_are_explained(tmp_path, name, contents, phrases):
    if isinstance(contents, dict):
        zipped(tmp_path / name, contents)
    else:
        (tmp_path / name).write_bytes(contents)
    assert_says(refusal(read_incidents, tmp_path / name), name, *phrases)


def test_paths_that_lead_nowhere_are_explained(tmp_path):
    assert_says(refusal(read_incidents, tmp_path / "*.csv"), "*.csv does not exist", "Check")
    assert_says(refusal(read_incidents, tmp_path), str(tmp_path), "holds no .csv", "Check")
    assert_says(refusal(read_incidents, []), "no input", "Name a file")


def test_a_locked_file_is_explained(tmp_path, monkeypatch):
    def locked(path, mode):
        raise PermissionError(13, "Permission denied")

    path = write(tmp_path / "a.csv", ROW)
    monkeypatch.setattr(Path, "open", locked)
    assert_says(refusal(read_incidents, path), "a.csv", "Permission denied", "Close any program")


def test_a_zip_with_a_password_is_explained(tmp_path):
    path = zipped(tmp_path / "a.zip", {"a.csv": lines(HEADER, ROW)})
    contents = bytearray(path.read_bytes())
    contents[contents.index(b"PK\x01\x02") + 8] |= 1  # The member's "encrypted" flag.
    path.write_bytes(contents)
    assert_says(refusal(read_incidents, path), "a.zip", "password", "Unzip it")
