"""Where a training run keeps what is not part of its bundle."""

from pathlib import Path


def work_folder(bundle_folder: Path) -> Path:
    """Beside the bundle: the checkpoint, the losses and the snapshots."""
    folder = bundle_folder.resolve()
    return folder.with_name(f"{folder.name}.training")


def snapshot_folder(bundle_folder: Path, step: int) -> Path:
    return work_folder(bundle_folder) / f"step-{step:06d}"


def snapshots_of(bundle_folder: Path) -> list[Path]:
    return sorted(work_folder(bundle_folder).glob("step-*"))
