"""The shareable layers of a saved run whose model is gone, and with it the incidents.

Each cell's incidents are judged from its expected count, erring low. What only the model could
tell is left empty: intervals, chances, what was recorded in the hotspots, and changed places.
"""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats
from crimetopics.cells.clip import adjacency_of, centres_of
from crimetopics.cells.mesh import Mesh
from crimetopics.cells.polygons import closed_union
from crimetopics.counts.study_area import CellChoice
from crimetopics.errors import marked
from crimetopics.forecast.issued import Issued
from crimetopics.forecast.sharing import disclosure
from crimetopics.forecast.sharing.disclosure import LEAST_SHOWN, Summary
from crimetopics.forecast.sharing.pooling import (
    Spots,
    coarsened,
    memory,
    pools,
    public_cells,
    transfer,
)
from crimetopics.forecast.sharing.reused import follows_incidents
from crimetopics.hotspots.select import Budget, CellPieces
from crimetopics.incidents.periods import Frequency

# These models count all of the past alike, or mix so many maps that no spell of it stands out.
_UNFORGETTING = ("counts", "blend", "topics", "paper")


def shareable_layers(
    run: Issued, neighbours: pd.DataFrame | None
) -> tuple[dict[str, gpd.GeoDataFrame], Summary]:
    """The layers `cells`, `hotspots` and any `districts`, and a summary to go with them."""
    summary, source = run.summary, _mesh(run, neighbours)
    settings, budget = summary["settings"], Budget.of(**run.flagging({}))
    spacings = (settings.get(name, 0) for name in ("cutoff", "max_edge", "cell_size"))
    estimates = _incidents(run.cells["expected"].to_numpy(), run, source)
    spots = Spots(source.centres, estimates)
    outlined = spots if follows_incidents(source, summary["study_area"]["boundary"]) else None
    mesh = public_cells(source, CellChoice(settings["cells"], *spacings), budget, outlined)
    amounts = _pooled(run, source, mesh)

    ground, served = CellPieces.of(mesh, budget), np.ones(1, bool)
    if budget.districts is not None:
        served = budget.districts.index.isin(run.hotspots["district"])
    ranked = amounts["harm" if summary["harm"] else "expected"].to_numpy()
    groups = ground.choose(ranked, served)
    groups.sort(key=lambda group: (ground.district[group[0]], -ground.spread(ranked)[group].sum()))
    sums, district = ground.totals(groups, len(mesh)), ground.district[[one[0] for one in groups]]
    dates = {name: summary[name] for name in ("data_end", "start", "end")}
    totals = {"area_m2": mesh.size}
    totals |= {name: amounts[name].to_numpy() for name in ("expected", "harm") if name in amounts}

    cells = mesh.to_frame()
    own = list(cells.columns)
    cells = cells.assign(**dates, **amounts, hotspot=sums.sum(axis=1) > 0)
    shapes = [ground.outline_of(group) for group in groups]
    hotspots = gpd.GeoDataFrame(geometry=shapes, crs=mesh.crs).assign(
        rank=pd.Series(district).groupby(district).cumcount() + 1,
        hotspot_id=np.arange(len(groups)) + 1,
        cells=np.bincount(sums.indices, minlength=len(groups)),
        **dates,
        **{name: values @ sums for name, values in totals.items()},
        expected_per_km2=lambda table: table["expected"] / table["area_m2"] * 1e6,
    )
    layers = {}
    if run.districts is not None and budget.districts is not None:
        names, whole = budget.districts.index, ground.totals(ground.members, len(mesh))
        hotspots["district"] = names[district]
        # A cell's largest piece comes last, and the last assignment stays.
        order = np.argsort(ground.share, kind="stable")
        of_cells = np.full(len(mesh), None)
        of_cells[ground.cell[order]] = names[ground.district[order]]
        cells["district"] = of_cells
        within = hotspots.groupby("district")[[*totals]].sum().reindex(names, fill_value=0)
        districts = (
            run.districts.set_index("district")
            .loc[names]
            .assign(
                **{name: values @ whole for name, values in totals.items()},
                **within.add_prefix("hotspot_"),
                hotspots=np.bincount(district, minlength=len(names)),
            )
        )
        layers["districts"] = disclosure.shareable_table(districts.reset_index(names="district"))

    listed = disclosure.shareable_cells(cells.reindex(columns=run.cells.columns), own, summary)
    cells = listed.assign(pooled=amounts["pooled"])
    hotspots = disclosure.shareable_table(hotspots.reindex(columns=run.hotspots.columns))
    warnings = marked(summary["warnings"], summary.get("shared_warnings", ()))
    # The totals are those of the cells before pooling.
    told = summary | {"total": None, "hotspots": None, "warnings": warnings}
    shared = disclosure.shareable_summary(told, cells)
    return {"cells": cells, "hotspots": hotspots, **layers}, shared


def _mesh(run: Issued, neighbours: pd.DataFrame | None) -> Mesh:
    cells, polygons = run.cells, run.cells.geometry.to_numpy()
    pairs = np.empty((0, 2), np.int64) if neighbours is None else neighbours.to_numpy(np.int64)
    # Where two cells met the boundary, their union has a corner that the boundary had not.
    outline = shapely.simplify(closed_union(polygons), 0.01)
    ours = cells.columns.get_loc("data_end" if run.districts is None else "district")
    own = pd.DataFrame(cells[cells.columns[:ours]]).drop(columns=["cell_id", "area_m2"])
    adjacency = adjacency_of(pairs, len(cells))
    return Mesh(centres_of(polygons), polygons, adjacency, outline, cells.crs, own)


def _pooled(run: Issued, source: Mesh, mesh: Mesh) -> pd.DataFrame:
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


def _incidents(expected: Floats, run: Issued, mesh: Mesh) -> Floats:
    """The incidents that it takes to lift each cell so far above the thinnest."""
    summary, settings = run.summary, run.summary["settings"]
    counts = pd.Series(summary["periods"], dtype=float).fillna(0)
    unknown = {"weight": 1, "half_life_days": None if settings["model"] in _UNFORGETTING else 0}
    whole, days = ~counts.index.isin(summary["partial_periods"]), Frequency.described(settings).days
    remembered = memory(summary.get("tuning", [unknown]), whole, days) @ counts.to_numpy()
    excess = expected - (expected / mesh.size).min() * mesh.size
    return np.asarray(np.maximum(excess, 0) / run.cells["expected"].sum() * remembered)
