"""What a draw's steps did to the picture's place and size: where they left fill, and by how much they magnified it."""

import math
from collections.abc import Sequence
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from ...compose import Compose
from ...steps import Canvas, Erase, Map, Mix, Piece, Step, Steps
from ...steps.matrix import jacobian
from ...transforms.base import Transform
from ...transforms.frame import Frame
from ...transforms.rng import Rng
from ..watching import HISTORY, History

Coverage = NDArray[np.uint8]
"""For each pixel, 1 if it shows a picture, and 0 if it is fill."""

_CUT_NO_HOLES = "OverlayElements", "TextImage", "PixelDropout"
"""The transforms whose Erase steps only tell masks what they pasted or dropped."""


class _Unknown(Exception):
    """A user's own code may have moved the pixels."""


class _Maps(Transform):
    """Takes a coverage through these maps, in which a constant border is 0."""

    p = 1

    def __init__(self, maps: Sequence[Map]) -> None:
        self._maps = maps

    def draw(self, rng: Rng, frame: Frame) -> Steps:
        return [step.restyled(step.kernel and "nearest", step.mask_kernel, 0) for step in self._maps]


def _whole(canvas: Canvas) -> Coverage:
    return np.ones(canvas[::-1], np.uint8)


def _partner_coverage(piece: Piece) -> Coverage:
    """Return the coverage of the other sample that a piece shows, which may have been augmented itself."""
    assert piece.sample
    if history := piece.sample.get(HISTORY):
        return _coverage(history)
    image = piece.sample["image"]
    return _whole(image.shape[1::-1] if isinstance(image, np.ndarray) else image.info.size)


def _mixed(covered: Coverage, mix: Mix) -> Coverage:
    result = np.zeros(mix.canvas[::-1], np.uint8)
    for piece in mix.pieces:
        part = _after(covered if piece.sample is None else _partner_coverage(piece), piece.steps)
        x, y = piece.corner
        result[y : y + part.shape[0], x : x + part.shape[1]] = part
    return result


def _erased(covered: Coverage, step: Erase, below: Coverage | None = None) -> Coverage:
    """Return the coverage with a hole, or with what shows `below` in its place."""
    (x, y), (width, height) = step.corner, step.size
    box = slice(max(y, 0), max(y + height, 0)), slice(max(x, 0), max(x + width, 0))
    inside = np.zeros(covered.shape, bool)
    inside[box] = step.region().reshape(height, width) if step.region else True
    return np.where(inside, np.uint8(0) if below is None else below, covered)


def _after(covered: Coverage, steps: Steps) -> Coverage:
    moving = [step for step in steps if isinstance(step, Map | Erase | Mix)]
    for are_maps, run in groupby(moving, lambda step: isinstance(step, Map)):
        if are_maps:
            covered = Compose([_Maps([step for step in run if isinstance(step, Map)])])(image=covered)["image"]
            continue
        for step in run:
            covered = _mixed(covered, step) if isinstance(step, Mix) else _erased(covered, step)  # type: ignore[arg-type]
    return covered


def _coverage(history: History) -> Coverage:
    covered = _whole(history.form.canvas)
    waiting: list[Step] = []
    for applied in history.applied:
        if applied.steps is None:
            raise _Unknown
        guests = [piece for step in applied.steps if type(step) is Mix for piece in step.pieces if not piece.drawn]
        if guests:  # a partner is pasted within the holes that hide objects, or else blended in everywhere
            covered = _after(covered, waiting)
            waiting = []
            partner = _partner_coverage(guests[0])
            holes = [step for step in applied.steps if type(step) is Erase and step.hides]
            covered = _erased(covered, holes[0], partner) if holes else covered | partner
        elif applied.name not in _CUT_NO_HOLES:
            waiting += applied.steps
    return _after(covered, waiting)


def coverage_of(history: History) -> Coverage | None:
    """Return which pixels of the result are no constant border, padding, gap of a mosaic or hole, if that is known."""
    try:
        return _coverage(history)
    except _Unknown:
        return None


def _magnification(steps: Steps) -> float:
    """Return the factor by which lengths grow. In a mosaic, it is that of this sample's first piece."""
    factor = 1.0
    for step in steps:
        if type(step) is Map:
            (a, b), (c, d) = jacobian(step.matrix, step.canvas)
            factor /= math.sqrt(abs(a * d - b * c)) or math.nan
        elif type(step) is Mix:
            factor *= next((_magnification(piece.steps) for piece in step.pieces if piece.sample is None), math.nan)
    return factor


def scale_of(history: History) -> float:
    """Return the root of the factor by which the draw magnified areas, or NaN if that is not known."""
    return math.prod(math.nan if step.steps is None else _magnification(step.steps) for step in history.applied)
