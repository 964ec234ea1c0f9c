"""A backtest's result in words."""

from collections.abc import Iterator
from typing import Any

from crimetopics.forecast.backtesting.layouts import OWN_MAP

_VERBS = {"won": "won against", "tied": "tied with", "lost": "lost to"}


def verdict(summary: dict[str, Any]) -> str:
    """Whether the model won, tied or lost, and what the layout of its hotspots cost."""
    return " ".join(_sentences(summary))


def as_issued(summary: dict[str, Any]) -> dict[str, Any]:
    """What the model's hotspots caught, as a forecast would have issued them."""
    layouts: list[dict[str, Any]] = summary["layouts"]
    return next(row for row in layouts if row["model"] == summary["settings"]["model"])


def _sentences(summary: dict[str, Any]) -> Iterator[str]:
    settings, (*rates, log) = summary["settings"], summary["comparison"]
    what = "harm" if settings["weights"] else "incidents"
    hits = next(row for row in rates if row["coverage"] == settings["coverage"])
    yield _duel(hits, f"the best baseline, {hits['baseline']}", what)
    won, tied, lost = (sum(row["result"] == result for row in rates) for result in _VERBS)
    yield f"Of all {len(rates)} coverages it won {won}, tied {tied} and lost {lost}."
    yield (
        f"On the log score it {_VERBS[log['result']]} {log['baseline']} "
        f"({log['difference']:+.3f} nats an incident)."
    )
    if summary[OWN_MAP]:
        yield _duel(summary[OWN_MAP], "the force's own map", what)
    row = as_issued(summary)
    issued = (
        f"As {row['layout']}, on {row['coverage']:.2%} of the area, it caught {row['hit_rate']:.1%}"
    )
    if not (settings["top"] or settings["areas"]):
        yield (
            f"{issued}. Those are the hotspots that a forecast issues, whereas the comparison "
            "takes part of the last cell, to give every map the same area."
        )
    else:
        yield (
            f"{issued}, against {row['free_hit_rate']:.1%} for its densest cells anywhere on as "
            "much ground."
        )
    if settings["top"] and settings["areas"]:
        compact = 100 * (row["scattered_hit_rate"] - row["hit_rate"])
        spread = 100 * (row["free_hit_rate"] - row["scattered_hit_rate"])
        yield f"Compactness cost {compact:.1f} points, and the even spread {spread:.1f}."


def _duel(row: dict[str, Any], rival: str, what: str) -> str:
    return (
        f"At {100 * row['coverage']:.3g}% of the area, {row['model']} {_VERBS[row['result']]} "
        f"{rival}: it caught {row['score']:.1%} of the {what} against "
        f"{row['baseline_score']:.1%} (difference {100 * row['difference']:+.1f} points, 95% "
        f"interval {100 * row['lower_95']:+.1f} to {100 * row['upper_95']:+.1f})."
    )
