import math
from datetime import datetime, timezone

import pytest

from edge_agent.live.config import AutopilotSettings
from edge_agent.live.telemetry import Telemetry
from skysweep.simulator.autopilot import Autopilot
from sweep_core.geo.track import Mount
from sweep_core.link.codec import Codec, Identity, companion, mavlink

NOON = datetime(2026, 5, 1, 12, tzinfo=timezone.utc)
DEGREES_PER_S = 1e-4


class Wire:
    """Stands in for the link, and for the clock."""

    problem = None

    def __init__(self, **settings):
        self.now_s, self.sent, self.identity = 5000.0, [], companion(1)
        self.telemetry = Telemetry(self, AutopilotSettings(url="COM1", **settings), lambda: self.now_s)

    def subscribe(self, subscriber):
        self.deliver = subscriber

    def send(self, message):
        self.sent.append(message)

    def hear(self, message, system=7, component=1):
        codec = Codec(Identity(system, component))
        self.deliver(*codec.decode(codec.encode(message)))

    def heartbeat(self, system=7, component=1, kind=2, autopilot=3):
        self.hear(mavlink.MAVLink_heartbeat_message(kind, autopilot, 0, 0, 4, 3), system, component)

    def state(self, boot_s, system=7, lon=8):
        """Its latitude tells the time since boot."""
        stamp, lat = round(boot_s * 1000), round((46 + DEGREES_PER_S * boot_s) * 1e7)
        position = mavlink.MAVLink_global_position_int_message(
            stamp, lat, lon * 10**7, 500_000, 40_000, 0, 0, 0, 0
        )
        self.hear(position, system)
        self.hear(mavlink.MAVLink_attitude_message(stamp, 0, 0, math.pi / 2, 0, 0, 0), system)

    def fly(self, boot_s, seconds, late_s=lambda tick: 0):
        start_s = self.now_s
        for tick in range(1, 10 * seconds + 1):
            self.now_s = start_s + tick / 10 + late_s(tick)
            if tick % 10 == 1:
                self.heartbeat()
            self.state(boot_s + tick / 10)

    def boot_time_of_pose(self, time_s, **mount):
        return (self.telemetry.pose_at(time_s, Mount(**mount)).lat - 46) / DEGREES_PER_S

    def requests(self):
        asked = [message for message in self.sent if message.get_type() == "COMMAND_LONG"]
        self.sent.clear()
        return {mavlink.mavlink_map[message.param1].msgname: message for message in asked}


def test_jitter_on_the_link_and_the_cameras_delay_do_not_move_the_pose():
    wire = Wire()
    wire.fly(100, 5, late_s=lambda tick: 0.09 * (tick % 7 > 0))
    assert wire.boot_time_of_pose(5003.33) == pytest.approx(103.33, abs=0.005)
    assert wire.boot_time_of_pose(5003.33, delay_s=0.25) == pytest.approx(103.08, abs=0.005)


def test_timesync_takes_out_the_delay_of_a_slow_link():
    wire = Wire()
    wire.heartbeat()
    (request,) = (message for message in wire.sent if message.get_type() == "TIMESYNC")
    wire.now_s += 0.6
    wire.hear(mavlink.MAVLink_timesync_message(123, 456))  # An answer to somebody else.
    wire.hear(mavlink.MAVLink_timesync_message(100 * 10**9, request.ts1))
    wire.fly(100, 3)
    assert wire.boot_time_of_pose(5002.6) == pytest.approx(102.3, abs=0.005)


def test_a_gimbal_a_companion_and_another_aircraft_are_not_taken_for_the_autopilot():
    wire = Wire()
    for tick in range(10):
        wire.now_s += 0.1
        wire.heartbeat(7, 154, mavlink.MAV_TYPE_GIMBAL)
        wire.heartbeat(7, 192, mavlink.MAV_TYPE_ONBOARD_CONTROLLER, mavlink.MAV_AUTOPILOT_INVALID)
        wire.heartbeat(255, 190, mavlink.MAV_TYPE_GCS, mavlink.MAV_AUTOPILOT_INVALID)
        wire.heartbeat(7)
        wire.state(100 + tick / 10)
        wire.heartbeat(9)
        wire.state(3 + tick / 10, system=9, lon=20)
    assert wire.identity == companion(7)
    assert {(asked.target_system, asked.target_component) for asked in wire.requests().values()} == {(7, 1)}
    assert wire.telemetry.pose_at(wire.now_s - 0.2, Mount()).lon == 8
    assert wire.telemetry.alerts() == [
        "Following aircraft 7, but 9 is also heard: set system_id under [autopilot]"
    ]


def test_the_configured_aircraft_is_followed_whoever_speaks_first():
    wire = Wire(system_id=7)
    wire.heartbeat(9)
    wire.state(3, system=9, lon=20)
    assert wire.telemetry.alerts() == ["Autopilot: no heartbeat from autopilot 7"]
    wire.fly(100, 1)
    assert wire.telemetry.pose_at(wire.now_s, Mount()).lon == 8
    assert wire.telemetry.alerts() == []


def test_the_gimbals_attitude_is_used_whatever_its_own_clock_says():
    wire = Wire()
    wire.fly(100, 1)
    tilt = [math.cos(math.radians(-30)), 0, math.sin(math.radians(-30)), 0]
    wire.hear(
        mavlink.MAVLink_gimbal_device_attitude_status_message(0, 0, 5, 32, tilt, 0, 0, 0, 0), component=154
    )
    pose = wire.telemetry.pose_at(wire.now_s, Mount())
    assert (pose.yaw_deg, pose.pitch_deg) == pytest.approx((90, -60), abs=0.01)


def test_positions_that_halt_behind_a_live_heartbeat_are_stale():
    wire = Wire()
    wire.fly(100, 2)
    for _ in range(3):
        wire.now_s += 1
        wire.heartbeat()
    assert "stale" in wire.telemetry.pose_at(wire.now_s, Mount())
    assert wire.telemetry.alerts() == ["Autopilot: its positions are stale, so sightings are unlocated"]


@pytest.mark.parametrize(("silent_s", "new_boot_s"), [(1, 2), (300, 200)])
def test_poses_are_right_after_a_reboot(silent_s, new_boot_s):
    wire = Wire()
    wire.fly(100, 2)
    wire.requests()
    wire.now_s += silent_s
    wire.fly(new_boot_s, 2)
    assert wire.boot_time_of_pose(wire.now_s - 0.5) == pytest.approx(new_boot_s + 1.5, abs=0.005)
    assert "ATTITUDE" in wire.requests()


def test_only_streams_that_are_missing_are_asked_for_again():
    wire = Wire(rate_hz=10)
    wire.fly(100, 1)
    assert wire.requests()["ATTITUDE"].param2 == 100_000
    wire.fly(101, 6)
    assert {"ATTITUDE", "GLOBAL_POSITION_INT", "SYSTEM_TIME"} & wire.requests().keys() == {"SYSTEM_TIME"}


def test_utc_comes_from_gps_once_it_is_known():
    wire = Wire()
    wire.fly(100, 1)
    wire.hear(mavlink.MAVLink_system_time_message(101_000_000, 101_000))
    assert wire.telemetry.utc_at(wire.now_s) is None
    wire.hear(mavlink.MAVLink_system_time_message(round(NOON.timestamp() * 1e6), 101_000))
    assert (wire.telemetry.utc_at(wire.now_s + 60) - NOON).total_seconds() == pytest.approx(60, abs=0.002)


@pytest.mark.parametrize("stack", ["ardupilot", "px4"])
def test_a_silent_autopilot_is_brought_to_give_poses(stack):
    wire, autopilot, codec = Wire(), Autopilot(46.5, 8, 1200, stack, system=3), Codec(companion(3))
    for tick in range(60):
        wire.now_s += 0.05
        autopilot.advance(tick * 0.05)
        for message in codec.decode(b"".join(autopilot.drain("companion"))):
            wire.deliver(message)
        while wire.sent:
            autopilot.receive("companion", codec.encode(wire.sent.pop(0)))
    pose = wire.telemetry.pose_at(wire.now_s - 0.2, Mount(pitch_deg=0))
    assert (pose.lat, pose.lon, pose.pitch_deg) == pytest.approx((46.5, 8, -90), rel=0.05)
    assert wire.telemetry.utc_at(wire.now_s)
    assert wire.telemetry.alerts() == []
