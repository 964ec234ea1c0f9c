"""The commands on incidents. Each imports the library when it runs, so `--help` is quick."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

import crimetopics as ct
from crimetopics.cli import printout, text, topics_printout
from crimetopics.cli.options import (
    Given,
    Out,
    SectionedCommand,
    run_and_print,
    run_command,
    with_settings,
)
from crimetopics.runs.commands import COMMANDS
from crimetopics.summaries.shared import records

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.add_typer(text.app, name="text")

_DEMO_ROUTES = 3
# The exit code of a command that Ctrl-C stopped.
_INTERRUPTED = 130

_INPUTS = typer.Argument(
    metavar="INPUT", help="Incidents: CSV, Excel, Parquet, JSON or GIS files, folders or zips."
)
Inputs = Annotated[list[str], _INPUTS]
OptionalInputs = Annotated[list[str] | None, _INPUTS]
Run = Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a forecast.")]


def _option(metavar: str | None, text: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=text)


Config = Annotated[
    Path | None,
    _option("FILE", "Repeat the run of this summary.json. INPUT and options override it."),
]


def _print_version(asked: bool) -> None:
    if asked:
        print(ct.__version__)
        raise typer.Exit


@app.callback()
def root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """Forecast where recorded crime will concentrate, and find topics in text."""


@app.command(cls=SectionedCommand)
def demo(out: Out = Path("crimetopics-demo")) -> None:
    """Forecast burglary on the streets of a simulated city. Needs no download."""
    from crimetopics.incidents.simulate import CATEGORY, DISTRICTS, STREETS
    from crimetopics.io.atomic import holding

    with holding(out := out.expanduser()):
        COMMANDS["forecast"].folder.check(out, None)
        incidents, _ = ct.simulate_city(out)
        print(
            "This city and its incidents are simulated. The demo runs:\n\n"
            f'  crimetopics forecast "{incidents}" --category "{CATEGORY}" '
            f'--cells "{out / STREETS}" --areas "{out / DISTRICTS}" --top {_DEMO_ROUTES} '
            f'--out "{out}"\n',
            flush=True,
        )
        given: Given = {"category": [CATEGORY], "cells": str(out / STREETS)}
        given |= {"areas": out / DISTRICTS, "top": _DEMO_ROUTES}
        run_and_print("forecast", [str(incidents)], given, out, printout.forecast)


@app.command(cls=SectionedCommand)
@with_settings("inspect")
def inspect(
    given: Given,
    inputs: Inputs,
    as_json: Annotated[bool, _option(None, "Print JSON instead.", "--json")] = False,
) -> None:
    """Show what a forecast would use and drop, and what looks wrong in the data."""
    found = run_command("inspect", inputs, given)
    print(json.dumps(found, indent=2) if as_json else printout.inspection(found))


@app.command(cls=SectionedCommand)
@with_settings("forecast")
def forecast(given: Given, out: Out, inputs: OptionalInputs = None, config: Config = None) -> None:
    """Forecast hotspots, and write a report, a GeoPackage and a workbook."""
    _run_or_repeat("forecast", inputs or [], given, out, config, printout.forecast)


@app.command(cls=SectionedCommand)
@with_settings("update")
def update(given: Given, run: Run, inputs: Inputs, out: Out) -> None:
    """Continue a run's model with later incidents, and forecast again with its settings."""
    run_and_print("update", inputs, given, out, printout.forecast, run=run)


@app.command(cls=SectionedCommand)
@with_settings("backtest")
def backtest(given: Given, out: Out, inputs: OptionalInputs = None, config: Config = None) -> None:
    """Forecast the last periods, each from its own past, and score them beside simple maps."""
    _run_or_repeat("backtest", inputs or [], given, out, config, printout.backtest)


@app.command(cls=SectionedCommand)
@with_settings("score")
def score(
    given: Given,
    maps: Annotated[
        list[Path],
        typer.Argument(metavar="MAP", help="Forecasts' folders, or GIS files of hotspots."),
    ],
    incidents: Annotated[list[str], _option("INPUT", "The observed incidents. Repeat it.")],
    out: Out,
) -> None:
    """Check maps against what then happened. A forecast's own dates and choices are the default."""
    run_and_print("score", incidents, given, out, printout.review, maps=maps)


@app.command(cls=SectionedCommand)
@with_settings("alerts")
def alerts(given: Given, out: Out, inputs: OptionalInputs = None, config: Config = None) -> None:
    """Say what is flaring as the data ends, with near repeats and repeat places."""
    _run_or_repeat("alerts", inputs or [], given, out, config, printout.alerts)


@app.command(cls=SectionedCommand)
@with_settings("topics")
def topics(
    given: Given,
    out: Out,
    inputs: OptionalInputs = None,
    config: Config = None,
    model: Annotated[
        Path | None, _option("RUN", "Only label the rows, with the topics of this earlier run.")
    ] = None,
) -> None:
    """Find the kinds of incident that recur, and say what, where and when each is."""
    if model is None:
        _run_or_repeat("topics", inputs or [], given, out, config, topics_printout.topics)
        return
    if others := [*given.keys() - COMMANDS["topic labels"].options, *["config"] * bool(config)]:
        raise ct.InputError(
            f"--model labels rows as its run was fitted. Leave out --{min(others)}."
        )
    if not inputs:
        raise ct.InputError("no INPUT was given. Name the incidents to label.")
    run_and_print("topic labels", inputs, given, out, topics_printout.labels, run=model)


@app.command(cls=SectionedCommand)
@with_settings("impact")
def impact(
    given: Given,
    out: Out,
    treated: Annotated[
        Path | None,
        typer.Argument(
            metavar="AREAS_OR_RUN",
            help="The treated places: a GIS file of polygons, streets or points, or a run.",
        ),
    ] = None,
    incidents: Annotated[
        list[str] | None,
        _option("INPUT", "The whole area's incidents, before the start and after. Repeat it."),
    ] = None,
    config: Config = None,
) -> None:
    """Say whether an operation cut crime in its places, or moved it."""
    if not (incidents or config):
        raise ct.InputError("no incidents were given. Name them with --incidents.")
    given |= {"places": treated} if treated else {}
    _run_or_repeat("impact", incidents or [], given, out, config, printout.impact)


@app.command(cls=SectionedCommand)
@with_settings("export")
def export(given: Given, run: Run, out: Out) -> None:
    """Write a forecast or topics for a GIS, a phone or a spreadsheet, without fitting again."""
    *paths, record = run_command("export", [], given, out, run=run)
    if "areas" in given:
        account = json.loads(record.read_text("utf-8"))["areas"]
        print(
            "Of {total:,.1f} incidents expected, {outside:,.1f} lie outside the areas, and "
            "{counted_again:,.1f} are counted again where they overlap.".format(**account)
        )
    print(printout.written(record.parent, [path.name for path in (*paths, record)]))


@app.command(cls=SectionedCommand)
def batch(
    jobs: Annotated[Path, typer.Argument(metavar="JOBS.toml", help="The forecasts and backtests.")],
    out: Out,
    workers: Annotated[int | None, _option("N", "Jobs at a time. Default: one to a core.")] = None,
    scheduler: Annotated[str | None, _option("ADDRESS", "Use this Dask cluster instead.")] = None,
) -> None:
    """Run many areas and categories from one file. Run it again to resume."""
    from crimetopics.batch.batch import run_batch
    from crimetopics.batch.table import TABLE_FILE

    with _resumable():
        rows = records(run_batch(jobs, out, workers, scheduler, progress=True))
    print(printout.batch(rows), printout.written(out.expanduser(), [TABLE_FILE]), sep="\n\n")
    if any(row["status"] == "failed" for row in rows):
        raise typer.Exit(1)


@app.command(cls=SectionedCommand)
@with_settings("fetch")
def fetch(
    given: Given, out: Annotated[Path, _option("DIR", "The folder for the monthly files.")]
) -> None:
    """Fetch street crime from data.police.uk, as a CSV file a month. Run it again to resume."""
    from crimetopics.incidents.police_uk.fetch import month_spans

    with _resumable():
        fetched = run_command("fetch", [], given, out)
    lines = [
        ("Months", month_spans(fetched.files)),
        ("Incidents", f"{sum(fetched.incidents.values()):,}"),
    ]
    if fetched.empty_months:
        lines.append(("Empty", f"{month_spans(fetched.empty_months)} (no file)"))
    print(*printout.table(lines), sep="\n")
    print(
        f'\nTo forecast from them:\n\n  crimetopics forecast "{fetched.folder}" '
        f'--boundary "{fetched.boundary or given["boundary"]}" --out forecast'
    )


def _run_or_repeat(
    kind: str,
    inputs: list[str],
    given: Given,
    out: Path,
    config: Path | None,
    describe: Callable[[Any], str],
) -> None:
    if config is None:
        if not inputs:
            raise ct.InputError(
                "no INPUT was given. Name a file, a folder or a zip, or give --config."
            )
        run_and_print(kind, inputs, given, out, describe)
        return
    from crimetopics.runs.config import PreviousRun

    earlier = PreviousRun.read(config, kind)
    job = earlier.again(inputs, given)

    def compared(summary: Any) -> str:
        same = f"\n\nThe incidents used are those of {earlier.path}."
        return describe(summary) + same * earlier.compare_incidents(summary)

    run_and_print(kind, job.inputs, job.settings, out, compared, earlier=earlier)


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        print("Stopped. Run the same command to resume.", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
