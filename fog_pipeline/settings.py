"""The settings of the motion detector, and its presets."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class MotionSettings:
    working_side_px: int = 432
    """Larger frames are reduced to this longer side."""
    colour_features: Literal["values", "band gradients"] = "values"
    depth_features: Literal["fine gradients", "band gradients"] = "fine gradients"
    depth_weight: float = 0.6
    """Equation 15's weight of the depth model; the colour model has the rest."""

    samples: int = 16
    moving_samples: int = 6
    """A moving camera needs a shorter memory: parallax grows with every frame."""
    learn_every: int = 4
    """Frames between samples of ground that a still camera already knows."""
    learns_movers: bool = False
    follows_light: bool = True
    weighs_edges: bool = True

    noise_bandwidths: float = 2.4
    """The kernel's width is this many standard deviations of the measured noise..."""
    contrast_bandwidths: float = 0.55
    """...and, in quadrature, this many of the frame's detail."""
    slack_px: float = 0.5
    """How far an edge may stray under a moving camera without counting as movement."""

    threshold: float = 0.215
    """A pixel moves where the mixed density, which is 1 for a perfect match, is below this."""
    moving_threshold: float = 0.54
    """The same under a moving camera, as a share of the density around the pixel."""
    cleans_mask: bool = True

    dark_window_px: int = 1
    sky_threshold: float = 0.8
    depth_moderation: float = 0.9
    steady_ambient: bool = True
    """Takes the ambient light from many pixels and frames, where the paper takes it from one."""


DEFAULT = MotionSettings()
PAPER = MotionSettings(
    colour_features="band gradients",
    depth_features="band gradients",
    depth_weight=0.5,
    learn_every=5,
    learns_movers=True,
    follows_light=False,
    weighs_edges=False,
    threshold=0.3,
    cleans_mask=False,
    dark_window_px=3,
    steady_ambient=False,
)
PRESETS = {"default": DEFAULT, "paper": PAPER}
