"""A force's own hotspot polygons, to be set beside a forecast."""

from dataclasses import dataclass
from typing import Self

import geopandas as gpd
import pandas as pd
import shapely
from pyproj import CRS

from crimetopics.arrays import Geometries
from crimetopics.errors import InputError
from crimetopics.geometry import all_repaired, project_shapes
from crimetopics.incidents.layers import LayerLike, layer_label, names_in, read_polygons

_ROLE = "the map"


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
