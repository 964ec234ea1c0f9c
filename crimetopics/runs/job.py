"""One run of a command, as the command line, a TOML table or a summary asks for it."""

import glob
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self, TypeVar

from crimetopics.errors import InputError
from crimetopics.io.atomic import holding
from crimetopics.options import Option, Settings
from crimetopics.runs.commands import COMMANDS, JOBS, Command
from crimetopics.settings.forecast import JobSettings
from crimetopics.threads import running

Group = TypeVar("Group", bound=Settings)

USUAL_KIND = JobSettings().kind

_WANTED = {
    bool: "true or false, without quotes",
    int: "a whole number, without quotes",
    float: "a number, without quotes",
    str: "one value, in quotes",
    Path: "one path, in quotes",
    list[str]: 'a value in quotes, or a list such as ["a", "b"]',
}


@dataclass(frozen=True)
class RunConfig:
    """`kind` is one of the `COMMANDS`, and `settings` has the flags that were given, by name."""

    kind: str = USUAL_KIND
    inputs: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def command(self) -> Command:
        """Its entry in the registry."""
        return COMMANDS[self.kind]

    def run(self, out: Path | None = None, **own: Any) -> Any:
        """Run the command, and give its result. No other run may write to `out` meanwhile."""
        function = resolve_name(self.command.function)
        with running(threads=self._threads()):
            if out is None:
                return function(self, **own)
            with holding(out):
                return function(self, out, **own)

    def check(self) -> None:
        """Refuse what can be refused without reading the incidents. Warnings wait for the run."""
        for name, path in self.missing():
            raise InputError(f"{name} is {path}, which does not exist. Check the path.")
        with warnings.catch_warnings(action="ignore"):
            resolve_name(JOBS[self.kind].check)(self)

    def keywords(self, *groups: type[Settings]) -> dict[str, Any]:
        """The settings of these groups that were given, as Python takes them."""
        found = {}
        for one in (option for group in groups for option in group.options().values()):
            if (value := self.settings.get(one.flag)) is not None:
                found[one.keyword] = one.parse(one.flag, value) if one.parse else value
        return found

    def group(self, group: type[Group]) -> Group:
        """One group of the settings, checked, with the defaults of those that were not given."""
        return group.from_keywords(self.keywords(group))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """With other settings, and without any that only qualified the old ones. None unsets."""
        outdated = set()
        if changes.get("coverage") is not None:
            outdated |= {"top", "patrol-size", "patrol-hours"}
        if changes.get("top", 1) is None:
            outdated |= {"patrol-size", "patrol-hours"}
        if changes.get("areas", self.settings.get("areas")) != self.settings.get("areas"):
            outdated |= {"area-column"} if "areas" in self.settings else set()
        if changes.get("areas", "") is None:
            outdated.add("by-need")
        if "cells" in changes and "cell_size" not in _built_kinds().get(changes["cells"], ()):
            outdated.add("cell-size")
        if changes.get("period", "week") != "week":
            outdated.add("week-start")
        kept = {name: value for name, value in self.settings.items() if name not in outdated}
        settings = {
            name: value for name, value in (kept | {**changes}).items() if value is not None
        }
        return replace(self, settings=settings)

    def mentions(self, mark: str) -> bool:
        """Whether an input or a setting has this text in it."""
        return self.filled(mark, "") != self

    def filled(self, mark: str, text: str) -> Self:
        """With `text` in place of a mark such as {area}."""

        def fill(value: Any) -> Any:
            if isinstance(value, list):
                return [fill(one) for one in value]
            return value.replace(mark, text) if isinstance(value, str) else value

        settings = {name: fill(value) for name, value in self.settings.items()}
        return replace(self, inputs=fill(self.inputs), settings=settings)

    def anchored(self, folder: Path) -> Self:
        """With every path absolute. Those that are relative start from `folder`."""
        settings = dict(self.settings)
        for name, values in self._paths():
            paths = [_absolute(value, folder) for value in values]
            settings[name] = paths if isinstance(settings[name], list) else paths[0]
        inputs = [absolute_pattern(text, folder) for text in self.inputs]
        return replace(self, inputs=inputs, settings=settings)

    def files(self) -> Iterator[tuple[str, Path]]:
        """Each file or folder that a setting names, with that setting's name."""
        options = self.command.options
        for name, values in self._paths():
            for value in values:
                file = file_and_columns(value)[0] if options[name].takes_columns else value
                yield name, _without_layer(file)

    def layers(self) -> list[Path]:
        """The files that settings name, apart from the previous run, which this one may succeed."""
        return [path for name, path in self.files() if name != "previous"]

    def missing(self) -> Iterator[tuple[str, str]]:
        """The paths that lead nowhere, each after its setting's name or "input"."""
        for text in self.inputs:
            path = Path(text).expanduser()
            if not path.exists() and not any(glob.iglob(str(path), recursive=True)):  # noqa: PTH207
                yield "input", text
        yield from ((name, str(path)) for name, path in self.files() if not path.exists())

    def described(self) -> dict[str, Any]:
        """As JSON, with absolute paths, and with the defaults, which a later version may change."""
        job = self.anchored(Path.cwd())
        usual = {name: option.flag_default for name, option in self.command.options.items()}
        # A coverage would contradict --top. Threads never change a result, and suit one machine.
        settings = usual | {"coverage": None} | job.settings | {"threads": None}
        settings = {name: value for name, value in settings.items() if value is not None}
        return {"kind": self.kind, "inputs": job.inputs, "settings": settings}

    def _threads(self) -> int | None:
        """Any --threads. One that is too small is refused with the rest of its group."""
        threads = self.settings.get("threads")
        return threads and max(threads, 1)

    def _paths(self) -> Iterator[tuple[str, list[str]]]:
        for name, value in self.settings.items():
            own_cells = name in ("cells", "against") and value not in _built_kinds()
            if own_cells or self.command.options[name].names_a_file:
                yield name, value if isinstance(value, list) else [str(value)]


def flag_value(option: Option, value: object) -> Any:
    """A value from TOML or JSON, in the form that the command line gives."""
    if option.holds == list[str]:
        several = value if isinstance(value, list) else [value]
        if option.joiner and all(type(one) in (int, float) for one in several):
            several = [several] if several else []
        return [_text(option, one) for one in several]
    if option.holds in (str, Path):
        return _text(option, value)
    if type(value) is option.holds or (option.holds, type(value)) == (float, int):
        return option.holds(value)
    raise _refusal(option, value)


def _text(option: Option, value: object) -> str:
    if isinstance(value, list) and option.joiner:
        return option.joiner.join(_text(option, part) for part in value)
    if isinstance(value, bool) or not isinstance(value, str | int | float | date):
        raise _refusal(option, value)
    if not (text := str(value)).strip():
        raise InputError(f"{option.flag} is empty. Give a value, or leave it out.")
    if min(text) < " ":
        raise InputError(
            f"{option.flag} is {text!r}, in which a backslash was read as an escape. Write a "
            "Windows path in 'single quotes'."
        )
    return text


def _refusal(option: Option, value: object) -> InputError:
    return InputError(f"{option.flag} is {value!r}. Give {_WANTED[option.holds]}.")


def first_missing(jobs: Iterable[RunConfig]) -> str | None:
    """One of the jobs' paths that leads nowhere on this machine."""
    return next((path for job in jobs for _, path in job.missing()), None)


def file_and_columns(text: str) -> tuple[str, str | None]:
    """Split FILE or FILE:COLUMN. A Windows drive has a colon too, but names no file."""
    file, _, columns = text.rpartition(":")
    return (file, columns) if file and _without_layer(file).is_file() else (text, None)


def _without_layer(text: str) -> Path:
    # Here and below, so that the text commands do not wait for geopandas.
    from crimetopics.incidents.layers import file_and_layer

    return file_and_layer(text)[0]


def _built_kinds() -> dict[str, tuple[str, ...]]:
    """What --cells may name besides a file, each with the settings that only it takes."""
    from crimetopics.cells.kinds import KINDS, is_given

    return {name: kind.options for name, kind in KINDS.items() if not is_given(name)}


def _absolute(text: str, folder: Path) -> str:
    # A link keeps its own name, which tells its format and names a covariate.
    path = folder / Path(text).expanduser()
    return str(path.parent.resolve() / path.name)


def absolute_pattern(text: str, folder: Path) -> str:
    """A path that may have wildcards. Brackets in the folder's own name are none."""
    literal = _absolute(text, folder)
    if Path(literal).exists() or glob.escape(text) == text:
        return literal
    return _absolute(text, Path(glob.escape(str(folder))))
