"""Small results for the pages to show, whose every name is a piece of markup."""

import warnings
from functools import cache

import numpy as np
import pandas as pd
import shapely
import themes
import town

import crimetopics as ct

MARKUP = "</script><script>ran=1</script><img src=x onerror=ran=1>"
CATEGORY = "<script>ran=1</script>"
NAMES = [f"West {MARKUP}", 'Middle "&amp;', "Marsh"]
EDGES = [0, 1400, 2600, town.SIDE]
DISTRICTS = town.shapes(
    [shapely.box(EDGES[n], 0, EDGES[n + 1], town.SIDE) for n in range(3)], NAME=NAMES
)
OWN_MAP = town.shapes([shapely.box(600, 1900, 1000, 2300)], name=[MARKUP])
STREETS = town.shapes([shapely.LineString([(0, y), (town.SIDE, y)]) for y in (700, 1500, 2300)])
RISE = np.array([2000, 700])
GRID = {"cells": "grid", "cell_size": 150}


def quietly(make):
    """Make a result once, without the warnings that so small a town draws."""

    @cache
    def made():
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ct.CrimetopicsWarning)
            return make()

    return made


@quietly
def incidents():
    """25 months, all after 22:30. The Marsh has none, and one place rises in the autumn."""
    usual = town.incidents(
        last="2023-01-31", dated=True, risk=town.RISK * (town.ADDRESSES[:, 0] < 2550)
    )
    days = pd.date_range("2022-10-01", "2022-12-31")
    rise = town.table(days, RISE + np.random.default_rng(2).normal(0, 40, (len(days), 2)))
    rows = pd.concat([usual, rise], ignore_index=True).replace({"category": {"Theft": CATEGORY}})
    rows["time"] += pd.Timedelta("22:30:00") + pd.to_timedelta(rows.index % 20, "min")
    numbers = pd.factorize(rows["longitude"])[0]
    return rows.assign(street=[f"Lane {number} {MARKUP}" for number in numbers])


def past():
    return incidents()[incidents()["time"] < "2023"]


@quietly
def scattered():
    """Two topics on a mesh, with scattered hotspots."""
    return town.fit(past(), category=None, model="topics", topics=2).predict(coverage=0.05)


@quietly
def many():
    """More hotspots than a list shows at first."""
    return town.fit(past(), model="counts", cells="grid", cell_size=75).predict(coverage=0.02)


@quietly
def fine():
    """More cells than a page draws one by one."""
    return town.fit(past(), model="counts", cells="grid", cell_size=50).predict(coverage=0.001)


@quietly
def patrols():
    """Harm, in two patrol areas a district, with residents."""
    fitted = town.fit(past(), None, model="counts", weights={"Burglary": 10, CATEGORY: 1}, **GRID)
    residents = DISTRICTS.assign(**{CATEGORY: [900, 100, 0], "others": [100, 900, 50]})
    return fitted.predict(top=2, areas=DISTRICTS, area_column="NAME", population=residents)


@quietly
def numbered():
    """Two patrol areas in each of twelve numbered districts, for a whole year."""
    strips = [shapely.box(0, y, town.SIDE, y + 250) for y in range(0, town.SIDE, 250)]
    fitted = town.fit(past(), None, model="counts", cells="grid", cell_size=250)
    areas = town.shapes(strips, code=range(1, 13))
    return fitted.predict(top=2, patrol_size=0.07, areas=areas, area_column="code", horizon=12)


@quietly
def routes():
    """Five patrol routes in the west and in the middle, on a grid of streets."""
    fitted = town.fit(past(), boundary=None, model="counts", cells=town.streets())
    return fitted.predict(top=5, patrol_size=(0.2, 0.5), areas=DISTRICTS, area_column="NAME")


@quietly
def backtest():
    design = {"top": 2, "areas": DISTRICTS, "area_column": "NAME", "own_map": OWN_MAP}
    forecaster = ct.Forecaster(CATEGORY, model="counts", **GRID)
    return forecaster.backtest(past(), 2, coverage=0.05, boundary=town.BOUNDARY, **design)


@quietly
def review():
    return ct.score({MARKUP: patrols(), "ours": OWN_MAP}, incidents())


@quietly
def corpus():
    table = themes.documents(120)
    return ct.read_corpus([f"{MARKUP} {text}" for text in table["text"]], max_df=1.0)


@quietly
def topic_model():
    return ct.TopicModel(4, lam=0.05, **themes.QUICK).fit(corpus())


@quietly
def evaluation():
    return ct.evaluate_topics(corpus(), 4, model=["balanced", "random"], burn_in=20, samples=10)
