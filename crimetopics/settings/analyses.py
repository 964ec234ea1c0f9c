"""The settings of crime topics, alerts and impact."""

from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import model_validator

from crimetopics.errors import InputError
from crimetopics.options import Option, Settings, one_of, positive, whole
from crimetopics.settings.forecast import CellSettings
from crimetopics.settings.shared import (
    LAYER_IN_PYTHON,
    MOST_CHAINS,
    MOST_SWEEPS,
    AreaColumn,
    Covariates,
    Progress,
    Text,
    Threads,
    seed_option,
)

ALERT_SQUARE = 100.0
# In metres: how far around a treated place crime is taken to move, or a benefit to spread.
RING = 200.0


class TopicSettings(Settings):
    """The model of crime topics, and how it is fitted."""

    panel = "Topics"

    topics: Annotated[
        int | None,
        Option("N", "How many topics. Default: held-out incidents choose.", check=whole(1, 50)),
    ] = None
    text_column: Annotated[Text, Option("NAME", "The column of narratives. Default: none.")] = None
    covariates: Covariates = None
    burn_in: Annotated[
        int, Option("N", "Sweeps discarded from each chain.", check=whole(1, MOST_SWEEPS))
    ] = 200
    samples: Annotated[int, Option("N", "Sweeps kept.", check=whole(1, MOST_SWEEPS))] = 100
    chains: Annotated[
        int, Option("N", "Chains in which to look for each topic.", check=whole(2, MOST_CHAINS))
    ] = 4
    threads: Threads = None
    seed: Annotated[int, seed_option("The same seed gives the same result.")] = 0
    progress: Progress = False


class AlertCellSettings(CellSettings):
    """The cells of which an alert's extent is made."""

    cells: Annotated[
        Any,
        Option(
            "KIND",
            "grid, hex, mesh, or a GIS file of your own streets or polygons.",
            python=LAYER_IN_PYTHON,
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
        Option(
            "FILE",
            "Districts, which are watched and counted too.",
            python=LAYER_IN_PYTHON,
            holds=Path,
        ),
    ] = None
    area_column: AreaColumn = None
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
            python=LAYER_IN_PYTHON,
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
