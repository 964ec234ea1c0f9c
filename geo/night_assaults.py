"""Ten patrol areas for next week's night-time aggravated assaults in Chicago, and a backtest."""

import crimetopics as ct
from studies import arguments, report

SHOWN = ["area_m2", "expected", "lower_90", "upper_90", "recent", "year_ago", "busiest_share"]


def main() -> None:
    given = arguments(__doc__)
    incidents = ct.read_incidents(
        given.data / "crime/chicago_aggravated_assault.csv.gz",
        boundary=given.data / "boundaries/chicago_police_districts.kml",
        since="2016",
        until="2019-12-22",
    )
    forecaster = ct.Forecaster(period="week", hours="22-04", threads=given.threads)

    forecast = forecaster.fit(incidents).predict(top=10)
    forecast.save(given.out / "nights")
    print(forecast, forecast.summary["total"], forecast.summary["hotspots"], sep="\n")
    report(forecast.hotspots().set_index("rank")[SHOWN], given.out / "nights.csv", 2)
    by_hour = forecast.profiles.hours.sum().unstack("hour")
    report(by_hour.loc[:, by_hour.any()], given.out / "nights-by-hour.csv")

    backtest = forecaster.backtest(incidents, test_periods=13, top=10)
    backtest.save(given.out / "nights-backtest")
    print(backtest.verdict)


if __name__ == "__main__":
    main()
