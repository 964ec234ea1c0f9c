"""The triangulation that outlines and meshes are made from."""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import Delaunay

from crimetopics.arrays import Floats


def triangulate(points: Floats) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """The corners[n, 3] of the Delaunay triangles, and the triangle that faces each corner, or -1.

    Qhull drops close points at large coordinates, so centre them first.
    """
    # These are scipy's options and Q5, which spares a last measurement that nothing here uses.
    found = Delaunay(points, qhull_options="Qbb Qc Qz Q12 Q5")
    return found.simplices, found.neighbors
