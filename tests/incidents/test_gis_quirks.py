"""What ArcGIS servers, shapefiles and pyogrio do that would otherwise pass unnoticed."""

import gzip
import json
import shutil

import pyogrio
import pytest
import shapely
from incident_files import (
    SQUARE,
    assert_same,
    assert_says,
    layer,
    made_up,
    read_quietly,
    refusal,
    write,
    zipped,
)

from crimetopics.incidents.layers import read_boundary, read_layer
from crimetopics.io.vector import gdal_target

ROWS = made_up(30)
MARK = {"exceededTransferLimit": True}


def values(number, row):
    return {"OBJECTID": number + 1, "date": str(row.time), "category": row.category}


def geojson(rows, write=float):
    features = [
        {
            "type": "Feature",
            "geometry": {
                "type": "Point",
                "coordinates": [*map(write, row[["longitude", "latitude"]])],
            },
            "properties": values(number, row),
        }
        for number, row in rows.iterrows()
    ]
    return {"type": "FeatureCollection", "features": features}


def esri(rows, alias=""):
    kinds = {"OBJECTID": "OID", "date": "String", "category": "String"}
    return {
        "geometryType": "esriGeometryPoint",
        "spatialReference": {"wkid": 4326},
        "fields": [
            {"name": n, "type": f"esriFieldType{k}", "alias": alias} for n, k in kinds.items()
        ],
        "features": [
            {"attributes": values(number, row), "geometry": {"x": row.longitude, "y": row.latitude}}
            for number, row in rows.iterrows()
        ],
    }


def esri_table(rows):
    reply = esri(rows, "a" * 3000)
    records = [
        {"attributes": values(number, row) | {"lon": row.longitude, "lat": row.latitude}}
        for number, row in rows.iterrows()
    ]
    return {"fields": reply["fields"], "features": records}


REPLIES = {
    "GeoJSON": lambda rows, mark: mark | geojson(rows),
    "GeoJSON's properties": lambda rows, mark: geojson(rows) | {"properties": mark},
    "Esri JSON": lambda rows, mark: esri(rows) | mark,
    "an Esri table": lambda rows, mark: esri_table(rows) | mark,
    "Esri JSON after many fields": lambda rows, mark: esri(rows, "a" * 3000) | mark,
}


@pytest.mark.parametrize("reply", REPLIES.values(), ids=REPLIES)
def test_pages_of_an_arcgis_query_are_read_only_if_they_are_all_there(tmp_path, reply):
    def page(start, end, more):
        path = tmp_path / f"{start}-{end}-{more}.json"
        path.write_text(json.dumps(reply(ROWS[start:end], {"exceededTransferLimit": more})))
        return path

    first, second, last = page(0, 12, True), page(12, 24, True), page(24, 30, False)
    assert_same(read_quietly([first, second, last]), ROWS)
    assert len(read_quietly([first, second, page(24, 24, False)])) == 24
    assert len(read_quietly([first, second, page(24, 25, False)])) == 25
    (packed := tmp_path / "a.json.gz").write_bytes(gzip.compress(first.read_bytes()))
    archive = zipped(tmp_path / "a.zip", {p.name: p.read_bytes() for p in (first, second)})
    for inputs, named in [
        ([first], first),
        ([packed], packed),
        ([archive], second),
        ([first, last], first),
        ([page(0, 12, False), second], second),
    ]:
        assert_says(refusal(read_quietly, inputs), named.name, "exceededTransferLimit")
    assert_says(refusal(read_layer, first, "the covariate"), "exceededTransferLimit")


def test_a_cut_short_layer_beside_the_incidents_does_not_stop_them(tmp_path):
    write(tmp_path / "a.csv", "2024-03,-0.12,51.51,Burglary")
    (tmp_path / "b.geojson").write_text(json.dumps(json.loads(layer(SQUARE).to_json()) | MARK))
    assert len(read_quietly(tmp_path)) == 1


def test_coordinates_in_quotation_marks_are_numbers(tmp_path):
    (path := tmp_path / "a.geojson").write_text(json.dumps(geojson(ROWS, str), indent=1))
    assert_same(read_quietly(path), ROWS)
    ring = [[str(x), f"+0{y}"] for x, y in SQUARE.exterior.coords]
    path.write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    assert read_boundary(path).equals(SQUARE)


@pytest.mark.parametrize(
    ("encoding", "driver", "name"),
    [
        ("UTF-8", 0, "Łódź 盗窃"),
        ("UTF-8", 0x57, "Café"),
        ("CP1252", 0, "Côte d\u2019Or"),
        ("CP1251", 0xC9, "Кража"),
    ],
)
def test_a_shapefile_without_its_cpg_keeps_its_names(tmp_path, encoding, driver, name):
    (folder := tmp_path / "parts").mkdir()
    table = layer(*shapely.points(ROWS[["longitude", "latitude"]]), date=ROWS["time"].astype(str))
    table.assign(category=name).to_file(path := folder / "a.shp", encoding=encoding)
    path.with_suffix(".cpg").unlink()
    with path.with_suffix(".dbf").open("r+b") as dbase:
        dbase.seek(29)
        dbase.write(bytes([driver]))
    for given in path, shutil.make_archive(folder, "zip", folder):
        assert set(read_quietly(given)["category"]) == {name}
        assert set(read_layer(given, "the covariate")["category"]) == {name}


@pytest.mark.parametrize("name", ["!wards/w.gpkg", "wards/a!w.shp", "a;b/w;1.geojson"])
def test_marks_in_a_path_lead_to_no_other_file(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for folder in "wards", "!wards", "a;b":
        (tmp_path / folder).mkdir()
    layer(shapely.box(0, 0, 1, 1)).to_file("wards/w.gpkg")
    with gdal_target(tmp_path / name) as plain:
        pyogrio.write_dataframe(layer(SQUARE), plain)
    assert read_boundary(name).equals(SQUARE)
    zipped(tmp_path / "a!.zip", {"b!.geojson": layer(SQUARE).to_json()})
    assert read_boundary("a!.zip").equals(SQUARE)
    (tmp_path / "!wards/a.geojson").write_text(json.dumps(geojson(ROWS)))
    assert_same(read_quietly("!wards/a.geojson"), ROWS)
