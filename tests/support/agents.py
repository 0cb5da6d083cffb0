"""Configs for the on-board agent, and an agent that follows its camera on a thread."""

import threading
from contextlib import contextmanager

from support.detectors import red_blob_detector
from support.flyovers import FOV_DEG, PERSON_PX
from support.streams import unused_port

from edge_agent.live.agent import Agent
from edge_agent.live.config import AgentConfig
from edge_agent.live.following import follow_camera

CREDENTIALS = {"aircraft_id": "a1" * 8, "token": "secret-token", "link_key": "5c" * 32}


def agent_config(folder, source="simulator", camera=None, **tables):
    """Unless `station` is given, nothing answers, so all that is found stays in the outbox."""
    usual = {
        "station": CREDENTIALS | {"url": f"http://127.0.0.1:{unused_port()}"},
        "camera": {"source": str(source), "horizontal_fov_deg": FOV_DEG} | (camera or {}),
        "storage": {"folder": folder / "aboard", "reserve_mb": 0},
    }
    return AgentConfig.model_validate(usual | tables)


@contextmanager
def blob_agent(config, **options):
    with (
        red_blob_detector(person_px=PERSON_PX, threshold=0.5) as detector,
        Agent(config, detector=detector, **options) as agent,
    ):
        agent.backend = detector.backend
        yield agent


@contextmanager
def following(agent):
    stop = threading.Event()
    thread = threading.Thread(target=follow_camera, args=(agent, stop), daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def aboard(agent, kind):
    items = agent.outbox.waiting(kind, "oldest", 10_000)
    return [payload for item in items if (payload := agent.outbox.load(item))]


def alerts(agent, subject):
    return [alert for alert in agent.status().alerts if alert.startswith(subject)]
