"""The NIJ's Real-Time Crime Forecasting Challenge in Portland, beside two prize-winning teams.

Forecasts start on 1 March 2017 from the data before it. Each of the teams' entries is met on its
own terms: square cells of its cell's area, and as many of them flagged as it flagged. Without the
file of the teams' scores, every contest is entered with the largest cells and the least area.
"""

from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd

import crimetopics as ct
from studies import arguments, report

START = pd.Timestamp("2017-03-01")
DAYS = {"1WK": 7, "2WK": 14, "1MO": 31, "2MO": 61, "3MO": 92}
# Each contest's category (None: all calls), and the file with its longer history, if there is one.
CONTESTS = {
    "ACFS": (None, None),
    "SC": ("STREET CRIMES", None),
    "Burg": ("BURGLARY", "burglary"),
    "TOA": ("MOTOR VEHICLE THEFT", "motor_vehicle_theft"),
}
METRES_A_FOOT, SQUARE_FEET_A_SQUARE_MILE = 0.3048, 5280**2


def read_calls(data: Path, contest: str) -> pd.DataFrame:
    def read(name: str) -> pd.DataFrame:
        return ct.read_incidents(data / "crime" / f"portland_nij_{name}.csv.gz", crs="EPSG:2913")

    calls, (category, longer) = read("all_calls_2016-08_2017-05"), CONTESTS[contest]
    if longer is None:
        return calls
    return pd.concat([calls[calls["category"] != category], read(longer).assign(category=category)])


def read_entries(data: Path) -> pd.DataFrame:
    if (path := data / "crime" / "nij_recomputed_scores.csv").exists():
        return pd.read_csv(path)
    contests = pd.MultiIndex.from_product([CONTESTS, DAYS], names=["category", "period"])
    rules = {"team": "none", "cell_sqft": 360_000, "hot_sqmi": 0.2583, "all_sqmi": 147.7}
    unknown = dict.fromkeys(("hits", "PAI", "PEI_star"), np.nan)
    return contests.to_frame(index=False).assign(**rules, **unknown)


def score(forecast: ct.Forecast, later: pd.DataFrame, entry: pd.Series) -> dict[str, float]:
    """Hits, PAI and PEI* of whole cells. An edge cell costs as much area as any other."""
    tested = later[later["time"] < START + pd.Timedelta(days=DAYS[entry["period"]])]
    points = gpd.GeoSeries.from_xy(tested["longitude"], tested["latitude"], crs=4326)
    cell = forecast.mesh.locate(points.to_crs(forecast.mesh.crs).get_coordinates())
    observed = np.bincount(cell[cell >= 0], minlength=len(forecast.mesh))
    flagged = round(entry["hot_sqmi"] * SQUARE_FEET_A_SQUARE_MILE / entry["cell_sqft"])
    scored = forecast.cells["expected"], observed, np.ones(len(observed)), flagged / len(observed)
    rate = ct.hit_rate(*scored, outside=int((cell < 0).sum()))
    pai = rate * entry["all_sqmi"] / entry["hot_sqmi"]
    return {"hits": rate * len(tested), "PAI": pai, "PEI_star": ct.pei(*scored)}


def main() -> None:
    given = arguments(__doc__)
    entries = read_entries(given.data)
    boundary = given.data / "boundaries" / "Portland_Police_Districts.zip"
    for (contest, square_feet), group in entries.groupby(["category", "cell_sqft"]):
        calls, category = read_calls(given.data, contest), CONTESTS[contest][0]
        earlier, later = calls[calls["time"] < START], calls[calls["time"] >= START]
        later = later if category is None else later[later["category"] == category]
        grid = {"cells": "grid", "cell_size": square_feet**0.5 * METRES_A_FOOT}
        for model in "blend", "counts":
            fitted = ct.Forecaster(
                category, model=model, period="day", threads=given.threads, **grid
            )
            fitted.fit(earlier, boundary=boundary)
            for index, entry in group.iterrows():
                forecast = fitted.predict(DAYS[entry["period"]], start=START)
                for measure, value in score(forecast, later, entry).items():
                    entries.loc[index, f"{model}_{measure}"] = value

    entries["result"] = np.sign(entries["blend_hits"].round(6) - entries["hits"])
    entries["result"] = entries["result"].map({1: "won", 0: "tied", -1: "lost"}).fillna("alone")
    report(entries.set_index(["team", "category", "period"]), given.out / "nij.csv", 2)
    by_team = entries.groupby(["category", "team"])
    scores = [f"{who}{what}" for what in ("PAI", "PEI_star") for who in ("", "blend_", "counts_")]
    tally = by_team["result"].value_counts().unstack(fill_value=0)
    hits = by_team[["hits", "blend_hits", "counts_hits"]].sum()
    report(tally.join(hits).join(by_team[scores].mean()), given.out / "nij-summary.csv", 2)


if __name__ == "__main__":
    main()
