"""The settings of a forecast, as users give them."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass

from crimetopics.cells.mesh import Mesh
from crimetopics.incidents.categories import WeightsLike
from crimetopics.incidents.layers import LayerLike
from crimetopics.models.covariates import CovariatesLike
from crimetopics.sampling import Priors


@dataclass(eq=False)
class Options:
    """The arguments of `Forecaster`, which describes them."""

    category: str | Sequence[str] | None = None
    _: KW_ONLY
    model: str = "blend"
    period: str = "month"
    week_start: str | None = None
    hours: str | None = None
    days: str | Sequence[str] | None = None
    weights: WeightsLike | None = None
    cells: str | LayerLike | Mesh = "mesh"
    cutoff: float = 100.0
    max_edge: float = 400.0
    cell_size: float | None = None
    covariates: CovariatesLike | None = None
    built_in_covariates: bool = True
    topics: int | None = None
    lam: float = 0.0
    burn_in: int | None = None
    samples: int | None = None
    chains: int = 4
    threads: int | None = None
    priors: Priors | None = None
    random_state: int | None = 0
    progress: bool = False
