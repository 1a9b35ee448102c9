"""Which source pixels a vector of positions reads along one axis, and with what weights."""

from ....jit.llvm.target import LANES
from ....jit.llvm.values import F32, I32, Traced
from ....steps import clip
from ....steps.sampling import KERNELS, first_tap, fold
from ..stage import Code

TAP_BYTES = 2 * LANES * 4
"""A tap is a vector of indices and a vector of weights."""


def tap_indices(taps: Traced, tap: Traced | int) -> Traced:
    return taps + tap * TAP_BYTES


def tap_weights(taps: Traced, tap: Traced | int) -> Traced:
    return taps + tap * TAP_BYTES + LANES * 4


class Axis:
    """One axis of an interpolation. It declares the source's size, the kernel's width, and the number of taps."""

    def __init__(self, code: Code) -> None:
        self.code = code
        self.size, self.width = code.parameters(2, F32)
        self.count = code.parameter()

    def write_taps(self, taps: Traced, position: Traced, kernel_name: str, border: str) -> None:
        """Write a vector's taps. Whatever the positions, the indices lie inside the source and the weights sum to 1."""
        code = self.code
        kernel = KERNELS[kernel_name]
        reach = self.width * kernel.radius + kernel.margin
        first = first_tap(code, position, reach.to(position.kind))
        # Far out, rounding could put the first tap anywhere, and leave no weight at all.
        gap = clip(code, (first - position).to(F32), -reach, 1.0 - reach)
        total = code.variable(0, F32, LANES)
        for tap in code.range(0, self.count):
            centre = first + tap.to(position.kind)
            tap_indices(taps, tap).store(fold(code, centre, self.size.to(position.kind), border).to(I32))
            weight = kernel.weight(code, abs(gap + tap.to(F32)), self.width)
            tap_weights(taps, tap).store(weight)
            total.value = total.value + weight
        scale = 1.0 / total.value
        for tap in code.range(0, self.count):
            tap_weights(taps, tap).store(tap_weights(taps, tap).load(F32, LANES) * scale)
