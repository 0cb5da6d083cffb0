"""Rotations from a forward-right-down body to north-east-down, applied yaw, pitch, roll."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from sweep_core.geo.geodesy import Floats

Quaternion = tuple[float, float, float, float]
"""w, x, y, z."""


def rotation(yaw_deg: ArrayLike, pitch_deg: ArrayLike, roll_deg: ArrayLike) -> Floats:
    """(..., 3, 3); its columns are the body's forward, right and down."""
    turns = np.radians(np.array(np.broadcast_arrays(yaw_deg, pitch_deg, roll_deg), np.float64))
    (cy, cp, cr), (sy, sp, sr) = np.cos(turns), np.sin(turns)
    matrix = np.array(
        [
            [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
            [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
            [-sp, cp * sr, cp * cr],
        ]
    )
    return np.moveaxis(matrix, (0, 1), (-2, -1))


def angles(matrix: Floats) -> tuple[float, float, float]:
    """Yaw, pitch and roll in degrees. Straight down or up, where yaw and roll are one turn, roll is 0."""
    level = math.hypot(matrix[0, 0], matrix[1, 0])
    pitch = math.atan2(-matrix[2, 0], level)
    if level < 1e-6:
        yaw, roll = math.atan2(-matrix[0, 1], matrix[1, 1]), 0.0
    else:
        yaw, roll = math.atan2(matrix[1, 0], matrix[0, 0]), math.atan2(matrix[2, 1], matrix[2, 2])
    return math.degrees(yaw), math.degrees(pitch), math.degrees(roll)


def quaternion(yaw_deg: float, pitch_deg: float, roll_deg: float) -> Quaternion:
    yaw, pitch, roll = math.radians(yaw_deg) / 2, math.radians(pitch_deg) / 2, math.radians(roll_deg) / 2
    cy, cp, cr = math.cos(yaw), math.cos(pitch), math.cos(roll)
    sy, sp, sr = math.sin(yaw), math.sin(pitch), math.sin(roll)
    return (
        cy * cp * cr + sy * sp * sr,
        cy * cp * sr - sy * sp * cr,
        cy * sp * cr + sy * cp * sr,
        sy * cp * cr - cy * sp * sr,
    )


def quaternion_rotation(wxyz: Sequence[float] | Floats) -> Floats:
    """The quaternion need not have unit length."""
    parts = list(map(float, wxyz))
    length = math.hypot(*parts)
    w, x, y, z = (part / length for part in parts)
    return np.array(
        [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
    )
