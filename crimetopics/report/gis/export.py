"""Export a finished forecast, as it was issued, to the formats that other programs read."""

import hashlib
import json
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from crimetopics.errors import InputError
from crimetopics.forecast.result import Forecast
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.parsing.coordinates import as_crs
from crimetopics.incidents.sources import PathLike
from crimetopics.report import wording
from crimetopics.report.gis.areas import summed_to
from crimetopics.report.gis.destination import write_files
from crimetopics.report.gis.fields import RESPONSIBLE_USE
from crimetopics.report.gis.formats import Files, chosen_formats
from crimetopics.report.gis.geopackage import read_layers
from crimetopics.report.gis.layers import Layers, layers_of
from crimetopics.report.gis.projection import check_crs


def export(
    run: PathLike | Forecast,
    out: PathLike,
    format: str | Sequence[str] = "gpkg",
    *,
    crs: object = None,
    areas: LayerLike | None = None,
    area_column: str | None = None,
) -> list[Path]:
    """Write a forecast's layers in the folder `out`, all of them or none, and give their paths.

    `run` is a forecast or its folder. Nothing is fitted again. `format` is one or several of gpkg,
    geojson, shapefile, parquet, kml, csv and weights. `crs` is by default the run's own, or WGS 84
    for GeoJSON and KML, which allow no other, and for CSV.

    `areas` adds a layer of sums over your own polygons, merged by `area_column` if it is given.
    """
    target = None if crs is None else as_crs(crs).to_2d()
    formats = chosen_formats(format, target)
    if area_column is not None and areas is None:
        raise InputError("--area-column names a column of --areas. Give that file too.")
    layers, summary = _opened(run)
    warnings: list[str] = []
    record = {
        "kind": "export",
        "subject": wording.subject(summary),
        **{key: summary[key] for key in ("data_end", "start", "end")},
        "digest": hashlib.sha256(json.dumps(summary, sort_keys=True).encode()).hexdigest(),
        "shareable": bool(summary.get("shareable")),
        "responsible_use": RESPONSIBLE_USE,
        "run_warnings": summary["warnings"],
        "warnings": warnings,
    }
    if target is not None:
        check_crs(layers["cells"], target, warnings)
    if areas is not None:
        layers["areas"], record["areas"] = summed_to(
            areas, area_column, layers["cells"], summary, warnings
        )

    files = Files(layers, summary, target, warnings)
    planned = [file for one in formats for file in files.of(one)]
    return write_files(Path(out).expanduser(), planned, record, _paths([areas]))


def _opened(run: PathLike | Forecast) -> tuple[Layers, wording.Summary]:
    if isinstance(run, Forecast):
        return layers_of(run), run.summary
    folder = Path(run).expanduser()
    return read_layers(folder / "forecast.gpkg"), json.loads((folder / "summary.json").read_text())


def _paths(inputs: Iterable[object]) -> set[Path]:
    named = (one for one in inputs if isinstance(one, str | os.PathLike))
    return {Path(one).expanduser().resolve() for one in named}
