"""Steps that need the whole image as it stands, so that no pass crosses them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

from numpy.typing import NDArray

from .form import Canvas, Encoding, Form
from .kinds import Fill, Map, Pixel, Step, Steps
from .layers import Keep
from .packed import Packed
from .parameters import Measurable


class Boundary(Step):
    __slots__ = ()

    reason: ClassVar[str]
    structure = "boundary"
    numbers = ()


class Call(Boundary):
    """An opaque function of the stored pixels, which are channels last and read-only. It keeps their shape and type."""

    __slots__ = ("function",)
    reason = "is an opaque function"

    def __init__(self, function: Callable[[NDArray[Any]], NDArray[Any]]) -> None:
        self.function = function


class Readback(Boundary):
    """Measure the image, and go on with the steps `then(*results)`, which don't move pixels.

    On a device the host must wait for it, which a Measure and a Tabulate avoid. A Statistic's result has a value for
    each channel. With `steps`, what is measured is a copy taken through them; without `statistics`, that copy is the
    result. `channels` and `encoding` are those of the result, where they change. `reads` lists the earlier Keeps that
    the later steps read.
    """

    __slots__ = ("channels", "encoding", "reads", "statistics", "steps", "then")
    reason = "computes its parameters from the whole image"

    def __init__(
        self,
        statistics: Sequence[Measurable],
        then: Callable[..., Steps],
        steps: Steps = (),
        channels: int | None = None,
        encoding: Encoding | None = None,
        reads: Sequence[Keep] = (),
    ) -> None:
        self.statistics, self.then, self.steps, self.reads = statistics, then, steps, reads
        self.channels, self.encoding = channels, encoding


class Piece(NamedTuple):
    """A picture, taken through `steps` and put down at `corner`. It must fit the canvas.

    `sample` holds another sample's targets, by name and as a call would pass them. None means this sample as it stands.
    """

    corner: Canvas
    steps: Steps
    sample: Mapping[str, Any] | None = None
    pixels: NDArray[Any] | None = None
    """The array of `sample` that belongs to the target being moved. The pipeline puts it here."""
    drawn: bool = True
    """False where earlier steps have put its pixels over this sample's, so that the Mix only joins their objects."""


class Mix(Boundary):
    """A new canvas of pieces that don't overlap, with their masks and objects. What they leave bare is filled."""

    __slots__ = ("canvas", "fill", "fill_mask", "pieces")
    reason = "assembles a canvas from pieces"

    def __init__(self, canvas: Canvas, pieces: Sequence[Piece], fill: Fill = 0, fill_mask: Fill = 0) -> None:
        self.canvas, self.pieces, self.fill, self.fill_mask = canvas, pieces, fill, fill_mask


def form_after(steps: Steps, form: Form) -> Form:
    canvas, channels, encoding = form
    for step in steps:
        if isinstance(step, Map | Mix):
            canvas = step.canvas
        elif type(step) is Readback or (type(step) is Pixel and not step.formula.aside):
            channels, encoding = step.channels or channels, step.encoding or encoding
        elif type(step) is Packed:
            canvas, channels, encoding = step.form
    return Form(canvas, channels, encoding)
