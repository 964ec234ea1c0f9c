"""How far each of the user's layers reaches, and the relative risk within that distance.

As in risk terrain modelling, the bands are chosen together in a Poisson regression of the past
counts on the cells' sizes. It leaves out the other categories, which would absorb the effects.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from crimetopics.arrays import Bools, Floats
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.summaries.forecast import RiskRow

# In metres, from half a block to about four.
BANDS = (50, 100, 150, 200, 300, 400, 600)
# A band that holds more of the study area than this leaves too little to compare it with.
_MOST_COVERED = 0.8
# Incidents cluster, so the jackknife leaves out squares of this side, in this many groups.
_SQUARE, _GROUPS = 500.0, 29
# A weak prior on each log risk, for a band in which nothing has happened.
_PRECISION = 0.25
_STEPS = 25


@dataclass(frozen=True)
class Band:
    """The cells `inside` the best band of a layer, and what a summary says of it."""

    inside: Bools
    row: RiskRow

    @property
    def is_clear(self) -> bool:
        """Whether the risk differs from that elsewhere by more than chance."""
        return not self.row["lower_90"] <= 1 <= self.row["upper_90"]


def choose_bands(data: SpaceTimeCounts, distances: Mapping[str, Floats]) -> list[Band]:
    """A band for each layer that can have one, given each cell's distance from it."""
    cells, counts = data.cells, data.counts.sum(axis=0).astype(float)
    sizes = cells.measure.charged(cells.size)
    finest = cells.measure.width(float(np.median(sizes))) / 2
    choices = {
        name: usable
        for name, apart in distances.items()
        if (
            usable := [
                band
                for band in BANDS
                if band >= finest and 0 < np.average(apart <= band, weights=sizes) <= _MOST_COVERED
            ]
        )
    }
    if not choices or not counts.any():
        return []
    east, north = (cells.centres // _SQUARE).astype(np.int64).T
    totals = pd.DataFrame({"count": counts, "size": sizes}).set_index((east + 12 * north) % _GROUPS)

    def table(bands: Mapping[str, int]) -> pd.DataFrame:
        """The totals of each group, and each combination of being inside these bands."""
        inside = [distances[name] <= band for name, band in bands.items()]
        return totals.groupby([totals.index, *inside]).sum()

    chosen: dict[str, int] = {}
    # In the second round each layer's band is chosen in the light of all the others.
    for name in sorted(choices) * min(len(choices), 2):
        chosen[name] = max(choices[name], key=lambda band: _fit(table(chosen | {name: band}))[2])

    whole = table(chosen)
    logs, variances, _ = _fit(whole)
    groups = whole.index.unique(0)
    if len(groups) > 1:
        without = np.array([_fit(whole.drop(group))[0] for group in groups])
        variances = np.maximum(variances, (len(groups) - 1) * without.var(axis=0))
    found = []
    for (name, band), log, variance in zip(chosen.items(), logs, variances, strict=True):
        # The best of several bands flatters itself, so the interval is one that holds for them all.
        margin = np.sqrt(variance) * stdtrit(max(len(groups) - 1, 2), 1 - 0.05 / len(choices[name]))
        inside = distances[name] <= band
        row: RiskRow = {
            "covariate": name,
            "within_m": band,
            "relative_risk": float(np.exp(log)),
            "lower_90": float(np.exp(log - margin)),
            "upper_90": float(np.exp(log + margin)),
            "coverage": float(np.average(inside, weights=cells.size)),
        }
        found.append(Band(inside, row))
    return sorted(found, key=lambda band: -band.row["relative_risk"])


def _fit(table: pd.DataFrame) -> tuple[Floats, Floats, float]:
    """Each band's log risk and its variance, and the log posterior, by Newton's method."""
    design = table.index.to_frame().to_numpy(float)
    design[:, 0] = 1
    counts, sizes = table["count"].to_numpy(), table["size"].to_numpy()
    offset = np.log(sizes * max(counts.sum(), 1) / sizes.sum())
    logs, precision = np.zeros(design.shape[1]), np.full(design.shape[1], _PRECISION)
    precision[0] /= 100
    for _ in range(_STEPS):
        means = np.exp(offset + design @ logs)
        covariance = np.linalg.inv((design.T * means) @ design + np.diag(precision))
        step = covariance @ (design.T @ (counts - means) - precision * logs)
        logs += step / max(np.abs(step).max(), 1)
    score = counts @ (design @ logs) - means.sum() - precision @ logs**2 / 2
    return logs[1:], np.diag(covariance)[1:], float(score)
