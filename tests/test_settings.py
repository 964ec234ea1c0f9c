import inspect
import json
from pkgutil import resolve_name
from typing import Annotated

import numpy as np
import options_page
import pytest

import crimetopics as ct
from crimetopics.options import Option, Part, whole, with_keywords
from crimetopics.runs.commands import COMMANDS, JOBS, Command
from crimetopics.runs.job import RunConfig, flag_value
from crimetopics.settings.forecast import HotspotSettings, ModelSettings


class Trial(HotspotSettings):
    least_count: Annotated[int, Option("N", "Flag no cell with fewer.", check=whole(0))] = 2


def test_the_manuals_page_of_options_is_current():
    assert options_page.PAGE.read_text("utf-8") == options_page.render(), options_page.__doc__


def test_one_field_gives_a_keyword_a_flag_a_key_of_toml_and_a_record(monkeypatch):
    @with_keywords("top")
    def choose(*, settings: Trial):
        return settings

    assert inspect.signature(choose).parameters["least_count"].default == 2
    assert "least_count: Flag no cell with fewer." in choose.__doc__
    with pytest.raises(ct.InputError, match=r"least-count is -1\. Give a whole number"):
        choose(least_count=-1)
    with pytest.raises(TypeError, match=r"choose\(\) got an unexpected keyword argument 'least'"):
        choose(least=1)

    monkeypatch.setitem(COMMANDS, "trial", command := Command((Part(Trial),), ""))
    with pytest.raises(ct.InputError, match="without quotes"):
        flag_value(command.options["least-count"], "5")
    job, chosen = RunConfig("trial", [], {"top": 3, "least-count": 5}), choose(3, least_count=5)
    assert job.group(Trial) == chosen == Trial.from_keywords(chosen.to_stored())
    assert chosen.to_summary()["least_count"] == job.described()["settings"]["least-count"] == 5


def test_numpys_numbers_are_kept_as_pythons_and_a_fresh_seed_is_drawn_once():
    given = {"topics": np.int64(3), "lam": np.float32(0.5), "random_state": None}
    settings = ModelSettings.from_keywords(given)
    assert json.loads(json.dumps(settings.to_summary()))["lambda"] == 0.5
    assert settings.changed(chains=2).seed == settings.seed
    assert ModelSettings.from_keywords(given).seed != settings.seed


@pytest.mark.parametrize("kind", COMMANDS)
def test_a_commands_entry_names_code_that_exists_and_no_flag_twice(kind):
    command = COMMANDS[kind]
    for path in command.function, command.files, kind in JOBS and JOBS[kind].check:
        assert not path or resolve_name(path)
    flags = [one.flag for part in command.settings for one in part.options() if one.is_flag]
    assert flags == list(command.options)


@pytest.mark.parametrize("size", ["0.1 - 0.3", 0.25, 0.0002])
def test_checked_settings_pass_their_own_checks_again(size):
    settings = HotspotSettings(top=2, patrol_size=size)
    assert HotspotSettings.from_keywords(settings.keywords()) == settings
