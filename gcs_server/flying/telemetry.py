"""What an autopilot has lately said about itself."""

import math
from dataclasses import dataclass, field

from sweep_core.link.codec import Message, mavlink
from sweep_core.search.planning.checks import Place

FRESH_S = 10
REPORTS = ("SYS_STATUS", "GPS_RAW_INT", "GLOBAL_POSITION_INT", "HOME_POSITION")
RETURN_HEIGHT_METRES_A_UNIT = {"RTL_ALT": 0.01, "RTL_ALT_M": 1.0, "RTL_RETURN_ALT": 1.0}
"""ArduPilot's parameter, its newer name, and PX4's."""


@dataclass
class Telemetry:
    """Anything older than `FRESH_S` counts as unknown."""

    _latest: dict[str, tuple[Message, float]] = field(default_factory=dict)

    def feed(self, message: Message, now_s: float) -> None:
        if message.get_type() != "PARAM_VALUE" or message.param_id in RETURN_HEIGHT_METRES_A_UNIT:
            self._latest[message.get_type()] = message, now_s

    def age_s(self, name: str, now_s: float) -> float:
        return now_s - self._latest[name][1] if name in self._latest else math.inf

    def fresh(self, name: str, now_s: float) -> Message | None:
        return self._latest[name][0] if self.age_s(name, now_s) <= FRESH_S else None

    def battery_percent(self, now_s: float) -> int | None:
        status = self.fresh("SYS_STATUS", now_s)
        return status.battery_remaining if status and status.battery_remaining >= 0 else None

    def position(self, now_s: float) -> Place | None:
        at = self.fresh("GLOBAL_POSITION_INT", now_s)
        return (at.lat / 1e7, at.lon / 1e7, at.alt / 1000) if at and (at.lat or at.lon) else None

    def home(self, now_s: float) -> Place | None:
        at = self.fresh("HOME_POSITION", now_s)
        return (
            (at.latitude / 1e7, at.longitude / 1e7, at.altitude / 1000)
            if at and (at.latitude or at.longitude)
            else None
        )

    def return_height_m(self, now_s: float) -> float | None:
        setting = self.fresh("PARAM_VALUE", now_s)
        return setting.param_value * RETURN_HEIGHT_METRES_A_UNIT[setting.param_id] if setting else None

    def questions(self, target: tuple[int, int], names: tuple[str, ...], now_s: float) -> list[Message]:
        """Asks once for each that is getting old. The radio's stream rates are the pilot's to set."""
        asked: list[Message] = []
        for name in (name for name in names if self.age_s(name, now_s) > FRESH_S / 3):
            if name == "PARAM_VALUE":
                read = mavlink.MAVLink_param_request_read_message
                asked += [read(*target, key.encode(), -1) for key in RETURN_HEIGHT_METRES_A_UNIT]
            else:
                wanted = mavlink.MAV_CMD_REQUEST_MESSAGE, 0, getattr(mavlink, f"MAVLINK_MSG_ID_{name}")
                asked.append(mavlink.MAVLink_command_long_message(*target, *wanted, *[0] * 6))
        return asked
