"""What users see stays as `interface.json` has pinned it. More may be added."""

import json
from pathlib import Path

import interface
import pytest

PINNED = json.loads(Path(__file__).with_name("interface.json").read_text())
# Another processor rounds differently, and a chain then takes another path.
SAMPLED = ("blend", "update", "topics", "review", "export", "text", "inference", "evaluation")
SAMPLED += ("patterns",)
STEADY = ("rows", "expected", "area_m2", "cell_id", "harm", "document")


@pytest.fixture(scope="module")
def seen(tmp_path_factory):
    return interface.observe(tmp_path_factory.mktemp("interface"))


def test_no_flag_parameter_file_column_or_key_is_lost(seen):
    lost = {
        where: sorted(set(names) - set(seen["names"].get(where, ())))
        for where, names in PINNED["names"].items()
    }
    assert {where: names for where, names in lost.items() if names} == {}


@pytest.mark.parametrize("table", [n for n in PINNED["numbers"] if not n.startswith(SAMPLED)])
def test_a_seeded_baseline_gives_the_pinned_numbers(seen, table):
    pinned = PINNED["numbers"][table]
    assert {name: seen["numbers"][table][name] for name in pinned} == pytest.approx(pinned, 1e-3)


@pytest.mark.parametrize("run", ["blend", "update", "topics"])
def test_a_sampled_forecast_gives_the_pinned_numbers_within_its_noise(seen, run):
    ours, pinned = (one["numbers"][f"{run}/forecast.gpkg:cells"] for one in (seen, PINNED))
    for name in pinned.keys() & STEADY:
        assert ours[name] == pytest.approx(pinned[name], rel=1e-3)
    assert ours["incident_probability"] == pytest.approx(pinned["incident_probability"], rel=0.05)
