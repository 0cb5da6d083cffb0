"""Kills a delivering agent and a real station at random, and checks the station against what was committed.

The agent is the real outbox and both real senders, fed with made-up sightings so that it can say exactly
what it has committed. Both are forked from a process that has done their imports, so that a restart is quick.
"""

import multiprocessing
import os
import random
import select
import shutil
import socket
import sqlite3
import sys
import threading
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from dataclasses import replace

from support.deliveries import footprint, keyframe, picture, textured_jpeg
from support.sightings import sighting

from edge_agent.delivery.http import HttpSender
from edge_agent.delivery.outbox import Outbox
from edge_agent.delivery.radio import RadioSender
from gcs_server.station import Station
from skysweep.cli import main
from skysweep.simulator.radio import RadioSettings
from skysweep.simulator.udp import UdpRadio
from sweep_core.link.codec import companion
from sweep_core.link.transport import MavlinkLink

RADIO = RadioSettings(loss=0.2, repeat=0.1, delay_s=0.03)
SMALL_DISK_BYTES = 512 * 2**20
PRELOADED = ["skysweep.cli", "gcs_server.web.server", "gcs_server.radio.service", "alembic.command"]
PRELOADED += [
    "edge_agent.delivery.http",
    "edge_agent.delivery.radio",
    "sweep_core.search.appearance",
    "httpcore",
]


def command(*arguments):
    sys.argv = ["skysweep", *map(str, arguments)]
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    main()


def fly(outbox_path, credentials, radio_address, seed, diary):
    rng, jpeg, tracked = random.Random(seed), textured_jpeg(side_px=32), []
    with (
        Outbox(outbox_path, reserve_bytes=2**20) as outbox,
        HttpSender(outbox, credentials) as http,
        MavlinkLink(radio_address, companion(1)) as link,
        RadioSender(outbox, credentials, link, 2000),
    ):
        http.start()
        while True:
            if len(tracked) < 3 or rng.random() < 0.3:
                tracked = [
                    *tracked[-4:],
                    sighting(rng.uniform(0, 5e4), rng.uniform(0, 5e4), model="revision 1"),
                ]
                seen = tracked[-1]
            else:
                index = rng.randrange(len(tracked))
                revision = tracked[index].revision + 1
                update = {"revision": revision, "model": f"revision {revision}", "score": rng.random()}
                seen = tracked[index] = tracked[index].model_copy(update=update)
            diary.send(("tried", seen.id, seen.revision))
            pictures = [picture(seen, kind, jpeg) for kind in ("thumbnail", "crop")]
            durable = outbox.add([seen], pictures, [footprint()], [keyframe(jpeg)] * (rng.random() < 0.05))
            diary.send(("committed" if durable else "refused", seen.id, seen.revision))
            if outbox.backlog().sightings <= 8:
                diary.send(("caught up", seen.id, seen.revision))
            time.sleep(rng.choice((0, 0, 0.02, 0.2)))


class Cable:
    """Relays loopback TCP to a port. While `cut`, it breaks each connection, in the middle if need be."""

    def __init__(self, port):
        self.cut, self._port = False, port
        self._server = socket.create_server(("127.0.0.1", 0))
        self.port = self._server.getsockname()[1]
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._relay, daemon=True)
        self._thread.start()

    def close(self):
        self._stop.set()
        self._thread.join()

    def _relay(self):
        ends = {}
        while not self._stop.is_set():
            for near in select.select([self._server, *ends], [], [], 0.1)[0]:
                if near is self._server:
                    near = self._server.accept()[0]
                    try:
                        ends[near] = far = socket.create_connection(("127.0.0.1", self._port))
                        ends[far] = near
                    except OSError:
                        near.close()
                elif near in ends:
                    with suppress(OSError):
                        if (data := near.recv(2**16)) and not self.cut:
                            ends[near].sendall(data)
                            continue
                    far = ends.pop(near)
                    del ends[far]
                    near.close(), far.close()
        for end in [self._server, *ends]:
            end.close()


class Trial:
    """With `small_disk`, a file fills `folder`'s own disk. Otherwise a size limit refuses every write."""

    def __init__(self, folder, seed, small_disk=False):
        assert not small_disk or shutil.disk_usage(folder).total <= SMALL_DISK_BYTES, "that disk is not small"
        self.folder, self.rng, self.small_disk = folder, random.Random(seed), small_disk
        self.running = {}
        self.events, self.said = Counter(), {"tried": {}, "committed": {}, "refused": {}, "caught up": {}}

    def run(self, kills):
        from support.streams import unused_port

        self.processes = multiprocessing.get_context("forkserver")
        self.processes.set_forkserver_preload(PRELOADED)
        self.port = unused_port()
        with Station(self.folder / "station") as station:
            station.incidents.open("Crashes")
            self.credentials = station.fleet.add("Crash", f"http://127.0.0.1:{self.port}")
        config = self.folder / "agent.toml"
        config.write_text(self.credentials.to_toml(), encoding="utf-8")
        with ExitStack() as stack:
            self.radio = stack.enter_context(UdpRadio(RADIO, self.rng.randrange(1000)))
            self.cable = stack.enter_context(closing(Cable(self.port)))
            stack.callback(lambda: [(process.kill(), process.join()) for process in self.running.values()])
            self._start("station")
            self._start("agent")
            faults = [self._no_fault, self._cut_network, self._cut_both_links, self._fill_disk]
            for number in range(kills):
                if number % 5 in (0, 2):  # Other kills land while an earlier backlog is being sent.
                    self._wait_for_news("caught up")
                with ExitStack() as fault:
                    faults[number % len(faults)](fault)
                    time.sleep(self.rng.uniform(0.1, 0.9))
                    if self.rng.random() < 0.5:  # The kill may as well land in the recovery.
                        fault.close()
                        time.sleep(self.rng.uniform(0, 0.4))
                    victim = "station" if number % 3 == 1 else "agent"
                    self._kill(victim)
                self.events[f"{victim} kills"] += 1
                self._start(victim)
            self._wait_for_news("caught up")
            self._cut_both_links(stack)
            self._wait_for_commits(3)
            self._kill("agent")
            arguments = "outbox", "import", self.folder / "aircraft", "--config", config
            importer = self.processes.Process(target=command, args=arguments)
            importer.start()
            importer.join()
            # On a small disk the station rightly refuses keyframes.
            assert importer.exitcode == 0 or self.small_disk, (
                "the dead aircraft's outbox could not be imported"
            )
        return self._faults()

    def _no_fault(self, undo):
        pass

    def _cut_network(self, undo):
        self.events["network outages"] += 1
        self.cable.cut = True
        undo.callback(setattr, self.cable, "cut", False)

    def _cut_both_links(self, undo):
        self._cut_network(undo)
        self.events["radio outages"] += 1
        for channel in (self.radio.uplink, self.radio.downlink):
            channel.settings = replace(RADIO, loss=1)
            undo.callback(setattr, channel, "settings", RADIO)

    def _fill_disk(self, undo):
        import resource

        self.events["full disks"] += 1
        if self.small_disk:
            filler, stop = self.folder / "filler", threading.Event()

            def keep_full():
                with filler.open("wb", buffering=0) as file:
                    while not stop.is_set():
                        try:
                            file.write(bytes(2**20))
                        except OSError:
                            stop.wait(0.2)

            hog = threading.Thread(target=keep_full)
            hog.start()
            undo.callback(lambda: (stop.set(), hog.join(), filler.unlink()))
            self._wait_for_news("refused")
            return

        def limit(process, size):
            if process.is_alive():
                resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

        for process in self.running.values():
            limit(process, 0)
            undo.callback(limit, process, resource.RLIM_INFINITY)
        self._wait_for_news("refused")

    def _start(self, name):
        if name == "station":
            radio = f"udpout:127.0.0.1:{self.radio.ground_port}"
            arguments = "station", "--data", self.folder / "station", "--port", self.port, "--mavlink", radio
            self.running[name] = self.processes.Process(target=command, args=arguments)
            self.running[name].start()
            self._wait_until(self._station_listens)
            return
        heard, diary = self.processes.Pipe(duplex=False)
        credentials = self.credentials.model_copy(update={"url": f"http://127.0.0.1:{self.cable.port}"})
        radio = f"udpout:127.0.0.1:{self.radio.air_port}"
        arguments = self.folder / "aircraft" / "outbox.sqlite", credentials, radio, self.rng.random(), diary
        self.running[name] = self.processes.Process(target=fly, args=arguments)
        with diary:
            self.running[name].start()
        self.listener = threading.Thread(target=self._listen, args=(heard,))
        self.listener.start()
        self._wait_for_commits(1)

    def _station_listens(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def _listen(self, diary):
        with diary, suppress(EOFError):
            while True:
                word, id, revision = diary.recv()
                self.said[word][id] = revision

    def _wait_for_news(self, word):
        before = dict(self.said[word])
        self._wait_until(lambda: dict(self.said[word]) != before)

    def _wait_for_commits(self, count):
        wanted = len(self.said["committed"]) + count
        self._wait_until(lambda: len(self.said["committed"]) >= wanted)

    def _wait_until(self, condition):
        deadline_s = time.monotonic() + 120
        while not condition():
            for name, process in self.running.items():
                assert process.is_alive(), f"the {name} ended by itself, with status {process.exitcode}"
            assert time.monotonic() < deadline_s, "a process is stuck"
            time.sleep(0.02)

    def _kill(self, name):
        process = self.running.pop(name)
        assert process.is_alive(), f"the {name} died by itself"
        process.kill()
        process.join()
        if name == "agent":
            self.listener.join()

    def _faults(self):
        """A revision that was tried but never reported committed may be stored or not."""
        with closing(sqlite3.connect(self.folder / "station" / "station.sqlite")) as db:
            rows = db.execute(
                "SELECT id, revision, abridged, json_extract(record, '$.model') FROM sightings"
            ).fetchall()
            crops = dict(db.execute("SELECT sighting_id, revision FROM pictures WHERE kind = 'crop'"))
        copies, stored = Counter(row[0] for row in rows), {row[0]: row[1:] for row in rows}
        faults = [f"{id} is stored {count} times" for id, count in copies.items() if count > 1]
        faults += [f"{id} was never seen" for id in stored if id not in self.said["tried"]]
        for id, committed in self.said["committed"].items():
            revision, abridged, model = stored.get(id, (0, False, "revision 0"))
            if not committed <= revision <= self.said["tried"][id] or model != f"revision {revision}":
                faults.append(f"{id} was committed at revision {committed} and is stored at {revision}")
            elif (abridged and revision == committed) or crops.get(id, 0) < committed:
                faults.append(f"{id} is not stored in full")
        return faults
