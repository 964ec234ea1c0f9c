"""Topic proportions over time: θ_m = softmax(a_m), where each a[·, k] is a Gaussian random walk."""

import numpy as np

from crimetopics.arrays import Floats, Ints32
from crimetopics.sampling.core.jit import inline, kernel
from crimetopics.sampling.core.random import Stream, uniform

# In rough standard deviations of the target.
_WIDTH = 4.0

# Of one a[m, k]: its count, its period's total, the log of the other topics' summed exp(a), and
# the mean and precision that its neighbours in time give it.
_Target = tuple[float, float, float, float, float]


@kernel
def softmax(walk: Floats) -> Floats:
    """θ[M, K] from a[M, K]."""
    proportions = np.empty_like(walk)
    for m in range(len(walk)):
        top, total = walk[m].max(), 0.0
        for k in range(walk.shape[1]):
            proportions[m, k] = np.exp(walk[m, k] - top)
            total += proportions[m, k]
        for k in range(walk.shape[1]):
            proportions[m, k] /= total
    return proportions


@kernel
def squared_steps(walk: Floats) -> float:
    """Σ (Δa)² over periods and topics."""
    total = 0.0
    for m in range(1, len(walk)):
        for k in range(walk.shape[1]):
            total += (walk[m, k] - walk[m - 1, k]) ** 2
    return total


@kernel
def redraw_common_path(
    walk: Floats, steadiness: float, first_variance: float, normals: Floats
) -> None:
    """Draw the mean over topics of a[M, K] afresh from M standard normals.

    Softmax ignores that mean, so its prior alone decides it.
    """
    periods, topics = walk.shape
    path = 0.0
    for m in range(periods):
        path += normals[m] * np.sqrt((1 / steadiness if m else first_variance) / topics)
        shift = path - walk[m].sum() / topics
        for k in range(topics):
            walk[m, k] += shift


def continue_walk(
    last: Floats, steadiness: float, periods: int, rng: np.random.Generator
) -> Floats:
    """θ[periods, K] for the periods that follow a[K]."""
    steps = rng.normal(0, steadiness**-0.5, (periods, len(last)))
    return softmax(last + np.cumsum(steps, axis=0))


@kernel
def update_walk(
    walk: Floats, counts: Ints32, steadiness: float, first_variance: float, stream: Stream
) -> None:
    """Slice-sample each a[m, k] once from its exact conditional, given n[M, K] and τ."""
    periods, topics = walk.shape
    for m in range(periods):
        total = 0.0
        for k in range(topics):
            total += counts[m, k]
        for k in range(topics):
            precision = steadiness if m else 1 / first_variance
            pull = steadiness * walk[m - 1, k] if m else 0.0
            if m + 1 < periods:
                precision += steadiness
                pull += steadiness * walk[m + 1, k]
            top, others = -np.inf, 0.0
            for other in range(topics):
                top = max(top, walk[m, other]) if other != k else top
            for other in range(topics):
                others += np.exp(walk[m, other] - top) if other != k else 0.0
            rest = top + np.log(others)
            count = float(counts[m, k])
            width = _WIDTH / np.sqrt(precision + count * (total - count) / max(total, 1.0))
            target = (count, total, rest, pull / precision, precision)
            walk[m, k] = _slice(walk[m, k], width, target, stream, m * topics + k)


@inline
def _log_density(value: float, target: _Target) -> float:
    count, total, rest, mean, precision = target
    likelihood = count * value - total * float(np.logaddexp(rest, value))
    return likelihood - 0.5 * precision * (value - mean) ** 2


@kernel
def _slice(value: float, width: float, target: _Target, stream: Stream, site: int) -> float:
    """One slice step with stepping out and shrinkage (Neal, "Slice sampling", 2003)."""
    height = _log_density(value, target) + np.log(uniform(stream, site, 0))
    low = value - width * uniform(stream, site, 1)
    high = low + width
    while _log_density(low, target) > height:
        low -= width
    while _log_density(high, target) > height:
        high += width
    # By the last round the interval has shrunk to the current value, within rounding.
    for draw in range(2, 200):
        proposal = low + (high - low) * uniform(stream, site, draw)
        if _log_density(proposal, target) > height:
            return proposal
        if proposal < value:
            low = proposal
        else:
            high = proposal
    return value
