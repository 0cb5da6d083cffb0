"""Small sets of composites, made from drawn people."""

import json

from harmonizer_training.composites.compose import compose
from harmonizer_training.composites.settings import ComposeSettings

CLEAR_AIR = {"fog_share": 0, "motion_blur_share": 0, "low_light_share": 0}


def small_settings(inputs, **changes):
    people, backgrounds = inputs
    usual = {"images": {"train": 8}, "size_px": 128, "aerial_share": 1, "person_px": (30, 50)}
    return ComposeSettings(**({"people": [people], "backgrounds": [backgrounds]} | usual | changes))


def small_set(inputs, out, **changes):
    return compose(small_settings(inputs, **changes), out, workers=1)


def coco(folder, split="train"):
    return json.loads((folder / f"{split}.json").read_text())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
