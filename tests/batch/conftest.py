import shutil
import sys

import pytest
import shapely
import town

from crimetopics.cli import main


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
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

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["crimetopics", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run
