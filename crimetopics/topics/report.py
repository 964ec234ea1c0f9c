"""Crime topics as they are issued: named, in tables, and ready to save or to share."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, cast

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.descriptions.topics import Descriptions
from crimetopics.errors import InputError, warning_lists
from crimetopics.forecast.source import with_columns
from crimetopics.incidents.layers import LayerLike
from crimetopics.incidents.layout import ID
from crimetopics.incidents.topic_labels import NAME
from crimetopics.io.sources import PathLike
from crimetopics.summaries.shared import LEAST_SHOWN
from crimetopics.summaries.topics import TopicsSummary
from crimetopics.topics import sharing, tables

if TYPE_CHECKING:
    from crimetopics.topics.estimator import CrimeTopics


@dataclass(frozen=True, eq=False, repr=False)
class TopicReport:
    """What `CrimeTopics.report` returns.

    Attributes:
        summary: The settings, the data and each topic's description, ready for JSON.
        cells: A GeoDataFrame with each cell's past `incidents`, each topic's map as `topic_1` and
            so on, and as `excess_1` its multiple of crime as a whole, where it is truly higher.
        incidents: The rows that were given, each with its topic, or None.
    """

    summary: TopicsSummary
    cells: gpd.GeoDataFrame
    incidents: pd.DataFrame | None
    descriptions: Descriptions
    model: "CrimeTopics | None"

    @classmethod
    def from_model(cls, model: "CrimeTopics", incidents: pd.DataFrame | None) -> Self:
        """Of a model that was fitted, and not loaded."""
        if not hasattr(model, "descriptions_"):
            raise InputError(
                "a report needs the incidents that the topics were fitted to, which a stored model "
                "does not keep. Call fit(incidents) first."
            )
        data, described, about = model.data_, model.descriptions_, model.describe()
        provenance, calendar = data.provenance, data.calendar
        limits = {"since": provenance.since, "until": provenance.until, "weights": None}
        summary: dict[str, Any] = {
            "kind": "topics",
            **about,
            "settings": about["settings"] | limits | {"where": provenance.reading.get("where")},
            "start": f"{calendar.periods[0].start_time:%Y-%m-%d}",
            "data_end": f"{calendar.last_day:%Y-%m-%d}",
            "shareable": False,
            "withheld": [],
            "rare_categories": [
                n for n, own in data.by_category.items() if own.sum() < LEAST_SHOWN
            ],
            "topics": described.rows,
            **warning_lists(provenance.warnings),
            **data.describe(),
        }
        columns = {"incidents": data.counts.sum(axis=0)}
        columns |= tables.map_columns(described.profiles.maps, described.excess)
        return cls(
            cast(TopicsSummary, summary),
            with_columns(data.cells.to_frame(), columns),
            None if incidents is None else with_topics(model, incidents),
            described,
            model,
        )

    def __repr__(self) -> str:
        return "\n".join(f"{row['topic']:>3}  {row['name']}" for row in self.summary["topics"])

    @property
    def topics(self) -> pd.DataFrame:
        """Each `topic`'s `name`, `share` and `stability`, and whether it is `stable`."""
        return tables.named_table(self.summary["topics"])

    @property
    def categories(self) -> pd.DataFrame:
        """The `probability` of each `category` in each `topic`."""
        described = self.descriptions
        table = tables.ranked_table("category", described.categories, described.profiles.categories)
        return table[table["probability"] > 0]

    @property
    def hours(self) -> pd.DataFrame:
        """The `probability` of each `day` and `hour` in each `topic`."""
        return tables.hours_table(self.descriptions.profiles.hours)

    @property
    def terms(self) -> pd.DataFrame:
        """The `probability` of each `term` in each `topic`."""
        described = self.descriptions
        table = tables.ranked_table("term", described.vocabulary, described.profiles.terms)
        return table[table["probability"] > 0]

    @property
    def periods(self) -> pd.DataFrame:
        """Each `topic`'s `share` of each `period` that has data, with its 90% interval."""
        described = self.descriptions
        shares = np.array([described.profiles.proportions, *described.intervals])
        return tables.shares_table(described.periods, *shares).dropna(ignore_index=True)

    def shareable(self) -> Self:
        """A copy with no incident's row or place, no small count, no rare word and no model."""
        if self.summary["shareable"]:
            return self
        mesh, cells = sharing.shareable_cells(self.descriptions.cells, self.cells, self.summary)
        summary = sharing.shareable_summary(self.summary, cells)
        described = sharing.shareable_descriptions(self.descriptions, mesh, cells, summary)
        return replace(
            self, summary=summary, cells=cells, incidents=None, descriptions=described, model=None
        )

    def save(
        self, folder: PathLike, *, backdrop: LayerLike | None = None, title: str | None = None
    ) -> None:
        """Write the page, the GeoPackage, the tables and the model: all of them, or none."""
        from crimetopics.report.topic_folders import write_topics

        write_topics(self, Path(folder).expanduser(), backdrop, title)


def with_topics(model: "CrimeTopics", incidents: pd.DataFrame) -> pd.DataFrame:
    """The rows as `transform` gives them, with the topics' names, and without reading's own key."""
    table = model.transform(incidents).drop(columns=[ID, NAME], errors="ignore")
    codes = table["topic"].fillna(0).to_numpy(np.int64) - 1
    return table.assign(**{NAME: pd.Categorical.from_codes(codes, pd.Index(model.names_))})
