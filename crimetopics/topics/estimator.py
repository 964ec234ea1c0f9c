"""The estimator that users call: fit incidents, read the topics, and label incidents with them."""

from collections.abc import Collection
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.cells.base import Cells
from crimetopics.cells.kinds import is_given
from crimetopics.counts.cell_choice import CellChoice
from crimetopics.counts.coverage.account import Coverage
from crimetopics.counts.quality import data_notices
from crimetopics.counts.space_time import build_counts
from crimetopics.descriptions.evidence import Evidence
from crimetopics.descriptions.fitted import FittedTopics
from crimetopics.descriptions.topics import Descriptions
from crimetopics.errors import InputError, Notice, warn
from crimetopics.incidents import topic_labels
from crimetopics.incidents.aoristic import known_from
from crimetopics.incidents.layers import BoundaryLike
from crimetopics.incidents.layout import ONE_CATEGORY
from crimetopics.incidents.periods import Frequency
from crimetopics.incidents.selection import check_rows, names_of
from crimetopics.io.archive import reading_archive, write_archive
from crimetopics.io.output import replacing_model
from crimetopics.io.sources import PathLike
from crimetopics.models.covariates import check_layers, covariate_table, read_covariates
from crimetopics.options import Part, documented, keyword_attributes
from crimetopics.progress import track
from crimetopics.sampling.joint.assignment import memberships
from crimetopics.sampling.joint.observations import CATEGORY, HOURS, PLACE, WORDS
from crimetopics.sampling.joint.recurrence import STABLE
from crimetopics.settings.analyses import TopicSettings
from crimetopics.settings.forecast import CellSettings
from crimetopics.settings.incidents import INSPECTED, Selection
from crimetopics.threads import running, serial_blas
from crimetopics.topics import tables
from crimetopics.topics.encoding import Encoded, read_texts
from crimetopics.topics.fitted import JointFit
from crimetopics.topics.posterior import JointPosterior, sample
from crimetopics.topics.report import TopicReport
from crimetopics.warning_codes import Code

_KIND = "crime topics"
_PARTS = Part(Selection, INSPECTED), Part(CellSettings), Part(TopicSettings)
_OPTIONS = {option.keyword: option for part in _PARTS for option in part.options()}
_WITHOUT_PLACE = CATEGORY, HOURS, WORDS
_NOTHING_RECURS = (
    "no topic is stable: these incidents show no kinds that recur. More incidents, finer "
    "categories or narratives may show some."
)


@dataclass(eq=False)
class CrimeTopics(keyword_attributes(*_PARTS, positional="category")):  # type: ignore[misc]
    """Finds kinds of incident that share places, categories, hours of the week and words.

    Each argument is also an attribute, which may be changed before the next fit. The topics are in
    the attributes whose names end in an underscore.
    """

    def __post_init__(self) -> None:
        self._fit: JointFit | None = None
        self._settings()

    def fit(self, incidents: pd.DataFrame, *, boundary: BoundaryLike | None = None) -> Self:
        """Learn from a table of `read_incidents`, or any filtered copy of one.

        The study area is your own cells, or else `boundary`, or else the one that the table was
        read with, or else an outline of the incidents of all categories.
        """
        unit, cells, settings = self._settings()
        choice, layers = CellChoice.from_settings(cells), read_covariates(settings.covariates)
        wanted = names_of(self.category)
        with track("Building the cells", show=settings.progress):
            rows = check_rows(incidents, wanted, boundary, unit.shift)
            name, provenance = settings.text_column, rows.provenance
            texts = None if name is None else read_texts(incidents, name, provenance)
            if texts is not None and texts.name == CATEGORY and not wanted:
                # Reading took the narratives for categories, which a summary would list.
                rows = check_rows(
                    incidents.assign(category=ONE_CATEGORY), None, boundary, unit.shift
                )
            choice = choice.suited_to(rows)
            coverage = Coverage(choice.place(rows), unit, forecasting=False)
            choice.check_precision(placed := coverage.placed)
            data = build_counts(coverage, choice, wanted, forecasting=False)
            check_layers(layers, data.cells, provenance.reading.get("crs"))
            encoded = Encoded.from_placed(placed, data, texts)
        record = data.provenance.warnings
        for notice in data_notices(data, coverage):
            if notice.code is not Code.FEW_INCIDENTS:  # Stability says more of that.
                warn(notice, record)

        with running(threads=settings.threads, progress=settings.progress), serial_blas():
            covariates = covariate_table(data, layers, built_in=True).to_numpy()
            posterior = sample(encoded.seen, covariates, settings)
        if not (posterior.stability >= STABLE).any():
            warn(Notice.public(Code.NO_STABLE_TOPICS, _NOTHING_RECURS), record)

        table = placed.rows.table.iloc[encoded.source]
        options = {
            "category": wanted or None,
            **unit.describe(),
            **choice.describe(),
            **settings.to_stored(covariates=[layer.name for layer in layers]),
        }
        until = f"{known_from(placed.rows.table).max():%Y-%m-%d}"
        about = [*data.calendar.labels], until, provenance.reading.get("time_zone")
        self._fit = JointFit(data.cells, encoded.encoding, posterior, options, *about)

        self.data_, self.placed_, self.term_counts_ = data, placed, encoded.term_counts
        self.probabilities_ = memberships(encoded.seen, posterior.profiles)
        self.incidents_ = pd.DataFrame(
            {
                "row": table.index,
                "source": encoded.source,
                "period": encoded.seen.period,
                "cell": encoded.seen.cell,
                "place": placed.place[encoded.source],
                "category": table["category"].array,
                "topic": self.probabilities_.argmax(axis=1) + 1,
                "topic_probability": self.probabilities_.max(axis=1),
            }
        )
        self.descriptions_ = self._describe_topics(encoded, texts)
        self.names_ = [row["name"] for row in self.descriptions_.rows]
        return self

    def report(self, incidents: pd.DataFrame | None = None) -> TopicReport:
        """The fitted topics with their descriptions, to read, to save as a folder or to share.

        Any `incidents` that are given are saved with it, each with its topic.
        """
        return TopicReport.from_model(self, incidents)

    def transform(self, incidents: pd.DataFrame) -> pd.DataFrame:
        """The same rows, with each one's likeliest `topic` and its `topic_probability`.

        They come from the category, hours and words and never from the place, so a topic can be
        forecast like a category. `topic_fit` says until when the model was fitted, and a backtest
        of a topic must test later periods. Rows outside the model's categories or shift get none.
        """
        chances, covered = self._state().memberships(incidents, _WITHOUT_PLACE, labelling=True)
        return topic_labels.labelled(incidents, chances, covered, self._state().fitted_until)

    def probabilities(
        self, incidents: pd.DataFrame, using: Collection[str] = _WITHOUT_PLACE
    ) -> pd.DataFrame:
        """Each row's chance of each topic, by some of "category", "hours", "words" and "place"."""
        using = [using] if isinstance(using, str) else using
        if not {*using} <= {*_WITHOUT_PLACE, PLACE}:
            raise InputError(f"using is {using!r}. Choose from category, hours, words and place.")
        chances, covered = self._state().memberships(incidents, using)
        chances[~covered] = np.nan
        return pd.DataFrame(chances, incidents.index, tables.topic_columns(chances.shape[1]), float)

    def save(self, path: PathLike) -> None:
        """Write the fitted model to one file, whole or not at all. It holds no incident's row."""
        self._state()
        with replacing_model(Path(path).expanduser()) as scratch:
            self.write(scratch)

    def write(self, path: Path) -> None:
        """Write that file in place, for a caller that is making a whole folder."""
        write_archive(path, _KIND, self._state().stored() | {"names": self.names_})

    @classmethod
    def load(cls, path: PathLike) -> Self:
        """Read a model that `save` wrote, or the one in a run's folder. It keeps no covariates."""
        with reading_archive(Path(path).expanduser(), _KIND) as stored:
            fit = JointFit.restore(stored)
            given = fit.options | {"covariates": None}
            given |= {"cells": fit.cells} if is_given(fit.options["cells"]) else {}
            model = cls(**{name: given[name] for name in _OPTIONS.keys() & given.keys()})
            model._fit, model.names_ = fit, stored["names"]
        return model

    def describe(self) -> dict[str, Any]:
        """The version, seed and settings of the fit, and what it found, as plain JSON."""
        fit = self._state()
        settings = dict(fit.options)
        return {
            "version": version("crimetopics"),
            "seed": settings.pop("random_state"),
            "settings": settings,
            "views": [*self.views_],
            "topics": len(fit.posterior.profiles),
            "topics_chosen_by": "data" if fit.posterior.gains else "setting",
            "fitted_until": fit.fitted_until,
        }

    @property
    def posterior_(self) -> JointPosterior:
        """The topics as arrays."""
        return self._state().posterior

    @property
    def mesh_(self) -> Cells:
        """The fitted cells."""
        return self._state().cells

    @property
    def category_names_(self) -> list[str]:
        """The categories that the topics are made of, if there are several."""
        return self._state().encoding.categories

    @property
    def vocabulary_(self) -> list[str]:
        """The terms that the topics are made of, if there were narratives."""
        return self._state().encoding.vocabulary.terms

    @property
    def views_(self) -> tuple[str, ...]:
        """Which of "category", "hours" and "words" the incidents had."""
        profiles = self.posterior_.profiles
        own = profiles.categories, profiles.hours, profiles.terms
        return tuple(view for view, one in zip(_WITHOUT_PLACE, own, strict=True) if one.size)

    @property
    def topics_(self) -> pd.DataFrame:
        """Each `topic`'s `name`, `share` and `stability`, and if it is `stable` and `linked`."""
        table = tables.topics_table(self.posterior_)
        table.insert(1, "name", self.names_)
        return table

    @property
    def links_(self) -> pd.DataFrame:
        """Whether each `view` of each `topic` is `linked` with place on held-out incidents."""
        return tables.links_table(self.posterior_, self.views_)

    @property
    def cells_(self) -> gpd.GeoDataFrame:
        """The cells, with each topic's map as `topic_1`, `topic_2` and so on. Each sums to 1."""
        return tables.cells_table(self.mesh_, self.posterior_.profiles.maps)

    @property
    def categories_(self) -> pd.DataFrame:
        """The `probability` of each `category` in each `topic`."""
        return tables.ranked_table(
            "category", self.category_names_, self.posterior_.profiles.categories
        )

    @property
    def hours_(self) -> pd.DataFrame:
        """The `probability` of each `day` and `hour` in each `topic`."""
        return tables.hours_table(self.posterior_.profiles.hours)

    @property
    def terms_(self) -> pd.DataFrame:
        """The `probability` of each `term` in each `topic`."""
        return tables.ranked_table("term", self.vocabulary_, self.posterior_.profiles.terms)

    @property
    def periods_(self) -> pd.DataFrame:
        """Each `topic`'s `share` of the incidents of each `period`, with its 90% interval."""
        return tables.periods_table(self.posterior_, self._state().periods)

    @property
    def held_out_(self) -> pd.DataFrame:
        """Each number of `topics` that was tried, and its `gain` over one in nats an incident."""
        return pd.DataFrame([*self.posterior_.gains.items()], columns=["topics", "gain"])

    def _describe_topics(self, encoded: Encoded, texts: "pd.Series[str] | None") -> Descriptions:
        posterior, terms = self.posterior_, self.vocabulary_
        evidence = Evidence(
            self.data_, self.placed_, encoded.source, self.category_names_, self.term_counts_, terms
        )
        linked = tables.topics_table(posterior)["linked"].to_numpy()
        draws, stability = posterior.proportion_draws, posterior.stability
        fit = FittedTopics(posterior.profiles, self.probabilities_, draws, stability, linked)
        return Descriptions.from_fit(fit, evidence, texts)

    def _settings(self) -> tuple[Frequency, CellSettings, TopicSettings]:
        """The attributes, checked."""
        given = {name: getattr(self, name) for name in _OPTIONS}
        unit = Frequency.from_summary(dict(Selection.from_keywords(given)))
        return unit, CellSettings.from_keywords(given), TopicSettings.from_keywords(given)

    def _state(self) -> JointFit:
        if self._fit is None:
            raise InputError("this CrimeTopics has not been fitted. Call fit(incidents) first.")
        return self._fit


CrimeTopics.__doc__ = documented(CrimeTopics.__doc__, _OPTIONS.values())
