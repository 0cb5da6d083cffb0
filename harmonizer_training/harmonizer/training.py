"""The `train harmonizer` stage."""

import csv
import math
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from harmonizer_training.composites.folder import Composite, list_composites, person_boxes, read_manifest
from harmonizer_training.devices import choose_device
from harmonizer_training.harmonizer.comparison import SHEET_PEOPLE, write_comparison
from harmonizer_training.harmonizer.losses import Losses
from harmonizer_training.harmonizer.model import MANIFEST, WEIGHTS, Harmonizer
from harmonizer_training.harmonizer.settings import HarmonizerSettings
from harmonizer_training.harmonizer.windows import Batch, Window, image_tensor, mask_tensor
from harmonizer_training.output_folders import claim_folder
from harmonizer_training.progress import Progress
from harmonizer_training.workers import in_parallel
from sweep_core.errors import InputError, SkysweepError

SHEETS = "sheets"
_LOSSES = "losses.csv"


def train_harmonizer(
    settings: HarmonizerSettings, composites: Path, out: Path, progress: Progress | None = None
) -> Path:
    """Saves the generator, the losses and a before-and-after sheet at the end of each epoch."""
    frames = _frames_with_people(list_composites(composites, "train", with_plates=True), with_plates=True)
    if not frames:
        raise InputError(f"the train split of {composites} shows nobody")
    shown = frames
    if "val" in read_manifest(composites).settings.images:
        held_out = list_composites(composites, "val", with_plates=False)[: 2 * SHEET_PEOPLE]
        shown = _frames_with_people(held_out, with_plates=False) or frames

    frames_per_epoch = min(settings.frames_per_epoch or len(frames), len(frames))
    steps = settings.epochs * math.ceil(frames_per_epoch / settings.batch)
    learner = Learner(settings, choose_device(settings.device), steps)
    claim_folder(out, MANIFEST, (WEIGHTS, SHEETS, _LOSSES), [composites])
    (out / SHEETS).mkdir()

    rng = np.random.default_rng(settings.seed)
    history = []
    for epoch in range(1, settings.epochs + 1):
        order = [frames[index] for index in rng.permutation(len(frames))[:frames_per_epoch]]
        means: Counter[str] = Counter()
        for batch in _batches(order, learner.harmonizer, rng):
            means.update(
                {name: loss * settings.epochs / steps for name, loss in learner.learn(batch).items()}
            )
            if progress:
                progress(learner.steps_done, steps)
        history.append({"epoch": epoch} | {name: round(mean, 5) for name, mean in means.items()})
        learner.harmonizer.save(out)
        _write_losses(out / _LOSSES, history)
        before = (frame.read(with_plate=False) for frame in shown[:SHEET_PEOPLE])
        pairs = ((image, learner.harmonizer.apply(image, mask), mask) for image, mask, _ in before)
        write_comparison(out / SHEETS / f"epoch_{epoch:03d}.png", pairs)
    return out


class Learner:
    """The generator and its discriminators, taking turns."""

    def __init__(self, settings: HarmonizerSettings, device: torch.device, steps: int) -> None:
        torch.manual_seed(settings.seed)
        self.harmonizer = Harmonizer(settings, device)
        self.losses = Losses(settings).to(device)
        self.steps_done = 0
        self._steps, self._learning_rate = steps, settings.learning_rate
        players = (self.harmonizer.generator, self.losses.discriminators)
        self._optimizer = torch.optim.Adam(
            [{"params": list(player.parameters())} for player in players], betas=(0.5, 0.999), fused=True
        )

    def learn(self, batch: Batch) -> dict[str, float]:
        generator, discriminators = self.harmonizer.generator, self.losses.discriminators
        self._optimizer.zero_grad()
        harmonized = generator(batch.composite, batch.mask)
        own = self.losses.of_generator(batch, harmonized)
        theirs = self.losses.of_discriminators(batch, harmonized)
        # Each player descends only its own loss.
        for player, terms in ((generator, list(own.values())), (discriminators, list(theirs.values()))):
            if terms:
                torch.autograd.backward(torch.stack(terms).sum(), inputs=list(player.parameters()))

        values = {name: loss.item() for name, loss in (*own.items(), *theirs.items())}
        if not math.isfinite(sum(values.values())):
            raise SkysweepError(f"training diverged at step {self.steps_done + 1}: lower the learning rate")
        for group in self._optimizer.param_groups:
            group["lr"] = self._learning_rate * (1 - self.steps_done / self._steps)
        self._optimizer.step()
        self.steps_done += 1
        return values


def load_batch(frames: Sequence[Composite], harmonizer: Harmonizer, rng: np.random.Generator) -> Batch:
    """A window round one person of each frame."""
    images, masks, plates, patches = [], [], [], []
    for frame in frames:
        image, mask, plate = frame.read(with_plate=True)
        boxes = list(person_boxes(mask).values())
        box = boxes[rng.integers(len(boxes))]
        window = Window.around(box, max(mask.shape), harmonizer.settings.window_px)
        images.append(window.cut(image))
        masks.append(window.cut(mask))
        plates.append(window.cut(plate))
        patches.append(window.patch(box))
    device = harmonizer.device
    return Batch(
        image_tensor(images, device), mask_tensor(masks, device), image_tensor(plates, device), patches
    )


def _batches(
    frames: Sequence[Composite], harmonizer: Harmonizer, rng: np.random.Generator
) -> Iterator[Batch]:
    """The next batch is read while this one trains."""
    size = harmonizer.settings.batch
    with ThreadPoolExecutor(1) as loader:
        ready = loader.submit(load_batch, frames[:size], harmonizer, rng)
        for start in range(size, len(frames), size):
            batch, ready = (
                ready.result(),
                loader.submit(load_batch, frames[start : start + size], harmonizer, rng),
            )
            yield batch
        yield ready.result()


def _frames_with_people(frames: Sequence[Composite], with_plates: bool) -> list[Composite]:
    """Reads every file, so that a damaged one is named now rather than hours in."""
    peopled = in_parallel(lambda frame: bool(frame.read(with_plates)[1].any()), frames)
    return [frame for frame, has_people in zip(frames, peopled, strict=True) if has_people]


def _write_losses(path: Path, history: Sequence[dict[str, int]]) -> None:
    with path.open("w", newline="", encoding="ascii") as file:
        table = csv.DictWriter(file, list(history[0]))
        table.writeheader()
        table.writerows(history)
