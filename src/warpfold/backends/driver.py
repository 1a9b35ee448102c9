"""What lies between runs of passes, which is the same for every back end: boundaries, and the sources of layers."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..plan import Options, mask_steps, stored_fill
from ..steps import (
    Boundary,
    Call,
    Erase,
    Filter,
    Form,
    Histogram,
    Keep,
    Layer,
    Map,
    Measure,
    Mix,
    Pixel,
    Step,
    Steps,
    Survey,
    form_after,
    named,
)
from ..steps.layers import split_last_pass
from ..steps.parameters import LEVELS

Array = NDArray[Any]
Backend = Callable[[Steps, Form, Options, Array, Array | None], None]
"""`backend(steps, form, options, source, destination)`. The source has that form, and the destination the result's.

Without a destination the steps end in Measures, which are all that is wanted.
"""


def allocate(form: Form) -> Array:
    return np.empty((*form.canvas[::-1], form.channels), form.encoding.dtype)


def needs_driver(steps: Steps, options: Options) -> bool:
    for step in steps:
        if isinstance(step, Boundary) or (type(step) is Pixel and not step.ready):
            return True
        if options.mask and type(step) is Erase and step.region and step.fill_mask is not None:
            return True
        if options.mask and isinstance(step, Filter) and step.for_mask():
            return True
    return False


def drive(run: Backend, steps: Steps, form: Form, options: Options, source: Array, destination: Array | None) -> None:
    if options.mask:
        steps = mask_steps(steps, form.encoding)
    _Driver(run, options._replace(mask=False)).run(steps, form, source, destination)


class _Driver:
    def __init__(self, backend: Backend, options: Options) -> None:
        self.backend, self.options = backend, options
        self.kept: dict[Keep, tuple[Array, Form]] = {}

    def run(self, steps: Steps, form: Form, source: Array, destination: Array | None) -> None:
        queue, waiting = list(reversed(steps)), []
        while queue:
            step = queue.pop()
            if not isinstance(step, Boundary):
                waiting.append(self._readied(step))
                continue
            source, form = self._computed(waiting, form, source)
            waiting = []
            if isinstance(step, Keep):
                self.kept[step] = source, form
            elif isinstance(step, Survey):
                queue += reversed(named(step.then(*self._surveyed(step, form, source)), step.by))
            elif isinstance(step, Call):
                source = _called(step, source)
            elif isinstance(step, Mix):
                if not queue and destination is not None:
                    self._mix(step, form, source, destination)
                    return
                mixed = form._replace(canvas=step.canvas)
                source, form = self._mix(step, form, source, allocate(mixed)), mixed
        self.backend(waiting, form, self.options, source, destination)

    def _computed(self, steps: Steps, form: Form, source: Array) -> tuple[Array, Form]:
        if not steps:
            return source, form
        result = form_after(steps, form)
        self.run(steps, form, source, stored := allocate(result))
        return stored, result

    def _readied(self, step: Step) -> Step:
        if type(step) is not Pixel or step.ready:
            return step
        return step.given([self._layer(p, step.by) if type(p) is Layer and not p.ready else p for p in step.parameters])

    def _layer(self, layer: Layer, by: str) -> Layer:
        source, form = self.kept[layer.source] if isinstance(layer.source, Keep) else (layer.source, layer.form)
        if layer.channel is not None:
            source, form = source[..., layer.channel : layer.channel + 1], form._replace(channels=1)
        first, last = split_last_pass(named(layer.steps, by))
        source, form = self._computed(first, form, source)
        return Layer(source, last, encoding=form.encoding)

    def _surveyed(self, survey: Survey, form: Form, source: Array) -> list[Array]:
        assert survey.statistics, "without a Measure at their end, the steps would be stored"
        channels = form_after(survey.steps, form).channels
        results = [
            np.zeros((*kind.tiles[::-1], 1 if kind.of else channels, LEVELS), np.int64)
            if isinstance(kind, Histogram)
            else np.zeros(channels)
            for kind in survey.statistics
        ]
        self.run(named([*survey.steps, *map(Measure, survey.statistics, results)], survey.by), form, source, None)
        return results

    def _mix(self, mix: Mix, form: Form, source: Array, destination: Array) -> Array:
        placed, covered = [], 0
        for corner, steps, _, pixels in mix.pieces:
            if pixels is None:
                pixels = source
            elif (pixels.dtype, pixels.shape[-1]) != (source.dtype, source.shape[-1]):
                raise ValueError(
                    f"{mix.by}: the other sample is {pixels.dtype} with {pixels.shape[-1]} channels, but this one is "
                    f"{source.dtype} with {source.shape[-1]} here"
                )
            if len(steps) == 1 and type(crop := steps[0]) is Map and crop.is_crop:
                pixels, steps = _box(pixels, crop.matrix[2], crop.matrix[5], *crop.canvas), ()
            size = pixels.shape[1::-1]
            own = Form(size, form.channels, form.encoding) if steps else None
            size = form_after(steps, own).canvas if own else size
            box = _box(destination, *corner, *size)
            if min(corner) < 0 or box.shape[1::-1] != size:
                raise ValueError(f"{mix.by}: a piece of {size[::-1]} at {corner[::-1]} leaves the canvas")
            placed.append((steps, own, pixels, box))
            covered += box.size
        if covered < destination.size:
            destination[...] = stored_fill(mix, mix.fill, form.channels, form.encoding)
        for steps, own, pixels, box in placed:
            if own:
                self.backend(named(steps, mix.by), own, self.options, pixels, box)
            else:
                box[...] = pixels
        return destination


def _box(pixels: Array, x: float, y: float, width: int, height: int) -> Array:
    return pixels[int(y) : int(y) + height, int(x) : int(x) + width]


def _called(call: Call, source: Array) -> Array:
    view = source.view()
    view.flags.writeable = False
    result = call.function(view)
    if result.shape != source.shape or result.dtype != source.dtype:
        raise ValueError(f"{call.by}: returned {result.dtype} {result.shape} for {source.dtype} {source.shape}")
    return result
