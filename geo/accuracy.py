"""The default forecast, and each of its parts, against the best baseline of each of six cases.

The last 6 months are forecast one month ahead. The best baseline is picked in hindsight, for each
case and measure on its own.
"""

import pandas as pd

import crimetopics as ct
from geo.cases import CASES
from studies import arguments, report

COVERAGES = (0.01, 0.05, 0.1)
PARTS = {
    "topic model": {"model": "topics", "topics": 1, "built_in_covariates": False},
    "with covariates": {"model": "topics", "topics": 1},
    "blend": {},
}


def measures(backtest: ct.Backtest) -> pd.DataFrame:
    """Each model's pooled hit rates and log score."""
    pooled = backtest.pooled[backtest.pooled["coverage"].isin(COVERAGES)]
    rates = pooled.pivot(index="model", columns="coverage", values="hit_rate")
    return rates.rename(columns="{:.0%}".format).assign(
        log_score=pooled.groupby("model")["log_score"].first()
    )


def gains(scores: pd.DataFrame, rivals: list[str]) -> pd.DataFrame:
    """Per cent more incidents caught than the best of the rivals, and nats more log score."""
    best = scores.query("model in @rivals").groupby("case").max()
    ours = scores.query("model in @PARTS")
    gain = 100 * (ours.div(best, level="case") - 1)
    return gain.assign(log_score=ours["log_score"].sub(best["log_score"], level="case"))


def main() -> None:
    given, tables = arguments(__doc__), {}
    for case in CASES:
        incidents, rows = case.read(given.data), {}
        for part, settings in PARTS.items():
            forecaster = ct.Forecaster(case.category, threads=given.threads, **settings)
            backtest = forecaster.backtest(incidents, 6)
            table = measures(backtest).rename({forecaster.model: part})
            rows |= dict(table.iterrows())
        print(f"{case.name}: {backtest.verdict}", flush=True)
        tables[case.name] = pd.DataFrame(rows).T

    scores = pd.concat(tables, names=["case", "model"])
    report(scores, given.out / "accuracy.csv", 4)
    baselines = [name for name in scores.index.unique("model") if name not in PARTS]
    gain = gains(scores, baselines)
    report(gain, given.out / "accuracy-gains.csv")
    simple = gains(scores, [name for name in baselines if name != "self_exciting"])
    both = pd.concat({"all baselines": gain, "counts and kde": simple}, names=["against"])
    report(both.groupby(["against", "model"], sort=False).mean(), given.out / "accuracy-means.csv")


if __name__ == "__main__":
    main()
