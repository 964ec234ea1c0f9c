"""Run the main paths of both modes on the installed package, in a scratch folder.

It needs none of the test extras, so it shows that the declared dependencies are enough.
"""

import contextlib
import io
import platform
import shlex
import sys
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

import crimetopics as ct
from crimetopics.cli import main

QUICK = "--category Burglary --cells hex --cell-size 400"
# Each command, and a file that it must write.
COMMANDS = {
    "--help": None,
    "forecast --help": None,
    "text fit --help": None,
    "demo --out '!demo'": "!demo/draws.nc",
    "inspect utc.xlsx": None,
    "inspect points.gpkg --json": None,
    f"forecast city.parquet {QUICK} --until {{until}} --covariate pubs.csv --top 3 "
    "--areas 'areas.gpkg#halves' --out first": "first/briefing.html",
    "score first --incidents city.parquet --out review": "review/report.html",
    "update first city.parquet --out second": "second/model.crimetopics",
    "export second --format gpkg --format geojson --format shapefile --format parquet "
    "--format kml --format csv --out layers": "layers/hotspots.kml",
    f"forecast city.parquet {QUICK} --model counts --shareable --out shared": "shared/report.html",
    f"backtest city.parquet {QUICK} --test-periods 2 --samples 50 --out past": "past/report.html",
    "export '!demo' --format gpx --out phone": "phone/hotspots.gpx",
    "forecast city.parquet --cells city/simulated-streets.geojson --model kde --top 10 "
    "--patrol-hours 40 --control-share 0.5 --until {until} --out trial": "trial/schedule.csv",
    "impact trial --incidents city.parquet --out impact": "impact/report.html",
    "alerts city.parquet --out alerts": "alerts/alerts.gpkg",
    "topics city.parquet --topics 2 --out patterns": "patterns/topics.gpkg",
    "batch jobs.toml --workers 2 --out jobs": "jobs/city-burglary/forecast.gpkg",
    "text fit notes.csv --topics 3 --lambda 0.1 --out topics": "topics/report.html",
    "text infer topics notes.csv --out new": "new/documents.csv",
    "text evaluate notes.csv --topics 3 --label-column theme --samples 20 --out scores": (
        "scores/report.html"
    ),
}
JOBS = """
[[job]]
input = "city.parquet"
model = "counts"
each-category = ["Burglary", "Vehicle crime"]
"""
THEMES = {
    "Fahrrad": "das fahrrad schloss wurde am bahnhof gestohlen und der sattel",
    "Kneipe": "die schlägerei vor der kneipe mit flasche und türsteher",
    "Wohnung": "in die wohnung wurde durch das fenster eingebrochen und schmuck",
}


def write_inputs() -> str:
    """Write the commands' files, and give the last month but one of the incidents."""
    path, boundary = ct.simulate_city(Path("city"))
    city = ct.read_incidents(path, keep_columns=False)
    city["category"] = city["category"].str.removesuffix(" (simulated)")
    city.to_parquet("city.parquet")
    some = city.sample(200, random_state=0)
    some[["longitude", "latitude"]].to_csv("pubs.csv", index=False)
    some.assign(time=some["time"].dt.strftime("%Y-%m-%dT21:30:00Z")).to_excel("utc.xlsx")
    points = gpd.points_from_xy(some["longitude"], some["latitude"], crs=4326)
    gpd.GeoDataFrame(some[["time"]], geometry=points).to_file("points.gpkg")

    outline = gpd.read_file(boundary).to_crs(4326).dissolve().geometry
    west, south, east, north = outline.total_bounds
    middle = (west + east) / 2
    halves = [outline.clip_by_rect(a, south, b, north) for a, b in ((west, middle), (middle, east))]
    outline.to_file("areas.gpkg", layer="whole")
    pd.concat(halves, ignore_index=True).to_file("areas.gpkg", layer="halves")
    Path("jobs.toml").write_text(JOBS, "utf-8")

    rng, themes = np.random.default_rng(0), list(THEMES) * 40
    texts = [" ".join(rng.choice(THEMES[theme].split(), 30)) for theme in themes]
    pd.DataFrame({"text": texts, "theme": themes}).to_csv("notes.csv", index=False)
    return str(city["time"].max().to_period("M") - 1)


def run(command: str, result: str | None, expected: int = 0) -> None:
    """Run one command, and stop with all that it printed if it fails."""
    print("crimetopics", command, flush=True)
    sys.argv[1:], said, code = shlex.split(command), io.StringIO(), None
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        try:
            main()
        except SystemExit as stop:
            code = stop.code
    if (code or 0) != expected or (result and not Path(result).is_file()):
        sys.exit(f"{said.getvalue()}\nIt exited with {code}, and was to write {result}.")


if __name__ == "__main__":
    print(f"Python {platform.python_version()}, numpy {np.__version__}, pandas {pd.__version__}")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        # Some pairs of typer and click let a required argument go missing.
        run("text fit", None, expected=2)
        until = write_inputs()
        for command, result in COMMANDS.items():
            run(command.format(until=until), result)
