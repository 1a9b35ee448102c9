"""An array of another library's sample, with the steps that it has yet to take."""

import sys
from collections.abc import Sequence
from typing import TypeVar

from ...backends import Queue, Runner
from ...plan import Options, describe, plan
from ...steps import Form, Map, Pixel, Step, Steps, form_after
from ...steps.memory import Pixels, axis_moved, device_of, empty

IMAGES = Options()
MASKS = Options(mask=True)
_Pending = TypeVar("_Pending", bound="Pending")


class Pending:
    """An array with steps that are collected now, and run together when its pixels are needed.

    `source` has its channels last, and the form `start`. The steps take it to `form`. Translation rules read the
    canvas, channels and encoding from this object as transforms do from a Frame. `notes` collects the lines of
    `explain()`.
    """

    is_batch = False
    """Whether the first axis of the source lists items."""
    kept_items: Sequence[int] | None = None
    """The indices of the source's items that are still wanted, or None if all are."""
    item_steps: list[list[Step]] | None = None
    """Once the items' steps differ, each wanted item's own steps. They run before the shared `steps`."""
    options = IMAGES

    def __init__(self, name: str, source: Pixels, form: Form, runner: Runner, notes: list[str] | None) -> None:
        self.name = name
        self.source = source
        self.start = form
        self.canvas, self.channels, self.encoding = form
        self.runner = runner
        self.notes = notes
        self.steps: list[Step] = []

    def __copy__(self: _Pending) -> _Pending:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), steps=self.steps[:])
        return twin

    @property
    def form(self) -> Form:
        return Form(self.canvas, self.channels, self.encoding)

    @form.setter
    def form(self, form: Form) -> None:
        self.canvas, self.channels, self.encoding = form

    def add(self, steps: Steps, by: str) -> None:
        """Append the steps that the transform named `by` drew, and update the form."""
        for step in steps:
            step.by = by
            self.steps.append(step)
            if type(step) is Map:
                self.canvas = step.canvas
            elif type(step) is Pixel and not step.formula.aside:
                self.channels = step.channels or self.channels
                self.encoding = step.encoding or self.encoding
            else:
                self.form = form_after((step,), self.form)

    def run_now(self, steps: Steps, form: Form, source: Pixels, destination: Pixels) -> None:
        """Run one job on the host at once, without a queue."""
        self.describe(steps, form)
        self.runner.run(steps, form, self.options, source, destination)

    def title(self) -> str:
        """The array's heading in `explain()`."""
        return self.name

    def describe(self, steps: Steps, form: Form) -> None:
        """Add the passes of these steps to the notes, if notes are being collected."""
        if self.notes is not None:
            self.notes += [f"{self.title()}:", *(f"  {line}" for line in describe(plan(steps, form, self.options)))]

    def started(self, queue: Queue, result: Pixels = None) -> Pixels:
        """Queue the jobs, and return the array that they fill, channels first. It is ready once the queue has run."""
        source = self.source
        device = device_of(self.source)
        canvas, channels, encoding = self.form
        kept = self.kept_items
        if not self.is_batch:
            sources = [source]
        elif kept is None:
            sources = source
        else:
            sources = [source[item] for item in kept]
        if result is None:
            items = (len(sources),) if self.is_batch else ()
            result = empty((*items, channels, *canvas[::-1]), encoding.dtype, device)
        gradient = getattr(source, "requires_grad", False)
        views = axis_moved(result, 1, -1) if self.is_batch else [axis_moved(result, 0, -1)]
        if gradient:  # autograd lets nothing be written into the views that iterating makes
            views = [views[item] for item in range(len(sources))]
        programs = self.item_steps or [self.steps] * len(sources)
        if self.item_steps and self.steps:
            programs = [earlier + self.steps for earlier in programs]
        if programs:
            self.describe(programs[0], self.start)
        for steps, pixels, view in zip(programs, sources, views):
            queue.add(self.name, (steps, self.start, self.options, pixels, view), device, gradient)
        return result

    def computed(self) -> Pixels:
        """Run the steps and return the result, channels first. A batch takes one launch, or torch's threads."""
        source = self.source
        if self.is_batch and len(source) == 1 and self.kept_items is None and device_of(source) is None:
            result = empty((1, self.channels, *self.canvas[::-1]), self.encoding.dtype, None)
            steps = self.item_steps[0] + self.steps if self.item_steps else self.steps
            self.run_now(steps, self.start, source[0], result[0].transpose(1, 2, 0))
        else:
            queue = Queue(self.runner)
            result = self.started(queue)
            queue.run(sys.modules["torch"].get_num_threads() if self.is_batch else 1)
        return result

    def settle(self) -> None:
        """Run the pending steps, so that `source` holds the array as it stands."""
        if self.steps or self.item_steps or self.kept_items is not None:
            self.source = axis_moved(self.computed(), int(self.is_batch), -1)
            self.start = self.form
            self.steps = []
            self.item_steps = self.kept_items = None
