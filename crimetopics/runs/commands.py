"""The registry of commands, which the command line, `--config` and batches share.

An entry names its code by path, so that `--help` imports none of it.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from crimetopics.options import Option, Part
from crimetopics.report.formatting import count
from crimetopics.report.wording import change, expectation
from crimetopics.settings.analyses import (
    RUNNING,
    AlertCellSettings,
    AlertSettings,
    ImpactSettings,
    TopicSettings,
)
from crimetopics.settings.forecast import (
    BacktestSettings,
    CellSettings,
    ExportSettings,
    ForecastSettings,
    HotspotSettings,
    ModelSettings,
    ReportSettings,
)
from crimetopics.settings.incidents import INSPECTED, SCORED, FetchSettings, ReadSettings, Selection
from crimetopics.settings.text import (
    CorpusSettings,
    PrevalenceSettings,
    TextGridSettings,
    TextModelSettings,
    TextReportSettings,
    VocabularySettings,
)
from crimetopics.summaries.alerts import AlertsSummary
from crimetopics.summaries.evaluation import BacktestSummary
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.summaries.impact import ImpactSummary
from crimetopics.summaries.topics import TopicsSummary

if TYPE_CHECKING:
    from crimetopics.report.folders import ResultFolder

Row = dict[str, Any]


@dataclass(frozen=True)
class Job:
    """What a command needs so that a batch can run it, and `--config` repeat it.

    Attributes:
        check: The function that refuses a `RunConfig` without reading its incidents.
        columns: Its own columns in a batch's table, with their types.
        row: Their values, and any of `start`, `end` and `coverage`, from its summary.
        headline: Such a row in a line of words.
    """

    check: str
    columns: Mapping[str, Any]
    row: Callable[[Any], Row]
    headline: Callable[[Row], str]


@dataclass(frozen=True)
class Command:
    """A command that runs from settings.

    Attributes:
        settings: Its groups, or parts of them.
        function: It takes a `RunConfig`, and any folder to write, and gives what to print.
        files: The `ResultFolder` that it writes, if it has a fixed set of files.
        job: None if neither a batch nor `--config` can run it.
        inherits: Whether a setting that is left out is an earlier run's, and not the default.
    """

    settings: tuple[Part, ...]
    function: str
    files: str | None = None
    job: Job | None = None
    inherits: bool = False

    @property
    def options(self) -> dict[str, Option]:
        """Those of its settings that are flags, by name."""
        return {one.flag: one for part in self.settings for one in part.options() if one.is_flag}

    @property
    def folder(self) -> "ResultFolder":
        """Its `files`, imported."""
        folder: ResultFolder = resolve_name(str(self.files))
        return folder


def _forecast_row(summary: ForecastSummary) -> Row:
    total, hotspots, chains = summary["total"], summary["hotspots"], summary["diagnostics"]
    return {
        "start": summary["start"],
        "end": summary["end"],
        **total,
        "coverage": hotspots["coverage"],
        "hotspots": hotspots["count"],
        "expected_in_hotspots": hotspots["expected"],
        "converged": chains["converged"] if chains else None,
    }


def _forecast_headline(row: Row) -> str:
    share, hotspots = row["expected_in_hotspots"] / row["expected"], row["hotspots"]
    total: Any = row
    return (
        f"expects {expectation(total)}, {share:.0%} of them in {count(hotspots, 'hotspot')}"
        + "; not converged" * (row["converged"] is False)
    )


def _backtest_row(summary: BacktestSummary) -> Row:
    coverage = summary["settings"]["coverage"]
    (headline,) = (row for row in summary["comparison"] if row["coverage"] == coverage)
    return {
        "start": summary["test_periods"][0],
        "end": summary["test_periods"][-1],
        "coverage": coverage,
        "hit_rate": headline["score"],
        "baseline": headline["baseline"],
        "baseline_hit_rate": headline["baseline_score"],
        "difference_lower_95": headline["lower_95"],
        "difference_upper_95": headline["upper_95"],
        "result": headline["result"],
    }


def _backtest_headline(row: Row) -> str:
    return (
        f"{row['result']}: caught {row['hit_rate']:.1%} at {100 * row['coverage']:g}% "
        f"coverage, against {row['baseline_hit_rate']:.1%} for {row['baseline']}"
    )


def _alerts_row(summary: AlertsSummary) -> Row:
    search = summary["alerts"]
    statuses = [row["status"] for row in search["found"]]
    return {
        "start": search["start"],
        "end": search["end"],
        "alerts": len(statuses) - statuses.count("ended"),
        "new_alerts": statuses.count("new"),
    }


def _alerts_headline(row: Row) -> str:
    return f"{count(row['alerts'], 'alert')} as of {row['end']}, {row['new_alerts']:,} new"


def _topics_row(summary: TopicsSummary) -> Row:
    found, dates = summary["topics"], {"start": summary["start"], "end": summary["data_end"]}
    return {**dates, "topics": len(found), "stable_topics": sum(row["stable"] for row in found)}


def _topics_headline(row: Row) -> str:
    return f"{count(row['topics'], 'topic')}, of which {row['stable_topics']} stable"


def _impact_row(summary: ImpactSummary) -> Row:
    treated: Any = summary["treated"]
    return {
        "start": summary["start"],
        "end": summary["end"],
        **{name: treated[name] for name in _IMPACT_COLUMNS},
        "result": treated["finding"],
        "spillover": summary["spillover"],
    }


def _impact_headline(row: Row) -> str:
    effect: Any = row
    return f"{row['result']}: {change(effect)} incidents"


_IMPACT_COLUMNS = ("observed", "expected", "change", "change_lower_90", "change_upper_90")
_READING, _HOTSPOTS = Part(ReadSettings), Part(HotspotSettings)
_FITTING = (_READING, Part(Selection), Part(CellSettings), Part(ModelSettings))
_ISSUING = (_HOTSPOTS, Part(ForecastSettings), Part(ReportSettings))
_PAGE = Part(ReportSettings, ("backdrop", "title", "shareable"))
_DOCUMENTS = (Part(CorpusSettings), Part(VocabularySettings))
_VARIED_OR_UNUSED = (*TextGridSettings.options(), "seed_words")
_UNVARIED = [one for one in TextModelSettings.options() if one not in _VARIED_OR_UNUSED]

COMMANDS = {
    "inspect": Command((_READING, Part(Selection, INSPECTED)), "crimetopics.runs.reading:inspect"),
    "forecast": Command(
        (*_FITTING, *_ISSUING),
        "crimetopics.runs.crime:forecast",
        "crimetopics.report.crime_folders:FORECAST",
        Job(
            "crimetopics.runs.crime:check_forecast",
            {"expected": float, "lower_90": "Int64", "upper_90": "Int64", "hotspots": "Int64"}
            | {"expected_in_hotspots": float, "converged": "boolean"},
            _forecast_row,
            _forecast_headline,
        ),
    ),
    "update": Command(
        (_READING, *_ISSUING, Part(ModelSettings, ["threads"])),
        "crimetopics.runs.crime:update",
        "crimetopics.report.crime_folders:FORECAST",
        inherits=True,
    ),
    "backtest": Command(
        (*_FITTING, _HOTSPOTS, Part(BacktestSettings)),
        "crimetopics.runs.crime:backtest",
        "crimetopics.report.crime_folders:BACKTEST",
        Job(
            "crimetopics.runs.crime:check_backtest",
            {"hit_rate": float, "baseline": "string", "baseline_hit_rate": float}
            | {"difference_lower_95": float, "difference_upper_95": float, "result": "string"},
            _backtest_row,
            _backtest_headline,
        ),
    ),
    "score": Command(
        (_READING, Part(Selection, SCORED)),
        "crimetopics.runs.crime:review",
        "crimetopics.report.crime_folders:REVIEW",
        inherits=True,
    ),
    "alerts": Command(
        (
            *(_READING, Part(Selection, SCORED), Part(AlertSettings), Part(AlertCellSettings)),
            *(Part(ModelSettings, RUNNING), _PAGE),
        ),
        "crimetopics.runs.alerts:alerts",
        "crimetopics.report.alerts_folder:ALERTS",
        Job(
            "crimetopics.runs.alerts:check_alerts",
            {"alerts": "Int64", "new_alerts": "Int64"},
            _alerts_row,
            _alerts_headline,
        ),
    ),
    "topics": Command(
        (
            *(_READING, Part(Selection, INSPECTED), Part(CellSettings), Part(TopicSettings)),
            _PAGE,
        ),
        "crimetopics.runs.topics:topics",
        "crimetopics.report.topic_folders:TOPICS",
        Job(
            "crimetopics.runs.topics:check_topics",
            {"topics": "Int64", "stable_topics": "Int64"},
            _topics_row,
            _topics_headline,
        ),
    ),
    "topic labels": Command(
        (_READING,),
        "crimetopics.runs.topics:label",
        "crimetopics.report.topic_folders:LABELS",
        inherits=True,
    ),
    "impact": Command(
        (
            *(Part(ImpactSettings), _READING, Part(Selection, SCORED)),
            Part(ModelSettings, ["seed"]),
            _PAGE,
        ),
        "crimetopics.runs.impact:impact",
        "crimetopics.report.impact_folder:IMPACT",
        Job(
            "crimetopics.runs.impact:check_impact",
            dict.fromkeys(_IMPACT_COLUMNS, float) | {"result": "string", "spillover": "string"},
            _impact_row,
            _impact_headline,
        ),
    ),
    "export": Command((Part(ExportSettings),), "crimetopics.runs.export:export"),
    "fetch": Command((Part(FetchSettings),), "crimetopics.runs.fetch:fetch"),
    "text fit": Command(
        (*_DOCUMENTS, Part(TextModelSettings), Part(PrevalenceSettings), Part(TextReportSettings)),
        "crimetopics.runs.text:fit",
        "crimetopics.report.text_folders:FIT",
    ),
    "text infer": Command(
        (Part(CorpusSettings), Part(PrevalenceSettings), Part(ModelSettings, ("threads",))),
        "crimetopics.runs.text:infer",
        "crimetopics.report.text_folders:INFERENCE",
    ),
    "text evaluate": Command(
        (*_DOCUMENTS, Part(TextGridSettings), Part(TextModelSettings, _UNVARIED)),
        "crimetopics.runs.text:evaluate",
        "crimetopics.report.text_folders:EVALUATION",
    ),
}
JOBS = {name: command.job for name, command in COMMANDS.items() if command.job}
