"""What the page of text topics shows of their prevalence."""

import numpy as np

from crimetopics.report.html.document import Record
from crimetopics.report.html.trend import trend
from crimetopics.text.prevalence import Prevalence

# A chart has all groups if there are so few, and otherwise those with most of its topic.
_ALL_GROUPS, _LEADING_GROUPS = 8, 5
_LEAST_PERIODS = 4
_MOST_LISTED, _MAIN_TOPICS, _LEAST_MAIN = 500, 3, 0.05


def topic_chart(found: Prevalence, topic: int) -> Record:
    """One topic as a line over the periods, or as a row for each group."""
    groups, shares, overall = found.groups, found.shares[..., topic], found.overall[topic]
    chart: Record = {"column": groups.column, "period": groups.period, "overall": overall}
    size = len(groups.names)
    # A period with few documents sets neither axis: its wide interval would flatten the rest, and
    # a mistyped year would squeeze them.
    solid = np.flatnonzero(found.documents >= np.median(found.documents) / 4)
    span = slice(solid[0], solid[-1] + 1)
    if groups.steps is not None and len(periods := groups.names[span]) >= _LEAST_PERIODS:
        top = max(shares[2, solid].max(), overall)
        line = trend(shares[:, span], groups.steps[span], periods, top=top, level=overall)
        return chart | {"trend": line}
    shown = np.arange(size)
    if size > _ALL_GROUPS:
        # By the lower end, so that a group of two documents does not lead by chance.
        shown = np.lexsort((-found.documents, -shares[1]))[:_LEADING_GROUPS]
        shown = shown[np.argsort(-shares[0, shown], kind="stable")]
    return chart | {
        "rows": [(groups.names[one], int(found.documents[one]), *shares[:, one]) for one in shown],
        "top": max(shares[2, shown].max(), overall),
        "of": size,
    }


def main_topics(found: Prevalence) -> list[Record]:
    """The largest groups, in their own order, each with its main topics."""
    rows = []
    for group in np.sort(np.argsort(-found.documents, kind="stable")[:_MOST_LISTED]):
        shares = found.shares[:, group]
        first, *others = np.argsort(-shares[0], kind="stable")[:_MAIN_TOPICS]
        main = [first, *(topic for topic in others if shares[0, topic] >= _LEAST_MAIN)]
        rows.append(
            {
                "name": found.groups.names[group],
                "documents": found.documents[group],
                "topics": [(topic + 1, *shares[:, topic]) for topic in main],
            }
        )
    return rows
