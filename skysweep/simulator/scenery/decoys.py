"""Things of a person's size, many in the colours of clothes."""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.random import Generator

from skysweep.simulator.scenery.canvas import palette, pick
from skysweep.simulator.scenery.figures import TOPS
from skysweep.simulator.scenery.rubble import TIMBER
from skysweep.simulator.scenery.sprite import Sprite, ragged_outline

_SACKS = palette("222326 2b3a2e d8d5cb b7a27a 2f4f86")
_RUBBER = palette("232325")


def _rectangle(length_m: float, width_m: float, ahead_m: float = 0) -> list[tuple[float, float]]:
    return [(ahead_m + x * length_m / 2, y * width_m / 2) for x, y in ((-1, -1), (1, -1), (1, 1), (-1, 1))]


def _forked_log(rng: Generator, sprite: Sprite) -> None:
    bark, half_m = pick(rng, TIMBER), rng.uniform(0.6, 0.95)
    sprite.rod((-half_m, 0, 0), (half_m, rng.normal(0, 0.1), 0), (0.15, 0.1), bark, creased=2)
    for _ in range(rng.integers(1, 4)):
        fork_m = rng.uniform(-0.4, 0.4)
        sprite.rod((fork_m, 0, 0), (fork_m + 0.5, rng.uniform(-0.6, 0.6), 0), (0.07, 0.04), bark, creased=2)


def _sacks(rng: Generator, sprite: Sprite) -> None:
    for ahead_m in np.linspace(-0.5, 0.5, rng.integers(2, 5)):
        middle = np.array([ahead_m, rng.normal(0, 0.1), 0])
        half = np.append(rng.normal(0, 0.08, 2), 0)
        sprite.rod(
            middle - half, middle + half, (rng.uniform(0.16, 0.26), 0.17), pick(rng, _SACKS), creased=2.5
        )


def _rolled_carpet(rng: Generator, sprite: Sprite) -> None:
    half_m, radius_m = rng.uniform(0.6, 0.85), rng.uniform(0.11, 0.19)
    colour = pick(rng, TOPS)
    sprite.shard(_rectangle(2 * half_m + 0.2, 2.6 * radius_m), 0.04, colour)
    sprite.rod((-half_m, 0.06, 0), (half_m, 0.06, 0), (radius_m, radius_m), colour)


def _tarpaulin(rng: Generator, sprite: Sprite) -> None:
    size_m = (rng.uniform(1.3, 2), rng.uniform(0.5, 1))
    sprite.shard(ragged_outline(rng, (0, 0), size_m, 9), 0.08, pick(rng, TOPS), creased=1.6)


def _laundry(rng: Generator, sprite: Sprite) -> None:
    for ahead_m in np.linspace(-0.5, 0.5, rng.integers(3, 6)):
        corners = ragged_outline(rng, (ahead_m, rng.normal(0, 0.12)), (0.65, 0.4), 7)
        sprite.shard(corners, rng.uniform(0.04, 0.12), pick(rng, TOPS), creased=1.4)


def _mattress(rng: Generator, sprite: Sprite) -> None:
    sprite.shard(_rectangle(1.85, rng.uniform(0.6, 0.9)), 0.16, pick(rng, TOPS + _SACKS), creased=0.7)
    sprite.shard(_rectangle(0.32, 0.5, 0.65), 0.24, pick(rng, _SACKS), creased=0.8)


def _drums(rng: Generator, sprite: Sprite) -> None:
    sprite.rod((-0.55, 0, 0), (-0.1, 0, 0), (0.27, 0.27), pick(rng, TOPS), creased=0.2)
    beside = (0.5, rng.normal(0, 0.15), 0.2)
    sprite.rod(beside, beside, (rng.uniform(0.14, 0.26),) * 2, pick(rng, TOPS), creased=0.2)


def _tyres(rng: Generator, sprite: Sprite) -> None:
    rim = np.exp(2j * math.pi * np.arange(11) / 10) * 0.25
    for ahead_m in (-0.4, rng.uniform(0.2, 0.5)):
        points = np.column_stack([rim.real + ahead_m, rim.imag + rng.normal(0, 0.1), np.zeros(11)])
        for start, end in pairwise(points):
            sprite.rod(start, end, (0.09, 0.09), pick(rng, _RUBBER), creased=0.3)


DECOYS: dict[str, Callable[[Generator, Sprite], None]] = {
    "forked log": _forked_log,
    "sacks": _sacks,
    "rolled carpet": _rolled_carpet,
    "tarpaulin": _tarpaulin,
    "laundry": _laundry,
    "mattress": _mattress,
    "drums": _drums,
    "tyres": _tyres,
}


def draw_decoy(rng: Generator, kind: str) -> Sprite:
    sprite = Sprite(rng)
    DECOYS[kind](rng, sprite)
    sprite.dust(rng.uniform(0, 0.25))
    return sprite
