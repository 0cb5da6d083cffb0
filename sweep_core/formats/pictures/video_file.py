"""A video's frames, decoded in order, and what its container says of it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.subtitles.subtitle import AssSubtitle

from sweep_core.errors import InputError
from sweep_core.formats.logs.subtitles import Cue
from sweep_core.formats.photos.tags import MAX_PIXELS
from sweep_core.formats.times import Stamp, find_stamp, stamp_in_name
from sweep_core.records.frame import Image

# Plain containers only: FFmpeg would follow a playlist to other files, or to the network.
CONTAINERS = "mov,matroska,avi,mpegts,mpeg,mpegvideo,flv,asf,h264,hevc,mjpeg"
ID_SAMPLE_BYTES = 2**18
MAX_MISSING_S = 0.5


class VideoFile:
    def __init__(self, path: Path) -> None:
        self.path = path
        with self._open() as container:
            stream = container.streams.video[0]
            self.rate = float(stream.average_rate or stream.guessed_rate or 30)
            self.duration_s = (container.duration or 0) / av.time_base
            if stream.duration and stream.time_base:
                self.duration_s = float(stream.duration * stream.time_base)
            self.has_subtitles = bool(container.streams.subtitles)
            created = find_stamp(container.metadata.get("creation_time", ""))
            first = next((frame for frame in _decoded(container) if frame), None)
        if first is None:
            raise InputError("no frame of this video can be decoded")
        self._start_s = first.time or 0.0
        self.size = (
            (first.height, first.width) if round(first.rotation / 90) % 2 else (first.width, first.height)
        )
        # Containers label any clock's time as UTC, so only a name can be believed about the zone.
        self.stamp = stamp_in_name(path.name) or (Stamp(created.time, False) if created else None)

    def time_of(self, index: int) -> float:
        """By the packets' own times, since a frame rate may vary."""
        if not 0 <= index < len(self._times):
            raise InputError(f"it has no frame {index}: the last is {len(self._times) - 1}")
        return self._times[index]

    @cached_property
    def _times(self) -> list[float]:
        with self._open() as container:
            packets = (packet for packet in container.demux(video=0) if packet.size and not packet.is_discard)
            return sorted(
                index / self.rate
                if packet.pts is None
                else float(packet.pts * packet.time_base) - self._start_s
                for index, packet in enumerate(packets)
            )

    def content_id(self) -> str:
        """From the size and five samples, since hashing gigabytes would take as long as searching them."""
        size = self.path.stat().st_size
        digest = hashlib.sha256(str(size).encode())
        with self.path.open("rb") as file:
            for start in np.linspace(0, max(size - ID_SAMPLE_BYTES, 0), 5).astype(int):
                file.seek(start)
                digest.update(file.read(ID_SAMPLE_BYTES))
        return digest.hexdigest()

    def frames(self) -> Iterator[tuple[int, float, av.VideoFrame] | str]:
        """Each sound frame with its number and second; and for what is damaged or missing, a description."""
        index, time_s, damaged_since_s = -1, -1 / self.rate, None
        with self._open() as container:
            container.streams.video[0].thread_type = "AUTO"
            for frame in _decoded(container):
                before_s = time_s
                if frame is not None:
                    index += 1
                    time_s = time_s + 1 / self.rate if frame.time is None else frame.time - self._start_s
                if frame is None or frame.is_corrupt:
                    damaged_since_s = max(before_s, 0) if damaged_since_s is None else damaged_since_s
                    continue
                # A container that has lost its place skips ahead without a word.
                if damaged_since_s is None and time_s - before_s > MAX_MISSING_S + 5 / self.rate:
                    yield f"the video is damaged or has no frames from {before_s:.1f} s to {time_s:.1f} s"
                # Until the next key frame, each picture is built on the damaged one.
                if damaged_since_s is not None and frame.key_frame:
                    yield f"the video is damaged from {damaged_since_s:.1f} s to {time_s:.1f} s"
                    index, damaged_since_s = max(index, round(time_s * self.rate)), None
                if damaged_since_s is None:
                    yield index, time_s, frame
        if damaged_since_s is not None:
            yield f"the video is damaged or cut short from {damaged_since_s:.1f} s on"
        elif self.duration_s - time_s > MAX_MISSING_S + 2 * max(1 / self.rate, time_s / max(index, 1)):
            yield f"the video is cut short: it ends at {time_s:.1f} s of {self.duration_s:.1f} s"

    def pairs(self, count: int, gap_s: float) -> Iterator[tuple[float, Image, float, Image]]:
        """Pictures `gap_s` apart, at `count` places spread through the video."""
        with self._open() as container:
            stream, reached_s = container.streams.video[0], -1.0
            stream.thread_type = "AUTO"
            frames = _decoded(container)
            for wanted_s in np.linspace(0, max(self.duration_s - 2 * gap_s, 0), count):
                if wanted_s - reached_s > 4 and stream.time_base:
                    container.seek(int((wanted_s + self._start_s) / stream.time_base), stream=stream)
                    frames = _decoded(container)
                elif wanted_s < reached_s - gap_s:
                    continue
                timed = ((f.time - self._start_s, f) for f in frames if f and f.time is not None)
                first = next(((time_s, f) for time_s, f in timed if time_s >= wanted_s - 4 / count), None)
                second = first and next(
                    ((time_s, f) for time_s, f in timed if time_s >= first[0] + gap_s), None
                )
                if not first or not second:
                    return
                reached_s = second[0]
                yield first[0], upright(first[1]), second[0], upright(second[1])

    def cues(self) -> Iterator[Cue]:
        with self._open() as container:
            container.streams.video[0].discard = av.stream.Discard.all
            for packet in container.demux(subtitles=0):
                if packet.pts is not None and packet.time_base:
                    texts = (part.dialogue for part in packet.decode() if isinstance(part, AssSubtitle))
                    text = b"\n".join(texts).decode(errors="replace")
                    if text:
                        yield float(packet.pts * packet.time_base), text

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        try:
            options = {"format_whitelist": CONTAINERS, "protocol_whitelist": "file"}
            with av.open(
                str(self.path.resolve()), container_options=options, metadata_errors="replace"
            ) as container:
                if not container.streams.video or container.streams.video[0].codec_context is None:
                    raise InputError("the file holds no video that can be decoded")
                codec = container.streams.video[0].codec_context
                codec.options = {"err_detect": "+explode", "max_pixels": str(MAX_PIXELS)}
                yield container
        except av.FFmpegError as error:
            raise InputError(
                f"not a readable video, or one cut short before it was closed ({error.strerror})"
            ) from error


def upright(frame: av.VideoFrame) -> Image:
    image = frame.to_ndarray(format="bgr24")
    return np.ascontiguousarray(np.rot90(image, round(frame.rotation / 90)), np.uint8)


def _decoded(container: InputContainer) -> Iterator[av.VideoFrame | None]:
    """None stands for a packet that could not be read, and those after it up to a key frame."""
    lost = False
    try:
        for packet in container.demux(video=0):
            if lost and not packet.is_keyframe:
                continue
            try:
                frames, lost = packet.decode(), packet.is_corrupt
            except av.FFmpegError:
                frames, lost = [], True
            yield from (frame for frame in frames if isinstance(frame, av.VideoFrame))
            if lost:
                container.streams.video[0].codec_context.flush_buffers()
                yield None
    except av.FFmpegError:
        yield None
