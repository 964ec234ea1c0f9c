"""The sampler's speed and mixing against the plain scalar sampler that the tests keep.

London burglary, K = 5, λ = 0.3, one chain. Run it on an otherwise idle machine.
"""

import pandas as pd

import crimetopics as ct
from crimetopics.sampling import MapModel, MapSampler, Workers
from geo.cases import LONDON_BURGLARY
from geo.timing import LEAST_ESS, QUICK, Problem, advance, in_turns, run_chain
from studies import arguments, report
from tests.scalar_sampler import ScalarSampler

SETTINGS = {"topics": 5, "lam": 0.3, "priors": ct.Priors()}
BURN_IN, ROUNDS = 10_000, 15
# Sweeps of a turn. The fast sampler's turn is a whole number of its cycles of moves.
SCALAR_TURN, FAST_TURN = 10, 192
SCALAR_DRAWS, FAST_DRAWS, STRIDE = 500, 4000, 10


def main() -> None:
    given = arguments(__doc__, quick=QUICK)
    shrink = 30 if given.quick else 1
    counts, adjacency, _, hotspots = Problem.of(LONDON_BURGLARY.read(given.data))
    fast = MapSampler(MapModel(counts, adjacency, **SETTINGS), seed=0)
    scalar = ScalarSampler(counts, adjacency, **SETTINGS)

    with Workers(2) as two:
        advance(fast, BURN_IN // shrink, two)
        # Both go on from one state, so both work on the same part of the posterior.
        scalar.beta, scalar.walk = fast.fields().astype(float, order="C"), fast.walk.copy()
        scalar.smoothness, scalar.steadiness = fast.smoothness, fast.steadiness
        scalar.sweep()
        turns = {
            "scalar": lambda: advance(scalar, SCALAR_TURN) / SCALAR_TURN,
            "one thread": lambda: advance(fast, FAST_TURN) / FAST_TURN,
            "two threads": lambda: advance(fast, FAST_TURN, two) / FAST_TURN,
        }
        times = in_turns(turns, 3 if given.quick else ROUNDS)
    ratios = times.rdiv(times["scalar"], axis=0)
    speed = {"ms a sweep": 1000 * times.median(), "times the scalar": ratios.median()}
    speed |= {"lowest round": ratios.min(), "highest round": ratios.max()}
    speed |= {"times one thread": times.rdiv(times["one thread"], axis=0).median()}
    report(pd.DataFrame(speed), given.out / "sweep-speed.csv", 2)

    table = pd.DataFrame()
    for name, sampler, draws in ("scalar", scalar, SCALAR_DRAWS), ("fast", fast, FAST_DRAWS):
        chain = run_chain(sampler, draws // shrink, STRIDE)
        table[f"{name}: ESS"] = found = chain.effective_samples(hotspots, SETTINGS["topics"])
        table[f"{name}: a second"] = found / chain.seconds
    table.loc["slowest of δ, τ and the share"] = table.drop("median q").min()
    table["ratio"] = table["fast: a second"] / table["scalar: a second"]
    table["which is"] = "an estimate"
    table.loc[table["scalar: ESS"] < LEAST_ESS, "which is"] = "a lower bound"
    table.loc[table["fast: ESS"] < LEAST_ESS, "which is"] = "unknown"
    report(table, given.out / "sweep-mixing.csv")


if __name__ == "__main__":
    main()
