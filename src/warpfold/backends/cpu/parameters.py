"""A formula's parameters: how Python packs them, and how a stage reads them."""

from collections.abc import Sequence

from ...jit.llvm.target import AVX2, AVX512, LANES
from ...jit.llvm.values import BIT, F32, F64, I16, I32, I64, POINTER, Traced, join, pack
from ...steps import Layer, Pixel, Statistic, Table, Value, clip
from ...steps.parameters import LEVELS, Curves, Stored
from .resample.separable import WINDOW, permute
from .stage import Code

Kinds = tuple[tuple[type, int], ...]
"""Each parameter's type, and its length where the code depends on that."""


def packed(
    step: Pixel,
    channels: int,
    measured: Sequence[int] = (),
    layers: Sequence[tuple[int, int]] = (),
) -> tuple[Kinds, list[float]]:
    """Return the kinds of a formula's parameters, and the words that end its stage's record.

    `measured` has the address of each Statistic, and `layers` each Layer's first plane and channel count.
    """
    mixes = step.formula.mixes
    places = iter(layers)
    addresses = iter(measured)
    kinds: list[tuple[type, int]] = []
    words: list[float] = []
    tail: list[float] = []
    for parameter in step.parameters:
        kind = type(parameter)
        length = 0
        if kind is tuple:
            tail += parameter
            length = len(parameter)
        elif kind is Statistic:
            words.append(next(addresses))
        elif kind in (Table, Stored, Curves):
            kind = Curves if kind is Curves else Table
            words += parameter.numbers
        elif kind is Layer:
            first, length = next(places)
            words += first, length > 1
        else:
            kind = float
            words.append(parameter)
        if not mixes and length not in (0, channels, 1 if kind is Layer else 0):
            raise ValueError(f"{step.by}: {length} values for {channels} channels")
        kinds.append((kind, length if mixes else 0))
    return tuple(kinds), words + tail


class Parameters:
    """A formula's parameters in a stage. It declares the words that `packed` packs, which must come last."""

    def __init__(self, code: Code, kinds: Kinds, channels: Traced | int) -> None:
        self.code = code
        self.kinds = kinds
        declared = {float: [F32], Statistic: [POINTER], Layer: [I64, I64], tuple: []}
        declared[Table] = declared[Curves] = [POINTER, I64]
        self._words = [[code.parameter(word) for word in declared[kind]] for kind, _ in kinds]
        for (kind, length), words in zip(kinds, self._words):
            if kind is tuple:
                words.append(code.tail(length or channels))

    def of_channel(self, channel: Traced | int) -> list[Value]:
        """Return the parameters' values that hold for a whole span. A layer is still only its plane's number."""
        values: list[Value] = []
        for (kind, length), words in zip(self.kinds, self._words):
            if kind in (Table, Curves):
                values.append((_CurveLookup if kind is Curves else _Lookup)(self.code, *words))
            elif kind is float:
                values.append(words[0])
            elif kind is Layer:
                values.append([words[0] + c for c in range(length)] if length else words[0] + words[1] * channel)
            else:
                numbers = [(words[0] + c * 8).load(F64).to(F32) for c in (range(length) or [channel])]
                values.append(numbers if length else numbers[0])
        return values

    def at(self, values: Sequence[Value], index: Traced, lanes: int) -> list[Value]:
        """Return the values of `of_channel`, with each layer's pixels loaded at this index of the span."""

        def loaded(plane: Value) -> Value:
            if isinstance(plane, list):
                return list(map(loaded, plane))
            return self.code.plane(plane, index).load(F32, lanes)

        return [loaded(value) if kind is Layer else value for (kind, _), value in zip(self.kinds, values)]


class _Lookup:
    """A Table as a formula sees it. Indexing it clamps the index, and loads an entry for each lane."""

    def __init__(self, code: Code, address: Traced, size: Traced) -> None:
        self.code = code
        self.address = address
        self.last = (size - 1).to(F32)

    def __getitem__(self, index: Value) -> Traced:
        cells = clip(self.code, index, 0.0, self.last).to(I32)
        if not cells.lanes:
            return (self.address + cells.to(I64) * 4).load(F32)
        return join([self._vector(cells.shuffle(range(at, at + LANES))) for at in range(0, cells.lanes, LANES)])

    def _vector(self, cells: Traced) -> Traced:
        code = self.code
        # Neighbouring pixels mostly read neighbouring entries, and one permutation then replaces a load for each.
        start = code.maximum(cells[LANES // 2] - WINDOW // 2, 0)
        found = code.variable(0, F32, LANES)
        with code.either((((cells - start) & -WINDOW) == 0).all() & AVX2) as (near, apart):
            with near:
                if AVX2:
                    first = self.address + start.to(I64) * 4
                    window = [(first + at * 4).load(F32, LANES) for at in range(0, WINDOW, LANES)]
                    found.value = permute(window, cells - start)
            with apart:
                found.value = self._gathered(cells)
        return found.value

    def _gathered(self, cells: Traced) -> Traced:
        return pack([(self.address + cells[lane].to(I64) * 4).load(F32) for lane in range(LANES)])


class _CurveLookup(_Lookup):
    """A lookup in Curves, where neighbouring pixels may differ much in level, but read only one curve or two."""

    def _vector(self, cells: Traced) -> Traced:
        code = self.code
        if not AVX512:
            return self._gathered(cells)
        found = code.variable(0, F32, LANES)
        left = code.variable((1 << LANES) - 1)
        with code.loop(lambda: left.value != 0):
            lane = left.value.intrinsic("cttz", code.constant(0, BIT))
            start = cells.derive(code.builder.extract_element(cells.raw, lane.raw)) & -LEVELS
            vectors = [(self.address + (start.to(I64) + at) * 4).load(F32, LANES) for at in range(0, LEVELS, LANES)]
            parts, bit = [permute(vectors[at : at + 2], cells) for at in range(0, len(vectors), 2)], WINDOW
            while len(parts) > 1:
                parts, bit = [code.where((cells & bit) != 0, b, a) for a, b in zip(parts[::2], parts[1::2])], bit * 2
            is_here = (cells & -LEVELS) == start
            found.value = code.where(is_here, parts[0], found.value)
            left.value = left.value & ~is_here.view(I16, 0).to(I64, signed=False)
        return found.value
