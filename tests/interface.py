"""Record what users see: flags, signatures, files, columns, keys and the numbers of seeded runs.

`python tests/interface.py tests/interface.json` pins the present ones. Do that after a change that
is meant to show, and read the difference.
"""

import inspect
import io
import json
import os
import re
import shlex
import sys
import tempfile
import warnings
import zipfile
from contextlib import chdir, redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

import pandas as pd
import pyogrio
from examples import write_files

import crimetopics as ct
from crimetopics import sampling
from crimetopics.cli import main

COMMANDS = (
    *("demo", "inspect", "forecast", "update", "backtest", "score", "export", "batch", "fetch"),
    *("topics", "alerts", "impact"),
    *("text fit", "text infer", "text evaluate", "text score-intrusion"),
)
_QUICK = "--burn-in 20 --samples 30"
_BURGLARY = "archive.zip --category Burglary --boundary force.kml"
RUNS = {
    "blend": f"forecast {_BURGLARY} --until 2024-11 {_QUICK} --chains 2 --top 2 "
    "--areas districts.gpkg --population census.gpkg --covariate our_hotspots.gpkg",
    "update": "update blend archive.zip",
    "topics": f"forecast calls.csv --model topics --topics 2 --lambda 0.1 {_QUICK} --chains 2 "
    "--period week --hours 18-02 --cells hex --weights weights.csv",
    "shareable": f"forecast {_BURGLARY} --model self_exciting --coverage 0.1 --shareable",
    "backtest": f"backtest {_BURGLARY} --model kde --test-periods 2 --own-map our_hotspots.gpkg",
    "review": "score blend our_hotspots.gpkg --incidents archive.zip",
    "export": "export blend --format csv --areas districts.gpkg --incidents archive.zip",
    "streets": "forecast calls.csv --category Assault --cells streets.gpkg --model counts --top 4 "
    "--patrol-hours 20 --control-share 0.5 --patrol-size 0.3",
    "patterns": f"topics calls.csv --since 2024-07 --topics 2 {_QUICK} --chains 2 --cells hex",
    "alerts": "alerts calls.csv --areas districts.gpkg",
    "impact": "impact our_hotspots.gpkg --incidents calls.csv --start 2024-09-02",
    "text": f"text fit notes.csv --topics 5 --lambda 0.1 {_QUICK} --intrusion",
    "inference": "text infer text new-notes.csv",
    "evaluation": f"text evaluate notes.csv --topics 5 --model balanced,nmf {_QUICK} "
    "--label-column offence",
}
# Users do not construct these.
_RESULTS = {"Forecast", "Backtest", "Review", "Evaluation", "Mesh", "Corpus"}
_RESULTS |= {"TopicReport", "Alerts", "Impact"}
# These map the data's own names or dates to values.
_TALLIES = (
    "periods|dropped_by_period|categories|by_category|others|"
    "files|versions|effects|weights|families"
)


def observe(folder):
    """Everything that is pinned, from runs in this folder."""
    write_files(folder)
    (folder / "weights.csv").write_text("category,weight\nAssault,3\nTheft,1\n")
    with chdir(folder), warnings.catch_warnings(action="ignore"):
        names = {f"crimetopics {command}": _flags(command) for command in COMMANDS}
        names |= dict(_signatures())
        names["attrs"] = _keys(ct.read_incidents("calls.csv").attrs["crimetopics"])
        names["inspect --json"] = _keys(json.loads(_run("inspect calls.csv --json")))
        numbers = {}
        for name, command in RUNS.items():
            _run(f"{command} --out {name}")
            names[name] = sorted(path.name for path in Path(name).glob("[!.]*"))
            for path in sorted(Path(name).glob("[!.]*")):
                for part, found in _contents(path):
                    table = isinstance(found, pd.DataFrame)
                    names[f"{name}/{part}"] = list(found) if table else _keys(found)
                    if table:
                        sums = found.select_dtypes("number").abs().sum()
                        numbers[f"{name}/{part}"] = {**sums.astype(float), "rows": len(found)}
    return {"names": names, "numbers": numbers}


def _run(command):
    """A command's standard output."""
    arguments, printed = ["crimetopics", *shlex.split(command)], io.StringIO()
    with (
        mock.patch.object(sys, "argv", arguments),
        mock.patch.dict(os.environ, COLUMNS="300"),
        redirect_stdout(printed),
        redirect_stderr(said := io.StringIO()),
    ):
        try:
            main()
        except SystemExit as stopped:
            if stopped.code:
                raise AssertionError(f"{command}: {said.getvalue()}") from None
    return printed.getvalue()


def _flags(command):
    listed = re.findall(
        r"(?m)^[│ *]*((?:[A-Z.]+ +)?--[a-z].*?)(?:  [A-Z<]|$)", _run(f"{command} --help")
    )
    return sorted(set(re.findall(r"--[a-z][a-z-]*", " ".join(listed))))


def _signatures():
    for package in ct, sampling:
        for name in package.__all__:
            thing = getattr(package, name)
            if not inspect.isclass(thing):
                yield name, _parameters(thing)
            elif not issubclass(thing, Exception):
                if name not in _RESULTS:
                    yield name, _parameters(thing)
                for method, function in inspect.getmembers(thing, inspect.isroutine):
                    if method[0] != "_" and "crimetopics" in getattr(function, "__module__", ""):
                        yield f"{name}.{method}", _parameters(function)


def _parameters(function):
    """Each with its default, and with its position unless it is given only by name."""
    return [
        ("" if one.kind is one.KEYWORD_ONLY else f"{position}:")
        + one.name
        + ("" if one.default is one.empty else f"={one.default!r}")
        for position, one in enumerate(inspect.signature(function).parameters.values())
    ]


def _contents(path):
    if path.suffix == ".json":
        yield path.name, json.loads(path.read_text("utf-8"))
    elif path.suffix == ".csv":
        yield path.name, pd.read_csv(path)
    elif path.suffix == ".gpkg":
        for layer, _ in pyogrio.list_layers(path):
            yield f"{path.name}:{layer}", pyogrio.read_dataframe(path, layer, read_geometry=False)
    elif path.suffix == ".crimetopics":
        with zipfile.ZipFile(path) as archive:
            yield path.name, json.loads(archive.read("manifest.json"))


def _keys(value, path=""):
    """The path of every key in some JSON."""
    if isinstance(value, list):
        return sorted({key for one in value for key in _keys(one, path)})
    if not isinstance(value, dict) or re.fullmatch(rf".*\b({_TALLIES})", path):
        return [path]
    found = (_keys(one, f"{path}.{key}") for key, one in value.items() if key[:1] != "$")
    return sorted({key for keys in found for key in keys} or {path})


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        seen = observe(Path(scratch))
    parts = (
        f'"{part}": {{\n'
        + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in found.items())
        + "\n}"
        for part, found in seen.items()
    )
    Path(sys.argv[1]).write_text("{" + ",\n".join(parts) + "}\n")
