"""Read exports without GDAL or geopandas. Each reader gives the rows, the shapes and the CRS."""

import csv
import json
import sqlite3
from contextlib import closing
from xml.etree import ElementTree

import pyarrow.parquet
import shapefile
import shapely
from pyproj import CRS
from shapely.geometry import shape

DEGREES = CRS.from_epsg(4326)
KML = {"": "http://www.opengis.net/kml/2.2"}


def query(path, sql):
    with closing(sqlite3.connect(path)) as database:
        database.row_factory = sqlite3.Row
        return [dict(row) for row in database.execute(sql)]


def lines(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_gpkg(folder, layer):
    path = folder / "export.gpkg"
    rows = query(path, f"select * from {layer}")
    blobs = [row.pop("geom") for row in rows if row.pop("fid")]
    # The header's length depends on the kind of envelope that it holds.
    shapes = [shapely.from_wkb(b[8 + (0, 32, 48, 48, 64)[b[3] >> 1 & 7] :]) for b in blobs]
    joined = "gpkg_spatial_ref_sys join gpkg_contents using (srs_id)"
    [system] = query(path, f"select definition from {joined} where table_name = '{layer}'")
    return rows, shapes, CRS(system["definition"])


def read_geojson(folder, layer):
    def refuse(constant):
        raise ValueError(f"{constant} is not JSON")

    found = json.loads((folder / f"{layer}.geojson").read_bytes(), parse_constant=refuse)
    assert set(found) == {"type", "features"}
    features = found["features"]
    return [f["properties"] for f in features], [shape(f["geometry"]) for f in features], DEGREES


def read_shapefile(folder, layer):
    key = lines(folder / f"{layer}_fields.csv")
    names = {row["field"]: row["column"].removeprefix("'") for row in key}
    with shapefile.Reader(str(folder / layer), encoding="utf-8") as file:
        records = [record.as_dict() for record in file.records()]
        shapes = [shape(one) for one in file.shapes()]
    assert (folder / f"{layer}.cpg").read_text() == "UTF-8"
    rows = [{names[name]: None if x == "" else x for name, x in row.items()} for row in records]
    return rows, shapes, CRS((folder / f"{layer}.prj").read_text())


def read_parquet(folder, layer):
    table = pyarrow.parquet.read_table(folder / f"{layer}.parquet")
    rows, about = table.to_pylist(), json.loads(table.schema.metadata[b"geo"])
    shapes = [shapely.from_wkb(row.pop(about["primary_column"])) for row in rows]
    return rows, shapes, CRS(about["columns"][about["primary_column"]]["crs"])


def read_kml(folder, layer):
    def rings(polygon, side):
        found = polygon.findall(f"{side}BoundaryIs/LinearRing/coordinates", KML)
        return [[tuple(map(float, p.split(","))) for p in ring.text.split()] for ring in found]

    document, rows, shapes = ElementTree.parse(folder / f"{layer}.kml"), [], []
    blank = {field.get("name"): None for field in document.findall(".//SimpleField", KML)}
    for mark in document.findall(".//Placemark", KML):
        rows.append(blank | {x.get("name"): x.text for x in mark.findall(".//SimpleData", KML)})
        parts = [(*rings(p, "outer"), rings(p, "inner")) for p in mark.findall(".//Polygon", KML)]
        point = mark.findtext("Point/coordinates", "", KML)
        shapes.append(shapely.Point(point.split(",")) if point else shapely.MultiPolygon(parts))
    return rows, shapes, DEGREES


def read_csv(folder, layer):
    rows = [{name: x or None for name, x in row.items()} for row in lines(folder / f"{layer}.csv")]
    crs = CRS(json.loads((folder / "export.json").read_bytes())["files"][f"{layer}.csv"])
    axes = ("longitude", "latitude") if crs.is_geographic else ("x", "y")
    points = [shapely.Point([float(row.pop(axis)) for axis in axes]) for row in rows]
    shapes = [shapely.from_wkt(row.pop("wkt")) for row in rows] if "wkt" in rows[0] else points
    assert shapely.intersects(shapes, points).all()
    return rows, shapes, crs


READERS = {
    "gpkg": read_gpkg,
    "geojson": read_geojson,
    "shapefile": read_shapefile,
    "parquet": read_parquet,
    "kml": read_kml,
    "csv": read_csv,
}
