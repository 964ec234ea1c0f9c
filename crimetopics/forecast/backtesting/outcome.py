"""What was forecast for one test period, and what came."""

from dataclasses import dataclass

import pandas as pd

from crimetopics.arrays import Floats


@dataclass(frozen=True)
class Outcome:
    """`expected` has each model's counts[D]. `outside` counts the incidents in no cell.

    `intervals` and `calibration` are this period's rows of the tables of those names.
    """

    period: str
    expected: dict[str, Floats]
    observed: Floats
    outside: int
    intervals: pd.DataFrame
    calibration: pd.DataFrame
    converged: bool = True

    @property
    def incidents(self) -> int:
        """All that came."""
        return int(self.observed.sum()) + self.outside
