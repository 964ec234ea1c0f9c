"""The settings of a forecast as users give them, and as they stand once checked."""

import secrets
from collections.abc import Sequence
from dataclasses import KW_ONLY, asdict, dataclass
from importlib.metadata import version
from typing import Any, Self

from crimetopics.errors import InputError, check_whole
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.covariates import CovariatesLike, read_covariates
from crimetopics.forecast.history import History
from crimetopics.forecast.models.baselines import BASELINES, Baseline
from crimetopics.forecast.models.blend import Blend
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.models.topic_model import TopicForecast, TopicSettings
from crimetopics.forecast.periods import Unit, unit_named
from crimetopics.forecast.rows import names_of
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.provenance import Provenance
from crimetopics.mesh import Mesh
from crimetopics.sampling import Priors
from crimetopics.sampling.chains import Schedule
from crimetopics.sampling.mixture import check_lambda
from crimetopics.sampling.workers import available_cores

_MODELS = ("blend", "topics", "paper", *BASELINES)
_MOST_TOPICS = 50
_BURN_IN, _SAMPLES = 1000, 2000


@dataclass(eq=False)
class Options:
    """The arguments of `Forecaster`, which describes them."""

    category: str | Sequence[str] | None = None
    _: KW_ONLY
    model: str = "blend"
    period: str = "month"
    cells: str | LayerLike | Mesh = "mesh"
    cutoff: float = 100.0
    max_edge: float = 400.0
    cell_size: float | None = None
    covariates: CovariatesLike | None = None
    built_in_covariates: bool = True
    topics: int | None = None
    lam: float = 0.0
    burn_in: int | None = None
    samples: int | None = None
    chains: int = 4
    threads: int | None = None
    priors: Priors | None = None
    random_state: int | None = 0
    progress: bool = False


@dataclass(frozen=True)
class Plan:
    """Checked options, with every default chosen and every layer read."""

    categories: list[str]
    model: str
    unit: Unit
    cells: Cells
    sampling: TopicSettings

    @classmethod
    def of(cls, options: Options) -> Self:
        """Check everything that can be checked without the incidents."""
        model = options.model
        if model not in _MODELS:
            raise InputError(f'there is no model "{model}". Choose from {", ".join(_MODELS)}.')
        return cls(
            names_of(options.category),
            model,
            unit_named(options.period),
            sampling=_topic_settings(options),
            cells=Cells.choose(options.cells, options.cutoff, options.max_edge, options.cell_size),
        )

    def fit(self, history: History, rehearsal: Rehearsal | None = None) -> Model:
        """The chosen model, fitted. It makes its own rehearsal if it needs one and has none."""
        if self.model not in ("blend", *BASELINES):
            return TopicForecast.fit(history, self.sampling)
        rehearsal = rehearsal or Rehearsal.of(history, self.cells)
        if self.model == "blend":
            return Blend.fit(history, rehearsal, self.sampling)
        return Baseline(self.model, rehearsal)

    def describe(self, provenance: Provenance) -> dict[str, Any]:
        """The version, seed and settings, for a summary."""
        sampling = self.sampling
        settings: dict[str, Any] = {
            "category": self.categories or None,
            "since": provenance.since,
            "until": provenance.until,
            "period": self.unit.name,
            **self.cells.describe(),
            "model": self.model,
        }
        if self.model not in BASELINES:
            settings |= {
                "covariates": [layer.name for layer in sampling.layers],
                "built_in_covariates": sampling.built_in_covariates,
                "topics": sampling.topics,
                "lambda": sampling.lam,
                **{name: int(value) for name, value in asdict(sampling.schedule).items()},
                "priors": {name: float(value) for name, value in asdict(sampling.priors).items()},
            }
        return {"version": version("crimetopics"), "seed": sampling.seed, "settings": settings}


def _topic_settings(options: Options) -> TopicSettings:
    # Within the blend, more topics forecast no better and take longer to converge.
    topics = (1 if options.model == "blend" else 5) if options.topics is None else options.topics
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
    return TopicSettings(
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
