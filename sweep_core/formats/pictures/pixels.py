"""Decodes a photo whole and upright, or says why it cannot."""

import re
from typing import Any

import cv2
import numpy as np
import simplejpeg
from numpy.typing import NDArray

from sweep_core.errors import InputError
from sweep_core.formats.photos.tags import Tags

# Complaints of libjpeg's that some cameras cause in every file, with all its pixels intact.
HARMLESS = re.compile(
    r"\b\d\d? extraneous bytes before marker 0xd9|extraneous bytes before marker 0x(?!d[0-79])"
    r"|Invalid SOS parameters|unknown JFIF revision|Unknown Adobe color"
)
JPEG_END = b"\xff\xd9"

# OpenCV would print a line for every TIFF tag that it does not know, and repeat what is reported here.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_FATAL)


def decode(data: bytes, tags: Tags) -> NDArray[Any]:
    """8-bit blue-green-red, or the one channel of a 16-bit or floating-point image."""
    if tags.container == "jpeg":
        return _upright(_decode_jpeg(data), tags.orientation)
    deep = tags.mode.startswith(("I", "F"))
    flags = (cv2.IMREAD_ANYDEPTH if deep else cv2.IMREAD_COLOR) | cv2.IMREAD_IGNORE_ORIENTATION
    if tags.container == "tiff" and _tiff_is_cut(tags, len(data)):
        raise InputError("the file is cut short")
    try:
        image = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        image = None
    if image is None:
        raise InputError("the image is damaged or cut short")
    # OpenCV turns a TIFF upright by itself, whatever it is told.
    return image if tags.container == "tiff" else _upright(image, tags.orientation)


def _decode_jpeg(data: bytes) -> NDArray[np.uint8]:
    """Unlike OpenCV, which fills damaged parts with grey and carries on, this hears libjpeg's warnings."""
    try:
        try:
            image: NDArray[np.uint8] = simplejpeg.decode_jpeg(data, "BGR")
        except ValueError as warning:
            if not HARMLESS.search(str(warning)) or data.rfind(JPEG_END) < data.rfind(b"\xff\xda"):
                raise
            image = simplejpeg.decode_jpeg(data, "BGR", strict=False)
    except ValueError as error:
        cut = "Premature end of JPEG file" in str(error)
        raise InputError("the file is cut short" if cut else f"the image is damaged ({error})") from error
    return image


def _tiff_is_cut(tags: Tags, size: int) -> bool:
    starts = np.ravel(tags.exif.get("TileOffsets") or tags.exif.get("StripOffsets") or 0)
    lengths = np.ravel(tags.exif.get("TileByteCounts") or tags.exif.get("StripByteCounts") or 0)
    whole = starts.shape == lengths.shape and starts.dtype.kind == lengths.dtype.kind == "i"
    return bool(whole and (starts + lengths).max() > size)


def _upright(image: NDArray[Any], orientation: int) -> NDArray[Any]:
    if orientation >= 5:
        image = cv2.transpose(image)
    flip = {2: 1, 3: -1, 4: 0, 6: 1, 7: -1, 8: 0}.get(orientation)
    return image if flip is None else cv2.flip(image, flip)
