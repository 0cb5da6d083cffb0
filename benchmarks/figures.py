"""Times every command and the station's main routes at two sizes, and writes docs/figures.md.

Name some parts to time only those, and leave the rest of the page as it is.
"""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import typer.main
from support.cli import SKYSWEEP
from support.outside_data import DATA

from benchmarks import station_routes
from benchmarks.workloads import WEIGHTS, WORKLOADS, Call
from skysweep.cli import app

PAGE = Path(__file__).resolve().parents[1] / "docs" / "figures.md"
SCALES = (1, 10)
FIRST_PHOTO = DATA / "flight" / "photos" / "H20T1.JPG"
# A child's peak memory starts at its parent's, so the parent is a process of its own.
STOPWATCH = """
import os, subprocess, sys, time
started = time.perf_counter()
_, status, used = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
print(time.perf_counter() - started, used.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""
HEADINGS = "Command", "Usual input", "s", "MiB", "Ten times: s", "MiB", "Peer, at ten times"


def timed(arguments: str, folder: Path) -> list[str]:
    """Seconds and MiB."""
    command = [sys.executable, "-S", "-c", STOPWATCH, *SKYSWEEP, *shlex.split(arguments)]
    done = subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise SystemExit(f"skysweep {arguments} failed:\n{done.stderr}")
    seconds, peak_mib = map(float, done.stdout.split())
    return [f"{seconds:.2f}", f"{peak_mib:.0f}"]


def peer_cell(call: Call) -> str:
    if call.peer is None:
        return ""
    name, load = call.peer
    work, started = load(), time.perf_counter()
    work()
    return f"{name}: {time.perf_counter() - started:.2f} s"


def command_rows(
    workload: Callable[[Path, int], Iterator[Call]], scratch: Path, bundle: Path
) -> list[list[str]]:
    rows: dict[int, list[str]] = {}
    for scale in SCALES:
        (folder := scratch / f"{workload.__name__}-{scale}").mkdir()
        (folder / "coco").symlink_to(bundle)
        for number, call in enumerate(workload(folder, scale)):
            if scale == 1:
                rows[number] = [
                    f"`{call.arguments.split(' --')[0]}`",
                    call.usual,
                    *timed(call.arguments, folder),
                ]
            elif call.usual:
                rows[number] += [*timed(call.arguments, folder), peer_cell(call)]
    return list(rows.values())


def route_rows() -> list[list[str]]:
    usual, larger = map(station_routes.route_times, SCALES)
    return [[name, f"{usual[name]:.1f}", f"{larger[name]:.1f}"] for name in usual]


def untimed_commands(page: str) -> list[str]:
    def names(command, path: str) -> Iterator[str]:
        if not (members := getattr(command, "commands", None)):
            yield path.strip()
        for name, member in (members or {}).items():
            yield from names(member, f"{path} {name}")

    return [name for name in names(typer.main.get_command(app), "") if not re.search(f"`{name}[ `]", page)]


def write_table(part: str, headings: tuple[str, ...], rows: list[list[str]]) -> None:
    cells = (
        row + [""] * (len(headings) - len(row)) for row in (list(headings), ["---"] * len(headings), *rows)
    )
    print(table := "".join(f"| {' | '.join(row)} |\n" for row in cells), flush=True)
    before, mark, rest = PAGE.read_text("utf-8").partition(f"<!-- {part} -->\n\n")
    PAGE.write_text(before + mark + table + re.sub(r"\A(\|.*\n)*", "", rest), "utf-8")


def main() -> None:
    workloads = {workload.__name__: workload for workload in WORKLOADS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Of {', '.join(workloads)} and routes.")
    parser.add_argument("--model", type=Path, help="A bundle of the COCO YOLOv5n, to save importing it.")
    options = parser.parse_args()
    # As a user has them: compiled modules, and a home that has been used before.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        os.environ["SKYSWEEP_HOME"] = str(scratch / "home")
        bundle = (options.model or scratch / "coco").absolute()
        if not options.model:
            row = [
                "`model import`",
                "",
                *timed(f"model import {shlex.quote(str(WEIGHTS))} --out coco", scratch),
            ]
            write_table("import", HEADINGS[:4], [row])
        timed(f"scan {shlex.quote(str(FIRST_PHOTO))} --out first --model {shlex.quote(str(bundle))}", scratch)
        for part in options.parts or (*workloads, "routes"):
            if part == "routes":
                write_table(part, ("Route", "Usual: ms", "Ten times: ms"), route_rows())
            else:
                write_table(part, HEADINGS, command_rows(workloads[part], scratch, bundle))
    if missing := untimed_commands(PAGE.read_text("utf-8")):
        raise SystemExit(f"{PAGE} says nothing of: {', '.join(missing)}")


if __name__ == "__main__":
    main()
