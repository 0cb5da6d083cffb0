"""Scores a scan's `detections.json` against a COCO file, with an independent library."""

from pathlib import Path

from faster_coco_eval import COCO, COCOeval_faster


def ap50(rows, truth_file):
    truth = COCO(str(truth_file))
    image_ids = {Path(image["file_name"]).name: image["id"] for image in truth.dataset["images"]}
    found = [
        {
            "image_id": image_ids[row["file_name"]],
            "category_id": 1,
            "bbox": row["bbox"],
            "score": row["score"],
        }
        for row in rows
    ]
    evaluation = COCOeval_faster(truth, truth.loadRes(found), "bbox")
    evaluation.run()
    return float(evaluation.stats[1])
