"""How long chains run: exactly as asked, or until their diagnostics pass or a budget ends."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from crimetopics.arrays import Floats
from crimetopics.sampling.core.chains import Schedule
from crimetopics.sampling.core.diagnostics import effective_samples, rhat

MOST_RHAT = 1.05
LEAST_ESS = 100
# R-hat splits each chain in two, and a lone chain is split once before that.
_LEAST_DRAWS = 8

# In sweeps of each chain.
BUDGET = 6400
# With a given number of samples there is no look to say that the burn-in was enough.
_BLIND_BURN_IN, _BLIND_WARM_BURN_IN = 1000, 100
_FIRST_BURN_IN = 50
# Looks are many while a run is short. Their margin falls from the first to none at so many samples.
_MARGIN, _LONG = 3, 2400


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
    return Diagnostic(float(trace.mean()), rhat(compared), effective_samples(trace))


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


@dataclass(frozen=True)
class ChainRun:
    """What each chain ran. It was `stopped_by` "diagnostics", "budget" or "as asked"."""

    chains: int
    burn_in: int
    samples: int
    stopped_by: str
    budget: int | None


@dataclass(frozen=True)
class Stopping:
    """A `burn_in` or `samples` that is given is run exactly.

    `warm` chains go on from ones that had converged on nearly the same data.
    """

    burn_in: int | None
    samples: int | None
    chains: int
    budget: int = BUDGET
    warm: bool = False

    def __post_init__(self) -> None:
        Schedule(self.burn_in or 0, 1 if self.samples is None else self.samples, self.chains)

    def looks(self) -> list[Schedule]:
        """The run as it would stand at each point where it may stop.

        Each is up to a quarter longer than the last. The burn-in doubles whenever the length has,
        so that a slow start is always left behind in the end. Warm chains discard half as much.
        """
        burn_in, chains = self.burn_in, self.chains
        if self.samples is not None:
            blind = _BLIND_WARM_BURN_IN if self.warm else _BLIND_BURN_IN
            return [Schedule(blind if burn_in is None else burn_in, self.samples, chains)]
        units = [_FIRST_BURN_IN << power for power in range(self.budget.bit_length())]
        steps = [(unit, unit * n) for unit in units for n in range(4, 8) if unit * n <= self.budget]
        if burn_in is not None:
            return [Schedule(burn_in, length, chains) for _, length in steps]
        return [Schedule(u >> self.warm, length - (u >> self.warm), chains) for u, length in steps]

    def verdict(self, look: Schedule, diagnostics: Mapping[str, Diagnostic]) -> ChainRun | None:
        """The finished run, if it ends at this look.

        Looking again and again would stop on a lucky look, so an early one has to pass by a margin.
        Warm chains have passed before, and need none.
        """
        ran, last = (int(look.chains), int(look.burn_in), int(look.samples)), self.looks()[-1]
        if self.samples is not None:
            return ChainRun(*ran, "as asked", None)
        margin = 1 if self.warm else min(max(_LONG / look.samples, 1), _MARGIN)
        if all(found.passes(margin) for found in diagnostics.values()):
            return ChainRun(*ran, "diagnostics", int(last.length))
        return ChainRun(*ran, "budget", int(last.length)) if look == last else None
