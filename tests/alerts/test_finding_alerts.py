"""What raises an alert, and what in a real export must not."""

import flares
import numpy as np
import pandas as pd
import pytest
import shapely
import town
from flares import DAY, LAST, SPOT, alerts, joined, quiet, series

import crimetopics as ct

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")

QUIET = quiet()
FLARING = joined(QUIET, series())
WEEK = LAST - pd.to_timedelta(np.arange(60) % 7, "D")
ANYWHERE = np.random.default_rng(0).choice(town.ADDRESSES, 60, p=town.RISK / town.RISK.sum())


def days_ago(rows):
    return (LAST - rows["time"]).dt.days


def in_the_east(rows):
    return town.points_of(rows).x > town.CORNER[0] + 1300


@pytest.fixture(scope="module")
def found():
    return alerts(FLARING)


def test_a_series_that_is_split_among_categories_is_one_tight_alert(found):
    (alert,) = found.itertuples()
    assert (alert.scope, alert.category) == ("place", "Burglary (all kinds)")
    assert (alert.start, alert.end, alert.status) == ("2022-12-25", "2022-12-31", "new")
    assert alert.area_m2 == alert.geometry.area < 0.15e6
    assert alert.p_value < 0.001

    burglaries = FLARING[FLARING["category"] != "Theft"]
    inside, recent = town.points_of(burglaries).within(alert.geometry), days_ago(burglaries) < 7
    assert alert.observed == (inside & recent).sum() >= 12
    assert alert.expected == pytest.approx(
        max(inside[~recent].sum(), 0.5) * recent.sum() / (~recent).sum()
    )


def test_the_order_of_the_rows_changes_nothing(found):
    pd.testing.assert_frame_equal(alerts(FLARING.sample(frac=1, random_state=0)), found)


def test_streets_give_an_alert_of_lines_with_their_names():
    found = ct.Alerts.from_incidents(FLARING, cells=town.streets(), false_alert_rate=0.01)
    (alert,) = found.alerts.itertuples()
    assert found.shareable().alerts.covers(alert.geometry).tolist() == [True]
    assert alert.geometry.distance(flares.point()) < 100
    assert 0 < alert.length_m == alert.geometry.length < 1500
    assert " St" in alert.name or " Ave" in alert.name


def test_two_months_of_history_are_enough():
    (shape,) = alerts(FLARING[days_ago(FLARING) < 60]).geometry
    assert shape.contains(flares.point())
    with pytest.raises(ct.InputError, match="alerts need 9 days or more"):
        alerts(FLARING[days_ago(FLARING) < 8])


def test_a_run_in_a_rare_category_does_not_set_its_own_standard():
    earlier = town.table(LAST - pd.to_timedelta(range(40, 180, 9), "D"), ANYWHERE[:16], "Arson")
    rows = joined(QUIET, earlier, series(7).assign(category="Arson"))
    assert alerts(rows)[["category", "observed"]].to_numpy().tolist() == [["Arson", 7]]


def test_a_series_shows_through_late_reports():
    recorded = np.random.default_rng(0).random(len(QUIET)) < (1 + days_ago(QUIET)) / 14
    assert alerts(joined(QUIET[recorded], series()))["scope"].tolist() == ["place"]


def test_hours_and_weights_choose_the_incidents():
    rows = joined(town.with_times(QUIET), series().assign(time=lambda t: t["time"] + DAY * 0.9))
    weights = dict.fromkeys(flares.KINDS, 10) | {"Theft": 0}
    (alert,) = alerts(rows, hours="20-24", days="mon-sat", weights=weights).itertuples()
    assert alert.harm == 10 * alert.observed >= 110
    assert alerts(rows, hours="06-18").empty


def spoilt():
    age, east, theft = days_ago(QUIET), in_the_east(QUIET), QUIET["category"] == "Theft"
    shops = np.random.default_rng(0).choice(town.ADDRESSES[:8], 60)
    one_incident = series().assign(time=LAST, incident_key=np.uint64(7))
    return {
        "nothing": QUIET,
        "a batch at one shop": joined(QUIET, town.table(WEEK[:1].repeat(40), [SPOT] * 40, "Theft")),
        "one incident in many rows": joined(QUIET, one_incident.iloc[[0] * 30]),
        "an outage": QUIET[~age.between(10, 100)],
        "a district that was silent": QUIET[~(east & age.between(20, 105))],
        "a district that joined": QUIET[~(east & (age > 75))],
        "a district that has stopped": QUIET[~(east & (age < 21))],
        "a category that was silent": QUIET[~(theft & age.between(12, 110))],
        "a renamed category": QUIET.assign(
            category=QUIET["category"].mask(theft & (age < 10), "Stealing")
        ),
        "a new category": joined(QUIET, town.table(WEEK, shops, "Theft from a shop")),
        "a placeholder point": joined(
            QUIET.assign(address="1 High St"),
            town.table(WEEK, [SPOT] * 60, "Theft").assign(address="UNKNOWN"),
        ),
    }


@pytest.mark.parametrize(("fault", "rows"), spoilt().items(), ids=spoilt())
def test_a_fault_of_the_export_is_no_alert(fault, rows):
    assert alerts(rows, areas=town.quarters())["category"].tolist() == []


def test_a_rise_everywhere_is_the_forces_and_one_in_a_district_is_the_districts():
    (alert,) = alerts(joined(QUIET, town.table(WEEK, ANYWHERE, "Theft"))).itertuples()
    assert (alert.scope, alert.category, alert.start) == ("force", "Theft", "2022-12-25")
    assert alert.expected == pytest.approx(7 * 6, rel=0.15)

    points = np.random.default_rng(0).uniform((1700, 50), (2950, 1400), (30, 2))
    table = alerts(joined(QUIET, town.table(WEEK[:30], points, "Theft")), areas=town.quarters())
    assert table.loc[table["scope"] != "place", "district"].tolist() == ["South East"]


def test_alerts_are_new_then_continue_then_end(found):
    def later(days, *more):
        return joined(FLARING, quiet(LAST + DAY, LAST + days * DAY, seed=5), *more)

    second = alerts(later(7, series(13, LAST + 7 * DAY, (500, 500))), previous=found)
    (old,), (new,) = (
        second[second.contains(flares.point(at))].itertuples() for at in (SPOT, (500, 500))
    )
    assert (old.status, old.raised) == ("continuing", "2022-12-31")
    assert (new.status, new.raised) == ("new", "2023-01-07")
    third = alerts(later(42), previous=second)
    assert third["status"].tolist() == ["ended"] * 2
    assert third["rank"].isna().all()
    with pytest.raises(ct.InputError, match="Give --previous an earlier run"):
        alerts(FLARING, previous=second)
    with pytest.warns(ct.CrimetopicsWarning, match="that this one does not watch"):
        assert alerts(FLARING, category="Theft", previous=found).empty


def test_monthly_data_gets_monthly_alerts_and_no_near_repeats():
    rows = joined(
        town.incidents("2022-01-01", daily=2), series(30).assign(time=LAST.replace(day=1))
    )
    rows = rows.replace(flares.KINDS, "Burglary")
    with pytest.warns(ct.CrimetopicsWarning, match="near repeats need dates"):
        found = ct.Alerts.from_incidents(rows, boundary=town.BOUNDARY, false_alert_rate=0.01)
    assert found.alerts[["start", "end"]].to_numpy().tolist() == [["2022-12-01", "2022-12-31"]]
    assert found.near_repeats.empty
    assert [*found.districts["span"].unique()] == ["last month", "last 3 months", "year to date"]


def test_a_record_that_has_come_to_give_only_months_is_scanned_by_month():
    months = QUIET["time"].dt.to_period("M").dt.start_time
    rows = QUIET.assign(time=QUIET["time"].where(months < "2022-11", months))
    found = alerts(joined(rows, series(30).assign(time=LAST.replace(day=1))))
    assert found[["start", "end"]].to_numpy().tolist() == [["2022-12-01", "2022-12-31"]]


@pytest.mark.parametrize("last", ["2022-12-31", "2022-12-03"])
def test_a_monthly_forecast_has_the_alerts_of_its_last_days(last):
    """On the third, the forecast itself sets the month's days aside."""
    rows = joined(QUIET[QUIET["time"] <= last], series(14, pd.Timestamp(last)))
    forecast = town.forecast(rows, category="*burglary*", model="counts")
    for summary, observed in (forecast.summary, 14), (forecast.shareable().summary, 15):
        (alert,) = summary["alerts"]["found"]
        assert (alert["end"], alert["observed"]) == (last, observed)
    assert alert["expected"] is None
    assert "name" not in alert
    assert shapely.Point(*map(float, alert["position"].split(",")[::-1])).x * 100 % 1 == 0


@pytest.mark.exhaustive
def test_false_alerts_stay_within_their_rate_under_sprees():
    raised = []
    for seed in range(60):
        rows, rng = quiet(seed=seed), np.random.default_rng(seed)
        rows = rows.loc[rows.index.repeat(rng.geometric(0.7, len(rows)))]
        rows = rows.assign(longitude=rows["longitude"] + rng.normal(0, 5e-4, len(rows)))
        raised.append(len(alerts(rows, areas=town.quarters(), false_alert_rate=0.1)) > 0)
    assert sum(raised) <= 11  # The 98th percentile, at a rate of 0.1.


def test_a_stray_incident_does_not_widen_an_alert_where_the_past_is_thin():
    past = QUIET[town.points_of(QUIET).distance(flares.point()) > 1100]
    (alert,) = alerts(joined(past, series(), series(1, spot=SPOT - [600, 0]))).itertuples()
    assert (alert.observed, alert.area_m2 < 0.15e6) == (12, True)
