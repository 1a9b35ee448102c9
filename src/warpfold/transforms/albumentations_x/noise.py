"""The noise of film, and that of magnitude images in MRI."""

from typing import Annotated

from ...arguments import dataclass, integer, pair
from ...steps import Layer, Map, Math, Pixel, Steps, Value, blank, formula
from ...steps.form import MAX_SIDE
from ...steps.matrix import axis_aligned
from ...steps.noise import normal
from ..fields import Flag, IntegerPair, Probability, UnitRange
from ..frame import Frame
from ..interface import ImageOnlyTransform
from ..layers import white_noise
from ..rng import Rng
from .shared import mean_of, on_whole, whole_canvas


def _with_grain(channels: Value, grain: Value) -> Value:
    added = grain * (1.0 - mean_of(channels))
    return [value + added for value in channels]


@formula("noise", mixes=True)
def _fine_grain(xp: Math, channels: Value, intensity: Value) -> Value:
    return _with_grain(channels, normal(xp, xp.position, shared=True) * intensity)


@formula(mixes=True)
def _coarse_grain(xp: Math, channels: Value, grain: Value) -> Value:
    return _with_grain(channels, grain[0])


@dataclass
class FilmGrain(ImageOnlyTransform):
    """Add clumps of grey noise, which are strongest in the shadows and vanish at white.

    Args:
        intensity_range: The standard deviation of the noise on black, as a share of white.
        grain_size_range: The distance between the noise's independent values, in pixels. Those between are
            interpolated.
    """

    intensity_range: UnitRange = (0.1, 0.3)
    grain_size_range: Annotated[IntegerPair, pair(integer(1, MAX_SIDE))] = (1, 3)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        intensity = rng.named("intensity", rng.uniform(*self.intensity_range))
        size = rng.named("grain_size", rng.integer(*self.grain_size_range))
        seed = rng.named("seed", rng.seed())
        if size == 1:
            return on_whole([Pixel(_fine_grain, intensity, seed=seed)], frame)
        canvas = whole_canvas(frame)
        coarse = tuple([max(side // size, 1) for side in canvas])
        matrix = axis_aligned([few / many for few, many in zip(coarse, canvas)], [0.0] * len(canvas))
        steps = [Pixel(white_noise, 0.0, intensity, seed=seed), Map(matrix, canvas, "linear", None, "replicate")]
        return on_whole([Pixel(_coarse_grain, Layer(blank(coarse), steps))], frame)


def _complex_noise(xp: Math, std: Value, width: Value, shared: bool) -> tuple[Value, Value]:
    """Return two independent normal numbers. The second is that of a pixel beyond the right edge."""
    x, *others = xp.position
    return normal(xp, xp.position, shared) * std, normal(xp, [x + width, *others], shared) * std


def _magnitude(xp: Math, value: Value, real: Value, imaginary: Value) -> Value:
    return xp.sqrt((value + real) * (value + real) + imaginary * imaginary)


@formula("noise")
def _rician(xp: Math, value: Value, std: Value, width: Value) -> Value:
    return _magnitude(xp, value, *_complex_noise(xp, std, width, False))


@formula("noise", mixes=True)
def _shared_rician(xp: Math, channels: Value, std: Value, width: Value) -> Value:
    noise = _complex_noise(xp, std, width, True)
    return [_magnitude(xp, value, *noise) for value in channels]


@dataclass
class RicianNoise(ImageOnlyTransform):
    """Add complex normal noise and take the magnitude, as an MRI scanner does. Black becomes brighter on average.

    Args:
        std_range: The standard deviation of the real part and of the imaginary part, as a share of white.
        per_channel: Whether each channel gets noise of its own.
    """

    std_range: UnitRange = (0.05, 0.15)
    per_channel: Flag = False
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        if not (std := rng.named("std", rng.uniform(*self.std_range))):
            return []
        noisy = _rician if self.per_channel else _shared_rician
        return on_whole([Pixel(noisy, std, frame.canvas[0], seed=rng.named("seed", rng.seed()))], frame)
