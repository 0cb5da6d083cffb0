"""Paints one composite: ground, people, and debris over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

import cv2
import numpy as np

from harmonizer_training.composites.backgrounds import Background, Ground
from harmonizer_training.composites.cutouts import Cutout
from harmonizer_training.composites.debris import random_piece
from harmonizer_training.composites.decoys import random_decoy
from harmonizer_training.composites.layers import Layer
from harmonizer_training.composites.posing import MARGIN_PX, Figure, light, pose
from harmonizer_training.composites.settings import ComposeSettings, Group
from harmonizer_training.pictures.files import Pixels

Choice = TypeVar("Choice")

CLOSE_UP_LENGTHS = (0.2, 0.65)  # of the frame's side
# Debris that would hide more is not laid: a label on a few pixels teaches the detector to guess.
MIN_VISIBLE_SHARE = 0.5
# The smaller a person, the more of them must show: below this they are whole and uncovered if they can be.
MIN_PARTIAL_PX = 28
# Grey levels between a person and the ground under them, beyond what the ground varies by itself.
MIN_CONTRAST = 18
_PERSON_ALPHA = 0.3
_PLACES_TRIED = 12


@dataclass(frozen=True)
class Person:
    source: str
    group: Group
    length_px: float
    visible_share: float


@dataclass(frozen=True)
class Scene:
    image: Pixels
    plate: Pixels
    """The same frame without its people."""
    mask: Pixels
    """n where `people[n - 1]` shows, otherwise 0."""
    people: list[Person]
    aerial: bool
    backgrounds: tuple[str, str]
    """The ground, and the photo that the debris was cut from."""


class Painter:
    """Paints scenes from a few people and backgrounds."""

    def __init__(
        self, settings: ComposeSettings, cutouts: Sequence[Cutout], backgrounds: Sequence[Background]
    ) -> None:
        self._settings, self._backgrounds = settings, backgrounds
        self._ground = cache(lambda background: Ground(background, settings.size_px))
        self._cutouts = {group: [one for one in cutouts if group in one.groups] for group in settings.groups}
        # A portrait cropped at the chest is not what a drone sees.
        self._aerial_cutouts = {
            group: [one for one in some if one.is_full_length] or some
            for group, some in self._cutouts.items()
        }

    def paint(self, index: int, rng: np.random.Generator) -> Scene:
        settings = self._settings
        aerial = rng.random() < settings.aerial_share
        ground = self._backgrounds[index % len(self._backgrounds)]
        debris = ground if rng.random() < 0.6 else _any_of(self._backgrounds, rng)
        view, zoom = self._ground(ground).random_view(aerial, rng)
        canvas = _Canvas(view, view.copy() if debris is ground else self._ground(debris).photo, rng)

        # One height of flight gives the people of a frame much the same size.
        shortest, longest = settings.person_px if aerial else np.multiply(CLOSE_UP_LENGTHS, settings.size_px)
        longest = min(longest, 0.8 * settings.size_px)
        shortest = min(shortest, longest)
        typical_px = shortest + (longest - shortest) * rng.random() ** 1.3
        # Debris also lies where nobody does, or it would give the people away.
        canvas.scatter_debris(int(rng.integers(1, 7)) if settings.debris_share else 0, typical_px)

        # Ground that was enlarged is soft, and anything sharp on it would stand out.
        ground_softness_px = 0.45 * (zoom - 0.5)
        most_decoys = settings.max_decoys if aerial else min(settings.max_decoys, 1)
        for _ in range(rng.integers(most_decoys + 1) if most_decoys else 0):
            length_px = typical_px * rng.uniform(0.6, 1.3)
            texture = self._ground(_any_of(self._backgrounds, rng)).photo
            decoy = random_decoy(texture, length_px, min(ground_softness_px, 0.02 * length_px), rng)
            if layer := canvas.place(decoy, settings.match_light, rng.random() < settings.dust_share):
                canvas.lay_decoy(layer, length_px)

        people: list[Person] = []
        count = 0 if rng.random() < settings.empty_share else rng.integers(settings.max_people) + 1
        for _ in range(count if aerial else min(count, 1)):
            length_px = min(max(typical_px * rng.uniform(0.8, 1.2), shortest), longest)
            upright = aerial and rng.random() < settings.upright_share
            group = self._choose_group(length_px, upright, rng)
            cutout = _any_of((self._aerial_cutouts if aerial else self._cutouts)[group], rng)
            softness_px = min(ground_softness_px, 0.02 * length_px)
            head = aerial and group == "full_body" and rng.random() < settings.head_share
            figure = pose(cutout, group, length_px, rng, upright=upright, head=head, softness_px=softness_px)
            layer = canvas.place(figure, settings.match_light, rng.random() < settings.dust_share)
            if layer is None:
                continue
            buried = not upright and length_px >= MIN_PARTIAL_PX and rng.random() < settings.debris_share
            shown = canvas.lay_person(layer, len(people) + 1, figure.stumps if buried else None, length_px)
            people.append(Person(cutout.source, group, round(length_px, 1), round(shown, 2)))
        return Scene(canvas.image, canvas.plate, canvas.mask, people, aerial, (ground.name, debris.name))

    def _choose_group(self, length_px: float, upright: bool, rng: np.random.Generator) -> Group:
        groups = [group for group, cutouts in self._cutouts.items() if cutouts]
        if (upright or length_px < MIN_PARTIAL_PX) and "full_body" in groups:
            return "full_body"
        weights = np.array([self._settings.groups[group] for group in groups])
        return groups[rng.choice(len(groups), p=weights / weights.sum())]


def _any_of(choices: Sequence[Choice], rng: np.random.Generator) -> Choice:
    return choices[int(rng.integers(len(choices)))]


class _Canvas:
    def __init__(self, ground: Pixels, debris_texture: Pixels, rng: np.random.Generator) -> None:
        self.image, self.plate = ground, np.empty_like(ground)
        self.mask = np.zeros(ground.shape[:2], np.uint8)
        self._texture, self._rng = debris_texture, rng
        bearing = rng.uniform(0, 2 * math.pi)
        self._sun = math.cos(bearing), math.sin(bearing)
        self._shade = rng.uniform(0.25, 0.7)

    def scatter_debris(self, heaps: int, person_px: float) -> None:
        """Comes first, and completes the plate's ground."""
        for centre in self._rng.uniform(0, len(self.mask), (heaps, 2)):
            for offset in self._rng.normal(0, 0.15 * person_px, (self._rng.integers(1, 4), 2)):
                self._lay_debris(self._piece(centre + offset, person_px), person_px, self.image)
        self.plate[:] = self.image

    def place(self, figure: Figure, match_light: float, dusty: bool) -> Layer | None:
        """The figure, lit for a free place that is wholly in the frame and where it can be made out."""
        height, width = figure.alpha.shape
        room: Pixels = np.array(self.mask.shape) - (height, width) + 1
        if room.min() < 1 or figure.alpha.max() <= _PERSON_ALPHA:
            return None
        body = (figure.alpha > _PERSON_ALPHA).view(np.uint8)
        # A shape gives a large person away; a small one has only contrast.
        faintness = max(1, 40 / (max(height, width) - 2 * MARGIN_PX)) ** 0.5
        for _ in range(_PLACES_TRIED):
            top, left = self._rng.integers(room).tolist()
            window = np.s_[top : top + height, left : left + width]
            if self.mask[window].any():
                continue
            ground, clutter = cv2.meanStdDev(self.plate[window])
            colour = light(figure, ground.ravel(), match_light, dusty, self._rng)
            contrast = max(cv2.mean(cv2.absdiff(colour, self.plate[window]), body))
            if contrast >= (MIN_CONTRAST + 0.8 * clutter.mean()) * faintness:
                return Layer(colour, figure.alpha, left, top)
        return None

    def lay_decoy(self, layer: Layer, length_px: float) -> None:
        self._cast_shadow(layer, length_px)
        layer.lay_on(self.image, self.plate)

    def lay_person(self, layer: Layer, number: int, stumps: Pixels | None, length_px: float) -> float:
        """Returns the share left in view. With `stumps`, debris is laid on them and across the body."""
        self._cast_shadow(layer, length_px)
        layer.lay_on(self.image)
        layer.mark_on(self.mask, number, _PERSON_ALPHA)
        if stumps is None:
            return 1.0

        origin = np.array([layer.left, layer.top])
        body = np.argwhere(layer.alpha > _PERSON_ALPHA)[:, ::-1]
        centres = list(self._rng.choice(body, self._rng.integers(1, 5)))
        if len(stumps):
            outward = stumps + 0.2 * (stumps - body.mean(axis=0))
            centres = [*self._rng.choice(outward, 2), *centres]
        visible = len(body)
        for centre in centres:
            piece = self._piece(centre + origin, length_px)
            if (overlap := piece.windows(self.mask)) is None:
                continue
            under = self.mask[overlap[0]][piece.alpha[overlap[1]] > 0.5]
            hidden = int(np.count_nonzero(under == number))
            if hidden == np.count_nonzero(under) and visible - hidden >= MIN_VISIBLE_SHARE * len(body):
                self._lay_debris(piece, length_px, self.image, self.plate)
                piece.mark_on(self.mask, 0, 0.5)
                visible -= hidden
        return visible / len(body)

    def _cast_shadow(self, layer: Layer, length_px: float) -> None:
        # The plate gets it too: only a person's own pixels may differ between the two.
        layer.shadow(self._sun, 0.035 * length_px + 0.5, self._shade).lay_on(self.image, self.plate)

    def _piece(self, centre: Pixels, person_px: float) -> Layer:
        return random_piece(self._texture, centre, person_px * self._rng.uniform(0.14, 0.42), self._rng)

    def _lay_debris(self, piece: Layer, person_px: float, *frames: Pixels) -> None:
        piece.shadow(self._sun, 0.02 * person_px + 0.5, self._shade).lay_on(*frames)
        piece.lay_on(*frames)
