"""Five burglary patrol areas for each London borough in February 2025, and how they did."""

import crimetopics as ct
from studies import arguments, report

BUDGET = {"top": 5, "area_column": "NAME"}


def main() -> None:
    given = arguments(__doc__)
    incidents = ct.read_incidents(given.data / "crime/london_met_burglary.csv.gz", since="2019-04")
    budget = BUDGET | {"areas": given.data / "boundaries/London_Borough_Excluding_MHW.zip"}
    forecaster = ct.Forecaster("Burglary", threads=given.threads)

    forecast = forecaster.fit(incidents[incidents["time"] < "2025-02"]).predict(**budget)
    forecast.save(given.out / "february")
    review = ct.score(given.out / "february", incidents)
    review.save(given.out / "february-review")
    print(review.verdict)
    by_borough = review.hotspots.groupby("district")[["expected", "observed"]].sum()
    report(by_borough.sort_values("expected", ascending=False), given.out / "boroughs.csv", 1)

    backtest = forecaster.backtest(incidents, test_periods=6, **budget)
    backtest.save(given.out / "boroughs-backtest")
    print(backtest.verdict)
    rates = ["hit_rate", "scattered_hit_rate", "free_hit_rate"]
    report(backtest.layouts.groupby("model")[rates].mean(), given.out / "borough-layouts.csv")


if __name__ == "__main__":
    main()
