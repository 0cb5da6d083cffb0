"""A training run, from labelled sets to a bundle."""

import csv
import shutil
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch

from harmonizer_training.composites.folder import is_composites
from harmonizer_training.datasets.checks import checked_sets
from harmonizer_training.datasets.labelled import LabelledImage
from harmonizer_training.detector.checkpoint import Checkpoint, Standing
from harmonizer_training.detector.hardware import Hardware, claim_hardware
from harmonizer_training.detector.learner import Learner
from harmonizer_training.detector.mosaics import Mosaic, MosaicMaker, Spot
from harmonizer_training.detector.outputs import snapshot_folder, snapshots_of, work_folder
from harmonizer_training.detector.settings import COMPOSITES_START_SHARE, DetectorSettings, thermal_paths
from harmonizer_training.detector.start import Start, starting_point
from harmonizer_training.detector.survey import survey
from harmonizer_training.export.bundling import export_bundle
from harmonizer_training.export.canaries import add_canaries
from harmonizer_training.export.storage import holds_bundle
from harmonizer_training.output_folders import is_occupied
from harmonizer_training.progress import Progress
from harmonizer_training.workers import usable_cores
from sweep_core.errors import InputError
from sweep_core.inference.bundle import Bundle, Manifest
from sweep_core.records.base import derived_id

_FALSE_ALARMS_KEPT = 12_000


def train_detector(settings: DetectorSettings, out: Path, progress: Progress | None = None) -> Bundle | None:
    """Resumes if it was interrupted. Under `torchrun`, only the first process returns the bundle."""
    if is_occupied(out) and not holds_bundle(out):
        raise InputError(f"{out} already holds something other than a bundle: choose a new or empty folder")
    if (
        settings.start_share is None
        and settings.start
        and all(is_composites(one.path) for one in settings.sets)
    ):
        # With no real person to remind it, a detector forgets them in a hundred steps.
        settings = settings.model_copy(update={"start_share": COMPOSITES_START_SHARE})
    start = starting_point(settings)
    checked = checked_sets([entry.path for entry in settings.sets], "train", thermal_paths(settings.sets))
    sets = [splits["train"] for splits in checked]
    with claim_hardware(settings) as hardware:
        return _Run(settings, start, sets, hardware, out).complete(progress)


class _Run:
    def __init__(
        self,
        settings: DetectorSettings,
        start: Start,
        sets: Sequence[Sequence[LabelledImage]],
        hardware: Hardware,
        out: Path,
    ) -> None:
        self._settings, self._hardware, self._out, self._sets = settings, hardware, out, sets
        self._maker = MosaicMaker(settings, sets)
        self._learner = Learner(start, settings, hardware)
        self._manifest = _manifest(settings, start, sets, out, self._maker.typical_person_px)
        self._folder = work_folder(out)
        self._folder.mkdir(parents=True, exist_ok=True)
        self._checkpoint = Checkpoint(self._folder / "checkpoint.pt", _digest(settings, start, sets))
        self._standing = Standing()
        if saved := self._checkpoint.load():
            self._standing = saved[0]
            self._learner.restore(saved[1])
        elif hardware.rank == 0:
            for stale in snapshots_of(out):
                shutil.rmtree(stale)
        if settings.survey_megapixels and not saved:
            with tempfile.TemporaryDirectory() as scratch:
                spots = survey(self._export(Path(scratch)), settings, sets, torch.get_num_threads())
            self._standing.false_alarms = [spot[:] for spot in spots[:_FALSE_ALARMS_KEPT]]

    def complete(self, progress: Progress | None) -> Bundle | None:
        leading = self._hardware.rank == 0
        # On a CPU the network needs the cores, and cutting mosaics is a small part of a step.
        with ThreadPoolExecutor(usable_cores() if self._hardware.device.type == "cuda" else 1) as loaders:
            while self._standing.done_share < 1:
                self._train_until_checkpoint(loaders, progress if leading else None)
                if leading:
                    self._checkpoint.save(self._standing, self._learner.state())
                    self._write_losses()
        if not leading:
            return None
        bundle = add_canaries(self._export(self._out), [image for images in self._sets for image in images])
        self._checkpoint.path.unlink()
        return bundle

    def _train_until_checkpoint(self, loaders: ThreadPoolExecutor, progress: Progress | None) -> None:
        """The mosaics depend only on the last checkpoint, so a resumed run sees the same ones."""
        settings, standing = self._settings, self._standing
        known: list[list[Spot]] = [[] for _ in settings.sets]
        for spot in map(Spot._make, standing.false_alarms):
            known[spot.source].append(spot)

        def order(step: int) -> list[Future[Mosaic]]:
            seeds = ((settings.seed, self._hardware.rank, step, row) for row in range(settings.batch))
            return [loaders.submit(self._maker.make, seed, known) for seed in seeds]

        found, losses = [], []
        began_s, ordered = time.monotonic() - standing.seconds, order(standing.step)
        for remaining in reversed(range(settings.checkpoint_steps)):
            mosaics = [future.result() for future in ordered]
            ordered = order(standing.step + 1) if remaining else []
            loss = self._learner.learn(mosaics, standing.step, standing.done_share)
            losses.append((loss.box.item(), loss.score.item()))
            found += [mosaics[int(row)].spot_at(x, y)[:] for row, x, y in loss.false_alarms.tolist()]
            self._advance(time.monotonic() - began_s)
            if progress:
                progress(standing.step, round(standing.step / standing.done_share))
            if standing.done_share >= 1:
                break
        everybodys = [spot for spots in self._hardware.gathered(found) for spot in spots]
        standing.false_alarms = (standing.false_alarms + everybodys)[-_FALSE_ALARMS_KEPT:]
        box_loss, score_loss = np.mean(losses, axis=0).tolist()
        standing.losses.append((standing.step, standing.seconds, box_loss, score_loss))

    def _advance(self, seconds: float) -> None:
        settings, standing = self._settings, self._standing
        parts = settings.snapshots + 1
        parts_before = int(standing.done_share * parts)
        standing.step += 1
        standing.seconds = seconds
        if settings.minutes:
            # All processes follow the first one's clock, or they would stop at different steps.
            standing.done_share = min(self._hardware.gathered(seconds)[0] / 60 / settings.minutes, 1)
        else:
            standing.done_share = standing.step / settings.steps
        if self._hardware.rank == 0 and parts_before < int(standing.done_share * parts) < parts:
            self._export(snapshot_folder(self._out, standing.step))

    def _export(self, folder: Path) -> Bundle:
        return export_bundle(self._learner.averaged_network(), folder, self._manifest, compact=True)

    def _write_losses(self) -> None:
        with (self._folder / "losses.csv").open("w", newline="") as file:
            table = csv.writer(file)
            table.writerow(["step", "seconds", "box_loss", "score_loss"])
            table.writerows([round(value, 4) for value in row] for row in self._standing.losses)


def _digest(settings: DetectorSettings, start: Start, sets: Sequence[Sequence[LabelledImage]]) -> str:
    return derived_id(
        settings.model_dump_json(exclude={"device": True, "precision": True, "sets": {"__all__": {"path"}}}),
        start.manifest.sha256,
        *((image.path.name, image.xyxy.tobytes()) for images in sets for image in images),
    )


def _manifest(
    settings: DetectorSettings,
    start: Start,
    sets: Sequence[Sequence[LabelledImage]],
    out: Path,
    person_px: float,
) -> Manifest:
    spectra = set()
    credits = list(start.manifest.training_data)
    for entry, images in zip(settings.sets, sets, strict=True):
        grey_share = np.mean([image.monochrome for image in images])
        # A few night or fog frames without colour do not make a set thermal.
        shares = {entry.spectrum: 1} if entry.spectrum else {"colour": 1 - grey_share, "thermal": grey_share}
        spectra |= {spectrum for spectrum, share in shares.items() if share >= 0.2}
        credit = f" ({entry.credit})" if entry.credit else ""
        credits.append(f"{entry.path.resolve().name}: {len(images)} images{credit}")
    return Manifest(
        name=settings.name or out.resolve().name[:100],
        spectra=tuple(sorted(spectra)),
        person_px=np.clip(round(person_px), 8, 512),
        training_data=tuple(dict.fromkeys(credits)),
        licence=settings.licence or start.manifest.licence,
    )
