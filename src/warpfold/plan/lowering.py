"""The third phase. It goes backwards through each pass, composes its maps, and turns its other steps into operations.

Each map's border becomes an operation too, at the position where the map was written.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from ..jit import OUTPUT, Lists, Note, Phase
from ..steps import Bins, Canvas, Erase, Filter, Form, Histogram, Layer, Map, Matrix, Pixel, Recall, Step, line, named
from ..steps.matrix import (
    IDENTITY,
    is_projective,
    jacobian,
    length,
    multiply,
    scales_and_shifts,
    takes_whole_slices,
    translation,
)
from ..steps.sampling import KERNELS, SELECTING, alternate, widens
from ..steps.scalars import clamped, greater, lesser
from .fills import stored_fill
from .nan import keeping_nan
from .passes import (
    Begin,
    Bend,
    Colour,
    Counts,
    End,
    Explanation,
    Finish,
    Handover,
    Measurement,
    Needs,
    Operation,
    Paint,
    Pass,
    Place,
    Tabulation,
)
from .rules import Group

_Counted = TypeVar("_Counted", Paint, Colour)

MOST_REPEATS = 1000
"""How often a border may repeat the picture under an antialiasing kernel, which reads every copy."""

# Nearest sampling often lands exactly between two pixels. A nudge, made on each map's own canvas, breaks the tie
# the same way whatever flips are composed with it, and whatever the rounding.
_NUDGE = {dims: translation((1e-7,) * dims) for dims in (2, 3)}
_NUDGE_IN_PLANE = translation((1e-7, 1e-7, 0.0))
_ALTERNATING_NUDGE = 2.0**-9
"""The nudge for `Map.tie_periods`. Warps compute in float32, where it still counts 8,192 pixels from the origin."""


class Summary(NamedTuple):
    """The item before all passes. It has the job's Begin, and how many slots its statistics take."""

    begin: Begin
    slots: int


class Opening(NamedTuple):
    """The item before a pass's steps. Its fields are those of the Pass."""

    source: Form
    corner: Canvas
    stores: bool
    explanation: Note[Explanation]
    kept_at: tuple[int, ...]

    @staticmethod
    def of(group: Group, stores: bool, explanation: Explanation, kept_at: tuple[int, ...] = ()) -> "Opening":
        return Opening(group.source, group.corner, stores, Note(explanation), kept_at)


class Placed(NamedTuple):
    """A step in its pass."""

    step: Step
    form: Form
    """The form of the image that the step receives."""
    leading: int
    """1 if the steps before it only narrow the source, so that its border can serve as the source's border."""
    finite: bool
    """Whether the pass's source can't hold NaN."""
    slots: tuple[int, ...]
    """The slots of the statistics that the step reads."""

    @staticmethod
    def into(group: Group, step: Step, slots: tuple[int, ...]) -> "Placed":
        """Add the step to the group, and return it with what it receives there."""
        placed = Placed(step, group.form, group.leading, group.source.encoding.integer, slots)
        group.add(step)
        return placed


class Closing(NamedTuple):
    """The item after a pass's steps and measurements."""

    result: Form
    kernel: str | None


@dataclass
class _PassLowering:
    """One pass while it is being lowered, from its output back to the step in hand."""

    result: Form
    kernel: str | None
    matrix: Matrix
    """The maps composed: from the positions of the last bend made, or else the output's, to the canvas here."""
    whole_way: Matrix | None
    """The same from the output, as if the bends left positions alone. It is None unless the kernel widens."""
    border: str
    final_line: tuple[tuple[float, ...], tuple[float, ...]]
    counts: Counts = field(default_factory=Counts)
    filter: Filter | None = None
    moved: int = 0
    """1 if the pass has a later map."""
    bordered: int = 0
    """1 if a later map of the pass has a border."""
    resampled: int = 0
    """1 if a later map of the pass has a kernel."""
    first_resampler: Note[str] = Note("")  # noqa: RUF009

    @staticmethod
    def of(result: Form, kernel: str | None, antialias: bool) -> "_PassLowering":
        identity = IDENTITY[len(result.canvas)]
        whole_way = identity if widens(kernel, antialias) else None
        border = "replicate" if kernel else "constant"
        unscaled = (1.0,) * result.channels, (0.0,) * result.channels
        return _PassLowering(result, kernel, identity, whole_way, border, unscaled)

    @property
    def place(self) -> Place:
        return self.counts.bends, self.matrix

    def take(self, item: Placed | Measurement) -> list[Operation]:
        """Return the item's operations, the last first."""
        if type(item) is Measurement:
            return [self._measurement(item)]
        assert type(item) is Placed
        step = item.step
        if type(step) is Pixel:
            return [self._colour(step, item)]
        if type(step) is Map:
            return self._map(step, item)
        if type(step) is Erase and step.fill is not None:
            if len(step.size) != len(item.form.canvas):
                raise ValueError(
                    f"{step.by}: a picture of {len(item.form.canvas)} axes can't have a hole of {step.size[::-1]}"
                )
            inside = multiply(translation([-start for start in step.corner]), self.matrix)
            hole = Paint((self.counts.bends, inside), step.size, True, (), item.form.encoding, None)
            if step.varies and isinstance(step.fill, tuple):
                return [self._counted(hole._replace(varying=step.fill))]
            return [self._counted(hole._replace(constant=stored_fill(step, step.fill, *item.form[1:])))]
        if isinstance(step, Filter):
            self.filter = step
        return []

    def _measurement(self, item: Measurement) -> Measurement:
        counts = self.counts
        statistic = item.step.statistic
        tiled = (type(statistic) is Histogram and statistic.tiles != (1, 1)) or bool(item.step.around)
        counts.measurements += 1
        counts.mixing += isinstance(statistic, Bins) or statistic.of is not None
        counts.tiled += tiled
        counts.reading_rows += tiled
        return item

    def _colour(self, step: Pixel, item: Placed) -> Colour:
        canvas, channels, encoding = item.form
        place = self.place if step.formula.positional else None
        layers = self._layers(step, canvas) if step.layered else ()
        clamp = step.formula.clamps and encoding.bounded
        is_final = (
            step.formula is line and step.kinds == (channels,) * 2 and not self.counts.operations - self.counts.bends
        )
        if is_final:
            self.final_line = step.parameters
        if not item.finite:
            step = keeping_nan(step, clamp)
            clamp = False
        return self._counted(Colour(step, channels, clamp, place, item.slots, layers, is_final))

    def _counted(self, operation: _Counted) -> _Counted:
        """Add the operation to the pass's counts, and return it."""
        counts = self.counts
        if isinstance(operation, Paint):
            counts.paints += 1
            counts.coverages += operation.has_coverage
            counts.slanted_paints += operation.edges is None and not scales_and_shifts(operation.place[1])
            counts.placed += 1
            counts.first_is_ramp = 0
        else:
            counts.colours += 1
            counts.mixing += operation.step.formula.mixes or operation.step.channels not in (None, operation.channels)
            counts.placed += bool(operation.place or operation.layers)
            counts.reading_rows += operation.reads_rows
            counts.first_is_ramp = int(operation.is_ramp)
            counts.final_lines += operation.is_final_line
        if operation.place:
            counts.bent = counts.bent + operation.place[0]
        return operation

    def _bend(self, canvas: Canvas, border: str, warp: Pixel | None = None) -> Bend:
        """End the composed matrix in a Bend, and start a new matrix from the bend's positions."""
        bend = Bend(self.place, canvas, border, warp)
        self.counts.bends += 1
        self.counts.slanted_bends += bool(warp) or not scales_and_shifts(self.matrix)
        self.matrix = IDENTITY[len(canvas)]
        return bend

    def _map(self, step: Map, item: Placed) -> list[Operation]:
        canvas, channels, encoding = item.form
        blends = self.kernel not in SELECTING
        operations: list[Operation] = []
        if step.warp:
            operations.append(self._bend(canvas, "", step.warp))
        # After a later resampling, positions here are no pixels' centres, and make no ties.
        if step.tie_periods and not blends and not self.resampled:
            operations.append(self._bend(canvas, "", _alternating(step.tie_periods)))
        matrix = multiply(_nudge(step), step.matrix) if step.kernel and not blends else step.matrix
        if step.legacy_nearest and step.kernel == "nearest":
            matrix = multiply(matrix, translation((-0.5,) * len(canvas)))
        self.matrix = multiply(matrix, self.matrix)
        self.whole_way = self.whole_way and multiply(matrix, self.whole_way)
        if step.border == "constant":
            edges = self._widths(canvas) if blends and not step.sharp else None
            is_straight = bool(edges) and not self.counts.bends and not is_projective(self.matrix)
            values = stored_fill(step, step.fill, channels, encoding)
            operations.append(self._counted(Paint(self.place, canvas, False, values, encoding, edges, is_straight)))
        if step.border and item.leading:
            self.border = step.border
        elif step.border and step.border != "constant":
            operations.append(self._bend(canvas, step.border))
        self.moved = 1
        if step.border:
            self.bordered = 1
        if step.kernel:
            self.resampled = 1
            self.first_resampler = Note(step.by)
        return operations

    def _widths(self, canvas: Canvas) -> tuple[float, ...]:
        """Return the kernel's footprint on each axis, in pixels of the canvas here."""
        if not self.whole_way:
            return (1.0,) * len(canvas)
        least = 1e-3 if self.kernel == "area" else 1.0
        slopes = jacobian(self.whole_way, self.result.canvas)
        return tuple([clamped(length(row), least, size) for row, size in zip(slopes, canvas)])

    def _layers(self, step: Pixel, canvas: Canvas) -> list[Pass]:
        """Return a pass for each of the step's layers, which ends in this pass's later maps, composed into one.

        The rules let only maps that keep rows whole follow a step with layers.
        """
        onwards = (
            [Map(self.matrix, self.result.canvas, border="constant" if self.bordered else None)] if self.moved else []
        )
        passes = []
        for layer in step.parameters:
            if type(layer) is Layer:
                group = Group.starting(layer.form)
                placed = [Placed.into(group, inner, ()) for inner in named(layer.steps, step.by)]
                if group.form.canvas != canvas:
                    raise ValueError(
                        f"{step.by}: a layer of {group.form.canvas[::-1]} doesn't fit the image of {canvas[::-1]}"
                    )
                placed += [Placed.into(group, inner, ()) for inner in named(onwards, step.by)]
                lowering = _PassLowering.of(group.form, group.kernel, False)
                operations = [operation for item in reversed(placed) for operation in lowering.take(item)]
                pass_, first = lowering.opened(Opening.of(group, True, Explanation()))
                passes.append(pass_._replace(operations=(*first, *reversed(operations))))
        return passes

    def opened(self, opening: Opening) -> tuple[Pass, list[Operation]]:
        """Finish the lowering. Return the pass, and the operations that come before those of its steps."""
        source = opening.source
        counts = self.counts
        kernel = self.kernel
        first: list[Operation] = []
        if (
            source.encoding.integer
            and kernel in KERNELS
            and KERNELS[kernel].overshoots
            and counts.paints + counts.colours
        ):
            # Unfused, storing as integers would have clamped the kernel's overshoot before the next step.
            first.append(
                self._counted(Colour(Pixel(line, 1.0, 0.0), source.channels, source.encoding.dtype.char in "BH"))
            )
        widths = self._widths(source.canvas)
        if self.whole_way and (self.border != "constant" or counts.bends) and not scales_and_shifts(self.whole_way):
            self._check_repeats(math.prod(widths) * math.prod(self.result.canvas) / math.prod(source.canvas))
        place = counts.bends, multiply(translation([-start for start in opening.corner]), self.matrix)
        pass_ = Pass(
            source=source,
            corner=opening.corner,
            result=self.result,
            place=place,
            border=self.border,
            kernel=kernel,
            widths=widths,
            filter=self.filter,
            counts=counts,
            final_line=self.final_line,
            stores=opening.stores,
            explanation=opening.explanation,
            kept_at=opening.kept_at,
        )
        return pass_, first

    def _check_repeats(self, repeats: float) -> None:
        if repeats > MOST_REPEATS:
            by = self.first_resampler.value
            raise ValueError(
                f"{by}: its border repeats the picture over {MOST_REPEATS:,} times, too often to antialias"
            )


@dataclass
class Lowering:
    """The state of the third phase. It also adds up the job's `Needs`, and then makes way for the back end's phase."""

    antialias: bool
    result: Form
    kept: int
    accumulator_size: int
    stores: int = 1
    current: _PassLowering | None = None
    reader: Handover | None = None
    """The handover for the next earlier pass that stores. It is None until the job's last pass has been lowered."""
    buffers: tuple[int, int] = (0, 0)
    slot_channels: int = 0

    def take(self, item: Any, lists: Lists) -> Phase:
        if type(item) in (Finish, Recall, Tabulation):
            lists.push(OUTPUT, item)
        elif type(item) is Closing:
            self.current = _PassLowering.of(*item, self.antialias)
            lists.push(OUTPUT, End())
        elif type(item) is Opening:
            self._open(item, lists)
        elif type(item) is Summary:
            needs = Needs(
                self.buffers,
                item.slots,
                self.slot_channels,
                self.result,
                bool(self.stores),
                self.kept,
                self.accumulator_size,
            )
            return item.begin.schedule(item.begin, needs) if item.begin.schedule else self
        elif self.current and isinstance(item, Measurement | Placed):
            if type(item) is Measurement:
                self.slot_channels = greater(self.slot_channels, item.form.channels)
            for operation in self.current.take(item):
                lists.push(OUTPUT, operation)
        return self

    def _open(self, opening: Opening, lists: Lists) -> None:
        assert self.current
        pass_, first = self.current.opened(opening)
        turn = self.reader.turn if self.reader else 0
        if not self.reader:
            self.stores = int(pass_.stores)
        elif pass_.stores and not pass_.kept_at:
            pass_ = pass_._replace(handover=self.reader)
            canvas, channels, encoding = pass_.result
            size = math.prod(canvas) * (channels * encoding.dtype.itemsize)
            self.buffers = greater(self.buffers[0], size * (1 - turn)), greater(self.buffers[1], size * turn)
            turn = 1 - turn
        selects = not pass_.filter and pass_.kernel in SELECTING
        computes = lesser(1, pass_.counts.colours + pass_.counts.measurements)
        self.reader = Handover(turn, int(bool(pass_.kernel)), 1 - computes if selects else 0)
        self.current = None
        for item in (*first, pass_):
            lists.push(OUTPUT, item)


def _nudge(step: Map) -> Matrix:
    """Return the shift that breaks ties for a map that selects pixels.

    A map that takes whole slices has no tie between them, and a nudge in depth would let the next slice vote.
    """
    dims = len(step.canvas)
    whole = dims == 3 and not step.warp and not step.legacy_nearest and takes_whole_slices(step.matrix)
    return _NUDGE_IN_PLANE if whole else _NUDGE[dims]


def _alternating(periods: Sequence[int]) -> Pixel:
    """Return the warp that breaks ties one way and the other in turn, as `Map.tie_periods` asks."""
    frequencies = tuple([0.5 / period if period else 0.0 for period in periods])
    return Pixel(alternate, frequencies, tuple([_ALTERNATING_NUDGE * bool(period) for period in periods]))
