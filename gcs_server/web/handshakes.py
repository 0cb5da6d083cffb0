"""Accepts TLS connections. Left to uvicorn, any number could sit in their handshake, each for a minute."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

from gcs_server.web.connections import greediest

MAX_HANDSHAKES = 200
HANDSHAKE_S = 10
RETRY_S = 0.1


class Handshakes:
    def __init__(self, context: ssl.SSLContext, new_connection: Callable[[], asyncio.Protocol]) -> None:
        self._context, self._new_connection = context, new_connection
        self._addresses: dict[socket.socket, str] = {}
        """Of the handshakes under way, oldest first."""
        self._tasks: set[asyncio.Task[None]] = set()

    async def accept_from(self, listener: socket.socket) -> None:
        """Until it is cancelled."""
        listener.setblocking(False)
        while True:
            try:
                client, (address, *_) = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # The client has gone already, or this process is out of files for now.
                await asyncio.sleep(RETRY_S)
                continue
            self._addresses[client] = address
            self._tasks.add(task := asyncio.create_task(self._secure(client)))
            task.add_done_callback(self._tasks.discard)
            if len(self._addresses) > MAX_HANDSHAKES:
                del self._addresses[dropped := greediest(self._addresses)[0]]
                with suppress(OSError):
                    dropped.shutdown(socket.SHUT_RDWR)

    async def _secure(self, client: socket.socket) -> None:
        # It fails for every browser that has yet to accept the certificate, so that is not logged.
        with suppress(OSError):
            await asyncio.get_running_loop().connect_accepted_socket(
                self._new_connection, client, ssl=self._context, ssl_handshake_timeout=HANDSHAKE_S
            )
        self._addresses.pop(client, None)
