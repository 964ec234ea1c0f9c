"""Export a finished forecast, as it was issued, to the formats that other programs read."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from crimetopics.errors import InputError, warn
from crimetopics.forecast import sharing
from crimetopics.forecast.issued import GEOPACKAGE, Issued, folder_of
from crimetopics.forecast.result import Forecast
from crimetopics.incidents.gathering import Input
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.parsing.coordinates import as_crs
from crimetopics.incidents.sources import PathLike
from crimetopics.report import wording
from crimetopics.report.gis.areas import summed_to
from crimetopics.report.gis.destination import write_files
from crimetopics.report.gis.formats import Files, chosen_formats
from crimetopics.report.gis.geopackage import read_layers
from crimetopics.report.gis.incidents import incidents_in_hotspots
from crimetopics.report.gis.layers import layers_of
from crimetopics.report.gis.projection import check_crs

_TELLING = {"hotspots", "changes", "districts"}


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
    `incidents`, as for `read_incidents`, adds the rows that lie in hotspots. `shareable` leaves out
    names and hides small counts.
    """
    target = None if crs is None else as_crs(crs).to_2d()
    formats = chosen_formats(format, target)
    if area_column is not None and areas is None:
        raise InputError("--area-column names a column of --areas. Give that file too.")
    issued = Issued.of(run)
    summary, warnings = issued.summary, list[str]()
    if incidents is not None and (shareable or summary["shareable"]):
        raise InputError(
            "single incidents are never shareable. Leave out --incidents, or export them apart, "
            "without --shareable and from a run that was made without it."
        )
    layers = (
        layers_of(run)
        if isinstance(run, Forecast)
        else read_layers(issued, folder_of(run) / GEOPACKAGE)
    )
    if shareable:
        layers |= {name: sharing.shareable_table(layers[name]) for name in _TELLING & set(layers)}
        summary = sharing.shareable_summary(summary)
        if caution := sharing.sharing_caution(summary):
            warn(caution, warnings)
    record = {
        "kind": "export",
        "subject": wording.subject(summary),
        **{key: summary[key] for key in ("data_end", "start", "end")},
        "digest": hashlib.sha256(json.dumps(summary, sort_keys=True).encode()).hexdigest(),
        "shareable": summary["shareable"],
        "responsible_use": wording.RESPONSIBLE_USE,
        "run_warnings": summary["warnings"],
        "warnings": warnings,
    }
    if target is not None:
        check_crs(layers["cells"], target, warnings)
    if areas is not None:
        layers["areas"], record["areas"] = summed_to(
            areas, area_column, layers["cells"], summary, warnings
        )
    if incidents is not None:
        layers["incidents"] = incidents_in_hotspots(issued, incidents)

    files = Files(layers, summary, target, warnings)
    planned = [file for one in formats for file in files.of(one)]
    if incidents is not None:
        planned += files.of_layer("incidents", "csv")
    inputs = [areas, *(incidents if isinstance(incidents, list | tuple) else [incidents])]
    return write_files(Path(out).expanduser(), planned, record, _paths(inputs))


def _paths(inputs: Iterable[object]) -> set[Path]:
    named = (one for one in inputs if isinstance(one, str | os.PathLike))
    return {Path(one).expanduser().resolve() for one in named}
