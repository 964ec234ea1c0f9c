"""Rows for victims and charges, withdrawals, totals, and later copies of an incident."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from incident_files import account, assert_same, assert_says, made_up, refusal

from crimetopics import read_incidents
from crimetopics.incidents.duplicates import repeated_incidents
from crimetopics.incidents.layout import COUNT, ID
from crimetopics.incidents.overlaps import replaced_rows
from crimetopics.incidents.values import hash_ids

ROWS = made_up(120, days=60).rename(columns={"time": "Occurred"})
CASES = ROWS.assign(CaseNo=[f"24-{n:05}" for n in range(1, 121)])
DAILY = ROWS.assign(Occurred=ROWS["Occurred"].dt.floor("D"))
MONTHLY = ROWS.assign(Occurred=ROWS["Occurred"].dt.strftime("%Y-%m"))
# Every fourth incident has three victims.
VICTIMS = CASES.loc[CASES.index.repeat(np.where(CASES.index % 4, 1, 3))].reset_index(drop=True)


def incidents(table, *categories):
    chosen = table["category"].isin(categories or table["category"]).to_numpy()
    return int((chosen & ~repeated_incidents(table, chosen)).sum())


def joined(*tables):
    return pd.concat(tables, ignore_index=True)


def in_order(table):
    return table.sort_values(["time", "longitude", "category"])


def across_files(earlier, later):
    return read_incidents([earlier, later])


def by_update(earlier, later):
    earlier, later = (read_incidents(table).assign(count=1) for table in (earlier, later))
    return joined(earlier[~replaced_rows(earlier, later)], later)


@pytest.fixture(params=[across_files, by_update])
def together(request):
    return request.param


def test_the_number_for_an_id_never_changes():
    ids = hash_ids(pa.array(["24-00001", "a" * 64, " 007", "7.0", "7", "", "000", "N/A"]))
    assert ids[:3].tolist() == [46985307627446, 8779056733528159, 8471458300922534]
    assert ids[2] == ids[3] == ids[4]
    assert not ids[5:].any()
    assert hash_ids(pa.array(["24-00001"]))[0] == ids[0]


def test_similar_ids_stay_apart():
    ids = hash_ids(pa.array([f"CASE-{n % 1000:03}/{n // 1000:07}" for n in range(200_000)]))
    assert len(np.unique(ids.astype(float))) == len(ids)


@pytest.mark.parametrize(
    "heading", ["Incident Number", "Complaint", "NUM_BO", "incident_key", "dc_key"]
)
def test_rows_for_victims_stay_in_the_table_and_count_once(heading):
    serial = 10_000 + VICTIMS.index
    rows = VICTIMS.assign(OBJECTID=serial, ID=serial, VictimID=serial, Beat=serial % 7 + 10_000)
    table = read_incidents(rows.rename(columns={"CaseNo": heading}))
    assert account(table)["columns"]["id"] == heading
    assert (len(table), incidents(table)) == (180, 120)


def test_the_ids_can_be_named_or_declined():
    rows = VICTIMS.rename(columns={"CaseNo": "Grid ref"})
    assert incidents(read_incidents(rows)) == 180
    assert incidents(read_incidents(rows, id_column="grid_ref")) == 120
    assert incidents(read_incidents(VICTIMS, id_column="none")) == 180
    assert_says(refusal(read_incidents, VICTIMS, id_column="URN"), '"URN"', "--id-column")


@pytest.mark.parametrize("heading", ["Crime No", "Offense ID", "PRN"])
def test_a_code_that_recurs_is_no_id(heading):
    """It is new in every row that the columns are chosen from, and recurs only later."""
    rows = made_up(2000).assign(**{heading: 10_000 + np.arange(2000) % 600})
    assert ID not in read_incidents(rows)


def test_rows_without_an_id_or_at_another_time_or_place_stay_separate():
    first = CASES[:10]
    later, moved = first["Occurred"] + pd.Timedelta(hours=1), first["latitude"] + 0.001
    nameless = first.assign(CaseNo="")
    rows = joined(
        CASES, nameless, nameless, first.assign(Occurred=later), first.assign(latitude=moved)
    )
    assert incidents(read_incidents(rows)) == 160


def test_an_incident_counts_once_within_the_chosen_categories_and_once_in_each_other():
    charges = ["Assault", "Robbery", "Robbery", "Drugs", "Drugs", "Arson"]
    table = read_incidents(CASES.iloc[[0] * 6].assign(category=charges))
    chosen = table["category"].isin(["Assault", "Robbery"]).to_numpy()
    assert list(table["category"][~repeated_incidents(table, chosen)]) == [
        "Assault",
        "Drugs",
        "Arson",
    ]
    gravest = ~repeated_incidents(table, chosen, harm=np.array([1.0, 9, 9, 0, 0, 0]))
    assert list(table["category"][gravest]) == ["Robbery", "Drugs", "Arson"]
    table.loc[0, ["longitude", "latitude"]] = np.nan
    assert repeated_incidents(table, chosen)[:3].tolist() == [True, False, True]


def test_ids_survive_saving_and_joining(tmp_path):
    table = read_incidents(VICTIMS, keep_columns=False)
    table.to_csv(tmp_path / "saved.csv", index=False)
    assert read_incidents(tmp_path / "saved.csv")[ID].equals(table[ID])
    assert incidents(joined(table, read_incidents(ROWS))) == 240


@pytest.mark.parametrize("options", [{}, {"count_column": "Count"}])
def test_a_withdrawal_cancels_one_row_of_its_id_and_category(options):
    withdrawals = [
        CASES[:2].assign(latitude=0.0, longitude=0.0),
        CASES[2:3].assign(category="Arson"),
        CASES[3:4].assign(CaseNo="23-99999"),
    ]
    rows = joined(VICTIMS.assign(Count=1), joined(*withdrawals).assign(Count=-1))
    table = read_incidents(rows, **options)
    assert account(table)["dropped"] == {"withdrawal": 4, "withdrawn": 2}
    assert table["CaseNo"][:4].tolist() == ["24-00001", "24-00001", "24-00003", "24-00004"]


def test_a_withdrawal_without_an_id_cancels_its_own_time_and_place():
    rows = joined(ROWS.assign(Count=1), ROWS[:5].assign(Count=-1))
    assert_same(read_incidents(rows), read_incidents(ROWS[5:]))


@pytest.mark.parametrize("repeats_the_rows", [False, True])
def test_a_later_withdrawal_cancels_its_row_in_the_earlier_table(together, repeats_the_rows):
    whole = joined(VICTIMS.assign(Count=1), CASES[:2].assign(Count=-1))
    table = together(whole[:90], whole if repeats_the_rows else whole[90:])
    assert_same(in_order(table), in_order(read_incidents(VICTIMS.drop([0, 3]))))


def test_a_charge_that_is_changed_later_leaves_the_incidents_other_charges(together):
    earlier = joined(CASES[:60], CASES[:1].assign(category="Assault")).assign(Count=1)
    change = CASES.iloc[[0, 0]].assign(category=["Assault", "Homicide"], Count=[-1, 1])
    table = together(earlier, joined(CASES[60:].assign(Count=1), change))
    assert set(table["category"][table["CaseNo"] == "24-00001"]) == {
        CASES["category"][0],
        "Homicide",
    }


REVISIONS = {
    "date": {"Occurred": lambda rows: rows["Occurred"] + pd.Timedelta(days=3)},
    "place": {"latitude": lambda rows: rows["latitude"] + 0.02},
    "category": {"category": "Arson"},
}


@pytest.mark.parametrize("revision", REVISIONS)
@pytest.mark.parametrize("rest", [slice(60, 120), slice(30, 120), slice(0, 0)], ids=str)
def test_the_later_copy_replaces_all_rows_of_the_earlier(together, revision, rest):
    earlier, revised = VICTIMS[:90], CASES[3:6].assign(**REVISIONS[revision])
    later = joined(revised, CASES[rest])
    expected = joined(earlier[~earlier["CaseNo"].isin(later["CaseNo"])], later)
    assert_same(in_order(together(earlier, later)), in_order(read_incidents(expected)))


def test_downloads_of_separate_categories_keep_an_incidents_offences_in_each(together):
    burglaries = CASES[:70].assign(category="Burglary")
    assaults = joined(CASES[:3], CASES[70:], CASES[:60].assign(CaseNo=lambda r: r["CaseNo"] + "A"))
    assert len(together(burglaries, assaults.assign(category="Assault"))) == 70 + 113


def test_numbers_that_start_again_each_year_replace_only_their_own_year(together):
    years = [
        made_up(200, seed, f"{2023 + seed}-01-01", 365).assign(CaseNo=range(1, 201))
        for seed in (0, 1)
    ]
    assert len(together(years[0], joined(years[0][100:], years[1][:15]))) == 215
    assert len(together(*years)) == 400


@pytest.mark.parametrize(
    ("rows", "decimals", "rounding"),
    [(ROWS, 5, np.round), (DAILY, 4, np.trunc), (MONTHLY, 3, np.round)],
)
def test_overlapping_downloads_match_despite_rounding(together, rows, decimals, rounding):
    axes = {
        axis: rounding(rows[axis] * 10**decimals) / 10**decimals
        for axis in ("longitude", "latitude")
    }
    assert len(together(rows[:90], rows.assign(**axes)[40:])) == 120
    assert len(together(rows.assign(**axes)[:90], rows[40:])) == 120


@pytest.mark.parametrize("rounding", ["floor", "round"])
def test_overlapping_downloads_match_without_their_seconds(together, rounding):
    exact = ROWS["Occurred"] + pd.to_timedelta(ROWS.index * 7 % 29 * 2 + 1, "s")
    minutes = getattr(exact.dt, rounding)("min")
    assert (
        len(together(ROWS.assign(Occurred=exact)[:90], ROWS.assign(Occurred=minutes)[40:])) == 120
    )


def test_a_row_that_has_since_gained_its_time_is_the_same_incident(together):
    assert len(together(joined(ROWS[:80], DAILY[80:90]), ROWS[40:])) == 120


def test_late_reports_before_the_overlap_do_not_hide_it(together):
    late = (DAILY.index < 60) & (DAILY.index % 3 == 0)
    assert len(together(DAILY[:90][~late[:90]], DAILY[late | (DAILY.index >= 60)])) == 120


@pytest.mark.parametrize(("rows", "first"), [(ROWS, 90), (DAILY, 40)], ids=["timed", "daily"])
def test_a_row_that_has_since_been_geocoded_replaces_the_one_without_a_place(rows, first):
    waiting = rows[:90].copy()
    waiting.loc[80:, ["longitude", "latitude"]] = np.nan
    later = joined(rows[80:90], rows[first:].drop(range(80, 90), errors="ignore"))
    found = account(read_incidents([waiting, later]))
    assert found["dropped"] == {"repeated_row": 10 + max(80 - first, 0)}


def totals(**columns):
    grid = ROWS.drop(columns="Occurred")[:20].merge(pd.DataFrame(columns), how="cross")
    return grid.assign(count=2 + grid.index % 5)


@pytest.mark.parametrize("dates", [["2024-01"], ["2024-01-08", "2024-01-15", "2024-01-22"]])
def test_rows_that_are_totals_are_not_counted_as_ones(dates):
    rows = totals(date=dates)
    assert read_incidents(rows)[COUNT].sum() == rows["count"].sum()
    assert COUNT not in read_incidents(rows, count_column="none")


def test_an_update_revises_totals():
    later = totals(date=["2024-02", "2024-03"])
    earlier = totals(date=["2024-01", "2024-02"]).assign(count=9)
    earlier, later = (
        read_incidents(t).drop(columns="count").rename(columns={COUNT: "count"})
        for t in (earlier, later)
    )
    assert (replaced_rows(earlier, later) == (earlier["time"] == "2024-02-01")).all()


def test_a_count_within_an_incident_is_no_total():
    counts = 1 + ROWS.index % 3
    assert COUNT not in read_incidents(MONTHLY.assign(victim_count=counts))
    assert COUNT not in read_incidents(CASES.assign(OffenseCount=counts))
    assert COUNT not in read_incidents(ROWS.assign(Count=1))
    assert COUNT not in read_incidents(ROWS.assign(Total=250 * counts))


def test_counts_that_could_be_either_are_refused():
    message = refusal(read_incidents, ROWS.assign(Count=1 + ROWS.index % 3))
    assert_says(message, "120 rows", "240", '--count-column "Count"', "--count-column none")
