"""The report of a text fit, and its card."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.report.html.document import Record, fragment, page
from crimetopics.report.html.prevalence import main_topics, topic_chart
from crimetopics.sampling.joint.recurrence import STABLE
from crimetopics.summaries.shared import LEAST_SHOWN, records
from crimetopics.summaries.text import TextSummary
from crimetopics.text.corpus.corpus import Corpus
from crimetopics.text.measures.topics import RELEVANCE
from crimetopics.text.prevalence import Prevalence
from crimetopics.text.stability import PARTLY_STABLE
from crimetopics.text.topic_model import TopicModel

# Of a topic's terms, so many are shown, and so many more can be searched.
_SHOWN, SEARCHED = 20, 100
_CHARTED = 200
_QUOTED, _CANDIDATES, _EXCERPT = 3, 8, 400


class Typical:
    """The documents that are most purely of each topic, gathered a block at a time."""

    def __init__(self, topics: int) -> None:
        self.leads = np.zeros(topics, np.int64)
        self._shares, self._rows = np.empty((0, topics)), np.empty((0, topics), np.int64)

    def add(self, rows: np.ndarray, proportions: Floats) -> None:
        """Take in some documents that are not empty. Each counts for the topic that leads it."""
        topics = np.arange(len(self.leads))
        leading = proportions.argmax(axis=1)[:, None] == topics
        self.leads += leading.sum(axis=0)
        shares = np.vstack([self._shares, proportions * leading])
        rows = np.vstack([self._rows, np.broadcast_to(rows[:, None], leading.shape)])
        best = np.argsort(-shares, axis=0, kind="stable")[:_CANDIDATES]
        self._shares, self._rows = shares[best, topics], rows[best, topics]

    def quoted(self, topic: int, corpus: Corpus) -> list[Record]:
        """The openings of a topic's first few documents, without repeats."""
        found: dict[str, Record] = {}
        for row, share in zip(self._rows[:, topic], self._shares[:, topic], strict=True):
            if share and corpus.texts is not None:
                text = " ".join(corpus.texts[row][: 10 * _EXCERPT].split())
                excerpt = text[:_EXCERPT] + "…" * (len(text) > _EXCERPT)
                name = corpus.documents["id"].iloc[row]
                found.setdefault(excerpt, {"id": name, "share": share, "excerpt": excerpt})
        return list(found.values())[:_QUOTED]


def topics_page(
    summary: TextSummary,
    terms: pd.DataFrame,
    typical: Typical,
    prevalence: Sequence[Prevalence],
    *,
    quoting: Corpus | None = None,
    empirical: pd.DataFrame | None = None,
) -> str:
    """The topics by size. `terms` and `empirical` are the model's tables, less any hidden rows."""
    listed = {
        number: [*zip(table["term"], table["probability"], strict=True)]
        for number, table in terms.groupby("topic")
    }
    few = (typical.leads > 0) & (typical.leads < LEAST_SHOWN) & summary.get("shareable", False)
    compared = [one for one in prevalence if len(one.documents) > 1]
    topics = [
        {
            "stability": None,
            "npmi": None,
            **row,
            "terms": listed.get(index + 1, []),
            "leads": None if few[index] else int(typical.leads[index]),
            "documents": typical.quoted(index, quoting) if quoting else [],
            "charts": [topic_chart(one, index) for one in compared if index < _CHARTED],
        }
        for index, row in enumerate(summary["topics"])
    ]
    return page(
        "topics.html",
        styles=["topics.css"],
        scripts=["words.js", "topics.js"],
        summary=summary,
        fitted=empirical is not None,
        topics=topics,
        columns=[*zip(summary["prevalence"], map(main_topics, prevalence), strict=True)],
        empirical=[] if empirical is None else records(empirical),
        shown=_SHOWN,
        STABLE=STABLE,
        PARTLY_STABLE=PARTLY_STABLE,
    )


def topics_card(model: TopicModel) -> str:
    """The first topics, for a notebook."""
    topics = [*zip(model.topic_shares_, model.top_terms(8, relevance=RELEVANCE), strict=True)]
    return fragment("topics_card.html", summary=model.summary_, topics=topics)
