"""The three phases together."""

from typing import Any

from ..jit import evaluate
from ..steps import Form, Steps, expanded
from .lookahead import Start
from .passes import Begin, End, Finish, Operation, Options, Pass

PHASES = 3
"""Looking ahead, splitting and lowering. A back end adds one of its own."""


def items_of(begin: Begin, steps: Steps) -> list[Any]:
    """What the first phase takes, from the end."""
    return [begin, *expanded(steps), Finish(begin.options, begin.form.encoding, len(begin.form.canvas))]


def plan(steps: Steps, form: Form, options: Options) -> list[Pass]:
    """The passes that take an image of this form through the steps. The last one stores, unless Measures end them.

    Boundaries are for `backends.driver`, which plans what lies between them. Here they only explain where passes end.
    """
    passes: list[Pass] = []
    operations: list[Operation] = []
    for item in reversed(evaluate(Start(), items_of(Begin(form, options), steps), PHASES)):
        if type(item) is Pass:
            passes.append(item._replace(operations=(operations := [])))
        elif type(item) not in (End, Finish):
            operations.append(item)
    return passes
