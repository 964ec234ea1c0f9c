import numpy as np
import pandas as pd
import pytest
import shapely
import town

import crimetopics as ct

KDE = {"model": "kde"}
MEASURES = ["coverage", "incidents", "hits", "hit_rate", "pai"]
OWN = town.shapes(
    [shapely.Point(town.HOTSPOT).buffer(300), shapely.box(700, 1500, 1000, 2200)],
    name=["Market", "=1+1"],
)


@pytest.fixture(scope="module")
def rows():
    far = town.table(["2022-12-01"] * 9, [[20_000, 0]] * 9)
    return pd.concat([town.incidents(), far], ignore_index=True)


@pytest.fixture(scope="module")
def issued(rows):
    return town.fit(rows[rows["time"] < "2022-12"], **KDE).predict(coverage=0.1)


@pytest.mark.parametrize(
    ("boundary", "weights", "budget"),
    [
        (town.BOUNDARY, None, {"top": 2, "areas": town.quarters()}),
        (None, {"Burglary": 5, "Theft": 1}, {"coverage": 0.1, "areas": town.quarters()}),
    ],
)
@pytest.mark.one_in(2)
def test_a_backtests_own_forecast_gets_the_backtests_figures(
    rows, boundary, weights, budget, tmp_path
):
    forecaster = ct.Forecaster(None if weights else "Burglary", weights=weights, **KDE)
    backtest = forecaster.backtest(rows, 1, boundary=boundary, own_map=OWN, **budget)
    forecaster.fit(rows[rows["time"] < "2022-12"], boundary=boundary).predict(**budget).save(
        tmp_path
    )
    review = ct.score({"kde": tmp_path, "own_map": OWN}, rows)
    scores, layouts = (
        review.scores.set_index(["map", "layout", "area_of"]),
        backtest.layouts.set_index("model"),
    )
    for name in "kde", "own_map":
        assert scores.loc[(name, "as issued", name), MEASURES].tolist() == pytest.approx(
            layouts.loc[name, MEASURES].tolist()
        )
        free = scores.loc[("kde", "densest cells", name), "hit_rate"]
        assert free == pytest.approx(layouts.loc[name, "free_hit_rate"])

    same_area = backtest.scores[
        backtest.scores["coverage"] == backtest.summary["own_map"]["coverage"]
    ]
    for name, layout in ("kde", "densest cells"), ("own_map", "as issued"):
        theirs = same_area.set_index("model").loc[name, [*MEASURES, "pei", "log_score"]]
        ours = scores.loc[(name, layout, "own_map"), theirs.index]
        assert ours.tolist() == pytest.approx(theirs.tolist(), nan_ok=True)
    duel = backtest.summary["own_map"]
    assert duel["difference"] == pytest.approx(duel["score"] - duel["baseline_score"])
    assert "the force's own map" in backtest.verdict


def test_a_backtest_shows_what_compactness_and_an_even_spread_cost(rows):
    result = town.backtest(rows, 6, settings=KDE, top=1, areas=town.quarters())
    ours = result.summary["layouts"][0]
    assert ours["hit_rate"] < ours["scattered_hit_rate"] < ours["free_hit_rate"]
    assert "As 1 patrol area in each district" in result.verdict
    assert len(result.layouts) == 6 * result.scores["model"].nunique()


def test_own_cells_are_a_boundary_and_a_backtest_checks_the_hotspots_as_issued(rows):
    beats = [
        shapely.box(x, y, x + 250, y + 250)
        for x in range(0, 2000, 250)
        for y in range(0, 3000, 250)
    ]
    forecaster = ct.Forecaster("Burglary", cells=town.shapes(beats), **KDE)
    budget = {"coverage": 0.3, "areas": town.quarters()}
    backtest = forecaster.backtest(rows, 1, **budget)
    run = forecaster.fit(rows[rows["time"] < "2022-12"]).predict(**budget)
    review, checked = (
        ct.score(run, rows),
        backtest.intervals.query("quantity == 'hotspots'").iloc[0],
    )
    came = town.points_of(rows.query("time >= '2022-12' & category == 'Burglary'"))
    inside = (came.x < town.CORNER[0] + 2000).sum()
    assert review.summary["incidents"] == backtest.summary["test_incidents"] == inside
    assert checked["expected"] == pytest.approx(run.summary["hotspots"]["expected"])
    assert checked["observed"] == review.hotspots["observed"].sum()


def test_each_hotspot_has_what_was_expected_and_what_came(rows, issued, tmp_path):
    review = ct.score([issued, OWN], rows)
    came = town.points_of(rows.query("time >= '2022-12' & category == 'Burglary'"))
    review.save(tmp_path)
    table = pd.read_csv(tmp_path / "hotspots.csv")
    shapes = [*issued.hotspots().geometry, *OWN.geometry]
    assert table["observed"].tolist() == [came.intersects(shape).sum() for shape in shapes]
    assert table["expected"][:-2].tolist() == pytest.approx(issued.hotspots()["expected"].tolist())
    assert table["name"][-2:].tolist() == ["Market", "'=1+1"]
    own = review.scores.query("map == 'own map' & layout == 'as issued'").iloc[0]
    assert own["hits"] == came.intersects(OWN.union_all()).sum() < table["observed"][-2:].sum()


def test_plain_polygons_are_scored_alone_and_scaled_down_to_a_smaller_map(rows):
    maps = {"both": OWN, "market": OWN[:1]}
    asked = {"since": "2022-07", "category": "theft", "boundary": town.BOUNDARY}
    scores = ct.score(maps, rows, **asked).scores.set_index(["map", "area_of"])
    assert scores.index.tolist() == [("both", "both"), ("market", "market"), ("both", "market")]
    assert scores["incidents"].iloc[0] == len(rows.query("time >= '2022-07' & category == 'Theft'"))
    assert scores["coverage"].iloc[1] == pytest.approx(np.pi * 0.09 / 9, rel=0.01)
    assert scores["pai"].iloc[2] == pytest.approx(scores["pai"].iloc[0])


def test_incidents_that_the_forecast_was_trained_on_are_warned_of(rows, issued):
    seen = len(rows.query("'2022-11' <= time < '2022-12' & category == 'Burglary'"))
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        ct.score(issued, rows, since="2022-11")
    assert str(caught[0].message).startswith(f"{seen} of the incidents scored overlap the training")


@pytest.mark.exhaustive
def test_a_run_is_scored_on_its_own_hours_and_conditions_and_a_short_record_is_warned_of(tmp_path):
    rows = town.with_times(town.incidents("2022-01-03", "2022-12-26", daily=20, dated=True))
    rows.assign(Found=rows.index % 2).to_csv(tmp_path / "rows.csv", index=False)
    earlier = ct.read_incidents(tmp_path / "rows.csv", where="Found=1", until="2022-12-19")
    fitted = town.fit(earlier, period="week", hours="22-04", days="sat,sun", **KDE)
    run, table = fitted.predict(coverage=0.1), ct.read_incidents(tmp_path / "rows.csv")
    time = table.query("Found == '1' & category == 'Burglary'")["time"]
    nights = [time.between(f"2022-12-{n} 22:00", f"2022-12-{n + 1} 03:59") for n in (24, 25)]
    assert ct.score(run, table).summary["incidents"] == sum(night.sum() for night in nights)
    with pytest.warns(ct.CrimetopicsWarning, match="cover only 67% of the days"):
        ct.score(run, table[table["time"] < "2022-12-26"])
    with pytest.warns(ct.CrimetopicsWarning, match="another --where than the forecast"):
        ct.score(run, ct.read_incidents(tmp_path / "rows.csv", where="Found=0"))

    run.shareable().save(tmp_path / "shared")
    assert not any(b"Found=1" in path.read_bytes() for path in (tmp_path / "shared").iterdir())
    with pytest.warns(ct.CrimetopicsWarning, match="which rows its --where left out"):
        ct.score(tmp_path / "shared", table)
    again = ct.score(tmp_path / "shared", ct.read_incidents(tmp_path / "rows.csv", where="Found=1"))
    assert again.summary["incidents"] == sum(night.sum() for night in nights)


def test_what_cannot_be_scored_is_refused(rows, issued, tmp_path):
    theft = town.fit(rows[rows["time"] < "2022-12"], "Theft", **KDE).predict(coverage=0.1)
    half = town.quarters()[:2]
    part = town.fit(rows[rows["time"] < "2022-12"], boundary=half, **KDE).predict(coverage=0.2)
    for maps, table, message in (
        (issued, rows[rows["time"] < "2022-12"], "from 2022-12-01 to 2022-12-31. It runs from"),
        (issued, rows.query("category == 'Theft'"), 'no incidents match --category "Burglary"'),
        ([issued, theft], rows, "differ in their categories"),
        ([issued, OWN.translate(50_000)], rows, "outside the study area"),
        (tmp_path / "absent", rows, "does not exist"),
        ([], rows, "no map"),
        ([issued, part], rows, "cover different areas"),
    ):
        with pytest.raises(ct.InputError, match=message):
            ct.score(maps, table)
    with pytest.raises(ct.InputError, match="scored on its whole area"):
        ct.score(issued, rows, boundary=town.quarters()[:2])
    with pytest.raises(ct.InputError, match="only the month"):
        ct.score(OWN, rows[rows["time"] >= "2022-12"], since="2022-12-01", until="2022-12-07")
