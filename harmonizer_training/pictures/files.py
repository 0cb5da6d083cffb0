"""Finds, reads and writes pictures."""

from collections.abc import Container
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from sweep_core.errors import InputError
from sweep_core.formats.pictures.photo_file import read_picture
from sweep_core.formats.pictures.suffixes import PHOTO_SUFFIXES
from sweep_core.formats.pictures.thermal import white_hot
from sweep_core.records.camera import Spectrum

Pixels = NDArray[Any]


def find_files(folder: Path, suffixes: Container[str]) -> list[Path]:
    """At any depth, without the hidden ones that macOS and editors leave."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part.startswith(".") for part in path.parts[len(folder.parts) :])
    )


def find_pictures(folder: Path) -> list[Path]:
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    return find_files(folder, PHOTO_SUFFIXES)


def read_as_scanned(path: Path, thermal: bool = False) -> tuple[Pixels, Spectrum]:
    """Upright, and white-hot if it is thermal: a model must learn from the pixels that it will be shown.

    `thermal` is for files that do not say so themselves.
    """
    try:
        image, spectrum = read_picture(path)
        return (white_hot(image), "thermal") if thermal and spectrum == "colour" else (image, spectrum)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def read_image(path: Path) -> Pixels:
    return read_as_scanned(path)[0]


def read_mask(path: Path) -> Pixels:
    """One index per pixel. OpenCV would turn a palette's indices into colours."""
    try:
        with Image.open(path) as file:
            mask = np.asarray(file)
            lossy = file.format == "JPEG"
    except OSError as error:
        raise InputError(f"{path} is not a readable mask") from error
    if lossy:
        raise InputError(f"{path} is a JPEG, which garbles class numbers: export the masks as PNG")
    if mask.ndim == 3 and (mask[..., :3] != mask[..., :1]).any():
        raise InputError(f"{path} holds colours, but a mask must hold one class number per pixel")
    if mask.max() > 255:
        raise InputError(f"{path} holds the number {mask.max()}, but 255 is the highest allowed")
    return (mask[..., 0] if mask.ndim == 3 else mask).astype(np.uint8)


def write_picture(path: Path, picture: Pixels) -> None:
    options = [cv2.IMWRITE_JPEG_QUALITY, 92] if path.suffix == ".jpg" else []
    path.write_bytes(cv2.imencode(path.suffix, picture, options)[1].tobytes())


def shrink_to(picture: Pixels, scale: float, interpolation: int = cv2.INTER_AREA) -> Pixels:
    """Never enlarges."""
    if scale >= 1:
        return picture
    height, width = picture.shape[:2]
    size = max(1, round(width * scale)), max(1, round(height * scale))
    return cv2.resize(picture, size, interpolation=interpolation)
