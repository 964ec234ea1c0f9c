"""The `export` command."""

from pathlib import Path

from crimetopics.progress import track
from crimetopics.report.gis import export as gis
from crimetopics.runs.job import RunConfig
from crimetopics.settings.forecast import (
    ExportSettings,
)


def export(job: RunConfig, out: Path, *, run: Path) -> list[Path]:
    """Write a finished forecast in other formats."""
    with track("Writing", show=True):
        return gis.export(run, out, **job.keywords(ExportSettings))
