"""The report of a text fit, and its card."""

import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.report.html.document import Record, fragment, page
from crimetopics.summaries.shared import records
from crimetopics.summaries.text import TextSummary
from crimetopics.text.corpus.corpus import Corpus
from crimetopics.text.measures.topics import Coherence, top_term_ids
from crimetopics.text.topic_model import TopicModel

# Of a topic's terms, so many are shown, and so many more can be searched.
_SHOWN, SEARCHED = 20, 100
_COHERENT = 10
# A term in fewer documents may be someone's name or address, and a smaller count is not shared.
LEAST_SHARED = 5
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
    model: TopicModel,
    corpus: Corpus,
    summary: TextSummary,
    *,
    terms: pd.DataFrame,
    empirical: pd.DataFrame,
    typical: Typical,
) -> str:
    """The topics by size. `terms` and `empirical` are the model's tables, less any hidden rows."""
    # Only the top terms' columns, which spares a copy of the whole corpus.
    used, top = np.unique(top_term_ids(model.components_, _COHERENT), return_inverse=True)
    coherence = Coherence(corpus.counts[:, used])(top, [_COHERENT])[_COHERENT]
    listed = {
        number: [*zip(table["term"], table["probability"], strict=True)]
        for number, table in terms.groupby("topic")
    }
    few = (typical.leads > 0) & (typical.leads < LEAST_SHARED) & summary["shareable"]
    topics = [
        {
            "share": share,
            "terms": listed.get(index + 1, []),
            "coherence": coherence[index],
            "leads": None if few[index] else int(typical.leads[index]),
            "documents": [] if summary["shareable"] else typical.quoted(index, corpus),
        }
        for index, share in enumerate(model.topic_shares_)
    ]
    values: Record = {"summary": summary, "topics": topics, "empirical": records(empirical)}
    return page(
        "topics.html",
        styles=["topics.css"],
        scripts=["words.js", "topics.js"],
        shown=_SHOWN,
        **values,
    )


def topics_card(model: TopicModel) -> str:
    """The largest topics, for a notebook."""
    topics = [*zip(model.topic_shares_, model.top_terms(8), strict=True)]
    return fragment("topics_card.html", summary=model.summary_, topics=topics)
