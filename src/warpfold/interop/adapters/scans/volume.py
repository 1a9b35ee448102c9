"""One volume of a call, with the steps that it has yet to take."""

from typing import Any

import numpy as np

from ....backends import Queue, Runner, allocate
from ....steps import Encoding, Form, Layer, Map, Pixel, Steps, form_after, line, named
from ....steps.form import MAX_SIDE
from ....steps.memory import axis_moved, device_of, fetched, type_of
from ....targets.arrays.tensors import is_bfloat16, is_tensor, to_pixels
from ....transforms.colour.normalize import UNBOUNDED
from ....transforms.frame import Array
from ....transforms.volumes.maps import probe
from ...fusing.pending import Pending
from ...fusing.stacks import unreachable


class Refusal(Exception):
    """The original must run, for the reason in the message. Nothing has been changed yet."""


class Volume(Pending):
    """Voxels of the shape (channels, depth, height, width). Labels are volumes too, with steps that select."""

    def __init__(self, name: str, given: Any, runner: Runner, notes: list[str] | None) -> None:
        if is_tensor(given):
            reason = "is bfloat16" if is_bfloat16(given) else unreachable(runner, given)
            if reason:
                raise Refusal(f"{name} {reason}")
        elif not isinstance(given, np.ndarray):
            raise Refusal(f"{name} is a {type(given).__name__}")
        shape = tuple(given.shape)
        if len(shape) != 4 or not 0 < min(shape) <= max(shape) <= MAX_SIDE:
            raise Refusal(f"{name} is not (channels, depth, height, width)")
        pixels = to_pixels(name, given, runner.wants_tensors) if is_tensor(given) else np.asarray(given)
        dtype = type_of(pixels)
        # The libraries convert the wider unsigned types, each in its own way.
        if dtype.char not in "?bBhilqefd" or not dtype.isnative:
            raise Refusal(f"{name} is {given.dtype}")
        form = Form(shape[:0:-1], shape[0], Encoding.raw(dtype))
        super().__init__(name, axis_moved(pixels, 0, -1), form, runner, notes)
        self.changed = False
        """Whether the result is a new array."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.form.canvas[::-1]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.form.encoding.dtype

    def holds(self, value: float) -> bool:
        """Whether the volume's type can store this number. The libraries truncate or wrap others."""
        if self.dtype.kind == "f":
            return abs(value) <= float(np.finfo(self.dtype).max)
        low, high = (0, 1) if self.dtype.kind == "b" else (np.iinfo(self.dtype).min, np.iinfo(self.dtype).max)
        return value % 1 == 0 and low <= value <= high

    def floats(self) -> Steps:
        """The steps that make the volume float32."""
        return [] if self.form.encoding is UNBOUNDED else [Pixel(line, 1.0, 0.0, encoding=UNBOUNDED)]

    def add(self, steps: Steps, by: str) -> None:
        super().add(steps, by)
        self.changed = True

    def layer(self, channel: int | None = None) -> Layer:
        """Run the pending steps, and return the voxels, or one channel, as a layer that other steps can read."""
        self.settle()
        return Layer(self.source, (), channel, self.form.encoding)

    def at(self, index: Any) -> Array:
        """The voxels at this index after the pending steps, channels last and on the host.

        For a tuple of arrays of indices, only those voxels are computed. Any other index runs the pending steps.
        """
        if isinstance(index, tuple) and self.steps:
            kernel = next((step.kernel for step in self.steps[::-1] if type(step) is Map and step.kernel), "nearest")
            steps = [*self.steps, *named([probe(np.column_stack(index), kernel)], "a probe")]
            device = device_of(self.source)
            row = allocate(form_after(steps, self.start), device)
            queue = Queue(self.runner)
            queue.add(self.name, (steps, self.start, self.options, self.source, row), device)
            queue.run()
            values = row[0, 0]
        else:
            self.settle()
            values = self.source[index]
        return values if isinstance(values, np.ndarray) else fetched([values])[0]
