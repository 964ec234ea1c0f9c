"""Read a command's incidents, and `inspect`, which does little more."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from crimetopics.counts.quality import inspect_incidents
from crimetopics.incidents.layout import ADDRESS
from crimetopics.incidents.read import read_incidents
from crimetopics.memory import release_memory
from crimetopics.progress import track
from crimetopics.runs.job import RunConfig
from crimetopics.settings.incidents import ReadSettings, Selection
from crimetopics.summaries.shared import InspectionSummary


def inspect(job: RunConfig) -> InspectionSummary:
    """What a forecast would use and drop."""
    incidents = read(job.inputs, job.group(ReadSettings), progress=True)
    return inspect_incidents(incidents, **job.keywords(Selection))


def read(
    inputs: list[str], reading: ReadSettings, progress: bool, usual: Mapping[str, Any] | None = None
) -> pd.DataFrame:
    """The incidents. `usual` has an earlier run's settings, for any that are not given."""
    inherited = dict(usual or {})
    # The run's own conditions are applied later, so that an update sees the rows that fail them.
    columns = [ADDRESS, *(text.split("=")[0] for text in inherited.pop("where", ()))]
    with track("Reading", show=progress):
        incidents = read_incidents(inputs, **inherited | reading.keywords(), keep_columns=columns)
    release_memory()
    return incidents
