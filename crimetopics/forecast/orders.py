"""All that a forecast is asked for besides its dates, read and checked before any fitting."""

from dataclasses import dataclass
from typing import Self

import pandas as pd
import shapely

from crimetopics.forecast.issued import Issued, RunLike
from crimetopics.geometry import DEGREES
from crimetopics.hotspots.population import Population
from crimetopics.hotspots.select import Budget, SizeLike, check_within, laid_out
from crimetopics.incidents.layers import LayerLike

# In degrees: a study area may reach about a kilometre beyond its incidents.
_MARGIN = 0.01


@dataclass(frozen=True)
class Orders:
    """The budget, the run whose ids to carry on, and the residents to compare."""

    budget: Budget
    previous: Issued | None
    residents: Population | None

    @classmethod
    def of(
        cls,
        coverage: float = 0.01,
        top: int | None = None,
        patrol_size: SizeLike | None = None,
        areas: LayerLike | None = None,
        area_column: str | None = None,
        previous: RunLike | None = None,
        population: LayerLike | None = None,
    ) -> Self:
        """From the arguments of `Forecaster.predict`."""
        return cls(
            Budget.of(coverage, top, patrol_size, areas, area_column),
            None if previous is None else Issued.of(previous),
            None if population is None else Population.read(population),
        )

    def check_near(self, incidents: pd.DataFrame) -> None:
        """Refuse layers of another place at once. Otherwise that shows only after the fit."""
        places = incidents[["longitude", "latitude"]]
        extent = shapely.box(*places.min(), *places.max()).buffer(_MARGIN)
        if (districts := self.budget.districts) is not None:
            check_within(laid_out(districts, DEGREES), extent, self.budget.source)
        if self.residents is not None:
            self.residents.check(extent, DEGREES)
