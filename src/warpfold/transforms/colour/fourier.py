"""Fourier domain adaptation (Yang and Soatto)."""

from functools import partial
from typing import Annotated

import numpy as np

from ...arguments import dataclass, number, pair
from ...steps import Call, Encoding, Pixel, Steps, line
from .. import reading
from ..fields import Key, Pair, Probability, from_zero
from ..frame import Array, Frame
from ..layers import stretch
from ..nan import around_nan
from ..rng import Rng
from .channels import stored
from .normalize import UNBOUNDED
from .references import Adaptation, Reader, Sources, computed, read_rgb_image

_BAND = 32
"""Rows are transformed this many at a time, so that their whole spectra stay in the cache."""


def _window(size: int, reach: int) -> Array:
    """Return 1 for each frequency of an axis that changes and 0 for the others, in the FFT's order.

    As in Albumentations, the window lies a little off centre.
    """
    chosen = np.zeros(size)
    centre = (size - 1) // 2
    chosen[max(centre - reach, 0) : centre + reach] = 1
    return np.roll(chosen, -(size // 2))


def _low_spectrum(pixels: Array, columns: int) -> Array:
    """Return the spectrum at the lowest `columns` horizontal frequencies, shaped (height, channels, columns)."""
    bands = (pixels[top : top + _BAND].swapaxes(1, 2) for top in range(0, len(pixels), _BAND))
    rows = [np.fft.rfft(band.astype(np.float32, "C"), norm="ortho")[..., :columns].copy() for band in bands]
    return np.fft.fft(np.concatenate(rows), axis=0, norm="ortho")


def _swap_amplitudes(reference: Array, reach: int, encoding: Encoding, pixels: Array) -> Array:
    """Give the frequencies within `reach` the reference's amplitudes, and keep their phases.

    Only the change is transformed back, since it is 0 at most frequencies. It is then added to the pixels.
    """
    height, width, _ = pixels.shape
    down, across = _window(height, reach), _window(width, reach)
    x = np.arange(min(reach + 1, width // 2) + 1)
    y = np.arange(height)
    # Keeping the real part of an inverse transform averages each frequency with its opposite.
    weights = (np.outer(down, across[x]) + np.outer(down[-y], across[-x])) / 2
    (rows,) = weights.any(axis=1).nonzero()
    spectrum = _low_spectrum(pixels, len(x))[rows]
    wanted = _low_spectrum(reference, len(x))[rows]
    spectrum[0, :, 0] -= encoding.low * (height * width) ** 0.5 * (rows[0] == 0)
    size = abs(spectrum)
    phase = np.divide(spectrum, size, out=np.ones_like(spectrum), where=size > 1e-30)
    change = np.zeros((height, *spectrum.shape[1:]), spectrum.dtype)
    change[rows] = (abs(wanted) * encoding.span - size) * phase * weights[rows, None]
    change = np.fft.ifft(change, axis=0, norm="ortho")
    result = np.empty(pixels.shape, pixels.dtype)
    for top in range(0, height, _BAND):
        band = np.s_[top : top + _BAND]
        planes = np.fft.irfft(change[band], width, norm="ortho")
        planes += pixels[band].swapaxes(1, 2)
        for channel, plane in enumerate(stored(planes, encoding).swapaxes(0, 1)):
            result[band, :, channel] = plane
    return result


@dataclass(eq=False)
class FDA(Adaptation):
    """Fourier domain adaptation: take a reference's amplitudes for the lowest frequencies.

    Args:
        beta_limit: The highest frequency that changes, in cycles, as a share of the shorter side's length.
    """

    reference_images: Sources = None
    beta_limit: Annotated[Pair, pair(number(0, 0.5), from_zero)] = (0, 0.1)
    read_fn: Reader = read_rgb_image
    metadata_key: Key = "fda_metadata"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        reference = self._reference(rng, frame)
        reach = int(min(frame.canvas) * rng.named("beta", rng.uniform(*self.beta_limit), read=reading.SHARE))
        if not reach:
            return []
        resized = stretch(reference.form.canvas, frame.canvas)
        seen = computed(frame, reference, [resized, Pixel(line, 1.0, 0.0, encoding=UNBOUNDED)])
        return [Call(partial(around_nan, partial(_swap_amplitudes, seen, reach, frame.encoding)))]
