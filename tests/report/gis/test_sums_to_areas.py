import json

import pandas as pd
import pytest
import shapely
import town
from gis_readers import read_parquet

import crimetopics as ct
from crimetopics.report.gis.export import export


def strips(*spans, **columns):
    return town.shapes([shapely.box(west, -9, east, 3009) for west, east in spans], **columns)


def summed(result, folder, areas, column=None):
    export(result, folder, "parquet", areas=areas, area_column=column)
    account = json.loads((folder / "export.json").read_bytes())["areas"]
    return pd.DataFrame(read_parquet(folder, "areas")[0]), account


def test_areas_that_tile_the_ground_keep_every_total(forecast, tmp_path):
    areas = strips((-9, 777), (777, 2000), (2000, 3009), NAME=["a", "b", "a"]).to_crs(27700)
    table, account = summed(forecast, tmp_path, areas, "name")
    assert table["NAME"].tolist() == ["a", "b"]
    assert not {"lower_90", "upper_90", "hotspot_probability"} & set(table)
    totals = table[["expected", "hotspot_expected", "topic_1", "topic_2", "covered_m2"]].sum()
    right = [forecast.cells["expected"].sum(), forecast.hotspots()["expected"].sum(), 1, 1, 9e6]
    assert totals.tolist() == pytest.approx(right, rel=1e-6)
    assert account["outside"] + account["counted_again"] < 1e-4


def test_overlaps_and_gaps_within_one_cell_do_not_cancel(awkward, tmp_path):
    # All within cell 5, which is 500 m wide: a fifth of it thrice over, and two fifths left out.
    boxes = [shapely.box(500, 0, east, 500) for east in (800, 600, 600)]
    areas = town.shapes([*boxes, shapely.box(-90, 0, -10, 500)], Expected=list("abcd"))
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        table, account = summed(awkward, tmp_path, areas)
    assert ["outside" in str(caught[0].message), "overlap" in str(caught[1].message)] == [True] * 2
    cell, total = awkward.cells["expected"][5], awkward.cells["expected"].sum()
    assert table["expected"][:3].tolist() == pytest.approx([0.6 * cell, 0.2 * cell, 0.2 * cell])
    assert table["expected"].isna().tolist() == [False, False, False, True]
    assert table["Expected_"].tolist() == list("abcd")
    right = {"total": total, "in_areas": cell, "outside": total - 0.6 * cell}
    assert account == pytest.approx(right | {"counted_again": 0.4 * cell})


def test_a_crossed_polygon_is_repaired(forecast, tmp_path):
    bow = shapely.Polygon([(0, 0), (3000, 3000), (3000, 0), (0, 3000)])
    rest = shapely.Polygon([(0, 0), (3000, 3000), (0, 3000), (3000, 0)])
    table, _ = summed(forecast, tmp_path, town.shapes([bow, rest]))
    assert table["area_m2"].tolist() == [4.5e6, 4.5e6]


@pytest.mark.parametrize(
    ("areas", "column", "message"),
    [
        (strips((0, 9), NAME=["a"]), "ward", 'no column "ward". It has: NAME'),
        (strips((0, 9), (9, 20), NAME=["a", None]), "NAME", '1 rows with no "NAME"'),
        (strips((-90, -50)), None, "outside the study area"),
        (town.shapes([shapely.Point(5, 5)]), None, "Give polygons"),
    ],
)
def test_unusable_areas_are_refused(areas, column, message, awkward, tmp_path):
    with pytest.raises(ct.InputError, match=message):
        summed(awkward, tmp_path, areas, column)
