"""The settings for fetching, reading and choosing incidents."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import SkipValidation, model_validator

from crimetopics.errors import InputError
from crimetopics.options import Option, Settings, positive
from crimetopics.settings.shared import FORECAST_PANEL, LAYER_IN_PYTHON, Progress, Text

_CHOOSING = "Choosing incidents"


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


class ReadSettings(Settings):
    """How files of incidents are read, and which of their rows are kept."""

    panel = "Reading"

    boundary: Annotated[
        Any,
        Option(
            "FILE",
            "The study area, as a GIS file. Default: outline the data.",
            python=LAYER_IN_PYTHON,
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
            "Keep the rows that match, or with != drop them. A star stands for any text.",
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
        Option("UNIT", "The length of a period: month, week or day.", panel=FORECAST_PANEL),
    ] = "month"
    week_start: Annotated[
        Text, Option("DAY", "A week's first day. Default: mon.", panel=FORECAST_PANEL)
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


class FetchSettings(Settings):
    """What is fetched from data.police.uk."""

    panel = "What to fetch"

    force: Annotated[Text, Option("NAME", "A police force, such as west-yorkshire.")] = None
    boundary: Annotated[
        Any,
        Option(
            "FILE", "Or an area of your own, as a GIS file.", python=LAYER_IN_PYTHON, holds=Path
        ),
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
    progress: Progress = False

    @model_validator(mode="after")
    def _check_area(self) -> Self:
        if (self.force is None) == (self.boundary is None):
            raise InputError("the area is not clear. Give either --force NAME or --boundary FILE.")
        return self
