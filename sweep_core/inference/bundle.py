"""A detector as a folder: an ONNX network and the manifest that describes it.

Every network has the same ends. It takes `images`, uint8 (batch, height, width, 3) in blue-green-red
order, and gives `boxes`, (batch, candidates, 5): centre x, centre y, width, height and person score.
"""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from sweep_core.errors import InputError
from sweep_core.files import move_over
from sweep_core.records.camera import Spectrum

MANIFEST_FILE = "manifest.json"
NETWORK_FILE = "model.onnx"
WEIGHTS_FILE = "weights.safetensors"
INPUT_NAME = "images"
OUTPUT_NAME = "boxes"

ModelName = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f\x7f]*$")]
Variant = Literal["fp16", "int8-cpu", "int8-tensorrt"]
"""A quicker copy of the network, which a bundle holds only if it passed a check against the original."""


def variant_file(variant: Variant) -> str:
    return f"model-{variant}.onnx"


ALL_VARIANTS: tuple[Variant, ...] = get_args(Variant)
VARIANT_FILES = tuple(map(variant_file, ALL_VARIANTS))
LEAST_CANARIES = 3
MOST_CANARIES = 32
# A person who scores nearer the threshold than this comes and goes with any rounding.
CANARY_MARGIN = 0.05


def canary_file(index: int) -> str:
    return f"canary-{index}.jpg"


CANARY_FILES = tuple(map(canary_file, range(MOST_CANARIES)))
HASHED_FILES = (NETWORK_FILE, *VARIANT_FILES, WEIGHTS_FILE, *CANARY_FILES)


class NetworkInput(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    channel_order: Literal["bgr"] = "bgr"
    stride: PositiveInt = 32
    """Height and width must be multiples of this."""
    fixed_size: tuple[PositiveInt, PositiveInt] | None = None
    """Width and height, where the network takes no other."""


class Canary(BaseModel):
    """The person in one of a bundle's small pictures, whom its network must find wherever it runs."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    spectrum: Spectrum
    xyxy: tuple[float, float, float, float]
    score: float = Field(ge=0, le=1)
    """What the original network gave where the bundle was made."""


class Manifest(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    format_version: Literal[1] = 1
    name: ModelName
    input: NetworkInput = NetworkInput()
    spectra: tuple[Spectrum, ...] = Field(default=("colour",), min_length=1)
    person_px: float = Field(default=48, ge=8, le=512)
    """The length of a person that the network finds best."""
    threshold: float = Field(default=0.25, gt=0, lt=1)
    video_threshold: float | None = Field(default=None, gt=0, lt=1)
    """Replaces `threshold` in video, where each thing gets a dozen looks, most of them closer."""
    accuracy: dict[str, float] = {}
    training_data: tuple[str, ...] = ()
    licence: str = "not stated"
    canaries: tuple[Canary, ...] = Field(default=(), max_length=MOST_CANARIES)
    """In the order of their files."""
    sha256: dict[str, str] = {}

    @property
    def runtime_files(self) -> list[str]:
        """All that an aircraft needs: the networks and the canaries, without the weights for training."""
        variants = (name for name in VARIANT_FILES if name in self.sha256)
        return [NETWORK_FILE, *variants, *CANARY_FILES[: len(self.canaries)]]

    @property
    def label(self) -> str:
        """Names this very network in reports and sightings."""
        return f"{self.name}@{self.sha256[NETWORK_FILE][:8]}"

    @property
    def is_deployable(self) -> bool:
        return all(map(self.has_canaries, self.spectra))

    def has_canaries(self, spectrum: Spectrum) -> bool:
        return len(self._clear_canaries(spectrum)) >= LEAST_CANARIES

    def binding_canaries(self, spectrum: Spectrum) -> dict[str, Canary]:
        """By file, those that the network must find at its threshold. Refuses too few."""
        if not self.has_canaries(spectrum):
            raise InputError(
                f"{self.name} cannot be deployed: it needs {LEAST_CANARIES} {spectrum} canary pictures whose "
                f"person it finds at its threshold of {self.threshold:g}; run `skysweep model canaries` on it"
            )
        return self._clear_canaries(spectrum)

    def _clear_canaries(self, spectrum: Spectrum) -> dict[str, Canary]:
        return {
            canary_file(index): canary
            for index, canary in enumerate(self.canaries)
            if canary.spectrum == spectrum and canary.score >= self.threshold + CANARY_MARGIN
        }


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest

    @classmethod
    def open(cls, folder: Path) -> "Bundle":
        """Reads a bundle and checks that its files are those that the manifest describes."""
        for required in (MANIFEST_FILE, NETWORK_FILE):
            if not (folder / required).is_file():
                raise InputError(
                    f"{folder} is not a model bundle, as `skysweep model import` makes: it has no {required}"
                )
        try:
            manifest = Manifest.model_validate_json(
                (folder / MANIFEST_FILE).read_text("utf-8-sig", "replace")
            )
        except ValidationError as error:
            raise InputError.invalid(folder / MANIFEST_FILE, error) from error
        for name in manifest.runtime_files:
            if not (folder / name).is_file() or sha256_of(folder / name) != manifest.sha256.get(name):
                raise InputError(f"{folder / name} is damaged: it does not match its hash in the manifest")
        return cls(folder, manifest)

    @classmethod
    def seal(cls, folder: Path, manifest: Manifest) -> "Bundle":
        """Makes a bundle of a folder that holds a network, by writing its manifest with fresh hashes."""
        present = (name for name in HASHED_FILES if (folder / name).exists())
        sealed = manifest.model_copy(update={"sha256": {name: sha256_of(folder / name) for name in present}})
        draft = folder / f"{MANIFEST_FILE}.part"
        draft.write_text(sealed.model_dump_json(indent=2) + "\n", "utf-8")
        move_over(draft, folder / MANIFEST_FILE)
        return cls(folder, sealed)

    def amended(self, **fields: Any) -> "Bundle":
        return self.seal(self.folder, Manifest.model_validate(self.manifest.model_dump() | fields))

    @property
    def network_path(self) -> Path:
        return self.folder / NETWORK_FILE

    def variant_path(self, variant: Variant) -> Path | None:
        return self.folder / variant_file(variant) if variant_file(variant) in self.manifest.sha256 else None

    def networks(self, preferred: Iterable[Variant]) -> list[Path]:
        """Those of the variants that it holds, and then the original."""
        return [*filter(None, map(self.variant_path, preferred)), self.network_path]

    @property
    def weights_path(self) -> Path:
        return self.folder / WEIGHTS_FILE

    @property
    def network_hash(self) -> str:
        return self.manifest.sha256[NETWORK_FILE]

    @property
    def label(self) -> str:
        return self.manifest.label


def sha256_of(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(2**20):
            digest.update(chunk)
    return digest.hexdigest()
