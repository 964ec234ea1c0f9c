"""What is kept of the topic model's chains while they run. Its size ignores their length."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crimetopics.arrays import Bools, Floats
from crimetopics.sampling import MapSampler
from crimetopics.sampling.chains import Schedule


@dataclass
class Sums:
    """Over a stretch of one chain: its sweeps, and η, θ, and the last period's q and its square."""

    sweeps: int
    maps: Floats  # [K, D]
    proportions: Floats  # [M, K]
    latest: Floats  # [D]
    squares: Floats  # [D]


class Recording:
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
        self._scalars: list[dict[int, Floats]] = [{} for _ in samplers]
        self._sums: list[dict[int, Sums]] = [{} for _ in samplers]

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
        # einsum, unlike BLAS, sums in one order however many threads the machine offers.
        q = np.einsum("k,kd->d", proportions[-1].astype(np.float32), maps).astype(np.float64)
        effects = np.einsum("m,mk,kp->p", self._totals, proportions, sampler.effects)
        scalars = sampler.smoothness, sampler.steadiness, q[self._watched].sum()
        self._scalars[chain][sweep] = np.concatenate([scalars, effects])

        border = max(border for border in self._borders if border < sweep)
        if border not in self._sums[chain]:
            shapes = maps.shape, proportions.shape, q.shape, q.shape
            self._sums[chain][border] = Sums(0, *map(np.zeros, shapes))
        sums, weighted = self._sums[chain][border], stride * q
        sums.sweeps += stride
        sums.maps += stride * maps
        sums.proportions += stride * proportions
        sums.latest += weighted
        sums.squares += weighted * q

        if (slot := self._slots.get(sweep)) is not None:
            self.maps[chain, slot] = maps
            self.last_walk[chain, slot] = sampler.walk[-1]
            self.steadiness[chain, slot] = sampler.steadiness

    def traces(self) -> Floats:
        """The scalars[quantity, chain, draw] since the burn-in."""
        rows = [[kept[sweep] for sweep in self._observed] for kept in self._scalars]
        return np.ascontiguousarray(np.moveaxis(np.array(rows), 2, 0))

    def mean(self, name: str) -> Floats:
        """Each chain's mean, since the burn-in, of one of the `Sums`."""

        def total(field: str, stretches: dict[int, Sums]) -> Floats:
            return np.asarray(sum(getattr(sums, field) for sums in stretches.values()))

        return np.array([total(name, kept) / total("sweeps", kept) for kept in self._sums])
