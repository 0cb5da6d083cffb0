"""Clues, resuming, and a second scan that knows more, with a detector that finds only pure red."""

import json

import cv2
import numpy as np
import pytest
from rasterio.transform import Affine
from support import flights
from support.detectors import red_blob_detector
from support.flyovers import FOV_DEG, HEIGHT_M, Person, picture
from support.photos import write_dji_photo, write_photo

from edge_agent.pipeline.clues import Clues
from edge_agent.scan import journal, searching
from edge_agent.scan.progress import ScanProgress
from edge_agent.scan.run import scan
from edge_agent.scan.settings import ScanSettings
from gcs_server.station import Station
from gcs_server.web.server import StationServer
from sweep_core.errors import SkysweepError


@pytest.fixture
def image(monkeypatch):
    """A person in the middle, and something blue beside them."""
    monkeypatch.setattr(searching, "Detector", lambda *_: red_blob_detector())
    image = np.full((480, 640, 3), (60, 120, 90), np.uint8)
    image[220:260, 310:330], image[100:115, 100:115] = (0, 0, 255), (200, 90, 20)
    return image


def test_a_second_scan_with_terrain_moves_the_stations_hit(tmp_path, image):
    photo = write_dji_photo(
        tmp_path / "a.png", image, pitch_deg=-45, height_above_takeoff_m=20, alt_amsl_m=420
    )
    heights, grid = np.full((9, 9), 405, np.float32), Affine(3e-4, 0, 7.999, 0, -3e-4, 47.001)
    dem = flights.write_terrain(tmp_path / "dem.tif", heights, grid)
    with Station(tmp_path / "station") as station:
        incident_id, seen = station.incidents.open("Test"), []
        with StationServer(station) as server:
            for terrain in (None, dem):
                scan(ScanSettings([photo], tmp_path / "out", dem=terrain, station=server.url), ScanProgress())
                seen += station.hits.ranked(incident_id)
    first, second = seen
    assert first.id == second.id
    assert (flights.miss_m(first, 0, 20), flights.miss_m(second, 0, 15)) == pytest.approx((0, 0), abs=0.2)


@pytest.mark.parametrize("medium", ["photo", "video"])
def test_clues_come_after_people_and_are_not_detections(tmp_path, image, medium):
    if medium == "photo":
        path = write_dji_photo(tmp_path / "a.png", image, height_above_takeoff_m=20)
    else:
        flights.write_srt(tmp_path / "a.srt", [flights.subtitle(flights.Shot(0, 0, 20), 0)] * 5, 1)
        path = flights.write_video(tmp_path / "a.mp4", [image] * 5, 1)
    out = tmp_path / "out"
    scan(ScanSettings([path], out, clues=Clues(colours=("red", "blue"))), ScanProgress())
    hits = [hit["properties"] for hit in json.loads((out / "hits.geojson").read_text())["features"]]
    assert [hit["kind"] for hit in hits] == ["person", "clue"]
    assert hits[1]["model"] == "colour blue"
    assert "Hit 2, colour blue" in (out / "report.html").read_text("utf-8")
    assert all(row["bbox"][0] > 300 for row in json.loads((out / "detections.json").read_text()))


class Interrupter(ScanProgress):
    def __init__(self, after=None):
        super().__init__()
        self.count, self.after = 0, after

    def advance(self, sightings):
        self.count += 1
        if self.count == self.after:
            raise KeyboardInterrupt


def test_an_interrupted_video_goes_on_just_before_where_it_stopped(tmp_path, image, monkeypatch):
    monkeypatch.setattr(journal, "REWIND_S", 2)
    people = [Person(-8, 20), Person(5, 150), Person(9, 290)]
    shots = [flights.Shot(0, 10 * second, HEIGHT_M) for second in range(30)]
    (tmp_path / "camera.toml").write_text(f"horizontal_fov_deg = {FOV_DEG}")
    flights.write_srt(tmp_path / "b.srt", [flights.subtitle(shot, 0) for shot in shots], 1)
    flights.write_video(tmp_path / "b.mp4", (picture(0, shot.north_m, people) for shot in shots), 1)
    flights.write_video(tmp_path / "a.mp4", [picture(0, 0)] * 3, 1)
    settings = ScanSettings([tmp_path], tmp_path / "out")
    assert not scan(settings, Interrupter(after=3 + 16)).complete
    summary = scan(settings, progress := Interrupter())
    assert (progress.count, summary.frames, summary.hits) == (30 - 13, 33, 3)
    assert any("a.mp4" in note and "no subtitles" in note for note in summary.notes)


def test_a_video_in_a_palette_that_cannot_be_read_is_listed_once(tmp_path, image):
    rainbow = cv2.applyColorMap(picture(0, 0), cv2.COLORMAP_JET)
    flights.write_video(tmp_path / "DJI_0001_T.MP4", [rainbow] * 5, 1)
    [skipped] = scan(ScanSettings([tmp_path], tmp_path / "out"), ScanProgress()).skipped
    assert "white-hot" in skipped.reason


def test_a_blank_stretch_of_video_is_noted(tmp_path, image):
    flights.write_video(tmp_path / "a.mp4", [image, 0 * image, 0 * image], 1)
    notes = scan(ScanSettings([tmp_path], tmp_path / "out"), ScanProgress()).notes
    assert "a.mp4 (2 frames): the picture is blank" in notes


def test_a_full_disk_ends_a_scan_in_one_line_and_it_goes_on_later(tmp_path, image, monkeypatch):
    for number in range(8):
        write_photo(tmp_path / f"{number}.png", np.roll(image, number, axis=0))
    settings = ScanSettings([tmp_path], tmp_path / "out")
    with monkeypatch.context() as full, pytest.raises(SkysweepError, match="disk is full"):
        full.setattr(journal, "_SCHEMA", journal._SCHEMA + "PRAGMA max_page_count = 1;")
        scan(settings, ScanProgress())
    summary = scan(settings, ScanProgress())
    assert (summary.hits, summary.notes[0].partition(":")[0]) == (8, "0.png and 7 more")


def test_a_log_that_is_put_beside_the_photos_later_places_the_stations_hit(tmp_path, image):
    write_photo(tmp_path / "card" / "20260501T120001Z.png", image)
    (tmp_path / "card" / "camera.toml").write_text("horizontal_fov_deg = 30")
    with Station(tmp_path / "station") as station:
        incident_id, seen = station.incidents.open("Test"), []
        with StationServer(station) as server:
            for _ in range(2):
                scan(ScanSettings([tmp_path / "card"], tmp_path / "out", station=server.url), ScanProgress())
                seen += station.hits.ranked(incident_id)
                flights.write_tlog(tmp_path / "card" / "a.tlog", lambda _: flights.Shot(0, 0, 30), seconds=2)
    assert seen[0].lat is None
    assert flights.miss_m(seen[1], 0, 0) < 0.2
