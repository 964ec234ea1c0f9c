"""Join typer to the registry: a command's settings become flags, and the flags a run."""

import inspect
from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from crimetopics.cli.printout import written
from crimetopics.cli.startup import importing
from crimetopics.models.registry import model_help
from crimetopics.options import Option
from crimetopics.runs.commands import COMMANDS
from crimetopics.settings.forecast import ModelSettings

Callback = Callable[..., None]
# The flags that were typed, by name. They include any that repeat a default.
Given = dict[str, Any]

# A longer flag has a line to itself.
_WIDEST_FLAG = 26

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]


class SectionedCommand(TyperCommand):
    """Plain help under headings. typer's boxes cut long flags off, and call a switch <bool>."""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """List each parameter under the heading of its panel."""
        sections = defaultdict[str, list[Any]](list, Arguments=[], Options=[])
        for one in self.get_params(ctx):
            if one.param_type_name == "argument":
                sections["Arguments"].append((one.metavar, getattr(one, "help", "")))
            else:
                heading = getattr(one, "rich_help_panel", None) or "Options"
                sections[heading].append(one.get_help_record(ctx))
        for heading, records in sections.items():
            if records:
                with formatter.section(heading):
                    formatter.write_dl(records, col_max=_WIDEST_FLAG)

    def get_short_help_str(self, limit: int = 0) -> str:
        """The whole of its help, which the list of commands wraps."""
        return self.help or ""


def with_settings(kind: str) -> Callable[[Callback], Callback]:
    """Give a function the flags of one of the `COMMANDS`, in place of its parameter `given`."""
    command = COMMANDS[kind]
    options = command.options.values()

    def decorate(function: Callback) -> Callback:
        @wraps(function)
        def run(context: typer.Context, **values: Any) -> None:
            given = {}
            for option in options:
                value, source = values.pop(option.name), context.get_parameter_source(option.name)
                if source is not None and source.name == "COMMANDLINE":
                    given[option.flag] = value
            function(given=given, **values)

        own = inspect.signature(function).parameters.values()
        parameters = [
            inspect.Parameter("context", inspect.Parameter.KEYWORD_ONLY, annotation=typer.Context),
            *(one.replace(kind=one.KEYWORD_ONLY) for one in own if one.name != "given"),
            *(_parameter(option, not command.inherits) for option in options),
        ]
        run.__dict__["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {one.name: one.annotation for one in parameters}
        return run

    return decorate


def run_command(
    kind: str, inputs: list[str], given: Given, out: Path | None = None, **own: Any
) -> Any:
    """Run one of the `COMMANDS`, with any arguments of its `own`."""
    with importing():
        from crimetopics.runs.job import RunConfig

        resolve_name(COMMANDS[kind].function)
    return RunConfig(kind, inputs, given).run(out and out.expanduser(), **own)


def run_and_print(
    kind: str,
    inputs: list[str],
    given: Given,
    out: Path,
    describe: Callable[[Any], str],
    **own: Any,
) -> None:
    """Run a command. Print its summary, and which of its files it wrote."""
    summary, out = run_command(kind, inputs, given, out, **own), out.expanduser()
    print(describe(summary), written(out, COMMANDS[kind].folder.written(out)), sep="\n\n")


def flag_help(option: Option) -> str:
    """What a flag means, and whether it may be repeated."""
    if option is ModelSettings.options()["model"]:
        return f"{option.help.removesuffix('.')}: {model_help()}"
    meaning, label, default = option.help.partition(" Default:")
    return meaning + " Repeat it." * option.repeats + label + default


def _parameter(option: Option, show_default: bool) -> inspect.Parameter:
    flag = f"--{option.flag}"
    shown = typer.Option(
        f"{flag}/--no-{option.flag}" if option.default is True else flag,
        help=flag_help(option),
        metavar=option.metavar or None,
        rich_help_panel=option.panel,
        show_default=show_default and option.holds is not bool,
    )
    holds = option.holds if option.flag_default is not None else option.holds | None
    return inspect.Parameter(
        option.name,
        inspect.Parameter.KEYWORD_ONLY,
        default=option.flag_default,
        annotation=Annotated[holds, shown],
    )
