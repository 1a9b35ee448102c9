"""The barrel and the pincushion of a lens."""

from typing import Annotated, Literal

from ...arguments import dataclass, number, pair
from ...steps import Canvas, Math, Pixel, Steps, Value, formula
from ..fields import Border, Fill, Interpolation, MaskFill, MaskInterpolation, Pair, Probability, symmetric
from ..frame import Frame
from ..interface import DualTransform
from ..rng import Rng
from .base import STRONGEST, KeypointMethod, bend


@formula(mixes=True)
def _radial(xp: Math, position: Value, centre: Value, aim: Value, weights: Value, k1: Value, k2: Value) -> Value:
    """Read the input at `aim` for the output at `centre`, and scale offsets from there by 1 + k1 r ** 2 + k2 r ** 4.

    r ** 2 is the sum of the squared offsets in x and y, times `weights`.
    """
    x, y = position[0] - centre[0], position[1] - centre[1]
    square = x * x * weights[0] + y * y * weights[1]
    growth = (square * k2 + k1) * square + 1.0
    return [x * growth + aim[0], y * growth + aim[1]]


_STRENGTH = number(-STRONGEST, STRONGEST)


@dataclass
class OpticalDistortion(DualTransform):
    """Bend the picture as a lens does.

    Args:
        distort_limit: The radial coefficient. A positive one makes a barrel, and a negative one a pincushion.
        mode: "camera" is OpenCV's model, with both radial coefficients equal and distances as shares of each side.
            "fisheye" has one coefficient, and distances as shares of the half diagonal.
    """

    distort_limit: Annotated[Pair, pair(number(-STRONGEST, STRONGEST), symmetric)] = (-0.05, 0.05)
    interpolation: Interpolation = "linear"
    mask_interpolation: MaskInterpolation = "nearest"
    mode: Literal["camera", "fisheye"] = "camera"
    keypoint_remapping_method: KeypointMethod = "mask"
    p: Probability = 0.5
    border_mode: Border = "constant"
    fill: Fill = 0
    fill_mask: MaskFill = 0

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        k = rng.named("k", rng.uniform(*self.distort_limit), read=_STRENGTH)
        return [bend(self._warp(frame.canvas, k, self._aim(rng, frame.canvas)), frame.canvas, self)]

    def _aim(self, rng: Rng, canvas: Canvas) -> tuple[float, float]:
        """Return where the lens's axis meets the source. Albumentations takes half the size as a pixel index."""
        return canvas[0] / 2 + 0.5, canvas[1] / 2 + 0.5

    def _warp(self, canvas: Canvas, k: float, aim: tuple[float, float]) -> Pixel:
        width, height = canvas
        if self.mode == "camera":
            return Pixel(_radial, (width / 2, height / 2), aim, (width**-2, height**-2), k, k)
        return Pixel(_radial, aim, aim, (4 / (width**2 + height**2),) * 2, k, 0.0)
