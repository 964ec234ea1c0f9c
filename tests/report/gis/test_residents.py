import numpy as np
import pytest
import shapely
import town

import crimetopics as ct
from crimetopics.hotspots.population import Population

OUTLINE = town.BOUNDARY.geometry[0]
# The second is half outside the study area.
WARDS = [shapely.box(0, 0, 1500, 3000), shapely.box(1500, 0, 4500, 3000)]
# A tenth of the first ward, twice over.
FLAGGED = town.shapes([shapely.box(0, 0, 1500, 300)] * 2).geometry
GROUPS = {"young": [600, 200], "old": [400, 1800]}


def compared(layer, columns=None, hotspots=FLAGGED):
    table = Population.read(layer, columns).compare(hotspots, OUTLINE, town.BOUNDARY.crs)
    return table.set_index("group")


def test_residents_are_weighted_by_area_within_the_study_area():
    table = compared(town.shapes(WARDS, **GROUPS).to_crs(4326))
    assert list(table.index) == ["All residents", "young", "old"]
    right = [[2000, 100, 1, 1, 1], [700, 60, 0.35, 0.6, 12 / 7], [1300, 40, 0.65, 0.4, 8 / 13]]
    np.testing.assert_allclose(table, right, rtol=1e-3)


@pytest.mark.parametrize("total", ["TotalPop2021", "KS101EW0001"])
def test_ids_areas_rates_and_the_total_are_no_groups(total):
    others = {"OBJECTID": [1, 2], "Shape_Area": [9000, 8000], "crowding": [0.5, 1.5]}
    table = compared(town.shapes(WARDS, **GROUPS, **others, **{total: [1000, 2000]}))
    assert table["share_overall"].to_dict() == {"All residents": 1, "young": 0.35, "old": 0.65}


def test_named_groups_are_shares_of_the_total_even_if_they_overlap(tmp_path):
    layer = town.shapes(WARDS, **GROUPS, women=[500, 1000], population=[1000, 2000])
    layer.to_file(tmp_path / "people.gpkg")
    table = compared(f"{tmp_path / 'people.gpkg'}:Young, women")
    assert table["share_overall"].tolist() == [1, 0.35, 0.5]


def test_points_count_whole_and_empty_hotspots_have_no_shares():
    homes = town.shapes(shapely.points([[10, 10], [10, 900], [-5, 0]]), a=[1, 2, 4], b=[3, 0, 9])
    assert compared(homes)[["residents", "flagged_residents"]].to_numpy().tolist() == [
        [6, 4],
        [3, 1],
        [3, 3],
    ]
    park = town.shapes([shapely.box(2000, 2000, 2100, 2100)]).geometry
    assert compared(homes, hotspots=park)["ratio"].isna().all()


def test_a_layer_of_part_of_the_area_is_warned_of():
    with pytest.warns(ct.CrimetopicsWarning, match="covers only 50%"):
        compared(town.shapes(WARDS[:1], people=[5]))


@pytest.mark.parametrize(
    ("layer", "columns", "message"),
    [
        (town.shapes(WARDS, **GROUPS), ["yung"], 'no column "yung". It has: young, old'),
        (town.shapes(WARDS, ward_id=[1, 2]), None, "no column that looks like a count"),
        (town.shapes(WARDS, young=[3, -1]), None, 'not counts, such as "-1"'),
        (town.shapes(WARDS, young=[3, np.nan]), None, "not counts"),
        (town.shapes(WARDS, young=["3", "1,200"]), "young", 'such as "1,200"'),
        (town.shapes(WARDS, young=[0, 0]), None, "counts nobody"),
        (town.shapes([WARDS[0], shapely.Point(1, 1)], **GROUPS), None, "no usable shape"),
        (town.shapes([shapely.box(-9, -9, -1, -1)], young=[1]), None, "no residents in the study"),
    ],
)
def test_an_unusable_layer_is_refused(layer, columns, message):
    with pytest.raises(ct.InputError, match=message):
        compared(layer, columns)
