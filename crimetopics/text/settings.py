"""The checked settings of a text model."""

from dataclasses import dataclass
from typing import get_type_hints

from crimetopics.errors import InputError, check_positive, check_whole
from crimetopics.sampling.core.chains import Schedule
from crimetopics.sampling.core.mixture import check_lambda
from crimetopics.sampling.text.documents import Routes

MODELS = ("balanced", "sw", "swb")
BURN_IN, SAMPLES = 800, 200

_TERM_PRIORS = ("symmetric", "frequency")
MOST_TOPICS = 2000
# The kernels work in single precision.
_LEAST_PRIOR, _MOST_PRIOR = 1e-8, 1e6


@dataclass(frozen=True)
class Settings:
    """Everything that decides a fit. `TopicModel` describes each."""

    model: str
    topics: int
    lam: float
    alpha: float
    gamma: float
    term_prior: str
    route_prior: float
    special_prior: float
    burn_in: int
    samples: int
    threads: int
    seed: int

    def __post_init__(self) -> None:
        for name, choices in ("model", MODELS), ("term_prior", _TERM_PRIORS):
            if (given := getattr(self, name)) not in choices:
                raise InputError(
                    f'there is no {name.replace("_", " ")} "{given}". '
                    f"Choose from {', '.join(choices)}."
                )
        check_whole("topics", self.topics, 1, MOST_TOPICS)
        check_lambda(self.lam)
        if self.lam and self.model != "balanced":
            raise InputError(f"{self.model} infers each document's lambda. Leave lambda out.")
        for name in "alpha", "gamma", "route_prior", "special_prior":
            check_positive(name, value := getattr(self, name))
            if not _LEAST_PRIOR <= value <= _MOST_PRIOR:
                raise InputError(f"{name} is {value}. Give {_LEAST_PRIOR:g} to {_MOST_PRIOR:g}.")
        check_whole("threads", self.threads, 1, 64)
        check_whole("seed", self.seed, 0)
        Schedule(self.burn_in, self.samples, 1)
        # NumPy's numbers would each compile a kernel of their own, and are not JSON.
        for name, kind in get_type_hints(Settings).items():
            object.__setattr__(self, name, kind(getattr(self, name)))

    def routes(self, terms: int) -> Routes:
        """The priors as kernels take them."""
        special, background = self.model != "balanced", self.model == "swb"
        return Routes(
            self.topics,
            terms,
            self.alpha,
            special,
            background,
            self.route_prior,
            self.special_prior,
        )
