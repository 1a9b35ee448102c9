"""Looking inside steps, for the layers, the further steps and the arrays that they hold."""

from collections.abc import Iterable, Iterator
from typing import Any

from .boundaries import Boundary, Readback
from .filters import Dense
from .kinds import Map, Measure, Pixel, Step, Steps
from .layers import Branch, Keep, Layer, Recall, View
from .parameters import Table, numbers_and_kinds
from .tables import Tabulate


def layers_of(step: Step) -> list[Layer]:
    """Those that the step itself reads."""
    if type(step) is Pixel:
        return [own for own in step.parameters if type(own) is Layer] if step.layered else []
    if type(step) is Measure and step.around:
        return [step.around]
    return [step.layer] if type(step) is Recall else []


def _inner_runs(step: Step) -> list[Steps]:
    if type(step) is Branch or type(step) is Readback:
        return [step.steps]
    return [layer.steps for layer in layers_of(step)]


def nested_steps(step: Step) -> Iterator[Step]:
    """The step, and all those inside it."""
    yield step
    for run in _inner_runs(step):
        for own in run:
            yield from nested_steps(own)


def has_boundary(step: Step) -> bool:
    return any(isinstance(own, Boundary) for own in nested_steps(step))


def replaces_keep(step: Step, keep: Keep) -> bool:
    """Whether later steps find another picture under the Keep's name."""
    inside = step.steps if type(step) is Branch else ()
    return step.structure == keep.structure or any(replaces_keep(own, keep) for own in inside)


def reads_keep(steps: Iterable[Step], keep: Keep) -> bool:
    """Whether any of the steps, or any inside them, reads what this Keep before them holds."""
    for step in steps:
        sources = [layer.source for layer in layers_of(step)] + list(step.reads if type(step) is Readback else ())
        if any(type(source) is Keep and source.name == keep.name for source in sources):
            return True
        if any(reads_keep(run, keep) for run in _inner_runs(step)):
            return True
        if replaces_keep(step, keep):
            break
    return False


def arrays_in(step: Step, start: int = 0) -> Iterator[tuple[int, Any]]:
    """Each array or tensor that the step reads, with the place of its address among the step's numbers."""
    if type(step) is Dense and not step.table:
        yield start, step.kernel
    elif type(step) is Map and step.warp:
        yield from arrays_in(step.warp, start + len(step.numbers) - len(step.warp.numbers))
    elif type(step) is Branch:
        yield from _arrays_in_steps(step.steps, start)
    elif type(step) is Pixel or type(step) is Tabulate:
        start += 1
        for parameter in step.parameters:
            if type(parameter) is Table:
                yield start, parameter.values
            elif type(parameter) is Layer:
                yield from _arrays_in_layer(parameter, start)
            start += len(numbers_and_kinds([parameter])[0])
    else:
        for layer in layers_of(step):
            yield from _arrays_in_layer(layer, start + len(step.numbers) - len(layer.numbers))


def _arrays_in_steps(steps: Steps, start: int) -> Iterator[tuple[int, Any]]:
    for step in steps:
        yield from arrays_in(step, start)
        start += len(step.numbers)


def _arrays_in_layer(layer: Layer, start: int) -> Iterator[tuple[int, Any]]:
    if type(layer.source) not in (Keep, View):
        yield start, layer.source
    yield from _arrays_in_steps(layer.steps, start + len(layer.numbers) - sum(len(own.numbers) for own in layer.steps))
