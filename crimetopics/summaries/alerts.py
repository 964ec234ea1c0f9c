"""The summary of a search for alerts."""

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
