"""Mirrors, quarter turns and reorientation of volumes. They move whole voxels, so they are lossless."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, sequence
from ...steps import Canvas, Map, Steps
from ...targets.arrays.grids import spacing_of
from ..fields import Probability
from ..frame import Frame
from ..rng import Rng
from .base import VolumeTransform
from .maps import Floats, axis, quarter_turns, rearrange

_DIRECTIONS = "LRPAIS"
"""The negative and the positive end of each axis of NIfTI's world."""


def axis_codes(affine: Floats) -> str:
    """For each axis of the array, the direction in the body that it runs most nearly towards, as in "RAS"."""
    left, _, right = np.linalg.svd(affine[:3, :3] / spacing_of(affine))
    cosines = left @ right
    codes = [""] * 3
    for array_axis in np.argsort(-abs(cosines).max(axis=0), kind="stable"):
        world = int(abs(cosines[:, array_axis]).argmax())
        codes[array_axis] = _DIRECTIONS[2 * world + int(cosines[world, array_axis] > 0)]
        cosines[world] = 0
    return "".join(codes)


def _along(codes: str, direction: str) -> int:
    """The axis of the array that runs towards or away from this direction, given the array's `axis_codes`."""
    return [_DIRECTIONS.index(code) // 2 for code in codes].index(_DIRECTIONS.index(direction) // 2)


def reorientation(canvas: Canvas, affine: Floats, wanted: str) -> Steps:
    """The steps after which the volume's `axis_codes` are the wanted ones."""
    codes = axis_codes(affine)
    order = [_along(codes, direction) for direction in wanted]
    maps: Any = rearrange(canvas, order, [new for new, old in enumerate(order) if codes[old] != wanted[new]])
    return [Map(step.matrix, step.canvas, reorients=True) for step in maps]


def _affine(frame: Frame) -> Floats:
    grid = frame.grid
    if not grid.oriented:
        raise ValueError("directions in the body need the volume's 4x4 affine; pass it as affine=")
    return grid.affine


def array_axes(axes: Sequence[int | str], frame: Frame) -> list[int]:
    """The indices of these axes, which may be named by directions in the body."""
    named = any(isinstance(given, str) for given in axes)
    codes = axis_codes(_affine(frame)) if named else ""
    found = [_along(codes, given) if isinstance(given, str) else given for given in axes]
    if len(set(found)) < len(found):
        raise ValueError(f"{axes} names an axis twice")
    return found


def orientation_code(value: object) -> str:
    """Parse three letters such as "RAS"."""
    letters = value if isinstance(value, str) and set(value) <= set(_DIRECTIONS) else ""
    if sorted(_DIRECTIONS.index(code) // 2 for code in letters) != [0, 1, 2]:
        raise ValueError(f"expected one each of L or R, P or A, and I or S, as in 'RAS', not {value!r}")
    return str(value)


def read_flipped(value: Any) -> list[int]:
    return sorted(set(sequence(integer(0, 2))(value)))


_TURNS = integer(1, 3)


@dataclass
class Orientation(VolumeTransform):
    """Reorder and reverse a volume's axes so that they run towards `axcodes`. The call must have an `affine`.

    Args:
        axcodes: One each of L or R, P or A, and I or S, in the order of the array's axes.
    """

    axcodes: Annotated[str, orientation_code] = "RAS"
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return reorientation(canvas, _affine(frame), self.axcodes)


@dataclass
class Flip3D(VolumeTransform):
    """Reverse axes of a volume at random.

    Args:
        axes: A list of axes: 0, 1 or 2 for depth, height or width; or, if the call has an `affine`, letters of LRPAIS.
        flip_probability: The probability that each of them is reversed.
    """

    axes: Annotated[Sequence[int | str], sequence(axis)] = (0, 1, 2)
    flip_probability: Probability = 0.5
    p: Probability = 1.0

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        flipped = [index for index in array_axes(self.axes, frame) if rng.random() < self.flip_probability]
        return rearrange(canvas, flipped=rng.named("flipped_axes", flipped, read=read_flipped))


@dataclass
class RandomRotate90_3D(VolumeTransform):
    """Turn a volume by one, two or three quarters.

    Args:
        axes: The two axes of the plane: 0, 1 or 2 for depth, height or width; or, if the call has an `affine`, letters
            of LRPAIS.
    """

    axes: Annotated[Sequence[int | str], sequence(axis, 2)] = (1, 2)
    p: Probability = 0.75

    def _draw(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        return quarter_turns(canvas, rng.named("factor", rng.integer(1, 3), read=_TURNS), array_axes(self.axes, frame))
