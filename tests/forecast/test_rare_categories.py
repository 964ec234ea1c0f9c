"""A category of a few rows may be a row's own words, so shareable output never names it."""

import json

import numpy as np
import pandas as pd
import pytest
import town

import crimetopics as ct

pytestmark = pytest.mark.filterwarnings("ignore::crimetopics.CrimetopicsWarning")


def test_a_rare_category_without_places_is_not_named(tmp_path):
    names = ["Fraud"] * 12 + ["Stalking by SECRET"]
    nowhere = town.table(["2022-03-01"] * 13, [(0, 0)] * 13, names)
    rows = pd.concat([town.incidents(daily=1.0), nowhere.assign(longitude=np.nan, latitude=np.nan)])
    rows.to_csv(path := tmp_path / "rows.csv", index=False)
    full = town.fit(ct.read_incidents(path), None, model="counts", cells="grid").predict()
    assert full.summary["unlocated_categories"] == {"Fraud": 12, "Stalking by SECRET": 1}
    summary = full.shareable().summary
    assert summary["unlocated_categories"] == {"Fraud": 10, "(rare categories)": None}
    assert "SECRET" not in json.dumps(summary)
