"""The settings of a forecast, from its cells and model to its backtest and export."""

import re
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import SkipValidation, model_validator

from crimetopics.errors import InputError, check_whole
from crimetopics.options import Option, Settings, positive, whole
from crimetopics.settings.shared import (
    FORECAST_PANEL,
    LAYER_IN_PYTHON,
    MOST_CHAINS,
    MOST_SWEEPS,
    AreaColumn,
    Covariates,
    Progress,
    Shareable,
    Text,
    Threads,
    lambda_option,
    seed_option,
)

CELL_SIZE = 250.0
# In km². The larger is a square of 500 m, which two officers can walk in a quarter of an hour.
PATROL_SIZE = (0.05, 0.25)
# In km of street. The longer takes 12 minutes, or about 20 with its side streets walked both ways.
ROUTE_LENGTH = (0.5, 1.0)
_HOTSPOTS = "Hotspots"


def check_coverage(coverage: Any) -> float:
    """Refuse a coverage outside (0, 1]."""
    if not isinstance(coverage, Real) or not 0 < float(coverage) <= 1:
        raise InputError(
            f"coverage is {coverage!r}. Give a share of the area above 0 and up to 1: 0.01 is 1%."
        )
    return float(coverage)


def _control_share(name: str, share: Any) -> float:
    if not isinstance(share, Real) or not 0 <= float(share) < 1:
        raise InputError(f"{name} is {share!r}. Give a share from 0 to below 1, such as 0.5.")
    return float(share)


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


# Its limit depends on the period.
_Horizon = Annotated[SkipValidation[int], Option("N", "How many periods a forecast totals.")]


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
            panel=FORECAST_PANEL,
        ),
    ] = "blend"
    covariates: Covariates = None
    built_in_covariates: Annotated[
        bool,
        Option(
            "", "Whether cell size and the other categories are covariates.", panel=FORECAST_PANEL
        ),
    ] = True
    topics: Annotated[
        int | None,
        Option(
            "N", "How many maps each period mixes. Default: the data chooses.", check=whole(1, 50)
        ),
    ] = None
    lam: Annotated[float, lambda_option("Sharpens the topics; from 0 to below 1.")] = 0.0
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
    threads: Threads = None
    priors: Annotated[Any, Option(None, "The topic model's `Priors`. Default: the paper's.")] = None
    seed: Annotated[int, seed_option("The same seed gives the same result.")] = 0
    progress: Progress = False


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
            python=LAYER_IN_PYTHON,
            holds=Path,
        ),
    ] = None
    area_column: AreaColumn = None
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

    panel = FORECAST_PANEL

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
            python=LAYER_IN_PYTHON,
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
    shareable: Shareable = False


class BacktestSettings(Settings):
    """Which past periods a backtest forecasts, and what else it scores."""

    panel = FORECAST_PANEL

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
            python=LAYER_IN_PYTHON,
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
        Any,
        Option(
            "FILE", "Also sum the forecast to these polygons.", python=LAYER_IN_PYTHON, holds=Path
        ),
    ] = None
    area_column: Annotated[
        Text, Option("NAME", "Merge the polygons that share a value of this column.")
    ] = None
    incidents: Annotated[
        Any, Option("INPUT", "Also write its rows that lie in hotspots.", holds=list[str])
    ] = None
    shareable: Shareable = False

    @model_validator(mode="after")
    def _check_pair(self) -> Self:
        if self.area_column is not None and self.areas is None:
            raise InputError("--area-column names a column of --areas. Give that file too.")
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
