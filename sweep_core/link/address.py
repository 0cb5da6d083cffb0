"""Where a MAVLink link goes, as users write it."""

import re
from dataclasses import dataclass

from sweep_core.errors import InputError

DEFAULT_BAUD = 57600
_FORMS = "udpin:HOST:PORT, udpout:HOST:PORT, tcp:HOST:PORT, tcpin:HOST:PORT or serial:DEVICE:BAUD"
# As in MAVProxy and MAVSDK, plain udp listens and plain tcp connects.
_LISTENS = {"udp": True, "udpin": True, "udpout": False, "tcp": False, "tcpout": False, "tcpin": True}
_NETWORK = re.compile(
    r"(?P<scheme>\w+):(//)?(\[(?P<v6>[0-9a-f:.%\w]+)\]|(?P<host>[\w.-]*)):(?P<port>[0-9]{1,5})/?"
)
_SERIAL = re.compile(r"(serial:(//)?)?(?P<device>/.+?|COM[0-9]+)([:,](?P<baud>[0-9]{1,8}))?", re.IGNORECASE)


@dataclass(frozen=True)
class NetworkAddress:
    protocol: str
    listens: bool
    host: str
    port: int

    def __str__(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{self.protocol}{'in' if self.listens else 'out'}:{host}:{self.port}"


@dataclass(frozen=True)
class SerialAddress:
    device: str
    baud: int

    def __str__(self) -> str:
        return f"serial:{self.device}:{self.baud}"


Address = NetworkAddress | SerialAddress


def parse_address(text: str) -> Address:
    if (serial := _SERIAL.fullmatch(text.strip())) and (
        serial[1] or serial["device"].lower().startswith(("/dev/", "com"))
    ):
        baud = int(serial["baud"] or DEFAULT_BAUD)
        if not 1200 <= baud <= 12_000_000:
            raise InputError(f"{baud} in {text!r} is not a baud rate: radios mostly use {DEFAULT_BAUD}")
        return SerialAddress(serial["device"], baud)
    network = _NETWORK.fullmatch(text.strip().lower())
    if network is None or network["scheme"] not in _LISTENS:
        raise InputError(f"{text!r} is not a MAVLink address: write {_FORMS}")
    listens, host, port = _LISTENS[network["scheme"]], network["v6"] or network["host"], int(network["port"])
    if not host:
        hint = "127.0.0.1 for this machine alone, or 0.0.0.0 for every network" if listens else "the peer's"
        raise InputError(f"{text!r} names no host: give {hint}")
    if port > 65535 or (port == 0 and not listens):
        raise InputError(f"{port} in {text!r} is not a port")
    return NetworkAddress(network["scheme"][:3], listens, host, port)
