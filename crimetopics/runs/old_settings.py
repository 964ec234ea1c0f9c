"""The settings of a forecast or a backtest, each declared once.

The command line makes its options from these, and a TOML file or a summary uses the same names.
"""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass, fields
from datetime import date
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

from crimetopics.errors import InputError

_READING, _CELLS, _FORECAST, _SAMPLING = "Reading", "Cells", "Forecast", "Sampling"
_CHOOSING, _HOTSPOTS, _REPORT = "Choosing incidents", "Hotspots", "Report"

_WANTED = {
    bool: "true or false, without quotes",
    int: "a whole number, without quotes",
    float: "a number, without quotes",
    str: "one value, in quotes",
    Path: "one path, in quotes",
    list[str]: 'a value in quotes, or a list such as ["a", "b"]',
}
_POINTS = ("exclude-point", "keep-point")
# The command line joins the parts of these values, and a file may list them instead.
_JOINS = {"days": ",", "patrol-size": "-"} | dict.fromkeys(_POINTS, ",")


class Help(NamedTuple):
    """How a setting is presented. Its `name` is by default that of its field, with hyphens."""

    panel: str
    metavar: str
    text: str
    name: str | None = None


def _column(what: str) -> Help:
    return Help(_READING, "NAME", f"The column of {what}. Default: by heading and values.")


Category = Annotated[
    list[str] | None,
    Help(_CHOOSING, "NAME", "What to forecast. Repeat it to pool several. Default: all."),
]
Period = Annotated[str, Help(_FORECAST, "UNIT", "month, week or day.")]
WeekStart = Annotated[str | None, Help(_FORECAST, "DAY", "A week's first day. Default: mon.")]
Hours = Annotated[
    str | None,
    Help(_CHOOSING, "HH-HH", "Such as 22-04. A night belongs to the day on which it starts."),
]
Days = Annotated[str | None, Help(_CHOOSING, "DAYS", "Such as fri,sat or mon-fri.")]
Weights = Annotated[
    Path | None, Help(_CHOOSING, "FILE", "Each category's harm, to rank by the weighted sum.")
]
Start = Annotated[
    str | None, Help(_FORECAST, "DATE", "The first period to forecast. Default: the next.")
]
Horizon = Annotated[int, Help(_FORECAST, "N", "How many periods a forecast totals.")]


@dataclass
class Reading:
    """The arguments of `read_incidents`."""

    boundary: Annotated[
        Path | None,
        Help(_READING, "FILE", "The study area, as a GIS file. Default: outline the data."),
    ] = None
    since: Annotated[
        str | None, Help(_CHOOSING, "DATE", "The first year, month or day to use.")
    ] = None
    until: Annotated[str | None, Help(_CHOOSING, "DATE", "The last one to use.")] = None
    where: Annotated[
        list[str] | None,
        Help(_CHOOSING, "COLUMN=VALUE", "Keep these rows; with != drop them. Repeat it."),
    ] = None
    crs: Annotated[
        str | None, Help(_READING, "CODE", "That of projected coordinates, as EPSG:27700.")
    ] = None
    time_column: Annotated[str | None, _column("dates")] = None
    x_column: Annotated[str | None, _column("longitudes or eastings")] = None
    y_column: Annotated[str | None, _column("latitudes or northings")] = None
    category_column: Annotated[str | None, _column("categories")] = None
    address_column: Annotated[str | None, _column("streets or addresses")] = None
    count_column: Annotated[
        str | None, Help(_READING, "NAME", "The column of counts if rows are totals, or none.")
    ] = None
    id_column: Annotated[
        str | None,
        Help(_READING, "NAME", "The column of incidents' ids, or none to count every row."),
    ] = None
    exclude_points: Annotated[
        list[str] | None,
        Help(_READING, "LON,LAT", "Drop the rows at this place. Repeat it.", "exclude-point"),
    ] = None
    keep_points: Annotated[
        list[str] | None,
        Help(_READING, "LON,LAT", "A real place, and no placeholder. Repeat it.", "keep-point"),
    ] = None
    time_zone: Annotated[
        str | None,
        Help(_READING, "ZONE", "For UTC times: as Europe/London, or as-written. Default: found."),
    ] = None
    date_format: Annotated[
        str | None, Help(_READING, "FORMAT", "How dates are written, as %d/%m/%Y.")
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
        str, Help(_CELLS, "KIND", "mesh, grid, hex, or a GIS file of your own polygons.")
    ] = "mesh"
    cutoff: Annotated[
        float, Help(_CELLS, "METRES", "In a mesh, the least distance between cells' centres.")
    ] = 100.0
    max_edge: Annotated[
        float, Help(_CELLS, "METRES", "In a mesh, their distance on empty ground.")
    ] = 400.0
    cell_size: Annotated[
        float | None, Help(_CELLS, "METRES", "The width of squares or hexagons. Default: 250.")
    ] = None
    model: Annotated[
        str,
        Help(
            _FORECAST,
            "NAME",
            "blend, topics or paper; or a baseline: last_period, counts, decayed_counts, kde or "
            "self_exciting.",
        ),
    ] = "blend"
    covariates: Annotated[
        list[str] | None,
        Help(_FORECAST, "FILE[:COLUMN]", "A GIS layer of your own. Repeat it.", "covariate"),
    ] = None
    built_in_covariates: Annotated[
        bool,
        Help("Options", "", "Whether the topic model has cell area and the other categories."),
    ] = True
    topics: Annotated[
        int | None,
        Help(_SAMPLING, "N", "Maps that each period mixes. Default: the data chooses."),
    ] = None
    lam: Annotated[
        float, Help(_SAMPLING, "NUMBER", "Sharpens the topics; from 0 to below 1.", "lambda")
    ] = 0.0
    burn_in: Annotated[int | None, Help(_SAMPLING, "N", "Sweeps discarded from each chain.")] = None
    samples: Annotated[
        int | None, Help(_SAMPLING, "N", "Sweeps kept. Default: until the chains converge.")
    ] = None
    chains: Annotated[int, Help(_SAMPLING, "N", "Chains to pool and compare.")] = 4
    threads: Annotated[
        int | None, Help(_SAMPLING, "N", "Never changes the result. Default: all cores.")
    ] = None
    random_state: Annotated[
        int, Help(_SAMPLING, "N", "The same seed gives the same result.", "seed")
    ] = 0


@dataclass
class Flagging:
    """The arguments that choose hotspots, in a forecast or a backtest."""

    coverage: Annotated[
        float | None, Help(_HOTSPOTS, "SHARE", "How much area to flag. Default: 0.01, or 1%.")
    ] = None
    top: Annotated[
        int | None, Help(_HOTSPOTS, "N", "Flag so many compact patrol areas instead.")
    ] = None
    patrol_size: Annotated[
        str | None, Help(_HOTSPOTS, "KM2-KM2", "Their least and most size. Default: 0.05-0.25.")
    ] = None
    areas: Annotated[
        Path | None, Help(_HOTSPOTS, "FILE", "Districts, each of which gets that budget.")
    ] = None
    area_column: Annotated[str | None, Help(_HOTSPOTS, "NAME", "The column of their names.")] = None


@dataclass
class Issuing:
    """What goes into a forecast's files besides the forecast."""

    previous: Annotated[
        Path | None, Help(_HOTSPOTS, "RUN", "The last run, whose hotspots' ids carry on.")
    ] = None
    population: Annotated[
        str | None,
        Help(_REPORT, "FILE[:COLUMNS]", "Residents by group, to compare with the hotspots'."),
    ] = None
    backdrop: Annotated[
        Path | None, Help(_REPORT, "FILE", "Your streets or boundaries, behind the map.")
    ] = None
    tiles: Annotated[
        str | None,
        Help(_REPORT, "URL", "Background tiles. Their server learns where each reader looks."),
    ] = None
    shareable: Annotated[
        bool,
        Help(_REPORT, "", "Give away no place and no small count."),
    ] = False


@dataclass
class Window:
    """Which periods a forecast is for."""

    start: Start = None
    horizon: Horizon = 1


@dataclass
class Testing:
    """The arguments of `Forecaster.backtest`, besides those of `Flagging`."""

    own_map: Annotated[
        Path | None, Help(_HOTSPOTS, "FILE", "Your own hotspot polygons, as one more baseline.")
    ] = None
    test_periods: Annotated[
        int, Help(_FORECAST, "N", "How many of the last periods to forecast.")
    ] = 12
    gap: Annotated[
        int, Help(_FORECAST, "N", "Periods between the data's end and each forecast.")
    ] = 0
    horizon: Horizon = 1


GROUPS: dict[str, tuple[type, ...]] = {
    "forecast": (Reading, Modelling, Flagging, Issuing, Window),
    "backtest": (Reading, Modelling, Flagging, Testing),
}


@dataclass(frozen=True)
class Option:
    """A setting's `name` on the command line, and its `field` in one of the groups."""

    name: str
    field: str
    holds: Any
    default: Any

    def checked(self, value: object) -> Any:
        """A value from TOML or JSON, in the form that the command line gives."""
        if self.holds == list[str]:
            several = value if isinstance(value, list) else [value]
            if self.name in _POINTS and all(type(one) in (int, float) for one in several):
                several = [several] if several else []
            return [self._text(one) for one in several]
        if self.holds in (str, Path):
            return self._text(value)
        if type(value) is self.holds or (self.holds, type(value)) == (float, int):
            return self.holds(value)
        raise self._refusal(value)

    def _text(self, value: object) -> str:
        if isinstance(value, list) and self.name in _JOINS:
            return _JOINS[self.name].join(map(self._text, value))
        if isinstance(value, bool) or not isinstance(value, str | int | float | date):
            raise self._refusal(value)
        if not (text := str(value)).strip():
            raise InputError(f"{self.name} is empty. Give a value, or leave it out.")
        if min(text) < " ":
            raise InputError(
                f"{self.name} is {text!r}, in which a backslash was read as an escape. Write a "
                "Windows path in 'single quotes'."
            )
        return text

    def _refusal(self, value: object) -> InputError:
        return InputError(f"{self.name} is {value!r}. Give {_WANTED[self.holds]}.")


def options_of(group: type) -> list[Option]:
    """One for each field of a group."""
    options = []
    for field in fields(group):
        holds, shown = get_args(field.type)
        if type(None) in get_args(holds):
            holds = get_args(holds)[0]
        name = shown.name or field.name.replace("_", "-")
        options.append(Option(name, field.name, holds, field.default))
    return options


INPUT = Option("input", "inputs", list[str], None)
OPTIONS = {
    kind: {option.name: option for group in groups for option in options_of(group)}
    for kind, groups in GROUPS.items()
}


def suggestion(given: str, known: Iterable[str], otherwise: str) -> str:
    """The sentence that ends the refusal of a name."""
    close = difflib.get_close_matches(given.lower(), list(known), n=1)
    return f'Did you mean "{close[0]}"?' if close else otherwise
