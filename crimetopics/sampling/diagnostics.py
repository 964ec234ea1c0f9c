"""Whether chains have converged: rank-normalised split R-hat and bulk effective sample size."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from arviz_stats.base import array_stats

from crimetopics.arrays import Floats

MOST_RHAT = 1.05
LEAST_ESS = 100
# R-hat splits each chain in two, and a lone chain is split once before that.
_LEAST_DRAWS = 8


@dataclass(frozen=True)
class Diagnostic:
    """One quantity's posterior mean, R-hat and effective sample size (None if too few draws)."""

    mean: float
    rhat: float | None
    ess: float | None

    def passes(self, margin: float = 1.0) -> bool:
        """Whether both measures pass, as those of a run `margin` times shorter would have."""
        if self.rhat is None or self.ess is None:
            return False
        return self.rhat <= 1 + (MOST_RHAT - 1) / margin and self.ess >= LEAST_ESS * margin


def diagnose(trace: Floats) -> Diagnostic:
    """Judge trace[chain, draw]. A lone chain's first half is compared with its second."""
    chains, draws = trace.shape
    if draws < _LEAST_DRAWS or np.ptp(trace, axis=1).min() == 0:
        return Diagnostic(float(trace.mean()), None, None)
    compared = trace if chains > 1 else trace[0, draws % 2 :].reshape(2, -1)
    rhat, ess = array_stats.rhat(compared), array_stats.ess(trace)
    return Diagnostic(float(trace.mean()), float(rhat), float(ess))


def describe_failures(diagnostics: Mapping[str, Diagnostic], remedy: str) -> str | None:
    """A plain account of what has not converged, or None if everything has."""
    failures = [
        f"{name.replace('_', ' ')} has "
        + (
            "too few samples to judge"
            if found.rhat is None
            else f"R-hat {found.rhat:.2f} and {found.ess:.0f} effective samples"
        )
        for name, found in diagnostics.items()
        if not found.passes()
    ]
    if not failures:
        return None
    return (
        f"the chains have not converged: {'; '.join(failures)} "
        f"(wanted: R-hat up to {MOST_RHAT}, and {LEAST_ESS} or more). "
        f"Another seed may give a somewhat different result. {remedy}"
    )
