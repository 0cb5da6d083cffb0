"""Uploads a 150-item mission to the simulated autopilots over a radio that loses and repeats packets."""

import argparse
import statistics
from collections import Counter

from support.mavlink_peers import VehicleBench, survey

from skysweep.simulator.vehicle.firmware import FIRMWARES
from sweep_core.link import missions
from sweep_core.link.dialogue import VehicleError


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tries", type=int, default=100)
    parser.add_argument("--loss", type=float, default=0.3)
    parser.add_argument("--delay-s", type=float, default=0.03)
    options = parser.parse_args()
    for stack, firmware in FIRMWARES.items():
        outcomes, seconds = Counter(exact=0, failed=0, partial=0), []
        for seed in range(1000, 1000 + options.tries):
            bench = VehicleBench(stack, seed, loss=options.loss, repeat=0.1, delay_s=options.delay_s)
            bench.autopilot.missions.store(0, survey(151, -seed))
            items = survey(150, seed)
            try:
                bench.run(missions.upload, items)
            except VehicleError:
                outcomes["failed"] += 1
            else:
                outcomes["exact" if bench.holds_exactly(items) else "partial"] += 1
            seconds.append(bench.now_s)
        print(
            f"{stack} (gives up after {firmware.upload_timeout_s:g} s): {dict(outcomes)};"
            f" median {statistics.median(seconds):.0f} s, longest {max(seconds):.0f} s of simulated time"
        )


if __name__ == "__main__":
    main()
