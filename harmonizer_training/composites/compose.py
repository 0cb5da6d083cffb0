"""The `train compose` stage."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from harmonizer_training.composites.backgrounds import (
    Background,
    check_patterns,
    list_backgrounds,
    load_ground,
)
from harmonizer_training.composites.conditions import draw_conditions
from harmonizer_training.composites.cutouts import Cutout, ScreenedPhoto, screen_photo
from harmonizer_training.composites.folder import (
    SHEET,
    Composite,
    Manifest,
    Sources,
    finish_set,
    person_boxes,
    start_set,
)
from harmonizer_training.composites.parsing import list_parsing_set
from harmonizer_training.composites.scene import Painter
from harmonizer_training.composites.settings import ComposeSettings
from harmonizer_training.composites.splits import deal, fingerprint, kinship
from harmonizer_training.datasets.layout import SPLITS, Split
from harmonizer_training.datasets.writing import ImageLabels, write_labels
from harmonizer_training.pictures.files import read_image, write_picture
from harmonizer_training.pictures.sheets import write_sheet
from harmonizer_training.progress import Progress
from harmonizer_training.workers import in_parallel, in_processes
from sweep_core.errors import InputError

_SHEET_IMAGES = 20
_AMPLE_PHOTOS = 200
# A worker is sent only the sources of its batch, so its memory does not grow with theirs.
_BATCH_FRAMES = 48
_BATCH_BACKGROUNDS = 8
_BATCH_PEOPLE_PER_GROUP = 8


@dataclass(frozen=True)
class _Batch:
    settings: ComposeSettings
    out: Path
    split: Split
    frames: range
    cutouts: list[Cutout]
    backgrounds: list[Background]


def compose(
    settings: ComposeSettings, out: Path, progress: Progress | None = None, workers: int | None = None
) -> Path:
    """The same settings give the same bytes, whatever the number of workers."""
    backgrounds = _deal_backgrounds(settings, workers)
    screened = _screen_people(settings, workers)
    dropped = Counter(reason for photo in screened for reason in photo.dropped)
    people = _deal_people(settings, screened, dropped)

    start_set(out, [*settings.people, *settings.backgrounds])
    batches: list[_Batch] = []
    for split in settings.images:
        cutouts = [cutout for photo in people[split] for cutout in photo.cutouts]
        batches += _plan_batches(settings, out, split, cutouts, backgrounds[split])
        for kind in ("images", "masks", *(["plates"] if settings.plates else [])):
            (out / kind / split).mkdir(parents=True)

    made: dict[Split, list[ImageLabels]] = {split: [] for split in settings.images}
    for batch, images in zip(batches, in_processes(_make_batch, batches, workers), strict=True):
        made[batch.split] += images
        if progress:
            progress(sum(map(len, made.values())), sum(settings.images.values()))
    for split, images in made.items():
        write_labels(out, split, images)
    _write_contact_sheet(out, batches[0].split, made[batches[0].split][:_SHEET_IMAGES])

    sources = {
        split: Sources(
            people=sorted(photo.name for photo in people[split]),
            backgrounds=sorted(one.name for one in backgrounds[split]),
        )
        for split in settings.images
    }
    kept = sum(len(photo.cutouts) for photos in people.values() for photo in photos)
    finish_set(out, Manifest(settings=settings, cutouts=kept, dropped=dropped, sources=sources))
    return out


def _deal_backgrounds(settings: ComposeSettings, workers: int | None) -> dict[Split, list[Background]]:
    backgrounds = list_backgrounds(settings.backgrounds, settings.exclude)
    check_patterns(backgrounds, settings.sites)
    fingerprints = in_parallel(lambda one: fingerprint(load_ground(one)), backgrounds, workers)
    sites = [[index for index, one in enumerate(backgrounds) if one.matches(site)] for site in settings.sites]
    dealt = deal("backgrounds", backgrounds, kinship(fingerprints, sites), settings.images, settings.seed)
    # Frames take them in turn, so a short run must not get only the first site.
    rng = np.random.default_rng(settings.seed)
    return {split: [some[index] for index in rng.permutation(len(some))] for split, some in dealt.items()}


def _screen_people(settings: ComposeSettings, workers: int | None) -> list[ScreenedPhoto]:
    photos = [photo for folder in settings.people for photo in list_parsing_set(folder, settings.class_map)]
    # Screening thousands would take a short trial many times as long as its frames do.
    count = min(settings.max_photos, max(_AMPLE_PHOTOS, 2 * sum(settings.images.values())))
    chosen = np.random.default_rng(settings.seed).permutation(len(photos))[:count]
    return in_parallel(screen_photo, [photos[index] for index in sorted(chosen)], workers)


def _deal_people(
    settings: ComposeSettings, screened: list[ScreenedPhoto], dropped: Counter[str]
) -> dict[Split, list[ScreenedPhoto]]:
    usable = [
        photo for photo in screened if any(settings.groups.keys() & one.groups for one in photo.cutouts)
    ]
    if not usable:
        reasons = "".join(f", {count} {reason}" for reason, count in dropped.most_common())
        raise InputError(
            f"nobody can be cut out as {' or '.join(settings.groups)}: {len(screened)} photos{reasons}"
        )
    labels = kinship([photo.fingerprint for photo in usable])
    return deal("photos of usable people", usable, labels, settings.images, settings.seed)


def _plan_batches(
    settings: ComposeSettings, out: Path, split: Split, cutouts: list[Cutout], backgrounds: list[Background]
) -> Iterator[_Batch]:
    rng = np.random.default_rng(settings.seed)
    by_group = [
        [index for index, one in enumerate(cutouts) if group in one.groups] for group in settings.groups
    ]
    count = settings.images[split]
    for number, start in enumerate(range(0, count, _BATCH_FRAMES)):
        chosen = {index for some in by_group for index in rng.permutation(some)[:_BATCH_PEOPLE_PER_GROUP]}
        turns = range(number * _BATCH_BACKGROUNDS, (number + 1) * _BATCH_BACKGROUNDS)
        yield _Batch(
            settings,
            out,
            split,
            range(start, min(start + _BATCH_FRAMES, count)),
            [cutouts[index] for index in sorted(chosen)],
            [backgrounds[turn % len(backgrounds)] for turn in turns],
        )


def _make_batch(batch: _Batch) -> list[ImageLabels]:
    painter = Painter(batch.settings, batch.cutouts, batch.backgrounds)
    return [_make(batch.settings, painter, batch.out, batch.split, index) for index in batch.frames]


def _make(settings: ComposeSettings, painter: Painter, out: Path, split: Split, index: int) -> ImageLabels:
    rng = np.random.default_rng([settings.seed, SPLITS.index(split), index])
    scene = painter.paint(index, rng)
    smallest_px = min((person.length_px for person in scene.people), default=rng.uniform(*settings.person_px))
    conditions = draw_conditions(settings, scene.plate, smallest_px, rng)

    paths = Composite.at(out, split, f"{split}_{index:06d}.jpg")
    frames = {paths.image: scene.image}
    if settings.plates and scene.people:
        frames[paths.plate] = scene.plate
    for path, frame in frames.items():
        for condition in conditions.values():
            frame = condition(frame)
        write_picture(path, frame)
    write_picture(paths.mask, scene.mask)

    boxes = person_boxes(scene.mask)
    return ImageLabels(
        paths.image.name,
        settings.size_px,
        settings.size_px,
        [(x, y, width, height) for x, y, width, height in boxes.values()],
        {"aerial": scene.aerial, "backgrounds": scene.backgrounds, "conditions": list(conditions)},
        [{"mask_value": number, **asdict(scene.people[number - 1])} for number in boxes],
    )


def _write_contact_sheet(out: Path, split: Split, images: list[ImageLabels]) -> None:
    tiles = []
    for image in images:
        tile = read_image(Composite.at(out, split, image.file_name).image)
        for x, y, width, height in np.array(image.boxes, int).tolist():
            # Clear of the person, so that the seam can be judged.
            cv2.rectangle(tile, (x - 3, y - 3), (x + width + 2, y + height + 2), (0, 255, 255))
        tiles.append(tile)
    write_sheet(out / SHEET, tiles, columns=5, tile_px=min(images[0].width, 512))
