"""MAVLink messages to a track, one at a time, for a live link and a log alike."""

import math

from sweep_core.formats.logs.flight_log import FIX_3D, add_gimbal_status
from sweep_core.geo.track import Track
from sweep_core.link.autopilot import announces_an_aircraft
from sweep_core.link.codec import Message, mavlink

MIN_HORIZONTAL_SIGMA_M = {5: 0.5, 6: 0.2}
"""By fix type: RTK float and RTK fixed. Other receivers flatter themselves, and get no less than 1.5 m."""

MESSAGE_TYPES = (
    "HEARTBEAT",
    "GPS_RAW_INT",
    "GLOBAL_POSITION_INT",
    "HOME_POSITION",
    "ATTITUDE",
    "MOUNT_ORIENTATION",
    "GIMBAL_DEVICE_ATTITUDE_STATUS",
)


class MavlinkReader:
    """Follows the first aircraft that it hears, unless `system_id` names one."""

    def __init__(self, track: Track, system_id: int | None = None) -> None:
        self.track = track
        self.system_id = system_id
        self.positions = 0
        self.attitudes = 0
        self._not_aircraft: set[int] = set()
        self._has_fix = True

    def feed(self, message: Message, time_s: float) -> None:
        if (kind := message.get_type()) in MESSAGE_TYPES:
            self.read(kind, message.get_srcSystem(), message.get_srcComponent(), message, time_s)

    def read(self, kind: str, system: int, component: int, message: Message, time_s: float) -> None:
        """`message` need only have the fields of its kind."""
        from_autopilot = component == mavlink.MAV_COMP_ID_AUTOPILOT1
        if self.system_id is None:
            if from_autopilot and kind == "HEARTBEAT" and not announces_an_aircraft(message):
                self._not_aircraft.add(system)  # An antenna tracker has a position and an attitude too.
            if system in self._not_aircraft:
                return
            if from_autopilot and kind in ("HEARTBEAT", "GLOBAL_POSITION_INT"):
                self.system_id = system
        elif system != self.system_id:
            return
        if kind == "GIMBAL_DEVICE_ATTITUDE_STATUS":
            add_gimbal_status(self.track, time_s, message.q, message.flags)
        elif kind == "MOUNT_ORIENTATION":
            # MAVLink 1 has no absolute yaw, and it reads as exactly 0.
            from_north = math.isfinite(message.yaw_absolute) and message.yaw_absolute != 0
            yaw_deg = message.yaw_absolute if from_north else message.yaw
            self.track.add_gimbal(time_s, yaw_deg, message.pitch, message.roll, from_north)
        elif from_autopilot:
            self._autopilot_message(kind, message, time_s)

    def _autopilot_message(self, kind: str, message: Message, time_s: float) -> None:
        if kind == "ATTITUDE":
            self.attitudes += 1
            self.track.add_attitude(time_s, *map(math.degrees, (message.yaw, message.pitch, message.roll)))
        elif kind == "GLOBAL_POSITION_INT" and self._has_fix:
            self.positions += self.track.add_position(
                time_s, message.lat / 1e7, message.lon / 1e7, message.alt / 1e3, message.relative_alt / 1e3
            )
        elif kind == "GPS_RAW_INT":
            self._has_fix = message.fix_type >= FIX_3D
            if self._has_fix:
                floor_m = MIN_HORIZONTAL_SIGMA_M.get(message.fix_type, 1.5)
                claimed_m = message.h_acc / 1e3 if message.h_acc < 1e6 else 0
                self.track.add_accuracy(time_s, round(max(claimed_m, floor_m), 1))
        elif kind == "HOME_POSITION":
            self.track.add_takeoff(time_s, message.latitude / 1e7, message.longitude / 1e7)
