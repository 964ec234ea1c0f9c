"""Categories and streets under headings that say little, and what else a folder may hold."""

import numpy as np
import pandas as pd
import pytest
from incident_files import account, assert_says, made_up, read_quietly, refusal, zipped

from crimetopics import read_incidents
from crimetopics.incidents.events import name_columns
from crimetopics.incidents.provenance import Provenance

ROWS = made_up(60).rename(columns={"time": "date"})
PLAIN = ROWS.drop(columns="category")
OFFENCES = ["Burglary", "Theft from vehicle", "Robbery"]
STREETS = ["300 BLOCK CEDAR RD", "12XX BIRCH AV", "ELM ST / OAK ST"]
PREMISES = ["Street", "Residence", "Drug store"]


def export(**columns):
    return PLAIN.assign(**{name: np.resize(values, len(PLAIN)) for name, values in columns.items()})


@pytest.mark.parametrize(
    "columns",
    [
        {"RUCR": [2120, 1610], "PREMISE": PREMISES, "RUCR_EXT_D": OFFENCES},
        {"DESCR_SUBTIPOLOCAL": ["Via Pública"], "RUBRICA": ["ROUBO", "FURTO"]},
        {"OFFENSES": ["3502 Burglary. / 2701 Other."], "INCIDENTHIERARCHYDESC": OFFENCES},
        {"Offense Type": ["PART1", "PART2"], "Type of Incident": OFFENCES},
        {"Offense": ["SHOPLF", "TFMV", "THEFT"], "Description": OFFENCES},
        {"Story": [f"Theft of {n} bicycles" for n in range(60)], "LEGEND": OFFENCES},
        {"Charge": ["Theft", "", "", ""], "Incident": ["Alarm", "Lost property", "Theft"]},
        {"Notes": ["Shooting heard"], "Weapon": ["Assault rifle"], "Type": ["Gunshot", "Firework"]},
        {"Category Description": ["Theft", "", ""], "Highest Offense Description": OFFENCES},
        {"Category": ["Theft", "NULL"], "Offense": ["Theft", "Parking", "Noise", "Alarm"]},
        {"Offense": OFFENCES, "Offense Category": [*["Property"] * 9, ""]},
        {"crime_type": ["CRIMES AGAINST PROPERTY"], "crime_category": OFFENCES},
        {"Location type": PREMISES, "Offence subgroup": ["Kradzież", "Rozbój"]},
    ],
    ids=lambda columns: list(columns)[-1],
)
def test_the_categories_are_in_the_last_of_these_columns(columns):
    assert account(read_incidents(export(**columns)))["columns"]["category"] == list(columns)[-1]


def test_other_words_are_not_taken_for_categories():
    table = read_incidents(export(Premises=PREMISES, Incident_status=["Open", "Closed"]))
    assert "category" not in account(table)["columns"]


def streets(*tables):
    table = read_incidents(tables, keep_columns=["address"])
    found = name_columns(table, Provenance.from_table(table))
    return set(found.get("street", ()))


@pytest.mark.parametrize(
    "columns",
    [
        {"HUNDRED_BLOCK": STREETS},
        {"Location": PREMISES, "WHERE": STREETS},
        {"ILEADSAddress": [4100, 212], "ILEADSStreet": ["UNION", "MINERVA"]},
        {"Victim address": ["1 Home Road"], "publicaddress": STREETS},
        {"BAIRRO": ["Centro"], "LOGRADOURO": ["RUA UM", "AVENIDA DOIS"]},
    ],
    ids=lambda columns: list(columns)[-1],
)
def test_the_streets_are_in_the_last_of_these_columns(columns):
    assert streets(export(**columns)) == set(list(columns.values())[-1])


def test_a_persons_address_never_names_a_place():
    assert streets(export(Victim_home=STREETS, Suspect_address=STREETS)) == set()


def test_files_may_head_their_streets_differently():
    one, other = export(Block=STREETS[:1])[:30], export(HUNDRED_BLOCK=STREETS[1:])[30:]
    assert streets(one, other) == set(STREETS)


@pytest.mark.parametrize(
    "newest",
    [
        ROWS.rename(columns={"longitude": "GeoA", "latitude": "GeoB"}),
        PLAIN.rename(columns={"longitude": "GeoA", "latitude": "GeoB"}),
        ROWS.rename(columns={"date": "Seen"}),
        PLAIN.rename(columns={"date": "Seen"}),
        ROWS.drop(columns="date"),
        ROWS[["date", "category"]],
    ],
    ids=lambda table: "-".join(table),
)
def test_incidents_under_other_headings_are_refused_by_name(tmp_path, newest):
    files = {"2023.csv": made_up(start="2023-03-01"), "2024.csv": newest}
    path = zipped(tmp_path / "a.zip", {name: t.to_csv(index=False) for name, t in files.items()})
    assert_says(refusal(read_incidents, path), "2024.csv", "move it away")


def test_lookup_tables_and_notes_beside_the_incidents_do_no_harm(tmp_path):
    names = [f"Theft, kind {n}" for n in range(60)]
    opened = pd.date_range("1960-01-05", periods=60, freq="300D")
    tables = {
        "crime": ROWS,
        "codes": pd.DataFrame({"Code": range(60), "Offence": names, "Since": "2001-01-01"}),
        "stations": PLAIN.drop(columns="date").assign(Built=opened, Address=STREETS * 20),
        "schools": PLAIN.drop(columns="date").assign(Type="Primary"),
        "summary": pd.DataFrame({"Month": "2024-03", "Crime type": OFFENCES, "Count": [4, 9, 2]}),
        "weather": pd.DataFrame({"Date": ROWS["date"].dt.date, "Rain": np.arange(60) / 10}),
    }
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    (tmp_path / "README.txt").write_text("Burglary and theft, 2024-03.\nExported 2024-04-02.\n")
    assert len(read_quietly(tmp_path)) == len(ROWS)


@pytest.mark.parametrize("title", ["", "Crimes in March\n"])
def test_a_file_without_its_header_row_is_told_so(tmp_path, title):
    (tmp_path / "a.csv").write_text(title + ROWS.to_csv(index=False, header=False), "utf-8")
    assert_says(refusal(read_incidents, tmp_path / "a.csv"), "a.csv has no header row")
