"""A scalar or vector in generated code. Each Python operator on it appends one LLVM instruction."""

import operator
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import Any

from llvmlite import ir

Type = Any
BIT, I8, I16, I32, I64 = (ir.IntType(bits) for bits in (1, 8, 16, 32, 64))
F16, F32, F64, POINTER = ir.HalfType(), ir.FloatType(), ir.DoubleType(), ir.PointerType()
_FLOATS = {"half": 16, "float": 32, "double": 64}


def vector(kind: Type, lanes: int) -> Type:
    """`lanes` of a kind; the kind itself for 0."""
    return ir.VectorType(kind, lanes) if lanes else kind


def _bits(kind: Type) -> int:
    return _FLOATS.get(str(kind)) or kind.width


def _arithmetic(on_floats: str, on_integers: str, reflected: bool = False) -> Callable[..., "Traced"]:
    def method(self: "Traced", other: Any) -> "Traced":
        a, b = self.paired(other)[:: -1 if reflected else 1]
        if a.is_float:
            return a.derive(getattr(a.builder, on_floats)(a.raw, b.raw, flags=a.builder.float_flags))
        return a.derive(getattr(a.builder, on_integers)(a.raw, b.raw))

    return method


def _comparison(sign: str) -> Callable[..., Any]:
    def method(self: "Traced", other: Any) -> "Traced":
        a, b = self.paired(other)
        floats = a.builder.fcmp_unordered if sign == "!=" else a.builder.fcmp_ordered
        return a.derive((floats if a.is_float else a.builder.icmp_signed)(sign, a.raw, b.raw))

    return method


class Traced:
    def __init__(self, builder: Any, raw: Any) -> None:
        self.builder, self.raw = builder, raw
        self.lanes: int = getattr(raw.type, "count", 0)
        self.kind: Type = raw.type.element if self.lanes else raw.type
        self.is_float = str(self.kind) in _FLOATS

    def derive(self, raw: Any) -> "Traced":
        return Traced(self.builder, raw)

    def like(self, other: Any) -> "Traced":
        """`other` as a traced value; a Python number takes this one's kind."""
        if isinstance(other, Traced):
            return other
        return self.derive(ir.Constant(self.kind, float(other) if self.is_float else int(other)))

    def paired(self, other: Any) -> tuple["Traced", "Traced"]:
        other = self.like(other)
        lanes = self.lanes or other.lanes
        return self.spread(lanes), other.spread(lanes)

    def spread(self, lanes: int) -> "Traced":
        if self.lanes == lanes:
            return self
        first = self.builder.insert_element(ir.Constant(vector(self.kind, 1), ir.Undefined), self.raw, I32(0))
        return self.derive(first).shuffle([0] * lanes)

    def shuffle(self, order: Sequence[int], other: "Traced | None" = None) -> "Traced":
        """The lanes in `order`, counting on through those of `other`."""
        second = self if other is None else other
        picks = ir.Constant(vector(I32, len(order)), list(order))
        return self.derive(self.builder.shuffle_vector(self.raw, second.raw, picks))

    def to(self, kind: Type, signed: bool = True) -> "Traced":
        """The same number in another kind. A float must fit the integer kind that it is truncated to."""
        if kind == self.kind:
            return self
        build, widens = self.builder, _bits(kind) > _bits(self.kind)
        if self.is_float:
            to_integer = build.fptosi if signed else build.fptoui
            cast = (build.fpext if widens else build.fptrunc) if str(kind) in _FLOATS else to_integer
        elif str(kind) in _FLOATS:
            cast = build.sitofp if signed else build.uitofp
        else:
            cast = (build.sext if signed else build.zext) if widens else build.trunc
        return self.derive(cast(self.raw, vector(kind, self.lanes)))

    def view(self, kind: Type, lanes: int | None = None) -> "Traced":
        """The same bits as another kind."""
        return self.derive(self.builder.bitcast(self.raw, vector(kind, self.lanes if lanes is None else lanes)))

    def as_pointer(self) -> "Traced":
        return self.derive(self.builder.inttoptr(self.raw, POINTER))

    def call(self, name: str, result: Type, *others: "Traced") -> "Traced":
        """The intrinsic `name` of this value and the others."""
        module, arguments = self.builder.module, [value.raw for value in (self, *others)]
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.derive(
            self.builder.call(module.globals.get(name) or ir.Function(module, signature, name), arguments)
        )

    def intrinsic(self, name: str, *others: "Traced") -> "Traced":
        """An intrinsic that is overloaded on this value's type, and returns it."""
        suffix = (f"v{self.lanes}" if self.lanes else "") + ("f" if self.is_float else "i") + str(_bits(self.kind))
        return self.call(f"llvm.{name}.{suffix}", self.raw.type, *others)

    def reduced(self, operation: str) -> "Traced":
        """The lanes of an integer vector, combined by "or", "umin", "umax" or the like."""
        return self.call(f"llvm.vector.reduce.{operation}.v{self.lanes}{self.kind}", self.kind)

    def fused(self, factor: "Traced", offset: "Traced") -> "Traced":
        """`self * factor + offset`, which LLVM can't pull apart to move a shuffle in between."""
        return self.intrinsic("fmuladd", factor.spread(self.lanes), offset.spread(self.lanes))

    def any(self) -> "Traced":
        return self.view(ir.IntType(self.lanes), 0) != 0

    def all(self) -> "Traced":
        return self.view(ir.IntType(self.lanes), 0) == -1

    def load(self, kind: Type, lanes: int = 0) -> "Traced":
        return self.derive(self.builder.load(self.raw, typ=vector(kind, lanes), align=1))

    def load_acquiring(self) -> "Traced":
        """An aligned word that another thread may be publishing."""
        return self.derive(self.builder.load_atomic(self.raw, "acquire", 8, typ=I64))

    def store(self, value: "Traced") -> None:
        self.builder.store(value.raw, self.raw, align=1)

    def overwrite(self, floats: "Traced") -> None:
        """Store what may partly be there already. LLVM would make that a masked store, which is very slow on AMD."""
        self.store(floats.intrinsic("arithmetic.fence"))

    def store_shuffled(self, value: "Traced", order: Sequence[int]) -> None:
        """In pieces of a power of two lanes. LLVM would build a vector of any other length lane by lane."""
        start, size = 0, _bits(value.kind) // 8
        while start < len(order):
            piece = order[start : start + min(1 << (len(order) - start).bit_length() - 1, value.lanes)]
            (self + start * size).store(value.shuffle(piece))
            start += len(piece)

    def halved(self, times: int) -> "Traced":
        """`>>` of a signed integer."""
        return self.derive(self.builder.ashr(self.raw, self.like(times).spread(self.lanes).raw))

    def prefetch(self) -> None:
        """Start to bring this address into the cache. It need not be valid."""
        self.call("llvm.prefetch.p0", ir.VoidType(), *(self.derive(I32(flag)) for flag in (0, 3, 1)))

    def __add__(self, other: Any) -> "Traced":
        if self.kind != POINTER:
            return self.__radd__(other)
        distance = other.raw if isinstance(other, Traced) else I64(other)
        return self.derive(self.builder.gep(self.raw, [distance], source_etype=I8))

    def __getitem__(self, lane: int) -> "Traced":
        return self.derive(self.builder.extract_element(self.raw, I32(lane)))

    def __neg__(self) -> "Traced":
        return self.derive((self.builder.fneg if self.is_float else self.builder.neg)(self.raw))

    def __abs__(self) -> "Traced":
        return self.intrinsic("fabs")

    def __invert__(self) -> "Traced":
        return self ^ -1

    def __bool__(self) -> bool:
        raise TypeError("a formula can't branch on a pixel's value: use xp.where, & and |")

    __radd__ = _arithmetic("fadd", "add")
    __sub__, __rsub__ = _arithmetic("fsub", "sub"), _arithmetic("fsub", "sub", reflected=True)
    __mul__ = __rmul__ = _arithmetic("fmul", "mul")
    __truediv__, __rtruediv__ = _arithmetic("fdiv", ""), _arithmetic("fdiv", "", reflected=True)
    __floordiv__ = _arithmetic("", "sdiv")
    __and__, __or__, __xor__ = (_arithmetic("", name) for name in ("and_", "or_", "xor"))
    __lshift__, __rshift__ = _arithmetic("", "shl"), _arithmetic("", "lshr")
    __lt__, __le__, __gt__, __ge__ = (_comparison(sign) for sign in ("<", "<=", ">", ">="))
    __eq__ = _comparison("==")
    __ne__ = _comparison("!=")


def pack(scalars: Sequence[Traced]) -> Traced:
    """One vector of these scalars."""
    first = scalars[0]
    raw = ir.Constant(vector(first.kind, len(scalars)), ir.Undefined)
    for lane, scalar in enumerate(scalars):
        raw = first.builder.insert_element(raw, scalar.raw, I32(lane))
    return first.derive(raw)


def join(vectors: Sequence[Traced]) -> Traced:
    """Equally long vectors end to end, and then junk up to a power of two of them."""
    while len(vectors) > 1:
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]])
        vectors = [a.shuffle(range(2 * a.lanes), b) for a, b in pairs]
    return vectors[0]


def total(values: Iterable[Traced]) -> Traced:
    return reduce(operator.add, values)


def product(values: Iterable[Traced]) -> Traced:
    return reduce(operator.mul, values)


def every(conditions: Iterable[Traced]) -> Traced:
    return reduce(operator.and_, conditions)
