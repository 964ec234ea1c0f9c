"""The commands and their options. Each imports the library when it runs, so `--help` is quick."""

from pathlib import Path
from typing import Annotated, Any

import typer

import crimetopics as ct

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

_READING, _CELLS, _FORECAST, _SAMPLING = "Reading", "Cells", "Forecast", "Sampling"


def _option(panel: str, metavar: str, text: str, *flags: str) -> Any:
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel=panel)


Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]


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
    """Forecast where recorded crime will concentrate."""


@app.command()
def demo(out: Out = Path("crimetopics-demo")) -> None:
    """Forecast burglary in a simulated city. Needs no download."""
    from crimetopics.incidents.simulate import CATEGORY

    incidents, boundary = ct.simulate_city(out)
    print("This city and its incidents are simulated. The demo runs:\n")
    print(f'  crimetopics forecast "{incidents}" --boundary "{boundary}"', end=" ")
    print(f'--category "{CATEGORY}" --coverage 0.05 --out "{out}"\n', flush=True)
    forecast([str(incidents)], out, category=[CATEGORY], boundary=boundary, coverage=0.05)


@app.command()
def forecast(
    inputs: Annotated[
        list[str],
        typer.Argument(
            metavar="INPUT...",
            help="data.police.uk street files: CSV, .csv.gz, folders, zips or wildcards.",
        ),
    ],
    out: Out,
    category: Annotated[
        list[str] | None,
        _option(_READING, "NAME", "What to forecast. Repeat it to pool several. Default: all."),
    ] = None,
    boundary: Annotated[
        Path | None,
        _option(_READING, "FILE", "The study area, as a GIS file. Default: outline the data."),
    ] = None,
    since: Annotated[str | None, _option(_READING, "YYYY-MM", "The first month to use.")] = None,
    until: Annotated[str | None, _option(_READING, "YYYY-MM", "The last month to use.")] = None,
    cutoff: Annotated[
        float, _option(_CELLS, "METRES", "The least distance between cells' centres.")
    ] = 100,
    max_edge: Annotated[
        float, _option(_CELLS, "METRES", "The distance between cells' centres on empty ground.")
    ] = 400,
    model: Annotated[
        str, _option(_FORECAST, "NAME", "topics, or paper to pin one cell as the paper does.")
    ] = "topics",
    start: Annotated[
        str | None,
        _option(_FORECAST, "YYYY-MM", "The first month to forecast. Default: next after the data."),
    ] = None,
    horizon: Annotated[int, _option(_FORECAST, "N", "How many months the forecast totals.")] = 1,
    coverage: Annotated[
        float, _option(_FORECAST, "SHARE", "How much of the area to flag: 0.01 is 1%.")
    ] = 0.01,
    topics: Annotated[int, _option(_SAMPLING, "N", "How many maps each month is mixed from.")] = 5,
    lam: Annotated[
        float, _option(_SAMPLING, "NUMBER", "Sharpens the topics; from 0 to below 1.", "--lambda")
    ] = 0.0,
    burn_in: Annotated[
        int | None, _option(_SAMPLING, "N", "Sweeps discarded from each chain. Default: 1000.")
    ] = None,
    samples: Annotated[
        int | None, _option(_SAMPLING, "N", "Sweeps of each chain after that. Default: 2000.")
    ] = None,
    chains: Annotated[int, _option(_SAMPLING, "N", "Chains to pool and compare.")] = 4,
    threads: Annotated[
        int | None, _option(_SAMPLING, "N", "Never changes the result. Default: all cores.")
    ] = None,
    seed: Annotated[int, _option(_SAMPLING, "N", "The same seed gives the same result.")] = 0,
) -> None:
    """Forecast hotspots, and write a map, a GeoPackage and a summary."""
    from crimetopics.cli.printout import describe
    from crimetopics.forecast.hotspots import check_coverage
    from crimetopics.forecast.window import forecast_window, last_month_to_read
    from crimetopics.progress import track
    from crimetopics.report.folder import FORECAST_FILES
    from crimetopics.storage.atomic import check_writable

    # Whatever can be refused is refused before the sampling starts.
    forecaster = ct.Forecaster(
        category,
        model=model,
        topics=topics,
        lam=lam,
        cutoff=cutoff,
        max_edge=max_edge,
        burn_in=burn_in,
        samples=samples,
        chains=chains,
        threads=threads,
        random_state=seed,
        progress=True,
    )
    check_coverage(coverage)
    out = out.expanduser()
    check_writable(out, FORECAST_FILES)
    last = last_month_to_read(until, start)
    with track("Reading", show=True):
        incidents = ct.read_incidents(
            inputs, boundary=boundary, since=since, until=last, keep_columns=False
        )
    forecast_window(incidents["time"].max().to_period("M"), start, horizon)

    result = forecaster.fit(incidents).predict(horizon, start=start, coverage=coverage)
    with track("Writing", show=True):
        result.save(out)
    print(describe(result.summary))
    print(f"\nWrote {', '.join(FORECAST_FILES)} to {out}")
