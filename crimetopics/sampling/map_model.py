"""The crime model: topics are maps over cells, and documents are periods.

Virtanen and Girolami, "Precision-Recall Balanced Topic Modelling" (NeurIPS 2019), section 3.2.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats
from crimetopics.errors import InputError
from crimetopics.sampling.assignment import Counts, Tokens
from crimetopics.sampling.colouring import ColouredGraph
from crimetopics.sampling.hyperparameters import Priors
from crimetopics.sampling.mixture import check_lambda
from crimetopics.sampling.moves import Moves
from crimetopics.sampling.regression import Design

# With one topic, only the walk's long moves need tokens. So many would fill memory for little gain.
_MANY_TOKENS = 5_000_000


class MapModel:
    """What all chains share: counts[period, cell], the cells' 0/1 adjacency and the settings.

    `pinned` names a cell whose β is fixed at 0, as in the paper, and a sweep then has the paper's
    steps alone. Without one, `covariates[cell, P]` may give the maps a prior mean.
    """

    def __init__(
        self,
        counts: sparse.csr_array,
        adjacency: sparse.csr_array,
        *,
        topics: int,
        lam: float = 0.0,
        priors: Priors | None = None,
        pinned: int | None = None,
        covariates: Floats | None = None,
    ) -> None:
        check_lambda(lam)
        if pinned is not None and covariates is not None:
            raise InputError("a model with a pinned cell takes no covariates. Leave one out.")
        self.periods, self.cells = counts.shape
        self.topics = topics
        self.priors = priors or Priors()
        self.pinned = pinned
        self.graph = ColouredGraph.from_adjacency(adjacency, topics, pinned)
        self.cell_totals = np.asarray(counts.sum(axis=0), np.float64)
        order = self.graph.order
        self._ordered = ordered = counts[:, order]
        self._lam = lam
        # With one topic and no empirical part, every token has only one route.
        self.fixed_counts = Counts.of_one_topic(ordered) if topics == 1 and lam == 0 else None
        quickest = Moves.quickest(topics, counts.sum() / self.periods)
        if self.fixed_counts is not None and counts.sum() > _MANY_TOKENS:
            quickest = replace(quickest, bridge_walk=0, rescale_walk=0)
        self.moves = quickest if pinned is None else Moves()
        self.design = None
        if covariates is not None:
            self.design = Design.from_covariates(
                covariates[order],
                adjacency[order][:, order],
                self.priors.kappa,
                self.cell_totals[order],
            )

    @cached_property
    def tokens(self) -> Tokens:
        """The incidents one by one, laid out when a step first needs them."""
        return Tokens.from_counts(self._ordered, self._lam)
