"""Where a labelled set keeps each split: `images/val` and `labels/val`, or `valid/images` and its like."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Literal, get_args

from sweep_core.errors import InputError

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)
_OTHER_NAMES = {"train": ("training",), "val": ("valid", "validation"), "test": ("testing",)}


def split_folder(root: Path, kind: str, split: str) -> Path | None:
    """`kind` is images, labels or masks."""
    names = (split, *_OTHER_NAMES.get(split, ()))
    found = [*_within(_within([root], [kind]), names), *_within(_within([root], names), [kind])]
    if len(found) > 1:
        raise InputError(f"{found[0]} and {found[1]} could each be the {split} split: keep one")
    return found[0] if found else None


def has_split(root: Path, split: str) -> bool:
    return split_folder(root, "images", split) is not None


def set_names(roots: Sequence[Path]) -> list[str]:
    """For reports: each folder's name, or its whole path where two share a name."""
    names = [root.resolve().name for root in roots]
    return [
        name if names.count(name) == 1 else root.as_posix() for root, name in zip(roots, names, strict=True)
    ]


def _within(folders: Sequence[Path], names: Collection[str]) -> list[Path]:
    children = (child for folder in folders for child in sorted(folder.glob("*")))
    return [child for child in children if child.name.lower() in names and child.is_dir()]
