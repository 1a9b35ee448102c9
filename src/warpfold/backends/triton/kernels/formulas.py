"""Colour, and the warps of maps: how Python packs a formula's parameters, and how an operation reads them."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from ....jit import Record
from ....plan import Bend, Colour
from ....steps import Formula, Layer, Pixel, Statistic, Table, Value, clip
from ....steps.parameters import Stored
from .measures import is_by_channel
from .operation import PIXELS, Code, operation
from .places import keeping, located, position, put_position
from .source import F32, F64, I32, U32, Traced
from .surface import Surface, Window, scaled

Kinds = tuple[tuple[Any, ...], ...]
"""Each parameter's type, and what else the code for it depends on."""


def _packed(
    step: Pixel,
    channels: int,
    measured: Sequence[int],
    layers: Iterator[tuple[Surface, int]],
) -> tuple[Kinds, list[Any]]:
    """Tuples with a number for each channel end the record, channel by channel."""
    mixes, offsets = step.formula.mixes, iter(measured)
    kinds: list[tuple[Any, ...]] = []
    words, columns = [step.seed], list[tuple[float, ...]]()
    for parameter in step.parameters:
        length = channels
        if type(parameter) is tuple:
            kinds.append((tuple, len(parameter) if mixes else 0))
            words, columns = ([*words, *parameter], columns) if mixes else (words, [*columns, parameter])
            length = len(parameter)
        elif type(parameter) is Statistic:
            kinds.append((Statistic, is_by_channel(parameter)))
            words.append(next(offsets))
        elif isinstance(parameter, Table | Stored):
            kinds.append((Table,))
            words += parameter.numbers
        elif type(parameter) is Layer:
            surface, own = next(layers)
            kinds.append((Layer, len(surface.strides) - 1, own if mixes or own == 1 else 0, surface.encoding))
            words += surface.words()
            length = channels if own == 1 else own
        else:
            kinds.append((float,))
            words.append(parameter)
        if not mixes and length != channels:
            raise ValueError(f"{step.by}: {length} values for {channels} channels")
    return tuple(kinds), [*words, *(value for row in zip(*columns) for value in row)]


class _Lookup:
    def __init__(self, code: Code, address: Traced) -> None:
        self.code, self.address, self.last = code, address, code.parameter(F32) - 1.0

    def __getitem__(self, index: Value) -> Traced:
        return (self.address + self.code.traced(clip(self.code, index, 0.0, self.last), I32) * 4).load(F32)


def _declared(code: Code, kind: tuple[Any, ...], count: int) -> Any:
    if kind[0] is Layer:
        _, dims, own, encoding = kind
        window = Window(code, dims, own or count, grouped=not own)
        return scaled(window.values(window.offset_of(code.cell(dims)), encoding), encoding)
    if kind[0] is tuple:
        return code.parameters(kind[1], F32)
    if kind[0] is Statistic:
        return code.tally + code.parameter()
    return _Lookup(code, code.address()) if kind[0] is Table else code.parameter(F32)


def _applied(code: Code, formula: Formula, kinds: Kinds, values: list[Traced]) -> Any:
    """Declares what `_packed` packs."""
    code.seed = code.parameter(U32)
    declared = [_declared(code, kind, len(values)) for kind in kinds]
    if formula.mixes:
        given = [own.load(F64).to(F32) if k[0] is Statistic else own for k, own in zip(kinds, declared)]
        return formula.function(code, values, *given)
    results, tuples = [], [place for place, kind in enumerate(kinds) if kind[0] is tuple]
    for index, value in enumerate(values):
        channel, given = code.first + index, list(declared)
        for place, kind in enumerate(kinds):
            if kind[0] is tuple:
                given[place] = code.tail(code.first * len(tuples), index * len(tuples) + tuples.index(place))
            elif kind[0] is Statistic:
                given[place] = (declared[place] + (channel * 8 if kind[1] else 0)).load(F64).to(F32)
            elif kind[0] is Layer:
                given[place] = declared[place][0 if kind[2] else index]
        code.channel = channel.view(U32)
        results.append(formula.function(code, value, *given))
    return results


@operation(PIXELS)
def _colour(code: Code, formula: Formula, kinds: Kinds, count: int, becomes: int, clamp: bool, dims: int) -> None:
    """`dims` is 0 unless the formula reads its position."""
    code.position = position(code, dims)
    results = _applied(code, formula, kinds, code.channels(count))
    results = [clip(code, value) if clamp else value for value in (results if type(results) is list else [results])]
    code.put(results * (becomes // len(results)))


@operation(PIXELS)
def _warp(code: Code, formula: Formula, kinds: Kinds, dims: int) -> None:
    code.position = position(code, dims)
    put_position(code, _applied(code, formula, kinds, list(code.position)))


def colour(
    own: Colour,
    count: int,
    precise: bool,
    measured: Sequence[int],
    layers: Iterator[tuple[Surface, int]],
) -> list[Record]:
    """`count` is how many of the channels a block has."""
    step, dims = own.step, math.isqrt(len(own.place[1])) - 1 if own.place else 0
    kinds, words = _packed(step, own.channels, measured, layers)
    becomes = count if step.channels in (None, own.channels) else step.channels
    record = _colour(step.formula, kinds, count, becomes, own.clamp, dims)(*words)
    return [located(own.place, precise), record] if own.place else [record]


def warped(bend: Bend, warp: Pixel, precise: bool) -> list[Record]:
    dims = len(bend.canvas)
    kinds, words = _packed(warp, dims, (), iter(()))
    kept = keeping(dims, precise, int(bend.place[0]))()
    return [located(bend.place, precise), _warp(warp.formula, kinds, dims)(*words), kept]
