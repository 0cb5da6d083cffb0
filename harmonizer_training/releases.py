"""`model get`: the makers' own YOLOv5 weights, fetched, checked and installed."""

import tempfile
from pathlib import Path

import httpx

from harmonizer_training.export.importing import MAX_MODEL_BYTES, import_model
from harmonizer_training.progress import Progress
from sweep_core.errors import InputError, SkysweepError
from sweep_core.inference.bundle import Bundle, Manifest, sha256_of
from sweep_core.inference.library import models_folder

RELEASE_URL = "https://github.com/ultralytics/yolov5/releases/download/v7.0"
LICENCE = "GPL-3.0 when released, AGPL-3.0 now (Ultralytics)"
SHA256 = {
    "yolov5n": "4f180cf23ba0717ada0badd6c685026d73d48f184d00fc159c2641284b2ac0a3",
    "yolov5s": "8b3b748c1e592ddd8868022e8732fde20025197328490623cc16c6f24d0782ee",
    "yolov5m": "61d933360ba5a7733a36764996c800287d973889d875227f5beedd2473a97a56",
    "yolov5l": "2f603b7354c25454d1270663a14d8ddc1eea98e5eebc1d84ce0c6e3150fa155f",
    "yolov5x": "9f27a794fa0308e2606f90565164571d6f0a0ba18a3ce2e5e5d323b71c157859",
}
_TIMEOUT_S = 20
_PERSON_PX = 64


def release_hash(name: str) -> str:
    if name not in SHA256:
        raise InputError(f"there is no release named {name}: choose from {', '.join(SHA256)}")
    return SHA256[name]


def install_release(name: str, source: str, sha256: str, progress: Progress) -> Bundle:
    """`source` is the address of a folder that holds NAME.pt, or that file on this machine."""
    manifest = Manifest(name=name, person_px=_PERSON_PX, training_data=("COCO",), licence=LICENCE)
    with tempfile.TemporaryDirectory() as scratch:
        weights = Path(source)
        if source.lower().startswith(("http://", "https://")):
            weights = Path(scratch) / f"{name}.pt"
            _download(f"{source.rstrip('/')}/{name}.pt", weights, progress)
        elif not weights.is_file():
            raise InputError(f"{source} is neither a web address nor a file")
        found = sha256_of(weights)
        if found != sha256.lower():
            raise SkysweepError(
                f"{name}.pt from {source} is not the expected file, and was not installed: "
                f"its SHA-256 is {found}, not {sha256}"
            )
        return import_model(weights, models_folder() / name, manifest)


def _download(url: str, path: Path, progress: Progress) -> None:
    try:
        with (
            httpx.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_S) as response,
            path.open("wb") as file,
        ):
            if response.is_error:
                raise httpx.HTTPError(f"status {response.status_code}")
            expected_bytes = int(response.headers.get("content-length", 0))
            for chunk in response.iter_bytes():
                file.write(chunk)
                if file.tell() > MAX_MODEL_BYTES:
                    raise httpx.HTTPError("it is larger than any model")
                progress(file.tell() // 1024, max(expected_bytes, file.tell()) // 1024)
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SkysweepError(
            f"cannot download {url} ({error or type(error).__name__}): "
            f"bring {RELEASE_URL}/{path.name} from a connected machine, "
            f"and run `skysweep model get {path.stem} --from {path.name}`"
        ) from error
