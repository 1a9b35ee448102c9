"""Where passes end. Each rule is one of the promises in docs/fusing.md."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

from ..jit import Note, plain
from ..steps import (
    Call,
    Canvas,
    Dense,
    Erase,
    Filter,
    Form,
    Map,
    Matrix,
    Packed,
    Pixel,
    Readback,
    Resampled,
    Sparse,
    Step,
    Tabulate,
)
from ..steps.matrix import IDENTITY, apply, invert, jacobian, length, multiply, scales_and_shifts
from ..steps.sampling import SELECTING, widens
from ..steps.scalars import greater, lesser
from .narrowing import Reading

COARSE = 1.5
"""A canvas this many times coarser than both the source and the output is a deliberate loss of resolution."""
STEEP = 2.0
"""A curve or a clamp that magnifies differences by more than this stays before a later interpolation."""


class Cause(NamedTuple):
    """A flag that says whether any step had some effect, with the name of a transform that did, for `explain()`.

    The planner's flags are numbers and not booleans. A state thus keeps its structure when they change, and a trace
    depends only on the flags that it reads.
    """

    flag: int = 0
    note: Note[str] = Note("")

    def __bool__(self) -> bool:
        return bool(self.flag)

    def __str__(self) -> str:
        return self.note.value

    def __or__(self, other: "Cause") -> "Cause":
        return Cause(greater(self.flag, other.flag), self.note if plain(self.flag) else other.note)


class Later(NamedTuple):
    """What the first phase has found out about the steps after a step."""

    magnified: Cause
    """Whether one of them `magnifies`."""
    interpolates: int
    """1 if one of them, or the step itself, is a map with a kernel."""
    onwards: Matrix | None = None
    """For a map with a kernel: the matrix from the output to the canvas before the map."""
    reading: Reading | None = None
    """For a map that blends: what is read of the canvas before it."""
    follow: int = 1
    """For a Measure: 0 if only Measures and Tabulates follow."""
    ends_measures: bool = False
    """For a Measure: whether it is the last of a run of Measures."""
    wanted: tuple[tuple[str, str], ...] = ()
    """For the last Measure of a run: the pairs of statistics from which later ones can be derived."""
    spare: int = 0
    """The first of the slots that are set aside for the `wanted` statistics."""
    keeps: int = 0
    """For a Keep, and a Measure just before one: 1, or 2 if a layer will resample the picture. Otherwise 0."""


def blends(step: Step) -> bool:
    """Whether the step is a map whose kernel blends pixels."""
    return type(step) is Map and step.kernel not in SELECTING


def _sharpens(step: Step) -> bool:
    return type(step) in (Filter, Dense, Sparse) and isinstance(step, Filter) and not step.averages


def magnifies(step: Step) -> bool:
    """Whether the step can turn a difference of one level into many, as sharpening, equalising and codecs do."""
    if type(step) is Packed:
        return step.magnifies
    return _sharpens(step) or type(step) in (Readback, Tabulate, Call)


def adds_detail(step: Step) -> bool:
    """Whether a smooth picture can leave the step with detail as fine as its pixels."""
    if type(step) is Packed:
        return step.adds_detail
    if type(step) is Pixel:
        return step.layered or step.formula.texture == "noise"
    return _sharpens(step) or (type(step) is Erase and step.fill is not None)


@dataclass
class Group:
    """A summary of the steps in the pass being gathered, from which it follows whether another step can join them."""

    source: Form
    """The part of the source that the leading crops and flips leave."""
    corner: Canvas
    form: Form
    """The image's form after the steps so far."""
    matrix: Matrix
    """The maps so far composed: from the canvas after them to the whole source."""
    kernel: str | None = None
    steps: int = 0
    """1 if the pass has any step."""
    leading: int = 1
    """1 while all steps only narrow the source, or change colours without reading a position."""
    only_crops: int = 1
    """1 while all steps are crops."""
    computes: int = 0
    """1 if any step computes new values, which storing would round."""
    filtered: int = 0
    """1 if any step is a filter or reads a layer. Only maps that keep rows whole may follow."""
    rough: Cause = Cause()  # noqa: RUF009
    """Whether a step has a result that can't be computed after interpolating, as noise, holes and filters do."""
    curved: Cause = Cause()  # noqa: RUF009
    """Whether a step is a curve or a clamp, which doesn't commute with averaging."""
    slope: float = 1.0
    """The most by which the colour steps magnify a difference."""
    steepest: Cause = Cause()  # noqa: RUF009
    """In place of a flag, the greatest `slope` that was reached at a curve or a clamp."""

    @staticmethod
    def starting(form: Form) -> "Group":
        """Return the group of a pass that has no steps yet."""
        dims = len(form.canvas)
        return Group(form, (0,) * dims, form, IDENTITY[dims])

    def add(self, step: Step) -> None:
        self.steps = 1
        if type(step) is Map:
            self._add_map(step)
            return
        self.only_crops = 0
        if type(step) is Pixel:
            self._add_pixel(step)
            return
        self.leading = 0
        if isinstance(step, Filter):
            self.rough = Cause(1, Note(step.by))
            self.computes = 1
            self.filtered = 1
        elif type(step) is Erase and step.fill is not None:
            self.rough = Cause(1, Note(step.by))

    def _add_map(self, step: Map) -> None:
        self.matrix = multiply(self.matrix, step.matrix)
        self.form = self.form._replace(canvas=step.canvas)
        if step.kernel or step.border:
            self.leading = self.only_crops = 0
            if step.kernel:
                self.kernel = step.kernel
                self.computes = 1
            return
        # A map of whole pixels is a plain crop if its diagonal is all ones.
        diagonal = step.matrix[:: len(step.canvas) + 2]
        self.only_crops = self.only_crops * greater(0, reduce(lesser, diagonal))
        if self.leading:
            self._narrow(step)

    def _narrow(self, step: Map) -> None:
        """Shrink the source to the part that is left after this map of whole pixels."""
        before = self.source.canvas
        dims = len(step.canvas)
        start, end = apply(self.matrix, (0,) * dims), apply(self.matrix, step.canvas)
        size = tuple([math.floor(abs(b - a)) for a, b in zip(start, end)])
        corner = tuple([math.floor(lesser(a, b)) for a, b in zip(start, end)])
        # Samplers stay inside the source's canvas, so this alone keeps them inside its memory.
        for at, side, old, whole in zip(corner, size, self.corner, before):
            if not (at >= old and side >= 1 and at + side <= old + whole):
                raise ValueError(f"{step.by}: it looks outside the picture, but has no border")
        self.source = self.source._replace(canvas=size)
        self.corner = corner

    def _add_pixel(self, step: Pixel) -> None:
        formula = step.formula
        canvas, channels, encoding = self.form
        self.form = Form(canvas, step.channels or channels, step.encoding or encoding)
        self.computes = 1
        cause = Cause(1, Note(step.by))
        if formula.positional:
            self.leading = 0
        if step.layered:
            self.rough = cause
            self.filtered = 1
        elif formula.texture in ("stepped", "noise"):
            self.rough = cause
        else:
            if formula.slope:
                self.slope = self.slope * formula.slope(*step.parameters)
            if formula.texture != "linear" or formula.clamps:
                self.curved = cause
            if formula.texture != "linear" or (formula.clamps and encoding.bounded):
                note = self.steepest.note if plain(self.steepest.flag) > STEEP else cause.note
                self.steepest = Cause(greater(self.steepest.flag, self.slope if formula.slope else math.inf), note)

    def refuses(self, step: Step, later: Later, detailed: Cause, antialias: bool) -> str | None:
        """Return why the step can't join this pass, or None if it can. The answer counts only if the pass has steps.

        `detailed` says whether an earlier step `adds_detail`.
        """
        if type(step) is Resampled and step.kernel == "nearest" and not (self.kernel or self.filtered):
            return None  # selecting commutes with every formula
        if isinstance(step, Filter):
            return None if self.only_crops else f"{step.by} reads its neighbours' finished values"
        if type(step) is Map and (reason := self._refuses_map(step, later, antialias)):
            return reason
        # Fusing saves an interpolation or a rounding. Before or after some steps, that would change the picture.
        again = blends(step) and self.kernel is not None
        if again and detailed:
            return f"{step.by} softens the detail from {detailed} once more"
        rounds = self.form.encoding.integer and (blends(step) or type(step) is Pixel)
        if (again or rounds) and later.magnified.flag * self.computes:
            return f"{later.magnified} would magnify what fusing changes"
        return None

    def _refuses_map(self, step: Map, later: Later, antialias: bool) -> str | None:
        if self.filtered and not _keeps_rows(step):
            return f"{step.by} moves pixels that {self.rough} must finish first"
        if not step.kernel:
            return None
        # Selecting commutes with every formula. Blending does not.
        if step.kernel != "nearest" and self.rough:
            return f"{step.by} interpolates the result of {self.rough}, which is not smooth"
        if self.kernel and self.kernel != step.kernel:
            return f"{step.by} samples with {step.kernel}, not {self.kernel}"
        if self.kernel and later.onwards and self._is_coarse(later.onwards):
            return f"{step.by} enlarges a canvas that lost resolution on purpose"
        averages = widens(step.kernel, antialias) and self.curved
        if averages and reduce(greater, _pixel_sizes(step.matrix, step.canvas)) > 1 + 1e-9:
            return f"{step.by} averages the result of {self.curved}, which is not linear"
        if step.kernel != "nearest" and self.steepest.flag > STEEP:
            return f"{step.by} interpolates the result of {self.steepest}, which is steep or clips"
        return None

    def _is_coarse(self, onwards: Matrix) -> bool:
        """Whether, on some axis, this canvas's pixels are much larger than both the source's and the output's."""
        in_source = _pixel_sizes(self.matrix, self.form.canvas)
        if reduce(greater, in_source) <= COARSE:
            return False
        in_output = _pixel_sizes(invert(onwards), self.form.canvas)
        return reduce(greater, map(lesser, in_source, in_output)) > COARSE


def _pixel_sizes(matrix: Matrix, canvas: Canvas) -> list[float]:
    """Return how long the sides of a pixel of `canvas` are after the matrix."""
    return [length(column) for column in zip(*jacobian(matrix, canvas))]


def _keeps_rows(step: Map) -> bool:
    """Whether each output row is a run of one input row, forwards or backwards."""
    return not step.kernel and step.border in (None, "constant") and scales_and_shifts(step.matrix) is not None
