"""Find the cell that holds each point."""

import copy

import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.geometry import distinct_rows

# Points become GEOS objects this many at a time, to bound the memory that they take.
_BATCH = 100_000
_MOST_KNOWN, _UNKNOWN = 2_000_000, -2


class Locator:
    """A spatial index of cells. Every point within `outline` is given one."""

    def __init__(self, cells: Geometries, outline: shapely.Geometry) -> None:
        self._cells = cells
        # Threads cannot safely share a prepared shape, and a copy is not prepared.
        self._outline = copy.copy(outline)
        self._tree = shapely.STRtree(cells)
        # A backtest or an update asks about the same places again and again.
        self._known = pd.Series(np.empty(0, np.int64), np.empty(0, complex))

    def locate(self, points: Floats) -> Ints:
        """The lowest cell that holds each of points[n, 2], or -1."""
        finite = np.isfinite(points[:, 0]) & np.isfinite(points[:, 1])
        places, codes = distinct_rows(points[finite])
        keys, known = pd.Index(places[:, 0] + 1j * places[:, 1]), self._known
        found = known.reindex(keys, fill_value=_UNKNOWN).to_numpy(copy=True)
        new = np.flatnonzero(found == _UNKNOWN)
        for start in range(0, len(new), _BATCH):
            batch = new[start : start + _BATCH]
            found[batch] = self._locate_distinct(places[batch])
        if len(new) and len(known) < _MOST_KNOWN:
            self._known = pd.concat([known, pd.Series(found[new], keys[new])])
        cells = np.full(len(points), -1, np.int64)
        cells[finite] = found[codes]
        return cells

    def _locate_distinct(self, places: Floats) -> Ints:
        points, none = shapely.points(places), len(self._cells)
        found = np.full(len(points), none, np.int64)
        # A query indexes the edges of the shapes that it is given, not of those in its tree. So
        # the cells ask for the points, or a cell with many corners would be slow.
        candidates = np.unique(self._tree.query(points)[1])
        cell, point = shapely.STRtree(points).query(self._cells[candidates], "intersects")
        np.minimum.at(found, point, candidates[cell])

        missed = np.flatnonzero(found == none)
        in_gap = missed[shapely.STRtree(points[missed]).query(self._outline, "intersects")]
        point, cell = self._tree.query_nearest(points[in_gap])
        np.minimum.at(found, in_gap[point], cell)
        return np.where(found == none, -1, found)
