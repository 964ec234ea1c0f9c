"""The GIS layers that several commands take."""

from collections.abc import Mapping
from typing import Any

from crimetopics.errors import read_notices
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.incidents.layers import layer_label, read_layer, read_once
from crimetopics.runs.job import RunConfig, file_and_columns
from crimetopics.settings.forecast import ReportSettings
from crimetopics.summaries.shared import Warned
from crimetopics.warning_codes import Code


def covariates_of(given: Mapping[str, Any]) -> list[str | tuple[str, str]]:
    """The covariates among some flags' values, as Python takes them."""
    layers = map(file_and_columns, given.get("covariates", ()))
    return [file if column is None else (file, column) for file, column in layers]


def report_settings(job: RunConfig) -> ReportSettings:
    """With the backdrop read. Refuse one that must not be shown, if the run is to be shared."""
    if (report := job.group(ReportSettings)).backdrop is None:
        return report
    backdrop = read_once(report.backdrop, role := "the backdrop")
    if report.shareable:
        check_not_reused(read_layer(backdrop, role).columns, layer_label(backdrop, role))
    return report.changed(backdrop=backdrop)


def with_unused_streets(report: ReportSettings, job: RunConfig, summary: Warned) -> ReportSettings:
    """Streets that could not be the cells lie behind the maps, unless other lines do."""
    if report.backdrop or all(one.code is not Code.STREETS_UNUSED for one in read_notices(summary)):
        return report
    return report.changed(backdrop=job.settings["cells"])
