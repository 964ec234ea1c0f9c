"""The commands. Each imports the library when it runs, so `--help` is quick."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import crimetopics as ct
from crimetopics.cli import batch_command, fetch_command, options, printout, text_commands
from crimetopics.cli.options import grouped, with_settings
from crimetopics.runs.job import RunConfig
from crimetopics.runs.old_settings import (
    Category,
    Days,
    Flagging,
    Hours,
    Issuing,
    Period,
    Reading,
    Start,
    WeekStart,
    Weights,
)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_DEMO_TOPICS, _DEMO_COVERAGE = 2, 0.05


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


@app.command()
def demo(out: options.Out = Path("crimetopics-demo")) -> None:
    """Forecast burglary in a simulated city. Needs no download."""
    from crimetopics.incidents.simulate import CATEGORY
    from crimetopics.io.atomic import holding
    from crimetopics.report.crime_folders import FORECAST

    with holding(out := out.expanduser()):
        FORECAST.check(out, None, without=["briefing.html"])
        incidents, boundary = ct.simulate_city(out)
        print(
            "This city and its incidents are simulated. The demo runs:\n\n"
            f'  crimetopics forecast "{incidents}" --boundary "{boundary}" --category "{CATEGORY}" '
            f'--topics {_DEMO_TOPICS} --coverage {_DEMO_COVERAGE} --out "{out}"\n',
            flush=True,
        )
        settings: dict[str, Any] = {"boundary": boundary, "category": [CATEGORY]}
        settings |= {"topics": _DEMO_TOPICS, "coverage": _DEMO_COVERAGE}
        _run("forecast", [str(incidents)], settings, out)


@app.command()
@grouped
def inspect(
    inputs: options.Inputs,
    reading: Reading,
    category: Category = None,
    period: Period = "month",
    week_start: WeekStart = None,
    hours: Hours = None,
    days: Days = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
) -> None:
    """Show what a forecast would use and drop, and what looks wrong in the data."""
    from crimetopics.runs.run import read

    found = ct.inspect_incidents(
        read(inputs, reading, progress=True),
        category,
        period=period,
        week_start=week_start,
        hours=hours,
        days=days,
    )
    print(json.dumps(found, indent=2) if as_json else printout.inspection(found))


@app.command()
@with_settings("forecast")
def forecast(
    settings: dict[str, Any],
    out: options.Out,
    inputs: options.OptionalInputs = None,
    config: options.Config = None,
) -> None:
    """Forecast hotspots, and write a report, a GeoPackage and a workbook."""
    _run("forecast", inputs or [], settings, out, config)


@app.command()
@grouped
def update(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of the last forecast.")],
    inputs: options.Inputs,
    out: options.Out,
    reading: Reading,
    flagging: Flagging,
    issuing: Issuing,
    start: Start = None,
    horizon: Annotated[int | None, typer.Option(metavar="N", help="Default: the run's.")] = None,
    threads: Annotated[int | None, typer.Option(metavar="N", help="Default: all cores.")] = None,
) -> None:
    """Continue a run's model with later incidents, and forecast again as that run did."""
    from crimetopics.report.crime_folders import FORECAST
    from crimetopics.runs.run import run_update

    out, groups = out.expanduser(), (reading, flagging, issuing)
    summary = run_update(run, inputs, out, *groups, start=start, horizon=horizon, threads=threads)
    print(printout.forecast(summary), printout.written(out, FORECAST.written(out)), sep="\n\n")


@app.command()
@with_settings("backtest")
def backtest(
    settings: dict[str, Any],
    out: options.Out,
    inputs: options.OptionalInputs = None,
    config: options.Config = None,
) -> None:
    """Forecast the last periods, each from its own past, and score them beside simple maps."""
    _run("backtest", inputs or [], settings, out, config)


@app.command()
@grouped
def score(
    maps: Annotated[
        list[Path],
        typer.Argument(metavar="MAP...", help="Forecasts' folders, or GIS files of hotspots."),
    ],
    incidents: Annotated[
        list[str], typer.Option(metavar="INPUT", help="The incidents that came. Repeat it.")
    ],
    out: options.Out,
    reading: Reading,
    category: Category = None,
    hours: Hours = None,
    days: Days = None,
    weights: Weights = None,
) -> None:
    """Check maps against what then happened. A forecast's own dates and choices are the default."""
    from crimetopics.report.crime_folders import REVIEW
    from crimetopics.runs.run import run_review

    choices = {"category": category, "hours": hours, "days": days, "weights": weights}
    summary = run_review(maps, incidents, out := out.expanduser(), reading, **choices)
    print(printout.review(summary), printout.written(out, REVIEW.written(out)), sep="\n\n")


app.command()(batch_command.batch)
app.command()(fetch_command.fetch)
app.add_typer(text_commands.app, name="text")


def _run(
    kind: str, inputs: list[str], settings: dict[str, Any], out: Path, config: Path | None = None
) -> None:
    if not inputs and config is None:
        raise ct.InputError("no INPUT was given. Name a file, a folder or a zip, or give --config.")
    from crimetopics.runs.config import PreviousRun
    from crimetopics.runs.run import FOLDERS, run_job

    earlier = None if config is None else PreviousRun.read(config, kind)
    job = RunConfig(kind, inputs, settings) if earlier is None else earlier.again(inputs, settings)
    summary = run_job(job, out := out.expanduser(), progress=True, earlier=earlier)
    paragraphs = [printout.forecast(summary) if kind == "forecast" else printout.backtest(summary)]
    if earlier and earlier.input_digest and summary["input_digest"] == earlier.input_digest:
        paragraphs.append(f"The incidents used are those of {earlier.path}.")
    print(*paragraphs, printout.written(out, FOLDERS[kind].written(out)), sep="\n\n")
