"""Cut cells into pieces that are each in one part and in one district."""

import numpy as np
import shapely

from crimetopics.arrays import Bools, Geometries, Ints
from crimetopics.mesh.clipping import adjacency_of, centres_of, clip
from crimetopics.mesh.mesh import Mesh

# In square metres. Less is left over from borders that were drawn twice.
_LEAST_AREA = 1.0
# Pieces adjoin if they lie within a gap of each other along this much border, both in metres.
_GAP, _LEAST_BORDER = 0.5, 5.0


def cut_cells(mesh: Mesh, districts: Geometries | None) -> tuple[Mesh, Ints, Ints]:
    """The pieces, each one's cell, and its district. Neighbours share a border and a district.

    Districts must not overlap. Ground that lies in none is left out.
    """
    cell, district = np.arange(len(mesh)), np.zeros(len(mesh), np.int64)
    shapes = mesh.polygons
    if districts is not None:
        shapely.prepare(districts)
        district, cell = shapely.STRtree(shapes).query(districts, "intersects")
        shapes = shapes[cell]
        for number, area in enumerate(districts):
            shapes[district == number] = clip(shapes[district == number], area)
    parts, owner = shapely.get_parts(shapes, return_index=True)
    kept = shapely.area(parts) >= _LEAST_AREA
    parts, cell, district = parts[kept], cell[owner[kept]], district[owner[kept]]

    # The user's own polygons are neighbours even if they meet only at a corner.
    doubtful = ~np.isclose(shapely.area(parts), mesh.areas[cell]) | (mesh.attributes is not None)
    pairs = _pairs(mesh, parts, cell, district, doubtful)
    adjacency = adjacency_of(pairs, len(parts))
    return Mesh(centres_of(parts), parts, adjacency, mesh.outline, mesh.crs), cell, district


def _pairs(mesh: Mesh, parts: Geometries, cell: Ints, district: Ints, doubtful: Bools) -> Ints:
    """Pieces of neighbouring cells adjoin, unless one is `doubtful` and proves not to."""
    first, second = mesh.adjacency[cell][:, cell].nonzero()
    pairs = np.column_stack([first, second])[
        (first < second) & (district[first] == district[second])
    ]
    unsure = doubtful[pairs].any(axis=1)
    one, other = parts[pairs[unsure]].T
    near = shapely.intersection(shapely.boundary(one), shapely.buffer(other, _GAP, quad_segs=1))
    return np.vstack([pairs[~unsure], pairs[unsure][shapely.length(near) >= _LEAST_BORDER]])
