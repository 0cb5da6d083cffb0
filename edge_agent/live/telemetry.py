"""Follows the autopilot: asks for its streams, aligns its clock with ours, and gives each frame a pose."""

import math
import threading
from collections import Counter
from datetime import datetime, timezone

from edge_agent.live.clocks import EARLIEST_UTC, LATEST_UTC, Clock
from edge_agent.live.config import AutopilotSettings
from edge_agent.recent_minimum import RecentMinimum
from sweep_core.formats.logs.mavlink import MavlinkReader
from sweep_core.geo.remounting import mounted
from sweep_core.geo.series import MAX_EXTRAPOLATION_S
from sweep_core.geo.track import Mount, Track
from sweep_core.link.autopilot import AutopilotState, is_autopilot_heartbeat
from sweep_core.link.codec import Message, companion, mavlink
from sweep_core.link.transport import LOST_AFTER_S, MavlinkLink
from sweep_core.records.pose import Pose

KEEP_S = 300
OFFSET_WINDOW_S = 60
REQUEST_PERIOD_S = 5
REBOOT_S = 3
"""A stamp this much older than the newest comes from a new boot, and is not just late."""
_STAMPED = ("GLOBAL_POSITION_INT", "ATTITUDE", "SYSTEM_TIME")


class Telemetry:
    """The track is kept on the autopilot's clock, so that delay on the link never bends it."""

    def __init__(self, link: MavlinkLink, settings: AutopilotSettings, clock: Clock) -> None:
        self.heartbeat: Message | None = None
        """The chosen autopilot's latest."""
        self.system_id = settings.system_id
        self.received: Counter[str] = Counter()
        self._link, self._settings, self._clock = link, settings, clock
        self._heard = threading.Condition()
        self._other_systems: set[int] = set()
        self._heartbeat_s = self._stamp_arrived_s = -math.inf
        self._utc_offset_s: float | None = None
        self._timesync_ns: list[int] = []
        self._round_trips = RecentMinimum(OFFSET_WINDOW_S)
        self._link_delay_s = settings.link_delay_s or 0.0
        self._start_afresh()
        link.subscribe(self._hear)

    def pose_at(self, time_s: float, mount: Mount) -> Pose | str:
        with self._heard:
            if self._offset_s is None:
                return "nothing has been heard from the autopilot"
            pose = self.track.pose_at(self._boot_s(time_s), mount)
            return pose if isinstance(pose, str) else mounted(pose, mount, self.track.has_gimbal)

    def wait_until_covered(self, time_s: float, patience_s: float) -> None:
        """Waits for the samples after this moment, unless telemetry has plainly stopped."""

        def settled() -> bool:
            newest_s = [
                series.times[-1] for series in (self.track.positions, self.track.attitudes) if series.times
            ]
            return not newest_s or not 0 < self._boot_s(time_s) - min(newest_s) < MAX_EXTRAPOLATION_S

        with self._heard:
            self._heard.wait_for(settled, patience_s)

    def utc_at(self, time_s: float) -> datetime | None:
        """By GPS time. Once known, it outlasts the loss of the autopilot."""
        offset_s = self._utc_offset_s
        return None if offset_s is None else datetime.fromtimestamp(time_s + offset_s, timezone.utc)

    def armed(self) -> bool | None:
        """None while the autopilot is not heard."""
        if self.heartbeat is None or self._clock() - self._heartbeat_s > LOST_AFTER_S:
            return None
        return AutopilotState.of(self.heartbeat).armed

    def alerts(self) -> list[str]:
        now_s = self._clock()
        alerts = []
        if self.armed() is None:
            wanted = "an autopilot" if self.system_id is None else f"autopilot {self.system_id}"
            alerts.append(f"Autopilot: {self._link.problem or f'no heartbeat from {wanted}'}")
        elif isinstance(self.pose_at(now_s - MAX_EXTRAPOLATION_S, Mount()), str):
            cause = "its positions are stale" if self.track.positions.times else "it has no position fix"
            alerts.append(f"Autopilot: {cause}, so sightings are unlocated")
        if self._other_systems and self._settings.system_id is None:
            alerts.append(
                f"Following aircraft {self.system_id}, but {min(self._other_systems)} is also heard:"
                " set system_id under [autopilot]"
            )
        return alerts

    def _start_afresh(self) -> None:
        self.track = Track(KEEP_S)
        self._reader = MavlinkReader(self.track, self.system_id)
        self._offsets = RecentMinimum(OFFSET_WINDOW_S)
        self._offset_s: float | None = None
        self._newest_boot_s = 0.0
        self._requested_s = -math.inf
        self._received_then = self.received.copy()

    def _boot_s(self, time_s: float) -> float:
        return time_s - (self._offset_s or 0) + self._link_delay_s

    def _hear(self, message: Message) -> None:
        now_s, kind = self._clock(), message.get_type()
        with self._heard:
            if is_autopilot_heartbeat(message):
                self._hear_heartbeat(message, now_s)
            if self.heartbeat is None or message.get_srcSystem() != self.system_id:
                return
            self.received[kind] += 1
            from_autopilot = message.get_srcComponent() == mavlink.MAV_COMP_ID_AUTOPILOT1
            if from_autopilot and kind in _STAMPED:
                self._hear_stamped(message, now_s)
            elif from_autopilot and kind == "TIMESYNC":
                self._hear_timesync(message, now_s)
            elif self._offset_s is not None:
                # A gimbal stamps by its own boot, so only its arrival says when it spoke.
                self._reader.feed(message, now_s - self._offset_s)
            self._heard.notify_all()

    def _hear_heartbeat(self, message: Message, now_s: float) -> None:
        system = message.get_srcSystem()
        if self.system_id not in (None, system):
            self._other_systems.add(system)
            return
        self.system_id = self._reader.system_id = system
        self.heartbeat, self._heartbeat_s = message, now_s
        self._link.identity = companion(system)
        if now_s - self._requested_s >= REQUEST_PERIOD_S:
            self._request_streams(now_s)
        if self._settings.link_delay_s is None:
            self._timesync_ns = [*self._timesync_ns[-9:], round(now_s * 1e9)]
            self._link.send(mavlink.MAVLink_timesync_message(0, self._timesync_ns[-1]))

    def _hear_stamped(self, message: Message, now_s: float) -> None:
        boot_s = message.time_boot_ms / 1000
        if boot_s < self._newest_boot_s - REBOOT_S:
            self._start_afresh()
        elif now_s - self._stamp_arrived_s > LOST_AFTER_S:
            # It may have rebooted unheard, and run since for longer than it had before.
            self._offsets = RecentMinimum(OFFSET_WINDOW_S)
        self._newest_boot_s, self._stamp_arrived_s = max(boot_s, self._newest_boot_s), now_s
        self._offset_s = self._offsets.add(now_s - boot_s, now_s)
        if message.get_type() != "SYSTEM_TIME":
            self._reader.feed(message, boot_s)
        elif EARLIEST_UTC.timestamp() < message.time_unix_usec / 1e6 < LATEST_UTC.timestamp():
            self._utc_offset_s = message.time_unix_usec / 1e6 - boot_s + self._boot_s(0)

    def _hear_timesync(self, message: Message, now_s: float) -> None:
        if message.tc1 and message.ts1 in self._timesync_ns:
            self._link_delay_s = self._round_trips.add(now_s - message.ts1 / 1e9, now_s) / 2

    def _request_streams(self, now_s: float) -> None:
        """Asks again for whatever is slow: a request may be lost, and a ground station may undo it."""
        rate_hz = self._settings.rate_hz
        wanted_hz = {
            "ATTITUDE": rate_hz,
            "GLOBAL_POSITION_INT": rate_hz / 2,
            "GIMBAL_DEVICE_ATTITUDE_STATUS": rate_hz / 2,
            "GPS_RAW_INT": 1,
            "SYSTEM_TIME": 1,
            "HOME_POSITION": 0.2,
        }
        first = math.isinf(self._requested_s)
        for kind, hz in wanted_hz.items():
            if (
                first
                or self.received[kind] - self._received_then[kind] < hz * (now_s - self._requested_s) / 2
            ):
                self._link.send(
                    mavlink.MAVLink_command_long_message(
                        self.system_id,
                        mavlink.MAV_COMP_ID_AUTOPILOT1,
                        mavlink.MAV_CMD_SET_MESSAGE_INTERVAL,
                        0,
                        getattr(mavlink, f"MAVLINK_MSG_ID_{kind}"),
                        1e6 / hz,
                        *[0] * 5,
                    )
                )
        self._requested_s, self._received_then = now_s, self.received.copy()
