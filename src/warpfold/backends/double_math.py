"""The part of `TableMath` that is the same in every back end that generates code."""

from typing import Any, ClassVar

from ..steps import Value


class DoubleMath:
    """Computes in doubles with a back end's code builder. `exp` and `log` keep the precision of float32."""

    code: Any
    """The back end's builder of code."""
    single_type: ClassVar[object]
    double_type: ClassVar[object]

    def _double(self, a: Value) -> Value:
        """Convert a number or a traced value to a traced double."""
        raise NotImplementedError

    def where(self, condition: Value, a: Value, b: Value) -> Value:
        return self.code.where(condition, self._double(a), self._double(b))

    def floor(self, a: Value) -> Value:
        return self.code.floor(self._double(a))

    def sqrt(self, a: Value) -> Value:
        return self.code.sqrt(self._double(a))

    def exp(self, a: Value) -> Value:
        return self.code.exp(a.to(self.single_type)).to(self.double_type)

    def log(self, a: Value) -> Value:
        return self.code.log(a.to(self.single_type)).to(self.double_type)

    def to_float(self, bits: Value) -> Value:
        return bits.to(self.double_type)

    def single(self, a: Value) -> Value:
        return a.to(self.single_type).to(self.double_type)
