"""Serves a station from a thread of its own."""

import ipaddress
import os
import shutil
import socket
import threading
import time
from contextlib import ExitStack

import uvicorn

from gcs_server.access.certificate import station_certificate
from gcs_server.access.roles import Role
from gcs_server.station import Station
from gcs_server.storage.tables import Setting
from gcs_server.web.app import create_app
from sweep_core.errors import InputError, SkysweepError
from sweep_core.link.credentials import offered_locally

MAX_CONNECTIONS = 1000


class StationServer:
    def __init__(
        self,
        station: Station,
        host: str = "127.0.0.1",
        port: int = 0,
        tls: bool | None = None,
        url: str | None = None,
    ) -> None:
        """TLS is on beyond loopback unless `tls` says otherwise. `url` is the address to give out."""
        self._station, self._socket = station, _listen(host, port)
        bound, self.port = self._socket.getsockname()[:2]
        address = ipaddress.ip_address(bound)
        self.loopback_only = address.is_loopback
        self.certificate = (
            station_certificate(station.folder) if (not address.is_loopback if tls is None else tls) else None
        )
        here = ("127.0.0.1" if address.version == 4 else "::1") if address.is_unspecified else bound
        self.local_url = self._url(here)
        self.url = (url or self._url(_network_address() or here if address.is_unspecified else bound)).rstrip(
            "/"
        )
        self._server = uvicorn.Server(
            uvicorn.Config(
                create_app(station, self.url),
                log_level="warning",
                access_log=False,
                server_header=False,
                lifespan="off",
                ws="none",
                limit_concurrency=MAX_CONNECTIONS,
                timeout_keep_alive=30,
                timeout_graceful_shutdown=3,
                ssl_certfile=self.certificate.path if self.certificate else None,
            )
        )
        self._thread = threading.Thread(
            target=self._server.run, args=([self._socket],), name="station", daemon=True
        )
        self._cleanup = ExitStack()

    def __enter__(self) -> "StationServer":
        with ExitStack() as cleanup:
            cleanup.callback(self._stop)
            self._station.incidents.ensure_one()
            shutil.rmtree(self._station.scratch)
            self._station.scratch.mkdir(mode=0o700)
            with self._station.database.write() as session:
                session.merge(Setting(name="url", value=self.url))
            self._thread.start()
            while not self._server.started:
                self.check()
                time.sleep(0.01)
            access = self._station.fleet.local_credentials(self.local_url)
            cleanup.enter_context(offered_locally(access))
            cleanup.enter_context(self._station.terrain.watching())
            cleanup.callback(self._station.uploads.stop)
            self._station.uploads.start(self.local_url)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def check(self) -> None:
        if not self._thread.is_alive():
            raise SkysweepError("the station's web server stopped")

    def sign_in_link(self, name: str = "Admin", role: Role = "admin") -> str:
        return self._station.accounts.invite(name, role).link(self.url)

    def _stop(self) -> None:
        self._server.should_exit = True
        if self._thread.is_alive():
            self._thread.join()
        self._socket.close()

    def _url(self, host: str) -> str:
        return (
            f"{'https' if self.certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{self.port}"
        )


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"cannot serve on {host} port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _network_address() -> str | None:
    """This computer's address on a private network if it has one, read from its interfaces."""
    import ifaddr

    found = (
        ipaddress.ip_address(one.ip)
        for adapter in ifaddr.get_adapters()
        for one in adapter.ips
        if one.is_IPv4 and isinstance(one.ip, str)
    )
    usable = [address for address in found if not address.is_loopback]
    # Containers and virtual machines take 172.x, and an unplugged port takes 169.254.x.
    usable.sort(key=lambda address: (address.is_link_local, not address.is_private, address.packed[0] == 172))
    return str(usable[0]) if usable else None
