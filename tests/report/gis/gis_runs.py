import json

from crimetopics.report.gis.geopackage import write_geopackage

SCRIPT, FORMULA = "<script>alert(1)</script>", "=1+1"


def issue(forecast, folder):
    """Write the two files that an export needs, and no model."""
    write_geopackage(forecast, folder / "forecast.gpkg")
    (folder / "summary.json").write_text(json.dumps(forecast.summary))
    return folder
