"""Tell incidents under the wrong headings, or under none, from the other tables in a folder."""

import re
from collections.abc import Sequence

from crimetopics.incidents.columns import what
from crimetopics.incidents.columns.sample import Sample
from crimetopics.incidents.columns.streets import street_columns

_DATE = re.compile(
    r"\d{4}[-/.]\d\d?\b|\d\d?[-/.]\d\d?[-/.]\d{2,4}\b|\d\d?[- ]?[^\W\d]{3,9}[- ,]*\d{2,4}\b|"
    r"[^\W\d]{3,9}\.? \d\d?,? \d{4}|(19|20)\d\d[01]\d[0-3]\d$"
)
_COORDINATE = re.compile(r"(?<![\w.:/-])-?(\d{1,3}[.,]\d{3,}|\d{5,8}([.,]\d+)?)(?![\w:/-])")
_MANY = 20


def is_a_row(cells: Sequence[str]) -> bool:
    """Whether a line has a date and two coordinates, as no header does."""
    numbers = sum(len(_COORDINATE.findall(cell)) for cell in cells)
    return len(cells) > 1 and numbers >= 2 and any(map(_DATE.match, cells))


def resembles_incidents(sample: Sample) -> bool:
    """Whether a table's values tell of incidents, and not of stations, codes or monthly totals."""
    columns = range(len(sample.headings))
    # A run's own tables have places and offences too.
    if "expected" in sample.keys:
        return False
    dates = [index for index in columns if sample.mostly(index, _DATE.match)]
    busy = any(_are_frequent(sample.cells(index)) for index in dates)
    offences = any(
        _recur(sample.cells(index))
        for index in columns
        if what.offence_share(sample, index) >= 0.5 or what.promises_offences(sample.keys[index])
    )
    coordinates = sum(
        len(_COORDINATE.findall(sample.values[index][0]))
        for index in columns
        if index not in dates and sample.mostly(index, _COORDINATE.search)
        if len(set(sample.values[index])) > 1 or len(sample.rows) < _MANY
    )
    if coordinates >= 2 or sample.shaped:
        return offences or busy
    if street_columns(sample, set(dates)):
        return bool(dates) and (offences or busy)
    return bool(dates) and offences and what.choose_count(sample, set()) is None


def _recur(cells: Sequence[str]) -> bool:
    """A list of offences or their codes has each one once."""
    return len(cells) < _MANY or 2 * len(set(cells)) <= len(cells)


def _are_frequent(dates: Sequence[str]) -> bool:
    """Whether there are many rows to a year. The days on which stations opened are spread out."""
    years = {found[0] for date in dates if (found := re.search(r"(19|20)\d\d", date))}
    return len(dates) >= _MANY * max(1, len(years)) and len(set(dates)) > 1
