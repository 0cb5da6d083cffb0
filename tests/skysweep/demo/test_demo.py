import json
import math
import os
import subprocess
import sys
import time
from dataclasses import replace

import cv2
import httpx
import numpy as np
import pytest
from support.cli import SKYSWEEP, refusal
from support.detectors import RED, red_blob_detector

from gcs_server.ingest.intake import Intake
from skysweep.demo import exercise
from skysweep.simulator.site import ORIGIN_LAT, ORIGIN_LON, generate_site
from sweep_core.geo.geodesy import distance_m

SETTINGS = exercise.Settings(
    seed=4,
    port=0,
    open_browser=False,
    speed=math.inf,
    by_network=True,
    by_radio=False,
    model=None,
    report=None,
)


@pytest.fixture(scope="module")
def marked_site():
    """Small, and with the figures the only strong red, for a detector that costs nothing."""
    site = generate_site(4, figures=5, decoys=0, fog=False, area_size_m=(44, 28))
    np.maximum(site.picture, 70, out=site.picture)
    for figure in site.figures:
        centre = site.pixels_on(site.picture, figure.east_m, figure.north_m).round().astype(int).tolist()
        cv2.ellipse(site.picture, centre, (20, 9), 0, 0, 360, RED, -1)
    return site


@pytest.fixture
def fly(marked_site, tmp_path, monkeypatch):
    monkeypatch.setattr(exercise, "generate_site", lambda seed: marked_site)
    monkeypatch.setattr("edge_agent.updates.keeper.Detector", lambda *_: red_blob_detector(person_px=40))

    def report(**changes):
        exercise.run_exercise(replace(SETTINGS, report=tmp_path / "report.json", **changes))
        return json.loads((tmp_path / "report.json").read_bytes())

    return report


def assert_each_figure_is_one_hit(report):
    figures = np.array([(figure["lat"], figure["lon"]) for figure in report["placed"]])
    hits = np.array([(hit["lat"], hit["lon"], hit["radius_m"]) for hit in report["hits"]])
    assert len(hits) == len(figures) == 5
    errors_m = distance_m(*figures.T[:, :, None], *hits.T[:2, None])
    assert errors_m.min(axis=1).max() < 6
    assert (errors_m <= hits[:, 2]).any(axis=1).sum() >= 4
    assert errors_m.min() > 0.05  # Nothing told the agent the truth.
    assert hits[:, 2].max() < 12


def test_a_report_is_the_same_when_the_machine_is_slow(fly, monkeypatch):
    quick = fly()
    assert_each_figure_is_one_hit(quick)
    submit, delays = Intake.submit, []
    monkeypatch.setattr(Intake, "submit", lambda *given: delays.append(time.sleep(0.1)) or submit(*given))
    assert fly() == quick and delays


def test_the_radio_alone_carries_every_hit(fly):
    assert_each_figure_is_one_hit(fly(by_network=False, by_radio=True))


def test_a_report_that_could_not_be_saved_is_refused_before_the_flight(tmp_path):
    assert "cannot be written" in refusal("demo", "--report", tmp_path / "missing" / "report.json")


def test_the_link_signs_in_to_an_exercise_where_the_starter_finds_somebody(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    command = [*SKYSWEEP, "demo", "--no-browser", "--speed", "20"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as demo:
        try:
            url, _, code = demo.stdout.readline().strip().partition("/#sign-in=")
            with httpx.Client(
                base_url=f"{url}/api/v1", headers={"x-skysweep": "1"}, timeout=120, trust_env=False
            ) as client:
                client.post("/session", json={"code": code}).raise_for_status()
                (incident,) = client.get("/incidents").json()
                assert incident["exercise"]
                while not (hits := client.get(f"/incidents/{incident['id']}/hits").json()):
                    time.sleep(0.5)
                assert distance_m(hits[0]["lat"], hits[0]["lon"], ORIGIN_LAT, ORIGIN_LON) < 140
        finally:
            demo.terminate()
    if sys.platform != "win32":  # Where a process cannot catch its termination.
        assert demo.returncode == 0
        assert not list(tmp_path.glob("skysweep-demo-*"))
