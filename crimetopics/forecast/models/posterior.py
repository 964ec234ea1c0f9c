"""What is kept of the topic model's posterior: a summary whose size ignores the chains' length."""

import math
import re
from dataclasses import asdict, dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import linear_sum_assignment

from crimetopics.arrays import Floats, Floats32
from crimetopics.forecast.window import Lead
from crimetopics.sampling import MapState
from crimetopics.sampling.diagnostics import LEAST_ESS, Diagnostic, describe_failures
from crimetopics.sampling.stopping import BUDGET, Run
from crimetopics.sampling.walk import continue_walk, softmax

# Whole draws kept, over all chains.
DRAWS = 200


@dataclass(frozen=True)
class Topics:
    """One chain's mean topics, largest first. Chains find different ones, so they are not pooled.

    `stability` is each topic's mean correlation with its match in the other chains, after the map
    that all topics share is taken away. It is None with one chain or one topic.
    """

    maps: Floats  # [K, D]
    proportions: Floats  # [M, K]
    sizes: Floats  # [K]
    stability: Floats | None  # [K]

    @classmethod
    def of(cls, maps: Floats, proportions: Floats, totals: Floats) -> Self:
        """From every chain's maps[chain, K, D], and the first one's proportions."""
        maps = maps / maps.sum(axis=2, keepdims=True)
        sizes = np.average(proportions, axis=0, weights=totals)
        order = np.argsort(-sizes, kind="stable")
        stability = _stability(maps)[order] if min(maps.shape) > 1 else None
        return cls(maps[0, order], proportions[:, order], sizes[order], stability)


@dataclass(frozen=True)
class Ends:
    """Where each chain stopped, with the cell that was `pinned`."""

    states: list[MapState]
    pinned: int | None


@dataclass(frozen=True)
class Posterior:
    """Thinned draws of η, the walk's last value and τ, and the mean of the last period's q.

    `scalars` has the diagnosed quantities' traces, and `effects` those of each covariate's w,
    averaged over the topics by their sizes. `updates` counts the fits that led up to this one.
    """

    maps: Floats32  # [S, K, D]
    last_walk: Floats  # [S, K]
    steadiness: Floats  # [S]
    latest: Floats  # [D]
    topics: Topics
    scalars: dict[str, Floats]  # [chain, draw]
    effects: dict[str, Floats]  # [chain, draw]
    diagnostics: dict[str, Diagnostic]
    run: Run
    ends: Ends | None
    updates: int = 0
    topics_chosen_by: str = "setting"

    @property
    def converged(self) -> bool:
        """Whether every diagnostic passes."""
        return all(found.passes() for found in self.diagnostics.values())

    def describe(self) -> dict[str, Any]:
        """How the chains ran and fared, for a summary."""
        return {
            "converged": self.converged,
            **asdict(self.run),
            "updates": self.updates,
            "topics": len(self.topics.sizes),
            "topics_chosen_by": self.topics_chosen_by,
            **{name: asdict(found) for name, found in self.diagnostics.items()},
        }

    def caution(self) -> str | None:
        """A warning's text if the chains have not converged."""
        run = self.run
        if run.budget is None and run.samples < BUDGET / 2:
            remedy = "Raise --burn-in and --samples, or leave both out to run until they converge."
            return describe_failures(self.diagnostics, remedy)
        # Twice what the slowest quantity would need at its present pace, to one figure.
        least = min(found.ess or 1 for found in self.diagnostics.values())
        needed = run.samples * np.clip(2 * LEAST_ESS / least, 2, 20)
        samples = int(round(needed, -int(math.log10(needed))))
        remedy = f"--burn-in {samples // 4} --samples {samples}"
        if len(self.topics.sizes) > 1:
            remedy = f"Give fewer --topics, since one converges soonest, or try {remedy}."
        else:
            remedy = f"Give {remedy}."
        spent = "" if run.budget is None else f"The budget of {run.budget:,} sweeps is spent. "
        return describe_failures(self.diagnostics, spent + remedy)

    def traces(self) -> dict[str, Floats]:
        """Draws[chain, draw] of the scalars, as ArviZ takes them."""
        traces = dict(self.scalars)
        for covariate, draws in self.effects.items():
            name = "_".join(["effect", *re.findall(r"\w+", covariate)])
            while name in traces:
                name += "_"
            traces[name] = draws
        return traces

    def look_ahead(self, lead: Lead, rng: np.random.Generator) -> tuple[Floats, Floats32]:
        """The mean[D] and draws[S, D] of q, averaged over the periods to forecast."""
        weights = np.append(np.zeros(lead.gap), lead.weights)
        ahead = [
            np.average(continue_walk(last, steadiness, len(weights), rng), axis=0, weights=weights)
            for last, steadiness in zip(self.last_walk, self.steadiness, strict=True)
        ]
        draws = np.einsum("sk,skd->sd", np.array(ahead, np.float32), self.maps)
        now = np.einsum("sk,skd->d", softmax(self.last_walk).astype(np.float32), self.maps)
        # `latest` averages many more sweeps than are kept, so the draws only supply the change.
        mean = self.latest * draws.sum(axis=0, dtype=np.float64) / now
        return mean / mean.sum(), draws


def _stability(maps: Floats) -> Floats:
    """How well each of the first chain's topics in maps[chain, K, D] recurs in the others."""
    roots = np.sqrt(maps)
    patterns = roots - roots.mean(axis=1, keepdims=True)
    patterns /= np.linalg.norm(patterns, axis=2, keepdims=True).clip(min=1e-300)
    likeness = np.einsum("kd,cjd->ckj", patterns[0], patterns[1:])
    matches = [pairs[linear_sum_assignment(pairs, maximize=True)] for pairs in likeness]
    return np.asarray(np.mean(matches, axis=0))
