"""What a patrol schedule catches in St. Louis and Chicago, beside plainer plans for its hours."""

import pandas as pd

import crimetopics as ct
from geo.cases import ST_LOUIS
from studies import arguments, report

CITIES = {
    "St. Louis": (ST_LOUIS.file, {"crs": ST_LOUIS.crs}),
    "Chicago": ("chicago_aggravated_assault", {}),
}


def main() -> None:
    given = arguments(
        __doc__,
        top={"type": int, "default": 20, "help": "patrol areas"},
        hours={"type": int, "default": 200, "help": "patrol hours a week"},
    )
    tables = {}
    for city, (file, reading) in CITIES.items():
        path = given.data / "crime" / f"{file}.csv.gz"
        incidents = ct.read_incidents(path, since="2015", keep_columns=False, **reading)
        backtest = ct.Forecaster(threads=given.threads).backtest(
            incidents, 12, top=given.top, patrol_hours=given.hours
        )
        print(city, *backtest.summary["test_periods"])
        plans = pd.DataFrame(backtest.summary["schedule"]).set_index("plan")
        gains = plans[["difference", "lower_95", "upper_95"]].div(plans["hits"], axis="index")
        tables[city] = plans[["hits"]].join(gains.rename(columns={"difference": "gain"}))
    report(pd.concat(tables, names=["city"]), given.out / "schedules.csv")


if __name__ == "__main__":
    main()
