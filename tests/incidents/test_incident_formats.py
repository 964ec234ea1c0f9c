import gzip
import json
import tempfile
from pathlib import Path
from unittest.mock import patch

import geopandas as gpd
import pandas as pd
import pyogrio
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from incident_files import (
    SQUARE,
    account,
    assert_same,
    assert_says,
    layer,
    made_up,
    read_quietly,
    refusal,
    zipped,
)

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning
from crimetopics.incidents.formats import delimited

TRUTH = made_up()
HEADINGS = {"time": "Occurred", "longitude": "Lon", "latitude": "Lat", "category": "Offence"}
PLAIN = TRUTH.rename(columns=HEADINGS)


def shaped(crs=32630):
    points = gpd.points_from_xy(PLAIN["Lon"], PLAIN["Lat"])
    rows = PLAIN[["Occurred", "Offence"]].astype(str)
    return gpd.GeoDataFrame(rows, geometry=points, crs=4326).to_crs(crs)


def workbook(path):
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"About": ["Made up"]}).to_excel(book, sheet_name="Notes")
        book.book.create_sheet("Empty")
        PLAIN[:10].to_excel(book, sheet_name="Early", index=False, startrow=2, startcol=1)
        PLAIN[10:].to_excel(book, sheet_name="Late", index=False)


def package(path):
    layer(SQUARE).to_file(path, layer="area")
    shaped().to_file(path, layer="incidents")


def zipped_shapefile(path):
    with tempfile.TemporaryDirectory() as folder:
        shaped().to_file(Path(folder, "a.shp"))
        zipped(path, {f"in/{part.name}": part.read_bytes() for part in Path(folder).iterdir()})


WRITERS = {
    "a.tsv": lambda path: PLAIN.to_csv(path, sep="\t"),
    "a.xlsx": workbook,
    "a.ods": lambda path: pyogrio.write_dataframe(PLAIN, path),
    "a.parquet": PLAIN.to_parquet,
    "geo.parquet": lambda path: shaped().to_parquet(path),
    "a.gpkg": package,
    "a.geojson": lambda path: shaped(4326).to_file(path),
    "a.shp": lambda path: shaped().to_file(path),
    "a.zip": zipped_shapefile,
    "a.json": lambda path: PLAIN.to_json(path, orient="records", date_format="iso"),
    "a.jsonl": lambda path: PLAIN.to_json(path, orient="records", date_format="iso", lines=True),
    "a.parquet.gz": lambda path: path.write_bytes(gzip.compress(PLAIN.to_parquet())),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formats")
    for name, writer in WRITERS.items():
        writer(folder / name)
    layer(SQUARE).to_file(folder / "boundary.geojson")
    (folder / "summary.json").write_text(json.dumps({"files": [{"name": "a"}], "rows": 3}))
    (folder / "no-crimes.json").write_text("[]")
    return folder


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_incidents(folder, name):
    assert_same(read_incidents(folder / name), TRUTH)


def test_a_folder_of_one_table_in_many_formats_gives_it_once(folder):
    table = read_incidents(folder)
    assert_same(table.sort_values("time"), TRUTH)
    assert account(table)["rows"] == len(WRITERS) * len(TRUTH)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "a.tsv"])
def test_a_file_cut_short_is_refused(folder, tmp_path, name):
    (tmp_path / name).write_bytes((folder / name).read_bytes()[:-301])
    assert name in refusal(read_incidents, tmp_path / name)


def test_a_geojson_feature_that_cannot_be_read_is_not_lost(folder, tmp_path):
    text = (folder / "a.geojson").read_text("utf-8")
    (tmp_path / "a.geojson").write_text(text.replace('"Feature"', '"feature"', 1), "utf-8")
    assert_says(refusal(read_incidents, tmp_path), "a.geojson", "29 of its 30")


def test_tables_in_memory_are_read_and_left_unchanged():
    zoned = PLAIN.assign(Occurred=PLAIN["Occurred"].dt.tz_localize("Asia/Tokyo"))
    before = zoned.copy()
    for table in (zoned, shaped(), PLAIN.set_index("Occurred"), [PLAIN[:9], PLAIN[9:]]):
        assert_same(read_incidents(table), TRUTH)
    pd.testing.assert_frame_equal(zoned, before)
    assert_same(read_incidents(TRUTH.assign(occ_date="2020-01-01")), TRUTH)
    assert_says(refusal(read_incidents, 7), "int", "paths or DataFrames")


def test_a_files_own_crs_wins_and_a_contradiction_is_stated(folder):
    assert_same(read_incidents(folder / "a.shp", crs=32630), TRUTH)
    with pytest.warns(CrimetopicsWarning, match="UTM zone 30N, which is used.*British"):
        assert_same(read_incidents(folder / "a.shp", crs=27700), TRUTH)
    bare = shaped().set_crs(None, allow_override=True)
    assert_says(refusal(read_incidents, bare), "not degrees", "--crs")
    assert_same(read_incidents(bare, crs=32630), TRUTH)


def test_shapes_that_are_not_points_are_not_incidents(folder):
    assert_says(refusal(read_incidents, folder / "boundary.geojson"), "areas", "--boundary")
    table = shaped(4326)
    table.loc[:2, "geometry"] = [None, shapely.Point(), SQUARE]
    assert account(read_quietly(table))["dropped"] == {"no_location": 2, "invalid_location": 1}


@settings(max_examples=25)
@given(
    seed=st.integers(0, 99),
    notes=st.lists(st.text('a,;"\n é', max_size=6), min_size=12, max_size=12),
    delimiter=st.sampled_from(",;\t|"),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n"]),
    form=st.sampled_from(
        ["%Y-%m-%dT%H:%M", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d %b %y %H:%M"]
    ),
    block=st.sampled_from([37, 200, 2**20]),
)
def test_any_way_of_saving_reads_back_in_blocks_of_any_size(
    seed, notes, delimiter, decimal, encoding, ending, form, block
):
    truth = made_up(len(notes), seed)
    truth.loc[11, "time"] = pd.Timestamp("2024-03-29")
    rows = truth.rename(columns=HEADINGS).assign(Note=notes)
    text = rows.to_csv(
        index=False, sep=delimiter, decimal=decimal, lineterminator=ending, date_format=form
    )
    with (
        tempfile.TemporaryDirectory() as name,
        patch.multiple(delimited, BLOCK_BYTES=block, _HEAD_BYTES=300),
    ):
        Path(name, "a.csv").write_bytes(text.encode(encoding))
        table = read_incidents(name)
    assert_same(table, truth)
    assert list(table["Note"]) == notes


@settings(max_examples=25)
@given(st.lists(st.sampled_from(["whole", "short", "long", "empty", "bare"]), max_size=12))
def test_mended_rows_keep_their_place_in_blocks_of_any_size(kinds):
    kinds = ["whole"] * 13 + kinds
    forms = {"whole": "{},a", "short": "{}", "long": "{},a,b", "empty": "", "bare": ",,,"}
    rows = [forms[kind].format(f"2024-03,{n + 1},51") for n, kind in enumerate(kinds)]
    expected = [n + 1 for n, kind in enumerate(kinds) if kind in ("whole", "short")]
    for block in (90, 2**20):
        with (
            tempfile.TemporaryDirectory() as name,
            patch.multiple(delimited, BLOCK_BYTES=block, _HEAD_BYTES=block),
        ):
            Path(name, "a.csv").write_text("\n".join(["Month,Lon,Lat,Note", *rows]))
            table = read_quietly(name, keep_columns=False)
        assert list(table["longitude"]) == expected
        assert account(table)["rows"] == len(expected) + kinds.count("long")
