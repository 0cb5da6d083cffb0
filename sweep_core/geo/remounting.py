"""Turns a live sighting's lines of sight to fit a camera mount that was calibrated after the flight."""

from collections.abc import Sequence

from sweep_core.geo.attitude import angles, rotation
from sweep_core.geo.locate import locate_things, placed, rays_of
from sweep_core.geo.terrain import Terrain
from sweep_core.geo.track import Mount
from sweep_core.records.base import Record
from sweep_core.records.pose import Mounting, Pose
from sweep_core.records.sighting import Look, Sighting

_ANGLES = set(Mounting.model_fields) - {"gimbal"}


class Recalibration(Record):
    mount: Mount
    replaces: tuple[Mount, ...]
    """Only poses made with these are turned. Any other is of a camera that has been moved since."""


def mounted(pose: Pose, mount: Mount, gimbal: bool) -> Pose:
    """The pose, remembering the mount that it was made with."""
    return pose.model_copy(update={"mounting": _mounting(mount, gimbal)})


def recalibrated(
    pairs: Sequence[tuple[Sighting, Recalibration | None]], terrain: Terrain | None
) -> list[Sighting | None]:
    """None where the calibration has no say in a sighting, or has had it."""
    turned = {
        row: sighting.model_copy(update={"looks": looks})
        for row, (sighting, recalibration) in enumerate(pairs)
        if recalibration
        and (looks := tuple(_turned(look, recalibration) for look in sighting.looks)) != sighting.looks
    }
    places = iter(locate_things([rays_of(one.looks) for one in turned.values()], terrain))
    return [placed(turned[row], next(places)) if row in turned else None for row in range(len(pairs))]


def _turned(look: Look, recalibration: Recalibration) -> Look:
    if look.ray is None or (was := look.ray.pose.mounting) is None:
        return look
    pose, new = look.ray.pose, recalibration.mount
    old = next((mount for mount in recalibration.replaces if _mounting(mount, was.gimbal) == was), None)
    if old is None or _mounting(new, was.gimbal) == was:
        return look
    yaw_deg = pose.yaw_deg + new.yaw_correction_deg - old.yaw_correction_deg
    turn = rotation(yaw_deg, pose.pitch_deg, pose.roll_deg)
    if not was.gimbal:
        turn = turn @ old.axes.T @ new.axes
    pose = pose.model_copy(update=dict(zip(("yaw_deg", "pitch_deg", "roll_deg"), angles(turn), strict=True)))
    return look.model_copy(
        update={"ray": look.ray.model_copy(update={"pose": mounted(pose, new, was.gimbal)})}
    )


def _mounting(mount: Mount, gimbal: bool) -> Mounting:
    return Mounting(gimbal=gimbal, **{name: getattr(mount, name) for name in _ANGLES})
