"""The study area and its cells."""

from crimetopics.mesh.grid import build_grid, build_hexagons
from crimetopics.mesh.mesh import Mesh, build_mesh

__all__ = ["Mesh", "build_grid", "build_hexagons", "build_mesh"]
