"""Where passes end. Each rule is one of the promises in docs/fusing.md."""

import math
from typing import NamedTuple

from ..steps import (
    Boundary,
    Call,
    Canvas,
    Dense,
    Erase,
    Filter,
    Form,
    Map,
    Matrix,
    Measure,
    Pixel,
    Resampled,
    Step,
    Steps,
    Survey,
    form_after,
)
from ..steps.matrix import IDENTITY, invert, jacobian, length, multiply, scales_and_shifts
from ..steps.sampling import SELECTING, widens
from .lower import lower
from .masks import mask_steps
from .narrowing import narrowed
from .passes import Pass
from .statistics import can_derive, derive, named_apart

COARSE = 1.5
"""A canvas this much coarser than both source and output is a deliberate loss of resolution."""

STEEP = 2.0
"""A curve or a clamp that magnifies differences by more than this stays before a later interpolation."""


class Options(NamedTuple):
    fuse: bool = True
    antialias: bool = False
    mask: bool = False
    """Whether the array is a mask, which takes the steps' geometry and none of their colour."""
    detailed: bool = False
    """Whether a step before these `adds_detail`."""
    magnified: bool = False
    """Whether a step after these `magnifies`."""


def plan(steps: Steps, form: Form, options: Options) -> list[Pass]:
    """The passes that take an image of this form through the steps. The last one stores, unless Measures end them.

    Boundaries are for `backends.driver`, which plans what lies between them. Here they only explain where passes end.
    """
    if options.mask:
        steps = mask_steps(steps, form.encoding)
    steps = named_apart(steps)
    planner = _Planner(steps, form, options)
    for index, step in enumerate(steps):
        if type(step) is Measure:
            planner.measures.append(step)
            continue
        if planner.measures:
            planner.measure(index)
        if type(step) is Pixel and step.formula.aside:
            planner.set_aside(step, index)
        else:
            planner.add(step, index)
    return planner.finish()


class _Planner:
    def __init__(self, steps: Steps, form: Form, options: Options) -> None:
        self.steps, self.fuse, self.antialias = steps, options.fuse, options.antialias
        self.passes: list[Pass] = []
        self.group = _Group(form)
        self.measures: list[Measure] = []
        self.aside: Pixel | None = None  # the formula whose result `measures` are of
        self.measured: Pass | None = None  # the last pass that measured the image itself
        self.since: list[Step] = []  # the steps after it
        # The last transform that added detail, and the last that will magnify differences, with its place.
        self.detailed = "an earlier transform" if options.detailed else ""
        magnifiers = [(index, step.by) for index, step in enumerate(steps) if magnifies(step)] or [(0, "")]
        self.exact_until, self.magnifier = (len(steps), "a later transform") if options.magnified else magnifiers[-1]

    def end(self, reason: str) -> None:
        self.passes.append(self.group.close(self.antialias, reason))
        self.group = _Group(self.passes[-1].result)

    def add(self, step: Step, index: int) -> None:
        group = self.group
        self.since.append(step)
        if not group.steps:
            reason = None
        elif isinstance(step, Boundary):
            reason = f"{step.by} {step.reason}"
        elif not self.fuse:
            reason = "fuse=False"
        else:
            reason = group.refuses(step, self.steps, index, self.antialias) or self._would_show(step, index)
        if reason:
            if self.fuse and _blends(step) and (parts := narrowed(self.steps[index:], group.canvas)):
                crop, step = parts
                group.add(crop)
            self.end(reason)
        if adds_detail(step):
            self.detailed = step.by
        if isinstance(step, Boundary):
            self.group = _Group(form_after([step], self.group.form))
            self.group.before = step
        elif type(step) is Resampled:
            down, up = step.maps(self.group.canvas)
            self.group.add(down)
            self.end(f"{step.by} loses resolution on purpose")
            self.group.add(up)
            self.group.rough = step.by
        else:
            self.group.add(step)

    def _would_show(self, step: Step, index: int) -> str | None:
        """Fusing saves an interpolation or a rounding. This says why, for this step, that would change the picture."""
        group = self.group
        interpolates_again = _blends(step) and group.kernel is not None
        if interpolates_again and self.detailed:
            return f"{step.by} softens the detail from {self.detailed} once more"
        if index < self.exact_until and group.computes:
            rounds = form_after(group.steps, group.form).encoding.integer
            if interpolates_again or (rounds and (_blends(step) or type(step) is Pixel)):
                return f"{self.magnifier} would magnify what fusing changes"
        return None

    def _is_worth_storing(self, index: int) -> bool:
        """Storing saves doing the work twice, but would cost a later map its single interpolation."""
        group = self.group
        return bool(group.steps) and (
            not self.fuse or bool(group.rough) or (group.computes and not _interpolates(self.steps[index:]))
        )

    def set_aside(self, step: Pixel, index: int) -> None:
        if self._is_worth_storing(index):
            self.end(f"{step.by} needs a statistic of the whole image")
        self.aside = step

    def measure(self, index: int) -> None:
        measures, self.measures = self.measures, []
        if self.fuse and self.measured and not self.aside and can_derive(measures, self.since, self.measured.result):
            self.passes += derive(measures, self.since, self.measured, self.group.form)
            return
        one = self.group.close(self.antialias, f"{measures[0].by} needs a statistic of the whole image", self.aside)
        one.measures, one.stores = measures, not self.aside and self._is_worth_storing(index)
        self.passes.append(one)
        if one.stores:
            self.group = _Group(one.result)
        if not self.aside:
            self.measured, self.since = one, []
        self.aside = None

    def finish(self) -> list[Pass]:
        last = self.group.close(self.antialias, "the output is complete", self.aside)
        last.measures, last.stores = self.measures, not self.measures
        return [*self.passes, last]


def _interpolates(steps: Steps) -> bool:
    return any(type(step) is Map and step.kernel for step in steps)


def _blends(step: Step) -> bool:
    return type(step) is Map and step.kernel not in SELECTING


def _sharpens(step: Step) -> bool:
    return type(step) in (Filter, Dense) and isinstance(step, Filter) and not step.averages


def magnifies(step: Step) -> bool:
    """Whether the step can turn a difference of one level into many, as sharpening, equalising and codecs do."""
    return _sharpens(step) or type(step) in (Survey, Call)


def adds_detail(step: Step) -> bool:
    """Whether a smooth picture can leave the step with detail as fine as its pixels."""
    if type(step) is Pixel:
        return step.layered or step.formula.texture == "noise"
    return _sharpens(step) or (type(step) is Erase and step.fill is not None)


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

    @property
    def canvas(self) -> Canvas:
        return form_after(self.steps, self.form).canvas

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

    def close(self, antialias: bool, reason: str, aside: Pixel | None = None) -> Pass:
        closed = lower([*self.steps, aside] if aside else self.steps[:], self.form, self.kernel, antialias)
        closed.reason, closed.before = reason, self.before
        return closed

    def refuses(self, step: Step, steps: Steps, index: int, antialias: bool) -> str | None:
        """Why `step`, which is `steps[index]`, can't join this pass."""
        if type(step) is Resampled and step.kernel == "nearest" and not (self.kernel or self.filtered):
            return None  # selecting commutes with every formula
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
        if self.curved and step.kernel != "nearest" and (steep := self._steep()):
            return f"{step.by} interpolates the result of {steep}, which is steep or clips"
        return None

    def _steep(self) -> str | None:
        """The first transform whose curve or clamp bends too sharply to be applied to blended values."""
        slope, encoding = 1.0, self.form.encoding
        for step in self.steps:
            if type(step) is Pixel:
                formula = step.formula
                bends = formula.texture != "linear" or (formula.clamps and encoding.bounded)
                if formula.slope:
                    slope = slope * formula.slope(*step.parameters)
                elif bends:
                    return step.by
                if bends and slope > STEEP:
                    return step.by
                encoding = step.encoding or encoding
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
