"""What reading a flight costs, beside bare OpenCV and PyAV, and how memory grows with its size.

python -m benchmarks.sources speed
python -m benchmarks.sources logs       beside pymavlink
python -m benchmarks.sources memory     needs 1.2 GB of temporary space
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import cv2
import numpy as np
from support import flights, photos

from benchmarks.geolocation import FLIGHTS
from edge_agent.sources.recorded import Recording
from sweep_core.formats.logs.reading import read_flight


def _write_large_pictures(folder: Path) -> None:
    for source in sorted((FLIGHTS / "brighton").glob("*.JPG")):
        photos.copy_with_tags(
            source, folder / "48mp" / source.name, cv2.resize(cv2.imread(str(source)), (9238, 5196))
        )
    (folder / "4k").mkdir()
    ground = cv2.resize(cv2.imread(str(source)), (4800, 2700))
    flights.write_video(
        folder / "4k" / "a.mp4", (ground[4 * n :, 8 * n :][:2160, :3840].copy() for n in range(60)), 30
    )
    flights.write_srt(
        folder / "4k" / "a.srt", [flights.subtitle(flights.Shot(0, n / 6, 60), 0) for n in range(60)], 30
    )


def write_card(folder: Path, count: int) -> Path:
    """Overlapping 480x360 photos along a line, which is flown again after every 25."""
    for number in range(count):
        path = folder / f"{number:05}.jpg"
        if number >= 25:
            os.link(folder / f"{number % 25:05}.jpg", path)
            continue
        shot = flights.Shot(0, 12 * number - 150, 60)
        lat, lon = flights.place(shot.east_m, shot.north_m)
        tags = {"height_above_takeoff_m": shot.height_m, "focal_35mm": flights.FOCAL_35MM}
        photos.write_dji_photo(path, shot.image(), lat=lat, lon=lon, **tags)
    return folder


def write_long_log(path: Path, size: int) -> Path:
    """A real log again and again, each time 200 s later."""
    from pymavlink import mavutil

    log = mavutil.mavlink_connection(str(FLIGHTS / "cuav" / "flight.tlog"))
    messages = [message for message in iter(log.recv_msg, None) if message.get_type() != "BAD_DATA"]
    stamps = np.array([round(message._timestamp * 1e6) for message in messages])
    records = [bytes(8) + message.get_msgbuf() for message in messages]
    data, starts = np.frombuffer(b"".join(records), np.uint8).copy(), np.cumsum([0, *map(len, records[:-1])])
    with path.open("wb") as file:
        for lap in range(size // len(data)):
            data[starts[:, None] + np.arange(8)] = (
                (stamps + lap * 200_000_000).astype(">u8")[:, None].view(np.uint8)
            )
            file.write(data)
    return path


def speed(folder: Path) -> None:
    _write_large_pictures(folder)

    def ours(name: str) -> None:
        assert all(item.decode().pose for item in Recording([folder / name]))

    def opencv() -> None:
        for path in (folder / "48mp").iterdir():
            cv2.imread(str(path))

    for name, bare in (("48mp", opencv), ("4k", partial(decode_with_pyav, folder / "4k" / "a.mp4"))):
        rounds = np.array([(_seconds(bare), _seconds(lambda name=name: ours(name))) for _ in range(4)]).min(
            axis=0
        )
        print(
            f"{name}: bare {rounds[0]:.2f} s, Skysweep {rounds[1]:.2f} s, ratio {rounds[1] / rounds[0]:.2f}"
        )


def decode_with_pyav(path: Path) -> None:
    with av.open(str(path), metadata_errors="replace") as container:
        container.streams.video[0].thread_type = "AUTO"
        for frame in container.decode(video=0):
            frame.to_ndarray(format="bgr24")


def _seconds(work: Callable[[], object], clock: Callable[[], float] = time.perf_counter) -> float:
    started = clock()
    work()
    return clock() - started


def read_with_pymavlink(path: Path) -> None:
    from pymavlink import mavutil

    log = mavutil.mavlink_connection(str(path))
    while log.recv_match(type=["GLOBAL_POSITION_INT", "ATTITUDE", "POS", "GPS", "ATT"]):
        pass


def logs(folder: Path) -> None:
    """pymavlink only picks out the messages. Skysweep also builds its track from them."""
    paths = [FLIGHTS / "logs" / name for name in ("cuav_2016.tlog", "log171.bin")]
    paths += [
        write_long_log(folder / "10 MB.tlog", 10**7),
        flights.write_dataflash(folder / "made.bin", seconds=1000),
    ]
    for path in paths:
        readers = [partial(reader, path) for reader in (read_with_pymavlink, read_flight)]
        theirs_s, ours_s = np.min(
            [[_seconds(read, time.process_time) for read in readers] for _ in range(5)], axis=0
        )
        print(
            f"{path.name}: pymavlink {theirs_s:.3f} s, Skysweep {ours_s:.3f} s, {theirs_s / ours_s:.1f} times"
        )


def memory(folder: Path) -> None:
    cards = [write_card(folder / f"{count} photos", count) for count in (500, 5000)]
    long_logs = [write_long_log(folder / f"{size_mb} MB.tlog", size_mb * 10**6) for size_mb in (100, 1000)]
    for path in (*cards, *long_logs):
        subprocess.run([sys.executable, "-m", "benchmarks.sources", "peak", path], check=True)


def peak(path: Path) -> None:
    count = (
        sum(bool(item.decode().pose) for item in Recording([path]))
        if path.is_dir()
        else read_flight(path).positions
    )
    # `getrusage` would count the memory of the process that started this one.
    peak_kib = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    print(f"{path.name}: {count} positions, peak {peak_kib / 1024:.0f} MiB, {time.process_time():.0f} CPU-s")


if __name__ == "__main__":
    if sys.argv[1] == "peak":
        peak(Path(sys.argv[2]))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            {"speed": speed, "logs": logs, "memory": memory}[sys.argv[1]](Path(scratch))
