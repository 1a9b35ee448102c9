"""A call's volumes, each with the steps that it has yet to take."""

from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from ....backends import Queue, Runner, allocate
from ....plan import Options, describe, plan
from ....steps import Encoding, Form, Layer, Map, Pixel, Step, Steps, form_after, line, named
from ....steps.form import MAX_SIDE
from ....steps.memory import Pixels, axis_moved, device_of, empty, fetched, type_of
from ....targets.grids import on_indices
from ....targets.tensors import is_brain, is_tensor, to_pixels, to_tensor
from ....transforms.colour.normalize import UNBOUNDED
from ....transforms.frame import Array, Frame
from ....transforms.volumes.maps import probe
from ..stacks import unreachable

if TYPE_CHECKING:
    from .dialect import Dialect

_OPTIONS = Options()


class Refusal(ValueError):
    """The original must run. Nothing has been changed yet."""


class Volume:
    """Labels are volumes like any other here: their own steps say how they are sampled."""

    def __init__(self, name: str, given: Any, affine: Any, is_label: bool, case: "Case") -> None:
        self.name, self.is_label, self.runner, self.notes = name, is_label, case.runner, case.notes
        if (tensor := is_tensor(given)) and (
            reason := unreachable(case.runner, given) or ("is bfloat16" * is_brain(given))
        ):
            raise Refusal(f"{name} {reason}")
        if len(shape := tuple(getattr(given, "shape", ()))) != 4 or not 0 < min(shape) <= max(shape) <= MAX_SIDE:
            raise Refusal(f"{name} is not (channels, depth, height, width)")
        pixels = to_pixels(name, given, case.runner.wants_tensors) if tensor else np.asarray(given)
        if (dtype := type_of(pixels)).kind not in "buif" or not dtype.isnative:
            raise Refusal(f"{name} is {given.dtype}")
        self.source, self.steps = axis_moved(pixels, 0, -1), list[Step]()
        self.start = self.form = Form(shape[:0:-1], shape[0], Encoding.raw(dtype))
        self._affine = None if affine is None else np.array(affine, float)
        self._taken: Steps = ()
        """The maps between that affine and `source`. Few calls ask where they led."""
        self.changed = False

    def __copy__(self) -> "Volume":
        twin = object.__new__(Volume)
        vars(twin).update(vars(self), steps=self.steps[:])
        return twin

    @property
    def shape(self) -> tuple[int, ...]:
        return self.form.canvas[::-1]

    @property
    def affine(self) -> Array:
        travelled = on_indices([*self._taken, *self.steps])
        return travelled if self._affine is None else self._affine @ travelled

    def floats(self) -> Steps:
        """The steps that make it float32."""
        return [] if self.form.encoding is UNBOUNDED else [Pixel(line, 1.0, 0.0, encoding=UNBOUNDED)]

    def add(self, steps: Steps, by: str) -> None:
        self.steps += named(steps, by)
        self.form, self.changed = form_after(steps, self.form), True

    def add_in_place(self, steps: Steps, by: str) -> None:
        """Steps that move the anatomy, and leave the grid where it was."""
        affine = self.affine
        self.add(steps, by)
        self._affine, self._taken = affine @ np.linalg.inv(on_indices(self.steps)), ()

    def started(self, queue: Queue, result: Pixels = None) -> Pixels:
        """Channels first, and complete once the queue has run."""
        device, (canvas, channels, encoding) = device_of(self.source), self.form
        result = empty((channels, *canvas[::-1]), encoding.dtype, device) if result is None else result
        if self.notes is not None:
            self.notes += [f"{self.name}:", *(f"  {own}" for own in describe(plan(self.steps, self.start, _OPTIONS)))]
        job = self.steps, self.start, _OPTIONS, self.source, axis_moved(result, 0, -1)
        queue.add(self.name, job, device, getattr(self.source, "requires_grad", False))
        return result

    def settle(self) -> None:
        if self.steps:
            result = self.started(queue := Queue(self.runner))
            queue.run()
            self._taken = [*self._taken, *(step for step in self.steps if type(step) is Map)]
            self.source, self.start, self.steps = axis_moved(result, 0, -1), self.form, []

    def layer(self, channel: int) -> Layer:
        self.settle()
        return Layer(self.source, (), channel, self.form.encoding)

    def at(self, index: Any) -> Array:
        """Voxels as they stand, channels last and on the host. Arrays of indices compute only those voxels."""
        if isinstance(index, tuple) and self.steps:
            kernel = next((step.kernel for step in self.steps[::-1] if type(step) is Map and step.kernel), "nearest")
            steps = [*self.steps, *named([probe(np.column_stack(index), kernel)], "a probe")]
            row, queue = allocate(form_after(steps, self.start), device := device_of(self.source)), Queue(self.runner)
            queue.add(self.name, (steps, self.start, _OPTIONS, self.source, row), device)
            queue.run()
            values = row[0, 0]
        else:
            self.settle()
            values = self.source[index]
        return values if isinstance(values, np.ndarray) else fetched([values])[0]


class Case(Frame):
    """One sample, in its library's own form. It stands in for the frame when a transform draws."""

    def __init__(self, dialect: "Dialect", value: Any, runner: Runner, strict: bool, notes: list[str] | None) -> None:
        self.dialect, self.value, self.runner, self.strict, self.notes = dialect, value, runner, strict, notes
        self.volumes: dict[Any, Volume] = {}
        self.forks: list[Case] | None = None
        """The samples that a transform made of it."""
        self.in_plane = False
        """Whether its slices count as channels for now."""

    def __getitem__(self, name: Any) -> Volume:
        if name not in self.volumes:
            self.volumes[name] = Volume(str(name), *self.dialect.read(self.value, name), self)
        return self.volumes[name]

    def fork(self) -> "Case":
        twin = copy(self)
        twin.volumes = {name: copy(volume) for name, volume in self.volumes.items()}
        return twin

    def started(self, queue: Queue) -> Any:
        """Its value, which is complete once the queue has run."""
        changed = {name: own for name, own in self.volumes.items() if own.changed}
        results = {name: (to_tensor(own.started(queue)), own) for name, own in changed.items()}
        self.value, self.volumes = self.dialect.written(self.value, results), {}
        return self.value

    def call(self, native: Any, reason: str) -> None:
        note = f"{type(native).__name__} runs natively: {reason}"
        if self.strict:
            raise ValueError(f"with strict=True, nothing may run natively, but for this input {note}")
        self.started(queue := Queue(self.runner))
        queue.run()
        if self.notes is not None:
            self.notes.append(note)
        self.dialect.call(native, self)
