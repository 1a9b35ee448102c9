"""Steps that need the whole image as it stands, so that no pass crosses them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from .form import Canvas, Encoding, Form
from .kinds import Fill, Map, Pixel, Step, Steps
from .layers import Keep
from .packed import Packed
from .parameters import Measurable


class Boundary(Step):
    """A step that the host runs between passes. See `backends.driver`."""

    __slots__ = ()

    reason: ClassVar[str]
    """Why a pass ends here. In `explain()` it follows the transform's name."""
    structure = "boundary"
    numbers = ()


class Call(Boundary):
    """An opaque function of the stored pixels, which are channels last and read-only. It keeps their shape and type."""

    __slots__ = ("function",)
    reason = "is an opaque function"

    def __init__(self, function: Callable[[np.ndarray], np.ndarray]) -> None:
        self.function = function


class Readback(Boundary):
    """Bring measurements of the image to the host, and go on with the steps that `then(*results)` returns.

    Those steps must not move pixels. On a device the host has to wait for the results, which a Measure followed by a
    Tabulate avoids.

    A Statistic's result has a value for each channel. With `steps`, a copy of the image is taken through them and
    measured instead. Without `statistics`, that copy itself is the only result.

    `channels` and `encoding` are those of the image after the returned steps, where they change. `reads` lists the
    earlier Keeps that the returned steps read.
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
        self.statistics = statistics
        self.then = then
        self.steps = steps
        self.reads = reads
        self.channels = channels
        self.encoding = encoding


class Piece(NamedTuple):
    """One picture of a Mix. It is taken through `steps` and placed at `corner`, and must fit the canvas.

    `sample` holds another sample's targets, by name and as a call would pass them. None means this sample as it stands.
    """

    corner: Canvas
    steps: Steps
    sample: Mapping[str, Any] | None = None
    pixels: np.ndarray | None = None
    """The array of `sample` that belongs to the target being moved. The pipeline fills this in."""
    drawn: bool = True
    """False if earlier steps have already blended its pixels in, so that the Mix only adds its objects."""


class Mix(Boundary):
    """A new canvas made of pieces that don't overlap, with their masks and objects. The rest of it is filled."""

    __slots__ = ("canvas", "fill", "fill_mask", "pieces")
    reason = "assembles a canvas from pieces"

    def __init__(self, canvas: Canvas, pieces: Sequence[Piece], fill: Fill = 0, fill_mask: Fill = 0) -> None:
        self.canvas = canvas
        self.pieces = pieces
        self.fill = fill
        self.fill_mask = fill_mask


def form_after(steps: Steps, form: Form) -> Form:
    """Return the form that an image has after the steps."""
    canvas, channels, encoding = form
    for step in steps:
        if isinstance(step, Map | Mix):
            canvas = step.canvas
        elif type(step) is Readback or (type(step) is Pixel and not step.formula.aside):
            channels = step.channels or channels
            encoding = step.encoding or encoding
        elif type(step) is Packed:
            canvas, channels, encoding = step.form
    return Form(canvas, channels, encoding)
