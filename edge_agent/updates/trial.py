"""Builds and tries a new model in a process of its own, whose crash or hang cannot stop the search."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from edge_agent.live.config import SearchSettings
from sweep_core.errors import InputError, SkysweepError
from sweep_core.inference.bundle import Bundle
from sweep_core.inference.canaries import canary_frame, check_sight
from sweep_core.inference.detector import Detector
from sweep_core.inference.speed import frames_per_s
from sweep_core.records.base import Record
from sweep_core.records.camera import Spectrum

# Building engines for a large network takes a Jetson tens of minutes.
LONGEST_TRIAL_S = 2 * 3600
POLL_S = 0.2
# On a computer where the running model is under the limit too, one that is about as quick is no worse.
LEAST_SHARE_OF_RUNNING = 0.7


class Trial(Record):
    bundle: Path
    running: Path
    search: SearchSettings
    spectrum: Spectrum
    frame_size: tuple[int, int]
    min_frames_per_s: float
    timing_s: float


class _Verdict(Record):
    passed: bool
    detail: str


def try_apart(trial: Trial, meanwhile: Callable[[], None]) -> str:
    """Says what was measured, or raises why the model is refused. If `meanwhile` raises, the trial ends."""
    with tempfile.TemporaryDirectory() as scratch:
        asked, answered, printed = (Path(scratch, name) for name in ("trial", "verdict", "printed"))
        asked.write_text(trial.model_dump_json(), "utf-8")
        command = [sys.executable, "-m", __name__, str(asked), str(answered)]
        deadline_s = time.monotonic() + LONGEST_TRIAL_S
        with (
            printed.open("wb") as output,
            # In a session of its own, so that Ctrl-C reaches only the agent and is not taken for a crash.
            subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=output, stderr=output, start_new_session=True
            ) as child,
        ):
            try:
                while child.poll() is None:
                    if time.monotonic() > deadline_s:
                        raise InputError(f"its trial had not ended after {LONGEST_TRIAL_S / 60:.0f} minutes")
                    time.sleep(POLL_S)
                    meanwhile()
            finally:
                child.kill()
        if not answered.exists():
            meanwhile()  # A service manager stops both processes at once, which is no crash.
            last_line = "".join(printed.read_text("utf-8", "replace").strip().splitlines()[-1:])
            raise InputError(f"it crashed the process that tried it (status {child.returncode}) {last_line}")
        verdict = _Verdict.model_validate_json(answered.read_bytes())
    if not verdict.passed:
        raise InputError(verdict.detail)
    return verdict.detail


def _judge(trial: Trial) -> _Verdict:
    settings, bundle = trial.search, Bundle.open(trial.bundle)
    frame = canary_frame(bundle, trial.spectrum, trial.frame_size)

    def speed_of(detector: Detector) -> float:
        detector.detect(frame)
        return frames_per_s(detector, [frame], trial.timing_s)

    with Detector(bundle, settings.backend, settings.threads) as detector:
        sight = check_sight(detector, trial.spectrum, settings.min_score)
        rate = speed_of(detector)
    speed = f"{rate:.2f} frames/s at {frame.shape[1]}x{frame.shape[0]}"
    notes = "".join(f"; {alert}" for alert in detector.alerts)
    if rate < trial.min_frames_per_s:
        with Detector(Bundle.open(trial.running), settings.backend, settings.threads) as running:
            running_rate = speed_of(running)
        if rate < LEAST_SHARE_OF_RUNNING * running_rate:
            return _Verdict(
                passed=False,
                detail=f"it is too slow: {speed} on {detector.backend.name}, under the aircraft's limit of "
                f"{trial.min_frames_per_s:g} and the {running_rate:.2f} of the model that it runs{notes}",
            )
    return _Verdict(passed=True, detail=f"it {sight}, and searches {speed}{notes}")


def _end_with_the_agent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(1)


def _main(asked: Path, answered: Path) -> None:
    # On Windows, loading a library can hang while a thread is waiting on standard input.
    pipe = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())
    threading.Thread(target=_end_with_the_agent, args=(pipe,), daemon=True).start()
    with suppress(OSError):  # Where Linux runs out of memory, it is to end this process and not the agent.
        Path("/proc/self/oom_score_adj").write_text("1000", "ascii")
    try:
        verdict = _judge(Trial.model_validate_json(asked.read_bytes()))
    except SkysweepError as error:
        verdict = _Verdict(passed=False, detail=str(error))
    answered.write_text(verdict.model_dump_json(), "utf-8")


if __name__ == "__main__":
    _main(*map(Path, sys.argv[1:]))
