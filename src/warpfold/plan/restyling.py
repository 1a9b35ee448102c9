"""The steps of a target that has its own interpolation or fill."""

import math
from collections.abc import Iterator

from ..steps import Erase, Fill, Filter, Map, Mix, Step, Steps, named


def restyled(steps: Steps, kernel: str | None, fill: Fill | None, measures: bool = False) -> list[Step]:
    """Return the steps with this kernel and this fill, for images and masks alike. None leaves the drawn one.

    A target that `measures` the scene holds no class ids. So none is painted into it, no filter erodes it, and its
    edge is never blended with the fill.
    """
    return [new for step in steps for new in named(list(_restyled(step, kernel, fill, measures)), step.by)]


def _restyled(step: Step, kernel: str | None, fill: Fill | None, measures: bool) -> Iterator[Step]:
    if type(step) is Map:
        kernels = step.kernel and (kernel or step.kernel), step.kernel and (kernel or step.mask_kernel)
        fills: tuple[Fill, Fill] = (step.fill, step.fill_mask) if fill is None else (fill, fill)
        is_sharp = step.sharp or measures or _has_nan(fill)
        style = *kernels, step.border, *fills, step.ellipse, step.warp, step.legacy_nearest, is_sharp, step.tie_periods
        yield Map(step.matrix, step.canvas, *style, reorients=step.reorients)
    elif type(step) is Mix:
        pieces = [
            piece._replace(steps=restyled(named(piece.steps, step.by), kernel, fill, measures)) for piece in step.pieces
        ]
        yield Mix(step.canvas, pieces, *((step.fill, step.fill_mask) if fill is None else (fill, fill)))
    elif type(step) is Erase and step.fill_mask is not None and fill is not None and (step.hides or measures):
        yield Erase(step.corner, step.size, step.fill, fill, step.region, step.hides, step.parts, step.varies)
    elif not (measures and isinstance(step, Filter)):
        yield step


def _has_nan(fill: Fill | None) -> bool:
    return fill is not None and any(map(math.isnan, fill if isinstance(fill, tuple) else (fill,)))
