"""Which of a foreign model's classes are people."""

import ast
from collections.abc import Sequence
from pathlib import Path

from sweep_core.errors import InputError

PERSON_NAMES = {"person", "persons", "people", "pedestrian", "human", "victim"}


def person_classes(source: Path, names: object, count: int, asked: Sequence[int]) -> list[int]:
    """`names` is a list or an index-to-name mapping, or the text of one. With none, class 0 is taken."""
    if wrong := [index for index in asked if not 0 <= index < count]:
        raise InputError(f"{source} has no class {wrong[0]}: its {count} classes count from 0")
    known = class_names(names)
    if asked or count == 1 or len(known) != count:
        return sorted(set(asked)) or [0]
    people = [index for index, name in enumerate(known) if name.strip().lower() in PERSON_NAMES]
    if not people:
        listed = ", ".join(f"{index} {name}" for index, name in enumerate(known[:12]))
        raise InputError(f"{source} has no class named person ({listed}); choose one with --person-class")
    return people


def class_names(names: object) -> list[str]:
    if isinstance(names, str):
        try:
            names = ast.literal_eval(names)
        except (ValueError, SyntaxError):
            return []
    if isinstance(names, dict):
        names = list(names.values())
    return [str(name) for name in names] if isinstance(names, list | tuple) else []
