"""Runs the real command in its own process."""

import os
import subprocess
import sys

SKYSWEEP = [sys.executable, "-m", "skysweep"]


def skysweep(*arguments, status=0, env=None, cwd=None):
    """Returns the finished process, having checked its exit status."""
    done = subprocess.run(
        [*SKYSWEEP, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        env={**os.environ, **(env or {})},
        cwd=cwd,
    )
    assert done.returncode == status, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done


def refusal(*arguments, **options):
    """The one line with which the command refuses unusable input."""
    lines = skysweep(*arguments, status=2, **options).stderr.strip().splitlines()
    assert len(lines) == 1, lines
    return lines[0]
