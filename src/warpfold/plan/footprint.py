"""Which part of a source the steps read, and how finely.

The part is found backwards from the result. It holds however the steps are split into passes: in one pass a kernel
reaches past the canvases between the maps, so each canvas is widened by the reach of all later kernels, its *slack*.
"""

import math
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..steps import BoxFilter, Canvas, Erase, Filter, Map, Mix, Pixel, Readback, Resampled, Step, Steps
from ..steps.filters import Coarse
from ..steps.matrix import IDENTITY, is_projective, jacobian, multiply, rows
from ..steps.sampling import KERNELS, widens
from .intervals import warp_bounds
from .narrowing import Span

_WORTH_FOLLOWING = 1 / 8
"""A warp is bounded only if under this share of its canvas is read. Otherwise reading all its source is cheaper."""
_BOXES = 1 << 8
"""What is read of a warp's canvas is cut into about this many boxes, and the warp is bounded on each."""


class Fineness(NamedTuple):
    stride: float
    """The least distance in the source between output pixels."""
    kernels: list[str]
    """The kernels of the maps that were followed, in order."""


def fineness(steps: Steps) -> Fineness:
    """Follow the affine maps with which a picture's steps start, up to one that samples with "nearest"."""
    matrix = IDENTITY[2]
    kernels = []
    for step in steps:
        if type(step) is not Map or step.warp or is_projective(step.matrix) or step.kernel == "nearest":
            break
        matrix = multiply(matrix, step.matrix)
        if step.kernel:
            kernels.append(step.kernel)
    a, b, _, d, e, *_ = matrix
    # The singular values of a 2x2 matrix are the sum and the difference of these.
    rotation = math.hypot(a + e, d - b) / 2
    reflection = math.hypot(a - e, d + b) / 2
    return Fineness(abs(rotation - reflection), kernels)


def footprint(steps: Steps, canvas: Canvas, antialias: bool, follows_warps: bool = True) -> list[tuple[int, int]]:
    """Return the start and the end, on each axis of the canvas, of a box outside which no pixel affects the result.

    A step of two axes leaves a volume's third alone. Without `follows_warps`, a warp counts as reading all its source.
    """
    if _has_unbounded_reach(steps, canvas, antialias):
        steps = list(takewhile(lambda step: type(step) is Map and not (step.kernel or step.border), steps))
    spans, _ = _read_by(steps, canvas, [0.0] * len(canvas), follows_warps)
    return [(max(math.floor(start), 0), min(math.ceil(end), side)) for (start, end), side in zip(spans, canvas)]


def _has_unbounded_reach(steps: Steps, canvas: Canvas, antialias: bool) -> bool:
    """Whether a perspective antialiases. Only the crops with which the steps start then limit what is read.

    Its kernel's width follows from its slopes at the centre of its pass, which grow without bound near the horizon.
    """
    return any(
        is_projective(step.matrix) and widens(step.kernel, antialias)
        if type(step) is Map
        else any(_has_unbounded_reach(inner, canvas, antialias) for inner in _continuations(step, canvas))
        for step in steps
    )


def _read_by(
    steps: Steps, canvas: Canvas, slack: Sequence[float], follows_warps: bool
) -> tuple[list[Span], list[float]]:
    """Return what the steps read of this canvas, and its slack, given the slack of their result."""
    canvases = [canvas]
    for step in steps:
        before = canvases[-1]
        canvases.append((*step.canvas, *before[len(step.canvas) :]) if isinstance(step, Map | Mix) else before)
    slack = list(slack)
    spans = _whole(canvases.pop(), slack)
    for step, source in zip(reversed(steps), reversed(canvases)):
        if type(step) is Map:
            dims = len(step.canvas)
            spans[:dims], slack[:dims] = _before_map(step, source[:dims], spans[:dims], slack[:dims], follows_warps)
        elif isinstance(step, Filter) and not isinstance(step, Coarse | Resampled):
            for axis, (size, (start, end)) in enumerate(zip(step.sizes, spans)):
                spans[axis] = _folded((start - size // 2, end + size // 2), source[axis], slack[axis], step.border)
        elif not (type(step) in (Erase, BoxFilter) or (type(step) is Pixel and not step.formula.aside)):
            for inner in _continuations(step, source):
                slack = list(map(max, slack, _read_by(inner, source, slack, False)[1]))
            spans = _whole(source, slack)
    return spans, slack


def _continuations(step: Step, canvas: Canvas) -> list[Steps]:
    """Return the chains of steps inside this one that may share a pass with the steps before it."""
    if type(step) is Mix:
        return [piece.steps for piece in step.pieces if piece.sample is None]
    if type(step) is Resampled:
        return [step.maps(canvas)]
    return [step.steps] if type(step) is Readback else []


def _whole(canvas: Canvas, slack: Sequence[float]) -> list[Span]:
    return [(-more, side + more) for side, more in zip(canvas, slack)]


def _before_map(
    step: Map, source: Canvas, spans: Sequence[Span], slack: Sequence[float], follows_warps: bool
) -> tuple[list[Span], list[float]]:
    """Return what a map reads of its source, and the source's slack, given those of the map's own canvas."""
    slopes = [list(map(abs, row)) for row in jacobian(step.matrix, step.canvas)]
    reaches = [_reach(step.kernel, sum(row)) for row in slopes]
    carried = [sum([slope * more for slope, more in zip(row, slack)]) for row in slopes]
    new_slack = [reach + more for reach, more in zip(reaches, carried)]
    if not all(map(math.isfinite, new_slack)):
        return _whole(source, source), list(source)
    bent = (_warped(step.warp, step.canvas, spans) if follows_warps else None) if step.warp else spans
    mapped = bent and _mapped(step, bent)
    if not mapped or not all(math.isfinite(start + end) for start, end in mapped):
        return _whole(source, new_slack), new_slack
    # Later kernels apply after a bend, so their reach has not been carried through it.
    margins = new_slack if step.warp or is_projective(step.matrix) else reaches
    return [
        _folded((start - margin, end + margin), side, more, step.border)
        for (start, end), margin, side, more in zip(mapped, margins, source, new_slack)
    ], new_slack


def _reach(kernel: str | None, scale: float) -> float:
    """Return how far a kernel reads at most, even if it antialiases, with a pixel to spare for rounding."""
    if kernel in KERNELS:
        return KERNELS[kernel].reach(max(scale, 1.0)) + 1
    return 2.0 + scale / 2 if kernel else 0.0


def _mapped(step: Map, spans: Sequence[Span]) -> list[Span] | None:
    """Return the box around this one's image under the map's matrix, or None if it crosses the horizon."""
    *upper, last = [_range_of(row, spans) for row in rows(step.matrix)]
    if not is_projective(step.matrix):
        return upper
    if not last[0] > 0:
        return None
    corners = np.stack([*np.meshgrid(*spans), np.ones((2,) * len(spans))]).reshape(len(spans) + 1, -1)
    *positions, weights = np.array(rows(step.matrix)) @ corners
    return [(float((axis / weights).min()), float((axis / weights).max())) for axis in positions]


def _range_of(row: Sequence[float], spans: Sequence[Span]) -> Span:
    low = high = row[-1]
    for entry, (start, end) in zip(row, spans):
        low += entry * (start if entry > 0 else end)
        high += entry * (end if entry > 0 else start)
    return low, high


def _warped(warp: Pixel, canvas: Canvas, spans: Sequence[Span]) -> list[Span] | None:
    """Return a box that holds every place to which the warp sends this one, or None if that is not worth finding."""
    share = math.prod([(end - start) / side for (start, end), side in zip(spans, canvas)])
    if share > _WORTH_FOLLOWING or warp.formula.texture == "noise":
        return None
    most = round(_BOXES ** (1 / len(spans)))
    return warp_bounds(warp, [np.linspace(start, end, min(math.ceil(end - start), most) + 1) for start, end in spans])


def _folded(span: Span, side: int, slack: float, border: str | None) -> Span:
    """Return what is read of an axis with this border, when the span is. The result is never empty."""
    start, end = span
    if start >= 0 and end <= side:
        return span
    if border == "wrap":
        return -slack, side + slack
    if border in ("reflect", "reflect_101"):
        start, end = min(start, 2 * side - end - 1 - slack), max(end, 1 + slack - start)
    return min(max(start, -2 * slack), side - 1 - slack), max(min(end, side + 2 * slack), 1 + slack)
