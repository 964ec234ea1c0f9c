"""Incidents of four planted kinds in the made-up town, each with its places, hours and words."""

import numpy as np
import pandas as pd
import town

import crimetopics as ct

SHARES = np.array([0.4, 0.3, 0.2, 0.1])
CENTRES = np.array([[800, 2100], [2200, 2200], [1500, 700], [2500, 600]])
PEAKS = np.array([14, 23, 9, 3])
CATEGORIES = np.array(["Theft", "Assault", "Burglary", "Arson"])
# The first and third kinds are mostly recorded alike.
CATEGORY_SHARES = np.array([[7, 1, 2, 0], [1, 9, 0, 0], [6, 0, 4, 0], [1, 1, 1, 7]]) / 10
WORDS = np.array(
    [
        ["bicycle", "rack", "lock", "cable", "cut", "station"],
        ["punched", "bar", "fight", "drunk", "queue", "ambulance"],
        ["laptop", "back", "window", "forced", "flat", "jewellery"],
        ["fire", "bin", "smoke", "alley", "petrol", "brigade"],
    ]
)
FILLER = np.array(["officer", "reported", "victim", "unknown", "person", "attended"])
QUICK = {"burn_in": 30, "samples": 20, "chains": 2, "threads": 1, "cells": "grid", "cell_size": 300}

_NEAR = np.exp(-((town.ADDRESSES - CENTRES[:, None]) ** 2).sum(axis=2) / 2 / 350**2)
RISKS = (0.01 + _NEAR) / (0.01 + _NEAR).sum(axis=1, keepdims=True)


def incidents(size=2000, seed=0):
    """A year of them, with each one's true `kind` and its `notes`."""
    rng = np.random.default_rng(seed)
    kind = rng.choice(len(SHARES), size, p=SHARES)

    def by_kind(chances):
        return (rng.random(size)[:, None] > chances.cumsum(axis=1)[kind, :-1]).sum(axis=1)

    minutes = 1440 * rng.integers(0, 365, size) + rng.normal(60 * PEAKS[kind], 120) % 1440
    times = pd.Timestamp("2022-01-01") + pd.to_timedelta(minutes.astype(int), "min")
    rows = town.table(times, town.ADDRESSES[by_kind(RISKS)], CATEGORIES[by_kind(CATEGORY_SHARES)])
    words = np.hstack(
        [WORDS[kind[:, None], rng.integers(0, 6, (size, 3))], rng.choice(FILLER, (size, 3))]
    )
    return rows.assign(kind=kind, notes=[" ".join(own) for own in words])


def shuffled(rows, *groups, seed=1):
    """With each group of columns dealt out afresh among the rows."""
    rng, rows = np.random.default_rng(seed), rows.copy()
    for columns in groups:
        order = rng.permutation(len(rows))
        for name in columns:
            rows[name] = rows[name].to_numpy()[order]
    return rows


def fit(rows, *category, boundary=town.BOUNDARY, **settings):
    return ct.CrimeTopics(*category, **QUICK | settings).fit(rows, boundary=boundary)
