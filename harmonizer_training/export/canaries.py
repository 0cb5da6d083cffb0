"""Gives a bundle its canaries: small pictures, each of a person whom its network clearly finds."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

import cv2
import numpy as np

from harmonizer_training.composites.drawn import draw_ground, draw_person
from harmonizer_training.datasets.labelled import LabelledImage
from sweep_core.inference.bundle import (
    CANARY_FILES,
    CANARY_MARGIN,
    LEAST_CANARIES,
    Bundle,
    Canary,
    canary_file,
)
from sweep_core.inference.canaries import canary_score, decoded
from sweep_core.inference.detector import Detector
from sweep_core.records.camera import Spectrum
from sweep_core.records.frame import Image

CANARIES_PER_SPECTRUM = 6
MOST_TRIES = 24
# So far above the threshold that there is no use in looking for a better one.
AMPLE_MARGIN = 0.25
WINDOW_PERSONS = 3
LEAST_WINDOW_PX = 128
JPEG_QUALITY = 92

Candidate = tuple[Image, tuple[float, float, float, float]]


def add_canaries(bundle: Bundle, labelled: Sequence[LabelledImage] = ()) -> Bundle:
    """People are drawn. Windows of `labelled` are used only if the network finds too few of those.

    A network that finds nobody gets no canaries, and cannot be deployed.
    """
    manifest, chosen = bundle.manifest, []
    side_px = max(LEAST_WINDOW_PX, round(WINDOW_PERSONS * manifest.person_px))
    # The original network on the reference backend: the variants are then held to its answers.
    with Detector(bundle, "onnxruntime") as detector:
        for spectrum in manifest.spectra:
            best = _clearest(detector, spectrum, _drawn(spectrum, manifest.person_px, side_px))
            if len(best) < LEAST_CANARIES:
                fitting = [image for image in labelled if image.monochrome == (spectrum == "thermal")]
                best += _clearest(detector, spectrum, _windows(fitting or labelled, side_px))
            chosen += best
    for name in CANARY_FILES:
        (bundle.folder / name).unlink(missing_ok=True)
    for index, (_, jpeg) in enumerate(chosen):
        (bundle.folder / canary_file(index)).write_bytes(jpeg)
    return bundle.amended(canaries=[canary for canary, _ in chosen])


def with_canaries(bundle: Bundle, labelled: Sequence[LabelledImage]) -> Bundle:
    """For a bundle whose threshold has changed, which may have left it too few."""
    return bundle if bundle.manifest.is_deployable else add_canaries(bundle, labelled)


def _clearest(
    detector: Detector, spectrum: Spectrum, candidates: Iterable[Candidate]
) -> list[tuple[Canary, bytes]]:
    threshold, found = detector.bundle.manifest.threshold, []
    for image, xyxy in islice(candidates, MOST_TRIES):
        jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
        score = round(canary_score(detector, decoded(jpeg), xyxy), 3)
        if score >= threshold + CANARY_MARGIN:
            found.append((Canary(spectrum=spectrum, xyxy=xyxy, score=score), jpeg))
        if sum(canary.score >= threshold + AMPLE_MARGIN for canary, _ in found) == CANARIES_PER_SPECTRUM:
            break
    return sorted(found, key=lambda pair: -pair[0].score)[:CANARIES_PER_SPECTRUM]


def _drawn(spectrum: Spectrum, person_px: float, side_px: int) -> Iterator[Candidate]:
    random = np.random.default_rng(0)
    while True:
        photo, parts = draw_person(random)
        left, top, width, height = cv2.boundingRect(parts)
        whole = np.dstack([photo, parts > 0]).astype(np.float32)[top : top + height, left : left + width]
        width, height = max(1, round(width * person_px / height)), round(person_px)
        layers = cv2.resize(whole, (width, height), interpolation=cv2.INTER_AREA)
        person, opacity = layers[..., :3], layers[..., 3:]
        picture = cv2.GaussianBlur(draw_ground(side_px, side_px, random), (0, 0), 2).astype(np.float32)
        if spectrum == "thermal":
            picture[:] = 0.6 * picture.mean(axis=2, keepdims=True)
            person = 170 + 0.3 * person.mean(axis=2, keepdims=True)
        left, top = (side_px - width) // 2, (side_px - height) // 2
        under = picture[top : top + height, left : left + width]
        under += opacity * (person - under)
        yield picture.astype(np.uint8), (left, top, left + width, top + height)


def _windows(images: Sequence[LabelledImage], side_px: int) -> Iterator[Candidate]:
    """One person from each image, before a second from any."""
    spread = [images[index] for index in np.random.default_rng(0).permutation(len(images)).tolist()]
    most = max((len(image.xyxy) for image in spread), default=0)
    rounds = ([(one, one.xyxy[turn]) for one in spread if turn < len(one.xyxy)] for turn in range(most))
    for image, box in chain.from_iterable(rounds):
        farthest = np.maximum(np.array([image.width, image.height]) - side_px, 0)
        # On the network's own grid, so that the person looks to it as in the whole image.
        left, top = ((box[:2] + box[2:] - side_px) / 2).clip(0, farthest).astype(int) // 32 * 32
        window = image.read()[top : top + side_px + 32, left : left + side_px + 32]
        yield window, tuple(round(side, 1) for side in (box - (left, top, left, top)).tolist())
