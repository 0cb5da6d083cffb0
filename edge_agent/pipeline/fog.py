"""What haze means for one frame: the pictures that the detector gets, and how far to trust the search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from fog_pipeline.haze import CLEAR, Haze, measure_haze
from fog_pipeline.restoration import restore_contrast
from sweep_core.inference.boxes import suppress
from sweep_core.inference.detector import Detector
from sweep_core.inference.seams import SAME_PERSON_IOU
from sweep_core.inference.tiling import Tile
from sweep_core.records.detections import Detections
from sweep_core.records.frame import Frame, Image


@dataclass(frozen=True)
class FogView:
    image: Image
    haze: float
    """The share of contrast that haze took; 0 in clear air."""
    quality: float
    """The factor by which haze lowers the footprint's quality."""

    def search(self, detector: Detector, tiles: Sequence[Tile], min_score: float | None) -> Detections:
        """Twice in haze: restoring also raises the noise, which can hide someone whom the frame shows."""
        own = detector.submit(self.image, tiles, min_score)
        if not self.haze:
            return own()
        restored = restore_contrast(self.image, [tile[:4] for tile in tiles])
        found = detector.submit(restored, tiles, min_score)()
        return suppress(Detections.joined([own(), found]), SAME_PERSON_IOU)


def see_through_fog(frame: Frame, haze: Haze | None = None) -> FogView:
    """Takes a stream's smoothed `haze`, or else judges the frame on its own."""
    if frame.spectrum == "thermal":
        haze = CLEAR
    elif haze is None:
        haze = measure_haze(frame.image)
    if not haze.hazy:
        return FogView(frame.image, haze=0.0, quality=1.0)
    # Measured recall falls more slowly than this root does, so the map errs towards searching again.
    return FogView(frame.image, haze.lost, math.sqrt(haze.contrast_left))
