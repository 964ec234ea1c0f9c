"""How much of each topic there is in each group of documents, with intervals.

A document's inferred proportions lean towards the prior, the more so the shorter it is. Their mean
would flatten every difference between groups, however many documents there were. So a group's
prevalence is the mix of topics that, with the filler, explains its documents' mean distribution of
terms, which needs no prior. Its error comes from how the documents vary, through a linear estimate
of each one's proportions that is noisy but unbiased (Arora and others, ICML 2016).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from scipy import sparse, special

from crimetopics.arrays import Floats, Ints
from crimetopics.errors import InputError
from crimetopics.options import with_keywords
from crimetopics.settings.text import CorpusSettings, PrevalenceSettings
from crimetopics.summaries.shared import LEAST_SHOWN, Count, rounded
from crimetopics.summaries.text import PrevalenceSummary, StandoutRow
from crimetopics.text.corpus.columns import find_column
from crimetopics.text.corpus.corpus import Corpus
from crimetopics.text.corpus.read import read_corpus
from crimetopics.text.corpus.tables import from_frame
from crimetopics.text.fitted import FittedTextModel
from crimetopics.text.groups import Groups, find_groups
from crimetopics.text.topic_model import TopicModel, fitted_and_counts
from crimetopics.threads import serial_blas

_MOST_STEPS, _TOLERANCE = 1000, 1e-5
_MOST_STANDOUTS = 6
_BLOCK = 10_000
# Each end of an interval allows for so much of one more document at its own extreme, so that a few
# documents that happen to be alike do not give a narrow one.
_EXTREME = 0.5
# The topics are estimates too, and no number of documents in a group removes their error. For a
# share p, its standard deviation on planted topics is about this times the root of p (1 - p).
_TOPIC_ERROR = 0.025


@dataclass(frozen=True)
class Prevalence:
    """The topics in the groups of one column. Every group has a document that is not empty.

    Attributes:
        documents: How many such documents each group has.
        shares: [3, group, K]: the estimate, and the ends of its 90% interval.
        overall: The estimate[K] for all documents that are in a group.
        ungrouped: How many documents are in none, empty ones aside.
    """

    groups: Groups
    documents: Ints
    shares: Floats
    overall: Floats
    ungrouped: Count

    def shareable(self) -> Self:
        """Without the groups of under five documents, and with counts rounded to five."""
        kept = self.documents >= LEAST_SHOWN
        return replace(
            self,
            groups=self.groups.only(kept),
            documents=np.array([rounded(count) for count in self.documents[kept]], np.int64),
            shares=self.shares[:, kept],
            ungrouped=rounded(self.ungrouped),
        )

    def summary(self) -> PrevalenceSummary:
        """Its sizes, and the groups that stand out most."""
        standouts: list[StandoutRow] = [
            {
                "group": self.groups.names[group],
                "topic": topic + 1,
                "prevalence": float(self.shares[0, group, topic]),
                "lower_90": float(self.shares[1, group, topic]),
                "upper_90": float(self.shares[2, group, topic]),
                "overall": float(self.overall[topic]),
            }
            for group, topic in self._standouts()[:_MOST_STANDOUTS]
        ]
        return {
            "by": self.groups.column,
            "period": self.groups.period,
            "groups": len(self.documents),
            "ungrouped_documents": self.ungrouped,
            "standouts": standouts,
        }

    def table(self) -> pd.DataFrame:
        """A row for each group and topic."""
        group, topic = np.indices(self.shares.shape[1:]).reshape(2, -1)
        names = np.array(self.groups.names, object)[group]
        rows = {"by": self.groups.column, "group": names, "documents": self.documents[group]}
        values = zip(("prevalence", "lower_90", "upper_90"), self.shares, strict=True)
        return pd.DataFrame(rows | {"topic": topic + 1} | {key: one.ravel() for key, one in values})

    def _standouts(self) -> list[tuple[int, int]]:
        """For each topic, any group that has clearly more of it than all do, by falling excess.

        Clearly means beyond chance, with Bonferroni's correction for every group and topic.
        """
        if len(self.documents) < 2:
            return []
        shares, lower, _ = self.shares
        freedom = np.maximum(self.documents - 1, 1)[:, None]
        widening = special.stdtrit(freedom, 1 - 0.05 / shares.size) / special.stdtrit(freedom, 0.95)
        # An interval that was cut off at 0 is still too wide to pass.
        excess = shares - widening * (shares - lower) - self.overall
        groups, best = excess.argmax(axis=0), excess.max(axis=0)
        return [(int(groups[one]), int(one)) for one in np.argsort(-best) if best[one] > 0]


@with_keywords()
def topic_prevalence(
    model: TopicModel,
    documents: Any,
    by: Any = None,
    *,
    reading: Annotated[CorpusSettings, ("text_column",)],
    dates: Annotated[PrevalenceSettings, ("period", "date_format")],
) -> pd.DataFrame:
    """Each topic's mean share of a document in each group or period, with a 90% interval.

    `documents` is a DataFrame with a column of text, a `Corpus`, or counts as `transform` takes
    them. `by` names one or more of its columns, or holds a value for each document, in their order.
    For a corpus it defaults to the columns that were read with `by`, or else to the labels.

    The columns are `by`, `group`, `documents`, `topic`, `prevalence`, `lower_90` and `upper_90`.
    """
    if isinstance(documents, pd.DataFrame) and documents.select_dtypes(exclude="number").size:
        if model.vocabulary_ is None:
            raise InputError("the model was fitted to bare counts, so give it counts and not text.")
        names = _names(by, len(documents))
        asked = {"by": names, "vocabulary": model.vocabulary_, **reading.keywords()}
        documents, by = read_corpus(documents, **asked), None if names else by
    fitted, counts = fitted_and_counts(model, documents)

    columns, names = pd.DataFrame(), _names(by, counts.shape[0])
    if by is not None and not names:
        columns = pd.DataFrame(by).rename(columns={0: "group"})
    elif isinstance(documents, Corpus) and names:
        read = pd.DataFrame({**documents.documents, **labelled(documents), **documents.groups})
        table = replace(from_frame(read[:0]), label="the corpus, as it was read,")
        columns = read[[find_column(table, name, "--by") for name in names]]
    elif isinstance(documents, Corpus):
        columns = labelled(documents) if documents.groups.empty else documents.groups
    if len(columns) != counts.shape[0]:
        raise InputError(
            f"there are {counts.shape[0]:,} documents, and {len(columns):,} values to group them "
            "by. Give `by` a value for each, or the name of a column."
        )
    groups = find_groups(pd.DataFrame(from_frame(columns).columns), dates, [])
    return pd.concat([one.table() for one in measure(fitted, counts, groups)], ignore_index=True)


def _names(by: Any, documents: int) -> list[str]:
    """The columns that `by` names, or none if it has a value for each document."""
    if isinstance(by, str):
        return [by]
    listed = isinstance(by, list | tuple) and len(by) != documents
    return [*by] if listed and all(isinstance(name, str) for name in by) else []


def labelled(corpus: Corpus) -> pd.DataFrame:
    """The labels as a column of text, or no column."""
    if corpus.labels is None:
        return pd.DataFrame()
    return corpus.labels.fillna("").to_frame(corpus.summary["label_column"] or "label")


@serial_blas()
def measure(
    fitted: FittedTextModel, counts: sparse.csr_array, columns: Sequence[Groups]
) -> list[Prevalence]:
    """The prevalence in the groups of each column."""
    if not columns:
        return []
    unmixer, found = _Unmixer(fitted, counts), []
    for groups in columns:
        members = pd.Series(groups.members)[unmixer.worded]
        rows = members.groupby(members).groups
        ungrouped = len(rows.pop(-1, ()))
        documents = np.array([len(one) for one in rows.values()], np.int64)
        shares = np.empty((3, len(rows), fitted.eta.shape[1]))
        for index, one in enumerate(rows.values()):
            shares[:, index] = unmixer.with_interval(one.to_numpy())
        overall = unmixer.mix(members.index[members >= 0].to_numpy())
        present = groups.only(np.isin(np.arange(len(groups.names)), members))
        found.append(Prevalence(present, documents, shares, overall, ungrouped))
    return found


class _Unmixer:
    """Estimates the mean proportions of any set of documents, with the topics fixed."""

    def __init__(self, fitted: FittedTextModel, counts: sparse.csr_array) -> None:
        lengths = counts.sum(axis=1)
        self.worded = lengths > 0
        self._terms = sparse.csr_array(sparse.diags_array(1 / np.maximum(lengths, 1)) @ counts)
        self._topics, self._filler = _topics_and_filler(fitted)
        pure = self._topics + self._filler[:, None]
        lifts = pure / pure.mean(axis=1, keepdims=True)
        self._inverse = lifts @ np.linalg.pinv(lifts.T @ pure, hermitian=True)

    def mix(self, rows: Ints) -> Floats:
        """The mix[K] that explains the documents' terms together, by EM."""
        pooled = self._terms[rows].sum(axis=0)
        used = np.flatnonzero(pooled)
        topics, filler, pooled = self._topics[used], self._filler[used], pooled[used]
        mix = np.full(topics.shape[1], 1 / topics.shape[1])
        for _ in range(_MOST_STEPS if len(used) else 0):
            before, mix = mix, mix * ((pooled / (topics @ mix + filler)) @ topics)
            mix /= mix.sum()
            if np.abs(mix - before).max() < _TOLERANCE:
                break
        return mix

    def with_interval(self, rows: Ints) -> Floats:
        """[3, K]: the mix, and the ends of its 90% interval."""
        mix, size = self.mix(rows), len(rows)
        sums, squares = np.zeros_like(mix), np.zeros_like(mix)
        for first in range(0, size, _BLOCK):
            errors = self._terms[rows[first : first + _BLOCK]] @ self._inverse - mix
            sums, squares = sums + errors.sum(axis=0), squares + (errors**2).sum(axis=0)
        spread = (squares - sums**2 / size).clip(0)

        extremes, total = np.array([[0.0], [1.0]]), size + _EXTREME
        centres = mix + (extremes - mix) * _EXTREME / total
        sampling = (spread + _EXTREME * size / total * (extremes - mix) ** 2) / total**2
        errors = np.sqrt(sampling + _TOPIC_ERROR**2 * mix * (1 - mix))
        # One document says nothing of how documents vary.
        reach = special.stdtrit(size - 1, 0.95) * errors if size > 1 else 1
        return np.vstack([mix, (centres + (2 * extremes - 1) * reach).clip(0, 1)])


def _topics_and_filler(fitted: FittedTextModel) -> tuple[Floats, Floats]:
    """Topics[D, K] and filler[D], whose sum is the terms of a document that has one topic.

    The background and the documents' own parts take some uses even of the terms that mark a topic.
    Those go back to the topics, and what is left is filler, which is alike in all documents.
    """
    tokens = fitted.eta * (fitted.tokens[:-2] + 1e-9)
    in_topics = tokens.sum(axis=1)
    uses = np.maximum(fitted.frequencies, in_topics)
    explained = in_topics / uses
    tokens /= np.maximum(explained, np.average(explained, weights=in_topics))[:, None]
    filler = (uses - tokens.sum(axis=1)).clip(0) / uses.sum()
    return tokens / tokens.sum(axis=0) * (1 - filler.sum()), filler
