"""Jetson CSI cameras and any other GStreamer source, through the system's own `gst-launch-1.0`.

The OpenCV on PyPI has no GStreamer. The frames come back over a loopback socket, because Nvidia's camera
element writes its log to standard output.
"""

import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Generator
from typing import IO

import av

from edge_agent.live.cameras.network import OPEN_TIMEOUT_S, READ_TIMEOUT_S, decoded_shots
from edge_agent.live.cameras.shot import Shot
from edge_agent.live.clocks import Clock
from sweep_core.errors import SkysweepError

LAUNCHER = "gst-launch-1.0"
_POLL_S = 0.2


def csi_pipeline(sensor: int, resolution: tuple[int, int]) -> str:
    width, height = resolution
    return (
        f"nvarguscamerasrc sensor-id={sensor} ! video/x-raw(memory:NVMM),width={width},height={height}"
        " ! nvvidconv ! video/x-raw,format=I420"
    )


def gstreamer_shots(pipeline: str, clock: Clock) -> Generator[Shot, None, None]:
    launcher = shutil.which(LAUNCHER)
    if launcher is None:
        raise SkysweepError(
            f"{LAUNCHER} is missing: install gstreamer1.0-tools and gstreamer1.0-plugins-good"
        )
    with socket.create_server(("127.0.0.1", 0)) as server, tempfile.TemporaryFile() as log:
        sink = (
            "queue leaky=downstream max-size-buffers=1 ! videoconvert ! video/x-raw,format=I420 ! y4menc"
            f" ! tcpclientsink host=127.0.0.1 port={server.getsockname()[1]} sync=false"
        )
        command = [launcher, "-q", *shlex.split(f"{pipeline} ! {sink}")]
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=log
        ) as child:
            try:
                with (
                    _connection(server, child) as connection,
                    connection.makefile("rb", buffering=0) as frames,
                    av.open(frames, "r", format="yuv4mpegpipe", buffer_size=2**20) as container,
                ):
                    connection.settimeout(READ_TIMEOUT_S)
                    yield from decoded_shots(container, clock, stamped=False)
            except (av.error.FFmpegError, OSError) as error:
                raise SkysweepError(_complaint(log) or "GStreamer sends no frames") from error
            finally:
                child.kill()


def _connection(server: socket.socket, child: "subprocess.Popen[bytes]") -> socket.socket:
    server.settimeout(_POLL_S)
    for _ in range(round(OPEN_TIMEOUT_S / _POLL_S)):
        try:
            connection, _ = server.accept()
        except TimeoutError:
            if child.poll() is not None:
                break
        else:
            connection.settimeout(OPEN_TIMEOUT_S)
            return connection
    raise ConnectionError


def _complaint(log: IO[bytes]) -> str:
    log.seek(0)
    return log.readline(300).decode(errors="replace").strip()
