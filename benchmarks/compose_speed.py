"""Images a second from `skysweep train compose` at its defaults, start-up and screening included.

python -m benchmarks.compose_speed
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from support.outside_data import DATA


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to the command.")
    parser.add_argument("--data", type=Path, default=DATA)
    arguments, options = parser.parse_known_args()
    sources = arguments.data / "composite"
    inputs = [f"--people={sources / name}" for name in ("parts_ccp", "parts_lip")]
    inputs += [f"--backgrounds={sources / name}" for name in ("rubble", "terrain")]
    with tempfile.TemporaryDirectory() as out:
        began_s = time.perf_counter()
        command = [sys.executable, "-m", "skysweep", "train", "compose", *inputs, "--out", out, *options]
        subprocess.run(command, check=True)
        seconds = time.perf_counter() - began_s
        images = len(list(Path(out, "images").rglob("*.jpg")))
    print(f"{images} images in {seconds:.1f} s: {images / seconds:.0f} a second")


if __name__ == "__main__":
    main()
