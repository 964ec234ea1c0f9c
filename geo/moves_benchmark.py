"""What each move is worth: effective samples a second with all moves, with none, and without each.

The chains of a case go on from one state. Beside what a forecast diagnoses, it follows the last θ:
how far the first topic's proportion in the last period lies from its mean. Run it on an
otherwise idle machine.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import crimetopics as ct
from crimetopics.sampling import MapSampler
from crimetopics.sampling.spatial.model import Moves
from geo.cases import MERSEYSIDE_BURGLARY
from geo.timing import LEAST_ESS, QUICK, Problem, advance, run_chain
from studies import arguments, report

BURN_IN, DRAWS = 3000, 4000
OF_MAPS = {
    "no reflections": {"slice_maps": 1},
    "no rescaling of the maps": {"rescale_maps": 0},
    "no shift of the trend": {"shift_trend": 0},
}
OF_WALK = {"no bridges": {"bridge_walk": 0}, "no rescaling of the walk": {"rescale_walk": 0}}


def follow(sampler: MapSampler, problem: Problem, draws: int, stride: int) -> dict[str, float]:
    walks, topics = [], sampler.model.topics
    chain = run_chain(sampler, draws, stride, lambda now: walks.append(now.proportions()[:, 0]))
    found, sweeps = chain.effective_samples(problem.hotspots, topics), draws * stride
    if topics > 1:
        found["last θ"] = array_stats.ess(np.array([[walk[-1] - walk.mean() for walk in walks]]))
    slowest = found.drop("median q").min()
    return {
        "ms a sweep": 1000 * chain.seconds / sweeps,
        **(sweeps / found).add_prefix("sweeps for one: "),
        "slowest, a second": slowest / chain.seconds,
        "only a bound": slowest < LEAST_ESS,
    }


def compare(problem: Problem, topics: int, stride: int, changes: dict, shrink: int) -> pd.DataFrame:
    model = problem.model(topics)
    advance(first := MapSampler(model, seed=0), BURN_IN // shrink)
    choices = {
        "all moves": model.moves,
        "none": Moves(redraw_levels=model.moves.redraw_levels, draw_effects=1),
    }
    for name, change in changes.items():
        choices[name] = replace(model.moves, **change)

    rows = {}
    for name, model.moves in choices.items():
        sampler = MapSampler(model, seed=1, start=first.state())
        rows[name] = follow(sampler, problem, DRAWS // shrink, stride)
    table = pd.DataFrame.from_dict(rows, orient="index")
    rates = table["slowest, a second"]
    return table.assign(**{"times none": rates / rates["none"]})


def main() -> None:
    given = arguments(__doc__, quick=QUICK)
    shrink = 30 if given.quick else 1
    monthly = Problem.of(MERSEYSIDE_BURGLARY.read(given.data), MERSEYSIDE_BURGLARY.category)
    portland = given.data / "crime" / "portland_nij_burglary.csv.gz"
    daily = Problem.of(ct.read_incidents(portland, crs=2913, since="2016-06"), period="day")
    tables = {
        "Merseyside burglary, K = 1": compare(monthly, 1, 3, OF_MAPS, shrink),
        "Portland burglary by day, K = 1": compare(daily, 1, 9, OF_MAPS, shrink),
        "Merseyside burglary, K = 5": compare(monthly, 5, 5, OF_MAPS, shrink),
        "Portland burglary by day, K = 5": compare(daily, 5, 3, OF_WALK, shrink),
    }
    report(pd.concat(tables), given.out / "moves.csv", 2)


if __name__ == "__main__":
    main()
