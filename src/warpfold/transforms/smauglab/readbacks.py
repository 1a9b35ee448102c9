"""Statistics that the host reads, for transforms whose number of steps or of random numbers depends on the labels."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ...steps import Bins, Keep, Layer, Math, Pixel, Readback, Statistic, Steps, Table, Value, form_after, formula, line
from ..frame import Array
from ..intensity.statistics import GREATEST, LEAST
from .labels import label_map

MOST_IDS = 1 << 16
"""The most ids that may lie between the least label and the greatest."""
_USUAL_FIRST, _USUAL_IDS = -1, 512
"""The first id and the number of ids that most label maps keep to. Those need no pass to find their range."""


class Span(NamedTuple):
    """A channel's extremes."""

    low: float
    high: float


def spanning(then: Callable[[Span], Steps]) -> Steps:
    """Read a channel's extremes back, and go on with the steps that `then` makes of them."""
    return [Readback([LEAST, GREATEST], lambda low, high: then(Span(float(low[0]), float(high[0]))))]


def to_shares(known: Span) -> Pixel:
    """The step that takes these extremes to 0 and 1."""
    factor = 1 / (known.high - known.low + 1e-8)
    return Pixel(line, factor, -known.low * factor)


@formula("stepped", mixes=True, clamps=False)
def _ids(xp: Math, _: Value, labels: Value) -> Value:
    return label_map(xp, labels)


@formula("stepped", mixes=True, clamps=False)
def _powers(xp: Math, channels: Value, labels: Value, first: Value) -> Value:
    """What Bins sum: the bin, which is the label's id from `first` on, the value and its square."""
    return [label_map(xp, labels) - first, channels[0], channels[0] * channels[0]]


class Moments(NamedTuple):
    """A row for each id from `first` on: its number of voxels, and the sums of their values and of their squares."""

    first: int
    rows: Array

    @property
    def ids(self) -> Array:
        return np.arange(len(self.rows)) + self.first

    def table(self, values: Array) -> tuple[Table, float]:
        """The last two arguments of `by_label`, for a value for each id."""
        return Table(values), float(self.first)


def by_label(xp: Math, labels: Value, table: Value, first: Value) -> Value:
    """Each voxel's entry in a table that has one for each id from `first` on."""
    return table[label_map(xp, labels) - first]


def mean_and_std(rows: Array) -> tuple[Array, Array]:
    """The mean and the standard deviation for each of the rows of Moments."""
    mean, square = (rows[..., column] / np.maximum(rows[..., 0], 1) for column in (1, 2))
    return mean, np.sqrt(np.maximum(square - mean * mean, 0))


def with_moments(labels: Layer, then: Callable[[Moments], Steps], reads: Sequence[Keep] = ()) -> Steps:
    """Read each label's Moments back, and go on with the steps that `then` makes of them.

    The usual range of ids is tried first. If that misses a voxel, the true range is read, and the voxels are counted
    again. `reads` is as for a Readback.
    """

    def binned(first: int, size: int, then: Callable[[Array], Steps]) -> Steps:
        return [Readback([Bins(size)], then, [Pixel(_powers, labels, float(first), channels=3)], reads=reads)]

    def within(least: Array, greatest: Array) -> Steps:
        if not greatest[0] - least[0] < MOST_IDS:
            raise ValueError(f"the labels run from {least[0]} to {greatest[0]}, which is over {MOST_IDS} ids")
        first = int(least[0])
        count = int(greatest[0] - least[0]) + 1
        return binned(first, 1 << count.bit_length(), lambda rows: then(Moments(first, rows[:count])))

    def guessed(rows: Array) -> Steps:
        if rows[:, 0].sum() < math.prod(form_after(labels.steps, labels.form).canvas):
            return [Readback([Statistic("min"), Statistic("max")], within, [Pixel(_ids, labels)], reads=reads)]
        present = np.flatnonzero(rows[:, 0]).tolist()
        return then(Moments(_USUAL_FIRST + present[0], rows[present[0] : present[-1] + 1]))

    return binned(_USUAL_FIRST, _USUAL_IDS, guessed)
