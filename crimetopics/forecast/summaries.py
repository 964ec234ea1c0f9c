"""A forecast's summary, as plain JSON."""

import copy
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from crimetopics.analysis.trends import recent_periods
from crimetopics.counts.quality import looks_anonymised
from crimetopics.hotspots.tables import HotspotTables
from crimetopics.incidents.categories import column_names
from crimetopics.incidents.periods import Calendar
from crimetopics.models.per_category import Fitted
from crimetopics.models.prediction import summarise

Summary = dict[str, Any]


def dates(calendar: Calendar, window: pd.PeriodIndex) -> dict[str, str]:
    """The data's last day, and the first and last day forecast."""
    days = {
        "data_end": calendar.last_day,
        "start": window[0].start_time,
        "end": window[-1].end_time,
    }
    return {name: moment.date().isoformat() for name, moment in days.items()}


def records(table: pd.DataFrame) -> list[Any]:
    """A table's rows, with None for what is missing."""
    return table.astype(object).where(table.notna(), None).to_dict("records")


def of_forecast(
    fitted: Fitted, listing: HotspotTables, window: pd.PeriodIndex, warnings: list[str]
) -> Summary:
    """The settings, the headline figures, how the chains did and what became of the rows."""
    history, expectation, flagged = fitted.history, listing.expectation, listing.flagged
    calendar, areas = history.calendar, history.mesh.size
    recent = calendar.labels[recent_periods(calendar)]
    about = fitted.plan.describe(history.provenance)
    about["settings"] |= {"start": calendar.unit.label(window[0]), "horizon": len(window)}
    about["settings"] |= listing.ground.budget.describe()
    cells = np.flatnonzero(flagged)
    summary = {
        "kind": "forecast",
        **about,
        **dates(calendar, window),
        "shareable": False,
        "withheld": [],
        "anonymised": looks_anonymised(history),
        "total": summarise(expectation.totals),
        "hotspots": {
            "count": len(listing.groups),
            "cells": len(cells),
            "area_km2": float((areas * flagged).sum() / 1e6),
            "coverage": float((areas * flagged).sum() / areas.sum()),
            **summarise((expectation.draws[:, cells] * flagged[cells]).sum(axis=1)),
        },
        "harm": _harm(fitted, listing),
        "recent": {"periods": len(recent), "first": recent[0], "last": recent[-1]},
        "changes": listing.changes.describe(),
        "warnings": warnings,
        "diagnostics": _diagnostics(fitted),
        "topics": _topics(fitted),
        **expectation.details,
        **history.describe(),
    }
    return copy.deepcopy(summary)


def _harm(fitted: Fitted, listing: HotspotTables) -> Summary | None:
    harm, weights = listing.expectation.harm, fitted.weights
    if harm is None or weights is None:
        return None
    whole = harm.columns(sparse.csr_array(np.ones((len(harm.expected), 1))))
    columns = column_names("expected", harm.by_category)
    rows = [
        {"category": name, "column": column, "weight": weights[name], "expected": float(one.sum())}
        for column, (name, one) in zip(columns, harm.by_category.items(), strict=True)
    ]
    return {
        "expected": float(whole["harm"][0]),
        **{end: round(float(whole[f"harm_{end}"][0])) for end in ("lower_90", "upper_90")},
        "in_hotspots": float((harm.expected * listing.flagged).sum()),
        "categories": sorted(rows, key=lambda row: -row["weight"] * row["expected"]),
    }


def _diagnostics(fitted: Fitted) -> Summary | None:
    each = {name: posterior.describe() for name, posterior in fitted.posteriors.items()}
    if not each or fitted.weights is None:
        return next(iter(each.values()), None)
    return {"converged": all(one["converged"] for one in each.values()), "categories": each}


def _topics(fitted: Fitted) -> list[Summary]:
    if fitted.posterior is None:
        return []
    topics = fitted.posterior.topics
    return [
        {
            "topic": k + 1,
            "share": float(size),
            "stability": None if topics.stability is None else float(topics.stability[k]),
        }
        for k, size in enumerate(topics.sizes)
    ]
