"""The scan's counts, scores and chances, each against an independent answer."""

from functools import cache

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from scipy.spatial.distance import cdist
from scipy.special import xlogy

import crimetopics as ct
from crimetopics.analysis.burstiness import dispersions_in
from crimetopics.analysis.discs import Discs
from crimetopics.analysis.families import families_of
from crimetopics.analysis.scan import NullDistribution, SeriesScan, scan
from crimetopics.threads import running

WINDOWS, HANDICAPS = [3, 7], np.array([0, 0.5])


def small_case(clump=1):
    rng = np.random.default_rng(1)
    centres = 50.0 + 100 * np.argwhere(np.ones((12, 12)))
    cells, age = (np.repeat(rng.integers(0, most, 400 // clump), clump) for most in (144, 70))
    cells, age = np.append(cells, [14, 14, 15, 26, 27, 27]), np.append(age, [0, 1, 2, 2, 4, 5])
    order = np.argsort(age, kind="stable")
    return centres, SeriesScan(Discs.over(centres), cells[order], age[order], WINDOWS, HANDICAPS)


def inside(centres, discs):
    return cdist(discs.middles, centres) <= discs.radii[:, None] + 1e-3


def test_the_discs_hold_the_cells_within_their_radius():
    centres = np.random.default_rng(0).uniform(0, 900, (40, 2))
    discs = Discs.over(centres)
    assert (inside(centres, discs) == discs.members.toarray().T).all()


@cache
def tail(count, total, share):
    shapes = share * total / 0.2, (1 - share) * total / 0.2
    return stats.betabinom.pmf(np.arange(count, total + 1), total, *shapes).sum()


def test_the_best_score_is_that_of_a_search_by_brute_force(monkeypatch):
    centres, series = small_case()
    monkeypatch.setattr(
        "crimetopics.analysis.scan.dispersions_in", lambda *given: np.full(len(given[-1]), 1.2)
    )
    held, scores = inside(centres, series.discs)[:, series.cells], {}
    for window, handicap in zip(WINDOWS, HANDICAPS, strict=True):
        recent = series.age < window
        totals, counts, share = held.sum(axis=1), held[:, recent].sum(axis=1), recent.mean()
        for disc in np.flatnonzero((counts >= 3) & (2 * (totals - counts) <= (~recent).sum())):
            scores[disc, window] = -np.log(tail(counts[disc], totals[disc], share)) - handicap
    found = {(disc, window): score for disc, window, score in series.above(4)}
    assert len(found) > 5
    assert found == pytest.approx({key: score for key, score in scores.items() if score > 4})


def test_shuffles_give_the_best_scores_that_permuted_dates_give():
    centres, series = small_case()
    rng, held = np.random.default_rng(0), inside(centres, series.discs)[:, series.cells] * 1.0
    totals, plain = held.sum(axis=1, keepdims=True), []
    ages = rng.permuted(np.tile(series.age[:, None], 300), axis=0)
    for window, handicap in zip(WINDOWS, HANDICAPS, strict=True):
        counts, share = held @ (ages < window), (series.age < window).mean()
        tested = (counts >= 3) & (2 * (totals - counts) <= len(ages) * (1 - share))
        chances = stats.binom.sf(np.arange(60) - 1, totals, share)
        plain.append(-np.log(np.take_along_axis(chances, (counts * tested).astype(int), 1)).min(0))
        plain[-1] -= handicap
    ours, theirs = series.null_maxima(2000, rng), np.max(plain, axis=0)
    assert abs(ours.mean() - theirs.mean()) < 4 * ours.std() / np.sqrt(300)


@pytest.mark.parametrize("clump", [1, 2, 4])
def test_each_incident_of_a_clump_has_the_rest_as_companions(clump):
    _, series = small_case(clump)
    discs = np.flatnonzero((series.discs.radii == 250) & (series.totals > 0))
    found = dispersions_in(series.discs, series.cells, series.age // 7, discs, series.totals[discs])
    # Such bursts get the whole margin, which is a doubling. The estimate errs on the safe side.
    assert clump - 1 <= (np.median(found) - 1) / 2 <= 2 * (clump - 1) + 0.1


def test_a_score_passes_the_threshold_just_when_its_chance_is_within_the_rate():
    null = NullDistribution(np.sort(np.random.default_rng(0).gumbel(10, 1, 199))[::-1])
    for rate in 0.5, 0.075, 0.05, 0.01, 1e-4:
        threshold = null.threshold(rate)
        assert null.p_value(threshold + 1e-6) <= rate < null.p_value(threshold - 1e-6)
        assert stats.gumbel_r.sf(threshold, 10) == pytest.approx(
            rate, rel=0.4 if rate > 0.01 else 1
        )


def test_threads_change_nothing():
    series = [small_case(clump)[1] for clump in (1, 2)]
    one, two = (running(threads=n)(scan)(series, 0.5, np.random.default_rng(0)) for n in (1, 2))
    assert one[0] == two[0] != []
    assert (one[1].best == two[1].best).all()


def test_satscans_sample_has_three_clusters_and_none_beyond_chance(data):
    """Its published search: circles of up to 3 km around the zip codes, over up to 7 days."""
    cases, zips = (
        pd.read_csv(data / f"known_answers/satscan_nycfever_{name}.csv")
        for name in ("cases", "geo")
    )
    cases = cases.merge(zips.reset_index()).sort_values("date", key=pd.to_datetime, ascending=False)
    times = pd.to_datetime(cases["date"])
    points = gpd.GeoSeries.from_xy(zips["long"], zips["lat"], crs=4326).to_crs(32618)
    apart = cdist(*[points.get_coordinates()] * 2)
    circles = np.unique([row <= reach for row in apart for reach in row[row <= 3000]], axis=0)
    discs = Discs(sparse.csr_array(circles.T), np.empty(0), np.zeros(len(circles)))
    age = (times.max() - times).dt.days.to_numpy()
    series = SeriesScan(discs, cases["index"].to_numpy(), age, [*range(1, 8)], np.zeros(7))

    def ratios(counts, expected):
        rest = xlogy(194 - counts, (194 - counts) / (194 - expected))
        return (xlogy(counts, counts / expected.clip(1e-9)) + rest) * (counts > expected.clip(1))

    shares, least = series.recent[:, None] / 194, series.shuffled(999, np.random.default_rng(0))
    by_chance = (ratios(np.arange(least.shape[2]), least * shares) * (least > 0)).max(axis=(1, 2))
    counts = np.array([discs.count(series.cells[:recent]) for recent in series.recent])
    scores, taken, chances = ratios(counts, series.totals * shares).max(axis=0), False, []
    for disc in np.argsort(-scores):
        if not (circles[disc] & taken).any():
            taken |= circles[disc]
            chances.append((1 + (by_chance >= scores[disc] - 1e-9).sum()) / 1000)
    # SaTScan lists no secondary cluster whose p-value is 1.
    listed = [chance for chance in chances if chance < 1]
    assert len(listed) == 3
    assert min(listed) > 0.05

    table = pd.DataFrame({"time": times, "longitude": cases["long"], "latitude": cases["lat"]})
    assert ct.find_alerts(table.assign(category="Fever"), cell_size=1000).empty


@pytest.mark.parametrize(
    ("names", "family"),
    [
        (["BURGLARY-BUSINESS/DAY", "BURGLARY-RESIDENCE/NIT"], "BURGLARY"),
        (["Burglary Of Dwelling", "Burglary Of Business"], "Burglary"),
        (["Bicycle theft", "Other theft", "Theft from the person"], "Theft"),
        (["Residential Burglary", "Commercial burglary"], "Burglary"),
        (["AUTO THEFT-TRUCK", "Auto theft-joy ride"], "AUTO THEFT"),
        (["Other crime", "Other theft"], None),
        (["Public order", "Public nuisance"], None),
        (["Burglary (simulated)", "Vehicle crime (simulated)"], None),
        (["Topic 1", "Topic 2"], None),
        (["51311", "51312", ""], None),
    ],
)
def test_families_go_by_the_word_for_the_offence(names, family):
    found = families_of([*names, "Arson"])
    assert found.pop("Arson") == "Arson"
    assert found == {name: f"{family} (all kinds)" if family else name for name in names}
