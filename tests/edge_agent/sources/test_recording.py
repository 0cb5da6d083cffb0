"""Cards, folders and videos as a stream of placed frames."""

import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import cv2
import numpy as np
import pytest
from rasterio.transform import from_origin
from support import flights
from support.flights import FOCAL_35MM, START, Shot, miss_m, place, weaving
from support.photos import write_dji_photo, write_photo

from edge_agent.pipeline.search import sightings_of
from edge_agent.sources.recorded import Recording, Skipped
from sweep_core.errors import InputError
from sweep_core.geo.locate import locate, rays_through
from sweep_core.geo.terrain import Terrain
from sweep_core.records.detections import Detections
from sweep_core.search.merging import Merger

SMALL = np.full((48, 64, 3), (20, 40, 200), np.uint8)


def decoded(*paths, **options):
    recording = Recording(paths, **options)
    items = [item if isinstance(item, Skipped) else item.decode() for item in recording]
    skipped = [item for item in items if isinstance(item, Skipped)]
    return [item for item in items if not isinstance(item, Skipped)], skipped, " ".join(recording.notes)


def errors(frame, shot):
    """The miss and the radius, for ground 20 m east and 10 m north of the aircraft."""
    target = shot.east_m + 20, shot.north_m + 10
    [position] = locate(rays_through(frame.camera, frame.pose, shot.pixel(*target)))
    return miss_m(position, *target), position.radius_m


def with_camera_file(folder):
    folder.mkdir(exist_ok=True)
    (folder / "camera.toml").write_text(f"horizontal_fov_deg = {flights.FOV_DEG}")
    return folder


def test_bad_files_are_named_and_the_rest_are_read(tmp_path):
    card = tmp_path / "Höhe 2"
    for number in range(5):
        write_dji_photo(card / "DCIM" / f"수색{number}.JPG", SMALL + number)
    for litter in (
        "._수색0.JPG",
        "MISC/THM/a.jpg",
        "DCIM/수색0.DNG",
        "DCIM/a.LRF",
        "notes.txt",
        "empty.jpg",
        "raw.DNG",
        "a.mp4",
    ):
        (card / litter).parent.mkdir(parents=True, exist_ok=True)
        (card / litter).touch()
    (card / "cut.jpg").write_bytes((card / "DCIM" / "수색0.JPG").read_bytes()[:-20])
    flights.write_terrain(card / "dsm.tif", np.ones((9, 9), np.float32), from_origin(8, 47, 1, 1))
    frames, skipped, _ = decoded(card, card / "DCIM")
    assert [frame.name for frame in frames] == [f"DCIM/수색{number}.JPG" for number in range(5)]
    assert [item.file for item in skipped] == ["a.mp4", "cut.jpg", "empty.jpg", "raw.DNG"]
    assert len({frame.id for frame in frames}) == 5


def test_a_frames_id_follows_its_contents_and_not_its_name(tmp_path):
    write_dji_photo(tmp_path / "a.jpg", SMALL)
    (tmp_path / "b.jpg").write_bytes((tmp_path / "a.jpg").read_bytes())
    assert len({frame.id for frame in decoded(tmp_path)[0]}) == 1


def test_one_person_in_the_wide_zoom_and_thermal_files_of_a_shot_is_one_hit(tmp_path):
    for lens, focal_35mm in {"W": 24, "Z": 160, "T": 40}.items():
        image = np.full((480, 640, 3), 90 if lens == "T" else (60, 120, 90), np.uint8)
        write_dji_photo(tmp_path / f"DJI_0001_{lens}.JPG", image, focal_35mm=focal_35mm)
    merger = Merger()
    for frame in decoded(tmp_path)[0]:
        corners = np.array([[2.7, 1.2, 3.3, 2.8]]) * frame.camera.fx / 80 + (320, 240, 320, 240)
        merger.add(
            sightings_of(
                frame, Detections(corners.astype(np.float32), np.full(1, 0.6, np.float32)), None, "m"
            )
        )
    assert [len(hit.members) for hit in merger.hits.values()] == [3]


def test_red_is_the_same_from_every_kind_of_file(tmp_path):
    for suffix in (".jpg", ".png", ".tif"):
        write_photo(tmp_path / f"a{suffix}", SMALL)
    flights.write_video(tmp_path / "a.mp4", [SMALL], 1)
    frames, _, _ = decoded(tmp_path)
    assert [np.abs(frame.image - SMALL.astype(int)).max() <= 4 for frame in frames] == [True] * 4


def test_memory_does_not_grow_with_the_number_of_photos(tmp_path):
    data = write_dji_photo(tmp_path / "a.jpg", cv2.resize(SMALL, (1600, 1200))).read_bytes()
    peaks = []
    for count in (8, 80):
        (tmp_path / str(count)).mkdir()
        for number in range(count):
            (tmp_path / str(count) / f"{number}.jpg").write_bytes(data)
        tracemalloc.start()
        assert sum(item.decode().pose is not None for item in Recording([tmp_path / str(count)])) == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.2 * peaks[0]


def test_wrong_companions_are_refused_at_once(tmp_path):
    write_dji_photo(tmp_path / "a.jpg", SMALL)
    (tmp_path / "empty.tlog").touch()
    elsewhere = Terrain.from_grid(np.zeros((2, 2)), 0, 0, 1, 1)
    for options, cause in (
        ({"telemetry": tmp_path / "no.tlog"}, "no such log"),
        ({"telemetry": tmp_path / "a.jpg"}, "not a flight log"),
        ({"telemetry": tmp_path / "empty.tlog"}, "holds no position"),
        ({"camera": tmp_path / "no.toml"}, "no such camera file"),
        ({"camera": tmp_path / "a.jpg"}, "not a camera file"),
        ({"terrain": elsewhere}, "does not cover the flight, at 47.0000, 8.0000"),
    ):
        with pytest.raises(InputError, match=cause):
            Recording([tmp_path], **options)


def tagged_line(folder, wrong, height_m=60):
    """Five nadir photos 12 m apart. `wrong` maps a photo's number to tags that differ from the truth."""
    shots = [Shot(0, 12 * number, height_m, body=(20, 0, 0)) for number in range(5)]
    for number, shot in enumerate(shots):
        lat, lon = place(shot.east_m, shot.north_m)
        tags = {"lat": lat, "lon": lon, "yaw_deg": 20, "height_above_takeoff_m": 60, "focal_35mm": FOCAL_35MM}
        write_dji_photo(folder / f"{number}.jpg", shot.image(), **tags | wrong.get(number, {}))
    with ThreadPoolExecutor(3) as pool:
        frames = list(pool.map(lambda pending: pending.decode(), Recording([folder])))
    return np.array([errors(*pair) for pair in zip(frames, shots, strict=True)]), [
        bool(f.notes) for f in frames
    ]


@pytest.mark.parametrize("liars", [[], [0], [2], [4], [0, 1, 2, 3, 4]])
def test_a_wrong_yaw_is_corrected_and_right_ones_are_left(tmp_path, liars):
    found, noted = tagged_line(tmp_path, {number: {"yaw_deg": 130} for number in liars})
    assert found[:, 0].max() < 1
    assert noted == [number in liars for number in range(5)]


def test_a_stray_gps_fix_turns_nobody_and_widens_its_own_radius(tmp_path):
    found, _ = tagged_line(tmp_path, {2: {"lon": place(14, 24)[1]}})
    assert np.delete(found[:, 0], 2).max() < 1
    assert found[2, 0] < found[2, 1]


def test_overlapping_photos_show_that_the_ground_is_far_below_take_off(tmp_path):
    found, _ = tagged_line(tmp_path, {number: {"height_above_takeoff_m": 20} for number in range(5)})
    assert found[:, 0].max() < 1


def logged_photos(folder, clock_error_s=0, mount=(0, -90, 0), own_gps=False, times=range(10, 50, 2)):
    shots = [weaving(time_s, mount) for time_s in times]
    for time_s, shot in zip(times, shots, strict=True):
        exif = {"DateTimeOriginal": f"{START + timedelta(seconds=time_s + clock_error_s):%Y:%m:%d %H:%M:%S}"}
        lat, lon = place(shot.east_m, shot.north_m) if own_gps else (None, None)
        write_photo(
            folder / "DCIM" / f"{time_s}.jpg", SMALL if own_gps else shot.image(), exif=exif, lat=lat, lon=lon
        )
    flights.write_tlog(with_camera_file(folder) / "flight.tlog")
    return shots


def test_a_missed_shot_moves_no_other_photo(tmp_path):
    shots = logged_photos(tmp_path, times=range(10, 30, 2))
    before, _, notes = decoded(tmp_path)
    (tmp_path / "DCIM" / "14.jpg").unlink()
    assert [frame.pose for frame in decoded(tmp_path)[0]] == [
        frame.pose for frame in before if "14" not in frame.name
    ]
    assert max(errors(*pair)[0] for pair in zip(before, shots, strict=True)) < 0.1
    assert "flight.tlog" in notes
    assert "camera.toml" in notes


@pytest.mark.parametrize(
    ("clock_error_s", "mount_yaw", "note"),
    [(7200, 0, "+2 h"), (-3, 0, "+3.0"), (7204, 90, "turned by 90"), (-86400 * 400 + 17, 180, "matched")],
)
def test_a_wrong_clock_and_mount_are_found_from_the_pictures(tmp_path, clock_error_s, mount_yaw, note):
    shots = logged_photos(tmp_path, clock_error_s, (mount_yaw, -90, 0))
    frames, _, notes = decoded(tmp_path)
    assert max(errors(*pair)[0] for pair in zip(frames, shots, strict=True)) < 1.5
    assert abs((frames[0].time - START).total_seconds() - 10) < 0.2
    assert note in notes


def test_photos_with_their_own_gps_find_the_clock_by_it(tmp_path):
    logged_photos(tmp_path, clock_error_s=1234, own_gps=True)
    assert abs((decoded(tmp_path)[0][0].time - START).total_seconds() - 10) < 0.2


def test_a_mount_that_nothing_explains_widens_the_radius(tmp_path):
    shots = logged_photos(tmp_path, mount=(0, -55, 0))
    frames, _, notes = decoded(tmp_path)
    found = np.array([errors(*pair) for pair in zip(frames, shots, strict=True)])
    assert (found[:, 0] < found[:, 1]).mean() >= 0.9
    assert "wider" in notes


@pytest.mark.parametrize("clock_error_s", [86400 * 3, 900, 7200])
def test_the_log_of_another_flight_places_nothing(tmp_path, clock_error_s):
    logged_photos(tmp_path, clock_error_s, times=range(10, 24, 2))
    flights.write_tlog(tmp_path / "flight.tlog", lambda time_s: Shot(0, 4 * time_s, 60))
    frames, _, _ = decoded(tmp_path)
    assert all(frame.pose is None and "could not be matched" in frame.unlocated_reason for frame in frames)


@pytest.mark.parametrize("form", ["beside", "inside", "no angles"])
def test_a_video_is_placed_by_its_subtitles(tmp_path, form):
    shots = [Shot(0, step, 60, body=(10 + step, 0, 0), mount=(0, -65, 0)) for step in range(10)]
    texts = [flights.subtitle(shot, step / 5, form != "no angles") for step, shot in enumerate(shots)]
    subtitles = flights.write_srt(tmp_path / ("other.srt" if form == "inside" else "DJI_0001.SRT"), texts, 5)
    flights.write_video(
        tmp_path / "DJI_0001.mkv",
        map(Shot.image, shots),
        5,
        subtitles=subtitles if form == "inside" else None,
    )
    frames, skipped, _ = decoded(tmp_path)
    found = np.array([errors(*pair) for pair in zip(frames, shots, strict=True)])
    assert [(frame.index, frame.stream_time_s) for frame in frames] == [
        (step, step / 5) for step in range(10)
    ]
    assert not skipped
    assert (found[:, 0] < found[:, 1]).all()
    assert found[:, 1].min() > 80 if form == "no angles" else found[:, 0].max() < 0.3


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Seconds 20 to 35 of the weaving flight, with no time of its own."""
    shots = [weaving(20 + step / 4) for step in range(60)]
    return flights.write_video(tmp_path_factory.mktemp("clip") / "a.mp4", map(Shot.image, shots), 4), shots


@pytest.mark.parametrize(
    ("name", "write_log", "log_name"),
    [
        ("20260501T120020Z.mp4", flights.write_tlog, "a.tlog"),
        ("2026-05-01_14-00-22.mp4", flights.write_csv_log, "a.csv"),
        ("clip.mp4", flights.write_dataflash, "00000007.BIN"),
    ],
)
def test_a_video_is_matched_to_a_log_with_a_right_a_wrong_or_no_clock(
    tmp_path, clip, name, write_log, log_name
):
    (with_camera_file(tmp_path) / name).write_bytes(clip[0].read_bytes())
    write_log(tmp_path / log_name)
    frames, _, _ = decoded(tmp_path)
    assert max(errors(*pair)[0] for pair in zip(frames, clip[1], strict=True)) < 1.5
    assert abs((frames[0].time - START).total_seconds() - 20) < 0.15


def test_given_subtitles_place_their_own_video_and_no_other(tmp_path):
    for name in "ab":
        flights.write_video(tmp_path / f"{name}.mp4", [SMALL], 1)
    subtitles = flights.write_srt(tmp_path / "a.srt", [flights.subtitle(Shot(0, 0, 60), 0)], 1)
    assert [bool(frame.pose) for frame in decoded(tmp_path, telemetry=subtitles)[0]] == [True, False]


def test_a_video_with_no_telemetry_is_searched_unlocated(clip):
    frames, skipped, _ = decoded(clip[0])
    assert (len(frames), skipped, Recording([clip[0]]).estimated_frames) == (60, [], 60)
    assert "no log" in frames[0].unlocated_reason


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
@pytest.mark.parametrize("harm", ["cut", "hole"])
def test_damage_to_a_video_is_named_and_the_rest_is_read(tmp_path, clip, suffix, harm):
    options = {"movflags": "faststart"} if suffix == ".mp4" else {}
    path = flights.write_video(tmp_path / f"a{suffix}", map(Shot.image, clip[1][:40]), 4, options=options)
    whole, data = decoded(path)[0], path.read_bytes()
    middle = len(data) * 2 // 5
    path.write_bytes(data[:middle] if harm == "cut" else data[:middle] + bytes(3000) + data[middle + 3000 :])
    frames, [skipped], _ = decoded(path)
    assert "damaged" in skipped.reason or "cut short" in skipped.reason
    assert 10 <= len(frames) < 40
    assert (frames[-1].index == 39) == (harm == "hole")
    assert max(cv2.absdiff(frame.image, whole[frame.index].image).max() for frame in frames) <= 5


def test_a_playlist_posing_as_a_video_is_not_followed(tmp_path, clip):
    (tmp_path / "other.bin").write_bytes(clip[0].read_bytes())
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.bin\n")
    frames, [skipped], _ = decoded(tmp_path / "a.mp4")
    assert not frames
    assert "not a readable video" in skipped.reason
