"""`measure_impact` on real incidents, where nothing was done and where an effect is planted.

Each placebo draws a city, a category, a start, a length and a way to pick places. In a third of
them, 30% of the treated incidents are then removed, and next the same ones are moved into the ring.
"""

import warnings
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd

import crimetopics as ct
from geo.operations import CITIES, City, around, of_category, squares, struck, within
from studies import arguments, report

REDUCTION, RING, SEED = 0.3, 200, 2
# The squares' side and number, the months that they are picked from, and whether as the busiest.
PICKS = {
    "30 highest last quarter": (250, 30, 3, True),
    "10 highest last year, 500 m": (500, 10, 12, True),
    "40 highest last half year, 120 m": (120, 40, 6, True),
    "40 at random": (250, 40, 24, False),
    "one at random, 1.5 km": (1500, 1, 24, False),
}
# The two that have the pandemic's years come twice.
ROUND = (*CITIES, *CITIES[:2])
CHECKS = {
    "weighted displacement difference": "wdd",
    "synthetic control": "synthetic",
    "before and after": "naive",
}


def estimates(places: pd.DataFrame, rows: pd.DataFrame, **settings: object) -> dict[str, object]:
    """The figures of one run, under names such as treated_change and wdd_finding."""
    summary = ct.measure_impact(places, rows, ring=RING, **settings).summary
    found = {zone: summary[zone] for zone in ("treated", "nearby", "net")}
    for row in summary["checks"]:
        if row["method"] in CHECKS:
            found[CHECKS[row["method"]] + "_net" * (row["zone"] == "net")] = row
    keys = "observed", "expected", "change", "relative_change", "finding"
    return {f"{name}_{key}": one[key] for name, one in found.items() for key in keys}


def trials(number: int, city: City, pick: str, data: Path) -> Iterator[dict[str, object]]:
    """One placebo and, for a third of the numbers, its two planted effects."""
    rng = np.random.default_rng([SEED, number])
    category, start = rng.choice(city.categories), city.draw_start(rng)
    months = int(rng.choice([2, 3, 6]))
    rows = around(city.read(data), start, end := start + pd.DateOffset(months=months))
    side, count, memory, busiest = PICKS[pick]
    lately = rows["time"].between(start - pd.DateOffset(months=memory), start, "left")
    places = squares(rows[lately & of_category(rows, category)], side, count, rng, busiest=busiest)
    settings = {"category": category, "start": start, "until": end - pd.Timedelta(days=1)}
    about = {"number": number, "city": city.name, "pick": pick, "months": months, **settings}
    yield about | {"planted": "nothing"} | estimates(places, rows, **settings)
    if number // len(ROUND) % 3:
        return

    shape = places.union_all()
    taken = struck(rows, category, shape, start, REDUCTION, rng)
    hosts = rows[within(rows, shape.buffer(RING - 5) - shape.buffer(5))]
    moved, place = rows.copy(), ["longitude", "latitude"]
    moved.loc[taken, place] = hosts.sample(taken.sum(), replace=True, random_state=rng)[
        place
    ].values
    for name, changed in ("reduction", rows[~taken]), ("displacement", moved):
        yield about | {"planted": name} | estimates(places, changed, **settings)


def of_placebos(runs: pd.DataFrame) -> pd.Series:
    """How often each method's interval holds zero, and its mean effect."""
    figures = {"placebos": len(runs), "median incidents": runs["treated_observed"].median()}
    figures["treated pooled"] = runs["treated_change"].sum() / runs["treated_expected"].sum()
    for name in "treated", "nearby", "wdd", "synthetic", "naive":
        known = runs.dropna(subset=f"{name}_finding")
        figures[f"{name} holds 0"] = (~known[f"{name}_finding"].isin(["fall", "rise"])).mean()
        figures[f"{name} mean"] = known[f"{name}_relative_change"].astype(float).mean()
    return pd.Series(figures)


def of_planted(runs: pd.DataFrame) -> pd.Series:
    """The estimated changes as shares of the true number taken, and how often each is found."""
    taken = runs["taken"].sum() or np.nan
    return pd.Series(
        {
            "runs": len(runs),
            "mean effect": runs["treated_relative_change"].mean(),
            **{zone: runs[f"{zone}_change"].sum() / taken for zone in ("treated", "nearby", "net")},
            "fall found": (runs["treated_finding"] == "fall").mean(),
            "fall found by wdd": (runs["wdd_finding"] == "fall").mean(),
            "displacement found": (runs["nearby_finding"] == "rise").mean(),
            "net fall found": (runs["net_finding"] == "fall").mean(),
            "net fall found by wdd": (runs["wdd_net_finding"] == "fall").mean(),
        }
    )


def main() -> None:
    given = arguments(__doc__, placebos={"type": int, "default": 240, "help": "how many"})
    warnings.simplefilter("ignore", ct.CrimetopicsWarning)
    plan = islice(zip(cycle(ROUND), cycle(PICKS)), given.placebos)
    runs = pd.DataFrame(row for n, one in enumerate(plan) for row in trials(n, *one, given.data))
    runs.to_csv(given.out / "impact-runs.csv", index=False)

    placebos = runs[runs["planted"] == "nothing"]
    years = placebos["start"].dt.year
    groupings = {
        "all": years * 0,
        "pick": placebos["pick"],
        "year": years.where(years.isin([2020, 2021]), "other"),
        "city": placebos["city"],
    }
    tables = {name: placebos.groupby(by).apply(of_placebos) for name, by in groupings.items()}
    report(pd.concat(tables), given.out / "impact-placebos.csv")

    untouched = runs["number"].map(placebos.set_index("number")["treated_observed"])
    planted = runs.assign(taken=untouched - runs["treated_observed"], large=untouched >= 100)
    planted = planted[planted.groupby("number")["planted"].transform("size") > 1]
    tables = {
        "all": planted.groupby("planted").apply(of_planted),
        "100 incidents or more": planted[planted["large"]].groupby("planted").apply(of_planted),
    }
    report(pd.concat(tables), given.out / "impact-planted.csv")


if __name__ == "__main__":
    main()
