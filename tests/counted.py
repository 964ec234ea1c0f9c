"""The town's incidents as the models take them."""

import pandas as pd
import town

from crimetopics.forecast.pipeline import Pipeline


def pipeline_of(**settings):
    return Pipeline.from_keywords({"category": "Burglary", **settings})


def counts_of(rows, mesh=None, **settings):
    pipeline = pipeline_of(**settings)
    return pipeline.count(pipeline.cover(pipeline.rows(rows, town.BOUNDARY), mesh))


def alternating(risks, months):
    """Three years in which the town's map takes each of the risks in turn, for so many months."""
    starts = pd.period_range("2020-01", periods=36, freq="M")[::months]
    return pd.concat(
        town.incidents(
            start.start_time, (start + months - 1).end_time, risk=risks[n % len(risks)], seed=n
        )
        for n, start in enumerate(starts)
    )
