"""The kinds of summary that a run's folder can hold."""

from typing import TypeAlias

from crimetopics.summaries.alerts import AlertsSummary
from crimetopics.summaries.evaluation import BacktestSummary, ReviewSummary
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.summaries.impact import ImpactSummary
from crimetopics.summaries.text import TextEvaluationSummary, TextSummary
from crimetopics.summaries.topics import LabelsSummary, TopicsSummary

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
