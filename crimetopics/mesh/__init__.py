"""The study area and its cells."""

from crimetopics.mesh.mesh import Mesh, build_mesh

__all__ = ["Mesh", "build_mesh"]
