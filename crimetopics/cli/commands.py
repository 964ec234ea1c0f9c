"""The commands. Each imports the library when it runs, so `--help` is quick."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import crimetopics as ct
from crimetopics.cli import fetch_command, options, printout, text_commands
from crimetopics.cli.options import Modelling, Reading, grouped
from crimetopics.progress import track

if TYPE_CHECKING:
    import pandas as pd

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

    incidents, boundary = ct.simulate_city(out := out.expanduser())
    print(
        "This city and its incidents are simulated. The demo runs:\n\n"
        f'  crimetopics forecast "{incidents}" --boundary "{boundary}" --category "{CATEGORY}" '
        f'--topics {_DEMO_TOPICS} --coverage {_DEMO_COVERAGE} --out "{out}"\n',
        flush=True,
    )
    modelling = Modelling([CATEGORY], topics=_DEMO_TOPICS)
    forecast([str(incidents)], out, Reading(boundary), modelling, coverage=_DEMO_COVERAGE)


def inspect(
    inputs: options.Inputs,
    reading: Reading,
    category: options.Category = None,
    period: options.Period = "month",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
) -> None:
    """Show what a forecast would use and drop, and what looks wrong in the data."""
    found = ct.inspect_incidents(_read(inputs, reading), category, period=period)
    print(json.dumps(found, indent=2) if as_json else printout.inspection(found))


def forecast(
    inputs: options.Inputs,
    out: options.Out,
    reading: Reading,
    modelling: Modelling,
    start: options.Start = None,
    horizon: options.Horizon = 1,
    coverage: options.Coverage = 0.01,
) -> None:
    """Forecast hotspots, and write a map, a GeoPackage and a summary."""
    from crimetopics.forecast.hotspots import check_coverage
    from crimetopics.forecast.periods import unit_named
    from crimetopics.forecast.window import forecast_window, reading_limit
    from crimetopics.report.folder import FORECAST

    # Whatever can be refused is refused before the sampling starts.
    forecaster, unit = _forecaster(modelling), unit_named(modelling.period)
    check_coverage(coverage)
    FORECAST.check(out := out.expanduser())
    if limit := reading_limit(unit, reading.until, start):
        reading.until = str(limit)
    incidents = _read(inputs, reading)
    forecast_window(unit, incidents["time"].max().to_period(unit.freq), start, horizon)

    result = forecaster.fit(incidents).predict(horizon, start=start, coverage=coverage)
    _finish(result, printout.forecast(result.summary), out, FORECAST.names)


def backtest(
    inputs: options.Inputs,
    out: options.Out,
    reading: Reading,
    modelling: Modelling,
    test_periods: options.TestPeriods = 12,
    gap: options.Gap = 0,
    horizon: options.Horizon = 1,
    coverage: options.Coverage = 0.01,
) -> None:
    """Forecast the last periods, each from its own past, and score them beside simple maps."""
    from crimetopics.forecast.backtesting.checkpoints import remove_checkpoints
    from crimetopics.report.folder import BACKTEST

    forecaster = _forecaster(modelling)
    BACKTEST.check(out := out.expanduser())
    incidents, kept = _read(inputs, reading), out / "unfinished"
    result = forecaster.backtest(
        incidents, test_periods, horizon=horizon, gap=gap, coverage=coverage, checkpoints=kept
    )
    _finish(result, printout.backtest(result.summary), out, BACKTEST.names)
    remove_checkpoints(kept)


for command in inspect, forecast, backtest:
    app.command()(grouped(command))
app.command()(fetch_command.fetch)
app.add_typer(text_commands.app, name="text")


def _forecaster(modelling: Modelling) -> "ct.Forecaster":
    settings = asdict(modelling)
    settings["covariates"] = [_layer(text) for text in modelling.covariates or ()]
    return ct.Forecaster(**settings, progress=True)


def _layer(text: str) -> str | tuple[str, str]:
    """FILE or FILE:COLUMN. A Windows drive has a colon too, but names no file."""
    file, _, column = text.rpartition(":")
    return (file, column) if Path(file).expanduser().is_file() else text


def _read(inputs: list[str], reading: Reading) -> "pd.DataFrame":
    settings = asdict(reading)
    settings["exclude_points"] = [text.split(",") for text in reading.exclude_points or ()]
    with track("Reading", show=True):
        return ct.read_incidents(inputs, **settings, keep_columns=False)


def _finish(result: "ct.Forecast | ct.Backtest", text: str, out: Path, names: list[str]) -> None:
    with track("Writing", show=True):
        result.save(out)
    print(text, printout.written(out, names), sep="\n\n")
