"""The commands that make and judge forecasts, each from its settings to its summary.

Whatever can be refused is refused before the long work: the folder, the settings, then the layers.
"""

import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path

import pandas as pd
import shapely

from crimetopics.errors import InputError, check_whole
from crimetopics.evaluation.checkpoints import remove_checkpoints
from crimetopics.evaluation.own_map import OwnMap
from crimetopics.evaluation.review import score
from crimetopics.evaluation.reviewed_maps import ReviewedMaps
from crimetopics.forecast.folder import folder_of
from crimetopics.forecast.result import Forecast
from crimetopics.forecaster import Forecaster
from crimetopics.geometry import DEGREES
from crimetopics.hotspots.budget import Budget
from crimetopics.hotspots.hours import check_timed
from crimetopics.hotspots.population import Population
from crimetopics.hotspots.trial import TrialDesign, check_not_a_trial
from crimetopics.incidents.periods import Frequency, forecast_window, reading_limit
from crimetopics.incidents.provenance import Provenance
from crimetopics.incidents.read import check_reading
from crimetopics.io.archive import MODEL_FILE
from crimetopics.io.atomic import recover
from crimetopics.memory import release_memory_if_large
from crimetopics.models.registry import model_type
from crimetopics.progress import track
from crimetopics.report.html.tiles import check_tiles
from crimetopics.runs.config import PreviousRun, stamp
from crimetopics.runs.job import RunConfig
from crimetopics.runs.layers import covariates_of, report_settings, with_unused_streets
from crimetopics.runs.reading import read
from crimetopics.settings.forecast import (
    BacktestSettings,
    CellSettings,
    ForecastSettings,
    HotspotSettings,
    ModelSettings,
    ReportSettings,
)
from crimetopics.settings.incidents import ReadSettings, Selection
from crimetopics.summaries.evaluation import BacktestSummary, ReviewSummary
from crimetopics.summaries.forecast import ForecastSummary
from crimetopics.threads import meanwhile

# In degrees: a study area may reach about a kilometre beyond its incidents.
_MARGIN = 0.01
# They take half a second to import, which the first stages of the work leave room for.
_FORECAST_WRITERS = partial(import_module, "crimetopics.report.forecast_files")
_EVALUATION_WRITERS = partial(import_module, "crimetopics.report.evaluation_files")


def forecast(
    job: RunConfig, out: Path, *, progress: bool = True, earlier: PreviousRun | None = None
) -> ForecastSummary:
    """Fit, predict and write. Warn of files and versions that differ from those of `earlier`."""
    asked, report = job.group(ForecastSettings), job.group(ReportSettings)
    without = ["briefing.html"] * ("areas" not in job.settings)
    without += ["schedule.csv"] * ("patrol-hours" not in job.settings)
    without += ["topics.png", "draws.nc"] * (not model_type(job.group(ModelSettings).model).sampled)
    job.command.folder.check(
        out, job.inputs, job.layers(), without=without, shareable=report.shareable
    )
    forecaster, unit = _forecaster(job, progress), frequency(job)
    hotspots = job.group(HotspotSettings)
    check_near = _check_layers(hotspots, asked, report := report_settings(job))
    incidents = read(job.inputs, reading_before_start(job, unit), progress)
    forecast_window(unit, unit.last_begun(incidents["time"].max()), asked.start, asked.horizon)
    check_near(incidents)
    if hotspots.patrol_hours:
        check_timed(incidents["time"], Provenance.from_table(incidents))
    stamped = stamp(job, incidents, earlier)

    meanwhile(partial(forecaster.fit, incidents), _FORECAST_WRITERS)
    del incidents
    release_memory_if_large()
    result = forecaster.predict(**asked.keywords(), **hotspots.keywords())
    result.summary["job"], result.summary["job_digest"] = stamped
    return _write(result, out, with_unused_streets(report, job, result.summary), progress)


def update(job: RunConfig, out: Path, *, run: Path) -> ForecastSummary:
    """Continue a run's model, and write a forecast. What is not given is as in that run."""
    if job.settings.keys() & {"boundary", "since"}:
        raise InputError("an update keeps the run's area and start. Forecast afresh to move them.")
    recover(folder_of(run))
    earlier, report = Forecast.load(run), job.group(ReportSettings)
    if earlier.summary["shareable"]:
        raise InputError(f"{run} is a shareable run, which keeps no model. Give the full one.")
    # An update may succeed its own run, unless it is shareable and so would leave no model.
    layers = job.layers() + [folder_of(run) / MODEL_FILE] * report.shareable
    without = ["briefing.html"] * (earlier.districts is None and "areas" not in job.settings)
    without += ["schedule.csv"] * (earlier.schedule is None and "patrol-hours" not in job.settings)
    job.command.folder.check(out, job.inputs, layers, without=without, shareable=report.shareable)
    forecaster, settings = Forecaster.load(run), earlier.summary["settings"]
    forecaster.threads, forecaster.progress = job.group(ModelSettings).threads, True
    usual = {"horizon": settings["horizon"], "previous": run}
    asked = ForecastSettings.from_keywords(usual | job.keywords(ForecastSettings))
    hotspots = HotspotSettings.from_keywords(
        earlier.hotspot_keywords(**job.keywords(HotspotSettings))
    )
    check_near = _check_layers(hotspots, asked, report := report_settings(job))
    reading = reading_before_start(job, Frequency.from_summary(settings))
    incidents = read(job.inputs, reading, progress=True, usual=earlier.summary["reading"])
    check_near(incidents)

    meanwhile(partial(forecaster.update, incidents), _FORECAST_WRITERS)
    del incidents
    release_memory_if_large()
    result = forecaster.predict(**asked.keywords(), **hotspots.keywords())
    result.summary["updated"] = True
    return _write(result, out, report, progress=True)


def backtest(
    job: RunConfig, out: Path, *, progress: bool = True, earlier: PreviousRun | None = None
) -> BacktestSummary:
    """Backtest and write. A run that was stopped resumes from the periods that it finished."""
    without = ["layouts.csv"] * job.settings.keys().isdisjoint({"areas", "top", "own-map"})
    without += ["schedule_scores.csv"] * ("patrol-hours" not in job.settings)
    without += ["against.csv"] * ("against" not in job.settings)
    job.command.folder.check(out, job.inputs, job.layers(), without=without)
    forecaster = _forecaster(job, progress)
    with warnings.catch_warnings(action="ignore"):
        # Their own messages say more of a missing file than a failed digest would.
        _check_maps(job)
    incidents, kept = read(job.inputs, job.group(ReadSettings), progress), out / "unfinished"
    stamped = stamp(job, incidents, earlier)

    asked = job.keywords(HotspotSettings, BacktestSettings)
    testing = partial(forecaster.backtest, incidents, **asked, checkpoints=kept)
    result, _ = meanwhile(testing, _EVALUATION_WRITERS)
    result.summary["job"], result.summary["job_digest"] = stamped
    with track("Writing", show=progress):
        result.save(out)
    remove_checkpoints(kept)
    return result.summary


def review(job: RunConfig, out: Path, *, maps: list[Path]) -> ReviewSummary:
    """Check maps against the incidents that were then recorded, and write the review."""
    job.command.folder.check(out, job.inputs, maps, job.layers(), without=["schedule_scores.csv"])
    given, reading = ReviewedMaps.read(maps), job.group(ReadSettings)
    usual = given.forecasts[0].summary["reading"] if given.forecasts else {}
    # The last night ends after the last day, and the other dates help to outline the area.
    table = read(job.inputs, reading.changed(since=None, until=None), progress=True, usual=usual)
    asked = {"since": reading.since, "until": reading.until, **job.keywords(Selection)}
    result, _ = meanwhile(partial(score, given, table, **asked), _EVALUATION_WRITERS)
    with track("Writing", show=True):
        result.save(out)
    return result.summary


def check_forecast(job: RunConfig) -> None:
    """Refuse what can be refused of a forecast without reading its incidents."""
    _forecaster(job, progress=False)
    asked, unit = job.group(ForecastSettings), frequency(job)
    _check_layers(job.group(HotspotSettings), asked, report_settings(job))
    check_reading(reading_before_start(job, unit))
    check_whole("horizon", asked.horizon, 1, unit.most_ahead)


def check_backtest(job: RunConfig) -> None:
    """Refuse what can be refused of a backtest without reading its incidents."""
    _forecaster(job, progress=False)
    _check_maps(job)
    check_reading(job.group(ReadSettings))
    job.group(BacktestSettings).within(frequency(job).most_ahead)


def frequency(job: RunConfig) -> Frequency:
    """The job's periods."""
    return Frequency.from_summary(dict(job.group(Selection)))


def reading_before_start(job: RunConfig, unit: Frequency) -> ReadSettings:
    """The job's reading, ended before its forecast starts."""
    reading = job.group(ReadSettings)
    limit = reading_limit(unit, reading.until, job.group(ForecastSettings).start)
    return reading.changed(until=str(limit)) if limit else reading


def _forecaster(job: RunConfig, progress: bool) -> Forecaster:
    given = job.keywords(Selection, CellSettings, ModelSettings)
    return Forecaster(**given | {"covariates": covariates_of(given)}, progress=progress)


def _check_layers(
    hotspots: HotspotSettings, asked: ForecastSettings, report: ReportSettings
) -> Callable[[pd.DataFrame], None]:
    """Read what a forecast will need after its fit. Give the check that it lies near incidents."""
    if report.tiles is not None:
        check_tiles(report.tiles)
    budget = Budget.from_settings(hotspots)
    run = None if asked.previous is None else Forecast.load(asked.previous)
    before = None if run is None else (run.summary, run.issued_hotspots)
    trial = TrialDesign.from_settings(asked.control_share, budget.top, before)
    check_not_a_trial(report.shareable and trial is not None)
    population = None if asked.population is None else Population.read(asked.population)

    def check_near(incidents: pd.DataFrame) -> None:
        places = incidents[["longitude", "latitude"]]
        extent = shapely.box(*places.min(), *places.max()).buffer(_MARGIN)
        budget.check_near(extent, DEGREES)
        if population is not None:
            population.check(extent, DEGREES)

    return check_near


def _check_maps(job: RunConfig) -> None:
    Budget.from_settings(job.group(HotspotSettings))
    if (own_map := job.group(BacktestSettings).own_map) is not None:
        OwnMap.read(own_map)


def _write(result: Forecast, out: Path, report: ReportSettings, progress: bool) -> ForecastSummary:
    with track("Writing", show=progress):
        issued = result.shareable() if report.shareable else result
        issued.save(out, tiles=report.tiles, backdrop=report.backdrop, title=report.title)
    return issued.summary
