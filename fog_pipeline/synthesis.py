"""Adds fog to a clear picture by the scattering model: seen = clear * t + airlight * (1 - t)."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sweep_core.records.frame import Image

DENSITIES = {"light": 0.6, "medium": 0.35, "dense": 0.18}
"""The mean transmission of each named fog."""
AIRLIGHT_BGR = (208.0, 205.0, 202.0)

_FIELD_SIDE = 96


def patchy_transmission(
    shape: tuple[int, int],
    transmission: float,
    *,
    patchiness: float = 0.35,
    seed: int = 0,
    drift: tuple[float, float] = (0, 0),
) -> NDArray[np.float32]:
    """A (height, width) map of soft fog banks whose median is about `transmission`.

    `patchiness` is the standard deviation of the log of optical depth. `drift` moves the banks right and
    down, in units of the picture's longer side; the pattern is seamless, so it may grow without limit.
    """
    frequency = np.fft.fftfreq(_FIELD_SIDE, 1 / _FIELD_SIDE)
    down, right = frequency[:, None], frequency[None, : _FIELD_SIDE // 2 + 1]
    cycles = np.hypot(down, right)
    amplitude = np.where((cycles > 0) & (cycles < 24), (cycles + 1) ** -2.0, 0)
    # The pattern repeats after two pictures.
    phase = np.random.default_rng(seed).random(cycles.shape) - (right * drift[0] + down * drift[1]) / 2
    field = np.fft.irfft2(amplitude * np.exp(2j * np.pi * phase))
    banks = transmission ** np.exp(patchiness * field / field.std())
    height, width = shape
    rows, columns = (max(2, round(side / max(shape) * _FIELD_SIDE / 2)) for side in shape)
    resized = cv2.resize(banks[:rows, :columns].astype(np.float32), (width, height))
    return np.asarray(resized, np.float32)


def scatter(
    image: Image,
    transmission: float | NDArray[np.float32],
    airlight: tuple[float, float, float] = AIRLIGHT_BGR,
) -> Image:
    """The picture seen through one transmission, or through a (height, width) map of them."""
    kept = np.ascontiguousarray(np.broadcast_to(np.asarray(transmission, np.float32), image.shape[:2]))
    veil = np.empty_like(image)
    veil[:] = np.full(image.shape[1:], np.round(airlight if image.ndim == 3 else np.mean(airlight)))
    return np.asarray(cv2.blendLinear(image, veil, kept, 1 - kept), np.uint8)


def add_noise(image: Image, sigma: float, seed: int = 0) -> Image:
    """Gaussian sensor noise, with `sigma` in grey levels."""
    noise = np.empty((image.shape[0], image.size // image.shape[0]), np.int16)
    cv2.setRNGSeed(seed % 2**31)  # OpenCV keeps one generator for each thread.
    cv2.randn(noise, np.zeros(1), np.full(1, float(sigma)))
    return np.asarray(cv2.add(image, noise.reshape(image.shape), dtype=cv2.CV_8U), np.uint8)


def add_fog(
    image: Image,
    transmission: float,
    *,
    patchiness: float = 0,
    seed: int = 0,
    drift: tuple[float, float] = (0, 0),
    airlight: tuple[float, float, float] = AIRLIGHT_BGR,
    noise_sigma: float = 0,
    noise_seed: int | None = None,
) -> Image:
    """Even or patchy fog that leaves `transmission` of the contrast, then sensor noise.

    For video keep `seed`, move `drift` a little and change `noise_seed` on every frame.
    """
    if not 0 <= transmission <= 1:
        raise ValueError(f"transmission must be between 0 and 1, not {transmission}")
    kept: float | NDArray[np.float32] = transmission
    if patchiness:
        shape = (image.shape[0], image.shape[1])
        kept = patchy_transmission(shape, transmission, patchiness=patchiness, seed=seed, drift=drift)
    fogged = scatter(image, kept, airlight)
    return (
        add_noise(fogged, noise_sigma, seed if noise_seed is None else noise_seed) if noise_sigma else fogged
    )
