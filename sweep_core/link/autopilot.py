"""What ArduPilot's and PX4's heartbeats say."""

from dataclasses import dataclass
from typing import Literal

from sweep_core.link.codec import Message, mavlink

Firmware = Literal["copter", "plane", "px4", "other"]
"""Copter and Plane are ArduPilot's."""


def _px4(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


MODES: dict[Firmware, dict[str, int]] = {
    "copter": {
        "Stabilize": 0,
        "Acro": 1,
        "AltHold": 2,
        "Auto": 3,
        "Guided": 4,
        "Loiter": 5,
        "Return": 6,
        "Circle": 7,
        "Land": 9,
        "PosHold": 16,
        "Brake": 17,
        "SmartRTL": 21,
        "AutoRTL": 27,
    },
    "plane": {
        "Manual": 0,
        "Circle": 1,
        "Stabilize": 2,
        "FBWA": 5,
        "FBWB": 6,
        "Cruise": 7,
        "Auto": 10,
        "Return": 11,
        "Loiter": 12,
        "Guided": 15,
        "QLoiter": 19,
        "QLand": 20,
        "QRTL": 21,
    },
    "px4": {
        "Manual": _px4(1),
        "Altitude": _px4(2),
        "Position": _px4(3),
        "Acro": _px4(5),
        "Offboard": _px4(6),
        "Stabilized": _px4(7),
        "Takeoff": _px4(4, 2),
        "Hold": _px4(4, 3),
        "Auto": _px4(4, 4),
        "Return": _px4(4, 5),
        "Land": _px4(4, 6),
    },
    "other": {},
}
_COPTERS = {
    mavlink.MAV_TYPE_QUADROTOR,
    mavlink.MAV_TYPE_COAXIAL,
    mavlink.MAV_TYPE_HELICOPTER,
    mavlink.MAV_TYPE_HEXAROTOR,
    mavlink.MAV_TYPE_OCTOROTOR,
    mavlink.MAV_TYPE_TRICOPTER,
    mavlink.MAV_TYPE_DODECAROTOR,
    mavlink.MAV_TYPE_DECAROTOR,
}
_PLANES = {mavlink.MAV_TYPE_FIXED_WING, *range(19, 26)}  # The range is the kinds of VTOL.
_NOT_VEHICLES = {
    mavlink.MAV_TYPE_GCS,
    mavlink.MAV_TYPE_ANTENNA_TRACKER,
    mavlink.MAV_TYPE_ONBOARD_CONTROLLER,
    mavlink.MAV_TYPE_GIMBAL,
    mavlink.MAV_TYPE_ADSB,
    mavlink.MAV_TYPE_CAMERA,
}


def is_autopilot_heartbeat(message: Message) -> bool:
    return bool(
        message.get_type() == "HEARTBEAT"
        and message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1
        and announces_an_aircraft(message)
    )


def announces_an_aircraft(heartbeat: Message) -> bool:
    """Gimbals, cameras, trackers and ground stations send heartbeats too, some naming an autopilot."""
    return heartbeat.autopilot != mavlink.MAV_AUTOPILOT_INVALID and heartbeat.type not in _NOT_VEHICLES


@dataclass(frozen=True)
class AutopilotState:
    system: int
    is_ardupilot: bool
    firmware: Firmware
    custom_mode: int
    armed: bool

    @staticmethod
    def of(heartbeat: Message) -> "AutopilotState":
        is_ardupilot = heartbeat.autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA
        firmware: Firmware = "px4" if heartbeat.autopilot == mavlink.MAV_AUTOPILOT_PX4 else "other"
        if is_ardupilot and heartbeat.type in _COPTERS | _PLANES:
            firmware = "copter" if heartbeat.type in _COPTERS else "plane"
        armed = bool(heartbeat.base_mode & mavlink.MAV_MODE_FLAG_SAFETY_ARMED)
        return AutopilotState(heartbeat.get_srcSystem(), is_ardupilot, firmware, heartbeat.custom_mode, armed)

    @property
    def target(self) -> tuple[int, int]:
        return self.system, mavlink.MAV_COMP_ID_AUTOPILOT1

    @property
    def mode(self) -> str:
        names = {number: name for name, number in MODES[self.firmware].items()}
        return names.get(self.custom_mode, f"mode {self.custom_mode}")
