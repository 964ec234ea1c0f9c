"""What was forecast for one test period, and what came."""

from dataclasses import dataclass

import pandas as pd

from crimetopics.arrays import Floats


@dataclass(frozen=True)
class Outcome:
    """`expected` has each model's values[D], and `observed` what came, with harm weights if any.

    `outside` is what came to no cell, and `squares` each cell's sum of squared weights. `own` has
    both for the part of each cell that the force's own map takes, as [2, D]. `intervals`,
    `calibration` and `layouts` are this period's rows of the tables of those names.
    """

    period: str
    incidents: int
    expected: dict[str, Floats]
    observed: Floats
    outside: float
    squares: Floats
    own: Floats | None
    intervals: pd.DataFrame
    calibration: pd.DataFrame
    layouts: pd.DataFrame
    converged: bool = True

    @property
    def total(self) -> float:
        """All that came."""
        return float(self.observed.sum() + self.outside)
