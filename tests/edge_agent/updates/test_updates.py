import itertools
import subprocess
import sys
import threading
from contextlib import contextmanager

import cv2
import pytest
import tomli_w
from sqlalchemy import select
from support.agents import alerts, following
from support.bundles import red_patch_bundle, red_patch_picture
from support.cli import skysweep
from support.station import running_station
from support.waiting import until

from edge_agent.live.agent import Agent
from edge_agent.live.config import load_config
from edge_agent.updates import keeper, trial, updater
from gcs_server.registry.deployments import NewDeployment
from gcs_server.station import Station
from gcs_server.storage import tables
from sweep_core.errors import SkysweepError
from sweep_core.link.codec import Identity, mavlink
from sweep_core.link.model_orders import FINAL_STEPS, SignedBundle
from sweep_core.link.transport import MavlinkLink
from sweep_core.records.sighting import Sighting

NUMBERS = itertools.count()


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    """Orders are given from this process, and served by another."""
    folder = tmp_path_factory.mktemp("registry") / "station"
    with running_station(folder) as server, Station(folder) as station:
        yield server, station


class Aircraft:
    def __init__(self, server, station, folder):
        self.server, self.station, self.folder = server, station, folder
        self.name = f"Hawk {next(NUMBERS)}"
        self.credentials = station.fleet.add(self.name, server.url)
        self.own = red_patch_bundle(folder / "own")
        self.models = folder / "aboard" / "models"
        (folder / "photos").mkdir()
        self.configure()

    def configure(self, **changes):
        settings = {
            "camera": {"source": "photos", "resolution": [320, 256]},
            "search": {"model": "own", "backend": "onnxruntime", "threads": 1},
            "storage": {"folder": "aboard", "reserve_mb": 0, "keyframes": False},
            "updates": {"min_frames_per_s": 15},
        }
        self.config = self.folder / "aircraft.toml"
        self.config.write_text(self.credentials.to_toml() + tomli_w.dumps(settings | changes), "utf-8")

    @contextmanager
    def running(self):
        with Agent(load_config(self.config)) as agent, following(agent):
            yield agent

    def upload(self, name, **faults):
        name = f"{name}-{next(NUMBERS)}"
        return self.station.models.add(red_patch_bundle(self.folder / name, **faults).folder, name)

    def order(self, card=None, **options):
        wanted, deployments = (
            NewDeployment(aircraft_ids=[self.row.aircraft_id], **options),
            self.station.deployments,
        )
        return deployments.deploy(card.id, wanted) if card else deployments.roll_back(wanted)

    @property
    def row(self):
        return next(row for row in self.station.deployments.all() if row.name == self.name)

    def outcome(self, card=None, **options):
        self.order(card, **options)
        until(lambda: self.row.order.step in FINAL_STEPS)
        return self.row.order.step, self.row.order.detail

    def detecting_with(self):
        """The model that a new photo's sighting reaches the station with."""
        number = next(NUMBERS)
        cv2.imwrite(str(self.folder / "photos" / f"photo-{number}.png"), red_patch_picture(320, 256, number))

        def stored():
            with self.station.database.read() as session:
                records = session.scalars(select(tables.Sighting.record)).all()
            return [Sighting.model_validate_json(one) for one in records if f"photo-{number}.png" in one]

        until(stored)
        return stored()[0].model

    def log(self):
        entries = self.server.call("GET", f"/incidents/{self.server.incident_id()}/log")
        return [entry["text"] for entry in entries if entry["actor"] == self.name]


@pytest.fixture
def aircraft(served, tmp_path, monkeypatch):
    monkeypatch.setattr(updater, "ASK_PERIOD_S", 0.2)
    monkeypatch.setattr(updater, "TIMING_S", 0.1)
    return Aircraft(*served, tmp_path)


@pytest.fixture
def untried(monkeypatch):
    """Spares the trial's process where another step is under test."""
    monkeypatch.setattr(updater, "try_apart", lambda *_: "not tried")


def test_the_commands_deploy_a_folder_and_roll_back_and_a_restart_keeps_the_model(aircraft):
    new, data = red_patch_bundle(aircraft.folder / "new"), ("--data", aircraft.station.folder)
    target = "--aircraft", aircraft.name.upper(), "--wait", 120, *data
    with aircraft.running() as agent:
        assert aircraft.detecting_with() == aircraft.own.label
        printed = skysweep("model", "deploy", new.folder, *target).stdout
        assert f"runs {new.label}" in printed and "finds 3 of its 3 canary people" in printed
        assert aircraft.detecting_with() == agent.status().model == new.label
    with aircraft.running():
        assert aircraft.detecting_with() == new.label
        assert f"runs {aircraft.own.label}" in skysweep("model", "rollback", *target).stdout
        assert aircraft.detecting_with() == aircraft.own.label
    assert [path.name for path in aircraft.models.iterdir()] == ["holdings.json"]


def truncate(aircraft, card):
    path = aircraft.station.models.file(card.id, "model.onnx")
    path.write_bytes(path.read_bytes()[:100])


def alter(aircraft, card):
    path = aircraft.station.models.file(card.id, "canary-1.jpg")
    path.write_bytes(path.read_bytes()[::-1])


def lose(aircraft, card):
    aircraft.station.models.file(card.id, "model.onnx").unlink()


def resign(change):
    def spoil(aircraft, card):
        with aircraft.station.database.write() as session:
            model = session.find(tables.Model, card.id)
            signed = SignedBundle.model_validate_json(model.signed)
            model.signed = signed.model_copy(update=change(signed)).model_dump_json()

    return spoil


def test_each_kind_of_bad_bundle_is_refused_with_its_reason_while_the_search_goes_on(aircraft):
    cases = [
        ({}, truncate, "model.onnx is truncated: the station has 100 of its"),
        ({}, alter, "canary-1.jpg is damaged"),
        ({}, lose, "the station has lost its model.onnx"),
        ({}, resign(lambda _: {"signature": ""}), "it is not signed"),
        (
            {},
            resign(lambda one: {"manifest": one.manifest.replace(":0.5", ":0.6")}),
            "signature does not match",
        ),
        ({}, resign(lambda one: {"sizes": one.sizes | {"model.onnx": 2**60}}), "disk has no room"),
        ({"spectra": ["thermal"]}, None, "not trained for this aircraft's colour camera"),
        ({"blind": True}, None, "it is blind: it finds 0 of its 3 canary people"),
        ({"slow": True}, None, "it is too slow"),
    ]
    with aircraft.running() as agent:
        for faults, spoil, reason in cases:
            card = aircraft.upload("bad", **faults)
            if spoil:
                spoil(aircraft, card)
            step, detail = aircraft.outcome(card)
            assert step == "refused" and reason in detail
            assert aircraft.log()[0] == f"refused {card.label}: {detail}"
            assert aircraft.detecting_with() == aircraft.row.running.label == aircraft.own.label
        # An alert would count against the aircraft before take-off.
        assert not alerts(agent, "Model")
    assert [path.name for path in aircraft.models.iterdir()] == ["holdings.json"]


@pytest.mark.parametrize(
    ("program", "reason"),
    [("import os; os._exit(70)", "crashed the process"), ("input()", "had not ended")],
)
def test_a_model_that_crashes_or_hangs_its_trial_is_refused(aircraft, monkeypatch, program, reason):
    start = subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda _, **how: start([sys.executable, "-c", program], **how))
    if "input" in program:
        monkeypatch.setattr(trial, "LONGEST_TRIAL_S", 0.3)
    with aircraft.running():
        step, detail = aircraft.outcome(aircraft.upload("wild"))
        assert step == "refused" and reason in detail
        assert aircraft.detecting_with() == aircraft.own.label


def test_a_slow_computer_still_takes_a_model_that_is_no_slower_than_its_own(aircraft):
    red_patch_bundle(aircraft.folder / "sluggish", slow=True)
    search = {"model": "sluggish", "backend": "onnxruntime", "threads": 1}
    aircraft.configure(search=search, updates={"min_frames_per_s": 1e9})
    with aircraft.running():
        assert aircraft.outcome(aircraft.upload("quicker"))[0] == "running"


def test_nothing_is_fetched_or_switched_while_armed_or_unheard_unless_told(aircraft, untried):
    with MavlinkLink("udpin:127.0.0.1:0", Identity(1, 1)) as autopilot:
        aircraft.configure(autopilot={"url": f"udpout:127.0.0.1:{autopilot.port}", "radio": False})

        def stands(armed, step, detail=""):
            def reached():
                if armed is not None:
                    autopilot.send(mavlink.MAVLink_heartbeat_message(2, 3, 128 * armed, 0, 4, 3))
                return aircraft.row.order.step == step and detail in aircraft.row.order.detail

            until(reached)

        with aircraft.running():
            aircraft.order(card := aircraft.upload("new"))
            stands(None, "waiting", "may be armed")
            stands(True, "waiting", "the aircraft is armed")
            assert aircraft.detecting_with() == aircraft.own.label
            assert not (aircraft.models / card.id).exists()
            aircraft.order(card, while_armed=True)
            stands(True, "running")
            assert aircraft.detecting_with() == card.label
            aircraft.order()
            stands(True, "waiting", "the aircraft is armed")
            stands(False, "running")
            assert aircraft.detecting_with() == aircraft.own.label


@pytest.mark.parametrize("event", ["it is armed", "the order is called off"])
def test_a_trial_that_has_passed_does_not_switch_if_meanwhile(aircraft, monkeypatch, event):
    flying, tried = [None], threading.Event()

    def passes(*_):
        if event == "it is armed":
            flying[0] = "the aircraft is armed"
        else:
            aircraft.order()
        tried.set()
        return "passed"

    monkeypatch.setattr(Agent, "_why_it_may_be_flying", lambda _: flying[0])
    monkeypatch.setattr(updater, "try_apart", passes)
    with aircraft.running():
        aircraft.order(aircraft.upload("new"))
        until(tried.is_set)
        until(lambda: aircraft.row.order.detail in ("the aircraft is armed", "it was running already"))
        assert aircraft.detecting_with() == aircraft.own.label


def test_rollbacks_step_back_through_the_good_models_and_an_edited_config_wins(aircraft, untried):
    first, second = aircraft.upload("first"), aircraft.upload("second")
    with aircraft.running() as agent:
        for card, expected in ((first, first), (second, second), (None, first), (None, aircraft.own)):
            assert aircraft.outcome(card)[0] == "running"
            assert agent.status().model == expected.label
        aircraft.outcome(second)
    edited = red_patch_bundle(aircraft.folder / "edited")
    aircraft.configure(search={"model": "edited", "backend": "onnxruntime"})
    with aircraft.running():
        assert aircraft.detecting_with() == edited.label
        until(lambda: aircraft.row.running.label == edited.label)


@pytest.mark.parametrize(
    "fault", ["goes blind", "fails on whole frames", "is damaged on disk", "kills the agent"]
)
def test_the_agent_goes_back_by_itself_when_its_model(aircraft, untried, monkeypatch, fault):
    if fault == "goes blind":
        monkeypatch.setattr(keeper, "WATCH_PERIOD_S", 0.2)
    good, failing = aircraft.upload("good"), aircraft.upload("failing")

    def assert_went_back(agent, cause):
        until(lambda: aircraft.row.order.step == "abandoned" and aircraft.row.running.id == good.id)
        assert failing.label in aircraft.log()[0] and cause in aircraft.log()[0]
        assert cause in alerts(agent, "Model")[0]
        assert aircraft.detecting_with() == good.label

    with aircraft.running() as agent:
        assert [aircraft.outcome(card)[0] for card in (good, failing)] == ["running"] * 2
        backend = agent._search.detector.backend
        run = backend.run

        def out_of_memory(tiles):
            if tiles.shape[1] > 64:
                raise SkysweepError("out of memory")
            return run(tiles)

        if fault == "goes blind":
            backend.run = lambda tiles: 0 * run(tiles)
            return assert_went_back(agent, "it is blind")
        if fault == "fails on whole frames":
            backend.run = out_of_memory
            cv2.imwrite(str(aircraft.folder / "photos" / "large.png"), red_patch_picture(320, 256))
            return assert_went_back(agent, "out of memory")
    if fault == "is damaged on disk":
        (aircraft.models / failing.id / "model.onnx").write_bytes(b"")
    else:
        for _ in range(keeper.MOST_UNPROVEN_STARTS):
            keeper.Keeper(load_config(aircraft.config), print).__enter__().detector.close()
    with aircraft.running() as agent:
        return assert_went_back(agent, "is damaged" if "disk" in fault else "died 3 times")


HALTING_AGENT = """
import pathlib, sys, threading
from edge_agent.live.agent import Agent
from edge_agent.updates import download, updater
from skysweep.cli import main

updater.ASK_PERIOD_S, updater.TIMING_S = 0.2, 0.1
step = sys.argv.pop()

def stay():
    print("halted", flush=True)
    threading.Event().wait()

def halt(owner, name, when=lambda *_: True):
    real = getattr(owner, name)
    def halting(*arguments):
        if when(*arguments):
            stay()
        return real(*arguments)
    setattr(owner, name, halting)

def is_switch(draft, _):
    return "holdings" in draft.name and '"label"' in draft.read_text()

match step:
    case "downloading":
        halt(updater.Updater, "_may_go_on", lambda self, _: self._progress and self._progress.share)
    case "downloaded": halt(download, "write_private")
    case "trying":
        real = updater.try_apart
        updater.try_apart = lambda trial, _: real(trial, stay)
    case "recording the switch": halt(pathlib.Path, "replace", is_switch)
    case "switching": halt(Agent, "_switch_to")
    case "reporting": halt(updater.Updater, "_exchange")
main()
"""


def test_killed_at_each_step_of_an_update_the_agent_comes_back_detecting_and_finishes_it(aircraft):
    card = aircraft.upload("new", ballast_bytes=2_000_000)
    aircraft.order(card)
    part = aircraft.models / card.id / "model.onnx.part"
    for step in ("downloading", "downloaded", "trying", "recording the switch", "switching", "reporting"):
        command = [sys.executable, "-c", HALTING_AGENT, "edge", "--config", str(aircraft.config), step]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as agent:
            try:
                assert agent.stdout.readline() == "halted\n", step
                assert aircraft.detecting_with() == (card if step == "reporting" else aircraft.own).label, (
                    step
                )
            finally:
                agent.kill()
        assert aircraft.row.order.step not in FINAL_STEPS
        if step == "downloading":
            # From here on, only a download that resumes can succeed.
            arrived = part.stat().st_size
            assert 0 < arrived < 2_000_000
            with aircraft.station.models.file(card.id, "model.onnx").open("r+b") as served:
                served.write(bytes(arrived))
    with aircraft.running():
        until(lambda: aircraft.row.order.step == "running")
        assert aircraft.detecting_with() == card.label


def test_rubbish_from_a_power_cut_is_fetched_again_and_a_model_that_keeps_killing_is_refused(
    aircraft, untried
):
    card = aircraft.upload("new")
    (aircraft.models / card.id).mkdir(parents=True)
    (aircraft.models / card.id / "model.onnx.part").write_bytes(bytes(50))
    (aircraft.models / "holdings.json").write_bytes(bytes(50))
    with aircraft.running():
        assert aircraft.outcome(card)[0] == "running"
    aircraft.order(aircraft.upload("killer"))
    with aircraft.station.database.read() as session:
        order_id = session.find(tables.Deployment, aircraft.row.aircraft_id).order_id
    keeper.Keeper(load_config(aircraft.config), print).shelf.amend(
        trying=order_id, deaths=updater.MOST_DEATHS
    )
    with aircraft.running():
        until(lambda: "died 3 times" in aircraft.row.order.detail)
        assert aircraft.detecting_with() == card.label
