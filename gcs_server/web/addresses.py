"""The socket that the station listens on, and the address at which others can reach it."""

import ipaddress
import os
import socket

from sweep_core.errors import InputError


def listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise InputError(f"cannot serve on {host} port {port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def network_address() -> str | None:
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
