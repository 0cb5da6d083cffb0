"""Kills agent and station at random, among outages and full disks, and counts what was lost. Linux only."""

import argparse
import sys
import tempfile
from pathlib import Path

from support.crashes import Trial


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--small-disk", type=Path, help="a file system of at most 512 MB, to be really filled"
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(dir=options.small_disk) as folder:
        trial = Trial(Path(folder), options.seed, small_disk=options.small_disk is not None)
        faults = trial.run(options.kills)
    committed = trial.said["committed"]
    print(", ".join(f"{count} {event}" for event, count in sorted(trial.events.items())))
    print(f"{len(committed)} sightings committed, in {sum(committed.values())} revisions")
    print(f"{len(trial.said['refused'])} sightings met a full disk")
    print(f"{len(faults)} lost, repeated or out of date", *faults, sep="\n")
    sys.exit(bool(faults))


if __name__ == "__main__":
    main()
