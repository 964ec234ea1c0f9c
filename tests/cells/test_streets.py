"""From lines as people draw and save them to segments, and from points to those segments."""

import pickle

import numpy as np
import pandas as pd
import pytest
import shapely
import town
from scipy.sparse.csgraph import connected_components
from shapely import LineString

import crimetopics as ct
from crimetopics.cells.street_lines import StreetLines
from crimetopics.cells.street_tags import StreetTags
from crimetopics.incidents.layers import read_layer
from crimetopics.models.registry import MODELS

EAST, NORTH = [(0, 100), (200, 100)], [(100, 0), (100, 200)]
ROWS = town.incidents(last="2021-06-30", dated=True)


def network_of(*lines, **columns):
    layer = town.shapes([LineString(line) for line in lines], **columns)
    return StreetLines.from_layer(layer).network(layer.crs)


def parts(network):
    return connected_components(network.adjacency)[0]


def at(*points):
    return np.array(points, float) + town.CORNER


def fit(cells, rows=ROWS, boundary=None, **settings):
    return town.fit(rows, boundary=boundary, cells=cells, **{"model": "counts"} | settings)


@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
class TestForecasts:
    def test_a_junctions_incidents_go_to_its_arms_in_turn(self):
        rows = town.table(ROWS["time"], np.resize([(500, 500), (30, 10)], (len(ROWS), 2)))
        fitted = fit(town.streets(500), rows, random_state=0)
        data, half = fitted._state()[1].data, len(rows) / 2
        counts = fitted.counts_.sum(axis=0)
        assert np.sort(counts[counts > 0]) == pytest.approx([half / 4] * 4 + [half], abs=1)
        assert np.array_equal(np.bincount(data.events["cell"], None, len(counts)), counts)
        assert np.array_equal(data.before(3).counts.toarray(), data.counts[:3].toarray())

    def test_the_summary_says_how_far_incidents_moved_and_how_many_are_off_the_network(self):
        places = [(50, 10)] * 12 + [(150, 40)] * 4 + [(500, 500)] * 3 + [(250, 250)]
        rng = np.random.default_rng(0)
        points = np.tile(places, (45, 1)) + rng.uniform(-0.01, 0.01, (900, 2))
        rows = town.table(ROWS["time"].sample(900, random_state=0), points)
        summary = fit(town.streets(500), rows).predict().summary
        expected = {"median_m": 10, "nine_in_ten_m": 40, "at_junctions": 3 / 19, "off_network": 45}
        assert summary["snapping"] == pytest.approx(expected)
        assert summary["dropped"] == {"off_network": 45}

    def test_a_countys_file_is_cut_down_to_the_town_or_its_boundary(self):
        streets = town.streets()
        far = streets.set_geometry(streets.translate(20_000))
        county = pd.concat([streets, far, far.set_geometry(far.translate(0, 5000))])
        assert fit(county).mesh_.size.sum() == pytest.approx(78_000)
        west = town.shapes([shapely.box(0, 0, 1500, 3000)])
        assert fit(streets, boundary=west).mesh_.size.sum() == pytest.approx(13 * 1500 + 7 * 3000)

    def test_where_a_file_is_cut_shows_nothing_of_an_outlying_incident(self):
        lines = [[(x, -4000), (x, 7000)] for x in range(-4000, 7001, 200)]
        county, outlier = town.shapes(shapely.linestrings(lines)), [(4200, 1500)]
        rows = pd.concat([ROWS, town.table(["2021-03-01"], outlier)])
        without, with_it = (fit(county, one).mesh_.size.sum() for one in (ROWS, rows))
        assert without == with_it < county.length.sum() / 4

    @pytest.mark.parametrize("model", MODELS)
    def test_every_model_finds_the_risky_streets(self, model):
        network = town.network(300)
        forecast = fit(network, model=model, burn_in=20, samples=20).predict(coverage=0.05)
        truth = town.RISK @ network.apportion(town.ADDRESSES + town.CORNER)
        assert truth[forecast.cells["hotspot"]].sum() > 0.2 * truth.sum()

    def test_a_stored_model_is_updated_on_the_same_segments(self, tmp_path):
        streets = town.streets()
        fit(streets, ROWS[ROWS["time"] < "2021-06"]).save(tmp_path / "m.crimetopics")
        updated, fresh = ct.Forecaster.load(tmp_path / "m.crimetopics").update(ROWS), fit(streets)
        assert updated.mesh_.to_frame().equals(fresh.mesh_.to_frame())
        assert np.array_equal(updated.counts_.toarray(), fresh.counts_.toarray())

    def test_anonymous_points_get_a_mesh(self):
        rows = ROWS.assign(Month=ROWS["time"].dt.strftime("%Y-%m")).drop(columns="time")
        with pytest.warns(ct.CrimetopicsWarning, match="anonymous point"):
            fitted = fit(town.streets(), ct.read_incidents(rows))
        assert fitted.predict().summary["settings"]["cells"] == "mesh"
        addressed = ct.read_incidents(rows.assign(Address="12 High St"))
        assert fit(town.streets(), addressed).predict().summary["settings"]["cells"] == "streets"

    @pytest.mark.parametrize(
        ("layer", "message"),
        [
            (town.streets().translate(50_000), "nowhere near the incidents"),
            (town.streets(1500), "most incidents .* more than 100 m from every street"),
            (town.streets().set_crs(None, allow_override=True), "no coordinate system"),
            (town.shapes([LineString(EAST), shapely.box(0, 0, 9, 9)]), "mixed with polygons, in 1"),
            (town.quarters().boundary, "turn outlines into polygons"),
            (town.streets().assign(highway="motorway"), "all motorways"),
        ],
    )
    def test_unusable_lines_are_refused(self, layer, message):
        with pytest.raises(ct.InputError, match=message):
            fit(layer)


@pytest.mark.parametrize(
    "lines",
    [
        [EAST, NORTH],
        [NORTH[::-1], [(0, 100), (50, 100)], [(100, 100), (50, 100)], [(100, 100), (200, 100)]],
        [EAST, NORTH, EAST[::-1], [(30, 100), (170, 100)]],
        [EAST, NORTH, [(10, 100.4), (95, 99.7), (190, 100.5)]],
        [EAST, [(100, 0), (100, 99)], [(100, 200), (100, 101.5)]],
        [EAST, [(100, 0), (100, 101)], [(100.5, 200), (100.5, 99)]],
        [EAST, NORTH, [(50, 100), (50, 112)], [(400, 400), (405, 400)], [(7, 7), (7, 7)]],
    ],
    ids=["unsplit", "half blocks", "overlaps", "near copy", "gaps", "overshoots", "stubs"],
)
def test_a_crossroads_is_four_segments_however_it_is_drawn(lines):
    network = network_of(*lines)
    assert network.size == pytest.approx([100] * 4, abs=1.5)
    assert network.adjacency.sum() == 4 * 3


def test_a_street_without_a_shape_is_reported():
    streets = town.streets()
    streets.loc[0, "geometry"] = None
    with pytest.warns(ct.CrimetopicsWarning, match="no readable shape for 1 of its 26"):
        ct.Forecaster(cells=streets)


def test_a_street_that_only_partly_doubles_another_is_kept():
    long, beside = [(0, 0), (2000, 0)], [(0, 20), (1700, 20)]
    assert network_of(long, beside, name=["Main St"] * 2).size.sum() == pytest.approx(3700)


def test_a_network_past_the_limit_is_refused():
    with pytest.raises(ct.InputError, match="120,000 km of streets"):
        network_of(*([(x, -3e6), (x, 0)] for x in range(40)))


def test_a_streets_own_name_comes_before_a_routes_number():
    network = network_of(EAST, EAST, EAST, NORTH, name=[None, "US Hwy 40", "Main St", "Oak Ave"])
    assert sorted(network.names) == ["Main St"] * 2 + ["Oak Ave"] * 2


@pytest.mark.parametrize(("second", "length"), [("Main St", 400), ("Back Lane", 600)])
def test_two_carriageways_are_one_street_which_its_side_streets_meet(second, length):
    sides = [(100, 0), (100, 90)], [(60, 110), (60, 200)], [(150, 90), (150, 110)]
    carriageways = [(0, 90), (200, 90)], [(200, 110), (0, 110)]
    network = network_of(*carriageways, *sides, name=["Main St", second, "A", "B", None])
    assert network.size.sum() == pytest.approx(length)
    assert parts(network) == 1


@pytest.mark.parametrize(
    "columns",
    [
        {"bridge": ["yes", None]},
        {"tunnel": ["F", "T"]},
        {"other_tags": ['"bridge"=>"viaduct","layer"=>"2"', '"bridge"=>"yes"']},
        {"F_ZLEV": [0, 1], "T_ZLEV": [0, 1]},
    ],
)
@pytest.mark.parametrize("node", [[], [(100, 100)]])
def test_a_bridge_does_not_meet_what_it_crosses(columns, node):
    network = network_of([EAST[0], *node, EAST[1]], [NORTH[0], *node, NORTH[1]], **columns)
    assert parts(network) == 2


def test_a_bridge_meets_the_streets_at_its_ends():
    assert parts(network_of(EAST, [(100, 100), (100, 200)], bridge=["no", "yes"])) == 1


def test_long_streets_and_loops_are_cut_into_equal_parts_and_islands_are_kept():
    loop = [(0, 500), (25, 500), (25, 525), (0, 525), (0, 500)]
    network = network_of([(0, 0), (130, 0), (130, 200)], loop)
    assert sorted(network.size) == pytest.approx([50, 50, 110, 110, 110])
    assert (network.junctions[:, 0] != network.junctions[:, 1]).all()
    assert parts(network) == 2


def test_the_order_of_the_rows_and_their_crs_change_nothing():
    streets = town.streets(500)
    shuffled = streets.sample(frac=1, random_state=0).to_crs(4326).dissolve("name").reset_index()
    one, other = (StreetLines.from_layer(each).network(streets.crs) for each in (streets, shuffled))
    assert one.to_frame().equals(other.to_frame())


@pytest.mark.parametrize(
    ("columns", "name"),
    [
        ({"LINEARID": "11", "FULLNAME": "N Main St", "NAME": "Main"}, "N Main St"),
        ({"PRE_DIR": "N", "STREET_NAM": "MAIN", "STREET_TYP": "ST", "SUF_DIR": None}, "N MAIN ST"),
        ({"st_name": " Main  St", "st_type": "St"}, "Main St"),
        ({"road_name": "Main St", "road_type": "Residential"}, "Main St"),
        ({"name_1": None, "road_classification_number": "A41"}, "A41"),
        ({"city_name": "Leeds", "street": 1204, "Straße": "Ölweg"}, "Ölweg"),
        ({"name": "UNNAMED"}, ""),
        ({"speed": 30, "DISTRICT_NAME": "North"}, ""),
    ],
)
def test_names_are_found_in_the_common_layouts(columns, name):
    layer = town.shapes([LineString(EAST)], **{key: [one] for key, one in columns.items()})
    assert StreetTags(layer).names.tolist() == [name]


def test_names_under_an_unknown_heading_are_found_by_their_values():
    names = [f"Ulica {letter}owa" for letter in "ABCDEFGHIJKLMNOP"] * 3
    others = {
        "klasa": ["lokalna", "zbiorcza"] * 24,
        "id": [f"seg{number:04}" for number in range(48)],
        "other_tags": [f'"surface"=>"asphalt{number}"' for number in range(48)],
    }
    layer = town.shapes([LineString(EAST)] * 48, **others)
    assert set(StreetTags(layer).names) == {""}
    assert StreetTags(layer.assign(nazwa=names)).names.tolist() == names


def test_a_citys_own_classes_of_road_are_all_streets():
    classes = {"FCLASS": ["Primary", "Local"], "HIGHWAY": [None, None]}
    assert len(network_of(EAST, NORTH, **classes)) == 4


def test_only_the_streets_of_an_openstreetmap_file_are_cells(tmp_path):
    ways = [
        {"highway": "residential", "name": "High St"},
        {"highway": "service", "service": "alley"},
        {"highway": "motorway", "name": "M6"},
        {"highway": "service", "service": "driveway"},
        {"highway": "footway", "footway": "sidewalk"},
        {"waterway": "river", "name": "Mersey"},
        {"barrier": "fence"},
    ]
    nodes = "".join(
        f'<node id="{n + 1}" lat="{53.25 + n // 2 / 1000}" lon="{n % 2 / 1000 - 3}"/>'
        for n in range(2 * len(ways))
    )
    body = "".join(
        f'<way id="{n + 1}"><nd ref="{2 * n + 1}"/><nd ref="{2 * n + 2}"/>'
        + "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        + "</way>"
        for n, tags in enumerate(ways)
    )
    (tmp_path / "town.osm").write_text(f'<osm version="0.6">{nodes}{body}</osm>')
    lines = StreetLines.from_layer(read_layer(tmp_path / "town.osm", "the file of cells"))
    assert lines.to_frame(town.BOUNDARY.crs)["street"].tolist() == ["High St", "", "M6", ""]
    assert lines.network(town.BOUNDARY.crs).names.tolist() == ["High St", ""]


def test_a_point_goes_to_its_nearest_segment_or_is_shared_at_a_junction():
    network = network_of(EAST, NORTH)
    points = at((30, 120), (103, 104), (900, 900), (np.nan, 0))
    west = network.locate(at((50, 100)))[0]
    shares = network.apportion(points).toarray()
    assert shares.tolist() == [np.eye(4)[west].tolist(), [0.25] * 4, [0] * 4, [0] * 4]
    route = np.array([network.join(np.array([west]))])
    assert network.apportion_in(route, points).toarray().ravel().tolist() == [1, 0.25, 0, 0]


@pytest.mark.parametrize("bandwidth", [25, 100, 400])
def test_on_a_straight_street_the_kernel_has_its_bandwidth(bandwidth):
    network = network_of([(0, 0), (12_000, 0)])
    points = np.random.default_rng(0).uniform((5000, 0), (7000, 0), (40, 2)) + town.CORNER
    smoother = network.smoother(points)
    masses = np.array([smoother.spread(one, bandwidth) for one in np.eye(40)])
    assert masses.sum(axis=1) == pytest.approx(1)
    squares = (masses * (network.centres[:, 0] - points[:, :1]) ** 2).sum(axis=1).mean()
    # Moving mass to the middle of its segment adds a variance of length² / 12.
    assert np.sqrt(squares - 120**2 / 12) == pytest.approx(bandwidth, rel=0.1, abs=6)


def test_the_kernel_divides_at_a_junction_and_never_jumps_between_streets():
    network = network_of(EAST, NORTH, [(0, 110), (90, 110)])
    mass = network.smoother(at((60, 100))).spread(np.ones(1), 100)
    own, beside, *arms = mass[
        network.locate(at((50, 99), (50, 111), (150, 99), (99, 9), (99, 190)))
    ]
    assert beside < 1e-20
    assert arms == pytest.approx([(1 - own) / 3] * 3)
    assert own > arms[0] > 0.05
    assert pickle.loads(pickle.dumps(network)).to_frame().equals(network.to_frame())


def test_a_smoother_holds_only_arrays_which_any_thread_can_free():
    network = network_of([(0, 0), (900, 0)])
    smoother, weights = network.smoother(network.centres[:1]), np.ones(1)
    spread = smoother.spread(weights, 100)
    assert np.array_equal(pickle.loads(pickle.dumps(smoother)).spread(weights, 100), spread)
