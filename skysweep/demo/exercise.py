"""One exercise: a station, a radio, a simulated aircraft and its agent, in one process."""

import json
import signal
import sys
import threading
import time
import webbrowser
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from edge_agent.live.agent import Agent
from edge_agent.live.config import AgentConfig
from gcs_server.radio.service import RadioService
from gcs_server.station import Station
from gcs_server.web.server import StationServer
from skysweep.demo.lockstep import Lockstep
from skysweep.simulator.autopilot import UdpPorts
from skysweep.simulator.flight import CAMERA, SimulatedFlight
from skysweep.simulator.radio import LOOPBACK, RadioSettings, UdpRadio
from skysweep.simulator.site import Site, generate_site
from sweep_core.inference.library import choose_bundle
from sweep_core.link.credentials import StationCredentials

_RADIO = RadioSettings(delay_s=0.08, loss=0.05)
_CAMERA_OFF_BELOW_M = 30  # From lower, the site's picture has too few pixels to stand for the ground.


@dataclass(frozen=True)
class Settings:
    seed: int
    port: int
    open_browser: bool
    speed: float
    by_network: bool
    by_radio: bool
    model: str | None
    report: Path | None


def run_exercise(settings: Settings) -> None:
    """Nothing of it outlives the call. With no report to write, it serves the dashboard until interrupted."""
    choose_bundle(settings.model)  # Fails before anything has started.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with ExitStack() as parts:
        if not settings.report:
            parts.enter_context(suppress(KeyboardInterrupt))
        folder = Path(parts.enter_context(TemporaryDirectory(prefix="skysweep-demo-")))
        station = parts.enter_context(Station(folder / "station"))
        incident_id = station.incidents.open(f"Earthquake exercise, site {settings.seed}", exercise=True)
        server = parts.enter_context(StationServer(station, LOOPBACK, settings.port))
        pending_site = parts.enter_context(ThreadPoolExecutor(1)).submit(generate_site, settings.seed)
        _offer_dashboard(server, settings.open_browser)
        credentials = station.fleet.add("Simulated aircraft", url=server.url, incident_id=incident_id)
        site = pending_site.result()
        with _aircraft(site, station, credentials, folder / "aircraft", settings) as (
            flight,
            lockstep,
            agent,
        ):
            lockstep.take_off()
            _say(f"Searching for {len(site.figures)} figures among {len(site.decoys)} decoys.")
            _search(flight, lockstep, settings)
            agent.finish()
            if not settings.report:
                lockstep.fly_while(lambda: flight.autopilot.navigator.armed)
            lockstep.deliver_the_rest()
        hits = station.hits.ranked(incident_id)
        if settings.report:
            report = {
                "placed": [dict(zip(("lat", "lon"), figure.lat_lon, strict=True)) for figure in site.figures],
                "hits": [hit.model_dump(include={"lat", "lon", "radius_m"}) for hit in hits],
            }
            settings.report.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
            _say(f"{len(hits)} hits are in {settings.report}.")
            return
        _say(f"Landed with {len(hits)} hits to review. Ctrl-C ends the exercise and deletes it.")
        while True:
            time.sleep(0.5)
            server.check()


def _offer_dashboard(server: StationServer, open_browser: bool) -> None:
    _say("This link signs one browser in to the exercise:")
    print(server.sign_in_link(), flush=True)
    if open_browser:  # A link works once, so the browser gets its own. Some browsers block their caller.
        threading.Thread(target=webbrowser.open, args=(server.sign_in_link(),), daemon=True).start()


@contextmanager
def _aircraft(
    site: Site, station: Station, credentials: StationCredentials, folder: Path, settings: Settings
) -> Iterator[tuple[SimulatedFlight, Lockstep, Agent]]:
    flight = SimulatedFlight(site)
    with ExitStack() as parts:
        radio = parts.enter_context(UdpRadio(_RADIO, site.seed))
        ports = UdpPorts(flight.autopilot, radio_peer_port=radio.air_port)
        parts.callback(ports.close)
        parts.enter_context(
            RadioService(f"udpout:{LOOPBACK}:{radio.ground_port}", station.fleet.link_key, station.ingest)
        )
        config = AgentConfig.model_validate(
            {
                "station": credentials
                if settings.by_network
                else credentials.model_copy(update={"url": None}),
                "camera": CAMERA.model_dump(exclude_unset=True) | {"source": "simulator"},
                "autopilot": {"url": f"udpout:{LOOPBACK}:{ports.companion_port}", "radio": settings.by_radio},
                "search": {"model": settings.model},
                "storage": {"folder": folder},
            }
        )
        agent = parts.enter_context(Agent(config, clock=lambda: flight.autopilot.time_s))
        lockstep = Lockstep(flight, ports, agent)
        yield flight, lockstep, agent


def _search(flight: SimulatedFlight, lockstep: Lockstep, settings: Settings) -> None:
    autopilot = flight.autopilot
    start_s, start_wall_s = autopilot.time_s, time.monotonic()
    for _ in lockstep.search():
        if settings.report:
            if settings.by_network:
                lockstep.wait_for_sightings_to_land()
        else:  # The dashboard shows ages by the wall clock, so GPS time keeps to that at any speed.
            autopilot.telemetry.start_unix_s = time.time() - autopilot.time_s
        descending = autopilot.navigator.airframe.up_m < _CAMERA_OFF_BELOW_M
        if flight.has_searched and (settings.report or descending):
            return
        time.sleep(max(start_wall_s + (autopilot.time_s - start_s) / settings.speed - time.monotonic(), 0))


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
