"""One forecast or backtest, as the command line, a TOML table or a summary asks for it."""

import glob
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self, TypeVar

from crimetopics.runs.old_settings import OPTIONS, options_of

Group = TypeVar("Group")

_LATTICES = ("grid", "hex")
_WITH_COLUMNS = ("covariate", "population")


@dataclass(frozen=True)
class RunConfig:
    """`settings` holds the options that were given, under their names on the command line."""

    kind: str
    inputs: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    def group(self, group: type[Group]) -> Group:
        """Some of the settings, with the defaults of those that were not given."""
        given = (option for option in options_of(group) if option.name in self.settings)
        return group(**{option.field: self.settings[option.name] for option in given})

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """With other settings, and without any that only qualified the old ones. None unsets."""
        outdated = set()
        if changes.get("coverage") is not None:
            outdated |= {"top", "patrol-size"}
        if changes.get("top", 1) is None:
            outdated.add("patrol-size")
        if changes.get("areas", self.settings.get("areas")) != self.settings.get("areas"):
            outdated |= {"area-column"} if "areas" in self.settings else set()
        if changes.get("cells", "grid") not in _LATTICES:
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
        for name, values in self._paths():
            for value in values:
                file = file_and_columns(value)[0] if name in _WITH_COLUMNS else value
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
        usual = {name: option.default for name, option in OPTIONS[self.kind].items()}
        # Threads never change a result, and suit one machine.
        settings = usual | job.settings | {"threads": None}
        settings = {name: value for name, value in settings.items() if value is not None}
        return {"kind": self.kind, "inputs": job.inputs, "settings": settings}

    def _paths(self) -> Iterator[tuple[str, list[str]]]:
        for name, value in self.settings.items():
            own_cells = name == "cells" and value not in ("mesh", *_LATTICES)
            if own_cells or name in _WITH_COLUMNS or OPTIONS[self.kind][name].holds is Path:
                yield name, value if isinstance(value, list) else [str(value)]


def first_missing(jobs: Iterable[RunConfig]) -> str | None:
    """One of the jobs' paths that leads nowhere on this machine."""
    return next((path for job in jobs for _, path in job.missing()), None)


def file_and_columns(text: str) -> tuple[str, str | None]:
    """Split FILE or FILE:COLUMN. A Windows drive has a colon too, but names no file."""
    file, _, columns = text.rpartition(":")
    return (file, columns) if file and _without_layer(file).is_file() else (text, None)


def _without_layer(text: str) -> Path:
    # Here, so that `--help` does not wait for geopandas.
    from crimetopics.incidents.layers import file_and_layer

    return file_and_layer(text)[0]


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
