"""The command `impact`, from its settings to its summary."""

from pathlib import Path

from crimetopics.errors import InputError
from crimetopics.impact.measure import measure_impact
from crimetopics.impact.places import TreatedPlaces
from crimetopics.incidents.read import check_reading
from crimetopics.incidents.values import as_span
from crimetopics.progress import track
from crimetopics.runs.config import PreviousRun, stamp
from crimetopics.runs.job import RunConfig
from crimetopics.runs.layers import report_settings
from crimetopics.runs.reading import read
from crimetopics.settings.analyses import ImpactSettings
from crimetopics.settings.forecast import ModelSettings, ReportSettings
from crimetopics.settings.incidents import ReadSettings, Selection
from crimetopics.summaries.impact import ImpactSummary


def impact(
    job: RunConfig, out: Path, *, progress: bool = True, earlier: PreviousRun | None = None
) -> ImpactSummary:
    """Measure and write. Warn of files and versions that differ from those of `earlier`."""
    report = job.group(ReportSettings)
    job.command.folder.check(out, job.inputs, job.layers(), shareable=report.shareable)
    places, report = _places(job), report_settings(job)
    usual = places.run.summary["reading"] if places.run else None
    incidents = read(job.inputs, job.group(ReadSettings), progress, usual)
    stamped = stamp(job, incidents, earlier)
    given = job.keywords(ImpactSettings, Selection, ModelSettings)
    with track("Measuring", show=progress):
        result = measure_impact(incidents=incidents, **given | {"places": places})
    result.summary["job"], result.summary["job_digest"] = stamped
    with track("Writing", show=progress):
        issued = result.shareable() if report.shareable else result
        issued.save(out, backdrop=report.backdrop, title=report.title)
    return issued.summary


def check_impact(job: RunConfig) -> None:
    """Refuse what can be refused without reading the incidents."""
    _places(job)
    report_settings(job)


def _places(job: RunConfig) -> TreatedPlaces:
    settings, reading = job.group(ImpactSettings), job.group(ReadSettings)
    if settings.places is None:
        raise InputError("no treated places were given. Name a GIS file or a forecast's folder.")
    check_reading(reading)
    places = TreatedPlaces.read(settings.places, settings)
    start = places.table["start"].min()
    if reading.until is not None and as_span("until", reading.until).end_time < start:
        raise InputError(
            f"--until {reading.until} is before the start, {start:%Y-%m-%d}. Give the operation's "
            "last day, or leave it out."
        )
    return places
