"""Thumbnails as the radio carries them: WebP, since a JPEG's tables alone would take five packets."""

import io
import struct

from PIL import Image

from sweep_core.records.sighting import Picture

TARGET_BYTES = 1000
LONGEST_SIDE_PX = 192
_STEPS = ((96, 70), (96, 50), (80, 50), (64, 60), (64, 40), (64, 20), (64, 5))
"""The shorter side and the quality, from best to smallest."""
_HEAD = struct.Struct(">8sI4B")


def pack_thumbnail(picture: Picture) -> bytes:
    """Raises OSError where the picture is not a JPEG."""
    with Image.open(io.BytesIO(picture.jpeg), formats=["JPEG"]) as opened:
        image = opened.convert("RGB")
    for side_px, quality in _STEPS:
        scale = min(1, side_px / min(image.size), LONGEST_SIDE_PX / max(image.size))
        width, height = (max(1, round(side * scale)) for side in image.size)
        webp = io.BytesIO()
        image.resize((width, height), Image.Resampling.LANCZOS).save(webp, "WEBP", quality=quality, method=4)
        if webp.tell() <= TARGET_BYTES:
            break
    box = (max(0, min(255, round(value * scale))) for value in picture.box or (0, 0, 0, 0))
    return _HEAD.pack(bytes.fromhex(picture.sighting_id), picture.revision, *box) + webp.getvalue()


def unpack_thumbnail(data: bytes) -> Picture:
    sighting_id, revision, x, y, width, height = _HEAD.unpack_from(data)
    jpeg = io.BytesIO()
    with Image.open(io.BytesIO(data[_HEAD.size :]), formats=["WEBP"]) as image:
        if max(image.size) > LONGEST_SIDE_PX:
            raise ValueError(f"a thumbnail of {image.size} px")
        image.convert("RGB").save(jpeg, "JPEG", quality=92, subsampling=0)
    return Picture(
        sighting_id=sighting_id.hex(),
        kind="thumbnail",
        revision=revision,
        jpeg=jpeg.getvalue(),
        box=(x, y, width, height) if width or height else None,
    )
