"""Lints docker/, and runs each image's install and start commands in a clean environment, with no Docker.

    python -m benchmarks.images lint    # needs dockerfile-utils, shellcheck, docker-compose and systemd
    python -m benchmarks.images agent --python PYTHON_3.10
    python -m benchmarks.images station    # needs PostgreSQL's server
    python -m benchmarks.images training

The commands are read from the Dockerfiles, and their folders are moved under a scratch one. The base image
is stood in for by the Python given, `apt-get` lines and UV_COMPILE_BYTECODE are left out, and the station
serves loopback only.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import cv2
from support.bundles import red_patch_bundle, red_patch_picture
from support.postgres import own_server
from support.station import running_station
from support.streams import unused_port

from edge_agent.live.doctor.verdict import comes_true

ROOT = Path(__file__).resolve().parents[1]
DOCKER = ROOT / "docker"
IMAGE_FOLDERS = re.compile(r"(?<![\w/.:}])/(?=(opt|etc|var/lib)/skysweep|(src|data|project)\b)")
# What tells package managers where their indexes and caches are.
PASSED_ON = re.compile(r"(?i)(pip|uv|npm_config|ssl|node|xdg)_.*|.*_proxy|.*_ca_bundle|home|lang")
PATIENCE_S = 600
HEALTH_PERIOD_S = 15


class Image:
    def __init__(self, name, root, python):
        self.root, self.folder = root, root
        (root / "bin").mkdir()
        (root / "bin" / "python3").symlink_to(Path(python).resolve())
        self.environment = {name: value for name, value in os.environ.items() if PASSED_ON.fullmatch(name)}
        self.environment["PATH"] = f"{root / 'bin'}:/usr/bin:/bin"
        self.commands = {}
        text = IMAGE_FOLDERS.sub(f"{root}/", (DOCKER / f"{name}.Dockerfile").read_text("utf-8"))
        for line in text.replace("\\\n", "").splitlines():
            self._follow(*line.partition(" ")[::2])
        self.start = self.commands["ENTRYPOINT"] + self.commands["CMD"]

    def _follow(self, instruction, rest):
        if instruction == "ENV":
            self.environment |= dict(
                pair.replace("$PATH", self.environment["PATH"]).split("=", 1) for pair in shlex.split(rest)
            )
            self.environment.pop("UV_COMPILE_BYTECODE", None)
        elif instruction == "WORKDIR":
            self.folder = Path(rest)
            self.folder.mkdir(parents=True, exist_ok=True)
        elif (instruction, rest) == ("COPY", ". ."):
            copy_context(self.folder)
        elif instruction == "RUN" and not rest.startswith("apt-get"):
            self.run("sh", "-c", rest)
        elif instruction in ("ENTRYPOINT", "CMD", "HEALTHCHECK"):
            self.commands[instruction] = json.loads(rest[rest.index("[") :])

    def run(self, *command, check=True):
        print("$", *command, flush=True)
        return subprocess.run(list(map(str, command)), cwd=self.folder, env=self.environment, check=check)

    @contextmanager
    def started(self, *options):
        with subprocess.Popen([*self.start, *options], cwd=self.folder, env=self.environment) as process:
            try:
                yield
            finally:
                process.terminate()
        assert process.returncode == 0


def copy_context(target):
    """What .dockerignore lets in."""
    rules = (ROOT / ".dockerignore").read_text("utf-8").splitlines()
    left_out = shutil.ignore_patterns("__pycache__", "node_modules", "static")
    for name in (rule[1:] for rule in rules if rule.startswith("!")):
        (target / name).parent.mkdir(exist_ok=True)
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, target / name, ignore=left_out)
        else:
            shutil.copy(ROOT / name, target / name)


def lint(root, _):
    for path in DOCKER.glob("*.Dockerfile"):
        findings = subprocess.run(["dockerfile-utils", "lint", path], capture_output=True, text=True)
        assert not (findings.returncode or findings.stdout.strip()), findings
    subprocess.run(["shellcheck", DOCKER / "install-agent.sh"], check=True)
    settings = os.environ | {"POSTGRES_PASSWORD": "example", "SKYSWEEP_URL": "https://127.0.0.1:8420"}
    subprocess.run(
        ["docker-compose", "--file", DOCKER / "compose.yaml", "config", "-q"], env=settings, check=True
    )
    unit = root / "skysweep-edge.service"
    unit.write_text((DOCKER / unit.name).read_text("utf-8").replace("/opt/skysweep", sys.prefix), "utf-8")
    verified = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True, check=True)
    assert unit.name not in verified.stderr, verified.stderr


def agent(root, options):
    image = Image("agent", root, options.python)
    check = (
        "import importlib.util as u, sys; assert sys.version_info[:2] == (3, 10) and not u.find_spec('torch')"
    )
    image.run("python", "-c", check)
    for_jetson = (
        "--extra jetson --python-platform aarch64-manylinux_2_35 --python-version 3.10 --only-binary :all:"
    )
    pins = root / "aarch64.txt"
    image.run("uv", "pip", "compile", "-q", root / "src/pyproject.toml", *for_jetson.split(), "-o", pins)
    names = re.findall(r"(?m)^([\w.-]+)==", pins.read_text("utf-8"))
    assert "cuda-python" in names and "torch" not in names
    print(f"All {len(names)} dependencies have wheels for aarch64.")

    with running_station(root / "station") as server:
        config, photos = Path(image.start[-1]), root / "photos"
        for folder in (config.parent, photos):
            folder.mkdir(parents=True)
        config.write_text(
            server.add_aircraft("Hawk")[1].to_toml() + f'[camera]\nsource = "{photos}"\n', "utf-8"
        )
        new = red_patch_bundle(root / "new").folder
        with image.started():
            image.run(
                "skysweep", "model", "deploy", new, "--all", "--wait", PATIENCE_S, "--data", server.folder
            )
            cv2.imwrite(str(photos / "person.png"), red_patch_picture())
            assert comes_true(server.hits, PATIENCE_S)


def station(root, options):
    image = Image("station", root, options.python)
    image.environment |= {"SKYSWEEP_HOST": "127.0.0.1", "SKYSWEEP_PORT": str(unused_port())}
    assert next(root.glob("opt/skysweep/lib/*/site-packages/gcs_server/static/index.html"))
    with own_server() as postgres:
        database = urlsplit(postgres.url)
        image.environment |= {
            "SKYSWEEP_DB": postgres.url.replace(f":{database.password}", ""),
            "PGPASSWORD": database.password,
            "SKYSWEEP_WORKERS": "2",
        }

        def is_healthy():
            time.sleep(HEALTH_PERIOD_S)
            return image.run(*image.commands["HEALTHCHECK"], check=False).returncode == 0

        with image.started("--tls"):
            assert comes_true(is_healthy, PATIENCE_S)
            image.run("skysweep", "model", "upload", "starter")


def training(root, options):
    image = Image("training", root, options.python)
    image.run(*image.start)
    image.run("skysweep", "simulate", "frames", "--out", "people", "--count", 4, "--size", 128)
    quickly = "--from-scratch --size n --steps 2 --batch 2 --mosaic-px 64 --out trained"
    image.run("skysweep", "train", "detector", "people", *quickly.split())


def main():
    checks = {check.__name__: check for check in (lint, agent, station, training)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=checks)
    parser.add_argument("--python", default=sys.executable)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        checks[options.what](Path(scratch), options)
    print(f"{options.what}: passed")


if __name__ == "__main__":
    main()
