import time

import numpy as np
from support.agents import agent_config
from support.cli import skysweep
from support.flyovers import picture
from support.station import running_station
from support.streams import TcpCamera, unused_port

from edge_agent.live.config import StorageSettings
from edge_agent.live.doctor.camera import check_camera
from edge_agent.live.doctor.computer import check_clock, check_disk
from edge_agent.live.doctor.examination import examine
from edge_agent.live.doctor.links import check_links
from skysweep.simulator.autopilot import Autopilot
from skysweep.simulator.udp import UdpAutopilot


def states(lines):
    return {line.split()[1]: line.split()[0] for line in lines if not line.startswith(" ")}


def test_a_working_aircraft_passes(tmp_path, coco_bundle):
    scene = picture(0, 0)[:240, :320].copy()
    with (
        UdpAutopilot(Autopilot(46.5, 8, 1200, "px4")) as autopilot,
        running_station(
            tmp_path / "station", "--mavlink", f"udpout:127.0.0.1:{autopilot.radio_port}"
        ) as station,
        TcpCamera(lambda _: scene.copy()) as camera,
    ):
        config, _ = station.add_aircraft("One")
        text = config.read_text().replace(
            'source = "usb:0"', f'source = "{camera.url}"\nhorizontal_fov_deg = 70'
        )
        tables = f"""
            [autopilot]
            url = "udpout:127.0.0.1:{autopilot.companion_port}"
            [search]
            model = '{coco_bundle}'
        """
        config.write_text(text + tables)
        report = skysweep("doctor", "--config", config, "--wait", 60).stdout
    found = states(report.splitlines())
    assert {found[part] for part in ("camera", "autopilot", "radio", "network", "clock", "model")} == {"ok"}
    assert found["terrain"] == "warn"
    assert "320x240" in report
    assert "PX4, system 1, at 46.5" in report or "PX4, system 1, at 46.4999" in report


def test_each_broken_part_is_named_with_a_remedy(tmp_path):
    (tmp_path / "file").touch()
    config = agent_config(
        tmp_path,
        f"rtsp://127.0.0.1:{unused_port()}/camera",
        autopilot={"url": f"tcp:127.0.0.1:{unused_port()}"},
        search={"model": "absent", "dem": tmp_path / "absent.tif"},
        storage={"folder": tmp_path / "file" / "aboard"},
    )
    failed = {each.part: each for each in examine(config, 0.5) if each.state == "FAIL"}
    assert list(failed) == ["camera", "autopilot", "network", "disk", "terrain", "model"]
    assert all("To mend: " in str(each) for each in failed.values())
    assert "refused" in failed["autopilot"].found


def test_a_radio_with_no_station_behind_it_fails_where_it_is_the_only_link(tmp_path):
    with UdpAutopilot(Autopilot(46.5, 8, 1200)) as autopilot:
        config = agent_config(tmp_path, autopilot={"url": f"udpout:127.0.0.1:{autopilot.companion_port}"})
        config = config.model_copy(update={"station": config.station.model_copy(update={"url": None})})
        radio = check_links(config, 6).verdicts[-1]
    assert (radio.part, radio.state) == ("radio", "FAIL")


def test_a_blank_picture_fails(tmp_path, monkeypatch):
    monkeypatch.setattr("support.streams.numbered", lambda image, _: image)
    with TcpCamera(lambda _: np.zeros((96, 128, 3), np.uint8)) as camera:
        verdict, _ = check_camera(agent_config(tmp_path, camera.url).camera, 60)
    assert (verdict.state, "blank" in verdict.found) == ("FAIL", True)


def test_an_unset_clock_fails_unless_gps_stands_in(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 12.0)
    assert check_clock(None).state == "FAIL"
    assert check_clock(1.8e9).state == "ok"


def test_a_disk_below_its_reserve_fails(tmp_path):
    assert check_disk(tmp_path, StorageSettings(reserve_mb=2**30)).state == "FAIL"


def test_a_failed_check_is_exit_status_1(tmp_path):
    (tmp_path / "file").touch()
    done = skysweep("doctor", status=1, env={"SKYSWEEP_HOME": str(tmp_path / "file")})
    assert states(done.stdout.splitlines())["disk"] == "FAIL"
    assert done.stderr.splitlines()[-1].startswith("skysweep: not ready to fly: disk")
