"""Photos in each maker's dialect, from their bytes to a place on the ground."""

import json
import struct
import zlib

import cv2
import numpy as np
import pytest
from rasterio.transform import from_origin
from support.flights import START, miss_m, write_terrain
from support.photos import write_dji_photo, write_photo, xmp_packet

from edge_agent.sources.photo import read_photo
from sweep_core.errors import InputError
from sweep_core.formats.camera_file import CameraFile, read_camera_file
from sweep_core.formats.photos.tags import read_xmp
from sweep_core.geo.attitude import rotation
from sweep_core.geo.datums import geoid_m
from sweep_core.geo.locate import locate, rays_through
from sweep_core.geo.terrain import Terrain

BLANK = np.full((300, 400, 3), (60, 110, 90), np.uint8)
FOCAL_PX = 24 * 500 / 43.27


def with_spot(east_m, north_m, size=(400, 300), zoom=1):
    """As seen straight down from 80 m."""
    image, pixels_per_m = cv2.resize(BLANK, size), FOCAL_PX * zoom * size[0] / 400 / 80
    centre = np.array([size[0] - 1, size[1] - 1]) / 2 + np.array([east_m, -north_m]) * pixels_per_m
    return cv2.circle(image, np.round(centre * 16).astype(int), 64, (255, 255, 255), -1, shift=4)


def spot_in(path, terrain=None, camera_file=None):
    frame = read_photo(path, path.name, camera_file)
    return locate(
        rays_through(frame.camera, frame.pose, np.argwhere(frame.image[..., 0] > 200).mean(axis=0)[::-1]),
        terrain,
    )[0]


def read(path, camera_file=None):
    return read_photo(path, path.name, camera_file)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_all_eight_orientations_give_the_same_ground_point(tmp_path, orientation, suffix):
    path = write_dji_photo(tmp_path / f"a{suffix}", with_spot(20, 10), orientation=orientation)
    assert miss_m(spot_in(path), 20, 10) < 0.15


@pytest.mark.parametrize("origin", [(47, 8), (-33.5, 151.25), (0.25, -78.5), (-0.25, -0.5)])
def test_all_four_quadrants_keep_their_signs(tmp_path, origin):
    path = write_dji_photo(tmp_path / "a.jpg", with_spot(20, 10), lat=origin[0], lon=origin[1])
    assert miss_m(spot_in(path), 20, 10, origin) < 0.15


@pytest.mark.parametrize(
    ("size", "zoom", "tags"),
    [
        ((200, 150), 1, {"exif": {"ExifImageWidth": 400, "ExifImageHeight": 300}}),
        ((400, 225), 1, {}),
        ((400, 300), 2, {"exif": {"DigitalZoomRatio": 2, "FocalLength": 4.5}}),
        ((400, 300), 2, {"exif": {"DigitalZoomRatio": 2, "FocalLength": 4.5}, "focal_35mm": 48}),
        ((200, 150), 1, {"xmp": {"DewarpData": f"2020-01-01;{FOCAL_PX * 10},{FOCAL_PX * 10},0,0,0,0,0,0,0"}}),
        ((400, 300), 1, {"xmp": {"DewarpData": "2020-01-01;277,277,0,0,-0.3,0,0,0,0", "DewarpFlag": 1}}),
        (
            (400, 300),
            1,
            {"focal_35mm": 0, "exif": {"FocalLength": 4, "FocalPlaneXResolution": FOCAL_PX / 4 * 25.4}},
        ),
    ],
)
def test_resized_cropped_and_zoomed_views_of_a_target_agree(tmp_path, size, zoom, tags):
    path = write_dji_photo(tmp_path / "a.jpg", with_spot(24, 12, size, zoom), **tags)
    assert miss_m(spot_in(path), 24, 12) < 0.3


def test_ellipsoid_and_sea_level_altitudes_give_one_pin(tmp_path):
    hill = np.tile(np.linspace(100, 700, 60, dtype=np.float32), (60, 1))
    terrain = Terrain.open(write_terrain(tmp_path / "dem.tif", hill, from_origin(7.97, 47.03, 0.001, 0.001)))
    rtk = {"alt_amsl_m": 480 + float(geoid_m(47, 8)), "xmp": {"RtkFlag": 50, "AltitudeType": "RtkAlt"}}
    for tags in ({}, rtk):
        position = spot_in(write_dji_photo(tmp_path / "a.jpg", with_spot(0, 30), **tags), terrain)
        assert miss_m(position, 0, 30) < 0.2
        assert position.alt_amsl_m == pytest.approx(400, abs=0.1)


@pytest.mark.parametrize(
    ("make", "prefix", "tags"),
    [
        ("DJI", "drone-dji", {"GimbalYawDegree": -150, "GimbalPitchDegree": -120, "GimbalRollDegree": 180}),
        ("Autel Robotics", "drone", {"GimbalYawDegree": 30, "GimbalPitchDegree": -60, "GimbalRollDegree": 0}),
        ("Autel Robotics", "Camera", {"Yaw": 30, "Pitch": 30, "Roll": 0}),
        ("Parrot", "drone-parrot", {"CameraYawDegree": 30, "CameraPitchDegree": -60, "CameraRollDegree": 0}),
    ],
)
def test_each_makers_angles_mean_the_same(tmp_path, make, prefix, tags):
    pose = read(
        write_photo(
            tmp_path / "a.jpg", BLANK, lat=47, lon=8, exif={"Make": make}, xmp=xmp_packet(tags, prefix)
        )
    ).pose
    assert rotation(pose.yaw_deg, pose.pitch_deg, pose.roll_deg) == pytest.approx(
        rotation(30, -60, 0), abs=1e-9
    )


def test_real_photos_read_to_their_expected_values(shared_data):
    for folder in (shared_data / "flight" / "photos", shared_data / "flight" / "brighton"):
        for name, entry in json.loads((folder / "expected.json").read_text()).items():
            tags, frame = entry.get("tags", entry), read(folder / name)
            pose, prefix = (
                frame.pose,
                next(
                    p
                    for p in ("Gimbal{}Degree", "CameraOrientationNED{}", "Camera{}", "{}")
                    if p.format("Yaw") in tags
                ),
            )
            assert (pose.lat, pose.lon) == pytest.approx(
                (tags["GPSLatitude"], tags["GPSLongitude"]), abs=1e-8
            )
            assert (pose.alt_ellipsoid_m or pose.alt_amsl_m) == pytest.approx(tags["GPSAltitude"], abs=0.01)
            expected = [tags[prefix.format(axis)] for axis in ("Yaw", "Pitch", "Roll")]
            assert [pose.yaw_deg % 360, pose.pitch_deg, pose.roll_deg] == pytest.approx(
                [expected[0] % 360, *expected[1:]]
            )
            assert frame.image.shape == (tags["ImageHeight"], tags["ImageWidth"], 3)
            assert (frame.spectrum == "thermal") == (tags["ImageWidth"] == 640)
            assert 300 < frame.camera.fx < 2400


def test_a_laser_range_is_used_only_where_it_is_plausible(shared_data):
    good, bad = (read(shared_data / "flight" / "photos" / name) for name in ("H20T1.JPG", "H20T.JPG"))
    [position] = locate(rays_through(good.camera, good.pose, (319.5, 255.5)))
    assert miss_m(position, 0, 0, (30.1332264, 120.39608)) < 0.2
    assert bad.pose.height_agl_m is None
    assert any("laser is ignored" in note for note in bad.notes)


@pytest.mark.parametrize(
    ("tags", "trusted"),
    [
        ({"exif": {"DateTimeOriginal": "2026:05:01 14:00:00", "OffsetTimeOriginal": "+02:00"}}, True),
        (
            {
                "exif": {
                    "DateTimeOriginal": "2026:05:01 14:00:00",
                    "GPSDateStamp": "2026:05:01",
                    "GPSTimeStamp": (12, 0, 0),
                }
            },
            True,
        ),
        ({"exif": {"DateTimeOriginal": "2026:05:01 12:00:00"}}, False),
    ],
)
def test_a_time_is_trusted_only_with_its_zone(tmp_path, tags, trusted):
    frame = read(write_photo(tmp_path / "a.jpg", BLANK, **tags))
    assert (frame.time, frame.time_trusted) == (START, trusted)


@pytest.mark.parametrize(
    "position", [{}, {"lat": 0, "lon": 0}, {"xmp": {"GpsLatitude": 470000000, "GpsLongitude": 80000000}}]
)
def test_no_position_or_an_absurd_one_gives_a_reason(tmp_path, position):
    frame = read(write_photo(tmp_path / "a.jpg", BLANK, **position))
    assert (frame.pose, frame.unlocated_reason) == (None, "the photo records no position")


def test_a_plain_camera_has_a_wide_radius_until_a_camera_file_describes_it(tmp_path):
    exif = {"GPSImgDirection": 0, "FocalLengthIn35mmFilm": 24}
    path = write_photo(
        tmp_path / "a.jpg", with_spot(20, 10), lat=47, lon=8, exif=exif, xmp={"RelativeAltitude": 80}
    )
    assert spot_in(path).radius_m > 100
    described = spot_in(path, camera_file=CameraFile(focal_35mm=24, mount={"stabilised": True}))
    assert miss_m(described, 20, 10) < 0.2 < described.radius_m < 12


def test_gimbal_angles_of_all_zeros_are_not_believed(tmp_path):
    path = write_dji_photo(tmp_path / "a.jpg", BLANK, pitch_deg=0, xmp={"FlightYawDegree": 70})
    assert (read(path).pose.yaw_deg, read(path).pose.tilt_sigma_deg) == pytest.approx((70, 38))


def warm_scene():
    scene = cv2.resize(
        np.random.default_rng(0).uniform(0, 190, (16, 20)), (640, 512), interpolation=cv2.INTER_LINEAR
    )
    return cv2.circle(scene.astype(np.uint8), (100, 200), 6, 255, -1)


@pytest.mark.parametrize("form", ["white", "black", "iron", "hot", "16-bit", "counts"])
def test_thermal_pictures_come_out_white_hot(tmp_path, form):
    scene, path = warm_scene(), tmp_path / "DJI_0001_T.JPG"
    palettes = {"iron": cv2.COLORMAP_INFERNO, "hot": cv2.COLORMAP_HOT, "counts": cv2.COLORMAP_JET}
    if form == "16-bit":
        path = write_photo(tmp_path / "a.tif", scene.astype(np.uint16) * 3 + 29000)
    else:
        write_photo(
            path,
            cv2.applyColorMap(scene, palettes[form])
            if form in palettes
            else 255 - scene
            if form == "black"
            else scene,
        )
    if form in ("counts", "black"):
        counts, data = (scene.astype("<u2") + 20000).tobytes(), path.read_bytes()
        pieces = (counts[start : start + 65532] for start in range(0, len(counts), 65532))
        path.write_bytes(
            data[:2] + b"".join(b"\xff\xe3" + struct.pack(">H", len(p) + 2) + p for p in pieces) + data[2:]
        )
    frame = read(path)
    assert frame.spectrum == "thermal"
    assert np.ptp(frame.image, axis=2).max() == 0
    assert np.corrcoef(frame.image[..., 0].ravel(), scene.ravel())[0, 1] > 0.97
    assert frame.image[200, 100, 0] > 240


@pytest.mark.parametrize("palette", [cv2.COLORMAP_JET, cv2.COLORMAP_TURBO, cv2.COLORMAP_RAINBOW])
def test_a_rainbow_palette_is_not_searched(tmp_path, palette):
    with pytest.raises(InputError, match="record in white-hot"):
        read(write_photo(tmp_path / "IRX_0001.JPG", cv2.applyColorMap(warm_scene(), palette)))


def test_a_real_iron_palette_is_read_without_its_counts(shared_data, tmp_path):
    source = shared_data / "flight" / "photos" / "H20T1.JPG"
    copy = read(write_photo(tmp_path / "DJI_0001_T.JPG", cv2.imread(str(source))))
    assert np.corrcoef(copy.image.ravel(), read(source).image.ravel())[0, 1] > 0.7


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("keep", [0, 0.001, 0.5, 0.97])
def test_a_file_cut_short_is_never_half_read(tmp_path, suffix, keep):
    path = write_dji_photo(
        tmp_path / f"a{suffix}", np.random.default_rng(0).integers(0, 255, BLANK.shape, np.uint8)
    )
    path.write_bytes(path.read_bytes()[: int(keep * path.stat().st_size)])
    with pytest.raises(InputError, match=r"empty|cut short|damaged"):
        read(path)


def test_a_hole_in_a_jpeg_is_noticed_and_harmless_padding_is_not_refused(tmp_path):
    path = write_dji_photo(
        tmp_path / "a.jpg", np.random.default_rng(0).integers(0, 255, BLANK.shape, np.uint8)
    )
    data, whole = path.read_bytes(), read(path).image
    path.write_bytes(data[:-2] + bytes(20) + data[-2:] + b"a maker's trailer")
    assert (read(path).image == whole).all()
    path.write_bytes(data[:30_000] + data[40_000:])
    with pytest.raises(InputError, match="damaged"):
        read(path)


def test_an_oversized_image_is_refused_from_its_header(tmp_path):
    data = write_photo(tmp_path / "a.png", BLANK).read_bytes()
    header = b"IHDR" + struct.pack(">II", 60_000, 60_000) + data[24:29]
    (tmp_path / "a.png").write_bytes(data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:])
    with pytest.raises(InputError, match="60000x60000 is over the limit"):
        read(tmp_path / "a.png")


def test_xmp_expands_no_entities_and_keeps_what_precedes_a_fault():
    assert read_xmp(b'<!DOCTYPE a [<!ENTITY e "1">]><rdf:a d:Yaw="&e;"/>') == {}
    assert read_xmp(b"<a>" * 100_000) == {}
    assert read_xmp(b'<rdf:a d:Yaw="3"><d:Pitch>4</d:Pitch><b></rdf:a>') == {"yaw": "3", "pitch": "4"}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.toml", "horizontal_fov_deg = 90"),
        ("a.toml", "\ufefffocal_mm = 3\r\nsensor_width_mm = 6"),
        ("a.toml", "fx = 400\nwidth = 800\nheight = 600"),
        (
            "a.JSON",
            '{"K": [[400, 0, 399.5], [0, 400, 299.5], [0, 0, 1]], "D": [0, 0, 0, 0], '
            '"width": 800, "height": 600}',
        ),
    ],
)
def test_each_way_of_giving_a_lens(tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    camera = read_camera_file(tmp_path / name).camera_for(400, 300)
    assert (camera.fx, camera.fy, camera.cx, camera.cy) == pytest.approx((200, 200, 199.5, 149.5))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("horizontal_fov = 60", "horizontal_fov"),
        ("horizontal_fov_deg = 62,5", "line 1"),
        ("fx = 900", "width and height"),
        ("focal_35mm = 24\nhorizontal_fov_deg = 60", "once"),
        ("focal_35mm = 24\ncx = 300", "go with fx"),
        ("[mount]\npitch = -90", "mount.pitch"),
    ],
)
def test_a_wrong_camera_file_is_named_with_its_fault(tmp_path, text, cause):
    (tmp_path / "camera.toml").write_text(text)
    with pytest.raises(InputError, match=f"camera.toml: .*{cause}"):
        read_camera_file(tmp_path / "camera.toml")
