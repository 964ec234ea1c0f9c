import re
from dataclasses import replace
from types import SimpleNamespace

import netCDF4
import numpy as np
import pandas as pd
import pytest
import town
from counted import alternating, counts_of, pipeline_of

import crimetopics as ct
from crimetopics.models.topic import fitting
from crimetopics.models.topic.posterior import DrawRecorder
from crimetopics.models.topic.topic_count import choose_topics
from crimetopics.report.forecast_files import write_draws
from crimetopics.sampling.core.chains import run_chains
from crimetopics.sampling.core.stopping import Stopping, diagnose
from crimetopics.threads import running

TWO_MAPS = town.RISK, town.RISK[::-1]


@pytest.fixture(scope="module")
def steady():
    """Its other category lies elsewhere. One that explains everything leaves δ vague and slow."""
    others = town.incidents(risk=town.RISK[::-1]).query("category == 'Theft'")
    own = town.incidents().query("category == 'Burglary'")
    return counts_of(pd.concat([own, others.assign(category="Theft / fraud")]))


@pytest.fixture(scope="module")
def shifting():
    return counts_of(alternating(TWO_MAPS, 6))


@pytest.fixture(scope="module")
def posterior(steady):
    with running(threads=1):
        return fitting_of().fit(steady)


def fitting_of(**settings):
    return pipeline_of(**settings).model.model.fitting


def on_a_budget(sweeps, **settings):
    sampling = fitting_of(**settings)
    return replace(sampling, stopping=replace(sampling.stopping, budget=sweeps))


class Clock:
    """A chain in which every quantity is the number of the sweep."""

    model = SimpleNamespace(topics=1, cells=1)
    smoothness = steadiness = 0

    def sweep(self, workers):
        self.smoothness = self.steadiness = self.smoothness + 1
        self.walk = self.effects = np.full((1, 1), self.smoothness)

    def maps(self):
        return self.walk.astype(np.float32)

    def proportions(self):
        return np.ones((1, 1))


@pytest.mark.parametrize("draws", [50, 200])
@pytest.mark.parametrize(
    "rule", [Stopping(None, None, 1), Stopping(None, None, 1, warm=True), Stopping(33, None, 1)]
)
def test_each_look_keeps_the_sweeps_after_its_burn_in_and_no_others(rule, draws):
    chains, looks, done = [Clock()], rule.looks(), 0
    kept = DrawRecorder(chains, looks, np.ones(1), np.ones(1, bool), draws)
    for look in looks:
        kept.extend(look, done)
        run_chains(chains, look, kept.observe, 1, lambda _: None, done)
        done, middle = look.length, look.burn_in + look.samples / 2
        assert (kept.traces() == look.observed).all()
        assert kept.mean("latest").item() == pytest.approx(middle, abs=look.observed.step)
        assert len(set(kept.maps.flat) & set(look.observed)) == kept.maps.size
        assert kept.maps.mean() == pytest.approx(middle, abs=0.15 * look.samples)


def test_the_default_runs_until_it_has_converged_whatever_the_threads(steady, posterior):
    about = posterior.describe()
    assert (about["converged"], about["stopped_by"]) == (True, "diagnostics")
    assert about["burn_in"] + about["samples"] < about["budget"]
    assert posterior.caution() is None
    with running(threads=3):
        threaded = fitting_of().fit(steady)
    assert threaded.describe() == about
    assert np.array_equal(threaded.latest, posterior.latest)


def test_a_spent_budget_is_told_with_a_remedy_that_works(steady):
    spent = on_a_budget(200, chains=1).fit(steady)
    assert (spent.converged, spent.run.stopped_by) == (False, "budget")
    told = re.search(r"budget of 200 .* --burn-in (\d+) --samples (\d+)", spent.caution())
    longer = fitting_of(chains=1, burn_in=int(told[1]), samples=int(told[2]))
    assert longer.fit(steady).converged


@pytest.mark.parametrize(
    ("risks", "months", "alone", "blended"),
    [
        ([town.RISK], 36, 1, 1),
        (TWO_MAPS, 6, 2, 2),
        ([*TWO_MAPS, np.roll(town.RISK, 100)], 6, 3, 3),
        (TWO_MAPS, 18, 2, 1),
    ],
    ids=["steady", "two maps in turn", "three", "one move, which decayed counts follow"],
)
def test_the_data_choose_as_many_topics_as_help(risks, months, alone, blended):
    history = counts_of(alternating(risks, months))
    assert [choose_topics(history, 5, blend) for blend in (False, True)] == [alone, blended]
    assert choose_topics(history, 1, False) == 1


def test_chosen_topics_find_the_shifting_maps(shifting):
    posterior = fitting_of(model="topics", burn_in=200, samples=200, chains=2).fit(shifting)
    about, cell = posterior.describe(), shifting.cells.locate(town.ADDRESSES + town.CORNER)
    assert (about["topics"], about["topics_chosen_by"]) == (2, "data")
    assert (
        ct.l1_distance(posterior.latest, np.bincount(cell, TWO_MAPS[1], len(shifting.cells))) < 0.35
    )
    assert fitting_of(model="paper").topics == 5


def test_chosen_topics_give_way_to_fewer_if_their_chains_disagree(shifting, monkeypatch):
    def split(trace):
        return replace(diagnose(trace), rhat=1.5)

    monkeypatch.setattr(fitting, "diagnose", split)
    found = [on_a_budget(200, topics=k, chains=1).fit(shifting) for k in (None, 2)]
    assert [one.describe()["topics"] for one in found] == [1, 2]


def test_the_file_of_draws_holds_what_was_diagnosed(posterior, tmp_path):
    write_draws(posterior.traces(), tmp_path / "draws.nc")
    with netCDF4.Dataset(tmp_path / "draws.nc") as file:
        file.set_auto_mask(False)
        group = file["posterior"]
        assert set(group.variables) - {"chain", "draw"} == {
            *("smoothness", "hotspot_share", "effect_cell_area", "effect_category_Theft_fraud")
        }
        assert group["smoothness"].dimensions == ("chain", "draw")
        assert diagnose(group["smoothness"][:]) == posterior.diagnostics["smoothness"]


@pytest.mark.filterwarnings("ignore")
def test_arviz_reads_the_draws_and_agrees(posterior, tmp_path):
    arviz = pytest.importorskip("arviz")
    write_draws(posterior.traces(), tmp_path / "draws.nc")
    rhat = arviz.rhat(arviz.from_netcdf(tmp_path / "draws.nc"))["smoothness"]
    assert float(rhat) == pytest.approx(posterior.diagnostics["smoothness"].rhat)
