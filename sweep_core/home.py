"""Where Skysweep keeps what outlives one command."""

import os
from pathlib import Path

import platformdirs


def home_folder() -> Path:
    return Path(os.environ.get("SKYSWEEP_HOME") or platformdirs.user_data_dir("skysweep", appauthor=False))
