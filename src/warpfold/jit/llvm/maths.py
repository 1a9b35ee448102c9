"""The formulas' namespace, on traced values."""

import math
from collections.abc import Sequence
from typing import Any

from llvmlite import ir

from ...steps import Value, clip
from .values import F32, I32, Traced


def _polynomial(x: Traced, coefficients: Sequence[float]) -> Traced:
    """Lowest power first."""
    total = x.like(coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        total = total * x + coefficient
    return total


class VectorMath:
    position: Sequence[Value]
    channel: Value
    seed: Value

    def __init__(self, builder: Any) -> None:
        self.builder, builder.float_flags = builder, ["contract", "nsz"]

    def round_each_operation(self) -> None:
        """From here on, as Python does: no product is fused with a sum."""
        self.builder.float_flags = []

    def constant(self, value: Any, kind: Any = F32) -> Traced:
        """`value` as a traced value; a Python number becomes this kind."""
        return Traced(self.builder, ir.Constant(kind, None)).like(value)

    def _pair(self, a: Value, b: Value) -> tuple[Traced, Traced]:
        return b.paired(a)[::-1] if isinstance(b, Traced) else self.constant(a).paired(b)

    def where(self, condition: Value, a: Value, b: Value) -> Traced:
        a, b = (value.spread(value.lanes or condition.lanes) for value in self._pair(a, b))
        return a.derive(self.builder.select(condition.raw, a.raw, b.raw))

    def minimum(self, a: Value, b: Value) -> Traced:
        a, b = self._pair(a, b)
        return self.where(a < b, a, b)

    def maximum(self, a: Value, b: Value) -> Traced:
        a, b = self._pair(a, b)
        return self.where(a > b, a, b)

    def floor(self, a: Value) -> Traced:
        return self.constant(a).intrinsic("floor")

    def sqrt(self, a: Value) -> Traced:
        return self.constant(a).intrinsic("sqrt")

    def exp(self, a: Value) -> Traced:
        """2 ** n * e ** rest, with a Taylor series for the small rest. The result stays a finite, normal float."""
        a = clip(self, a, -87.0, 88.0)
        n = self.floor(a * (1 / math.log(2)) + 0.5)
        series = _polynomial(a - n * math.log(2), [1 / math.factorial(k) for k in range(7)])
        return series * ((n.to(I32) + 127) << 23).view(F32)

    def log(self, a: Value) -> Traced:
        """For a > 0: split off a power of two, leaving m near 1, and log m = 2 atanh((m - 1) / (m + 1))."""
        root_half = 0x3F3504F3
        shifted = self.constant(a).view(I32) + (0x3F800000 - root_half)
        m = ((shifted & 0x7FFFFF) + root_half).view(F32)
        s = (m - 1.0) / (m + 1.0)
        return s * _polynomial(s * s, [2, 2 / 3, 2 / 5, 2 / 7]) + ((shifted >> 23) - 127).to(F32) * math.log(2)

    def sin(self, a: Value) -> Traced:
        """Reflect into a quarter turn either side of 0, then a Taylor series."""
        turns = self.constant(a) * (0.5 / math.pi) + 0.25
        x = (0.25 - abs(turns - self.floor(turns) - 0.5)) * (2 * math.pi)
        return x * _polynomial(x * x, [(-1) ** k / math.factorial(2 * k + 1) for k in range(6)])

    def cos(self, a: Value) -> Traced:
        return self.sin(a + math.pi / 2)

    def to_bits(self, a: Value) -> Traced:
        return clip(self, a, -2e9, 2e9).to(I32)

    def to_float(self, bits: Value) -> Traced:
        return bits.to(F32)
