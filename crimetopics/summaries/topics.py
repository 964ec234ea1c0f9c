"""The summaries of crime topics, and of rows that were labelled with them."""

from typing import Literal, NotRequired, TypedDict

from crimetopics.summaries.shared import FittedAccount, Sharing, Stamp, SubjectKeys, Warned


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
    fitted_until: NotRequired[str]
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
