"""Read a TOML file of jobs, and refuse all that is wrong with it before any work starts."""

import glob
import re
import unicodedata
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from crimetopics.errors import InputError, suggestion
from crimetopics.io.sources import explained
from crimetopics.io.text import LimitError, read_toml
from crimetopics.runs.commands import COMMANDS, JOBS
from crimetopics.runs.job import USUAL_KIND, RunConfig, absolute_pattern, flag_value
from crimetopics.settings.forecast import JobSettings

_JOB = "{job}"
# In bytes. Windows allows 260 characters for a whole path.
_LONGEST = 80
_DEVICE = re.compile(r"con|prn|aux|nul|(com|lpt)\d")

Table = dict[str, Any]

_AREA, _EVERY = "{area}", "*"
_MOST_JOBS = 10_000
_OWN = {option.flag: option for option in JobSettings.options().values()}
_KEYS = _OWN | {name: option for kind in JOBS for name, option in COMMANDS[kind].options.items()}
_NOT_HERE = {
    "threads": "each job takes one thread. Give the command --workers instead",
    "workers": "give the command --workers instead",
    "scheduler": "give the command --scheduler instead",
    "out": "each job has a folder within the command's --out. Set its name instead",
}


@dataclass(frozen=True)
class Entry:
    """A job in one area. It runs once for each of `pools`, or with None for every category."""

    name: str
    area: str
    job: RunConfig
    pools: list[list[str]] | None

    def known_settings(self) -> RunConfig:
        """The job, less the settings that wait for the name of its folder."""
        settings = {name: one for name, one in self.job.settings.items() if _JOB not in str(one)}
        return replace(self.job, settings=settings)

    def fanned_out(self, pools: Sequence[list[str]], taken: dict[str, "Entry"]) -> list[str]:
        """Add an entry for each pool to `taken`, under a new folder's name. Give those names."""
        names = []
        for pool in pools or [[]]:
            job = self.job.changed({"category": pool} if pool else {})
            names.append(name := folder_name(self._words(job, pool), taken))
            taken[name] = replace(self, job=job.filled(_JOB, name))
        return names

    def _words(self, job: RunConfig, pool: list[str]) -> str:
        if self.name:
            return " ".join([self.name, self.area, *pool])
        place = self.area or Path(job.inputs[0]).name.partition(".")[0]
        kind = job.kind * (job.kind != USUAL_KIND)
        return " ".join([place, *job.settings.get("category", ()), kind])


def folder_name(words: str, taken: Container[str]) -> str:
    """Lower-case words and hyphens, which every file system takes and tells from those `taken`."""
    plain = "-".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", words).casefold()))
    name = plain.encode()[:_LONGEST].decode(errors="ignore").strip("-") or "job"
    name += "-job" * bool(_DEVICE.fullmatch(name))
    numbered = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(one for one in numbered if one not in taken)


def read_jobs(path: Path) -> list[Entry]:
    """The file's jobs, for each of their areas, with absolute paths."""
    document, entries = _parse(path), []
    with _within(path):
        defaults, tables = _sections(document)
    with _within(f"{path}, [defaults]"):
        defaults = _checked(defaults)
    jobs = 0
    for number, table in enumerate(tables, 1):
        place = f"{path}, job {number}" + (f" ({table['name']})" if "name" in table else "")
        with _within(place):
            for entry in _entries(defaults, _checked(table), path.absolute().parent):
                entries.append((place + (f", area {entry.area}" if entry.area else ""), entry))
                if (jobs := jobs + max(len(entry.pools or ()), 1)) > _MOST_JOBS:
                    raise InputError(f"there are more than {_MOST_JOBS:,} jobs. Split the file.")
    for place, entry in entries:
        with _within(place):
            entry.known_settings().check()
    return [entry for _, entry in entries]


def _parse(path: Path) -> Table:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give a TOML file of jobs.")
    try:
        with explained(str(path)):
            return read_toml(path)
    except InputError:
        raise
    except LimitError as error:
        raise InputError(f"{path} is not a file of jobs: {error}. Check the path.") from error
    except ValueError as error:
        raise InputError(
            f"{path} is not valid TOML: {error}. Start each job with [[job]], put text in "
            "\"straight quotes\", and a Windows path in 'single quotes'."
        ) from error


def _sections(document: Table) -> tuple[Table, list[Table]]:
    for key in sorted(document.keys() - {"defaults", "job"}):
        advice = "Put settings under [defaults] or [[job]]."
        raise InputError(
            f'there is no section "{key}". {suggestion(key, ("defaults", "job"), advice)}'
        )
    defaults, tables = document.get("defaults", {}), document.get("job", [])
    tables = tables if isinstance(tables, list) else [tables]
    if not isinstance(defaults, dict):
        raise InputError("defaults is not one table. Write [defaults], once.")
    if not tables or not all(isinstance(table, dict) for table in tables):
        raise InputError("there is no job. Start each with a line that says [[job]].")
    return defaults, tables


def _checked(table: Table) -> Table:
    """Values under their options' names. `false` becomes None, which unsets a shared one."""
    checked: Table = {}
    for key, value in table.items():
        name = key.replace("_", "-")
        negated = _KEYS.get(name.removeprefix("no-")) if name.startswith("no-") else None
        if negated and negated.default is True and isinstance(value, bool):
            name, value = negated.flag, not value
        if name in _NOT_HERE:
            raise InputError(f'"{key}" cannot be set here: {_NOT_HERE[name]}.')
        if name not in _KEYS:
            advice = "`crimetopics forecast --help` lists them."
            raise InputError(f'there is no setting "{key}". {suggestion(name, [*_KEYS], advice)}')
        if name in checked:
            raise InputError(f'"{name}" is set twice. Keep one.')
        if value is False and _KEYS[name].holds is not bool:
            checked[name] = None
        elif name == "each-category":
            checked[name] = _pools(value)
        else:
            checked[name] = flag_value(_KEYS[name], value)
        if name.startswith("each-") and checked[name] == []:
            raise InputError(f"{name} is empty. List some, or leave it out.")
    if checked.get("category") and checked.get("each-category"):
        raise InputError(
            "category pools its names in one job, and each-category makes a job of each. Keep one."
        )
    if (kind := checked.get("kind")) not in (None, *JOBS):
        advice = "Give " + " or ".join(f'"{one}"' for one in JOBS) + "."
        raise InputError(f'kind is "{kind}". {suggestion(str(kind), [*JOBS], advice)}')
    return checked


def _pools(value: object) -> list[list[str]]:
    """Each job's categories."""
    listed = value if isinstance(value, list) else [_EVERY if value is True else value]
    pools = [flag_value(_OWN["each-category"], one) for one in listed]
    if [] in pools or (pools != [[_EVERY]] and any(_EVERY in pool for pool in pools)):
        raise InputError(f'each-category is {value!r}. Give names, lists of names, or "*" alone.')
    return pools


def _entries(defaults: Table, own: Table, folder: Path) -> Iterator[Entry]:
    if own.get("category"):
        own = own | {"each-category": None}
    table = defaults | own
    kind, pools = table.get("kind") or USUAL_KIND, table.get("each-category")
    options = COMMANDS[kind].options
    for name in own:
        if name not in _OWN and name not in options:
            raise InputError(f'a {kind} has no setting "{name}". Remove it, or change the kind.')
    if not table.get("input"):
        raise InputError('there is no input. Name the incidents, as input = "crimes.csv".')
    job = RunConfig(kind, table["input"])
    for changes in defaults, own:
        job = job.changed({name: changes[name] for name in changes if name in options})

    areas = _areas(table.get("each-area") or [], folder)
    if bool(areas) != job.mentions(_AREA):
        raise InputError(
            f"each-area and {_AREA} go together: list the areas in the one, and write the other "
            f'where they differ, as boundary = "forces/{_AREA}.kml".'
        )
    for area in areas or [""]:
        placed = job.filled(_AREA, area).anchored(folder)
        every = pools == [[_EVERY]]
        name = (table.get("name") or "").replace(_AREA, "")
        yield Entry(name, area, placed, None if every else pools or [])


def _areas(listed: list[str], folder: Path) -> list[str]:
    """A name with a wildcard stands for those of the files that it matches, less their endings."""
    areas = []
    for text in listed:
        if "*" not in text:
            areas.append(text)
        elif found := sorted(glob.glob(absolute_pattern(text, folder))):  # noqa: PTH207
            areas += [path.name if path.is_dir() else path.stem for path in map(Path, found)]
        else:
            raise InputError(f"each-area is {text}, which matches no file. Check the path.")
    return list(dict.fromkeys(areas))


@contextmanager
def _within(place: object) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in {place}: {error}") from error
