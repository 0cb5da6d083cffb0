"""Small labelled sets in which a person is a red rectangle on mottled ground."""

import cv2
import numpy as np
from support.detectors import RED


def write_labelled(root, split, name, image, boxes):
    """`boxes` are left, top, right and bottom in pixels."""
    for kind in ("images", "labels"):
        (root / kind / split).mkdir(parents=True, exist_ok=True)
    path = root / "images" / split / f"{name}.png"
    cv2.imwrite(str(path), image)
    height, width = image.shape[:2]
    lines = [
        f"0 {(x0 + x1) / 2 / width} {(y0 + y1) / 2 / height} {(x1 - x0) / width} {(y1 - y0) / height}\n"
        for x0, y0, x1, y1 in boxes
    ]
    (root / "labels" / split / f"{name}.txt").write_text("".join(lines))
    return path


def write_red_set(root, seed=0, grey=False, **counts):
    """`counts` gives the images in each split. Each has two people."""
    random = np.random.default_rng(seed)
    for split, count in (counts or {"train": 6}).items():
        for index in range(count):
            image = cv2.resize(random.integers((40, 70, 20), (120, 130, 70), (6, 8, 3), np.uint8), (160, 128))
            boxes = []
            for left in (5, 85):
                x, y, width, height = random.integers((left, 5, 12, 12), (left + 40, 90, 30, 30)).tolist()
                image[y : y + height, x : x + width] = RED
                boxes.append((x, y, x + width, y + height))
            write_labelled(root, split, f"{split}{index}", image[..., [2, 2, 2]] if grey else image, boxes)
    return root
