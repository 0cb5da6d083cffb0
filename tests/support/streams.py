"""Live H.264 on loopback: a camera that publishes, and mediamtx to serve it."""

import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, nullcontext, suppress
from fractions import Fraction

import av
import numpy as np

_BITS = 16
_CELL_PX = 16


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def numbered(image, number):
    """Writes the number along the top edge, in cells that outlast compression."""
    bits = (number >> np.arange(_BITS)) & 1
    image[:_CELL_PX, : _BITS * _CELL_PX] = np.repeat(bits * 255, _CELL_PX)[:, None]
    return image


def number_of(image):
    cells = image[_CELL_PX // 2, _CELL_PX // 2 : _BITS * _CELL_PX : _CELL_PX, 1]
    return int((cells > 127) @ (1 << np.arange(_BITS)))


class Publisher:
    """Sends `picture_at(number)` in real time, and calls again whenever it is cut off."""

    def __init__(self, url, format, picture_at, rate_hz=30, options=None):
        self.taken_s = {}
        """When each numbered picture was taken, on the steady clock."""
        self.stalled = False
        self.url, self._format, self._options = url, format, options or {}
        self._picture_at, self._rate_hz = picture_at, rate_hz
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._thread.join()

    def _run(self):
        while not self._stop.wait(0.1):
            with suppress(av.error.FFmpegError, OSError):
                self._publish()

    def _target(self):
        return nullcontext(self.url)

    def _publish(self):
        options = {"flush_packets": "1", **self._options}
        with (
            self._target() as target,
            av.open(
                target, "w", format=self._format, options=options, metadata_encoding="latin-1"
            ) as container,
        ):
            container.metadata["title"] = "Caméra"  # Not in UTF-8, as some cameras send it.
            stream = container.add_stream(
                "libx264", self._rate_hz, {"preset": "ultrafast", "tune": "zerolatency"}
            )
            stream.height, stream.width = self._picture_at(0).shape[:2]
            stream.codec_context.gop_size, stream.codec_context.thread_count = self._rate_hz, 1
            container.start_encoding()
            started_s, tick = time.monotonic(), 0
            while not self._stop.wait(started_s + tick / self._rate_hz - time.monotonic()):
                tick = max(tick, int((time.monotonic() - started_s) * self._rate_hz))
                if not self.stalled:
                    number = len(self.taken_s)
                    self.taken_s[number] = time.monotonic()
                    frame = av.VideoFrame.from_ndarray(numbered(self._picture_at(number), number), "bgr24")
                    frame.pts, frame.time_base = tick, Fraction(1, self._rate_hz)
                    container.mux(stream.encode(frame))
                tick += 1


class TcpCamera(Publisher):
    """Serves MPEG-TS to whoever calls `url`."""

    def __init__(self, picture_at):
        self._server = socket.create_server(("127.0.0.1", 0))
        self._server.settimeout(0.2)
        super().__init__(f"tcp://127.0.0.1:{self._server.getsockname()[1]}", "mpegts", picture_at)

    def __exit__(self, *_):
        super().__exit__()
        self._server.close()

    @contextmanager
    def _target(self):
        with self._server.accept()[0] as connection, connection.makefile("wb", buffering=0) as stream:
            yield stream


@contextmanager
def rtmp_controller(url):
    """In a process of its own, since PyAV holds the interpreter while it calls a listener."""
    with subprocess.Popen([sys.executable, "-I", __file__, url], stdin=subprocess.PIPE) as process:
        try:
            yield
        finally:
            process.kill()


class MediaMtx:
    """An RTSP server on loopback, with all its other listeners off."""

    program = shutil.which("mediamtx")

    def __init__(self, folder):
        port = unused_port()
        self.url = f"rtsp://127.0.0.1:{port}/camera"
        self._config = folder / "mediamtx.yml"
        off = ("api", "metrics", "pprof", "playback", "rtmp", "hls", "webrtc", "srt")
        settings = [f"{name}: false" for name in off]
        settings += ["logLevel: error", f"rtspAddress: 127.0.0.1:{port}", "rtspTransports: [tcp]"]
        self._config.write_text("\n".join([*settings, "paths:", "  camera:", ""]))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        self._process = subprocess.Popen([self.program, self._config], cwd=self._config.parent)

    def kill(self):
        self._process.kill()
        self._process.wait()

    def publisher(self, picture_at, **options):
        return Publisher(self.url, "rtsp", picture_at, options={"rtsp_transport": "tcp"}, **options)


if __name__ == "__main__":
    with Publisher(sys.argv[1], "flv", lambda _: np.zeros((240, 320, 3), np.uint8)):
        sys.stdin.read()
