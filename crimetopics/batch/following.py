"""The runs that follow a forecast: its update and its review."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from crimetopics.batch import steps
from crimetopics.batch.settings import Flagging, Issuing, Reading
from crimetopics.errors import InputError
from crimetopics.forecast.forecaster import Forecaster
from crimetopics.forecast.issued import Issued, folder_of
from crimetopics.forecast.periods import Unit
from crimetopics.forecast.reviewing.maps import Maps
from crimetopics.forecast.reviewing.score import score
from crimetopics.progress import track
from crimetopics.report.folder import FORECAST, REVIEW
from crimetopics.report.wording import Summary
from crimetopics.storage.archive import MODEL_FILE
from crimetopics.storage.atomic import holding, recover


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
        asked, orders = steps.check_orders(earlier.flagging(steps.given(flagging)), issuing)
        steps.hide_future(reading, Unit.described(settings), start)
        incidents = steps.read(inputs, reading, progress=True, usual=earlier.summary["reading"])
        orders.check_near(incidents)

        horizon = settings["horizon"] if horizon is None else horizon
        result = forecaster.update(incidents).predict(horizon, start=start, **asked)
        result.summary["updated"] = True
        return steps.issue(result, out, issuing, progress=True)


def run_review(
    maps: list[Path], inputs: list[str], out: Path, reading: Reading, **choices: Any
) -> Summary:
    """Check maps against the incidents that came, and write the review. `choices` are `score`'s."""
    with holding(out):
        REVIEW.check(out, inputs, maps, reading.boundary, choices.get("weights"))
        given = Maps.of(maps)
        usual = given.forecasts[0].summary["reading"] if given.forecasts else {}
        # The last night ends after the last day, and the other dates help to outline the area.
        undated = replace(reading, since=None, until=None)
        table = steps.read(inputs, undated, progress=True, usual=usual)
        result = score(given, table, since=reading.since, until=reading.until, **choices)
        with track("Writing", show=True):
            result.save(out)
    return result.summary
