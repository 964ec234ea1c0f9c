"""The commands. Each imports the library when it runs, so `--help` is quick."""

import json
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import crimetopics as ct
from crimetopics.cli import fetch_command, options, printout, text_commands
from crimetopics.cli.options import Flagging, Issuing, Modelling, Reading, grouped
from crimetopics.progress import track

if TYPE_CHECKING:
    import pandas as pd

    from crimetopics.forecast.tasking.orders import Orders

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
    flagging = Flagging(_DEMO_COVERAGE)
    forecast([str(incidents)], out, Reading(boundary), modelling, flagging, Issuing())


def inspect(
    inputs: options.Inputs,
    reading: Reading,
    category: options.Category = None,
    period: options.Period = "month",
    week_start: options.WeekStart = None,
    hours: options.Hours = None,
    days: options.Days = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON instead.")] = False,
) -> None:
    """Show what a forecast would use and drop, and what looks wrong in the data."""
    found = ct.inspect_incidents(
        _read(inputs, reading),
        category,
        period=period,
        week_start=week_start,
        hours=hours,
        days=days,
    )
    print(json.dumps(found, indent=2) if as_json else printout.inspection(found))


def forecast(
    inputs: options.Inputs,
    out: options.Out,
    reading: Reading,
    modelling: Modelling,
    flagging: Flagging,
    issuing: Issuing,
    start: options.Start = None,
    horizon: options.Horizon = 1,
) -> None:
    """Forecast hotspots, and write a report, a GeoPackage and a workbook."""
    from crimetopics.forecast.periods import Unit
    from crimetopics.forecast.window import forecast_window, reading_limit

    # Whatever can be refused is refused before the sampling starts.
    forecaster, unit = _forecaster(modelling), Unit.described(asdict(modelling))
    asked, orders = _check_orders(out := out.expanduser(), _given(flagging), issuing)
    if limit := reading_limit(unit, reading.until, start):
        reading.until = str(limit)
    incidents = _read(inputs, reading)
    forecast_window(unit, unit.last_begun(incidents["time"].max()), start, horizon)
    orders.check_near(incidents)

    _issue(forecaster.fit(incidents).predict(horizon, start=start, **asked), out, issuing)


def update(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of the last forecast.")],
    inputs: options.Inputs,
    out: options.Out,
    reading: Reading,
    flagging: Flagging,
    issuing: Issuing,
    start: options.Start = None,
    horizon: Annotated[int | None, typer.Option(metavar="N", help="Default: the run's.")] = None,
    threads: Annotated[int | None, typer.Option(metavar="N", help="Default: all cores.")] = None,
) -> None:
    """Continue a run's model with later incidents, and forecast again as that run did."""
    from crimetopics.forecast.issued import Issued
    from crimetopics.forecast.periods import Unit
    from crimetopics.forecast.window import reading_limit

    if reading.boundary or reading.since:
        raise ct.InputError(
            "an update keeps the run's area and start. Forecast afresh to move them."
        )
    earlier = Issued.of(run)
    if earlier.summary["shareable"]:
        raise ct.InputError(f"{run} is a shareable run, which keeps no model. Give the full one.")
    forecaster, settings = ct.Forecaster.load(run), earlier.summary["settings"]
    forecaster.threads, forecaster.progress = threads, True
    issuing.previous = issuing.previous or run
    asked, orders = _check_orders(
        out := out.expanduser(), earlier.flagging(_given(flagging)), issuing
    )
    if limit := reading_limit(Unit.described(settings), reading.until, start):
        reading.until = str(limit)
    orders.check_near(incidents := _read(inputs, reading, earlier.summary["reading"]))

    horizon = settings["horizon"] if horizon is None else horizon
    _issue(forecaster.update(incidents).predict(horizon, start=start, **asked), out, issuing)


def backtest(
    inputs: options.Inputs,
    out: options.Out,
    reading: Reading,
    modelling: Modelling,
    flagging: Flagging,
    own_map: options.OwnMap = None,
    test_periods: options.TestPeriods = 12,
    gap: options.Gap = 0,
    horizon: options.Horizon = 1,
) -> None:
    """Forecast the last periods, each from its own past, and score them beside simple maps."""
    from crimetopics.forecast.backtesting.checkpoints import remove_checkpoints
    from crimetopics.report.folder import BACKTEST

    forecaster = _forecaster(modelling)
    BACKTEST.check(out := out.expanduser())
    incidents, kept = _read(inputs, reading), out / "unfinished"
    asked = _given(flagging) | {"horizon": horizon, "gap": gap, "own_map": own_map}
    result = forecaster.backtest(incidents, test_periods, **asked, checkpoints=kept)
    _finish(partial(result.save, out), printout.backtest(result.summary), out, BACKTEST.names)
    remove_checkpoints(kept)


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
    category: options.Category = None,
    hours: options.Hours = None,
    days: options.Days = None,
    weights: options.Weights = None,
) -> None:
    """Check maps against what then happened. A forecast's own dates and choices are the default."""
    from crimetopics.forecast.reviewing.maps import Maps
    from crimetopics.report.folder import REVIEW

    REVIEW.check(out := out.expanduser())
    given, dates = Maps.of(maps), {"since": reading.since, "until": reading.until}
    usual = given.forecasts[0].summary["reading"] if given.forecasts else {}
    # The last night ends after the last day, and the other dates help to outline the area.
    table = _read(incidents, replace(reading, since=None, until=None), usual)
    result = ct.score(
        given, table, **dates, category=category, hours=hours, days=days, weights=weights
    )
    _finish(partial(result.save, out), printout.review(result.summary), out, REVIEW.names)


for command in inspect, forecast, update, backtest, score:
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


def _given(group: Reading | Flagging) -> dict[str, Any]:
    return {name: value for name, value in asdict(group).items() if value is not None}


def _read(
    inputs: list[str], reading: Reading, usual: dict[str, Any] | None = None
) -> "pd.DataFrame":
    """`usual` has an earlier run's settings, for any that are not given."""
    from crimetopics.incidents.addresses import HEADINGS

    settings = (usual or {}) | _given(reading)
    if reading.exclude_points:
        settings["exclude_points"] = [text.split(",") for text in reading.exclude_points]
    columns = [*HEADINGS, *(text.split("=")[0] for text in (usual or {}).get("where", ()))]
    with track("Reading", show=True):
        return ct.read_incidents(inputs, **settings, keep_columns=columns)


def _check_orders(
    out: Path, flagging: dict[str, Any], issuing: Issuing
) -> "tuple[dict[str, Any], Orders]":
    """The arguments of `predict`, and what they name."""
    from crimetopics.forecast.tasking.orders import Orders
    from crimetopics.incidents.layers import read_layer
    from crimetopics.report.folder import FORECAST
    from crimetopics.report.pages import check_tiles

    FORECAST.check(out)
    if issuing.tiles is not None:
        check_tiles(issuing.tiles)
    if issuing.backdrop is not None:
        read_layer(issuing.backdrop, "the backdrop")
    asked = flagging | {"previous": issuing.previous, "population": issuing.population}
    return asked, Orders.of(**asked)


def _issue(result: "ct.Forecast", out: Path, issuing: Issuing) -> None:
    from crimetopics.report.folder import FORECAST

    shared = result.shareable() if issuing.shareable else result
    save = partial(shared.save, out, tiles=issuing.tiles, backdrop=issuing.backdrop)
    _finish(save, printout.forecast(result.summary), out, FORECAST.names)


def _finish(save: Callable[[], None], text: str, out: Path, names: list[str]) -> None:
    with track("Writing", show=True):
        save()
    print(text, printout.written(out, names), sep="\n\n")
