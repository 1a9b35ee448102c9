"""Turning steps that hold other steps into a flat list, each item of which the planner can trace by itself."""

from collections.abc import Iterator

from .kinds import Pixel, Step, Steps, named
from .layers import Branch, Keep, Layer, Recall, split_last_pass


class Scope(Step):
    """Marks the start or the end of a layer's steps. What they keep or measure hides the same name outside them."""

    __slots__ = ("opens",)

    def __init__(self, opens: bool) -> None:
        self.opens = opens
        self.structure = Scope, opens
        self.numbers = ()


def is_deep(parameter: object) -> bool:
    """Whether the parameter is a Layer with more steps than fit in the pass that reads it."""
    return type(parameter) is Layer and bool(split_last_pass(parameter.steps)[0])


def hoisted(steps: Steps, prefix: str = "layer") -> list[Step]:
    """Return the steps with the first part of each deep layer moved out into a Branch, which ends in a Keep.

    The layer then reads that Keep, whose name starts with `prefix`. The Branch is inserted after the last Keep or
    Branch, or else at the start, since no pass has to end early for it there.
    """
    result: list[Step] = []
    anchor = count = 0
    for step in steps:
        if type(step) is Branch:
            step = named([Branch(*hoisted(named(step.steps, step.by), prefix))], step.by)[0]
        elif type(step) is Pixel and step.layered and any(map(is_deep, step.parameters)):
            parameters = list(step.parameters)
            for index, layer in enumerate(parameters):
                if is_deep(layer):
                    first, last = split_last_pass(layer.steps)
                    kept = Keep((prefix, count))
                    inner = Recall(layer.with_steps(())), *first
                    branch = Branch(Scope(opens=True), *hoisted(named(inner, step.by)), Scope(opens=False), kept)
                    result.insert(anchor + count, named([branch], step.by)[0])
                    parameters[index] = Layer(kept, last)
                    count += 1
            step = step.given(parameters)
        result.append(step)
        if type(step) in (Keep, Branch):
            anchor = len(result)
            count = 0
    return result


def _height(branch: Branch) -> int:
    """How deeply branches nest in this one, counting itself. Nested branches thus keep under different names."""
    return 1 + max((_height(step) for step in branch.steps if type(step) is Branch), default=0)


def parts_of(branch: Branch) -> Steps:
    """Return the steps that a Branch stands for: a Keep of the image, its own steps, and a Recall of the image."""
    kept = Keep(("branch", _height(branch)))
    return named([kept, *branch.steps, Recall(Layer(kept))], branch.by)


def opened(steps: Steps) -> Iterator[Step]:
    """Yield the steps, with each Branch at any depth replaced by its parts."""
    for step in steps:
        yield from opened(parts_of(step)) if type(step) is Branch else (step,)
