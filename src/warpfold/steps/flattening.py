"""Turning steps that hold other steps into a flat list, each item of which the planner can trace by itself."""

from collections.abc import Iterator

from .kinds import Pixel, Step, Steps, named
from .layers import Branch, Keep, Layer, Recall, split_last_pass


class Scope(Step):
    """Opens or closes the steps of a layer, whose names hide those outside it."""

    __slots__ = ("opens",)

    def __init__(self, opens: bool) -> None:
        self.opens, self.structure, self.numbers = opens, (Scope, opens), ()


def is_deep(parameter: object) -> bool:
    """Whether it is a Layer with more steps than fit in its reader's pass."""
    return type(parameter) is Layer and bool(split_last_pass(parameter.steps)[0])


def hoisted(steps: Steps, prefix: str = "layer") -> list[Step]:
    """The same steps, with a Branch that computes each deep layer into a Keep, whose name has the prefix.

    The Branch goes back to the last Keep or Branch, or to the start, where no pass is cut short for it.
    """
    result: list[Step] = []
    anchor = count = 0
    for step in steps:
        if type(step) is Branch:
            step = named([Branch(*hoisted(named(step.steps, step.by), prefix))], step.by)[0]
        elif type(step) is Pixel and step.layered and any(map(is_deep, step.parameters)):
            parameters = list(step.parameters)
            for place, layer in enumerate(parameters):
                if is_deep(layer):
                    (first, last), kept = split_last_pass(layer.steps), Keep((prefix, count))
                    inner = Recall(layer.with_steps(())), *first
                    branch = Branch(Scope(opens=True), *hoisted(named(inner, step.by)), Scope(opens=False), kept)
                    result.insert(anchor + count, named([branch], step.by)[0])
                    parameters[place], count = Layer(kept, last), count + 1
            step = step.given(parameters)
        result.append(step)
        if type(step) in (Keep, Branch):
            anchor, count = len(result), 0
    return result


def _height(branch: Branch) -> int:
    return 1 + max((_height(own) for own in branch.steps if type(own) is Branch), default=0)


def parts_of(branch: Branch) -> Steps:
    """It keeps the image, takes its steps, and recalls the image."""
    kept = Keep(("branch", _height(branch)))
    return named([kept, *branch.steps, Recall(Layer(kept))], branch.by)


def opened(steps: Steps) -> Iterator[Step]:
    for step in steps:
        yield from opened(parts_of(step)) if type(step) is Branch else (step,)
