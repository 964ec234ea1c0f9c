"""The keys of each kind of result's summary, which is a plain dict that is ready for JSON.

A key is not required if only some runs have it, or if a folder of an earlier version may lack it.
Mypy's extra checks want even those keys in a dict that unpacks another, so the files that build
such summaries turn them off. Wrong and missing keys are still reported.
"""

from collections.abc import Iterable, Mapping
from typing import (
    TYPE_CHECKING,
    Any,
    Literal,
    NotRequired,
    Required,
    TypeAlias,
    TypedDict,
    TypeVar,
    cast,
)

if TYPE_CHECKING:
    import pandas as pd

# A count of rows or incidents. A shareable summary has None for a small one.
Count: TypeAlias = int | None
_Part = TypeVar("_Part", bound=Mapping[str, Any] | None)


def records(table: "pd.DataFrame") -> list[Any]:
    """A table's rows without their shapes, with None for what is missing."""
    values = table.drop(columns="geometry", errors="ignore")
    return values.astype(object).where(values.notna(), None).to_dict("records")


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


_Lambda = TypedDict("_Lambda", {"lambda": float}, total=False)


class RunKeys(SubjectKeys, _Lambda):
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


class ForecastKeys(RunKeys):
    """A forecast's settings."""

    start: str
    control_share: NotRequired[float]


class BacktestKeys(RunKeys):
    """A backtest's settings."""

    test_periods: int
    gap: int
    own_map: str | None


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


class ScheduleScore(TypedDict):
    """What a plan for the patrol hours caught, and the schedule's lead over it."""

    plan: str
    hits: float
    difference: float
    lower_95: float
    upper_95: float
    result: str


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


class AlertRow(TypedDict, total=False):
    """A row of the layer of alerts, with its `position` in place of its shape."""

    rank: int | None
    status: str
    scope: str
    category: str
    family: str | None
    district: str | None
    name: str | None
    start: str
    end: str
    observed: int
    expected: float | None
    p_value: float
    places: int | None
    latest: str | None
    categories: str | None
    harm: float | None
    area_m2: float | None
    length_m: float | None
    raised: str
    hidden: str
    position: str


class AlertSearch(TypedDict):
    """The `windows` of so many periods that were searched, or the `reason` why there were none."""

    period: str
    windows: list[int]
    start: str
    end: str
    series: int
    false_alert_rate: float
    reason: str | None
    found: list[AlertRow]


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


class TopicPlace(TypedDict):
    """A patch with a `share` of a topic that is `excess` times its share of all incidents."""

    name: str | None
    longitude: float
    latitude: float
    share: float
    excess: float


class TopicTrend(TypedDict):
    """A topic's share of the last `periods`, and of as many `before` them."""

    periods: int
    before: float
    lately: float
    change_lower_90: float
    change_upper_90: float
    direction: str | None


class TopicRow(TypedDict):
    """A spatial topic's share of the incidents, and how well other chains found it again.

    One of several also has the keys of a `DescribedTopic`.
    """

    topic: int
    share: float
    stability: float | None
    name: NotRequired[str]


class DescribedTopic(TypedDict):
    """A topic's `name` is its `what`, and any `when` and `where` that the incidents bear out.

    `compass` is its part of the study area, and `share_in_excess` how much of it lies
    where it exceeds crime as a whole.
    """

    topic: int
    name: str
    share: float
    stability: float | None
    stable: bool
    what: str
    when: str | None
    where: str | None
    compass: str | None
    share_in_excess: float
    places: list[TopicPlace]
    trend: TopicTrend | None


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


class Sharing(TypedDict):
    """How a shareable copy was coarsened."""

    rounded_to: int
    pooled_area: float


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


class TopicsKeys(SubjectKeys):
    """The settings of crime topics that code reads back."""

    since: str | None
    until: str | None
    period: str
    week_start: str | None
    cells: str
    cell_size: NotRequired[float]
    text_column: str | None


class TopicsSummary(FittedAccount, Warned, Stamp):
    """The summary of crime topics. `views` are those of category, hours and words that it used."""

    kind: Literal["topics"]
    version: str
    seed: int
    settings: TopicsKeys
    start: str
    data_end: str
    shareable: bool
    sharing: NotRequired[Sharing]
    withheld: list[str]
    rare_categories: list[str]
    views: list[str]
    topics_chosen_by: str
    topics: list[DescribedTopic]


class LabelledTopic(TypedDict):
    """How many rows got a topic."""

    topic: int
    name: str
    rows: int


class LabelsSummary(Warned):
    """The summary of rows that a stored model gave their topics."""

    kind: Literal["topic labels"]
    version: str
    fitted_until: str
    rows: int
    topics: list[LabelledTopic]


class NearRepeatRow(TypedDict):
    """A family's risk nearby and at the same place, which is None unless it is beyond chance."""

    category: str
    metres: int | None
    days: int | None
    ratio: float | None
    same_place_ratio: float | None
    reading: str


class NearRepeatAccount(TypedDict):
    """The families that were tested for near repeats, or the `reason` why none was."""

    reason: str | None
    categories: list[NearRepeatRow]


class Concentration(TypedDict):
    """The places, and the share of the area or length, that hold half of a year's incidents."""

    places: int
    coverage: float
    coverage_by_chance: float
    measure: str


class AlertKeys(SubjectKeys):
    """The settings of a search for alerts, besides its cells'."""

    since: str | None
    until: str | None
    period: str
    false_alert_rate: float
    areas: str | None


class AlertsSummary(RowAccount, Warned, Stamp):
    """The summary of alerts. They were `compared` with a previous run's, or else all are new."""

    kind: Literal["alerts"]
    version: str
    seed: int
    settings: AlertKeys
    data_start: str
    data_end: str
    categories: list[str]
    families: dict[str, list[str]]
    input_digest: str | None
    study_area: StudyArea
    data_coverage: list[GapRow]
    unlocated_categories: dict[str, Count]
    shareable: bool
    withheld: list[str]
    compared: bool
    alerts: AlertSearch
    near_repeats: NearRepeatAccount
    concentration: Concentration | None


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


class Effect(TypedDict):
    """An amount against what was expected had nothing been done. A shareable copy hides some."""

    observed: float | None
    expected: float | None
    change: float | None
    change_lower_90: float | None
    change_upper_90: float | None
    relative_change: float | None
    finding: str


class Effects(TypedDict):
    """In the treated places, in the ring around them, and in both."""

    treated: Effect
    nearby: Effect
    net: Effect


class CheckRow(Effect):
    """Another estimate, or a placebo in time."""

    method: str
    zone: str
    start: str
    end: str


class FitBefore(TypedDict):
    """How far the treated places were from those like them before the start, as shares."""

    periods: int
    relative_gap: float
    typical_gap: float
    typical_by_chance: float


class PlaceboSets(TypedDict):
    """The changes in sets of untreated places, and the share `as_large` as the treated places'."""

    sets: int
    relative_lower_90: float
    relative_upper_90: float
    as_large: float


class ImpactKeys(SubjectKeys):
    """The settings of an operation's impact."""

    since: str | None
    until: str | None
    places: str
    start: str | None
    start_column: str | None
    ring: float
    buffer: float
    controls: str | None
    period: str


class ImpactSummary(Effects, RowAccount, Warned, Stamp):
    """The summary of `measure_impact`. Only a trial has a `p_value`."""

    kind: Literal["impact"]
    version: str
    seed: int
    settings: ImpactKeys
    categories: list[str]
    data_start: str
    data_end: str
    start: str
    last_start: str
    end: str
    places: int
    controls: int
    method: str
    verdict: str
    spillover: str
    harm: Effects | None
    p_value: float | None
    fitted_shares: dict[str, float] | None
    checks: list[CheckRow]
    fit_before: FitBefore | None
    placebos_in_place: PlaceboSets | None
    shareable: bool
    withheld: list[str]
    input_digest: str | None
    study_area: StudyArea
    data_coverage: list[GapRow]
    unlocated_categories: dict[str, Count]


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


class CorpusSummary(TypedDict, total=False):
    """How the documents were read. A shareable summary has only some of the keys."""

    input: str | None
    sha256: str | None
    format: str | None
    text_column: str | None
    label_column: str | None
    vocab: dict[str, str | bool] | None
    language: str | None
    language_detected: bool
    stop_words: dict[str, str | int]
    bigrams: bool
    min_df: float | None
    max_df: float | None
    unseen_terms: int
    unseen_tokens: int
    documents: int
    empty_documents: Count
    terms: int
    tokens: int
    warnings: list[str]
    warning_codes: list[str]
    shared_warnings: list[str | None]


class TextSamplerKeys(TypedDict):
    """The settings that all the models of an evaluation share."""

    term_prior: str
    route_prior: float
    special_prior: float
    burn_in: int
    samples: int
    threads: int


class TextModelKeys(TextSamplerKeys, _Lambda):
    """A text model's settings."""

    model: str
    topics: int
    alpha: float
    gamma: float


class TopicModelSummary(Warned):
    """`TopicModel.summary_`."""

    seed: int
    settings: TextModelKeys
    empirical_share: float
    background_share: float
    documents_without_topics: float
    entropy: dict[str, float | None]
    entropy_drift: float | None


class TermsRow(TypedDict):
    """A text topic's share of the tokens, and its likeliest terms."""

    topic: int
    share: float
    terms: list[str]


class TextSummary(TopicModelSummary):
    """The summary of a text fit or of an inference. Only a fit has `shareable`."""

    kind: str
    version: str
    corpus: CorpusSummary
    topics: list[TermsRow]
    shareable: NotRequired[bool]


class TextEvaluationSummary(Warned):
    """The summary of `evaluate_topics`. `scores` has the rows of its table of that name."""

    kind: Literal["text evaluation"]
    version: str
    seed: int
    settings: TextSamplerKeys
    corpus: CorpusSummary
    held_out: dict[str, int]
    note: str
    scores: list[dict[str, Any]]


# A run that has a layer of cells to export.
MapSummary: TypeAlias = ForecastSummary | TopicsSummary
# What a run of crime data, and any run, writes as summary.json.
CrimeSummary: TypeAlias = (
    ImpactSummary
    | ForecastSummary
    | BacktestSummary
    | ReviewSummary
    | TopicsSummary
    | AlertsSummary
)
RunSummary: TypeAlias = CrimeSummary | LabelsSummary | TextSummary | TextEvaluationSummary
