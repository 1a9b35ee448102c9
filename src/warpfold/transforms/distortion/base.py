"""What the distortions share."""

from typing import Annotated

from ...arguments import one_of
from ...steps import Canvas, Map, Pixel
from ...steps.matrix import IDENTITY
from ..geometry.affine import Warped

STRONGEST = 10**6
"""Far past any use. Beyond it, float32 positions no longer tell pixels apart."""

KeypointMethod = Annotated[str, one_of("direct", "mask")]
"""Albumentations' two ways to estimate the inverse of a warp. Here both give the inverse itself."""


def kernels(*interpolations: str) -> list[str]:
    """As in OpenCV, "area" means "linear" in a warp."""
    return ["linear" if name == "area" else name for name in interpolations]


def bend(warp: Pixel, canvas: Canvas, style: Warped) -> Map:
    kernel, mask_kernel = kernels(style.interpolation, style.mask_interpolation)
    return Map(IDENTITY[2], canvas, kernel, mask_kernel, style.border_mode, style.fill, style.fill_mask, warp=warp)
