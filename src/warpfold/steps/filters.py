"""Steps that read a pixel's neighbours."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from .kinds import Step


class Filter(Step):
    """A separable neighbourhood: an odd number of weights for each axis, x first, applied as a correlation."""

    __slots__ = ("border", "weights")

    def __init__(self, weights: Sequence[tuple[float, ...]], border: str = "reflect_101") -> None:
        self.weights, self.border = weights, border
        self.structure, self.numbers = (Filter, border, *map(len, weights)), sum(weights, ())

    def _unpack(self, numbers: tuple[Any, ...]) -> None:
        rest = iter(numbers)
        self.weights = [tuple(islice(rest, len(weights))) for weights in self.weights]

    def describe(self) -> str:
        return "x".join(str(len(weights)) for weights in reversed(self.weights)) + " filter"

    def for_mask(self) -> Step | None:
        """What it does to a mask."""
        return None
