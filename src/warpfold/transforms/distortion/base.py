"""What the distortions share."""

from typing import Annotated, Literal

from ...steps import Canvas, Map, Pixel
from ...steps.matrix import IDENTITY
from ..geometry.affine import Warped, warp_kernels

STRONGEST = 10**6
"""The limit on a distortion's strength. It is far past any use, and beyond it float32 can't tell pixels apart."""

KeypointMethod = Annotated[
    Literal["direct", "mask"],
    "Albumentations' two ways to estimate where a warp takes a keypoint. Here both give the place itself.",
]


def bend(warp: Pixel, canvas: Canvas, style: Warped) -> Map:
    """Return the map whose formula `warp` takes output positions to input positions, with the kernels of `style`."""
    kernel, mask_kernel = warp_kernels(str(style.interpolation), str(style.mask_interpolation))
    return Map(IDENTITY[2], canvas, kernel, mask_kernel, str(style.border_mode), style.fill, style.fill_mask, warp=warp)
