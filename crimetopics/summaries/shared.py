"""What the summaries of several commands have: warnings, settings and the account of the data."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NotRequired, Required, TypeAlias, TypedDict, TypeVar, cast

if TYPE_CHECKING:
    import pandas as pd


# A count from 1 to below this could point to one person's report. Others are rounded to it.
LEAST_SHOWN = 5
# A count of rows or incidents. A shareable summary has None for a small one.
Count: TypeAlias = int | None
_Part = TypeVar("_Part", bound=Mapping[str, Any] | None)


def records(table: "pd.DataFrame") -> list[Any]:
    """A table's rows without their shapes, with None for what is missing."""
    values = table.drop(columns="geometry", errors="ignore")
    return values.astype(object).where(values.notna(), None).to_dict("records")


def rounded(count: float | None) -> Count:
    """A count as it is published, which is None for a small one."""
    if count is None or 0 < count < LEAST_SHOWN:
        return None
    return LEAST_SHOWN * round(count / LEAST_SHOWN)


def only(part: _Part, keys: Iterable[str]) -> _Part:
    """The listed keys of part of a summary. The caller replaces any other that its type needs."""
    if part is None:
        return part
    return cast(_Part, {key: part[key] for key in keys if key in part})


class Warned(TypedDict):
    """The warnings, with each one's code and what shareable output may say of it."""

    warnings: list[str]
    warning_codes: NotRequired[list[str]]
    shared_warnings: NotRequired[list[str | None]]


class Stamp(TypedDict, total=False):
    """What a command adds to a result's summary, so that the run can be repeated."""

    job: dict[str, Any]
    job_digest: str


class ShiftKeys(TypedDict):
    """The settings that say which hours of the week count."""

    hours: str | None
    days: str | None


class FrequencyKeys(ShiftKeys):
    """The settings that say what a period is."""

    period: str
    week_start: str | None


class SubjectKeys(ShiftKeys):
    """The settings that say which incidents count."""

    category: list[str] | None
    weights: dict[str, float] | None
    where: list[str] | None


LambdaKey = TypedDict("LambdaKey", {"lambda": float}, total=False)


class RunKeys(SubjectKeys, LambdaKey):
    """The settings of a forecast or a backtest. Those of other cells and models are absent."""

    since: str | None
    until: str | None
    period: str
    week_start: str | None
    cells: str
    cutoff: NotRequired[float]
    max_edge: NotRequired[float]
    cell_size: NotRequired[float]
    model: str
    covariates: NotRequired[list[str]]
    built_in_covariates: NotRequired[bool]
    topics: NotRequired[int | None]
    burn_in: NotRequired[int | None]
    samples: NotRequired[int | None]
    chains: NotRequired[int]
    priors: NotRequired[dict[str, float]]
    horizon: int
    coverage: float
    top: int | None
    patrol_size: list[float] | None
    patrol_hours: NotRequired[int | None]
    areas: str | None
    area_column: str | None
    by_need: NotRequired[bool]


class Size(TypedDict, total=False):
    """An area or, if the cells are lines, a length."""

    area_km2: float
    length_km: float


class StudyArea(Size):
    """`boundary` is None if the area was outlined from the data. An inspection has no cells."""

    boundary: str | None
    crs: str
    cells: NotRequired[int]


class GapRow(TypedDict):
    """Some dates that the data covers in part or not at all."""

    cause: str
    first: str | None
    last: str | None
    reported: NotRequired[float]
    share: NotRequired[float]
    categories: list[str]


class Placeholder(TypedDict):
    """A place in degrees, its incidents and their share of all, and why it was singled out."""

    longitude: float
    latitude: float
    incidents: int
    share: float
    reason: str


class RowAccount(TypedDict):
    """What became of the rows. `incidents` differs from `used` where rows are totals."""

    input_files: list[dict[str, str]]
    columns: dict[str, str]
    reading: dict[str, Any]
    rows: Count
    used: Count
    incidents: Count
    dropped: dict[str, Count]
    dropped_by_period: dict[str, dict[str, int]]


class PeriodAccount(TypedDict):
    """Each period's incidents, and which periods are missing or covered in part."""

    periods: dict[str, Count]
    missing_periods: list[str]
    partial_periods: list[str]


class DataAccount(RowAccount, PeriodAccount):
    """What was read, and what it covers."""

    study_area: StudyArea
    data_coverage: NotRequired[list[GapRow]]
    default_points: NotRequired[list[Placeholder]]
    unlocated_categories: NotRequired[dict[str, Count]]


class Snapping(TypedDict):
    """How far the incidents moved to their streets, and the share of them that junctions divide.

    `off_network` counts the rows, of any category, that lie too far from every street.
    """

    median_m: float
    nine_in_ten_m: float
    at_junctions: float
    off_network: int


class FittedAccount(DataAccount):
    """The data that a model was fitted to."""

    input_digest: str | None
    categories: list[str]
    dated: bool
    snapping: NotRequired[Snapping]


class CategoryChangeRow(TypedDict):
    """The first month without the categories that `ended`, and with those that `began`."""

    month: str
    ended: list[str]
    began: list[str]


class InspectionSummary(DataAccount, FrequencyKeys, Warned):
    """What `inspect_incidents` returns. `bounds` are west, south, east and north."""

    since: str | None
    until: str | None
    categories: dict[str, int]
    bounds: list[float]
    thin_periods: dict[str, dict[str, int]]
    category_changes: list[CategoryChangeRow]
    midnight_share: float | None


class ChainAccount(TypedDict, total=False):
    """How the chains ran, or with weights each category's. Each diagnosed quantity adds a key."""

    converged: Required[bool]
    chains: int
    burn_in: int
    samples: int
    stopped_by: str
    budget: int | None
    updates: int
    topics: int
    topics_chosen_by: str
    categories: dict[str, "ChainAccount"]


class Sharing(TypedDict):
    """How a shareable copy was coarsened."""

    rounded_to: int
    pooled_area: float
