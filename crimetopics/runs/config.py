"""What a summary keeps of its run, so that it can be repeated or known to be up to date."""

import hashlib
import json
import platform
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyproj
import shapely

from crimetopics.cells.kinds import is_given
from crimetopics.errors import InputError, Notice, warn
from crimetopics.forecast.folder import SUMMARY, folder_of
from crimetopics.incidents.inputs import incident_sources
from crimetopics.incidents.periods import Frequency
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.values import as_span
from crimetopics.io.atomic import recover
from crimetopics.io.limits import ReadLimits
from crimetopics.io.sources import explained
from crimetopics.io.text import read_json
from crimetopics.runs.commands import COMMANDS, JOBS
from crimetopics.runs.job import RunConfig, flag_value
from crimetopics.sampling import Priors
from crimetopics.settings.forecast import JobSettings
from crimetopics.warning_codes import Code

Record = dict[str, Any]
# A summary as JSON gave it, which may be of any version, or damaged.
_Read = Mapping[str, Any]
# Each file's SHA-256, by its path.
Digests = dict[str, str]

_PACKAGES = ("crimetopics", "numpy", "numba", "scipy", "pandas", "shapely", "pyproj")
# The formats that spread a layer over files of one name.
_COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
}
# The settings that name a layer, and what messages call each.
_LAYERS = {"boundary": "boundary", "areas": "districts", "own-map": "own map"}
_LAYERS |= {"places": "treated places", "controls": "controls"}

_MOST_NAMED = 3


def stamp(
    job: RunConfig, incidents: pd.DataFrame, earlier: "PreviousRun | None"
) -> tuple[Record, str]:
    """A summary's `job` and `job_digest`. Warn of what differs from `earlier`."""
    files = Provenance.from_table(incidents).files
    known = {str(Path(file["name"]).absolute()): file["sha256"] for file in files}
    record = record_of(job, partial(incident_digests, known=known))
    if earlier is not None:
        earlier.compare(record)
    return record, fingerprint(record)


def incident_digests(inputs: Iterable[str], known: Digests | None = None) -> Digests:
    """Those of the unpacked files, so that packing them afresh changes nothing.

    Those that are `known` from reading the files are not worked out again.
    """
    sources = incident_sources(inputs, ReadLimits(), alone=False)
    return {one.label: (known or {}).get(one.label) or one.sha256() for one in sources}


def record_of(
    job: RunConfig, of_incidents: Callable[[tuple[str, ...]], Digests] = incident_digests
) -> Record:
    """The job, the digests of its `files` by setting, and the `versions` of the software."""
    job = job.anchored(Path.cwd())
    files = {"input": of_incidents(tuple(job.inputs))}
    for name, path in job.files():
        parts = _parts(path) if name != "previous" else _parts_of_run(path)
        files.setdefault(name, {}).update({str(part): _digest(part) for part in parts})
    return job.described() | {"files": files, "versions": _versions()}


def fingerprint(record: Record) -> str:
    """A digest of what was asked, of which files, and of which crimetopics. It shows no path."""
    asked = [record["kind"], record["settings"], record["files"], record["versions"]["crimetopics"]]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def _versions() -> dict[str, str]:
    """Those that can change a result."""
    return {name: version(name) for name in _PACKAGES} | {
        "Python": platform.python_version(),
        "GEOS": shapely.geos_version_string,
        "PROJ": pyproj.proj_version_str,
    }


def _parts(path: Path) -> list[Path]:
    if path.is_dir():
        return sorted(part for part in path.rglob("*") if part.is_file())
    endings = _COMPANIONS.get(path.suffix.lower(), ())
    beside = sorted(path.parent.iterdir()) if endings else []
    return [
        path,
        *(one for one in beside if one.stem == path.stem and one.suffix.lower() in endings),
    ]


def _parts_of_run(run: Path) -> list[Path]:
    return [*sorted(folder_of(run).glob("*.gpkg")), folder_of(run) / SUMMARY]


def _digest(path: Path) -> str:
    with explained(str(path)), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _rebuild(summary: _Read, path: Path) -> tuple[Record, dict[str, str]]:
    """As much of a record as the summary tells, and a description of each setting it lacks."""
    told, options = summary["settings"], COMMANDS[summary["kind"]].options
    if told.get("priors", asdict(Priors())) != asdict(Priors()):
        raise InputError(f"{path} has its own priors, which only Python can set. Repeat it there.")
    values = told | summary["reading"] | {"boundary": summary["study_area"]["boundary"]}
    values |= {"seed": summary["seed"], "shareable": summary.get("shareable")}
    unit = Frequency.from_summary(told)
    last = as_span("data_end", summary["data_end"]).asfreq(unit.freq)
    if told.get("start") == unit.label(last + 1):
        # That is the default, which moves on with newer incidents.
        del values["start"]
    settings: dict[str, Any] = {
        name: values[option.key]
        for name, option in options.items()
        if values.get(option.key) not in (None, [])
    }

    lacking = {}
    if settings.pop("weights", None):
        lacking["weights"] = "the categories' weights"
    if names := settings.pop("covariate", None):
        lacking["covariate"] = f"the covariates ({', '.join(names)})"
    if "cells" in settings and is_given(settings["cells"]):
        lacking["cells"] = "your own " + settings.pop("cells")
    if summary.get("population"):
        lacking["population"] = "the layer of residents"
    if "excluded_point" in summary["dropped"] and "exclude-point" not in settings:
        lacking["exclude-point"] = "the excluded points"
    if "keep_points" in summary.get("withheld", ()):
        lacking["keep-point"] = "the points that are no placeholders"
    if "where" in summary.get("withheld", ()):
        lacking["where"] = "the conditions " + " and ".join(settings.pop("where"))
    for name, what in _LAYERS.items():
        if name in settings:
            # A layer that was a table in Python has a description in place of a path.
            named = settings.pop(name).removeprefix("the map ")
            file, mark, layer = named.rpartition("#")
            if found := _find(named, path):
                settings[name] = found
            elif mark and (found := _find(file, path)):
                settings[name] = f"{found}#{layer}"
            else:
                lacking[name] = f"the {what}" + f" ({named})" * bool(Path(named).suffix)

    digests = {file["name"]: file["sha256"] for file in summary["input_files"]}
    inputs = list(dict.fromkeys(_find(name, path) for name in digests))
    if "filtered_out" in summary["dropped"]:
        lacking["input"] = "a file of just the rows that were kept in Python"
    elif not inputs or None in inputs:
        lacking["input"] = "the incidents" + (f" ({next(iter(digests))})" if digests else "")
    record = {
        "inputs": [] if "input" in lacking else inputs,
        "settings": settings,
        "files": {"input": digests} if digests else {},
        "versions": {"crimetopics": summary["version"]},
    }
    return record, lacking


def _find(name: str, summary: Path) -> str | None:
    """The file of this name, or the archive that holds it, from here or from above the summary."""
    for folder in Path.cwd(), *summary.absolute().parents:
        path = folder / Path(name).expanduser()
        if found := next((part for part in (path, *path.parents) if part.is_file()), None):
            return str(found)
    return None


@dataclass(frozen=True)
class PreviousRun:
    """A run to repeat. `lacking` describes each setting that its summary could not hold."""

    path: Path
    job: RunConfig
    lacking: dict[str, str]
    files: dict[str, Digests]
    versions: dict[str, str]
    input_digest: str | None

    @classmethod
    def read(cls, path: Path, kind: str) -> Self:
        """From the summary of a run of this kind, or its folder."""
        path = path.expanduser()
        path = path / SUMMARY if path.is_dir() else path
        recover(path.parent)
        try:
            summary = read_json(path)
            _check_kind(summary, path, kind)
            record, lacking = (summary["job"], {}) if "job" in summary else _rebuild(summary, path)
            files = {name: _texts(digests) for name, digests in record["files"].items()}
            job, versions = _job(record, kind, path), _texts(record["versions"])
            return cls(path, job, lacking, files, versions, summary["input_digest"])
        except InputError:
            raise
        except OSError as error:
            raise InputError(
                f"cannot read {path} ({error.strerror}). Give --config a run's {SUMMARY}."
            ) from error
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise InputError(
                f"{path} is damaged, or is not the {SUMMARY} of a run ({cause}). Give a whole "
                "one, or give INPUT and the options without --config."
            ) from error

    def again(self, inputs: list[str], given: Mapping[str, Any]) -> RunConfig:
        """The run's job, in which any inputs and settings that are given take precedence."""
        job = replace(self.job.changed(given), inputs=inputs or self.job.inputs)
        named = {*given, *["input"] * bool(inputs)}
        if wanted := [
            f"{what} {_how(name)}" for name, what in self.lacking.items() if name not in named
        ]:
            raise InputError(
                f"{self.path} was saved from Python or to be shared, so it does not name all its "
                f"files. Give {'; '.join(wanted)}."
            )
        if moved := [f"{path} {_how(name)}" for name, path in job.missing() if name not in named]:
            raise InputError(
                f"the run of {self.path} read files that are no longer there. Give the new place "
                f"of {'; '.join(moved)}."
            )
        return job

    def compare(self, record: Record) -> None:
        """Warn of files and versions that are not the run's. A file may have moved."""
        for name, before in self.files.items():
            if changes := _changes(before, record["files"].get(name, {})):
                what = "the input" if name == "input" else f"--{name}"
                message = f"{what} is not as it was in {self.path}: {changes}."
                warn(Notice(Code.CHANGED_INPUT, message))
        if others := [
            f"{name} {record['versions'][name]} (then {before})"
            for name, before in self.versions.items()
            if record["versions"].get(name, before) != before
        ]:
            message = (
                f"the versions are not those of {self.path}, so the result may differ: "
                f"{', '.join(others)}."
            )
            warn(Notice(Code.CHANGED_VERSIONS, message))

    def compare_incidents(self, summary: _Read) -> bool:
        """Whether the same incidents are known to have been used. Warn if others were."""
        digests = {summary["input_digest"], self.input_digest}
        if None not in digests and len(digests) > 1:
            warn(Notice(Code.CHANGED_INPUT, f"the incidents used are not those of {self.path}."))
        return bool(self.input_digest) and len(digests) == 1


def _check_kind(summary: _Read, path: Path, kind: str) -> None:
    found = summary["kind"]
    if found in JOBS and found != kind:
        raise InputError(f"{path} is of a {found}. Repeat it with `crimetopics {found} --config`.")
    if found != kind:
        raise InputError(
            f'{path} is of the kind "{found}", and --config repeats only a '
            f"{' or a '.join(JOBS)}. Run the command that wrote it again."
        )
    diagnostics = summary.get("diagnostics") or {}
    fits = diagnostics.get("categories", {"": diagnostics}).values()
    if summary.get("updated") or any(fit.get("updates") for fit in fits):
        raise InputError(
            f"{path} is of an update, which rests on an earlier run's model. Run `crimetopics "
            "update` on that run again, or give --config that run's summary to fit afresh."
        )


def _job(record: Record, kind: str, path: Path) -> RunConfig:
    options, given = COMMANDS[kind].options, record["settings"]
    if unknown := sorted(given.keys() - options.keys()):
        raise InputError(
            f"{path} has settings that this version lacks: {', '.join(unknown)}. Install "
            f"crimetopics {record['versions']['crimetopics']}, which wrote it."
        )
    try:
        settings = {name: flag_value(options[name], value) for name, value in given.items()}
        inputs = flag_value(JobSettings.options()["input"], record["inputs"])
        return RunConfig(kind, inputs, settings)
    except InputError as error:
        raise InputError(f"in {path}, {error}") from error


def _texts(table: Mapping[str, object]) -> dict[str, str]:
    return {name: str(value) for name, value in table.items()}


def _how(name: str) -> str:
    return "as INPUT" if name == "input" else f"with --{name}"


def _changes(before: Digests, now: Digests) -> str:
    old, new = set(before.values()), set(now.values())
    changes = [
        f"{path} {'has changed' if path in before else 'is new'}"
        for path, digest in now.items()
        if digest not in old
    ]
    changes += [
        f"{path} is no longer read"
        for path, digest in before.items()
        if digest not in new and path not in now
    ]
    more = len(changes) - _MOST_NAMED
    return ", ".join(changes[:_MOST_NAMED]) + f", and {more:,} more" * (more > 0)
