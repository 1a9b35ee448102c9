"""A pass's places as the parameters of `Positions`."""

from functools import cache

from ...plan import Pass, Place
from ...steps import Matrix
from ...steps.matrix import is_projective
from .positions import AXIS_BYTES, Route, bend
from .program import Program

_route = cache(Route)


class Places:
    """Adds a pass's bends to the program when a place first needs them."""

    __slots__ = ("exact", "kept", "one", "program")

    def __init__(self, program: Program, one: Pass) -> None:
        self.program, self.one = program, one
        self.exact = one.kernel is None or one.kernel == "nearest"
        self.kept = [0]

    def find(self, place: Place) -> tuple[Route, int, Matrix]:
        base, matrix = place
        while base >= len(self.kept):
            step = self.one.bends[len(self.kept) - 1]
            route, kept, own = self.find(step.place)
            self.kept.append(self.program.reserve(AXIS_BYTES * route.dims))
            self.program.spans.append(bend(route, step.border)(kept, *own, *step.canvas, self.kept[-1]))
        return (
            _route(2 if len(matrix) == 9 else 3, is_projective(matrix), base > 0, self.exact),
            self.kept[base],
            matrix,
        )
