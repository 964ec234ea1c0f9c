"""Build a forecast's summary."""

# mypy: extra-checks=False

import copy
from typing import cast

import geopandas as gpd
import numpy as np
from scipy import sparse

from crimetopics.analysis.trends import recent_periods
from crimetopics.counts.quality import looks_anonymised
from crimetopics.errors import Notice, warning_lists
from crimetopics.forecast.source import ForecastSource
from crimetopics.hotspots.schedule import Schedule
from crimetopics.hotspots.tracking import last_id
from crimetopics.incidents.categories import column_names
from crimetopics.models.covariates import bands_of
from crimetopics.models.intervals import summarise
from crimetopics.models.per_category import FittedPerCategory
from crimetopics.models.topic.posterior import Posterior
from crimetopics.summaries.forecast import (
    CategoryHarm,
    EffectRow,
    ForecastKeys,
    ForecastSummary,
    HarmTotals,
    HotspotTotals,
    ModelDetails,
    ResidentRow,
)
from crimetopics.summaries.shared import ChainAccount, Size, records
from crimetopics.summaries.topics import TopicRow


def build_summary(
    source: ForecastSource,
    hotspots: gpd.GeoDataFrame,
    schedule: Schedule | None,
    notices: list[Notice],
) -> ForecastSummary:
    """The settings, the headline figures, how the chains did and what became of the rows."""
    fitted, data, window = source.fitted, source.fitted.data, source.window
    run = source.pipeline.to_summary(data.provenance)
    asked = {"start": data.calendar.unit.label(window[0]), "horizon": len(window)}
    asked |= source.tables.pieces.budget.describe()
    recent = data.calendar.labels[recent_periods(data.calendar)]
    residents = _residents(source, notices)
    summary: ForecastSummary = {
        "kind": "forecast",
        "version": run["version"],
        "seed": run["seed"],
        "settings": cast(ForecastKeys, run["settings"] | asked),
        **source.dates,
        "shareable": False,
        "withheld": [],
        "anonymised": looks_anonymised(data),
        "total": summarise(source.prediction.totals),
        "hotspots": _hotspots(source, hotspots),
        "schedule": None if schedule is None else schedule.totals,
        "harm": _harm(source),
        "recent": {"periods": len(recent), "first": recent[0], "last": recent[-1]},
        "changes": source.trends.describe(),
        **warning_lists(notices),
        "diagnostics": _diagnostics(fitted),
        "topics": _topics(source),
        **cast(ModelDetails, source.prediction.details),
        **data.describe(),
        "effects": _effects(fitted.posterior),
        "population": residents,
    }
    if layers := source.pipeline.layers:
        summary["relative_risks"] = [band.row for band in bands_of(data.completed, layers)]
    if trial := source.trial:
        summary["trial"] = trial.account
        summary["settings"]["control_share"] = trial.account["control_share"]
    # A user may change it, which must not reach the model.
    return copy.deepcopy(summary)


def _hotspots(source: ForecastSource, table: gpd.GeoDataFrame) -> HotspotTotals:
    cells, flagged = source.fitted.data.cells, source.tables.flagged
    taken, size = np.flatnonzero(flagged), (cells.size * flagged).sum()
    return {
        "count": len(source.tables.groups),
        "cells": len(taken),
        **cast(Size, cells.measure.total(size)),
        "coverage": float(size / cells.size.sum()),
        **summarise((source.prediction.draws[:, taken] * flagged[taken]).sum(axis=1)),
        "last_id": int(max([last_id(source.earlier), *table["hotspot_id"]])),
    }


def _harm(source: ForecastSource) -> HarmTotals | None:
    harm, weights = source.prediction.harm, source.fitted.weights
    if harm is None or weights is None:
        return None
    whole = harm.columns(sparse.csr_array(np.ones((len(harm.expected), 1))))
    columns = column_names("expected", harm.by_category)
    rows: list[CategoryHarm] = [
        {"category": name, "column": column, "weight": weights[name], "expected": float(one.sum())}
        for column, (name, one) in zip(columns, harm.by_category.items(), strict=True)
    ]
    return {
        "expected": float(whole["harm"][0]),
        "lower_90": round(float(whole["harm_lower_90"][0])),
        "upper_90": round(float(whole["harm_upper_90"][0])),
        "in_hotspots": float((harm.expected * source.tables.flagged).sum()),
        "categories": sorted(rows, key=lambda row: -row["weight"] * row["expected"]),
    }


def _diagnostics(fitted: FittedPerCategory) -> ChainAccount | None:
    each = {name: posterior.describe() for name, posterior in fitted.posteriors.items()}
    if not each or fitted.weights is None:
        return next(iter(each.values()), None)
    return {"converged": all(one["converged"] for one in each.values()), "categories": each}


def _topics(source: ForecastSource) -> list[TopicRow]:
    if described := source.described_topics:
        return cast(list[TopicRow], described.rows)
    if (posterior := source.fitted.posterior) is None:
        return []
    stability = posterior.topics.stability
    return [
        {
            "topic": index + 1,
            "share": float(size),
            "stability": None if stability is None else float(stability[index]),
        }
        for index, size in enumerate(posterior.topics.sizes)
    ]


def _effects(posterior: Posterior | None) -> list[EffectRow]:
    return [
        {
            "covariate": name,
            "effect": float(draws.mean()),
            "lower_90": float(np.quantile(draws, 0.05)),
            "upper_90": float(np.quantile(draws, 0.95)),
        }
        for name, draws in (posterior.effects if posterior else {}).items()
    ]


def _residents(source: ForecastSource, notices: list[Notice]) -> list[ResidentRow] | None:
    if source.population is None:
        return None
    cells = source.fitted.data.cells
    assert cells.crs is not None
    shapes = source.tables.shapes
    return records(source.population.compare(shapes, cells.outline, cells.crs, notices))
