"""The `topics` command: fit and describe crime topics, or label rows by a stored model."""

from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from crimetopics.errors import warning_lists
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.read import check_reading, read_rows
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.atomic import SUMMARY
from crimetopics.io.text import read_json
from crimetopics.progress import track
from crimetopics.report.topic_folders import write_labels
from crimetopics.runs.config import PreviousRun, stamp
from crimetopics.runs.job import RunConfig
from crimetopics.runs.layers import covariates_of, report_settings, with_unused_streets
from crimetopics.settings.analyses import TopicSettings
from crimetopics.settings.forecast import CellSettings, ReportSettings
from crimetopics.settings.incidents import ReadSettings, Selection
from crimetopics.summaries.topics import LabelsSummary, TopicsSummary
from crimetopics.topics.estimator import CrimeTopics
from crimetopics.topics.report import with_topics


def topics(
    job: RunConfig, out: Path, *, progress: bool = True, earlier: PreviousRun | None = None
) -> TopicsSummary:
    """Fit, describe and write. Warn of files and versions that differ from those of `earlier`."""
    asked = job.group(ReportSettings)
    without = ["incidents.csv"] * asked.shareable
    job.command.folder.check(
        out, job.inputs, job.layers(), without=without, shareable=asked.shareable
    )
    model = _model(job, progress)
    asked = report_settings(job)
    with track("Reading", show=progress):
        incidents = read_rows(job.inputs, job.group(ReadSettings), unlocated=True)
    stamped = stamp(job, incidents, earlier)

    # A label needs no place, but the fit does.
    model.fit(incidents.dropna(subset="longitude", ignore_index=True))
    with track("Writing", show=progress):
        report = model.report(None if asked.shareable else incidents)
        report.summary["job"], report.summary["job_digest"] = stamped
        asked = with_unused_streets(asked, job, report.summary)
        report = report.shareable() if asked.shareable else report
        report.save(out, backdrop=asked.backdrop, title=asked.title)
    return report.summary


def label(job: RunConfig, out: Path, *, run: Path) -> LabelsSummary:
    """Give rows their topics. By default they are read as the run's own were."""
    job.command.folder.check(out, job.inputs, job.layers(), run / MODEL_FILE)
    model, usual = CrimeTopics.load(run), dict[str, Any]()
    with suppress(OSError, ValueError, LookupError, TypeError):  # A model's file may stand alone.
        usual |= read_json(run.expanduser() / SUMMARY)["reading"]
    with track("Reading", show=True):
        reading = ReadSettings.from_keywords(usual | job.keywords(ReadSettings))
        incidents = read_rows(job.inputs, reading, unlocated=True)
    rows = with_topics(model, incidents)
    counts = rows["topic"].value_counts()
    summary: LabelsSummary = {
        "kind": "topic labels",
        "version": version("crimetopics"),
        "fitted_until": model.describe()["fitted_until"],
        "rows": len(rows),
        "topics": [
            {"topic": topic, "name": name, "rows": int(counts.get(topic, 0))}
            for topic, name in enumerate(model.names_, 1)
        ],
        **warning_lists(Provenance.from_table(incidents).warnings),
    }
    write_labels(rows, summary, out, job.inputs)
    return summary


def check_topics(job: RunConfig) -> None:
    """Refuse what can be refused without reading the incidents."""
    _model(job, progress=False)
    report_settings(job)
    check_reading(job.group(ReadSettings))


def _model(job: RunConfig, progress: bool) -> CrimeTopics:
    given = job.keywords(Selection, CellSettings, TopicSettings)
    return CrimeTopics(**given | {"covariates": covariates_of(given)}, progress=progress)
