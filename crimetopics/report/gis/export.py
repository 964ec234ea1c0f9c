"""Export a finished forecast, as it was issued, to the formats that other programs read."""

import hashlib
import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from warnings import catch_warnings

from crimetopics.errors import CrimetopicsWarning, InputError, shared_cautions
from crimetopics.forecast.issued import GEOPACKAGE, Issued, folder_of
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.sharing.saved import shareable_layers
from crimetopics.forecaster import Forecaster
from crimetopics.incidents.inputs import Input
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.parsing.coordinates import as_crs
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.atomic import holding
from crimetopics.io.sources import PathLike
from crimetopics.report import formatting
from crimetopics.report.gis.destination import check_destination, write_files
from crimetopics.report.gis.formats import Files, chosen_formats
from crimetopics.report.gis.geopackage import read_layers
from crimetopics.report.gis.joins import incidents_in_hotspots, summed_to
from crimetopics.report.gis.layers import Layers, check_crs, layers_of, plain


def export(
    run: PathLike | Forecast,
    out: PathLike,
    format: str | Sequence[str] = "gpkg",
    *,
    crs: object = None,
    areas: LayerLike | None = None,
    area_column: str | None = None,
    incidents: Input | Iterable[Input] | None = None,
    shareable: bool = False,
) -> list[Path]:
    """Write a forecast's layers in the folder `out`, all of them or none, and give their paths.

    `run` is a forecast or its folder. Nothing is fitted again. `format` is one or several of gpkg,
    geojson, shapefile, parquet, kml, csv and weights. `crs` is by default the run's own, or WGS 84
    for GeoJSON and KML, which allow no other, and for CSV.

    `areas` adds a layer of sums over your own polygons, merged by `area_column` if it is given.
    `incidents`, as for `read_incidents`, adds the rows that lie in hotspots. `shareable` exports
    what `Forecast.shareable` gives, or less of it from a folder that has lost its model.
    """
    target = None if crs is None else as_crs(crs).to_2d()
    formats = chosen_formats(format, target)
    if area_column is not None and areas is None:
        raise InputError("--area-column names a column of --areas. Give that file too.")
    if isinstance(incidents, Iterator):
        incidents = list(incidents)
    with holding(folder := Path(out).expanduser()):
        issued, warnings = Issued.of(run), list[str]()
        if incidents is not None and (shareable or issued.summary["shareable"]):
            raise InputError(
                "single incidents are never shareable. Leave out --incidents, or export them "
                "apart, without --shareable and from a run that was made without it."
            )
        inputs, safe = [areas, incidents], "sharing" in issued.summary
        check_destination(
            folder, inputs, shareable=shareable or safe, with_rows=incidents is not None
        )
        layers, summary = (
            _shareable(run, issued) if shareable and not safe else _as_issued(run, issued)
        )

        record = _record(summary) | {"warnings": warnings}
        if target is not None:
            check_crs(layers["cells"], target, warnings)
        if areas is not None:
            layers["areas"], record["areas"] = summed_to(
                areas, area_column, layers["cells"], summary, warnings
            )
        if incidents is not None:
            layers["incidents"] = incidents_in_hotspots(issued, incidents)
        if record["shareable"]:
            record |= {
                "sharing": formatting.sharing(summary),
                "warnings": shared_cautions(warnings),
            }

        files = Files(layers, summary, target, warnings)
        planned = [file for one in formats for file in files.of(one)]
        if incidents is not None:
            planned += files.of_layer("incidents", "csv")
        return write_files(folder, planned, record, inputs)


def _record(summary: formatting.Summary) -> formatting.Summary:
    """What export.json says of the forecast."""
    return {
        "kind": "export",
        "subject": formatting.subject(summary),
        **{key: summary[key] for key in ("data_end", "start", "end")},
        "unlocated_categories": summary.get("unlocated_categories", {}),
        "digest": hashlib.sha256(json.dumps(summary, sort_keys=True).encode()).hexdigest(),
        # A folder may call itself shareable without having had its cells pooled.
        "shareable": "sharing" in summary,
        "responsible_use": formatting.RESPONSIBLE_USE,
        "run_warnings": summary["warnings"],
    }


def _as_issued(run: PathLike | Forecast, issued: Issued) -> tuple[Layers, formatting.Summary]:
    if isinstance(run, Forecast):
        return layers_of(run), run.summary
    return read_layers(issued, folder_of(run) / GEOPACKAGE), issued.summary


def _shareable(run: PathLike | Forecast, issued: Issued) -> tuple[Layers, formatting.Summary]:
    if not isinstance(run, Forecast):
        if not os.access(folder_of(run) / MODEL_FILE, os.R_OK):
            neighbours = _as_issued(run, issued)[0].get("neighbours")
            layers, summary = shareable_layers(issued, neighbours)
            return {name: plain(table) for name, table in layers.items()}, summary
        run = _predicted_again(issued, run)
    return _as_issued(run.shareable(), issued)


def _predicted_again(issued: Issued, run: PathLike) -> Forecast:
    """A folder's forecast, from its model, which has the incidents and the draws."""
    # A new hotspot's id is its rank before pooling, so only those of earlier runs carry on.
    lasting = issued.hotspots[issued.hotspots["runs_flagged"] > 1]
    previous = replace(issued, hotspots=lasting) if len(lasting) else None
    settings, forecaster = issued.summary["settings"], Forecaster.load(folder_of(run))
    with catch_warnings(action="ignore", category=CrimetopicsWarning):
        return forecaster.predict(
            settings["horizon"], start=settings["start"], previous=previous, **issued.flagging({})
        )
