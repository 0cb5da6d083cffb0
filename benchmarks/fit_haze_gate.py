"""Fits the haze gate on training pictures only, reports its cross-validation, and writes its weights."""

import json
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from support.outside_data import DATA

from fog_pipeline import depth, synthesis
from fog_pipeline.haze import WEIGHTS_PATH
from fog_pipeline.haze_cues import haze_cues, thumbnail

FOLDS = 5
HIDDEN_UNITS = 12
MEMBERS = 3


@dataclass
class Example:
    cues: np.ndarray
    hazy: bool
    contrast_left: float
    kind: str
    picture: int
    unchanged: bool = False


def read_small(path):
    image = cv2.imread(str(path))
    scale = min(1, 640 / max(image.shape))
    return cv2.resize(image, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def reframed(image, rng, least_share):
    """A crop, sometimes from a smaller camera."""
    height, width = (round(side * rng.uniform(least_share, 1)) for side in image.shape[:2])
    top, left = (rng.integers(spare + 1) for spare in (image.shape[0] - height, image.shape[1] - width))
    crop = np.ascontiguousarray(image[top : top + height, left : left + width])
    if rng.random() < 0.2:
        side = int(rng.integers(150, 260))
        crop = cv2.resize(crop, (side, side), interpolation=cv2.INTER_AREA)
    return crop


def rephotographed(image, rng, gains=(0.8, 1.08)):
    """Another camera's exposure, white balance and noise, sometimes in grey."""
    levels = (np.arange(256)[:, None] / 255) ** rng.uniform(0.85, 1.2) * rng.uniform(*gains)
    is_grey = np.array_equal(image[..., 0], image[..., 2]) or rng.random() < 0.08
    table = np.clip(255 * levels * rng.normal(1, 0.015, 3), 0, 255).astype(np.uint8)
    image = cv2.LUT(image, table[None])
    if rng.random() < 0.3:
        image = synthesis.add_noise(image, rng.uniform(1, 4), int(rng.integers(2**31)))
    return cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if is_grey else image


def fogged(image, rng):
    """Fog or smoke of any density, and its mean transmission."""
    smoke = rng.random() < 0.25
    level = rng.uniform(110, 200) if smoke else rng.uniform(170, 235)
    warmth = rng.uniform(-0.04, 0.14) if smoke else rng.uniform(-0.05, 0.02)
    kept = synthesis.patchy_transmission(
        image.shape[:2],
        rng.uniform(0.05, 0.55 if smoke else 0.66),
        patchiness=rng.choice([0, rng.uniform(0.1, 0.55)], p=[0.3, 0.7]),
        seed=int(rng.integers(2**31)),
    )
    return synthesis.scatter(image, kept, (level * (1 - warmth), level, level * (1 + warmth))), kept.mean()


def dark_channel_transmission(image):
    """Real fog has no truth, but these photos show the ambient light, so the prior holds well."""
    small = thumbnail(image)
    return depth.transmission(small, depth.ambient_light(small, brightest_share=0.01), 7).mean() / 255


def gather_examples():
    rng = np.random.default_rng(0)
    examples = []
    photos = sorted((DATA / "fog/photos/train").glob("*/*.jpg"))
    people = DATA / "people"
    aerial = [
        *sorted(people.glob("overhead/images/train/*")),
        *sorted(people.glob("tiny/images/train/*")),
        *sorted(people.glob("crops/images/train/heridal*")),
        *sorted(people.glob("crops/images/train/web_*"))[::3],
        *sorted(DATA.glob("composite/terrain/caliterra_*")),
    ]
    thermal = sorted(people.glob("hit_uav/images/train/*"))[::2]

    def add(image, hazy, contrast_left, kind, unchanged=False):
        examples.append(Example(haze_cues(image), hazy, contrast_left, kind, numbers[path], unchanged))

    numbers = {path: number for number, path in enumerate([*photos, *aerial, *thermal])}
    for path in numbers:
        image = read_small(path)
        kind = path.stem.split("_")[0] if path in photos else "aerial" if path in aerial else "aerial thermal"
        hazy = kind == "fog"
        contrast_left = dark_channel_transmission(image) if hazy else 0.95
        add(image, hazy, contrast_left, kind, unchanged=True)
        for _ in range(16 if path in photos else 3):
            add(rephotographed(reframed(image, rng, 0.75 if hazy else 0.5), rng), hazy, contrast_left, kind)
        if kind in ("aerial", "rubble", "plain"):
            for turn in range(4):
                veiled, kept = fogged(reframed(image, rng, 0.5), rng)
                add(rephotographed(veiled, rng), True, kept, "added fog", unchanged=turn == 0)
            # Darkness, blur and overexposure also take contrast.
            spoilt = cv2.blur(reframed(image, rng, 0.5), (int(rng.integers(1, 9)), int(rng.integers(1, 4))))
            gains = [(0, 0.15), (0.15, 0.7), (0.9, 1.1), (1.2, 2.2)][rng.integers(4)]
            add(rephotographed(spoilt, rng, gains), False, 0.95, "spoilt", unchanged=True)
    return examples


def fit(examples, steps=500, decay=1e-3, noise=0.15, fog_weight=5.0):
    """Several small networks side by side, averaged into one."""
    cues = torch.tensor(np.stack([example.cues for example in examples]))
    targets = torch.tensor([[float(e.hazy), float(e.contrast_left)] for e in examples])
    # A missed fog costs a search more than a false one, and real fog is the scarcest kind.
    chances = torch.tensor([fog_weight if example.kind == "fog" else 1.0 for example in examples])
    mean, spread = cues.mean(0), cues.std(0) + 0.02
    cues = (cues - mean) / spread
    torch.manual_seed(0)
    hidden = (torch.randn(cues.shape[1], MEMBERS * HIDDEN_UNITS) * 0.05).requires_grad_()
    output = (torch.randn(MEMBERS, HIDDEN_UNITS, 2) * 0.2).requires_grad_()
    hidden_bias = torch.zeros(MEMBERS * HIDDEN_UNITS, requires_grad=True)
    output_bias = torch.zeros(2, requires_grad=True)
    optimizer = torch.optim.Adam([hidden, output, hidden_bias, output_bias], 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, steps)
    for _ in range(steps):
        rows = torch.multinomial(chances, 512, replacement=True)
        batch = cues[rows] + noise * torch.randn(len(rows), cues.shape[1])
        units = torch.tanh(batch @ hidden + hidden_bias).view(len(rows), MEMBERS, -1).transpose(0, 1)
        wanted = targets[rows].expand(MEMBERS, -1, -1)
        # Contrast is reported only in haze, so it is learnt only there.
        weights = torch.stack([torch.ones(len(rows)), 3 * targets[rows, 0]], dim=1)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(
            units @ output + output_bias, wanted, weights
        )
        penalty = decay * (hidden.square().sum() + 0.2 * output.square().sum()) / MEMBERS
        optimizer.zero_grad()
        (2 * loss + penalty).backward()
        optimizer.step()
        schedule.step()
    fitted = {
        "hidden": hidden / spread[:, None],
        "hidden_bias": hidden_bias - (mean / spread) @ hidden,
        "output": output.reshape(-1, 2) / MEMBERS,
        "output_bias": output_bias,
    }
    return {name: values.detach().double().numpy().round(4) for name, values in fitted.items()}


def cross_validate(examples, **settings):
    wrong = {}
    for fold in range(FOLDS):
        weights = fit([e for e in examples if e.picture % FOLDS != fold], **settings)
        for example in (e for e in examples if e.picture % FOLDS == fold and e.unchanged):
            units = np.tanh(example.cues @ weights["hidden"] + weights["hidden_bias"])
            hazy = (units @ weights["output"] + weights["output_bias"])[0] >= 0
            wrong.setdefault(example.kind, []).append(hazy != example.hazy)
    return ", ".join(f"{kind} {sum(flags)}/{len(flags)}" for kind, flags in wrong.items())


def main():
    examples = gather_examples()
    print("Wrong in cross-validation:", cross_validate(examples))
    weights = {name: values.tolist() for name, values in fit(examples).items()}
    WEIGHTS_PATH.write_text(json.dumps(weights, separators=(",", ":")) + "\n")


if __name__ == "__main__":
    main()
