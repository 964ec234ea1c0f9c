"""The columns that give each row its crime topic, and the rule that keeps a backtest of them fair.

Topics are learnt from places among other things. So a label that was fitted on a backtest's test
periods has seen where their incidents fell, even though it is not drawn from its own row's place.
Each row says until when its model was fitted, since nothing else survives a spreadsheet.
"""

import json
import re

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats32

# The last is short enough for a shapefile, and its value is text that no spreadsheet reformats.
TOPIC, PROBABILITY, FIT = "topic", "topic_probability", "topic_fit"
_FIT = re.compile(r"(\d+) topics? fitted until (\d{4}-\d\d-\d\d)")
# In a labelled table's `attrs`: its recorded categories.
_KEY = "crimetopics_categories"


def labelled(
    incidents: pd.DataFrame, chances: Floats32, covered: Bools, until: str
) -> pd.DataFrame:
    """A copy with the labels of chances[row, topic], which are blank where not `covered`."""
    topics = chances.shape[1]
    fit = f"{topics} topic{'s' * (topics > 1)} fitted until {until}"
    columns = {
        TOPIC: pd.arrays.IntegerArray(chances.argmax(axis=1) + 1, ~covered),
        PROBABILITY: np.where(covered, chances.max(axis=1).astype(float).round(4), np.nan),
        FIT: pd.Categorical.from_codes(np.zeros(len(chances), np.int8), pd.Index([fit])),
    }
    table = incidents.assign(**columns)
    # As one string, since pandas copies `attrs` deeply at every step.
    table.attrs[_KEY] = json.dumps(sorted(map(str, incidents["category"].unique())))
    return table
