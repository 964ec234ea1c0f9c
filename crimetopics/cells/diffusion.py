"""Kernel density along streets, as the flow of heat (McSwiggan, Baddeley and Nair 2017).

On a straight street the kernel is a bell. At a junction it divides among the arms, so no mass is
gained or lost, and a uniform density stays uniform. Its cost does not grow with its width.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from crimetopics.arrays import Floats, Ints, Ints32
from crimetopics.sampling.core.jit import kernel

# Implicit steps of the heat equation. One would give a two-sided exponential, and many a Gaussian.
_STEPS = 3


class _Kernel:
    """Linear finite elements no longer than the bandwidth, with their masses lumped."""

    def __init__(self, junctions: Ints, lengths: Floats, bandwidth: float) -> None:
        self._parts = parts = np.ceil(lengths / bandwidth).astype(np.int64)
        self._first, self._length = np.cumsum(parts) - parts, lengths / parts
        cell = np.repeat(np.arange(len(parts)), parts)
        # The nodes within segments are numbered on from the junctions.
        inner = junctions.max() + np.arange(len(cell)) - cell
        self._nodes = nodes = np.column_stack([inner, inner + 1])
        nodes[self._first, 0], nodes[self._first + parts - 1, 1] = junctions.T
        length, size = self._length[cell], nodes.max() + 1

        halves = np.repeat(length / 2, 2), (np.repeat(cell, 2), nodes.ravel())
        self._gather = sparse.csr_array(halves, shape=(len(parts), size))
        self._mass: Floats = self._gather.sum(axis=0)
        # Going to the nodes and back already spreads a point by a variance of length² / 3.
        flow = (bandwidth**2 - length**2 / 3) / (2 * _STEPS) / length
        links = sparse.coo_array((flow, tuple(nodes.T)), shape=(size, size))
        links = links + links.T
        step = sparse.csc_array(sparse.diags_array(self._mass + links.sum(axis=0)) - links)
        # Only arrays are kept: SuperLU's memory leaks unless the thread that took it frees it.
        factors = splu(step, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
        lower, self._place = sparse.csc_array(sparse.tril(factors.L, -1)), factors.perm_c.copy()
        self._factors = lower.indptr, lower.indices, lower.data, factors.U.diagonal()

    def scatter(self, cell: Ints, along: Floats) -> sparse.csr_array:
        """[node, place]: each place on a segment, shared between the nodes on either side."""
        position = along / self._length[cell]
        nth = np.minimum(position.astype(np.int64), self._parts[cell] - 1)
        shares = np.column_stack([1 - (position - nth), position - nth]).ravel()
        entries = self._nodes[self._first[cell] + nth].ravel(), np.repeat(np.arange(len(cell)), 2)
        return sparse.csr_array((shares, entries), shape=(len(self._mass), len(cell)))

    def spread(self, load: Floats) -> Floats:
        """Each segment's mass, given each node's."""
        # Far from any load the density would be subnormal, which is slow.
        density = load / self._mass + 1e-30 * load.sum()
        ordered = np.empty_like(density)
        for _ in range(_STEPS):
            ordered[self._place] = self._mass * density
            _solve(*self._factors, ordered)
            density = ordered[self._place]
        return np.asarray(self._gather @ density)


@kernel
def _solve(starts: Ints32, rows: Ints32, lower: Floats, diagonal: Floats, values: Floats) -> None:
    """Multiply the values by the inverse of L D Lᵀ, given L's columns below its unit diagonal."""
    for column in range(len(values)):
        for entry in range(starts[column], starts[column + 1]):
            values[rows[entry]] -= lower[entry] * values[column]
    for column in range(len(values) - 1, -1, -1):
        total = values[column] / diagonal[column]
        for entry in range(starts[column], starts[column + 1]):
            total -= lower[entry] * values[rows[entry]]
        values[column] = total


class Diffusion(dict[float, _Kernel]):
    """The kernel of each bandwidth on a network, made when it is first asked for."""

    def __init__(self, junctions: Ints, lengths: Floats) -> None:
        self._junctions, self._lengths = junctions, lengths

    def __missing__(self, bandwidth: float) -> _Kernel:
        return self.setdefault(bandwidth, _Kernel(self._junctions, self._lengths, bandwidth))


class NetworkSmoother:
    """Spreads weights from so many `points`, each with a `share` some metres `along` a `cell`."""

    def __init__(
        self, kernels: Diffusion, points: int, point: Ints, cell: Ints, share: Floats, along: Floats
    ) -> None:
        self._kernels, self._cell, self._along = kernels, cell, along
        entries = share, (np.arange(len(point)), point)
        self._shares = sparse.csr_array(entries, shape=(len(point), points))
        self._to_nodes: dict[float, sparse.csr_array] = {}

    def spread(self, weights: Floats, bandwidth: float) -> Floats:
        """Each segment's mass under a kernel whose standard deviation is `bandwidth` metres."""
        heat = self._kernels[bandwidth]
        if bandwidth not in self._to_nodes:
            self._to_nodes[bandwidth] = heat.scatter(self._cell, self._along) @ self._shares
        return heat.spread(self._to_nodes[bandwidth] @ weights)
