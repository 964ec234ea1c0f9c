"""When in the week each hotspot's incidents come: its own record, shrunk towards similar ones'.

A hotspot has a few hundred incidents for 168 hours. So it starts from the hours that its mix of
crime topics and categories has across the whole area, and moves towards its own as far as it has
the incidents.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.arrays import Floats, Geometries
from crimetopics.cells.base import Cells
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.counts.study_area import Placed
from crimetopics.errors import InputError
from crimetopics.incidents.aoristic import START, hours_by_row, unknown_hours, week_spans
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.timing import check_zone
from crimetopics.models.features import shares_of
from crimetopics.sampling.joint.assignment import memberships
from crimetopics.sampling.joint.em import quick_topics
from crimetopics.sampling.joint.observations import CATEGORY, PLACE, WEEKEND, Observations

_HOUR = np.arange(7 * 24)
_APART = np.abs((_HOUR[:, None] - _HOUR + 12) % 24 - 12)
# [hour, hour]: how much an incident says of another hour. It says most of the same time of day, in
# the same part of the week.
_LIKENESS = np.exp(-((_APART / 1.5) ** 2) / 2) * np.where(WEEKEND[:, None] == WEEKEND, 1, 0.2)
# With so many incidents at like hours, a record counts as much as what it is shrunk towards.
_CREDIBLE = 15
# More topics than this fitted the noise in the hours.
_TOPICS, _FITS = 4, 2
# A shareable schedule knows only these parts of the week, of three hours a day each.
_BANDS = 8 * WEEKEND + _HOUR % 24 // 3
# If this share of the incidents have one time of day, it stands for an unknown one.
_UNTIMED = 0.9


@dataclass(frozen=True)
class HotspotHours:
    """Shares of the week's 168 hours, from Monday's first. They are 0 outside the chosen shift.

    Attributes:
        incidents: Of each hotspot's incidents, as [hotspot, hour].
        ranked: Of its harm if the categories have weights, and otherwise of its incidents again.
        city: Of the whole area's.
    """

    incidents: Floats
    ranked: Floats
    city: Floats

    @classmethod
    def from_record(cls, data: SpaceTimeCounts, shapes: Geometries) -> Self:
        """An incident that is known only to an interval or a day is shared over its hours."""
        placed, by_row, members = _record(data, shapes)
        rows = placed.rows
        codes, names = pd.factorize(rows.table["category"])
        kinds = sparse.eye_array(len(names), format="csr")[codes]
        by_kind = (by_row @ kinds).toarray().T
        smooth = shrunk_shares(by_kind.sum(axis=0), rows.shift.hours_of_week)
        city = shares_of(by_kind.sum(axis=0) + _CREDIBLE * len(_HOUR) * smooth)

        of_kinds = shrunk_shares(by_kind, city)
        mix = ((members.T * by_row.sum(axis=0)) @ kinds).toarray()
        usual = mix @ of_kinds + city
        # The topics tell more, but with few incidents they are noisy, and the categories steady.
        alike = shares_of(usual) + sum(_by_topics(placed, data.cells, members))
        incidents = shrunk_shares((by_row @ members).toarray().T, alike)
        if rows.weights is None:
            return cls(incidents, incidents, city)
        weights = np.array([rows.weights.get(name, 0) for name in names])
        city_harm = (weights * shares_of(by_kind.sum(axis=1))) @ of_kinds
        harm = (mix * weights) @ of_kinds + city_harm
        return cls(incidents, shares_of(incidents * harm / usual.clip(1e-12)), shares_of(city_harm))

    @classmethod
    def from_rounded(cls, data: SpaceTimeCounts, shapes: Geometries, step: int) -> Self:
        """From nothing but counts that could be published: by band, rounded, and none small."""
        placed, by_row, members = _record(data, shapes)
        open_, bands = placed.rows.shift.hours_of_week, np.eye(_BANDS.max() + 1)[_BANDS]

        def published(by_hour: Floats) -> Floats:
            counts = (by_hour @ bands).round(6)
            rounded = step * (counts / step).round() * (counts >= step)
            return np.asarray(rounded @ shares_of(bands.T * open_))

        city = shrunk_shares(published(by_row.sum(axis=1)), open_)
        incidents = shrunk_shares(published((by_row @ members).toarray().T), city)
        return cls(incidents, incidents, city)


def shrunk_shares(counts: Floats, usual: Floats) -> Floats:
    """Shares of counts[..., hour]: the `usual`, times a shrunk ratio of observed to expected."""
    expected = counts.sum(axis=-1, keepdims=True) * shares_of(usual)
    seen, due = (np.einsum("...h,hg->...g", one, _LIKENESS) for one in (counts, expected))
    return shares_of(usual * (seen + _CREDIBLE) / (due + _CREDIBLE))


def is_timed(times: "pd.Series[pd.Timestamp]") -> bool:
    """Whether recorded times tell the hours of the day."""
    return bool((times - times.dt.normalize()).value_counts(normalize=True).max() < _UNTIMED)


def check_timed(times: "pd.Series[pd.Timestamp]", provenance: Provenance) -> None:
    """Refuse recorded times from which no schedule can be drawn."""
    if not is_timed(times):
        raise InputError(
            f"{provenance.inputs} gives no time of day for all or nearly all of these incidents, "
            "so --patrol-hours cannot tell when to be there. Leave it out, or export the incidents "
            "with their times."
        )
    check_zone(provenance)


def _by_topics(placed: Placed, cells: Cells, members: sparse.csr_array) -> Iterator[Floats]:
    """Each hotspot's shares of the hours by its mix of crime topics, from each of some quick fits.

    The topics are those of the chosen categories at all hours, so a shift learns from the rest.
    """
    rows, cell = placed.rows, cells.locate(placed.places)[placed.place]
    category = rows.table["category"].cat.codes.to_numpy().astype(np.int64)
    first, length = week_spans(rows.table, unknown_hours(rows.table))
    order = np.lexsort((category, cell, first, length))  # That of the file must not matter.
    own = order.repeat((rows.table["count"].to_numpy() * (rows.in_category & (cell >= 0)))[order])
    seen = Observations.from_arrays(
        cell[own], cells.adjacency, category=category[own], hours=(first[own], length[own])
    )
    for seed in range(_FITS):
        topics = quick_topics(seen, _TOPICS, seed, runs=1)
        mix = members[own].T @ memberships(seen, topics, (PLACE, CATEGORY))
        yield shares_of(mix @ topics.hours * rows.shift.hours_of_week)


def _record(
    data: SpaceTimeCounts, shapes: Geometries
) -> tuple[Placed, sparse.csr_array, sparse.csr_array]:
    """The rows, the chosen incidents as [hour, row], and their shares [row, hotspot]."""
    if data.source is None:
        raise InputError(
            "this model was stored without its incidents, which --patrol-hours needs. Fit it again."
        )
    rows = (placed := data.source.placed).rows
    check_timed(rows.table[START][rows.in_category], rows.provenance)
    members = data.cells.apportion_in(shapes, placed.places)[placed.place]
    return placed, hours_by_row(rows.table, rows.shift, rows.in_category), members
