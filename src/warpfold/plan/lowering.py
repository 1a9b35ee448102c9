"""The third phase. It goes backwards through each pass, and composes its maps. Each border keeps its place."""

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
    Finish,
    Handover,
    Measurement,
    Needs,
    Operation,
    Paint,
    Pass,
    Place,
    Story,
    Tabulation,
)
from .rules import Group

_Counted = TypeVar("_Counted", Paint, Colour)

MOST_REPEATS = 1000

# Nearest sampling often lands exactly between two pixels. A nudge, made on each map's own canvas, breaks the tie
# the same way whatever flips are composed with it, and whatever the rounding.
_NUDGE = {dims: translation((1e-7,) * dims) for dims in (2, 3)}
_NUDGE_IN_PLANE = translation((1e-7, 1e-7, 0.0))
_ALTERNATING_NUDGE = 2.0**-9
"""Warps compute in float32, where this still counts 8,192 pixels from the origin."""


class Summary(NamedTuple):
    """Comes before all passes."""

    begin: Begin
    slots: int


class Opening(NamedTuple):
    """Comes before a pass's steps."""

    source: Form
    corner: Canvas
    stores: bool
    story: Note[Story]
    kept_at: tuple[int, ...]

    @staticmethod
    def of(group: Group, stores: bool, story: Story, kept_at: tuple[int, ...] = ()) -> "Opening":
        return Opening(group.source, group.corner, stores, Note(story), kept_at)


class Placed(NamedTuple):
    """A step in its pass."""

    step: Step
    form: Form
    """What it receives."""
    leading: int
    """1 if the steps before it only narrow the source, so that a border of its own is the source's."""
    finite: bool
    """Whether the pass's source can't hold NaN."""
    slots: tuple[int, ...]

    @staticmethod
    def into(group: Group, step: Step, slots: tuple[int, ...]) -> "Placed":
        placed = Placed(step, group.form, group.leading, group.source.encoding.integer, slots)
        group.add(step)
        return placed


class Closing(NamedTuple):
    """Comes after a pass's steps and measurements."""

    result: Form
    kernel: str | None


@dataclass
class _Pulling:
    """One pass, from its output back to the step in hand."""

    result: Form
    kernel: str | None
    matrix: Matrix
    """From the last bend's positions, or the output's, to the canvas here."""
    whole_way: Matrix | None
    """From the output, as if the bends left positions alone. Only a kernel that widens needs it."""
    border: str
    final_line: tuple[tuple[float, ...], tuple[float, ...]]
    counts: Counts = field(default_factory=Counts)
    filter: Filter | None = None
    moved: int = 0
    bordered: int = 0
    resampled: int = 0
    """Each of these three is 1 if a later map of the pass has that effect."""
    first_resampler: Note[str] = Note("")  # noqa: RUF009

    @staticmethod
    def of(result: Form, kernel: str | None, antialias: bool) -> "_Pulling":
        identity, wide = IDENTITY[len(result.canvas)], widens(kernel, antialias)
        border, unscaled = "replicate" if kernel else "constant", ((1.0,) * result.channels, (0.0,) * result.channels)
        return _Pulling(result, kernel, identity, identity if wide else None, border, unscaled)

    @property
    def place(self) -> Place:
        return self.counts.bends, self.matrix

    def take(self, item: Placed | Measurement) -> list[Operation]:
        """The item's operations, the last first."""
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
        counts, statistic = self.counts, item.step.statistic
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
            step, clamp = keeping_nan(step, clamp), False
        return self._counted(Colour(step, channels, clamp, place, item.slots, layers, is_final))

    def _counted(self, operation: _Counted) -> _Counted:
        counts = self.counts
        if isinstance(operation, Paint):
            counts.paints += 1
            counts.fences += operation.is_fence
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
        bend = Bend(self.place, canvas, border, warp)
        self.counts.bends += 1
        self.counts.slanted_bends += bool(warp) or not scales_and_shifts(self.matrix)
        self.matrix = IDENTITY[len(canvas)]
        return bend

    def _map(self, step: Map, item: Placed) -> list[Operation]:
        (canvas, channels, encoding), blends = item.form, self.kernel not in SELECTING
        operations: list[Operation] = []
        if step.warp:
            operations.append(self._bend(canvas, "", step.warp))
        # After a later resampling, positions here are no pixels' centres, and make no ties.
        if step.tie_periods and not blends and not self.resampled:
            operations.append(self._bend(canvas, "", _alternating(step.tie_periods)))
        own = multiply(_nudge(step), step.matrix) if step.kernel and not blends else step.matrix
        if step.legacy_nearest and step.kernel == "nearest":
            own = multiply(own, translation((-0.5,) * len(canvas)))
        self.matrix = multiply(own, self.matrix)
        self.whole_way = self.whole_way and multiply(own, self.whole_way)
        if step.border == "constant":
            edges = self._widths(canvas) if blends and not step.sharp else None
            is_fence = bool(edges) and not self.counts.bends and not is_projective(self.matrix)
            values = stored_fill(step, step.fill, channels, encoding)
            operations.append(self._counted(Paint(self.place, canvas, False, values, encoding, edges, is_fence)))
        if step.border and item.leading:
            self.border = step.border
        elif step.border and step.border != "constant":
            operations.append(self._bend(canvas, step.border))
        self.moved = 1
        if step.border:
            self.bordered = 1
        if step.kernel:
            self.resampled, self.first_resampler = 1, Note(step.by)
        return operations

    def _widths(self, canvas: Canvas) -> tuple[float, ...]:
        """How many pixels of the canvas here the kernel takes as one, on each axis."""
        if not self.whole_way:
            return (1.0,) * len(canvas)
        least, slopes = 1e-3 if self.kernel == "area" else 1.0, jacobian(self.whole_way, self.result.canvas)
        return tuple([clamped(length(row), least, size) for row, size in zip(slopes, canvas)])

    def _layers(self, step: Pixel, canvas: Canvas) -> list[Pass]:
        """Each takes the pass's later maps too, in one. The rules let only those follow that keep rows whole."""
        onwards = (
            [Map(self.matrix, self.result.canvas, border="constant" if self.bordered else None)] if self.moved else []
        )
        passes = []
        for layer in step.parameters:
            if type(layer) is Layer:
                group = Group.starting(layer.form)
                placed = [Placed.into(group, own, ()) for own in named(layer.steps, step.by)]
                if group.form.canvas != canvas:
                    raise ValueError(
                        f"{step.by}: a layer of {group.form.canvas[::-1]} doesn't fit the image of {canvas[::-1]}"
                    )
                placed += [Placed.into(group, own, ()) for own in named(onwards, step.by)]
                pulling = _Pulling.of(group.form, group.kernel, False)
                operations = [operation for own in reversed(placed) for operation in pulling.take(own)]
                one, first = pulling.opened(Opening.of(group, True, Story()))
                passes.append(one._replace(operations=(*first, *reversed(operations))))
        return passes

    def opened(self, opening: Opening) -> tuple[Pass, list[Operation]]:
        """The pass, and the operations that come before those of its steps."""
        source, counts, kernel = opening.source, self.counts, self.kernel
        first: list[Operation] = []
        if (
            source.encoding.integer
            and kernel in KERNELS
            and KERNELS[kernel].overshoots
            and counts.paints + counts.colours
        ):
            # Step by step, storing as integers would have cut the overshoot off.
            first.append(
                self._counted(Colour(Pixel(line, 1.0, 0.0), source.channels, source.encoding.dtype.kind == "u"))
            )
        widths = self._widths(source.canvas)
        if self.whole_way and (self.border != "constant" or counts.bends) and not scales_and_shifts(self.whole_way):
            self._check_repeats(math.prod(widths) * math.prod(self.result.canvas) / math.prod(source.canvas))
        place = counts.bends, multiply(translation([-start for start in opening.corner]), self.matrix)
        sampling = place, self.border, kernel, widths, self.filter
        storing = opening.stores, None, opening.story, opening.kept_at
        return Pass(source, opening.corner, self.result, *sampling, counts, self.final_line, *storing), first

    def _check_repeats(self, repeats: float) -> None:
        if repeats > MOST_REPEATS:
            by = self.first_resampler.value
            raise ValueError(
                f"{by}: its border repeats the picture over {MOST_REPEATS:,} times, too often to antialias"
            )


@dataclass
class Lowering:
    antialias: bool
    result: Form
    kept: int
    tallies: int
    stores: int = 1
    pulling: _Pulling | None = None
    reader: Handover | None = None
    """For the next pass back that stores, unless that is the last of all."""
    buffers: tuple[int, int] = (0, 0)
    slot_channels: int = 0

    def take(self, item: Any, lists: Lists) -> Phase:
        if type(item) in (Finish, Recall, Tabulation):
            lists.push(OUTPUT, item)
        elif type(item) is Closing:
            self.pulling = _Pulling.of(*item, self.antialias)
            lists.push(OUTPUT, End())
        elif type(item) is Opening:
            self._open(item, lists)
        elif type(item) is Summary:
            needs = Needs(
                self.buffers, item.slots, self.slot_channels, self.result, bool(self.stores), self.kept, self.tallies
            )
            return item.begin.schedule(item.begin, needs) if item.begin.schedule else self
        elif self.pulling and isinstance(item, Measurement | Placed):
            if type(item) is Measurement:
                self.slot_channels = greater(self.slot_channels, item.form.channels)
            for operation in self.pulling.take(item):
                lists.push(OUTPUT, operation)
        return self

    def _open(self, opening: Opening, lists: Lists) -> None:
        assert self.pulling
        one, first = self.pulling.opened(opening)
        turn = self.reader.turn if self.reader else 0
        if not self.reader:
            self.stores = int(one.stores)
        elif one.stores and not one.kept_at:
            one, (canvas, channels, encoding) = one._replace(handover=self.reader), one.result
            size = math.prod(canvas) * (channels * encoding.dtype.itemsize)
            self.buffers = greater(self.buffers[0], size * (1 - turn)), greater(self.buffers[1], size * turn)
            turn = 1 - turn
        selects = not one.filter and one.kernel in SELECTING
        computes = lesser(1, one.counts.colours + one.counts.measurements)
        self.reader, self.pulling = Handover(turn, int(bool(one.kernel)), 1 - computes if selects else 0), None
        for item in (*first, one):
            lists.push(OUTPUT, item)


def _nudge(step: Map) -> Matrix:
    """A map that takes whole slices has no tie between them, and a nudge would let the next slice vote."""
    dims = len(step.canvas)
    whole = dims == 3 and not step.warp and not step.legacy_nearest and takes_whole_slices(step.matrix)
    return _NUDGE_IN_PLANE if whole else _NUDGE[dims]


def _alternating(periods: Sequence[int]) -> Pixel:
    frequencies = tuple([0.5 / period if period else 0.0 for period in periods])
    return Pixel(alternate, frequencies, tuple([_ALTERNATING_NUDGE * bool(period) for period in periods]))
