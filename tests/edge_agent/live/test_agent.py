import json
import math
import os
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from datetime import timedelta

import cv2
import numpy as np
import pytest
import shapely
from support import flights, flyovers
from support.agents import aboard, agent_config, alerts, blob_agent, following
from support.cli import SKYSWEEP, skysweep
from support.flights import write_video
from support.flyovers import START, Person, error_m, picture
from support.photos import write_dji_photo, write_photo
from support.station import running_station
from support.streams import unused_port
from support.waiting import until

from edge_agent.live.cameras.feed import CameraFeed
from edge_agent.live.cameras.shot import Shot
from edge_agent.live.following import follow_camera, follow_feed
from edge_agent.live.health import temperature_c
from sweep_core.link.codec import Identity, mavlink
from sweep_core.link.transport import MavlinkLink

SPEED_M_S = 12
DELAY_S = 0.2


class Flight:
    """An aircraft that flies north on a stepped clock, and tells the agent so over a real socket."""

    sends_positions = sends_time = True

    def __init__(self, link):
        self.link, self.now_s, self.ticks = link, 0.0, 0

    def tick(self, people=()):
        self.ticks += 1
        self.now_s, stamp = self.ticks / 10, 100 * self.ticks
        pose = flyovers.pose(0, SPEED_M_S * self.now_s)
        place = round(pose.lat * 1e7), round(pose.lon * 1e7), 900_000, flyovers.HEIGHT_M * 1000
        self.link.send(mavlink.MAVLink_heartbeat_message(2, 3, 0, 0, 4, 3))
        if self.sends_time:
            self.link.send(
                mavlink.MAVLink_system_time_message(round(START.timestamp() * 1e6) + stamp * 1000, stamp)
            )
        if self.sends_positions:
            self.link.send(mavlink.MAVLink_global_position_int_message(stamp, *place, 0, 0, 0, 0))
        self.link.send(mavlink.MAVLink_attitude_message(stamp, 0, 0, 0, 0, 0, 0))
        until(lambda: self.agent.telemetry.received["ATTITUDE"] >= self.ticks)
        return Shot(
            lambda north_m=SPEED_M_S * (self.now_s - DELAY_S): picture(0, north_m, people), self.now_s
        )

    def fly(self, seconds, people=()):
        for _ in range(round(10 * seconds)):
            self.agent.step(self.tick(people))
        self.agent.finish()


@contextmanager
def flying(folder, source="simulator", **tables):
    with MavlinkLink("udpin:127.0.0.1:0", Identity(1, 1)) as link:
        flight, heard = Flight(link), threading.Event()
        link.subscribe(lambda _: heard.set())
        autopilot = {"url": f"udpout:127.0.0.1:{link.port}", "link_delay_s": 0, "radio": False}
        config = agent_config(folder, source, {"mount": {"delay_s": DELAY_S}}, autopilot=autopilot, **tables)
        with blob_agent(config, clock=lambda: flight.now_s) as flight.agent:
            until(heard.is_set)
            for _ in range(3):
                flight.tick()
            yield flight


def assert_keyframes_cover(agent, from_north_m, to_north_m):
    keyframes = aboard(agent, "keyframe")
    assert all(
        cv2.imdecode(np.frombuffer(each.jpeg, np.uint8), 1).shape == (480, 640, 3) for each in keyframes
    )
    south, north = flyovers.pose(-30, from_north_m), flyovers.pose(30, to_north_m)
    covered = shapely.union_all([shapely.Polygon(each.corners) for each in keyframes])
    assert covered.contains(shapely.box(south.lon, south.lat, north.lon, north.lat))
    return keyframes


def test_a_flight_leaves_placed_sightings_footprints_keyframes_and_health(tmp_path):
    person = Person(-11, 40)
    with flying(tmp_path) as flight:
        flight.fly(7, [person])
        (sighting,) = aboard(flight.agent, "sighting")
        # With the camera's delay ignored, it would be 2.4 m out.
        assert error_m(sighting.position, person) < 0.4
        assert sighting.time_trusted
        assert timedelta(0) < sighting.time - START < timedelta(seconds=3)
        assert len(aboard(flight.agent, "footprint")) > len(assert_keyframes_cover(flight.agent, -15, 80))
        status = flight.agent.status()
    assert (status.sightings_aboard, status.backend) == (1, "red-blobs")
    assert status.frames_per_s == pytest.approx(10, abs=0.5)
    assert status.disk_free_bytes > 0
    assert status.pose.height_above_takeoff_m == flyovers.HEIGHT_M


def test_a_colour_that_was_asked_for_is_one_clue_whose_pose_remembers_its_mount(tmp_path):
    def with_jacket(shot, north_m):
        image = shot.image.copy()
        row = round(240 - (40 - north_m) * flyovers.PX_PER_M)
        return Shot(lambda: cv2.circle(image, (320, row), 3, (220, 90, 10), -1), shot.arrived_s)

    with flying(tmp_path, search={"colours": ["blue"]}) as flight:
        for _ in range(50):
            flight.agent.step(with_jacket(flight.tick(), SPEED_M_S * (flight.now_s - DELAY_S)))
        (clue,) = aboard(flight.agent, "sighting")
    assert (clue.kind, clue.model) == ("clue", "colour blue")
    assert error_m(clue.position, Person(0, 40)) < 0.5
    assert clue.looks[0].ray.pose.mounting.pitch_deg == -90


def test_with_positions_halted_a_sighting_is_kept_and_flagged_stale_and_no_ground_is_claimed(tmp_path):
    with flying(tmp_path) as flight:
        flight.sends_positions = False
        for _ in range(20):
            flight.tick()
        flight.fly(1, [Person(0, 30)])
        (sighting,) = aboard(flight.agent, "sighting")
        assert sighting.position is None
        assert "stale" in sighting.unlocated_reason
        assert aboard(flight.agent, "footprint") == []
        assert alerts(flight.agent, "Autopilot: its positions are stale")


def test_a_clock_that_starts_in_1970_and_jumps_upsets_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(Flight, "sends_time", False)
    people = [Person(0, 5), Person(10, 55)]
    with flying(tmp_path) as flight:
        with monkeypatch.context() as unset:
            unset.setattr(time, "time", lambda: 12.0)
            for _ in range(5):
                flight.agent.step(flight.tick(people))
            assert alerts(flight.agent, "Clock")
        flight.sends_time = True
        flight.fly(4, people)
        early, late = aboard(flight.agent, "sighting")
        assert not alerts(flight.agent, "Clock")
    assert (early.time.year, early.time_trusted) == (1970, False)
    assert (late.time.year, late.time_trusted) == (START.year, True)
    assert early.revision > 1
    assert error_m(early.position, people[0]) < 0.4


def test_with_no_room_keyframes_give_way_and_sightings_stay(tmp_path):
    storage = {"folder": tmp_path / "aboard", "reserve_mb": 2**30}
    with flying(tmp_path, storage=storage) as flight:
        flight.fly(1, [Person(0, 5)])
        assert aboard(flight.agent, "keyframe") == []
        assert alerts(flight.agent, "The disk is nearly full")
    with flying(tmp_path) as restarted:
        assert len(aboard(restarted.agent, "sighting")) == len(aboard(restarted.agent, "thumbnail")) == 1


@contextmanager
def fed(agent, shots):
    """Follows a live camera that gives these shots once."""
    stop, shots = threading.Event(), iter(shots)
    with CameraFeed(lambda: (shot for shot in shots)) as feed:
        thread = threading.Thread(target=follow_feed, args=(agent, feed, stop), daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()


def test_keyframes_cover_the_ground_while_the_detector_is_stuck(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_agent.live.following.KEYFRAME_CHECK_S", 0)
    released, recorded = threading.Event(), threading.Semaphore(0)
    with flying(tmp_path) as flight:
        agent, run, record = flight.agent, flight.agent.backend.run, flight.agent.record
        agent.backend.run = lambda tiles: released.wait() and run(tiles)
        agent.record = lambda frame: (record(frame), recorded.release())

        def shots():
            for _ in range(12):
                yield [flight.tick() for _ in range(5)][-1]
                recorded.acquire()
            released.set()

        with fed(agent, shots()):
            until(lambda: agent.status().frames_dropped >= 10)
        assert_keyframes_cover(agent, -10, 70)


def test_a_search_that_hangs_is_an_alert_until_it_ends(tmp_path):
    now_s, during = [0.0], []
    with blob_agent(agent_config(tmp_path), clock=lambda: now_s[0]) as agent:
        run = agent.backend.run

        def slow(tiles):
            now_s[0] += 20
            during.extend(alerts(agent, "Search"))
            return run(tiles)

        agent.backend.run = slow
        agent.step(Shot(picture(0, 0), 0))
        assert (during, alerts(agent, "Search")) == (["Search: stuck on one frame for 20 s"], [])


def test_health_is_still_reported_when_the_disk_has_gone(tmp_path, monkeypatch):
    with blob_agent(agent_config(tmp_path)) as agent:
        monkeypatch.setattr("shutil.disk_usage", lambda _: (tmp_path / "unmounted").stat())
        assert agent.status().disk_free_bytes == 0


@pytest.mark.parametrize("subtitled", [False, True])
def test_a_video_is_seen_through_the_configs_camera_to_its_last_frame(tmp_path, subtitled):
    def black_hot(index):
        return cv2.circle(np.full((96, 128, 3), 200, np.uint8), (20 + 9 * index, 48), 4, (0, 0, 0), -1)

    video, searched = write_video(tmp_path / "Flight.MP4", map(black_hot, range(3)), 20), []
    if subtitled:
        flights.write_srt(tmp_path / "FLIGHT.srt", [flights.subtitle(flights.Shot(0, 0, 20), 0)] * 3, 20)
    with blob_agent(agent_config(tmp_path, video, {"spectrum": "thermal", "black_hot": True})) as agent:
        agent.search = searched.append
        follow_camera(agent, threading.Event())
    assert [frame.is_last for frame in searched] == [False, False, True]
    for frame in searched:
        assert (frame.spectrum, frame.pose is not None) == ("thermal", subtitled)
        assert (int(frame.image[0, 0, 0]), frame.camera.fx) == pytest.approx((55, 64), abs=4)


def test_a_failure_of_the_detector_is_an_alert_claims_no_ground_and_is_tried_again_at_once(tmp_path):
    with flying(tmp_path) as flight:
        agent, run = flight.agent, flight.agent.backend.run

        def shots():
            agent.backend.run = lambda _: math.sqrt(-1)
            yield flight.tick([Person(0, 5)])
            until(lambda: alerts(agent, "Search: failed"))
            agent.backend.run = run
            yield flight.tick([Person(0, 5)])

        with fed(agent, shots()):
            until(lambda: aboard(agent, "sighting"))
        assert len(aboard(agent, "footprint")) == 1


def test_black_hot_thermal_is_turned_white_hot_and_a_colour_model_is_an_alert(tmp_path):
    with blob_agent(agent_config(tmp_path, camera={"spectrum": "thermal", "black_hot": True})) as agent:
        frame = agent.frame_of(Shot(np.full((48, 64, 3), 55, np.uint8), 0), 0)
        assert (frame.spectrum, frame.image.min()) == ("thermal", 200)
        assert alerts(agent, "Model: it was not trained for thermal")


def test_a_watched_folder_searches_each_photo_once_and_names_a_bad_one(tmp_path):
    folder, scene = tmp_path / "Höhe 2", picture(0, 0, [Person(3, 3)])
    write_dji_photo(folder / "100MEDIA" / "before.JPG", scene, height_above_takeoff_m=32)
    later = write_dji_photo(tmp_path / "later.jpg", scene, lat=47.01, height_above_takeoff_m=32).read_bytes()
    config = agent_config(tmp_path, folder)
    with blob_agent(config) as agent, following(agent):
        (folder / "later.jpg").write_bytes(later[: len(later) // 2])
        until(lambda: alerts(agent, "Photo: later.jpg was not searched"))
        (folder / "later.jpg").write_bytes(later)
        until(lambda: len(aboard(agent, "keyframe")) == 2)
        assert sorted(round(each.position.lat, 2) for each in aboard(agent, "sighting")) == [47, 47.01]
    with blob_agent(config) as agent, following(agent):
        write_dji_photo(folder / "last.jpg", scene, lat=47.02, height_above_takeoff_m=32)
        until(lambda: len(aboard(agent, "keyframe")) == 3)
        assert len(agent.backend.shapes) == 1


def test_a_photo_that_the_detector_failed_on_is_searched_once_it_recovers(tmp_path, monkeypatch):
    monkeypatch.setattr("edge_agent.live.following.PHOTO_RETRY_S", 0.2)
    write_dji_photo(tmp_path / "photos" / "a.jpg", picture(0, 0, [Person(3, 3)]), height_above_takeoff_m=32)
    with blob_agent(agent_config(tmp_path, tmp_path / "photos")) as agent:
        run, agent.backend.run = agent.backend.run, lambda _: math.sqrt(-1)
        with following(agent):
            until(lambda: alerts(agent, "Photo: a.jpg was not searched"))
            agent.backend.run = run
            until(lambda: aboard(agent, "sighting"))


def test_a_photo_with_no_tags_is_placed_by_the_autopilot_at_the_time_it_was_saved(tmp_path, monkeypatch):
    folder, person = tmp_path / "photos", Person(4, 9)
    folder.mkdir()
    with flying(tmp_path, folder) as flight:
        monkeypatch.setattr(time, "time", lambda: 1e9 + flight.now_s)
        write_photo(folder / "before.jpg", picture(0, 0))
        with following(flight.agent):
            while not aboard(flight.agent, "keyframe"):
                flight.tick()
            north_m = SPEED_M_S * (flight.now_s - DELAY_S)
            draft = write_photo(tmp_path / "new.jpg", picture(0, north_m, [Person(4, north_m + 9)]))
            os.utime(draft, (time.time(), time.time()))
            draft.rename(folder / "new.jpg")
            while not aboard(flight.agent, "sighting"):
                flight.tick()
        (sighting,) = aboard(flight.agent, "sighting")
    assert error_m(sighting.position, Person(person.east_m, north_m + person.north_m)) < 0.4


def test_the_hottest_readable_chip_gives_the_temperature(tmp_path):
    for number, (kind, reading) in enumerate(
        [("cpu", "51250"), ("gpu", "63500\n"), ("PMIC-Die", "100000"), ("cv", "")]
    ):
        zone = tmp_path / f"thermal_zone{number}"
        zone.mkdir()
        (zone / "type").write_text(kind)
        (zone / "temp").write_text(reading)
    assert temperature_c(tmp_path) == 63.5
    assert temperature_c(tmp_path / "elsewhere") is None


def test_the_command_plays_a_video_to_a_station_and_stops_cleanly_on_a_signal(tmp_path, coco_bundle):
    write_video(tmp_path / "flight.mp4", (picture(0, index)[:160, :160].copy() for index in range(20)), 20)
    with running_station(tmp_path / "station") as station:
        config, _ = station.add_aircraft("One")
        text = config.read_text() + f"[search]\nmodel = '{coco_bundle}'\n[storage]\nfolder = 'aboard'\n"
        config.write_text(text.replace('source = "usb:0"', 'source = "flight.mp4"'))
        assert "Still in" not in skysweep("edge", "--config", config).stderr
        assert station.call("GET", f"/incidents/{station.incident_id()}/frames")

        config.write_text(text.replace('source = "usb:0"', 'source = "usb:63"'))
        watched = ["--monitor-port", str(port := unused_port()), "--log-format", "json"]
        with subprocess.Popen(
            [*SKYSWEEP, "edge", "--config", config, *watched], stderr=subprocess.PIPE, text=True
        ) as agent:
            try:
                until(lambda: "Camera: no picture" in str(station.call("GET", "/aircraft")))
                health = station.new_client().get(f"http://127.0.0.1:{port}/health").json()
                assert (health["status"], health["searching"]) == ("degraded", False)
                agent.send_signal(signal.SIGTERM)
                assert agent.wait(90) == 0
                logged = [json.loads(line) for line in agent.stderr if line.startswith("{")]
                assert any("unplugged" in entry["message"] for entry in logged)
            finally:
                agent.kill()
