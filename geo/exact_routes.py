"""The exact optimum of the choice of patrol routes, which only a small network allows."""

from collections.abc import Iterator

import numpy as np
from scipy import optimize, sparse


def most_expected(
    adjacency: sparse.csr_array,
    lengths: np.ndarray,
    values: np.ndarray,
    top: int,
    least: float,
    most: float,
) -> float:
    """The most that `top` routes can hold: every route is listed, and HiGHS packs them.

    It is the solver's upper bound, so a search that runs out of time errs against the routes.
    """
    neighbours, sizes = [set(row) for row in adjacency.tolil().rows], lengths.tolist()

    def grown(route: list[int], length: float, offered: set, barred: set) -> Iterator[list[int]]:
        """Each connected set once, since a segment that was passed over is not offered again."""
        if length >= least:
            yield route
        while offered:
            barred = barred | {segment := offered.pop()}
            if (longer := length + sizes[segment]) <= most:
                onward = offered | (neighbours[segment] - barred)
                yield from grown([*route, segment], longer, onward, barred)

    routes = [
        route for first in range(len(sizes)) for route in grown([], 0, {first}, set(range(first)))
    ]
    members, starts = np.concatenate(routes), np.cumsum([0, *map(len, routes)])
    uses = sparse.csc_array((np.ones(len(members)), members, starts), (len(sizes), len(routes)))
    if top == 1:
        return float((values @ uses).max())
    limits = [
        optimize.LinearConstraint(uses, ub=1),
        optimize.LinearConstraint(np.ones((1, len(routes))), ub=top),
    ]
    options = {"presolve": False, "time_limit": 10}
    found = optimize.milp(-values @ uses, constraints=limits, integrality=1, options=options)
    return float(-found.mip_dual_bound)
