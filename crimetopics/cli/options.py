"""Turn the library's settings into typer's options."""

import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from crimetopics.runs.old_settings import GROUPS, OPTIONS, Help

Command = Callable[..., None]

# The exit code of a command that Ctrl-C stopped.
INTERRUPTED = 130

_INPUTS = typer.Argument(
    metavar="INPUT...", help="Incidents: CSV, Excel, Parquet, JSON or GIS files, folders or zips."
)
Inputs = Annotated[list[str], _INPUTS]
OptionalInputs = Annotated[list[str] | None, _INPUTS]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Config = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", help="Repeat the run of this summary.json. INPUT and options override it."
    ),
]


def option(panel: str, metavar: str, text: str, *flags: str) -> Any:
    """An option, shown in one of the help's panels."""
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel=panel)


def grouped(command: Command) -> Command:
    """Let a command take groups of options as dataclasses. typer sees their fields instead."""
    groups = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(group := parameter.annotation) and isinstance(group, type):
            groups[name] = group
            flat += _parameters(group)
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    return _signed(run, flat)


def with_settings(kind: str) -> Callable[[Command], Command]:
    """Give a command a job's options. Its `settings` are those typed, even if they are defaults."""

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(context: typer.Context, **given: Any) -> None:
            settings = {}
            for name, one in OPTIONS[kind].items():
                value, source = given.pop(one.field), context.get_parameter_source(one.field)
                if source is not None and source.name == "COMMANDLINE":
                    settings[name] = value
            command(settings=settings, **given)

        flat = [
            inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context)
        ]
        flat += [one for one in _parameters(command) if one.name != "settings"]
        return _signed(run, flat + [one for group in GROUPS[kind] for one in _parameters(group)])

    return decorate


def _parameters(of: Callable[..., Any]) -> list[inspect.Parameter]:
    return list(inspect.signature(of).parameters.values())


def _signed(run: Command, parameters: list[inspect.Parameter]) -> Command:
    named = [one.replace(kind=one.KEYWORD_ONLY, annotation=_for_typer(one)) for one in parameters]
    run.__dict__["__signature__"] = inspect.Signature(named)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return run


def _for_typer(parameter: inspect.Parameter) -> Any:
    match get_args(parameter.annotation):
        case holds, Help(panel, metavar, text, name):
            name = name or parameter.name.replace("_", "-")
            flags = f"--{name}/--no-{name}" if parameter.default is True else f"--{name}"
            return Annotated[holds, option(panel, metavar, text, flags)]
    return parameter.annotation
