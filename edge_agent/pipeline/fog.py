"""What haze means for one frame: the picture that the detector gets, and how far to trust the search."""

import math
from dataclasses import dataclass

from fog_pipeline.haze import CLEAR, Haze, measure_haze
from fog_pipeline.restoration import restore_contrast
from sweep_core.records.frame import Frame, Image


@dataclass(frozen=True)
class FogView:
    image: Image
    """For the detector: the frame's own, or in haze a copy with its contrast restored."""
    haze: float
    """The share of contrast that haze took; 0 in clear air."""
    quality: float
    """The factor by which haze lowers the footprint's quality."""


def see_through_fog(frame: Frame, haze: Haze | None = None) -> FogView:
    """Takes a stream's smoothed `haze`, or else judges the frame on its own."""
    if frame.spectrum == "thermal":
        haze = CLEAR
    elif haze is None:
        haze = measure_haze(frame.image)
    if not haze.hazy:
        return FogView(frame.image, haze=0.0, quality=1.0)
    # Measured recall falls more slowly than this root does, so the map errs towards searching again.
    return FogView(restore_contrast(frame.image), haze.lost, math.sqrt(haze.contrast_left))
