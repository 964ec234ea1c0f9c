import zipfile

import kinds
import numpy as np
import pandas as pd
import pytest
import town

import crimetopics as ct
from crimetopics.topics.narratives import Vocabulary

PLACE = ["longitude", "latitude"]


def overlap(first, second):
    return np.sqrt(first * second).sum(axis=-1)


def test_planted_topics_are_recovered(rows, model):
    assert model.topics_["stable"].all()
    assert model.links_["linked"].all()
    np.testing.assert_allclose(model.topics_["share"], kinds.SHARES, atol=0.03)
    cell = model.mesh_.locate(town.ADDRESSES + town.CORNER)
    maps = [np.bincount(cell, risk, len(model.mesh_)) for risk in kinds.RISKS]
    assert overlap(model.cells_.filter(like="topic_").to_numpy().T, maps).min() > 0.95
    categories = model.categories_.pivot_table("probability", "topic", "category")
    assert overlap(categories[kinds.CATEGORIES].to_numpy(), kinds.CATEGORY_SHARES).min() > 0.98
    by_hour = model.hours_.pivot_table("probability", "topic", "hour", aggfunc="sum")
    assert ((by_hour.idxmax(axis=1) - kinds.PEAKS + 1) % 24 <= 2).all()
    for (_, terms), planted in zip(model.terms_.groupby("topic"), kinds.WORDS, strict=True):
        assert {*terms["term"][:12]} == {*planted, *kinds.FILLER}
    periods = model.periods_
    true = kinds.SHARES[periods["topic"] - 1]
    assert ((periods["share_lower_90"] < true) & (true < periods["share_upper_90"])).mean() > 0.7
    assert (model.transform(rows)["topic"] == rows["kind"] + 1).mean() > 0.99


@pytest.mark.exhaustive
@pytest.mark.parametrize("view", ["category", "hours"])
def test_one_view_beside_the_place_is_enough(rows, view):
    days = rows["time"].dt.normalize()
    model = kinds.fit(rows.assign(time=days) if view == "category" else rows.assign(category="A"))
    assert model.views_ == (view,)
    assert model.topics_["stable"].sum() >= 3
    assert model.topics_["linked"].all()
    assert model.terms_.empty
    assert model.hours_.empty == (view == "category")


def test_topics_that_are_shuffled_apart_from_places_claim_no_link(rows):
    model = kinds.fit(kinds.shuffled(rows, PLACE), text_column="notes")
    assert model.topics_["stable"].tolist() == [True] * 4
    assert not model.topics_["linked"].any()
    assert not model.links_["linked"].any()


def test_only_the_view_that_was_shuffled_loses_its_link(rows):
    links = kinds.fit(kinds.shuffled(rows, ["time"]), text_column="notes").links_
    assert (links["linked"] == (links["view"] != "hours")).all()


@pytest.mark.parametrize("topics", [None, 4])
def test_noise_has_no_stable_topic(rows, topics):
    with pytest.warns(ct.CrimetopicsWarning, match="no topic is stable"):
        found = kinds.fit(kinds.shuffled(rows, PLACE, ["time"]), topics=topics).topics_
    assert found["stability"].tolist() == [0] * (topics or 1)


def test_a_forecasts_topics_are_stable_only_if_they_are_real():
    def stability(rows):
        settings = {"model": "topics", "topics": 2, "cells": "grid", "cell_size": 400}
        summary = town.fit(rows, None, **settings, burn_in=150).predict(coverage=0.2).summary
        return [topic["stability"] for topic in summary["topics"]]

    years = zip(("2021", "2022"), ([[5, 1], [1, 5]] @ kinds.RISKS[:2]), strict=True)
    moved = pd.concat([town.incidents(year, f"{year}-12-31", risk=risk) for year, risk in years])
    assert min(stability(moved)) > 0.9
    assert max(stability(town.incidents())) < 0.3


def test_long_narratives_do_not_drown_the_place_and_hour(rows):
    """Each has 100 words that lean only a little to one of two officers' styles."""
    rng, words = np.random.default_rng(1), np.array([f"w{n}" for n in range(400)])
    styles = np.where(np.arange(400) % 2 == [[0], [1]], 0.7, 0.3) / 200
    notes = [" ".join(rng.choice(words, 100, p=styles[n % 2])) for n in range(len(rows))]
    model = kinds.fit(rows.assign(notes=notes), text_column="notes", topics=4)
    kind = rows["kind"].to_numpy()[model.incidents_["row"]]
    assert (model.incidents_["topic"] == kind + 1).mean() > 0.85


def test_intervals_and_unknown_hours_do_not_move_a_topics_hours(rows):
    """A third are known to the twelve hours around them, and a third are put at midnight."""
    part, hour = np.arange(len(rows)) % 3, pd.Timedelta(hours=1)
    before = np.random.default_rng(1).uniform(0, 12, len(rows)) * (part == 1)
    start = (rows["time"] - before * hour).dt.floor("min")
    start = start.mask(part == 2, start.dt.normalize())
    vague = rows.assign(time=start, time_end=(start + 12 * hour).where(part == 1))
    model = kinds.fit(vague, text_column="notes")
    by_hour = model.hours_.pivot_table("probability", "topic", "hour", aggfunc="sum").to_numpy()
    apart = (np.arange(24) + 0.5 - kinds.PEAKS[:, None] + 12) % 24 - 12
    true = np.exp(-(apart**2) / 8)
    assert overlap(by_hour, true / true.sum(axis=1, keepdims=True)).min() > 0.96
    # One new row could not show that midnight stands for no time.
    chances = model.probabilities(vague[2:3], using="hours").iloc[0]
    np.testing.assert_allclose(chances, kinds.SHARES, atol=0.1)


def test_threads_and_the_order_of_the_rows_change_nothing(rows, model):
    mixed = rows[rows["time"] < "2022-10"].sample(frac=1, random_state=0)
    again = kinds.fit(mixed, text_column="notes", threads=4)
    for table in "topics_", "cells_", "terms_", "periods_", "links_":
        pd.testing.assert_frame_equal(
            getattr(again, table), getattr(model, table), check_exact=True
        )


def test_streets_are_cells_too(rows, tmp_path):
    own = {"cells": town.streets(500), "cell_size": None, "boundary": None}
    kinds.fit(rows, **own, text_column="notes").save(tmp_path / "m")
    model = ct.CrimeTopics.load(tmp_path / "m")
    busiest = model.mesh_.centres[model.cells_.filter(like="topic_").idxmax()] - town.CORNER
    assert np.hypot(*(busiest - kinds.CENTRES).T).max() < 500


def test_a_stored_model_gives_the_same_answers_and_holds_no_narrative(rows, model, tmp_path):
    model.save(tmp_path / "m")
    loaded = ct.CrimeTopics.load(tmp_path / "m")
    for table in "topics_", "cells_", "categories_", "hours_", "terms_", "periods_", "held_out_":
        pd.testing.assert_frame_equal(getattr(loaded, table), getattr(model, table))
    pd.testing.assert_frame_equal(loaded.transform(rows), model.transform(rows))
    assert loaded.describe() == model.describe()
    with zipfile.ZipFile(tmp_path / "m") as archive:
        everything = b"".join(map(archive.read, archive.namelist()))
    assert not any(note.encode() in everything for note in rows["notes"][:50])
    with pytest.raises(ct.InputError, match="is a crime topics model"):
        ct.Forecaster.load(tmp_path / "m")


def test_an_incidents_rows_count_once_with_all_their_words(rows):
    rows = rows.assign(incident_key=np.arange(1, len(rows) + 1, dtype=np.uint64))
    doubled = pd.concat([rows.assign(notes="Second victim"), rows])
    model = kinds.fit(doubled, text_column="notes", topics=4)
    assert len(model.incidents_) == len(rows)
    assert "bicycle" in model.vocabulary_
    first, second = model.transform(doubled)["topic"].to_numpy().reshape(2, -1)
    assert (first == second).all()
    assert (first == rows["kind"] + 1).mean() > 0.99


def test_narratives_that_were_read_as_categories_are_only_words(rows):
    table = ct.read_incidents(rows[:400].drop(columns="category"), category_column="notes")
    model = kinds.fit(table, text_column="notes", topics=4)
    assert model.views_ == ("hours", "words")
    assert rows["notes"][0] not in str(model.report().summary)


def test_narratives_keep_negation_and_the_words_that_they_turn_on():
    text = "No smoke or fire / Fire in the BACK room, and he didn't pay; found unharmed"
    vocabulary, counts = Vocabulary.from_texts(pd.Series([text] * 5 + ["Bicycle taken"] * 4))
    terms = ["back", "fire", "found", "no fire", "no smoke", "not pay", "room", "unharmed"]
    assert vocabulary.terms == terms
    assert counts.sum(axis=1).tolist() == [8] * 5 + [0] * 4
    assert vocabulary.count(pd.Series(["No fire, no FIRE"])).toarray()[0, 1:4].tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda r: r.assign(category="A", time=r["time"].dt.normalize()), {}, "Topics need at"),
        (lambda r: r[:60], {}, "topics need 100 to"),
        (lambda r: r, {"text_column": "note"}, 'Did you mean "notes"'),
        (lambda r: r.assign(notes=None), {"text_column": "notes"}, "has no words that tell"),
        (lambda r: r, {"topics": 50, "chains": 64, "cell_size": 30}, "are too many"),
    ],
)
def test_what_can_have_no_topics_is_refused(rows, change, settings, message):
    with pytest.raises(ct.InputError, match=message):
        kinds.fit(change(rows), **settings)
