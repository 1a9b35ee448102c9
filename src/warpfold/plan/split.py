"""Where passes end. Each rule is one of the promises in docs/fusing.md."""

import math
from typing import NamedTuple

from ..steps import Boundary, Canvas, Erase, Filter, Form, Map, Matrix, Measure, Pixel, Step, Steps, form_after
from ..steps.matrix import IDENTITY, invert, jacobian, length, multiply, scales_and_shifts
from ..steps.sampling import widens
from .lower import lower
from .masks import mask_steps
from .passes import Pass

COARSE = 1.5
"""A canvas this much coarser than both source and output is a deliberate loss of resolution."""


class Options(NamedTuple):
    fuse: bool = True
    antialias: bool = False
    mask: bool = False
    """Whether the array is a mask, which takes the steps' geometry and none of their colour."""


def plan(steps: Steps, form: Form, options: Options) -> list[Pass]:
    """The passes that take an image of this form through the steps. The last one stores, unless Measures end them.

    Boundaries are for `backends.driver`, which plans what lies between them. Here they only explain where passes end.
    """
    fuse, antialias, mask = options
    if mask:
        steps = mask_steps(steps, form.encoding)
    passes: list[Pass] = []
    group = _Group(form)
    measures: list[Measure] = []
    for index, step in enumerate(steps):
        if type(step) is Measure:
            measures.append(step)
            continue
        if measures:
            # Storing here saves doing the work twice, but would cost a later map its single interpolation.
            stores = bool(group.steps) and (
                not fuse or bool(group.rough) or (group.computes and not _interpolates(steps[index:]))
            )
            passes.append(group.close(antialias, f"{measures[0].by} needs a statistic of the whole image"))
            passes[-1].measures, passes[-1].stores, measures = measures, stores, []
            if stores:
                group = _Group(passes[-1].result)
        if not group.steps:
            reason = None
        elif isinstance(step, Boundary):
            reason = f"{step.by} {step.reason}"
        else:
            reason = group.refuses(step, steps, index, antialias) if fuse else "fuse=False"
        if reason:
            passes.append(group.close(antialias, reason))
            group = _Group(passes[-1].result)
        if isinstance(step, Boundary):
            group = _Group(form_after([step], group.form))
            group.before = step
        else:
            group.add(step)
    passes.append(group.close(antialias, "the output is complete"))
    passes[-1].measures, passes[-1].stores = measures, not measures
    return passes


def _interpolates(steps: Steps) -> bool:
    return any(type(step) is Map and step.kernel for step in steps)


class _Group:
    """The steps of the pass being gathered, and what they rule out."""

    __slots__ = ("before", "computes", "curved", "filtered", "form", "kernel", "rough", "steps")

    def __init__(self, form: Form) -> None:
        self.form = form
        self.steps: list[Step] = []
        self.before: Boundary | None = None
        self.kernel: str | None = None
        self.computes = self.filtered = False
        self.rough = ""  # the last transform whose result can't be computed after interpolating
        self.curved = ""  # the last one that doesn't commute with averaging

    def add(self, step: Step) -> None:
        self.steps.append(step)
        if type(step) is Map:
            if step.kernel:
                self.kernel, self.computes = step.kernel, True
        elif type(step) is Pixel:
            self.computes = True
            if step.layered:
                self.rough, self.filtered = step.by, True
            elif step.formula.texture in ("stepped", "noise"):
                self.rough = step.by
            elif step.formula.texture != "linear" or step.formula.clamps:
                self.curved = step.by
        elif isinstance(step, Filter):
            self.rough, self.computes, self.filtered = step.by, True, True
        elif type(step) is Erase and step.fill is not None:
            self.rough = step.by

    def close(self, antialias: bool, reason: str) -> Pass:
        closed = lower(self.steps[:], self.form, self.kernel, antialias)
        closed.reason, closed.before = reason, self.before
        return closed

    def refuses(self, step: Step, steps: Steps, index: int, antialias: bool) -> str | None:
        """Why `step`, which is `steps[index]`, can't join this pass."""
        if isinstance(step, Filter):
            return (
                None
                if all(type(own) is Map and own.is_crop for own in self.steps)
                else f"{step.by} reads its neighbours' finished values"
            )
        if type(step) is not Map:
            return None
        if self.filtered and not _keeps_rows(step):
            return f"{step.by} moves pixels that {self.rough} must finish first"
        if not step.kernel:
            return None
        # Selecting commutes with every formula. Blending does not.
        if self.rough and step.kernel != "nearest":
            return f"{step.by} interpolates the result of {self.rough}, which is not smooth"
        if self.kernel and self.kernel != step.kernel:
            return f"{step.by} samples with {step.kernel}, not {self.kernel}"
        if self.kernel and self._is_coarse(steps, index):
            return f"{step.by} enlarges a canvas that lost resolution on purpose"
        if self.curved and widens(step.kernel, antialias) and max(_pixel_sizes(step.matrix, step.canvas)) > 1 + 1e-9:
            return f"{step.by} averages the result of {self.curved}, which is not linear"
        return None

    def _is_coarse(self, steps: Steps, index: int) -> bool:
        """Whether, on some axis, this canvas's pixels are much larger than both the source's and the output's."""
        # Most maps are near their own size; this bound on the composed scale spares them the matrices.
        bound = 1.0
        for step in self.steps:
            if type(step) is Map and step.kernel:
                bound *= _largest_scale(step.matrix)
        if bound <= COARSE:
            return False
        in_source = _pixel_sizes(*_composed(self.steps, self.form.canvas))
        if max(in_source) <= COARSE:
            return False
        canvas = _composed(self.steps, self.form.canvas)[1]
        in_output = _pixel_sizes(invert(_composed(steps[index:], canvas)[0]), canvas)
        return any(min(sizes) > COARSE for sizes in zip(in_source, in_output))


def _largest_scale(matrix: Matrix) -> float:
    """The largest singular value of a 2D affine matrix; no bound for any other."""
    if len(matrix) != 9 or matrix[6] or matrix[7]:
        return math.inf
    a, b, _, c, d, _, _, _, w = matrix
    return (length((a + d, b - c)) + length((a - d, b + c))) / abs(2 * w)


def _composed(steps: Steps, canvas: Canvas) -> tuple[Matrix, Canvas]:
    matrix = IDENTITY[len(canvas)]
    for step in steps:
        if type(step) is Map:
            matrix, canvas = multiply(matrix, step.matrix), step.canvas
    return matrix, canvas


def _pixel_sizes(matrix: Matrix, canvas: Canvas) -> list[float]:
    """How long the sides of a pixel of `canvas` are after the matrix."""
    return [length(column) for column in zip(*jacobian(matrix, canvas))]


def _keeps_rows(step: Map) -> bool:
    """Whether each output row is a run of one input row, forwards or backwards."""
    return not step.kernel and step.border in (None, "constant") and scales_and_shifts(step.matrix) is not None
