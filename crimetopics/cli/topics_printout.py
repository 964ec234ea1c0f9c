"""What the `topics` command prints."""

import textwrap
from collections.abc import Iterator

from crimetopics.cli.printout import WIDTH, data_lines, subject_line, table
from crimetopics.report import formatting, wording
from crimetopics.summaries.topics import DescribedTopic, LabelsSummary, TopicsSummary


def topics(summary: TopicsSummary) -> str:
    """The data used, and each topic's share, stability and name. Unstable ones are set apart."""
    found = summary["topics"]
    chosen = "chosen on held-out incidents" if summary["topics_chosen_by"] == "data" else "as asked"
    lines = [
        *data_lines(summary),
        (
            "Topics",
            f"{len(found)}, {chosen}, by {wording.views(summary)}; seed {summary['seed']}",
        ),
        *([("Sharing", wording.sharing(summary))] if summary["shareable"] else ()),
    ]
    text = [subject_line(summary), wording.dates(summary), "", *table(lines)]
    for stable, heading in (True, "Topics that recur"), (False, "Set apart, since they do not"):
        if rows := [row for row in found if row["stable"] is stable]:
            text += ["", f"Topic  Share  Stability  {heading}", *_topic_lines(rows)]
    return "\n".join(text)


def labels(summary: LabelsSummary) -> str:
    """How many rows got each topic."""
    labelled = sum(row["rows"] for row in summary["topics"])
    lines = [
        f"{labelled:,} of {formatting.count(summary['rows'], 'row')} got a topic, from a model "
        f"fitted until {summary['fitted_until']}.",
        "",
        "Topic       Rows  Name",
    ]
    rows = (f"{row['topic']:>5}{row['rows']:>11,}  {row['name']}" for row in summary["topics"])
    return "\n".join([*lines, *rows])


def _topic_lines(rows: list[DescribedTopic]) -> Iterator[str]:
    for row in rows:
        share, stability = (
            formatting.percent(row["share"]),
            formatting.number(row["stability"], ".2f"),
        )
        start, trend = f"{row['topic']:>5}{share:>7}{stability:>11}  ", row["trend"]
        moved = row["stable"] and trend and trend["direction"]
        name = row["name"] + f" [{moved}]" * bool(moved)
        yield textwrap.fill(name, WIDTH, initial_indent=start, subsequent_indent=" " * len(start))
