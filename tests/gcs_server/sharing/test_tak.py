import asyncio
import socket
import subprocess
import sys
from configparser import ConfigParser
from contextlib import contextmanager

import pytak
import pytest
from lxml import etree
from support.sightings import sighting

from gcs_server.access.roles import CONSOLE
from gcs_server.sharing.tak import TakSender
from sweep_core.errors import InputError

pytestmark = pytest.mark.skipif(not hasattr(socket, "AF_UNIX"), reason="taky needs Unix sockets")

PING = (
    b'<event version="2.0" uid="ping" type="t-x-c-t" how="m-g" time="2026-01-01T00:00:00Z" '
    b'start="2026-01-01T00:00:00Z" stale="2026-01-01T00:01:00Z">'
    b'<point lat="0" lon="0" hae="0" ce="1" le="1"/></event>'
)
# taky reads its own version through pkg_resources, which setuptools no longer has.
TAKY = """
import importlib.metadata as found, sys, types
sys.modules["pkg_resources"] = types.SimpleNamespace(
    get_distribution=found.distribution, DistributionNotFound=found.PackageNotFoundError
)
from taky.cot.__main__ import main
main()
"""


@contextmanager
def taky(folder, port):
    (folder / "taky.conf").write_text(
        f"[taky]\nbind_ip=127.0.0.1\nroot_dir={folder}\n[cot_server]\nport={port}\n"
    )
    with subprocess.Popen([sys.executable, "-c", TAKY, "-c", "taky.conf"], cwd=folder) as server:
        try:
            yield server
        finally:
            server.kill()


async def until(condition):
    while not condition():
        await asyncio.sleep(0.1)


@pytest.mark.timeout(180)
async def test_a_confirmed_hit_reaches_a_tak_client_and_is_withdrawn_with_its_verdict(
    station, deliver, tmp_path_factory
):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url = f"tcp://127.0.0.1:{port}"
    person, _ = deliver(sighting(0, score=0.9), sighting(100))
    with TakSender(station.database, url) as sender:
        await until(lambda: sender.problem)
        with taky(tmp_path_factory.mktemp("tak"), port) as server:
            await until(lambda: not sender.problem or server.poll() is not None)
            assert server.poll() is None
            config = ConfigParser({"COT_URL": url, "TAK_PROTO": "0"})["DEFAULT"]
            reader, writer = await pytak.protocol_factory(config)
            receiver = pytak.RXWorker(asyncio.Queue(), config, reader)
            writer.write(PING)
            await receiver.readcot()  # The answer to a ping shows that the server has taken the client on.

            station.reviews.judge({person.id: 0}, "person", CONSOLE)
            shown = etree.fromstring((await receiver.readcot()).strip())
            assert (shown.get("uid"), shown.find("detail/contact").get("callsign")) == (
                f"skysweep-{person.id}",
                "Amber 1",
            )
            assert float(shown.find("point").get("lat")) == pytest.approx(person.lat)
            assert shown.get("stale") > shown.get("time")

            station.reviews.undo([person.id], CONSOLE)
            withdrawn = etree.fromstring((await receiver.readcot()).strip())
            assert (withdrawn.get("uid"), withdrawn.get("stale")) == (shown.get("uid"), withdrawn.get("time"))
            writer.close()


def test_a_wrong_address_is_refused(station):
    for url in ("127.0.0.1:8087", "udp://127.0.0.1:1", "tcp://", "tcp://127.0.0.1:x"):
        with pytest.raises(InputError, match="not a TAK address"):
            TakSender(station.database, url)
