"""The summaries of a backtest and of a review."""

from typing import Literal, NotRequired, TypedDict

from crimetopics.summaries.forecast import Estimate
from crimetopics.summaries.shared import FittedAccount, RunKeys, Size, Stamp, SubjectKeys, Warned


class BacktestKeys(RunKeys):
    """A backtest's settings."""

    test_periods: int
    gap: int
    own_map: str | None


class ScheduleScore(TypedDict):
    """What a plan for the patrol hours caught, and the schedule's lead over it."""

    plan: str
    hits: float
    difference: float
    lower_95: float
    upper_95: float
    result: str


class ComparisonRow(TypedDict):
    """The model against a rival on one measure. The log score has no `coverage`."""

    measure: str
    coverage: float | None
    model: str
    baseline: str
    score: float
    baseline_score: float
    difference: float
    lower_95: float
    upper_95: float
    result: str


class LayoutRow(TypedDict):
    """What a map's hotspots caught, and what scattered cells would have on as much area."""

    model: str
    layout: str
    coverage: float
    incidents: float
    hits: float
    hit_rate: float
    pai: float
    scattered_hit_rate: float
    free_hit_rate: float


class IntervalRow(TypedDict):
    """How often the 90% intervals of a quantity held, and their mean score."""

    quantity: str
    model: str
    held: float
    interval_score: float


class BacktestInputs(FittedAccount):
    """What a backtest was asked, and of which data."""

    version: str
    seed: int
    settings: BacktestKeys
    data_end: str


class BacktestSummary(BacktestInputs, Warned, Stamp):
    """A backtest's summary."""

    kind: Literal["backtest"]
    test_periods: list[str]
    empty_periods: list[str]
    test_incidents: int
    outside_cells: int
    comparison: list[ComparisonRow]
    own_map: ComparisonRow | None
    against: list[ComparisonRow]
    layouts: list[LayoutRow]
    schedule: NotRequired[list[ScheduleScore]]
    intervals: list[IntervalRow]
    verdict: str


class ScoreRow(Size):
    """What a map caught on as much area as the map `area_of` took."""

    map: str
    layout: str
    area_of: str
    coverage: float
    incidents: int
    hits: float
    hit_rate: float
    pai: float
    pei: float | None
    log_score: float | None


class ReviewSummary(Warned):
    """The summary of a review, which `score` makes."""

    kind: Literal["review"]
    version: str
    settings: SubjectKeys
    categories: list[str]
    start: str
    end: str
    maps: list[str]
    incidents: int
    forecast_total: Estimate | None
    study_area_km2: NotRequired[float]
    study_length_km: NotRequired[float]
    unlocated_categories: dict[str, int]
    input_files: list[dict[str, str]]
    verdict: str
    scores: list[ScoreRow]
    schedules: NotRequired[dict[str, list[ScheduleScore]]]
