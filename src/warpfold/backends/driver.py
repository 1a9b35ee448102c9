"""The driver, which runs boundaries on the host and holds the pictures that are kept across them.

It turns a job with boundaries into jobs without any, in the same way for every back end.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Generator, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

import numpy as np

from ..plan import Options, adds_detail, magnifies, mask_steps, stored_fill
from ..steps import (
    Bins,
    Boundary,
    Branch,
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
    Readback,
    Recall,
    Statistic,
    Step,
    Steps,
    form_after,
    named,
)
from ..steps.memory import Device, Pixels, device_of, empty, fetched, type_of
from ..steps.nesting import has_boundary, reads_keep, replaces_keep
from ..steps.parameters import LEVELS, Measurable

Backend = Callable[[Steps, Form, Options, Pixels, Pixels | None], None]
"""`backend(steps, form, options, source, destination)`. The source has that form, and the destination the result's.

Without a destination the steps end in Measures, which are all that is wanted. A back end for a device also takes
sources that are on the host.
"""


Job = tuple[Steps, Form, Options, Pixels, Pixels]
"""The arguments of a Backend. It is a plain tuple, since making a named one costs more than adding it to a batch."""


class JobError(ValueError):
    """An error in one job of a list. `place` is that job's position."""

    def __init__(self, place: int, error: ValueError) -> None:
        super().__init__(str(error))
        self.place = place


@dataclass
class Wait:
    """The host must wait here until all earlier jobs are done, and what they measured `into` arrays has arrived.

    If there are `pixels`, the back end replaces them with a NumPy array of their values before it asks for the next
    order.
    """

    pixels: Pixels | None = None


Orders = Iterator[Job | Wait]
"""What the driver asks of a back end, in sequence."""


def allocate(form: Form, device: Device = None) -> Pixels:
    """Return uninitialised pixels of this form, with their channels last."""
    return empty((*form.canvas[::-1], form.channels), form.encoding.dtype, device)


def needs_driver(steps: Steps, options: Options) -> bool:
    """Whether the steps hold a boundary, or may hold one once they are converted for a mask."""
    for step in steps:
        if has_boundary(step):
            return True
        if options.mask and type(step) is Erase and step.region and step.fill_mask is not None:
            return True
        if options.mask and isinstance(step, Filter) and step.for_mask():
            return True
    return False


def drive(run: Backend, steps: Steps, form: Form, options: Options, source: Pixels, destination: Pixels | None) -> None:
    """Run a job that has boundaries, on a back end that finishes each job before it returns."""
    for order in orders(steps, form, options, source, destination):
        if not isinstance(order, Wait):
            run(*order)
        elif order.pixels is not None:
            (order.pixels,) = fetched([order.pixels])
        del order  # so that the next picture can take its source's memory


def one_by_one(run: Backend, jobs: Sequence[Any], places: Iterable[int]) -> None:
    """Run the jobs at these positions in turn. The list may include Columns, which take a position for each sample."""
    starts = list(accumulate([1 if type(job) is tuple else len(job.samples) for job in jobs], initial=0))
    for place in places:
        index = bisect_right(starts, place) - 1
        job = jobs[index]
        try:
            run(*(job if type(job) is tuple else job.job(job.samples[place - starts[index]])))
        except ValueError as error:
            raise JobError(place, error) from error


def orders(steps: Steps, form: Form, options: Options, source: Pixels, destination: Pixels | None) -> Orders:
    """Split a job into jobs without boundaries, and Waits. Each may need the results of those before it.

    They are yielded one at a time, so that a batch can advance all its samples to their next Wait, and wait once.
    """
    if options.mask:
        steps = mask_steps(steps, form.encoding)
    device = device_of(source if destination is None else destination)
    options = options._replace(mask=False)
    driver = _Driver(options, device, getattr(source, "requires_grad", False))
    return driver.run(steps, form, options, source, destination, {})


_Held = dict[Hashable, Layer]
"""The pictures that are read after a boundary, by the names of their Keeps."""


def _outlasts_job(keep: Keep, later: Steps) -> bool:
    """Whether the Keep's picture is read after a boundary. The planner takes care of all other Keeps."""
    for index, step in enumerate(later):
        if replaces_keep(step, keep):
            break
        if has_boundary(step) or (type(step) is Keep and _outlasts_job(step, later[index + 1 :])):
            return reads_keep(later[index:], keep)
    return False


def _with_held(steps: Steps, held: _Held) -> Steps:
    """Return the steps, preceded by a Keep of each held picture that they read."""
    if not held:
        return steps
    wanted = [keep for keep in map(Keep, held) if reads_keep(steps, keep)]
    return [*named([Branch(Recall(held[keep.name]), keep) for keep in wanted], "a kept picture"), *steps]


class _Driver:
    """Drives one job. Its methods are generators, which yield orders and return what those have computed."""

    def __init__(self, options: Options, device: Device, gradient: bool) -> None:
        self.options = options
        self.device = device
        self.gradient = gradient

    def run(
        self, steps: Steps, form: Form, options: Options, source: Pixels, destination: Pixels | None, held: _Held
    ) -> Orders:
        """Collect steps up to each boundary, order a job for them, and then run the boundary."""
        queue = list(reversed(steps))
        waiting: list[Step] = []
        known: dict[Measurable, np.ndarray] = {}  # what has been read back from `source`
        while queue:
            step = queue.pop()
            if not isinstance(step, Boundary) and not (type(step) is Keep and _outlasts_job(step, queue[::-1])):
                if type(step) is Pixel and step.layered and has_boundary(step):
                    step = yield from self._with_computed_layers(step, held)
                waiting.append(step)
                continue
            if waiting or not isinstance(step, Keep | Readback):
                magnified = options.magnified or magnifies(step) or any(map(magnifies, queue))
                job_options = options._replace(magnified=magnified)
                source, form = yield from self._computed(waiting, form, source, held, job_options)
                options = options._replace(detailed=options.detailed or any(map(adds_detail, waiting)))
                known = {}
            waiting = []
            held = {name: layer for name, layer in held.items() if reads_keep([step, *queue[::-1]], Keep(name))}
            if isinstance(step, Keep):
                held[step.name] = Layer(source, encoding=form.encoding)
            elif isinstance(step, Readback):
                results = yield from self._read_back(step, form, source, known, held)
                queue += reversed(named(step.then(*results), step.by))
            elif isinstance(step, Call):
                if not isinstance(source, np.ndarray):
                    if self.gradient:
                        raise ValueError(f"{step.by}: it is an opaque function, and no gradient passes through one")
                    yield (wait := Wait(source))
                    source = wait.pixels
                source = _called(step, source)
            elif isinstance(step, Mix):
                if not queue and destination is not None:
                    yield from self._mix(step, form, source, destination)
                    return
                mixed = form._replace(canvas=step.canvas)
                canvas = allocate(mixed, self.device)
                yield from self._mix(step, form, source, canvas)
                source = canvas
                form = mixed
        yield _with_held(waiting, held), form, options, source, destination

    def _computed(
        self, steps: Steps, form: Form, source: Pixels, held: _Held, options: Options | None = None
    ) -> Generator[Job | Wait, None, tuple[Pixels, Form]]:
        """Take the source through the steps into new memory, and return the result and its form."""
        if not steps:
            return source, form
        result = form_after(steps, form)
        stored = allocate(result, self.device)
        yield from self.run(steps, form, options or self.options, source, stored, held)
        return stored, result

    def _with_computed_layers(self, step: Pixel, held: _Held) -> Generator[Job | Wait, None, Step]:
        """Return the step, with each layer that holds a boundary replaced by its finished picture."""
        parameters = list(step.parameters)
        for index, layer in enumerate(parameters):
            if type(layer) is Layer and any(map(has_boundary, layer.steps)):
                start = held[layer.source.name] if type(layer.source) is Keep else layer
                start = Layer(start.source, (), layer.channel, start.form.encoding)
                source, form = yield from self._computed(named(layer.steps, step.by), start.form, start.source, held)
                parameters[index] = Layer(source, encoding=form.encoding)
        return step.given(parameters)

    def _read_back(
        self, readback: Readback, form: Form, source: Pixels, known: dict[Measurable, np.ndarray], held: _Held
    ) -> Generator[Job | Wait, None, list[np.ndarray]]:
        """Return the arguments for the Readback's `then`. Statistics that are all `known` are not measured again."""
        if not readback.statistics:
            pixels, _ = yield from self._computed(named(readback.steps, readback.by), form, source, held)
            yield (wait := Wait(None if isinstance(pixels, np.ndarray) else pixels))
            return [pixels if wait.pixels is None else wait.pixels]
        if not readback.steps and all(type(kind) is Statistic and kind in known for kind in readback.statistics):
            return [known[kind] for kind in readback.statistics]
        results = [_zeros_for(kind, form_after(readback.steps, form).channels) for kind in readback.statistics]
        steps = named([*readback.steps, *map(Measure, readback.statistics, results)], readback.by)
        yield from self.run(steps, form, self.options, source, None, held)
        yield Wait()
        if not readback.steps:
            known.update(zip(readback.statistics, results))
        return results

    def _mix(self, mix: Mix, form: Form, source: Pixels, destination: Pixels) -> Orders:
        """Fill the destination, unless the pieces cover it, and then put each piece into its box."""
        placed: list[Job] = []
        covered = 0
        for corner, steps, _, pixels, _ in mix.pieces:
            if pixels is None:
                pixels = source
            elif (type_of(pixels), pixels.shape[-1]) != (form.encoding.dtype, form.channels):
                raise ValueError(
                    f"{mix.by}: the other sample is {type_of(pixels)} with {pixels.shape[-1]} channels, but this one "
                    f"is {form.encoding.dtype} with {form.channels} here"
                )
            if len(steps) == 1 and type(crop := steps[0]) is Map and crop.is_crop:
                pixels = _box(pixels, crop.matrix[2], crop.matrix[5], *crop.canvas)
                steps = ()
            piece_form = Form((pixels.shape[1], pixels.shape[0]), form.channels, form.encoding)
            size = form_after(steps, piece_form).canvas
            box = _box(destination, *corner, *size)
            if min(corner) < 0 or (box.shape[1], box.shape[0]) != size:
                raise ValueError(f"{mix.by}: a piece of {size[::-1]} at {corner[::-1]} leaves the canvas")
            placed.append((named(steps, mix.by), piece_form, self.options, pixels, box))
            covered += math.prod(size)
        if covered < math.prod(mix.canvas):
            fill = np.array(stored_fill(mix, mix.fill, form.channels, form.encoding), form.encoding.dtype)
            bare = np.broadcast_to(np.full(destination.shape[1:], fill), destination.shape)  # whole rows copy fastest
            placed.insert(0, ((), form._replace(canvas=mix.canvas), self.options, bare, destination))
        for job in placed:
            piece_steps, _, _, pixels, box = job
            if piece_steps or self.device:
                yield job
            else:
                np.copyto(box, pixels)


def _zeros_for(kind: Measurable, channels: int) -> np.ndarray:
    """Return an array for a Measure to write its result into."""
    if isinstance(kind, Histogram):
        return np.zeros((*kind.tiles[::-1], 1 if kind.of else channels, LEVELS), np.int64)
    return np.zeros((kind.size, channels) if isinstance(kind, Bins) else channels)


def _box(pixels: Pixels, x: float, y: float, width: int, height: int) -> Pixels:
    return pixels[int(y) : int(y) + height, int(x) : int(x) + width]


def _called(call: Call, source: np.ndarray) -> np.ndarray:
    """Call the opaque function on a read-only view, and check its result."""
    view = source.view()
    view.flags.writeable = False
    result = call.function(view)
    if result.shape != source.shape or result.dtype != source.dtype:
        raise ValueError(f"{call.by}: returned {result.dtype} {result.shape} for {source.dtype} {source.shape}")
    return result
