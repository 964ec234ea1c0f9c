"""False alarms and power in finding rising and cooling places, on simulated and real data."""

from pathlib import Path

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.spatial.distance import cdist

import crimetopics as ct
from crimetopics.analysis.trends import find_trends, recent_periods
from crimetopics.arrays import Floats, Ints
from crimetopics.incidents.periods import MONTH, Calendar, Frequency
from geo.cases import CASES, LONDON_BURGLARY
from studies import arguments, report

SIDE, ADDRESSES, MONTHLY = 5000, 1500, 700
MONTHS = pd.period_range("2022-01", periods=30, freq="M")
NOISE = {
    "Poisson": (),
    "trend and seasons": ("trend",),
    "overdispersed": ("overdispersed",),
    "bursty addresses": ("bursts",),
    "serially correlated": ("wandering",),
    "all four": ("trend", "overdispersed", "bursts", "wandering"),
}
# Each change's factor, and the incidents that its place usually has in three months.
PLANTED = {
    "x4 from 10": (4, 10),
    "x3 from 20": (3, 20),
    "x2 from 60": (2, 60),
    "/4 from 60": (0.25, 60),
}
REAL_SPELLS = 8


def calendar_of(periods: pd.PeriodIndex, unit: Frequency = MONTH) -> Calendar:
    """A calendar of whole periods."""
    return Calendar(unit, periods, unit.days_in(periods), periods[-1].end_time.normalize())


def draw_counts(rates: Floats, addresses: Floats, noise: tuple, rng: np.random.Generator) -> Ints:
    """counts[month, address] around rates[month, address], with these kinds of noise."""
    month = np.arange(len(MONTHS))[:, None]
    if "trend" in noise:
        rates = rates * np.exp(0.03 * (month - month.mean()) + 0.25 * np.cos(month * np.pi / 6))
    if "wandering" in noise:
        # Neighbourhoods swing by 25%, and keep half of a swing from one month to the next.
        nearness = np.exp(-0.5 * (cdist(rng.uniform(0, SIDE, (200, 2)), addresses) / 300) ** 2)
        swings = rng.normal(0, 0.25, (len(MONTHS), len(nearness)))
        for now in range(1, len(MONTHS)):
            swings[now] = 0.5 * swings[now - 1] + np.sqrt(0.75) * swings[now]
        rates = rates * np.exp(swings @ (nearness / np.linalg.norm(nearness, axis=0)))
    if "overdispersed" in noise:
        rates = rates * rng.gamma(1, 1, rates.shape)
    counts = rng.poisson(rates)
    if "bursts" in noise:
        # At one address in twenty, incidents come in runs of five on average.
        runs = rng.poisson(rates[:, ::20] / 5)
        counts[:, ::20] = runs + rng.poisson(rng.gamma(runs, 4))
    return counts


def trial(noise: tuple, planted: dict, rng: np.random.Generator) -> dict[str, float]:
    """One new city, with a mesh made from all its incidents: what is false, and what is found."""
    addresses = rng.uniform(0, SIDE, (ADDRESSES, 2))
    appeal = rng.lognormal(0, 1, ADDRESSES)
    rates = np.tile(MONTHLY * appeal / appeal.sum(), (len(MONTHS), 1))
    middles = SIDE * rng.permutation([[0.25, 0.25], [0.25, 0.75], [0.75, 0.25], [0.75, 0.75]])
    changed = {}
    for middle, (name, (factor, usual)) in zip(middles, planted.items(), strict=False):
        nearest = np.argsort(np.linalg.norm(addresses - middle, axis=1))
        changed[name] = nearest[: np.searchsorted(3 * rates[0, nearest].cumsum(), usual) + 1]
        rates[-3:, changed[name]] *= factor
    counts = draw_counts(rates, addresses, noise, rng)

    mesh = ct.build_mesh(
        addresses.repeat(counts.sum(axis=0), axis=0), shapely.box(0, 0, SIDE, SIDE)
    )
    cell = mesh.locate(addresses)
    by_cell = sparse.csr_array(counts) @ sparse.eye_array(len(mesh), dtype=int).tocsr()[cell]
    changes = find_trends(by_cell, calendar_of(MONTHS), mesh.centres)
    hits = np.zeros((len(changes.groups), len(planted)), bool)
    for place, (cells, ratio) in enumerate(
        zip(changes.groups, changes.table["ratio"], strict=True)
    ):
        hits[place] = [
            np.isin(cell[changed[name]], cells).any() and (ratio > 1) == (factor > 1)
            for name, (factor, _) in planted.items()
        ]
    false = (~hits.any(axis=1)).sum() / max(len(hits), 1)
    return {"false": false, **dict(zip(planted, hits.any(axis=0), strict=True))}


def simulated(runs: int) -> pd.DataFrame:
    """For each kind of noise, the false discovery rates and the share of each change found."""
    rng, rows = np.random.default_rng(0), {}
    for name, noise in NOISE.items():
        quiet, changed = (
            pd.DataFrame(trial(noise, planted, rng) for _ in range(runs)).mean()
            for planted in ({}, PLANTED)
        )
        rows[name] = {"any alarm, none planted": quiet["false"], **changed}
    return pd.DataFrame(rows).T.rename(columns={"false": "false share, four planted"})


def replay(fitted: ct.Forecaster, shuffles: int) -> dict[str, float]:
    """The places found in each of the last spells and how they went on, and a placebo."""
    counts, mesh, rng = fitted.counts_, fitted.mesh_, np.random.default_rng(0)
    calendar = calendar_of(fitted.periods_, Frequency.from_settings(fitted.period))
    spell, totals = len(recent_periods(calendar)), counts.sum(axis=1)
    found, lasted = [], []
    for end in len(calendar) - spell * np.arange(1, REAL_SPELLS + 1):
        changes = find_trends(counts[:end], calendar.before(end), mesh.centres)
        after = counts[end : end + spell].sum(axis=0)
        trend = after.sum() / totals[end - spell : end].sum()
        found.append(len(changes.groups))
        lasted += [
            (after[cells].sum() > trend * place.usual) == (place.trend == "rising")
            for cells, place in zip(changes.groups, changes.table.itertuples(), strict=True)
        ]
    # The last nine spells are those compared.
    last = np.arange(len(calendar))[-9 * spell :]
    placebo = [
        bool(
            find_trends(
                counts[rng.permutation(last)], calendar.before(len(last)), mesh.centres
            ).groups
        )
        for _ in range(shuffles)
    ]
    return {
        "places": sum(found),
        "most in a spell": max(found),
        "spells with none": found.count(0),
        "same side of usual next spell": sum(lasted),
        "shuffles with any alarm": np.mean(placebo),
    }


def real(data: Path, shuffles: int) -> pd.DataFrame:
    """`replay` for five histories."""
    merseyside = CASES[0].read(data)
    chicago = ct.read_incidents(data / "crime" / "chicago_aggravated_assault.csv.gz")
    histories = {
        "London burglary": (LONDON_BURGLARY.read(data), {}),
        "Merseyside, all crime": (merseyside, {}),
        "Merseyside burglary": (merseyside, {"category": "Burglary"}),
        "Merseyside public order": (merseyside, {"category": "Public order"}),
        "Chicago assault, by week": (chicago, {"period": "week"}),
    }
    rows = {
        name: replay(ct.Forecaster(model="counts", **settings).fit(incidents), shuffles)
        for name, (incidents, settings) in histories.items()
    }
    return pd.DataFrame(rows).T


def main() -> None:
    given = arguments(
        __doc__,
        runs={"type": int, "default": 100, "help": "simulated cities for each figure"},
        shuffles={"type": int, "default": 20, "help": "of each real history"},
    )
    report(simulated(given.runs), given.out / "false-alarms-simulated.csv")
    report(real(given.data, given.shuffles), given.out / "false-alarms-real.csv")


if __name__ == "__main__":
    main()
