"""Mission items to and from MISSION_ITEM_INT."""

import math

from sweep_core.link.codec import Message, mavlink
from sweep_core.records.mission import AltitudeFrame, MissionItem, plain_frame

_UNSET = 2**31 - 1


def item_message(item: MissionItem, seq: int, target: tuple[int, int], mission_type: int = 0) -> Message:
    """`target` is a system and a component."""
    scale = _scale(item.frame)
    return mavlink.MAVLink_mission_item_int_message(
        *target,
        seq,
        item.frame,
        item.command,
        0,
        item.auto_continue,
        *(math.nan if param is None else param for param in item.params),
        round(item.lat * scale),
        round(item.lon * scale),
        item.alt_m,
        mission_type,
    )


def item_of(message: Message) -> MissionItem:
    scale = _scale(message.frame)
    p1, p2, p3, p4, alt_m = (
        value if math.isfinite(value) else None
        for value in (message.param1, message.param2, message.param3, message.param4, message.z)
    )
    return MissionItem(
        command=message.command,
        frame=plain_frame(message.frame),
        params=(p1, p2, p3, p4),
        lat=0 if message.x == _UNSET else message.x / scale,
        lon=0 if message.y == _UNSET else message.y / scale,
        alt_m=alt_m or 0,
        auto_continue=bool(message.autocontinue),
    )


def _scale(frame: int) -> int:
    if frame == AltitudeFrame.NO_POSITION:
        return 1
    return 10**7 if plain_frame(frame) in set(AltitudeFrame) else 10**4  # Local frames are in metres.
