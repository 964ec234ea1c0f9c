"""The settings of a forecast, as they stand once checked."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Self

import pandas as pd

from crimetopics.errors import InputError
from crimetopics.forecast.categories import match_categories
from crimetopics.forecast.cells import Cells
from crimetopics.forecast.coverage import Coverage
from crimetopics.forecast.events import Events
from crimetopics.forecast.history import History, build_history
from crimetopics.forecast.models.baselines import BASELINES, Baseline
from crimetopics.forecast.models.blend import Blend
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.models.settings import TopicSettings
from crimetopics.forecast.models.topic_model import TopicForecast
from crimetopics.forecast.options import Options
from crimetopics.forecast.periods import Unit
from crimetopics.forecast.placing import place_rows
from crimetopics.forecast.rows import Rows, names_of
from crimetopics.forecast.weights import read_weights, weights_of
from crimetopics.incidents.boundary import BoundaryLike
from crimetopics.incidents.parsing.zones import check_zone
from crimetopics.incidents.provenance import Provenance
from crimetopics.mesh import Mesh

_MODELS = ("blend", "topics", "paper", *BASELINES)


@dataclass(frozen=True)
class Plan:
    """Checked options, with every default chosen and every layer read."""

    categories: list[str]
    model: str
    unit: Unit
    cells: Cells
    sampling: TopicSettings
    weights: dict[str, float] | None

    @classmethod
    def of(cls, options: Options) -> Self:
        """Check everything that can be checked without the incidents."""
        model = options.model
        if model not in _MODELS:
            raise InputError(f'there is no model "{model}". Choose from {", ".join(_MODELS)}.')
        return cls(
            names_of(options.category),
            model,
            Unit.of(options.period, options.week_start, options.hours, options.days),
            weights=None if options.weights is None else read_weights(options.weights),
            sampling=TopicSettings.of(options),
            cells=Cells.choose(options.cells, options.cutoff, options.max_edge, options.cell_size),
        )

    def quiet(self) -> Self:
        """The same, showing no progress."""
        return replace(self, sampling=replace(self.sampling, progress=False))

    def rows(self, incidents: pd.DataFrame, boundary: BoundaryLike | None) -> Rows:
        """The table, checked. A category with the weight 0 is not among those to forecast."""
        events = Events.from_table(incidents, boundary)
        names = match_categories(events, self.categories)
        weights = None if self.weights is None else weights_of(names, self.weights)
        names = [name for name in names if weights is None or weights[name]]
        if self.unit.name == "day":
            check_zone(events.provenance)
        (rows := Rows.from_events(events, names, self.unit.shift, weights)).check_chosen()
        return rows

    def cover(self, rows: Rows, mesh: Mesh | None) -> Coverage:
        """What the rows cover within the mesh, or else within their study area."""
        return Coverage(place_rows(rows, mesh), self.unit)

    def count(self, coverage: Coverage) -> History:
        """The rows by period and place."""
        return build_history(coverage, self.cells, self.categories)

    def fit(self, history: History) -> Model:
        """The chosen model, fitted."""
        if self.model not in ("blend", *BASELINES):
            return TopicForecast.fit(history, self.sampling)
        rehearsal = Rehearsal.of(history, self.cells)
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
            "where": provenance.reading.get("where"),
            **self.unit.describe(),
            "weights": self.weights,
            **self.cells.describe(),
            "model": self.model,
        }
        if self.model not in BASELINES:
            settings |= sampling.describe()
        return {"version": version("crimetopics"), "seed": sampling.seed, "settings": settings}
