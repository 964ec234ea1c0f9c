"""The triangulation that outlines and meshes are made from."""

from scipy.spatial import Delaunay

from crimetopics.arrays import Floats, Ints


def triangulate(points: Floats) -> tuple[Ints, Ints]:
    """The corners[n, 3] of the Delaunay triangles, and the triangle that faces each corner, or -1.

    Qhull drops close points at large coordinates, so centre them first.
    """
    # These are scipy's options and Q5, which spares a last measurement that nothing here uses.
    found = Delaunay(points, qhull_options="Qbb Qc Qz Q12 Q5")
    return found.simplices, found.neighbors
