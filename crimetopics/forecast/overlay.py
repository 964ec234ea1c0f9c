"""Share out what polygons hold among other polygons, by area."""

import numpy as np
import shapely
from scipy import sparse

from crimetopics.arrays import Geometries


def area_shares(sources: Geometries, targets: Geometries) -> sparse.csr_array:
    """[target, source]: the share of each source's area in each target. All must be valid."""
    target, source = shapely.STRtree(sources).query(targets, "intersects")
    # Cutting is slow, and most sources lie wholly within a target.
    within = shapely.STRtree(sources).query(targets, "contains_properly")
    cut = ~np.isin(target * len(sources) + source, within[0] * len(sources) + within[1])
    shares, crossing = np.ones(len(source)), sources[source[cut]]
    pieces = shapely.intersection(crossing, targets[target[cut]])
    shares[cut] = shapely.area(pieces) / shapely.area(crossing)
    return sparse.csr_array((shares, (target, source)), shape=(len(targets), len(sources)))
