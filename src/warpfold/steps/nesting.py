"""Looking inside steps, for the layers, the further steps and the arrays that they hold."""

from collections.abc import Iterable, Iterator

from .boundaries import Boundary, Readback
from .filters import Dense
from .kinds import Map, Measure, Pixel, Step, Steps
from .layers import Branch, Keep, Layer, Recall, View
from .memory import Pixels
from .parameters import Table, numbers_and_kinds
from .tables import Tabulate


def layers_of(step: Step) -> list[Layer]:
    """Return the layers that the step itself reads, without those that their steps read."""
    if type(step) is Pixel:
        return [parameter for parameter in step.parameters if type(parameter) is Layer] if step.layered else []
    if type(step) is Measure and step.around:
        return [step.around]
    return [step.layer] if type(step) is Recall else []


def _inner_runs(step: Step) -> list[Steps]:
    """Return the lists of steps that lie directly inside the step."""
    if type(step) is Branch or type(step) is Readback:
        return [step.steps]
    return [layer.steps for layer in layers_of(step)]


def nested_steps(step: Step) -> Iterator[Step]:
    """Yield the step, and all those inside it at any depth."""
    yield step
    for run in _inner_runs(step):
        for inner in run:
            yield from nested_steps(inner)


def has_boundary(step: Step) -> bool:
    return any(isinstance(inner, Boundary) for inner in nested_steps(step))


def replaces_keep(step: Step, keep: Keep) -> bool:
    """Whether the step, or one in its Branch, keeps another picture under the Keep's name."""
    inside = step.steps if type(step) is Branch else ()
    return step.structure == keep.structure or any(replaces_keep(inner, keep) for inner in inside)


def reads_keep(steps: Iterable[Step], keep: Keep) -> bool:
    """Whether any of the steps, or any inside them, reads the picture of a Keep that comes before them."""
    for step in steps:
        sources = [layer.source for layer in layers_of(step)] + list(step.reads if type(step) is Readback else ())
        if any(type(source) is Keep and source.name == keep.name for source in sources):
            return True
        if any(reads_keep(run, keep) for run in _inner_runs(step)):
            return True
        if replaces_keep(step, keep):
            break
    return False


def arrays_in(step: Step, start: int = 0) -> Iterator[tuple[int, Pixels]]:
    """Yield each array or tensor that the step reads, after the index of its address among the step's numbers.

    The indices count from `start`.
    """
    if type(step) is Dense and not step.table:
        yield start, step.kernel
    elif type(step) is Map and step.warp:
        yield from arrays_in(step.warp, start + len(step.numbers) - len(step.warp.numbers))
    elif type(step) is Branch:
        yield from _arrays_in_steps(step.steps, start)
    elif type(step) is Pixel or type(step) is Tabulate:
        start += 1  # the seed comes first
        for parameter in step.parameters:
            if type(parameter) is Table:
                yield start, parameter.values
            elif type(parameter) is Layer:
                yield from _arrays_in_layer(parameter, start)
            start += len(numbers_and_kinds([parameter])[0])
    else:
        for layer in layers_of(step):
            yield from _arrays_in_layer(layer, start + len(step.numbers) - len(layer.numbers))


def _arrays_in_steps(steps: Steps, start: int) -> Iterator[tuple[int, Pixels]]:
    for step in steps:
        yield from arrays_in(step, start)
        start += len(step.numbers)


def _arrays_in_layer(layer: Layer, start: int) -> Iterator[tuple[int, Pixels]]:
    if type(layer.source) not in (Keep, View):
        yield start, layer.source
    yield from _arrays_in_steps(
        layer.steps, start + len(layer.numbers) - sum(len(step.numbers) for step in layer.steps)
    )
