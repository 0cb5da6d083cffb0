"""Modes and missions: where the aircraft should go next, judged from what it believes."""

import math
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from skysweep.simulator.vehicle.airframe import Airframe
from skysweep.simulator.vehicle.firmware import RETURN_HEIGHT_M, Firmware, Mode
from skysweep.simulator.vehicle.sensors import Belief, Gimbal, Sensors
from sweep_core.geo.geodesy import from_local, to_local
from sweep_core.records.mission import AltitudeFrame, Command, MissionItem, plain_frame

_CRUISE_M_S = 10.0
_ARRIVED_M = 1.5
_LANDING = -math.inf


@dataclass
class Goal:
    place_m: complex
    up_m: float
    wait_s: float = 0


class Navigator:
    """`origin` is the true latitude, longitude and height above sea level of the take-off point."""

    def __init__(
        self,
        firmware: Firmware,
        origin: tuple[float, float, float],
        ground_m: Callable[[complex], float],
        seed: int,
    ) -> None:
        self.firmware = firmware
        self.airframe, self.sensors, self.gimbal = Airframe(ground_m), Sensors(seed), Gimbal(seed)
        self.belief: Belief = self.sensors.belief(self.airframe, 0)
        self.home_m = self.belief.place_m
        self.home_amsl_m = origin[2] + self.sensors.sea_level_error_m
        self.mode, self.armed = Mode.MANUAL, False
        self.speed_m_s = _CRUISE_M_S
        self.prearm_fault: str | None = None
        """Set it to make arming fail with this reason."""
        self.items: Sequence[MissionItem] = []
        """Numbered as the firmware numbers them, so ArduPilot's starts with home."""
        self.current = self.first_flown
        self.reached: list[int] = []
        self.announcements: list[str] = []
        self._origin = origin[:2]
        self._goals: deque[Goal] = deque()
        self._running = False

    @property
    def first_flown(self) -> int:
        return int(self.firmware.is_ardupilot)

    @property
    def home(self) -> MissionItem:
        lat, lon = self.lat_lon(self.home_m)
        frame = AltitudeFrame.SEA_LEVEL
        return MissionItem(command=Command.WAYPOINT, frame=frame, lat=lat, lon=lon, alt_m=self.home_amsl_m)

    def lat_lon(self, place_m: complex) -> tuple[float, float]:
        lat, lon = from_local(place_m.real, place_m.imag, *self._origin)
        return float(lat), float(lon)

    def load(self, items: Sequence[MissionItem]) -> None:
        self.items, self.current = items, self.first_flown
        if self.mode is Mode.AUTO:
            self._goals.clear()

    def arm(self) -> bool:
        fault = self.prearm_fault
        if self.firmware.is_ardupilot and self.mode in (Mode.AUTO, Mode.RETURN, Mode.LAND, Mode.BRAKE):
            fault = fault or f"{self.mode.name.title()} mode not armable"
        if self.armed:
            return True
        if fault:
            return self._refuse(f"Arm: {fault}")
        self.armed, self.home_m = True, self.belief.place_m
        self._running = self.mode is Mode.AUTO
        return True

    def disarm(self) -> bool:
        if self.airframe.landed:
            self.armed = self._running = False
            self._goals.clear()
        return self.airframe.landed

    def set_mode(self, mode: Mode) -> bool:
        if mode is self.mode:
            return True
        if mode is Mode.AUTO and len(self.items) <= self.first_flown:
            return self._refuse("Mode change to AUTO failed: no mission")
        if mode is Mode.AUTO and self.firmware.is_ardupilot and self.armed and self.airframe.landed:
            first_move = next((item for item in self.items[1:] if item.command <= 95), None)
            if first_move is None or first_move.command != Command.TAKEOFF:
                return self._refuse("Auto: Missing Takeoff Cmd")
        self.mode = mode
        # On the ground Copter waits for the throttle, or for MISSION_START.
        waits = self.firmware.is_ardupilot and self.airframe.landed
        self._running = mode is Mode.AUTO and self.armed and not waits
        self._goals.clear()
        if mode is Mode.RETURN:
            self._goals.extend(self._way_home())
        elif mode is Mode.LAND:
            self._goals.append(Goal(self.belief.place_m, _LANDING))
        return True

    def start_mission(self) -> bool:
        if not self.set_mode(Mode.AUTO):
            return False
        self._running = self.armed
        return True

    def pause_mission(self, paused: bool) -> bool:
        if self.mode is not Mode.AUTO:
            return False
        self._running = self.armed and not paused
        self._goals.clear()
        return True

    def go_to(self, item: MissionItem) -> None:
        self._goals = deque([self._goal_of(item)])

    def act(self, item: MissionItem) -> bool:
        """Does what takes no time, and says whether the item was of that kind."""
        first, second = item.params[:2]
        if item.command == Command.CHANGE_SPEED:
            self.speed_m_s = second if second and second > 0 else self.speed_m_s
        elif item.command == Command.GIMBAL_PITCH_YAW:
            self.gimbal.pitch_deg = self.gimbal.pitch_deg if first is None else first
            self.gimbal.yaw_deg = self.gimbal.yaw_deg if second is None else second
        return item.command in (Command.CHANGE_SPEED, Command.GIMBAL_PITCH_YAW)

    def step(self, time_s: float, step_s: float) -> None:
        if self._running and not self._goals:
            self._begin_item()
        if self.armed and (self._goals or not self.airframe.landed):
            self._pursue(
                self._goals[0] if self._goals else Goal(self.belief.place_m, self.belief.up_m), step_s
            )
        self.belief = self.sensors.belief(self.airframe, time_s)

    def _pursue(self, goal: Goal, step_s: float) -> None:
        to_go_m, to_climb_m = goal.place_m - self.belief.place_m, goal.up_m - self.belief.up_m
        if goal.up_m == _LANDING:
            to_climb_m = -max(self.belief.up_m, 0.6)
        self.airframe.fly(to_go_m, to_climb_m, self.speed_m_s, step_s)
        if goal.up_m == _LANDING:
            if self.disarm():
                self.current = self.first_flown
        elif self._goals and math.hypot(abs(to_go_m), to_climb_m) < _ARRIVED_M:
            goal.wait_s -= step_s
            if goal.wait_s < 0 and (self._running or len(self._goals) > 1):
                self._goals.popleft()
                if not self._goals:
                    self.reached.append(self.current)
                    self.current += 1

    def _begin_item(self) -> None:
        while not self._goals and self.current < len(self.items):
            item = self.items[self.current]
            if item.command == Command.RETURN_TO_LAUNCH:
                self._goals.extend(self._way_home())
            elif item.command == Command.LAND:
                place_m = self._goal_of(item).place_m
                self._goals.extend([Goal(place_m, self.belief.up_m), Goal(place_m, _LANDING)])
            elif item.command == Command.TAKEOFF or item.has_position:
                self._goals.append(self._goal_of(item))
            else:
                self.act(item)
                self.current += 1

    def _goal_of(self, item: MissionItem) -> Goal:
        place_m = self.belief.place_m
        if item.has_position and item.command != Command.TAKEOFF:
            place_m = complex(*map(float, to_local(item.lat, item.lon, *self._origin)))
        base_m = {
            AltitudeFrame.SEA_LEVEL: -self.home_amsl_m,
            AltitudeFrame.TERRAIN: self.airframe.ground_m(place_m),
        }.get(plain_frame(item.frame), 0)  # type: ignore[call-overload]
        waits = item.command in (Command.WAYPOINT, Command.LOITER_TIME)
        return Goal(place_m, base_m + item.alt_m, (item.params[0] or 0) if waits else 0)

    def _way_home(self) -> list[Goal]:
        landing = Goal(self.home_m, _LANDING)
        if self.airframe.landed:
            return [landing]
        up_m = max(self.belief.up_m, RETURN_HEIGHT_M)
        return [Goal(self.belief.place_m, up_m), Goal(self.home_m, up_m), landing]

    def _refuse(self, reason: str) -> bool:
        self.announcements.append(reason)
        return False
