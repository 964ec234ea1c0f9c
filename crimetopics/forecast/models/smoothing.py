"""Gaussian kernel density, integrated over cells of any size and shape."""

import numpy as np
from scipy import ndimage, sparse

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.mesh import Mesh
from crimetopics.mesh.raster import rasterise

# Cells are sampled on a lattice of about this many points, and no finer than this many metres.
_SAMPLES, _FINEST = 600_000, 30.0
_MOST_PIXELS = 4_000_000


class Smoother:
    """Spreads weights at places[n, 2] over a mesh's cells.

    Weights are binned on a raster with pixels of half the kernel's width, blurred, and summed over
    each cell's sample points. The cost does not grow with the width or the number of incidents.
    """

    def __init__(self, mesh: Mesh, places: Floats) -> None:
        corners = np.reshape(mesh.outline.bounds, (2, 2))
        self._origin, self._extent = corners[0], corners[1] - corners[0]
        self._spacing = max(
            _FINEST,
            np.sqrt(mesh.areas.sum() / _SAMPLES),
            np.sqrt(self._extent.prod() / _MOST_PIXELS),
        )
        self._places, self._cells = places, len(mesh)
        self._points, self._owners = self._sample(mesh)
        self._areas = (mesh.areas / np.bincount(self._owners))[self._owners]
        self._rasters: dict[float, tuple[Ints, Ints, sparse.csr_array]] = {}

    def spread(self, weights: Floats, width: float) -> Floats:
        """Each cell's mass under a kernel whose standard deviation is `width` metres."""
        pixel = max(width / 2, self._spacing)
        if pixel not in self._rasters:
            self._rasters[pixel] = self._raster(pixel)
        shape, sources, gather = self._rasters[pixel]
        image: Floats32 = np.bincount(sources, weights, shape.prod()).astype(np.float32)
        blurred = ndimage.gaussian_filter(
            image.reshape(tuple(shape)), width / pixel, mode="constant", truncate=3.5
        )
        return np.asarray(gather @ blurred.ravel(), np.float64)

    def _sample(self, mesh: Mesh) -> tuple[Floats, Ints]:
        """Points that stand for the cells, at least one in each, and the cell of each."""
        first, spacing = self._origin + self._spacing / 2, self._spacing
        image = rasterise(mesh.polygons, first, spacing, self._shape(spacing))
        lattice, owners = first + spacing * np.argwhere(image >= 0), image[image >= 0]
        missed = np.flatnonzero(np.bincount(owners, minlength=len(mesh)) == 0)
        return np.concatenate([lattice, mesh.centres[missed]]), np.append(owners, missed)

    def _shape(self, pixel: float) -> Ints:
        return np.asarray(self._extent // pixel + 1, np.int64)

    def _raster(self, pixel: float) -> tuple[Ints, Ints, sparse.csr_array]:
        """The raster's shape, each place's pixel, and the share of each pixel in each cell."""
        shape = self._shape(pixel)

        def pixel_of(points: Floats) -> Ints:
            x, y = ((points - self._origin) // pixel).astype(np.int64).clip(0, shape - 1).T
            return np.asarray(x * shape[1] + y)

        shares = (self._areas / pixel**2).astype(np.float32)
        entries = shares, (self._owners, pixel_of(self._points))
        gather = sparse.csr_array(entries, shape=(self._cells, int(shape.prod())))
        return shape, pixel_of(self._places), gather
