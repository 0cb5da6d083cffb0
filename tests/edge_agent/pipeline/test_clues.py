import cv2
import numpy as np
import pytest

from edge_agent.pipeline.clues import Clues
from sweep_core.errors import InputError
from sweep_core.geo.lens import pinhole
from sweep_core.records.detections import Detections
from sweep_core.records.frame import Frame
from sweep_core.records.pose import Pose


def found(clues, image, spectrum="colour", people=None):
    """At 5 cm to the pixel."""
    pose = Pose(lat=47, lon=8, height_above_takeoff_m=50, yaw_deg=0, pitch_deg=-90)
    frame = Frame("0" * 16, image, "a", spectrum=spectrum, camera=pinhole(640, 480, 1000), pose=pose)
    return {
        name: boxes.centres.round().tolist()
        for name, boxes in clues.find(frame, None, people or Detections())
    }


def test_a_jacket_is_found_and_a_roof_or_a_speck_of_its_colour_is_not():
    image = np.full((480, 640, 3), (60, 120, 90), np.uint8)
    image[100:112, 200:210] = image[300:420, 300:460] = image[50, 50] = (30, 25, 200)
    image[200:212, 500:510] = (200, 90, 20)
    assert found(Clues(colours=["Red", "#1050d0", "yellow"]), image) == {
        "colour red": [[205, 106]],
        "colour #1050d0": [[505, 206]],
        "colour yellow": [],
    }
    person = Detections(np.array([[190, 90, 220, 130]], np.float32), np.ones(1, np.float32))
    assert found(Clues(colours=["red"]), image, people=person) == {"colour red": []}


def test_a_warm_body_is_found_and_a_warm_road_is_not():
    grey = np.random.default_rng(0).normal(90, 5, (480, 640)).astype(np.uint8)
    grey[100:130, 200:210] = 190
    grey[300:380] = 220
    image = cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)
    assert found(Clues(hot_spots=True), image, "thermal") == {"hot spot": [pytest.approx([205, 115], abs=1)]}
    assert found(Clues(hot_spots=True), image) == found(Clues(), image, "thermal") == {}


@pytest.mark.parametrize("colour", ["mauve", "#808080"])
def test_a_colour_that_cannot_be_searched_for_is_refused(colour):
    with pytest.raises(InputError, match=colour):
        Clues(colours=[colour])
