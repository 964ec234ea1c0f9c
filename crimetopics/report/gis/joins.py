"""Sum a forecast to the user's own polygons, and list the incidents in its hotspots."""

from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Geometries
from crimetopics.cells.base import AREA, Measure, measure_of
from crimetopics.cells.overlay import area_shares, intersections
from crimetopics.errors import InputError, Notice, warn
from crimetopics.evaluation.scoring import cells_of
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.geometry import DEGREES, all_repaired, project, project_shapes, repaired
from crimetopics.incidents.inputs import Input
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_polygons
from crimetopics.incidents.layout import ID
from crimetopics.incidents.placeholders import at_placeholders
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.read import read_incidents
from crimetopics.report import wording
from crimetopics.report.gis.layers import making_way, plain, topic_columns, values_of
from crimetopics.summaries.forecast import AreaAccount, ForecastSummary
from crimetopics.warning_codes import Code

_ROLE = "the areas"
# Less than this share of the forecast is lost or doubled by digitising alone.
_NEGLIGIBLE = 0.001


def summed_to(
    areas: LayerLike,
    column: str | None,
    cells: gpd.GeoDataFrame,
    summary: ForecastSummary,
    notices: list[Notice],
) -> tuple[gpd.GeoDataFrame, AreaAccount]:
    """The areas with what lies in each, and the account of the incidents expected.

    A cell is shared out by area or length. Where areas overlap, each gets all that lies in it.
    """
    label = layer_label(areas, _ROLE)
    given = read_polygons(areas, _ROLE)
    if "sharing" in summary:
        check_not_reused(given.columns, label)
    table = _laid_out(given, column, cells.crs, label)
    shapes, sources = table.geometry.to_numpy(), cells.geometry.to_numpy()
    measure, (shares, repeated) = measure_of(sources), _shares(sources, shapes)
    if not shares.sum() > 0:
        raise InputError(
            f"{label} lie outside the study area. "
            "Check that they are of the same place, and that their CRS is right."
        )
    amounts = _amounts(cells, measure, summary)
    sums = pd.DataFrame(shares @ amounts.to_numpy(float), columns=amounts.columns)
    covered = sums.pop("covered")
    # An area that was not forecast is not one without crime.
    sums = sums.mask(covered == 0)
    sums[measure.density_column] = sums["expected"] / covered * measure.scale
    ours = {
        "area_m2": shapely.area(shapes),
        "covered_m2" if measure is AREA else measure.size_column: covered,
        **{name: summary.get(name) for name in ("data_end", "start", "end")},
        **{name: sums[name] for name in sums.columns},
    }
    theirs = making_way(values_of(table), ours)
    summed = gpd.GeoDataFrame(theirs.assign(**ours), geometry=shapes, crs=cells.crs)

    expected = cells["expected"].to_numpy()
    total, inside = float(expected.sum()), float(sums["expected"].sum())
    again = float(repeated @ expected)
    outside = max(total - inside + again, 0.0)
    for amount, what in (
        (outside, "lie outside {}, and are in none of their sums"),
        (again, "are counted again where {} overlap, so do not add the areas up"),
    ):
        if amount > _NEGLIGIBLE * total:
            text = f"{amount:,.1f} of the {total:,.1f} incidents expected {what}."
            warn(Notice(Code.JOIN_MISMATCH, text.format(label), text.format(_ROLE)), notices)
    return plain(summed), AreaAccount(
        total=total, in_areas=inside, outside=outside, counted_again=again
    )


def _shares(cells: Geometries, areas: Geometries) -> tuple[sparse.csr_array, Floats]:
    """Each cell's share in each area, as [area, cell], and how much of it is counted again."""
    if measure_of(cells) is AREA:
        return area_shares(cells, areas), area_shares(cells, _repeated(areas)).sum(axis=0)

    def length_shares(polygons: Geometries) -> sparse.csr_array:
        polygon, cell, lengths = intersections(polygons, cells)
        entries = lengths / shapely.length(cells[cell]), (polygon, cell)
        return sparse.csr_array(entries, shape=(len(polygons), len(cells)))

    # A street on a border lies in both areas, which then get half each.
    shares, repeated = length_shares(areas), length_shares(_repeated(areas)).sum(axis=0)
    due = length_shares(shapely.get_parts(shapely.union_all(areas))).sum(axis=0) + repeated
    return sparse.csr_array(shares * (due / shares.sum(axis=0).clip(min=1e-12))), repeated


def _amounts(cells: gpd.GeoDataFrame, measure: Measure, summary: ForecastSummary) -> pd.DataFrame:
    """The cells' values that add up. Intervals and probabilities do not."""
    # The user's own columns stand before `expected`.
    ours = cells.columns[cells.columns.get_loc("expected") :]
    names = [name for name in ours if name == "harm" or name.startswith("expected")]
    flagged = cells[
        [measure.size_column, *(name for name in ("expected", "harm") if name in names)]
    ]
    flagged = flagged.mul(cells["hotspot"], axis="index").add_prefix("hotspot_")
    parts = [cells[measure.size_column].rename("covered"), cells[names], flagged]
    return pd.DataFrame(pd.concat([*parts, cells[topic_columns(summary)]], axis="columns"))


def _laid_out(
    table: gpd.GeoDataFrame, column: str | None, crs: CRS, label: str
) -> gpd.GeoDataFrame:
    """Valid polygons in `crs`. With a column, one for each of its values."""
    values, shapes = values_of(table), table.geometry.to_numpy()
    if table.crs != crs:
        shapes = project_shapes(shapes, table.crs, crs)
    if column is not None:
        values = names_in(table, column, label).to_frame()
    moved = gpd.GeoDataFrame(making_way(values, ()), geometry=shapes, crs=crs)
    # A polygon that the run's CRS cannot hold is far from the study area.
    moved = moved[~moved.is_empty].reset_index(drop=True)
    return moved if column is None else moved.dissolve(moved.columns[0], as_index=False, sort=False)


def _repeated(shapes: Geometries) -> Geometries:
    """The part of each shape that earlier ones already cover."""
    later, earlier = shapely.STRtree(shapes).query(shapes, "intersects")
    later, earlier = later[earlier < later], earlier[earlier < later]
    overlaps = shapely.intersection(shapes[later], shapes[earlier])
    real = shapely.area(overlaps) > 0
    groups = pd.Series(all_repaired(overlaps[real])).groupby(later[real])
    return np.array([repaired(shapely.union_all(parts.to_numpy())) for _, parts in groups], object)


def incidents_in_hotspots(run: Forecast, inputs: Input | Iterable[Input]) -> gpd.GeoDataFrame:
    """Rows of the kind and the dates that the run learnt from, by hotspot and then by time."""
    selection, summary, hotspots = run.row_filter, run.summary, run.issued_hotspots
    if not (isinstance(inputs, pd.DataFrame) and "crimetopics" in inputs.attrs):
        inputs = read_incidents(inputs, **selection.reading)
    rows, first = selection.rows_of(inputs), next(iter(summary["periods"]))
    times = pd.DatetimeIndex(rows["time"]).tz_localize(None)
    settings = summary["settings"]
    wanted = _between(times - selection.shift.offset, first, summary["data_end"])
    rows = rows[wanted & _between(times, settings["since"], settings["until"])]
    if placeholders := summary.get("default_points"):
        rows = rows[~at_placeholders(rows, placeholders)]

    points = project(rows[["longitude", "latitude"]].to_numpy(float), DEGREES, hotspots.crs)
    # A row at a junction is listed once, under the hotspot that has most of the streets there.
    shares = cells_of(run).apportion_in(hotspots.geometry.to_numpy(), points)
    found = shares.argmax(axis=1)
    if not (inside := shares.sum(axis=1) > 0).any():
        raise InputError(
            f"no row of {Provenance.from_table(inputs).inputs} lies in a hotspot and fits the run "
            f"({wording.subject(summary)}, {first} to {summary['data_end']}). "
            "Give --incidents the files that the forecast was made from."
        )
    found_rows = pd.DataFrame(rows[inside]).drop(columns=ID, errors="ignore")
    table = making_way(found_rows, ["hotspot_id"]).set_axis(found[inside])
    table.attrs = {}
    table.insert(0, "hotspot_id", hotspots["hotspot_id"].to_numpy()[found[inside]])
    located = gpd.GeoDataFrame(table, geometry=shapely.points(points[inside]), crs=hotspots.crs)
    in_order = located.sort_values("time", kind="stable").sort_index(kind="stable")
    return plain(in_order.reset_index(drop=True))


def _between(times: pd.DatetimeIndex, first: str | None, last: str | None) -> Bools:
    since = pd.Period(first).start_time if first else times.min()
    until = pd.Period(last).end_time if last else times.max()
    return (times >= since) & (times <= until)
