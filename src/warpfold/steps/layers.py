"""Other pictures than the image: those that steps set aside, and those that formulas read beside it."""

from collections.abc import Hashable, Iterator
from copy import copy
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .filters import Filter, Resampled
from .form import Canvas, Encoding, Form
from .kinds import Map, Pixel, Step, Steps
from .memory import Pixels, place_of, type_of
from .parameters import Held


class View(NamedTuple):
    """Pixels that are known only by their place. The strides are in bytes, and those of an array with channels last."""

    address: int
    strides: tuple[int, ...]
    form: Form

    @staticmethod
    def of(pixels: Pixels, encoding: Encoding | None) -> "View":
        dtype, shape = type_of(pixels), tuple(pixels.shape)
        types = "?bBhHiIlLqQefd" if encoding else "BHefd"
        if dtype.char not in types or not dtype.isnative or len(shape) < 3 or not all(shape):
            raise ValueError(f"a layer can't be {dtype} {shape}")
        return View(*place_of(pixels), Form(shape[-2::-1], shape[-1], encoding or Encoding.of(dtype, None)))

    def channel(self, index: int) -> "View":
        return View(self.address + index * self.strides[-1], self.strides, self.form._replace(channels=1))


class Keep(Step):
    """Hold on to the image as it stands. A Layer of it reads the last Keep before it that has this name.

    The steps of a Layer can read the Keeps outside it, but what they keep or measure is their own.
    """

    __slots__ = ("name",)

    def __init__(self, name: Hashable) -> None:
        self.name, self.structure, self.numbers = name, (Keep, name), ()


def _renumbered_steps(steps: Steps, numbers: Iterator[Any]) -> Steps:
    return [step.renumbered(tuple(islice(numbers, len(step.numbers)))) for step in steps]


class Branch(Step):
    """Take a copy of the image through steps, for the sake of what they keep, measure or tabulate. No label follows."""

    __slots__ = ("steps",)

    def __init__(self, *steps: Step) -> None:
        self.steps: Steps = steps
        self.structure = Branch, *[step.structure for step in steps]
        self.numbers = sum((step.numbers for step in steps), ())

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.steps = _renumbered_steps(self.steps, iter(numbers))


class Recall(Step):
    """In a Branch, go on with this picture in place of the image. The layer has no steps."""

    __slots__ = ("layer",)

    def __init__(self, layer: "Layer") -> None:
        self.layer, self.structure, self.numbers = layer, (Recall, layer.structure), layer.numbers

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        self.layer = self.layer.renumbered(iter(numbers))


def split_last_pass(steps: Steps) -> tuple[Steps, Steps]:
    """The steps that must be stored first, and those that fit in a reader's pass: a map or filter, and colour."""
    start = len(steps)
    while start and type(step := steps[start - 1]) is Pixel and step.stands_alone:
        start -= 1
    start -= bool(start and _samples(steps[start - 1]))
    return steps[:start], steps[start:]


def _samples(step: Step) -> bool:
    return isinstance(step, Map | Filter) and type(step) is not Resampled and not getattr(step, "table", None)


class Layer(Held):
    """A `source` taken through `steps` of its own, which move no label, to the canvas of the Pixel that reads it.

    The source is a Keep, a View, or pixels with their channels last. Unsigned integers count as 0..1, and floats as
    they are. With an `encoding` it may be of any type that a mask has.
    `channel` picks one of its channels. A formula gets the layer as it gets the image: a list if it mixes channels,
    and otherwise the value for the channel at hand, which a layer of one channel shares among all.
    """

    is_picture = True
    view: View
    """Of the source, unless that is a Keep."""

    def __init__(
        self, source: Pixels, steps: Steps = (), channel: int | None = None, encoding: Encoding | None = None
    ) -> None:
        if type(source) is View:
            self.view = source = source if channel is None else source.channel(channel)
        elif type(source) is not Keep:
            source = source if channel is None else source[..., channel : channel + 1]
            self.view = View.of(source, encoding)
        self.source, self.channel = source, channel if type(source) is Keep else None
        self._set_steps(steps)

    def _set_steps(self, steps: Steps) -> None:
        self.steps = steps
        if type(self.source) is Keep:
            origin, numbers = (self.source.structure, self.channel), tuple[Any, ...]()
        else:
            address, strides, form = self.view
            origin, numbers = (form[1:], len(strides)), (address, *strides, *form.canvas)
        self.structure = origin, *[step.structure for step in steps]
        self.numbers = sum((step.numbers for step in steps), numbers)

    @property
    def form(self) -> Form:
        return self.view.form

    def with_steps(self, steps: Steps) -> "Layer":
        """The same source with other steps."""
        twin = copy(self)
        twin._set_steps(steps)
        return twin

    def renumbered(self, numbers: Iterator[Any]) -> "Layer":
        twin = copy(self)
        if type(self.source) is not Keep:
            _, strides, form = self.view
            place = next(numbers), tuple(islice(numbers, len(strides)))
            twin.view = View(*place, form._replace(canvas=tuple(islice(numbers, len(form.canvas)))))
            if type(self.source) is View:
                twin.source = twin.view
        twin._set_steps(_renumbered_steps(self.steps, numbers))
        return twin


def blank(canvas: Canvas, channels: int = 1) -> NDArray[np.float32]:
    """A source of zeros that takes no memory, for layers whose steps make the picture."""
    return np.broadcast_to(np.zeros(canvas[0], np.float32)[:, None], (*canvas[::-1], channels))
