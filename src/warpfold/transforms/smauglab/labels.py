"""Statistics of each label, which are taken and used on the volume's own device, and small formulas around them.

Each id has a *row* in tables of a fixed size, so nothing depends on which labels a volume has.
"""

import numpy as np

from ...steps import (
    Bins,
    Branch,
    Encoding,
    Keep,
    Layer,
    Math,
    Measure,
    Pixel,
    Recall,
    Statistic,
    Step,
    Value,
    clip,
    formula,
)
from ..layers import towards

ZERO_ROW, _ROWS = 255, 1 << 16
"""The row of id 0, and the number of rows. Ids from -255 to 65,280 have a row each, and others share those."""
ROW_OF_VOXEL = Keep("rows of labels")
LAST_ROW = Statistic("max", tag="row")
UINT16 = Encoding.raw(np.dtype(np.uint16))


def rows_for(labels: Layer) -> int:
    """How many rows a table needs for these labels."""
    is_small = labels.form.encoding.dtype.itemsize == 1 and labels.form.channels < 256
    return 512 if is_small else _ROWS


def further(layer: Layer, *steps: Step) -> Layer:
    """The layer with these steps after those that it has."""
    return layer.with_steps([*layer.steps, *steps])


def label_map(xp: Math, labels: Value) -> Value:
    """Each voxel's id. One channel holds ids. Of several, which are one-hot, the last that is set counts, from 1."""
    if len(labels) == 1:
        return labels[0]
    ids = 0.0
    for number, channel in enumerate(labels, 1):
        ids = xp.where(channel > 0.0, float(number), ids)
    return ids


def _wrapped(xp: Math, value: Value, period: int) -> Value:
    return value - xp.floor(value * (1 / period)) * float(period)


def row_of(xp: Math, ids: Value) -> Value:
    """The row of each id. Positive ids wrap around above ZERO_ROW, and the others at and below it."""
    rounds = xp.floor((ids - 1.0) / float(_ROWS - ZERO_ROW - 1))
    positive = ids - rounds * float(_ROWS - ZERO_ROW - 1) + float(ZERO_ROW)
    return xp.where(ids > 0.0, positive, float(ZERO_ROW) - _wrapped(xp, -ids, ZERO_ROW + 1))


@formula("stepped", mixes=True, clamps=False)
def _row(xp: Math, labels: Value) -> Value:
    return row_of(xp, xp.floor(label_map(xp, labels)))


def numbered(labels: Layer) -> Branch:
    """The branch that keeps each voxel's row as ROW_OF_VOXEL, and measures the greatest as LAST_ROW."""
    rows = Pixel(_row, channels=1, encoding=UINT16)
    return Branch(Recall(labels.with_steps(())), *labels.steps, rows, Measure(LAST_ROW), ROW_OF_VOXEL)


def share_of(value: Value, low: Value, high: Value) -> Value:
    """The value's share of the range: 0 at `low`, and 1 at `high`."""
    return (value - low) * (1.0 / (high - low + 1e-8))


def interpolated(xp: Math, table: Value, place: Value) -> Value:
    """Read a table linearly between its entries."""
    return towards.function(xp, table[place], table[place + 1.0], place - xp.floor(place))


def towards_line(xp: Math, value: Value, factor: Value, offset: Value, strength: Value) -> Value:
    """Blend a value with `value * factor + offset`, which is clipped to 0..1."""
    return towards.function(xp, value, clip(xp, value * factor + offset), strength)


def moments_of(xp: Math, bins: Value, row: Value) -> tuple[Value, Value, Value]:
    """The count, the mean and the deviation in a row of Bins that sum values and their squares."""
    return mean_and_deviation(xp, *(bins[row * 3.0 + float(column)] for column in range(3)))


def mean_and_deviation(xp: Math, count: Value, total: Value, squares: Value) -> tuple[Value, Value, Value]:
    """The count, the mean and the standard deviation, from the sums of the values and of their squares."""
    mean = total / xp.maximum(count, 1.0)
    return count, mean, xp.sqrt(xp.maximum(squares / xp.maximum(count, 1.0) - mean * mean, 0.0))


def bins_for(labels: Layer, tag: str = "") -> Bins:
    return Bins(rows_for(labels), tag=tag)
