import re
import subprocess
import sys
from html import unescape
from html.parser import HTMLParser

import geopandas as gpd
import pandas as pd
import pytest
import scenes
import shapely
import town
from pages import districts_page, forecast_page
from scipy import stats

import crimetopics as ct
from crimetopics.report import formatting, wording
from crimetopics.report.html.backtest import backtest_page
from crimetopics.report.html.places import Briefing
from crimetopics.report.html.review import review_page
from crimetopics.report.html.tiles import check_tiles
from crimetopics.report.plots.backtest import score_ranges


def tags_of(html):
    found, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append(tag)
    parser.feed(html)
    return set(found)


@pytest.mark.parametrize("scene", ["patrols", "backtest", "review", "topic_model", "evaluation"])
@pytest.mark.one_in(3)
def test_a_notebook_card_has_a_table_and_no_style_or_script(scene):
    tags = tags_of(getattr(scenes, scene)()._repr_html_())
    assert {"table", "td"} <= tags <= {"div", "b", "table", "thead", "tbody", "tr", "th", "td"}


def test_a_notebook_gets_the_topics_of_a_fitted_model_only():
    assert "jukebox" in scenes.topic_model()._repr_mimebundle_()["text/html"]
    assert "n_components" in ct.TopicModel(3)._repr_mimebundle_()["text/html"]


@pytest.mark.parametrize(("ours", "other"), [("forecast", "text"), ("text", "forecast")])
@pytest.mark.exhaustive
def test_a_page_does_not_load_the_other_mode(ours, other):
    code = f"import sys, crimetopics.report.html.{ours}; exit('crimetopics.{other}' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_shareable_page_names_no_street_and_keeps_the_licence():
    assert "Lane " in districts_page(scenes.patrols())
    shared = scenes.patrols().shareable()
    report = forecast_page(shared)
    assert "Lane " not in report + districts_page(shared)
    assert "Redistribution and use in source and binary forms" in report


@pytest.mark.parametrize(
    ("given", "read", "shown"),
    [
        ("/home/Jo Smith/calls.csv", "/home/Jo Smith/calls.csv", "calls.csv"),
        (r"C:\Users\Jo Smith\*.csv", r"C:\Users\Jo Smith\calls.csv", "*.csv"),
        ("../jo/all.zip", "../jo/all.zip/2024/calls.csv", "all.zip"),
        ("/home/jo/exports/", "/home/jo/exports/calls.csv", "exports/"),
    ],
)
def test_a_caution_names_a_file_without_its_folders(given, read, shown):
    warning = "some rows of {} could not be read: 2 THEFT/OTHER."
    summary = {"warnings": [warning.format(given)], "input_files": [{"name": read}]}
    assert wording.cautions(summary) == [warning.format(shown)]


def test_a_forecast_of_a_topic_is_not_headed_by_a_bare_number():
    summary = scenes.scattered().summary | {"categories": ["2"], "columns": {"category": "topic"}}
    assert wording.subject(summary) == "Topic 2"


def test_the_policy_allows_only_the_pages_own_script_and_style():
    policy = re.search('Security-Policy" content="(.*?)"', review_page(scenes.review()))[1]
    assert re.sub("sha256-[^']+", "hash", unescape(policy)) == (
        "default-src 'none'; script-src 'hash'; style-src 'hash'; img-src data:; "
        "base-uri 'none'; form-action 'none'"
    )


def test_the_picture_shows_harm_and_each_districts_ranks():
    ax = scenes.patrols().plot()
    assert ax.figure.axes[1].get_ylabel() == "Expected harm per km²"
    assert sorted(text.get_text() for text in ax.texts) == ["1", "1", "2", "2"]


@pytest.mark.parametrize(
    "tiles",
    [
        "osm",
        "javascript:{z}/{x}/{y}",
        "https://maps.example.org/{z}/{x}.png",
        "https://maps.example.org/{z}/{x}/{y}.png?key={key}",
        "https://me:secret@maps.example.org/{z}/{x}/{y}.png",
        "https://maps.example.org; script-src */{z}/{x}/{y}.png",
        "https://*/{z}/{x}/{y}.png",
    ],
)
def test_a_bad_tile_template_is_refused(tiles):
    with pytest.raises(ct.InputError, match="tiles is"):
        check_tiles(tiles)


def test_a_tile_template_allows_only_its_own_origins():
    tiles = check_tiles("https://{s}.example.org:8443/{z}/{x}/{-y}{r}.png?key=1#Us%20all")
    assert tiles.origins == [f"https://{letter}.example.org:8443" for letter in "abc"]
    assert (tiles.host, tiles.credit) == ("example.org", "Us all")
    assert tiles.url.endswith("key=1")


def test_openstreetmap_is_known_to_need_a_referer():
    hosts = "tile.openstreetmap.org", "{s}.tile.osm.org", "notopenstreetmap.org"
    servers = [check_tiles(f"https://{host}/{{z}}/{{x}}/{{y}}.png") for host in hosts]
    assert [server.needs_referer for server in servers] == [True, True, False]


def test_a_backdrop_may_mix_shapes_but_must_be_near():
    mixed = [shapely.Point(5, 5), None, shapely.GeometryCollection([shapely.box(9, 9, 99, 99)])]
    base = Briefing.from_forecast(scenes.many(), town.shapes(mixed).to_crs(27700)).base
    assert sorted(shapely.get_num_coordinates(base.shapes)) == [1, 5]
    far = gpd.GeoSeries([shapely.box(10, 10, 11, 11)], crs=4326)
    with pytest.raises(ct.InputError, match="near the study area"):
        forecast_page(scenes.many(), far)


def test_a_models_interval_is_the_wider_of_wilsons_and_students():
    def interval(hits):
        counts = {"hits": hits, "incidents": 100, "most_possible": 100}
        row = score_ranges(pd.DataFrame({"model": "a", "coverage": 0.1, **counts})).iloc[0]
        assert row["pai_upper"] == pytest.approx(10 * row["hit_rate_upper"])
        return row["hit_rate_lower"], row["hit_rate_upper"]

    wilson = stats.binomtest(90, 300).proportion_ci(method="wilson")
    assert interval([30, 30, 30]) == pytest.approx(tuple(wilson))
    student = stats.ttest_1samp([0.3, 0.5, 0.4, 0.6], 0).confidence_interval()
    assert interval([30, 50, 40, 60]) == pytest.approx(tuple(student))


def test_small_numbers_are_not_written_as_nothing():
    assert [*map(formatting.amount, (0, 0.0123, 0.999, 9.96, 1234.4))] == [
        *("0", "0.012", "1.0", "10", "1,234")
    ]
    assert [*map(formatting.percent, (0, 0.004, 0.006))] == ["0%", "<1%", "1%"]


def test_nearly_all_is_not_written_as_all():
    assert [*map(formatting.percent, (0.994, 0.995, 0.9999, 1))] == ["99%", ">99%", ">99%", "100%"]


def test_random_times_name_no_day_or_hour_on_a_page():
    rows = town.with_times(town.incidents(dated=True))
    forecast = town.fit(rows, model="counts", **scenes.GRID).predict(top=2, areas=town.quarters())
    briefing = districts_page(forecast)
    assert briefing.count("No clear peak") == 8
    assert not re.search(r"\d:00 to \d", briefing)


@pytest.mark.exhaustive
def test_a_backtests_headline_its_hotspot_chart_and_a_review_agree():
    rows, settings = town.incidents(), {"model": "counts", "cells": "grid", "cell_size": 250}
    with pytest.warns(ct.CrimetopicsWarning, match="only 1 of the 144 cells"):
        issued = town.fit(rows[rows["time"] < "2022-12"], **settings).predict()
    review = ct.score(issued, rows).scores.iloc[0]
    backtest = town.backtest(rows, 1, settings=settings)
    charted = backtest.intervals.query("model == 'counts'").set_index("quantity")["observed"]
    assert (charted["hotspots"], charted["total"]) == (review["hits"], review["incidents"])
    assert backtest.comparison.query("coverage == 0.01")["score"].item() > review["hit_rate"]

    lead = re.search('id="verdict">(.*?)Compared', backtest_page(backtest), re.DOTALL)[1]
    assert "0.69% of the area" in lead
    assert f"<b>{review['hit_rate']:.1%} of the incidents" in lead
    assert f"on 0.69% of the area, it caught {review['hit_rate']:.1%}" in backtest.verdict


@pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")
def test_a_district_that_stopped_reporting_is_not_said_to_have_had_no_incidents():
    rows, districts = town.incidents(dated=True), town.quarters()
    silent = town.points_of(rows).intersects(districts.geometry[1]) & (rows["time"] >= "2022-07")
    fitted = town.fit(rows[~silent], model="counts", **scenes.GRID)
    forecast = fitted.predict(top=1, areas=districts)
    table = forecast.hotspots().set_index("district")
    assert table.index[table["recent"].isna()].tolist() == ["North West"]
    assert table["year_ago"].isna().equals(table["recent"].isna())
    history = forecast.profiles.history.loc[table["hotspot_id"]["North West"]]
    assert history.isna().tolist() == [False] * 18 + [True] * 6
    assert districts_page(forecast).count(">unreported<") == 1
