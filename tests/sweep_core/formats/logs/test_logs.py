import json
import math
import struct

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from support import flights

from sweep_core.errors import InputError
from sweep_core.formats.logs import framing, ulog
from sweep_core.formats.logs.reading import READERS, read_flight, read_log
from sweep_core.geo.attitude import quaternion, rotation
from sweep_core.geo.track import Mount

WRITERS = {
    ".tlog": flights.write_tlog,
    ".BIN": flights.write_dataflash,
    ".ulg": flights.write_ulog,
    ".csv": flights.write_csv_log,
}


def written(tmp_path, name, text):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_log(tmp_path / name)


@pytest.mark.parametrize("suffix", WRITERS)
def test_each_log_gives_the_pose_at_a_utc_time(tmp_path, monkeypatch, suffix):
    for module in (framing, ulog):
        monkeypatch.setattr(module, "CHUNK_BYTES", 777)
    log = read_flight(WRITERS[suffix](tmp_path / f"полёт{suffix}", seconds=10))
    pose, shot = (
        log.track.pose_at(flights.START.timestamp() + 7.25 - log.start_unix_s, Mount()),
        flights.weaving(7.25),
    )
    assert log.positions == log.attitudes == 101
    assert flights.miss_m(pose, shot.east_m, shot.north_m) < 0.03
    assert (pose.alt_amsl_m, pose.height_above_takeoff_m) == pytest.approx((460, 60))
    expected = flights.turn(*shot.body) @ flights.turn(*shot.mount)
    assert rotation(pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("suffix", [".tlog", ".BIN", ".ulg"])
def test_noise_and_a_cut_end_cost_only_the_records_they_touch(tmp_path, suffix):
    path = WRITERS[suffix](tmp_path / f"a{suffix}", seconds=10)
    data = path.read_bytes()
    path.write_bytes(data[:2000] + np.random.default_rng(0).bytes(5000) + data[2000:-40])
    assert 99 <= read_log(path).positions <= 101


@pytest.mark.parametrize("suffix", READERS)
@given(data=st.binary(max_size=300))
def test_rubbish_is_refused_by_name(tmp_path_factory, suffix, data):
    path = tmp_path_factory.getbasetemp() / f"rubbish{suffix}"
    path.write_bytes(data)
    with pytest.raises(InputError, match="rubbish"):
        read_flight(path)


@pytest.mark.parametrize(
    ("name", "message", "count"),
    [
        ("cuav_2016.tlog", "GLOBAL_POSITION_INT", "count"),
        ("../cuav/flight.tlog", "GLOBAL_POSITION_INT", "count"),
        ("test.BIN", "POS", "count"),
        ("log171.bin", "GPS", "count_3d_fix"),
        ("sample_log_small.ulg", "vehicle_gps_position", "count"),
    ],
)
def test_real_logs_read_to_their_expected_values(shared_data, name, message, count):
    folder = shared_data / "flight" / "logs"
    expected, log = json.loads((folder / "expected.json").read_text())[name], read_log(folder / name)
    first = expected[message].get("first_3d_fix") or expected[message]["first"]
    assert (log.positions, log.attitudes) == (expected[message][count], expected["attitude_messages"])
    assert log.track.positions.row(0)[:2] == pytest.approx((first["lat"], first["lon"]), abs=1e-8)
    assert log.track.positions.row(0)[2] == pytest.approx(first["alt_m"], abs=0.01)
    if "utc_unix_s" in first:
        assert log.stamp_at(log.span_s[0]).unix_s == pytest.approx(first["utc_unix_s"], abs=1e-3)


def test_real_subtitles_read_to_their_expected_values(shared_data):
    folder = shared_data / "flight" / "srt"
    for name, expected in json.loads((folder / "expected.json").read_text()).items():
        log, first = read_log(folder / name), expected["first"]
        assert (log.details["records"], log.positions) == (
            expected["records"],
            expected["records_with_position"],
        )
        if first:
            pose, stamp = log.track.pose_at(first["video_s"] or 0), log.stamp_at(first["video_s"] or 0)
            assert (pose.lat, pose.lon) == pytest.approx((first["lat"], first["lon"]), abs=1e-9), name
            height_m = pose.alt_amsl_m if "altitude" in first["heights_m"] else pose.height_above_takeoff_m
            assert height_m == pytest.approx(next(iter(first["heights_m"].values()), None)), name
            assert str(stamp).startswith(str(first["time"])), name
            angles = first.get("gimbal_pitch_roll_yaw")
            assert [pose.pitch_deg, pose.roll_deg, pose.yaw_deg] == pytest.approx(
                angles or [-90, 0, 0], abs=1e-6
            )
            assert (pose.tilt_sigma_deg < 5) == bool(angles)


@pytest.mark.parametrize(
    "dialect",
    [
        "[latitude : {lat}] [longtitude : {lon}] [rel_alt: 50.0 abs_alt: 300.0]",
        "F/2.8, SS 30, ISO 100, EV 0, GPS ({lon}, {lat}, 17), D 221.21m, H 50.00m, H.S 1.5m/s, V.S n/a",
        "F/2.8, RTK ({lon}, {lat}, 17), D 1.0m, H 50.00m",
        "GPS({lat},{lon},0.0M) BAROMETER:50.0M",
        "HOME(0.0000,0.0000) 2017.8.5 14:11:51\nGPS({lon},{lat},16) Hb:50.0 Hs:1.9",
    ],
)
def test_subtitles_before_gps_lock_are_never_put_at_0_0(tmp_path, dialect):
    fixes = [("0.000000", "0.000000")] * 3 + [("-20.253301", "49.025102")] * 2
    log = read_log(flights.write_srt(tmp_path / "a.srt", [dialect.format(lat=a, lon=o) for a, o in fixes], 1))
    pose = log.track.pose_at(3)
    assert log.positions == 2
    assert (pose.lat, pose.lon, pose.height_above_takeoff_m) == pytest.approx(
        (-20.253301, 49.025102, 50), abs=1e-9
    )
    assert isinstance(log.track.pose_at(0), str)


def test_subtitles_follow_the_zoom_and_keep_aircraft_and_gimbal_apart(tmp_path):
    cue = "[focal_len : 240] [dzoom_ratio: {}, delta:0] [latitude: 1.5] [longitude: 2.5]"
    gimbal = " [Drone: Yaw:10, Pitch:2, Roll:3] [Gimbal: Yaw:40.0, Pitch:-45.0, Roll:0.0]"
    log = read_log(
        flights.write_srt(tmp_path / "a.srt", [cue.format(z) + gimbal for z in (10000, 10000, 20000)], 1)
    )
    assert log.lenses == [(0, 24, 1), (2, 24, 2)]
    assert (log.track.pose_at(1).yaw_deg, log.track.pose_at(1).pitch_deg) == pytest.approx((40, -45))


def test_an_airdata_export_in_feet_with_a_count_beside_the_date(tmp_path):
    log = written(
        tmp_path,
        "a.csv",
        "time(millisecond),datetime(utc),latitude,longitude,height_above_takeoff(feet),"
        " compass_heading(degrees),gimbal_heading(degrees),gimbal_pitch(degrees)\n"
        "0,2026-05-01 11:59:59,47,8,100,10,20,-45\n200,2026-05-01 12:00:00,47,8,100,10,20,-45\n",
    )
    pose = log.track.pose_at(0.1)
    assert (pose.height_above_takeoff_m, pose.yaw_deg, pose.pitch_deg) == pytest.approx((30.48, 20, -45))
    assert str(log.stamp_at(0.2)) == "2026-05-01T12:00:00.000Z"


@pytest.mark.parametrize(
    "text",
    [
        "time,lat,lon,height\n1777636800,47.5,8.25,12.34\n",
        "time;lat;lon;height_mm\n01.05.2026 12:00:00;47,5;8,25;12\xa0340,0\n",
        "\ufeffFlug 3\n\nTime;LAT;Lon;Height (m)\r\n;;;\r\n2026-05-01 14:00:00+02:00;47,5;8,25;12,34\r\n",
        'timestamp,lat,lon,height\n1777636800000,"47,5","8,25","12,34"\n',
        "timestamp_us\tlatitude\tlongitude\trel_alt_mm\n1777636800000000\t47.5\t8.25\t12,340\n",
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, text):
    pose = written(tmp_path, "a.csv", text).track.pose_at(flights.START.timestamp())
    assert (pose.lat, pose.lon, pose.height_above_takeoff_m) == pytest.approx((47.5, 8.25, 12.34))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("1,47,8,12,34", "more values than columns"),
        ('1,47,8,"1,234"', "thousands or decimals"),
        ("1,470000000,80000000,1", "not a latitude and longitude"),
        ("01/02/2026 12:00:00,47,8,1", "no clear date"),
        ("46163.5,47,8,1\n46163.50001,47,8,1", "day number"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_line(tmp_path, row, cause):
    with pytest.raises(InputError, match=f"line [23]: .*{cause}"):
        written(tmp_path, "a.csv", f"time,lat,lon,height\n{row}\n")


@pytest.mark.parametrize(
    "time",
    [
        "2026-05-21 2:00:00 PM",
        "5/21/2026 2:00:00 pm",
        "21 May 2026 14:00:00",
        '"May 21, 2026 14:00:00"',
        "21-May-2026 14:00:00",
        "2026-05-21 16:00:00+02",
        "2026-05-21 12:30:00 AM -13:30",
    ],
)
def test_one_moment_however_it_is_spelled(tmp_path, time):
    log = written(tmp_path, "a.csv", f"time,lat,lon\n{time},47,8\n")
    assert str(log.stamp_at(log.span_s[0])).startswith("2026-05-21T14:00:00")


def test_rows_before_the_first_fix_do_not_make_sea_level_altitudes_count_from_take_off(tmp_path):
    pose = written(tmp_path, "a.csv", "time,lat,lon,altitude\n0,0,0,0\n1,47,8,480\n").track.pose_at(1)
    assert (pose.alt_amsl_m, pose.height_above_takeoff_m) == (480, None)


def test_no_break_spaces_in_subtitles_are_spaces(tmp_path):
    cue = "GPS (8.25, 47.5, 17), H 50.00m".replace(" ", "\xa0")
    pose = read_log(flights.write_srt(tmp_path / "a.srt", [cue], 1)).track.pose_at(0)
    assert (pose.lat, pose.lon, pose.height_above_takeoff_m) == (47.5, 8.25, 50)


@pytest.mark.parametrize("wire", ["1", "2", "signed"])
def test_a_tlog_gives_what_pymavlink_decodes_and_never_a_frame_inside_another_or_a_damaged_one(
    tmp_path, wire
):
    link = mavlink.MAVLink(None, 7, 1)
    link.signing.secret_key, link.signing.sign_outgoing = bytes(32), wire == "signed"

    def record(time_s, message):
        as_v1 = wire == "1" and message.id < 256
        return (1_777_636_800_000_000 + time_s * 10**6).to_bytes(8, "big") + message.pack(link, as_v1)

    def at(lat):
        return link.global_position_int_encode(0, lat * 10**7, 8 * 10**7, 480_000, 80_000, 0, 0, 0, 0)

    damaged = bytearray(record(3, at(20)))
    damaged[24] ^= 1
    gimbal = link.gimbal_device_attitude_status_encode(0, 0, 0, 64, quaternion(135, -60, 0), 0, 0, 0, 0)
    inside = link.tunnel_encode(0, 0, 0, 128, record(2, at(10)).ljust(128, b"\1"))
    (tmp_path / "a.tlog").write_bytes(
        b"".join([record(1, at(47)), record(1, gimbal), record(2, inside), record(2, at(47)), damaged])
    )
    log = read_log(tmp_path / "a.tlog")
    pose = log.track.pose_at(1_777_636_801)
    assert log.track.positions.table().tolist() == [[47, 8, 480, 80]] * 2
    assert (pose.yaw_deg, pose.pitch_deg) == pytest.approx((135, -60))


def test_a_bin_log_follows_the_first_gimbal_and_home(tmp_path):
    def defined(kind, layout, *texts):
        return b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", kind, 3 + struct.calcsize(layout), *texts)

    data = flights.write_dataflash(tmp_path / "a.bin", seconds=1).read_bytes()
    data += defined(9, "<QBffff", b"MNT", b"QBffff", b"TimeUS,I,Roll,Pitch,YawB,YawE")
    data += defined(10, "<QBii", b"ORGN", b"QBLL", b"TimeUS,Type,Lat,Lng")
    for number in (1, 0):
        data += b"\xa3\x95\x09" + struct.pack("<QBffff", 10**8, number, 0, -45 - number, math.nan, 30)
        data += b"\xa3\x95\x0a" + struct.pack(
            "<QBii", 10**8 - number, number, (46 + number) * 10**7, 8 * 10**7
        )
    (tmp_path / "a.bin").write_bytes(data)
    pose = read_log(tmp_path / "a.bin").track.pose_at(100)
    assert (pose.yaw_deg, pose.pitch_deg, *pose.takeoff) == pytest.approx((30, -45, 47, 8))
