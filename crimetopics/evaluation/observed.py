"""The incidents that a map is judged by, and the cells that they count in."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pyproj import CRS
from scipy import sparse

from crimetopics.arrays import Bools, Floats, Geometries
from crimetopics.cells.base import CellLayer
from crimetopics.cells.overlay import wholly_in
from crimetopics.geometry import DEGREES, project, project_shapes
from crimetopics.incidents.categories import weights_of


@dataclass(frozen=True)
class Observed:
    """Each row's place, its count of incidents, and the `harm` that each of them weighs."""

    points: Floats
    counts: Floats
    harm: Floats

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, crs: CRS, weights: dict[str, float] | None) -> Self:
        """From checked rows. Without `weights`, every incident weighs 1."""
        points = project(rows[["longitude", "latitude"]].to_numpy(), DEGREES, crs)
        codes, names = pd.factorize(rows["category"].astype(str))
        known = weights_of(names, weights) if weights and len(rows) else {}
        each = np.array([known.get(name, 1.0) for name in names])[codes]
        return cls(points, rows["count"].to_numpy(float), each)

    @property
    def weight(self) -> Floats:
        """What each row counts for in a score: its incidents' total weight."""
        return self.counts * self.harm

    def only(self, kept: Bools) -> Self:
        """Some of the rows."""
        return type(self)(self.points[kept], self.counts[kept], self.harm[kept])

    def within(self, cells: CellLayer) -> Self:
        """The rows in the cells' study area. Among streets, some of those lie in no cell."""
        return self.only(cells.covers(self.points))

    def tally(self, shares: sparse.csr_array, power: int = 1) -> Floats:
        """The sum of weights to this power in each bin, given shares[row, bin]."""
        return np.asarray((self.counts * self.harm**power) @ shares, float)

    def outside(self, shares: sparse.csr_array) -> float:
        """The weight of the rows that have no share in any bin."""
        return float(self.weight[np.diff(shares.indptr) == 0].sum())

    def whole_counts(self, shares: sparse.csr_array) -> Floats:
        """Each bin's count in whole incidents. A row that is shared goes to one bin, by lot."""
        bins = np.diff(shares.indptr)
        rows = np.flatnonzero(bins)
        drawn = shares.indices[shares.indptr[rows] + np.random.default_rng(0).integers(bins[rows])]
        return np.bincount(drawn, self.counts[rows], shares.shape[1]).astype(float)


@dataclass(frozen=True)
class PolygonsOnStreets:
    """Some polygons, and the length of street that each `costs`."""

    polygons: CellLayer
    streets: CellLayer
    costs: Floats

    @classmethod
    def from_cells(cls, polygons: CellLayer, streets: CellLayer) -> Self:
        """Measure the streets in each polygon."""
        assert polygons.crs is not None
        assert streets.crs is not None
        shapes: Geometries = polygons.geometry
        if polygons.crs != streets.crs:
            shapes = project_shapes(shapes, polygons.crs, streets.crs)
        return cls(polygons, streets, streets.measure.charged(streets.size_within(shapes)))

    def apportion(self, points: Floats) -> sparse.csr_array:
        """[point, polygon], given points in the streets' CRS. One off the network is in none."""
        assert self.polygons.crs is not None
        assert self.streets.crs is not None
        polygon = self.polygons.locate(project(points, self.streets.crs, self.polygons.crs))
        return wholly_in(np.where(self.streets.locate(points) >= 0, polygon, -1), len(self.costs))
