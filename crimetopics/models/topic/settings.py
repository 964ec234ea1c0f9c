"""How the topic model is to be fitted, once the user's options have been checked."""

import secrets
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from crimetopics.errors import InputError, check_whole
from crimetopics.models.covariates import Layer, read_covariates
from crimetopics.models.options import Options
from crimetopics.sampling import Priors
from crimetopics.sampling.core.chains import available_cores
from crimetopics.sampling.core.mixture import check_lambda
from crimetopics.sampling.core.stopping import BUDGET, Stopping

_MOST_TOPICS, _PAPERS_TOPICS = 50, 5
_MOST_THREADS = 4096


@dataclass(frozen=True)
class TopicSettings:
    """`pin` fixes one cell, as the paper does. Without `topics`, the data choose how many."""

    topics: int | None
    lam: float
    pin: bool
    blended: bool
    layers: list[Layer]
    built_in_covariates: bool
    priors: Priors
    stopping: Stopping
    seed: int
    threads: int
    progress: bool

    @classmethod
    def of(cls, options: Options) -> Self:
        """Check the options, choose the defaults and read the layers."""
        topics = options.topics
        if topics is not None:
            check_whole("topics", topics, 1, _MOST_TOPICS)
        elif options.model == "paper":
            topics = _PAPERS_TOPICS
        check_lambda(options.lam)
        threads = available_cores() if options.threads is None else options.threads
        check_whole("threads", threads, 1, _MOST_THREADS)
        seed = secrets.randbits(32) if options.random_state is None else options.random_state
        check_whole("seed", seed, 0)
        # The paper's steps mix too slowly for the rest of the budget to be of much use.
        budget = BUDGET // 2 if options.model == "paper" else BUDGET
        stopping = Stopping(options.burn_in, options.samples, options.chains, budget)
        layers = read_covariates(options.covariates)
        if layers and options.model not in ("blend", "topics"):
            raise InputError(
                f'the model "{options.model}" takes no covariates. Choose blend or topics.'
            )
        return cls(
            topics=topics and int(topics),
            lam=float(options.lam),
            pin=options.model == "paper",
            blended=options.model == "blend",
            layers=layers,
            built_in_covariates=bool(options.built_in_covariates) and options.model != "paper",
            priors=options.priors or Priors(),
            stopping=stopping,
            seed=int(seed),
            threads=int(threads),
            progress=options.progress,
        )

    def trial(self, burn_in: int, samples: int) -> Self:
        """The settings of a fit that only informs another: two chains, at most so long."""
        given = self.stopping
        burn_in = burn_in if given.burn_in is None else min(burn_in, given.burn_in)
        samples = samples if given.samples is None else min(samples, given.samples)
        return replace(self, stopping=Stopping(burn_in, samples, min(given.chains, 2)))

    def stored_options(self) -> dict[str, Any]:
        """The arguments of `Options` that say how many topics and sweeps, as plain JSON."""
        burn_in, samples = self.stopping.burn_in, self.stopping.samples
        return {
            "topics": self.topics,
            "burn_in": None if burn_in is None else int(burn_in),
            "samples": None if samples is None else int(samples),
            "chains": int(self.stopping.chains),
        }

    def describe(self) -> dict[str, Any]:
        """As plain JSON, under the options' names. What was left to the data is None."""
        return {
            "covariates": [layer.name for layer in self.layers],
            "built_in_covariates": self.built_in_covariates,
            "lambda": self.lam,
            **self.stored_options(),
            "priors": {name: float(value) for name, value in asdict(self.priors).items()},
        }
