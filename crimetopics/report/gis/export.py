"""Export a finished forecast, as it was issued, to the formats that other programs read."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from pyproj import CRS

from crimetopics.errors import InputError, Notice, read_notices, shareable_notices, warning_lists
from crimetopics.forecast.result import Forecast, ForecastLike, as_forecast
from crimetopics.forecast.sharing.saved import shareable_layers
from crimetopics.incidents.parsing.coordinates import as_crs
from crimetopics.io.atomic import holding
from crimetopics.io.sources import PathLike
from crimetopics.options import with_keywords
from crimetopics.report import wording
from crimetopics.report.gis.destination import check_destination, write_files
from crimetopics.report.gis.formats import Files, chosen_formats
from crimetopics.report.gis.joins import incidents_in_hotspots, summed_to
from crimetopics.report.gis.layers import Layers, layers_of, plain
from crimetopics.report.gis.projection import check_crs
from crimetopics.report.gis.topics import holds_topics, layers_to_export
from crimetopics.settings.forecast import ExportSettings
from crimetopics.summaries.forecast import ExportSummary, ForecastSummary
from crimetopics.summaries.kinds import MapSummary
from crimetopics.topics.report import TopicReport

# The formats that officers carry, which leave a trial's controls out.
_CARRIED = ("kml", "gpx")


@with_keywords("format")
def export(
    run: ForecastLike | TopicReport, out: PathLike, *, settings: ExportSettings
) -> list[Path]:
    """Write a forecast's layers in the folder `out`, all of them or none, and give their paths.

    `run` is a forecast, a report of topics, or the folder of either. Nothing is fitted again. The
    coordinate system is by default the run's own, or WGS 84 for CSV. A shareable export is what
    `shareable` gives, or less of it from a forecast's folder that has lost its model.
    """
    target = None if settings.crs is None else as_crs(settings.crs).to_2d()
    formats = chosen_formats(settings.format, target)
    areas, incidents = settings.areas, settings.incidents
    if isinstance(incidents, Iterator):
        incidents = list(incidents)
    with holding(folder := Path(out).expanduser()):
        if isinstance(run, TopicReport) or holds_topics(run):
            return _export_topics(run, folder, settings, formats, target)
        forecast, notices = as_forecast(run), list[Notice]()
        if incidents is not None and (settings.shareable or forecast.summary["shareable"]):
            raise InputError(
                "single incidents are never shareable. Leave out --incidents, or export them "
                "apart, without --shareable and from a run that was made without it."
            )
        inputs, shareable = [areas, incidents], settings.shareable or forecast.is_pooled
        check_destination(folder, inputs, shareable=shareable, with_rows=incidents is not None)
        layers, summary = _layers(forecast, shareable=shareable)

        record = _record(summary)
        if target is not None:
            check_crs(layers["cells"], target, notices)
        if areas is not None:
            layers["areas"], record["areas"] = summed_to(
                areas, settings.area_column, layers["cells"], summary, notices
            )
        if incidents is not None:
            layers["incidents"] = incidents_in_hotspots(forecast, incidents)
        recorded = shareable_notices(notices) if shareable else notices

        files = Files(layers, summary, target, notices)
        carried = files
        if "trial" in summary:
            own = layers | layers_of(officers := forecast.for_officers())
            if (rows := own.get("incidents")) is not None:
                own["incidents"] = rows[rows["hotspot_id"].isin(officers.hotspots()["hotspot_id"])]
            carried = replace(files, layers=own)
        planned = [
            file
            for one in formats
            for file in (carried if one in _CARRIED else files).in_format(one)
        ]
        if incidents is not None:
            planned += files.layer_in_format("incidents", "csv")
        return write_files(folder, planned, record, recorded, inputs)


def _export_topics(
    run: object, folder: Path, settings: ExportSettings, formats: list[str], target: CRS | None
) -> list[Path]:
    if settings.areas is not None or settings.incidents is not None:
        raise InputError(
            "--areas and --incidents are for a forecast. For topics by area, find them with "
            "--cells and your polygons. Their folder has the rows, in incidents.csv."
        )
    (layers, summary), notices = layers_to_export(run, shareable=settings.shareable), list[Notice]()
    check_destination(folder, [], shareable=summary["shareable"], with_rows=False)
    if target is not None:
        check_crs(layers["cells"], target, notices)
    recorded = shareable_notices(notices) if summary["shareable"] else notices
    files = Files(layers, summary, target, notices)
    planned = [file for one in formats for file in files.in_format(one)]
    return write_files(folder, planned, _record(summary), recorded, [])


def _layers(forecast: Forecast, *, shareable: bool) -> tuple[Layers, ForecastSummary]:
    if shareable and not forecast.is_pooled and not forecast.has_model:
        layers, summary = shareable_layers(forecast)
        return {name: plain(table) for name, table in layers.items()}, summary
    chosen = forecast.shareable() if shareable else forecast
    return layers_of(chosen), chosen.summary


def _record(summary: MapSummary) -> ExportSummary:
    """What export.json says of the forecast. The files and their warnings come later."""
    of_run = warning_lists(read_notices(summary))
    record: ExportSummary = {
        "kind": "export",
        "subject": wording.subject(summary),
        "data_end": summary["data_end"],
        "start": summary["start"],
        "end": summary["data_end"] if summary["kind"] == "topics" else summary["end"],
        "unlocated_categories": summary.get("unlocated_categories", {}),
        "digest": hashlib.sha256(json.dumps(summary, sort_keys=True).encode()).hexdigest(),
        # A folder may call itself shareable without having had its cells pooled.
        "shareable": "sharing" in summary,
        "responsible_use": wording.RESPONSIBLE_USE,
        "run_warnings": of_run["warnings"],
        "run_warning_codes": of_run["warning_codes"],
        "warnings": [],
        "files": {},
    }
    if record["shareable"]:
        record["sharing"] = wording.sharing(summary)
    return record
