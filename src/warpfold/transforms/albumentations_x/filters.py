"""Filters of each pixel's neighbourhood."""

from functools import partial
from typing import Literal

import numpy as np

from ...arguments import dataclass
from ...steps import Dense, Map, Sparse, Steps
from ...steps.matrix import translation
from ..fields import Border, Flag, Probability
from ..filters.sizes import Sides, odd_size
from ..frame import Array, Frame
from ..geometry.crops import crop
from ..intensity.base import channel_by_channel
from ..interface import ImageOnlyTransform
from ..layers import unlabelled
from ..rng import Rng
from .scanning import modes
from .shared import Amounts, call_on_levels, require_range


@dataclass
class Enhance(ImageOnlyTransform):
    """Sharpen mildly, with one of Pillow's 3x3 filters.

    Args:
        mode: "edge" is Pillow's EDGE_ENHANCE, and "detail" its gentler DETAIL.
        alpha_range: The strength, at which 0 changes nothing and 1 is Pillow's filter. An "edge" of 2 is
            EDGE_ENHANCE_MORE.
    """

    mode: Literal["edge", "detail"] = "edge"
    alpha_range: Amounts = (0.5, 1.0)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        alpha = rng.uniform(*self.alpha_range)
        corner, edge = (-alpha / 2, -alpha / 2) if self.mode == "edge" else (0.0, -alpha / 6)
        rows = (corner, edge, corner), (edge, 1 - 4 * (corner + edge), edge), (corner, edge, corner)
        return [Sparse.of_rows(*rng.named("enhance_matrix", rows), clamps=frame.encoding.bounded)]


@dataclass
class ModeFilter(ImageOnlyTransform):
    """Take the commonest 8-bit level in a square around each pixel, for each channel. The lowest wins a tie.

    A histogram slides along each row, so it runs as an opaque function on the host.

    Args:
        kernel_range: The side of the square, in pixels.
    """

    kernel_range: Sides = (3, 7)
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        require_range(frame)
        size = rng.named("kernel_size", odd_size(rng, self.kernel_range))
        return [call_on_levels(partial(modes, size), frame.encoding)]


@dataclass
class StochasticConvolution(ImageOnlyTransform):
    """Filter with a random kernel near the identity, as PRIME does. Its weights need not sum to 1.

    Args:
        kernel_range: The side of the kernel, in pixels.
        strength_range: The standard deviation of the sum of the weights. Each weight's is this over the side.
        per_channel: Whether each channel gets a kernel of its own.
        border_mode: What lies outside the picture. "constant" is black. OpenCV's BORDER_ constants work too.
    """

    kernel_range: Sides = (3, 7)
    strength_range: Amounts = (0.0, 1.0)
    per_channel: Flag = False
    border_mode: Border = "reflect_101"
    p: Probability = 0.5

    _assumes_range = True

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        size = odd_size(rng, self.kernel_range)
        shape = (frame.channels, size, size) if self.per_channel else (size, size)
        drawn = rng.numpy().normal(0, rng.uniform(*self.strength_range) / size, shape)
        drawn[..., size // 2, size // 2] += 1
        kernels = np.asarray(rng.named("kernel", drawn))
        each = [self._filtered(kernel, frame) for kernel in kernels.reshape(-1, *kernels.shape[-2:])]
        if len(each) == 1 and str(self.border_mode) == "constant":
            return unlabelled(each[0], frame.encoding)
        return channel_by_channel(each)

    def _filtered(self, kernel: Array, frame: Frame) -> Steps:
        """Return the steps that apply one kernel. For a constant border, which no filter has, they pad."""
        encoding = frame.encoding
        if str(self.border_mode) != "constant":
            return [Dense(kernel, str(self.border_mode), clamps=encoding.bounded)]
        width, height = frame.canvas
        reach = len(kernel) // 2
        padded = width + 2 * reach, height + 2 * reach
        pad = Map(translation((-reach, -reach)), padded, None, None, "constant", encoding.low)
        return [pad, Dense(kernel, clamps=encoding.bounded), crop(reach, reach, width, height)]
