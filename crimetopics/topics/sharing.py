"""What shareable topics publish. Each part rests on counts that are rounded and not small."""

from dataclasses import replace
from typing import Any, cast

import geopandas as gpd
import numpy as np

from crimetopics.arrays import Floats
from crimetopics.cells.base import Cells, measure_of
from crimetopics.cells.blocks import Spots
from crimetopics.counts.cell_choice import CellChoice
from crimetopics.descriptions.phrases import MARKED
from crimetopics.descriptions.topics import Descriptions, named
from crimetopics.errors import read_notices, shareable_notices, warning_lists
from crimetopics.forecast.sharing import disclosure
from crimetopics.forecast.sharing.disclosure import coarse
from crimetopics.forecast.sharing.pooling import coarsened, pools, public_cells, transfer
from crimetopics.forecast.source import with_columns
from crimetopics.hotspots.budget import Budget
from crimetopics.settings.forecast import CellSettings, HotspotSettings
from crimetopics.summaries.shared import LEAST_SHOWN, only, rounded
from crimetopics.summaries.topics import DescribedTopic, TopicsSummary, TopicTrend
from crimetopics.topics.tables import map_columns, maps_in

_KEYS = (
    *("kind", "version", "seed", "start", "data_end", "dated", "job_digest", "views"),
    *("topics_chosen_by", "missing_periods", "partial_periods"),
)
_SETTINGS = (
    *("category", "since", "until", "period", "week_start", "hours", "days", "weights", "cells"),
    *("cutoff", "max_edge", "cell_size", "topics", "text_column", "covariates", "chains"),
    *("burn_in", "samples"),
)
# Only a topic's likeliest terms are published, and its hours in bands of so many.
_MOST_TERMS, _BAND = 30, 3


def shareable_cells(
    private: Cells, layer: gpd.GeoDataFrame, summary: TopicsSummary
) -> tuple[Cells, gpd.GeoDataFrame]:
    """Cells that may be shared, and their layer. Each topic is pooled by its own incidents."""
    settings, incidents = summary["settings"], layer["incidents"].to_numpy(float)
    choice = CellChoice(CellSettings.from_keywords(dict(settings)), settings["cells"])
    spots, boundary = Spots(private.centres, incidents), summary["study_area"]["boundary"]
    mesh = public_cells(private, choice, Budget(HotspotSettings()), spots, boundary)

    moving, (maps, excess) = transfer(private, mesh), maps_in(layer, len(summary["topics"]))
    shares = np.array([topic["share"] for topic in summary["topics"]])
    counts = incidents * shares[:, None] * maps / (shares @ maps)
    each = [pools(moving @ own, mesh) for own in counts]
    pairs = zip(maps, each, strict=True)
    shared = np.array([coarsened(moving @ own, pool, mesh.size, 1) for own, pool in pairs])

    ratios = shared / (np.array([*map(coarse, shares)]) @ shared)
    # Most of a whole pool must lie in the excess, or one square of it would stand out.
    lean = (maps * np.where(np.isfinite(excess), 1, -1)) @ moving.T
    supported = np.array(
        [np.bincount(pool, own)[pool] > 0 for own, pool in zip(lean, each, strict=True)]
    )
    columns = map_columns(shared, np.where(supported & (ratios >= MARKED), ratios.round(1), np.nan))
    columns["pooled"] = np.all([np.bincount(pool)[pool] > 1 for pool in each], axis=0)
    return mesh, with_columns(mesh.to_frame(), columns)


def shareable_summary(summary: TopicsSummary, cells: gpd.GeoDataFrame) -> TopicsSummary:
    """What is safe of the topics' summary, given their shareable cells."""
    sizes = cells[measure_of(cells.geometry.to_numpy()).size_column]
    pooled = np.average(cells["pooled"], weights=sizes)
    shared: dict[str, Any] = {
        **disclosure.shareable_account(summary, _SETTINGS, summary["rare_categories"]),
        "periods": {label: rounded(n) for label, n in summary["periods"].items()},
        "sharing": {"rounded_to": LEAST_SHOWN, "pooled_area": float(pooled)},
        **only(summary, _KEYS),
        **warning_lists(shareable_notices(read_notices(summary))),
        "rare_categories": [],
        "topics": named([_topic(row, summary) for row in summary["topics"]]),
    }
    return cast(TopicsSummary, shared)


def shareable_descriptions(
    described: Descriptions, mesh: Cells, cells: gpd.GeoDataFrame, summary: TopicsSummary
) -> Descriptions:
    """The same topics, given their shareable cells and summary."""
    profiles, (maps, excess) = described.profiles, maps_in(cells, len(described.rows))
    shares = np.array([topic["share"] for topic in summary["topics"]])
    sizes = (shares * (summary["incidents"] or 0)).clip(1)[:, None]

    bands = profiles.hours.reshape(len(shares), profiles.hours.shape[1] // _BAND, _BAND).sum(axis=2)
    terms = profiles.terms * described.nameable
    listed = (-terms).argsort(axis=1, kind="stable").argsort(axis=1) < _MOST_TERMS
    totals = np.array([summary["periods"].get(label) or np.nan for label in described.periods])
    by_period = _published(profiles.proportions, totals[:, None])
    by_period[by_period == 0] = np.nan
    lower, upper = described.intervals.round(2) + 0 * by_period
    shared = replace(
        profiles,
        shares=shares,
        proportions=by_period,
        maps=maps,
        categories=_published(profiles.categories, sizes),
        hours=_published(bands, sizes).repeat(_BAND, axis=1) / _BAND,
        terms=(terms * listed).round(3),
    )
    return replace(
        described,
        rows=summary["topics"],
        profiles=shared,
        cells=mesh,
        excess=excess,
        intervals=np.array([np.minimum(lower, by_period), np.maximum(upper, by_period)]),
        typical=described.typical.iloc[:0],
    )


def _published(shares: Floats, totals: Floats) -> Floats:
    """Shares of some totals, as if from rounded counts. That of a small count is 0."""
    counts = shares * totals
    return np.asarray(
        LEAST_SHOWN * (counts / LEAST_SHOWN).round() * (counts >= LEAST_SHOWN) / totals
    )


def _topic(row: DescribedTopic, summary: TopicsSummary) -> DescribedTopic:
    """Its name keeps the words for what and when, which are common ones, but names no street."""
    total, trend = summary["incidents"] or 1, row["trend"]
    if trend is not None:
        each = total * trend["periods"] / len(summary["periods"])
        coarser = {key: coarse(one) if type(one) is float else one for key, one in trend.items()}
        small = each * min(trend["before"], trend["lately"]) < 2 * LEAST_SHOWN
        trend = None if small else cast(TopicTrend, coarser)
    return {
        **only(row, ("topic", "stability", "stable", "what", "when", "compass")),
        "share": coarse((rounded(row["share"] * total) or 0) / total),
        "where": row["compass"],
        "share_in_excess": round(row["share_in_excess"], 1),
        "places": [],
        "trend": trend,
    }
