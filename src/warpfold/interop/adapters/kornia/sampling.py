"""How Kornia's maps read pixels: its names for kernels and borders, and what they fill masks with."""

from typing import Any

from ....steps import Canvas, Fill, Map, Matrix
from ....steps.matrix import axis_aligned, multiply
from ....transforms.frame import Frame
from ...fusing.rules import Config
from .reading import in_units
from .releases import BEFORE_0_9

_KERNELS = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}
PADDINGS = {"constant": "constant", "reflect": "reflect_101", "replicate": "replicate", "circular": "wrap"}
"""The modes of torch's `pad`, which Kornia's filters share."""


def kernels(settings: Config) -> tuple[str, str]:
    """Return our names of the kernels for an image and for a mask."""
    kernel = _KERNELS[settings.resample]
    return kernel, kernel if settings.for_masks else "nearest"


def fills(settings: Config, fill: Any, frame: Frame) -> tuple[Fill, Fill]:
    """Return the fills for an image and for a mask. A mask takes a single number, but gets 0 in place of a colour."""
    if isinstance(fill, tuple) and len(fill) == 1:
        fill = fill[0]
    label = 0 if isinstance(fill, tuple) else fill
    return in_units(fill, frame), label if settings.for_masks else int(label)


def _as_sampled_before_0_9(matrix: Matrix, canvas: Canvas, source: Canvas, projective: bool) -> Matrix:
    """Add the error that releases before 0.9 make without `align_corners`.

    They put the ends of the grid at the centres of the corner pixels, and then read them as those pixels' edges.
    """
    outwards = [side / max(side - 1, 1) for side in source]
    matrix = multiply(axis_aligned(outwards, [-scale / 2 for scale in outwards]), matrix)
    if projective:
        return matrix
    return multiply(matrix, axis_aligned([(side - 1) / side for side in canvas], (0.5, 0.5)))


def warp(settings: Config, matrix: Matrix, canvas: Canvas, frame: Frame, projective: bool = False) -> Map:
    """Return a map that samples as `grid_sample` does. From 0.9 on, `align_corners` only affects reflections."""
    if BEFORE_0_9 and not settings.align_corners and not settings.for_objects:
        matrix = _as_sampled_before_0_9(matrix, canvas, frame.canvas, projective)
    mode = getattr(settings, "padding_mode", "zeros")
    if mode == "zeros":
        return Map(matrix, canvas, *kernels(settings), "constant")
    if mode == "fill":
        fill = getattr(settings, "fill_value", None) or 0
        return Map(matrix, canvas, *kernels(settings), "constant", *fills(settings, fill, frame))
    mirror = "reflect_101" if settings.align_corners else "reflect"
    return Map(matrix, canvas, *kernels(settings), "replicate" if mode == "border" else mirror)
