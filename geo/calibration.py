"""How often the default forecast's 90% intervals hold, over the last 12 months of six cases."""

import matplotlib.pyplot as plt
import pandas as pd

import crimetopics as ct
from geo.cases import CASES
from studies import arguments, report


def main() -> None:
    given, tables = arguments(__doc__), {}
    figure, ax = plt.subplots(figsize=(6.5, 6), layout="constrained")
    for case, marker in zip(CASES, "osD^vP", strict=True):
        forecaster = ct.Forecaster(case.category, threads=given.threads)
        backtest = forecaster.backtest(case.read(given.data), 12)
        print(f"{case.name}: {backtest.verdict}", flush=True)
        tables[case.name] = backtest.intervals
        bins = backtest.calibration.query("cells * expected >= 20")
        ax.plot(bins["expected"], bins["observed"], marker, ms=5, mfc="none", label=case.name)

    ax.axline((0.5, 0.5), (1, 1), color="grey", lw=0.8)
    ax.set(xscale="log", yscale="log", xlabel="Expected in a cell", ylabel="Observed, on average")
    ax.set_title("Cells in bins of expected count, over 12 months")
    ax.legend(frameon=False)
    figure.savefig(given.out / "calibration.png", dpi=110)

    rows = pd.concat(tables, names=["case", None])
    for keys, name in (["case"], "calibration-by-case.csv"), ([], "calibration.csv"):
        means = rows.groupby([*keys, "quantity", "model"])[["held", "interval_score"]].mean()
        report(means, given.out / name)


if __name__ == "__main__":
    main()
