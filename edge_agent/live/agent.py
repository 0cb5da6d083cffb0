"""The on-board agent: frames and telemetry in, sightings to the outbox, and the outbox to the station."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from dataclasses import replace
from datetime import datetime, timedelta, timezone

from edge_agent.delivery.http import HttpSender
from edge_agent.delivery.outbox import FILE_NAME, Backlog, Outbox
from edge_agent.delivery.radio import RadioSender
from edge_agent.live.cameras.shot import Shot
from edge_agent.live.clocks import EARLIEST_UTC, Clock
from edge_agent.live.config import AgentConfig
from edge_agent.live.health import HOT_C, Health, describe_status, temperature_c
from edge_agent.live.keyframes import KeyframeChooser
from edge_agent.live.telemetry import Telemetry
from edge_agent.pipeline.clues import Clues
from edge_agent.pipeline.motion import stream_time_s
from edge_agent.pipeline.search import Findings, FrameSearch
from edge_agent.pipeline.stream import StreamSearch
from edge_agent.updates.keeper import Keeper
from edge_agent.updates.updater import Updater
from sweep_core.errors import InputError
from sweep_core.formats.pictures.thermal import white_hot
from sweep_core.geo.terrain import find_terrain
from sweep_core.inference.detector import Detector
from sweep_core.link.codec import companion
from sweep_core.link.transport import MavlinkLink
from sweep_core.records.camera import Camera
from sweep_core.records.frame import Frame, Image
from sweep_core.records.pose import Pose
from sweep_core.records.sighting import Sighting
from sweep_core.records.status import AgentStatus
from sweep_core.search.pictures import keyframe_of

STATUS_PERIOD_S = 1.0
LOG_PERIOD_S = 30.0
STEP_PATIENCE_S = 2.0
STUCK_S = 15.0
MAX_ALERTS = 20

log = logging.getLogger(__name__)


class Agent:
    """Runs inside `with`. One thread searches; another may record keyframes."""

    def __init__(
        self, config: AgentConfig, clock: Clock = time.monotonic, detector: Detector | None = None
    ) -> None:
        """A `detector` that is given stands in for the config's, and is the caller's to close."""
        self.config, self.clock = config, clock
        self.health = Health(clock())
        self.camera_problem: Callable[[], str | None] = lambda: None
        self.telemetry: Telemetry | None = None
        self._given_detector = detector
        self._keeper: Keeper | None = None
        self._searching = threading.RLock()
        self._searching_since_s = math.inf
        self._mount = config.camera.live_mount
        self._camera_name = config.camera.parsed_source.name
        self._lenses: dict[tuple[int, int], Camera | str] = {}
        self._frames = 0
        self._photo_haze = 0.0
        self._senders: dict[str, HttpSender | RadioSender] = {}
        self._closing = threading.Event()

    def __enter__(self) -> "Agent":
        settings, storage = self.config.search, self.config.storage
        with ExitStack() as parts:
            terrain = find_terrain(settings.dem)
            detector = self._given_detector
            if detector is None:
                self._keeper = parts.enter_context(Keeper(self.config, self._switch_to))
                detector = self._keeper.detector
            clues = Clues(settings.hot_spots, settings.colours)
            self._search = FrameSearch(detector, terrain, settings.min_score, clues=clues)
            self._stream = StreamSearch(self._search)
            self._keyframes = KeyframeChooser(terrain)
            self.outbox = parts.enter_context(
                Outbox(
                    self.config.folder / FILE_NAME,
                    incident_id=self.config.station.incident_id,
                    max_bytes=storage.max_mb * 2**20,
                    reserve_bytes=storage.reserve_mb * 2**20,
                )
            )
            self._open_links(parts)
            if self._keeper:
                parts.enter_context(self._keeper.watching())
                if self.config.station.url:
                    parts.enter_context(Updater(self.config, self._keeper, self._why_it_may_be_flying))
            reporter = threading.Thread(target=self._report_health, name="health", daemon=True)
            reporter.start()
            parts.callback(reporter.join)
            parts.callback(self._closing.set)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._parts.close()

    def step(self, shot: Shot) -> None:
        """Does everything for one picture, for a source that can wait: a file, or the simulator."""
        frame = self.frame_of(shot, STEP_PATIENCE_S)
        self.search(frame)
        self.record(frame)

    def frame_of(self, shot: Shot, patience_s: float) -> Frame:
        """Waits up to `patience_s` for the telemetry that follows the exposure."""
        height, width = shot.image.shape[:2]
        lens, pose = self._lens(width, height), self.pose_at(shot.arrived_s, patience_s)
        utc, trusted = self.utc_at(shot.arrived_s - self._mount.delay_s)
        return Frame(
            id=shot.id,
            image=self._searchable(shot.image),
            name=self._camera_name,
            index=self._frames,
            stream_time_s=shot.arrived_s,
            time=utc,
            time_trusted=trusted,
            spectrum=self.config.camera.spectrum,
            camera=None if isinstance(lens, str) else lens,
            pose=None if isinstance(pose, str) else pose,
            unlocated_reason=next((each for each in (pose, lens) if isinstance(each, str)), None),
        )

    def pose_at(self, arrived_s: float, patience_s: float = 0) -> Pose | str:
        if self.telemetry is None:
            return "the agent has no autopilot"
        self.telemetry.wait_until_covered(arrived_s - self._mount.delay_s, patience_s)
        return self.telemetry.pose_at(arrived_s, self._mount)

    def utc_at(self, time_s: float) -> tuple[datetime, bool]:
        """The time, and whether GPS vouches for it."""
        if by_gps := self.telemetry and self.telemetry.utc_at(time_s):
            return by_gps, True
        return datetime.fromtimestamp(time.time(), timezone.utc) - timedelta(
            seconds=self.clock() - time_s
        ), False

    def search(self, frame: Frame) -> None:
        """Takes the next frame of the stream."""
        self._frames += 1
        with self._detector_in_use(frame):
            self._commit(self._stream.search(frame))
        for subject, problem in (("Search", self._stream.problem), ("Fog", self._stream.fog_problem)):
            if problem:
                self.health.trouble(subject, problem, self.clock())
        self.health.frame_done(stream_time_s(frame), self.clock())

    def record(self, frame: Frame) -> None:
        if self.config.storage.keyframes and self._keyframes.wants(frame):
            self.outbox.add(keyframes=[keyframe_of(frame, terrain=self._search.terrain)])

    def search_photo(self, frame: Frame, arrived_s: float) -> bool:
        """False where the disk refused what was found."""
        with self._detector_in_use(frame):
            findings = self._search.search(frame)
        self._photo_haze = max((seen.haze for seen in findings.footprints), default=0)
        durable = self._commit(findings)
        if self.config.storage.keyframes:
            self.outbox.add(keyframes=[keyframe_of(frame, terrain=self._search.terrain)])
        self.health.frame_done(arrived_s, self.clock())
        return durable

    def finish(self) -> None:
        """Commits the last revision of everything in view. More frames may follow."""
        with self._searching:
            self._commit(self._stream.finish())

    def drain(
        self, patience_s: float, stop: threading.Event | None = None, limit_s: float = math.inf
    ) -> Backlog:
        """Waits until the links have carried all that they can, or nothing for `patience_s`."""
        stop = stop or threading.Event()
        started_s = changed_s = time.monotonic()
        waiting = None
        while True:
            backlog = self.outbox.backlog()
            for_radio = [
                self.outbox.waiting_for_radio(kind, "best", 1000) for kind in ("sighting", "thumbnail")
            ]
            if waiting != (backlog, for_radio):
                waiting, changed_s = (backlog, for_radio), time.monotonic()
            done = not backlog if self.config.station.url else not any(for_radio)
            if done or time.monotonic() > min(changed_s + patience_s, started_s + limit_s) or stop.wait(0.05):
                return backlog

    def status(self) -> AgentStatus:
        now_s, heat_c = self.clock(), temperature_c()
        frames_per_s, frame_age_s = self.health.frame_rate_and_age(now_s)
        pose, (utc, _) = self.pose_at(now_s), self.utc_at(now_s)
        return AgentStatus(
            time=utc,
            model=self._search.detector.bundle.label,
            backend=self._search.detector.backend.name,
            frames_per_s=frames_per_s,
            frame_age_s=frame_age_s,
            frames_dropped=self.health.frames_dropped,
            temperature_c=heat_c,
            disk_free_bytes=self.outbox.free_bytes(),
            sightings_aboard=self.outbox.backlog().sightings_unreported,
            haze=max(self._stream.haze, self._photo_haze),
            pose=None if isinstance(pose, str) else pose,
            alerts=tuple(alert[:500] for alert in self._alerts(now_s, utc, heat_c)[:MAX_ALERTS]),
        )

    def _alerts(self, now_s: float, utc: datetime, heat_c: float | None) -> list[str]:
        """The gravest first, since the radio has room for few."""
        alerts = [f"Camera: {problem}"] if (problem := self.camera_problem()) else []
        if (stuck_s := now_s - self._searching_since_s) > STUCK_S:
            alerts.append(f"Search: stuck on one frame for {stuck_s:.0f} s")
        alerts += self._keeper.alerts() if self._keeper else []
        alerts += self.health.troubles(now_s)
        alerts += self.telemetry.alerts() if self.telemetry else []
        alerts += self.outbox.alerts()
        alerts += [f"Detector: {alert}" for alert in self._search.detector.alerts]
        if self.config.camera.spectrum not in self._search.detector.bundle.manifest.spectra:
            alerts.append(f"Model: it was not trained for {self.config.camera.spectrum} pictures")
        if heat_c is not None and heat_c >= HOT_C:
            alerts.append(f"Computer: at {heat_c:.0f} C it will slow itself down")
        if utc < EARLIEST_UTC:
            alerts.append("Clock: the date is not set, and there is no GPS time yet")
        return alerts + [
            f"{name}: {why}" for name, sender in self._senders.items() if (why := sender.problem)
        ]

    @contextmanager
    def _detector_in_use(self, frame: Frame) -> Iterator[None]:
        size = frame.image.shape[1], frame.image.shape[0]
        with self._searching, self._keeper.at_work(size) if self._keeper else nullcontext():
            self._searching_since_s = self.clock()
            try:
                yield
            finally:
                self._searching_since_s = math.inf

    def _switch_to(self, detector: Detector) -> None:
        """Between two frames, with all that the old model was following committed."""
        with self._searching:
            self.finish()
            self._search = replace(self._search, detector=detector)
            self._stream = StreamSearch(self._search)

    def _why_it_may_be_flying(self) -> str | None:
        if self.telemetry is None or (armed := self.telemetry.armed()) is False:
            return None
        return (
            "the aircraft is armed" if armed else "the autopilot is not heard, so the aircraft may be armed"
        )

    def _open_links(self, parts: ExitStack) -> None:
        station, autopilot = self.config.station, self.config.autopilot
        if station.url:
            http = self._senders["Network"] = parts.enter_context(HttpSender(self.outbox, station))
            http.start()
        if autopilot:
            link = MavlinkLink(autopilot.url, companion(autopilot.system_id or 1))
            self.telemetry = Telemetry(link, autopilot, self.clock)
            parts.enter_context(link)
            if autopilot.radio:
                radio = RadioSender(self.outbox, station, link, autopilot.radio_bytes_per_s)
                self._senders["Radio"] = parts.enter_context(radio)

    def _searchable(self, image: Image) -> Image:
        if self.config.camera.spectrum != "thermal":
            return image
        try:
            return white_hot(image, black_hot=self.config.camera.black_hot)
        except InputError as error:
            self.health.trouble("Palette", str(error), self.clock())
            return image

    def _lens(self, width: int, height: int) -> Camera | str:
        if (width, height) not in self._lenses:
            try:
                self._lenses[width, height] = self.config.camera.camera_for(width, height)
            except InputError as error:
                self._lenses[width, height] = str(error)
        lens = self._lenses[width, height]
        if isinstance(lens, str) and self.telemetry:
            self.health.trouble("Lens", lens, self.clock())
        return lens

    def _commit(self, findings: Findings) -> bool:
        if not (findings.sightings or findings.footprints):
            return True
        durable = self.outbox.add(findings.sightings, findings.pictures, findings.footprints)
        for sighting in findings.sightings:
            if sighting.revision == 1:
                log.info("%s", _announcement(sighting))
        return durable

    def _report_health(self) -> None:
        logged_s = time.monotonic()
        while not self._closing.wait(STATUS_PERIOD_S):
            try:
                self.outbox.status = status = self.status()
                self.health.log_changes(status.alerts)
                if time.monotonic() - logged_s >= LOG_PERIOD_S:
                    logged_s = time.monotonic()
                    log.info("%s", describe_status(status))
            except Exception as error:  # With the reporter dead, the station would show old health for ever.
                self.health.log_changes([f"Health: cannot report: {error!r}"])


def _announcement(sighting: Sighting) -> str:
    place = sighting.position
    # A log is copied to places where a casualty's position has no business.
    where = f"placed within {place.radius_m:.0f} m" if place else "unlocated"
    return f"Sighting: {sighting.kind}, score {sighting.score:.2f}, {where}"
