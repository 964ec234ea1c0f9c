"""The incidents that came in the periods that a map was made for."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pyproj import CRS

from crimetopics.arrays import Bools, Floats, Ints
from crimetopics.forecast.weights import weights_of
from crimetopics.geometry import DEGREES, project


@dataclass(frozen=True)
class Arrivals:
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
