"""Hiding boxes of the picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from ...arguments import integer, number, one_of, optional, pair
from ...steps import Call, Canvas, Erase, Math, Pixel, Step, Steps, Value, formula
from ...steps.noise import uniform
from ..base import Transform
from ..extras import opencv
from ..fields import IntegerPair, Pair, Probability, fill
from ..frame import Frame
from ..rng import Rng

Hole = tuple[Canvas, Canvas]
"""Its corner and its size."""

_named_fill = one_of("random", "random_uniform", "inpaint_telea", "inpaint_ns")
HoleFill = Annotated[Any, lambda value: _named_fill(value) if isinstance(value, str) else fill(value)]
"""Numbers; "random" noise; a "random_uniform" colour for each hole; or "inpaint_telea" or "inpaint_ns"."""
HoleMaskFill = Annotated[Any, optional(fill)]
"""None leaves the mask alone."""


@formula("noise", clamps=False)
def _noise_in_box(xp: Math, value: Value, left: Value, top: Value, right: Value, bottom: Value) -> Value:
    x, y = xp.position[:2]
    return xp.where((x > left) & (x < right) & (y > top) & (y < bottom), uniform(xp, xp.position), value)


def _inpaint(holes: Sequence[Hole], method: str, frame_span: tuple[float, float], image: NDArray[Any]) -> NDArray[Any]:
    cv2, (low, span) = opencv(f"fill={method!r}"), frame_span
    hidden = np.zeros(image.shape[:2], np.uint8)
    for (x, y), (width, height) in holes:
        hidden[y : y + height, x : x + width] = 1
    levels = np.clip(np.rint((image.astype(np.float32) - low) * (255 / span)), 0, 255).astype(np.uint8)
    guess = cv2.inpaint(levels, hidden, 3, getattr(cv2, method.upper())).reshape(image.shape)
    return np.where(hidden[..., None], (guess * (span / 255) + low).astype(image.dtype), image)


def erase(rng: Rng, frame: Frame, holes: Sequence[Hole], hole_fill: Any, fill_mask: Any) -> Steps:
    holes = [hole for hole in holes if min(hole[1]) > 0]
    if not isinstance(hole_fill, str):
        return [Erase(*hole, hole_fill, fill_mask) for hole in holes]
    encoding = frame.encoding
    if hole_fill == "random_uniform":
        colours = [tuple(encoding.low + encoding.span * rng.random() for _ in range(frame.channels)) for _ in holes]
        return [Erase(*hole, colour, fill_mask) for hole, colour in zip(holes, colours)]
    steps: list[Step] = [Erase(*hole, None, fill_mask) for hole in holes]
    if hole_fill == "random":
        return steps + [Pixel(_noise_in_box, x, y, x + w, y + h, seed=rng.seed()) for (x, y), (w, h) in holes]
    if frame.channels not in (1, 3) or not encoding.bounded:
        raise ValueError(f"fill={hole_fill!r} needs an image of 1 or 3 channels that has a value range")
    return [*steps, Call(partial(_inpaint, holes, hole_fill, (encoding.low, encoding.span)))]


@dataclass
class CoarseDropout(Transform):
    """Fill random boxes. Their sides are shares of the image's, or pixels where the range reaches 1.

    Keypoints in a hole are hidden, and boxes shrink to what is left of them.
    """

    num_holes_range: Annotated[IntegerPair, pair(integer(1, 100_000))] = (1, 2)
    hole_height_range: Annotated[Pair, pair(number(0))] = (0.1, 0.2)
    hole_width_range: Annotated[Pair, pair(number(0))] = (0.1, 0.2)
    fill: HoleFill = 0
    fill_mask: HoleMaskFill = None
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        width, height = frame.canvas
        tall_in_pixels = self.hole_height_range[1] >= 1
        widest = self.hole_width_range[1]
        holes: list[Hole] = []
        for _ in range(rng.integer(*self.num_holes_range)):
            size = (
                _side(rng, width, self.hole_width_range, widest > 1 or (widest == 1 and tall_in_pixels)),
                _side(rng, height, self.hole_height_range, tall_in_pixels),
            )
            holes.append(((rng.integer(0, width - size[0]), rng.integer(0, height - size[1])), size))
        return erase(rng, frame, holes, self.fill, self.fill_mask)


def _side(rng: Rng, full: int, limits: Pair, in_pixels: bool) -> int:
    low, high = limits
    return rng.integer(int(min(low, full)), int(min(high, full))) if in_pixels else int(full * rng.uniform(low, high))
