"""Gaussian kernel density, integrated over polygons of any size and shape."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from crimetopics.arrays import Floats, Floats32, Ints
from crimetopics.cells.base import Cells
from crimetopics.cells.overlay import rasterise
from crimetopics.sampling.core.jit import kernel

# Cells are sampled on a lattice of about this many points, and no finer than this many metres.
_SAMPLES, _FINEST = 600_000, 30.0
_MOST_PIXELS = 4_000_000
# A kernel ends at this many standard deviations. That is at most so many pixels, its margin.
_REACH, _MARGIN = 3.5, 8


class RasterSmoother:
    """Spreads weights at places[n, 2] over a mesh's cells.

    Weights are binned on a raster with pixels of half the kernel's width, blurred, and summed over
    each cell's sample points. The cost does not grow with the width or the number of incidents.
    """

    def __init__(self, samples: "CellSamples", places: Floats) -> None:
        self._samples, self._places = samples, places
        self._bins: dict[float, tuple[Ints, Ints]] = {}

    def spread(self, weights: Floats, bandwidth: float) -> Floats:
        """Each cell's mass under a kernel whose standard deviation is `bandwidth` metres."""
        pixel = max(bandwidth / 2, self._samples.spacing)
        raster, gather = self._samples.raster(pixel)
        if pixel not in self._bins:
            self._bins[pixel] = np.unique(raster.locate(*self._places.T), return_inverse=True)
        pixels, bins = self._bins[pixel]

        offsets = np.arange(-_MARGIN, _MARGIN) * pixel / bandwidth
        bell = np.exp(-(offsets**2) / 2) * (np.abs(offsets) <= _REACH + pixel / bandwidth / 2)
        stamp = (np.outer(bell, bell) / bell.sum() ** 2).astype(np.float32)
        binned = np.bincount(bins, weights).astype(np.float32)
        image = np.zeros(gather.shape[1], np.float32)
        _stamp(image, raster.shape[1], pixels, binned, stamp)
        return np.asarray(gather @ image, np.float64)


class _Raster(NamedTuple):
    """Square pixels over a mesh and a margin round it, numbered row by row."""

    origin: Floats
    pixel: float
    inner: Ints

    @property
    def shape(self) -> tuple[int, int]:
        return int(self.inner[0]) + 2 * _MARGIN, int(self.inner[1]) + 2 * _MARGIN

    def locate(self, xs: Floats, ys: Floats) -> Ints:
        row, column = (
            ((values - start) / self.pixel).astype(np.int32).clip(0, int(size) - 1) + _MARGIN
            for values, start, size in zip((xs, ys), self.origin, self.inner, strict=True)
        )
        return np.asarray(row * self.shape[1] + column)


class CellSamples:
    """Points that stand for a mesh's cells, at least one in each."""

    def __init__(self, cells: Cells) -> None:
        corners = np.reshape(cells.outline.bounds, (2, 2))
        self._origin, self._extent = corners[0], corners[1] - corners[0]
        self.spacing = spacing = max(
            _FINEST,
            np.sqrt(cells.size.sum() / _SAMPLES),
            np.sqrt(self._extent.prod() / _MOST_PIXELS),
        )
        first = self._origin + spacing / 2
        image = rasterise(cells.geometry, first, spacing, self._shape(spacing))
        lattice, owners = first + spacing * np.argwhere(image >= 0), image[image >= 0]
        missed = np.flatnonzero(np.bincount(owners, minlength=len(cells)) == 0)
        points, owners = np.concatenate([lattice, cells.centres[missed]]), np.append(owners, missed)
        self._points = points.T.take(np.argsort(owners, kind="stable"), axis=1)
        sizes = np.bincount(owners)
        self._starts = np.append(0, np.cumsum(sizes)).astype(np.int32)
        self._areas = cells.size / sizes
        self._rasters: dict[float, tuple[_Raster, sparse.csr_array]] = {}

    def raster(self, pixel: float) -> tuple[_Raster, sparse.csr_array]:
        """A raster, and the share of each of its pixels in each cell."""
        if pixel not in self._rasters:
            raster = _Raster(self._origin, pixel, self._shape(pixel))
            shares = (self._areas / pixel**2).astype(np.float32).repeat(np.diff(self._starts))
            entries = shares, raster.locate(*self._points), self._starts.copy()
            gather = sparse.csr_array(entries, (len(self._starts) - 1, int(np.prod(raster.shape))))
            gather.sum_duplicates()
            self._rasters[pixel] = raster, gather
        return self._rasters[pixel]

    def _shape(self, pixel: float) -> Ints:
        return np.asarray(self._extent // pixel + 1, np.int64)


@kernel
def _stamp(image: Floats32, columns: int, pixels: Ints, weights: Floats32, stamp: Floats32) -> None:
    """Add the stamp around each pixel of a flat image. Most are empty, so this beats a blur."""
    for i in range(len(pixels)):
        weight = weights[i]
        if weight < 1e-25:  # Its products could be subnormal, which is slow.
            continue
        for row in range(2 * _MARGIN):
            start = np.uint64(pixels[i] + (row - _MARGIN) * columns - _MARGIN)
            for column in range(2 * _MARGIN):
                image[start + np.uint64(column)] += weight * stamp[row, column]
