"""Join the small pieces that clipping leaves, whose density of incidents would be noise."""

from collections import defaultdict

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.cluster.hierarchy import DisjointSet

from crimetopics.arrays import Floats, Geometries, Ints


def join_slivers(
    pieces: Geometries, pairs: Ints, lengths: Floats, least_area: float, reach: float
) -> Ints:
    """The cell of each piece, numbered in the pieces' order, given pairs[n, 2] that share borders.

    Smallest first, a cell under `least_area` joins the one with which it shares most border. With
    no border it joins the nearest within `reach`, and failing that it stays as it is.
    """
    areas = shapely.area(pieces)
    shared = sparse.csr_array((lengths, tuple(pairs.T)), shape=(len(pieces),) * 2)
    shared = sparse.csr_array(shared + shared.T)
    tree = shapely.STRtree(pieces)
    cells = DisjointSet(range(len(pieces)))

    def area_of(piece: int) -> float:
        return float(areas[sorted(cells.subset(piece))].sum())

    def host_of(piece: int) -> int | None:
        members = cells.subset(piece)
        borders: dict[int, float] = defaultdict(float)
        for member in sorted(members):
            row = slice(*shared.indptr[member : member + 2])
            for other, length in zip(shared.indices[row].tolist(), shared.data[row], strict=True):
                if other not in members:
                    borders[cells[other]] += length
        if borders:
            # Ties go to the smaller cell, or one cell would swallow the whole of a narrow strip.
            return max(borders, key=lambda cell: (round(borders[cell], 3), -area_of(cell)))
        islet = shapely.geometrycollections(pieces[sorted(members)])
        nearby = np.setdiff1d(tree.query(islet, "dwithin", reach), list(members))
        if not len(nearby):
            return None
        return int(nearby[shapely.distance(islet, pieces[nearby]).argmin()])

    smallest_first = np.argsort(areas, kind="stable")
    for sliver in smallest_first[: np.count_nonzero(areas < least_area)].tolist():
        while area_of(sliver) < least_area and (host := host_of(sliver)) is not None:
            cells.merge(host, sliver)
    roots = np.array([cells[piece] for piece in range(len(pieces))])
    return pd.factorize(roots)[0].astype(np.int64)
