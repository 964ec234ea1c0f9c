"""Run one job, from its files to its folder. What can be refused is refused before sampling."""

import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

from crimetopics.batch import steps
from crimetopics.batch.job import Job
from crimetopics.batch.record import fingerprint, record_of
from crimetopics.batch.repeating import Earlier
from crimetopics.batch.settings import Flagging, Issuing, Modelling, Reading, Testing, Window
from crimetopics.errors import InputError, check_whole
from crimetopics.forecast.backtesting.checkpoints import remove_checkpoints
from crimetopics.forecast.backtesting.design import Design
from crimetopics.forecast.own_map import OwnMap
from crimetopics.forecast.periods import Unit
from crimetopics.forecast.window import forecast_window
from crimetopics.incidents.boundary import read_boundary
from crimetopics.incidents.conditions import as_conditions
from crimetopics.incidents.parsing.clocks import as_zones
from crimetopics.incidents.parsing.coordinates import as_crs
from crimetopics.incidents.parsing.times import check_date_format
from crimetopics.incidents.screening import as_points
from crimetopics.incidents.values import as_span
from crimetopics.progress import track
from crimetopics.report.folder import BACKTEST, FORECAST
from crimetopics.report.wording import Summary
from crimetopics.storage.atomic import holding

FOLDERS = {"forecast": FORECAST, "backtest": BACKTEST}

_SAMPLED = ("blend", "topics", "paper")


def run_job(job: Job, out: Path, *, progress: bool, earlier: Earlier | None = None) -> Summary:
    """Write the job's folder, and give its summary. Warn of what differs from `earlier`."""
    with holding(out):
        _check_folder(job, out)
        summary = (_forecast if job.kind == "forecast" else _backtest)(job, out, progress, earlier)
    if earlier is not None:
        earlier.compare_incidents(summary)
    return summary


def check_job(job: Job) -> None:
    """Refuse what can be refused without reading the incidents. Warnings wait for the run."""
    for name, path in job.missing():
        raise InputError(f"{name} is {path}, which does not exist. Check the path.")
    modelling, reading = job.group(Modelling), job.group(Reading)
    with warnings.catch_warnings(action="ignore"):
        steps.forecaster_of(modelling, progress=False)
        steps.check_orders(steps.given(job.group(Flagging)), job.group(Issuing))
        unit, testing = Unit.described(asdict(modelling)), job.group(Testing)
        steps.hide_future(reading, unit, job.group(Window).start)
        _check_reading(reading)
        if job.kind == "forecast":
            check_whole("horizon", job.group(Window).horizon, 1, unit.most_ahead)
        else:
            Design(testing.test_periods, testing.horizon, testing.gap).check(unit)
        if testing.own_map is not None:
            OwnMap.read(testing.own_map)


def _check_folder(job: Job, out: Path) -> None:
    given = job.settings
    wanted = {
        "briefing.html": "areas" in given,
        "layouts.csv": not given.keys().isdisjoint({"areas", "top", "own-map"}),
        **dict.fromkeys(("topics.png", "draws.nc"), job.group(Modelling).model in _SAMPLED),
    }
    FOLDERS[job.kind].check(
        out,
        job.inputs,
        job.layers(),
        without=[name for name, written in wanted.items() if not written],
        shareable=job.group(Issuing).shareable,
    )


def _check_reading(reading: Reading) -> None:
    if reading.since is not None:
        as_span("since", reading.since)
    if reading.crs is not None:
        as_crs(reading.crs)
    if reading.boundary is not None:
        read_boundary(reading.boundary)
    for texts in reading.exclude_points, reading.keep_points:
        points: list[Any] = [text.split(",") for text in texts or ()]
        as_points(points)
    as_conditions(reading.where)
    as_zones(reading.time_zone)
    check_date_format(reading.date_format)


def _forecast(job: Job, out: Path, progress: bool, earlier: Earlier | None) -> Summary:
    modelling, reading = job.group(Modelling), job.group(Reading)
    issuing, window = job.group(Issuing), job.group(Window)
    forecaster, unit = steps.forecaster_of(modelling, progress), Unit.described(asdict(modelling))
    asked, orders = steps.check_orders(steps.given(job.group(Flagging)), issuing)
    steps.hide_future(reading, unit, window.start)
    incidents = steps.read(job.inputs, reading, progress)
    forecast_window(unit, unit.last_begun(incidents["time"].max()), window.start, window.horizon)
    orders.check_near(incidents)
    stamp = _stamp(job, earlier)

    result = forecaster.fit(incidents).predict(window.horizon, start=window.start, **asked)
    result.summary |= stamp
    return steps.issue(result, out, issuing, progress)


def _backtest(job: Job, out: Path, progress: bool, earlier: Earlier | None) -> Summary:
    forecaster, testing = steps.forecaster_of(job.group(Modelling), progress), job.group(Testing)
    asked = steps.given(job.group(Flagging)) | asdict(testing)
    with warnings.catch_warnings(action="ignore"):
        # Their own messages say more of a missing file than a failed digest would.
        steps.check_orders(steps.given(job.group(Flagging)), Issuing())
        if testing.own_map is not None:
            OwnMap.read(testing.own_map)
    incidents, kept = steps.read(job.inputs, job.group(Reading), progress), out / "unfinished"
    stamp = _stamp(job, earlier)

    result = forecaster.backtest(incidents, **asked, checkpoints=kept)
    result.summary |= stamp
    with track("Writing", show=progress):
        result.save(out)
    remove_checkpoints(kept)
    return result.summary


def _stamp(job: Job, earlier: Earlier | None) -> Summary:
    """What the summary gains. A shareable one keeps the digest alone."""
    record = record_of(job)
    if earlier is not None:
        earlier.compare(record)
    return {"job": record, "job_digest": fingerprint(record)}
