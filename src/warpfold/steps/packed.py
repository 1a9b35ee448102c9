"""Steps that were drawn by native code, and exist only as words of 8 bytes until Python needs to look at them."""

from collections.abc import Callable

from .form import Form
from .kinds import Step, Steps


class Packed(Step):
    """Stands for `count` steps, none of which is a boundary or reads an array.

    `magnifies` and `adds_detail` say whether the function of that name in `plan.rules` holds for any of them.
    """

    __slots__ = ("adds_detail", "count", "expand", "form", "magnifies", "words")

    structure = "packed"
    numbers = ()

    def __init__(
        self, words: bytes, count: int, form: Form, expand: Callable[[], Steps], magnifies: bool, adds_detail: bool
    ) -> None:
        self.words = words
        """Each step's numbers and then its fingerprint, as the planner's traces take them."""
        self.count = count
        self.form = form
        """The image's form after the steps."""
        self.expand = expand
        """Draws the same steps again, in Python."""
        self.magnifies = magnifies
        self.adds_detail = adds_detail
        self.by = ""


def expanded(steps: Steps) -> list[Step]:
    """Return the steps, with each Packed one replaced by those that it stands for."""
    return [inner for step in steps for inner in (step.expand() if type(step) is Packed else (step,))]
