"""Write the folder of alerts."""

from pathlib import Path

from crimetopics.alerts.result import Alerts
from crimetopics.alerts.search import Search
from crimetopics.alerts.tracking import GEOPACKAGE
from crimetopics.incidents.layers import LayerLike
from crimetopics.io.csv import write_csv
from crimetopics.report.folders import REPORT, ResultFolder
from crimetopics.report.gis.geopackage import write_layer
from crimetopics.report.html.alerts import alerts_page

_TABLES = ("near_repeats.csv", "districts.csv")
# A shareable run has none of these.
PRIVATE_TABLES = ("incidents.csv", "repeat_places.csv", "concentration.csv")
ALERTS = ResultFolder("alerts", [REPORT, GEOPACKAGE, *_TABLES], PRIVATE_TABLES)


def write_alerts(
    found: Alerts, search: Search, folder: Path, backdrop: LayerLike | None, title: str | None
) -> None:
    """Write the files that apply. Those that show single incidents are their owner's alone."""
    summary, shareable = found.summary, found.summary["shareable"]
    read = [file["name"] for file in search.coverage.placed.rows.provenance.files]
    layers = summary["study_area"]["boundary"], summary["settings"]["areas"], backdrop
    private = () if shareable else (REPORT, GEOPACKAGE, *PRIVATE_TABLES)
    with ALERTS.writing(folder, summary, read, *layers, private=private) as scratch:
        page = alerts_page(found, search.finder, backdrop, title)
        (scratch / REPORT).write_text(page, "utf-8")
        shapes = {"alerts": found.alerts} | (
            {} if shareable else {"near_repeat_zones": found.zones}
        )
        for name, layer in shapes.items():
            write_layer(layer, scratch / GEOPACKAGE, name)
        for name in _TABLES if shareable else (*_TABLES, *PRIVATE_TABLES):
            write_csv(getattr(found, Path(name).stem), scratch / name)
