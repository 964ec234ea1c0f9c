import json

import geopandas as gpd
import pytest
import shapely
from incident_files import SQUARE, assert_says, layer, refusal, write, zipped

from crimetopics.errors import CrimetopicsWarning
from crimetopics.incidents.layers import read_boundary, read_layer

EAST = shapely.box(0.1, 51.4, 0.2, 51.6)
HOLE = shapely.box(-0.15, 51.45, -0.1, 51.5)


def assert_same_ground(found, expected):
    assert found.is_valid
    assert (found ^ expected).area < 1e-3 * expected.area


def save(frame, path):
    if path.suffix == ".parquet":
        frame.to_parquet(path)
    elif path.suffix == ".feather":
        frame.to_feather(path)
    elif path.suffix == ".zip":
        frame.to_file(path.with_name("part.shp"))
        parts = path.parent.glob("part.*")
        zipped(path, {f"folder/{part.name}": part.read_bytes() for part in parts})
    elif path.suffix == ".kml":
        frame.to_file(path, driver="KML", layer="area")
    else:
        frame.to_file(path)
    return path


@pytest.mark.parametrize("crs", [4326, 27700])
@pytest.mark.parametrize("ending", ["kml", "geojson", "shp", "zip", "gpkg", "parquet", "feather"])
def test_every_format_gives_the_same_area_and_attributes(tmp_path, ending, crs):
    wards = layer(EAST, SQUARE - HOLE, Name=["Quay", "Mill"]).to_crs(crs)
    path = save(wards, tmp_path / f"the área.{ending}")
    assert_same_ground(read_boundary(path), (SQUARE - HOLE) | EAST)
    found = read_layer(str(path), "the cells")
    assert list(found["Name"]) == ["Quay", "Mill"]
    assert found.crs.to_epsg() == (4326 if ending == "kml" else crs)


def test_any_geometry_is_a_layer_and_the_given_table_is_untouched():
    given = layer(shapely.Point(0, 51), None, SQUARE.boundary, crs=None, size=[3, 1, 2])
    found = read_layer(given, "the covariate")
    assert (found.crs.to_epsg(), given.crs) == (4326, None)
    assert list(found["size"]) == [3, 1, 2]
    assert list(read_layer(given.geometry, "the covariate").geometry) == list(given.geometry)


def test_a_shapefile_without_its_crs_is_read_only_if_in_degrees(tmp_path):
    path = tmp_path / "area.shp"
    save(layer(SQUARE), path).with_suffix(".prj").unlink()
    assert_same_ground(read_boundary(path), SQUARE)
    save(layer(SQUARE).to_crs(27700), path).with_suffix(".prj").unlink()
    assert_says(refusal(read_boundary, path), "area.shp", "not degrees", ".prj")


def test_geojson_on_an_unstated_grid_is_refused(tmp_path):
    (tmp_path / "a.geojson").write_text(shapely.to_geojson(shapely.box(5e5, 1e5, 6e5, 2e5)))
    assert_says(
        refusal(read_layer, tmp_path / "a.geojson", "the cells"), "the cells", "Set its CRS"
    )


def test_a_bow_tie_keeps_both_halves():
    found = read_boundary(layer(shapely.Polygon([(0, 51), (0.2, 51.2), (0.2, 51), (0, 51.2)])))
    assert (found.is_valid, found.area) == (True, pytest.approx(0.02, rel=1e-3))


def test_an_unclosed_ring_is_closed(tmp_path):
    ring = shapely.get_coordinates(SQUARE)[:-1].tolist()
    (tmp_path / "a.geojson").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    assert_same_ground(read_boundary(tmp_path / "a.geojson"), SQUARE)


def test_closed_lines_are_an_outline_only_where_there_is_no_polygon():
    assert_same_ground(read_boundary(layer(SQUARE.boundary, HOLE.boundary)), SQUARE - HOLE)
    assert_same_ground(read_boundary(layer(SQUARE, EAST.boundary)), SQUARE)


def test_a_district_without_a_shape_warns():
    with pytest.warns(CrimetopicsWarning, match="no readable shape for 1 of its 2 features"):
        assert_same_ground(read_boundary(layer(SQUARE, None)), SQUARE)


def test_districts_drawn_as_lines_are_all_inside():
    wards = [shapely.box(x, y, x + 1, y + 1).boundary for x in range(3) for y in range(50, 53)]
    assert_same_ground(read_boundary(layer(*wards)), shapely.box(0, 50, 3, 53))


@pytest.mark.parametrize(("gap", "parts"), [(0.4, 1), (5, 2)])
def test_only_hairline_gaps_between_districts_are_closed(gap, parts):
    wards = [shapely.box(x, 180_000, x + 1000, 181_000) for x in (530_000, 531_000 + gap)]
    assert shapely.get_num_geometries(read_boundary(layer(*wards, crs=27700))) == parts


@pytest.mark.parametrize("ending", ["kml", "geojson", "shp", "zip", "gpkg", "parquet"])
def test_a_damaged_file_is_explained(tmp_path, ending):
    path = save(layer(SQUARE), tmp_path / f"area.{ending}")
    path.write_bytes(path.read_bytes()[:90])
    assert_says(refusal(read_boundary, path), f"the boundary {path}", "damaged", "Give a")


@pytest.mark.parametrize(
    ("given", "phrases"),
    [
        ("absent.kml", ["absent.kml does not exist", "Check the path"]),
        (SQUARE, ["no CRS", "GeoSeries"]),
        (7, ["int", "Give a path"]),
        (layer(), ["holds no shapes", "Export it again"]),
        (gpd.GeoDataFrame({"a": [1]}), ["holds no shapes"]),
        (layer(shapely.Point(0, 51)), ["holds no polygon", "outline"]),
        (layer(shapely.box(1e9, 1e9, 2e9, 2e9), crs=27700), ["cannot hold", "right CRS"]),
    ],
)
def test_unusable_boundaries_are_explained(given, phrases):
    assert_says(refusal(read_boundary, given), "the boundary", *phrases)


def test_a_table_without_geometry_is_explained(tmp_path):
    assert_says(refusal(read_boundary, write(tmp_path / "a.csv")), "a.csv holds no shapes")
