"""Writes person boxes as YOLO text and COCO JSON."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sweep_core.records.base import Box


@dataclass(frozen=True)
class ImageLabels:
    file_name: str
    width: int
    height: int
    boxes: list[Box]
    about_image: dict[str, Any] = field(default_factory=dict)
    about_boxes: list[dict[str, Any]] | None = None


def write_labels(folder: Path, split: str, images: Sequence[ImageLabels]) -> None:
    text_folder = folder / "labels" / split
    text_folder.mkdir(parents=True, exist_ok=True)
    records: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for image_id, image in enumerate(images, 1):
        width, height = image.width, image.height
        lines = (
            f"0 {(x + w / 2) / width:.6f} {(y + h / 2) / height:.6f} {w / width:.6f} {h / height:.6f}\n"
            for x, y, w, h in image.boxes
        )
        (text_folder / image.file_name).with_suffix(".txt").write_text("".join(lines), encoding="ascii")
        records.append(
            {"id": image_id, "file_name": image.file_name, "width": width, "height": height}
            | image.about_image
        )
        for index, box in enumerate(image.boxes):
            annotation = {"id": len(annotations) + 1, "image_id": image_id, "category_id": 1, "iscrowd": 0}
            about = image.about_boxes[index] if image.about_boxes else {}
            annotations.append({**annotation, "bbox": box, "area": box[2] * box[3], **about})
    document = {"images": records, "annotations": annotations, "categories": [{"id": 1, "name": "person"}]}
    (folder / f"{split}.json").write_text(json.dumps(document), encoding="ascii")
