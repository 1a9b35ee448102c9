"""Histograms and bins, and the tables computed from them. All use NumPy, so no gradient passes through them."""

from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace

import numpy as np

from ...steps import Bins, Histogram, Table, Tabulate, Value
from ...steps.numpy_math import Array, Lookup, NumPyMath
from ...steps.parameters import LEVELS, Parameter


class _Rows(NumPyMath):
    """The TableMath of all rows at once."""

    following: Array

    def __init__(self, rows: int, seed: int) -> None:
        super().__init__(seed=seed)
        self.index = np.arange(rows, dtype=float)
        self.level = self.index % LEVELS

    def to_float(self, bits: Value) -> Value:
        return bits.astype(float)

    def single(self, a: Array) -> Array:
        return np.asarray(a, np.float32).astype(float)

    def accumulate(self, a: Array) -> tuple[Array, Array]:
        sums = np.cumsum(np.reshape(a, (-1, LEVELS)), axis=1)
        return sums.ravel(), sums[:, -1].repeat(LEVELS)

    def variable(self, initial: Value) -> SimpleNamespace:
        return SimpleNamespace(value=initial + np.zeros_like(self.index))

    def times(self, count: Value) -> Iterator[Value]:
        return iter(np.arange(np.fmax(count, 0), dtype=float))

    def nonzero(self, function: Callable[[Value], Value], count: Value) -> Iterator[Value]:
        numbers = np.arange(np.fmax(count, 0), dtype=float)
        return iter(numbers[function(numbers) != 0])


def computed(step: Tabulate, rows: int, given: Sequence[Parameter], last: float | None) -> Table:
    """Return the step's table. `given` has the value of each parameter: a number, a tuple, a Table or counts."""
    needed = rows if last is None else int(np.fmin(np.fmax(last + 1, 1), rows))
    xp = _Rows(needed, step.seed)
    arguments: list[Value] = []
    for parameter, value in zip(step.parameters, given):
        if type(parameter) is Histogram:
            counts = value.ravel().astype(float)
            xp.following = np.concatenate([counts[LEVELS:], counts[-LEVELS:]])
            arguments.append(counts)
        elif type(parameter) is Bins or type(value) is Table:
            arguments.append(Lookup((value.values if type(value) is Table else value).ravel().astype(float)))
        else:
            arguments.append(list(np.array(value, float)) if type(value) is tuple else np.float64(value))
    result = step.function(xp, *arguments)
    table = np.zeros((rows, step.table.columns))
    for column, values in enumerate(result if isinstance(result, list) else [result]):
        table[: len(xp.index), column] = values
    return Table(table)


def binned(pixels: Array, bins: Bins) -> Array:
    """Return the result of Bins, for an array that has a row of channels for each pixel."""
    pixels = pixels[(pixels[:, 0] >= 0) & (pixels[:, 0] < bins.size)]
    indices = pixels[:, 0].astype(np.intp)
    result = np.zeros((bins.size, pixels.shape[1]))
    result[:, 0] = np.bincount(indices, minlength=bins.size)
    (np.add if bins.kind == "sum" else np.maximum).at(result[:, 1:], indices, pixels[:, 1:])
    return result


def ringed(pixels: Array, bins: Bins, around: Array, reach: int) -> Array:
    """Return the result of Bins for the ring around each bin, as Measure defines it.

    `around` has each pixel's bin, without an axis of channels.
    """
    result = np.zeros((bins.size, pixels.shape[-1]))
    for index in np.unique(around[around < bins.size]).tolist():
        near = around == index
        for axis, side in enumerate(near.shape):
            running = np.cumsum(np.insert(near, 0, False, axis), axis)
            starts, stops = (np.clip(np.arange(side) + offset, 0, side) for offset in (-reach, reach + 1))
            near = running.take(stops, axis) > running.take(starts, axis)
        ring = pixels[near & (pixels[..., 0] != index) & (pixels[..., 0] >= 0)]
        result[index] = len(ring), *ring[:, 1:].sum(axis=0, dtype=float)
    return result


def histogram(values: Array, columns: int, rows: int) -> Array:
    """Return the result of a Histogram that has so many tiles."""
    *_, height, width, channels = values.shape
    y, x, channel = np.ogrid[:height, :width, :channels]
    level = np.floor(values * np.float32(LEVELS - 1) + 0.5)
    bins = ((y * rows // height * columns + x * columns // width) * channels + channel) * LEVELS + level.astype(np.intp)
    counts = np.bincount(bins[(level >= 0) & (level < LEVELS)], minlength=rows * columns * channels * LEVELS)
    return counts.reshape(rows, columns, channels, LEVELS)
