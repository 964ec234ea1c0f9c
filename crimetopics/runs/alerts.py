"""The command `alerts`, from its settings to its summary."""

from pathlib import Path

from crimetopics.alerts.result import Alerts
from crimetopics.alerts.search import AlertQuery
from crimetopics.incidents.read import check_reading, read_incidents
from crimetopics.progress import track
from crimetopics.report.alerts_folder import PRIVATE_TABLES
from crimetopics.runs.config import PreviousRun, stamp
from crimetopics.runs.job import RunConfig
from crimetopics.runs.layers import report_settings, with_unused_streets
from crimetopics.settings.analyses import AlertCellSettings, AlertSettings
from crimetopics.settings.forecast import ModelSettings, ReportSettings
from crimetopics.settings.incidents import ReadSettings, Selection
from crimetopics.summaries.alerts import AlertsSummary


def alerts(
    job: RunConfig, out: Path, *, progress: bool = True, earlier: PreviousRun | None = None
) -> AlertsSummary:
    """Search and write. Warn of files and versions that differ from those of `earlier`."""
    report = job.group(ReportSettings)
    without = PRIVATE_TABLES if report.shareable else ()
    job.command.folder.check(
        out, job.inputs, job.layers(), without=without, shareable=report.shareable
    )
    query, report = _query(job), report_settings(job)
    with track("Reading", show=progress):
        # An alert lists its incidents with all their columns, case numbers included.
        incidents = read_incidents(job.inputs, **job.keywords(ReadSettings))
    stamped = stamp(job, incidents, earlier)
    with track("Scanning", show=progress):
        found = Alerts.from_search(query.search(incidents, None), incidents)
    found.summary["job"], found.summary["job_digest"] = stamped
    report = with_unused_streets(report, job, found.summary)
    with track("Writing", show=progress):
        issued = found.shareable() if report.shareable else found
        issued.save(out, backdrop=report.backdrop, title=report.title)
    return issued.summary


def check_alerts(job: RunConfig) -> None:
    """Refuse what can be refused without reading the incidents."""
    _query(job)
    report_settings(job)


def _query(job: RunConfig) -> AlertQuery:
    check_reading(job.group(ReadSettings))
    return AlertQuery.from_settings(
        job.group(Selection),
        job.group(AlertCellSettings),
        job.group(AlertSettings),
        job.group(ModelSettings),
    )
