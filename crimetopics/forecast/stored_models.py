"""Each kind of fitted model in the stored-model format."""

from dataclasses import asdict

from crimetopics.forecast.history import History
from crimetopics.forecast.models.baselines import BASELINES, Baseline
from crimetopics.forecast.models.blend import Blend
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.models.posterior import Ends, Posterior, Topics
from crimetopics.forecast.models.recalibration import Recalibration
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.models.topic_model import TopicForecast
from crimetopics.forecast.plan import Plan
from crimetopics.mesh.stored import read_mesh, store_mesh
from crimetopics.sampling import MapState
from crimetopics.sampling.diagnostics import Diagnostic
from crimetopics.sampling.stopping import Run, Stopping
from crimetopics.storage.archive import Stored, fields_of


def store_model(model: Model) -> Stored:
    """What the model learnt, and needs for an update. A baseline is tuned again when it is read."""
    stored: Stored = {}
    if model.posterior:
        stored["posterior"] = _posterior(model.posterior)
    if rehearsal := model.rehearsal:
        mesh = store_mesh(rehearsal.history.mesh) if rehearsal.has_own_mesh else None
        stored["rehearsal"] = {"cut": rehearsal.cut, "mesh": mesh}
    if isinstance(model, Blend):
        stored["rehearsal"] |= {"shares": model.earlier, "certainty": model.certainty}
    elif isinstance(model, TopicForecast) and model.recalibration:
        stored |= {"recalibration": fields_of(model.recalibration), "calibrated": model.calibrated}
    return stored


def restore_model(stored: Stored, plan: Plan, history: History) -> Model:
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
    return Blend(rehearsal, earlier["shares"], earlier["certainty"], posterior)


def _read_rehearsal(stored: Stored | None, plan: Plan, history: History) -> Rehearsal:
    if stored is None:  # A baseline in format 1.
        return Rehearsal.of(history, plan.cells)
    mesh = history.mesh if stored["mesh"] is None else read_mesh(stored["mesh"])
    return Rehearsal(history, stored["cut"], mesh, plan.cells)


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
        "run": Run(**stored["run"]),
        "ends": ends and Ends([MapState(**state) for state in ends["states"]], ends["pinned"]),
    }
    return Posterior(**stored | parts)


def _from_format_1(stored: Stored, stopping: Stopping) -> Stored:
    """It ran as its options say, and kept no states, and no traces but the effects'."""
    (schedule,) = stopping.looks()
    effects = {name: one.reshape(schedule.chains, -1) for name, one in stored["effects"].items()}
    run = asdict(schedule) | {"stopped_by": "as asked", "budget": None}
    return stored | {"scalars": {}, "effects": effects, "run": run, "ends": None}
