"""Whether crime topics would improve the default forecast of a shift or of a rare category.

The topics of all categories give a map of the chosen ones in the chosen hours. It is mixed into
the forecasts of 2019 with the weight that did best in 2018. No map has seen its own year.
"""

import numpy as np
import pandas as pd

import crimetopics as ct
from geo.cases import ST_LOUIS
from studies import arguments, report

# Each has its categories, and the first and last hour of its shift.
CASES = {
    "Robbery, nights": ("ROBBERY", (22, 3)),
    "Aggravated assault, nights": ("AGG.ASSAULT", (22, 3)),
    "Burglary, daytime": ("BURGLARY", (9, 16)),
    "Arson": ("ARSON", None),
    "Homicide": ("HOMICIDE", None),
}
WEIGHTS = np.linspace(0, 0.6, 13)
QUICK = {"chains": 2, "burn_in": 60, "samples": 60}


def topic_map(topics: ct.CrimeTopics, prefix: str, shift: tuple[int, int] | None) -> np.ndarray:
    """Each cell's share of these categories in this shift."""
    categories, hours = topics.categories_, topics.hours_
    first, last = shift or (0, 23)
    weights = topics.topics_.set_index("topic")["share"]
    for table, chosen in (
        (categories, categories["category"].str.startswith(prefix)),
        (hours, (hours["hour"] - first) % 24 <= (last - first) % 24),
    ):
        weights = weights * table[chosen].groupby("topic")["probability"].sum()
    return topics.cells_.filter(regex=r"^topic_\d").to_numpy() @ weights.to_numpy() / weights.sum()


def main() -> None:
    given, rows = arguments(__doc__), {}
    incidents = ST_LOUIS.read(given.data, since="2015")
    for name, (prefix, shift) in CASES.items():
        hours = shift and f"{shift[0]}-{shift[1] + 1}"
        forecaster = ct.Forecaster(f"{prefix}*", hours=hours, threads=given.threads, **QUICK)
        backtest, scores = forecaster.backtest(incidents, 24, horizon=6), []
        sizes = backtest.mesh.to_frame()["area_m2"].to_numpy()
        for year in "2018", "2019":
            topics = ct.CrimeTopics(topics=12, cells=backtest.mesh, threads=given.threads, **QUICK)
            offered = topic_map(topics.fit(incidents[incidents["time"] < year]), prefix, shift)
            for period, observed in backtest.observed.filter(like=year).items():
                blend = backtest.expected["blend", period].to_numpy()
                for weight in WEIGHTS:
                    mixed = (1 - weight) * blend / blend.sum() + weight * offered
                    densest = np.argsort(-mixed / sizes)
                    hits = observed[densest[sizes[densest].cumsum() <= 0.05 * sizes.sum()]].sum()
                    scores.append((year, weight, observed.sum(), observed @ np.log(mixed), hits))
        table = pd.DataFrame(scores, columns=["year", "weight", "incidents", "log", "hits"])
        sums = table.groupby(["year", "weight"]).sum()
        best = sums.loc["2018", "log"].idxmax()
        without, mixed = sums.loc["2019", 0], sums.loc["2019", best]
        rows[name] = {
            "incidents": without["incidents"],
            "weight": best,
            "nats": (mixed["log"] - without["log"]) / without["incidents"],
            "hits_at_5%": without["hits"],
            "with_topics": mixed["hits"],
        }
    report(pd.DataFrame(rows).T, given.out / "topics-in-blend.csv")


if __name__ == "__main__":
    main()
