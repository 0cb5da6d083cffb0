"""The paper's gradient features, on the low-low band of a wavelet transform."""

from dataclasses import dataclass

import cv2
import numpy as np

from fog_pipeline.depth import Plane
from sweep_core.records.frame import Image


@dataclass(frozen=True)
class Gradients:
    """In grey levels per pixel of the band."""

    across: Plane
    down: Plane

    @property
    def magnitude(self) -> Plane:
        """Equation 13."""
        return np.asarray(np.hypot(self.across, self.down), np.float32)

    @property
    def direction_rad(self) -> Plane:
        """Equation 14."""
        return np.asarray(np.arctan2(self.down, self.across), np.float32)


def wavelet_ll(plane: Image) -> Plane:
    """The Haar transform's low-low band, scaled to keep the picture's range."""
    even = np.pad(plane, [(0, side % 2) for side in plane.shape], mode="edge").astype(np.float32)
    return np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.float32)


def gradient_features(plane: Image) -> Gradients:
    band = wavelet_ll(plane)
    across, down = (cv2.Sobel(band, cv2.CV_32F, *order, ksize=1, scale=0.5) for order in ((1, 0), (0, 1)))
    return Gradients(np.asarray(across, np.float32), np.asarray(down, np.float32))


def band_gradient_planes(plane: Image) -> list[Image]:
    """The features at the plane's size, as two components: an angle has no distance where it wraps."""
    gradients = gradient_features(plane)
    components = (cv2.resize(part, plane.shape[::-1]) for part in (gradients.across, gradients.down))
    return [np.clip(component + 128.5, 0, 255).astype(np.uint8) for component in components]


def fine_gradient_planes(plane: Image) -> list[Image]:
    """The same on the band of a transform that keeps every pixel, which is what Sobel's filter is."""
    slopes = (cv2.Sobel(plane, cv2.CV_16S, *order) for order in ((1, 0), (0, 1)))
    return [
        np.asarray(cv2.addWeighted(slope, 0.25, slope, 0, 128, dtype=cv2.CV_8U), np.uint8) for slope in slopes
    ]
