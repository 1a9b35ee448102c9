"""The three phases together."""

from ..jit import evaluate
from ..steps import Branch, Form, Packed, Pixel, Recall, Step, Steps
from ..steps.flattening import hoisted, opened
from .lookahead import Start
from .passes import Begin, End, Finish, Operation, Options, Pass, Tabulation

PHASES = 3
"""The number of the planner's phases: looking ahead, splitting and lowering. A back end adds one of its own."""


_COLOURING = Pixel, Branch


def flat_steps(steps: Steps, is_mask: bool) -> Steps:
    """Return the steps with all branches and deep layers taken apart. Packed steps stay as they are.

    A step that holds a random chain of others has a structure that never recurs, so it could not be traced as a whole.
    A mask takes no such step, so for a mask they are left out.
    """
    if is_mask:
        return [step for step in steps if type(step) not in _COLOURING]
    for step in steps:
        if type(step) is Branch or (type(step) is Pixel and step.layered):
            return list(opened(hoisted(steps, "listed layer")))
    return steps


def items_of(begin: Begin, steps: Steps) -> list[Begin | Step | Finish]:
    """Return the input of the first phase, which takes it from the end."""
    flat = flat_steps(steps, begin.options.mask)
    listed = [inner for step in flat for inner in (hoisted(step.expand()) if type(step) is Packed else (step,))]
    return [begin, *listed, Finish(begin.options, begin.form.encoding, len(begin.form.canvas))]


def plan(steps: Steps, form: Form, options: Options) -> list[Pass]:
    """Return the passes that take an image of this form through the steps.

    The last pass stores its result, unless the steps end in Measures. Boundaries are run by `backends.driver`, which
    plans what lies between them. Here they only explain where passes end.
    """
    passes: list[Pass] = []
    operations: list[Operation] = []
    preceding: list[Recall | Tabulation] = []
    for item in reversed(evaluate(Start(), items_of(Begin(form, options), steps), PHASES)):
        if type(item) is Pass:
            operations = []  # filled by the items that follow
            passes.append(item._replace(operations=operations, preceding=preceding))
            preceding = []
        elif type(item) in (Recall, Tabulation):
            preceding.append(item)
        elif type(item) not in (End, Finish):
            operations.append(item)
    return passes
