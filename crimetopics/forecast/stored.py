"""A fitted forecaster in the stored-model format. The keys used here are those in the file."""

from pathlib import Path

import pandas as pd

from crimetopics.cells.base import Cells
from crimetopics.cells.kinds import KINDS
from crimetopics.counts.coverage.gaps import Gap
from crimetopics.counts.details import EventSource, PlaceDetails
from crimetopics.counts.space_time import SpaceTimeCounts
from crimetopics.errors import InputError
from crimetopics.forecast.pipeline import Pipeline
from crimetopics.incidents.categories import weights_of
from crimetopics.incidents.events import Events
from crimetopics.incidents.periods import Calendar
from crimetopics.incidents.provenance import Provenance
from crimetopics.io.archive import Stored, reading_archive, write_archive
from crimetopics.models.base import Model
from crimetopics.models.per_category import POOLED, FittedPerCategory
from crimetopics.models.registry import MODELS
from crimetopics.sampling.core.stopping import Stopping

_KIND = "forecast"


def write_model(pipeline: Pipeline, fitted: FittedPerCategory, path: Path) -> None:
    """Write the file in place. The caller makes that atomic."""
    content = {
        "options": pipeline.to_stored(),
        "history": _store_data(fitted.data),
        "models": fitted.to_dict(),
    }
    try:
        write_archive(path, _KIND, content)
    except (TypeError, ValueError) as error:
        if pipeline.model.name in MODELS:
            raise
        raise InputError(
            f'the model "{pipeline.model.name}" cannot be saved ({error}). Let its to_dict() '
            "give only JSON values and NumPy arrays of numbers, with any NaN or infinity in an "
            "array."
        ) from error


def read_model(path: Path, model: Model | None = None) -> tuple[Pipeline, FittedPerCategory]:
    """The settings of a fit, and what it learnt.

    The file only names its model. That is looked up among the built-in ones, or is the user's own
    `model`, so that reading a file never imports or runs what the file chooses.
    """
    with reading_archive(path, _KIND) as stored:
        for version, upgrade in _UPGRADES.items():
            if stored["format_version"] <= version:
                upgrade(stored)
        options = stored["options"]
        name, given = options["model"], getattr(model, "name", type(model).__name__)
        if name in MODELS if model is None else name == given:
            cells = KINDS[options["cells"]].restore(stored["history"]["mesh"])
            pipeline = Pipeline.from_stored(options, cells, model)
            data = _read_data(stored["history"], pipeline, cells)
            return pipeline, pipeline.model.from_dict(stored["models"], data, seed=pipeline.seed)
    # Raised here, since any error within the block is reported as damage.
    if model is not None:
        remedy = "Leave out model=" if name in MODELS else "Give the model of that name"
        raise InputError(f'{path} holds the model "{name}", and not "{given}". {remedy}.')
    raise InputError(
        f'{path} holds the model "{name}", which is not built in. If it is your own, give it as '
        "model= to Forecaster.load or Forecast.load. Otherwise upgrade crimetopics."
    )


def _store_data(data: SpaceTimeCounts) -> Stored:
    calendar = data.calendar
    return {
        "places": data.places,
        "by_category": data.by_category,
        "others": data.auxiliary,
        "categories": data.categories,
        "digest": data.digest,
        "events": data.record and data.record.stored(),
        "gaps": [gap.stored() for gap in data.gaps],
        "default_points": data.default_points,
        "unlocated_categories": data.unlocated_categories,
        "calendar": {
            "first_day": calendar.periods[0].start_time.date().isoformat(),
            "last_day": calendar.last_day.date().isoformat(),
            "days": calendar.days,
        },
        "mesh": data.cells.stored(),
        "details": data.details.stored(),
        "provenance": data.provenance.to_json(),
    }


def _read_data(stored: Stored, pipeline: Pipeline, cells: Cells) -> SpaceTimeCounts:
    dates, categories, unit, source = stored["calendar"], stored["categories"], pipeline.unit, None
    periods = pd.period_range(dates["first_day"], periods=len(dates["days"]), freq=unit.freq)
    if stored["events"]:
        weights = None if pipeline.weights is None else weights_of(categories, pipeline.weights)
        source = EventSource(Events.restore(stored["events"]), categories, weights, unit, cells)
    data = SpaceTimeCounts(
        places=stored["places"],
        by_category=stored["by_category"],
        auxiliary=stored["others"],
        calendar=Calendar(unit, periods, dates["days"], pd.Timestamp(dates["last_day"])),
        cells=cells,
        cell_choice=pipeline.cells,
        categories=categories,
        details=PlaceDetails.restore(stored["details"], len(stored["places"])),
        provenance=Provenance.from_json(stored["provenance"]),
        digest=stored["digest"],
        source=source,
        gaps=[*map(Gap.restore, stored["gaps"])],
        default_points=stored["default_points"],
        unlocated_categories=stored["unlocated_categories"],
    )
    if data.counts.shape != (len(periods), len(cells)):
        raise ValueError("its parts differ in size")
    return data


def _upgrade_from_1(stored: Stored) -> None:
    """Format 1 had one model of the pooled categories, and kept no names or hours.

    Its chains ran as the options say, and left no states, and no traces but the effects'.
    """
    options, data, model = stored["options"], stored["history"], stored.pop("model")
    data["by_category"] = {" + ".join(data["categories"]): data.pop("own")}
    data["details"] = {"names": {}, "hours": None}
    stored["models"] = {
        POOLED: {"rehearsal": None, "calibrated": len(data["calendar"]["days"])} | model
    }
    if posterior := model.get("posterior"):
        (ran,) = Stopping(options["burn_in"], options["samples"], options["chains"]).looks()
        lengths = {"chains": ran.chains, "burn_in": ran.burn_in, "samples": ran.samples}
        effects = posterior["effects"].items()
        posterior |= {
            "scalars": {},
            "effects": {name: draws.reshape(ran.chains, -1) for name, draws in effects},
            "run": lengths | {"stopped_by": "as asked", "budget": None},
            "ends": None,
            "updates": 0,
            "topics_chosen_by": "setting",
        }


def _upgrade_from_2(stored: Stored) -> None:
    """Format 2 kept no incidents, and no account of what the data lacks."""
    stored["history"] |= {
        "events": None,
        "gaps": [],
        "default_points": [],
        "unlocated_categories": {},
    }


_UPGRADES = {1: _upgrade_from_1, 2: _upgrade_from_2}
