"""The settings of a forecast, as they stand once checked."""

from dataclasses import dataclass, replace
from importlib.metadata import version
from typing import Any, Self

import pandas as pd

from crimetopics.cells.mesh import Mesh
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.space_time import SpaceTimeCounts, build_history
from crimetopics.counts.study_area import CellChoice, place_rows
from crimetopics.errors import InputError
from crimetopics.incidents.categories import match_categories, read_weights, weights_of
from crimetopics.incidents.events import Events
from crimetopics.incidents.layers import BoundaryLike
from crimetopics.incidents.periods import Frequency
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.selection import Rows, names_of
from crimetopics.incidents.timing import check_zone
from crimetopics.models.base import Model
from crimetopics.models.baselines import BASELINES, Baseline
from crimetopics.models.ensemble import Ensemble
from crimetopics.models.options import Options
from crimetopics.models.topic.model import TopicForecast
from crimetopics.models.topic.settings import TopicSettings
from crimetopics.models.validation import RollingValidation

_MODELS = ("blend", "topics", "paper", *BASELINES)


@dataclass(frozen=True)
class Plan:
    """Checked options, with every default chosen and every layer read."""

    categories: list[str]
    model: str
    unit: Frequency
    cells: CellChoice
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
            Frequency.of(options.period, options.week_start, options.hours, options.days),
            weights=None if options.weights is None else read_weights(options.weights),
            sampling=TopicSettings.of(options),
            cells=CellChoice.choose(
                options.cells, options.cutoff, options.max_edge, options.cell_size
            ),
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

    def count(self, coverage: Coverage) -> SpaceTimeCounts:
        """The rows by period and place."""
        return build_history(coverage, self.cells, self.categories)

    def fit(self, history: SpaceTimeCounts) -> Model:
        """The chosen model, fitted."""
        if self.model not in ("blend", *BASELINES):
            return TopicForecast.fit(history, self.sampling)
        rehearsal = RollingValidation.of(history, self.cells)
        if self.model == "blend":
            return Ensemble.fit(history, rehearsal, self.sampling)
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
