"""The summaries of topics in text."""

from typing import (
    Any,
    Literal,
    NotRequired,
    TypedDict,
)

from crimetopics.summaries.shared import Count, LambdaKey, Warned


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
    phrases: int
    bigrams: bool
    stem: bool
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


class TextModelKeys(TextSamplerKeys, LambdaKey):
    """A text model's settings."""

    model: str
    topics: int
    alpha: float
    gamma: float


class TopicCountRow(TypedDict):
    """A number of topics that was tried: its topics' means, and its score."""

    topics: int
    stability: float
    diversity: float
    npmi: float
    score: float


class TopicModelSummary(Warned):
    """`TopicModel.summary_`."""

    seed: int
    settings: TextModelKeys
    empirical_share: float
    background_share: float
    documents_without_topics: float
    entropy: dict[str, float | None]
    entropy_drift: float | None
    weights: NotRequired[dict[str, float]]
    topic_counts: NotRequired[list[TopicCountRow]]


class TermsRow(TypedDict):
    """A text topic's share of the tokens, and its first terms. Only a fit has the last two keys."""

    topic: int
    name: str
    seeded: bool
    share: float
    terms: list[str]
    stability: NotRequired[float | None]
    npmi: NotRequired[float]


class StandoutRow(TypedDict):
    """A group that has clearly more of a topic than the documents have `overall`."""

    group: str
    topic: int
    prevalence: float
    lower_90: float
    upper_90: float
    overall: float


class PrevalenceSummary(TypedDict):
    """The groups of one column. Only dates have a `period`. Empty documents are not counted."""

    by: str
    period: str | None
    groups: int
    ungrouped_documents: Count
    standouts: list[StandoutRow]


class TextSummary(TopicModelSummary):
    """The summary of a text fit or of an inference. Only a fit has `shareable`."""

    kind: str
    version: str
    corpus: CorpusSummary
    topics: list[TermsRow]
    prevalence: list[PrevalenceSummary]
    shareable: NotRequired[bool]


class TextEvaluationSummary(Warned):
    """The summary of `evaluate_topics`. `scores` has the rows of its table of that name.

    `recommended` is the place among them of the model to fit, or None if all are baselines.
    """

    kind: Literal["text evaluation"]
    version: str
    seed: int
    settings: TextSamplerKeys
    corpus: CorpusSummary
    held_out: dict[str, int]
    note: str
    scores: list[dict[str, Any]]
    recommended: int | None
