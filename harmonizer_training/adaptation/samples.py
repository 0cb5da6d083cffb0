"""Small labelled pictures of a site, at the scale at which the detector searches them.

Nothing that may be a person is ever given as ground.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

import cv2
import numpy as np

from harmonizer_training.adaptation.incident import Incident, Seen, Truth
from harmonizer_training.pictures.files import Pixels
from sweep_core.formats.incident_archive import Archive, ArchivedKeyframe, ArchivedPicture
from sweep_core.geo.frame_plane import FramePlane
from sweep_core.geo.geodesy import distance_m
from sweep_core.geo.lens import distort
from sweep_core.inference.boxes import areas, intersections
from sweep_core.records.base import Box
from sweep_core.records.sighting import Look
from sweep_core.search import PERSON_LENGTH_M

GROUND_PX = 192
HIT_PX = 128
MOST_GROUND = 800
MOST_KEYFRAMES = 80
MOST_HITS = 1000
# A hit may have swallowed a false box nearby, so only its best sighting is taken for a person.
_PICTURES_OF_A_HIT = {"person": 1, "nobody": 2}
# A search leaves a frame unscaled while its people are about the right size.
_UNSCALED = (0.6, 1.4)
_LARGEST_SCALE = 2.5
_NO_BOXES = np.empty((0, 4))


@dataclass(frozen=True)
class Sample:
    image: Pixels
    xyxy: Pixels
    """The people in it."""
    time: datetime
    place: tuple[float, float] | None
    """Latitude and longitude."""


def ground_samples(archive: Archive, incident: Incident, person_px: float, seed: int) -> list[Sample]:
    """Squares of the keyframes that no hit but a dismissed one comes near."""
    random = np.random.default_rng(seed)
    # Without corners or boxes, nothing says where in a frame the people are.
    frames = [
        frame
        for frame in incident.keyframes
        if (frame.camera and frame.corners) or frame.frame_id in incident.looks_by_frame
    ]
    frames = frames[:: max(math.ceil(len(frames) / MOST_KEYFRAMES), 1)]
    samples = []
    for frame in frames:
        image = _decoded(archive.keyframe_jpeg(frame.frame_id))
        squares = list(_clear_squares(incident, frame, image.shape[1], image.shape[0], person_px))
        for index in sorted(random.permutation(len(squares))[: MOST_GROUND // len(frames)]):
            (left, top, right, bottom), place = squares[index]
            square = _resized(image[top:bottom, left:right], GROUND_PX / (right - left))
            samples.append(Sample(square, _NO_BOXES, frame.time, place))
    return samples


def _clear_squares(
    incident: Incident, frame: ArchivedKeyframe, width: int, height: int, person_px: float
) -> Iterator[tuple[tuple[int, int, int, int], tuple[float, float] | None]]:
    plane = FramePlane.through(frame.camera, frame.corners) if frame.camera and frame.corners else None
    boxed = np.array(
        [
            (*_centre_in(frame, look), max(look.box[2:]))
            for look, seen in incident.looks_by_frame.get(frame.frame_id, ())
            if seen.truth != "nobody"
        ]
    ).reshape(-1, 3)
    unboxed = incident.unboxed_in(frame.frame_id)
    top = 0
    while top < height:
        metres_per_px = _metres_per_px(plane, width / 2, top) if plane else None
        scale = _scale(metres_per_px, person_px)
        side = max(round(GROUND_PX / scale), 1)
        avoided = boxed
        if plane and metres_per_px and len(unboxed):
            centres = plane.to_image(unboxed[:, 0], unboxed[:, 1]) * (width, height)
            reaches = (unboxed[:, 2] + PERSON_LENGTH_M / 2) / metres_per_px
            avoided = np.vstack([boxed, np.column_stack([centres, reaches])])
        usable = top + side <= height and scale <= _LARGEST_SCALE
        for left in range(0, width - side + 1, side) if usable else ():
            middle = left + side / 2, top + side / 2
            outside_px = np.hypot(*np.maximum(np.abs(avoided[:, :2] - middle) - side / 2, 0).T)
            if not (outside_px < avoided[:, 2]).any():
                yield (left, top, left + side, top + side), plane.to_ground(middle) if plane else None
        top += side


def _centre_in(frame: ArchivedKeyframe, look: Look) -> tuple[float, float]:
    """A scan shrinks its keyframes, so the ray is trusted before the box."""
    if frame.camera and look.ray:
        x, y = distort(frame.camera, [look.ray.right, look.ray.down])[0].tolist()
        return x, y
    return look.box[0] + look.box[2] / 2, look.box[1] + look.box[3] / 2


def _metres_per_px(plane: FramePlane, x: float, y: float) -> float:
    return float(distance_m(*plane.to_ground((x - 8, y)), *plane.to_ground((x + 8, y)))) / 16


def _scale(metres_per_px: float | None, person_px: float) -> float:
    wanted = person_px / PERSON_LENGTH_M * metres_per_px if metres_per_px else 1
    return 1 if _UNSCALED[0] <= wanted <= _UNSCALED[1] else wanted


def hit_samples(archive: Archive, incident: Incident, truth: Truth, person_px: float) -> list[list[Sample]]:
    """The best pictures of each confirmed hit, or of each dismissed one."""
    hits = [sightings[: _PICTURES_OF_A_HIT[truth]] for sightings in incident.judged(truth)][:MOST_HITS]
    wanted = {seen.sighting.id: seen for sightings in hits for seen in sightings}
    frame_times = {frame.frame_id: frame.time for frame in incident.keyframes}
    made: dict[str, Sample] = {}
    for picture in archive.rows("pictures", ArchivedPicture):
        seen = wanted.get(picture.sighting_id)
        if seen and picture.kind == "crop" and picture.box and min(picture.box[2:]) > 0:
            look = _pictured_look(seen, picture.box)
            if cut := _cut_hit(incident, seen, look, _decoded(picture.jpeg), picture.box, person_px):
                time = frame_times.get(look.frame_id, seen.sighting.time)
                made[picture.sighting_id] = Sample(*cut, time, _place(seen))
    samples = ([made[seen.sighting.id] for seen in some if seen.sighting.id in made] for some in hits)
    return [some for some in samples if some]


def _place(seen: Seen) -> tuple[float, float] | None:
    hit = seen.hit
    return None if hit is None or hit.lat is None or hit.lon is None else (hit.lat, hit.lon)


def _pictured_look(seen: Seen, box: Box) -> Look:
    """A picture does not name its frame, but its box has the shape of that frame's."""
    return min(seen.sighting.looks, key=lambda look: abs(look.box[2] * box[3] - look.box[3] * box[2]))


def _cut_hit(
    incident: Incident, seen: Seen, look: Look, crop: Pixels, box: Box, person_px: float
) -> tuple[Pixels, Pixels] | None:
    """The picture and its people's boxes, unless it may show somebody who has no box."""
    place, unboxed = _place(seen), incident.unboxed_in(look.frame_id)
    if seen.truth == "nobody" and place:
        apart_m = distance_m(*place, unboxed[:, 0], unboxed[:, 1])
        if (apart_m < unboxed[:, 2] + PERSON_LENGTH_M).any():
            return None

    frame_to_crop = max(box[2:]) / max(*look.box[2:], 1)
    scale = min(_scale(incident.metres_per_px(look.frame_id, seen.aircraft_id), person_px), _LARGEST_SCALE)
    scale = min(scale / frame_to_crop, 0.8 * HIT_PX / max(box[2:]))
    crop = _resized(crop, scale)
    centre = (np.array(box[:2]) + np.array(box[2:]) / 2) * scale
    slack = np.maximum(np.array(crop.shape[1::-1]) - HIT_PX, 0)
    left, top = np.rint(centre - HIT_PX / 2).clip(0, slack).astype(int).tolist()
    crop = crop[top : top + HIT_PX, left : left + HIT_PX]

    others = [(one, by) for one, by in incident.looks_by_frame[look.frame_id] if by.truth != "nobody"]
    xywh = np.array([one.box for one, _ in others]).reshape(-1, 4) - (*look.box[:2], 0, 0)
    xywh = (xywh * frame_to_crop + (*box[:2], 0, 0)) * scale - (left, top, 0, 0)
    whole = np.hstack([xywh[:, :2], xywh[:, :2] + xywh[:, 2:]]).astype(np.float32)
    inside = intersections(whole, np.array([0, 0, *crop.shape[1::-1]], np.float32))
    shown = areas(inside) > 0.3 * areas(whole)
    if any(by.truth == "unknown" for (_, by), is_shown in zip(others, shown, strict=True) if is_shown):
        return None
    missing = (0, HIT_PX - crop.shape[0], 0, HIT_PX - crop.shape[1])
    return cv2.copyMakeBorder(crop, *missing, cv2.BORDER_CONSTANT, value=cv2.mean(crop)), inside[shown]


def _decoded(jpeg: bytes) -> Pixels:
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(np.frombuffer(jpeg, np.uint8), flags) if jpeg else None
    if image is None:
        raise ValueError("one of its pictures is damaged")
    return image


def _resized(image: Pixels, scale: float) -> Pixels:
    size = [max(round(side * scale), 1) for side in image.shape[1::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
