"""The columns that give each row its crime topic, and the rule that keeps a backtest of them fair.

Topics are learnt from places among other things. So a label that was fitted on a backtest's test
periods has seen where their incidents fell, even though it is not drawn from its own row's place.
Each row says until when its model was fitted, since nothing else survives a spreadsheet.
"""

import json
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats32
from crimetopics.errors import InputError
from crimetopics.incidents.columns.sample import heading_key
from crimetopics.incidents.conditions import as_conditions
from crimetopics.incidents.provenance import Provenance

# The last is short enough for a shapefile, and its value is text that no spreadsheet reformats.
TOPIC, NAME, PROBABILITY, FIT = "topic", "topic_name", "topic_probability", "topic_fit"
_FIT = re.compile(r"(\d+) topics? fitted until (\d{4}-\d\d-\d\d)")
_NUMBER = re.compile(r"[1-9]\d?([.,]0+)?")
_BLANKS = {"", "(blank)", "<NA>", "nan"}
# In a labelled table's `attrs`: its recorded categories.
_KEY = "crimetopics_categories"


def labelled(
    incidents: pd.DataFrame, chances: Floats32, covered: Bools, until: str
) -> pd.DataFrame:
    """A copy with the labels of chances[row, topic], which are blank where not `covered`.

    They replace an earlier model's labels, but a user's own `topic` becomes `own_topic`.
    """
    keys = {name: heading_key(str(name)) for name in incidents}
    if heading_key(FIT) not in keys.values():
        ours = {*map(heading_key, (TOPIC, NAME, PROBABILITY))}
        own = {name: f"own_{name}" for name, key in keys.items() if key in ours}
        incidents = incidents.rename(columns=own)
    topics = chances.shape[1]
    fit = f"{topics} topic{'s' * (topics > 1)} fitted until {until}"
    columns: dict[str, Any] = {
        TOPIC: pd.arrays.IntegerArray(chances.argmax(axis=1) + 1, ~covered),
        PROBABILITY: np.where(covered, chances.max(axis=1).astype(float).round(4), np.nan),
        FIT: pd.Categorical.from_codes(np.zeros(len(chances), np.int8), pd.Index([fit])),
    }
    table = incidents.assign(**columns)
    # As one string, since pandas copies `attrs` deeply at every step.
    table.attrs[_KEY] = json.dumps(sorted(_values(incidents["category"])))
    return table


def label_keys(headings: Iterable[str]) -> set[str]:
    """The keys of the columns that reading must keep, if a file has been labelled."""
    keys = {*map(heading_key, (TOPIC, NAME, FIT))}
    return keys if heading_key(FIT) in map(heading_key, headings) else set()


def fitted_until(incidents: pd.DataFrame) -> pd.Timestamp | None:
    """The last day that the table's topics have seen, if its categories or rows rest on them."""
    provenance = Provenance.from_table(incidents)
    columns = {heading_key(str(name)): incidents[name] for name in incidents}
    headings = {*map(heading_key, provenance.columns.get("category", "category").split(" / "))}
    conditions = as_conditions(provenance.reading.get("where"))
    named = headings | {heading_key(condition.column) for condition in conditions}
    topic = incidents["category"] if TOPIC in headings else columns.get(TOPIC)
    marks = _values(columns[heading_key(FIT)]) if heading_key(FIT) in columns else ()
    fits = [found for mark in marks if (found := _FIT.search(mark))]
    by_name = heading_key(NAME) in named
    if not (fits or by_name or (topic is not None and _are_numbers(_values(topic)))):
        return None

    made = _unrecorded(incidents, from_other_column=bool(fits) and headings != {"category"})
    if topic is None:
        rests = by_name or bool(made)
    else:
        rests = (
            bool(named & {TOPIC, heading_key(NAME)})
            or bool(made & _whole_topics(incidents["category"], topic))
            or (len(_values(topic)) == 1 and any(int(fit[1]) > 1 for fit in fits))
        )
    if rests and not fits:
        raise InputError(
            f"the topics of {provenance.inputs} do not say when they were fitted, so a backtest of "
            f"them may be circular. Keep the column {FIT} beside them. If they are not from "
            "crimetopics, give their column another name."
        )
    return max(pd.Timestamp(fit[2]) for fit in fits) if rests else None


def check_unseen(until: pd.Timestamp | None, origin: pd.Period, inputs: str) -> None:
    """Refuse topics that have seen the period at a backtest's first `origin`, or a later one."""
    if until is not None and until >= origin.start_time:
        eve = origin.start_time - pd.Timedelta(days=1)
        raise InputError(
            f"the topics of {inputs} were fitted on incidents until {until:%Y-%m-%d}, but the "
            f"backtest's first forecast may know nothing after {eve:%Y-%m-%d}, so it would be "
            f"circular. Fit them with crimetopics topics --until {eve:%Y-%m-%d}, and label all "
            "the rows with crimetopics topics --model RUN. In Python, fit the earlier rows and "
            f"transform them all. If no topic chose these rows, drop the columns {TOPIC} and {FIT}."
        )


def _values(column: "pd.Series[str]") -> set[str]:
    return {str(value).strip() for value in column.unique()} - _BLANKS


def _are_numbers(values: set[str]) -> bool:
    return bool(values) and all(map(_NUMBER.fullmatch, values))


def _unrecorded(incidents: pd.DataFrame, from_other_column: bool) -> set[str]:
    """The categories that may have been made of topics, since they are not the recorded ones."""
    names = _values(incidents["category"])
    if _KEY in incidents.attrs:
        return names - {*json.loads(incidents.attrs[_KEY])}
    topics = _values(incidents[NAME]) if NAME in incidents else set()
    return names if from_other_column or _are_numbers(names) or names == topics else set()


def _whole_topics(category: "pd.Series[str]", topic: "pd.Series[str]") -> set[str]:
    """The categories that share no topic with another, if there is another."""
    pairs = pd.DataFrame({"category": category.array, "topic": topic.array}).drop_duplicates()
    names = _values(pairs["category"])
    split = _values(pairs["category"][pairs["topic"].duplicated(keep=False)])
    return names - split if pairs["category"].nunique(dropna=False) > 1 else set()
