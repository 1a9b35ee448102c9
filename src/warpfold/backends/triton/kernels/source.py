"""Values that write Triton source as they are used, and the formulas' namespace over them."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager

from ....steps import Value

BIT, I32, U32, I64, F32, F64 = "tl.int1", "tl.int32", "tl.uint32", "tl.int64", "tl.float32", "tl.float64"
_RANKED = BIT, "tl.uint8", "tl.uint16", I32, U32, I64, F32, F64
"""The kinds in order of promotion. Where two meet, the later one wins."""


def _infix(sign: str, result: str | None = None) -> tuple[Callable[..., "Traced"], Callable[..., "Traced"]]:
    def forwards(self: "Traced", other: Value) -> "Traced":
        return self.source.call(f"{{}} {sign} {{}}", self, other, kind=result)

    def backwards(self: "Traced", other: Value) -> "Traced":
        return self.source.call(f"{{}} {sign} {{}}", other, self, kind=result)

    return forwards, backwards


class Traced:
    """One number for the block, or one for each of its pixels if it is `wide`."""

    __array_ufunc__ = None

    def __init__(self, source: "Source", name: str, kind: str, wide: bool) -> None:
        self.source = source
        self.name = name
        self.kind = kind
        self.wide = wide

    def to(self, kind: str) -> "Traced":
        return self if kind == self.kind else self.source.let(f"{self.name}.to({kind})", kind, self.wide)

    def view(self, kind: str) -> "Traced":
        """Return the same bits as another kind."""
        return self.source.let(f"{self.name}.to({kind}, bitcast=True)", kind, self.wide)

    def spread(self, wide: bool = True) -> "Traced":
        """Return the value broadcast to all the block's pixels, unless `wide` is false."""
        if self.wide or not wide:
            return self
        return self.source.let(f"tl.broadcast_to({self.name}, [BLOCK])", self.kind, True)

    def pointer(self, kind: str) -> str:
        return f"{self.name}.to(tl.pointer_type({kind}))"

    def load(self, kind: str) -> "Traced":
        """Load a value from this address."""
        return self.source.let(f"tl.load({self.pointer(kind)})", kind, self.wide)

    def __neg__(self) -> "Traced":
        return self * -1

    def __abs__(self) -> "Traced":
        return self.source.call("tl.abs({})", self)

    def __invert__(self) -> "Traced":
        return self.source.call("~{}", self)

    def __bool__(self) -> bool:
        raise TypeError("a formula can't branch on a value: use xp.where")

    def __truediv__(self, other: Value) -> "Traced":
        return self.source.divide(self, other)

    def __rtruediv__(self, other: Value) -> "Traced":
        return self.source.divide(other, self)

    __add__, __radd__ = _infix("+")
    __sub__, __rsub__ = _infix("-")
    __mul__, __rmul__ = _infix("*")
    __and__, __rand__ = _infix("&")
    __or__, __ror__ = _infix("|")
    __xor__, __rxor__ = _infix("^")
    __floordiv__, __lshift__, __rshift__ = (_infix(sign)[0] for sign in ("//", "<<", ">>"))
    __lt__, __le__, __gt__, __ge__ = (_infix(sign, BIT)[0] for sign in ("<", "<=", ">", ">="))
    __eq__, __ne__ = (_infix(sign, BIT)[0] for sign in ("==", "!="))  # type: ignore[assignment]


class Variable:
    """A value that changes in loops and branches."""

    def __init__(self, source: "Source", name: str, kind: str, wide: bool) -> None:
        self.source = source
        self.name = name
        self.kind = kind
        self.wide = wide

    @property
    def value(self) -> Traced:
        return self.source.let(self.name, self.kind, self.wide)

    @value.setter
    def value(self, value: Value) -> None:
        self.source.emit(f"{self.name} = {self.source.traced(value, self.kind).spread(self.wide).name}")


def _unary(template: str) -> Callable[["Source", Value], Traced]:
    return lambda self, a: self.call(template, a)


class Source:
    """Lines of source. Local names start with `$`, which the kernel replaces with a prefix for each operation."""

    position: Sequence[Value] = ()
    channel: Value = None
    seed: Value = None

    def __init__(self) -> None:
        self._constants: dict[str, Traced] = {}
        self._lines: list[str] = []
        self._depth = self._names = 0

    def lines(self) -> list[str]:
        return [f"{constant.name} = {text}" for text, constant in self._constants.items()] + self._lines

    def emit(self, line: str) -> None:
        self._lines.append("    " * self._depth + line)

    def _name(self) -> str:
        self._names += 1
        return f"${self._names}"

    def let(self, expression: str, kind: str, wide: bool) -> Traced:
        """Emit an assignment of the expression to a new name, and return that."""
        self.emit(f"{(name := self._name())} = {expression}")
        return Traced(self, name, kind, wide)

    def traced(self, value: Value, kind: str) -> Traced:
        """Return a value or a constant as this kind. Constants spell out their type, so Triton's promotion never
        matters.
        """
        if isinstance(value, Traced):
            return value.to(kind)
        number = float(value) if kind in (F32, F64) else int(value)
        text = f"tl.full([], {number if math.isfinite(number) else f'float({str(number)!r})'}, {kind})"
        if text not in self._constants:
            self._constants[text] = Traced(self, self._name(), kind, False)
        return self._constants[text]

    def alike(self, *values: Value) -> list[Traced]:
        """Return the values, promoted to one kind."""
        kind = max((value.kind for value in values if isinstance(value, Traced)), key=_RANKED.index, default=F32)
        return [self.traced(value, kind) for value in values]

    def call(self, template: str, *values: Value, kind: str | None = None) -> Traced:
        """Emit the template with the values, promoted to one kind, in its braces."""
        given = self.alike(*values)
        if given[0].kind == BIT and any(value.wide for value in given):
            # Triton's interpreter spreads the result of comparing two single floats as a float.
            given = [value if value.wide else value.to(I32).spread() != 0 for value in given]
        expression = template.format(*(value.name for value in given))
        return self.let(expression, kind or given[0].kind, any(value.wide for value in given))

    def divide(self, a: Value, b: Value) -> Traced:
        """Divide exactly. On float32, `/` would compile to an approximation, though Triton's interpreter is exact."""
        if isinstance(a, Traced) and not isinstance(b, Traced) and abs(math.frexp(b)[0]) == 0.5 and 1e-9 < abs(b) < 1e9:
            return a if b == 1 else a * (1 / b)  # which is exact for a power of two
        a, b = self.alike(a, b)
        return self.call("tl.div_rn({}, {})" if a.kind == F32 else "{} / {}", a.spread(b.wide), b.spread(a.wide))

    def reduce(self, function: str, value: Traced) -> Traced:
        return self.let(f"tl.{function}({value.spread().name}, 0)", value.kind, False)

    def lane(self) -> Traced:
        return self.let("tl.arange(0, BLOCK)", I32, True)

    def store(self, address: Traced, value: Traced, mask: Traced | None = None) -> None:
        masked = None if mask is None else mask.name
        self.emit(f"tl.store({address.pointer(value.kind)}, {value.name}, mask={masked})")

    def atomic(self, function: str, address: Traced, value: Traced, mask: Traced | None = None) -> None:
        masked = "" if mask is None else f", mask={mask.name}"
        self.emit(f"tl.atomic_{function}({address.pointer(value.kind)}, {value.name}{masked}, sem='relaxed')")

    def variable(self, initial: Value, kind: str = F32, wide: bool = True) -> Variable:
        variable = Variable(self, self._name(), kind, wide)
        variable.value = initial
        return variable

    @contextmanager
    def _nested(self, head: str) -> Iterator[None]:
        self.emit(head)
        self._depth += 1
        yield
        self._depth -= 1

    def when(self, condition: Traced) -> AbstractContextManager[None]:
        return self._nested(f"if {condition.name}:")

    def below(self, variable: Variable, limit: Traced | int) -> AbstractContextManager[None]:
        """Open a loop that goes on for as long as the variable is below the limit."""
        return self._nested(f"while {variable.name} < {self.traced(limit, variable.kind).name}:")

    def times(self, count: Traced | int) -> Iterator[Value]:
        """Loop from 0 to count - 1. The loop is unrolled if `count` is a Python number."""
        if isinstance(count, int):
            yield from range(count)
            return
        index = self.variable(0, I32, wide=False)
        with self.below(index, count):
            yield (current := index.value)
            index.value = current + 1

    def where(self, condition: Value, a: Value, b: Value) -> Value:
        if not isinstance(condition, Traced):
            return a if condition else b
        a, b = self.alike(a, b)
        return self.let(f"tl.where({condition.name}, {a.name}, {b.name})", a.kind, condition.wide or a.wide or b.wide)

    def minimum(self, a: Value, b: Value) -> Value:
        return self.where(a < b, a, b)

    def maximum(self, a: Value, b: Value) -> Value:
        return self.where(a > b, a, b)

    floor, exp, log, sin, cos = (_unary(f"tl.{name}({{}})") for name in ("floor", "exp", "log", "sin", "cos"))

    def sqrt(self, a: Value) -> Traced:
        """Take an exact square root. On float32, `tl.sqrt` is an approximation."""
        return self.call("tl.sqrt({})" if getattr(a, "kind", F32) == F64 else "tl.sqrt_rn({})", a)

    def to_bits(self, a: Value) -> Value:
        return self.traced(a, F32).to(I32).view(U32)

    def to_float(self, bits: Value) -> Value:
        return bits.to(F32)
