"""Feeds mutated files to the readers. Anything but a result or an `InputError` is a fault.

uv pip install atheris
python -m benchmarks.fuzz_inputs SUFFIX CPU_SECONDS

SUFFIX: .jpg .tif .png .tlog .bin .ulg .srt .csv .toml .json .kml .kmz .gpx .geojson .plan .waypoints
"""

import contextlib
import io
import itertools
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import atheris
import numpy as np

from benchmarks.geolocation import FLIGHTS

with atheris.instrument_imports(include=["sweep_core.formats", "sweep_core.geo.track"]):
    from edge_agent.geolocation.describe import describe
    from edge_agent.sources.photo import geometry_of
    from sweep_core.errors import InputError
    from sweep_core.formats.areas import files as areas  # noqa: F401
    from sweep_core.formats.camera_file import read_camera_file
    from sweep_core.formats.logs import csv_log, dataflash, subtitles, tlog, ulog  # noqa: F401
    from sweep_core.formats.missions import files as missions  # noqa: F401
    from sweep_core.formats.photos.tags import read_tags
    from sweep_core.geo.locate import locate, rays_through

from support import flights, photos

RING = "<LinearRing><coordinates>8,47,0 8.1,47,0 8.1,47.1,0 8,47,0</coordinates></LinearRing>"
AREAS = {
    ".kml": (
        "<kml><Folder><name>No fly</name><Placemark><MultiGeometry>"
        "<Point><coordinates>8,47</coordinates></Point>"
        f"<Polygon><outerBoundaryIs>{RING}</outerBoundaryIs></Polygon><Track><coord>8 47 0</coord>"
        "<coord>8 48 0</coord></Track></MultiGeometry></Placemark></Folder></kml>"
    ).encode(),
    ".gpx": b'<gpx><wpt lat="47" lon="8"/><trk><trkseg><trkpt lat="47" lon="8"/><trkpt lat="48" lon="8"/>'
    b"</trkseg></trk></gpx>",
    ".geojson": b'{"type": "FeatureCollection", "features": [{"type": "Feature",'
    b' "properties": {"title": "A"}, "geometry": {"type": "MultiPolygon",'
    b' "coordinates": [[[[8, 47], [8.1, 47], [8.1, 47.1], [8, 47]]]]}}]}',
}


def seeds(suffix: str, path: Path) -> list[bytes]:
    if suffix in (".jpg", ".tif", ".png"):
        xmp = {"DewarpData": "2020;365,365,-4,2,-0.26,0.11,0,0,-0.03", "RtkFlag": 50, "LRFStatus": "Normal"}
        xmp |= {"LRFTargetDistance": 80, "CalibratedOpticalCenterX": 273, "CalibratedOpticalCenterY": 182}
        exif = {"DigitalZoomRatio": 2, "FocalLength": 4.5, "GPSAltitude": 30, "GPSTimeStamp": (1, 2, 3)}
        return [photos.write_dji_photo(path, np.zeros((8, 8, 3), np.uint8), xmp=xmp, exif=exif).read_bytes()]
    writers = {
        ".tlog": flights.write_tlog,
        ".bin": flights.write_dataflash,
        ".ulg": flights.write_ulog,
        ".csv": flights.write_csv_log,
    }
    if suffix in writers:
        return [writers[suffix](path, seconds=1).read_bytes()]
    if suffix == ".toml":
        return [
            b"fx = 900\nwidth = 800\nheight = 600\ndistortion = [0.1, 0, 0, 0, 0]\n[mount]\nyaw_deg = 90\n"
        ]
    if suffix in AREAS:
        return [AREAS[suffix]]
    pattern, size = {
        ".srt": ("srt/*.[sS][rR][tT]", 700),
        ".json": ("cuav/*.json", 999),
        ".kmz": ("areas/*.kmz", 20_000),
        ".plan": ("missions/qgroundcontrol_sample*.plan", 20_000),
        ".waypoints": ("missions/*.waypoints", 2000),
    }[suffix]
    return [sample.read_bytes()[:size] for sample in FLIGHTS.glob(pattern)]


def read(path: Path, data: bytes) -> None:
    with contextlib.suppress(InputError):
        if path.suffix in (".jpg", ".tif", ".png"):
            geometry = geometry_of(read_tags(io.BytesIO(data)), path.name, None)
            if geometry.camera and geometry.pose:
                locate(rays_through(geometry.camera, geometry.pose, (1, 1)))
            return
        path.write_bytes(data)
        if path.suffix in (".toml", ".json"):
            read_camera_file(path).camera_for(640, 480)
        else:
            describe(path)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        path, corpus = Path(scratch, f"input{sys.argv[1]}"), Path(scratch, "corpus")
        corpus.mkdir()
        for number, seed in enumerate(seeds(path.suffix, path)):
            (corpus / str(number)).write_bytes(seed)
        options = [f"-artifact_prefix={tempfile.gettempdir()}/", "-seed=1", "-timeout=30", *sys.argv[3:]]
        runs, until_s = itertools.count(), time.process_time() + float(sys.argv[2])

        def attempt(data: bytes) -> None:
            # The fuzzer's own limit is by the wall clock, and it never returns.
            if (done := next(runs)) and time.process_time() > until_s:
                print(f"{path.suffix} survived {done} runs", flush=True)
                shutil.rmtree(scratch)
                os._exit(0)
            read(path, data)

        atheris.Setup([sys.argv[0], str(corpus), *options], attempt)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
