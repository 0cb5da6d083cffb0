"""The messages in which the aircraft reports itself. They hold its beliefs, never the truth."""

import math
from collections.abc import Callable

from skysweep.simulator.vehicle.firmware import Mode
from skysweep.simulator.vehicle.navigator import Navigator
from skysweep.simulator.vehicle.sensors import GPS_SIGMA_M
from sweep_core.geo.attitude import quaternion
from sweep_core.link.codec import Message, mavlink

_UNKNOWN = 65535
_GEOID_M = 19.4
_SENSORS = (
    mavlink.MAV_SYS_STATUS_SENSOR_3D_GYRO
    | mavlink.MAV_SYS_STATUS_SENSOR_3D_ACCEL
    | mavlink.MAV_SYS_STATUS_SENSOR_3D_MAG
    | mavlink.MAV_SYS_STATUS_SENSOR_ABSOLUTE_PRESSURE
    | mavlink.MAV_SYS_STATUS_SENSOR_GPS
    | mavlink.MAV_SYS_STATUS_AHRS
    | mavlink.MAV_SYS_STATUS_PREARM_CHECK
)

# What REQUEST_DATA_STREAM, the older way of asking, turns on.
DATA_STREAMS = {
    mavlink.MAV_DATA_STREAM_EXTENDED_STATUS: ("SYS_STATUS", "GPS_RAW_INT", "MISSION_CURRENT"),
    mavlink.MAV_DATA_STREAM_POSITION: ("GLOBAL_POSITION_INT",),
    mavlink.MAV_DATA_STREAM_EXTRA1: ("ATTITUDE",),
    mavlink.MAV_DATA_STREAM_EXTRA2: ("VFR_HUD",),
    mavlink.MAV_DATA_STREAM_EXTRA3: ("SYSTEM_TIME", "BATTERY_STATUS", "GIMBAL_DEVICE_ATTITUDE_STATUS"),
}


def message_id(name: str) -> int:
    return int(getattr(mavlink, f"MAVLINK_MSG_ID_{name}"))


class Telemetry:
    def __init__(self, navigator: Navigator, start_unix_s: float) -> None:
        self.time_s = 0.0
        self._navigator = navigator
        self.start_unix_s = start_unix_s
        builders = (
            self.heartbeat,
            self.global_position_int,
            self.attitude,
            self.gps_raw_int,
            self.system_time,
            self.sys_status,
            self.battery_status,
            self.vfr_hud,
            self.extended_sys_state,
            self.mission_current,
            self.home_position,
            self.gimbal_device_attitude_status,
            self.autopilot_version,
        )
        self.builders: dict[int, Callable[[], Message]] = {
            message_id(builder.__name__.upper()): builder for builder in builders
        }

    def heartbeat(self) -> Message:
        navigator, firmware = self._navigator, self._navigator.firmware
        flags = (
            mavlink.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED | mavlink.MAV_MODE_FLAG_SAFETY_ARMED * navigator.armed
        )
        state = mavlink.MAV_STATE_STANDBY if navigator.airframe.landed else mavlink.MAV_STATE_ACTIVE
        return mavlink.MAVLink_heartbeat_message(
            mavlink.MAV_TYPE_QUADROTOR,
            firmware.autopilot,
            flags,
            firmware.custom_modes[navigator.mode],
            state,
            3,
        )

    def global_position_int(self) -> Message:
        belief = self._navigator.belief
        north_east_down = (belief.velocity_m_s.imag, belief.velocity_m_s.real, -belief.climb_m_s)
        return mavlink.MAVLink_global_position_int_message(
            self._boot_ms,
            *self._position(belief.place_m, belief.up_m),
            round(belief.up_m * 1000),
            *(round(speed * 100) for speed in north_east_down),
            round(belief.yaw_deg * 100) % 36000,
        )

    def attitude(self) -> Message:
        belief = self._navigator.belief
        angles_deg = (belief.roll_deg, belief.pitch_deg, math.remainder(belief.yaw_deg, 360))
        return mavlink.MAVLink_attitude_message(self._boot_ms, *map(math.radians, angles_deg), 0, 0, 0)

    def gps_raw_int(self) -> Message:
        belief = self._navigator.belief
        lat, lon, alt_mm = self._position(belief.place_m, belief.up_m)
        return mavlink.MAVLink_gps_raw_int_message(
            time_usec=self._boot_ms * 1000,
            fix_type=mavlink.GPS_FIX_TYPE_3D_FIX,
            lat=lat,
            lon=lon,
            alt=alt_mm,
            eph=80,
            epv=130,
            vel=round(abs(belief.velocity_m_s) * 100),
            cog=_UNKNOWN,
            satellites_visible=16,
            alt_ellipsoid=alt_mm + round(_GEOID_M * 1000),
            h_acc=round(GPS_SIGMA_M * 1000),
            v_acc=3000,
        )

    def system_time(self) -> Message:
        return mavlink.MAVLink_system_time_message(
            round((self.start_unix_s + self.time_s) * 1e6), self._boot_ms
        )

    def sys_status(self) -> Message:
        healthy = _SENSORS & ~(mavlink.MAV_SYS_STATUS_PREARM_CHECK * bool(self._navigator.prearm_fault))
        healthy |= mavlink.MAV_SYS_STATUS_GEOFENCE  # MAVProxy takes its absence for a breach, fence or none.
        return mavlink.MAVLink_sys_status_message(_SENSORS, _SENSORS, healthy, 300, *self._battery, *[0] * 6)

    def battery_status(self) -> Message:
        millivolts, centiamps, percent = self._battery
        cells = [millivolts, *[_UNKNOWN] * 9]
        return mavlink.MAVLink_battery_status_message(0, 0, 0, 2**15 - 1, cells, centiamps, -1, -1, percent)

    def vfr_hud(self) -> Message:
        navigator, belief = self._navigator, self._navigator.belief
        speed_m_s, throttle = abs(belief.velocity_m_s), 0 if navigator.airframe.landed else 45
        alt_m = navigator.home_amsl_m + belief.up_m
        return mavlink.MAVLink_vfr_hud_message(
            speed_m_s, speed_m_s, round(belief.yaw_deg) % 360, throttle, alt_m, belief.climb_m_s
        )

    def extended_sys_state(self) -> Message:
        landed = self._navigator.airframe.landed
        state = mavlink.MAV_LANDED_STATE_ON_GROUND if landed else mavlink.MAV_LANDED_STATE_IN_AIR
        return mavlink.MAVLink_extended_sys_state_message(0, state)

    def mission_current(self) -> Message:
        navigator = self._navigator
        last = max(len(navigator.items) - 1, 0)
        total = max(len(navigator.items) - navigator.first_flown, 0)
        mission_mode = 1 if navigator.mode is Mode.AUTO else 2
        return mavlink.MAVLink_mission_current_message(min(navigator.current, last), total, 0, mission_mode)

    def home_position(self) -> Message:
        position = self._position(self._navigator.home_m, 0)
        return mavlink.MAVLink_home_position_message(*position, 0, 0, 0, [1, 0, 0, 0], 0, 0, 0)

    def gimbal_device_attitude_status(self) -> Message:
        gimbal = self._navigator.gimbal
        flags = (
            mavlink.GIMBAL_DEVICE_FLAGS_ROLL_LOCK
            | mavlink.GIMBAL_DEVICE_FLAGS_PITCH_LOCK
            | mavlink.GIMBAL_DEVICE_FLAGS_YAW_IN_VEHICLE_FRAME
        )
        turn = quaternion(gimbal.yaw_deg, gimbal.pitch_deg, 0)
        return mavlink.MAVLink_gimbal_device_attitude_status_message(
            0, 0, self._boot_ms, flags, turn, *[math.nan] * 3, 0, math.nan, math.nan, 1
        )

    def autopilot_version(self) -> Message:
        capabilities = (
            mavlink.MAV_PROTOCOL_CAPABILITY_MISSION_INT
            | mavlink.MAV_PROTOCOL_CAPABILITY_COMMAND_INT
            | mavlink.MAV_PROTOCOL_CAPABILITY_MAVLINK2
            | mavlink.MAV_PROTOCOL_CAPABILITY_MISSION_FENCE
            | mavlink.MAV_PROTOCOL_CAPABILITY_MISSION_RALLY
        )
        version = self._navigator.firmware.version
        return mavlink.MAVLink_autopilot_version_message(
            capabilities, version, 0, 0, 0, *[[0] * 8] * 3, 0, 0, 1
        )

    @property
    def _boot_ms(self) -> int:
        return round(self._navigator.sensors.since_boot_s(self.time_s) * 1000) % 2**32

    @property
    def _battery(self) -> tuple[int, int, int]:
        """Millivolts, centiamps and percent, of four cells."""
        airframe = self._navigator.airframe
        return (
            round(14000 + 2800 * airframe.charge),
            50 if airframe.landed else 1800,
            round(airframe.charge * 100),
        )

    def _position(self, place_m: complex, up_m: float) -> tuple[int, int, int]:
        lat, lon = self._navigator.lat_lon(place_m)
        return round(lat * 1e7), round(lon * 1e7), round((self._navigator.home_amsl_m + up_m) * 1000)
