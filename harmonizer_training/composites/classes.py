"""Turns a parsing set's class numbers into body parts."""

import re
from enum import IntEnum
from pathlib import Path

import numpy as np
import tomli

from harmonizer_training.pictures.files import Pixels
from sweep_core.errors import InputError


class Part(IntEnum):
    NONE = 0
    HEAD = 1
    FACE = 2
    TORSO = 3
    ARMS = 4
    LEGS = 5
    SKIN = 6  # face, arms and legs under one class; told apart later by where they lie


UNMAPPED = 255

# CIHP calls class 10 torso skin, which is the same part.
LIP_CLASSES = (
    "background hat hair glove sunglasses upper-clothes dress coat socks pants jumpsuits scarf skirt face "
    "left-arm right-arm left-leg right-leg left-shoe right-shoe"
)

_KNOWN_NAMES = {
    Part.NONE: "background null accessories bag purse wallet",
    Part.HEAD: "hat hair earrings head",
    Part.FACE: "face glasses sunglasses",
    Part.TORSO: "torso torso-skin upper-clothes dress coat jumpsuits scarf belt blazer blouse bodysuit bra "
    "cape cardigan hoodie intimate jacket jumper necklace romper shirt suit sweater sweatshirt swimwear "
    "t-shirt tie top vest",
    Part.ARMS: "arms left-arm right-arm upper-arms lower-arms glove gloves bracelet ring watch",
    Part.LEGS: "legs left-leg right-leg upper-legs lower-legs left-shoe right-shoe socks pants skirt boots "
    "clogs flats heels jeans leggings loafers panties pumps sandals shoes shorts sneakers stockings tights "
    "wedges",
    Part.SKIN: "skin",
}


def part_table(folder: Path, class_map: Path | None, lip_layout: bool) -> Pixels:
    """For each class number 0 to 255, its part or UNMAPPED."""
    if (folder / "class_map.toml").is_file():
        class_map = folder / "class_map.toml"
    chosen = _read_class_map(class_map) if class_map else {}
    names = _class_names(folder / "classes.txt", lip_layout)
    if not names and not chosen:
        raise InputError(f"{folder} does not say what its classes are: add classes.txt or give a class map")

    known = {_plain(name): part for part, words in _KNOWN_NAMES.items() for name in words.split()}
    table = np.full(256, UNMAPPED, np.uint8)
    table[[0, 255]] = Part.NONE  # 255 is the usual "ignore" label
    for number, name in enumerate(names):
        table[number] = chosen.get(_plain(name), known.get(_plain(name), table[number]))
    # Numbers mean something else in each set, so a shared map's numbers are for sets without names.
    if class_map == folder / "class_map.toml" or not (folder / "classes.txt").is_file():
        for key, part in chosen.items():
            if isinstance(key, int):
                table[key] = part
    return table


def _class_names(path: Path, lip_layout: bool) -> list[str]:
    if not path.is_file():
        return LIP_CLASSES.split() if lip_layout else []
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    names = [line for line in lines if line.strip()]
    if len(names) > 256:
        raise InputError(f"{path} names {len(names)} classes, but 256 is the most allowed")
    return names


def _read_class_map(path: Path) -> dict[int | str, Part]:
    try:
        document = tomli.loads(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read the class map {path}: {error}") from error
    chosen: dict[int | str, Part] = {}
    for key, classes in document.items():
        part = Part.__members__.get(key.upper())
        if part is None:
            raise InputError(f"{path}: '{key}' is not one of {', '.join(Part.__members__).lower()}")
        for entry in classes if isinstance(classes, list) else [classes]:
            entry = int(entry) if isinstance(entry, str) and entry.isdecimal() else entry
            if not (isinstance(entry, str) or (type(entry) is int and 0 <= entry <= 255)):
                raise InputError(f"{path}: {entry!r} under '{key}' is not a class name or a number to 255")
            if chosen.setdefault(_plain(entry) if isinstance(entry, str) else entry, part) != part:
                raise InputError(f"{path}: class {entry!r} is given two parts")
    return chosen


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())
