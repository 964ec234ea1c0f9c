"""The sampler's speed and mixing against the plain scalar sampler that the tests keep.

London burglary, K = 5, λ = 0.3. Run it on an otherwise idle machine.
"""

import time

import numpy as np
import pandas as pd

import crimetopics as ct
from crimetopics.sampling import MapModel, MapSampler, Workers
from geo.cases import LONDON_BURGLARY
from geo.timing import LEAST_ESS, QUICK, Chain, Problem, advance, in_turns, run_chain
from studies import arguments, report
from tests.scalar_sampler import ScalarSampler

SETTINGS = {"topics": 5, "lam": 0.3, "priors": ct.Priors()}
BURN_IN, ROUNDS = 10_000, 31
# Sweeps of a turn. The fast sampler's turn is a whole number of its cycles of moves.
SCALAR_TURN, FAST_TURN = 10, 192
DRAWS, STRIDE, STRETCHES = 500, 10, 8


def speed(scalar: ScalarSampler, fast: MapSampler, rounds: int) -> pd.DataFrame:
    """A forecast gives each chain a thread, and shares out a chain only if threads are left."""
    pair = [MapSampler(fast.model, seed=1, chain=n, start=fast.state()) for n in range(2)]
    with Workers(2) as two:

        def side_by_side() -> float:
            start = time.perf_counter()
            two.map(lambda chain: advance(chain, FAST_TURN), pair)
            return (time.perf_counter() - start) / (2 * FAST_TURN)

        turns = {
            "scalar": lambda: advance(scalar, SCALAR_TURN) / SCALAR_TURN,
            "one thread": lambda: advance(fast, FAST_TURN) / FAST_TURN,
            "two threads, one chain": lambda: advance(fast, FAST_TURN, two) / FAST_TURN,
            "two threads, two chains": side_by_side,
        }
        times = in_turns(turns, rounds)
    ratios = times.rdiv(times["scalar"], axis=0)
    return pd.DataFrame(
        {
            "ms a sweep": 1000 * times.median(),
            "times the scalar": ratios.median(),
            "lowest round": ratios.min(),
            "highest round": ratios.max(),
            "times one thread": times.rdiv(times["one thread"], axis=0).median(),
        }
    )


def mixing(scalar: Chain, stretches: list[Chain], hotspots: np.ndarray) -> pd.DataFrame:
    """A run cannot see drift that is slower than itself, so the ratio is of equally long runs."""
    topics, table = SETTINGS["topics"], pd.DataFrame()
    for name, chains in ("scalar", [scalar]), ("fast", stretches):
        found = pd.DataFrame(chain.effective_samples(hotspots, topics) for chain in chains)
        found["slowest of δ, τ and the share"] = found.drop(columns="median q").min(axis=1)
        table[f"{name}: ESS"] = found.median()
        table[f"{name}: a second"] = found.div([one.seconds for one in chains], axis=0).median()
    table["ratio"] = table["fast: a second"] / table["scalar: a second"]
    table["too few to trust"] = table[["scalar: ESS", "fast: ESS"]].min(axis=1) < LEAST_ESS
    table["fast: ESS of all stretches"] = Chain.joined(stretches).effective_samples(
        hotspots, topics
    )
    return table


def main() -> None:
    given = arguments(__doc__, quick=QUICK)
    shrink = 30 if given.quick else 1
    counts, adjacency, _, hotspots = Problem.of(LONDON_BURGLARY.read(given.data))
    fast = MapSampler(MapModel(counts, adjacency, **SETTINGS), seed=0)
    advance(fast, BURN_IN // shrink)

    # Both go on from one state, so both work on the same part of the posterior.
    scalar = ScalarSampler(counts, adjacency, **SETTINGS)
    scalar.beta, scalar.walk = fast.fields().astype(float, order="C"), fast.walk.copy()
    scalar.smoothness, scalar.steadiness = fast.smoothness, fast.steadiness
    scalar.sweep()
    report(speed(scalar, fast, 3 if given.quick else ROUNDS), given.out / "sweep-speed.csv", 2)

    slow, *stretches = (
        run_chain(one, DRAWS // shrink, STRIDE) for one in [scalar] + [fast] * STRETCHES
    )
    report(mixing(slow, stretches, hotspots), given.out / "sweep-mixing.csv")


if __name__ == "__main__":
    main()
