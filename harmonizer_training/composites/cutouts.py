"""Cuts people out of parsed photos, without their faces, and drops those that would paste badly."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from harmonizer_training.composites.classes import UNMAPPED, Part
from harmonizer_training.composites.parsing import ParsedPhoto
from harmonizer_training.composites.settings import Group
from harmonizer_training.composites.splits import fingerprint
from harmonizer_training.pictures.files import Pixels, read_image, read_mask, shrink_to
from sweep_core.errors import InputError

GROUP_PARTS: dict[Group, tuple[Part, ...]] = {
    "upper_limbs": (Part.ARMS,),
    "upper_limbs_torso": (Part.ARMS, Part.TORSO),
    "lower_limbs": (Part.LEGS,),
    "lower_limbs_torso": (Part.LEGS, Part.TORSO),
    "full_body": (Part.ARMS, Part.TORSO, Part.LEGS),
}

MAX_PHOTO_PX = 1024
MAX_LENGTH_PX = 360
MIN_LENGTH_PX = 64
MIN_AREA_PX = 900
MIN_SHARPNESS = 1.25
MIN_COLOUR_SPREAD = 1.8
# A pair of hands alone does not read as a person.
MIN_GROUP_SHARE = 0.12
MIN_LIMB_SHARE = 0.05


@dataclass(frozen=True)
class Cutout:
    source: str
    pixels: Pixels
    parts: Pixels
    groups: tuple[Group, ...]

    @property
    def length_px(self) -> int:
        return int(max(self.parts.shape))

    @property
    def is_full_length(self) -> bool:
        height, width = self.parts.shape
        return "full_body" in self.groups and max(height, width) > 2.1 * min(height, width)


@dataclass(frozen=True)
class ScreenedPhoto:
    name: str
    fingerprint: int
    cutouts: list[Cutout]
    dropped: list[str]
    """A reason for each person left out."""


def screen_photo(source: ParsedPhoto) -> ScreenedPhoto:
    photo = read_image(source.photo)
    scale = MAX_PHOTO_PX / max(photo.shape)
    layers = []
    for path in filter(None, (source.mask, source.instances)):
        layer = read_mask(path)
        if layer.shape != photo.shape[:2]:
            sizes = [f"{shape[1]}x{shape[0]}" for shape in (layer.shape, photo.shape)]
            raise InputError(f"{path} is {sizes[0]}, but its photo is {sizes[1]}")
        layers.append(shrink_to(layer, scale, cv2.INTER_NEAREST_EXACT))
    photo = shrink_to(photo, scale)
    parts = cv2.LUT(layers[0], source.parts)
    if parts.max() == UNMAPPED:
        number = layers[0][parts == UNMAPPED].min()
        raise InputError(f"{source.mask} uses class {number}, which has no body part: add it to a class map")

    monochrome = _colour_spread(photo) < MIN_COLOUR_SPREAD
    screened = ScreenedPhoto(source.name, fingerprint(photo), [], [])
    for pixels, figure in _figures(photo, parts, layers[1] if source.instances else None):
        result = "monochrome" if monochrome else _cut_out(source.name, pixels, figure, bool(source.instances))
        if isinstance(result, Cutout):
            screened.cutouts.append(result)
        else:
            screened.dropped.append(result)
    return screened


def _figures(photo: Pixels, parts: Pixels, instances: Pixels | None) -> Iterator[tuple[Pixels, Pixels]]:
    """Each person's pixels and parts, cropped tightly."""
    if instances is None:
        # A strap or a bag may cut one person in two.
        joined = cv2.dilate(np.minimum(parts, 1), np.ones((7, 3), np.uint8))
        count, labels = cv2.connectedComponents(joined)
        numbers = list(range(1, count))
    else:
        labels, numbers = instances, [int(number) for number in np.unique(instances) if number]
    for number in numbers:
        figure = parts * (labels == number)
        x, y, width, height = cv2.boundingRect(figure)
        if width:
            yield photo[y : y + height, x : x + width], figure[y : y + height, x : x + width]


def _cut_out(source: str, pixels: Pixels, parts: Pixels, known_single: bool) -> Cutout | str:
    """The cut-out, or why there is none."""
    if max(parts.shape) < MIN_LENGTH_PX or np.count_nonzero(parts) < MIN_AREA_PX:
        return "tiny"
    scale = MAX_LENGTH_PX / max(parts.shape)
    pixels, parts = shrink_to(pixels, scale), shrink_to(parts, scale, cv2.INTER_NEAREST_EXACT)
    parts = _sort_skin(parts)
    if not known_single and _count_heads(parts) > 1:
        return "several people"
    body = (parts >= Part.TORSO).astype(np.uint8)
    if np.count_nonzero(body) < MIN_AREA_PX:
        return "tiny"
    if _sharpness(pixels, body) < MIN_SHARPNESS:
        return "blurred"

    shares = np.bincount(parts[body > 0], minlength=len(Part)) / np.count_nonzero(body)
    # Shoulders with no limb, or a scrap of somebody at the photo's edge.
    if shares[Part.ARMS] + shares[Part.LEGS] < MIN_LIMB_SHARE or (
        shares[Part.TORSO] < MIN_GROUP_SHARE and max(parts.shape) < 3 * MIN_LENGTH_PX
    ):
        return "fragment"
    groups = tuple(
        group
        for group, members in GROUP_PARTS.items()
        # Sleeves are labelled as torso, so a group that has the torso need not show bare arms.
        if all(shares[part] >= MIN_GROUP_SHARE for part in members if part != Part.ARMS or len(members) == 1)
    )
    # The rim carries the old background's colour.
    inside = cv2.erode(np.minimum(parts, 1), np.ones((3, 3), np.uint8))
    parts = parts * inside
    groups = tuple(group for group in groups if np.isin(parts, GROUP_PARTS[group]).any())
    return Cutout(source, _efface(cv2.copyTo(pixels, inside), parts), parts, groups)


def _efface(pixels: Pixels, parts: Pixels) -> Pixels:
    """Leaves of the head only its outline and the run of its colours: no cut-out keeps a face."""
    head = ((parts == Part.HEAD) | (parts == Part.FACE)).view(np.uint8)
    x, y, width, height = cv2.boundingRect(head)
    if width:
        head, colours = head[y : y + height, x : x + width], pixels[y : y + height, x : x + width]
        reach = (max(3, min(width, height) // 2),) * 2
        total = cv2.blur(cv2.copyTo(colours, head).astype(np.float32), reach)
        weight = cv2.blur(head.astype(np.float32), reach)
        colours[head > 0] = (total[head > 0] / weight[head > 0, None]).round()
    return pixels


def _sort_skin(parts: Pixels) -> Pixels:
    """Gives skin its part by its place on an upright figure."""
    skin = parts == Part.SKIN
    if not skin.any():
        return parts
    parts, height = parts.copy(), len(parts)
    clothed_rows = np.flatnonzero((parts == Part.TORSO).any(axis=1))
    # A head is about a seventh of a whole figure, and more of a stocky or cropped one.
    neck_row = round(max(0.19 * height, 0.5 * min(parts.shape[1], height)))
    neck_row = max(neck_row, min(clothed_rows[0], height // 2) if clothed_rows.size else 0)
    parts[:neck_row][skin[:neck_row]] = Part.HEAD
    skin[:neck_row] = False
    count, labels, stats, _ = cv2.connectedComponentsWithStats(skin.astype(np.uint8))
    for number in range(1, count):
        top = stats[number, cv2.CC_STAT_TOP]
        bottom = top + stats[number, cv2.CC_STAT_HEIGHT]
        is_chest = top == neck_row and bottom < 0.35 * height
        parts[labels == number] = (
            Part.LEGS if bottom > 0.66 * height else Part.TORSO if is_chest else Part.ARMS
        )
    return parts


def _count_heads(parts: Pixels) -> int:
    # Faces tell apart people whose hair touches; whole heads find those who look away.
    counts = [0]
    for mask in (parts == Part.FACE, (parts == Part.FACE) | (parts == Part.HEAD)):
        joined = cv2.dilate(mask.astype(np.uint8), np.ones((5, 5), np.uint8))
        areas = cv2.connectedComponentsWithStats(joined)[2][1:, cv2.CC_STAT_AREA]
        counts.append(int((areas > 0.3 * areas.max(initial=0)).sum()))
    return max(counts)


def _sharpness(pixels: Pixels, body: Pixels) -> float:
    """How much gradient a further blur destroys. A blurred picture, faint or not, has little to lose."""
    grey = cv2.cvtColor(pixels, cv2.COLOR_BGR2GRAY).astype(np.float32)
    near = cv2.dilate(body, np.ones((5, 5), np.uint8))
    softer = cv2.GaussianBlur(grey, (0, 0), 1.5)
    # The lesser of two directions, since shake blurs only one.
    return min(
        cv2.norm(cv2.Sobel(grey, -1, dx, dy), cv2.NORM_L2, near)
        / (cv2.norm(cv2.Sobel(softer, -1, dx, dy), cv2.NORM_L2, near) + 1e-6)
        for dx, dy in ((1, 0), (0, 1))
    )


def _colour_spread(photo: Pixels) -> float:
    """Chroma that brightness does not predict: near zero for grey, sepia and tinted photos alike.

    The whole photo is judged, because a person dressed in black in a colour photo is worth keeping.
    """
    small = cv2.resize(cv2.resize(photo, (128, 128)), (32, 32), interpolation=cv2.INTER_AREA)
    values = cv2.cvtColor(small, cv2.COLOR_BGR2YCrCb).reshape(-1, 3).astype(np.float64)
    luma = np.vander(values[:, 0] / 255, 4)
    residual = values[:, 1:] - luma @ np.linalg.lstsq(luma, values[:, 1:], rcond=None)[0]
    return float(np.sqrt((residual**2).mean()))
