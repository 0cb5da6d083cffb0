"""Finds how the picture moved from one video frame to the next, or says why it cannot."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.records.frame import Image

Homography = NDArray[np.float64]
"""3x3, between pixels whose 0,0 is the centre of the top-left pixel."""

WORKING_SIDE_PX = 480
MIN_SIDE_PX = 32
MIN_INLIERS = 12
MIN_INLIER_SHARE = 0.35
MIN_SPREAD_SHARE = 0.12
MAX_AREA_CHANGE = 1.6
_STILL_PX = 0.35
_GRID_CELLS = 130
_WINDOW_PX = 15
_INLIER_ERROR_PX = 0.7


@dataclass(frozen=True)
class Registration:
    homography: Homography | None
    """From the earlier frame's pixels to the later one's; None where alignment failed."""
    failure: str | None = None

    @property
    def is_still(self) -> bool:
        return self.homography is not None and np.array_equal(self.homography, np.eye(3))


@dataclass(frozen=True)
class _Detail:
    """A small grey copy with even brightness and contrast, so that fog and exposure do not matter."""

    pixels: Image
    reduction: int
    frame_shape: tuple[int, ...]

    @cached_property
    def corners(self) -> NDArray[np.float32]:
        return _corners(self.pixels)


class FrameAligner:
    """Registers each frame of a stream to the one before it."""

    def __init__(self) -> None:
        self._previous: _Detail | None = None

    def align(self, image: Image) -> Registration:
        previous, self._previous = self._previous, _detail(image)
        if previous is None:
            return Registration(None, "there is no earlier frame")
        registration = _register(previous, self._previous)
        if registration.is_still:
            # Keeping the older frame lets a slow drift add up until it can be measured.
            self._previous = previous
        return registration


def register(earlier: Image, later: Image) -> Registration:
    """Takes colour or grey frames that overlap by about two thirds or more."""
    return _register(_detail(earlier), _detail(later))


def map_points(homography: Homography, points: NDArray[np.floating]) -> NDArray[np.float64]:
    """Moves (N, 2) points."""
    mapped = np.asarray(points, np.float64) @ homography[:, :2].T + homography[:, 2]
    return mapped[:, :2] / mapped[:, 2:]


def enlargement(factor: float) -> Homography:
    """From a picture's pixels to those of a copy `factor` times as large."""
    return np.array([[factor, 0, (factor - 1) / 2], [0, factor, (factor - 1) / 2], [0, 0, 1]], np.float64)


def rescaled(homography: Homography, factor: float) -> Homography:
    """The same movement, for pictures `factor` times as large."""
    enlarge = enlargement(factor)
    return np.asarray(enlarge @ homography @ np.linalg.inv(enlarge), np.float64)


def halved(image: Image) -> Image:
    """Exactly half the size, without an odd last row or column: OpenCV's quickest reduction."""
    height, width = image.shape[0] // 2, image.shape[1] // 2
    half = cv2.resize(image[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
    return np.asarray(half, np.uint8)


def _detail(image: Image) -> _Detail:
    grey = np.asarray(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY), np.uint8) if image.ndim == 3 else image
    reduction = 1
    while max(grey.shape) > WORKING_SIDE_PX and min(grey.shape) >= 2 * MIN_SIDE_PX:
        grey, reduction = halved(grey), 2 * reduction
    surroundings = cv2.blur(grey, (25, 25))
    gain = 20 / max(cv2.norm(grey, surroundings, cv2.NORM_L1) / grey.size, 1)
    pixels = cv2.addWeighted(grey, gain, surroundings, -gain, 128)
    return _Detail(np.asarray(pixels, np.uint8), reduction, image.shape[:2])


def _register(earlier: _Detail, later: _Detail) -> Registration:
    if earlier.frame_shape != later.frame_shape:
        return Registration(None, "the frame size changed")
    if min(earlier.pixels.shape) < MIN_SIDE_PX:
        return Registration(None, "the frame is too small")
    points = earlier.corners
    if len(points) < MIN_INLIERS:
        return Registration(None, "the frame shows too little detail")
    still_px = _STILL_PX / earlier.reduction
    homography = _follow(earlier.pixels, later.pixels, points, (0, 0), still_px)
    if homography is None:
        # Too far for optical flow alone: start it from the shift of the whole picture.
        shift, _ = cv2.phaseCorrelate(*(side.pixels.astype(np.float32) - 128 for side in (earlier, later)))
        homography = _follow(earlier.pixels, later.pixels, points, (shift[0], shift[1]), still_px)
    if homography is None:
        return Registration(None, "the frames do not match")
    return Registration(rescaled(homography, earlier.reduction))


def _corners(pixels: Image) -> NDArray[np.float32]:
    """The best corner in each cell of a grid, so that no single busy object outvotes the ground."""
    coarse = halved(pixels)
    margin = _WINDOW_PX // 4
    strength = cv2.cornerMinEigenVal(coarse, 3)[margin:-margin, margin:-margin]
    cell = max(2, round((strength.size / _GRID_CELLS) ** 0.5))
    rows, columns = strength.shape[0] // cell, strength.shape[1] // cell
    blocks = strength[: rows * cell, : columns * cell].reshape(rows, cell, columns, cell).swapaxes(1, 2)
    cells = blocks.reshape(rows, columns, cell * cell)
    row, column = np.nonzero(cells.max(axis=2) > 2e-5)
    down, right = np.divmod(cells.argmax(axis=2)[row, column], cell)
    return np.asarray(2 * (np.column_stack([column * cell + right, row * cell + down]) + margin), np.float32)


def _follow(
    earlier: Image, later: Image, points: NDArray[np.float32], shift: tuple[float, float], still_px: float
) -> Homography | None:
    height, width = earlier.shape
    guesses = points + np.array(shift, np.float32)
    in_view = ((guesses >= 0) & (guesses < (width, height))).all(axis=1)
    points, guesses = points[in_view], guesses[in_view]
    if len(points) < MIN_INLIERS:
        return None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        earlier,
        later,
        points,
        guesses,
        winSize=(_WINDOW_PX, _WINDOW_PX),
        maxLevel=2,
        criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    followed = found.ravel() == 1
    needed = max(MIN_INLIERS, MIN_INLIER_SHARE * len(points))
    if followed.sum() < needed:
        return None
    points, moved = points[followed], moved[followed]

    def are_ground(agreeing: NDArray[np.bool_]) -> bool:
        """Points that agree only in one small place are on a thing."""
        least_area = MIN_SPREAD_SHARE * width * height
        return bool(
            agreeing.sum() >= needed and cv2.contourArea(cv2.convexHull(points[agreeing])) >= least_area
        )

    # A fit would follow the noise and the movers a little, and shake a picture that is still.
    unmoved = np.hypot(*(moved - points).T) < still_px
    if unmoved.mean() > 0.4 and are_ground(unmoved):
        return np.eye(3)
    homography, inliers = cv2.findHomography(points, moved, cv2.RANSAC, _INLIER_ERROR_PX, maxIters=300)
    if homography is None or not are_ground(inliers.ravel() == 1):
        return None
    fitted = np.asarray(homography, np.float64)
    return fitted if _is_plausible(fitted, width, height) else None


def _is_plausible(homography: Homography, width: int, height: int) -> bool:
    """Whether no corner of the picture is mirrored, or stretched more than a camera's movement can."""
    depths = np.array([[0, 0, 1], [width, 0, 1], [0, height, 1], [width, height, 1]]) @ homography[2]
    if not (depths > 0).all():
        return False
    area_change = np.linalg.det(homography) / depths**3
    return bool(((area_change > 1 / MAX_AREA_CHANGE) & (area_change < MAX_AREA_CHANGE)).all())
