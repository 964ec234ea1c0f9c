"""What a map is judged by and against: the incidents observed, and a force's own polygons."""

from dataclasses import dataclass
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Geometries, Ints
from crimetopics.errors import InputError
from crimetopics.geometry import DEGREES, all_repaired, project, project_shapes
from crimetopics.incidents.categories import weights_of
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_polygons

_ROLE = "the map"


@dataclass(frozen=True)
class Observed:
    """Each row's place, its count of incidents, and the weight of each of them."""

    points: Floats
    counts: Floats
    weights: Floats

    @classmethod
    def of(cls, rows: pd.DataFrame, crs: CRS, weights: dict[str, float] | None) -> Self:
        """From checked rows. Without `weights`, every incident weighs 1."""
        points = project(rows[["longitude", "latitude"]].to_numpy(), DEGREES, crs)
        codes, names = pd.factorize(rows["category"].astype(str))
        known = weights_of(names, weights) if weights and len(rows) else {}
        each = np.array([known.get(name, 1.0) for name in names])[codes]
        return cls(points, rows["count"].to_numpy(float), each)

    @property
    def worth(self) -> Floats:
        """What each row counts for in a score."""
        return self.counts * self.weights

    def only(self, kept: Bools) -> Self:
        """Some of the rows."""
        return type(self)(self.points[kept], self.counts[kept], self.weights[kept])

    def tally(self, where: Ints, size: int, power: int = 1) -> Floats:
        """The sum of weights to this power in each of `size` bins, given each row's bin or −1."""
        return np.bincount(where + 1, self.counts * self.weights**power, size + 1)[1:].astype(float)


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

    def within(self, outline: shapely.Geometry, crs: CRS) -> Geometries:
        """Each polygon's part of a study area. Some may be empty."""
        shapes = project_shapes(self.shapes.to_numpy(), self.shapes.crs, crs)
        clipped = all_repaired(shapely.intersection(shapes, outline))
        if shapely.is_empty(clipped).all():
            raise InputError(
                f"{self.label} lies outside the study area. Give a map of the same place, and "
                "check its CRS."
            )
        return clipped
