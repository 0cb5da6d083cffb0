"""Accuracy of `skysweep locate` and `calibrate` on three real flights.

python -m benchmarks.geolocation [FLIGHT_DATA_FOLDER]
"""

import csv
import io
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import rasterio
import tomli
from pyproj import Geod, Transformer
from support.outside_data import DATA

FLIGHTS = DATA / "flight"
WGS84 = Geod(ellps="WGS84")
Row = dict[str, str]


def skysweep(*arguments: object) -> str:
    command = [sys.executable, "-m", "skysweep", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def read(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def locate(rows: list[Row], images: Path, *options: object) -> list[Row]:
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "points.csv")).open("w", newline="") as file:
            table = csv.DictWriter(file, ["image", "x", "y", "id"], extrasaction="ignore")
            table.writeheader()
            table.writerows(rows)
        return list(csv.DictReader(io.StringIO(skysweep("locate", path, "--images", images, *options))))


def column(rows: list[Row], name: str) -> np.ndarray:
    return np.array([float(row[name]) for row in rows])


def apart_m(these: list[Row], those: list[Row]) -> np.ndarray:
    return WGS84.inv(*(column(rows, name) for rows in (these, those) for name in ("lon", "lat")))[2]


def accuracy(found: list[Row], truth: list[Row]) -> dict[str, float]:
    errors, radii = apart_m(found, truth), column(found, "radius_m")
    return {
        "points": len(errors),
        "median_m": np.median(errors),
        "worst_m": errors.max(),
        "inside": np.mean(errors <= radii),
        "median_radius_m": np.median(radii),
    }


def tuniu(data: Path, terrain: bool) -> dict[str, float]:
    folder, truth = data / "tuniu", read(data / "tuniu" / "points.csv")
    return accuracy(locate(truth, folder, *(["--dem", folder / "dsm.tif"] if terrain else [])), truth)


def tuniu_several_looks(data: Path, terrain: bool) -> dict[str, float]:
    folder, looks = data / "tuniu", _looks_from_reconstruction(data / "tuniu")
    found = locate(looks, folder, *(["--dem", folder / "dsm.tif"] if terrain else []))
    firsts = np.unique([look["id"] for look in looks], return_index=True)[1]
    return accuracy([found[row] for row in firsts], [looks[row] for row in firsts])


def _looks_from_reconstruction(folder: Path) -> list[Row]:
    """The reference points that two or more of the bundle-adjusted cameras see, and their pixels there."""
    [model] = json.loads((folder / "reconstruction.json").read_text())
    [lens] = model["cameras"].values()
    size = np.array([lens["width"], lens["height"]])
    cx, cy = (size - 1) / 2 + size[0] * np.array([lens["c_x"], lens["c_y"]])
    matrix = np.array([[lens["focal_x"] * size[0], 0, cx], [0, lens["focal_y"] * size[0], cy], [0, 0, 1]])
    distortion = np.array([lens[term] for term in ("k1", "k2", "p1", "p2", "k3")])
    with rasterio.open(folder / "dsm.tif") as dsm:
        surface, to_cell = dsm.read(1), np.reshape(~dsm.transform, (3, 3))
        to_utm = Transformer.from_crs("EPSG:4326", dsm.crs, always_xy=True).transform
    origin = np.array([*to_utm(model["reference_lla"]["longitude"], model["reference_lla"]["latitude"]), 0])
    looks = []
    for number, truth in enumerate(read(folder / "points.csv")):
        point = np.array([*to_utm(float(truth["lon"]), float(truth["lat"])), float(truth["alt_m"])]) - origin
        seen = []
        for name, shot in model["shots"].items():
            turn, shift = np.array(shot["rotation"]), np.array(shot["translation"])
            axes = cv2.Rodrigues(turn)[0]
            right, down, ahead = axes @ point + shift
            pixel = cv2.projectPoints(point[None], turn, shift, matrix, distortion)[0].ravel()
            sight = origin + point + np.linspace(0.03, 1, 300)[:, None] * (-axes.T @ shift - point)
            x, y, _ = (to_cell @ np.c_[sight[:, :2], np.ones(len(sight))].T).astype(int)
            below = surface[y.clip(0, len(surface) - 1), x.clip(0, surface.shape[1] - 1)]
            in_frame = np.hypot(right, down) < 1.2 * ahead and ((pixel >= 0) & (pixel <= size - 1)).all()
            if in_frame and not (below > sight[:, 2]).any():
                seen.append(truth | {"image": f"{name}.tif", "x": pixel[0], "y": pixel[1], "id": str(number)})
        looks += seen if len(seen) > 1 else []
    return looks


def cuav(data: Path, camera: Path | None = None) -> dict[str, float]:
    folder = data / "cuav"
    clicks = [row | {"image": row["frame"]} for row in read(folder / "all_markers.csv")]
    options = "--telemetry", folder / "flight.tlog", "--camera", camera or folder / "params_half.json"
    found = locate(clicks, folder, *options)
    white = [row for row, click in zip(found, clicks, strict=True) if click["marker"] == "white"]
    mean = {name: str(column(white, name).mean()) for name in ("lat", "lon")}
    return {"white_scatter_m": np.sqrt(np.mean(apart_m(white, [mean] * len(white)) ** 2))} | accuracy(
        found, clicks
    )


def cuav_calibrated(data: Path) -> dict[str, float]:
    """From a camera file whose mount is a quarter turn out, and the white marker's clicks alone."""
    folder = data / "cuav"
    with tempfile.TemporaryDirectory() as scratch:
        wrong, found = Path(scratch, "wrong.json"), Path(scratch, "found.toml")
        wrong.write_text(
            json.dumps(json.loads((folder / "params_half.json").read_text()) | {"mount": {"yaw_deg": 90}})
        )
        skysweep("calibrate", folder / "marker.csv", "--images", folder, "--camera", wrong, "--out", found)
        mount = tomli.loads(found.read_text())["mount"]
        return {name: mount[name] for name in ("yaw_deg", "pitch_deg", "lean_deg", "delay_s")} | cuav(
            data, found
        )


def brighton(data: Path) -> dict[str, float]:
    """How far apart the two ends of each tie land, for the photo whose yaw tag is half a turn out."""
    ties = read(data / "brighton" / "ties_bad_yaw.csv")
    ends = [
        {"image": tie[f"image_{end}"], "x": tie[f"x{end}"], "y": tie[f"y{end}"]}
        for tie in ties
        for end in "ab"
    ]
    found = locate(ends, data / "brighton")
    gaps = apart_m(found[::2], found[1::2])
    return {"median_m": np.median(gaps), "worst_m": gaps.max()}


def main() -> None:
    data = Path(sys.argv[1]) if len(sys.argv) > 1 else FLIGHTS
    results = {
        "Tuniu, one look, terrain": tuniu(data, True),
        "Tuniu, one look, no terrain": tuniu(data, False),
        "Tuniu, several looks, terrain": tuniu_several_looks(data, True),
        "Tuniu, several looks, no terrain": tuniu_several_looks(data, False),
        "cuav": cuav(data),
        "cuav, calibrated": cuav_calibrated(data),
        "Brighton, DJI_0026": brighton(data),
    }
    for name, figures in results.items():
        print(f"{name}: " + ", ".join(f"{key} {value:.3g}" for key, value in figures.items()))


if __name__ == "__main__":
    main()
