"""schemathesis against a station of its own, with right and wrong calls to every route."""

import argparse
import os
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from support.api_fuzzing import fuzz
from support.postgres import own_server
from support.station import StationApi

from gcs_server.station import Station
from gcs_server.web.server import StationServer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--examples", type=int, default=30, help="Of each kind, for each route.")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--postgres", action="store_true")
    options = parser.parse_args()
    with ExitStack() as running:
        home = os.environ["SKYSWEEP_HOME"] = running.enter_context(tempfile.TemporaryDirectory())
        url = running.enter_context(own_server()).url if options.postgres else None
        station = running.enter_context(Station(Path(home, "station"), url))
        incident_id, aircraft = station.incidents.open("Test"), station.fleet.add("Hawk", None)
        api = StationApi(running.enter_context(StationServer(station)).sign_in_link())
        found = fuzz(station, incident_id, aircraft, api, options.examples, options.seed)
    print(*found.server_errors, sep="\n")
    print(f"{found.statuses.total()} calls. By status: {dict(sorted(found.statuses.items()))}")
    print(f"{len(found.succeeded)} of {found.routes} routes accepted at least one.")
    for route, seconds in found.answering_s.most_common(3):
        print(f"{seconds:.1f} s went on {route}")
    sys.exit(f"{len(found.server_errors)} server errors" if found.server_errors else 0)


if __name__ == "__main__":
    main()
