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
    "Backtest": "forecast.backtesting.result",
    "Corpus": "text.corpora",
    "Evaluation": "text.evaluation.result",
    "Forecast": "forecast.result",
    "Forecaster": "forecast.forecaster",
    "Mesh": "mesh",
    "Priors": "sampling",
    "Review": "forecast.reviewing.result",
    "TopicModel": "text.topic_model",
    "backtest": "forecast.forecaster",
    "build_grid": "mesh",
    "build_hexagons": "mesh",
    "build_mesh": "mesh",
    "evaluate_topics": "text.evaluation.evaluate",
    "export": "report.gis.export",
    "fetch_incidents": "incidents.fetching",
    "hit_rate": "forecast.measures",
    "inspect_incidents": "forecast.inspection",
    "k_divergence": "metrics",
    "kl_precision": "metrics",
    "kl_recall": "metrics",
    "l1_distance": "metrics",
    "log_score": "forecast.measures",
    "pai": "forecast.measures",
    "pei": "forecast.measures",
    "read_corpus": "text.corpora",
    "read_incidents": "incidents.read",
    "run_batch": "batch.batch",
    "score": "forecast.reviewing.score",
    "score_intrusion": "text.intrusion",
    "simulate_city": "incidents.simulate",
    "topic_intrusion": "text.intrusion",
    "word_intrusion": "text.intrusion",
}

if TYPE_CHECKING:
    from crimetopics.batch.batch import run_batch
    from crimetopics.forecast.backtesting.result import Backtest
    from crimetopics.forecast.forecaster import Forecaster, backtest
    from crimetopics.forecast.inspection import inspect_incidents
    from crimetopics.forecast.measures import hit_rate, log_score, pai, pei
    from crimetopics.forecast.result import Forecast
    from crimetopics.forecast.reviewing.result import Review
    from crimetopics.forecast.reviewing.score import score
    from crimetopics.incidents.fetching import fetch_incidents
    from crimetopics.incidents.read import read_incidents
    from crimetopics.incidents.simulate import simulate_city
    from crimetopics.mesh import Mesh, build_grid, build_hexagons, build_mesh
    from crimetopics.metrics import k_divergence, kl_precision, kl_recall, l1_distance
    from crimetopics.report.gis.export import export
    from crimetopics.sampling import Priors
    from crimetopics.text.corpora import Corpus, read_corpus
    from crimetopics.text.evaluation.evaluate import evaluate_topics
    from crimetopics.text.evaluation.result import Evaluation
    from crimetopics.text.intrusion import score_intrusion, topic_intrusion, word_intrusion
    from crimetopics.text.topic_model import TopicModel
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
