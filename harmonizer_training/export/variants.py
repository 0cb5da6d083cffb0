"""Makes a bundle's quicker variants, and keeps those that find people as well as the original does."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from harmonizer_training.datasets.labelled import LabelledImage
from harmonizer_training.evaluation.measure import search
from harmonizer_training.export.calibration import Pictures
from harmonizer_training.export.gpu_precisions import in_half_precision, in_tensorrt_int8
from harmonizer_training.export.int8_cpu import in_cpu_int8
from harmonizer_training.progress import shown
from sweep_core.errors import InputError, SkysweepError
from sweep_core.inference.backends import VARIANTS, installed_backends, open_backend
from sweep_core.inference.bundle import Bundle, Variant, variant_file
from sweep_core.inference.detector import Detector

MAX_AP50_LOSS = 0.01
# With less to go on, a blind variant would lose nothing and pass.
LEAST_AP50 = 0.05
LEAST_PEOPLE = 20
CALIBRATION_PICTURES = 48
CALIBRATION_PX = 320

MAKERS: dict[Variant, Callable[[onnx.ModelProto, Pictures], onnx.ModelProto]] = {
    "fp16": lambda model, _: in_half_precision(model),
    "int8-cpu": in_cpu_int8,
    "int8-tensorrt": in_tensorrt_int8,
}


@dataclass(frozen=True)
class Trial:
    variant: Variant | None
    """None for the original."""
    backend: str
    ap50: float | None
    refusal: str | None = None


def export_variants(
    bundle: Bundle,
    variants: Sequence[Variant],
    calibration: Sequence[LabelledImage],
    check: Sequence[LabelledImage],
) -> Iterator[Trial]:
    """Each variant is added to the bundle, or taken out of it, as its trial ends."""
    if (people := sum(len(image.xyxy) for image in check)) < LEAST_PEOPLE:
        raise InputError(f"the images to measure on hold {people} people; at least {LEAST_PEOPLE} are needed")
    original = _trial(bundle, None, bundle.network_path, check)
    if original.ap50 is None or original.ap50 < LEAST_AP50:
        raise InputError(
            f"{bundle.label} itself finds next to nobody in these images, so they can show no loss"
        )
    yield original
    model, pictures = onnx.load(bundle.network_path), _calibration_pictures(bundle, calibration)
    with tempfile.TemporaryDirectory() as scratch:
        for variant in variants:
            draft, kept = Path(scratch, variant_file(variant)), bundle.folder / variant_file(variant)
            try:
                draft.write_bytes(MAKERS[variant](model, pictures).SerializeToString())
                trial = _trial(bundle, variant, draft, check, original.ap50 - MAX_AP50_LOSS)
            except SkysweepError as error:
                trial = Trial(variant, "", None, str(error))
            accuracy = {
                name: value for name, value in bundle.manifest.accuracy.items() if name != _loss_name(variant)
            }
            if trial.ap50 is None or trial.refusal:
                kept.unlink(missing_ok=True)
            else:
                kept.write_bytes(draft.read_bytes())
                accuracy[_loss_name(variant)] = round(original.ap50 - trial.ap50, 4)
            bundle = bundle.amended(accuracy=accuracy)
            yield trial


def _loss_name(variant: Variant) -> str:
    return f"ap50 lost by {variant}"


def _trial(
    bundle: Bundle,
    variant: Variant | None,
    network: Path,
    images: Sequence[LabelledImage],
    least_ap50: float = 0,
) -> Trial:
    """On the backend that will run it if that is here, else on ONNX Runtime, which imitates its rounding."""
    runners = (name for name in installed_backends() if variant is None or variant in VARIANTS[name])
    backend = next(runners, "onnxruntime")
    with (
        Detector(bundle, open_backend(backend, bundle, network=network)) as detector,
        shown(variant or "original") as progress,
    ):
        ap50 = search(detector, images, progress=progress).ap50
    return Trial(
        variant, backend, ap50, None if ap50 >= least_ap50 else "it loses more than one point of AP50"
    )


def _calibration_pictures(bundle: Bundle, images: Sequence[LabelledImage]) -> Pictures:
    """Windows around people, as those excite the channels that matter."""
    network = bundle.manifest.input
    longest_px = max(max(image.width, image.height) for image in images)
    side_px = min(CALIBRATION_PX, longest_px + -longest_px % network.stride)
    width, height = network.fixed_size or (side_px, side_px)
    count = min(CALIBRATION_PICTURES, sum(max(len(image.xyxy), 1) for image in images))
    random, pictures = np.random.default_rng(0), []
    for index in np.resize(random.permutation(len(images)), count).tolist():
        image = images[index]
        box = random.choice(image.xyxy) if len(image.xyxy) else np.array([0, 0, image.width, image.height])
        left, top = np.maximum((box[:2] + box[2:] - (width, height)) // 2, 0).astype(int)
        window = image.read()[top : top + height, left : left + width]
        lacking = (0, height - window.shape[0]), (0, width - window.shape[1]), (0, 0)
        pictures.append(np.pad(window, lacking, "symmetric")[None])
    return pictures
