"""A fitted forecaster in the stored-model format. The names used here are those in the file."""

from dataclasses import asdict, replace
from pathlib import Path

import geopandas as gpd
import pandas as pd

from crimetopics.forecast.covariates import Layer
from crimetopics.forecast.details import Details
from crimetopics.forecast.events import Events
from crimetopics.forecast.fitted import POOLED, Fitted
from crimetopics.forecast.gaps import Gap
from crimetopics.forecast.history import History
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.options import Options
from crimetopics.forecast.periods import Calendar, Unit
from crimetopics.forecast.plan import Plan
from crimetopics.forecast.stored_models import restore_model, store_model
from crimetopics.incidents.provenance import Provenance
from crimetopics.mesh import Mesh
from crimetopics.mesh.stored import read_mesh, read_shapes, store_mesh, store_shapes
from crimetopics.sampling import Priors
from crimetopics.storage.archive import Stored, reading_archive, write_archive

_KIND = "forecast"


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

        def restore(name: str, own: History) -> Model:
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


def _history(history: History) -> Stored:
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


def _read_history(stored: Stored, unit: Unit, mesh: Mesh) -> History:
    dates = stored["calendar"]
    periods = pd.period_range(dates["first_day"], periods=len(dates["days"]), freq=unit.freq)
    calendar = Calendar(unit, periods, dates["days"], pd.Timestamp(dates["last_day"]))
    provenance = Provenance.from_json(stored["provenance"])
    details = Details.restore(stored["details"], len(stored["places"]))
    parts: Stored = {
        "calendar": calendar,
        "mesh": mesh,
        "details": details,
        "provenance": provenance,
        # Formats 1 and 2 have neither.
        "events": stored.get("events") and Events.restore(stored["events"]),
        "gaps": [*map(Gap.restore, stored.get("gaps", ()))],
    }
    return History(**stored | parts)
