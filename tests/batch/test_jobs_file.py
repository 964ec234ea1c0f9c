import re

import pytest

import crimetopics as ct
from crimetopics.batch.jobs_file import folder_name, read_jobs


def jobs(folder, text, encoding="utf-8"):
    (path := folder / "jobs.toml").write_bytes(text.encode(encoding))
    named = {}
    for entry in read_jobs(path):
        entry.fanned_out(entry.pools, named)
    return {name: entry.job for name, entry in named.items()}


def test_a_few_lines_give_every_area_and_category(files):
    found = jobs(
        files,
        """
        [defaults]
        each-area = "*th.geojson"
        input = "{area}*.csv"
        boundary = "{area}.geojson"
        each-category = ["Burglary", ["Theft", "Robbery"]]
        test-periods = 6
        [[job]]
        previous = "last/{job}"
        [[job]]
        kind = "backtest"
        category = "Theft"
        """,
    )
    assert list(found) == [
        *("north-burglary", "north-theft-robbery", "south-burglary", "south-theft-robbery"),
        *("north-theft-backtest", "south-theft-backtest"),
    ]
    assert found["south-theft-robbery"].settings == {
        "boundary": str(files / "south.geojson"),
        "category": ["Theft", "Robbery"],
        "previous": str(files / "last" / "south-theft-robbery"),
    }
    assert found["north-theft-backtest"].settings["test-periods"] == 6
    read = ct.read_incidents(found["south-burglary"].inputs).attrs["crimetopics"]["files"]
    assert [file["name"] for file in read] == [str(files / "south.csv")]


def test_values_take_the_command_lines_form(files):
    (job,) = jobs(
        files,
        """
        [[job]]
        input = "north.csv"
        since = 2021
        until = 2022-11-30
        category = 459
        days = ["fri", "sat"]
        exclude_point = [-3.0, 53.2]
        covariate = "homes.gpkg:risk"
        no-built-in-covariates = true
        lambda = 0
        top = 2
        patrol-size = [0.1, 0.2]
        cells = "hex"
        """,
    ).values()
    assert job.settings == {
        **{"since": "2021", "until": "2022-11-30", "category": ["459"], "days": "fri,sat"},
        **{"exclude-point": ["-3.0,53.2"], "covariate": [f"{files / 'homes.gpkg'}:risk"]},
        **{"built-in-covariates": False, "lambda": 0.0, "top": 2, "patrol-size": "0.1-0.2"},
        "cells": "hex",
    }


def test_a_job_overrides_or_unsets_what_is_shared(files):
    shared = 'input = "north.csv"\ncells = "grid"\ncell-size = 300\ntop = 2\nsince = 2022'
    own = 'cells = "mesh"\ncoverage = 0.05\nsince = false'
    found = jobs(files, f"[defaults]\n{shared}\n[[job]]\n{own}\n[[job]]")
    assert found["north"].settings == {"cells": "mesh", "coverage": 0.05}
    assert found["north-2"].settings == {
        "cells": "grid",
        "cell-size": 300,
        "top": 2,
        "since": "2022",
    }


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it(files, encoding):
    text = '[[job]]\r\nname = "Ynys Môn"\r\ninput = "north.csv"\r\n'
    assert list(jobs(files, text, encoding)) == ["ynys-môn"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('catagory = "Theft"', 'job 2: there is no setting "catagory". Did you mean "category"?'),
        ('kind = "backtst"', 'Did you mean "backtest"?'),
        ('model = "cuonts"', "Choose from blend"),
        ("test-periods = 3", 'a forecast has no setting "test-periods"'),
        ('kind = "backtest"\nhorizon = 5', "multiple of the horizon"),
        ("threads = 4", "--workers"),
        ('top = "3"', "Give a whole number, without quotes"),
        ("top = true", "Give a whole number"),
        ("coverage = 5", "0.01 is 1%"),
        ("horizon = 0", "horizon is 0"),
        ('since = "March"', "not a year, month or day"),
        ('time-zone = "Mars"', "Mars"),
        ('boundary = "absent.kml"', "absent.kml, which does not exist"),
        ('boundary = "forces\\north.kml"', "'single quotes'"),
        ('boundary = "C:\\Users\\a.kml"', "line 6"),
        ('boundary = "{area}.geojson"', "each-area and {area} go together"),
        ('each-area = ["north", "west"]\nboundary = "{area}.geojson"', "job 2, area west"),
        ('each-area = "forces/*"', "matches no file"),
        ("each-category = []", "is empty"),
        ('each-category = ["*", "Theft"]', '"*" alone'),
        ('each-category = "*"\ncategory = "Theft"', "Keep one"),
        ("burn-in = 5\nburn_in = 6", "set twice"),
        ("input = false", "there is no input"),
        ("[[jobs]]", 'Did you mean "job"?'),
    ],
)
def test_a_mistake_is_refused_with_its_place(files, line, message):
    with pytest.raises(ct.InputError, match=re.escape(message)) as refusal:
        jobs(files, f'[defaults]\ninput = "north.csv"\n[[job]]\n[[job]]\n\n{line}')
    assert "jobs.toml" in str(refusal.value)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("../../Theft > £500", "theft-500"),
        ("KENT", "kent-3"),
        ("Nul", "nul-job"),
        ("*", "job"),
        ("batch.csv", "batch-csv"),
        ("é" * 300, "é" * 40),
    ],
)
def test_a_name_becomes_a_safe_folder_of_its_own(words, name):
    assert folder_name(words, ["kent", "kent-2"]) == name
