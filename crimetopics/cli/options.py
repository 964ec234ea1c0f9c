"""The options that several commands share, each declared once."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

_READING, _CELLS, _FORECAST, _SAMPLING = "Reading", "Cells", "Forecast", "Sampling"
_CHOOSING, _HOTSPOTS, _REPORT = "Choosing incidents", "Hotspots", "Report"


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
    option(_CHOOSING, "NAME", "What to forecast. Repeat it to pool several. Default: all."),
]
Period = Annotated[str, option(_FORECAST, "UNIT", "month, week or day.")]
WeekStart = Annotated[str | None, option(_FORECAST, "DAY", "A week's first day. Default: mon.")]
Hours = Annotated[
    str | None,
    option(_CHOOSING, "HH-HH", "Such as 22-04. A night belongs to the day on which it starts."),
]
Days = Annotated[str | None, option(_CHOOSING, "DAYS", "Such as fri,sat or mon-fri.")]
Weights = Annotated[
    Path | None, option(_CHOOSING, "FILE", "Each category's harm, to rank by the weighted sum.")
]
Start = Annotated[
    str | None, option(_FORECAST, "DATE", "The first period to forecast. Default: the next.")
]
Horizon = Annotated[int, option(_FORECAST, "N", "How many periods a forecast totals.")]
OwnMap = Annotated[
    Path | None, option(_HOTSPOTS, "FILE", "Your own hotspot polygons, as one more baseline.")
]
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
        str | None, option(_CHOOSING, "DATE", "The first year, month or day to use.")
    ] = None
    until: Annotated[str | None, option(_CHOOSING, "DATE", "The last one to use.")] = None
    where: Annotated[
        list[str] | None,
        option(_CHOOSING, "COLUMN=VALUE", "Keep these rows; with != drop them. Repeat it."),
    ] = None
    crs: Annotated[
        str | None, option(_READING, "CODE", "That of projected coordinates, as EPSG:27700.")
    ] = None
    time_column: Annotated[str | None, _column("dates")] = None
    x_column: Annotated[str | None, _column("longitudes or eastings")] = None
    y_column: Annotated[str | None, _column("latitudes or northings")] = None
    category_column: Annotated[str | None, _column("categories")] = None
    address_column: Annotated[str | None, _column("streets or addresses")] = None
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
    week_start: WeekStart = None
    hours: Hours = None
    days: Days = None
    weights: Weights = None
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
        option(_SAMPLING, "N", "Maps that each period mixes. Default: the data chooses."),
    ] = None
    lam: Annotated[
        float, option(_SAMPLING, "NUMBER", "Sharpens the topics; from 0 to below 1.", "--lambda")
    ] = 0.0
    burn_in: Annotated[int | None, option(_SAMPLING, "N", "Sweeps discarded from each chain.")] = (
        None
    )
    samples: Annotated[
        int | None, option(_SAMPLING, "N", "Sweeps kept. Default: until the chains converge.")
    ] = None
    chains: Annotated[int, option(_SAMPLING, "N", "Chains to pool and compare.")] = 4
    threads: Annotated[
        int | None, option(_SAMPLING, "N", "Never changes the result. Default: all cores.")
    ] = None
    random_state: Annotated[
        int, option(_SAMPLING, "N", "The same seed gives the same result.", "--seed")
    ] = 0


@dataclass
class Flagging:
    """The arguments that choose hotspots, in a forecast or a backtest."""

    coverage: Annotated[
        float | None, option(_HOTSPOTS, "SHARE", "How much area to flag. Default: 0.01, or 1%.")
    ] = None
    top: Annotated[
        int | None, option(_HOTSPOTS, "N", "Flag so many compact patrol areas instead.")
    ] = None
    patrol_size: Annotated[
        str | None, option(_HOTSPOTS, "KM2-KM2", "Their least and most size. Default: 0.05-0.25.")
    ] = None
    areas: Annotated[
        Path | None, option(_HOTSPOTS, "FILE", "Districts, each of which gets that budget.")
    ] = None
    area_column: Annotated[str | None, option(_HOTSPOTS, "NAME", "The column of their names.")] = (
        None
    )


@dataclass
class Issuing:
    """What goes into a forecast's files besides the forecast."""

    previous: Annotated[
        Path | None, option(_HOTSPOTS, "RUN", "The last run, whose hotspots' ids carry on.")
    ] = None
    population: Annotated[
        str | None,
        option(_REPORT, "FILE[:COLUMNS]", "Residents by group, to compare with the hotspots'."),
    ] = None
    backdrop: Annotated[
        Path | None, option(_REPORT, "FILE", "Your streets or boundaries, behind the map.")
    ] = None
    tiles: Annotated[
        str | None,
        option(_REPORT, "URL", "Background tiles. Their server learns where each reader looks."),
    ] = None
    shareable: Annotated[
        bool,
        typer.Option(
            "--shareable",
            help="Leave out addresses and the model, and hide small counts.",
            rich_help_panel=_REPORT,
        ),
    ] = False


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
