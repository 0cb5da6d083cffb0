"""Whether an autopilot holds the mission that it was sent, given that autopilots round and drop values."""

import math
from collections.abc import Sequence

from sweep_core.link.autopilot import Firmware
from sweep_core.link.codec import mavlink
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem, plain_frame

PLACE_TOLERANCE_DEG = 1.5e-7
HEIGHT_TOLERANCE_M = 0.015

_KEPT_PARAMS = {
    Command.WAYPOINT: 1,
    Command.LOITER_TIME: 1,
    Command.CHANGE_SPEED: 2,
    Command.TRIGGER_BY_DISTANCE: 1,
    Command.GIMBAL_PITCH_YAW: 2,
    Command.FENCE_INCLUSION_VERTEX: 1,
    Command.FENCE_EXCLUSION_VERTEX: 1,
    Command.FENCE_INCLUSION_CIRCLE: 1,
    Command.FENCE_EXCLUSION_CIRCLE: 1,
    mavlink.MAV_CMD_DO_JUMP: 2,
}
"""How many of a command's parameters autopilots keep. Any other may come back as 0 or NaN."""


def first_difference(
    sent: Sequence[MissionItem], stored: Sequence[MissionItem], firmware: Firmware
) -> str | None:
    if len(sent) != len(stored):
        return f"it has {len(stored)} items, not {len(sent)}"
    for number, (ours, theirs) in enumerate(zip(sent, stored, strict=True), start=1):
        if difference := _difference(ours, theirs, firmware):
            return f"item {number} has {difference}"
    return None


def _difference(sent: MissionItem, stored: MissionItem, firmware: Firmware) -> str | None:
    if stored.command != sent.command:
        return f"command {stored.command}, not {sent.command}"
    is_placed = sent.frame != AltitudeFrame.NO_POSITION and sent.command != Command.RETURN_TO_LAUNCH
    is_flown = sent.command <= mavlink.MAV_CMD_NAV_LAST
    if is_placed and (is_flown or (sent.lat, sent.lon) != (0, 0)):
        if max(abs(stored.lat - sent.lat), abs(stored.lon - sent.lon)) > PLACE_TOLERANCE_DEG:
            return f"position {stored.lat:.7f},{stored.lon:.7f}, not {sent.lat:.7f},{sent.lon:.7f}"
        is_fence = Command.FENCE_INCLUSION_VERTEX <= sent.command <= Command.FENCE_EXCLUSION_CIRCLE
        if not is_fence and plain_frame(stored.frame) != plain_frame(sent.frame):
            return f"its height in frame {stored.frame}, not {sent.frame}"
        if not is_fence and abs(stored.alt_m - sent.alt_m) > HEIGHT_TOLERANCE_M:
            return f"height {stored.alt_m:g} m, not {sent.alt_m:g} m"
    cannot_wait = firmware == "plane" and sent.command == Command.WAYPOINT
    kept = 0 if cannot_wait else _KEPT_PARAMS.get(sent.command, 0)
    for index, (ours, theirs) in enumerate(zip(sent.params, stored.params, strict=True)):
        is_default = ours is None or (index >= kept and not (ours and theirs))
        if not is_default and not _is_rounding_of(theirs or 0, ours or 0, is_angle=is_flown and index == 3):
            return f"parameter {index + 1} = {theirs or 0:g}, not {ours:g}"
    return None


def _is_rounding_of(stored: float, sent: float, *, is_angle: bool) -> bool:
    if is_angle:
        return abs((stored - sent + 180) % 360 - 180) < 1
    return math.isclose(stored, sent, rel_tol=1e-4, abs_tol=0.011) or stored in (
        math.trunc(sent),
        round(sent),
    )
