"""What the distortions share."""

from typing import Annotated, Literal

from ...steps import Canvas, Map, Pixel
from ...steps.matrix import IDENTITY
from ..geometry.affine import Warped

STRONGEST = 10**6
"""Far past any use. Beyond it, float32 positions no longer tell pixels apart."""

KeypointMethod = Annotated[
    Literal["direct", "mask"],
    "Albumentations' two ways to estimate where a warp takes a keypoint. Here both give the place itself.",
]


def kernels(*interpolations: str) -> list[str]:
    """As in OpenCV, "area" means "linear" in a warp."""
    return ["linear" if name == "area" else name for name in interpolations]


def bend(warp: Pixel, canvas: Canvas, style: Warped) -> Map:
    kernel, mask_kernel = kernels(style.interpolation, style.mask_interpolation)
    return Map(IDENTITY[2], canvas, kernel, mask_kernel, style.border_mode, style.fill, style.fill_mask, warp=warp)
