"""Made-up rows under the kinds of heading that city portals use."""

import pandas as pd
import pytest
from incident_files import account, assert_says, refusal, write

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning

# Each is 18:30 on 15 March 2024 at longitude -3.5, latitude 40.25, in the category Right.
EXPORTS = [
    "CMPLNT_NUM=1|CMPLNT_TO_DT=03/16/2024|CMPLNT_TO_TM=01:00:00|CMPLNT_FR_DT=03/15/2024|"
    "CMPLNT_FR_TM=18:30:00|RPT_DT=03/17/2024|PD_DESC=Wrong|OFNS_DESC=Right|LAW_CAT_CD=Wrong|"
    "X_COORD_CD=1000000|Y_COORD_CD=200000|Latitude=40.25|Longitude=-3.5|Lat_Lon=(40.25, -3.5)",
    "DR_NO=240100001|Date Rptd=03/17/2024 12:00:00 AM|DATE OCC=03/15/2024 12:00:00 AM|"
    "TIME OCC=1830|AREA NAME=Wrong|Crm Cd=624|Crm Cd Desc=Right|Premis Desc=Wrong|LAT=40.25|"
    "LON=-3.5",
    "Report Datetime=2024/03/17 09:10:00 AM|Incident Date=2024/03/15|Incident Time=18:30|"
    "Incident Datetime=2024/03/15 06:30:00 PM|Incident Year=2024|Incident Day of Week=Friday|"
    "Report Type Description=Wrong|Incident Subcategory=Wrong|Incident Description=Wrong|"
    "Incident Category=Right|Point=POINT (-3.5 40.25)",
    "x=-389618.2|y=4902340.5|REPORT_DATE=2024/03/17 04:00:00+00|OCC_DATE=2024/03/14 23:00:00+00|"
    "REPORT_HOUR=9|OCC_YEAR=2024|OCC_MONTH=March|OCC_DAY=15|OCC_DOY=75|OCC_HOUR=18|OCC_MINUTE=30|"
    "LOCATION_TYPE=Wrong|OFFENCE=Wrong|MCI_CATEGORY=Right|LONG_WGS84=-3.5|LAT_WGS84=40.25",
    "TYPE=Right|YEAR=2024|MONTH=3|DAY=15|HOUR=18|MINUTE=30|NEIGHBOURHOOD=Wrong|X=-3.5|Y=40.25",
    "Meldingsdatum=17-03-2024|Pleegdatum=15-03-2024|Pleegtijd=18.30|Soort misdrijf=Right|"
    "Breedtegraad=40,25|Lengtegraad=-3,5",
    "Date de mise à jour=17/03/2024|Date des faits=15 mars 2024|Heure=18h30|Catégorie=Right|"
    "geo_point_2d=40.25, -3.5",
    "ANGELEGT_AM=17.03.2024|TATZEIT_ENDE_DATUM=16.03.2024|TATZEIT_ANFANG_DATUM=15.03.2024|"
    "TATZEIT_ANFANG_STUNDE=18|TATZEIT_ANFANG_MINUTE=30|DELIKT=Right|Längengrad=-3,5|"
    "Breitengrad=40,25",
    "fecha_inicio=2024-03-17|hora_inicio=09:00:00|anio_hecho=2024|mes_hecho=Marzo|"
    "fecha_hecho=2024-03-15|hora_hecho=183000|delito=Wrong|categoria_delito=Right|"
    "latitud=40.25|longitud=-3.5",
    "Fecha denuncia=17/03/2024|Fecha delito=15/03/2024 18:30|Tipo=Right|Lon=-3.5|Lat=40.25",
    "Crime month=2024-03|Date=45366.770833|Category=Right|Lon=-3.5|Lat=40.25",
    "Case=45001|Seen=2024-03-15 18:30|Updated=2024-03-17|Nature=Right|"
    "Address=1 Mill Lane (40.25, -3.5)",
    "Month=2024-03|Day=15|Time=0.7708333333|Offence=Right|Station lat=41|Station lon=-4|"
    "LonLat=(-3.5, 40.25)",
]


def export(folder, cells):
    headings, values = zip(*(cell.split("=") for cell in cells.split("|")), strict=True)
    return write(folder / "a.csv", ";".join(values), header=";".join(headings))


@pytest.mark.parametrize("cells", EXPORTS, ids=lambda cells: cells[:12])
def test_an_export_needs_no_options(tmp_path, cells):
    row = read_incidents(export(tmp_path, cells)).iloc[0, :4].tolist()
    assert row == [pd.Timestamp("2024-03-15 18:30"), -3.5, 40.25, "Right"]


def test_the_choice_is_recorded_and_can_be_overridden(tmp_path):
    path = export(tmp_path, EXPORTS[0])
    assert account(read_incidents(path))["columns"] == {
        "time": "CMPLNT_FR_DT + CMPLNT_FR_TM",
        "time_end": "CMPLNT_TO_DT + CMPLNT_TO_TM",
        "x": "Longitude",
        "y": "Latitude",
        "category": "OFNS_DESC",
        "id": "CMPLNT_NUM",
    }
    table = read_incidents(path, time_column="RPT_DT + CMPLNT_TO_TM", x_column="Lat_Lon")
    assert table.iloc[0, :3].tolist() == [pd.Timestamp("2024-03-17 01:00"), -3.5, 40.25]
    write(tmp_path / "b.csv", "2024-04,1,51,a")
    assert account(read_incidents(tmp_path))["columns"]["category"] == "OFNS_DESC / Crime type"


def test_short_clocks_are_minutes_past_midnight_and_unknown_ones_keep_their_day(tmp_path):
    rows = [f"2024-03-15,{clock},1,51" for clock in ("2130", "15", "905", "", "9999")]
    table = read_incidents(write(tmp_path / "a.csv", *rows, header="Date,Time,Lon,Lat"))
    assert list(table["time"].dt.strftime("%d %H%M")) == [
        f"15 {clock}" for clock in ("2130", "0015", "0905", "0000", "0000")
    ]


@pytest.mark.parametrize(
    ("cells", "option"),
    [
        ("Seen=2024-03-15 10:15|Found=2024-03-16|Lon=1|Lat=51", "--time-column"),
        ("Date=2024-03-15|Home lon=1|Home lat=51|Found lon=2|Found lat=52", "--x-column"),
        ("Date=2024-03-15|Lon=1|Lat=51|Offence type=Theft|Call type=Alarm", "--category-column"),
    ],
)
def test_equal_readings_are_refused_even_in_a_folder(tmp_path, cells, option):
    export(tmp_path, cells)
    write(tmp_path / "b.csv", "2024-04,1,51,a")
    assert_says(refusal(read_incidents, tmp_path), "a.csv could have", option)


def test_a_table_of_other_dated_places_is_not_added_to_incidents(tmp_path):
    write(tmp_path / "crime.csv", "2024-04,1,51,a")
    write(tmp_path / "stations.csv", "2001-05-06,1,51", header="Built,Lon,Lat")
    with pytest.warns(CrimetopicsWarning, match='skipped.*stations.csv has only "Built"'):
        assert len(read_incidents(tmp_path)) == 1
