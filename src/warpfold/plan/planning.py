"""The three phases together."""

from typing import Any

from ..jit import evaluate
from ..steps import Branch, Form, Packed, Pixel, Recall, Steps
from ..steps.flattening import hoisted, opened
from .lookahead import Start
from .passes import Begin, End, Finish, Operation, Options, Pass, Tabulation

PHASES = 3
"""Looking ahead, splitting and lowering. A back end adds one of its own."""


_COLOURING = Pixel, Branch


def flat_steps(steps: Steps, is_mask: bool) -> Steps:
    """As the first phase takes them, but for those that are Packed.

    A step that holds a random chain of others has a structure that never recurs. So it is taken apart here, or for a
    mask left out.
    """
    if is_mask:
        return [step for step in steps if type(step) not in _COLOURING]
    return list(opened(hoisted(steps, "listed layer")))


def items_of(begin: Begin, steps: Steps) -> list[Any]:
    """What the first phase takes, from the end."""
    flat = flat_steps(steps, begin.options.mask)
    listed = [own for step in flat for own in (hoisted(step.expand()) if type(step) is Packed else (step,))]
    return [begin, *listed, Finish(begin.options, begin.form.encoding, len(begin.form.canvas))]


def plan(steps: Steps, form: Form, options: Options) -> list[Pass]:
    """The passes that take an image of this form through the steps. The last one stores, unless Measures end them.

    Boundaries are for `backends.driver`, which plans what lies between them. Here they only explain where passes end.
    """
    passes: list[Pass] = []
    operations: list[Operation] = []
    preceding: list[Recall | Tabulation] = []
    for item in reversed(evaluate(Start(), items_of(Begin(form, options), steps), PHASES)):
        if type(item) is Pass:
            passes.append(item._replace(operations=(operations := []), preceding=preceding))
            preceding = []
        elif type(item) in (Recall, Tabulation):
            preceding.append(item)
        elif type(item) not in (End, Finish):
            operations.append(item)
    return passes
