"""A kernel density model of each pixel's background (equation 12), and the mix of two (equation 15)."""

from typing import TypeVar

import cv2
import numpy as np
from numba import njit
from numpy.typing import NDArray

from fog_pipeline.depth import Plane
from sweep_core.geo.registration import Homography
from sweep_core.records.frame import Image

Features = NDArray[np.uint8]
"""(planes, height, width)."""

Level = TypeVar("Level", np.uint8, np.float32)

MIN_SAMPLES = 3
MAX_PLANES = 3
_RUN_PX = 64


class KdeModel:
    """Holds its samples on a torus, so that following the camera moves an origin and no memory."""

    def __init__(self, shape: tuple[int, ...], samples: int) -> None:
        """`shape` is that of the features."""
        planes, height, width = shape
        if planes > MAX_PLANES:
            raise ValueError(f"a model takes at most {MAX_PLANES} planes, not {planes}")
        self._samples = np.zeros((height, samples, planes, width), np.uint8)
        self._origin = (0, 0)
        self._turn = 0
        self.capacity = samples
        self.counts = np.zeros((height, width), np.uint8)
        """How many samples each pixel has."""

    def density(self, features: Features, bandwidths: Plane, slack: Image | None = None) -> Plane:
        """From 0 to 1, a perfect match; 1 too where too little is known.

        The kernel is (1 + d^2 / 4)^-4 at d bandwidths: bell-shaped like a Gaussian, with no exponential.

        `bandwidths` holds one width for each plane. `slack` widens a pixel's kernel by that many grey
        levels of the first plane.
        """
        density = np.empty(self.counts.shape, np.float32)
        slack = np.zeros_like(self.counts) if slack is None else slack
        scales = (0.5 / bandwidths).astype(np.float32)
        _density(self._samples, self.capacity, *self._origin, self.counts, features, scales, slack, density)
        return density

    def learn(self, features: Features, where: Image, *, replace: bool = True) -> None:
        """Adds a sample where `where` is not 0. A full pixel gives up its oldest, if `replace` is set."""
        slot = self._turn % self.capacity if replace else -1
        self._turn += replace
        _learn(self._samples, self.capacity, *self._origin, self.counts, features, where, slot)

    def limit(self, capacity: int) -> None:
        """Keeps only so many samples from now on, up to the number that the model was made for."""
        if capacity < self.capacity:
            np.minimum(self.counts, capacity, out=self.counts)
        self.capacity = min(capacity, self._samples.shape[1])

    def mean(self, rows: slice, columns: slice, planes: int | None = None) -> Plane:
        """The background of part of the picture, as (planes, rows, columns); NaN where it is unknown."""
        height, width = self.counts.shape
        grid = np.arange(height)[rows], np.arange(width)[columns]
        return _mean(self._samples, *self._origin, self.counts, *grid, planes or self._samples.shape[2])

    def scroll(self, right: int, down: int) -> None:
        """Moves what is known by whole pixels. Ground that comes into view has no samples."""
        height, width = self.counts.shape
        self._origin = ((self._origin[0] - down) % height, (self._origin[1] - right) % width)
        self.counts = shifted(self.counts, right, down)

    def warp(self, homography: Homography) -> None:
        """Moves what is known by any homography, which costs as much as several frames."""
        size = self.counts.shape[::-1]
        held = np.roll(self._samples[:, : self.capacity], (-self._origin[0], -self._origin[1]), axis=(0, 3))
        self._origin = (0, 0)
        for sample, plane in np.ndindex(held.shape[1:3]):
            self._samples[:, sample, plane] = cv2.warpPerspective(held[:, sample, plane], homography, size)
        moved = cv2.warpPerspective(self.counts, homography, size, flags=cv2.INTER_NEAREST)
        # Interpolation mixes neighbours, so a pixel has only the samples that they all have.
        self.counts = np.asarray(cv2.erode(moved, np.ones((3, 3), np.uint8), borderValue=(0,)), np.uint8)


def mix(colour: Plane, depth: Plane, depth_weight: float) -> Plane:
    return np.asarray(cv2.addWeighted(colour, 1 - depth_weight, depth, depth_weight, 0), np.float32)


def shifted(plane: NDArray[Level], right: int, down: int) -> NDArray[Level]:
    """The plane moved by whole pixels, with 0 where nothing moved in."""
    height, width = plane.shape
    moved = np.zeros_like(plane)
    if abs(right) < width and abs(down) < height:
        source = plane[max(-down, 0) : height - max(down, 0), max(-right, 0) : width - max(right, 0)]
        moved[max(down, 0) : height + min(down, 0), max(right, 0) : width + min(right, 0)] = source
    return moved


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _density(
    samples: Features,
    depth: int,
    top: int,
    left: int,
    counts: Image,
    features: Features,
    scales: Plane,
    slack: Image,
    out: Plane,
) -> None:
    # Every inner loop runs along a row from index 0, which is what lets the compiler vectorise it.
    height, _, planes, width = samples.shape
    one, zero = np.float32(1), np.float32(0)
    total, widening, held = np.empty((3, width), np.float32)
    new = np.zeros((MAX_PLANES, width), np.float32)
    weights = np.zeros(MAX_PLANES, np.float32)
    weights[:planes] = scales
    new_a, new_b, new_c, weight_a, weight_b, weight_c = (
        new[0],
        new[1],
        new[2],
        weights[0],
        weights[1],
        weights[2],
    )
    for y in range(height):
        for start, stop, offset in ((0, width - left, left), (width - left, width, 0)):
            length = stop - start
            known, loose, result = counts[y, start:stop], slack[y, start:stop], out[y, start:stop]
            for x in range(length):
                extra = np.float32(loose[x]) * np.float32(2) * weight_a
                widening[x], held[x], total[x] = one + extra * extra, np.float32(known[x]), zero
            for plane in range(planes):
                row, scaled, weight = features[plane, y, start:stop], new[plane], weights[plane]
                for x in range(length):
                    scaled[x] = np.float32(row[x]) * weight
            for sample in range(depth):
                stored, rank = samples[(y + top) % height, sample], np.float32(sample)
                old_a, old_b, old_c = (
                    stored[0, offset:],
                    stored[1 % planes, offset:],
                    stored[2 % planes, offset:],
                )
                for x in range(length):
                    a = new_a[x] - np.float32(old_a[x]) * weight_a
                    b = new_b[x] - np.float32(old_b[x]) * weight_b
                    c = new_c[x] - np.float32(old_c[x]) * weight_c
                    kernel = widening[x] / (widening[x] + a * a + b * b + c * c)
                    kernel *= kernel
                    total[x] += kernel * kernel * np.float32(held[x] > rank)
            for x in range(length):
                result[x] = total[x] / held[x] if held[x] >= MIN_SAMPLES else one


@njit(cache=True, nogil=True)
def _learn(
    samples: Features,
    depth: int,
    top: int,
    left: int,
    counts: Image,
    features: Features,
    where: Image,
    slot: int,
) -> None:
    height, _, planes, width = samples.shape
    full = np.uint8(depth)
    for y in range(height):
        stored, known, wanted = samples[(y + top) % height], counts[y], where[y]
        if slot >= 0:
            for start, stop, offset in ((0, width - left, left), (width - left, width, 0)):
                held, chosen = known[start:stop], wanted[start:stop]
                for plane in range(planes):
                    old, new = (
                        stored[slot, plane, offset : offset + stop - start],
                        features[plane, y, start:stop],
                    )
                    for x in range(stop - start):
                        kept, fresh = old[x], new[x]
                        old[x] = fresh if (chosen[x] != 0) & (held[x] == full) else kept
        for start in range(0, width, _RUN_PX):
            run, fewest = known[start : start + _RUN_PX], full
            for x in range(len(run)):
                fewest = min(fewest, run[x])
            for x in range(start, start + len(run) * (fewest < full)):
                if known[x] < full and wanted[x]:
                    column = x + left if x + left < width else x + left - width
                    for plane in range(planes):
                        stored[known[x], plane, column] = features[plane, y, x]
                    known[x] += 1


@njit(cache=True, nogil=True)
def _mean(
    samples: Features,
    top: int,
    left: int,
    counts: Image,
    rows: NDArray[np.int64],
    columns: NDArray[np.int64],
    planes: int,
) -> Plane:
    height, _, _, width = samples.shape
    means = np.empty((planes, len(rows), len(columns)), np.float32)
    for i, y in enumerate(rows):
        stored = samples[(y + top) % height]
        for j, x in enumerate(columns):
            count, column = counts[y, x], (x + left) % width
            for plane in range(planes):
                total = 0
                for sample in range(count):
                    total += stored[sample, plane, column]
                means[plane, i, j] = total / count if count else np.nan
    return means
