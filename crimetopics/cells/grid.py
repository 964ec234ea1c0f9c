"""Squares and hexagons as cells."""

import numpy as np
import pandas as pd
import shapely

from crimetopics.arrays import Floats, Geometries, Ints
from crimetopics.cells.base import CRSLike, as_study_area, metric_crs
from crimetopics.cells.clip import adjacency_of, centres_of, clip, join_slivers, length_within
from crimetopics.cells.lattice import HEXAGONS, SQUARES, Lattice
from crimetopics.cells.mesh import Mesh
from crimetopics.errors import check_positive

# A clipped piece with less than this share of a whole cell is a sliver.
_LEAST_SHARE = 0.1


def build_grid(outline: shapely.Geometry, cell_size: float, *, crs: CRSLike | None = None) -> Mesh:
    """Cover a polygon with squares of side `cell_size`, both in metres.

    Grid lines lie on multiples of `cell_size`, and neighbours share a side. Squares are clipped to
    the outline, and a piece under a tenth of a square joins a neighbour.
    """
    return _build(SQUARES, outline, cell_size, crs)


def build_hexagons(
    outline: shapely.Geometry, cell_size: float, *, crs: CRSLike | None = None
) -> Mesh:
    """Cover a polygon with hexagons whose centres are `cell_size` apart, both in metres.

    They point north, and one is centred on the origin of the CRS. Hexagons are clipped to the
    outline, and a piece under a tenth of a hexagon joins a neighbour.
    """
    return _build(HEXAGONS, outline, cell_size, crs)


def _build(lattice: Lattice, outline: shapely.Geometry, size: float, crs: CRSLike | None) -> Mesh:
    check_positive("cell-size", size)
    area, crs = as_study_area(outline), metric_crs(crs)
    sites = lattice.sites(area, size, "cell-size")
    tiles = shapely.polygons(lattice.centres(sites[:, None] + lattice.corners, size))
    pieces = clip(tiles, area)
    inside = shapely.area(pieces) > 0
    sites, tiles, pieces = sites[inside], tiles[inside], pieces[inside]

    pairs, lengths = _borders(lattice, size, sites, tiles, area)
    cell = join_slivers(pieces, pairs, lengths, _LEAST_SHARE * lattice.tile_area(size), size)
    cells = pieces[np.unique(cell, return_index=True)[1]]
    # Whole tiles are joined and then clipped, as clipped ones may be a rounding error apart.
    joined = np.bincount(cell) > 1
    members = pd.Series(tiles[joined[cell]]).groupby(cell[joined[cell]])
    unions = [shapely.union_all(group.to_numpy()) for _, group in members]
    cells[joined] = clip(np.array(unions, object), area)
    return Mesh(centres_of(cells), cells, adjacency_of(cell[pairs], len(cells)), area, crs)


def _borders(
    lattice: Lattice, size: float, sites: Ints, tiles: Geometries, area: shapely.Geometry
) -> tuple[Ints, Floats]:
    """The pairs [n, 2] of tiles that share a border within the area, and its lengths."""
    index = pd.MultiIndex.from_arrays(list(sites.T))
    on_edge = ~shapely.contains_properly(area, tiles)
    pairs, lengths = [], []
    for number in range(len(lattice.corners) // 2):
        side = np.array(lattice.corners[number : number + 2])
        across = index.get_indexer(pd.MultiIndex.from_arrays(list((sites + side.sum(axis=0)).T)))
        near = np.flatnonzero(across >= 0)
        cut = on_edge[near] & on_edge[across[near]]
        length = np.full(len(near), np.linalg.norm(lattice.centres(side[1] - side[0], size)))
        borders = shapely.linestrings(lattice.centres(sites[near[cut], None] + side, size))
        length[cut] = length_within(borders, area)
        pairs.append(np.column_stack([near, across[near]])[length > 0])
        lengths.append(length[length > 0])
    return np.concatenate(pairs), np.concatenate(lengths)
