import math

import pytest
from pymavlink.dialects.v20 import ardupilotmega as mavlink

from sweep_core.formats.logs.mavlink import MavlinkReader
from sweep_core.geo.attitude import quaternion, rotation
from sweep_core.geo.track import Mount, Track


def level_flight(**options):
    track = Track(**options)
    for time_s, yaw in ((0, 350), (1, 10)):
        track.add_position(time_s, 47 + time_s * 1e-4, 8, 480, 80)
        track.add_attitude(time_s, yaw, 0, 0)
    return track


def heard(*messages):
    """Each is (system, component, name, fields...), sent through real bytes."""
    reader = MavlinkReader(Track())
    for system, component, name, *fields in messages:
        sender = mavlink.MAVLink(None, system, component)
        reader.feed(sender.decode(bytearray(getattr(sender, f"{name}_encode")(*fields).pack(sender))), 5)
    return reader.track


AT_47_8 = (1, 1, "global_position_int", 0, 470000000, 80000000, 480000, 80000, 0, 0, 0, 0)
BANKED_EASTWARDS = (1, 1, "attitude", 0, 0.4, 0.1, math.pi / 2, 0, 0, 0)


def test_a_pose_is_interpolated_through_north_and_allows_for_the_delay():
    pose = level_flight().pose_at(0.75, Mount(delay_s=0.25))
    assert (pose.lat, pose.yaw_deg, pose.pitch_deg) == pytest.approx((47.00005, 0, -90), abs=1e-7)


def test_a_pose_is_interpolated_across_the_180th_meridian():
    track = Track()
    track.add_position(0, -17, 179.9999, 80, 80)
    track.add_position(1, -17, -179.9997, 80, 80)
    assert track.pose_at(0.5).lon == pytest.approx(-179.9999)


def test_a_moment_past_the_newest_is_less_sure_and_later_is_stale():
    track = level_flight()
    ahead = track.pose_at(1.8, Mount())
    assert ahead.lat == pytest.approx(47.00018)
    assert ahead.horizontal_sigma_m > track.pose_at(1, Mount()).horizontal_sigma_m
    assert "stale" in track.pose_at(4, Mount())
    assert "before" in track.pose_at(-4, Mount())


def test_nothing_is_invented_across_a_long_gap():
    track = level_flight()
    track.add_position(60, 47.01, 8, 480, 80)
    assert "29 s older" in track.pose_at(30)


def test_an_unrecorded_camera_angle_shows_in_the_sigmas():
    assert (
        level_flight().pose_at(0.5).tilt_sigma_deg
        > 30
        > 5
        > level_flight().pose_at(0.5, Mount()).tilt_sigma_deg
    )


def test_a_live_track_forgets():
    track = Track(keep_s=10)
    for step in range(1000):
        track.add_position(step / 10, 47, 8, 0, 0)
    assert 100 <= len(track.positions.times) <= 152


def test_a_very_long_log_is_thinned_evenly(monkeypatch):
    monkeypatch.setattr("sweep_core.geo.series.MAX_ROWS", 300)
    track = Track()
    for step in range(1000):
        track.add_position(step / 10, 47 + step * 1e-6, 8, 0, 0)
    assert 150 <= len(track.positions.times) <= 300
    assert [track.pose_at(time_s).lat for time_s in (5, 95)] == pytest.approx([47.00005, 47.00095], abs=1e-9)


def test_a_fixed_camera_leans_with_the_aircraft_and_a_stabilised_one_does_not():
    track = heard(AT_47_8, BANKED_EASTWARDS)
    assert track.pose_at(5, Mount(pitch_deg=0)).roll_deg == pytest.approx(math.degrees(0.4))
    steady = track.pose_at(5, Mount(pitch_deg=-45, stabilised=True, yaw_correction_deg=3))
    assert (steady.yaw_deg, steady.pitch_deg, steady.roll_deg) == pytest.approx((93, -45, 0), abs=1e-4)


@pytest.mark.parametrize(
    "gimbal",
    [
        *(
            ("gimbal_device_attitude_status", 0, 0, 0, flags, quaternion(yaw, -60, 0), 0, 0, 0, 0)
            for flags, yaw in ((0, 45), (32, 45), (32 | 16, 45), (64, 135), (16, 135))
        ),
        ("mount_orientation", 0, 0, -60, 45, math.nan),
        ("mount_orientation", 0, 0, -60, math.nan, 135),
    ],
)
def test_heading_90_with_a_body_yaw_of_45_is_135_from_north(gimbal):
    pose = heard(AT_47_8, BANKED_EASTWARDS, (1, 154, *gimbal)).pose_at(5, Mount())
    assert rotation(pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx(
        rotation(135, -60, 0), abs=1e-5
    )


def test_other_aircraft_and_components_are_ignored():
    elsewhere = ("global_position_int", 0, 100000000, 100000000, 0, 0, 0, 0, 0, 0)
    beats = (255, 190, "heartbeat", 6, 8, 0, 0, 0), (1, 1, "heartbeat", 2, 3, 0, 0, 0)
    assert heard(*beats, (2, 1, *elsewhere), (1, 191, *elsewhere), AT_47_8).pose_at(5).lat == 47


def test_a_position_without_a_fix_is_not_used():
    no_fix = (1, 1, "gps_raw_int", 0, 1, 0, 0, 0, 0, 0, 0, 0, 0)
    assert "no position fix" in heard(no_fix, AT_47_8).pose_at(5)


def test_a_gimbal_or_an_antenna_tracker_heard_first_is_not_taken_for_the_aircraft():
    gimbal, tracker = (1, 154, "heartbeat", 26, 3, 0, 0, 0), (2, 1, "heartbeat", 5, 3, 0, 0, 0)
    tripod = (2, 1, "global_position_int", 0, 100000000, 100000000, 0, 0, 0, 0, 0, 0)
    assert heard(gimbal, tracker, tripod, AT_47_8).pose_at(5).lat == 47


def test_rtk_narrows_only_the_part_of_a_flight_that_had_it():
    reader, link = MavlinkReader(Track()), mavlink.MAVLink(None, 1, 1)
    for time_s, fix_type in ((0, 3), (60, 6)):
        message = link.gps_raw_int_encode(0, fix_type, 0, 0, 0, 0, 0, 0, 0, 0)
        reader.feed(link.decode(bytearray(message.pack(link))), time_s)
        reader.track.add_position(time_s, 47, 8, 480, 80)
    assert [reader.track.pose_at(time_s).horizontal_sigma_m for time_s in (0, 60)] == [1.5, 0.2]
