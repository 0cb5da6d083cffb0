"""The `train harmonize` stage."""

import json
import shutil
import threading
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np

from harmonizer_training.composites.folder import (
    SHEET,
    Composite,
    finish_set,
    list_composites,
    read_manifest,
    start_set,
)
from harmonizer_training.faults import refuse
from harmonizer_training.harmonizer.comparison import SHEET_PEOPLE, write_comparison
from harmonizer_training.harmonizer.settings import HarmonizeSettings
from harmonizer_training.pictures.files import Pixels, read_image, read_mask, write_picture
from harmonizer_training.progress import Progress
from harmonizer_training.workers import in_parallel
from sweep_core.errors import InputError

Method = Callable[[Pixels, Pixels, Pixels], Pixels]
"""From a frame, its mask and its plate, the new frame."""


def harmonize(
    settings: HarmonizeSettings,
    composites: Path,
    out: Path,
    harmonizer: Path | None = None,
    progress: Progress | None = None,
) -> Path:
    """Copies the set with its people changed. Images are PNG, since JPEG would alter the background too."""
    manifest = read_manifest(composites)
    blending = settings.method == "blend"
    splits = {split: list_composites(composites, split, blending) for split in manifest.settings.images}
    labels = [composites / f"{split}.json" for split in splits] + [
        composites / "labels" / split / f"{frame.image.stem}.txt"
        for split in splits
        for frame in splits[split]
    ]
    refuse([f"{path} is missing" for path in labels if not path.is_file()])
    method = _choose_method(settings, harmonizer)

    start_set(out, filter(None, (composites, harmonizer)))
    for kind in ("labels", "masks"):
        shutil.copytree(composites / kind, out / kind, copy_function=shutil.copyfile)
    for split in splits:
        (out / "images" / split).mkdir(parents=True)
        _copy_coco(composites / f"{split}.json", out / f"{split}.json")

    def convert(job: tuple[Composite, Path]) -> bool:
        image, mask, plate = job[0].read(with_plate=blending)
        write_picture(job[1], method(image, mask, plate) if mask.any() else image)
        return bool(mask.any())

    jobs = [
        (frame, out / "images" / split / f"{frame.image.stem}.png")
        for split in splits
        for frame in splits[split]
    ]
    peopled = in_parallel(convert, jobs, progress=progress)
    shown = [job for job, has_people in zip(jobs, peopled, strict=True) if has_people][:SHEET_PEOPLE]
    write_comparison(
        out / SHEET,
        ((read_image(frame.image), read_image(path), read_mask(frame.mask)) for frame, path in shown),
    )
    no_plates = manifest.settings.model_copy(update={"plates": False})
    finish_set(out, manifest.model_copy(update={"harmonized": settings.method, "settings": no_plates}))
    return out


def blend(image: Pixels, mask: Pixels, plate: Pixels, sigma_px: float) -> Pixels:
    """The baseline: inside their outline, fades each person into the ground by a Gaussian-blurred mask."""
    inside = (mask > 0).astype(np.float32)
    alpha = np.maximum(cv2.GaussianBlur(inside, (0, 0), sigma_px), 1 - inside)
    return cv2.blendLinear(image, plate, alpha, 1 - alpha)


def _choose_method(settings: HarmonizeSettings, folder: Path | None) -> Method:
    if settings.method == "blend":
        return lambda image, mask, plate: blend(image, mask, plate, settings.blend_sigma_px)
    if folder is None:
        raise InputError("name a trained harmonizer, or choose blending")
    # Blending needs no torch.
    from harmonizer_training.devices import choose_device
    from harmonizer_training.harmonizer.model import Harmonizer

    harmonizer = Harmonizer.open(folder, choose_device(settings.device))
    computing = threading.Lock()

    def one_at_a_time(image: Pixels, mask: Pixels, _: Pixels) -> Pixels:
        """Torch spreads a frame over the cores itself. Meanwhile others are read and written."""
        with computing:
            return harmonizer.apply(image, mask)

    return one_at_a_time


def _copy_coco(source: Path, target: Path) -> None:
    try:
        document = json.loads(source.read_bytes())
        for image in document["images"]:
            image["file_name"] = f"{Path(image['file_name']).stem}.png"
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{source} is not a COCO file") from error
    target.write_text(json.dumps(document), encoding="ascii")
