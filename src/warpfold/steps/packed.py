"""Steps that were drawn natively, and exist only as words until something needs to look at them."""

from collections.abc import Callable

from .form import Form
from .kinds import Step, Steps


class Packed(Step):
    """Stands for `count` steps, of which none is a boundary or reads an array."""

    __slots__ = ("adds_detail", "count", "expand", "form", "magnifies", "words")

    structure = "packed"
    numbers = ()

    def __init__(
        self, words: bytes, count: int, form: Form, expand: Callable[[], Steps], magnifies: bool, adds_detail: bool
    ) -> None:
        self.words = words
        """Each step's numbers and then its fingerprint, as the planner's traces take them."""
        self.count, self.form = count, form
        """The form is the image's after them."""
        self.expand = expand
        """Draws the same steps again, in Python."""
        self.magnifies, self.adds_detail, self.by = magnifies, adds_detail, ""


def expanded(steps: Steps) -> list[Step]:
    """The steps themselves, in place of any that are packed."""
    return [own for step in steps for own in (step.expand() if type(step) is Packed else (step,))]
