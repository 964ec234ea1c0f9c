"""A fitted model's topics as tables. Topics are numbered from 1."""

from collections.abc import Sequence

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.arrays import Floats
from crimetopics.cells.base import Cells
from crimetopics.incidents.periods import WEEKDAYS
from crimetopics.sampling.joint.recurrence import STABLE
from crimetopics.summaries.topics import DescribedTopic
from crimetopics.topics.held_out import LEVEL
from crimetopics.topics.posterior import JointPosterior


def topics_table(posterior: JointPosterior) -> pd.DataFrame:
    """Each topic's share and stability, and whether anything of it is linked with place."""
    shares, stability = posterior.profiles.shares, posterior.stability
    return pd.DataFrame(
        {
            "topic": np.arange(len(shares)) + 1,
            "share": shares,
            "stability": stability,
            "stable": stability >= STABLE,
            "linked": (posterior.p_values < LEVEL).any(axis=1),
        }
    )


def links_table(posterior: JointPosterior, views: Sequence[str]) -> pd.DataFrame:
    """The test of each topic's categories, hours and words against its map."""
    p_values = posterior.p_values
    return _long(
        "view", views, concordance=posterior.concordance, p_value=p_values, linked=p_values < LEVEL
    )


def ranked_table(what: str, names: Sequence[str], probabilities: Floats) -> pd.DataFrame:
    """Each topic's categories or terms, the likeliest first."""
    table = _long(what, names, probability=probabilities)
    return table.sort_values(["topic", "probability"], ascending=[True, False], ignore_index=True)


def hours_table(hours: Floats) -> pd.DataFrame:
    """Each topic's week, from Monday."""
    table = _long("hour", range(hours.shape[1]), probability=hours)
    day, table["hour"] = np.divmod(table["hour"].to_numpy(np.int64), 24)
    table.insert(1, "day", np.array(WEEKDAYS)[day])
    return table


def periods_table(posterior: JointPosterior, labels: Sequence[str]) -> pd.DataFrame:
    """Each topic's share of each period's incidents, with its 90% interval."""
    lower, upper = np.quantile(posterior.proportion_draws.astype(float), [0.05, 0.95], axis=0)
    return shares_table(labels, posterior.profiles.proportions, lower, upper)


def shares_table(
    labels: Sequence[str], share: Floats, lower: Floats, upper: Floats
) -> pd.DataFrame:
    """The same, from arrays [M, K]."""
    return _long("period", labels, share=share.T, share_lower_90=lower.T, share_upper_90=upper.T)


def named_table(rows: Sequence[DescribedTopic]) -> pd.DataFrame:
    """The topics, from their descriptions."""
    table = pd.DataFrame(rows, columns=["topic", "name", "share", "stability", "stable"])
    trends = [row["trend"]["direction"] if row["trend"] else None for row in rows]
    return table.assign(trend=pd.array(trends, "string"))


def map_columns(maps: Floats, excess: Floats) -> dict[str, np.ndarray]:
    """The cells' columns for each topic's map, and then for its excess over crime as a whole."""
    names = topic_columns(len(maps))
    names += [name.replace("topic", "excess") for name in names]
    return dict(zip(names, [*maps, *excess], strict=True))


def maps_in(cells: pd.DataFrame, topics: int) -> tuple[Floats, Floats]:
    """The inverse of `map_columns`."""
    values = cells[[*map_columns(*np.zeros((2, topics, 0)))]].to_numpy(float).T
    return values[:topics], values[topics:]


def cells_table(cells: Cells, maps: Floats) -> gpd.GeoDataFrame:
    """The cells, with each topic's share of its incidents in each."""
    return cells.to_frame().assign(**dict(zip(topic_columns(len(maps)), maps, strict=True)))


def topic_columns(topics: int) -> list[str]:
    """The headings of a table with a column for each topic."""
    return [f"topic_{number}" for number in range(1, topics + 1)]


def _long(what: str, names: Sequence[object], **columns: np.ndarray) -> pd.DataFrame:
    """A row for each topic and name, from arrays [K, name]."""
    topics = range(1, len(next(iter(columns.values()))) + 1)
    index = pd.MultiIndex.from_product([topics, names], names=["topic", what])
    return pd.DataFrame({name: one.ravel() for name, one in columns.items()}, index).reset_index()
