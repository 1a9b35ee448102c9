"""Statistics of each label, which are taken and used where the volume is.

Each id has a *row* in tables of a fixed size, so nothing depends on which labels a volume has.
"""

import numpy as np

from ...steps import Bins, Branch, Encoding, Keep, Layer, Math, Measure, Pixel, Recall, Statistic, Step, Value, formula

ZERO_ROW, _ROWS = 255, 1 << 16
"""Ids from -255 to 65,280 have rows of their own. Others share them."""
ROW_OF_VOXEL = Keep("rows of labels")
LAST_ROW = Statistic("max", tag="row")
UINT16 = Encoding.raw(np.dtype(np.uint16))


def rows_for(labels: Layer) -> int:
    """How many a table needs."""
    is_small = labels.form.encoding.dtype.itemsize == 1 and labels.form.channels < 256
    return 512 if is_small else _ROWS


def further(layer: Layer, *steps: Step) -> Layer:
    return layer.with_steps([*layer.steps, *steps])


def label_map(xp: Math, labels: Value) -> Value:
    """One channel holds ids. Several are one-hot, and the last that is set counts, from 1."""
    ids = labels[0] if len(labels) == 1 else 0.0
    for number, channel in enumerate(labels if len(labels) > 1 else (), 1):
        ids = xp.where(channel > 0.0, float(number), ids)
    return ids


def _wrapped(xp: Math, value: Value, period: int) -> Value:
    return value - xp.floor(value * (1 / period)) * float(period)


def row_of(xp: Math, ids: Value) -> Value:
    rounds = xp.floor((ids - 1.0) / float(_ROWS - ZERO_ROW - 1))
    positive = ids - rounds * float(_ROWS - ZERO_ROW - 1) + float(ZERO_ROW)
    return xp.where(ids > 0.0, positive, float(ZERO_ROW) - _wrapped(xp, -ids, ZERO_ROW + 1))


@formula("stepped", mixes=True, clamps=False)
def _row(xp: Math, labels: Value) -> Value:
    return row_of(xp, xp.floor(label_map(xp, labels)))


def numbered(labels: Layer) -> Branch:
    """Keep each voxel's row as ROW_OF_VOXEL, and measure LAST_ROW."""
    rows = Pixel(_row, channels=1, encoding=UINT16)
    return Branch(Recall(labels.with_steps(())), *labels.steps, rows, Measure(LAST_ROW), ROW_OF_VOXEL)


def share_of(value: Value, low: Value, high: Value) -> Value:
    """From 0 at `low` to 1 at `high`."""
    return (value - low) * (1.0 / (high - low + 1e-8))


def moments_of(xp: Math, bins: Value, row: Value) -> tuple[Value, Value, Value]:
    """The count, the mean and the deviation in a row of Bins that sum values and their squares."""
    return mean_and_deviation(xp, *(bins[row * 3.0 + float(column)] for column in range(3)))


def mean_and_deviation(xp: Math, count: Value, total: Value, squares: Value) -> tuple[Value, Value, Value]:
    """With the count before them."""
    mean = total / xp.maximum(count, 1.0)
    return count, mean, xp.sqrt(xp.maximum(squares / xp.maximum(count, 1.0) - mean * mean, 0.0))


def bins_for(labels: Layer, tag: str = "") -> Bins:
    return Bins(rows_for(labels), tag=tag)
