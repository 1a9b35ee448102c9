"""Clipping a span to the part that lies within bounds.

Along a row, an affine map's positions lie on a line. So the bounds are solved once for the span, and are not tested for
each pixel.
"""

from collections.abc import Iterator

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F64, Traced
from ....steps import clip
from ..stage import Code


class Interval:
    """The indices below `count` at which several linear forms are all within their bounds.

    With a vector of counts, each lane is the interval of another row.
    """

    def __init__(self, code: Code, count: Traced) -> None:
        self.code = code
        self.count = count
        self._low, self._high = code.variable(0, F64, count.lanes), code.variable(count.to(F64))

    def narrow(self, first: Traced, step: Traced, reach: Traced) -> None:
        """Keep only the indices at which `abs(first + step * index) < reach`."""
        code = self.code
        inverse = 1.0 / self.code.maximum(abs(step), 1e-30)
        behind = first * code.where(step < 0.0, step.like(1), -1.0)
        self._low.value = code.maximum((behind - reach) * inverse, self._low.value)
        self._high.value = code.minimum((behind + reach) * inverse + 1.0, self._high.value)

    def _ends(self) -> list[Traced]:
        return [
            clip(self.code, end.value, 0.0, self.count.to(F64)).to(self.count.kind) for end in (self._low, self._high)
        ]

    def touched(self) -> tuple[Traced, Traced]:
        """Return the start and the stop of the vectors that have any index in the interval."""
        low, high = self._ends()
        return low & -LANES, self.code.maximum((high + LANES - 1) & -LANES, low & -LANES)

    def covered(self) -> tuple[Traced, Traced]:
        """Return the start and the stop of the vectors that lie wholly in it. The stop may come before the start."""
        code = self.code
        low, high = self._ends()
        start = code.where(self._low.value > 0.0, low + LANES, 0)
        return start & -LANES, code.where(high == self.count, high + LANES - 1, high) & -LANES


def fringe(inner: Interval, outer: Interval) -> Iterator[tuple[Traced, bool]]:
    """Loop over the vectors that are not wholly in the inner interval, each with whether it is wholly outside the
    outer.
    """
    code = inner.code
    first, last = inner.covered()
    code.finish_if((first == 0) & (last >= code.count))
    start, stop = outer.touched()
    for index in around(code, start.like(0), start, stop, code.count):
        yield index, True
    for index in around(code, start, first, code.maximum(first, last), stop):
        yield index, False


def around(code: Code, start: Traced, gap: Traced, gap_end: Traced, stop: Traced) -> Iterator[Traced]:
    """Loop over the vectors from the start to the stop, except for those in the gap."""
    index = code.variable(code.where(start >= gap, code.maximum(start, gap_end), start))
    with code.loop(lambda: index.value < stop):
        current = index.value
        yield current
        index.value = code.where(current + LANES == gap, gap_end, current + LANES)
