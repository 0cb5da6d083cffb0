"""How a multirotor really moves. Level vectors are complex numbers: east + 1j * north."""

import cmath
import math
from collections.abc import Callable
from dataclasses import dataclass

_ACCELERATION_M_S2 = 2.5
_CLIMB_M_S, _DESCENT_M_S = 4.0, 2.5
_TURN_DEG_S = 70.0
_DRAG_PER_S = 0.15
_LEAN_LAG_S = 0.25
_GRAVITY_M_S2 = 9.81
_ENDURANCE_S = 25 * 60


@dataclass
class Airframe:
    """From where it took off."""

    ground_m: Callable[[complex], float]
    place_m: complex = 0j
    up_m: float = 0
    velocity_m_s: complex = 0j
    climb_m_s: float = 0
    yaw_deg: float = 0
    charge: float = 1
    landed: bool = True
    _lean: complex = 0j

    @property
    def pitch_and_roll_deg(self) -> tuple[float, float]:
        lean = self._lean * cmath.exp(1j * math.radians(self.yaw_deg))
        return -math.degrees(math.atan(lean.imag)), math.degrees(math.atan(lean.real))

    def fly(self, to_go_m: complex, to_climb_m: float, speed_m_s: float, step_s: float) -> None:
        """One step along the straight line to a point, nose first, slowing in time to stop there."""
        distance_m = math.hypot(abs(to_go_m), to_climb_m)
        vertical_m_s = _CLIMB_M_S if to_climb_m > 0 else _DESCENT_M_S
        rate_per_s = min(
            speed_m_s / max(abs(to_go_m), 1e-6),
            vertical_m_s / max(abs(to_climb_m), 1e-6),
            math.sqrt(1.6 * _ACCELERATION_M_S2 / max(distance_m, 1e-6)),
            1.2,
        )
        most_m_s = _ACCELERATION_M_S2 * step_s
        change_m_s = to_go_m * rate_per_s - self.velocity_m_s
        change_m_s *= min(1, most_m_s / max(abs(change_m_s), 1e-9))
        self.velocity_m_s += change_m_s
        self.climb_m_s += _clamped(to_climb_m * rate_per_s - self.climb_m_s, most_m_s)
        self.place_m += self.velocity_m_s * step_s
        self.up_m += self.climb_m_s * step_s
        lean = (change_m_s / step_s + _DRAG_PER_S * self.velocity_m_s) / _GRAVITY_M_S2
        self._lean += (lean - self._lean) * step_s / _LEAN_LAG_S
        if abs(to_go_m) > 4:
            turn_deg = math.remainder(
                math.degrees(math.atan2(to_go_m.real, to_go_m.imag)) - self.yaw_deg, 360
            )
            self.yaw_deg += _clamped(3 * turn_deg, _TURN_DEG_S) * step_s
        self.charge = max(self.charge - step_s / _ENDURANCE_S, 0)
        if self.climb_m_s > 0:
            self.landed = False
        elif self.up_m <= (ground_m := self.ground_m(self.place_m)):
            self.landed, self.up_m, self.climb_m_s, self.velocity_m_s, self._lean = True, ground_m, 0, 0j, 0j


def _clamped(value: float, limit: float) -> float:
    return max(-limit, min(value, limit))
