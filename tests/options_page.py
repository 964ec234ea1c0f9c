"""Write the manual's page of options from the settings: `python tests/options_page.py`."""

from pathlib import Path

import typer

from crimetopics.cli.commands import app
from crimetopics.cli.options import flag_help
from crimetopics.runs.commands import COMMANDS
from crimetopics.settings.forecast import JobSettings

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "options.md"

_OPENING = """# Options

A setting has one name on the command line and in a batch's TOML file, where it is written without
the two dashes, and one as a Python keyword. The first part of this page lists the settings by
group. The second gives each command, with its groups and its own arguments.

<!-- Written by `python tests/options_page.py`. Edit crimetopics/settings/ instead. -->"""
_TITLES = {
    "ReadSettings": "Reading incidents",
    "Selection": "Choosing incidents",
    "CellSettings": "Cells",
    "ModelSettings": "The model",
    "HotspotSettings": "Hotspots",
    "ForecastSettings": "The forecast",
    "ReportSettings": "The report",
    "BacktestSettings": "The backtest",
    "AlertCellSettings": "The cells of alerts",
    "ImpactSettings": "An operation",
    "ExportSettings": "Exporting",
    "FetchSettings": "Fetching",
    "CorpusSettings": "Reading documents",
    "VocabularySettings": "Terms and labels",
    "TextModelSettings": "The text model",
    "PrevalenceSettings": "Prevalence",
    "TextReportSettings": "The text report",
    "TextGridSettings": "Lists to evaluate",
}


def render():
    """The page, as Markdown."""
    groups = dict.fromkeys(part.group for one in COMMANDS.values() for part in one.settings)
    job = [(f"`{one.flag}`", _default(one), one.help) for one in JobSettings.options().values()]
    blocks = [
        _OPENING,
        "## Settings",
        *(block for group in groups for block in _group(group)),
        "### Jobs in a batch",
        JobSettings.__doc__,
        _table(("Key", "Default", "Meaning"), job),
        "## Commands",
        *_commands(typer.main.get_command(app)),
    ]
    return "\n\n".join(blocks) + "\n"


def _group(group):
    in_python = not group.__name__.endswith("ReportSettings")
    rows = [
        (
            f"`{_flag(one)}`" if one.is_flag else "",
            f"`{one.keyword}`" if in_python else "",
            _default(one),
            f"{flag_help(one)} {one.python}".strip(),
        )
        for one in group.options().values()
    ]
    return (
        f"### {_title(group)}",
        group.__doc__,
        _table(("Flag", "Python", "Default", "Meaning"), rows),
    )


def _commands(parent, prefix=""):
    for name, command in parent.commands.items():
        if hasattr(command, "commands"):
            yield from _commands(command, f"{name} ")
            continue
        entry = COMMANDS.get(prefix + name)
        yield from (f"### crimetopics {prefix}{name}", command.help)
        if entry:
            yield f"Settings: {'; '.join(map(_part, entry.settings))}."
        shared = {one.name for one in entry.options.values()} if entry else ()
        own = [one for one in command.params if one.name not in shared]
        yield _table(("Argument", "Default", "Meaning"), map(_argument, own))


def _part(part):
    title = _title(part.group)
    link = f"[{title}](#{title.lower().replace(' ', '-')})"
    flags = ", ".join(f"`--{one.flag}`" for one in part.options() if one.is_flag)
    return link + f", only {flags}" * (part.only is not None)


def _argument(parameter):
    flags = parameter.opts if parameter.param_type_name == "option" else []
    name = " ".join(filter(None, [*flags, parameter.metavar]))
    default = f"`{parameter.default}`" if parameter.default else ""
    return f"`{name}`", "required" if parameter.required else default, parameter.help


def _title(group):
    return _TITLES.get(group.__name__, group.panel)


def _flag(option):
    if option.default is True:
        return f"--{option.flag}`, `--no-{option.flag}"
    return f"--{option.flag} {option.metavar}".strip()


def _default(option):
    if isinstance(option.default, bool):
        return "yes" if option.default else "no"
    return "" if option.flag_default is None else f"`{option.default}`"


def _table(headings, rows):
    return "\n".join(f"| {' | '.join(row)} |" for row in (headings, ["---"] * len(headings), *rows))


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8", newline="\n")
