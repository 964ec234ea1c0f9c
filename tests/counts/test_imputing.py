import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.counts.coverage.gaps import CATEGORY, Gap, impute
from crimetopics.incidents.periods import Calendar, Frequency


def test_a_stray_row_in_the_silence_of_the_only_category_imputes_nothing():
    periods = pd.period_range("2022-01", "2022-05", freq="M")
    days, unit = periods.days_in_month.to_numpy(float), Frequency.from_summary({"period": "month"})
    calendar = Calendar(unit, periods, days, pd.Timestamp("2022-05-31"))
    gap = Gap(CATEGORY, pd.Timestamp("2022-02-01"), pd.Timestamp("2022-03-31"), categories=["A"])
    counts = sparse.csr_array(np.array([[20], [0], [1], [20], [20]]))
    imputed, left = impute({"A": counts}, [gap], calendar)
    assert imputed.sum() == 0
    assert left.tolist() == [1, 0, 0, 1, 1]
