"""Flattening patches of like colour."""

import math
from functools import partial
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from ...arguments import dataclass, integer, number, optional, pair
from ...steps import Call, Steps
from .. import reading
from ..fields import IntegerPair, Interpolation, Pair, Probability, from_one, from_zero, side
from ..frame import Array, Frame
from ..interface import ImageOnlyTransform
from ..layers import stretch, unlabelled
from ..nan import around_nan, restoring_nan
from ..rng import Rng

COMPACTNESS = 10.0
ROUNDS = 10


def segments(pixels: Array, count: int) -> NDArray[np.intp]:
    """Return each pixel's segment, by simple linear iterative clustering from a grid of about `count` centres.

    A pixel belongs to the centre that has ever been nearest, in place and colour. So only the centres that moved in a
    round can gain pixels in the next.
    """
    height, width, _ = pixels.shape
    colours = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    colours /= abs(colours).max() or 1.0
    step = max(math.isqrt(height * width // count), 1)
    grid = np.meshgrid(*(np.arange(min(step // 2, n - 1), n, step) for n in (height, width)), indexing="ij")
    centres = moved = np.stack([axis.ravel() for axis in grid], axis=1)
    numbers = np.arange(len(centres))
    places = np.indices((height, width)).reshape(2, -1)
    squares = np.arange(-step, step + 1) ** 2 * (COMPACTNESS / step**2)
    apart = squares[:, None] + squares
    labels = np.zeros((height, width), np.intp)
    nearest = np.full((height, width), np.inf)
    for _ in range(ROUNDS):
        for label, (y, x) in zip(numbers.tolist(), moved.tolist()):
            top, left = max(y - step, 0), max(x - step, 0)
            box = np.s_[top : y + step + 1, left : x + step + 1]
            unlike = np.square(colours[:, box[0], box[1]] - colours[:, y, x, None, None]).sum(axis=0)
            distance = unlike + apart[top - y + step :, left - x + step :][: len(unlike), : unlike.shape[1]]
            labels[box][distance < nearest[box]] = label
            np.minimum(nearest[box], distance, out=nearest[box])
        means, sizes = _means(labels, places, len(centres))
        latest = np.where(sizes[:, None], means.astype(np.intp), centres)
        numbers = np.flatnonzero((latest != centres).any(axis=1))
        centres = latest
        moved = latest[numbers]
    return labels


def _means(labels: NDArray[np.intp], rows: Array, count: int) -> tuple[Array, Array]:
    """Return, for each of `count` labels, its mean in each of the `rows` of values, and the number of its pixels."""
    sizes = np.bincount(labels.ravel(), minlength=count)
    return np.stack([np.bincount(labels.ravel(), row, count) / np.maximum(sizes, 1) for row in rows], axis=1), sizes


def _flattened(chosen: NDArray[np.bool_], pixels: Array) -> Array:
    """Segment the pixels, and give each segment whose entry in `chosen` is true its mean colour."""
    labels = segments(pixels, len(chosen))
    means, _ = _means(labels, pixels.reshape(labels.size, -1).T, labels.max() + 1)
    means = (means if pixels.dtype.kind == "f" else np.rint(means)).astype(pixels.dtype)
    return np.where(chosen[labels % len(chosen), None], means[labels], pixels)


_SEGMENTS = integer(1, 100_000)


@dataclass
class Superpixels(ImageOnlyTransform):
    """Cut the image into patches of like colour, and give some of them their mean colour.

    Args:
        p_replace: The probability that a patch gets its mean colour.
        n_segments: About how many patches there are.
        max_size: If any patch is chosen, an image with a longer side is shrunk to this many pixels for the work, and
            enlarged again. None never shrinks it.
    """

    p_replace: Annotated[Pair, pair(number(0, 1), from_zero)] = (0, 0.1)
    n_segments: Annotated[IntegerPair, pair(integer(1, 100_000), from_one)] = (100, 100)
    max_size: Annotated[int | None, optional(side)] = 128
    interpolation: Interpolation = "linear"
    p: Probability = 0.5

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        count = rng.named("n_segments", rng.integer(*self.n_segments), read=_SEGMENTS)
        share = rng.named("p_replace", rng.uniform(*self.p_replace), read=reading.SHARE)
        chosen = rng.named(
            "replace_samples", rng.numpy().random(count) < share, read=reading.array((count,), 0, 1, bool)
        )
        canvas = frame.canvas
        if not chosen.any():
            return []
        call = Call(partial(around_nan, partial(_flattened, chosen)))
        if not self.max_size or max(canvas) <= self.max_size:
            return [call]
        small = tuple(max(length * self.max_size // max(canvas), 1) for length in canvas)
        down = stretch(canvas, small, str(self.interpolation))
        up = stretch(small, canvas, str(self.interpolation))
        return restoring_nan(unlabelled([down, call, up], frame.encoding), frame)
