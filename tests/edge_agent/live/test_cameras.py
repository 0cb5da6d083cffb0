import shutil
import threading
import time

import pytest
from support.agents import aboard, agent_config, alerts, blob_agent, following
from support.flyovers import Person, picture
from support.streams import MediaMtx, TcpCamera, number_of, rtmp_controller, unused_port
from support.waiting import until

from edge_agent.live.cameras import feed as feed_module
from edge_agent.live.cameras.connect import camera_feed
from edge_agent.live.cameras.gstreamer import LAUNCHER
from edge_agent.live.config import CameraSettings

needs_gstreamer = pytest.mark.skipif(not shutil.which(LAUNCHER), reason="GStreamer is not installed")
SCENE = picture(0, 0, [Person(-12, 12)])[:240, :320].copy()


def scene(_):
    return SCENE.copy()


def feed_of(source, **settings):
    return camera_feed(CameraSettings(source=source, **settings), time.monotonic)


def next_shot(shots):
    return next(filter(None, shots))


def test_a_slow_detector_gets_the_newest_frame_and_not_a_backlog():
    with TcpCamera(scene) as camera, feed_of(camera.url) as feed:
        until(lambda: feed.received)
        shots = feed.newest(threading.Event())
        earlier = next_shot(shots)
        for _ in range(3):
            received = feed.received
            until(lambda: feed.received >= received + 10)  # noqa: B023
            shot = next_shot(shots)
            assert number_of(shot.image) >= number_of(earlier.image) + 10
            assert camera.taken_s[number_of(shot.image)] < shot.arrived_s <= time.monotonic()
            earlier = shot


def test_a_stalled_stream_raises_an_alert_and_is_followed_again(tmp_path, monkeypatch):
    monkeypatch.setattr(feed_module, "SILENT_S", 1)
    with (
        TcpCamera(scene) as camera,
        blob_agent(agent_config(tmp_path, camera.url)) as agent,
        following(agent),
    ):
        until(lambda: aboard(agent, "sighting") and aboard(agent, "keyframe"))
        camera.stalled = True
        until(lambda: any("stalled" in alert for alert in alerts(agent, "Camera: no picture")))
        searched, found = len(agent.backend.shapes), len(aboard(agent, "sighting"))
        time.sleep(0.3)
        assert len(agent.backend.shapes) == searched
        camera.stalled = False
        until(lambda: len(aboard(agent, "sighting")) > found and not alerts(agent, "Camera"))
        assert {each.unlocated_reason for each in aboard(agent, "sighting")} == {"the agent has no autopilot"}


@pytest.mark.skipif(not MediaMtx.program, reason="mediamtx is not installed")
def test_rtsp_is_followed_across_a_restart_of_the_server(tmp_path):
    with MediaMtx(tmp_path) as server, server.publisher(scene) as camera, feed_of(server.url) as feed:
        until(lambda: feed.received)
        server.kill()
        until(lambda: feed.failure)
        sent_before = len(camera.taken_s)
        server.start()
        until(lambda: not feed.failure)
        assert number_of(next_shot(feed.newest(threading.Event())).image) >= sent_before


def test_a_controller_can_send_rtmp_straight_to_the_agent_and_call_again():
    url = f"rtmp://127.0.0.1:{unused_port()}/live/key"
    with feed_of(url, listen=True) as feed:
        for _ in range(2):
            received = feed.received
            with rtmp_controller(url):
                until(lambda: feed.received > received + 3)  # noqa: B023
            until(lambda: feed.failure)
        assert next_shot(feed.newest(threading.Event())).image.shape == SCENE.shape


def test_a_password_is_never_shown():
    settings = CameraSettings(source=f"rtsp://admin:hunter2@127.0.0.1:{unused_port()}/main?key=hunter2")
    with camera_feed(settings, time.monotonic) as feed:
        until(lambda: feed.failure)
        assert feed.failure == "Connection refused"
    assert "hunter2" not in settings.parsed_source.name + repr(settings)


@needs_gstreamer
def test_a_gstreamer_pipeline_gives_frames_in_the_right_colours():
    pipeline = "videotestsrc is-live=true pattern=red ! video/x-raw,width=322,height=242,framerate=10/1"
    with feed_of(f"gstreamer:{pipeline}") as feed:
        until(lambda: feed.received > 1)
        image = next_shot(feed.newest(threading.Event())).image
    assert image.shape == (242, 322, 3)
    assert image[100, 100].tolist() == pytest.approx([0, 0, 255], abs=4)


@needs_gstreamer
def test_csi_without_a_jetson_names_what_is_missing():
    with feed_of("csi:0") as feed:
        until(lambda: feed.failure)
        assert "nvarguscamerasrc" in feed.failure


def test_a_usb_camera_that_is_absent_is_waited_for():
    with feed_of("usb:63") as feed:
        until(lambda: feed.failure)
        assert "unplugged" in feed.failure
