"""Faults that users of similar software have met: the guard against each, and those that span parts."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import datetime, timedelta, timezone
from pathlib import Path

import cv2
import numpy as np
import pytest
from lxml import etree
from playwright.sync_api import expect
from support.detectors import red_blob_detector
from support.photos import write_dji_photo
from support.sightings import footprint_of, keyframe, sighting
from support.station import chromium, signed_in_page
from support.waiting import until

from edge_agent.scan import searching
from edge_agent.scan.progress import ScanProgress
from edge_agent.scan.run import scan
from edge_agent.scan.settings import ScanSettings
from gcs_server.station import Station
from gcs_server.web.server import StationServer
from sweep_core.formats.exports.cot import cot_event
from sweep_core.formats.exports.hit import ExportedHit
from sweep_core.records.delivery import Delivery
from sweep_core.records.sighting import Position

GUARDS = {
    "1. Heights in two datums": "ellipsoid_and_sea_level_altitudes_give_one_pin",
    "2. Gimbal yaw in the wrong frame": "heading_90_with_a_body_yaw_of_45_is_135_from_north",
    "3. South or west lost": "signs_and_a_foreign_name_survive_from_exif_to_geojson_and_cot",
    "4. Absurd coordinates": "a_horizon_ray_gives_a_reason_and_no_pin",
    "5. Resize or zoom shifts the pin": "resized_cropped_and_zoomed_views_of_a_target_agree",
    "6. Wrong poses after a missed shot": "a_missed_shot_moves_no_other_photo",
    "7. Subtitle dialects, and 0,0": "subtitles_before_gps_lock_are_never_put_at_0_0",
    "8. EXIF rotation": "all_eight_orientations_give_the_same_ground_point",
    "9. Non-ASCII paths": "signs_and_a_foreign_name_survive_from_exif_to_geojson_and_cot",
    "10. One bad image ends a batch": "bad_photos_are_listed_and_a_photo_with_no_position_is_unlocated",
    "11. Many images exhaust memory": "memory_does_not_grow_with_the_number_of_photos",
    "12. Tiling doubles or fuses boxes": "a_person_sliding_over_seams_is_one_whole_box",
    "13. Red and blue swapped": "red_is_the_same_from_every_kind_of_file",
    "14. A stream's delay grows": "a_slow_detector_gets_the_newest_frame_and_not_a_backlog",
    "15. A lost stream stays frozen": "a_stalled_stream_raises_an_alert_and_is_followed_again",
    "16. Another TensorRT's engine": "an_engine_is_built_again_only_when_something_has_changed",
    "17. FP16 loses boxes": "on_a_real_gpu_half_and_full_precision_find_the_same_people",
    "18. A partial mission": "a_long_mission_crosses_a_link_that_loses_and_repeats",
    "19. A gimbal taken for the autopilot": "a_gimbal_a_companion_and_another_aircraft_are_not_taken",
    "20. Frozen telemetry": "positions_that_halt_behind_a_live_heartbeat_are_stale",
    "21. A blank map offline": "with_no_internet_and_no_map_file_pins_and_track_are_drawn",
    "22. Decimal commas": "files_are_the_same_under_a_german_locale",
    "23. A wrong clock at boot": "a_clock_that_starts_in_1970_and_jumps_upsets_nothing",
    "24. A full disk": "with_no_room_at_all_sightings_are_still_offered_and_receipts_still_count",
    "25. TAK markers expire": "an_old_hit_expires_in_the_future_under_a_stable_uid",
}
WRITE_EVERY_FORMAT = """
import locale, sys
locale.setlocale(locale.LC_ALL, "")
from datetime import datetime, timezone
from sweep_core.formats.exports.cot import cot_event
from sweep_core.formats.exports.files import FORMATS
from sweep_core.formats.exports.hit import Export, ExportedHit
from sweep_core.formats.missions.files import mission_bytes, read_mission
from sweep_core.records.sighting import Position
from pathlib import Path
seen = datetime(2026, 3, 1, tzinfo=timezone.utc)
place = Position(lat=46.5, lon=8.25, alt_amsl_m=1234.5, radius_m=6.5)
hit = ExportedHit("0" * 16, "Amber 1", place, 0.8, "Person", "#D91F2C", seen, "Red", ())
mission = read_mission(Path(sys.argv[1])).mission
print(locale.localeconv()["decimal_point"], cot_event(hit, place, seen))
print([form.write(Export("Test", [hit])) for form in FORMATS.values()])
print([mission_bytes(mission, suffix) for suffix in (".plan", ".waypoints", ".kml")])
"""


def test_no_guard_has_been_removed():
    tests = "".join(path.read_text("utf-8") for path in Path(__file__).parent.rglob("test_*.py"))
    assert [fault for fault, name in GUARDS.items() if f"def test_{name}" not in tests] == []


@pytest.mark.parametrize(("lat", "lon"), [(47, 8), (-33.5, 151.25), (40.75, -74), (-13.25, -72.5)])
def test_signs_and_a_foreign_name_survive_from_exif_to_geojson_and_cot(tmp_path, monkeypatch, lat, lon):
    monkeypatch.setattr(searching, "Detector", lambda *_: red_blob_detector())
    image = np.full((480, 640, 3), (60, 120, 90), np.uint8)
    image[220:260, 310:330] = (0, 0, 255)
    write_dji_photo(tmp_path / "Höhe 2" / "수색.jpg", image, lat=lat, lon=lon, height_above_takeoff_m=20)
    scan(ScanSettings([tmp_path], out := tmp_path / "Ergebnis für 수색"), ScanProgress())
    (hit,) = json.loads((out / "hits.geojson").read_bytes())["features"]
    assert hit["properties"]["file_name"] == "Höhe 2/수색.jpg"
    assert hit["geometry"]["coordinates"] == pytest.approx([lon, lat], abs=2e-6)
    place = Position(**dict(zip(("lon", "lat"), hit["geometry"]["coordinates"], strict=True)), radius_m=5)
    now = datetime.now(timezone.utc)
    event = cot_event(ExportedHit(hit["id"], "A", place, 0.8, "Person", "#D91F2C", now, "", ()), place, now)
    point = etree.fromstring(event).find("point")
    assert (float(point.get("lat")), float(point.get("lon"))) == pytest.approx((lat, lon), abs=2e-6)


def test_files_are_the_same_under_a_german_locale(tmp_path):
    if not (shutil.which("localedef") and Path("/usr/share/i18n/locales/de_DE").exists()):
        pytest.skip("the locales package is not installed")
    subprocess.run(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"], check=True)
    rows = ("0 1 0 16 0 0 0 0 46.4 8.2 900.5 1", "1 0 3 16 0 0 0 0 46.5 8.25 50.5 1")
    (mission := tmp_path / "a.waypoints").write_text("\n".join(["QGC WPL 110", *rows]))
    plain, german = (
        subprocess.check_output(
            [sys.executable, "-c", WRITE_EVERY_FORMAT, mission],
            env=os.environ | {"LOCPATH": str(tmp_path), "LC_ALL": name},
        )
        for name in ("C", "de_DE")
    )
    assert (plain[:1], german[:1]) == (b".", b",")
    assert german[1:] == plain[1:]
    assert re.search(rb"46\.5.*8\.25", german)


def test_with_no_internet_and_no_map_file_pins_and_track_are_drawn(tmp_path):
    """The browser can resolve no outside name, and any request for one fails the test."""
    now = datetime.now(timezone.utc)
    flown = [footprint_of(keyframe(10 * step, time=now + timedelta(seconds=step))) for step in range(5)]
    with Station(tmp_path) as station, StationServer(station) as server, chromium() as browser:
        aircraft, code = station.fleet.add("Hawk", None), station.accounts.invite("A", "admin").code
        station.ingest(aircraft.aircraft_id, Delivery(sightings=[sighting(20, 15)], footprints=flown))
        with signed_in_page(browser, server.url, code) as page:
            expect(canvas := page.locator("canvas.maplibregl-canvas")).to_be_visible(timeout=90_000)
            # The legend and the list have the same colours.
            canvas.evaluate(
                "map => [document.body.style.visibility, map.style.visibility] = ['hidden', 'visible']"
            )

            def shows_pin_and_track():
                shown = cv2.imdecode(np.frombuffer(canvas.screenshot(), np.uint8), cv2.IMREAD_COLOR_RGB)
                colours = (0xE8, 0x70, 0x0A), (0x3F, 0xD0, 0xFA)
                return all((np.abs(shown - np.array(rgb)).max(axis=2) < 30).sum() > 20 for rgb in colours)

            until(shows_pin_and_track)
