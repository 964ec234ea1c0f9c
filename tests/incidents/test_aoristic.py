"""Incidents of vague time are shared out as a minute-by-minute count would share them."""

import numpy as np
import pandas as pd
import pytest

from crimetopics import read_incidents
from crimetopics.errors import InputError
from crimetopics.incidents.aoristic import START, Vagueness, hours_of_week, share_out
from crimetopics.incidents.periods import ALWAYS, TimeOfWeekFilter
from crimetopics.incidents.selection import check_rows

NIGHT = TimeOfWeekFilter.from_settings("22-04", None)
MINUTE = pd.Timedelta(minutes=1)


def city(size=3000, seed=0, hours=range(24), step=1):
    rng = np.random.default_rng(seed)
    minutes = 60 * rng.choice(hours, size) + step * rng.integers(60 // step, size=size)
    minutes += 1440 * rng.integers(60, size=size)
    place = rng.integers(20, size=size)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min"),
            "longitude": -87.6 + place / 100,
            "latitude": 41.8,
            "category": "Burglary",
            "count": 1,
            "place": place,
        }
    )


def with_intervals(table, longest):
    lengths = np.random.default_rng(1).integers(1, longest, len(table))
    ends = table["time"] + pd.to_timedelta(lengths, "min")
    return table.assign(time_end=ends.where(ends < table["time"].max()))


def each_minute(table, shift):
    """Every minute of every interval that falls in the shift, with its weight."""
    lengths = ((table["time_end"] - table["time"]) / MINUTE).fillna(1).astype(int)
    rows = table.assign(weight=1 / lengths).loc[table.index.repeat(lengths)]
    rows["time"] += pd.to_timedelta(rows.groupby(level=0).cumcount(), "min") - shift.offset
    return inside(rows, shift)


def inside(table, shift):
    return table[shift.holds(pd.DatetimeIndex(table["time"]))]


def hidden(table, rows, clock="00:00"):
    vague = table["time"].dt.normalize() + pd.Timedelta(f"{clock}:00")
    return table.assign(time=table["time"].mask(rows, vague))


@pytest.mark.parametrize(
    "shift", [ALWAYS, NIGHT, TimeOfWeekFilter.from_settings("07:30-15:10", "fri,sat")]
)
def test_whole_counts_follow_the_weights_by_place_and_by_day(shift):
    table = with_intervals(city(), 600)
    shared, exact = share_out(table, shift), each_minute(table, shift)
    assert (
        (shared["time"] + shift.offset)
        .between(table["time"], table["time_end"].fillna(table["time"]))
        .all()
    )
    ours = inside(shared, shift)
    assert len(ours) == pytest.approx(exact["weight"].sum(), abs=1)
    for key, most in ((lambda t: t["place"], 2), (lambda t: t["time"].dt.date, 3)):
        counted, weights = ours.groupby(key(ours)).size(), exact.groupby(key(exact))["weight"].sum()
        assert counted.sub(weights, fill_value=0).abs().max() < most


def test_the_hours_of_the_week_are_the_exact_weights():
    table = with_intervals(city(60), 20_000)
    exact = each_minute(table, NIGHT)
    clock = (exact["time"] + NIGHT.offset).dt
    expected = np.zeros((168, 20))
    np.add.at(expected, (24 * clock.day_of_week + clock.hour, exact["place"]), exact["weight"])
    everything, place = np.ones(60, bool), table["place"].to_numpy()
    hours = hours_of_week(share_out(table, NIGHT), NIGHT, everything, place, 20)
    np.testing.assert_allclose(hours.toarray(), expected, atol=1e-9)


def test_neither_the_order_of_rows_nor_sharing_again_changes_anything():
    table = with_intervals(city(), 5000)
    shared = share_out(table, NIGHT)
    shuffled = share_out(table.sample(frac=1, random_state=0), NIGHT)
    pd.testing.assert_frame_equal(shuffled.sort_index(), shared)
    pd.testing.assert_frame_equal(share_out(shared, NIGHT), shared)


@pytest.mark.parametrize("clock", ["00:00", "00:01", "12:00"])
@pytest.mark.parametrize("step", [1, 60])
def test_a_heap_is_shared_by_the_known_hours_of_its_category(clock, step):
    shops = city(hours=range(8, 21), step=step).assign(category="Shoplifting")
    table = pd.concat([city(seed=1, step=step), shops], ignore_index=True)
    shared = share_out(hidden(table, table.index % 3 == 0, clock), NIGHT)
    nights = inside(shared, NIGHT)["category"].value_counts()
    assert nights["Burglary"] == pytest.approx(750, rel=0.1)
    assert nights.get("Shoplifting", 0) < 10
    assert ((shared["time"] + NIGHT.offset).dt.date == table["time"].dt.date).all()
    found = Vagueness.from_table(shared, np.ones(len(table), bool))
    assert found.unknown_share == pytest.approx(1 / 3, abs=0.02)
    assert (found.midnight_share is None) == (clock == "12:00")


def test_real_midnights_keep_their_due():
    table = city(24_000, step=60)
    shared = share_out(hidden(table, table.index % 4 == 0), ALWAYS)
    assert (shared["time"].dt.hour == 0).sum() == pytest.approx(1000, rel=0.1)


@pytest.mark.parametrize("step", [1, 30, 60])
def test_clean_times_are_left_alone(step):
    table = city(step=step)
    shared = share_out(table, ALWAYS)
    assert shared["time"].equals(table["time"])
    assert Vagueness.from_table(shared, np.ones(len(table), bool)).notice() is None


def test_ends_never_lengthen_the_record_and_backward_ones_are_ignored():
    table = city(300)
    late = share_out(table.assign(time_end=pd.Timestamp("2031-01-01")), ALWAYS)
    assert late["time"].max() == table["time"].max()
    backward = share_out(table.assign(time_end=table["time"] - 90 * MINUTE), ALWAYS)
    assert backward["time"].equals(table["time"])


def test_a_last_day_without_times_is_not_all_put_at_midnight():
    table = city(12_000)
    last = table["time"] >= "2024-02-29"
    shared = share_out(hidden(table, last), ALWAYS)["time"][last]
    assert shared.dt.hour.mean() == pytest.approx(11.5, abs=2)
    assert (shared.dt.day == 29).all()


def test_ranges_of_dates_stay_dates():
    table = city().assign(time=lambda t: t["time"].dt.normalize())
    shared = share_out(table.assign(time_end=table["time"] + pd.Timedelta(days=1)), ALWAYS)
    moved = (shared["time"] - shared[START]).value_counts(normalize=True)
    assert moved.to_dict() == pytest.approx({0 * MINUTE: 0.5, 1440 * MINUTE: 0.5}, abs=0.02)


def test_an_origin_knows_nothing_of_later_rows_or_unended_intervals():
    table, until = with_intervals(city(), 9000), pd.Timestamp("2024-02-01 03:59:59")
    shared = share_out(table, NIGHT, until)
    past = table[table["time_end"].fillna(table["time"]) <= until]
    known = shared[shared["time"] + NIGHT.offset <= until]
    pd.testing.assert_frame_equal(known, share_out(past, NIGHT, until))


def test_the_last_night_does_not_take_all_of_the_next_days_unknown_hours():
    table, until = city(30_000), pd.Timestamp("2024-02-01 03:59:59")
    shared = share_out(hidden(table, table.index % 2 == 0), NIGHT, until)
    last = inside(shared, NIGHT)["time"].dt.normalize() == "2024-01-31"
    assert last.sum() == pytest.approx(30_000 / 60 / 4, rel=0.25)


@pytest.mark.filterwarnings("ignore::crimetopics.errors.CrimetopicsWarning")
def test_a_backtests_origin_ends_with_its_last_night_and_ignores_what_follows():
    table = with_intervals(city(6000), 3000).drop(columns=["count", "place"])
    table["latitude"] += np.random.default_rng(0).uniform(0, 0.05, len(table))
    unknown = table.index % 2 == 0
    table = hidden(table, unknown).assign(time_end=table["time_end"].mask(unknown))
    origin = check_rows(table, None, None, NIGHT).until(pd.Period("2024-01"))
    assert origin.times.max() < pd.Timestamp("2024-02-01")
    assert not (origin.table["time_end"] > "2024-02-01 04:00").any()

    past = table[table["time_end"].fillna(table["time"]) < "2024-02-01 04:00"]
    alone = check_rows(past, None, None, NIGHT).until(pd.Period("2024-01"))
    assert sorted(alone.times) == sorted(origin.times)


@pytest.mark.filterwarnings("ignore::crimetopics.errors.CrimetopicsWarning")
def test_a_doubtful_zone_is_refused_only_where_hours_matter():
    table = city(600).drop(columns=["count", "place"])
    table = read_incidents(table.assign(time=table["time"].dt.tz_localize("UTC")))
    assert check_rows(table, None, None).chosen.all()
    with pytest.raises(InputError, match="--time-zone"):
        check_rows(table, None, None, NIGHT)
