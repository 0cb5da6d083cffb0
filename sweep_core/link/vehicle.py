"""An autopilot on a live link, with blocking calls for missions and commands."""

import queue
import threading
import time
from collections.abc import Sequence
from functools import partial

from sweep_core.link import flight_commands, missions
from sweep_core.link.autopilot import AutopilotState, is_autopilot_heartbeat
from sweep_core.link.codec import Message
from sweep_core.link.dialogue import Dialogue, Result, Script, VehicleError
from sweep_core.link.missions import ListName, Progress
from sweep_core.link.transport import MavlinkLink
from sweep_core.records.mission import MissionItem

TICK_S = 0.05


class Vehicle:
    """Calls raise VehicleError. A command never waits behind another call: it cancels an earlier command.

    With no `system`, this is the first autopilot heard, and it refuses to act once it hears a second.
    """

    def __init__(self, link: MavlinkLink, system: int | None = None) -> None:
        self.state: AutopilotState | None = None
        self._link, self._system = link, system
        self._systems_heard: set[int] = set()
        self._heard = threading.Event()
        self._transferring = threading.Lock()
        self._ordering = threading.Lock()
        self._latest_order = threading.Event()
        self._unverified: set[ListName] = set()
        self.close = link.subscribe(self._on_heartbeat, "HEARTBEAT")

    def wait_until_heard(self, timeout_s: float = 10) -> AutopilotState:
        if not self._heard.wait(timeout_s) or self.state is None:
            which = "no autopilot" if self._system is None else f"no autopilot with system id {self._system}"
            raise VehicleError(self._link.problem or f"{which} has been heard on {self._link.address}")
        return self.state

    def upload_mission(self, items: Sequence[MissionItem], progress: Progress | None = None) -> None:
        """Returns once the mission, given without home, has been read back and found the same."""
        if self.state and self.state.armed and self.state.mode == "Auto":
            # ArduPilot flies each item as it arrives, mixed with the old ones.
            raise VehicleError("the aircraft is flying its mission: pause it before uploading another")
        self._upload("mission", items, progress)

    def upload_fence(self, items: Sequence[MissionItem], progress: Progress | None = None) -> None:
        """Whether the autopilot enforces its fence is one of its own parameters, which this leaves alone."""
        self._upload("fence", items, progress)

    def download_mission(self, progress: Progress | None = None) -> list[MissionItem]:
        return self._transfer(partial(missions.download, name="mission", progress=progress))

    def launch(self) -> None:
        self._order(flight_commands.launch, flies_mission=True)

    def resume(self) -> None:
        self._order(flight_commands.resume, flies_mission=True)

    def pause(self) -> None:
        self._order(flight_commands.pause)

    def return_home(self) -> None:
        self._order(flight_commands.return_home)

    def go_to(self, lat: float, lon: float, alt_amsl_m: float) -> None:
        self._order(partial(flight_commands.go_to, lat=lat, lon=lon, alt_amsl_m=alt_amsl_m))

    def _on_heartbeat(self, message: Message) -> None:
        if is_autopilot_heartbeat(message) and self._system in (None, message.get_srcSystem()):
            self._systems_heard.add(message.get_srcSystem())
            if self.state is None or self.state.system == message.get_srcSystem():
                self.state = AutopilotState.of(message)
                self._heard.set()

    def _upload(self, name: ListName, items: Sequence[MissionItem], progress: Progress | None) -> None:
        self._transfer(partial(missions.upload, items=items, name=name, progress=progress), replaces=name)

    def _transfer(self, script: Script[Result], replaces: ListName | None = None) -> Result:
        if not self._transferring.acquire(blocking=False):
            raise VehicleError("another mission or fence is being transferred: wait for it")
        try:
            replaced = {replaces} if replaces else set()
            self._unverified |= replaced
            result = self._converse(script, cancelled=threading.Event())
            self._unverified -= replaced
            return result
        finally:
            self._transferring.release()

    def _order(self, script: Script[None], *, flies_mission: bool = False) -> None:
        if flies_mission and (unverified := sorted(self._unverified)):
            raise VehicleError(f"the {unverified[0]} on board has not been verified: upload it again")
        with self._ordering:
            self._latest_order.set()
            cancelled = self._latest_order = threading.Event()
        self._converse(script, cancelled)

    def _converse(self, script: Script[Result], cancelled: threading.Event) -> Result:
        state = self.wait_until_heard(timeout_s=3)
        if len(self._systems_heard) > 1:
            raise VehicleError(
                f"autopilots {sorted(self._systems_heard)} share this link: say which is meant"
            )
        arrived: queue.SimpleQueue[Message] = queue.SimpleQueue()
        unsubscribe = self._link.subscribe(arrived.put)
        try:
            dialogue, message = Dialogue(script, self._link.identity, state, time.monotonic()), None
            while True:
                outgoing = dialogue.step(time.monotonic(), message)
                with self._ordering:  # Nothing of a cancelled order may leave after the one that replaced it.
                    if cancelled.is_set():
                        raise VehicleError("a later order replaced this one")
                    for reply in outgoing:
                        self._link.send(reply)
                if dialogue.is_over:
                    return dialogue.result
                try:
                    message = arrived.get(timeout=TICK_S)
                except queue.Empty:
                    message = None
        finally:
            unsubscribe()
