import gc
import hashlib
import os
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import settings

# numba's cache misses an edit to a helper that a kernel in another file inlines. A folder for each
# state of the kernels' sources keeps the tests from running stale code.
_SOURCES = sorted((Path(__file__).parents[1] / "crimetopics" / "sampling").rglob("*.py"))
_STATE = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:16]
os.environ["NUMBA_CACHE_DIR"] = str(Path(tempfile.gettempdir()) / f"crimetopics-kernels-{_STATE}")
os.environ["MPLBACKEND"] = "agg"
# The tests already run side by side, and their matrices are small.
os.environ.setdefault("OMP_NUM_THREADS", "1")
# Compiling and pandas make many short-lived objects, which the default sweeps too often.
gc.set_threshold(50_000)

settings.register_profile("repeatable", derandomize=True, deadline=None, database=None)
settings.load_profile("repeatable")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    cases = Counter()
    for item in items:
        if mark := item.get_closest_marker("one_in"):
            if cases[item.function] % mark.args[0]:
                item.add_marker("exhaustive")
            cases[item.function] += 1


@pytest.fixture(scope="session")
def data():
    """The folder of real data. A test that asks for it is skipped without one."""
    folder = os.environ.get("CRIMETOPICS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("CRIMETOPICS_DATA does not name a folder of real data")
    return Path(folder)


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    import shapely
    import town

    folder = tmp_path_factory.mktemp("originals")
    for seed, name in enumerate(("north", "south")):
        rows = town.incidents("2022-01-01", daily=1.5, seed=seed)
        rows.to_csv(folder / f"{name}.csv", index=False)
        town.BOUNDARY.to_file(folder / f"{name}.geojson")
    town.quarters().to_file(folder / "districts.shp")
    town.shapes(shapely.points(town.ADDRESSES), risk=town.RISK).to_file(folder / "homes.gpkg")
    (folder / "weights.csv").write_text("Burglary,19\nTheft,2\n")
    return folder


@pytest.fixture
def files(originals, tmp_path):
    """A copy of the inputs that a test may change, in a folder whose name looks like a pattern."""
    return shutil.copytree(originals, tmp_path.resolve() / "unit [1]")


@pytest.fixture
def run(monkeypatch, capsys):
    """Run a command. Give its exit code, output and messages."""
    from crimetopics.cli import main

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["crimetopics", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
