"""How long chains run: exactly as asked, or until their diagnostics pass or a budget ends."""

from collections.abc import Mapping
from dataclasses import dataclass

from crimetopics.sampling.chains import Schedule
from crimetopics.sampling.diagnostics import Diagnostic

# In sweeps of each chain.
BUDGET = 6400
# The least burn-in of chains that start afresh, and of those that go on from converged ones.
_LEAST_BURN_IN = {False: 50, True: 25}
# With a given number of samples there is no look to say that the burn-in was enough.
_BLIND_BURN_IN = {False: 1000, True: 100}
# Looking again and again would stop on a lucky look, so a look has to pass by this factor. Chains
# that go on from converged ones have passed so before.
_MARGIN = {False: 3.0, True: 1.0}


@dataclass(frozen=True)
class Run:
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
    warm: bool = False

    def __post_init__(self) -> None:
        Schedule(self.burn_in or 0, 1 if self.samples is None else self.samples, self.chains)

    def looks(self) -> list[Schedule]:
        """The run as it would stand at each point where it may stop.

        Each is up to a quarter longer than the last. The burn-in doubles whenever the length has,
        so that a slow start is always left behind in the end.
        """
        if self.samples is not None:
            burn_in = _BLIND_BURN_IN[self.warm] if self.burn_in is None else self.burn_in
            return [Schedule(burn_in, self.samples, self.chains)]
        units = [_LEAST_BURN_IN[self.warm] << power for power in range(BUDGET.bit_length())]
        lengths = [(unit, unit * n) for unit in units for n in (4, 5, 6, 7) if unit * n <= BUDGET]
        if self.burn_in is None:
            return [Schedule(unit, length - unit, self.chains) for unit, length in lengths]
        return [Schedule(self.burn_in, length, self.chains) for _, length in lengths]

    def verdict(self, look: Schedule, diagnostics: Mapping[str, Diagnostic]) -> Run | None:
        """The finished run, if it ends at this look."""
        ran, last = (int(look.chains), int(look.burn_in), int(look.samples)), self.looks()[-1]
        if self.samples is not None:
            return Run(*ran, "as asked", None)
        if all(found.passes(_MARGIN[self.warm]) for found in diagnostics.values()):
            return Run(*ran, "diagnostics", int(last.length))
        return Run(*ran, "budget", int(last.length)) if look == last else None
