"""Write the folder of an operation's impact."""

from pathlib import Path

from crimetopics.impact.result import Impact
from crimetopics.incidents.layers import LayerLike
from crimetopics.io.csv import write_csv
from crimetopics.report.folders import REPORT, ResultFolder
from crimetopics.report.gis.geopackage import write_layer
from crimetopics.report.gis.layers import plain, values_of
from crimetopics.report.html.impact import impact_page

_GEOPACKAGE = "impact.gpkg"
IMPACT = ResultFolder("impact", [REPORT, _GEOPACKAGE, "places.csv", "periods.csv", "checks.csv"])


def write_impact(
    impact: Impact, folder: Path, backdrop: LayerLike | None, title: str | None
) -> None:
    """Write the report, the layers `places` and `nearby`, and the tables."""
    summary = impact.summary
    read, settings = [file["name"] for file in summary["input_files"]], summary["settings"]
    layers = summary["study_area"]["boundary"], settings["places"], settings["controls"], backdrop
    with IMPACT.writing(folder, summary, read, *layers) as scratch:
        (scratch / REPORT).write_text(impact_page(impact, backdrop, title), "utf-8")
        for name, table in ("places", impact.places), ("nearby", impact.nearby):
            write_layer(plain(table), scratch / _GEOPACKAGE, name)
        write_csv(values_of(impact.places), scratch / "places.csv")
        write_csv(impact.periods, scratch / "periods.csv")
        write_csv(impact.checks, scratch / "checks.csv")
