"""The command that exports a finished run."""

import json
from pathlib import Path
from typing import Annotated

import typer

from crimetopics.cli import options, printout
from crimetopics.progress import track

Run = Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a forecast.")]
Formats = Annotated[
    list[str] | None,
    typer.Option(
        "--format",
        metavar="FORMAT",
        help="gpkg, geojson, shapefile, parquet, kml, csv or weights. Repeat it. Default: gpkg.",
    ),
]
Crs = Annotated[
    str | None,
    typer.Option(metavar="CODE", help="As EPSG:27700. GeoJSON and KML are always in WGS 84."),
]
Areas = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also sum the forecast to these polygons.")
]
AreaColumn = Annotated[
    str | None, typer.Option(metavar="NAME", help="Merge the polygons that share a value of this.")
]
Incidents = Annotated[
    list[str] | None,
    typer.Option(metavar="INPUT", help="Also write its rows that lie in hotspots. Repeat it."),
]
Shareable = Annotated[
    bool, typer.Option("--shareable", help="Give away no place and no small count.")
]


def export(
    run: Run,
    out: options.Out,
    formats: Formats = None,
    crs: Crs = None,
    areas: Areas = None,
    area_column: AreaColumn = None,
    incidents: Incidents = None,
    shareable: Shareable = False,
) -> None:
    """Write a forecast for a GIS, a phone or a spreadsheet, without fitting again."""
    from crimetopics.report.gis.export import export

    with track("Writing", show=True):
        *paths, record = export(
            run,
            out,
            formats or "gpkg",
            crs=crs,
            areas=areas,
            area_column=area_column,
            incidents=incidents or None,
            shareable=shareable,
        )
    if areas:
        account = json.loads(record.read_text("utf-8"))["areas"]
        print(
            "Of {total:,.1f} incidents expected, {outside:,.1f} lie outside the areas, and "
            "{counted_again:,.1f} are counted again where they overlap.".format(**account)
        )
    print(printout.written(record.parent, [path.name for path in (*paths, record)]))
