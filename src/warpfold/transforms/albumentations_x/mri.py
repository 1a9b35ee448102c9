"""Faults of MRI scans. Most arise in the spectrum along one axis at a time, so they are filters and need no FFT."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated, Any, Literal

import numpy as np

from ...arguments import dataclass, integer, number, pair, sequence
from ...steps import (
    Branch,
    Canvas,
    Encoding,
    Filter,
    Keep,
    Layer,
    Map,
    Math,
    Measure,
    Pixel,
    Resampled,
    Statistic,
    Step,
    Steps,
    Value,
    clamp,
    formula,
    line,
    volumetric,
)
from ...steps.scalars import greater
from ..colour.normalize import UNBOUNDED
from ..fields import Flag, IntegerPair, Interpolation, Pair, Probability, UnitRange
from ..filters.sizes import MOST_TAPS
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..rng import Rng
from ..volumes.base import VolumeTransform
from ..volumes.maps import Style, resample, rotation
from .shared import Amounts, on_whole, whole_canvas

MOST_SPIKES = 32
MOST_EVENTS = 16
Axis = Annotated[Literal[0, 1, 2], "The axis of the array along which the spectrum is acquired. 0 is the depth."]


def _frequencies(size: int) -> Array:
    """Return the number of cycles of each of an axis's frequencies, without its sign, in the order of an FFT."""
    if size > MOST_TAPS:
        raise ValueError(f"an axis can have at most {MOST_TAPS} pixels, not {size}")
    return np.minimum(np.arange(size), size - np.arange(size))


def _circular(impulse: Array, axis: int, dims: int) -> Filter:
    """Return the circular convolution with this response to an impulse, along an axis of the canvas."""
    size = len(impulse)
    weights = impulse[-np.arange(-(size // 2), size // 2 + 1) % size]
    if size % 2 == 0:
        weights[[0, -1]] /= 2  # both ends wrap around to one pixel
    return Filter([tuple(weights.tolist()) if other == axis else (1.0,) for other in range(dims)], "wrap")


@formula(clamps=False)
def _within(xp: Math, value: Value, low: Value, high: Value) -> Value:
    return clamp(xp, value, low, high)


@formula(clamps=False)
def _absolute(xp: Math, value: Value) -> Value:
    return abs(value)


@formula(clamps=False)
def _magnitude(xp: Math, real: Value, imaginary: Value) -> Value:
    return xp.sqrt(real * real + imaginary * imaginary)


@formula("linear", clamps=False)
def _plus(xp: Math, value: Value, other: Value) -> Value:
    return value + other


def _in_floats(steps: Steps, encoding: Encoding) -> Steps:
    """Wrap steps so that what they store on the way is neither rounded nor clamped."""
    if encoding is UNBOUNDED:
        return steps
    back = (_within, 0.0, 1.0) if encoding.bounded else (line, 1.0, 0.0)
    return [Pixel(line, 1.0, 0.0, encoding=UNBOUNDED), *steps, Pixel(*back, encoding=encoding)]


@dataclass
class GibbsRinging(ImageOnlyTransform):
    """Cut off the high frequencies along each axis of an image or a volume, so that sharp edges ring.

    Args:
        retained_fraction_range: The share of each axis's frequencies that is kept. 0 leaves only the mean.
    """

    retained_fraction_range: UnitRange = (0.5, 0.9)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        share = rng.named("retained_fraction", rng.uniform(*self.retained_fraction_range))
        canvas = whole_canvas(frame)
        filters = []
        for axis, size in enumerate(canvas):
            kept = _frequencies(size) <= math.floor(share * size / 2)
            if not kept.all():
                filters.append(_circular(np.fft.ifft(kept).real, axis, len(canvas)))
        return on_whole(_in_floats(filters, frame.encoding), frame) if filters else []


@formula(clamps=False, aside=True)
def _size(xp: Math, value: Value) -> Value:
    return abs(value)


@formula(clamps=False, aside=True)
def _level(xp: Math, value: Value, level: Value) -> Value:
    return value * 0.0 + level


_PEAKS = Statistic("mean", per_channel=True, tag="peaks")
"""Of absolute values. Where none is negative, the spectrum's peak is the mean."""
_HIGHEST_PEAK = Statistic("max", tag="highest peak")


def _stripes(xp: Math, waves: Sequence[Value]) -> Value:
    """Return a sum of cosines. Each has four numbers in `waves`: its height, and its turns per pixel in x, y and z."""
    indices = [xp.floor(at) for at in xp.position]
    total = 0.0
    for start in range(0, len(waves), 4):
        turns = sum(index * rate for index, rate in zip(indices, waves[start + 1 : start + 4]))
        total = xp.cos((turns - xp.floor(turns)) * math.tau) * waves[start] + total
    return total


@formula("noise", mixes=True)
def _shared_spikes(xp: Math, channels: Value, peak: Value, waves: Value) -> Value:
    added = _stripes(xp, waves) * peak
    return [value + added for value in channels]


@formula("noise")
def _separate_spikes(xp: Math, value: Value, peak: Value, *waves: Value) -> Value:
    return value + _stripes(xp, waves) * peak


def _waves(spikes: Sequence[Sequence[int]], intensity: float, canvas: Canvas) -> tuple[float, ...]:
    """Return the numbers for `_stripes`. A spike is a frequency's index on each axis of the array."""
    numbers: list[float] = []
    for spike in spikes:
        indices = list(zip(spike[::-1], canvas))
        is_own_mirror = sum(2 * index % size for index, size in indices) == 0
        rates = [index / size for index, size in indices]
        numbers += intensity * (1 if is_own_mirror else 2), *rates, *[0.0] * (3 - len(rates))
    return tuple(numbers)


@dataclass
class KSpaceSpikeNoise(ImageOnlyTransform):
    """Add stripes to an image or a volume, as spikes at random frequencies of its spectrum do.

    Args:
        num_spikes_range: The number of spikes.
        intensity_range: A spike's height, as a share of the spectrum's peak. Its stripes swing by twice this share of
            the mean absolute value.
        per_channel: Whether each channel gets its own frequencies and its own peak. Otherwise the highest peak counts.
    """

    num_spikes_range: Annotated[IntegerPair, pair(integer(0, MOST_SPIKES))] = (1, 5)
    intensity_range: Amounts = (0.1, 0.5)
    per_channel: Flag = False
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        canvas = whole_canvas(frame)
        count = int(rng.integer(*self.num_spikes_range))
        intensity = rng.named("intensity", rng.uniform(*self.intensity_range))
        if not count or not intensity:
            return []

        def spikes() -> list[list[int]]:
            return [[rng.integer(0, size - 1) for size in canvas[::-1]] for _ in range(count)]

        steps: list[Step] = [Pixel(_size), Measure(_PEAKS)]
        if self.per_channel:
            each = rng.named("spikes", [spikes() for _ in range(frame.channels)])
            steps.append(Pixel(_separate_spikes, _PEAKS, *zip(*[_waves(drawn, intensity, canvas) for drawn in each])))
        else:
            waves = _waves(rng.named("spikes", spikes()), intensity, canvas)
            steps += Pixel(_level, _PEAKS), Measure(_HIGHEST_PEAK), Pixel(_shared_spikes, _HIGHEST_PEAK, waves)
        return on_whole(steps, frame)


@dataclass
class GhostingArtifact(VolumeTransform):
    """Weaken every n-th frequency along an axis of a volume, which adds n faint copies of it. Labels stay.

    The result is a magnitude, and so is never negative.

    Args:
        num_ghosts_range: The n. Copies lie an n-th of the axis apart.
        intensity_range: The share of each such frequency that is removed.
        restore_range: The share of the frequencies, around zero, that is left alone.
    """

    num_ghosts_range: Annotated[IntegerPair, pair(integer(2, MOST_TAPS))] = (2, 4)
    intensity_range: UnitRange = (0.1, 0.5)
    axis: Axis = 2
    restore_range: UnitRange = (0.02, 0.08)
    p: Probability = 0.5

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        period = rng.named("num_ghosts", rng.integer(*self.num_ghosts_range))
        intensity = rng.named("intensity", rng.uniform(*self.intensity_range))
        restore = rng.named("restore", rng.uniform(*self.restore_range))
        size = canvas[2 - self.axis]
        cycles = _frequencies(size)
        removed = ((cycles % period == 0) & (cycles > math.floor(restore * size / 2))) * intensity
        if not removed.any():
            return []
        comb = _circular(np.fft.ifft(1 - removed).real, 2 - self.axis, 3)
        return volumetric(_in_floats([comb, Pixel(_absolute)], frame.encoding))


@dataclass
class MotionArtifact(VolumeTransform):
    """Imitate a patient who moves during an MRI scan. Labels stay.

    The spectrum is pieced together from the volume at rest, which gives the most negative frequencies, and after each
    move. The result is a magnitude, and so is never negative.

    Args:
        num_events_range: The number of moves. It must be below the length of `axis`.
        rotate_range: The angle about each axis, in degrees from the rest position.
        translate_percent_range: The shift along each axis, as a share of its length.
    """

    num_events_range: Annotated[IntegerPair, pair(integer(0, MOST_EVENTS))] = (2, 2)
    rotate_range: Annotated[Pair, pair(number())] = (-5.0, 5.0)
    translate_percent_range: Annotated[Pair, pair(number(-1, 1))] = (-0.02, 0.02)
    axis: Axis = 2
    interpolation: Interpolation = "linear"
    p: Probability = 0.5

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        size = canvas[2 - self.axis]
        if self.num_events_range[1] >= size:
            raise ValueError(f"num_events_range must stay below the {size} voxels of axis {self.axis}")
        count = int(rng.integer(*self.num_events_range))
        matrices = rng.named("matrices", np.array([self._move(rng, canvas) for _ in range(count)]))
        boundaries = rng.named("boundaries", sorted(rng.shuffled(range(1, size))[:count]))
        if not len(boundaries):
            return []
        poses = [Keep(("pose", place)) for place in range(len(boundaries) + 1)]
        steps: list[Step] = [poses[0]]
        steps += [Branch(self._map(matrix, canvas), pose) for matrix, pose in zip(matrices, poses[1:])]
        order = (np.arange(len(_frequencies(size))) + size // 2) % size
        impulses = np.fft.ifft([(order >= start) & (order < end) for start, end in pairwise([0, *boundaries, size])])

        def summed(parts: Array) -> list[Step]:
            first, *others = (_circular(part, 2 - self.axis, 3) for part in parts)
            return [first, *(Pixel(_plus, Layer(pose, [band])) for pose, band in zip(poses[1:], others))]

        imaginary = Keep("imaginary part")
        steps += Branch(*summed(impulses.imag), imaginary), *summed(impulses.real), Pixel(_magnitude, Layer(imaginary))
        return volumetric(_in_floats(steps, frame.encoding))

    def _move(self, rng: Rng, canvas: Canvas) -> Array:
        """Draw the matrix that takes a voxel's (x, y, z) at rest to where it has moved."""
        x, y, z = (math.radians(rng.uniform(*self.rotate_range)) for _ in canvas)
        shift = [side * rng.uniform(*self.translate_percent_range) for side in canvas]
        centre = np.subtract(canvas, 1) / 2
        matrix = np.eye(4)
        matrix[:3, :3] = rotation(1, 0, z) @ rotation(2, 0, y) @ rotation(2, 1, x)
        matrix[:3, 3] = centre - matrix[:3, :3] @ centre + shift
        return matrix

    def _map(self, matrix: Array, canvas: Canvas) -> Map:
        back = np.linalg.inv(matrix)
        style = Style(str(self.interpolation), border_mode="constant")
        return resample(back[2::-1, 2::-1], back[2::-1, 3], canvas[::-1], style)


@dataclass
class Anisotropy3D(VolumeTransform):
    """Shrink a volume along some of its axes, and enlarge it again linearly, as if its slices were thicker.

    Labels keep their resolution.

    Args:
        axes: The axes to choose from, of which 0 is the depth.
        num_axes_range: The number of axes that shrink.
        downscale_factor_range: The factor by which they all shrink.
        antialias: Whether it shrinks by averaging. Otherwise it samples linearly.
    """

    axes: Annotated[tuple[int, ...] | Any, sequence(integer(0, 2))] = (0, 1, 2)
    num_axes_range: Annotated[IntegerPair, pair(integer(1, 3))] = (1, 1)
    downscale_factor_range: Annotated[Pair, pair(number(1))] = (1.5, 4.0)
    antialias: Flag = True
    p: Probability = 0.5

    def _check(self) -> None:
        if len(set(self.axes)) != len(self.axes):
            raise ValueError(f"axes {self.axes} has an axis twice")
        if self.num_axes_range[1] > len(self.axes):
            raise ValueError(f"num_axes_range {self.num_axes_range} asks for more than the axes {self.axes}")

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        chosen = rng.shuffled(self.axes)[: int(rng.integer(*self.num_axes_range))]
        factor = rng.uniform(*self.downscale_factor_range)
        shape = [greater(round(side / factor), 1) if axis in chosen else side for axis, side in enumerate(canvas[::-1])]
        counts = tuple(rng.named("downsample_shape", shape))[::-1]
        return [] if counts == canvas else volumetric([Resampled(counts, "area" if self.antialias else "linear")])
