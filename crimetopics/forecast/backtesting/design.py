"""Which periods a backtest forecasts, and how far ahead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crimetopics.errors import InputError, check_whole, some, warn
from crimetopics.forecast.coverage import Coverage
from crimetopics.forecast.history import LEAST_PERIODS
from crimetopics.forecast.periods import Unit

# A period is tested if the data covers this share of it. What is expected is scaled to match.
_ENOUGH = 0.5


@dataclass(frozen=True)
class Design:
    """The last `test_periods`, in runs of `horizon`, each forecast from `gap` periods before."""

    test_periods: int
    horizon: int
    gap: int

    def check(self, unit: Unit) -> None:
        """Refuse numbers that no data could serve."""
        check_whole("test-periods", self.test_periods, 1)
        check_whole("horizon", self.horizon, 1, min(self.test_periods, unit.most_ahead))
        check_whole("gap", self.gap, 0, unit.most_ahead - self.horizon)
        if self.test_periods % self.horizon:
            raise InputError(
                f"test-periods ({self.test_periods}) must be a multiple of the horizon "
                f"({self.horizon})."
            )

    def windows(self, coverage: Coverage, record: list[str]) -> list[pd.PeriodIndex]:
        """The runs of periods, less any of which the data has too little."""
        calendar, rows = coverage.calendar, coverage.placed.rows
        unit, test_periods = calendar.unit, self.test_periods
        end = len(calendar) - (coverage.unfinished or calendar.shares[-1] < _ENOUGH)
        ours = rows.times[rows.chosen & (rows.table["count"] > 0)].to_period(unit.freq)
        active = np.unique(ours.asi8 - calendar.periods[0].ordinal)
        # The first origin needs enough periods before it, two of which have incidents.
        needed = np.flatnonzero(calendar.observed)[:LEAST_PERIODS], active[:2]
        enough = len(needed[0]) == LEAST_PERIODS and len(needed[1]) == 2
        most = end - self.gap - max(part[-1] + 1 for part in needed) if enough else 0
        if test_periods > most:
            raise InputError(
                f"the history is too short to test {test_periods} {unit.name}s: "
                f"{rows.provenance.inputs} has incidents of {some(rows.categories, 3, ' and ')} "
                f"from {unit.label(ours.min())} to {unit.label(ours.max())}, and the first "
                f"forecast needs {LEAST_PERIODS} {unit.name}s before it. Give more data"
                + (f", or --test-periods {most} or fewer." if most > 0 else ".")
            )

        runs = np.arange(end - test_periods, end).reshape(-1, self.horizon)
        covered = (calendar.shares[runs] >= _ENOUGH).all(axis=1)
        if not np.isin(runs[covered], active).any():
            raise InputError(
                f"the last {test_periods} {unit.name}s have no incidents to score in a {unit.name} "
                "that the data covers. Raise --test-periods, or stop earlier with --until."
            )
        if not covered.all():
            skipped = ", ".join(calendar.labels[runs[~covered, 0]])
            warn(f"not tested, since data is missing: {skipped}.", record)
        return [calendar.periods[run] for run in runs[covered]]
