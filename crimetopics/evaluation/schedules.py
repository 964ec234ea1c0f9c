"""What a patrol schedule caught, beside plainer ways to spend as many hours on its hotspots."""

from collections.abc import Mapping
from typing import cast

import geopandas as gpd
import numpy as np
import pandas as pd

from crimetopics.cells.base import CellLayer
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import Notice, warn
from crimetopics.evaluation.comparison import paired
from crimetopics.evaluation.observed import Observed
from crimetopics.evaluation.own_map import OwnMap
from crimetopics.evaluation.scoring import cells_of
from crimetopics.forecast.result import Forecast
from crimetopics.hotspots.hours import is_timed
from crimetopics.hotspots.schedule import Schedule, patrolled, plan_schedule, scheduled
from crimetopics.hotspots.select import CellPieces, Support
from crimetopics.incidents.aoristic import START, hours_by_row
from crimetopics.incidents.selection import Rows
from crimetopics.incidents.timing import is_in_doubt
from crimetopics.models.prediction import Prediction
from crimetopics.summaries.evaluation import ScheduleScore
from crimetopics.summaries.shared import records
from crimetopics.warning_codes import Code

# The plans. In the last two each hotspot keeps its number of hours, so only their timing differs.
SCHEDULE, EVEN, BUSIEST = "schedule", "even hours", "busiest hours"
KEPT_EVEN, KEPT_BUSIEST = "same shares, even hours", "same shares, busiest hours"
_COLUMNS = ("plan", "hours", "hits", "variance")


def backtest_schedule(
    pieces: CellPieces,
    support: Support,
    prediction: Prediction,
    data: SpaceTimeCounts,
    periods: pd.PeriodIndex,
    rows: Rows,
) -> pd.DataFrame:
    """Score the schedule that a forecast from `data` would issue, if the budget has hours."""
    if pieces.budget.settings.patrol_hours is None:
        return pd.DataFrame(columns=["period", *_COLUMNS])
    groups = pieces.choose(prediction.ranked, support)
    sums = pieces.totals(groups)
    columns = {
        "hotspot_id": np.arange(len(groups)),
        "district": pieces.district[[group[0] for group in groups]],
        "expected": prediction.expected @ sums,
        **({} if prediction.harm is None else {"harm": prediction.harm.expected @ sums}),
    }
    hotspots = gpd.GeoDataFrame(columns, geometry=pieces.shapes(groups))
    schedule = plan_schedule(hotspots, data, periods, pieces.budget)
    assert schedule is not None
    dates = periods[0].start_time, periods[-1].end_time
    scores = _score(schedule, hotspots, data.cells, rows, dates, rows.weights)
    return scores.assign(period=data.calendar.unit.label(periods[0]))[["period", *_COLUMNS]]


def review_schedules(
    maps: Mapping[str, Forecast | OwnMap],
    rows: Rows,
    days: tuple[str, str],
    weights: Mapping[str, float] | None,
    notices: list[Notice],
) -> pd.DataFrame:
    """Score the schedule of each map that has one, from a first to a last day."""
    dates, scores = (pd.Period(days[0]).start_time, pd.Period(days[1]).end_time), []
    for name, run in maps.items():
        if isinstance(run, OwnMap) or run.schedule is None:
            continue
        if not is_timed(rows.table[START][rows.in_category]) or is_in_doubt(rows.provenance):
            message = "the incidents have no sure times of day, so no patrol schedule is scored."
            warn(Notice.public(Code.VAGUE_TIMES, message), notices)
            break
        totals, hotspots = run.summary["schedule"], scheduled(run.issued_hotspots)
        assert totals is not None
        own = _score(Schedule(run.schedule, totals), hotspots, cells_of(run), rows, dates, weights)
        scores += records(own.assign(map=name))
    return pd.DataFrame(scores, columns=["map", *_COLUMNS])


def _score(
    schedule: Schedule,
    hotspots: gpd.GeoDataFrame,
    cells: CellLayer,
    rows: Rows,
    dates: tuple[pd.Timestamp, pd.Timestamp],
    weights: Mapping[str, float] | None,
) -> pd.DataFrame:
    """A row for each plan, with its `hits` between two moments, which are harm given `weights`.

    An incident counts by the share of its possible hours that are patrolled. `variance` is that of
    the schedule's lead over the plan, were the incidents independent.
    """
    assert cells.crs is not None
    wanted = rows.in_category & (rows.times >= dates[0]) & (rows.times <= dates[1])
    observed = Observed.from_rows(rows.table[wanted], cells.crs, dict(weights or {}))
    members = cells.apportion_in(hotspots.geometry.to_numpy(), observed.points)
    by_row = hours_by_row(rows.table, rows.shift, wanted)[:, np.flatnonzero(wanted)]
    amounts, squares = (((by_row * observed.harm**n) @ members).toarray().T for n in (1, 2))

    taken, order = (
        patrolled(schedule.table, hotspots["hotspot_id"]),
        schedule.totals["busiest_hours"],
    )
    rank = np.full(taken.shape[1], np.inf)
    rank[order] = np.arange(len(order))
    kept = taken.sum(axis=1, keepdims=True)
    equal = np.full(kept.shape, kept.mean())
    plans = {
        SCHEDULE: taken * 1.0,
        EVEN: equal * np.isfinite(rank) / len(order),
        BUSIEST: (equal - rank).clip(0, 1),
        KEPT_EVEN: kept * np.isfinite(rank) / len(order),
        KEPT_BUSIEST: (kept - rank).clip(0, 1),
    }
    return pd.DataFrame(
        {
            "plan": name,
            "hours": int(kept.sum()),
            "hits": float((amounts * plan).sum()),
            "variance": float((squares * (taken - plan) ** 2).sum()),
        }
        for name, plan in plans.items()
    )


def compare_plans(scores: pd.DataFrame) -> list[ScheduleScore]:
    """Pool the scores of some periods, and give the schedule's lead."""
    ours, rows = scores.loc[scores["plan"] == SCHEDULE, "hits"].to_numpy(), list[ScheduleScore]()
    for plan, own in scores.groupby("plan", sort=False):
        leads, even = ours - own["hits"].to_numpy(), np.full(len(own), 1 / len(own))
        lead = paired(leads, even, own["variance"].sum())
        rows.append(cast(ScheduleScore, {"plan": plan, "hits": float(own["hits"].sum()), **lead}))
    return rows


def schedule_verdict(plans: list[ScheduleScore], *, weighted: bool, of: str | None = None) -> str:
    """The comparison in words. The schedule may be `of` one map among several."""
    hits = {row["plan"]: f"{row['hits']:,.{int(row['hits'] < 100)}f}" for row in plans}
    whose = "The patrol schedule" if of is None else f'The patrol schedule of "{of}"'
    caught = f"a harm of {hits[SCHEDULE]}" if weighted else f"{hits[SCHEDULE]} incidents"
    return (
        f"{whose} caught {caught}, against {hits[EVEN]} for the same hotspots at evenly spread "
        f"hours and {hits[BUSIEST]} at the whole area's busiest hours. If each hotspot keeps its "
        f"number of hours, those two catch {hits[KEPT_EVEN]} and {hits[KEPT_BUSIEST]}."
    )
