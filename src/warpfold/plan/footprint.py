"""Which part of a source the first steps read, and how finely."""

import math
from typing import NamedTuple

from ..steps import Canvas, Map, Steps
from ..steps.matrix import IDENTITY, apply, is_projective, multiply

_WIDEST_KERNEL = 4
"""The largest radius of a kernel, in pixels of the source, or of the output where the kernel is widened."""


class Footprint(NamedTuple):
    stride: float
    """The least distance in the source between output pixels."""
    box: tuple[int, ...] | None
    """The part of the source that is read, if that is known."""
    kernels: list[str]
    """The kernels of the maps that were followed, in order."""


def footprint(steps: Steps, canvas: Canvas) -> Footprint:
    """Follow the affine maps with which the steps start, up to one that samples with "nearest"."""
    matrix = IDENTITY[2]
    size = canvas
    repeats = False
    kernels = []
    for step in steps:
        if type(step) is not Map or step.warp or is_projective(step.matrix) or step.kernel == "nearest":
            break
        matrix = multiply(matrix, step.matrix)
        size = step.canvas
        repeats |= step.border not in (None, "constant") and _looks_outside(step, canvas)
        canvas = size
        if step.kernel:
            kernels.append(step.kernel)
    a, b, _, d, e, *_ = matrix
    # The singular values of a 2x2 matrix are the sum and the difference of these.
    rotation = math.hypot(a + e, d - b) / 2
    reflection = math.hypot(a - e, d + b) / 2
    xs, ys = zip(*(apply(matrix, (x, y)) for x in (0, size[0]) for y in (0, size[1])))
    margin = _WIDEST_KERNEL * max(rotation + reflection, 1) + 1
    edges = min(xs) - margin, min(ys) - margin, max(xs) + margin, max(ys) + margin
    known = not repeats and all(map(math.isfinite, edges))
    return Footprint(abs(rotation - reflection), tuple(map(math.ceil, edges)) if known else None, kernels)


def _looks_outside(step: Map, canvas: Canvas) -> bool:
    """Whether the map may read its border, which it does past the edges of `canvas`, or at them if it wraps."""
    corners = [apply(step.matrix, (x, y)) for x in (0, step.canvas[0]) for y in (0, step.canvas[1])]
    outside = any(not -1e-6 <= at <= side + 1e-6 for corner in corners for at, side in zip(corner, canvas))
    return outside or step.border == "wrap"
