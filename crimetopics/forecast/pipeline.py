"""The steps from a table of incidents to a fitted model, as the settings ask for them."""

from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any, Self

import geopandas as gpd
import pandas as pd

from crimetopics.cells.base import Cells
from crimetopics.cells.kinds import is_given
from crimetopics.cells.mesh import read_shapes, store_shapes
from crimetopics.counts.cell_choice import CellChoice
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.space_time import SpaceTimeCounts, build_counts
from crimetopics.counts.study_area import place_rows
from crimetopics.incidents.categories import read_weights
from crimetopics.incidents.layers import BoundaryLike
from crimetopics.incidents.periods import Frequency
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.selection import Rows, check_rows, names_of
from crimetopics.incidents.timing import check_zone
from crimetopics.io.archive import Stored
from crimetopics.models.base import Model
from crimetopics.models.covariates import Layer, read_covariates
from crimetopics.models.per_category import PerCategoryModel
from crimetopics.models.registry import build_model, model_type
from crimetopics.sampling import Priors
from crimetopics.settings.forecast import CellSettings, ModelSettings
from crimetopics.settings.incidents import Selection

GROUPS = (Selection, CellSettings, ModelSettings)


@dataclass(frozen=True)
class Pipeline:
    """A forecaster's settings, with their files read and their model built.

    Without `categories`, all are forecast.
    """

    selection: Selection
    settings: ModelSettings
    categories: list[str]
    unit: Frequency
    weights: dict[str, float] | None
    cells: CellChoice
    layers: list[Layer]
    model: PerCategoryModel

    @classmethod
    def from_keywords(cls, given: dict[str, Any]) -> Self:
        """Check all that can be checked of `Forecaster`'s keywords without the incidents."""
        selection, settings = Selection.from_keywords(given), ModelSettings.from_keywords(given)
        unit = Frequency.from_summary(dict(selection))
        weights = None if selection.weights is None else read_weights(selection.weights)
        layers = read_covariates(settings.covariates)
        model = PerCategoryModel(build_model(settings.model, settings, layers), weights)
        cells = CellChoice.from_settings(CellSettings.from_keywords(given))
        return cls(
            selection, settings, names_of(selection.category), unit, weights, cells, layers, model
        )

    @classmethod
    def from_stored(cls, options: Stored, cells: Cells, model: Model | None) -> Self:
        """The inverse of `to_stored`. The user's own cells and model are not among the options."""
        restored = {
            "model": options["model"] if model is None else model,
            "cells": cells if is_given(options["cells"]) else options["cells"],
            "covariates": {one["name"]: _read_layer(one) for one in options["covariates"]} or None,
            "priors": Priors(**options["priors"]),
        }
        return cls.from_keywords(options | restored)

    @property
    def seed(self) -> int:
        """The one that was given, or drawn."""
        return self.settings.seed

    def rows(self, incidents: pd.DataFrame, boundary: BoundaryLike | None) -> Rows:
        """The table, checked. A category with the weight 0 is not among those to forecast."""
        rows = check_rows(incidents, self.categories, boundary, self.unit.shift, self.weights)
        if self.unit.name == "day":
            check_zone(rows.provenance)
        return rows

    def suited_to(self, rows: Rows) -> Self:
        """With other cells, if these rows cannot be forecast on those that were asked for."""
        return replace(self, cells=self.cells.suited_to(rows))

    def cover(self, rows: Rows, cells: Cells | None = None) -> Coverage:
        """What the rows cover within these cells, or else the user's own, or else their area."""
        placed = self.cells.place(rows) if cells is None else place_rows(rows, cells)
        return Coverage(placed, self.unit)

    def count(self, coverage: Coverage) -> SpaceTimeCounts:
        """The rows by period and place."""
        return build_counts(coverage, self.cells, self.categories)

    def keywords(self) -> dict[str, Any]:
        """The inverse of `from_keywords`."""
        return self.selection.keywords() | self.cells.settings.keywords() | self.settings.keywords()

    def to_summary(self, provenance: Provenance) -> dict[str, Any]:
        """The version, seed and settings. A model without a sampler has only its own."""
        model = self.model.describe()
        if model_type(self.model.name).sampled:
            model = self.settings.to_summary() | model
            del model["seed"]
        settings = {
            **self.selection.to_summary(**self._selected()),
            "since": provenance.since,
            "until": provenance.until,
            "where": provenance.reading.get("where"),
            **self.cells.describe(),
            **model,
        }
        return {"version": version("crimetopics"), "seed": self.seed, "settings": settings}

    def to_stored(self) -> Stored:
        """The options of a stored model, which hold what was read from any file but the cells."""
        priors = asdict(self.settings.priors or Priors())
        cells = self.cells.settings.to_stored(**self.cells.describe())
        return {
            **self.selection.to_stored(**self._selected()),
            **{name: value for name, value in cells.items() if value is not None},
            **self.settings.to_stored(
                model=self.model.name,
                covariates=[_store_layer(layer) for layer in self.layers],
                priors={name: float(value) for name, value in priors.items()},
            ),
        }

    def _selected(self) -> dict[str, Any]:
        return {"category": self.categories or None, "weights": self.weights} | self.unit.describe()


def _store_layer(layer: Layer) -> Stored:
    shapes, crs = store_shapes(layer.shapes.to_numpy()), layer.shapes.crs.to_wkt()
    return {"name": layer.name, "shapes": shapes, "crs": crs, "values": layer.values}


def _read_layer(stored: Stored) -> gpd.GeoDataFrame | tuple[gpd.GeoDataFrame, str]:
    table = gpd.GeoDataFrame(geometry=read_shapes(stored["shapes"]), crs=stored["crs"])
    return table if stored["values"] is None else (table.assign(value=stored["values"]), "value")
