"""Pictures other than the image: those that steps set aside, and those that formulas read beside the image."""

from collections.abc import Hashable, Iterator
from copy import copy
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .filters import Filter, Resampled
from .form import Canvas, Encoding, Form
from .kinds import Map, Pixel, Step, Steps
from .memory import Pixels, place_of, type_of
from .parameters import ArrayParameter
from .scalars import Numbers, Scalar


class View(NamedTuple):
    """Pixels that are known only by their address. The strides are in bytes, of an array with channels last."""

    address: int
    strides: tuple[int, ...]
    form: Form

    @staticmethod
    def of(pixels: Pixels, encoding: Encoding | None) -> "View":
        dtype = type_of(pixels)
        shape = tuple(pixels.shape)
        types = "?bBhHiIlLqQefd" if encoding else "BHefd"
        if dtype.char not in types or not dtype.isnative or len(shape) < 3 or not all(shape):
            raise ValueError(f"a layer can't be {dtype} {shape}")
        return View(*place_of(pixels), Form(shape[-2::-1], shape[-1], encoding or Encoding.of(dtype, None)))

    def channel(self, index: int) -> "View":
        return View(self.address + index * self.strides[-1], self.strides, self.form._replace(channels=1))


class Keep(Step):
    """Keep the image as it stands under a name. A Layer of a Keep reads the last earlier Keep that has its name.

    The steps of a Layer can read the Keeps outside it, but what they keep or measure is not visible outside it.
    """

    __slots__ = ("name",)

    def __init__(self, name: Hashable) -> None:
        self.name = name
        self.structure = Keep, name
        self.numbers = ()


def _renumbered_steps(steps: Steps, numbers: Iterator[Scalar]) -> Steps:
    return [step.renumbered(tuple(islice(numbers, len(step.numbers)))) for step in steps]


class Branch(Step):
    """Take a copy of the image through steps, for the sake of what they keep, measure or tabulate. No label follows."""

    __slots__ = ("steps",)

    def __init__(self, *steps: Step) -> None:
        self.steps: Steps = steps
        self.structure = Branch, *[step.structure for step in steps]
        self.numbers = sum((step.numbers for step in steps), ())

    def _unpack(self, numbers: Numbers) -> None:
        self.steps = _renumbered_steps(self.steps, iter(numbers))


class Recall(Step):
    """In a Branch, go on with the layer's picture in place of the image. The layer must have no steps."""

    __slots__ = ("layer",)

    def __init__(self, layer: "Layer") -> None:
        self.layer = layer
        self.structure = Recall, layer.structure
        self.numbers = layer.numbers

    def _unpack(self, numbers: Numbers) -> None:
        self.layer = self.layer.renumbered(iter(numbers))


def split_last_pass(steps: Steps) -> tuple[Steps, Steps]:
    """Split a layer's steps into those whose result must be stored first, and those that fit in its reader's pass.

    The second part is at most one map or filter, and then formulas that stand alone.
    """
    start = len(steps)
    while start and type(step := steps[start - 1]) is Pixel and step.stands_alone:
        start -= 1
    if start and _samples(steps[start - 1]):
        start -= 1
    return steps[:start], steps[start:]


def _samples(step: Step) -> bool:
    """Whether the step can be the one with which a single pass samples its source."""
    return isinstance(step, Map | Filter) and type(step) is not Resampled and not getattr(step, "table", None)


class Layer(ArrayParameter):
    """A second picture that a Pixel reads: a `source`, taken through `steps` to the Pixel's canvas.

    The source is a Keep, a View, or pixels with their channels last. Unsigned integers count as 0..1, and floats as
    they are. With an `encoding` it may be of any type that a mask has. `channel` picks one of its channels. The steps
    move no label.

    A formula gets the layer as it gets the image: a list if it mixes channels, and otherwise the value for the channel
    at hand. A layer of one channel gives its value to all channels.
    """

    is_picture = True
    view: View
    """Where the source lies. A layer of a Keep lacks this attribute."""

    def __init__(
        self, source: Pixels, steps: Steps = (), channel: int | None = None, encoding: Encoding | None = None
    ) -> None:
        if type(source) is View:
            self.view = source = source if channel is None else source.channel(channel)
        elif type(source) is not Keep:
            source = source if channel is None else source[..., channel : channel + 1]
            self.view = View.of(source, encoding)
        self.source = source
        self.channel = channel if type(source) is Keep else None
        self._set_steps(steps)

    def _set_steps(self, steps: Steps) -> None:
        self.steps = steps
        if type(self.source) is Keep:
            origin: Hashable = self.source.structure, self.channel
            numbers: Numbers = ()
        else:
            address, strides, form = self.view
            origin = form[1:], len(strides)
            numbers = address, *strides, *form.canvas
        self.structure = origin, *[step.structure for step in steps]
        self.numbers = sum((step.numbers for step in steps), numbers)

    @property
    def form(self) -> Form:
        return self.view.form

    def with_steps(self, steps: Steps) -> "Layer":
        """Return a layer of the same source that has these steps."""
        clone = copy(self)
        clone._set_steps(steps)
        return clone

    def renumbered(self, numbers: Iterator[Scalar]) -> "Layer":
        clone = copy(self)
        if type(self.source) is not Keep:
            _, strides, form = self.view
            address = next(numbers)
            strides = tuple(islice(numbers, len(strides)))
            canvas = tuple(islice(numbers, len(form.canvas)))
            clone.view = View(address, strides, form._replace(canvas=canvas))
            if type(self.source) is View:
                clone.source = clone.view
        clone._set_steps(_renumbered_steps(self.steps, numbers))
        return clone


def blank(canvas: Canvas, channels: int = 1) -> NDArray[np.float32]:
    """Return a source of zeros that takes the memory of one row, for layers whose steps make the picture."""
    return np.broadcast_to(np.zeros(canvas[0], np.float32)[:, None], (*canvas[::-1], channels))
