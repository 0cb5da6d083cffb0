"""Runs an agent on the camera that its config names, until it is told to stop."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from edge_agent.live.agent import STEP_PATIENCE_S, Agent
from edge_agent.live.cameras.connect import camera_feed
from edge_agent.live.cameras.feed import CameraFeed
from edge_agent.live.cameras.folder import SavedPhoto, WatchedFolder
from edge_agent.live.cameras.shot import Shot
from edge_agent.live.config import CameraSettings
from edge_agent.pipeline.motion import stream_time_s
from edge_agent.sources.photo import NO_POSITION, read_photo
from edge_agent.sources.recorded import Recording, Skipped
from sweep_core.errors import InputError, SkysweepError
from sweep_core.formats.camera_file import CameraFile
from sweep_core.formats.pictures.suffixes import VIDEO_SUFFIXES
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose

POSE_PATIENCE_S = 0.1
KEYFRAME_CHECK_S = 0.15
FOLDER_POLL_S = 0.3
PHOTO_RETRY_S = 30.0
JOURNAL_FILE = "searched-photos.txt"

log = logging.getLogger(__name__)


def recorded_source(settings: CameraSettings) -> Path | None:
    """The folder or video file, checked; None for a live camera."""
    kind, target, _ = settings.parsed_source
    if kind != "path":
        return None
    path = Path(target)
    if not path.exists():
        raise InputError(f"camera source {path}: no such folder or video file")
    if not path.is_dir() and path.suffix.lower() not in VIDEO_SUFFIXES:
        raise InputError(f"camera source {path} is not a video: for photos, give their folder")
    return path


def follow_camera(agent: Agent, stop: threading.Event) -> None:
    """Returns sooner only at the end of a video file."""
    path = recorded_source(agent.config.camera)
    try:
        if path is None:
            with camera_feed(agent.config.camera, agent.clock) as feed:
                try:
                    follow_feed(agent, feed, stop)
                finally:
                    agent.finish()  # Before the feed closes, which waits for a camera that is silent.
        elif path.is_dir():
            _watch_folder(agent, path, stop)
        else:
            _play_video(agent, path, stop)
    finally:
        agent.finish()


def follow_feed(agent: Agent, feed: CameraFeed, stop: threading.Event) -> None:
    agent.camera_problem = lambda: feed.problem
    ended = threading.Event()
    recorder = threading.Thread(target=_record, args=(agent, feed, ended), name="keyframes", daemon=True)
    if agent.config.storage.keyframes:
        recorder.start()
    taken = 0
    try:
        for shot in feed.newest(stop):
            with _carrying_on(agent, "Search"):
                if shot:
                    taken += 1
                    agent.health.frames_dropped = shot.number - taken
                    agent.search(agent.frame_of(shot, POSE_PATIENCE_S))
                elif feed.problem:
                    agent.finish()
    finally:
        ended.set()
        if recorder.is_alive():
            recorder.join()


def _record(agent: Agent, feed: CameraFeed, ended: threading.Event) -> None:
    for shot in feed.newest(ended):
        if shot:
            with _carrying_on(agent, "Keyframes"):
                agent.record(agent.frame_of(shot, POSE_PATIENCE_S))
            ended.wait(KEYFRAME_CHECK_S)


def _watch_folder(agent: Agent, path: Path, stop: threading.Event) -> None:
    """The newest photo goes first, and none is left out."""
    folder = WatchedFolder(path, agent.config.folder / JOURNAL_FILE, agent.clock)
    agent.camera_problem = lambda: folder.problem
    waiting: list[tuple[SavedPhoto, Pose | str]] = []
    failed: list[tuple[SavedPhoto, Pose | str]] = []
    retry_s = 0.0
    while not stop.wait(0 if waiting else FOLDER_POLL_S):
        # The pose is looked up at once, since telemetry is kept for only a few minutes.
        waiting += [
            (photo, NO_POSITION if photo.saved_s is None else agent.pose_at(photo.saved_s))
            for photo in folder.new_photos()
        ]
        if not waiting and failed and agent.clock() >= retry_s:
            waiting, failed = failed, []
        if waiting:
            photo, pose = waiting.pop()
            with _carrying_on(agent, "Photo", f"{photo.name} was not searched: "):
                frame = _photo_frame(agent, photo, pose)
                try:
                    if agent.search_photo(frame, photo.saved_s or agent.clock()):
                        folder.searched(photo)
                except Exception:  # The photo is sound, and the detector may recover or be replaced.
                    failed.append((photo, pose))
                    retry_s = agent.clock() + PHOTO_RETRY_S
                    raise


def _photo_frame(agent: Agent, photo: SavedPhoto, pose: Pose | str) -> Frame:
    frame = read_photo(photo.path, photo.name, agent.config.camera, None if isinstance(pose, str) else pose)
    if frame.pose is None and isinstance(pose, str) and agent.telemetry:
        frame = replace(frame, unlocated_reason=pose)
    if photo.saved_s is not None and not frame.time_trusted:
        utc, trusted = agent.utc_at(photo.saved_s)
        frame = replace(frame, time=utc, time_trusted=trusted)
    return frame


def video_frames(path: Path, settings: CameraSettings) -> Iterator[Frame]:
    """Damage is raised at the end, after all that can be read."""
    describes_camera = not settings.model_fields_set.isdisjoint(CameraFile.model_fields)
    damage = None
    for pending in Recording([path], camera=settings if describes_camera else None):
        frame = pending if isinstance(pending, Skipped) else pending.decode()
        if isinstance(frame, Skipped):
            damage = damage or frame
        else:
            yield frame
    if damage:
        raise InputError(f"{damage.file}: {damage.reason}")


def _play_video(agent: Agent, path: Path, stop: threading.Event) -> None:
    """At its own speed, or slower where the detector needs it: a file loses nothing by waiting."""
    started_s = None
    for frame in video_frames(path, agent.config.camera):
        if started_s is None:
            started_s = agent.clock() - stream_time_s(frame)
        arrived_s = started_s + stream_time_s(frame)
        if stop.wait(arrived_s - agent.clock()):
            return
        frame = replace(frame, stream_time_s=arrived_s)
        if not (frame.pose and frame.camera):
            placed = agent.frame_of(Shot(frame.image, arrived_s), STEP_PATIENCE_S)
            frame = replace(placed, image=frame.image, spectrum=frame.spectrum, is_last=frame.is_last)
        agent.search(frame)
        agent.record(frame)


@contextmanager
def _carrying_on(agent: Agent, subject: str, lead_in: str = "") -> Iterator[None]:
    """One bad frame must not end the search of a whole flight."""
    try:
        yield
    except Exception as error:
        expected = isinstance(error, SkysweepError)
        if not expected and not any(
            text.startswith(subject) for text in agent.health.troubles(agent.clock())
        ):
            log.exception("%s failed", subject)
        text = lead_in + (str(error) if expected else f"failed: {error!r}")
        if lead_in:
            log.warning("%s", text)
        agent.health.trouble(subject, text, agent.clock())
