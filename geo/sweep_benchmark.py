"""The sampler's speed and mixing against the plain scalar sampler that the tests keep.

London burglary, K = 5, λ = 0.3, one chain. Run it on an otherwise idle machine.
"""

import time

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

import crimetopics as ct
from crimetopics.sampling import MapModel, MapSampler, Workers
from geo.cases import LONDON_BURGLARY
from studies import arguments, report
from tests.scalar_sampler import ScalarSampler

SETTINGS = {"topics": 5, "lam": 0.3, "priors": ct.Priors()}
BURN_IN, MIXING_SWEEPS, WATCHED_CELLS = 3000, 2000, 1000
ROUNDS, SECONDS_A_TURN = 15, 0.4


def seconds_a_sweep(sampler: MapSampler | ScalarSampler, workers: Workers) -> float:
    sweeps, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SECONDS_A_TURN:
        sampler.sweep(workers)
        sweeps += 1
    return elapsed / sweeps


def mixing(sampler: MapSampler | ScalarSampler, hotspots: np.ndarray) -> dict[str, float]:
    """Effective samples per 1,000 sweeps, and β's mean squared jump."""
    cells = np.random.default_rng(0).choice(len(hotspots), WATCHED_CELLS, replace=False)
    workers, scalars, fields, shares = Workers(), [], [], []
    for _ in range(MIXING_SWEEPS):
        sampler.sweep(workers)
        q, beta = sampler.proportions()[-1] @ sampler.maps(), sampler.fields()
        scalars.append([sampler.smoothness, sampler.steadiness, q[hotspots].sum()])
        # Less its mean, which is redrawn in every sweep and would flatter both samplers.
        fields.append((beta[:, cells] - beta.mean(axis=1, keepdims=True)).ravel())
        shares.append(q[cells])

    def ess(draws: list) -> np.ndarray:
        return array_stats.ess(np.transpose(draws)[:, None]) * 1000 / MIXING_SWEEPS

    return {
        "ESS of β, median site": np.median(ess(fields)),
        "ESS of q, median cell": np.median(ess(shares)),
        **dict(
            zip(("ESS of δ", "ESS of τ", "ESS of the hotspots' share"), ess(scalars), strict=True)
        ),
        "mean squared jump of β": (np.diff(fields, axis=0) ** 2).mean(),
    }


def main() -> None:
    given = arguments(__doc__)
    counted = ct.Forecaster(model="counts").fit(LONDON_BURGLARY.read(given.data))
    counts, mesh = counted.counts_, counted.mesh_
    print(f"{counts.shape[0]} months, {len(mesh):,} cells, {counts.sum():,} incidents")
    fast = MapSampler(MapModel(counts, mesh.adjacency, **SETTINGS), seed=0)
    scalar = ScalarSampler(counts, mesh.adjacency, **SETTINGS)

    with Workers(2) as two:
        for _ in range(BURN_IN):
            fast.sweep(two)
        # Both go on from one state, so both work on the same part of the posterior.
        scalar.beta, scalar.walk = fast.fields().astype(float, order="C"), fast.walk.copy()
        scalar.smoothness, scalar.steadiness = fast.smoothness, fast.steadiness
        scalar.sweep()
        turns = {
            "scalar": (scalar, None),
            "one thread": (fast, Workers()),
            "two threads": (fast, two),
        }
        # Taking turns spreads any change in the machine's speed over all three.
        times = pd.DataFrame(
            {name: seconds_a_sweep(*turn) for name, turn in turns.items()} for _ in range(ROUNDS)
        )
    ratios = times.rdiv(times["scalar"], axis=0)
    speed = {"ms a sweep": 1000 * times.median(), "times the scalar": ratios.median()}
    speed |= {"lowest round": ratios.min(), "highest round": ratios.max()}
    report(pd.DataFrame(speed), given.out / "sweep-speed.csv", 2)

    hotspots = counted.predict(coverage=0.05).cells["hotspot"].to_numpy()
    table = pd.DataFrame({"scalar": mixing(scalar, hotspots), "fast": mixing(fast, hotspots)})
    report(table.assign(ratio=table["fast"] / table["scalar"]), given.out / "sweep-mixing.csv", 2)


if __name__ == "__main__":
    main()
