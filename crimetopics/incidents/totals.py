"""Tell what a column of counts means: totals, withdrawals, or something within one incident."""

import numpy as np
import pandas as pd

from crimetopics.errors import InputError
from crimetopics.incidents.columns.what import counts_incidents
from crimetopics.incidents.columns.which import is_case_heading
from crimetopics.incidents.layout import COUNT
from crimetopics.incidents.repeats.records import Records
from crimetopics.incidents.values import mixed

# Counts that add less than this share to the rows would hardly change a forecast.
_SLIGHT = 0.02
# Totals have one row for a period, place and category. A few may have been split.
_SINGLE = 0.9
# If a usual minute and place has more than this, it is an amount of something else.
_MOST_AT_ONCE = 20


def are_totals(rows: pd.DataFrame, headings: dict[str, str], label: str) -> bool:
    """Whether each row stands for its count of incidents. Refuse a file that does not show it."""
    heading, counts = headings["count"], rows[COUNT].to_numpy()
    records = Records.of(rows)
    if "id" in headings and (is_case_heading(headings["id"]) or records.resolution <= 60):
        return False
    if counts_incidents(heading):
        return True
    place = mixed(records.x, records.y)
    single = len(pd.unique(mixed(place, records.seconds, records.kinds))) >= _SINGLE * len(rows)
    monthly = records.resolution > 3600 and rows["time"].dropna().dt.is_month_start.all()
    recurring = records.resolution >= 3600 and 2 * len(pd.unique(place)) <= len(rows)
    if single and (monthly or recurring):
        return True
    if records.resolution <= 60 and np.median(counts) > _MOST_AT_ONCE:
        return False
    if (total := np.maximum(counts, 1).sum()) <= (1 + _SLIGHT) * len(rows):
        return False
    raise InputError(
        f'{label} has {len(rows):,} rows, but its column "{heading}" adds up to about {total:,}. '
        f'If the rows are totals, give --count-column "{heading}". If each is one incident, give '
        "--count-column none."
    )
