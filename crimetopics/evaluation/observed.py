"""What a map is judged by and against: the incidents observed, and a force's own polygons."""

from dataclasses import dataclass
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.cells.base import CellLayer
from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, all_repaired, project, project_shapes
from crimetopics.incidents.categories import weights_of
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_polygons

_ROLE = "the map"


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
        """The rows that lie in some cell."""
        return self.only(cells.locate(self.points) >= 0)

    def tally(self, where: Ints, size: int, power: int = 1) -> Floats:
        """The sum of weights to this power in each of `size` bins, given each row's bin or −1."""
        return np.bincount(where + 1, self.counts * self.harm**power, size + 1)[1:].astype(float)


@dataclass(frozen=True)
class OwnMap:
    """Polygons, which may overlap, with a name for each."""

    label: str
    shapes: gpd.GeoSeries
    names: "pd.Series[str]"

    @classmethod
    def read(cls, given: LayerLike) -> Self:
        """Read and check a layer."""
        layer, label = read_polygons(given, _ROLE), layer_label(given, _ROLE)
        return cls(label, layer.geometry, names_in(layer, None, label))

    def within(self, cells: CellLayer) -> Geometries:
        """Each polygon's part of the cells' study area. Some may be empty."""
        assert cells.crs is not None
        shapes = project_shapes(self.shapes.to_numpy(), self.shapes.crs, cells.crs)
        clipped = all_repaired(shapely.intersection(shapes, cells.outline))
        if shapely.is_empty(clipped).all():
            raise InputError(
                f"{self.label} lies outside the study area. Give a map of the same place, and "
                "check its CRS."
            )
        return clipped
