import weakref

import numpy as np
import pytest
import shapely
import town
from counted import counts_of
from scipy import stats

import crimetopics as ct
from crimetopics.cells.smoothing import RasterSmoother
from crimetopics.incidents.periods import MONTH
from crimetopics.models.dispersion import PredictiveDispersion
from crimetopics.models.features import LaggedCounts, OriginSeries
from crimetopics.models.intervals import cell_intervals
from crimetopics.models.prediction import ForecastWindow
from crimetopics.models.stacking import fit_weights
from crimetopics.models.validation import Fold, RollingValidation


def ahead(data, gap):
    return ForecastWindow(data.calendar.periods[-1:] + 1 + gap, gap, np.ones(1))


@pytest.fixture(scope="module")
def history():
    return counts_of(town.incidents())


@pytest.mark.parametrize("width", [100, 200, 400])
def test_kernel_density_is_the_gaussians_mass_in_each_cell(width):
    grid = ct.build_grid(shapely.box(0, 0, 6000, 6000), 300)
    places = np.random.default_rng(0).normal(3000, 300, (200, 2))
    low, high = np.split(shapely.bounds(grid.polygons)[:, None], 2, axis=2)
    kernel = stats.norm(places, width)
    exact = (kernel.cdf(high) - kernel.cdf(low)).prod(axis=2).sum(axis=1)
    assert np.abs(grid.smoother(places).spread(np.ones(200), width) - exact).sum() < 0.07 * 200


def test_stretches_add_up_to_smoothing_the_decayed_past_at_once(history):
    smoother = history.cells.smoother(history.places)
    past = LaggedCounts(OriginSeries(history, np.arange(12, 25)), 7, range(19, 20))
    weights = 0.5 ** (np.arange(19)[::-1] * MONTH.days / 91) @ history.target[:19].toarray()
    assert ct.l1_distance(past.decayed(91, 100), smoother.spread(weights, 100)) < 0.005
    assert ct.l1_distance(past.decayed(91), weights @ history.to_cells) < 1e-12


def test_a_validations_mesh_and_maps_have_not_seen_what_they_forecast(history):
    validation, rows = RollingValidation.from_data(history), town.incidents()
    earlier = counts_of(rows[rows["time"] < history.calendar.periods[validation.cut].start_time])
    assert np.array_equal(validation.data.cells.centres, earlier.cells.centres)
    assert len(validation.data.cells) != len(history.cells)
    for gap in 0, 2:
        folds = validation.split(ahead(history, gap)).folds
        assert {fold.past.targets[0] - fold.past.end for fold in folds} == {gap}


def test_folds_are_shared_while_they_are_held_and_freed_after(history):
    validation, window = RollingValidation.from_data(history), ahead(history, 0)
    kept = validation.split(window)
    assert validation.split(window) is kept
    before, series = kept.folds[-1].past.decayed(91, 100), weakref.ref(kept.folds[-1].past.series)
    del kept
    assert series() is None
    assert np.array_equal(validation.split(window).folds[-1].past.decayed(91, 100), before)


def test_sparse_days_are_validated_one_at_a_time():
    days = counts_of(town.incidents(daily=0.5, dated=True), period="day")
    split = RollingValidation.from_data(days).split(ahead(days, 1))
    assert split.half_lives[0] == 2
    assert {(f.past.targets[0] - f.past.end, len(f.past.targets)) for f in split.folds} == {(1, 1)}


def test_em_finds_known_weights():
    rng = np.random.default_rng(0)
    maps = rng.dirichlet(np.ones(300), 3)
    counts = rng.multinomial(200_000, [0.6, 0.4, 0] @ maps)
    weights, _ = fit_weights(maps, counts, np.full(3, 200_000.0), 300)
    assert weights == pytest.approx([0.6, 0.4, 0], abs=0.015)
    assert weights.sum() == pytest.approx(1)


def test_spread_is_recovered_from_its_own_draws(history):
    rng, areas = np.random.default_rng(0), history.cells.areas
    shares = rng.dirichlet(np.full(len(areas), 2.0))
    past = LaggedCounts(OriginSeries(history, np.array([12])), 0, range(12, 13))
    draws = PredictiveDispersion(estimation=0.3, drift=0.1, tilt=0.15, total=2000).draw(
        shares, areas, rng
    )
    folds = [Fold(past, rng.poisson(2000 * draw).astype(float)) for draw in draws]
    found = PredictiveDispersion.fit(folds, [shares] * len(folds))
    assert [found.estimation, found.drift, found.tilt] == pytest.approx([0.3, 0.1, 0.15], rel=0.35)


def test_each_cell_has_the_gammas_spread_and_the_cells_are_independent():
    cells, total = 4000, 6000
    shares = np.geomspace(1, 300, cells) / np.geomspace(1, 300, cells).sum()
    dispersion = PredictiveDispersion(estimation=0.1, drift=0.05, tilt=0, total=total)
    draws = dispersion.draw(shares, np.ones(cells), np.random.default_rng(0))
    shape = np.maximum(1 / (0.1 / (total * shares) + 0.05), 0.3)
    assert draws.mean(axis=0) == pytest.approx(shares, rel=0.01)
    assert draws.std(axis=0) == pytest.approx(shares / np.sqrt(shape), rel=0.04)
    assert cell_intervals(total * draws).incident_probability == pytest.approx(
        stats.nbinom.sf(0, shape, shape / (shape + total * shares)), rel=0.02
    )
    # Sums of ten neighbours, which have the same strata, vary as if the ten were independent.
    sums = draws.reshape(len(draws), -1, 10).sum(axis=2).var(axis=0)
    apart = (shares**2 / shape).reshape(-1, 10).sum(axis=1)
    assert np.mean(sums / apart) == pytest.approx(1, abs=0.04)


def test_a_later_validation_smooths_again_only_what_is_new_or_revised(monkeypatch):
    rows = town.incidents()
    first = RollingValidation.from_data(counts_of(rows[rows["time"] < "2022-12"], cells="grid"))
    revised = rows.drop(
        rows.index[(rows["time"] == "2022-08") & (rows["category"] == "Burglary")][:9]
    )
    data = counts_of(revised, cells="grid").on_cells(first.data.cells)

    def last_map(validation):
        past = validation.split(ahead(validation.data, 0)).folds[-1].past
        return past.decayed(91, 100)

    # A backtest continues a validation before it has used it.
    first = first.continued(first.data)
    later = first.continued(data)
    last_map(first)
    afresh, spread, calls = last_map(RollingValidation.from_data(data)), RasterSmoother.spread, []
    monkeypatch.setattr(RasterSmoother, "spread", lambda *given: calls.append(1) or spread(*given))
    assert last_map(later) == pytest.approx(afresh, rel=1e-6)
    # The time before the first fold, August and November.
    assert len(calls) == 3
