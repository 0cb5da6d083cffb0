"""The bundles on this machine, and which is the default for each kind of camera."""

from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from sweep_core.errors import InputError
from sweep_core.files import move_over
from sweep_core.home import home_folder
from sweep_core.inference.bundle import MANIFEST_FILE, Bundle
from sweep_core.records.camera import Spectrum

_ROOT = Path(__file__).resolve().parents[2]
# A wheel gives the checkout's `models` a name that no other package would take.
SHIPPED_FOLDER = _ROOT / ("skysweep_models" if (_ROOT / "skysweep_models").is_dir() else "models")
STARTER = "starter"

_DEFAULTS = TypeAdapter(dict[Spectrum, Path])


def models_folder() -> Path:
    return home_folder() / "models"


def default_folders() -> dict[Spectrum, Path]:
    starter = SHIPPED_FOLDER / STARTER
    return {"colour": starter, "thermal": starter, **_chosen_defaults()}


def choose_bundle(name_or_folder: str | Path | None, spectrum: Spectrum = "colour") -> Bundle:
    """The bundle that was asked for, or else the default for this kind of camera."""
    if name_or_folder is None:
        folder = default_folders()[spectrum]
        if not folder.exists():
            raise InputError(
                f"the default model for {spectrum} cameras, {folder}, is gone: "
                f"choose another, as with `skysweep model use {STARTER}`"
            )
        return Bundle.open(folder)
    path, installed = Path(name_or_folder), installed_folders()
    if not (path / MANIFEST_FILE).exists() and str(name_or_folder) in installed:
        path = installed[str(name_or_folder)]
    if path.is_file():
        raise InputError(
            f"model {path} is a file, not a bundle folder; make one with `skysweep model import`"
        )
    if not path.exists():
        raise InputError(
            f"model {path} is neither a folder nor installed ({', '.join(installed) or 'none is'})"
        )
    return Bundle.open(path)


def set_default(name_or_folder: str | Path) -> Bundle:
    """Makes a bundle the default for the kinds of camera that it was trained for, and no others."""
    bundle = choose_bundle(name_or_folder)
    chosen = _chosen_defaults() | dict.fromkeys(bundle.manifest.spectra, bundle.folder.resolve())
    # The starter moves with the installation, so its place is never stored.
    kept = {spectrum: folder for spectrum, folder in chosen.items() if folder != SHIPPED_FOLDER / STARTER}
    models_folder().mkdir(parents=True, exist_ok=True)
    draft = _defaults_path().with_suffix(".part")
    draft.write_bytes(_DEFAULTS.dump_json(kept, indent=2))
    move_over(draft, _defaults_path())
    return bundle


def installed_folders() -> dict[str, Path]:
    return {
        manifest.parent.name: manifest.parent
        for root in (SHIPPED_FOLDER, models_folder())
        for manifest in sorted(root.glob(f"*/{MANIFEST_FILE}"))
    }


def _defaults_path() -> Path:
    return models_folder() / "defaults.json"


def _chosen_defaults() -> dict[Spectrum, Path]:
    path = _defaults_path()
    try:
        return _DEFAULTS.validate_json(path.read_bytes()) if path.exists() else {}
    except ValidationError as error:
        raise InputError.invalid(path, error) from error
