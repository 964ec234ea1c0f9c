import pandas as pd
import pytest
from incident_files import HEADER, ROW, account, assert_says, lines, refusal, write

from crimetopics import read_incidents
from crimetopics.errors import CrimetopicsWarning

TEXT = lines(f"{HEADER},Place", "2024-03,-0.12,51.51,Café theft,Mill Lane")
# The Ordnance Survey's worked example of a grid reference, and its place in WGS 84.
CAISTER = pytest.approx([1.7160, 52.6580], abs=1e-4)


def place(table):
    return table.loc[0, ["longitude", "latitude"]].tolist()


@pytest.mark.parametrize(
    "contents",
    [
        *(TEXT.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        *(TEXT.replace("\n", ending).encode() for ending in ("\r\n", "\r", ",\n", "\n\n")),
        *(TEXT.replace(",", delimiter).encode() for delimiter in (";", "\t", "|", " , ")),
        TEXT.replace(",", ";").replace(".", ",").encode(),
        TEXT.replace("Lane", "Lane,").encode(),
        TEXT.replace("-0.12", "−0.12").encode(),
        TEXT.replace("-0.12", "\uff0d\uff10\uff0e\uff11\uff12").encode(),
        TEXT.replace("Crime type", "CRIME_TYPE").encode(),
        TEXT.replace(",Mill Lane", "").encode(),
        TEXT.replace("Mill Lane", '"Mill, ""Old""\nLane"').encode(),
        f"Crime by month\n\n{TEXT},,,,\n,,\n".encode(),
        TEXT.rstrip().encode(),
    ],
)
def test_ways_of_saving_a_file_agree(tmp_path, contents):
    (tmp_path / "a.csv").write_bytes(contents)
    table = read_incidents(tmp_path / "a.csv")
    assert table.iloc[0, :4].tolist() == [pd.Timestamp("2024-03"), -0.12, 51.51, "Café theft"]
    assert account(table)["rows"] == 1


def test_a_few_symbols_do_not_change_the_encoding(tmp_path):
    rows = [f"2024-03,−0.1{n},51.5,Theft from the person,On or near Old Square" for n in range(9)]
    (tmp_path / "a.csv").write_text(lines(f"{HEADER},Place", *rows), "utf-8")
    assert place(read_incidents(tmp_path / "a.csv")) == [-0.1, 51.5]


def test_other_columns_are_kept_as_text_under_distinct_names(tmp_path):
    path = write(tmp_path / "a.csv", f"{ROW},007,x,y,z", header=f"{HEADER},Beat,Beat,,category")
    others = read_incidents(path).iloc[0, 4:].to_dict()
    assert others == {"Beat": "007", "Beat_": "x", "column_7": "y", "category_": "z"}
    assert read_incidents(path, keep_columns=False).shape == (1, 4)


def test_a_stray_comma_does_not_shift_a_row_into_the_wrong_columns(tmp_path):
    header = "Month,Longitude,Latitude,Location,Crime type,Context"
    rows = [f"2024-03,-0.1,51.5,{name},Burglary," for name in ("Quay", "Mill", "Inn, The")]
    with pytest.warns(CrimetopicsWarning, match="1 malformed row"):
        table = read_incidents(write(tmp_path / "a.csv", *rows, header=header))
    assert list(table["category"]) == ["Burglary"] * 2


@pytest.mark.parametrize(
    "header", ["Date,lon,lat,Category", "occ_date,X,Y,Primary Type", "time,Lng,Lat,offence"]
)
def test_ordinary_headings_need_no_options(tmp_path, header):
    table = read_incidents(write(tmp_path / "a.csv", ROW, header=header))
    assert (place(table), table["category"][0]) == ([-0.12, 51.51], "Burglary")


def test_a_date_is_preferred_to_a_month_number(tmp_path):
    path = write(tmp_path / "a.csv", "3,2024-03-15,-0.1,51.5", header="Month,Date,Lon,Lat")
    assert read_incidents(path)["time"][0] == pd.Timestamp("2024-03-15")


def test_named_columns_override_the_usual_ones(tmp_path):
    path = write(tmp_path / "a.csv", f"{ROW},2023-01-09,2,48,Vol", header=f"{HEADER},Día,E,N,种类")
    names = {"time_column": "día", "x_column": "E", "y_column": "N", "category_column": "种类"}
    row = read_incidents(path, **names).iloc[0]
    assert row.iloc[:4].tolist() == [pd.Timestamp("2023-01-09"), 2, 48, "Vol"]
    assert row["Crime type"] == "Burglary"


def test_categories_are_trimmed_and_blanks_named(tmp_path):
    path = write(tmp_path / "a.csv", "2024-03,1,51, Theft ", "2024-03,1,51,")
    assert list(read_incidents(path)["category"]) == ["Theft", "(blank)"]


def test_a_category_takes_its_commonest_spelling(tmp_path):
    names = ["Café theft", "CAFÉ  THEFT", "Cafe\u0301 theft.", "Café theft\0", "Cafe theft"]
    table = read_incidents(write(tmp_path / "a.csv", *(f"2024-03,1,51,{name}" for name in names)))
    assert list(table["category"]) == ["Café theft"] * 4 + ["Cafe theft"]


def test_among_several_files_the_crs_is_for_those_on_a_grid(tmp_path):
    write(tmp_path / "a.csv", "2012-03,651410,313177,Burglary", header="Month,X,Y,Crime type")
    write(tmp_path / "b.csv", ROW)
    table = read_incidents(tmp_path, crs=27700)
    assert (place(table), table["longitude"][1]) == (CAISTER, -0.12)


@pytest.mark.parametrize(
    "values",
    [
        "651409.903;313177.270",
        "651409,903;313177,270",
        "651,410;313,177",
        "651 410;313 177",
        "651.410;313.177",
        "651.409,9;313.177,3",
    ],
)
def test_grid_coordinates_are_converted(tmp_path, values):
    rows = [f"2024-03;{pair}" for pair in (values, "0;0", ";")]
    path = write(tmp_path / "a.csv", *rows, header="Month;Easting;Northing")
    table = read_incidents(path, crs="EPSG:27700")
    assert place(table) == CAISTER
    assert account(table)["dropped"] == {"no_location": 2}


def test_the_crs_chooses_between_two_pairs_of_coordinates(tmp_path):
    path = write(tmp_path / "a.csv", f"{ROW},651410,313177", header=f"{HEADER},X,Y")
    assert place(read_incidents(path)) == [-0.12, 51.51]
    assert place(read_incidents(path, crs="EPSG:4326")) == [-0.12, 51.51]
    assert place(read_incidents(path, crs=27700)) == CAISTER


def test_a_grid_that_crosses_the_antimeridian_is_accepted(tmp_path):
    path = write(tmp_path / "a.csv", "2024-03,2000000,4000000", header="Month,X,Y")
    assert place(read_incidents(path, crs="EPSG:3460")) == pytest.approx([178.75, -17], abs=0.01)


def test_one_file_on_a_grid_among_others_is_not_dropped_quietly(tmp_path):
    write(tmp_path / "new.csv", ROW, ROW)
    write(tmp_path / "old.csv", "2012-03,651410,313177,Burglary")
    assert_says(refusal(read_incidents, tmp_path), "old.csv", "--crs")


@pytest.mark.parametrize(
    ("text", "options", "phrases"),
    [
        ("Month,Type\n2024-03,a", {}, ["no coordinates", "It has: Month, Type", "--x-column"]),
        ("When,Lon,Lat\nSpring,1,51", {}, ["no date column", "When", "--time-column"]),
        ("Month,Easting,Lat\n2024-03,1,51", {}, ["no coordinates"]),
        (TEXT, {"category_column": "Kind"}, ['no column "Kind"', "Place", "--category-column"]),
        (TEXT, {"x_column": "Place", "y_column": "Place"}, ["--x-column and --y-column both"]),
        (f"{HEADER},month\n{ROW},2023-01", {}, ['two "Month" columns', "Remove"]),
        (
            "Crime ID,Month,Falls within,Longitude,Latitude\na,2024-03,Town,1,51",
            {},
            ["lacks the column Crime type", "--category-column"],
        ),
        (lines(HEADER, ROW, '2024-03,1,51,"Theft', ROW), {}, ["line 3", "never closed", "Mend"]),
        (lines(HEADER, "2024-03;1;51;Theft"), {}, ["as many fields", "Export it again"]),
        (lines(HEADER, "2024-03,,,a", "2024-03,0,0,a"), {}, ["no coordinates", "with locations"]),
        (
            lines(HEADER, "2024-03,,,a", *["2024-03,Mill,Lane,a"] * 2),
            {},
            ['"Mill"', "not numbers", "--x-column"],
        ),
        (lines(HEADER, "2024-03,Mill,Lane,a"), {}, ["no coordinates in degrees", "--crs"]),
        (lines(HEADER, "2024-03,651410,313177,a"), {}, ['"651410"', "not degrees", "--crs"]),
        (lines(HEADER, "2024-03,45.5,-122.7,a"), {}, ["swapped", "--x-column"]),
        (lines(HEADER, "2024-03,41.8,-87.6,a"), {}, ["swapped", "--y-column"]),
        (lines(HEADER, '2024-03,1,51,"Theft', ROW, f'{ROW}"'), {}, ["line 2", "never closed"]),
        (TEXT, {"crs": 27700}, ["too small", "leave --crs out"]),
        (lines(HEADER, "2024-03,7600000,680000,a"), {"crs": 27700}, ["far outside", "Check --crs"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_unusable_layouts_are_explained(tmp_path, text, options, phrases):
    (tmp_path / "a.csv").write_text(text, "utf-8")
    assert_says(refusal(read_incidents, tmp_path / "a.csv", **options), "a.csv", *phrases)


@pytest.mark.parametrize("crs", ["EPSG:999999", "metres", "EPSG:5701"])
def test_an_unknown_crs_is_refused_before_reading(crs):
    assert_says(refusal(read_incidents, "absent.csv", crs=crs), f'--crs is "{crs}"', "EPSG code")
