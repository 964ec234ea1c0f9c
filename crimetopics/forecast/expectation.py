"""Join a model's shares with the totals' model, which gives counts."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats, Floats32
from crimetopics.forecast.history import History
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.models.totals import draw_rates
from crimetopics.forecast.window import Lead
from crimetopics.sampling.random import RandomSource, Step

_TOTAL_DRAWS = 20_000


@dataclass(frozen=True)
class Expectation:
    """Each cell's expected count, and draws of the Poisson means of the cells and of the total."""

    expected: Floats
    draws: Floats32
    totals: Floats
    lead: Lead
    details: dict[str, Any]

    @classmethod
    def of(cls, model: Model, history: History, window: pd.PeriodIndex, seed: int) -> Self:
        """Forecast the window's periods together."""
        random, calendar = RandomSource(seed), history.calendar
        rates = draw_rates(
            calendar, history.totals, window, _TOTAL_DRAWS, random.generator(Step.TOTALS)
        )
        lead = Lead(window[0].ordinal - calendar.periods[-1].ordinal - 1, rates.mean(axis=0))
        rng = random.generator(Step.FORECAST)
        outlook, totals = model.outlook(lead, rng), rates.sum(axis=1)

        expected, draws = outlook.shares * totals.mean(), outlook.draws
        # Evenly spaced quantiles stand for the totals better than a few more draws would.
        levels = (rng.permutation(len(draws)) + 0.5) / len(draws)
        draws *= np.quantile(totals, levels).astype(np.float32)[:, None]
        draws *= (expected / draws.mean(axis=0, dtype=np.float64)).astype(np.float32)
        return cls(expected, draws, totals, lead, outlook.details)
