"""Times of day, zones and intervals, in the layouts that portals use."""

import numpy as np
import pandas as pd
import pytest
from incident_files import account, assert_says, read_quietly, refusal

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.timing import check_zone, in_zone_of_run

CHICAGO, SYDNEY = (-87.65, 41.85), (151.2, -33.87)
FLAT = np.ones(24)
CYCLE = 1.3 - np.cos((np.arange(24) - 4) * np.pi / 12)


def local_times(size=300, hours=FLAT):
    rng = np.random.default_rng(0)
    minutes = 60 * rng.choice(24, size, p=hours / hours.sum()) + rng.integers(1, 60, size)
    days = np.sort(rng.integers(0, 90, size))
    return pd.Series(pd.Timestamp("2024-05-01") + pd.to_timedelta(1440 * days + minutes, "min"))


def in_utc(times, zone="America/Chicago"):
    return times.dt.tz_localize(zone).dt.tz_convert("UTC")


def zulu(times):
    return times.dt.strftime("%Y-%m-%dT%H:%M:%SZ")


def read(columns, place=CHICAGO, reader=read_quietly, **options):
    rows = pd.DataFrame(columns)
    jitter = np.random.default_rng(0).uniform(-0.01, 0.01, (2, len(rows)))
    return reader(rows.assign(lon=place[0] + jitter[0], lat=place[1] + jitter[1]), **options)


def spans(table):
    return [
        " ".join(f"{time:%d %H:%M}" for time in row if pd.notna(time))
        for row in table[["time", "time_end"]].itertuples(index=False)
    ]


TIMES = local_times()
DAYS, CLOCKS = TIMES.dt.strftime("%Y-%m-%d"), TIMES.dt.strftime("%H:%M")
HOUR, MINUTE, HALF = TIMES.dt.hour, TIMES.dt.minute, TIMES.dt.strftime("%p")
SENT = TIMES + pd.Timedelta(minutes=20)
LAYOUTS = {
    "run together": {"EVENTDT": DAYS + " 12:00:00 AM", "EVENTTM": CLOCKS, "InDbDate": "2024-09-01"},
    "unknown heading": {"Date": DAYS, "Godzina": CLOCKS, "Response time": "00:07"},
    "other words": {"Offense Date": DAYS, "Report Time": "09:15", "Occurred Time": CLOCKS},
    "am or pm": {"Date": DAYS, "Time": TIMES.dt.strftime("%I:%M"), "Period": HALF},
    "letters": {"Date": DAYS, "Time": TIMES.dt.strftime("%I%M"), "AMPM": HALF.str[0]},
    "half of a cell": {"Date": TIMES.dt.strftime("%Y-%m-%d %I:%M"), "AM/PM": HALF},
    "a shift": {"Date": DAYS, "Time": CLOCKS, "Tour": "PM"},
    "dotted": {"Date": DAYS, "Time": (HOUR + MINUTE / 100).round(2)},
    "dotted cell": {"Date": TIMES.dt.strftime("%d.%m.%Y %H.%M")},
    "decimal": {"Date": DAYS, "Time": HOUR + MINUTE / 60},
    "hhmmss": {"Date": DAYS, "Time": 10_000 * HOUR + 100 * MINUTE},
    "hrs": {"Date": DAYS, "Time": TIMES.dt.strftime("%H%M hrs")},
    "military": {"Date": DAYS, "MILTIME": TIMES.dt.strftime("%H%M")},
    "dummy date": {"Date": DAYS, "Time": "1899-12-30 " + CLOCKS},
    "beside utc": {"call_date_time": in_utc(TIMES), "call_date": DAYS, "call_time": CLOCKS},
    "local twin": {"Occurred": zulu(in_utc(TIMES)), "Occurred local": TIMES},
    "hours from 1": {"Date": TIMES, "Hour": HOUR + 1},
    "hour in utc": {"Date": TIMES, "Hour UTC": in_utc(TIMES).dt.hour},
    "call received": {"Dispatch time": SENT, "Received time": TIMES},
    "nobody sent": {"TimeDispatch": SENT.where(TIMES.index % 3 > 0), "TimeCreate": TIMES},
    "day in utc": {"Date": in_utc(TIMES.dt.normalize(), "Europe/Paris"), "Time": CLOCKS},
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_the_local_time_of_day_is_found(name):
    table = read(LAYOUTS[name], reader=read_incidents)
    assert list(table["time"]) == list(TIMES)
    assert "time_end" not in table


def test_a_local_hour_beside_unmarked_times_shows_that_they_are_in_utc():
    written = in_utc(TIMES).dt.strftime("%m/%d/%Y %I:%M:%S %p")
    with pytest.warns(CrimetopicsWarning, match="converted from UTC to America/Chicago"):
        table = read({"OffenseDate": written, "HourofDay": HOUR}, reader=read_incidents)
    assert list(table["time"]) == list(TIMES)


@pytest.mark.parametrize(
    "other",
    [
        {"Time": (TIMES - pd.Timestamp("1899-12-30")).dt.days},
        {"Time": TIMES.dt.day},
        {"Time": TIMES.dt.day_of_year},
        {"Time Reported": CLOCKS},
        {"Occurrence notes": "On 3/21/24 at " + CLOCKS + " a man ran"},
        {"On scene": TIMES.dt.strftime("00:%M")},
    ],
)
def test_no_time_of_day_is_invented(other):
    assert list(read(other | {"Date Occurred": DAYS})["time"]) == list(TIMES.dt.normalize())


@pytest.mark.parametrize(
    ("place", "zone"), [(CHICAGO, "America/Chicago"), (SYDNEY, "Australia/Sydney")]
)
def test_the_daily_cycle_tells_utc_from_a_false_mark(place, zone):
    times = local_times(3000, CYCLE)
    for written, setting in (in_utc(times, zone), zone), (times, "as-written"):
        with pytest.warns(CrimetopicsWarning, match="UTC"):
            table = read({"date": zulu(written)}, place, read_incidents)
        assert list(table["time"]) == list(times)
        assert account(table)["reading"] == {"time_zone": setting}
        check_zone(Provenance.from_table(table))

        few = {"date": zulu(written)[:9]}
        assert list(read(few, place, time_zone=setting)["time"]) == list(times[:9])
        alone = read(few, place)
        aligned = in_zone_of_run(
            alone, provenance := Provenance.from_table(alone), {"time_zone": setting}
        )
        assert list(aligned["time"]) == list(times[:9])
        check_zone(provenance)


def test_without_a_cycle_the_mark_is_believed_but_the_hours_are_refused():
    table = read({"date": zulu(in_utc(TIMES))})
    assert list(table["time"]) == list(TIMES)
    message = refusal(check_zone, Provenance.from_table(table))
    assert_says(message, "--time-zone America/Chicago", "--time-zone as-written")
    again = read({"date": zulu(in_utc(TIMES))}, **account(table)["reading"])
    assert list(again["time"]) == list(TIMES)
    check_zone(Provenance.from_table(read({"date": zulu(in_utc(TIMES)), "hour": HOUR})))
    check_zone(Provenance.from_table(read({"date_utc": in_utc(TIMES).dt.tz_localize(None)})))


def test_bare_dates_in_utc_keep_their_day():
    days = TIMES.dt.normalize()
    for written in days, in_utc(days), days + pd.Timedelta(hours=12):
        table = read({"date": zulu(written)})
        assert list(table["time"].dt.normalize()) == list(days)
        assert table["time"].dt.hour.nunique() == 1
    bare = TIMES.index % 4 == 0
    table = read({"date": zulu(in_utc(TIMES)).mask(bare, zulu(days))})
    assert list(table["time"]) == list(TIMES.mask(bare, days))
    assert list(table["time_end"].notna()) == list(bare)


def test_an_offence_with_only_a_clock_comes_before_its_report():
    reports = TIMES + pd.to_timedelta(np.arange(len(TIMES)) * 4, "min")
    columns = {"ReportedDate": reports, "Time.of.Offense": CLOCKS}
    assert list(read(columns)["time"]) == list(TIMES)
    assert list(read(columns, time_column="ReportedDate + Time.of.Offense")["time"]) == list(TIMES)
    assert list(read(columns, time_column="ReportedDate")["time"]) == list(reports)


def test_a_missing_or_impossible_occurrence_takes_the_day_of_its_report():
    occurred = ["2024-03-15 10:20", "Unknown", "2025-03-15 10:20", "2024-03-16 09:00"]
    table = read({"occurred": occurred, "reported": "2024-03-16 08:55"})
    assert spans(table) == ["15 10:20", "16 00:00 16 23:59", "16 00:00 16 23:59", "16 08:55"]


def test_a_blank_time_is_an_unknown_hour_and_midnight_is_not():
    clocks = ["18:30", "", "00:00", "9999"]
    expected = ["15 18:30", "15 00:00 15 23:59", "15 00:00", "15 00:00 15 23:59"]
    assert spans(read({"Date": "2024-03-15", "Time": clocks})) == expected
    assert spans(read({"Date": [f"2024-03-15 {clock}" for clock in clocks[:3]]})) == expected[:3]


RANGES = {
    "3/15/24 6:30 PM": "15 18:30",
    "3/15/24 6:30 PM to 8:00PM": "15 18:30 15 20:00",
    "3/15/24 6:30 to 8:00 PM": "15 18:30 15 20:00",
    "3/15/24 11:30 to 1:00 PM": "15 11:30 15 13:00",
    "3/15/24 11:00 PM - 1:00 AM": "15 23:00 16 01:00",
    "3/15/24 9 PM until midnight": "15 21:00 16 00:00",
    "3/15/24 6:30 PM to 6:20 PM": "15 18:30",
    "3/15/24 to 3/17/24 9:00 PM to 7:00 AM": "15 21:00 17 07:00",
    "Between 15 March 2024 21:00 and 17 March 2024 07:00": "15 21:00 17 07:00",
    "2024-03-15T21:00:00/2024-03-17T07:00:00": "15 21:00 17 07:00",
    "3/15/24 to 3/17/24 various times": "15 00:00 17 23:59",
    "3/15/24 time unknown": "15 00:00 15 23:59",
}


def test_an_interval_in_one_cell_is_kept():
    table = read({"occurred": list(RANGES)})
    assert spans(table) == list(RANGES.values())
    assert spans(read_quietly(table)) == list(RANGES.values())
    dashed = [f"2024-03-15 08:00-{hour}:00" for hour in (10, 11, 12)]
    assert spans(read({"occurred": dashed}))[0] == "15 08:00 15 10:00"


LAST = TIMES + pd.Timedelta(hours=5)
LAST_DAYS, LAST_CLOCKS = LAST.dt.strftime("%Y-%m-%d"), LAST.dt.strftime("%H:%M")
INTERVALS = [
    {"Date1 of Occurrence": DAYS, "Time1 of Occurrence": CLOCKS}
    | {"Date2 of Occurrence": LAST_DAYS, "Time2 of Occurrence": LAST_CLOCKS},
    {"TO_DT": LAST_DAYS, "TO_TM": LAST_CLOCKS, "FR_DT": DAYS, "FR_TM": CLOCKS},
    {"FIRST_OCCURRENCE_DATE": TIMES, "LAST_OCCURRENCE_DATE": LAST},
    {"Date": DAYS, "Start time": CLOCKS, "End time": LAST_CLOCKS},
    {"Date": DAYS, "Time": CLOCKS + "-" + LAST_CLOCKS},
    {"occurredfrom": zulu(in_utc(TIMES)), "occurredto": zulu(in_utc(LAST))},
]


@pytest.mark.parametrize("columns", INTERVALS)
def test_an_interval_in_columns_is_kept(columns):
    table = read(columns)
    assert (list(table["time"]), list(table["time_end"])) == (list(TIMES), list(LAST))


def test_a_placeholder_for_an_end_is_no_end():
    ends = {"To date": ["1900-01-01", "9999-12-31", "", "", "2024-03-14"]}
    ends["To time"] = ["00:00", "23:59", "00:00", "20:00", "20:00"]
    table = read({"From": "2024-03-15 18:30"} | ends)
    assert spans(table) == ["15 18:30"] * 3 + ["15 18:30 15 20:00", "15 18:30"]


def test_the_dates_beside_the_start_share_its_order_of_day_and_month():
    table = read({"From": "03/12/2024 18:30", "To": ["03/13/2024 08:00"]})
    assert table["time"][0].month == 3
    assert "time_end" not in read({"From": "2024-03-02 18:30", "To": ["03/04/2024 08:00"]})


def test_other_ends_are_no_interval_unless_they_are_named():
    assert "time_end" not in read({"Week start": DAYS, "Week end": LAST_DAYS})
    assert "time_end" not in read({"Occurred": TIMES, "Detention end": LAST})
    named = read({"Left": TIMES, "Found": LAST}, time_column="Left .. Found")
    assert list(named["time_end"]) == list(LAST)


def test_the_real_narratives_keep_their_ranges(data):
    table = read_quietly(data / "crime" / "uchicago_police_narratives.csv.gz", keep_columns=False)
    assert "invalid_date" not in account(table)["dropped"]
    assert table["time_end"].notna().sum() > 6000
