"""Does a trial detect the reduction that its forecast said it would, four times in five?

Each trial's hotspots are chosen from real incidents before its start. Its lots are then drawn again
several times, and the stated reduction is planted in the treated arm of what really followed.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd

import crimetopics as ct
from geo.operations import CITIES, City, around, metres, struck
from studies import arguments, report

HOTSPOTS, DRAWS = 30, 4
# Weeks can be counted only where the incidents have full dates.
DATED = CITIES[2:]


def simulated(number: int, city: City, data: Path) -> Iterator[dict[str, object]]:
    """One trial, with and without its stated reduction."""
    rng = np.random.default_rng(number)
    category, start = rng.choice(city.categories), city.draw_start(rng)
    weeks = (13, 26)[number // len(DATED) % 2]
    rows = around(city.read(data), start, end := start + pd.Timedelta(weeks=weeks))
    forecaster = ct.Forecaster(category, model="kde", random_state=number)
    trial = forecaster.fit(rows[rows["time"] < start]).predict(
        start=start, top=HOTSPOTS, control_share=0.5
    )
    (stated,) = (row for row in trial.summary["trial"]["detectable"] if row["weeks"] == weeks)
    for draw in range(DRAWS if stated["reduction"] else 0):
        hotspots = trial.hotspots()
        hotspots["arm"] = hotspots.groupby("pair")["arm"].transform(rng.permutation)
        treated = hotspots[hotspots["arm"] == "treated"].to_crs(metres(rows)).union_all()
        for reduction in [stated["reduction"]] + [0] * (draw % 2):
            found = ct.measure_impact(
                replace(trial, issued_hotspots=hotspots),
                rows[~struck(rows, category, treated, start, reduction, rng)],
                until=end - pd.Timedelta(days=1),
            ).summary["treated"]
            yield {
                "city": city.name,
                "weeks": weeks,
                "planted": reduction > 0,
                "reduction": reduction,
                "estimate": -found["relative_change"],
                "fall found": found["finding"] == "fall",
                "rise found": found["finding"] == "rise",
            }


def main() -> None:
    given = arguments(__doc__, trials={"type": int, "default": 24, "help": "how many"})
    warnings.simplefilter("ignore", ct.CrimetopicsWarning)
    plan = enumerate(islice(cycle(DATED), given.trials))
    runs = pd.DataFrame(row for one in plan for row in simulated(*one, given.data))
    tables = {}
    for name in "all", "weeks", "city":
        groups = runs.assign(all="").groupby(["planted", name])
        means = groups[["reduction", "estimate", "fall found", "rise found"]].mean()
        tables[name] = means.assign(runs=groups.size())
    report(pd.concat(tables), given.out / "impact-trials.csv")


if __name__ == "__main__":
    main()
