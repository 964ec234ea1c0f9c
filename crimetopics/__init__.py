"""Forecast where recorded crime will concentrate, and find topics in text."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from crimetopics.errors import ConvergenceWarning, CrimetopicsWarning, InputError

__version__ = version("crimetopics")

__all__ = [
    "Backtest",
    "ConvergenceWarning",
    "Corpus",
    "CrimetopicsWarning",
    "Evaluation",
    "Forecast",
    "Forecaster",
    "InputError",
    "Mesh",
    "Priors",
    "Review",
    "TopicModel",
    "backtest",
    "build_grid",
    "build_hexagons",
    "build_mesh",
    "evaluate_topics",
    "export",
    "fetch_incidents",
    "hit_rate",
    "inspect_incidents",
    "k_divergence",
    "kl_precision",
    "kl_recall",
    "l1_distance",
    "log_score",
    "pai",
    "pei",
    "read_corpus",
    "read_incidents",
    "run_batch",
    "score",
    "score_intrusion",
    "simulate_city",
    "topic_intrusion",
    "word_intrusion",
]

# Imported on first use, so that `crimetopics --help` loads neither numba nor geopandas.
_HOMES = {
    "Backtest": "evaluation.backtest",
    "Corpus": "text.corpus.corpus",
    "Evaluation": "text.evaluation.evaluate",
    "Forecast": "forecast.result",
    "Forecaster": "forecaster",
    "Mesh": "cells.mesh",
    "Priors": "sampling",
    "Review": "evaluation.review",
    "TopicModel": "text.topic_model",
    "backtest": "forecaster",
    "build_grid": "cells.grid",
    "build_hexagons": "cells.grid",
    "build_mesh": "cells.mesh",
    "evaluate_topics": "text.evaluation.evaluate",
    "export": "report.gis.export",
    "fetch_incidents": "incidents.police_uk.fetch",
    "hit_rate": "metrics",
    "inspect_incidents": "counts.quality",
    "k_divergence": "metrics",
    "kl_precision": "metrics",
    "kl_recall": "metrics",
    "l1_distance": "metrics",
    "log_score": "metrics",
    "pai": "metrics",
    "pei": "metrics",
    "read_corpus": "text.corpus.read",
    "read_incidents": "incidents.read",
    "run_batch": "batch.batch",
    "score": "evaluation.review",
    "score_intrusion": "text.intrusion",
    "simulate_city": "incidents.simulate",
    "topic_intrusion": "text.intrusion",
    "word_intrusion": "text.intrusion",
}

if TYPE_CHECKING:
    from crimetopics.batch.batch import run_batch
    from crimetopics.cells.grid import build_grid, build_hexagons
    from crimetopics.cells.mesh import Mesh, build_mesh
    from crimetopics.counts.quality import inspect_incidents
    from crimetopics.evaluation.backtest import Backtest
    from crimetopics.evaluation.review import Review, score
    from crimetopics.forecast.result import Forecast
    from crimetopics.forecaster import Forecaster, backtest
    from crimetopics.incidents.police_uk.fetch import fetch_incidents
    from crimetopics.incidents.read import read_incidents
    from crimetopics.incidents.simulate import simulate_city
    from crimetopics.metrics import (
        hit_rate,
        k_divergence,
        kl_precision,
        kl_recall,
        l1_distance,
        log_score,
        pai,
        pei,
    )
    from crimetopics.report.gis.export import export
    from crimetopics.sampling import Priors
    from crimetopics.text.corpus.corpus import Corpus
    from crimetopics.text.corpus.read import read_corpus
    from crimetopics.text.evaluation.evaluate import Evaluation, evaluate_topics
    from crimetopics.text.intrusion import score_intrusion, topic_intrusion, word_intrusion
    from crimetopics.text.topic_model import TopicModel
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
