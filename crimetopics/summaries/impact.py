"""The summary of an operation's impact."""

from typing import Literal, TypedDict

from crimetopics.summaries.shared import (
    Count,
    GapRow,
    RowAccount,
    Stamp,
    StudyArea,
    SubjectKeys,
    Warned,
)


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
