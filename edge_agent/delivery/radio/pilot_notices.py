"""Short STATUSTEXT messages for a pilot who has only QGroundControl or Mission Planner."""

import math
import threading
from collections.abc import Iterable

from edge_agent.delivery.outbox import urgency
from sweep_core.link.codec import Message, mavlink
from sweep_core.records.sighting import Sighting

SPACING_S = 5.0
"""Ground stations read these aloud."""
MAX_WAITING = 12
REMEMBERED = 4096


class PilotNotices:
    """Announces each sighting once, the best first. In a crowd the faintest go unannounced."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: dict[str, Sighting] = {}
        self._told: dict[str, None] = {}
        self._told_at_s = -math.inf

    def note(self, sightings: Iterable[Sighting]) -> None:
        with self._lock:
            self._waiting.update((s.id, s) for s in sightings if s.id not in self._told)
            best_first = sorted(self._waiting.values(), key=urgency, reverse=True)
            self._waiting = {sighting.id: sighting for sighting in best_first[:MAX_WAITING]}

    def next_message(self, now_s: float) -> Message | None:
        with self._lock:
            if not self._waiting or now_s - self._told_at_s < SPACING_S:
                return None
            sighting = self._waiting.pop(next(iter(self._waiting)))
            self._told[sighting.id], self._told_at_s = None, now_s
            if len(self._told) > REMEMBERED:
                del self._told[next(iter(self._told))]
            position = sighting.position
            place = f"{position.lat:.5f},{position.lon:.5f}" if position else "no position"
            more = f" +{len(self._waiting)} more" if self._waiting else ""
        text = f"{sighting.kind.capitalize()}? {sighting.score:.0%} {place}{more}"
        return mavlink.MAVLink_statustext_message(mavlink.MAV_SEVERITY_NOTICE, text.encode())
