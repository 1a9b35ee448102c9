"""How Kornia's maps read pixels: its names for kernels and borders, and what they fill masks with."""

from typing import Any

from ....steps import Canvas, Fill, Map, Matrix
from ....transforms.frame import Frame
from ..rules import Settings
from .rows import in_units

_KERNELS = {"nearest": "nearest", "bilinear": "linear", "bicubic": "cubic"}
PADDINGS = {"constant": "constant", "reflect": "reflect_101", "replicate": "replicate", "circular": "wrap"}
"""The modes of torch's `pad`, which Kornia's filters share."""


def kernels(settings: Settings) -> tuple[str, str]:
    """For an image, and for a mask."""
    kernel = _KERNELS[settings.resample]
    return kernel, kernel if settings.for_masks else "nearest"


def fills(settings: Settings, fill: Any, frame: Frame) -> tuple[Fill, Fill]:
    """For an image, and for a mask, which takes a number but not a colour."""
    if isinstance(fill, tuple) and len(fill) == 1:
        fill = fill[0]
    label = 0 if isinstance(fill, tuple) else fill
    return in_units(fill, frame), label if settings.for_masks else int(label)


def warp(settings: Settings, matrix: Matrix, canvas: Canvas, frame: Frame) -> Map:
    """As `grid_sample` does it. Kornia allows for `align_corners` in the grid, so that it only moves the mirror."""
    mode = getattr(settings, "padding_mode", "zeros")
    if mode == "zeros":
        return Map(matrix, canvas, *kernels(settings), "constant")
    if mode == "fill":
        fill = getattr(settings, "fill_value", None) or 0
        return Map(matrix, canvas, *kernels(settings), "constant", *fills(settings, fill, frame))
    mirror = "reflect_101" if settings.align_corners else "reflect"
    return Map(matrix, canvas, *kernels(settings), "replicate" if mode == "border" else mirror)
