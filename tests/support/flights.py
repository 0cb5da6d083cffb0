"""A made-up flight over textured level ground, with its pictures, logs and subtitles.

Its geometry is OpenCV's and its own, so that it can judge the product's.
"""

import math
import struct
from dataclasses import dataclass
from datetime import datetime, timedelta
from fractions import Fraction
from functools import cache

import av
import cv2
import numpy as np
from pymavlink.dialects.v20 import ardupilotmega as mavlink
from pyproj import Geod

START = datetime.fromisoformat("2026-05-01T12:00:00+00:00")
ORIGIN = (47.0, 8.0)
TAKEOFF_AMSL_M = 400.0
SIZE = (480, 360)
FOV_DEG = 70.0
FOCAL_PX = SIZE[0] / 2 / math.tan(math.radians(FOV_DEG / 2))
FOCAL_35MM = 25
"""A whole number, as EXIF needs, and within 1% of the above."""
GROUND_M, GROUND_PX = 480, 1600
WGS84 = Geod(ellps="WGS84")


def place(east_m, north_m, origin=ORIGIN):
    lon, lat, _ = WGS84.fwd(
        origin[1], origin[0], math.degrees(math.atan2(east_m, north_m)), math.hypot(east_m, north_m)
    )
    return lat, lon


def miss_m(position, east_m, north_m, origin=ORIGIN):
    lat, lon = place(east_m, north_m, origin)
    return WGS84.inv(lon, lat, position.lon, position.lat)[2]


def turn(yaw_deg, pitch_deg, roll_deg):
    axes = np.diag(np.radians([roll_deg, pitch_deg, yaw_deg]))
    return np.linalg.multi_dot([cv2.Rodrigues(axis)[0] for axis in axes[::-1]])


@dataclass(frozen=True)
class Shot:
    east_m: float
    north_m: float
    height_m: float
    body: tuple[float, float, float] = (0, 0, 0)
    mount: tuple[float, float, float] = (0, -90, 0)

    @property
    def projection(self):
        """From east, north, up and 1, to pixels."""
        lens = np.array([[(SIZE[0] - 1) / 2, FOCAL_PX, 0], [(SIZE[1] - 1) / 2, 0, FOCAL_PX], [1, 0, 0]])
        to_ned = np.array([[0, 1, 0, -self.north_m], [1, 0, 0, -self.east_m], [0, 0, -1, self.height_m]])
        return lens @ (turn(*self.body) @ turn(*self.mount)).T @ to_ned

    def pixel(self, east_m, north_m, up_m=0):
        x, y, depth = self.projection @ (east_m, north_m, up_m, 1)
        return x / depth, y / depth

    def image(self):
        cell_m, half_m = GROUND_M / GROUND_PX, GROUND_M / 2
        to_ground = np.array([[cell_m, 0, -half_m], [0, -cell_m, half_m], [0, 0, 0], [0, 0, 1]])
        return cv2.warpPerspective(_ground(), self.projection @ to_ground, SIZE)


def weaving(time_s, mount=(0, -90, 0)):
    """A minute of turning and rocking, so that no moment looks like another."""
    east_m, north_m = 70 * math.sin(time_s / 9), 4 * time_s - 120
    yaw_deg = math.degrees(math.atan2(70 / 9 * math.cos(time_s / 9), 4))
    rocking = 5 * math.sin(time_s * 0.83), 9 * math.sin(time_s * 0.6 + 1 + time_s**2 / 200)
    return Shot(east_m, north_m, 60, (yaw_deg, *rocking), mount)


def samples(flight=weaving, seconds=60, rate=10):
    for step in range(seconds * rate + 1):
        shot = flight(step / rate)
        yield step / rate, *place(shot.east_m, shot.north_m), shot


def write_tlog(path, flight=weaving, seconds=60, start=START):
    link = mavlink.MAVLink(None, 1, 1)
    with path.open("wb") as file:
        for time_s, lat, lon, shot in samples(flight, seconds):
            heights_mm = round((TAKEOFF_AMSL_M + shot.height_m) * 1e3), round(shot.height_m * 1e3)
            boot_ms = round(time_s * 1e3)
            for message in (
                link.heartbeat_encode(2, 3, 0, 0, 4),
                link.global_position_int_encode(
                    boot_ms, round(lat * 1e7), round(lon * 1e7), *heights_mm, 0, 0, 0, 0
                ),
                link.attitude_encode(boot_ms, *np.radians(shot.body[::-1]), 0, 0, 0),
                link.vfr_hud_encode(1, 2, 3, 4, 5, 6),
            ):
                file.write(struct.pack(">Q", round((start.timestamp() + time_s) * 1e6)) + message.pack(link))
    return path


def write_dataflash(path, flight=weaving, seconds=60):
    layouts = {
        1: (b"POS", b"QLLff", b"TimeUS,Lat,Lng,Alt,RelHomeAlt", "<Qiiff"),
        2: (b"ATT", b"QccC", b"TimeUS,Roll,Pitch,Yaw", "<QhhH"),
        3: (b"GPS", b"QBIHLLe", b"TimeUS,Status,GMS,GWk,Lat,Lng,Alt", "<QBIHiii"),
    }
    with path.open("wb") as file:
        for kind, (*texts, layout) in layouts.items():
            file.write(
                b"\xa3\x95\x80" + struct.pack("<BB4s16s64s", kind, 3 + struct.calcsize(layout), *texts)
            )
        for time_s, lat, lon, shot in samples(flight, seconds):
            boot_us, fix = round((time_s + 100) * 1e6), (round(lat * 1e7), round(lon * 1e7))
            week, week_s = divmod(START.timestamp() + time_s + 18 - 315_964_800, 604_800)
            yaw, pitch, roll = (round(angle * 100) for angle in shot.body)
            records = {
                1: (boot_us, *fix, TAKEOFF_AMSL_M + shot.height_m, shot.height_m),
                2: (boot_us, roll, pitch, yaw % 36000),
                3: (boot_us, 3, round(week_s * 1e3), int(week), *fix, 0),
            }
            for kind, values in records.items():
                file.write(b"\xa3\x95" + bytes([kind]) + struct.pack(layouts[kind][3], *values))
    return path


def write_ulog(path, flight=weaving, seconds=60):
    """With the field names of PX4 1.15."""
    topics = {
        "home_position": ("double lat;double lon;float alt;uint8_t[4] _padding0", "ddf"),
        "vehicle_global_position": ("double lat;double lon;float alt", "ddf"),
        "vehicle_attitude": ("float[4] q", "4f"),
        "sensor_gps": (
            "double latitude_deg;double longitude_deg;double altitude_msl_m;uint64_t time_utc_usec;"
            "float vel_m_s;uint8_t fix_type",
            "dddQfB",
        ),
    }
    messages = [
        (b"F", f"{name}:uint64_t timestamp;{fields};".encode()) for name, (fields, _) in topics.items()
    ]
    messages += [(b"A", struct.pack("<BH", 0, number) + name.encode()) for number, name in enumerate(topics)]
    for time_s, lat, lon, shot in samples(flight, seconds):
        half_turn = cv2.Rodrigues(turn(*shot.body))[0].ravel() / 2
        angle = np.linalg.norm(half_turn)
        rows = (
            (*ORIGIN, TAKEOFF_AMSL_M),
            (lat, lon, TAKEOFF_AMSL_M + shot.height_m),
            (math.cos(angle), *half_turn * np.sinc(angle / math.pi)),
            (lat, lon, 0, round((START.timestamp() + time_s) * 1e6), 5, 3),
        )
        for number, ((_, layout), row) in enumerate(zip(topics.values(), rows, strict=True)):
            messages.append((b"D", struct.pack(f"<HQ{layout}", number, round((time_s + 100) * 1e6), *row)))
    header = b"ULog\x01\x12\x35\x01" + bytes(8)
    path.write_bytes(header + b"".join(struct.pack("<H", len(body)) + kind + body for kind, body in messages))
    return path


def write_csv_log(path, flight=weaving, seconds=60):
    lines = ["time,lat,lon,alt_amsl_m,height_above_takeoff_m,yaw,pitch,roll"]
    for time_s, lat, lon, shot in samples(flight, seconds):
        angles = ",".join(f"{angle:.2f}" for angle in shot.body)
        time = (START + timedelta(seconds=time_s)).isoformat()
        lines.append(
            f"{time},{lat:.7f},{lon:.7f},{TAKEOFF_AMSL_M + shot.height_m:.1f},{shot.height_m:.1f},{angles}"
        )
    path.write_text("\n".join(lines) + "\n")
    return path


def subtitle(shot, time_s, gimbal=True):
    """As a Mavic 3 Enterprise writes it, for a level aircraft."""
    lat, lon = place(shot.east_m, shot.north_m)
    text = (
        f'<font size="28">FrameCnt: 1, DiffTime: 33ms\n'
        f"{START + timedelta(hours=2, seconds=time_s):%Y-%m-%d %H:%M:%S.%f}\n"
        f"[iso: 100] [focal_len: 24.72] [dzoom_ratio: 1.00], [latitude: {lat:.6f}] [longitude: {lon:.6f}] "
        f"[rel_alt: {shot.height_m:.3f} abs_alt: {TAKEOFF_AMSL_M + shot.height_m:.3f}] "
    )
    angles = f"[gb_yaw: {shot.body[0]:.1f} gb_pitch: {shot.mount[1]:.1f} gb_roll: 0.0]"
    return text + (angles if gimbal else "") + " </font>"


def write_srt(path, texts, rate):
    def code(seconds):
        return f"00:{int(seconds // 60):02}:{seconds % 60:06.3f}".replace(".", ",")

    cues = (f"{n + 1}\n{code(n / rate)} --> {code((n + 1) / rate)}\n{text}\n" for n, text in enumerate(texts))
    path.write_text("\n".join(cues), encoding="utf-8")
    return path


def write_video(path, images, rate, created=None, subtitles=None, options=None, key_interval=10):
    """`subtitles` is a .srt file, to be copied into a Matroska video."""
    with av.open(str(path), "w", options=options or {}, metadata_encoding="latin-1") as container:
        container.metadata["title"] = "Caméra"  # Not in UTF-8, as some cameras write it.
        if created:
            container.metadata["creation_time"] = created.isoformat()
        settings = {"preset": "ultrafast", "crf": "20", "g": str(key_interval), "threads": "1"}
        stream = container.add_stream("libx264", Fraction(rate), options=settings)
        source = av.open(str(subtitles)) if subtitles else None
        text = container.add_stream_from_template(source.streams.subtitles[0]) if source else None
        for index, image in enumerate(images):
            if index == 0:
                stream.height, stream.width = image.shape[:2]
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "bgr24")))
        container.mux(stream.encode())
        if source:
            with source:
                for packet in (packet for packet in source.demux() if packet.size):
                    packet.stream = text
                    container.mux(packet)
    return path


def write_terrain(path, heights, transform, crs="EPSG:4326", **options):
    import rasterio

    height, width = heights.shape
    profile = {"driver": "GTiff", "count": 1, "dtype": heights.dtype, "crs": crs, "transform": transform}
    with rasterio.open(path, "w", width=width, height=height, **profile | options) as file:
        file.write(heights, 1)
    return path


@cache
def _ground():
    noise = np.random.default_rng(0)
    layers = (
        cv2.resize(noise.normal(size=(n, n, 3)), (GROUND_PX,) * 2, interpolation=cv2.INTER_CUBIC)
        for n in (40, 150, 500)
    )
    return np.clip(120 + 22 * sum(layers), 0, 255).astype(np.uint8)
