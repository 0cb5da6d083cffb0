"""What the aircraft believes about itself: the truth, plus the errors of ordinary sensors."""

import cmath
import math
import random
from dataclasses import dataclass

from skysweep.simulator.vehicle.airframe import Airframe

GPS_SIGMA_M = 1.2


class Wander:
    """A smooth error with a given deviation, which is a function of time alone."""

    def __init__(self, rng: random.Random, sigma: float, shortest_s: float, longest_s: float) -> None:
        self._amplitude = sigma * math.sqrt(2 / 4)
        periods_s = (
            shortest_s * (longest_s / shortest_s) ** ((index + rng.random()) / 4) for index in range(4)
        )
        self._waves = [(math.tau / period_s, rng.uniform(0, math.tau)) for period_s in periods_s]

    def __call__(self, time_s: float) -> float:
        return self._amplitude * sum(math.sin(rate * time_s + phase) for rate, phase in self._waves)


@dataclass(frozen=True)
class Belief:
    place_m: complex
    up_m: float
    velocity_m_s: complex
    climb_m_s: float
    yaw_deg: float
    pitch_deg: float
    roll_deg: float


class Sensors:
    def __init__(self, seed: int) -> None:
        rng = random.Random(f"sensors {seed}")
        self._east_m, self._north_m = (Wander(rng, GPS_SIGMA_M, 60, 3000) for _ in range(2))
        self._barometer_m = Wander(rng, 0.5, 30, 1500)
        self._compass_deg = Wander(rng, 0.7, 10, 200)
        self._pitch_deg, self._roll_deg = (Wander(rng, 0.4, 5, 100) for _ in range(2))
        self._compass_offset_deg = rng.gauss(0, 2)
        self._iron_deg = complex(rng.gauss(0, 1), rng.gauss(0, 1))
        self.sea_level_error_m = rng.gauss(0, 3)
        self.booted_s = -rng.uniform(30, 300)
        self._clock_rate = 1 + rng.gauss(0, 20e-6)

    def since_boot_s(self, time_s: float) -> float:
        return (time_s - self.booted_s) * self._clock_rate

    def belief(self, airframe: Airframe, time_s: float) -> Belief:
        pitch_deg, roll_deg = airframe.pitch_and_roll_deg
        # Iron in the aircraft pulls the compass by an amount that depends on the heading.
        iron_deg = (self._iron_deg * cmath.exp(1j * math.radians(airframe.yaw_deg))).real
        return Belief(
            place_m=airframe.place_m + complex(self._east_m(time_s), self._north_m(time_s)),
            up_m=airframe.up_m + self._barometer_m(time_s) - self._barometer_m(0),
            velocity_m_s=airframe.velocity_m_s,
            climb_m_s=airframe.climb_m_s,
            yaw_deg=airframe.yaw_deg + self._compass_offset_deg + iron_deg + self._compass_deg(time_s),
            pitch_deg=pitch_deg + self._pitch_deg(time_s),
            roll_deg=roll_deg + self._roll_deg(time_s),
        )


class Gimbal:
    """Level whatever the aircraft does, and turning with its nose. It reports what it was told to hold."""

    def __init__(self, seed: int) -> None:
        rng = random.Random(f"gimbal {seed}")
        self.pitch_deg, self.yaw_deg = -90.0, 0.0
        self._errors = [(rng.gauss(0, 0.7), Wander(rng, 0.25, 1.5, 30)) for _ in range(3)]

    def true_angles_deg(self, airframe: Airframe, time_s: float) -> tuple[float, float, float]:
        """The camera's yaw, pitch and roll."""
        yaw, pitch, roll = (offset_deg + wander(time_s) for offset_deg, wander in self._errors)
        return airframe.yaw_deg + self.yaw_deg + yaw, self.pitch_deg + pitch, roll
