"""The priors, and the updates of the maps' smoothness (δ) and the walk's steadiness (τ)."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from crimetopics.errors import check_positive

_METROPOLIS_STEPS = 8
# A rescaling by more than e to this power, up or down, is refused before anything can overflow.
MOST_LOG_SCALE = 3.0


@dataclass(frozen=True, kw_only=True)
class Priors:
    """The crime model's priors. The defaults are the paper's.

    Smoothness (δ, the maps' precision) and steadiness (τ, the walk's precision) each have a Gamma
    prior. `kappa` (κ) is added to each cell's number of neighbours, which makes the maps' prior
    proper. `first_variance` is that of the walk's first value, and `effect_variance` that of
    each standardised covariate's effect.
    """

    smoothness_shape: float = 1.0
    smoothness_rate: float = 0.001
    steadiness_shape: float = 1.0
    steadiness_rate: float = 0.001
    kappa: float = 0.01
    first_variance: float = 10.0
    effect_variance: float = 10.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            check_positive(name, value)


def draw_smoothness(
    roughness: float, sites: int, priors: Priors, rng: np.random.Generator
) -> float:
    """Draw δ by Gibbs, given Σ βᵀRβ and the number of free values of β."""
    rate = priors.smoothness_rate + max(roughness, 0) / 2  # Rounding could take it below.
    return rng.gamma(priors.smoothness_shape + sites / 2, 1 / rate)


def step_steadiness(
    current: float, squared_steps: float, steps: int, priors: Priors, rng: np.random.Generator
) -> float:
    """Move τ by Metropolis-Hastings on its logarithm, given Σ (Δa)² over `steps` steps."""
    # The Jacobian raises the density's power of τ from shape − 1 to shape.
    power = priors.steadiness_shape + steps / 2
    rate = priors.steadiness_rate + squared_steps / 2
    jumps = rng.normal(0, 2.4 / math.sqrt(power), _METROPOLIS_STEPS).tolist()
    allowances = rng.standard_exponential(_METROPOLIS_STEPS).tolist()
    for jump, allowance in zip(jumps, allowances, strict=True):
        proposal = current * math.exp(jump)
        if power * jump - rate * (proposal - current) > -allowance:
            current = proposal
    return current


def rescaled_prior(precision: float, shape: float, rate: float) -> tuple[float, float, float]:
    """The log density, slope and curvature in log s of a gamma prior, at a precision c / s².

    A normal's own density and the Jacobian of its values cancel, so this is all that a rescaling
    owes the priors. The curvature never vanishes, as the true one does where the prior is vague.
    """
    pressure = rate * precision
    return shape * math.log(precision) - pressure, 2 * (pressure - shape), 2 * (pressure + shape)
