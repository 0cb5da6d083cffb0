"""How much to enlarge a picture, so that people have the size that the model expects."""

from sweep_core.records.camera import Spectrum
from sweep_core.records.frame import Image

# Few scales mean few tile sizes. Enlarging further adds only time.
SCALES = tuple(2 ** (step / 2) for step in range(-6, 3))
# A network finds people from somewhat under its best size.
SMALLEST_SHARE = 0.7
# For a second look in video. A network tells a person from a bag much better at this many times the scale.
CLOSER = 1.5
# Of a thermal frame's width, where the height is unknown: 22 px of 640, as from 60 to 100 m up.
THERMAL_PERSON_SHARE = 22 / 640


def sufficient_scale(wanted: float) -> float:
    """The least scale at which people are large enough, where `wanted` gives them the model's best size."""
    return next((scale for scale in SCALES if scale >= SMALLEST_SHARE * wanted), SCALES[-1])


def scale_without_pose(image: Image, spectrum: Spectrum, person_px: float) -> float:
    """Thermal sensors have so few pixels that their people are small from any usual height."""
    if spectrum != "thermal":
        return 1.0
    return max(1.0, sufficient_scale(person_px / (THERMAL_PERSON_SHARE * max(image.shape[:2]))))
