"""Statistics of each label, and the volume as shares of its range."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ...steps import Bins, Layer, Math, Pixel, Statistic, Step, Steps, Survey, Table, Value, form_after, formula, line
from ..frame import Array
from .base import Known, Span

MOST_IDS = 1 << 16
"""From the least label to the greatest."""
_USUAL_FIRST, _USUAL_IDS = -1, 512
"""Most label maps keep to these, and then need no pass to find their range."""


def to_shares(known: Known | Span, guard: float = 1e-8) -> Pixel:
    factor = 1 / (known.high - known.low + guard)
    return Pixel(line, factor, -known.low * factor)


def further(layer: Layer, *steps: Step) -> Layer:
    return Layer(layer.source, [*layer.steps, *steps], encoding=layer.form.encoding)


def label_map(xp: Math, labels: Value) -> Value:
    """One channel holds ids. Several are one-hot, and the last that is set counts, from 1."""
    ids = labels[0] if len(labels) == 1 else 0.0
    for number, channel in enumerate(labels if len(labels) > 1 else (), 1):
        ids = xp.where(channel > 0.0, float(number), ids)
    return ids


@formula("stepped", mixes=True, clamps=False)
def _ids(xp: Math, _: Value, labels: Value) -> Value:
    return label_map(xp, labels)


@formula("stepped", mixes=True, clamps=False)
def _powers(xp: Math, channels: Value, labels: Value, first: Value) -> Value:
    return [label_map(xp, labels) - first, channels[0], channels[0] * channels[0]]


class Moments(NamedTuple):
    """A row for each id from `first` on: its number of voxels, and the sums of their values and of their squares."""

    first: int
    rows: Array

    @property
    def ids(self) -> Array:
        return np.arange(len(self.rows)) + self.first

    def table(self, values: Any) -> tuple[Table, float]:
        """For `by_label`."""
        return Table(values), float(self.first)


def by_label(xp: Math, labels: Value, table: Any, first: Value) -> Value:
    return table[label_map(xp, labels) - first]


def mean_and_std(rows: Array) -> tuple[Array, Array]:
    mean, square = (rows[..., column] / np.maximum(rows[..., 0], 1) for column in (1, 2))
    return mean, np.sqrt(np.maximum(square - mean * mean, 0))


def with_moments(labels: Layer, then: Callable[[Moments], Steps], steps: Steps = ()) -> Steps:
    """Of the volume after the steps, which change no voxel of the result."""

    def binned(first: int, size: int, then: Callable[[Array], Steps]) -> Steps:
        return [Survey([Bins(size)], then, [*steps, Pixel(_powers, labels, float(first), channels=3)])]

    def within(least: Array, greatest: Array) -> Steps:
        if not greatest[0] - least[0] < MOST_IDS:
            raise ValueError(f"the labels run from {least[0]} to {greatest[0]}, which is over {MOST_IDS} ids")
        first, count = int(least[0]), int(greatest[0] - least[0]) + 1
        return binned(first, 1 << count.bit_length(), lambda rows: then(Moments(first, rows[:count])))

    def guessed(rows: Array) -> Steps:
        if rows[:, 0].sum() < math.prod(form_after(labels.steps, labels.form).canvas):
            return [Survey([Statistic("min"), Statistic("max")], within, [Pixel(_ids, labels)])]
        present = np.flatnonzero(rows[:, 0]).tolist()
        return then(Moments(_USUAL_FIRST + present[0], rows[present[0] : present[-1] + 1]))

    return binned(_USUAL_FIRST, _USUAL_IDS, guessed)
