"""The settings of a forecast, as they stand once checked."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any, Self

from crimetopics.errors import InputError
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.history import History
from crimetopics.forecast.models.baselines import BASELINES, Baseline
from crimetopics.forecast.models.blend import Blend
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.models.settings import TopicSettings
from crimetopics.forecast.models.topic_model import TopicForecast
from crimetopics.forecast.options import Options
from crimetopics.forecast.periods import Unit, unit_named
from crimetopics.forecast.rows import names_of
from crimetopics.incidents.provenance import Provenance

_MODELS = ("blend", "topics", "paper", *BASELINES)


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
            sampling=TopicSettings.of(options),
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
            settings |= sampling.describe()
        return {"version": version("crimetopics"), "seed": sampling.seed, "settings": settings}
