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
) -> tuple[Kinds, list[float]]:
    """Return the kinds of a formula's parameters, and their words.

    Tuples with a number for each channel end the record, channel by channel.
    """
    mixes = step.formula.mixes
    offsets = iter(measured)
    kinds: list[tuple[Any, ...]] = []
    words = [step.seed]
    columns = list[tuple[float, ...]]()
    for parameter in step.parameters:
        length = channels
        if type(parameter) is tuple:
            kinds.append((tuple, len(parameter) if mixes else 0))
            if mixes:
                words += parameter
            else:
                columns.append(parameter)
            length = len(parameter)
        elif type(parameter) is Statistic:
            kinds.append((Statistic, is_by_channel(parameter)))
            words.append(next(offsets))
        elif isinstance(parameter, Table | Stored):
            kinds.append((Table,))
            words += parameter.numbers
        elif type(parameter) is Layer:
            surface, layer_channels = next(layers)
            kinds.append(
                (
                    Layer,
                    len(surface.strides) - 1,
                    layer_channels if mixes or layer_channels == 1 else 0,
                    surface.encoding,
                )
            )
            words += surface.words()
            length = channels if layer_channels == 1 else layer_channels
        else:
            kinds.append((float,))
            words.append(parameter)
        if not mixes and length != channels:
            raise ValueError(f"{step.by}: {length} values for {channels} channels")
    return tuple(kinds), [*words, *(value for row in zip(*columns) for value in row)]


class _Lookup:
    """A Table as a formula sees it. It declares the number of entries, and indexing it clamps the index."""

    def __init__(self, code: Code, address: Traced) -> None:
        self.code = code
        self.address = address
        self.last = code.parameter(F32) - 1.0

    def __getitem__(self, index: Value) -> Traced:
        return (self.address + self.code.traced(clip(self.code, index, 0.0, self.last), I32) * 4).load(F32)


def _declared(code: Code, kind: tuple[Any, ...], count: int) -> Value:
    """Declare one parameter, and return its value, or the address of a statistic."""
    if kind[0] is Layer:
        _, dims, layer_channels, encoding = kind
        window = Window(code, dims, layer_channels or count, grouped=not layer_channels)
        return scaled(window.values(window.offset_of(code.cell(dims)), encoding), encoding)
    if kind[0] is tuple:
        return code.parameters(kind[1], F32)
    if kind[0] is Statistic:
        return code.accumulators + code.parameter()
    return _Lookup(code, code.address()) if kind[0] is Table else code.parameter(F32)


def _applied(code: Code, formula: Formula, kinds: Kinds, values: list[Traced]) -> Value:
    """Declare the words of `_packed`, and return the formula's result for these values."""
    code.seed = code.parameter(U32)
    declared = [_declared(code, kind, len(values)) for kind in kinds]
    if formula.mixes:
        given = [
            parameter.load(F64).to(F32) if k[0] is Statistic else parameter for k, parameter in zip(kinds, declared)
        ]
        return formula.function(code, values, *given)
    results = []
    tuples = [place for place, kind in enumerate(kinds) if kind[0] is tuple]
    for index, value in enumerate(values):
        channel = code.first + index
        given = list(declared)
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
    """Apply a formula to `count` channels, which become `becomes`. `dims` is 0 unless it reads its position."""
    code.position = position(code, dims)
    results = _applied(code, formula, kinds, code.channels(count))
    results = [clip(code, value) if clamp else value for value in (results if type(results) is list else [results])]
    code.put(results * (becomes // len(results)))


@operation(PIXELS)
def _warp(code: Code, formula: Formula, kinds: Kinds, dims: int) -> None:
    code.position = position(code, dims)
    put_position(code, _applied(code, formula, kinds, list(code.position)))


def colour(
    colouring: Colour,
    count: int,
    precise: bool,
    measured: Sequence[int],
    layers: Iterator[tuple[Surface, int]],
) -> list[Record]:
    """Return the records of a formula, for blocks that have `count` of the channels."""
    step = colouring.step
    dims = math.isqrt(len(colouring.place[1])) - 1 if colouring.place else 0
    kinds, words = _packed(step, colouring.channels, measured, layers)
    becomes = count if step.channels in (None, colouring.channels) else step.channels
    record = _colour(step.formula, kinds, count, becomes, colouring.clamp, dims)(*words)
    return [located(colouring.place, precise), record] if colouring.place else [record]


def warped(bend: Bend, warp: Pixel, precise: bool) -> list[Record]:
    """Return the records that apply a warp, and keep its result as the bend's."""
    dims = len(bend.canvas)
    kinds, words = _packed(warp, dims, (), iter(()))
    kept = keeping(dims, precise, int(bend.place[0]))()
    return [located(bend.place, precise), _warp(warp.formula, kinds, dims)(*words), kept]
