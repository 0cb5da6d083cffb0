"""One exercise: a station, a radio, a simulated aircraft and its agent, in one process."""

import json
import signal
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from edge_agent.live.agent import Agent
from edge_agent.live.config import AgentConfig
from gcs_server.access.roles import CONSOLE
from gcs_server.incidents.zones import NewZone
from gcs_server.radio.service import radio_of
from gcs_server.station import Station
from gcs_server.web.server import StationServer
from skysweep.demo.lockstep import Lockstep
from skysweep.simulator.flight import CAMERA, SimulatedFlight
from skysweep.simulator.radio import RadioSettings
from skysweep.simulator.site import Site, generate_site
from skysweep.simulator.udp import LOOPBACK, UdpPorts, UdpRadio
from sweep_core.inference.library import choose_bundle

_RADIO = RadioSettings(delay_s=0.08, loss=0.05)
_FRAMES_APART_ON_THE_PAD = 6  # Enough for the pre-flight list, and it spares the processor.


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
    min_score: float | None = None


@dataclass(frozen=True)
class Base:
    """The ground's side of an exercise."""

    folder: Path
    station: Station
    server: StationServer
    incident_id: str


def run_exercise(settings: Settings) -> None:
    """Nothing of it outlives the call. With no report to write, it goes on until interrupted."""
    choose_bundle(settings.model)  # Fails before anything has started.
    with ExitStack() as parts:
        parts.callback(
            signal.signal, signal.SIGTERM, signal.signal(signal.SIGTERM, signal.default_int_handler)
        )
        if not settings.report:
            parts.enter_context(suppress(KeyboardInterrupt))
        base = parts.enter_context(open_base(settings))
        _offer_dashboard(base.server, settings.open_browser)
        site = generate_site(settings.seed)
        outline = [(lon, lat) for lat, lon in site.area_corners]
        base.station.zoning.add(
            base.incident_id, NewZone(name="Site", kind="search", outline=outline), CONSOLE
        )
        aircraft = parts.enter_context(power_up(site, base, settings))
        aircraft.take_off()
        _say(f"Searching for {len(site.figures)} figures among {len(site.decoys)} decoys.")
        if settings.report:
            fly_once(aircraft, settings)
            _write_report(settings.report, site, base)
        else:
            _fly_on(aircraft, base, settings.speed)


@contextmanager
def open_base(settings: Settings) -> Iterator[Base]:
    with TemporaryDirectory(prefix="skysweep-demo-") as folder, Station(Path(folder, "station")) as station:
        incident_id = station.incidents.open(f"Earthquake exercise, site {settings.seed}", exercise=True)
        with StationServer(station, LOOPBACK, settings.port) as server:
            yield Base(Path(folder), station, server, incident_id)


@contextmanager
def power_up(site: Site, base: Base, settings: Settings) -> Iterator[Lockstep]:
    """An aircraft on the site's landing pad, with its agent running and its radio joined to the station."""
    flight, station = SimulatedFlight(site), base.station
    credentials = station.fleet.add("Simulated aircraft", url=base.server.url, incident_id=base.incident_id)
    with ExitStack() as parts:
        radio = parts.enter_context(UdpRadio(_RADIO, site.seed))
        ports = UdpPorts(flight.autopilot, radio_peer_port=radio.air_port)
        parts.callback(ports.close)
        parts.enter_context(radio_of(station, f"udpout:{LOOPBACK}:{radio.ground_port}"))
        config = AgentConfig.model_validate(
            {
                "station": credentials
                if settings.by_network
                else credentials.model_copy(update={"url": None}),
                "camera": CAMERA.model_dump(exclude_unset=True) | {"source": "simulator"},
                "autopilot": {"url": f"udpout:{LOOPBACK}:{ports.companion_port}", "radio": settings.by_radio},
                "search": {"model": settings.model, "min_score": settings.min_score},
                "storage": {"folder": base.folder / "aircraft"},
            }
        )
        agent = parts.enter_context(Agent(config, clock=lambda: flight.autopilot.time_s))
        yield Lockstep(flight, ports, agent)


def _offer_dashboard(server: StationServer, open_browser: bool) -> None:
    _say("This link signs one browser in to the exercise:")
    print(server.sign_in_link(), flush=True)
    if open_browser:  # A link works once, so the browser gets its own. Some browsers block their caller.
        threading.Thread(target=webbrowser.open, args=(server.sign_in_link(),), daemon=True).start()


def fly_once(aircraft: Lockstep, settings: Settings) -> None:
    for exposure in aircraft.exposures(settings.speed):
        aircraft.show(exposure)
        if settings.by_network:
            aircraft.wait_for_sightings_to_land()
        if aircraft.flight.has_searched:
            break
    aircraft.deliver_the_rest()


def _fly_on(aircraft: Lockstep, base: Base, speed: float) -> None:
    """The aircraft stays powered on its pad after landing, so that it can be sent up again."""
    navigator, was_armed = aircraft.flight.autopilot.navigator, True
    for index, exposure in enumerate(aircraft.exposures(speed, gps_time_is_now=True)):
        if navigator.armed or index % _FRAMES_APART_ON_THE_PAD == 0:
            aircraft.show(exposure)
        base.server.check()
        if was_armed and not navigator.armed:
            hits = base.station.hits.ranked(base.incident_id)
            _say(f"Landed, with {len(hits)} hits on the map. Ctrl-C ends the exercise and deletes it.")
        was_armed = navigator.armed


def _write_report(path: Path, site: Site, base: Base) -> None:
    hits = sorted(base.station.hits.ranked(base.incident_id), key=lambda hit: (-hit.score, hit.lat or 0))
    report = {
        "placed": [dict(zip(("lat", "lon"), figure.lat_lon, strict=True)) for figure in site.figures],
        "hits": [hit.model_dump(include={"lat", "lon", "radius_m"}) for hit in hits],
    }
    path.write_text(json.dumps(report, indent=1) + "\n", encoding="utf-8")
    _say(f"{len(hits)} hits are in {path}.")


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
