"""What a fit of crime topics has learnt: enough to label incidents, and no incident's row."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from crimetopics.arrays import Bools, Floats32
from crimetopics.cells.base import Cells
from crimetopics.cells.kinds import KINDS
from crimetopics.errors import Notice, warn
from crimetopics.geometry import DEGREES, project
from crimetopics.incidents.events import standard_columns
from crimetopics.incidents.periods import ALWAYS, Frequency
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.selection import RowFilter
from crimetopics.io.archive import Stored
from crimetopics.sampling.joint.assignment import memberships
from crimetopics.sampling.joint.observations import CATEGORY, PLACE, WEEK, WORDS
from crimetopics.topics.encoding import BLANK, Encoding, incident_numbers, joined_texts, read_texts
from crimetopics.topics.posterior import JointPosterior
from crimetopics.warning_codes import Code

# The keys in a model's file that hold plain JSON.
_PLAIN = "options", "periods", "fitted_until", "time_zone"
# New data is unlike the old if the model knows nothing of more than this share of it.
_UNFAMILIAR = 0.25


@dataclass(frozen=True)
class JointFit:
    """`options` are the keywords of the fit, and `time_zone` says how its times were read."""

    cells: Cells
    encoding: Encoding
    posterior: JointPosterior
    options: dict[str, Any]
    periods: list[str]
    fitted_until: str
    time_zone: str | None

    def memberships(
        self, incidents: pd.DataFrame, using: Collection[str], *, labelling: bool = False
    ) -> tuple[Floats32, Bools]:
        """Each row's chances[row, K], and whether it is of the model's categories and shift.

        In `labelling`, a row of an unknown category must have a known word.
        """
        standard_columns(incidents)  # Refuse what is no table of incidents.
        incidents, provenance = incidents.reset_index(drop=True), Provenance.from_table(incidents)
        zone = {} if self.time_zone is None else {"time_zone": self.time_zone}
        shift = Frequency.from_summary(self.options).shift
        choice = RowFilter(self.options["category"], shift, reading=zone)
        table = standard_columns(choice.screened(incidents))
        covered = choice.in_category(table["category"])
        if shift != ALWAYS:
            covered &= incidents.index.isin(choice.rows_of(incidents.dropna(subset="time")).index)

        # The rows of one incident get one topic, by the first of them and all their words.
        incident, texts = incident_numbers(table), None
        if WORDS in using and (name := self.options["text_column"]) is not None:
            texts = joined_texts(read_texts(incidents, name, provenance), incident)
        in_turn = np.argsort(~covered, kind="stable")
        first = in_turn[np.unique(incident[in_turn], return_index=True)[1]][incident]

        cell, profiles = np.zeros(len(table), np.int64), self.posterior.profiles
        if PLACE in using:
            assert self.cells.crs is not None
            degrees = table[["longitude", "latitude"]].to_numpy()
            cell = self.cells.locate(project(degrees, DEGREES, self.cells.crs))
        seen = self.encoding.observe(table, texts, provenance, cell.clip(0), self.cells.adjacency)
        if CATEGORY in using and seen.categories:
            # A category that never has a place was not fitted, and hours alone would mislabel it.
            known = (seen.category >= 0) | (np.diff(seen.terms.indptr) > 0)
            covered &= known | table["longitude"].notna().to_numpy()
            given = covered & (table["category"] != BLANK).to_numpy()
            if labelling:
                covered &= known | ~given
            _check_familiar(seen.category[given] >= 0, "category", "--category-column")
        if texts is not None:
            given = covered & (texts != "").to_numpy()
            _check_familiar(np.diff(seen.terms.indptr)[given] > 0, "word", "--text-column")
        chances = memberships(seen, profiles, using)
        if (outside := cell < 0).any():
            chances[outside] = memberships(seen[outside], profiles, {*using} - {PLACE})
        return chances[first], covered

    def stored(self) -> Stored:
        """For a model's file."""
        return {key: getattr(self, key) for key in _PLAIN} | {
            "cells": self.cells.stored(),
            "encoding": self.encoding.stored(),
            "posterior": self.posterior.stored(),
        }

    @classmethod
    def restore(cls, stored: Stored) -> Self:
        """The inverse of `stored`. Kernels trust the arrays' sizes, so those are checked."""
        cells = KINDS[stored["options"]["cells"]].restore(stored["cells"])
        encoding = Encoding.restore(stored["encoding"])
        posterior = JointPosterior.restore(stored["posterior"])
        profiles, hours = posterior.profiles, 0 if encoding.heaps is None else WEEK
        sizes = len(cells), len(encoding.categories), hours, len(encoding.vocabulary.terms)
        views = profiles.maps, profiles.categories, profiles.hours, profiles.terms
        if [view.shape for view in views] != [(len(profiles), size) for size in sizes]:
            raise ValueError("its parts differ in size")
        return cls(cells, encoding, posterior, **{key: stored[key] for key in _PLAIN})


def _check_familiar(known: Bools, what: str, flag: str) -> None:
    if (unknown := np.count_nonzero(~known)) > _UNFAMILIAR * len(known):
        message = (
            f"{unknown / len(known):.0%} of the rows have no {what} that the model knows, so their "
            f"topics are blank or rest on the rest. Check that {flag} is as it was in the fit."
        )
        warn(Notice(Code.UNFAMILIAR_ROWS, message))
