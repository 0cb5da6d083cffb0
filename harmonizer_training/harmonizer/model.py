"""A trained harmonizer: its folder, and its effect on a frame."""

from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from harmonizer_training.composites.folder import person_boxes
from harmonizer_training.harmonizer.generator import Generator
from harmonizer_training.harmonizer.settings import HarmonizerSettings
from harmonizer_training.harmonizer.windows import Window, image_tensor, mask_tensor, to_pictures
from harmonizer_training.pictures.files import Pixels
from sweep_core.errors import InputError
from sweep_core.files import move_over

MANIFEST = "harmonizer.json"
WEIGHTS = "generator.safetensors"


class _Manifest(BaseModel):
    version: Literal[1] = 1
    settings: HarmonizerSettings


class Harmonizer:
    def __init__(self, settings: HarmonizerSettings, device: torch.device) -> None:
        self.settings, self.device = settings, device
        self.generator = Generator(settings).to(device)

    @classmethod
    def open(cls, folder: Path, device: torch.device) -> "Harmonizer":
        path = folder / MANIFEST
        if not path.is_file() or not path.stat().st_size:
            raise InputError(f"{folder} is not a harmonizer: make one with `skysweep train harmonizer`")
        try:
            harmonizer = cls(_Manifest.model_validate_json(path.read_bytes()).settings, device)
        except ValidationError as error:
            raise InputError.invalid(path, error) from error
        try:
            harmonizer.generator.load_state_dict(load_file(folder / WEIGHTS))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise InputError(f"{folder / WEIGHTS} is missing, damaged or from another harmonizer") from error
        return harmonizer

    def save(self, folder: Path) -> None:
        partial = folder / f"{WEIGHTS}.partial"
        partial.write_bytes(save(self.generator.state_dict()))
        move_over(partial, folder / WEIGHTS)
        (folder / MANIFEST).write_text(_Manifest(settings=self.settings).model_dump_json(indent=1), "utf-8")

    @torch.inference_mode()
    def apply(self, image: Pixels, mask: Pixels) -> Pixels:
        """Only the people's own pixels change."""
        people_by_window: dict[Window, list[int]] = {}
        for number, box in person_boxes(mask).items():
            window = Window.around(box, max(mask.shape), max(self.settings.window_px, *box[2:]))
            people_by_window.setdefault(window, []).append(number)

        result = image.copy()
        for window, numbers in people_by_window.items():
            inputs = (
                image_tensor([window.cut(image)], self.device),
                mask_tensor([window.cut(mask)], self.device),
            )
            target, owners = result[window.slices], mask[window.slices]
            harmonized = to_pictures(self.generator(*inputs))[0, : owners.shape[0], : owners.shape[1]]
            for number in numbers:
                target[owners == number] = harmonized[owners == number]
        return result
