"""Ghosts of a patient who moved during an MRI scan."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Annotated

import numpy as np

from ...arguments import dataclass, integer
from ...steps import Canvas, Filter, Keep, Layer, Map, Math, Matrix, Measure, Pixel, Step, Steps, Value, formula
from ...steps.matrix import multiply, translation
from .. import reading
from ..fields import Interpolation, Probability, Symmetric
from ..frame import Frame
from ..rng import Rng
from .base import IntensityTransform
from .statistics import LEAST


@formula("linear", clamps=False)
def _plus(xp: Math, value: Value, other: Value) -> Value:
    return value + other


@formula("linear", clamps=False)
def _shifted(xp: Math, value: Value, amount: Value, sign: Value) -> Value:
    return value + amount * sign


def _band(start: int, stop: int, size: int) -> Filter:
    """The filter that keeps the real part of the frequencies `start:stop` along x, counted from the most negative."""
    frequencies = np.arange(start, stop) - size // 2
    taps = np.arange(-(size // 2), size // 2 + 1)
    weights = np.cos(np.outer(taps, frequencies) * (math.tau / size)).sum(axis=1) / size
    if size % 2 == 0:
        weights[[0, -1]] /= 2  # both ends wrap around to one voxel
    return Filter([tuple(weights.tolist()), (1.0,), (1.0,)], "wrap")


def motion_steps(
    poses: Sequence[Matrix], times: Sequence[float], canvas: Canvas, kernel: str = "linear", sharp: bool = False
) -> Steps:
    """The steps that imitate a scan during which the patient takes each of the poses in turn.

    Each pose maps positions to those at rest, and holds from its time (0 to 1) on. The middle of the scan is at rest.
    The spectrum is pieced together along x only, so each piece is a filter along x, and nothing needs an FFT. `sharp`
    is as for Map.
    """
    order: list[Matrix | None] = [None, *poses]
    middle = next((place for place, time in enumerate(times) if time > 0.5), len(times))
    order[0], order[middle] = order[middle], order[0]
    cuts = [0, *(int(canvas[0] * time) for time in times), canvas[0]]
    bands = [_band(start, stop, canvas[0]) for start, stop in pairwise(cuts)]

    # Outside the volume is its least value. The bands add up to one, so that can be taken off first and put back last.
    kept = Keep("at rest")
    steps: list[Step] = [Measure(LEAST), Pixel(_shifted, LEAST, -1.0), kept, bands[middle]]
    for pose, band in zip(order, bands):
        if pose:
            steps.append(Pixel(_plus, Layer(kept, [Map(pose, canvas, kernel, None, "constant", sharp=sharp), band])))
    return [*steps, Pixel(_shifted, LEAST, 1.0)]


def _pose(angles: Sequence[float], shift: Sequence[float], canvas: Canvas) -> Matrix:
    """The matrix that turns by these angles, in radians, about the middle of the canvas, and then shifts."""
    matrix = translation([side / 2 + offset for side, offset in zip(canvas, shift)])
    for axis, angle in enumerate(angles):
        turn = np.eye(4)
        plane = [(axis + 1) % 3, (axis + 2) % 3]
        turn[np.ix_(plane, plane)] = [[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]]
        matrix = multiply(matrix, tuple(turn.ravel().tolist()))
    return multiply(matrix, translation([-side / 2 for side in canvas]))


@dataclass
class Motion3D(IntensityTransform):
    """Imitate a patient who moves during an MRI scan. Labels stay.

    The spectrum is pieced together, along the last axis, from the volume at rest and after each move.

    Args:
        degrees: The angle of a move about each axis, in degrees.
        translation: The shift of a move along each axis, in voxels.
        num_transforms: The number of moves.
    """

    degrees: Symmetric = (-10, 10)
    translation: Symmetric = (-10, 10)
    num_transforms: Annotated[int, integer(1, 16)] = 2
    interpolation: Interpolation = "linear"
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        poses = []
        times = []
        for move in range(1, self.num_transforms + 1):
            degrees = rng.named("degrees", [rng.uniform(*self.degrees) for _ in canvas])
            shift = rng.named("translation", [rng.uniform(*self.translation) for _ in canvas])
            poses.append(_pose(list(map(math.radians, degrees)), shift, canvas))
            times.append((move + rng.uniform(-0.3, 0.3)) / (self.num_transforms + 1))
        times = sorted(rng.named("times", times, read=reading.each(reading.SHARE, len(poses))))
        return motion_steps(poses, times, canvas, str(self.interpolation))
