"""Every report, opened from a file in headless Chromium with the network off."""

import base64
import io
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
import scenes
import shapely
import themes
import town
from matplotlib.colors import to_rgba_array
from pages import districts_page, forecast_page
from PIL import Image
from scenes import MARKUP

from crimetopics.metrics import flag
from crimetopics.report.html import tiles as tile_servers
from crimetopics.report.html.backtest import backtest_page
from crimetopics.report.html.live import density
from crimetopics.report.html.review import review_page
from crimetopics.report.text_folders import write_fit
from crimetopics.text.measures.topics import npmi, top_term_ids

playwright = pytest.importorskip("playwright.sync_api")

BROWSERS = ("chromium", "chromium-browser", "google-chrome", "chrome", "msedge")
# The colour that a layer has painted at a point of the map.
PAINTED = """([layer, x, y]) => {
    const corner = byId("map").getBoundingClientRect();
    for (const canvas of {shading, lines, marks}[layer].canvases.keys()) {
        const box = canvas.getBoundingClientRect();
        const scale = canvas.width / box.width;
        const at = [(corner.x + x - box.x) * scale, (corner.y + y - box.y) * scale];
        if (at.every((value) => value >= 0 && value < canvas.width))
            return [...canvas.getContext("2d").getImageData(...at, 1, 1).data];
    }
}"""
# The bounds of the study area on the printed map, in the dots of a picture that is so wide.
EDGE_ON_PAPER = """(dots) => {
    document.querySelector(".paper:has(.still)").style.display = "block";
    const parts = ["image", ".edge"].map((part) => document.querySelector(`.whole ${part}`));
    const [whole, {x, y, width, height}] = parts.map((part) => part.getBBox());
    return [x, y, x + width, y + height].map((edge) => (edge * dots) / whole.width);
}"""


@pytest.fixture(scope="module")
def context():
    if not (path := next(filter(None, map(shutil.which, BROWSERS)), None)):
        pytest.skip("there is no Chromium on the PATH")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=path)
        yield browser.new_context(offline=True, viewport={"width": 1200, "height": 1100})
        browser.close()


@pytest.fixture
def visit(context, tmp_path):
    """Open a page. Afterwards it must have run no user's markup, erred and asked for nothing."""
    page, faults = context.new_page(), []
    page.asked = []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("request", lambda one: one.url.startswith("data:") or page.asked.append(one.url))

    def visit(html=None):
        if html:
            (tmp_path / "report.html").write_text(html, "utf-8")
        page.goto(address := (tmp_path / "report.html").as_uri())
        page.asked.remove(address)
        page.evaluate("typeof ready === 'undefined' || ready")
        return page

    yield visit
    assert (faults, page.asked) == ([], [])
    assert page.evaluate("typeof ran") == "undefined"
    assert page.locator("img[src=x]").count() == 0
    page.set_viewport_size({"width": 375, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    page.close()


def on_map(page, point):
    """Where a point in the town's CRS lies on the map, according to Leaflet."""
    place = town.shapes([shapely.Point(np.subtract(point, town.CORNER))]).to_crs(4326).geometry[0]
    return page.evaluate("(at) => ({...map.latLngToContainerPoint(at)})", [place.y, place.x])


def painted(page, layer, point):
    at = on_map(page, point)
    return page.evaluate(PAINTED, [layer, at["x"], at["y"]])


def slider_share(page):
    return float(page.inner_text("#coverage-label").removesuffix("%")) / 100


def test_the_map_draws_and_describes_the_cell_that_is_there(visit):
    forecast = scenes.scattered()
    page, cells = visit(forecast_page(forecast)), forecast.cells
    assert page.locator(".leaflet-control-scale").is_visible()
    cell = int(cells["expected"].idxmax())
    point = cells.geometry[cell].centroid.coords[0]
    page.click("#map", position=on_map(page, point))
    assert page.inner_text("#cell h3") == f"Cell {cell}"
    assert f"likely {cells['lower_90'][cell]} to {cells['upper_90'][cell]}" in page.inner_text(
        "#cell"
    )

    areas = forecast.mesh.areas
    layers = {
        "Expected incidents": cells["expected"] / areas * 1e6,
        "Chance of being a hotspot": 100 * cells["hotspot_probability"],
        "Topic 2": cells["topic_2"] / areas * areas.sum(),
    }
    for name, values in layers.items():
        page.select_option("#layer", label=name)
        assert page.inner_text(".legend b").startswith(name)
        colour = "rgb({}, {}, {})".format(*painted(page, "shading", point))
        label = page.inner_text(f".legend div:has(i[style*='{colour}'])")
        edges = [float(edge.replace(",", "")) for edge in re.findall(r"[\d.,]+", label)]
        low, high = [0] * ("Under" in label) + edges + [np.inf] * ("more" in label)
        assert low <= values[cell] < high

    for stop, coverage in (0, 0.001), (6, 0.02), (12, 0.2):
        page.fill("#coverage", str(stop))
        flagged = flag(cells["expected"].to_numpy(), areas, coverage)
        assert slider_share(page) == pytest.approx(areas @ flagged / areas.sum(), rel=0.05)
        assert page.evaluate("exploredCells()") == np.flatnonzero(flagged).tolist()
    assert painted(page, "marks", point)[3] > 0
    page.click("#issued")
    assert slider_share(page) == pytest.approx(forecast.summary["hotspots"]["coverage"], rel=0.02)
    assert painted(page, "marks", point)[3] == 0


def test_a_crowd_of_cells_is_drawn_where_they_lie_on_screen_and_on_paper(visit):
    forecast = scenes.fine()
    page, cells = visit(forecast_page(forecast)), forecast.cells
    classes = density(forecast).classes
    colours = 255 * to_rgba_array(density(forecast).colours())
    chosen = [*pd.Series(cells.index).groupby(classes).last(), cells["expected"].idxmax()]
    assert len(chosen) > 3
    page.evaluate("() => { map.setZoom(map.getZoom() - 0.5, {animate: false}) }")
    source = page.get_attribute(".still.whole image", "href").partition(",")[2]
    picture = Image.open(io.BytesIO(base64.b64decode(source))).convert("RGBA")
    west, north, east, south = page.evaluate(EDGE_ON_PAPER, picture.width)
    for cell in chosen:
        point = cells.geometry[cell].centroid.coords[0]
        assert painted(page, "shading", point) == pytest.approx(colours[classes[cell]])
        across, up = np.subtract(point, town.CORNER) / town.SIDE
        dot = west + across * (east - west), south + up * (north - south)
        assert picture.getpixel(dot) == pytest.approx(colours[classes[cell]])
    page.click("#map", position=on_map(page, point))
    assert page.inner_text("#cell h3") == f"Cell {cell}"
    shown = float(page.inner_text("#cell dd").split()[0])
    assert shown == float(f"{cells['expected'][cell]:.2g}")


def test_the_list_leads_to_the_map_and_prints_short(visit):
    forecast = scenes.many()
    page, hotspots = visit(forecast_page(forecast)), forecast.hotspots()
    rows = page.locator("#hotspots tbody tr:visible")
    assert "busiest hours 22:00 to 23:00" in page.inner_text("#place")
    assert len(hotspots) > 15
    assert rows.count() == 10
    page.click("#hotspots .more")
    assert rows.count() == len(hotspots)

    last = hotspots.iloc[-1]
    page.fill("#hotspots input", last["name"].upper())
    assert rows.count() == page.locator(".card:visible").count() == 1
    rows.click()
    assert page.inner_text("#place h3") == last["name"]
    assert f"likely {last['lower_90']} to {last['upper_90']}" in page.inner_text("#place")
    middle = on_map(page, last.geometry.envelope.centroid.coords[0])
    size = page.locator("#map").bounding_box()
    assert middle == pytest.approx({"x": size["width"] / 2, "y": size["height"] / 2}, abs=3)

    page.emulate_media(media="print")
    assert rows.count() == 15
    assert page.locator(".still.whole").is_visible()
    assert not page.locator("#map").is_visible()
    page.emulate_media(media="screen")


def test_patrol_areas_are_issued_and_the_slider_only_explores(visit):
    forecast = scenes.patrols()
    page = visit(forecast_page(forecast, scenes.STREETS))
    assert page.inner_text(".legend b").startswith("Expected harm")
    share = forecast.summary["harm"]["in_hotspots"] / forecast.summary["harm"]["expected"]
    assert f"{share:.0%} of the harm" in page.inner_text(".lead")
    assert page.inner_text("#coverage-text").startswith("As issued")
    page.fill("#coverage", "0")
    # One cell of the 400 is the least that can be flagged, though this stop asks for 0.1%.
    assert page.inner_text("#coverage-label") == "0.25%"
    assert page.locator("#issued").is_visible()
    assert page.locator("#hotspots tbody tr").count() == len(forecast.hotspots())
    assert scenes.CATEGORY in page.inner_text("#residents")
    assert scenes.NAMES[0] in page.inner_text("#districts")

    # The lines are a pixel wide, so look across them.
    across = np.arange(-6, 7, 3)[:, None] + town.CORNER
    for layer, point in ("backdrop", (300, 1500)), ("districts", (1400, 300)):
        assert any(painted(page, "lines", near)[3] for near in across + point)
        page.uncheck(f"#show-{layer}")
        assert not any(painted(page, "lines", near)[3] for near in across + point)

    page.locator("#changes tbody tr", has_text="Rising").first.click()
    assert "Rising" in page.inner_text(".legend")
    red, _, blue, _ = painted(page, "marks", town.CORNER + scenes.RISE)
    assert red > blue
    densest, cooling = (
        page.locator(".legend div", has_text=key).last.locator("i").get_attribute("style")
        for key in ("Densest", "Cooling")
    )
    assert np.linalg.norm(np.subtract(*(rgb(style) for style in (densest, cooling)))) > 80


def rgb(style):
    return [int(part) for part in re.findall(r"\d+", style)]


def test_search_finds_whole_words_on_screen_and_outlasts_back(visit, tmp_path):
    page = visit(forecast_page(scenes.numbered()))
    rows = page.locator("#hotspots tbody tr:visible")
    for typed, found in ("district 1", 2), ("District 12", 2), ("istrict", 0), ("ha", 10):
        page.fill("#hotspots input", typed)
        assert rows.count() == found
    page.fill("#hotspots input", "district 12")
    page.select_option("#hotspots select", "12")
    (other := tmp_path / "other.html").write_text("<p>Elsewhere")
    page.goto(other.as_uri())
    page.go_back()
    page.asked.clear()
    playwright.expect(page.locator("#hotspots select")).to_have_value("12")
    playwright.expect(rows).to_have_count(2)


def test_pins_work_from_the_keyboard_and_no_chance_is_certain(visit):
    forecast = scenes.numbered()
    page = visit(forecast_page(forecast))
    page.focus("#map")
    for key in "Enter", "Space":
        page.keyboard.press("Tab")
        page.evaluate("drawPins()")
        page.keyboard.press(key)
        name = page.locator(".pin:focus").get_attribute("aria-label")
        assert name.startswith(page.text_content("#place .kind").strip())
        assert name.endswith(page.text_content("#place h3"))
    assert "Click anywhere" not in page.inner_text("#place")

    busiest = forecast.cells.loc[forecast.cells["expected"].idxmax()]
    assert busiest["incident_probability"] > 0.995
    page.evaluate(f"select(undefined, undefined, {busiest.name})")
    assert page.inner_text("#cell").count("over 99%") == 2


def test_tiles_come_from_the_given_server_alone(visit, context):
    def answer(route):
        route.fulfill(
            content_type="image/svg+xml", body='<svg xmlns="http://www.w3.org/2000/svg"/>'
        )

    context.route("**/*.png", answer)
    tiles = "https://tiles.invalid/{z}/{x}/{y}.png#" + MARKUP
    page = visit(forecast_page(scenes.many(), tiles=tiles))
    page.wait_for_selector(".leaflet-tile-loaded[src]")
    assert "tiles.invalid" in page.inner_text("#told")
    assert page.inner_text(".leaflet-control-attribution") == MARKUP
    page.uncheck("#show-tiles")
    assert page.locator("img.leaflet-tile").count() == 0
    assert page.asked
    assert all(re.fullmatch(r"https://tiles\.invalid(/\d+){3}\.png", url) for url in page.asked)
    page.asked.clear()


@pytest.fixture
def strict_site(context):
    """A site on loopback that serves `page`, and tiles only to a request with a Referer."""

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            if is_tile := self.path.endswith(".png"):
                server.referers.append(self.headers["Referer"])
            self.send_response(403 if is_tile and not self.headers["Referer"] else 200)
            self.send_header("Content-Type", "image/svg+xml" if is_tile else "text/html")
            self.end_headers()
            tile = '<svg xmlns="http://www.w3.org/2000/svg"/>' * bool(self.headers["Referer"])
            self.wfile.write((tile if is_tile else server.page).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as server:
        server.referers, server.origin = [], f"http://127.0.0.1:{server.server_port}/"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        online = context.browser.new_context()
        yield server, online.new_page()
        online.close()
        server.shutdown()


def test_a_server_that_needs_a_referer_gets_one_or_is_left_alone(
    strict_site, monkeypatch, tmp_path
):
    (site, page), saved = strict_site, tmp_path / "report.html"
    template = site.origin + "{z}/{x}/{y}.png"
    saved.write_text(forecast_page(scenes.many(), tiles=template), "utf-8")
    page.goto(saved.as_uri())
    page.wait_for_selector("#tiles-missing")
    assert page.evaluate("shading.options.opacity") == 1

    monkeypatch.setattr(tile_servers, "_OPENSTREETMAP", ".127.0.0.1")
    site.page = forecast_page(scenes.many(), tiles=template)
    saved.write_text(site.page, "utf-8")
    page.reload()
    assert page.locator("#tiles-barred").is_visible()
    assert page.locator("img.leaflet-tile, #told:visible").count() == 0

    page.goto(site.origin + "operations/secret.html")
    page.wait_for_selector(".leaflet-tile-loaded[src]")
    assert page.locator("#tiles-barred:visible, #tiles-missing:visible").count() == 0
    assert set(site.referers) == {None, site.origin}


def test_the_briefing_has_a_printed_page_for_each_district(visit):
    forecast = scenes.patrols()
    page = visit(districts_page(forecast, scenes.STREETS))
    assert sorted(page.locator(".sheet h2").all_inner_texts()) == sorted(scenes.NAMES)
    for name, table in forecast.hotspots().groupby("district"):
        sheet = page.locator(".sheet", has=page.get_by_role("heading", name=name))
        assert sheet.locator(".locator :not(.on-phones) > .solid.badge").all_text_contents() == [
            "1",
            "2",
        ]
        assert all(street in sheet.inner_text() for street in table["name"])
    assert "no incidents in this district" in page.inner_text(".sheet:has(h2:text('Marsh'))")
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="A4"))) == 3


def test_one_district_prints_alone_on_a_page_from_which_each_route_can_be_found(visit):
    forecast = scenes.routes()
    page = visit(districts_page(forecast, title=MARKUP))
    page.evaluate("print = () => {}")
    page.locator(".sheet", has_text="Middle").locator("[data-print]").click()
    sheet = page.locator(".sheet:visible")
    assert sheet.locator(".kind").text_content() == page.text_content("h1") == MARKUP
    assert len(re.findall(rb"/Type /Page\b", page.pdf(format="Letter"))) == 1

    routes = forecast.hotspots().set_index("district").loc[scenes.NAMES[1]]
    assert len(routes) == 5
    for card, route in zip(sheet.locator(".card").all(), routes.itertuples(), strict=True):
        walked = {run.split(",")[0] for run in route.streets.split("; ")}
        assert walked <= set(card.locator(".names text").all_text_contents())
        assert all(run in card.inner_text() for run in route.streets.split("; "))
        latitude, longitude = map(float, card.locator(".position").inner_text().split(","))
        point = town.points_of({"longitude": [longitude], "latitude": [latitude]})[0]
        assert point.distance(route.geometry) < 10

    page.set_viewport_size({"width": 360, "height": 700})
    sizes = sheet.locator(".still text:visible").evaluate_all(
        """(texts) => texts.map((text) => {
            const { a, b } = text.getScreenCTM();
            return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
        })"""
    )
    assert min(sizes) >= 11
    page.set_viewport_size({"width": 1200, "height": 1100})


def test_the_map_of_streets_is_labelled_and_describes_the_one_that_is_clicked(visit):
    forecast = scenes.routes()
    page, cell = visit(forecast_page(forecast)), forecast.cells.iloc[100]
    page.uncheck("#show-hotspots")
    assert {*page.locator(".street-name").all_text_contents()} & {*forecast.cells["street"]}
    point = cell.geometry.centroid.coords[0]
    page.click("#map", position=on_map(page, np.add(point, 12)))
    assert page.inner_text("#cell h3") == f"{cell['street']} (segment 100)"


@pytest.mark.exhaustive
def test_the_backtest_shows_every_model(visit):
    backtest = scenes.backtest()
    page = visit(backtest_page(backtest))
    assert page.inner_text("h1") == scenes.CATEGORY
    assert backtest.verdict in page.inner_text("main")
    for row in backtest.pooled.query("coverage == 0.05 or model == 'own_map'").itertuples():
        name = page.locator(f"small:text-matches('^{row.model}(,|$)')")
        assert f"{row.hit_rate:.1%}" in page.locator("#models tr", has=name).inner_text()
    assert page.locator("#layouts tbody tr").count() == len(backtest.summary["layouts"])
    page.click("#periods summary")
    assert page.locator("#periods tbody tr:visible").count() == 2
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth > 0)")


def test_the_review_shows_what_came_to_each_hotspot(visit):
    review = scenes.review()
    page = visit(review_page(review))
    assert page.inner_text("#verdict") == review.verdict
    came = page.locator(".places td > b").all_inner_texts()
    assert came == [f"{count:,}" for count in review.hotspots["observed"]]


def test_topics_can_be_searched_and_quote_their_own_documents(visit, tmp_path):
    write_fit(scenes.topic_model(), scenes.corpus(), tmp_path, intrusion=False)
    page = visit()
    topics = page.locator(".topic:visible")
    assert topics.count() == 4
    top = top_term_ids(scenes.topic_model().components_, 10)
    shown = re.findall(r"Coherence (−?[\d.]+)", page.inner_text("#topics"))
    wanted = npmi(top, scenes.corpus().counts)
    assert [float(text.replace("−", "-")) for text in shown] == pytest.approx(wanted, abs=0.0051)
    page.fill("#search", "JUKEBOX")
    pubs = page.locator(".topic:has(.terms :is(.strong, .fair).match)")
    pubs.locator("summary").click()
    quoted = pubs.locator("blockquote p").all_inner_texts()
    assert len(quoted) == 3
    for text in quoted:
        assert text.startswith(MARKUP)
        assert sum(word in themes.THEMES["pubs"].split() for word in text.split()) >= 24
    page.fill("#search", " ".join(quoted[0].split()[-9:-1]))
    assert topics.count() == 1
    page.fill("#search", "ukebo")
    assert page.inner_text("#found") == "In 0 of 4 topics"
    assert page.locator("#empirical li").count() == len(scenes.topic_model().empirical_terms())


@pytest.mark.exhaustive
def test_the_evaluation_names_the_best_model(visit, tmp_path):
    scenes.evaluation().save(tmp_path)
    page = visit()
    assert page.inner_text(".lead").startswith("Fit with")
    assert page.locator("#scores tbody tr").count() == 3
    assert page.locator("#curves img").count() == 8
