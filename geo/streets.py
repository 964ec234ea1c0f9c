"""Forecasts on street segments against the mesh, a finer mesh and the baselines, at equal length.

The last 12 months of six cases are forecast one month ahead, with the default settings. The best
baseline is picked in hindsight, for each case and length on its own.
"""

from pathlib import Path

import pandas as pd

import crimetopics as ct
from geo.cases import MINNEAPOLIS, ST_LOUIS, City
from studies import arguments, report

MONTHS, COVERAGES, FINE = 12, [0.02, 0.05], 50
# So many routes have about 2% of either city's streets.
ROUTES = 40


def backtest(city: City, incidents: pd.DataFrame, crime: str, data: Path, threads) -> ct.Backtest:
    """The streets' backtest. Its own `cutoff` is that of the mesh that it is set against."""
    category = city.categories[crime]
    mesh = ct.Forecaster(category, threads=threads).backtest(incidents, MONTHS)
    streets = ct.Forecaster(category, cells=city.streets(data), cutoff=FINE, threads=threads)
    against = {"mesh": mesh, "fine mesh": "mesh"}
    return streets.backtest(incidents, MONTHS, top=ROUTES, against=against)


def caught(result: ct.Backtest) -> pd.DataFrame:
    """The share of the incidents that each forecast caught in each share of the length."""
    own = result.pooled.pivot(index="coverage", columns="model", values="hit_rate")
    meshes = result.against.pivot(index="coverage", columns="baseline", values="baseline_score")
    best = own.drop(columns="blend").max(axis="columns")
    table = meshes.assign(**{"kde": own["kde"], "best baseline": best, "streets": own["blend"]})
    return table.loc[COVERAGES]


def main() -> None:
    given, hits, routes, intervals = arguments(__doc__), {}, {}, {}
    for city in ST_LOUIS, MINNEAPOLIS:
        incidents = city.read(given.data)
        for crime in city.categories:
            case = city.name, crime
            result = backtest(city, incidents, crime, given.data, given.threads)
            hits[case], layouts = caught(result), result.layouts.query("model == 'blend'")
            routes[case] = layouts[["coverage", "hit_rate", "free_hit_rate"]].mean()
            intervals[case] = result.against[result.against["coverage"].isin(COVERAGES)]
            tested = result.summary["test_periods"]
            print(f"{case}, {tested[0]} to {tested[-1]}: {result.verdict}", flush=True)
            print(hits[case].round(4), routes[case].round(4).to_dict(), sep="\n", flush=True)

    scores = pd.concat(hits, names=["city", "crime"])
    report(100 * scores, given.out / "streets.csv", 1)
    report(pd.concat(intervals), given.out / "streets-intervals.csv")
    gains = 100 * (scores.drop(columns="streets").rdiv(scores["streets"], axis="index") - 1)
    report(gains.groupby(["city", "coverage"]).mean(), given.out / "streets-gains.csv", 1)
    cost = pd.DataFrame(routes).T.eval("cost = 1 - hit_rate / free_hit_rate")
    report(100 * cost, given.out / "streets-routes.csv", 1)


if __name__ == "__main__":
    main()
