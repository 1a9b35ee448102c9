"""What a back end runs. A *pass* pulls each output pixel from one source, in three stages.

1. Positions go backwards: from the output through the bends to the source.
2. The source is sampled, once.
3. Paints and colours apply forwards, in written order; then the measures are taken and the pixel is stored.

A back end gets a Pass, then its operations one by one, and then an End. Bends come among the others, the last first.
Between passes it may get a Tabulation, or a Recall of the picture that the next pass reads.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ..jit import Note, Phase
from ..steps import Boundary, Canvas, Encoding, Filter, Fixed, Form, Layer, Matrix, Measure, Pixel, Recall, Tabulate
from ..steps.matrix import scales_and_shifts
from ..steps.sampling import SELECTING

Place = tuple[int, Matrix]
"""Where an output pixel lies on some canvas: a number, and a matrix.

The matrix applies to the pixel's centre if the number is 0, and to the result of bend n if the number is n.
"""


class Options(NamedTuple):
    """What planning needs to know beside the steps and the image's form."""

    fuse: bool = True
    antialias: bool = False
    mask: bool = False
    """Whether the array is a mask, which takes the steps' geometry and none of their colour."""
    detailed: bool = False
    """Whether a step before these `adds_detail`."""
    magnified: bool = False
    """Whether a step after these `magnifies`."""


class Bend(NamedTuple):
    """A change of positions that no matrix can express, so that their results are computed and kept for later places.

    It is either a `border` that repeats the content of a `canvas`, or a Map's `warp`. Bends are numbered from 1, from
    the output backwards, so a bend's number is one more than that in its `place`.
    """

    place: Place
    canvas: Canvas
    border: str
    warp: Pixel | None = None


class Paint(NamedTuple):
    """Paint all that lies outside a box at the origin (a constant border), or inside it (a hole)."""

    place: Place
    size: Canvas
    hole: bool
    constant: Fixed[tuple[float, ...]]
    """The `values`, unless they vary. They are fixed, since a trace's numbers would round ids of 64 bits."""
    encoding: Encoding
    edges: Sequence[float] | None
    """How wide the box's edge is on each axis, in its own pixels. None where pixels are selected, not blended."""
    has_coverage: bool = False
    """Whether it is a blended border whose edges are straight on the output's canvas.

    A back end can then work out its *coverage*, the part of each row that lies inside, before the pass.
    """
    varying: tuple[float, ...] = ()
    """The `values`, if they differ between draws."""

    @property
    def values(self) -> tuple[float, ...]:
        """The value for each channel, as `encoding` stores it."""
        return self.constant or self.varying


class Colour(NamedTuple):
    """Apply a Pixel step's formula, and with `clamp` clamp its result to 0..1."""

    step: Pixel
    channels: Fixed[int]
    """How many channels it receives."""
    clamp: bool
    place: Place | None = None
    """Where the pixel lies on the step's canvas, if the formula is positional."""
    slots: tuple[int, ...] = ()
    """For each Statistic among the parameters, the slot of the Measurement that took it."""
    layers: Sequence["Pass"] = ()
    """For each Layer among the parameters, the pass that brings it to the output's canvas."""
    is_final_line: bool = False
    """Whether it is the pass's `final_line`."""

    @property
    def is_ramp(self) -> bool:
        """Whether it is a clamped straight line for each channel."""
        formula = self.step.formula
        is_line = formula.texture == "linear" and not formula.mixes and "table" not in self.step.kinds
        return is_line and self.clamp and not self.place and not self.layers

    @property
    def reads_rows(self) -> bool:
        """Whether it would change if each slice of the pass were taken as one long row."""
        all_strides = (parameter.view.strides for parameter in self.step.parameters if type(parameter) is Layer)
        return bool(self.place) or any(
            not layer.keeps_rows_whole or strides[-3] != strides[-2] * layer.result.canvas[0]
            for layer, strides in zip(self.layers, all_strides)
        )


class Measurement(NamedTuple):
    """A Measure of the pixels that a pass produces, which have this `form`."""

    step: Measure
    slot: int
    """Where its result goes: a Statistic's slot, or for a Histogram or Bins an offset in the accumulators."""
    form: Form
    finite: bool
    """Whether the values can't be NaN or infinite."""


class Tabulation(NamedTuple):
    """A Tabulate step, with the locations of what it reads and writes."""

    step: Tabulate
    address: int
    """Where the table goes. It has room for whole vectors of rows."""
    rows: int
    slots: tuple[int, ...]
    """The slot of each Statistic among the parameters, and then that of the step's `last`."""
    accumulators: tuple[tuple[int, int], ...]
    """For each Histogram or Bins among the parameters, its offset in the accumulators and its number of cells."""


Operation = Bend | Paint | Colour | Measurement


@dataclass
class Counts:
    """How many of a pass's operations are of each kind. A back end chooses its method by these, before it sees any."""

    bends: int = 0
    slanted_bends: int = 0
    """Warps, and bends whose matrix mixes the axes."""
    paints: int = 0
    coverages: int = 0
    """Borders whose coverage can be worked out before the pass."""
    slanted_paints: int = 0
    """Paints with hard edges whose matrix mixes the axes."""
    colours: int = 0
    measurements: int = 0
    mixing: int = 0
    """Colours and measurements that need all channels at once."""
    placed: int = 0
    """Paints, and colours that read a position or a layer."""
    bent: int = 0
    """Not 0 if the place of any paint or colour starts from a bend."""
    reading_rows: int = 0
    """Colours for which `reads_rows` holds, and the `tiled` measurements."""
    tiled: int = 0
    """Measurements that read their pixels' positions: histograms with tiles, and bins with `around`."""
    first_is_ramp: int = 0
    """1 if the first of the paints and colours is a colour for which `is_ramp` holds."""
    final_lines: int = 0
    """1 if a colour is the pass's `final_line`."""

    @property
    def operations(self) -> int:
        return self.bends + self.paints + self.colours + self.measurements


class Explanation(NamedTuple):
    """What `explain()` says of a pass."""

    names: tuple[str, ...] = ()
    """The transforms whose steps it runs."""
    reason: str = ""
    """Why it ends."""
    before: Boundary | None = None
    """The boundary that made its source, if one did."""
    derives: bool = False
    """Whether the pass runs on two pixels that stand in for the image. See `plan.statistics`."""


class Handover(NamedTuple):
    """Where a pass that is not the last stores its result."""

    turn: int
    """Which of two buffers it goes to. Passes use them in turn, and the last that does so uses buffer 0."""
    resampled: int
    """1 if the next pass has a kernel."""
    selected: int
    """1 if the next pass `selects`."""


class Pass(NamedTuple):
    """The source, the sampling and the result of one pass. Its operations follow it as separate items."""

    source: Form
    """The part of the source that may be read. What the first steps crop away lies outside this canvas."""
    corner: Canvas
    """Where that part starts."""
    result: Form
    place: Place
    """Where each output pixel lies in that part."""
    border: str
    """The source's border. Under "constant", whatever is sampled outside the source will be painted over."""
    kernel: str | None
    """The interpolation kernel, or None if every map moves whole pixels."""
    widths: Sequence[float]
    """The kernel's footprint on each axis of the source, in pixels."""
    filter: Filter | None
    counts: Counts
    final_line: tuple[tuple[float, ...], tuple[float, ...]]
    """The factors and offsets of a last `line` formula, such as Normalize's, which storing can apply at no cost."""
    stores: bool = True
    """False for a pass that only measures. The next pass then reads the same source."""
    handover: Handover | None = None
    explanation: Note[Explanation] = Note(Explanation())
    kept_at: tuple[int, ...] = ()
    """The address and the strides, as a View has them, if its result is kept for later layers."""
    operations: Sequence[Operation] = ()
    """The operations, in the order in which a back end gets them. Only layers' passes and those of `plan` have them."""
    preceding: Sequence[Recall | Tabulation] = ()
    """For a pass from `plan`: what a back end would get between the last pass and this one."""

    @property
    def widened(self) -> bool:
        return any(width != 1 for width in self.widths)

    @property
    def selects(self) -> bool:
        """Whether values are only moved, so that any type survives bit for bit."""
        return not self.filter and self.kernel in SELECTING and not self.counts.colours + self.counts.measurements

    @property
    def keeps_rows_whole(self) -> bool:
        """Whether each slice may be taken as one long row, if the rows follow without gaps in memory."""
        counts = self.counts
        if (
            self.kernel
            or self.filter
            or self.border != "constant"
            or counts.bends + counts.paints + counts.reading_rows
        ):
            return False
        if not (aligned := scales_and_shifts(self.place[1])):
            return False
        # Each scale is 1 or -1, so no term is negative. Testing their sum takes one guard in place of many.
        scales, shifts = aligned
        source, result = self.source.canvas, self.result.canvas
        moved = 2 - scales[0] - scales[1] + abs(shifts[0]) + abs(shifts[1])
        return not moved + abs(source[0] - result[0]) + abs(source[1] - result[1])


@dataclass(frozen=True)
class End:
    """The item after a pass's operations."""


class Needs(NamedTuple):
    """The memory that a job's passes need, and what they produce."""

    buffers: tuple[int, int]
    """The bytes of each of the two buffers between passes. See `Handover`."""
    slots: int
    """How many results of measurements there are."""
    slot_channels: int
    """The most channels that any of those results has."""
    result: Form
    stores: bool
    """Whether the last pass stores a result."""
    kept: int
    """The bytes at the start of the scratch memory that hold kept pictures and computed tables."""
    accumulators: int
    """The bytes of the accumulators, which hold all Histograms and Bins."""


class Origins(NamedTuple):
    """Where a job's scratch memory starts, and its source's address and strides, as a View has them."""

    scratch: int
    address: int
    strides: tuple[int, ...]


def made_up_origins(begin: "Begin") -> Origins:
    """Return invented addresses, for a plan that is only shown, or is run by a back end that needs no real ones."""
    return Origins(1 << 50, 1 << 49, (1,) * (len(begin.form.canvas) + 1))


class Begin(NamedTuple):
    """The first item of a list of steps. The last is its `Finish`."""

    form: Form
    options: Options
    schedule: Callable[["Begin", Needs], Phase] | None = None
    """Makes the back end's phase, which takes the passes."""
    memory: tuple[Any, ...] = ()
    """Where the pictures lie, in the back end's own terms."""
    origins: Callable[["Begin"], Origins] = made_up_origins
    """Finds the job's Origins in its `memory`."""


class Finish(NamedTuple):
    """The last item of a list of steps, and later of a list of passes. It has what the first phase needs."""

    options: Options
    encoding: Encoding
    dims: Fixed[int]
