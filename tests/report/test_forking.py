"""A command writes some of its files in a second process, which must fail as the first would."""

import os
import signal
import subprocess
import sys
import time

import pytest

from crimetopics.errors import CrimetopicsWarning, InputError, Notice, warn
from crimetopics.report.forking import forking_allowed, write_both
from crimetopics.threads import running
from crimetopics.warning_codes import Code

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")


def at_once(first, second, threads=2, cells=37_000):
    with forking_allowed(), running(threads=threads):
        write_both(first, second, cells=cells)


def nothing():
    pass


def refuse():
    raise InputError("no such backdrop.")


def test_only_a_command_with_two_threads_and_a_modest_area_forks(tmp_path, monkeypatch):
    def is_forked(write):
        write(nothing, lambda: (tmp_path / "pid").write_text(str(os.getpid())))
        process = int((tmp_path / "pid").read_text())
        (tmp_path / "pid").unlink()
        return process != os.getpid()

    def no_memory():
        raise OSError("Cannot allocate memory")

    assert is_forked(at_once)
    assert not is_forked(lambda *jobs: at_once(*jobs, threads=1))
    assert not is_forked(lambda *jobs: at_once(*jobs, cells=370_000))
    with running(threads=2):
        assert not is_forked(write_both)
    monkeypatch.setattr(os, "fork", no_memory)
    assert not is_forked(at_once)


def test_an_error_in_the_second_process_is_raised_in_the_first(tmp_path):
    with pytest.raises(InputError, match="no such backdrop"):
        at_once(nothing, refuse)
    with pytest.raises(FileNotFoundError) as raised:
        at_once(nothing, (tmp_path / "absent" / "map.png").touch)
    assert raised.value.filename == str(tmp_path / "absent" / "map.png")
    with pytest.raises(OSError, match="process died"):
        at_once(nothing, lambda: signal.raise_signal(signal.SIGKILL))


def test_an_error_that_cannot_be_pickled_keeps_its_cause():
    class LocalError(Exception):
        pass

    def fail():
        raise LocalError("no such colour")

    with pytest.raises(RuntimeError, match="LocalError: no such colour"):
        at_once(nothing, fail)


def test_the_second_process_warns_after_the_first():
    def saying(message):
        return lambda: warn(Notice(Code.DISTANT_CRS, message))

    with pytest.warns(CrimetopicsWarning) as caught:
        at_once(saying("first"), saying("second"))
    assert [str(one.message) for one in caught] == ["first", "second"]
    assert caught[1].message.code == "distant_crs"


def test_a_failure_does_not_wait_for_the_second_process():
    with pytest.raises(InputError):
        at_once(refuse, lambda: time.sleep(3600))


def test_the_second_process_dies_with_a_command_that_is_killed():
    script = """
import time
from crimetopics.report.forking import forking_allowed, write_both
from crimetopics.threads import running

with forking_allowed(), running(threads=2):
    write_both(lambda: time.sleep(60), lambda: (print("begun", flush=True), time.sleep(60)))
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as command:
        assert command.stdout.readline() == b"begun\n"
        command.kill()
        # The output ends when the last process that holds it does.
        command.communicate(timeout=30)
