"""What is kept of the topic model's chains and posterior. Its size ignores their length."""

import math
import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Self, cast

import numpy as np

from crimetopics.arrays import Bools, Floats, Floats32, Ints
from crimetopics.io.archive import Stored
from crimetopics.models.prediction import ForecastWindow
from crimetopics.sampling import MapSampler, MapState
from crimetopics.sampling.core.chains import Schedule
from crimetopics.sampling.core.jit import kernel
from crimetopics.sampling.core.stopping import (
    BUDGET,
    LEAST_ESS,
    ChainRun,
    Diagnostic,
    describe_failures,
)
from crimetopics.sampling.joint.recurrence import matched
from crimetopics.sampling.spatial.random_walk import continue_walk, softmax
from crimetopics.summaries.shared import ChainAccount

# The keys in a model's file. They stay as they are if a field is renamed.
_KEYS = (
    *("maps", "last_walk", "steadiness", "latest"),
    *("scalars", "effects", "updates", "topics_chosen_by"),
)
_TOPIC_KEYS = "maps", "proportions", "sizes", "stability"
_DIAGNOSTIC_KEYS = "mean", "rhat", "ess"
_RUN_KEYS = "chains", "burn_in", "samples", "stopped_by", "budget"
_STATE_KEYS = "fields", "walk", "effects", "smoothness", "steadiness"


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
    topics: "Topics"
    scalars: dict[str, Floats]  # [chain, draw]
    effects: dict[str, Floats]  # [chain, draw]
    diagnostics: dict[str, Diagnostic]
    run: ChainRun
    final_states: "FinalStates | None"
    updates: int = 0
    topics_chosen_by: str = "setting"

    @property
    def converged(self) -> bool:
        """Whether every diagnostic passes."""
        return all(found.passes() for found in self.diagnostics.values())

    def describe(self) -> ChainAccount:
        """How the chains ran and fared, for a summary."""
        account = {
            "converged": self.converged,
            **asdict(self.run),
            "updates": self.updates,
            "topics": len(self.topics.sizes),
            "topics_chosen_by": self.topics_chosen_by,
            **{name: asdict(found) for name, found in self.diagnostics.items()},
        }
        return cast(ChainAccount, account)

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

    def look_ahead(
        self, window: ForecastWindow, rng: np.random.Generator
    ) -> tuple[Floats, Floats32]:
        """The mean[D] and draws[S, D] of q, averaged over the periods to forecast."""
        weights = np.append(np.zeros(window.gap), window.weights)
        ahead = [
            np.average(continue_walk(last, steadiness, len(weights), rng), axis=0, weights=weights)
            for last, steadiness in zip(self.last_walk, self.steadiness, strict=True)
        ]
        draws = np.einsum("sk,skd->sd", np.array(ahead, np.float32), self.maps)
        now = np.einsum("sk,skd->d", softmax(self.last_walk).astype(np.float32), self.maps)
        # `latest` averages many more sweeps than are kept, so the draws only supply the change.
        mean = self.latest * draws.sum(axis=0, dtype=np.float64) / now
        return mean / mean.sum(), draws

    def to_dict(self) -> Stored:
        """For a model's file."""
        final = self.final_states
        return _store(self, _KEYS) | {
            "topics": _store(self.topics, _TOPIC_KEYS),
            "diagnostics": {n: _store(d, _DIAGNOSTIC_KEYS) for n, d in self.diagnostics.items()},
            "run": _store(self.run, _RUN_KEYS),
            "ends": final
            and {"states": [_store(s, _STATE_KEYS) for s in final.states], "pinned": final.pinned},
        }

    @classmethod
    def from_dict(cls, stored: Stored) -> Self:
        """The inverse of `to_dict`."""
        ends, found = stored["ends"], stored["diagnostics"].items()
        return cls(
            **_pick(stored, _KEYS),
            topics=Topics(**_pick(stored["topics"], _TOPIC_KEYS)),
            diagnostics={name: Diagnostic(**_pick(one, _DIAGNOSTIC_KEYS)) for name, one in found},
            run=ChainRun(**_pick(stored["run"], _RUN_KEYS)),
            final_states=ends
            and FinalStates(
                [MapState(**_pick(one, _STATE_KEYS)) for one in ends["states"]], ends["pinned"]
            ),
        )


@dataclass(frozen=True)
class Topics:
    """One chain's mean topics, largest first. Chains find different ones, so they are not pooled.

    `stability` runs from 0 to 1, and says how well a topic's match in the other chains has both its
    own places and its rises and falls. It is None with one chain or one topic.
    """

    maps: Floats  # [K, D]
    proportions: Floats  # [M, K]
    sizes: Floats  # [K]
    stability: Floats | None  # [K]

    @classmethod
    def from_chains(cls, maps: Floats, proportions: Floats, swings: Floats, totals: Floats) -> Self:
        """From every chain's means of the `_Sums`."""
        maps = np.ascontiguousarray(maps.transpose(0, 2, 1))
        maps /= maps.sum(axis=2, keepdims=True)
        sizes = np.average(proportions[0], axis=0, weights=totals)
        order = np.argsort(-sizes, kind="stable")
        stability = None
        if min(maps.shape) > 1:
            stability = _stability(maps, proportions, swings, totals / totals.sum())[order]
        return cls(maps[0, order], proportions[0][:, order], sizes[order], stability)


@dataclass(frozen=True)
class FinalStates:
    """Where each chain stopped, with the cell that was `pinned`."""

    states: list[MapState]
    pinned: int | None


@dataclass
class _Sums:
    """Over a stretch of one chain: its sweeps, and η, θ, and the last period's q and its square.

    `swings` is the variance of each topic's θ over the periods.
    """

    sweeps: int
    maps: Floats  # [D, K]
    proportions: Floats  # [M, K]
    swings: Floats  # [K]
    latest: Floats  # [D]
    squares: Floats  # [D]


class DrawRecorder:
    """Follows chains from one of the `looks` to the next, and forgets what becomes burn-in.

    `totals[M]` sizes the topics. q's share in the `watched` cells is traced, after δ and τ and
    before the covariates' effects. Each chain has room for up to `draws` whole draws.
    """

    def __init__(
        self,
        samplers: Sequence[MapSampler],
        looks: Sequence[Schedule],
        totals: Floats,
        watched: Bools,
        draws: int,
    ) -> None:
        self._samplers, self._borders = samplers, sorted({look.burn_in for look in looks})
        self._totals, self._watched = totals / totals.sum(), np.flatnonzero(watched)
        model, self._end = samplers[0].model, looks[-1].length
        room = len(samplers), min(draws, len(looks[0].observed))
        self.maps = np.empty((*room, model.topics, model.cells), np.float32)
        self.last_walk, self.steadiness = np.empty((*room, model.topics)), np.empty(room)
        self._slots: dict[int, int] = {}
        self._scalars: list[dict[int, list[float]]] = [{} for _ in samplers]
        self._sums: list[dict[int, _Sums]] = [{} for _ in samplers]

    def extend(self, look: Schedule, done: int) -> None:
        """Prepare to run on from sweep `done` to the end of the look."""
        self._observed = observed = look.observed
        self._scalars = [{s: kept[s] for s in kept if s in observed} for kept in self._scalars]
        self._sums = [{s: kept[s] for s in kept if s >= look.burn_in} for kept in self._sums]

        # In order of their reversed bits, the first few of any run of numbers are evenly spread.
        on_offer = [sweep for sweep in observed if sweep > done or sweep in self._slots]
        on_offer.sort(key=lambda sweep: f"{self._end - sweep:032b}"[::-1])
        wanted = on_offer[: self.maps.shape[1]]
        held = {sweep: self._slots[sweep] for sweep in wanted if sweep in self._slots}
        free = sorted(set(range(len(wanted))) - set(held.values()))
        self._slots = held | dict(zip(sorted(set(wanted) - set(held)), free, strict=True))

    def observe(self, chain: int, sweep: int) -> None:
        """Take note of a chain. Several may be observed at once, each on its own thread."""
        sampler, stride = self._samplers[chain], self._observed.step
        maps, proportions = sampler.maps(), sampler.proportions()
        border = max(border for border in self._borders if border < sweep)
        if border not in self._sums[chain]:
            topics, cells = maps.shape
            shapes = (cells, topics), proportions.shape, topics, cells, cells
            self._sums[chain][border] = _Sums(0, *map(np.zeros, shapes))
        sums = self._sums[chain][border]
        sums.sweeps += stride
        sizes = _add_walk(proportions, self._totals, stride, sums.proportions, sums.swings)
        into = sums.maps.ravel(), sums.latest, sums.squares
        share = _add_maps(maps.T.ravel(), proportions[-1], self._watched, stride, *into)

        # einsum, unlike BLAS, sums in one order however many threads the machine offers.
        effects = np.einsum("k,kp->p", sizes, sampler.effects).tolist()
        self._scalars[chain][sweep] = [sampler.smoothness, sampler.steadiness, share, *effects]

        if (slot := self._slots.get(sweep)) is not None:
            self.maps[chain, slot] = maps
            self.last_walk[chain, slot] = sampler.walk[-1]
            self.steadiness[chain, slot] = sampler.steadiness

    def traces(self) -> Floats:
        """The scalars[quantity, chain, draw] since the burn-in."""
        rows = [[kept[sweep] for sweep in self._observed] for kept in self._scalars]
        return np.ascontiguousarray(np.moveaxis(np.array(rows), 2, 0))

    def mean(self, name: str) -> Floats:
        """Each chain's mean, since the burn-in, of one of the `_Sums`."""

        def total(field: str, stretches: dict[int, _Sums]) -> Floats:
            return np.asarray(sum(getattr(sums, field) for sums in stretches.values()))

        return np.array([total(name, kept) / total("sweeps", kept) for kept in self._sums])


@kernel
def _add_walk(draw: Floats, totals: Floats, weight: int, sums: Floats, swings: Floats) -> Floats:
    """Add θ[M, K] and its variance over the periods to their sums, and return its mean."""
    (periods, topics), sizes = draw.shape, np.zeros(draw.shape[1])
    for k in range(topics):
        for m in range(periods):
            sums[m, k] += weight * draw[m, k]
            sizes[k] += totals[m] * draw[m, k]
        for m in range(periods):
            swings[k] += weight * totals[m] * (draw[m, k] - sizes[k]) ** 2
    return sizes


@kernel
def _add_maps(
    sites: Floats32,
    proportions: Floats,
    watched: Ints,
    weight: int,
    maps: Floats,
    latest: Floats,
    squares: Floats,
) -> float:
    """Add η, q and q² to their sums, and return q's share in the watched cells."""
    topics, q, share = len(proportions), np.zeros(len(latest), np.float32), 0.0
    for site in range(len(sites)):
        maps[site] += weight * sites[site]
    for k in range(topics):
        proportion = np.float32(proportions[k])
        for cell in range(len(q)):
            q[cell] += proportion * sites[np.uint64(cell * topics + k)]
    for cell in range(len(q)):
        latest[cell] += weight * q[cell]
        squares[cell] += weight * q[cell] * q[cell]
    for cell in watched:
        share += q[cell]
    return share


def _stability(maps: Floats, proportions: Floats, swings: Floats, weights: Floats) -> Floats:
    """How well each of the first chain's topics recurs in the others.

    Maps alone would not tell: even in noise, every chain may give one topic the busy cells. A real
    topic also rises and falls alike in all chains, and by more than its draws differ.
    """
    roots = np.sqrt(maps)
    patterns = roots - roots.mean(axis=1, keepdims=True)
    patterns /= np.linalg.norm(patterns, axis=2, keepdims=True).clip(min=1e-300)
    paths = proportions - np.einsum("m,cmk->ck", weights, proportions)[:, None]
    paths /= np.sqrt(swings[:, None].clip(min=1e-300))
    in_place = np.einsum("kd,cjd->ckj", patterns[0], patterns[1:])
    in_time = np.einsum("m,mk,cmj->ckj", weights, paths[0], paths[1:])
    likeness = in_place.clip(0, 1) * in_time.clip(0, 1)
    return np.asarray(np.mean([matched(pairs)[1] for pairs in likeness], axis=0))


def _store(record: object, keys: Sequence[str]) -> Stored:
    return {key: getattr(record, key) for key in keys}


def _pick(stored: Stored, keys: Sequence[str]) -> Stored:
    return {key: stored[key] for key in keys}
