"""Close-ups and other maps without a script, and what pages say of forecasts on streets."""

import re
from itertools import combinations

import geopandas as gpd
import numpy as np
import pytest
import scenes
import shapely
import town
from pages import districts_page, forecast_page
from shapely import affinity

import crimetopics as ct
from crimetopics.report.html.places import Briefing
from crimetopics.report.html.review import review_page
from crimetopics.report.html.still import Dots, Outlines, close_up, still_map
from crimetopics.report.plots.basemap import Basemap
from crimetopics.report.plots.lettering import FONT, text_width

OUTLINE, STREETS = town.BOUNDARY.geometry[0], town.streets(125)
BASE = Basemap.from_outline(OUTLINE, town.BOUNDARY.crs, STREETS)
# Along 9th St, from I Ave to M Ave.
ROUTE = town.shapes([shapely.LineString([(1000, 1000), (1500, 1000)])]).geometry.to_numpy()
MIDDLE = np.add(town.CORNER, (1250, 1000))


def in_pixels(lettering, points):
    """Where points should lie on the route's close-up, going by its own scale bar."""
    scale = lettering["bar"] / float(lettering["length"].split()[0])
    return (points - MIDDLE) * (scale, -scale) + np.divide(lettering["size"], 2)


def box_of(label):
    half = text_width(label.text) / 2
    box = affinity.rotate(shapely.box(-half, -FONT / 3, half, FONT / 3), label.angle)
    return affinity.translate(box, label.x, label.y)


def words_of(html):
    return re.sub(r"<(script|style|svg).*?</\1>|<[^>]*>", " ", html, flags=re.DOTALL)


def test_each_name_lies_along_its_own_street_and_clear_of_the_route_and_the_others():
    (lettering,) = close_up(BASE, Outlines(ROUTE))["letterings"]
    labels = {label.text: label for label in lettering["names"]}
    assert {"9th St", *(f"{letter} Ave" for letter in "IJKLM")} <= labels.keys()

    lines = STREETS.set_index("name").transform(lambda points: in_pixels(lettering, points))
    for name, label in labels.items():
        assert label.angle == pytest.approx(0 if name.endswith("St") else -90)
        parallel = lines[lines.index.str.endswith(name[-2:])]
        assert parallel.distance(shapely.Point(label.x, label.y)).idxmin() == name
    route = shapely.transform(ROUTE[0], lambda points: in_pixels(lettering, points)).buffer(3)
    boxes = [*map(box_of, labels.values())]
    assert shapely.box(0, 0, *lettering["size"]).contains(boxes).all()
    assert not any(one.intersects(other) for one, other in combinations([route, *boxes], 2))


def test_a_dot_lies_at_its_incidents_and_grows_with_them():
    points = MIDDLE + np.array([[100, 30], [-200, -60], [-200, -60], [5000, 0]])
    dots = Dots(points, counts=np.array([1, 1, 3, 9]))
    (lettering,) = close_up(BASE, Outlines(ROUTE), dots=[dots])["letterings"]
    circles = np.array(lettering["circles"][0])
    assert circles[:, :2] == pytest.approx(in_pixels(lettering, points[[1, 0]]), abs=1.5)
    assert circles[0, 2] == pytest.approx(2 * circles[1, 2])


def test_a_locator_names_the_long_streets_and_is_lettered_again_for_a_phone():
    lanes = town.shapes([shapely.LineString([(0, y), (700, y)]) for y in range(50, 3000, 100)])
    lanes["name"] = [f"Lane {number}" for number in range(30)]
    lanes.loc[15] = {"geometry": STREETS.geometry[24], "name": "Long Rd"}
    base = Basemap.from_outline(OUTLINE, town.BOUNDARY.crs, lanes)
    paper, phone = still_map(base, outlines=[Outlines(ROUTE, labels=[7])])["letterings"]
    assert paper["names"][0].text == phone["names"][0].text == "Long Rd"
    assert phone["size"][0] == 340 < paper["size"][0]
    assert [badge[0] for badge in (*paper["badges"], *phone["badges"])] == [7, 7]


def test_a_street_that_only_grazes_a_district_is_not_named():
    # Its one short stretch inside is lost when the district's edge is simplified.
    edge = [(0, 0), (3000, 0), (3000, 1500), (1500, 1500.5), (0, 1500)]
    district = town.shapes([shapely.Polygon(edge)]).geometry[0]
    street = town.shapes([shapely.LineString([(0, 1500.3), (3000, 1500.3)])], name=["Edge Rd"])
    base = Basemap.from_outline(OUTLINE, town.BOUNDARY.crs, street)
    assert still_map(base, area=district)["letterings"][0]["names"] == []


def test_a_backdrop_from_openstreetmap_loses_its_fences_and_keeps_its_river():
    tags = {"highway": ["residential", None, None], "waterway": [None, "river", None]}
    extract = STREETS[:3].assign(name=["High St", "River Ash", None], **tags)
    base = Basemap.from_outline(OUTLINE, town.BOUNDARY.crs, extract)
    assert sorted(base.names) == ["High St", "River Ash"]


def test_the_arrow_points_to_true_north():
    ends = gpd.GeoSeries.from_xy([-120, -120], [45, 45.01], crs=4326).to_crs(5070)
    east, north = np.diff(ends.get_coordinates(), axis=0)[0]
    base = Basemap.from_outline(ends[0].buffer(1000), ends.crs)
    assert base.north == pytest.approx(np.degrees(np.arctan2(east, north)), abs=0.1)
    assert base.north > 10


def test_a_page_says_when_some_hotspots_have_no_close_up(monkeypatch):
    monkeypatch.setattr("crimetopics.report.html.places._MOST_CLOSE_UPS", 2)
    assert "Close-ups are drawn for 2 of these" in forecast_page(scenes.routes())


def test_a_close_up_has_the_recent_incidents_unless_it_is_for_sharing():
    forecast, rows = scenes.routes(), scenes.past()
    rings, dots = Briefing.from_forecast(forecast).rows[0]["close_up"]["dots"]
    points = town.points_of(rows)
    located = rows[
        (rows["category"] == "Burglary")
        & (forecast.mesh.locate(shapely.get_coordinates(points)) >= 0)
    ]
    assert dots.counts.sum() == (located["time"] >= "2022-12").sum()
    assert (
        len(rings.points)
        == located[located["time"].between("2022-10", "2022-12")]["longitude"].nunique()
    )

    for page in forecast_page, districts_page:
        assert 'class="dots' not in page(forecast.shareable())


def test_polygons_are_labelled_from_the_backdrop_or_else_from_the_data():
    def names(backdrop):
        row = Briefing.from_forecast(scenes.patrols(), backdrop).rows[0]
        return [label.text for label in row["close_up"]["letterings"][0]["names"]]

    assert {name.split()[-1] for name in names(STREETS)} == {"St", "Ave"}
    assert {name.split()[0] for name in names(None)} == {"Lane"}


@pytest.mark.exhaustive
@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
@pytest.mark.parametrize("name", [None, "中央通り", scenes.MARKUP])
def test_streets_with_any_name_or_none_are_saved(name, tmp_path):
    streets = town.streets(500).assign(name=name)
    fitted = town.fit(town.incidents(), boundary=None, model="counts", cells=streets)
    fitted.predict(top=2, areas=town.quarters()).save(tmp_path, title="Lantern & $co$")
    briefing = (tmp_path / "briefing.html").read_text("utf-8")
    assert "<h1>Lantern &amp; $co$</h1>" in briefing
    assert len(re.findall('class="streets" d="M', briefing)) == 4 + 8
    assert "<img" not in briefing


def test_pages_of_streets_speak_of_length_and_never_of_area():
    forecast = scenes.routes()
    pages = forecast_page(forecast), review_page(ct.score(forecast, scenes.incidents()))
    for html in *pages, forecast._repr_html_():
        text = words_of(html)
        assert "of the street length" in text
        assert not re.search("km²|\xa0ha|of the area|much area|patrol area", text)
