"""Small translucent pictures, and how they are laid on a frame."""

from dataclasses import dataclass

import cv2
import numpy as np

from harmonizer_training.pictures.files import Pixels

Window = tuple[slice, slice]


@dataclass(frozen=True)
class Layer:
    colour: Pixels
    """BGR, uint8."""
    alpha: Pixels
    """0 to 1, float32."""
    left: int
    top: int

    def windows(self, frame: Pixels) -> tuple[Window, Window] | None:
        """Where the layer and the frame overlap: in the frame, and in the layer."""
        top, left = max(self.top, 0), max(self.left, 0)
        bottom = min(self.top + self.alpha.shape[0], frame.shape[0])
        right = min(self.left + self.alpha.shape[1], frame.shape[1])
        if bottom <= top or right <= left:
            return None
        in_layer = slice(top - self.top, bottom - self.top), slice(left - self.left, right - self.left)
        return (slice(top, bottom), slice(left, right)), in_layer

    def lay_on(self, *frames: Pixels) -> None:
        """The frames are of one size."""
        if overlap := self.windows(frames[0]):
            in_frame, in_layer = overlap
            colour, alpha = self.colour[in_layer], self.alpha[in_layer]
            rest = 1 - alpha
            for frame in frames:
                frame[in_frame] = cv2.blendLinear(colour, frame[in_frame], alpha, rest)

    def mark_on(self, mask: Pixels, value: int, least_alpha: float) -> None:
        if overlap := self.windows(mask):
            mask[overlap[0]][self.alpha[overlap[1]] > least_alpha] = value

    def shadow(self, sun: tuple[float, float], height_px: float, darkness: float) -> "Layer":
        """What the layer casts when it stands `height_px` off the ground."""
        softness = 2 * round(min(height_px, 4) / 2 + 0.1) + 1
        alpha = cv2.blur(self.alpha, (softness, softness)) * np.float32(darkness)
        left, top = self.left + round(sun[0] * height_px), self.top + round(sun[1] * height_px)
        return Layer(np.zeros(self.colour.shape, np.uint8), alpha, left, top)
