"""The haze gate: whether a frame is veiled by fog or smoke, and how much of its contrast is left."""

import json
import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fog_pipeline.haze_cues import haze_cues
from sweep_core.records.frame import Image

WEIGHTS_PATH = Path(__file__).with_name("haze_gate.json")
HAZY_SCORE = 0.5
CLEAR_AGAIN_SCORE = 0.25
SETTLING_S = 0.7
MIN_SIDE_PX = 16


@dataclass(frozen=True)
class Haze:
    score: float
    """From 0, surely clear, to 1, surely hazy."""
    hazy: bool
    contrast_left: float
    """An estimate of the frame's mean transmission, which means something only in haze."""

    @property
    def lost(self) -> float:
        """The share of contrast that haze took."""
        return 1 - self.contrast_left if self.hazy else 0.0


CLEAR = Haze(score=0.0, hazy=False, contrast_left=1.0)


def measure_haze(image: Image) -> Haze:
    """Judges one colour or grey frame on its own."""
    if min(image.shape[:2]) < MIN_SIDE_PX:
        return CLEAR
    weights = _weights()
    hidden = np.tanh(haze_cues(image) @ weights["hidden"] + weights["hidden_bias"])
    score, contrast_left = 1 / (1 + np.exp(-(hidden @ weights["output"] + weights["output_bias"])))
    return Haze(float(score), bool(score >= HAZY_SCORE), float(contrast_left))


class HazeGate:
    """Judges the frames of one video in order, so that a borderline scene does not flicker."""

    def __init__(self) -> None:
        self._haze: Haze | None = None
        self._time_s = 0.0

    def update(self, image: Image, time_s: float) -> Haze:
        return self.smooth(measure_haze(image), time_s)

    def smooth(self, measured: Haze, time_s: float) -> Haze:
        elapsed_s, self._time_s = time_s - self._time_s, time_s
        if self._haze is None or elapsed_s < 0:
            self._haze = measured
            return measured
        kept = math.exp(-elapsed_s / SETTLING_S)
        score = kept * self._haze.score + (1 - kept) * measured.score
        self._haze = replace(
            self._haze,
            score=score,
            hazy=score >= (CLEAR_AGAIN_SCORE if self._haze.hazy else HAZY_SCORE),
            contrast_left=kept * self._haze.contrast_left + (1 - kept) * measured.contrast_left,
        )
        return self._haze


@cache
def _weights() -> dict[str, NDArray[np.float64]]:
    """Written by `python -m benchmarks.fit_haze_gate`."""
    return {name: np.array(values) for name, values in json.loads(WEIGHTS_PATH.read_bytes()).items()}
