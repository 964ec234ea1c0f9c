import errno
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from crimetopics.errors import CrimetopicsWarning, InputError
from crimetopics.io.atomic import MANIFEST, holding, recover, replacing_file
from crimetopics.io.output import Output

OLD = ("cells.gpkg", "map.png", "old.csv", "summary.json")
NEW = ("cells.gpkg", "map.png", "new.csv", "summary.json")
EARLIER = dict.fromkeys([*OLD, "cells.gpkg-wal", "notes.txt"], "old")
LATER = dict.fromkeys(NEW, "new") | {"notes.txt": "old"}
# The journal is opened and closed, six files leave and five arrive.
MOVES = 13


@pytest.fixture(autouse=True)
def _unflushed(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture
def folder(tmp_path):
    write(tmp_path / "out", OLD, "old")
    for name in "cells.gpkg-wal", "notes.txt":
        (tmp_path / "out" / name).write_text("old")
    return tmp_path / "out"


def contents(folder):
    found = {path.name: path.is_file() and path.read_text() for path in folder.iterdir()}
    found.pop(MANIFEST, None)
    return found


def write(folder, names=NEW, text="new", *, first=None, error=None):
    with Output(folder, "test", dict).replacing(names) as scratch:
        for name in names[:first]:
            (scratch / name).write_text(text)
        if error:
            raise error


def before_each(monkeypatch, action, methods=("replace",)):
    steps = count()

    def watched(method):
        def call(*arguments, **options):
            action(next(steps))
            return method(*arguments, **options)

        return call

    for name in methods:
        monkeypatch.setattr(Path, name, watched(getattr(Path, name)))


def killed_at_each_step(folder, action):
    """Copies of the folder as a kill would leave it, before each move and deletion."""
    copies = []

    def copy(step):
        copies.append(shutil.copytree(folder, folder.with_name(f"{folder.name}-{step}")))

    with pytest.MonkeyPatch.context() as patch:
        before_each(patch, copy, ("replace", "unlink", "rmdir"))
        action(folder)
    return copies


def denied(*_, **__):
    """Stands in for the system, since permissions do not bind an administrator."""
    raise PermissionError(errno.EACCES, "Permission denied")


def test_the_set_and_its_journals_are_replaced_and_other_files_kept(folder):
    write(folder)
    assert contents(folder) == LATER


def test_holding_leaves_nothing_and_writing_creates_the_folder(tmp_path):
    with holding(tmp_path / "a" / "b"):
        pass
    assert contents(tmp_path) == {}
    write(tmp_path / "a" / "b")
    assert contents(tmp_path / "a" / "b") == dict.fromkeys(NEW, "new")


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
        write(folder, first=2, error=error)
    assert contents(folder) == EARLIER


@pytest.mark.parametrize(
    ("error", "raised"), [(PermissionError, InputError), (KeyboardInterrupt, KeyboardInterrupt)]
)
def test_a_failure_at_any_move_leaves_the_earlier_set(folder, error, raised):
    for failing in range(MOVES):

        def fail(move, failing=failing):
            if move == failing:
                raise error

        with pytest.MonkeyPatch.context() as patch:
            before_each(patch, fail)
            with pytest.raises(raised):
                write(folder)
        assert contents(folder) == EARLIER


def test_after_a_kill_at_any_step_the_next_run_finds_one_whole_set(folder):
    ends = []
    for killed in killed_at_each_step(folder, write):
        visible = {name: text for name, text in contents(killed).items() if name[0] != "."}
        assert "summary.json" not in visible or visible in (EARLIER, LATER)
        recover(killed)
        with holding(killed):
            pass
        ends.append(contents(killed))
        write(killed, text="again")
    switch = ends.index(LATER)
    assert switch > MOVES
    assert ends == [EARLIER] * switch + [LATER] * (len(ends) - switch)


def half_swapped(folder):
    states = killed_at_each_step(folder, write)
    return next(one for one in states if (one / "new.csv").exists())


def test_the_recovery_can_be_killed_too(folder):
    states = killed_at_each_step(half_swapped(folder), recover)
    assert len(states) > len(OLD)
    for killed in states:
        with holding(killed):
            pass
        assert contents(killed) == EARLIER


def test_a_file_saved_after_the_kill_stays_and_so_does_the_one_it_displaced(folder):
    killed = half_swapped(folder)
    (killed / "map.png").write_text("mine")
    with pytest.warns(CrimetopicsWarning, match=r"two versions of map\.png"):
        recover(killed)
    (spare,) = killed.glob("set-aside-*")
    assert contents(killed) == EARLIER | {"map.png": "mine", spare.name: False}
    assert contents(spare) == {"map.png": "old"}


def test_files_left_aside_without_a_journal_are_put_back(folder):
    (earlier := folder / ".earlier-abc").mkdir()
    (folder / ".writing-abc").mkdir()
    for name in "summary.json", "map.png":
        (folder / name).replace(earlier / name)
    recover(folder)
    assert contents(folder) == EARLIER


@pytest.mark.parametrize(
    ("arrived", "kept", "spared"), [(NEW[:2], "old", "new"), (NEW, "new", "old")]
)
def test_without_a_journal_the_whole_set_wins_and_nothing_is_deleted(
    tmp_path, arrived, kept, spared
):
    (earlier := tmp_path / ".earlier-abc").mkdir()
    for name in OLD:
        (earlier / name).write_text("old")
    for name in arrived:
        (tmp_path / name).write_text("new")
    with pytest.warns(CrimetopicsWarning, match="set-aside-abc"):
        recover(tmp_path)
    assert set(contents(tmp_path).values()) == {kept, False}
    assert set(contents(tmp_path / "set-aside-abc").values()) == {spared}
    assert len(contents(tmp_path)) + len(contents(tmp_path / "set-aside-abc")) == 5 + len(arrived)


def test_if_the_way_back_fails_the_message_says_where_the_earlier_set_is(folder, monkeypatch):
    with monkeypatch.context() as patch:
        before_each(patch, lambda move: move > 8 and denied())
        with pytest.raises(InputError) as caught:
            write(folder)
    (rescued,) = folder.glob(".earlier-*")
    assert str(rescued) in str(caught.value)
    recover(folder)
    assert contents(folder) == EARLIER


def test_a_second_run_is_refused_until_the_first_has_died(folder):
    script = (
        "import sys, pathlib; from crimetopics.io.atomic import holding, drafting\n"
        "with holding(out := pathlib.Path(sys.argv[1])), drafting(out):\n"
        "    print(flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, folder], **pipes) as first:
        first.stdout.readline()
        with pytest.raises(InputError, match=r"another run is writing to .*--out"):
            write(folder)
        recover(folder)
        assert list(folder.glob(".writing-*"))
        first.kill()
    write(folder)
    assert contents(folder) == LATER


def test_another_thread_is_another_run_by_whatever_path(folder):
    with holding(folder), ThreadPoolExecutor(1) as other:
        with pytest.raises(InputError, match="another run"):
            other.submit(write, folder / ".." / folder.name).result()
        write(folder)


def test_a_run_does_not_clear_a_file_that_is_still_being_saved(folder):
    with replacing_file(folder / "other.txt") as scratch:
        scratch.write_text("saved")
        write(folder)
    assert contents(folder) == LATER | {"other.txt": "saved"}


@pytest.mark.parametrize("below", ["", "deeper"])
def test_a_file_in_place_of_the_folder_is_refused(folder, below):
    with pytest.raises(InputError, match=r"notes.txt is a file, not a folder.*--out"):
        write(folder / "notes.txt" / below)


def test_a_folder_in_place_of_a_file_is_refused(tmp_path):
    (tmp_path / "map.png").mkdir()
    with pytest.raises(InputError, match=r"map.png, .*--out"):
        write(tmp_path)


def test_a_link_to_nowhere_is_refused(tmp_path):
    try:
        (tmp_path / "out").symlink_to(tmp_path / "unmounted" / "results")
    except OSError:
        pytest.skip("links cannot be made here")
    with pytest.raises(InputError, match="--out"):
        write(tmp_path / "out")


@pytest.mark.parametrize("refusing", ["mkdir", "open"])
def test_an_unwritable_folder_or_locked_file_is_refused(folder, monkeypatch, refusing):
    real = getattr(Path, refusing)

    def reading_only(path, *mode, **options):
        return real(path, *mode, **options) if mode == ("rb",) else denied()

    with monkeypatch.context() as patch:
        patch.setattr(Path, refusing, reading_only)
        with pytest.raises(InputError, match=r"Permission denied.*Close any program.*--out"):
            write(folder)
    assert contents(folder) == EARLIER


def test_one_file_is_never_absent_while_it_is_replaced(folder, monkeypatch):
    seen = []
    before_each(monkeypatch, lambda _: seen.append((folder / "notes.txt").read_text()))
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
