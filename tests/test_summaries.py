"""The types of summaries, and the codes of warnings."""

import json
import re
from pathlib import Path
from typing import get_args, get_type_hints, is_typeddict

import pytest
import town

import crimetopics as ct
from crimetopics.summaries.alerts import AlertsSummary
from crimetopics.summaries.evaluation import BacktestSummary, ReviewSummary
from crimetopics.summaries.forecast import ExportSummary, ForecastSummary
from crimetopics.summaries.impact import ImpactSummary
from crimetopics.summaries.shared import InspectionSummary
from crimetopics.summaries.text import TextEvaluationSummary, TextSummary
from crimetopics.summaries.topics import TopicsSummary
from crimetopics.warning_codes import Code

PINNED = json.loads(Path(__file__).with_name("interface.json").read_text("utf-8"))["names"]
TYPES = {
    "inspect --json": InspectionSummary,
    "export/export.json": ExportSummary,
    "backtest/summary.json": BacktestSummary,
    "review/summary.json": ReviewSummary,
    "patterns/summary.json": TopicsSummary,
    "alerts/summary.json": AlertsSummary,
    "impact/summary.json": ImpactSummary,
    "evaluation/summary.json": TextEvaluationSummary,
    **{f"{run}/summary.json": TextSummary for run in ("text", "inference")},
    **{
        f"{run}/summary.json": ForecastSummary
        for run in ("blend", "update", "topics", "shareable", "streets")
    },
}
# A setting needs a key in the types only if code reads it back. Each diagnosed quantity is a key.
OPEN = re.compile(r"\.settings\.|\.diagnostics\.\w+\.")


def declares(hint, keys):
    if not is_typeddict(hint):
        inner = [one for one in get_args(hint) if is_typeddict(one) or get_args(one)]
        return not inner or any(declares(one, keys) for one in inner)
    hints = get_type_hints(hint)
    return not keys or (keys[0] in hints and declares(hints[keys[0]], keys[1:]))


@pytest.mark.parametrize("name", TYPES)
def test_every_key_that_users_see_is_declared(name):
    paths = [path for path in PINNED[name] if not OPEN.match(path)]
    assert [path for path in paths if not declares(TYPES[name], path.split(".")[1:])] == []


def test_every_code_is_used():
    package = Path(ct.__file__).parent
    source = "".join(path.read_text("utf-8") for path in package.rglob("*.py"))
    assert set(re.findall(r"\bCode\.([A-Z_]+)", source)) == set(Code.__members__)


def test_a_warning_has_its_code_in_python_and_in_the_summary():
    with pytest.warns(ct.CrimetopicsWarning) as caught:
        summary = town.forecast(town.incidents(daily=0.05), model="counts").summary
    said = [(one.message.code, str(one.message)) for one in caught]
    assert said == [*zip(summary["warning_codes"], summary["warnings"], strict=True)]
    assert "few_incidents" in summary["warning_codes"]
    assert {type(text) for text in summary["warnings"]} == {str}
