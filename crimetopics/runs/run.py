"""Run one command, from its settings to its folder."""

import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import pandas as pd

from crimetopics.errors import InputError, check_whole
from crimetopics.evaluation.checkpoints import remove_checkpoints
from crimetopics.evaluation.checks import ReviewedMaps
from crimetopics.evaluation.observed import OwnMap
from crimetopics.evaluation.review import score
from crimetopics.evaluation.rolling_origin import BacktestDesign
from crimetopics.forecast.issued import Issued, folder_of
from crimetopics.forecast.orders import Orders
from crimetopics.forecast.result import Forecast
from crimetopics.forecast.sharing.reused import check_not_reused
from crimetopics.forecaster import Forecaster
from crimetopics.incidents.conditions import as_conditions
from crimetopics.incidents.filters import as_points
from crimetopics.incidents.layers import layer_label, read_boundary, read_layer
from crimetopics.incidents.layout import ADDRESS
from crimetopics.incidents.parsing.clocks import as_zones
from crimetopics.incidents.parsing.coordinates import as_crs
from crimetopics.incidents.parsing.times import check_date_format
from crimetopics.incidents.periods import Frequency, forecast_window, reading_limit
from crimetopics.incidents.read import read_incidents
from crimetopics.incidents.values import as_span
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.atomic import holding, recover
from crimetopics.progress import track
from crimetopics.report.crime_folders import BACKTEST, FORECAST, REVIEW
from crimetopics.report.formatting import Summary
from crimetopics.report.html.document import check_tiles
from crimetopics.runs.config import PreviousRun, fingerprint, record_of
from crimetopics.runs.job import RunConfig, file_and_columns
from crimetopics.runs.old_settings import Flagging, Issuing, Modelling, Reading, Testing, Window

FOLDERS = {"forecast": FORECAST, "backtest": BACKTEST}

_SAMPLED = ("blend", "topics", "paper")


def given(group: Reading | Flagging) -> dict[str, Any]:
    """The settings that have a value."""
    return {name: value for name, value in asdict(group).items() if value is not None}


def forecaster_of(modelling: Modelling, progress: bool) -> Forecaster:
    """A forecaster, which checks its settings and reads their files."""
    layers = map(file_and_columns, modelling.covariates or ())
    settings = asdict(modelling)
    settings["covariates"] = [file if column is None else (file, column) for file, column in layers]
    return Forecaster(**settings, progress=progress)


def hide_future(reading: Reading, unit: Frequency, start: str | None) -> None:
    """End the reading before the forecast starts."""
    if limit := reading_limit(unit, reading.until, start):
        reading.until = str(limit)


def read(
    inputs: list[str], reading: Reading, progress: bool, usual: dict[str, Any] | None = None
) -> pd.DataFrame:
    """The incidents. `usual` has an earlier run's settings, for any that are not given."""
    # The run's own conditions are applied later, so that an update sees the rows that fail them.
    settings: dict[str, Any] = (usual or {}) | {"where": None} | given(reading)
    for name in "exclude_points", "keep_points":
        if points := getattr(reading, name):
            settings[name] = [text.split(",") for text in points]
    columns = [ADDRESS, *(text.split("=")[0] for text in (usual or {}).get("where", ()))]
    with track("Reading", show=progress):
        return read_incidents(inputs, **settings, keep_columns=columns)


def check_orders(flagging: dict[str, Any], issuing: Issuing) -> tuple[dict[str, Any], Orders]:
    """The arguments of `predict`, and what they name."""
    if issuing.tiles is not None:
        check_tiles(issuing.tiles)
    if issuing.backdrop is not None:
        backdrop = read_layer(issuing.backdrop, "the backdrop")
        if issuing.shareable:
            check_not_reused(backdrop.columns, layer_label(issuing.backdrop, "the backdrop"))
    asked: dict[str, Any] = {"previous": issuing.previous, "population": issuing.population}
    asked |= flagging
    return asked, Orders.of(**asked)


def issue(forecast: Forecast, out: Path, issuing: Issuing, progress: bool) -> dict[str, Any]:
    """Write a forecast's folder, and give its summary."""
    with track("Writing", show=progress):
        issued = forecast.shareable() if issuing.shareable else forecast
        issued.save(out, tiles=issuing.tiles, backdrop=issuing.backdrop)
    return issued.summary


def run_job(
    job: RunConfig, out: Path, *, progress: bool, earlier: PreviousRun | None = None
) -> Summary:
    """Write the job's folder, and give its summary. Warn of what differs from `earlier`."""
    with holding(out):
        _check_folder(job, out)
        summary = (_forecast if job.kind == "forecast" else _backtest)(job, out, progress, earlier)
    if earlier is not None:
        earlier.compare_incidents(summary)
    return summary


def check_job(job: RunConfig) -> None:
    """Refuse what can be refused without reading the incidents. Warnings wait for the run."""
    for name, path in job.missing():
        raise InputError(f"{name} is {path}, which does not exist. Check the path.")
    modelling, reading = job.group(Modelling), job.group(Reading)
    with warnings.catch_warnings(action="ignore"):
        forecaster_of(modelling, progress=False)
        check_orders(given(job.group(Flagging)), job.group(Issuing))
        unit, testing = Frequency.described(asdict(modelling)), job.group(Testing)
        hide_future(reading, unit, job.group(Window).start)
        _check_reading(reading)
        if job.kind == "forecast":
            check_whole("horizon", job.group(Window).horizon, 1, unit.most_ahead)
        else:
            BacktestDesign(testing.test_periods, testing.horizon, testing.gap).check(unit)
        if testing.own_map is not None:
            OwnMap.read(testing.own_map)


def _check_folder(job: RunConfig, out: Path) -> None:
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


def _forecast(job: RunConfig, out: Path, progress: bool, earlier: PreviousRun | None) -> Summary:
    modelling, reading = job.group(Modelling), job.group(Reading)
    issuing, window = job.group(Issuing), job.group(Window)
    forecaster, unit = forecaster_of(modelling, progress), Frequency.described(asdict(modelling))
    asked, orders = check_orders(given(job.group(Flagging)), issuing)
    hide_future(reading, unit, window.start)
    incidents = read(job.inputs, reading, progress)
    forecast_window(unit, unit.last_begun(incidents["time"].max()), window.start, window.horizon)
    orders.check_near(incidents)
    stamp = _stamp(job, earlier)

    result = forecaster.fit(incidents).predict(window.horizon, start=window.start, **asked)
    result.summary |= stamp
    return issue(result, out, issuing, progress)


def _backtest(job: RunConfig, out: Path, progress: bool, earlier: PreviousRun | None) -> Summary:
    forecaster, testing = forecaster_of(job.group(Modelling), progress), job.group(Testing)
    asked = given(job.group(Flagging)) | asdict(testing)
    with warnings.catch_warnings(action="ignore"):
        # Their own messages say more of a missing file than a failed digest would.
        check_orders(given(job.group(Flagging)), Issuing())
        if testing.own_map is not None:
            OwnMap.read(testing.own_map)
    incidents, kept = read(job.inputs, job.group(Reading), progress), out / "unfinished"
    stamp = _stamp(job, earlier)

    result = forecaster.backtest(incidents, **asked, checkpoints=kept)
    result.summary |= stamp
    with track("Writing", show=progress):
        result.save(out)
    remove_checkpoints(kept)
    return result.summary


def _stamp(job: RunConfig, earlier: PreviousRun | None) -> Summary:
    """What the summary gains. A shareable one keeps the digest alone."""
    record = record_of(job)
    if earlier is not None:
        earlier.compare(record)
    return {"job": record, "job_digest": fingerprint(record)}


def run_update(
    run: Path,
    inputs: list[str],
    out: Path,
    reading: Reading,
    flagging: Flagging,
    issuing: Issuing,
    *,
    start: str | None,
    horizon: int | None,
    threads: int | None,
) -> Summary:
    """Continue a run's model, and write a forecast. What is not given is as in that run."""
    if reading.boundary or reading.since:
        raise InputError("an update keeps the run's area and start. Forecast afresh to move them.")
    with holding(out):
        recover(folder_of(run))
        earlier = Issued.of(run)
        if earlier.summary["shareable"]:
            raise InputError(f"{run} is a shareable run, which keeps no model. Give the full one.")
        # An update may succeed its own run, unless it is shareable and so would leave no model.
        layers = [flagging.areas, issuing.backdrop, issuing.population]
        layers += [folder_of(run) / MODEL_FILE] * issuing.shareable
        without = ["briefing.html"] * (earlier.districts is None and flagging.areas is None)
        FORECAST.check(out, inputs, layers, without=without, shareable=issuing.shareable)
        forecaster, settings = Forecaster.load(run), earlier.summary["settings"]
        forecaster.threads, forecaster.progress = threads, True
        issuing.previous = issuing.previous or run
        asked, orders = check_orders(earlier.flagging(given(flagging)), issuing)
        hide_future(reading, Frequency.described(settings), start)
        incidents = read(inputs, reading, progress=True, usual=earlier.summary["reading"])
        orders.check_near(incidents)

        horizon = settings["horizon"] if horizon is None else horizon
        result = forecaster.update(incidents).predict(horizon, start=start, **asked)
        result.summary["updated"] = True
        return issue(result, out, issuing, progress=True)


def run_review(
    maps: list[Path], inputs: list[str], out: Path, reading: Reading, **choices: Any
) -> Summary:
    """Check maps against the incidents that came, and write the review. `choices` are `score`'s."""
    with holding(out):
        REVIEW.check(out, inputs, maps, reading.boundary, choices.get("weights"))
        given = ReviewedMaps.of(maps)
        usual = given.forecasts[0].summary["reading"] if given.forecasts else {}
        # The last night ends after the last day, and the other dates help to outline the area.
        undated = replace(reading, since=None, until=None)
        table = read(inputs, undated, progress=True, usual=usual)
        result = score(given, table, since=reading.since, until=reading.until, **choices)
        with track("Writing", show=True):
            result.save(out)
    return result.summary
