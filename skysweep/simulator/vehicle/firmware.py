"""Where ArduPilot's Copter and PX4 differ, as their documents and source describe them."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from sweep_core.link.codec import mavlink

Stack = Literal["ardupilot", "px4"]
RETURN_HEIGHT_M = 30


class Mode(Enum):
    MANUAL = auto()
    AUTO = auto()
    GUIDED = auto()
    HOLD = auto()
    BRAKE = auto()
    RETURN = auto()
    LAND = auto()


@dataclass(frozen=True)
class Firmware:
    autopilot: int
    version: int
    custom_modes: Mapping[Mode, int]
    request_again_s: float
    upload_timeout_s: float
    """An upload is abandoned after this long without the next item."""
    parameters: Mapping[str, float]

    @property
    def is_ardupilot(self) -> bool:
        return bool(self.autopilot == mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA)

    def mode_of(self, custom_mode: int) -> Mode | None:
        return next((mode for mode, number in self.custom_modes.items() if number == custom_mode), None)


def px4_mode(main: int, sub: int = 0) -> int:
    return main << 16 | sub << 24


FIRMWARES: dict[Stack, Firmware] = {
    "ardupilot": Firmware(
        autopilot=mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA,
        version=0x040600FF,
        custom_modes={
            Mode.MANUAL: 0,
            Mode.AUTO: 3,
            Mode.GUIDED: 4,
            Mode.HOLD: 5,
            Mode.RETURN: 6,
            Mode.LAND: 9,
            Mode.BRAKE: 17,
        },
        request_again_s=1.0,
        upload_timeout_s=8.0,
        parameters={"RTL_ALT": RETURN_HEIGHT_M * 100},
    ),
    "px4": Firmware(
        autopilot=mavlink.MAV_AUTOPILOT_PX4,
        version=0x010F00FF,
        custom_modes={
            Mode.MANUAL: px4_mode(3),
            Mode.HOLD: px4_mode(4, 3),
            Mode.AUTO: px4_mode(4, 4),
            Mode.RETURN: px4_mode(4, 5),
            Mode.LAND: px4_mode(4, 6),
        },
        request_again_s=0.25,
        upload_timeout_s=5.0,
        parameters={"RTL_RETURN_ALT": RETURN_HEIGHT_M},
    ),
}
