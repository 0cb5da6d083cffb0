"""The piece of a frame that the generator sees, and the patch around one person in it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from harmonizer_training.harmonizer.settings import STRIDE_PX
from harmonizer_training.pictures.files import Pixels

MAX_CONTEXT_PX = 60
# Sixty pixels round a person ten long would leave the local losses looking at ground alone.
CONTEXT_SHARE = 0.3


@dataclass(frozen=True)
class Window:
    left: int
    top: int
    side: int

    @classmethod
    def around(cls, box: Sequence[int], frame_px: int, side: int) -> "Window":
        """Centred on the box, as far as the frame allows."""
        side = -(-min(side, frame_px) // STRIDE_PX) * STRIDE_PX
        x, y, width, height = box
        left, top = (
            max(0, min(start - side // 2, frame_px - side)) for start in (x + width // 2, y + height // 2)
        )
        return cls(left, top, side)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.side), slice(self.left, self.left + self.side)

    def cut(self, picture: Pixels) -> Pixels:
        part = picture[self.slices]
        below, beside = self.side - part.shape[0], self.side - part.shape[1]
        return cv2.copyMakeBorder(part, 0, below, 0, beside, cv2.BORDER_REFLECT)

    def patch(self, box: Sequence[int]) -> tuple[slice, slice]:
        """A square in the window: the box and its surroundings."""
        x, y, width, height = box
        length = max(width, height)
        side = min(length + 2 * min(MAX_CONTEXT_PX, round(CONTEXT_SHARE * length) + 2), self.side)
        left, top = (
            max(0, min(centre - side // 2, self.side - side))
            for centre in (x + width // 2 - self.left, y + height // 2 - self.top)
        )
        return slice(top, top + side), slice(left, left + side)


@dataclass(frozen=True)
class Batch:
    composite: Tensor
    mask: Tensor
    plate: Tensor
    patches: Sequence[tuple[slice, slice]]

    def patches_of(self, images: Tensor, side: int) -> Tensor:
        """Sliced and resized as tensors, so that gradients flow back through."""
        return torch.cat(
            [
                functional.interpolate(
                    image[None, :, rows, columns], (side, side), mode="bilinear", antialias=True
                )
                for image, (rows, columns) in zip(images, self.patches, strict=True)
            ]
        )


def image_tensor(pictures: Sequence[Pixels], device: torch.device) -> Tensor:
    """From BGR bytes to RGB from 0 to 1."""
    return torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2).flip(1) / 255


def mask_tensor(masks: Sequence[Pixels], device: torch.device) -> Tensor:
    return torch.from_numpy(np.stack(masks) > 0).to(device)[:, None].float()


def to_pictures(images: Tensor) -> Pixels:
    return (images.clamp(0, 1) * 255).round().byte().flip(1).permute(0, 2, 3, 1).cpu().numpy()
