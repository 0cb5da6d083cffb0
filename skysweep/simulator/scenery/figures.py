"""People, built on a jointed skeleton."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from skysweep.simulator.scenery.canvas import palette, pick
from skysweep.simulator.scenery.rubble import BRICK, CONCRETE, TIMBER
from skysweep.simulator.scenery.sprite import Sprite, ragged_outline

TOPS = palette(
    "b8322c 2b579f e6e4de 26272b d9b032 3d7a48 dd6f26 74787d 6d3f86 d487a3 3d97b0 5a6142 23304f 7a2c33 b9a583"
)
_TROUSERS = palette("2c3e5e 3f587f 222327 4a4d52 8b7c5d 4f3d2e 5d7699 454d36 b9b5aa 7a2c33")
_SKINS = palette("e3b594 d29f7a b9825a 8f5e3e 63412d")
_HAIR = palette("1c1816 2b1f18 47301e 1c1816 9a7a45 a5a29d")
_SHOES = palette("1d1d20 3d2d22 d9d7d2 44474d")
_BURIED_SHARE = (0.45, 0.58)

Direction = tuple[float, float]
"""Degrees from the way the head points, and degrees above level."""
Limb = tuple[Direction, Direction]
Vector = NDArray[np.float64]


@dataclass(frozen=True)
class Posture:
    arms: tuple[Limb, Limb]
    legs: tuple[Limb, Limb]
    spine: Direction = (0, 0)
    roll_deg: float = 0
    face_shown: float = 1
    """1 with the face to the sky, 0 with only hair showing."""


def _flat(left: tuple[float, float], right: tuple[float, float]) -> tuple[Limb, Limb]:
    return ((left[0], 0), (left[1], 0)), ((right[0], 0), (right[1], 0))


def _both(upper: Direction, lower: Direction) -> tuple[Limb, Limb]:
    return (upper, lower), ((-upper[0], upper[1]), (-lower[0], lower[1]))


POSTURES = {
    "on the back": Posture(_flat((150, 172), (-140, -190)), _both((171, 0), (177, 0))),
    "sprawled": Posture(_flat((95, 50), (-115, -140)), _flat((156, 170), (-160, -185))),
    "face down": Posture(_flat((70, 5), (-150, -175)), _flat((140, 195), (-176, 180)), face_shown=0),
    "arms overhead": Posture(_both((50, 0), (-10, 0)), _both((170, 0), (175, 0)), face_shown=0),
    "on the side": Posture(
        _flat((115, 70), (75, 25)), _flat((140, 195), (165, 190)), roll_deg=60, face_shown=0.5
    ),
    "curled up": Posture(
        _flat((125, 35), (100, 20)), _flat((100, 205), (122, 210)), (15, 0), roll_deg=65, face_shown=0.5
    ),
    "knees up": Posture(_flat((140, 235), (-120, -150)), (((165, 45), (180, -45)), ((-170, 0), (-178, 0)))),
    "crawling": Posture(_both((50, -45), (5, -30)), _both((160, -50), (178, 0)), (0, 8), face_shown=0),
    "sitting": Posture(_both((115, -50), (170, -30)), _both((164, 10), (172, -10)), (0, 55), face_shown=0.5),
    "standing": Posture(
        _both((100, -62), (130, -60)), _both((120, -80), (120, -85)), (0, 88), face_shown=0.4
    ),
}


def waving_posture(phase: float) -> Posture:
    """Sitting, with both arms swinging wide. `phase` goes from 0 to 1."""
    swing_deg = 75 + 50 * math.sin(2 * math.pi * phase)
    return replace(POSTURES["sitting"], arms=_both((swing_deg, 20), (swing_deg - 20, 25)))


def draw_figure(rng: Generator, posture: Posture) -> Sprite:
    sprite = Sprite(rng)
    stature = rng.uniform(0.88, 1.08) if rng.random() < 0.88 else rng.uniform(0.7, 0.85)
    girth = stature * rng.uniform(0.95, 1.25)
    joints = {name: point * stature for name, point in _joints(rng, posture).items()}
    top, trousers, skin, hair, shoes = (pick(rng, p) for p in (TOPS, _TROUSERS, _SKINS, _HAIR, _SHOES))
    sleeves, shins = top if rng.random() < 0.55 else skin, trousers if rng.random() < 0.8 else skin
    for side in ("left", "right"):
        for start, end, radii_m, colour in (
            ("hip", "knee", (0.092, 0.068), trousers),
            ("knee", "ankle", (0.064, 0.048), shins),
            ("ankle", "toe", (0.052, 0.046), shoes),
            ("waist", "chest", (0.105, 0.115), top),
            ("shoulder", "elbow", (0.062, 0.05), top),
            ("elbow", "wrist", (0.047, 0.038), sleeves),
            ("wrist", "fingers", (0.04, 0.042), skin),
        ):
            radii_m = (radii_m[0] * girth, radii_m[1] * girth)
            sprite.rod(joints[f"{side} {start}"], joints[f"{side} {end}"], radii_m, colour)
    head_m = 0.1 * math.sqrt(stature)
    sprite.rod(joints["neck"], joints["face"], (0.05, 0.05), skin, creased=0)
    sprite.rod(joints["crown"], joints["crown"], (head_m * 1.08,) * 2, hair, creased=0.6)
    sprite.rod(joints["face"], joints["face"], (head_m * 0.88,) * 2, skin, creased=0.4)
    sprite.dust(rng.uniform(0, 0.15))
    return sprite


def bury(rng: Generator, sprite: Sprite) -> None:
    """Drops debris on the legs or one side of a figure until about half of it is hidden."""
    sprite.dust(rng.uniform(0, 0.15))
    whole = len(sprite.visible_points_m())
    from_rad = rng.uniform(0.55, 1.45) * math.pi  # From the feet, round to either side.
    towards = np.array([math.cos(from_rad), math.sin(from_rad)])
    least, most = (share * whole for share in _BURIED_SHARE)
    hidden, size_m = 0, 1.0
    while hidden < least:
        points = sprite.visible_points_m()
        centre = points[np.argmax(points @ towards + rng.normal(0, 0.12, len(points)))]
        plank = rng.random() < 0.15
        shape_m = (
            (1.6 * size_m, 0.22) if plank else (size_m * rng.uniform(0.5, 1), size_m * rng.uniform(0.4, 0.7))
        )
        corners = ragged_outline(rng, centre, shape_m, 4 if plank else 5)
        if hidden + sprite.hidden_by(corners) <= most:
            sprite.shard(
                corners, rng.uniform(0.16, 0.3), pick(rng, TIMBER if plank else CONCRETE * 3 + BRICK)
            )
            hidden = whole - len(sprite.visible_points_m())
        size_m = max(size_m * 0.88, 0.25)


def _joints(rng: Generator, posture: Posture) -> dict[str, Vector]:
    """Each joint of an adult 1.72 m tall, centred and resting on the ground."""

    def step(direction: Direction, length_m: float, jitter_deg: float) -> Vector:
        turn, rise = np.radians(np.array(direction) + rng.normal(0, (jitter_deg, 3)))
        unit = [np.cos(turn) * np.cos(rise), np.sin(turn) * np.cos(rise), np.sin(rise)]
        return np.asarray(np.multiply(unit, length_m))

    spine = step(posture.spine, 1, 5)
    roll_rad = math.radians(posture.roll_deg)
    across = np.array([0, math.cos(roll_rad), math.sin(roll_rad)])
    head = spine * 0.52 + step(posture.spine, 0.16, 14)
    face_offset = np.array([-0.035, 0.05 * math.sin(roll_rad), 0.08 * posture.face_shown - 0.035])
    joints = {"neck": spine * 0.5, "crown": head, "face": head + face_offset}
    for side, sign, arm, leg in zip(("left", "right"), (1, -1), posture.arms, posture.legs, strict=True):
        limb = {
            "hip": sign * 0.085 * across,
            "waist": spine * 0.13 + sign * 0.06 * across,
            "chest": spine * 0.4 + sign * 0.075 * across,
            "shoulder": spine * 0.45 + sign * 0.17 * across,
        }
        limb["elbow"] = limb["shoulder"] + step(arm[0], 0.29, 16)
        forearm = step(arm[1], 1, 24)
        limb["wrist"], limb["fingers"] = limb["elbow"] + 0.24 * forearm, limb["elbow"] + 0.33 * forearm
        limb["knee"] = limb["hip"] + step(leg[0], 0.44, 7)
        limb["ankle"] = limb["knee"] + step(leg[1], 0.41, 9)
        limb["toe"] = limb["ankle"] + step((leg[1][0] - sign * 50, 15), 0.13, 20)
        joints |= {f"{side} {name}": point for name, point in limb.items()}
    points = np.array(list(joints.values()))
    points[:, 1] *= rng.choice([-1, 1])
    points[:, 2] -= points[:, 2].min()
    # The site is one picture from above, so the lean of a view from off the vertical is built in.
    points[:, 0] += 0.45 * points[:, 2]
    points[:, :2] -= (points[:, :2].min(0) + points[:, :2].max(0)) / 2
    return dict(zip(joints, points, strict=True))
