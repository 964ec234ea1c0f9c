"""A fitted forecaster in the stored-model format. The names used here are those in the file."""

import io
from dataclasses import asdict, fields, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Geometries
from crimetopics.forecast.covariates import Layer
from crimetopics.forecast.history import History
from crimetopics.forecast.models.baselines import BASELINES, Baseline
from crimetopics.forecast.models.blend import Blend
from crimetopics.forecast.models.outlook import Model
from crimetopics.forecast.models.posterior import Posterior, Topics
from crimetopics.forecast.models.recalibration import Recalibration
from crimetopics.forecast.models.rehearsal import Rehearsal
from crimetopics.forecast.models.topic_model import TopicForecast
from crimetopics.forecast.options import Options, Plan
from crimetopics.forecast.periods import Calendar, Unit
from crimetopics.incidents.provenance import Provenance
from crimetopics.mesh import Mesh
from crimetopics.sampling import Priors
from crimetopics.sampling.diagnostics import Diagnostic
from crimetopics.storage.archive import reading_archive, write_archive

_KIND = "forecast"

Stored = dict[str, Any]


def write_model(path: Path, plan: Plan, history: History, model: Model) -> None:
    """Write the file in place."""
    content = {"options": _options(plan), "history": _history(history), "model": _model(model)}
    write_archive(path, _KIND, content)


def read_model(path: Path) -> tuple[Options, History, Model]:
    """The options of the fit, with every default filled in, and what it learnt."""
    with reading_archive(path, _KIND) as stored:
        mesh = _read_mesh(stored["history"]["mesh"])
        options = _read_options(stored["options"], mesh)
        plan = Plan.of(options)
        history = _read_history(stored["history"], plan.unit, mesh)
        if history.counts.shape != (len(history.calendar), len(mesh)):
            raise ValueError("its parts differ in size")
        return options, history, _read_model(stored["model"], plan, history)


def _options(plan: Plan) -> Stored:
    sampling, cells = plan.sampling, plan.cells
    return {
        "category": plan.categories or None,
        "model": plan.model,
        "period": plan.unit.name,
        "cutoff": cells.cutoff,
        "max_edge": cells.max_edge,
        **cells.describe(),
        "covariates": [_layer(layer) for layer in sampling.layers],
        "built_in_covariates": sampling.built_in_covariates,
        "topics": sampling.topics,
        "lam": sampling.lam,
        **{name: int(value) for name, value in asdict(sampling.schedule).items()},
        "priors": {name: float(value) for name, value in asdict(sampling.priors).items()},
        "random_state": sampling.seed,
    }


def _read_options(stored: Stored, mesh: Mesh) -> Options:
    layers = {}
    for layer in stored["covariates"]:
        values = layer["values"]
        table = gpd.GeoDataFrame(geometry=_read_shapes(layer["shapes"]), crs=layer["crs"])
        layers[layer["name"]] = table if values is None else (table.assign(value=values), "value")
    cells = mesh if stored["cells"] == "polygons" else stored["cells"]
    return replace(
        Options(**stored), priors=Priors(**stored["priors"]), covariates=layers or None, cells=cells
    )


def _layer(layer: Layer) -> Stored:
    shapes, crs = _shapes(layer.shapes.to_numpy()), layer.shapes.crs.to_wkt()
    return {"name": layer.name, "shapes": shapes, "crs": crs, "values": layer.values}


def _history(history: History) -> Stored:
    calendar = history.calendar
    return _fields(history) | {
        "calendar": {
            "first_day": calendar.periods[0].start_time.date().isoformat(),
            "last_day": calendar.last_day.date().isoformat(),
            "days": calendar.days,
        },
        "mesh": _mesh(history.mesh),
        "provenance": asdict(history.provenance),
    }


def _read_history(stored: Stored, unit: Unit, mesh: Mesh) -> History:
    dates = stored["calendar"]
    periods = pd.period_range(dates["first_day"], periods=len(dates["days"]), freq=unit.freq)
    calendar = Calendar(unit, periods, dates["days"], pd.Timestamp(dates["last_day"]))
    provenance = Provenance(**stored["provenance"])
    return replace(History(**stored), calendar=calendar, mesh=mesh, provenance=provenance)


def _mesh(mesh: Mesh) -> Stored:
    assert mesh.crs is not None
    attributes = None
    if (table := mesh.attributes) is not None:
        # A column of mixed objects has no type in Parquet, or in a GeoPackage.
        mixed = {name: "string" for name in table if table[name].dtype == object}
        attributes = np.frombuffer(table.astype(mixed).to_parquet(), np.uint8)
    return {
        "centres": mesh.centres,
        "polygons": _shapes(mesh.polygons),
        "adjacency": mesh.adjacency,
        "outline": _shapes(np.array([mesh.outline])),
        "crs": mesh.crs.srs,
        "attributes": attributes,
    }


def _read_mesh(stored: Stored) -> Mesh:
    attributes = stored["attributes"]
    return Mesh(
        stored["centres"],
        _read_shapes(stored["polygons"]),
        stored["adjacency"],
        _read_shapes(stored["outline"])[0],
        CRS(stored["crs"]),
        None if attributes is None else pd.read_parquet(io.BytesIO(attributes.tobytes())),
    )


def _model(model: Model) -> Stored:
    if (posterior := model.posterior) is None:
        return {}
    diagnostics = {name: asdict(found) for name, found in posterior.diagnostics.items()}
    parts = {"topics": _fields(posterior.topics), "diagnostics": diagnostics}
    stored: Stored = {"posterior": _fields(posterior) | parts}
    if isinstance(model, Blend):
        rehearsal = model.rehearsal
        mesh = _mesh(rehearsal.history.mesh) if rehearsal.has_own_mesh else None
        earlier = {"shares": model.earlier, "certainty": model.certainty}
        stored["rehearsal"] = {"cut": rehearsal.cut, "mesh": mesh, **earlier}
    elif isinstance(model, TopicForecast) and model.recalibration:
        stored["recalibration"] = _fields(model.recalibration)
    return stored


def _read_model(stored: Stored, plan: Plan, history: History) -> Model:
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
    mesh = history.mesh if earlier["mesh"] is None else _read_mesh(earlier["mesh"])
    rehearsal = Rehearsal(history, earlier["cut"], mesh)
    return Blend(rehearsal, earlier["shares"], earlier["certainty"], posterior)


def _fields(value: Any) -> Stored:
    """Like `asdict`, without its copies."""
    return {field.name: getattr(value, field.name) for field in fields(value)}


def _shapes(shapes: Geometries) -> Stored:
    blobs = shapely.to_wkb(shapes, byte_order=1)
    return {"wkb": np.frombuffer(b"".join(blobs), np.uint8), "ends": np.cumsum([*map(len, blobs)])}


def _read_shapes(stored: Stored) -> Geometries:
    blobs = [blob.tobytes() for blob in np.split(stored["wkb"], stored["ends"][:-1])]
    return np.asarray(shapely.from_wkb(np.array(blobs, object)))
