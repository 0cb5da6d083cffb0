"""The figures and alerts by which an operator knows that the agent is really searching."""

import logging
import re
import threading
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from sweep_core.records.status import AgentStatus

WINDOW_S = 5.0
LINGER_S = 10.0
"""A passing trouble is shown this long, so that a status sent every few seconds cannot miss it."""
HOT_C = 90
THERMAL_ZONES = Path("/sys/class/thermal")

log = logging.getLogger(__name__)


class Health:
    """One thread notes frames and troubles while another asks. Times are on the agent's clock."""

    def __init__(self, now_s: float) -> None:
        self.frames_dropped = 0
        self._started_s = now_s
        self._frames: deque[tuple[float, float]] = deque()
        self._last_arrived_s: float | None = None
        self._troubles: dict[str, tuple[float, str]] = {}
        self._logged: dict[str, str] = {}
        self._lock = threading.Lock()

    def frame_done(self, arrived_s: float, now_s: float) -> None:
        with self._lock:
            self._frames.append((now_s, now_s - arrived_s))
            self._last_arrived_s = arrived_s
            self._forget(now_s)

    def trouble(self, subject: str, text: str, now_s: float) -> None:
        with self._lock:
            self._troubles[subject] = now_s, f"{subject}: {text}"

    def frame_rate_and_age(self, now_s: float) -> tuple[float, float | None]:
        """The age is the worst of late, from a frame's arrival to the commit of what was found in it."""
        with self._lock:
            self._forget(now_s)
            if not self._frames:
                return 0, None if self._last_arrived_s is None else now_s - self._last_arrived_s
            span_s = min(WINDOW_S, max(now_s - self._started_s, 1))
            return len(self._frames) / span_s, max(age_s for _, age_s in self._frames)

    def troubles(self, now_s: float) -> list[str]:
        with self._lock:
            return [text for at_s, text in self._troubles.values() if now_s - at_s < LINGER_S]

    def log_changes(self, alerts: Iterable[str]) -> None:
        # An alert whose count or age has gone up is still the same alert.
        current = {re.sub(r"[0-9]+", "", alert): alert for alert in alerts}
        for key in current.keys() - self._logged.keys():
            log.warning("%s", current[key])
        for key in self._logged.keys() - current.keys():
            log.info("Over: %s", self._logged[key])
        self._logged = current

    def _forget(self, now_s: float) -> None:
        while self._frames and self._frames[0][0] <= now_s - WINDOW_S:
            self._frames.popleft()


def temperature_c(zones: Path = THERMAL_ZONES) -> float | None:
    """The hottest of the chips that Linux reports on; None on other systems."""
    readings = []
    for zone in zones.glob("thermal_zone*"):
        try:
            # A Jetson Nano's power chip always says 100.
            if not (zone / "type").read_bytes().startswith(b"PMIC"):
                readings.append(int((zone / "temp").read_bytes()) / 1000)
        except (OSError, TypeError, ValueError):
            continue  # A part that is powered down has no reading.
    return max(readings, default=None)


def describe_status(status: AgentStatus) -> str:
    parts = [f"{status.frames_per_s:.1f} frames/s"]
    if status.frames_dropped:
        parts.append(f"{status.frames_dropped} dropped")
    if status.frame_age_s is not None:
        parts.append(f"frame age {status.frame_age_s:.2f} s")
    if status.temperature_c is not None:
        parts.append(f"{status.temperature_c:.0f} C")
    if status.disk_free_bytes is not None:
        parts.append(f"{status.disk_free_bytes / 2**30:.1f} GB free")
    return ", ".join([*parts, f"{status.sightings_aboard} sightings aboard"])
