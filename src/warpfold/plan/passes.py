"""What a back end runs. A pass pulls each output pixel from one source, in three moves.

1. Positions go backwards: from the output through the bends to the source.
2. The source is sampled, once.
3. Paints and colours apply forwards, in written order; then the measures are taken and the pixel is stored.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ..steps import Boundary, Canvas, Encoding, Filter, Form, Matrix, Measure, Pixel, Step
from ..steps.sampling import SELECTING

Place = tuple[int, Matrix]
"""Where an output pixel lies on some canvas: a matrix applied to its centre (0) or to the result of bend n (from 1)."""


@dataclass(slots=True)
class Bend:
    """A canvas whose border repeats its content. No matrix crosses it, so positions are folded and kept.

    Or a Map's `warp`, whose results are kept.
    """

    place: Place
    canvas: Canvas
    border: str
    warp: Pixel | None = None


@dataclass(slots=True)
class Paint:
    """Paint all that lies outside a box at the origin (a constant border), or inside it (a hole)."""

    place: Place
    size: Canvas
    hole: bool
    values: tuple[float, ...]
    """One for each channel, as `encoding` stores them."""
    encoding: Encoding
    edges: Sequence[float] | None
    """How wide the box's edge is on each axis, in its own pixels. None where pixels are selected, not blended."""


@dataclass(slots=True)
class Colour:
    step: Pixel
    channels: int
    """How many channels it receives."""
    clamp: bool
    place: Place | None
    layers: Sequence["Pass"] = ()
    """For each Layer among the parameters, the pass that brings it to the output's canvas."""


@dataclass(slots=True)
class Pass:
    steps: Sequence[Step]
    source: Form
    """The part of the source that may be read: what was cropped first is outside its canvas."""
    corner: Canvas | None
    """Where that part starts, unless at the origin."""
    result: Form
    bends: list[Bend]
    place: Place
    border: str
    """The source's. Under "constant", whatever is sampled outside it will be painted over."""
    kernel: str | None
    """None where every map moves whole pixels."""
    widths: Sequence[float]
    """The kernel's footprint on each axis of the source, in pixels."""
    filter: Filter | None
    operations: list[Paint | Colour]
    measures: Sequence[Measure] = ()
    stores: bool = True
    """False for a pass that only measures. The next pass then reads the same source."""
    derives: bool = False
    """Whether its two pixels only stand in for the image, to carry statistics through linear formulas."""
    reason: str = ""
    before: Boundary | None = None
    """What made its source, unless a pass did."""

    @property
    def widened(self) -> bool:
        return any(width != 1 for width in self.widths)

    @property
    def selects(self) -> bool:
        """Whether values are only moved, so that any type survives bit for bit."""
        if self.filter or self.measures or self.kernel not in SELECTING:
            return False
        return all(type(operation) is Paint for operation in self.operations)
