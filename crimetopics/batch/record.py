"""What a summary keeps of its job, so that the run can be repeated or known to be up to date."""

import hashlib
import json
import platform
from collections.abc import Callable, Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyproj
import shapely

from crimetopics.batch.job import Job
from crimetopics.forecast.issued import GEOPACKAGE, SUMMARY, folder_of
from crimetopics.incidents.limits import Allowance
from crimetopics.incidents.sources import explained, open_sources

Record = dict[str, Any]
# Each file's SHA-256, by its path.
Digests = dict[str, str]

_PACKAGES = ("crimetopics", "numpy", "numba", "scipy", "pandas", "shapely", "pyproj")
# The formats that spread a layer over files of one name.
_COMPANIONS = {
    ".shp": (".shx", ".dbf", ".prj", ".cpg"),
    ".tab": (".dat", ".map", ".id"),
    ".mif": (".mid",),
}


def incident_digests(inputs: Iterable[str]) -> Digests:
    """Those of the unpacked files, so that packing them afresh changes nothing."""
    return {one.label: one.sha256() for one in open_sources(inputs, Allowance(), alone=False)}


def record_of(
    job: Job, of_incidents: Callable[[tuple[str, ...]], Digests] = incident_digests
) -> Record:
    """The job, the digests of its `files` by setting, and the `versions` of the software."""
    job = job.anchored(Path.cwd())
    files = {"input": of_incidents(tuple(job.inputs))}
    for name, path in job.files():
        parts = _parts(path) if name != "previous" else _parts_of_run(path)
        files.setdefault(name, {}).update({str(part): _digest(part) for part in parts})
    return job.described() | {"files": files, "versions": versions()}


def fingerprint(record: Record) -> str:
    """A digest of what was asked, of which files, and of which crimetopics. It shows no path."""
    asked = [record["kind"], record["settings"], record["files"], record["versions"]["crimetopics"]]
    return hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()


def versions() -> dict[str, str]:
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
    return [folder_of(run) / name for name in (GEOPACKAGE, SUMMARY)]


def _digest(path: Path) -> str:
    with explained(str(path)), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
