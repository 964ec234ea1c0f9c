"""Which periods a backtest forecasts, and how far ahead."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from crimetopics.errors import InputError, check_whole, warn
from crimetopics.forecast.history import LEAST_PERIODS
from crimetopics.forecast.periods import Calendar, Unit
from crimetopics.forecast.rows import Rows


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

    def windows(self, calendar: Calendar, rows: Rows, record: list[str]) -> list[pd.PeriodIndex]:
        """The runs of periods, less any that the data does not cover whole."""
        unit, test_periods = calendar.unit, self.test_periods
        end = np.flatnonzero(calendar.whole).max(initial=-1) + 1
        ours = rows.times[rows.chosen & (rows.table["count"] > 0)].to_period(unit.freq)
        active = np.unique(ours.asi8 - calendar.periods[0].ordinal)
        # The first origin needs enough periods before it, two of which have incidents.
        needed = np.flatnonzero(calendar.observed)[:LEAST_PERIODS], active[:2]
        enough = len(needed[0]) == LEAST_PERIODS and len(needed[1]) == 2
        most = end - self.gap - max(part[-1] + 1 for part in needed) if enough else 0
        if test_periods > most:
            raise InputError(
                f"the history is too short to test {test_periods} {unit.name}s: "
                f"{rows.provenance.inputs} has incidents of {' and '.join(rows.categories)} from "
                f"{unit.label(ours.min())} to {unit.label(ours.max())}, and the first forecast "
                f"needs {LEAST_PERIODS} {unit.name}s before it. Give more data"
                + (f", or --test-periods {most} or fewer." if most > 0 else ".")
            )

        runs = np.arange(end - test_periods, end).reshape(-1, self.horizon)
        covered = calendar.whole[runs].all(axis=1)
        if not np.isin(runs[covered], active).any():
            raise InputError(
                f"the last {test_periods} {unit.name}s have no incidents to score in a {unit.name} "
                "that the data covers. Raise --test-periods, or stop earlier with --until."
            )
        if not covered.all():
            skipped = ", ".join(calendar.labels[runs[~covered, 0]])
            warn(f"not tested, since data is missing: {skipped}.", record)
        return [calendar.periods[run] for run in runs[covered]]
