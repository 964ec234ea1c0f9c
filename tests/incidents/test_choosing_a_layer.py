import shutil

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from incident_files import SQUARE, assert_says, layer, refusal, zipped

from crimetopics.cells.mesh import Mesh
from crimetopics.errors import CrimetopicsWarning
from crimetopics.incidents.layers import read_boundary, read_layer
from crimetopics.models.covariates import check_layers, read_covariates

EAST, COUNTY = shapely.box(0.0, 51.4, 0.2, 51.6), shapely.box(-1, 51, 1, 52)
PUBS = layer(shapely.Point(-0.1, 51.5), shapely.Point(-0.15, 51.45), seats=[40, 12])


def layered(path, **layers):
    for name, shapes in layers.items():
        table = shapes if isinstance(shapes, gpd.GeoDataFrame) else layer(shapes)
        table.to_file(path, layer=name)
    return path


def kml(path, **folders):
    def mark(shape):
        corners = " ".join(f"{x},{y}" for x, y in shapely.get_coordinates(shape))
        inner = f"<coordinates>{corners}</coordinates>"
        if shape.geom_type == "Polygon":
            inner = f"<outerBoundaryIs><LinearRing>{inner}</LinearRing></outerBoundaryIs>"
        return f"<Placemark><{shape.geom_type}>{inner}</{shape.geom_type}></Placemark>"

    body = "".join(f"<Folder><name>{n}</name>{mark(s)}</Folder>" for n, s in folders.items())
    path.write_text(
        f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>'
    )
    return path


def test_several_layers_are_refused_until_one_is_picked(tmp_path):
    path = layered(tmp_path / "a#1.gpkg", force=SQUARE, county=COUNTY)
    for role in "the boundary", "the covariate", "the backdrop", "the map":
        assert_says(refusal(read_layer, path, role), role, "force, county", f'"{path}#force"')
    assert read_boundary(f"{path}#force").equals(SQUARE)
    assert read_boundary(tmp_path / "a#1.gpkg#County").equals(COUNTY)
    assert_says(refusal(read_boundary, f"{path}#city"), 'no layer "city"', "force, county")
    assert [one.name for one in read_covariates((f"{path}#force", f"{path}#county"))] == [
        "force",
        "county",
    ]


def test_the_files_of_a_zip_or_a_folder_are_its_layers(tmp_path):
    (folder := tmp_path / "maps").mkdir()
    layer(SQUARE).to_file(folder / "force.shp")
    layer(COUNTY).to_file(folder / "county.geojson")
    for path in folder, shutil.make_archive(tmp_path / "maps", "zip", tmp_path, "maps"):
        assert_says(refusal(read_boundary, path), "county, force")
        assert read_boundary(f"{path}#force").equals(SQUARE)


def test_the_only_layer_of_areas_is_the_boundary(tmp_path):
    path = layered(tmp_path / "a.gpkg", stations=PUBS, force=SQUARE)
    with pytest.warns(CrimetopicsWarning, match='only "force" holds areas'):
        assert read_boundary(path).equals(SQUARE)
    assert_says(refusal(read_layer, path, "the covariate"), "stations, force")


def test_folders_of_a_kml_file_are_joined_only_as_parts_of_one_outline(tmp_path):
    corners = shapely.get_coordinates(SQUARE)
    for folders, outline in [
        ({"west": SQUARE, "east": EAST, "labels": shapely.Point(0, 51.5)}, SQUARE | EAST),
        ({"a": shapely.LineString(corners[:3]), "b": shapely.LineString(corners[2:])}, SQUARE),
    ]:
        with pytest.warns(CrimetopicsWarning, match="used as one"):
            found = read_boundary(kml(tmp_path / "a.kml", **folders))
        assert (found ^ outline).area < 1e-3 * outline.area
    for force in SQUARE, SQUARE.boundary:
        nested = kml(tmp_path / "a.kml", force=force, county=COUNTY)
        assert_says(refusal(read_boundary, nested), "force, county", "a.kml#force")


def test_each_option_takes_its_own_layer_of_a_forecast(tmp_path):
    from crimetopics.counts.cell_choice import CellChoice
    from crimetopics.evaluation.own_map import OwnMap
    from crimetopics.hotspots.budget import Budget
    from crimetopics.settings.forecast import CellSettings, HotspotSettings

    cells, hotspot = layer(SQUARE, EAST).to_crs(32630), SQUARE.buffer(-0.05)
    districts = layer(SQUARE | EAST, COUNTY - SQUARE - EAST, district=["Town", "Country"])
    path = layered(tmp_path / "forecast.gpkg", cells=cells, hotspots=hotspot, districts=districts)
    assert read_boundary(path).area == pytest.approx(2 * SQUARE.area, rel=1e-2)
    assert len(CellChoice.from_settings(CellSettings(cells=path)).given) == 2
    assert OwnMap.read(path).shapes[0].equals(hotspot)
    Budget.from_settings(HotspotSettings(areas=path, area_column="district"))


@pytest.mark.parametrize(
    "text",
    [
        "name,Latitude,Longitude,seats\nCrown,51.5,-0.1,40\nOak,51.45,-0.15,12\n",
        "Pubs\n\nname;lng;lat;seats\nCrown, The;-0,1;51,5;40\nOak, The;-0,15;51,45;12\n",
        "lon;lat;seats\n-0,1;51,5;40,0\n-0,15;51,45;12,0\n",
        "seats\tWKT\n40\tPOINT (-0.1 51.5)\n12\tPOINT (-0.15 51.45)\n",
    ],
)
def test_a_csv_of_coordinates_is_a_covariate(tmp_path, text):
    (path := tmp_path / "pubs.csv").write_text(text, "utf-8-sig")
    for given in path, zipped(tmp_path / "pubs.zip", {"pubs.csv": text}):
        (found,) = read_covariates((given, "seats"))
        assert (found.name, list(found.values)) == ("pubs: seats", [40, 12])
        assert list(found.shapes) == list(PUBS.geometry)
        assert found.shapes.crs == PUBS.crs


def test_a_table_of_coordinates_says_which_rows_have_no_place(tmp_path):
    table = pd.DataFrame({"lon": [-0.1, None, 0, -0.15], "lat": [51.5, None, 0, 51.45]})
    table.assign(name="a").to_excel(tmp_path / "pubs.xlsx", index=False)
    for given in table, tmp_path / "pubs.xlsx":
        with pytest.warns(CrimetopicsWarning, match="no place for 2 of its 4 rows"):
            assert list(read_covariates(given)[0].shapes) == list(PUBS.geometry)
    assert_says(refusal(read_covariates, table[["lon"]]), "no coordinates", "It has: lon")


def test_a_csv_on_a_grid_takes_its_prj_or_else_the_grid_of_the_incidents(tmp_path):
    grid, mesh = PUBS.to_crs(27700), Mesh.from_polygons(layer(SQUARE, EAST).to_crs(32630))
    grid.get_coordinates().to_csv(path := tmp_path / "pubs.csv", index=False)
    expected = read_covariates(PUBS)[0].on(mesh)
    assert_says(refusal(check_layers, read_covariates(path), mesh), "not degrees", ".prj", "--crs")
    check_layers(layers := read_covariates(path), mesh, "EPSG:27700")
    assert list(layers[0].on(mesh)) == list(expected)
    path.with_suffix(".prj").write_text(grid.crs.to_wkt("WKT1_ESRI"))
    check_layers(layers := read_covariates(path), mesh, "EPSG:2913")
    assert list(layers[0].on(mesh)) == list(expected)


def test_numbers_in_a_csv_have_the_decimal_mark_of_its_coordinates(tmp_path):
    for row, seats in (
        ("-0.1;51.5;1,200", 1200),
        ("-0,1;51,5;1.200", 1200),
        ("-0,1;51,5;1,200", 1.2),
    ):
        (path := tmp_path / "pubs.csv").write_text(f"lon;lat;SEATS\n{row}\n")
        assert list(read_covariates((path, "seats"))[0].values) == [seats]
    path.write_text("x;y;seats\n530000;180000;1,200\n")
    assert_says(refusal(read_covariates, (path, "seats")), "unusable", '"1,200"')


@pytest.mark.parametrize("heading", ["WKT", "the_geom", "geometry"])
def test_a_csv_of_polygons_is_not_taken_for_their_centres(tmp_path, heading):
    (path := tmp_path / "a.csv").write_text(f'lon,lat,{heading}\n-0.1,51.5,"{SQUARE.wkt}"\n')
    assert read_boundary(path).equals(SQUARE)
