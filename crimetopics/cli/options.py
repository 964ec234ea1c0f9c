"""The options that several commands share, each declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

_READING, _CELLS, _FORECAST, _SAMPLING = "Reading", "Cells", "Forecast", "Sampling"


def option(panel: str, metavar: str, text: str, *flags: str) -> Any:
    """An option, shown in one of the help's panels."""
    return typer.Option(*flags, help=text, metavar=metavar, rich_help_panel=panel)


def _column(what: str) -> Any:
    return option(_READING, "NAME", f"The column of {what}. Default: by its heading.")


Inputs = Annotated[
    list[str],
    typer.Argument(
        metavar="INPUT...",
        help="Incidents: CSV, Excel, Parquet, JSON or GIS files, folders or zips.",
    ),
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")]
Category = Annotated[
    list[str] | None,
    option(_READING, "NAME", "What to forecast. Repeat it to pool several. Default: all."),
]
Period = Annotated[str, option(_READING, "UNIT", "month, week or day.")]
Start = Annotated[
    str | None, option(_FORECAST, "DATE", "The first period to forecast. Default: the next.")
]
Horizon = Annotated[int, option(_FORECAST, "N", "How many periods a forecast totals.")]
Coverage = Annotated[float, option(_FORECAST, "SHARE", "How much area to flag: 0.01 is 1%.")]
TestPeriods = Annotated[int, option(_FORECAST, "N", "How many of the last periods to forecast.")]
Gap = Annotated[int, option(_FORECAST, "N", "Periods between the data's end and each forecast.")]


@dataclass
class Reading:
    """The arguments of `read_incidents`."""

    boundary: Annotated[
        Path | None,
        option(_READING, "FILE", "The study area, as a GIS file. Default: outline the data."),
    ] = None
    since: Annotated[
        str | None, option(_READING, "DATE", "The first year, month or day to use.")
    ] = None
    until: Annotated[str | None, option(_READING, "DATE", "The last one to use.")] = None
    crs: Annotated[
        str | None, option(_READING, "CODE", "That of projected coordinates, as EPSG:27700.")
    ] = None
    time_column: Annotated[str | None, _column("dates")] = None
    x_column: Annotated[str | None, _column("longitudes or eastings")] = None
    y_column: Annotated[str | None, _column("latitudes or northings")] = None
    category_column: Annotated[str | None, _column("categories")] = None
    count_column: Annotated[
        str | None, option(_READING, "NAME", "The column of counts, if rows are totals.")
    ] = None
    exclude_points: Annotated[
        list[str] | None,
        option(_READING, "LON,LAT", "Drop the rows at this place. Repeat it.", "--exclude-point"),
    ] = None
    time_zone: Annotated[
        str | None, option(_READING, "ZONE", "Turn UTC times local, as Europe/London.")
    ] = None
    date_format: Annotated[
        str | None, option(_READING, "FORMAT", "How dates are written, as %d/%m/%Y.")
    ] = None


@dataclass
class Modelling:
    """The arguments of `Forecaster`."""

    category: Category = None
    period: Period = "month"
    cells: Annotated[
        str, option(_CELLS, "KIND", "mesh, grid, hex, or a GIS file of your own polygons.")
    ] = "mesh"
    cutoff: Annotated[
        float, option(_CELLS, "METRES", "In a mesh, the least distance between cells' centres.")
    ] = 100
    max_edge: Annotated[
        float, option(_CELLS, "METRES", "In a mesh, their distance on empty ground.")
    ] = 400
    cell_size: Annotated[
        float | None, option(_CELLS, "METRES", "The width of squares or hexagons. Default: 250.")
    ] = None
    model: Annotated[
        str,
        option(
            _FORECAST,
            "NAME",
            "blend, topics or paper; or a baseline: last_period, counts, decayed_counts, kde or "
            "self_exciting.",
        ),
    ] = "blend"
    covariates: Annotated[
        list[str] | None,
        option(_FORECAST, "FILE[:COLUMN]", "A GIS layer of your own. Repeat it.", "--covariate"),
    ] = None
    built_in_covariates: Annotated[
        bool,
        typer.Option(
            " /--no-built-in-covariates",
            help="Leave cell area and the other categories out of the topic model.",
            show_default=False,
        ),
    ] = True
    topics: Annotated[
        int | None,
        option(_SAMPLING, "N", "Maps that each period mixes. Default: 1 in a blend, else 5."),
    ] = None
    lam: Annotated[
        float, option(_SAMPLING, "NUMBER", "Sharpens the topics; from 0 to below 1.", "--lambda")
    ] = 0.0
    burn_in: Annotated[
        int | None, option(_SAMPLING, "N", "Sweeps discarded from each chain. Default: 1000.")
    ] = None
    samples: Annotated[
        int | None, option(_SAMPLING, "N", "Sweeps of each chain after that. Default: 2000.")
    ] = None
    chains: Annotated[int, option(_SAMPLING, "N", "Chains to pool and compare.")] = 4
    threads: Annotated[
        int | None, option(_SAMPLING, "N", "Never changes the result. Default: all cores.")
    ] = None
    random_state: Annotated[
        int, option(_SAMPLING, "N", "The same seed gives the same result.", "--seed")
    ] = 0


def grouped(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take groups of options as dataclasses. typer sees their fields instead."""
    groups = {}
    flat: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(group := parameter.annotation) and isinstance(group, type):
            groups[name] = group
            flat += inspect.signature(group).parameters.values()
        else:
            flat.append(parameter)

    @wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__dict__["__signature__"] = inspect.Signature(named)
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return run
