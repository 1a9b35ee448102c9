"""What interpolation kernels and borders mean along one axis, as formulas that all back ends share."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from .formula import Math, Value, clip, formula


@dataclass(frozen=True, eq=False, slots=True)
class Kernel:
    """An interpolation kernel along one axis."""

    weight: Callable[[Math, Value, Value], Value]
    """`weight(xp, distance, width)`, where `width` is an output pixel's footprint in source pixels."""
    radius: float
    margin: float = 0.0
    overshoots: bool = False
    """Whether it has negative weights, so that results may leave the range of the source."""
    widens: bool = False
    """Whether it antialiases even if the pipeline doesn't ask for that."""

    def reach(self, width: float) -> float:
        """Return the distance from which the weight is 0."""
        return self.radius * width + self.margin

    def taps(self, width: float) -> int:
        """Return how many pixels can lie within reach of a position."""
        return math.ceil(2 * self.reach(width) - 1e-9)


def _tent(xp: Math, distance: Value, width: Value) -> Value:
    return xp.maximum(1.0 - distance / width, 0.0)


def _cubic(xp: Math, distance: Value, width: Value) -> Value:
    """Keys' cubic with a = -0.75, as in OpenCV."""
    t = xp.minimum(distance / width, 2.0)
    return xp.where(t < 1.0, (t * 1.25 - 2.25) * t * t + 1.0, (t - 1.0) * (t - 2.0) * (t - 2.0) * -0.75)


def _catmull_rom(xp: Math, distance: Value, width: Value) -> Value:
    """Keys' cubic with a = -0.5, as in Pillow."""
    t = xp.minimum(distance / width, 2.0)
    return xp.where(t < 1.0, (t * 1.5 - 2.5) * t * t + 1.0, (t - 1.0) * (t - 2.0) * (t - 2.0) * -0.5)


def _lanczos3(xp: Math, distance: Value, width: Value) -> Value:
    t = clip(xp, distance / width, 1e-4, 3.0) * math.pi
    return xp.sin(t) * xp.sin(t * (1 / 3)) * 3.0 / (t * t)


def _lanczos4(xp: Math, distance: Value, width: Value) -> Value:
    t = clip(xp, distance / width, 1e-4, 4.0) * math.pi
    return xp.sin(t) * xp.sin(t * 0.25) * 4.0 / (t * t)


def _overlap(xp: Math, distance: Value, width: Value) -> Value:
    """How much of a source pixel the output pixel covers."""
    return clip(xp, width * 0.5 + 0.5 - distance, 0.0, xp.minimum(width, 1.0))


KERNELS = {
    "linear": Kernel(_tent, 1.0),
    "cubic": Kernel(_cubic, 2.0, overshoots=True),
    "lanczos4": Kernel(_lanczos4, 4.0, overshoots=True),
    "area": Kernel(_overlap, 0.5, margin=0.5, widens=True),
    # Pillow's resizes, which torch's antialiased ones copy.
    "triangle": Kernel(_tent, 1.0, widens=True),
    "catmull_rom": Kernel(_catmull_rom, 2.0, overshoots=True, widens=True),
    "lanczos3": Kernel(_lanczos3, 3.0, overshoots=True, widens=True),
}
"""The kernels that blend."""

SELECTING = None, "nearest", "best_class"
"""The kernels that select one pixel and blend nothing. None stands for a map of whole pixels.

Of the pixels that "linear" would blend, "best_class" takes the value that has the most weight in all.
"""
NEAREST_BONUS = 1e-4
"""Under "best_class", this share of a pixel's weight is added to its score, so that the nearest wins a tie."""


def linear_taps(xp: Math, position: Value, size: Value, border: str) -> tuple[Value, Value, Value]:
    """Return the indices of the two pixels around a position, and the weight of the second."""
    along = fold(xp, position, size, border) - 0.5
    first = xp.minimum(xp.floor(along), xp.maximum(size - 2.0, 0.0))
    return first, xp.minimum(first + 1.0, size - 1.0), along - first


def best_class(xp: Math, labels: Sequence[Value], weights: Sequence[Value]) -> Value:
    """Return the label whose pixels have the most weight together."""
    best = labels[0]
    most = 0.0
    for label, weight in zip(labels, weights):
        votes = (xp.where(other == label, vote, 0.0) for other, vote in zip(labels, weights))
        score = sum(votes, weight * NEAREST_BONUS)
        best = xp.where(score > most, label, best)
        most = xp.maximum(score, most)
    return best


@formula(mixes=True)
def alternate(xp: Math, position: Value, frequencies: Value, nudges: Value) -> Value:
    """A warp that nudges positions forwards in the first half of each cycle, and backwards in the second."""
    cycles = [at * frequency for at, frequency in zip(position, frequencies)]
    signs = [xp.where(cycle - xp.floor(cycle) < 0.5, 1.0, -1.0) for cycle in cycles]
    return [at + sign * nudge for at, sign, nudge in zip(position, signs, nudges)]


def widens(kernel: str | None, antialias: bool) -> bool:
    """Whether the kernel is stretched to cover each output pixel when the picture shrinks, which antialiases it."""
    return kernel in KERNELS and (antialias or KERNELS[kernel].widens)


def first_tap(xp: Math, position: Value, reach: Value) -> Value:
    """The centre of the first pixel within `reach` of `position`."""
    return xp.floor(position - reach + 0.5) + 0.5


def _modulo(xp: Math, value: Value, period: Value) -> Value:
    return value - xp.floor(value / period) * period


def fold(xp: Math, position: Value, size: Value, border: str) -> Value:
    """Return the position inside the picture that the border shows at `position`.

    The result lies between the centres of the outermost pixels, even for NaN.
    """
    if border == "wrap":
        position = _modulo(xp, position, size)
    elif border == "reflect":
        position = size - abs(_modulo(xp, position, size * 2.0) - size)
    elif border == "reflect_101":
        inner = xp.maximum(size - 1.0, 1.0)
        position = inner + 0.5 - abs(_modulo(xp, position - 0.5, inner * 2.0) - inner)
    return clip(xp, position, 0.5, size - 0.5)


def coverage(xp: Math, position: Value, size: Value, sharpness: Value) -> Value:
    """The share of a sample that falls inside [0, size], across an edge `1 / sharpness` pixels wide.

    Blending a clamped linear sample with a fill by this share equals interpolating with the fill as neighbour.
    """
    return clip(xp, xp.minimum(position, size - position) * sharpness + 0.5)
