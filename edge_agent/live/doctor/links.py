"""The autopilot, and both ways to the station."""

import tempfile
import time
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from edge_agent.delivery.http import HttpSender
from edge_agent.delivery.outbox import Outbox
from edge_agent.delivery.radio import RadioSender
from edge_agent.live.config import AgentConfig, AutopilotSettings
from edge_agent.live.doctor.verdict import Verdict, comes_true
from edge_agent.live.telemetry import Telemetry
from sweep_core.errors import InputError, SkysweepError
from sweep_core.geo.track import Mount
from sweep_core.link.codec import companion, mavlink
from sweep_core.link.credentials import StationCredentials
from sweep_core.link.transport import MavlinkLink
from sweep_core.records.pose import Pose

_STACKS = {mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA: "ArduPilot", mavlink.MAV_AUTOPILOT_PX4: "PX4"}
_WIRING = (
    "stop any running agent; check `url` and its baud rate, that TX goes to RX, and that the port speaks"
    " MAVLink 2 (ArduPilot SERIALn_PROTOCOL = 2; PX4 MAV_1_CONFIG)"
)
_RADIO = (
    "start the station with --mavlink on the ground radio, and use this station's config;"
    " on PX4 set MAV_n_FORWARD = 1 on both ports"
)


@dataclass
class LinkReport:
    verdicts: list[Verdict]
    pose: Pose | None = None
    gps_minus_system_s: float | None = None


def check_links(config: AgentConfig, patience_s: float) -> LinkReport:
    report = LinkReport([])
    with ExitStack() as parts:
        # An outbox of its own, so that a check sends nobody's sightings and holds no lock on them.
        scratch = Path(parts.enter_context(tempfile.TemporaryDirectory()))
        outbox = parts.enter_context(Outbox(scratch / "outbox.sqlite"))
        if config.autopilot is None:
            found = "there is none, so only pictures that record their own position are placed"
            report.verdicts.append(Verdict("autopilot", "warn", found, "add its `url` under [autopilot]"))
        else:
            try:
                _check_aircraft(config, config.autopilot, outbox, patience_s, report)
            except InputError as error:
                report.verdicts.append(Verdict("autopilot", "FAIL", str(error), _WIRING))
        if config.station.url:
            has_radio = any(verdict.part == "radio" and verdict.state == "ok" for verdict in report.verdicts)
            report.verdicts.append(_check_network(config.station, outbox, has_radio))
    return report


def _check_aircraft(
    config: AgentConfig, settings: AutopilotSettings, outbox: Outbox, patience_s: float, report: LinkReport
) -> None:
    link = MavlinkLink(settings.url, companion(settings.system_id or 1))
    telemetry = Telemetry(link, settings, time.monotonic)
    with link:
        if not comes_true(lambda: telemetry.heartbeat, patience_s):
            raise InputError(telemetry.alerts()[0].removeprefix("Autopilot: "))
        track = telemetry.track
        comes_true(
            lambda: track.positions.times and track.attitudes.times and telemetry.utc_at(time.monotonic()),
            patience_s,
        )
        pose = telemetry.pose_at(time.monotonic(), Mount())
        report.pose = None if isinstance(pose, str) else pose
        if utc := telemetry.utc_at(time.monotonic()):
            report.gps_minus_system_s = utc.timestamp() - time.time()
        report.verdicts.append(_judge_telemetry(telemetry, report.pose))
        if settings.radio:
            report.verdicts.append(_check_radio(config.station, link, outbox, patience_s))


def _judge_telemetry(telemetry: Telemetry, pose: Pose | None) -> Verdict:
    stack = _STACKS.get(getattr(telemetry.heartbeat, "autopilot", None), "an autopilot")
    name = f"{stack}, system {telemetry.system_id}"
    if not telemetry.received["ATTITUDE"]:
        remedy = "check the wire to the autopilot's RX pin: it does not hear the requests for its streams"
        return Verdict("autopilot", "FAIL", f"{name}, sends no attitude", remedy)
    if pose is None:
        return Verdict(
            "autopilot", "FAIL", f"{name}, has no position", "wait for a 3D GPS fix under open sky"
        )
    if alerts := telemetry.alerts():
        return Verdict("autopilot", "warn", name, alerts[0])
    angles = "from the gimbal" if telemetry.track.has_gimbal else "from [camera.mount]"
    return Verdict("autopilot", "ok", f"{name}, at {pose.lat:.5f}, {pose.lon:.5f}; camera angles {angles}")


def _check_radio(
    station: StationCredentials, link: MavlinkLink, outbox: Outbox, patience_s: float
) -> Verdict:
    try:
        with RadioSender(outbox, station, link) as radio:
            if comes_true(lambda: radio.connected, patience_s):
                return Verdict("radio", "ok", "the station answers")
    except InputError as error:
        return Verdict("radio", "FAIL", str(error), "make a new config with `skysweep aircraft add`")
    return Verdict("radio", "warn" if station.url else "FAIL", "the station does not answer", _RADIO)


def _check_network(station: StationCredentials, outbox: Outbox, has_radio: bool) -> Verdict:
    try:
        with HttpSender(outbox, station) as sender:
            sender.check()
    except InputError as error:
        return Verdict("network", "FAIL", str(error), "correct [station], or copy it from a new config")
    except SkysweepError as error:
        remedy = "start `skysweep station --host 0.0.0.0`, join its network, and check `url` under [station]"
        return Verdict("network", "warn" if has_radio else "FAIL", str(error), remedy)
    return Verdict("network", "ok", f"the station at {station.url} takes this aircraft's token")
