"""A second picture that a formula reads beside the image."""

from collections.abc import Iterator
from copy import copy
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .boundaries import Keep
from .filters import Filter, Resampled
from .form import Canvas, Encoding, Form
from .kinds import Map, Pixel, Steps
from .memory import Pixels, place_of, type_of
from .parameters import Held


def split_last_pass(steps: Steps) -> tuple[Steps, Steps]:
    """The steps that must be stored first, and those that fit in a reader's pass: a map or filter, and colour."""
    start = len(steps)
    while start and type(step := steps[start - 1]) is Pixel and step.stands_alone:
        start -= 1
    start -= bool(start and isinstance(steps[start - 1], Map | Filter) and type(steps[start - 1]) is not Resampled)
    return steps[:start], steps[start:]


class Layer(Held):
    """A `source` taken through `steps` of its own, which move no label, to the canvas of the Pixel that reads it.

    The source is a Keep, or pixels with their channels last. Unsigned integers count as 0..1, and floats as they are.
    With an `encoding` it may be of any type that a mask has.
    `channel` picks one of its channels. A formula gets the layer as it gets the image: a list if it mixes channels,
    and otherwise the value for the channel at hand, which a layer of one channel shares among all.
    """

    def __init__(
        self,
        source: Pixels,
        steps: Steps = (),
        channel: int | None = None,
        encoding: Encoding | None = None,
    ) -> None:
        stored = type(source) is not Keep
        if stored and channel is not None:
            source, channel = source[..., channel : channel + 1], None
        self.source, self.steps, self.channel = source, steps, channel
        self.ready = stored and not split_last_pass(steps)[0]
        self.structure, self.numbers = "layer", ()
        if stored:
            dtype, shape = type_of(source), tuple(source.shape)
            if (
                dtype.char not in ("?bBhHiIlLqQefd" if encoding else "BHefd")
                or not dtype.isnative
                or len(shape) < 3
                or not all(shape)
            ):
                raise ValueError(f"a layer can't be {dtype} {shape}")
            self.form = Form(shape[-2::-1], shape[-1], encoding or Encoding.of(dtype, None))
            self.address, self.strides = place_of(source)
        if self.ready:
            self.structure = *self.form[1:], len(self.strides), *(step.structure for step in steps)
            self.numbers = sum((step.numbers for step in steps), (self.address, *self.strides, *self.form.canvas))

    def renumbered(self, numbers: Iterator[Any]) -> "Layer":
        twin = copy(self)
        twin.numbers = tuple(islice(numbers, len(self.numbers)))
        numbers = iter(twin.numbers)
        if not self.ready:
            return twin
        twin.address, twin.strides = next(numbers), tuple(islice(numbers, len(self.strides)))
        twin.form = self.form._replace(canvas=tuple(islice(numbers, len(self.form.canvas))))
        twin.steps = [step.renumbered(tuple(islice(numbers, len(step.numbers)))) for step in self.steps]
        return twin


def blank(canvas: Canvas, channels: int = 1) -> NDArray[np.float32]:
    """A source of zeros that takes no memory, for layers whose steps make the picture."""
    return np.broadcast_to(np.zeros(canvas[0], np.float32)[:, None], (*canvas[::-1], channels))
