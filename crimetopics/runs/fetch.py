"""The `fetch` command."""

from pathlib import Path

from crimetopics.incidents.police_uk import fetch as police_uk
from crimetopics.runs.job import RunConfig
from crimetopics.settings.incidents import FetchSettings


def fetch(job: RunConfig, out: Path) -> police_uk.Fetched:
    """Fetch street crime from data.police.uk."""
    return police_uk.fetch_incidents(out, **job.keywords(FetchSettings), progress=True)
