"""What the samplers' benchmarks share: a case as arrays, and timed chains."""

import time
from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy import sparse

import crimetopics as ct
from crimetopics.metrics import flag
from crimetopics.sampling import MapModel, Workers

QUICK = {"action": "store_true", "help": "only check that it runs"}
# Fewer effective samples than this cannot be counted: the estimate then errs high.
LEAST_ESS = 30


class Problem(NamedTuple):
    """One category's counts, with standardised covariates like a forecast's own."""

    counts: sparse.csr_array
    adjacency: sparse.csr_array
    covariates: np.ndarray
    hotspots: np.ndarray

    @classmethod
    def of(cls, incidents: pd.DataFrame, category: str | None = None, **settings) -> Self:
        fitted = ct.Forecaster(category, model="counts", **settings).fit(incidents)
        counts, mesh = fitted.counts_, fitted.mesh_
        others = sorted(set(incidents["category"]) - {category}) if category else []
        columns = [mesh.areas] + [
            ct.Forecaster(name, model="counts", cells=mesh).fit(incidents).counts_.sum(axis=0) + 0.5
            for name in others
        ]
        logs = np.log(columns).T
        print(f"{counts.shape[0]} periods, {len(mesh):,} cells, {counts.sum():,} incidents")
        hotspots = flag(counts.sum(axis=0).astype(float), mesh.areas, 0.05)
        return cls(counts, mesh.adjacency, (logs - logs.mean(axis=0)) / logs.std(axis=0), hotspots)

    def model(self, topics: int) -> MapModel:
        return MapModel(self.counts, self.adjacency, topics=topics, covariates=self.covariates)


class Chain(NamedTuple):
    """Draws of δ, τ and the last period's q, and the seconds that their sweeps took."""

    smoothness: np.ndarray
    steadiness: np.ndarray
    q: np.ndarray
    seconds: float

    @classmethod
    def joined(cls, stretches: list[Self]) -> Self:
        *draws, seconds = zip(*stretches, strict=True)
        return cls(*map(np.concatenate, draws), sum(seconds))

    def effective_samples(self, hotspots: np.ndarray, topics: int) -> pd.Series:
        """Of what a forecast diagnoses, and of q in the median cell."""
        traces = {"δ": self.smoothness, "hotspots' share": self.q[:, hotspots].sum(axis=1)}
        traces |= {"τ": self.steadiness} if topics > 1 else {}
        found = {name: float(array_stats.ess(trace[None])) for name, trace in traces.items()}
        cells = self.q[:, :: max(self.q.shape[1] // 200, 1)].T[:, None]
        return pd.Series(found | {"median q": np.median(array_stats.ess(cells))})


def advance(sampler, sweeps: int, workers: Workers | None = None) -> float:
    """Run some sweeps, and return the seconds that they took."""
    workers, start = workers or Workers(), time.perf_counter()
    for _ in range(sweeps):
        sampler.sweep(workers)
    return time.perf_counter() - start


def run_chain(sampler, draws: int, stride: int, observe: Callable | None = None) -> Chain:
    """Draw after every `stride` sweeps, on one thread. `observe` is then shown the sampler."""
    seconds, rows, workers = 0.0, [], Workers()
    for _ in range(draws):
        seconds += advance(sampler, stride, workers)
        q = np.einsum("k,kd->d", sampler.proportions()[-1], sampler.maps()).astype(np.float32)
        rows.append((sampler.smoothness, sampler.steadiness, q))
        if observe:
            observe(sampler)
    return Chain(*map(np.array, zip(*rows, strict=True)), seconds)


def in_turns(turns: dict[str, Callable[[], float]], rounds: int) -> pd.DataFrame:
    """Each turn's result in each round, so that a change in the machine's speed meets them all."""
    return pd.DataFrame({name: turn() for name, turn in turns.items()} for _ in range(rounds))
