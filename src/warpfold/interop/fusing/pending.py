"""An array of another library's sample, with the steps that it has yet to take."""

import sys
from collections.abc import Sequence
from typing import TypeVar

from ...backends import Queue, Runner
from ...plan import Options, describe, plan
from ...steps import Canvas, Encoding, Form, Step, Steps, form_after, named
from ...steps.memory import Pixels, axis_moved, device_of, empty

IMAGES, MASKS = Options(), Options(mask=True)
_Pending = TypeVar("_Pending", bound="Pending")


class Pending:
    """`source` has its channels last, and the form `start`. The steps take it to `form`.

    Rules read it as transforms read a Frame. `notes` collects the lines of `explain()`.
    """

    is_batch = False
    """Whether the first axis of the source lists items."""
    kept_items: Sequence[int] | None = None
    """Which items of the source are still wanted, unless all are."""
    item_steps: list[list[Step]] | None = None
    """For each wanted item, what comes before `steps`, once items differ."""
    options = IMAGES

    def __init__(self, name: str, source: Pixels, form: Form, runner: Runner, notes: list[str] | None) -> None:
        self.name = name
        self.source = source
        self.start = self.form = form
        self.runner = runner
        self.notes = notes
        self.steps: list[Step] = []

    def __copy__(self: _Pending) -> _Pending:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), steps=self.steps[:])
        return twin

    @property
    def canvas(self) -> Canvas:
        return self.form.canvas

    @property
    def channels(self) -> int:
        return self.form.channels

    @property
    def encoding(self) -> Encoding:
        return self.form.encoding

    def add(self, steps: Steps, by: str) -> None:
        if steps:
            self.steps += named(steps, by)
            self.form = form_after(steps, self.form)

    def run_now(self, steps: Steps, form: Form, source: Pixels, destination: Pixels) -> None:
        """One job on the host, which needs no queue."""
        self.describe(steps, form)
        self.runner.run(steps, form, self.options, source, destination)

    def title(self) -> str:
        return self.name

    def describe(self, steps: Steps, form: Form) -> None:
        if self.notes is not None:
            self.notes += [f"{self.title()}:", *(f"  {line}" for line in describe(plan(steps, form, self.options)))]

    def started(self, queue: Queue, result: Pixels = None) -> Pixels:
        """The result, channels first. It is complete once the queue has run."""
        source, device, (canvas, channels, encoding) = self.source, device_of(self.source), self.form
        items = (range(len(source)) if self.kept_items is None else self.kept_items) if self.is_batch else None
        if result is None:
            lead = () if items is None else (len(items),)
            result = empty((*lead, channels, *canvas[::-1]), encoding.dtype, device)
        view = axis_moved(result, int(self.is_batch), -1)
        gradient = getattr(source, "requires_grad", False)
        pairs = [(source, view)] if items is None else [(source[item], view[at]) for at, item in enumerate(items)]
        for place, (pixels, destination) in enumerate(pairs):
            steps = self.item_steps[place] + self.steps if self.item_steps else self.steps
            if place == 0:
                self.describe(steps, self.start)
            queue.add(self.name, (steps, self.start, self.options, pixels, destination), device, gradient)
        return result

    def computed(self) -> Pixels:
        """The result, channels first. A batch takes one launch, or as many threads as torch may use."""
        source, (canvas, channels, encoding) = self.source, self.form
        if self.is_batch and len(source) == 1 and self.kept_items is None and device_of(source) is None:
            result = empty((1, channels, *canvas[::-1]), encoding.dtype, None)
            steps = self.item_steps[0] + self.steps if self.item_steps else self.steps
            self.run_now(steps, self.start, source[0], axis_moved(result[0], 0, -1))
        else:
            result = self.started(queue := Queue(self.runner))
            queue.run(sys.modules["torch"].get_num_threads() if self.is_batch else 1)
        return result

    def settle(self) -> None:
        """Run the pending steps, so that `source` holds the array as it stands."""
        if self.steps or self.item_steps or self.kept_items is not None:
            self.source = axis_moved(self.computed(), int(self.is_batch), -1)
            self.start = self.form
            self.steps = []
            self.item_steps = self.kept_items = None
