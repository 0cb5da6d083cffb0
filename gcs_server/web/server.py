"""Serves a station. This process is its first worker, and alone does what must be done once."""

import ipaddress
import shutil
from contextlib import ExitStack

from gcs_server.access.certificate import station_certificate
from gcs_server.access.roles import Role
from gcs_server.monitoring.metrics import counted_together
from gcs_server.station import Station
from gcs_server.storage.tables import Setting
from gcs_server.web.addresses import listen, network_address
from gcs_server.web.worker import Serving, Worker
from gcs_server.web.worker_processes import WorkerProcesses
from sweep_core.errors import InputError
from sweep_core.link.credentials import offered_locally


class StationServer:
    def __init__(
        self,
        station: Station,
        host: str = "127.0.0.1",
        port: int = 0,
        tls: bool | None = None,
        url: str | None = None,
        workers: int = 1,
    ) -> None:
        """TLS is on beyond loopback unless `tls` says otherwise. `url` is the address to give out."""
        if workers > 1 and not station.database.kind.serves_workers:
            raise InputError("several workers need PostgreSQL: see --db and `skysweep move-database`")
        self._station, self._socket = station, listen(host, port)
        bound, self.port = self._socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.certificate = (
            station_certificate(station.folder) if (not address.is_loopback if tls is None else tls) else None
        )
        here = ("127.0.0.1" if address.version == 4 else "::1") if address.is_unspecified else bound
        self.local_url = self._url(here, self.port)
        found = (network_address() or here) if address.is_unspecified else bound
        self.url = (url or self._url(found, self.port)).rstrip("/")
        self._serving = Serving(self.url, self.certificate, workers)
        self._others: WorkerProcesses | None = None
        self._running = ExitStack()

    def __enter__(self) -> "StationServer":
        station = self._station
        with ExitStack() as running:
            sockets = [running.enter_context(self._socket)]
            station.incidents.ensure_one()
            shutil.rmtree(station.scratch)
            station.scratch.mkdir(mode=0o700)
            with station.database.write() as session:
                session.merge(Setting(name="url", value=self.url))
            if self._serving.workers > 1:
                running.enter_context(counted_together(station.scratch / "metrics"))
                sockets.append(running.enter_context(listen("127.0.0.1", 0)))
                owner_url = self._url(*sockets[-1].getsockname())
                self._others = WorkerProcesses(station, self._socket, self._serving, owner_url)
            # A search that was cut short goes on now. It waits for its station like any agent.
            running.callback(station.uploads.stop)
            station.uploads.start(self.local_url)
            self._worker = running.enter_context(Worker(station, sockets, self._serving))
            running.enter_context(offered_locally(station.fleet.local_credentials(self.local_url)))
            if self._others:
                running.enter_context(self._others)
            self._running = running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    def check(self) -> None:
        """Call it about twice a second."""
        self._worker.check()
        if self._others:
            self._others.replace_the_dead()
            self._station.feed.alarms.announce()

    def sign_in_link(self, name: str = "Admin", role: Role = "admin") -> str:
        return self._station.accounts.invite(name, role).link(self.url)

    def _url(self, host: str, port: int) -> str:
        return f"{'https' if self.certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{port}"
