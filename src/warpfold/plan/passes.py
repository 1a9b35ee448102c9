"""What a back end runs. A pass pulls each output pixel from one source, in three moves.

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
"""Where an output pixel lies on some canvas: a matrix applied to its centre (0) or to the result of bend n (from 1)."""


class Options(NamedTuple):
    fuse: bool = True
    antialias: bool = False
    mask: bool = False
    """Whether the array is a mask, which takes the steps' geometry and none of their colour."""
    detailed: bool = False
    """Whether a step before these `adds_detail`."""
    magnified: bool = False
    """Whether a step after these `magnifies`."""


class Bend(NamedTuple):
    """A canvas whose border repeats its content. No matrix crosses it, so positions are folded and kept.

    Or a Map's `warp`, whose results are kept. Its number is one more than that of the bend that its place starts from.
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
    """Its `values`, unless they vary. As numbers of a trace, ids of 64 bits would lose their last places."""
    encoding: Encoding
    edges: Sequence[float] | None
    """How wide the box's edge is on each axis, in its own pixels. None where pixels are selected, not blended."""
    is_fence: bool = False
    """Whether it is a border whose edges are soft, and straight on the output's canvas."""
    varying: tuple[float, ...] = ()

    @property
    def values(self) -> tuple[float, ...]:
        """One for each channel, as `encoding` stores them."""
        return self.constant or self.varying


class Colour(NamedTuple):
    step: Pixel
    channels: Fixed[int]
    """How many channels it receives."""
    clamp: bool
    place: Place | None = None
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
        strides = (own.view.strides for own in self.step.parameters if type(own) is Layer)
        return bool(self.place) or any(
            not layer.keeps_rows_whole or own[-3] != own[-2] * layer.result.canvas[0]
            for layer, own in zip(self.layers, strides)
        )


class Measurement(NamedTuple):
    step: Measure
    slot: int
    """Where its result goes: a Statistic's slot, or for counts their offset among the tallies."""
    form: Form
    finite: bool
    """Whether the values can't be NaN or infinite."""


class Tabulation(NamedTuple):
    step: Tabulate
    address: int
    """Where the table goes. It has room for whole vectors of rows."""
    rows: int
    slots: tuple[int, ...]
    """For each Statistic among the parameters, and then for the step's `last`."""
    tallies: tuple[tuple[int, int], ...]
    """For each Histogram or Bins among the parameters, its offset among the tallies and its number of cells."""


Operation = Bend | Paint | Colour | Measurement


@dataclass
class Counts:
    """How many of a pass's operations are of each kind. A back end chooses its way by these, before it sees any."""

    bends: int = 0
    slanted_bends: int = 0
    """Warps, and bends whose matrix mixes the axes."""
    paints: int = 0
    fences: int = 0
    slanted_paints: int = 0
    colours: int = 0
    measurements: int = 0
    mixing: int = 0
    """Colours and measurements that need all channels at once."""
    placed: int = 0
    """Paints, and colours that read a position or a layer."""
    bent: int = 0
    """Those whose place starts from a bend."""
    reading_rows: int = 0
    """Colours that `reads_rows`, and measurements that read their pixels' places."""
    tiled: int = 0
    """Those measurements alone."""
    first_is_ramp: int = 0
    final_lines: int = 0

    @property
    def operations(self) -> int:
        return self.bends + self.paints + self.colours + self.measurements


class Story(NamedTuple):
    """What `explain()` says of a pass."""

    names: tuple[str, ...] = ()
    reason: str = ""
    before: Boundary | None = None
    """What made its source, unless a pass did."""
    derives: bool = False
    """Whether its two pixels only stand in for the image, to carry statistics through linear formulas."""


class Handover(NamedTuple):
    """Where a pass that is not the last stores its result."""

    turn: int
    """Passes take turns between two buffers. The last of them has turn 0."""
    resampled: int
    """1 if the next pass has a kernel."""
    selected: int
    """1 if the next pass `selects`."""


class Pass(NamedTuple):
    source: Form
    """The part of the source that may be read: what was cropped first is outside its canvas."""
    corner: Canvas
    """Where that part starts."""
    result: Form
    place: Place
    border: str
    """The source's. Under "constant", whatever is sampled outside it will be painted over."""
    kernel: str | None
    """None where every map moves whole pixels."""
    widths: Sequence[float]
    """The kernel's footprint on each axis of the source, in pixels."""
    filter: Filter | None
    counts: Counts
    final_line: tuple[tuple[float, ...], tuple[float, ...]]
    """The factors and offsets of a last operation that storing can apply for nothing, as it can Normalize."""
    stores: bool = True
    """False for a pass that only measures. The next pass then reads the same source."""
    handover: Handover | None = None
    story: Note[Story] = Note(Story())
    kept_at: tuple[int, ...] = ()
    """The address and the strides, as a View has them, if its result is kept for later layers."""
    operations: Sequence[Operation] = ()
    """Those of a layer's pass, or of one from `plan`, in the order in which a back end would get them."""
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
        # Sums make one guard of many, whichever axis is mirrored. Each scale is 1 or -1.
        (scales, shifts), source, result = aligned, self.source.canvas, self.result.canvas
        moved = 2 - scales[0] - scales[1] + abs(shifts[0]) + abs(shifts[1])
        return not moved + abs(source[0] - result[0]) + abs(source[1] - result[1])


@dataclass(frozen=True)
class End:
    """Follows a pass's operations."""


class Needs(NamedTuple):
    """What a job's passes need between them."""

    buffers: tuple[int, int]
    """The bytes of the buffer of each turn."""
    slots: int
    """How many results of measurements there are."""
    slot_channels: int
    """The most channels of one."""
    result: Form
    stores: bool
    kept: int
    """The bytes at the start of the scratch memory that hold kept pictures and computed tables."""
    tallies: int
    """The bytes of all Histograms and Bins."""


class Origins(NamedTuple):
    """Where a job's scratch memory starts, and its source's address and strides, as a View has them."""

    scratch: int
    address: int
    strides: tuple[int, ...]


def made_up_origins(begin: "Begin") -> Origins:
    """For a plan that is only shown, or run by a back end that needs no addresses."""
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
    """Reads them from the `memory`."""


class Finish(NamedTuple):
    """The last item of a list of steps, and later of a list of passes. It has what the first phase needs."""

    options: Options
    encoding: Encoding
    dims: Fixed[int]
