"""Topics as categories to forecast. The `model` has seen nine months of the twelve."""

import geopandas as gpd
import kinds
import numpy as np
import pandas as pd
import pytest
import town

import crimetopics as ct
from crimetopics.incidents.topic_labels import fitted_until

NAMED = "category", "topic_name"
SEEN = pd.Timestamp("2022-09-30")


@pytest.fixture(scope="module")
def labelled(rows, model):
    return model.transform(rows).drop(columns="kind")


def backtest(table, category, periods, **design):
    forecaster = ct.Forecaster(category, model="counts", cells="grid", cell_size=500)
    return forecaster.backtest(table, periods, boundary=town.BOUNDARY, coverage=0.2, **design)


def test_a_label_ignores_its_own_place_and_the_other_rows(rows, model, labelled):
    moved = model.transform(kinds.shuffled(rows, ["longitude", "latitude"]))
    columns = ["topic", "topic_probability"]
    pd.testing.assert_frame_equal(moved[columns], labelled[columns])
    pd.testing.assert_frame_equal(model.transform(rows[7:8])[columns], labelled[7:8][columns])


def test_a_row_of_an_unknown_category_is_labelled_only_by_its_words(rows, model):
    odd = rows[:2].assign(category="Piracy", notes=["parrot", rows["notes"].iloc[1]])
    with pytest.warns(ct.CrimetopicsWarning, match="of the rows have no (category|word)"):
        assert model.transform(odd)["topic"].isna().tolist() == [True, False]


def test_what_a_model_does_not_know_is_left_out(rows, model):
    odd = rows[:3].assign(category="Piracy", notes=["parrot", None, ""], longitude=-2.0)
    with pytest.warns(ct.CrimetopicsWarning, match="100% of the rows have no (category|word)"):
        chances = model.probabilities(odd, using=["category", "words", "place"])
    np.testing.assert_allclose(chances, [model.topics_["share"]] * 3, 1e-4)
    pd.testing.assert_frame_equal(
        model.probabilities(rows.assign(category=rows["category"].str.upper())),
        model.probabilities(rows),
    )


def test_a_row_without_a_place_gets_a_topic_if_more_than_its_hour_is_known(rows, model, labelled):
    unplaced = rows[:3].assign(longitude=np.nan)
    assert model.transform(unplaced)["topic"].equals(labelled["topic"][:3])
    assert model.probabilities(unplaced, using="place").notna().all(axis=None)
    assert model.transform(unplaced.assign(category="Piracy", notes=""))["topic"].isna().all()


def test_a_users_own_topics_are_kept_and_an_earlier_models_replaced(rows, model):
    twice = model.transform(model.transform(rows[:3].assign(Topic="mine")))
    assert [*twice.filter(regex="(?i)topic$")] == ["own_Topic", "topic"]
    assert set(twice["own_Topic"]) == {"mine"}


def test_rows_outside_the_models_choice_get_no_topic(rows):
    model = kinds.fit(rows, ["Theft", "Burglary"], hours="06-18", text_column="notes")
    chosen = rows["category"].isin(["Theft", "Burglary"]) & rows["time"].dt.hour.between(6, 17)
    assert (model.transform(rows)["topic"].notna() == chosen).all()


def test_a_topic_is_backtested_only_on_periods_that_it_has_not_seen(labelled):
    table = ct.read_incidents(labelled, category_column="topic", keep_columns=False)
    assert len(backtest(table, 1, 3).summary["test_periods"]) == 3
    for periods, gap in (4, 0), (3, 1):
        with pytest.raises(ct.InputError, match=r"until 2022-09-30.*--until 2022-08-31"):
            backtest(table, 1, periods, gap=gap)


def test_the_command_refuses_too(labelled, run, tmp_path):
    labelled.to_csv(file := tmp_path / "incidents.csv", index=False)
    code, _, message = run(
        "backtest", file, "--category-column", "topic", "--test-periods", 4, "--out", tmp_path / "b"
    )
    assert code == 2
    assert "circular" in message


def as_shapefile(table, path):
    points = gpd.points_from_xy(table["longitude"], table["latitude"], crs=4326)
    kept = table[["category", "topic", "topic_fit"]].assign(time=table["time"].astype(str))
    gpd.GeoDataFrame(kept, geometry=points).to_file(path)


SAVED = {
    "a.csv": lambda t, path: t.to_csv(path, sep=";", decimal=",", date_format="%d/%m/%Y %H:%M"),
    "b.csv": lambda t, path: t.rename(columns=str.title).iloc[:, ::-1].to_csv(path, index=False),
    "c.xlsx": lambda t, path: t.to_excel(path, index=False),
    "d.parquet": lambda t, path: t.to_parquet(path),
    "e.shp": as_shapefile,
}


@pytest.mark.parametrize("name", SAVED)
def test_the_date_of_the_fit_survives_saving(labelled, name, tmp_path):
    SAVED[name](labelled[:200], path := tmp_path / name)
    for choice in {"category_column": "topic"}, {"where": "topic!=2"}:
        assert fitted_until(ct.read_incidents(path, **choice, keep_columns=False)) == SEEN
    assert fitted_until(ct.read_incidents(path)) is None


@pytest.mark.parametrize(
    "derive",
    [
        lambda t: t.assign(category=t["topic"]),
        lambda t: t.assign(category=t["category"].mask(t["topic"] == 1, "Bicycles")),
        lambda t: t.drop(columns="category").rename(columns={"topic": "category"}),
        lambda t: t[t["topic"] == 2],
        lambda t: ct.read_incidents(
            t.assign(**dict.fromkeys(NAMED, t["topic"].map("No. {}".format)))
        ),
        lambda t: ct.read_incidents(t.rename(columns={"topic": "type"}), category_column="type"),
        lambda t: ct.read_incidents(t.assign(name=t["topic"] % 2 == 0), category_column="name"),
    ],
)
def test_categories_and_choices_made_of_topics_are_noticed(labelled, derive):
    assert fitted_until(derive(labelled)) == SEEN


def test_recorded_categories_may_be_backtested_whatever_the_labels(labelled):
    aligned = labelled.assign(category=kinds.CATEGORIES[labelled["topic"] - 1])
    regrouped = labelled.assign(category=labelled["category"].replace("Burglary", "Other"))
    for table in labelled, aligned, ct.read_incidents(aligned), regrouped:
        assert fitted_until(table) is None


def test_topics_that_have_lost_their_date_are_refused_and_a_users_own_are_not(labelled):
    bare = labelled.drop(columns="topic_fit")
    with pytest.raises(ct.InputError, match="Keep the column topic_fit"):
        fitted_until(ct.read_incidents(bare, category_column="topic"))
    named = bare.rename(columns={"topic": "topic_name"})
    with pytest.raises(ct.InputError, match="Keep the column topic_fit"):
        fitted_until(ct.read_incidents(named, category_column="topic_name"))
    own = bare.assign(topic=bare["category"])
    assert fitted_until(ct.read_incidents(own, category_column="topic")) is None
