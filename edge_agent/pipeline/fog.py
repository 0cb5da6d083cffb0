"""What haze means for one frame: the picture that the detector gets, and how far to trust the search."""

from dataclasses import dataclass

from fog_pipeline.haze import CLEAR, Haze, measure_haze
from sweep_core.records.frame import Frame, Image


@dataclass(frozen=True)
class FogView:
    image: Image
    """For the detector."""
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
    return FogView(frame.image, haze.lost, 1 - haze.lost)
