import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet
import pytest
import shapely
import town
from gis_readers import KML, READERS, lines, query
from gis_runs import FORMULA, SCRIPT, issue
from libpysal.graph import read_gal
from pyproj import CRS

import crimetopics as ct
from crimetopics.report.gis.export import export
from crimetopics.report.gis.projection import in_degrees, places, reprojected


@pytest.fixture(scope="module")
def exported(forecast, awkward, tmp_path_factory):
    """Every format of both forecasts, each made from its folder without the model."""
    folders = {}
    for result in forecast, awkward:
        run = issue(result, tmp_path_factory.mktemp("run"))
        export(run, run / "out", [*READERS, "weights"])
        folders[result] = run / "out"
    return folders


def assert_same(table, found, guarded=False):
    rows, shapes, crs = found
    if guarded:
        rows = [{name.removeprefix("'"): x for name, x in row.items()} for row in rows]
    assert list(rows[0]) == [name for name in table if name != "geometry"]
    for name in rows[0]:
        for given, row in zip(table[name].tolist(), rows, strict=True):
            value = row[name]
            if pd.isna(given) or given == "":
                assert value in (None, "")
            elif isinstance(given, str):
                assert value == "'" * (guarded and given == FORMULA) + given
            else:
                number = {"True": 1, "False": 0}.get(value, value)
                assert float(number) == pytest.approx(float(given), rel=1e-12, abs=1e-14)
    assert shapely.is_valid(shapes).all()
    back = gpd.GeoSeries(shapes, crs=crs).to_crs(table.crs)
    assert back.hausdorff_distance(table.geometry).max() < 0.02


@pytest.mark.parametrize("format", READERS)
def test_another_reader_finds_the_same_values_and_shapes(format, exported):
    for result, folder in exported.items():
        for layer, table in ("cells", result.cells), ("hotspots", result.hotspots()):
            found = READERS[format](folder, layer)
            assert_same(table, found, guarded=format == "csv")
            assert found[2].to_epsg() == (4326 if format in ("geojson", "kml", "csv") else 32630)


@pytest.mark.parametrize("crs", [27700, 4326, "ESRI:102013"])
@pytest.mark.one_in(3)
def test_any_crs_that_the_format_allows(crs, awkward, tmp_path):
    export(awkward, tmp_path, formats := ["gpkg", "shapefile", "parquet", "csv"], crs=crs)
    right = awkward.cells.segmentize(50).to_crs(crs).array
    for format in formats:
        _, shapes, found = READERS[format](tmp_path, "cells")
        assert found.to_authority() == CRS(crs).to_authority()
        assert shapely.hausdorff_distance(shapes, right).max() < (2e-7 if crs == 4326 else 0.02)


def test_geojson_winds_outlines_anticlockwise_and_holes_clockwise(exported, awkward):
    parts = shapely.get_parts(READERS["geojson"](exported[awkward], "cells")[1])
    assert all(part.exterior.is_ccw for part in parts)
    assert [hole.is_ccw for part in parts for hole in part.interiors] == [False]


def test_shapes_are_cut_at_the_antimeridian():
    centre = gpd.GeoSeries([shapely.Point(180, -16.8)], crs=4326).to_crs(32760)
    taveuni = gpd.GeoDataFrame(geometry=centre.buffer(900).difference(centre.buffer(100)))
    cut = in_degrees(taveuni)
    west, _, east, _ = shapely.bounds(shapely.get_parts(cut.geometry[0])).T
    assert (west.min(), east.max()) == (-180, 180)
    assert (east - west < 0.01).tolist() == [True, True]
    assert cut.explode().to_crs(32760).area.sum() == pytest.approx(taveuni.area[0], rel=1e-5)
    beside = pd.concat([taveuni, taveuni.set_geometry(taveuni.translate(-5000, 0))])
    with pytest.raises(ct.InputError, match="cannot hold"):
        reprojected(beside, CRS(3857))


def test_rounding_leaves_slivers_valid():
    slivers = town.shapes([shapely.Polygon([(0, 0), (90, 0), (90, 1e-5)])])
    shape = in_degrees(slivers).geometry[0]
    assert shape.is_valid
    assert shape.area > 0


def test_proportions_by_period_leave_out_a_missing_month(exported, forecast):
    folder, right = exported[forecast], forecast.proportions.drop(pd.Period("2022-03"))
    for rows in (
        lines(folder / "proportions.csv"),
        query(folder / "export.gpkg", "select * from proportions"),
        pyarrow.parquet.read_table(folder / "proportions.parquet").to_pylist(),
    ):
        table = pd.DataFrame(rows).set_index("period")
        assert list(table.index) == list(right.index.astype(str))
        np.testing.assert_allclose(table[["topic_1", "topic_2"]].astype(float), right)


def test_libpysal_reads_the_neighbours_and_the_island(exported, awkward):
    for result, folder in exported.items():
        graph = read_gal(folder / "cells.gal")
        assert (graph.sparse != result.mesh.adjacency).nnz == 0
        assert list(graph.isolates) == ([30] if result is awkward else [])


def test_qgis_styles_name_real_columns_and_cover_every_value(exported, forecast):
    path = exported[forecast] / "export.gpkg"
    assert query(path, "select table_name from gpkg_contents")[0]["table_name"] == "cells"
    styles = query(path, "select * from layer_styles")
    defaults = [style["f_table_name"] for style in styles if style["useAsDefault"]]
    assert defaults[:2] == ["cells", "hotspots"]
    assert len(set(defaults)) == len(defaults)
    of_cells = [style for style in styles if style["f_table_name"] == "cells"]
    for style, right in zip(
        of_cells, ["Expected", "Hotspot prob", "Topic 1", "Topic 2"], strict=True
    ):
        assert style["styleName"].startswith(right)
        renderer = ElementTree.fromstring(style["styleQML"]).find("renderer-v2")
        values = [row["x"] for row in query(path, f"select {renderer.get('attr')} x from cells")]
        edges = [float(one.get("upper")) for one in renderer.iter("range")]
        counts, _ = np.histogram(values, [0, *edges])
        assert counts.sum() == len(values)
        assert np.count_nonzero(counts) > 2


def test_a_topic_in_kml_keeps_its_whole_share_and_area(exported, forecast):
    rows, shapes, crs = READERS["kml"](exported[forecast], "topic_2")
    assert sum(float(row["topic_2"]) for row in rows) == pytest.approx(1)
    assert shapely.is_valid(shapes).all()
    area = gpd.GeoSeries(shapes, crs=crs).to_crs(town.CRS).area.sum()
    assert area == pytest.approx(forecast.mesh.areas.sum(), rel=1e-5)


def test_text_in_a_balloon_stays_text(awkward, tmp_path):
    texts = [SCRIPT, "$[name] &lt; \x07"]
    halves = [shapely.box(0, 0, 1500, 3000), shapely.box(1500, 0, 3000, 3000)]
    export(awkward, tmp_path, "kml", areas=town.shapes(halves, **{"<i>": texts}))
    document = ElementTree.parse(tmp_path / "areas.kml")
    styles = {f"#{style.get('id')}" for style in document.findall(".//Style", KML)}
    tags, words, browser = set(), [], HTMLParser()
    browser.handle_starttag, browser.handle_data = lambda tag, _: tags.add(tag), words.append
    for mark in document.findall(".//Placemark", KML):
        balloon = "<br>".join(mark.findtext(part, "", KML) for part in ("name", "description"))
        assert "$[" not in balloon
        assert mark.findtext("styleUrl", "", KML) in styles
        browser.feed(balloon + "<br>")
    assert tags == {"br"}
    assert {f"<i>: {SCRIPT}", "<i>: $[name] &lt; "} <= set(words)


def test_shapefile_names_are_short_and_ours_come_first(exported, awkward):
    key = {row["column"]: row["field"] for row in lines(exported[awkward] / "cells_fields.csv")}
    assert all(re.fullmatch("[A-Za-z][A-Za-z0-9_]{0,9}", name) for name in key.values())
    assert (key["hotspot_probability"], key["p_hotspot"]) == ("p_hotspot", "p_hotspo_2")
    assert (key["neighbourhood_name"], key["neighbourhood_code"]) == ("neighbourh", "neighbou_2")


def test_what_a_format_cannot_hold_is_warned_of(awkward, tmp_path):
    circle = shapely.Point(1500, 1500).buffer(2200, quad_segs=500)
    areas = town.shapes([circle], note=["北" * 100], when=[pd.Timestamp("2020-01-02")], x=[np.inf])
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        export(awkward, tmp_path, ["shapefile", "csv", "geojson"], areas=areas)
    cut, dropped = (str(warning.message) for warning in caught)
    assert '1 values of "note" cut' in cut
    assert "areas.csv has no wkt column" in dropped
    assert json.loads((tmp_path / "export.json").read_bytes())["warnings"] == [cut, dropped]
    assert READERS["shapefile"](tmp_path, "areas")[0][0]["note"] == "北" * 84
    assert READERS["geojson"](tmp_path, "areas")[0][0]["when"].startswith("2020-01-02")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"format": "shapfile"}, 'Did you mean "shapefile"'),
        ({"format": []}, "Choose gpkg"),
        ({"format": ["csv", "geojson"], "crs": 27700}, "geojson is always in WGS 84"),
        ({"format": "KML", "crs": 4277}, "kml is always in WGS 84"),
        ({"crs": "Britain"}, "not a known system"),
        ({"crs": "+proj=ortho +lat_0=-50 +lon_0=170"}, "cannot hold the study area"),
        ({"area_column": "NAME"}, "Give that file too"),
    ],
)
def test_a_bad_setting_is_refused_and_nothing_is_written(settings, message, awkward, tmp_path):
    with pytest.raises(ct.InputError, match=message):
        export(awkward, tmp_path / "out", **settings)
    assert not list(tmp_path.rglob("*.*"))


def test_a_crs_for_elsewhere_is_warned_of(awkward, tmp_path):
    with pytest.warns(ct.CrimetopicsWarning, match="another part of the world"):
        export(awkward, tmp_path, "parquet", crs=2913)


def test_a_route_is_placed_midway_along_its_central_segment():
    middle, west, east = [(40, 0), (60, 0)], [(0, 0), (40, 0)], [(60, 0), (100, 0)]
    routes = [shapely.MultiLineString([west, east, middle]), shapely.LineString(east)]
    table = gpd.GeoDataFrame(geometry=routes, crs=27700)
    assert places(table, table.crs).tolist() == [[50, 0], [80, 0]]
    assert places(table[:0], table.crs).shape == (0, 2)
