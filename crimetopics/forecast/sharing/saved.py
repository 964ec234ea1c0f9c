"""The shareable layers of a saved run whose model is gone, and with it the incidents.

Each cell's incidents are judged from its expected count, erring low. What only the model could
tell is left empty: intervals, chances, what was recorded in the hotspots, and changed places.
"""

from typing import cast

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.cells.base import Cells
from crimetopics.cells.blocks import Spots
from crimetopics.cells.streets import StreetNetwork
from crimetopics.counts.cell_choice import CellChoice
from crimetopics.forecast.folder import mesh_from_layers
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.sharing import disclosure
from crimetopics.forecast.sharing.pooling import (
    check_built_in,
    coarsened,
    memory,
    pools,
    public_cells,
    transfer,
)
from crimetopics.hotspots.budget import Budget
from crimetopics.hotspots.select import CellPieces, Support
from crimetopics.hotspots.streets import STREETS, describe_runs
from crimetopics.hotspots.trial import check_not_a_trial
from crimetopics.incidents.periods import Frequency
from crimetopics.settings.forecast import CellSettings, HotspotSettings
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.summaries.shared import LEAST_SHOWN


def shareable_layers(run: Forecast) -> tuple[dict[str, gpd.GeoDataFrame], ForecastSummary]:
    """The layers `cells`, `hotspots` and any `districts`, and a summary to go with them."""
    summary, settings, private = run.summary, run.summary["settings"], _own_cells(run)
    check_built_in(settings["model"])
    check_not_a_trial("trial" in summary)
    budget = Budget.from_settings(HotspotSettings(**run.hotspot_keywords()))
    spots = Spots(private.centres, _incidents(run.cells["expected"].to_numpy(), run, private))
    choice = CellChoice(CellSettings.from_keywords(dict(settings)), settings["cells"])
    mesh = public_cells(private, choice, budget, spots, summary["study_area"]["boundary"])
    amounts = _pooled(run, private, mesh)

    pieces, served = CellPieces.from_cells(mesh, budget), np.ones(1, bool)
    if budget.districts is not None:
        served = budget.districts.index.isin(run.issued_hotspots["district"])
    values = amounts["harm" if summary["harm"] else "expected"].to_numpy()
    groups = pieces.choose(values, Support(served))
    sums, district = pieces.totals(groups), pieces.district[[group[0] for group in groups]]
    dates = {"data_end": summary["data_end"], "start": summary["start"], "end": summary["end"]}
    measure = mesh.measure
    totals = {measure.size_column: mesh.size}
    totals |= {name: amounts[name].to_numpy() for name in ("expected", "harm") if name in amounts}

    cells = mesh.to_frame()
    own = list(cells.columns)
    cells = cells.assign(**dates, **amounts, hotspot=sums.sum(axis=1) > 0)
    hotspots = gpd.GeoDataFrame(geometry=pieces.shapes(groups), crs=mesh.crs).assign(
        rank=pd.Series(district).groupby(district).cumcount() + 1,
        hotspot_id=np.arange(len(groups)) + 1,
        cells=np.bincount(sums.indices, minlength=len(groups)),
        **dates,
        **{name: one @ sums for name, one in totals.items()},
    )
    densities = hotspots["expected"] / hotspots[measure.size_column] * measure.scale
    hotspots[measure.density_column] = densities
    if isinstance(mesh, StreetNetwork):
        hotspots[STREETS] = describe_runs(mesh, [pieces.cell[group] for group in groups])
    layers = {}
    if run.districts is not None and budget.districts is not None:
        names, whole = budget.districts.index, pieces.totals(pieces.members)
        hotspots["district"] = names[district]
        cells["district"] = np.array([*names, None], object)[pieces.district_of_cells()]
        within = hotspots.groupby("district")[[*totals]].sum().reindex(names, fill_value=0)
        districts = run.districts.set_index("district").loc[names]
        districts = districts.assign(
            **{name: one @ whole for name, one in totals.items()},
            **within.add_prefix("hotspot_"),
            hotspots=np.bincount(district, minlength=len(names)),
        )
        layers["districts"] = disclosure.shareable_table(districts.reset_index(names="district"))

    listed = disclosure.shareable_cells(cells.reindex(columns=run.cells.columns), own, summary)
    cells = listed.assign(pooled=amounts["pooled"])
    hotspots = disclosure.shareable_table(hotspots.reindex(columns=run.issued_hotspots.columns))
    # The totals are those of the cells before pooling, and no exported file needs them.
    untotalled = cast(
        ForecastSummary, {**summary, "total": None, "hotspots": None, "schedule": None}
    )
    shared = disclosure.shareable_summary(untotalled, cells)
    return {"cells": cells, "hotspots": hotspots, **layers}, shared


def _own_cells(run: Forecast) -> Cells:
    """The cells with the columns that they had before the forecast's were added."""
    cells = run.cells
    ours = cells.columns.get_loc("data_end" if run.districts is None else "district")
    return mesh_from_layers(
        cells[cells.columns[:ours].union(["geometry"], sort=False)], run.neighbours
    )


def _pooled(run: Forecast, source: Cells, mesh: Cells) -> pd.DataFrame:
    """The cells' expected counts and harm, and whether each is `pooled`."""
    harm, moving = run.summary["harm"], transfer(source, mesh)
    weights = {row["column"]: row["weight"] for row in harm["categories"]} if harm else {}
    each, in_pools = pd.DataFrame(), np.ones(len(mesh), bool)
    an_incident = run.cells["expected"].sum() / (run.summary["incidents"] or 1)
    for column in weights or ["expected"]:
        expected = run.cells[column].to_numpy()
        # A category's share of the past is known only roughly.
        pool = pools(moving @ _incidents(expected, run, source) / (2 if harm else 1), mesh)
        few = expected.sum() < LEAST_SHOWN * an_incident
        total = LEAST_SHOWN / 2 * an_incident if few else expected.sum()
        each[column] = coarsened(moving @ expected, pool, mesh.size, disclosure.coarse(total))
        in_pools &= np.bincount(pool)[pool] > 1
    harms = {"harm": each @ pd.Series(weights)} if harm else {}
    return each.assign(expected=each.sum(axis="columns"), **harms, pooled=in_pools)


def _incidents(expected: Floats, run: Forecast, mesh: Cells) -> Floats:
    """The incidents that it takes to lift each cell so far above the thinnest."""
    summary, settings = run.summary, run.summary["settings"]
    counts = pd.Series(summary["periods"], dtype=float).fillna(0)
    whole, days = (
        ~counts.index.isin(summary["partial_periods"]),
        Frequency.from_summary(settings).days,
    )
    remembered = memory(settings["model"], summary.get("tuning"), whole, days) @ counts.to_numpy()
    excess = expected - (expected / mesh.size).min() * mesh.size
    return np.asarray(np.maximum(excess, 0) / run.cells["expected"].sum() * remembered)
