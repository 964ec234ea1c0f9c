"""Each kind of fitted model in the stored-model format."""

from dataclasses import asdict

from crimetopics.forecast.history import History
from crimetopics.forecast.models.baselines import BASELINES, Baseline
from crimetopics.forecast.models.blend import Blend
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.models.posterior import Posterior, Topics
from crimetopics.forecast.models.recalibration import Recalibration
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.models.topic_model import TopicForecast
from crimetopics.forecast.plan import Plan
from crimetopics.mesh.stored import read_mesh, store_mesh
from crimetopics.sampling.diagnostics import Diagnostic
from crimetopics.storage.archive import Stored, fields_of


def store_model(model: Model) -> Stored:
    """What the model learnt. A baseline is tuned again when it is read."""
    if (posterior := model.posterior) is None:
        return {}
    diagnostics = {name: asdict(found) for name, found in posterior.diagnostics.items()}
    parts = {"topics": fields_of(posterior.topics), "diagnostics": diagnostics}
    stored: Stored = {"posterior": fields_of(posterior) | parts}
    if isinstance(model, Blend):
        rehearsal = model.rehearsal
        mesh = store_mesh(rehearsal.history.mesh) if rehearsal.has_own_mesh else None
        earlier = {"shares": model.earlier, "certainty": model.certainty}
        stored["rehearsal"] = {"cut": rehearsal.cut, "mesh": mesh, **earlier}
    elif isinstance(model, TopicForecast) and model.recalibration:
        stored["recalibration"] = fields_of(model.recalibration)
    return stored


def restore_model(stored: Stored, plan: Plan, history: History) -> Model:
    """The inverse of `store_model`."""
    if plan.model in BASELINES:
        return Baseline(plan.model, Rehearsal.of(history, plan.cells))
    parts = stored["posterior"]
    diagnostics = {name: Diagnostic(**found) for name, found in parts["diagnostics"].items()}
    posterior = Posterior(
        **parts | {"topics": Topics(**parts["topics"]), "diagnostics": diagnostics}
    )
    if plan.model != "blend":
        recalibration = Recalibration(**stored["recalibration"]) if plan.sampling.lam else None
        return TopicForecast(history, plan.sampling.lam, posterior, recalibration)
    earlier = stored["rehearsal"]
    mesh = history.mesh if earlier["mesh"] is None else read_mesh(earlier["mesh"])
    rehearsal = Rehearsal(history, earlier["cut"], mesh)
    return Blend(rehearsal, earlier["shares"], earlier["certainty"], posterior)
