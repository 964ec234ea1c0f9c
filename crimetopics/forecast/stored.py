"""A fitted forecaster in the stored-model format. The names used here are those in the file."""

from dataclasses import asdict, replace
from pathlib import Path

import geopandas as gpd
import pandas as pd

from crimetopics.cells.mesh import Mesh, read_mesh, read_shapes, store_mesh, store_shapes
from crimetopics.counts.coverage.gaps import Gap
from crimetopics.counts.space_time import PlaceDetails, SpaceTimeCounts
from crimetopics.forecast.plan import Plan
from crimetopics.incidents.events import Events
from crimetopics.incidents.periods import Calendar, Frequency
from crimetopics.incidents.provenance import Provenance
from crimetopics.io.archive import Stored, fields_of, reading_archive, write_archive
from crimetopics.models.base import Model
from crimetopics.models.baselines import BASELINES, Baseline
from crimetopics.models.covariates import Layer
from crimetopics.models.ensemble import Ensemble
from crimetopics.models.options import Options
from crimetopics.models.per_category import POOLED, Fitted
from crimetopics.models.topic.model import Recalibration, TopicForecast
from crimetopics.models.topic.posterior import FinalStates, Posterior, Topics
from crimetopics.models.validation import RollingValidation
from crimetopics.sampling import MapState, Priors
from crimetopics.sampling.core.stopping import ChainRun, Diagnostic, Stopping

_KIND = "forecast"


def store_model(model: Model) -> Stored:
    """What the model learnt, and needs for an update. A baseline is tuned again when it is read."""
    stored: Stored = {}
    if model.posterior:
        stored["posterior"] = _posterior(model.posterior)
    if rehearsal := model.rehearsal:
        mesh = store_mesh(rehearsal.history.mesh) if rehearsal.has_own_mesh else None
        stored["rehearsal"] = {"cut": rehearsal.cut, "mesh": mesh}
    if isinstance(model, Ensemble):
        stored["rehearsal"] |= {"shares": model.earlier, "certainty": model.certainty}
    elif isinstance(model, TopicForecast) and model.recalibration:
        stored |= {"recalibration": fields_of(model.recalibration), "calibrated": model.calibrated}
    return stored


def restore_model(stored: Stored, plan: Plan, history: SpaceTimeCounts) -> Model:
    """The inverse of `store_model`."""
    if plan.model in BASELINES:
        return Baseline(plan.model, _read_rehearsal(stored.get("rehearsal"), plan, history))
    posterior, lam = _read_posterior(stored["posterior"], plan), plan.sampling.lam
    if plan.model != "blend":
        recalibration = Recalibration(**stored["recalibration"]) if lam else None
        calibrated = stored.get("calibrated", len(history.calendar))
        return TopicForecast(history, lam, posterior, recalibration, calibrated)
    earlier = stored["rehearsal"]
    rehearsal = _read_rehearsal(earlier, plan, history)
    return Ensemble(rehearsal, earlier["shares"], earlier["certainty"], posterior)


def _read_rehearsal(
    stored: Stored | None, plan: Plan, history: SpaceTimeCounts
) -> RollingValidation:
    if stored is None:  # A baseline in format 1.
        return RollingValidation.of(history, plan.cells)
    mesh = history.mesh if stored["mesh"] is None else read_mesh(stored["mesh"])
    return RollingValidation(history, stored["cut"], mesh, plan.cells)


def _posterior(posterior: Posterior) -> Stored:
    ends = posterior.ends
    return fields_of(posterior) | {
        "topics": fields_of(posterior.topics),
        "diagnostics": {name: asdict(found) for name, found in posterior.diagnostics.items()},
        "run": asdict(posterior.run),
        "ends": ends and {"states": list(map(fields_of, ends.states)), "pinned": ends.pinned},
    }


def _read_posterior(stored: Stored, plan: Plan) -> Posterior:
    if "run" not in stored:
        stored = _from_format_1(stored, plan.sampling.stopping)
    ends = stored["ends"]
    parts: Stored = {
        "topics": Topics(**stored["topics"]),
        "diagnostics": {name: Diagnostic(**found) for name, found in stored["diagnostics"].items()},
        "run": ChainRun(**stored["run"]),
        "ends": ends
        and FinalStates([MapState(**state) for state in ends["states"]], ends["pinned"]),
    }
    return Posterior(**stored | parts)


def _from_format_1(stored: Stored, stopping: Stopping) -> Stored:
    """It ran as its options say, and kept no states, and no traces but the effects'."""
    (schedule,) = stopping.looks()
    effects = {name: one.reshape(schedule.chains, -1) for name, one in stored["effects"].items()}
    run = asdict(schedule) | {"stopped_by": "as asked", "budget": None}
    return stored | {"scalars": {}, "effects": effects, "run": run, "ends": None}


def write_model(path: Path, fitted: Fitted) -> None:
    """Write the file in place."""
    strands = fitted.strands.items()
    content = {
        "options": _options(fitted.plan),
        "history": _history(fitted.history),
        "models": {name: store_model(one.model) for name, one in strands if not one.borrowed},
    }
    write_archive(path, _KIND, content)


def read_model(path: Path) -> tuple[Options, Fitted]:
    """The options of the fit, and what it learnt."""
    with reading_archive(path, _KIND) as stored:
        if stored["format_version"] == 1:
            _upgrade_from_1(stored)
        mesh = read_mesh(stored["history"]["mesh"])
        options = _read_options(stored["options"], mesh)
        plan = Plan.of(options)
        history = _read_history(stored["history"], plan.unit, mesh)
        if history.counts.shape != (len(history.calendar), len(mesh)):
            raise ValueError("its parts differ in size")

        def restore(name: str, own: SpaceTimeCounts) -> Model:
            return restore_model(stored["models"][name], plan, own)

        return options, Fitted.assemble(plan, history, restore)


def _upgrade_from_1(stored: Stored) -> None:
    """Version 1 had one model, pooled the chosen categories, and kept no names or hours."""
    history = stored["history"]
    history["by_category"] = {" + ".join(history["categories"]): history.pop("own")}
    history["details"] = {"names": {}, "hours": None}
    stored["models"] = {POOLED: stored.pop("model")}


def _options(plan: Plan) -> Stored:
    sampling, cells = plan.sampling, plan.cells
    return {
        "category": plan.categories or None,
        "model": plan.model,
        **plan.unit.describe(),
        "weights": plan.weights,
        "cutoff": cells.cutoff,
        "max_edge": cells.max_edge,
        **cells.describe(),
        "covariates": [_layer(layer) for layer in sampling.layers],
        "built_in_covariates": sampling.built_in_covariates,
        "lam": sampling.lam,
        **sampling.stored_options(),
        "priors": {name: float(value) for name, value in asdict(sampling.priors).items()},
        "random_state": sampling.seed,
    }


def _read_options(stored: Stored, mesh: Mesh) -> Options:
    layers = {}
    for layer in stored["covariates"]:
        values = layer["values"]
        table = gpd.GeoDataFrame(geometry=read_shapes(layer["shapes"]), crs=layer["crs"])
        layers[layer["name"]] = table if values is None else (table.assign(value=values), "value")
    cells = mesh if stored["cells"] == "polygons" else stored["cells"]
    return replace(
        Options(**stored), priors=Priors(**stored["priors"]), covariates=layers or None, cells=cells
    )


def _layer(layer: Layer) -> Stored:
    shapes, crs = store_shapes(layer.shapes.to_numpy()), layer.shapes.crs.to_wkt()
    return {"name": layer.name, "shapes": shapes, "crs": crs, "values": layer.values}


def _history(history: SpaceTimeCounts) -> Stored:
    calendar = history.calendar
    return {
        "places": history.places,
        "by_category": history.by_category,
        "others": history.others,
        "categories": history.categories,
        "digest": history.digest,
        "events": history.events and history.events.stored(),
        "gaps": [gap.stored() for gap in history.gaps],
        "default_points": history.default_points,
        "unlocated_categories": history.unlocated_categories,
        "calendar": {
            "first_day": calendar.periods[0].start_time.date().isoformat(),
            "last_day": calendar.last_day.date().isoformat(),
            "days": calendar.days,
        },
        "mesh": store_mesh(history.mesh),
        "details": history.details.stored(),
        "provenance": history.provenance.to_json(),
    }


def _read_history(stored: Stored, unit: Frequency, mesh: Mesh) -> SpaceTimeCounts:
    dates = stored["calendar"]
    periods = pd.period_range(dates["first_day"], periods=len(dates["days"]), freq=unit.freq)
    calendar = Calendar(unit, periods, dates["days"], pd.Timestamp(dates["last_day"]))
    provenance = Provenance.from_json(stored["provenance"])
    details = PlaceDetails.restore(stored["details"], len(stored["places"]))
    parts: Stored = {
        "calendar": calendar,
        "mesh": mesh,
        "details": details,
        "provenance": provenance,
        # Formats 1 and 2 have neither.
        "events": stored.get("events") and Events.restore(stored["events"]),
        "gaps": [*map(Gap.restore, stored.get("gaps", ()))],
    }
    return SpaceTimeCounts(**stored | parts)
