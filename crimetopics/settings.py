"""Every setting, once: its type, default, check and help.

Flags, Python keywords, TOML, `--config`, summaries, stored models and the manual's page of options
all come from these groups. A value that only a numerical or GIS library can read, such as a date or
a layer, is kept as it was given, and is checked by the code that reads it.
"""

import re
import secrets
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import SkipValidation, model_validator

from crimetopics.errors import InputError, check_whole
from crimetopics.options import Option, Settings, one_of, positive, whole

CELL_SIZE, ALERT_SQUARE = 250.0, 100.0
# In km². The larger is a square of 500 m, which two officers can walk in a quarter of an hour.
PATROL_SIZE = (0.05, 0.25)
# In km of street. The longer takes 12 minutes, or about 20 with its side streets walked both ways.
ROUTE_LENGTH = (0.5, 1.0)
# In metres: how far around a treated place crime is taken to move, or a benefit to spread.
RING = 200.0
# The sweeps are over a hundred times what the longest default run takes.
MOST_SWEEPS, MOST_CHAINS = 1_000_000, 64
TEXT_MODELS = ("balanced", "sw", "swb")
MOST_TEXT_TOPICS = 2000

Text = SkipValidation[str | None]
_CHOOSING, _FORECAST, _HOTSPOTS = "Choosing incidents", "Forecast", "Hotspots"
_LAYER = "In Python it may be a GeoDataFrame."


def check_coverage(coverage: Any) -> float:
    """Refuse a coverage outside (0, 1]."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) <= 1:
        raise InputError(
            f"coverage is {coverage!r}. Give a share of the area above 0 and up to 1: 0.01 is 1%."
        )
    return float(coverage)


def check_lambda(lam: Any) -> float:
    """Refuse a λ outside [0, 1)."""
    if not isinstance(lam, Real) or not 0 <= float(lam) < 1:
        raise InputError(
            f"lambda is {lam!r}, but must be at least 0 and below 1. "
            "0 is the standard model; the paper tries values up to 0.5."
        )
    return float(lam)


def _control_share(name: str, share: Any) -> float:
    if not isinstance(share, Real) or not 0 <= float(share) < 1:
        raise InputError(f"{name} is {share!r}. Give a share from 0 to below 1, such as 0.5.")
    return float(share)


def _lambda(text: str) -> Option:
    return Option("NUMBER", text, flag="lambda", key="lambda", check=lambda _, v: check_lambda(v))


def _seed(text: str) -> Option:
    def check(name: str, seed: Any) -> Any:
        return whole(0)(name, secrets.randbits(32) if seed is None else seed)

    python = "In Python, None takes a fresh one, which the summary records."
    return Option("N", text, python=python, keyword="random_state", check=check)


def _column(what: str) -> Option:
    return Option("NAME", f"The column of {what}. Default: by heading and values.")


def _points(text: str, flag: str) -> Option:
    return Option(
        "LON,LAT",
        text,
        python="In Python, give a list of pairs (longitude, latitude).",
        flag=flag,
        holds=list[str],
        joiner=",",
        parse=lambda _, points: [point.split(",") for point in points],
    )


def _patrol_size(name: str, given: Any) -> tuple[float, float]:
    """A most alone leaves the least at the usual share of it."""
    text = "-".join(map(str, given)) if isinstance(given, tuple | list) else str(given)
    number = r"\s*(\d*\.?\d+(?:e-\d+)?)\s*"
    if found := re.fullmatch(f"(?:{number}-)?{number}", text):
        most = float(found[2])
        least = most * PATROL_SIZE[0] / PATROL_SIZE[1] if found[1] is None else float(found[1])
        if least < most:
            return least, most
    raise InputError(
        f"{name} is {given!r}. Give the least and a larger most in km², as 0.05-0.25, or on "
        "streets in km."
    )


_Progress = Annotated[
    bool, Option(None, "Whether to show progress on standard error.", recorded=False)
]
_Shareable = Annotated[bool, Option("", "Give away no place and no small count.")]
_Covariates = Annotated[
    Any,
    Option(
        "FILE[:COLUMN]",
        "A GIS layer of your own that may explain where incidents fall.",
        python="In Python, give layers or pairs (layer, column), in a list or a dict.",
        flag="covariate",
        holds=list[str],
        panel=_FORECAST,
    ),
]
_Threads = Annotated[
    int | None,
    Option(
        "N",
        "Threads to use. They never change the result. Default: all cores.",
        check=whole(1, 4096),
        recorded=False,
    ),
]
# Its limit depends on the period.
_Horizon = Annotated[SkipValidation[int], Option("N", "How many periods a forecast totals.")]


class ReadSettings(Settings):
    """How files of incidents are read, and which of their rows are kept."""

    panel = "Reading"

    boundary: Annotated[
        Any,
        Option(
            "FILE",
            "The study area, as a GIS file. Default: outline the data.",
            python=_LAYER,
            holds=Path,
            recorded=False,
        ),
    ] = None
    since: Annotated[
        Any, Option("DATE", "The first year, month or day to use.", panel=_CHOOSING, recorded=False)
    ] = None
    until: Annotated[
        Any, Option("DATE", "The last year, month or day to use.", panel=_CHOOSING, recorded=False)
    ] = None
    time_column: Annotated[Text, _column("dates")] = None
    x_column: Annotated[Text, _column("longitudes or eastings")] = None
    y_column: Annotated[Text, _column("latitudes or northings")] = None
    category_column: Annotated[Text, _column("categories")] = None
    count_column: Annotated[
        Text, Option("NAME", "The column of counts if rows are totals, or none.")
    ] = None
    id_column: Annotated[
        Text, Option("NAME", "The column of incidents' ids, or none to count every row.")
    ] = None
    address_column: Annotated[Text, _column("streets or addresses")] = None
    where: Annotated[
        Any,
        Option(
            "COLUMN=VALUE",
            "Keep the rows that match, or with != drop them.",
            holds=list[str],
            panel=_CHOOSING,
        ),
    ] = None
    exclude_points: Annotated[Any, _points("Drop the rows at this place.", "exclude-point")] = ()
    keep_points: Annotated[
        Any, _points("Never take this place for a placeholder.", "keep-point")
    ] = ()
    crs: Annotated[Any, Option("CODE", "The system of projected coordinates, as EPSG:27700.")] = (
        None
    )
    date_format: Annotated[Text, Option("FORMAT", "How dates are written, as %d/%m/%Y.")] = None
    time_zone: Annotated[
        Any,
        Option(
            "ZONE",
            "The zone for UTC times, as Europe/London, or as-written. Default: by the coordinates.",
        ),
    ] = None
    keep_columns: Annotated[
        Any,
        Option(
            None, "The files' other columns to keep: all, none, or those named.", recorded=False
        ),
    ] = True


class Selection(Settings):
    """Which incidents are forecast, and in what periods they are counted."""

    panel = _CHOOSING

    category: Annotated[
        Any,
        Option(
            "NAME",
            "What to forecast. Several are pooled, and a star stands for any text. Default: all.",
            holds=list[str],
        ),
    ] = None
    period: Annotated[
        SkipValidation[str],
        Option("UNIT", "The length of a period: month, week or day.", panel=_FORECAST),
    ] = "month"
    week_start: Annotated[
        Text, Option("DAY", "A week's first day. Default: mon.", panel=_FORECAST)
    ] = None
    hours: Annotated[
        Text, Option("HH-HH", "The hours to use, as 22-04. A night belongs to its first day.")
    ] = None
    days: Annotated[Any, Option("DAYS", "The days to use, as fri,sat or mon-fri.", joiner=",")] = (
        None
    )
    weights: Annotated[
        Any,
        Option(
            "FILE",
            "Each category's harm. Each is forecast alone, and cells rank by the weighted sum.",
            python="In Python it may be a table or a dict.",
            holds=Path,
        ),
    ] = None


# The parts of a selection that an inspection and a review take.
INSPECTED = ("category", "period", "week_start", "hours", "days")
SCORED = ("category", "hours", "days", "weights")


class CellSettings(Settings):
    """The spatial units in which incidents are counted."""

    panel = "Cells"

    cells: Annotated[
        Any,
        Option(
            "KIND",
            "mesh, grid, hex, or a GIS file of streets or of your own polygons.",
            python="In Python it may be a GeoDataFrame or a Mesh.",
        ),
    ] = "mesh"
    cutoff: Annotated[
        float,
        Option("METRES", "In a mesh, the least distance between cells' centres.", check=positive),
    ] = 100.0
    max_edge: Annotated[
        float,
        Option(
            "METRES",
            "In a mesh, the distance between cells' centres in empty areas.",
            check=positive,
        ),
    ] = 400.0
    cell_size: Annotated[
        float | None,
        Option(
            "METRES", f"The width of squares or hexagons. Default: {CELL_SIZE:g}.", check=positive
        ),
    ] = None

    @model_validator(mode="after")
    def _check_spacing(self) -> Self:
        if self.max_edge <= self.cutoff:
            raise InputError(
                f"max-edge ({self.max_edge:g} m) must be longer than the cutoff "
                f"({self.cutoff:g} m). Try --max-edge {4 * self.cutoff:g}."
            )
        return self


class ModelSettings(Settings):
    """The forecasting model, and how it is fitted."""

    panel = "Sampling"

    model: Annotated[
        Any,
        Option(
            "NAME",
            "The forecasting model.",
            python="In Python it may be a model of your own.",
            panel=_FORECAST,
        ),
    ] = "blend"
    covariates: _Covariates = None
    built_in_covariates: Annotated[
        bool,
        Option("", "Whether cell size and the other categories are covariates.", panel=_FORECAST),
    ] = True
    topics: Annotated[
        int | None,
        Option(
            "N", "How many maps each period mixes. Default: the data chooses.", check=whole(1, 50)
        ),
    ] = None
    lam: Annotated[float, _lambda("Sharpens the topics; from 0 to below 1.")] = 0.0
    burn_in: Annotated[
        int | None, Option("N", "Sweeps discarded from each chain.", check=whole(0, MOST_SWEEPS))
    ] = None
    samples: Annotated[
        int | None,
        Option(
            "N", "Sweeps kept. Default: until the chains converge.", check=whole(1, MOST_SWEEPS)
        ),
    ] = None
    chains: Annotated[
        int, Option("N", "Chains to pool and compare.", check=whole(1, MOST_CHAINS))
    ] = 4
    threads: _Threads = None
    priors: Annotated[Any, Option(None, "The topic model's `Priors`. Default: the paper's.")] = None
    seed: Annotated[int, _seed("The same seed gives the same result.")] = 0
    progress: _Progress = False


class TopicSettings(Settings):
    """The model of crime topics, and how it is fitted."""

    panel = "Topics"

    topics: Annotated[
        int | None,
        Option("N", "How many topics. Default: held-out incidents choose.", check=whole(1, 50)),
    ] = None
    text_column: Annotated[Text, Option("NAME", "The column of narratives. Default: none.")] = None
    covariates: _Covariates = None
    burn_in: Annotated[
        int, Option("N", "Sweeps discarded from each chain.", check=whole(1, MOST_SWEEPS))
    ] = 200
    samples: Annotated[int, Option("N", "Sweeps kept.", check=whole(1, MOST_SWEEPS))] = 100
    chains: Annotated[
        int, Option("N", "Chains in which to look for each topic.", check=whole(2, MOST_CHAINS))
    ] = 4
    threads: _Threads = None
    seed: Annotated[int, _seed("The same seed gives the same result.")] = 0
    progress: _Progress = False


class HotspotSettings(Settings):
    """How much area is flagged, and where."""

    panel = _HOTSPOTS

    coverage: Annotated[
        float,
        Option(
            "SHARE",
            "How much of the area, or of the streets' length, to flag: 0.01 is 1%.",
            check=lambda _, share: check_coverage(share),
        ),
    ] = 0.01
    top: Annotated[
        int | None,
        Option(
            "N",
            "Flag so many compact patrol areas instead, or routes on streets.",
            check=whole(1, 10_000),
        ),
    ] = None
    patrol_size: Annotated[
        tuple[float, float] | None,
        Option(
            "LEAST-MOST",
            f"A patrol area's size in km², or a route's length in km. Default: {PATROL_SIZE[0]}-"
            f"{PATROL_SIZE[1]}, or {ROUTE_LENGTH[0]}-{ROUTE_LENGTH[1]}.",
            python="In Python it may be a pair of numbers.",
            check=_patrol_size,
            holds=str,
            joiner="-",
        ),
    ] = None
    patrol_hours: Annotated[
        int | None,
        Option(
            "HOURS",
            "Schedule so many hours a week in all, at the patrol areas' best times.",
            check=whole(1),
        ),
    ] = None
    areas: Annotated[
        Any,
        Option(
            "FILE",
            "Districts, each of which gets the whole coverage or top.",
            python=_LAYER,
            holds=Path,
        ),
    ] = None
    area_column: Annotated[
        Text, Option("NAME", "The column of the districts' names. Default: the likeliest.")
    ] = None
    by_need: Annotated[
        bool, Option("", "Share one coverage or top among the districts, where it catches most.")
    ] = False

    @model_validator(mode="after")
    def _check_pairs(self) -> Self:
        if self.top is None and self.patrol_size is not None:
            raise InputError("--patrol-size sizes the patrol areas of --top. Give that too.")
        if self.top is None and self.patrol_hours is not None:
            raise InputError("--patrol-hours schedules the patrol areas of --top. Give that too.")
        if self.areas is None and (self.patrol_hours or 0) > (most := 7 * 24 * (self.top or 0)):
            raise InputError(
                f"patrol-hours is {self.patrol_hours:,}, but with --top {self.top} a week has only "
                f"{most:,} to fill. Give the hours of one week, or raise --top."
            )
        if self.areas is None and self.area_column is not None:
            raise InputError("--area-column names the districts of --areas. Give that too.")
        if self.areas is None and self.by_need:
            raise InputError("--by-need shares a budget among the --areas. Give those too.")
        return self


class ForecastSettings(Settings):
    """Which periods a forecast is for, and what it is compared with."""

    panel = _FORECAST

    horizon: _Horizon = 1
    start: Annotated[Any, Option("DATE", "The first period to forecast. Default: the next.")] = None
    previous: Annotated[
        Any,
        Option(
            "RUN",
            "The last run, whose hotspots' ids carry on.",
            python="In Python it may be a Forecast.",
            holds=Path,
            panel=_HOTSPOTS,
            recorded=False,
        ),
    ] = None
    control_share: Annotated[
        float | None,
        Option(
            "SHARE",
            "Run a trial: hold back this share of the top at random. 0 ends a previous run's.",
            check=_control_share,
            panel=_HOTSPOTS,
        ),
    ] = None
    population: Annotated[
        Any,
        Option(
            "FILE[:COLUMNS]",
            "Residents by group, to compare with the hotspots'.",
            python=_LAYER,
            panel="Report",
            recorded=False,
        ),
    ] = None


class ReportSettings(Settings):
    """How a forecast's folder is written."""

    panel = "Report"

    backdrop: Annotated[
        Any, Option("FILE", "Your streets or boundaries, behind the maps.", holds=Path)
    ] = None
    title: Annotated[
        str | None, Option("TEXT", "The heading of the pages. Default: the categories.")
    ] = None
    tiles: Annotated[
        Text, Option("URL", "Background tiles. Their server learns where each reader looks.")
    ] = None
    shareable: _Shareable = False


class BacktestSettings(Settings):
    """Which past periods a backtest forecasts, and what else it scores."""

    panel = _FORECAST

    test_periods: Annotated[
        int, Option("N", "How many of the last periods to forecast.", check=whole(1))
    ] = 12
    horizon: _Horizon = 1
    gap: Annotated[
        SkipValidation[int], Option("N", "Periods between the data's end and each forecast.")
    ] = 0
    own_map: Annotated[
        Any,
        Option(
            "FILE",
            "Your own hotspots, as one more baseline: polygons or, on streets, lines.",
            python=_LAYER,
            holds=Path,
            panel=_HOTSPOTS,
        ),
    ] = None
    against: Annotated[
        Any,
        Option(
            "KIND",
            "On streets, compare at equal length with a forecast on mesh, grid, hex or a file.",
            python="In Python it may be a Backtest on polygons, or a dict that names several.",
            panel="Cells",
            recorded=False,
        ),
    ] = None

    def within(self, most_ahead: int) -> Self:
        """The same, checked for periods of which at most so many can be forecast."""
        check_whole("horizon", self.horizon, 1, min(self.test_periods, most_ahead))
        check_whole("gap", self.gap, 0, most_ahead - self.horizon)
        if self.test_periods % self.horizon:
            raise InputError(
                f"test-periods ({self.test_periods}) must be a multiple of the horizon "
                f"({self.horizon})."
            )
        return self.changed(horizon=int(self.horizon), gap=int(self.gap))


class AlertCellSettings(CellSettings):
    """The cells of which an alert's extent is made."""

    cells: Annotated[
        Any,
        Option(
            "KIND",
            "grid, hex, mesh, or a GIS file of your own streets or polygons.",
            python=_LAYER,
        ),
    ] = "grid"
    cell_size: Annotated[
        float | None,
        Option(
            "METRES",
            f"The width of squares or hexagons. Default: {ALERT_SQUARE:g}.",
            check=positive,
        ),
    ] = None


def _false_alert_rate(name: str, rate: Any) -> float:
    if not isinstance(rate, Real) or not 1e-4 <= float(rate) <= 0.9:
        raise InputError(f"{name} is {rate!r}. Give a share from 0.0001 to 0.9: 0.1 is one in ten.")
    return float(rate)


class AlertSettings(Settings):
    """How readily alerts are raised, in which districts, and what they are compared with."""

    panel = "Alerts"

    false_alert_rate: Annotated[
        float,
        Option("SHARE", "The share of runs that may raise a false alert.", check=_false_alert_rate),
    ] = 0.1
    areas: Annotated[
        Any,
        Option("FILE", "Districts, which are watched and counted too.", python=_LAYER, holds=Path),
    ] = None
    area_column: Annotated[
        Text, Option("NAME", "The column of the districts' names. Default: the likeliest.")
    ] = None
    previous: Annotated[
        Any,
        Option(
            "RUN",
            "The last run, by which alerts are new, continuing or ended.",
            python="In Python it may be an Alerts, or the table of find_alerts.",
            holds=Path,
            recorded=False,
        ),
    ] = None

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if self.areas is None and self.area_column is not None:
            raise InputError("--area-column names the districts of --areas. Give that too.")
        return self


# The part of a model's settings that a search for alerts takes.
RUNNING = ("seed", "threads")


class ImpactSettings(Settings):
    """Where and when an operation ran, and what it is compared with."""

    panel = "Operation"

    places: Annotated[
        Any, Option("FILE", "AREAS_OR_RUN, as a batch or a repeated run names it.", holds=Path)
    ] = None
    start: Annotated[
        Any, Option("DATE", "Its first day. Default: the run's, or each place's own.")
    ] = None
    start_column: Annotated[
        Text, Option("NAME", "The column of each place's first day. Default: start.")
    ] = None
    ring: Annotated[
        float, Option("METRES", "How far around the places crime may move.", check=positive)
    ] = RING
    buffer: Annotated[
        float,
        Option("METRES", "How near a treated street or point its incidents lie.", check=positive),
    ] = 50.0
    controls: Annotated[
        Any,
        Option(
            "FILE",
            "Places for the weighted displacement difference. Default: match some.",
            python=_LAYER,
            holds=Path,
        ),
    ] = None
    period: Annotated[
        str | None,
        Option(
            "UNIT",
            "The chart's periods: month, week or day. Default: by the operation's length.",
            check=one_of("month", "week", "day"),
        ),
    ] = None

    @model_validator(mode="after")
    def _check_start(self) -> Self:
        if self.start is not None and self.start_column is not None:
            raise InputError("--start and --start-column both say when it began. Keep one.")
        return self


# Those that Python takes as keywords.
MEASURED = ("start", "start_column", "ring", "buffer", "controls", "period")


class ExportSettings(Settings):
    """The formats in which a finished forecast is written, and what is added to it."""

    panel = "Export"

    format: Annotated[
        Any,
        Option(
            "FORMAT",
            "gpkg, geojson, shapefile, parquet, kml, gpx, csv or weights. Default: gpkg.",
            holds=list[str],
        ),
    ] = "gpkg"
    crs: Annotated[
        Any,
        Option(
            "CODE", "The coordinate system, as EPSG:27700. GeoJSON and KML are always in WGS 84."
        ),
    ] = None
    areas: Annotated[
        Any, Option("FILE", "Also sum the forecast to these polygons.", python=_LAYER, holds=Path)
    ] = None
    area_column: Annotated[
        Text, Option("NAME", "Merge the polygons that share a value of this column.")
    ] = None
    incidents: Annotated[
        Any, Option("INPUT", "Also write its rows that lie in hotspots.", holds=list[str])
    ] = None
    shareable: _Shareable = False

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if self.area_column is not None and self.areas is None:
            raise InputError("--area-column names a column of --areas. Give that file too.")
        return self


class FetchSettings(Settings):
    """What is fetched from data.police.uk."""

    panel = "What to fetch"

    force: Annotated[Text, Option("NAME", "A police force, such as west-yorkshire.")] = None
    boundary: Annotated[
        Any, Option("FILE", "Or an area of your own, as a GIS file.", python=_LAYER, holds=Path)
    ] = None
    since: Annotated[
        Any, Option("DATE", "The first year or month. Default: the oldest on offer.")
    ] = None
    until: Annotated[Any, Option("DATE", "The last year or month. Default: the latest.")] = None
    category: Annotated[
        Any, Option("NAME", "A category to fetch. Default: all.", holds=list[str])
    ] = None
    api_url: Annotated[str, Option("URL", "The service's address.", panel="Service")] = (
        "https://data.police.uk/api"
    )
    timeout: Annotated[
        float, Option("SECONDS", "How long to wait for an answer.", check=positive, panel="Service")
    ] = 60
    progress: _Progress = False

    @model_validator(mode="after")
    def _check_area(self) -> Self:
        if (self.force is None) == (self.boundary is None):
            raise InputError("the area is not clear. Give either --force NAME or --boundary FILE.")
        return self


class JobSettings(Settings):
    """What a job in a batch's file may say besides its command's settings."""

    panel = "Job"

    input: Annotated[Any, Option("INPUT", "The incidents: a path, or a list.", holds=list[str])] = (
        None
    )
    kind: Annotated[str, Option("NAME", "The command to run.")] = "forecast"
    name: Annotated[Text, Option("NAME", "How the name of its folder starts.")] = None
    each_area: Annotated[
        Any,
        Option("LIST", "Make a job for each, with {area} filled in.", holds=list[str]),
    ] = None
    each_category: Annotated[
        Any,
        Option(
            "LIST", 'Make a job for each name or list of names, or "*" for all.', holds=list[str]
        ),
    ] = None


def _split(_: str, texts: list[str]) -> list[str]:
    return [part.strip() for text in texts for part in text.split(",")]


def _documents(name: str, text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError as error:
        raise InputError(
            f"--{name} is {text}. Give a number of documents, such as 5, or a share of them, such "
            "as 0.1."
        ) from error


def _prior(metavar: str | None, text: str) -> Option:
    def check(name: str, value: Any) -> float:
        # The kernels work in single precision.
        least, most = 1e-8, 1e6
        if not least <= positive(name, value) <= most:
            raise InputError(f"{name} is {value}. Give {least:g} to {most:g}.")
        return float(value)

    return Option(metavar, text, check=check)


class CorpusSettings(Settings):
    """How documents are read."""

    panel = "Reading"

    format: Annotated[Text, Option("NAME", "The format, if its name and content mislead.")] = None
    vocab: Annotated[
        Any, Option("FILE", "The terms of a file of counts, one a line.", holds=Path)
    ] = None
    text_column: Annotated[Text, Option("NAME", "The column of text. Default: the longest.")] = None
    id_column: Annotated[Text, Option("NAME", "The column of ids. Default: count from 1.")] = None
    keep_columns: Annotated[
        Any,
        Option("LIST", "Columns to copy to documents.csv, as a,b.", holds=list[str], parse=_split),
    ] = ()
    encoding: Annotated[
        Text,
        Option("NAME", "The text's encoding, as cp1251. Default: UTF-8, or else Windows-1252."),
    ] = None


class VocabularySettings(Settings):
    """Which terms are counted, and each document's class."""

    panel = "Words"

    label_column: Annotated[
        Text, Option("NAME", "The column of each document's class.", panel="Reading")
    ] = None
    labels: Annotated[
        Any, Option("FILE", "The documents' classes, one a line.", holds=Path, panel="Reading")
    ] = None
    language: Annotated[
        Text, Option("CODE", "The documents' language, as en. Default: detect it.")
    ] = None
    stop_words: Annotated[
        Any,
        Option(
            "FILE",
            "Words to leave out, or none. Default: the language's.",
            python="In Python it may be a list.",
        ),
    ] = None
    bigrams: Annotated[bool, Option("", "Count pairs of words too.")] = False
    min_df: Annotated[
        Any, Option("N", "Drop terms in fewer documents: a number, or a share.", parse=_documents)
    ] = None
    max_df: Annotated[Any, Option("N", "Drop terms in more documents.", parse=_documents)] = None


class TextModelSettings(Settings):
    """The topic model of text, and how it is fitted."""

    panel = "Model"

    model: Annotated[
        str,
        Option(
            "NAME",
            "balanced; or sw or swb, which infer each document's lambda.",
            check=one_of(*TEXT_MODELS),
        ),
    ] = "balanced"
    topics: Annotated[
        int,
        Option("N", "How many topics.", keyword="n_components", check=whole(1, MOST_TEXT_TOPICS)),
    ] = 20
    lam: Annotated[
        float,
        _lambda("From 0 (LDA) to below 1. The paper takes 0.1, which starves short documents."),
    ] = 0.0
    alpha: Annotated[float, _prior("NUMBER", "The prior of a topic in a document.")] = 0.1
    gamma: Annotated[float, _prior("NUMBER", "The prior of a term in a topic.")] = 0.01
    term_prior: Annotated[
        str,
        Option(
            "NAME",
            "symmetric, or frequency to share gamma out by term frequency.",
            check=one_of("symmetric", "frequency"),
        ),
    ] = "symmetric"
    route_prior: Annotated[
        float, _prior(None, "In sw and swb, the prior of each of a document's routes.")
    ] = 0.3
    special_prior: Annotated[
        float, _prior(None, "In sw and swb, the prior of each term in a document's own part.")
    ] = 1e-4
    burn_in: Annotated[int, Option("N", "Sweeps discarded.", check=whole(0, MOST_SWEEPS))] = 800
    samples: Annotated[
        int, Option("N", "Sweeps averaged after that.", check=whole(1, MOST_SWEEPS))
    ] = 200
    threads: Annotated[
        int,
        Option("N", "Threads to use. 1 is exact, and more change the result.", check=whole(1, 64)),
    ] = 1
    seed: Annotated[int, _seed("The same seed and threads give the same result.")] = 0
    progress: _Progress = False

    @model_validator(mode="after")
    def _check_lambda_applies(self) -> Self:
        if self.lam and self.model != "balanced":
            raise InputError(f"{self.model} infers each document's lambda. Leave lambda out.")
        return self


def _list(kind: type, text: str, **names: Any) -> Option:
    def parse(name: str, texts: list[str]) -> list[Any]:
        try:
            return [kind(part) for part in _split(name, texts)]
        except ValueError as error:
            wanted = "whole numbers" if kind is int else "numbers"
            raise InputError(
                f"--{name} is {','.join(texts)}. Give {wanted}, with commas."
            ) from error

    return Option("LIST", text, holds=list[str], parse=parse, **names)


class TextGridSettings(Settings):
    """The values of a text model's settings that an evaluation combines."""

    panel = "Model"

    topics: Annotated[
        Any, _list(int, "Numbers of topics, as 20,50,100. Default: 20.", keyword="n_components")
    ] = None
    lam: Annotated[Any, _list(float, "Values of lambda. Default: 0,0.1.", flag="lambda")] = None
    model: Annotated[
        Any,
        _list(
            str, "Of balanced, sw, swb, nmf, kmeans, embeddings and random. Default: all but swb."
        ),
    ] = None
    alpha: Annotated[Any, _list(float, "Values of alpha. Default: 0.1.")] = None
    gamma: Annotated[Any, _list(float, "Values of gamma. Default: 0.01.")] = None


class TextReportSettings(Settings):
    """How the folder of a text model is written."""

    panel = "Report"

    intrusion: Annotated[bool, Option("", "Also write sheets on which people test the topics.")] = (
        False
    )
    shareable: Annotated[bool, Option("", "Leave out excerpts, rare terms and the model.")] = False
