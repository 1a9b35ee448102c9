"""Which stretch of a span lies within bounds. Along a row, an affine map's positions lie on a line, so that is solved
once for the span and not tested for each pixel."""

from collections.abc import Iterator

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F64, Traced
from ....steps import clip
from ..stage import Code


class Stretch:
    """The indices below a count at which some lines are all within their bounds. A vector of counts is of many rows."""

    def __init__(self, code: Code, count: Traced) -> None:
        self.code, self.count = code, count
        self._low, self._high = code.variable(0, F64, count.lanes), code.variable(count.to(F64))

    def narrow(self, first: Traced, step: Traced, reach: Traced) -> None:
        """To where `abs(first + step * index) < reach`."""
        code, inverse = self.code, 1.0 / self.code.maximum(abs(step), 1e-30)
        behind = first * code.where(step < 0.0, step.like(1), -1.0)
        self._low.value = code.maximum((behind - reach) * inverse, self._low.value)
        self._high.value = code.minimum((behind + reach) * inverse + 1.0, self._high.value)

    def _ends(self) -> list[Traced]:
        return [
            clip(self.code, end.value, 0.0, self.count.to(F64)).to(self.count.kind) for end in (self._low, self._high)
        ]

    def touched(self) -> tuple[Traced, Traced]:
        """The start and the stop of the vectors that have any such index."""
        low, high = self._ends()
        return low & -LANES, self.code.maximum((high + LANES - 1) & -LANES, low & -LANES)

    def covered(self) -> tuple[Traced, Traced]:
        """The same for the vectors that have no other. The stop may come before the start."""
        code, (low, high) = self.code, self._ends()
        start = code.where(self._low.value > 0.0, low + LANES, 0)
        return start & -LANES, code.where(high == self.count, high + LANES - 1, high) & -LANES


def fringe(inner: Stretch, outer: Stretch) -> Iterator[tuple[Traced, bool]]:
    """The vectors that are not wholly in the inner stretch, and whether each is wholly outside the outer one."""
    code, (first, last) = inner.code, inner.covered()
    code.finish_if((first == 0) & (last >= code.count))
    start, stop = outer.touched()
    for index in around(code, start.like(0), start, stop, code.count):
        yield index, True
    for index in around(code, start, first, code.maximum(first, last), stop):
        yield index, False


def around(code: Code, start: Traced, gap: Traced, gap_end: Traced, stop: Traced) -> Iterator[Traced]:
    """The vectors from the start to the stop, but for those in the gap."""
    index = code.variable(code.where(start >= gap, code.maximum(start, gap_end), start))
    with code.loop(lambda: index.value < stop):
        current = index.value
        yield current
        index.value = code.where(current + LANES == gap, gap_end, current + LANES)
