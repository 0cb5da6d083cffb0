"""Sends a scan's findings to a station while the scan goes on."""

from collections.abc import Callable, Sequence
from pathlib import Path

from edge_agent.delivery.client import StationUnreachable
from edge_agent.delivery.http import HttpSender
from edge_agent.delivery.outbox import Outbox
from edge_agent.scan.steps import Step
from sweep_core.errors import SkysweepError
from sweep_core.link.credentials import StationAccess

YEAR_2000_UNIX_S = 946_684_800
# More than any tracked sighting uses.
REVISIONS_PER_FILE = 10_000


class Uplink:
    """What cannot be sent waits in the outbox for the next run."""

    def __init__(
        self,
        outbox_path: Path,
        access: StationAccess,
        warn: Callable[[str], None],
        placing_files: Sequence[Path],
    ) -> None:
        self._warn = warn
        self._revisions_ahead = _revisions_ahead(placing_files)
        self._outbox = Outbox(outbox_path, incident_id=access.incident_id)
        self._sender = HttpSender(self._outbox, access)
        try:
            self._sender.check()
        except StationUnreachable as error:
            warn(f"{error}; searching meanwhile")
        self._sender.start()

    def close(self) -> None:
        self._sender.close()
        self._outbox.close()

    def send(self, step: Step) -> None:
        if found := step.findings:
            keyframes = [step.keyframe] if step.keyframe else []
            sightings = [
                one.model_copy(update={"revision": one.revision + self._revisions_ahead})
                for one in found.sightings
            ]
            self._outbox.add(sightings, found.pictures, found.footprints, keyframes)

    def finish(self) -> None:
        left = self._sender.drain()
        for alert in self._outbox.alerts():
            self._warn(alert)
        if left:
            raise SkysweepError(
                f"{left} did not reach the station ({self._sender.problem}); scan again to send them"
            )


def _revisions_ahead(placing_files: Sequence[Path]) -> int:
    """Rises with one more terrain, log or camera file, or a newer one, and with nothing else.

    So a second scan moves the station's hits if it knows better, and otherwise changes nothing.
    """
    newest_s = max((path.stat().st_mtime - YEAR_2000_UNIX_S for path in placing_files), default=0)
    return int(min(max(newest_s, 0), 2e9)) + REVISIONS_PER_FILE * min(len(placing_files), 1000)
