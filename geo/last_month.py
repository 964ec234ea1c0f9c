"""Each model, with its defaults, against all past counts on the last month of two files."""

import pandas as pd

import crimetopics as ct
from geo.cases import CASES, LONDON_BURGLARY
from studies import arguments, report


def main() -> None:
    given, rows = arguments(__doc__), {}
    for case in LONDON_BURGLARY, CASES[0]:
        incidents = case.read(given.data)
        for model in "paper", "topics", "blend":
            settings = {"model": model, "threads": given.threads}
            scores = ct.backtest(incidents, case.category, test_periods=1, **settings)
            caught = scores.query("coverage == 0.05").set_index("model")["hit_rate"]
            rows[case.name, model] = (
                caught[model],
                caught["counts"],
                caught[model] / caught["counts"],
            )
    table = pd.DataFrame(rows, ["caught in 5%", "by all past counts", "ratio"]).T
    report(table, given.out / "last-month.csv")


if __name__ == "__main__":
    main()
