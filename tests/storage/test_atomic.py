import errno
import tempfile
from itertools import count
from pathlib import Path

import pytest

from crimetopics.errors import InputError
from crimetopics.storage.atomic import check_writable, replacing, replacing_file

NAMES = ("cells.gpkg", "map.png", "summary.json")
EARLIER = dict.fromkeys([*NAMES, "cells.gpkg-wal", "notes.txt"], "old")
MOVES = 7  # Four files leave and three arrive.


@pytest.fixture
def folder(tmp_path):
    for name, text in EARLIER.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def contents(folder):
    return {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}


def rewrite(folder, names=NAMES, error=None):
    with replacing(folder, NAMES) as scratch:
        for name in names:
            (scratch / name).write_text("new")
        if error:
            raise error


def before_each_move(monkeypatch, action):
    replace, moves = Path.replace, count()

    def watched(source, target):
        action(next(moves))
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched)


def denied(*_, **__):
    """Stands in for the system, since permissions do not bind an administrator."""
    raise PermissionError(errno.EACCES, "Permission denied")


def test_the_set_and_its_journals_are_replaced_and_other_files_kept(folder):
    rewrite(folder)
    assert contents(folder) == dict.fromkeys(NAMES, "new") | {"notes.txt": "old"}


def test_checking_creates_nothing_and_writing_creates_the_folder(tmp_path):
    check_writable(tmp_path / "a" / "b", NAMES)
    assert contents(tmp_path) == {}
    rewrite(tmp_path / "a" / "b")
    assert contents(tmp_path / "a" / "b") == dict.fromkeys(NAMES, "new")


@pytest.mark.parametrize(
    ("error", "raised", "words"),
    [
        (OSError(errno.ENOSPC, "No space left"), InputError, "No space left.*disk has room"),
        (KeyboardInterrupt(), KeyboardInterrupt, None),
        (None, InputError, "cannot write"),
    ],
)
def test_a_failed_or_incomplete_writing_leaves_the_earlier_set(folder, error, raised, words):
    with pytest.raises(raised, match=words):
        rewrite(folder, NAMES[:2], error)
    assert contents(folder) == EARLIER


@pytest.mark.parametrize("failing", range(MOVES))
@pytest.mark.parametrize(
    ("error", "raised"), [(PermissionError, InputError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_failure_at_any_move_leaves_the_earlier_set(folder, monkeypatch, failing, error, raised):
    def fail(move):
        if move == failing:
            raise error

    before_each_move(monkeypatch, fail)
    with pytest.raises(raised):
        rewrite(folder)
    assert contents(folder) == EARLIER


def test_a_kill_between_moves_never_leaves_the_last_name_with_a_mixed_set(folder, monkeypatch):
    states = []
    before_each_move(monkeypatch, lambda _: states.append(contents(folder)))
    rewrite(folder)
    assert [NAMES[-1] in state for state in states] == [True] + [False] * (MOVES - 1)


def test_if_the_way_back_fails_the_message_says_where_the_earlier_set_is(folder, monkeypatch):
    before_each_move(monkeypatch, lambda move: move > 4 and denied())
    with pytest.raises(InputError) as caught:
        rewrite(folder)
    (rescued,) = folder.glob(".earlier-*")
    assert str(rescued) in str(caught.value)
    assert contents(rescued) | {"notes.txt": "old"} == EARLIER


@pytest.mark.parametrize("below", ["", "deeper"])
def test_a_file_in_place_of_the_folder_is_refused(folder, below):
    with pytest.raises(InputError, match=r"notes.txt is a file, not a folder.*--out"):
        check_writable(folder / "notes.txt" / below, NAMES)


def test_a_folder_in_place_of_a_file_is_refused(tmp_path):
    (tmp_path / "map.png").mkdir()
    with pytest.raises(InputError, match=r"map.png: .*--out"):
        check_writable(tmp_path, NAMES)


def test_a_link_to_nowhere_is_refused(tmp_path):
    try:
        (tmp_path / "out").symlink_to(tmp_path / "unmounted" / "results")
    except OSError:
        pytest.skip("links cannot be made here")
    with pytest.raises(InputError, match="--out"):
        check_writable(tmp_path / "out", NAMES)


@pytest.mark.parametrize(("owner", "name"), [(tempfile, "mkdtemp"), (Path, "open")])
def test_an_unwritable_folder_or_locked_file_is_refused(folder, monkeypatch, owner, name):
    with monkeypatch.context() as patch:
        patch.setattr(owner, name, denied)
        with pytest.raises(InputError, match=r"Permission denied.*Close any program.*--out"):
            check_writable(folder, NAMES)


def test_one_file_is_never_absent_while_it_is_replaced(folder, monkeypatch):
    seen = []
    before_each_move(monkeypatch, lambda _: seen.append((folder / "notes.txt").read_text()))
    with replacing_file(folder / "notes.txt") as scratch:
        scratch.write_text("new")
    assert seen == ["old"]
    assert contents(folder) == EARLIER | {"notes.txt": "new"}


def test_one_file_that_cannot_be_written_leaves_the_earlier_one(folder):
    def write_half(path):
        with replacing_file(path, "Try again.") as scratch:
            scratch.write_text("ne")
            denied()

    with pytest.raises(InputError, match=r"Permission denied.*Try again"):
        write_half(folder / "notes.txt")
    with pytest.raises(InputError, match=r"is a file, not a folder.*Try again"):
        write_half(folder / "notes.txt" / "inside.txt")
    assert contents(folder) == EARLIER
