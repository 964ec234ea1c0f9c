"""How the topic model is to be fitted, once the user's options have been checked."""

import secrets
from dataclasses import asdict, dataclass
from typing import Any, Self

from crimetopics.errors import InputError, check_whole
from crimetopics.forecast.covariates import Layer, read_covariates
from crimetopics.forecast.options import Options
from crimetopics.sampling import Priors
from crimetopics.sampling.chains import Schedule
from crimetopics.sampling.mixture import check_lambda
from crimetopics.sampling.workers import available_cores

_MOST_TOPICS = 50
_BURN_IN, _SAMPLES = 1000, 2000


@dataclass(frozen=True)
class TopicSettings:
    """`pin` fixes one cell, as the paper does."""

    topics: int
    lam: float
    pin: bool
    layers: list[Layer]
    built_in_covariates: bool
    priors: Priors
    schedule: Schedule
    seed: int
    threads: int
    progress: bool

    @classmethod
    def of(cls, options: Options) -> Self:
        """Check the options, choose the defaults and read the layers."""
        # Within the blend, more topics forecast no better and take longer to converge.
        default = 1 if options.model == "blend" else 5
        topics = default if options.topics is None else options.topics
        check_whole("topics", topics, 1, _MOST_TOPICS)
        check_lambda(options.lam)
        threads = available_cores() if options.threads is None else options.threads
        check_whole("threads", threads, 1)
        seed = secrets.randbits(32) if options.random_state is None else options.random_state
        check_whole("seed", seed, 0)
        schedule = Schedule(
            _BURN_IN if options.burn_in is None else options.burn_in,
            _SAMPLES if options.samples is None else options.samples,
            options.chains,
        )
        layers = read_covariates(options.covariates)
        if layers and options.model not in ("blend", "topics"):
            raise InputError(
                f'the model "{options.model}" takes no covariates. Choose blend or topics.'
            )
        return cls(
            topics=int(topics),
            lam=float(options.lam),
            pin=options.model == "paper",
            layers=layers,
            built_in_covariates=bool(options.built_in_covariates) and options.model != "paper",
            priors=options.priors or Priors(),
            schedule=schedule,
            seed=int(seed),
            threads=int(threads),
            progress=options.progress,
        )

    def stored_options(self) -> dict[str, Any]:
        """The arguments of `Options` that say how many topics and sweeps, as plain JSON."""
        return {"topics": self.topics} | {k: int(v) for k, v in asdict(self.schedule).items()}

    def describe(self) -> dict[str, Any]:
        """As plain JSON, under the options' names."""
        return {
            "covariates": [layer.name for layer in self.layers],
            "built_in_covariates": self.built_in_covariates,
            "topics": self.topics,
            "lambda": self.lam,
            **{name: int(value) for name, value in asdict(self.schedule).items()},
            "priors": {name: float(value) for name, value in asdict(self.priors).items()},
        }
