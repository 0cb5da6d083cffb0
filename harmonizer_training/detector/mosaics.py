"""Training pictures: mosaics of small windows, most of them cut round a person.

An aerial frame is nearly all empty ground, on which a step is mostly wasted. A mosaic holds many times the
people in the same pixels, and the ground that it does show includes the places that fooled the detector.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from harmonizer_training.datasets.labelled import LabelledImage
from harmonizer_training.detector.appearance import vary
from harmonizer_training.detector.settings import DetectorSettings
from sweep_core.inference.tiling import PADDING_GREY

_CACHE_BYTES = 4 * 2**30
_USUAL_ZOOM = (0.7, 1.5)
_WIDEST_ZOOM = (0.6, 2.2)
_THERMAL_ZOOM = (1.0, 2.1)  # Thermal sensors have few pixels, so a search enlarges their frames.
_PLACES_COMPARED = 3
_REVISITING_SHARE = 0.65
# Revisiting only a few places would teach those and nothing else.
_FALSE_ALARMS_NEEDED = 30
# Small windows put more examples in a step, and large ones show large people and their surroundings.
_WINDOW_PERSONS = (1.5, 3.5)
_SMALLEST_WINDOW_PX = 64
_LEAST_VISIBLE_SHARE = 0.35
_SHORTEST_PERSON_PX = 4


class Spot(NamedTuple):
    """A point of a training image, and the zoom at which to show it."""

    source: int
    image: int
    x: float
    y: float
    zoom: float


@dataclass(frozen=True)
class Window:
    spot: Spot
    xyxy: tuple[int, int, int, int]
    to_mosaic: NDArray[np.float64]
    """2x3, from the pixels of the source image."""


@dataclass(frozen=True)
class Mosaic:
    image: NDArray[np.uint8]
    xyxy: NDArray[np.float32]
    windows: list[Window]

    def spot_at(self, x: float, y: float) -> Spot:
        """Where a point of the mosaic came from."""
        window = next(w for w in self.windows if w.xyxy[0] <= x < w.xyxy[2] and w.xyxy[1] <= y < w.xyxy[3])
        source_x, source_y = np.linalg.solve(window.to_mosaic[:, :2], (x, y) - window.to_mosaic[:, 2])
        return window.spot._replace(x=float(source_x), y=float(source_y))


class _People:
    """The people of one set, in order of length."""

    def __init__(self, images: Sequence[LabelledImage]) -> None:
        counts = np.array([len(image.xyxy) for image in images])
        boxes = np.vstack([image.xyxy for image in images])
        lengths = (boxes[:, 2:] - boxes[:, :2]).max(axis=1)
        order = np.argsort(lengths, kind="stable")
        self.lengths_px = lengths[order]
        self.centres = ((boxes[:, :2] + boxes[:, 2:]) / 2)[order]
        self.images = np.repeat(np.arange(len(images)), counts)[order]
        # A window on one member of a crowd shows the others too, so each is aimed at less often.
        self._odds = np.concatenate([[0], np.cumsum(counts[self.images] ** -0.5)])

    def pick(self, random: np.random.Generator, length_px: float | None) -> tuple[int, float]:
        """A person and a zoom: one that gives this length, if anybody is near enough to it."""
        if length_px:
            first, end = np.searchsorted(self.lengths_px, length_px / np.array(_WIDEST_ZOOM[::-1]))
            # A handful of outliers would be learnt by heart.
            if end - first >= 0.05 * len(self.lengths_px):
                person = self._between(random, first, end)
                return person, length_px / float(self.lengths_px[person])
        return self._between(random, 0, len(self.lengths_px)), _log_uniform(random, *_USUAL_ZOOM)

    def _between(self, random: np.random.Generator, first: int, end: int) -> int:
        return (
            int(np.searchsorted(self._odds, random.uniform(self._odds[first], self._odds[end]), "right")) - 1
        )


class MosaicMaker:
    def __init__(self, settings: DetectorSettings, sets: Sequence[Sequence[LabelledImage]]) -> None:
        self._settings = settings
        self._sets = sets
        self._people = [_People(images) for images in sets]
        weights = np.array([entry.weight for entry in settings.sets])
        self._set_odds = weights / weights.sum()
        areas = [np.array([image.width * image.height for image in images], float) for images in sets]
        self._image_odds = [np.cumsum(area**0.5) for area in areas]
        cached = functools.lru_cache(int(_CACHE_BYTES / 3 / np.concatenate(areas).mean()))
        self._read = cached(lambda source, image: sets[source][image].read())
        lengths_px = np.concatenate([people.lengths_px for people in self._people])
        self.typical_person_px = float(
            np.sqrt(np.prod(settings.person_px)) if settings.person_px else np.median(lengths_px)
        )

    def make(self, seed: Sequence[int], false_alarms: Sequence[Sequence[Spot]] = ()) -> Mosaic:
        """The same mosaic for the same arguments, on any thread. `false_alarms` has a list for each set."""
        random = np.random.default_rng(seed)
        side = self._settings.mosaic_px
        image = np.empty((side, side, 3), np.uint8)
        windows, boxes = [], []
        window_px = max(self.typical_person_px * _log_uniform(random, *_WINDOW_PERSONS), _SMALLEST_WINDOW_PX)
        for left, top, right, bottom in _divide(random, window_px, 0, 0, side, side):
            spot, margin_px = self._aim(random, min(right - left, bottom - top), false_alarms)
            pixels, to_window = self._cut(random, spot, margin_px, right - left, bottom - top)
            image[top:bottom, left:right] = pixels
            to_window[:, 2] += (left, top)
            windows.append(Window(spot, (left, top, right, bottom), to_window))
            boxes.append(_visible_boxes(self._sets[spot.source][spot.image].xyxy, windows[-1]))
        return Mosaic(image, np.vstack(boxes), windows)

    def _aim(
        self, random: np.random.Generator, room_px: int, false_alarms: Sequence[Sequence[Spot]]
    ) -> tuple[Spot, float]:
        """What to show, and how far from the window's edge to keep it."""
        draw, source = random.random(), int(random.choice(len(self._sets), p=self._set_odds))
        own_share = self._settings.sets[source].background_share
        background_share = self._settings.background_share if own_share is None else own_share
        known = false_alarms[source] if false_alarms else ()
        if len(known) >= _FALSE_ALARMS_NEEDED and draw < background_share * _REVISITING_SHARE:
            spot = known[int(random.integers(len(known)))]
            return spot._replace(zoom=spot.zoom * _log_uniform(random, 0.85, 1.18)), room_px / 3
        people, span_px = self._people[source], self._span_px(source)
        if draw < background_share or not len(people.images):
            # Bare road and grass teach little, so the busiest of a few places is taken.
            places = [self._anywhere(random, source) for _ in range(_PLACES_COMPARED)]
            return max(places, key=self._busyness), room_px / 3
        person, zoom = people.pick(random, min(_log_uniform(random, *span_px), room_px) if span_px else None)
        length_px = float(people.lengths_px[person])
        if self._is_thermal(source, int(people.images[person])):
            zoom = _log_uniform(random, *_THERMAL_ZOOM)
        zoom = min(zoom, room_px / length_px)
        x, y = people.centres[person].tolist()
        return Spot(source, int(people.images[person]), x, y, zoom), length_px * zoom / 2

    def _span_px(self, source: int) -> tuple[float, float] | None:
        return self._settings.sets[source].person_px or self._settings.person_px

    def _anywhere(self, random: np.random.Generator, source: int) -> Spot:
        odds = self._image_odds[source]
        index = int(np.searchsorted(odds, random.uniform(0, odds[-1])))
        image = self._sets[source][index]
        zooms = _WIDEST_ZOOM if self._span_px(source) else _USUAL_ZOOM
        zoom = _log_uniform(random, *(_THERMAL_ZOOM if self._is_thermal(source, index) else zooms))
        return Spot(source, index, random.uniform(0, image.width), random.uniform(0, image.height), zoom)

    def _busyness(self, spot: Spot) -> float:
        image = self._read(spot.source, spot.image)
        left, top = max(int(spot.x) - 24, 0), max(int(spot.y) - 24, 0)
        return float(image[top : top + 48 : 3, left : left + 48 : 3, 1].std())

    def _is_thermal(self, source: int, image: int) -> bool:
        spectrum = self._settings.sets[source].spectrum
        return spectrum == "thermal" if spectrum else self._sets[source][image].monochrome

    def _cut(
        self, random: np.random.Generator, spot: Spot, margin_px: float, width: int, height: int
    ) -> tuple[NDArray[np.uint8], NDArray[np.float64]]:
        """The window's pixels, and the 2x3 map to them from the source image."""
        labelled = self._sets[spot.source][spot.image]
        turned = random.random() < self._settings.turn_share
        transposed = turned and random.random() < 0.67
        size = np.array((height, width) if transposed else (width, height))
        stretch = _log_uniform(random, 0.9, 1.11)
        extent = np.maximum(np.rint(size / (spot.zoom * np.array([stretch, 1 / stretch]))), 1).astype(int)
        zoom = size / extent
        place = margin_px + random.random(2) * (size - 2 * margin_px)
        slack = np.array([labelled.width, labelled.height]) - extent
        left, top = np.rint((spot.x, spot.y) - place / zoom).clip(0, slack.clip(0)).astype(int)

        cut = self._read(spot.source, spot.image)[top : top + extent[1], left : left + extent[0]]
        if (slack < 0).any():
            missing = ((0, extent[1] - cut.shape[0]), (0, extent[0] - cut.shape[1]), (0, 0))
            cut = np.pad(cut, missing, constant_values=PADDING_GREY)
        method = cv2.INTER_AREA if spot.zoom < 0.7 else cv2.INTER_CUBIC
        resized = np.asarray(cv2.resize(cut, size.tolist(), interpolation=method), np.uint8)
        pixels = vary(resized, self._is_thermal(spot.source, spot.image), random)

        to_window = np.array([[zoom[0], 0, -left * zoom[0]], [0, zoom[1], -top * zoom[1]]])
        upended = turned and (not transposed or random.random() < 0.5)
        for axis, flipped in enumerate((random.random() < 0.5, upended)):
            if flipped:
                pixels = np.asarray(cv2.flip(pixels, 1 - axis), np.uint8)
                to_window[axis] = (0, 0, size[axis]) - to_window[axis]
        return (pixels.swapaxes(0, 1), to_window[::-1].copy()) if transposed else (pixels, to_window)


def _divide(
    random: np.random.Generator, window_px: float, left: int, top: int, right: int, bottom: int
) -> Iterator[tuple[int, int, int, int]]:
    width, height = right - left, bottom - top
    cut = round(max(width, height) * random.uniform(0.38, 0.62))
    if max(width, height) < window_px * random.uniform(1, 2):
        yield left, top, right, bottom
    elif width > height or (width == height and random.random() < 0.5):
        yield from _divide(random, window_px, left, top, left + cut, bottom)
        yield from _divide(random, window_px, left + cut, top, right, bottom)
    else:
        yield from _divide(random, window_px, left, top, right, top + cut)
        yield from _divide(random, window_px, left, top + cut, right, bottom)


def _visible_boxes(xyxy: NDArray[np.float32], window: Window) -> NDArray[np.float32]:
    corners = np.sort(xyxy.reshape(-1, 2, 2) @ window.to_mosaic[:, :2].T + window.to_mosaic[:, 2], axis=1)
    clipped = corners.clip(window.xyxy[:2], window.xyxy[2:])
    whole, visible = corners[:, 1] - corners[:, 0], clipped[:, 1] - clipped[:, 0]
    shown = visible.prod(axis=1) > _LEAST_VISIBLE_SHARE * whole.prod(axis=1)
    return np.asarray(
        clipped[shown & (visible.max(axis=1) >= _SHORTEST_PERSON_PX)].reshape(-1, 4), np.float32
    )


def _log_uniform(random: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** random.random())
