"""The prospective space-time scan: discs in which too many of a series' incidents are recent.

It is Kulldorff's permutation scan (2005) with two changes. A disc and window is scored by the
chance of so many recent incidents among the disc's own, which is beta-binomial, with as much
dispersion as the series showed in such discs before the window. And all series are one search: a
score is judged against the best of any series when the dates are shuffled.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from crimetopics.analysis.burstiness import dispersions_in
from crimetopics.analysis.discs import Discs
from crimetopics.analysis.significance import beta_binomial
from crimetopics.arrays import Floats, Ints, Ints32
from crimetopics.sampling.core.chains import Workers
from crimetopics.sampling.core.jit import kernel
from crimetopics.threads import runtime

# Fewer incidents than the first are no cluster, however unlikely.
_LEAST_INCIDENTS, _ONE_RUN = 3, 8
# Fewer shuffles are made if they would place more than so many incidents in all.
_SHUFFLES, _MOST_PLACED = (39, 199), 1_000_000
# Beyond so many of the highest shuffles, p-values fall away exponentially.
_TAIL = 10
_LEAST_P_VALUE = 1e-300
# A disc of over so many metres in radius gives way to a narrower one with this share of its excess.
_NARROW, _MOST_EXCESS = 310, 0.8


class Cluster(NamedTuple):
    """One of the series in a disc, over its last periods. `score` is −log of its p-value."""

    series: int
    disc: int
    window: int
    score: float


@dataclass(frozen=True)
class SeriesScan:
    """One series: the `cells` and the `age` of its incidents, newest first.

    Each window's scores lose its part of the `penalties`, and so it takes less of the rate.
    `lengths` has each window's share of the time.
    """

    discs: Discs
    cells: Ints
    age: Ints
    windows: list[int]
    penalties: Floats
    lengths: Floats | float = 1.0

    @cached_property
    def totals(self) -> Ints32:
        """Each disc's incidents, which no shuffle changes."""
        return self.discs.count(self.cells)

    @cached_property
    def recent(self) -> Ints:
        """The incidents in each window."""
        return np.searchsorted(self.age, self.windows)

    @cached_property
    def shares(self) -> Floats:
        """The share of a disc's incidents that each window should have, which is the series' own.

        In a rare category one run of offences may be all that the window holds, and would set its
        own standard. So a few incidents far beyond the window's share of the time are left out.
        Shuffles are scored alike, so this gains power and changes no rate.
        """
        own = self.recent / len(self.cells)
        # The square keeps a series that is nearly all recent from scoring high in every shuffle.
        least = np.maximum(own - _ONE_RUN / len(self.cells), own**2)
        return np.asarray(np.clip(2 * self.lengths, least, own))

    def shuffled(self, shuffles: int, rng: np.random.Generator) -> Ints32:
        """[shuffle, window, n]: the least total of a disc with n incidents in the window, or 0."""
        draws = rng.random((shuffles, self.recent[-1]))
        return _least_totals(*self.discs.rows, self.totals, self.cells.copy(), self.recent, draws)

    def null_maxima(self, shuffles: int, rng: np.random.Generator) -> Floats:
        """The highest score in each shuffle."""
        least = self.shuffled(shuffles, rng)
        shuffle, window, count = np.nonzero(least)
        best = np.zeros(shuffles)
        np.maximum.at(
            best, shuffle, self._plain_scores(count, least[shuffle, window, count], window)
        )
        return best

    def above(self, threshold: float) -> Iterator[tuple[int, int, float]]:
        """Each disc and window with a score above the threshold, and that score."""
        for number, (window, recent) in enumerate(zip(self.windows, self.recent, strict=True)):
            counts = self.discs.count(self.cells[:recent])
            found = np.flatnonzero(counts >= _LEAST_INCIDENTS)
            # Only the least total at each count need be scored, to find the counts worth a look.
            least = np.full(counts.max() + 1, len(self.cells), np.int32)
            np.minimum.at(least, counts[found], self.totals[found])
            promising = self._plain_scores(np.arange(len(least)), least, number) > threshold
            found = found[promising[counts[found]]]
            found = found[self._plain_scores(counts[found], self.totals[found], number) > threshold]
            if not len(found):
                continue
            # Dispersion only lowers a score, so it need not be measured unless one is high.
            blocks, share = self.age[recent:] // window, self.shares[number]
            dispersions = dispersions_in(
                self.discs, self.cells[recent:], blocks, found, self.totals[found]
            )
            for total, some in pd.Series(found).groupby(self.totals[found]).indices.items():
                masses = beta_binomial(int(total), share, dispersions[some])  # type: ignore[call-overload]
                tails = (masses * (np.arange(len(masses))[:, None] >= counts[found[some]])).sum(0)
                scores = -np.log(tails.clip(_LEAST_P_VALUE)) - self.penalties[number]
                for disc, score in zip(found[some], scores, strict=True):
                    if score > threshold:
                        yield int(disc), window, float(score)

    def narrowed(self, disc: int, window: int) -> int:
        """The disc that shows where a cluster is.

        Where the past is thin, width costs no score, and one stray incident makes a wide disc best.
        """
        radii, middles, number = self.discs.radii, self.discs.middles, self.windows.index(window)
        if radii[disc] <= _NARROW:
            return disc
        counts = self.discs.count(self.cells[: self.recent[number]])
        excess = counts - self.totals * self.shares[number]
        found = np.flatnonzero(excess >= _MOST_EXCESS * excess[disc])
        found = found[np.linalg.norm(middles[found] - middles[disc], axis=1) <= radii[disc]]
        found = found[radii[found] <= max(radii[found[0]], _NARROW)]
        return int(found[excess[found].argmax()])

    def _plain_scores(self, counts: Ints | Ints32, totals: Ints32, window: Ints | int) -> Floats:
        """Without dispersion. A disc with over half of the series is left to the force's test."""
        shares = np.broadcast_to(self.shares[window], counts.shape)
        tested = (counts >= _LEAST_INCIDENTS) & (counts > totals * shares)
        tested &= 2 * (totals - counts) <= len(self.cells) - self.recent[window]
        scores = np.zeros(len(counts))
        tails = bdtrc(counts[tested] - 1, totals[tested], shares[tested])
        scores[tested] = -np.log(tails.clip(_LEAST_P_VALUE))
        return np.asarray((scores - self.penalties[window]).clip(0))


@dataclass(frozen=True)
class NullDistribution:
    """The `best` score of the whole search in each shuffle, highest first."""

    best: Floats

    def p_value(self, score: float) -> float:
        """How often the search would find a score so high, if nothing had changed."""
        if score <= self.best[_TAIL - 1]:
            return float((1 + (self.best >= score).sum()) / (1 + len(self.best)))
        return float(self._at_tail * np.exp((self.best[_TAIL - 1] - score) / self._scale))

    def threshold(self, rate: float) -> float:
        """A score at or under which the p-value is above this rate."""
        if rate >= self._at_tail:
            return float(self.best[min(int(rate * (1 + len(self.best))), len(self.best)) - 1])
        return float(self.best[_TAIL - 1] + self._scale * np.log(self._at_tail / rate))

    @property
    def _at_tail(self) -> float:
        return _TAIL / (1 + len(self.best))

    @property
    def _scale(self) -> float:
        """Bonferroni's bound falls by a factor of e for each unit of score."""
        return max(1.0, float(self.best[: _TAIL - 1].mean() - self.best[_TAIL - 1]))


def scan(
    series: list[SeriesScan], rate: float, rng: np.random.Generator
) -> tuple[list[Cluster], NullDistribution]:
    """Every cluster whose p-value is within the rate, the least likely first. They overlap."""
    live = {
        number: one
        for number, one in enumerate(series)
        if one.windows and _LEAST_INCIDENTS <= one.recent[-1] < len(one.cells)
    }
    placed = sum(one.recent[-1] for one in live.values())
    shuffles = int(np.clip(_MOST_PLACED // max(placed, 1), *_SHUFFLES))
    jobs = [*zip(live.values(), rng.spawn(len(live)), strict=True)]
    with Workers(runtime().threads) as workers:
        best = workers.map(lambda job: job[0].null_maxima(shuffles, job[1]), jobs)
    null = NullDistribution(np.sort(np.max([np.zeros(shuffles), *best], axis=0))[::-1])
    threshold = null.threshold(rate)
    found = [Cluster(n, *each) for n, one in live.items() for each in one.above(threshold)]
    return sorted(found, key=lambda cluster: -cluster.score), null


@kernel
def _least_totals(
    starts: Ints32, discs: Ints32, totals: Ints32, cells: Ints, recent: Ints, draws: Floats
) -> Ints32:
    """For each row of uniform `draws`, deal the recent dates to incidents that are chosen by lot.

    A score rises with a disc's count and falls with its total, so the least total at each count is
    all that needs keeping.
    """
    most, none = min(recent[-1], totals.max()) + 1, len(cells) + 1
    found = np.zeros((len(draws), len(recent), most), np.int32)
    counts, least = np.zeros(len(totals), np.int32), np.empty(most, np.int32)
    for shuffle in range(len(draws)):
        least[:] = none
        dealt = 0
        for window in range(len(recent)):
            while dealt < recent[window]:
                other = dealt + int(draws[shuffle, dealt] * (len(cells) - dealt))
                cell = cells[other]
                cells[other], cells[dealt] = cells[dealt], cell
                dealt += 1
                for disc in discs[starts[cell] : starts[cell + 1]]:
                    count = counts[disc] + 1
                    counts[disc] = count
                    if totals[disc] < least[count]:
                        least[count] = totals[disc]
            for count in range(most):
                found[shuffle, window, count] = least[count] % none
        for cell in cells[:dealt]:
            for disc in discs[starts[cell] : starts[cell + 1]]:
                counts[disc] = 0
    return found
