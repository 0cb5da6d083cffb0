"""The scan's report: pages that need nothing but a browser."""

import base64
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import simplejpeg

from edge_agent.scan.journal import Journal
from edge_agent.scan.results import best_look, replacing
from edge_agent.scan.sketch_map import sketch_map
from edge_agent.scan.summary import Summary
from sweep_core.records.base import Box
from sweep_core.records.sighting import Look, Sighting
from sweep_core.search.merging import Hit

if TYPE_CHECKING:
    from jinja2 import Template

# About 20 MB, which a phone still opens.
HITS_PER_PAGE = 2000
# Enough for the other lenses of a shot, and for a second pass.
OTHER_CROPS = 4


@dataclass(frozen=True)
class _Crop:
    base64: str
    width: int
    height: int
    box: Box | None
    file_name: str


@dataclass(frozen=True)
class _Card:
    number: int
    hit: Hit
    best: Sighting
    look: Look
    crop: _Crop | None
    others: list[_Crop]


@cache
def report_template() -> "Template":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return templates.get_template("report.html.jinja")


def write_report(folder: Path, journal: Journal, hits: Sequence[Hit], summary: Summary) -> None:
    page_count = max(1, math.ceil(len(hits) / HITS_PER_PAGE))
    pages = ["report.html", *(f"report-{number}.html" for number in range(2, page_count + 1))]
    for stale in folder.glob("report-*.html"):
        if stale.stem.removeprefix("report-").isdigit() and stale.name not in pages:
            stale.unlink()
    for first, page in zip(range(0, page_count * HITS_PER_PAGE, HITS_PER_PAGE), pages, strict=True):
        shown = enumerate(hits[first : first + HITS_PER_PAGE], first + 1)
        with replacing(folder / page) as stream:
            stream.writelines(
                report_template().generate(
                    summary=summary,
                    page=page,
                    pages=pages,
                    map=None if first else sketch_map(journal.footprints(), hits[:HITS_PER_PAGE]),
                    cards=(_card(number, hit, journal) for number, hit in shown),
                )
            )


def _card(number: int, hit: Hit, journal: Journal) -> _Card:
    sightings = [journal.sighting(one.sighting_id) for one in hit.evidence[: OTHER_CROPS + 1]]
    crop, *others = (_crop(sighting, journal) for sighting in sightings)
    return _Card(number, hit, sightings[0], best_look(sightings[0]), crop, list(filter(None, others)))


def _crop(sighting: Sighting, journal: Journal) -> _Crop | None:
    if (picture := journal.crop(sighting.id)) is None:
        return None
    height, width, *_ = simplejpeg.decode_jpeg_header(picture.jpeg)
    return _Crop(
        base64.b64encode(picture.jpeg).decode(), width, height, picture.box, best_look(sighting).frame_name
    )
