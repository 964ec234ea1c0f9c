import sys

import pytest

from crimetopics.cli import main


@pytest.fixture
def run(files, monkeypatch, capsys):
    """Run a command among the module's `files`. Give its exit code, output and messages."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["crimetopics", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    monkeypatch.chdir(files)
    return run
