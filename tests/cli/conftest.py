import pytest


@pytest.fixture
def run(run, files, monkeypatch):
    """Run a command among the module's `files`."""
    monkeypatch.chdir(files)
    return run
