"""The summaries of a forecast and of its export."""

from typing import Literal, NotRequired, TypedDict

from crimetopics.summaries.alerts import AlertSearch
from crimetopics.summaries.shared import (
    ChainAccount,
    Count,
    FittedAccount,
    RunKeys,
    Sharing,
    Size,
    Stamp,
    Warned,
)
from crimetopics.summaries.topics import TopicRow


class ForecastKeys(RunKeys):
    """A forecast's settings."""

    start: str
    control_share: NotRequired[float]


class Estimate(TypedDict):
    """An expected amount with its 90% interval."""

    expected: float
    lower_90: int
    upper_90: int


class HotspotTotals(Estimate, Size):
    """All the hotspots together. `last_id` is the highest id that this or an earlier run gave."""

    count: int
    cells: int
    coverage: float
    last_id: int


class ScheduleTotals(TypedDict):
    """A week's patrols, and the incidents `expected` during them over the whole forecast.

    `expected_evenly` is for as many hours spread evenly over all hotspots and the week.
    `busiest_hours` ranks the week's hours, of which Monday's first is 0, for the whole area.
    """

    hours: int
    blocks: int
    hotspots: int
    expected: float
    expected_evenly: float
    busiest_hours: list[int]


class CategoryHarm(TypedDict):
    """A weighted category, with the column of the cells that holds its expected counts."""

    category: str
    column: str
    weight: float
    expected: float


class HarmTotals(Estimate):
    """The harm of the whole area, and its categories from the most harmful."""

    in_hotspots: float
    categories: list[CategoryHarm]


class RecentPeriods(TypedDict):
    """The periods whose incidents count as recent."""

    periods: int
    first: str
    last: str


class TrendTotals(TypedDict):
    """The search for rising and cooling places, or the `reason` why there was none."""

    rising: int
    cooling: int
    tested: int
    false_discovery_rate: float
    reason: str | None


class EffectRow(TypedDict):
    """A covariate's effect on the log rate, per standard deviation."""

    covariate: str
    effect: float
    lower_90: float
    upper_90: float


class RiskRow(TypedDict):
    """The rate within a distance of a covariate, over that elsewhere, and that band's coverage."""

    covariate: str
    within_m: int
    relative_risk: float
    lower_90: float
    upper_90: float
    coverage: float


class ResidentRow(TypedDict):
    """A group's residents, in the study area and in the hotspots."""

    group: str
    residents: float
    flagged_residents: float
    share_overall: float
    share_of_flagged: float | None
    ratio: float | None


class TuningRow(TypedDict):
    """One of a baseline's maps."""

    half_life_days: float | None
    kernel_m: float
    weight: float


class ComponentRow(TypedDict):
    """The share of the incidents that one of the blend's maps places."""

    family: str
    map: str
    weight: float
    in_sparse_cells: float
    in_busy_cells: float


class ModelDetails(TypedDict, total=False):
    """What a model says of how it made its prediction. A user's own may add any keys."""

    tuning: list[TuningRow]
    weights: list[ComponentRow]


class ForecastDates(TypedDict):
    """The data's last day, and the first and last day forecast."""

    data_end: str
    start: str
    end: str


class DetectableRow(TypedDict):
    """The treated arm's incidents in so many weeks, and the least reduction that would show."""

    weeks: int
    expected: float
    reduction: float | None


class TrialAccount(TypedDict):
    """A trial as it was drawn. An update leaves this as it is."""

    start: str
    seed: int
    control_share: float
    treated: int
    controls: int
    pairs: int
    apart_m: float
    detectable: list[DetectableRow]


class ForecastSummary(FittedAccount, ForecastDates, ModelDetails, Warned, Stamp):
    """A forecast's summary.

    The first release called a run `shareable` without pooling its cells. It has no `sharing`.
    """

    kind: Literal["forecast"]
    version: str
    seed: int
    settings: ForecastKeys
    shareable: bool
    sharing: NotRequired[Sharing]
    withheld: list[str]
    anonymised: bool
    updated: NotRequired[bool]
    total: Estimate
    hotspots: HotspotTotals
    schedule: NotRequired[ScheduleTotals | None]
    harm: HarmTotals | None
    trial: NotRequired[TrialAccount]
    recent: RecentPeriods
    changes: TrendTotals
    alerts: NotRequired[AlertSearch | None]
    diagnostics: ChainAccount | None
    topics: list[TopicRow]
    effects: list[EffectRow]
    relative_risks: NotRequired[list[RiskRow]]
    population: list[ResidentRow] | None


class AreaAccount(TypedDict):
    """The incidents expected: `total` = `in_areas` − `counted_again` + `outside`."""

    total: float
    in_areas: float
    outside: float
    counted_again: float


class ExportSummary(ForecastDates, Warned):
    """export.json. `files` gives the coordinate system of each file that has shapes."""

    kind: Literal["export"]
    subject: str
    unlocated_categories: dict[str, Count]
    digest: str
    shareable: bool
    sharing: NotRequired[str]
    responsible_use: str
    run_warnings: list[str]
    run_warning_codes: NotRequired[list[str]]
    areas: NotRequired[AreaAccount]
    files: dict[str, str | None]
