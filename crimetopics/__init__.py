"""Forecast where recorded crime will concentrate."""

from importlib import import_module
from importlib.metadata import version
from typing import TYPE_CHECKING

from crimetopics.errors import ConvergenceWarning, CrimetopicsWarning, InputError

__version__ = version("crimetopics")

__all__ = [
    "ConvergenceWarning",
    "CrimetopicsWarning",
    "Forecast",
    "Forecaster",
    "InputError",
    "Mesh",
    "Priors",
    "build_mesh",
    "read_incidents",
    "simulate_city",
]

# Imported on first use, so that `crimetopics --help` loads neither numba nor geopandas.
_HOMES = {
    "Forecast": "forecast.result",
    "Forecaster": "forecast.forecaster",
    "Mesh": "mesh",
    "Priors": "sampling",
    "build_mesh": "mesh",
    "read_incidents": "incidents.read",
    "simulate_city": "incidents.simulate",
}

if TYPE_CHECKING:
    from crimetopics.forecast.forecaster import Forecaster
    from crimetopics.forecast.result import Forecast
    from crimetopics.incidents.read import read_incidents
    from crimetopics.incidents.simulate import simulate_city
    from crimetopics.mesh import Mesh, build_mesh
    from crimetopics.sampling import Priors
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, "__version__"]
