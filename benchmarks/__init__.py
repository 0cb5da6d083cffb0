"""Run each as `python -m benchmarks.NAME`. They use the tests' `support` package, as the tests name it."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
