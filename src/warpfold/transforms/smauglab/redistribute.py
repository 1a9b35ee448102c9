"""Moving the intensities of each labelled region.

Each region has a *bump*: a Gaussian over the values, around the region's mean. Its width depends on the region's
*ring*, which is the voxels within a short reach outside it.
"""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np

from ...arguments import dataclass, integer, pair
from ...steps import (
    Bins,
    Branch,
    Canvas,
    Computed,
    Keep,
    Layer,
    Math,
    Measure,
    Pixel,
    Recall,
    Shaped,
    Step,
    Steps,
    Table,
    TableMath,
    Tabulate,
    Value,
    formula,
)
from ...steps.noise import uniform
from ...steps.numpy_math import XP
from .. import reading
from ..fields import Flag, IntegerPair, NonNegative, Probability
from ..frame import Frame
from ..intensity.base import labels_of
from ..intensity.statistics import GREATEST, LEAST, MEAN, STD, measures, restored
from ..rng import Rng
from .base import ByChannel
from .labels import (
    LAST_ROW,
    ROW_OF_VOXEL,
    UINT16,
    ZERO_ROW,
    bins_for,
    interpolated,
    mean_and_deviation,
    moments_of,
    numbered,
    row_of,
    rows_for,
    share_of,
)
from .readbacks import Moments, with_moments

_GROUP = 8
"""This many channels of a one-hot mask are dilated together, as a bit each. Voxels are counted by pattern of bits."""
_SHORT_REACH = 3
"""Up to this reach, dilating by a square in one pass is faster than by its two sides in turn."""
_CURVE = Computed("sum of bumps", 4096)
_ORIGINAL = Keep("undistributed")
_PATTERN = Keep("pattern")
_LOW, _HIGH = LEAST._replace(tag="bumps"), GREATEST._replace(tag="bumps")


@formula("stepped", mixes=True, clamps=False)
def _bits_of_channels(xp: Math, labels: Value, bits: Value) -> Value:
    return sum(xp.where(channel > 0.0, bit, 0.0) for channel, bit in zip(labels, bits))


@formula("stepped", mixes=True, clamps=False, aside=True)
def _powers(xp: Math, channels: Value, bins: Value, low: Value, high: Value) -> Value:
    """What Bins sum: the bin, or none if the value is not finite, the value's share of the range and its square."""
    share = share_of(channels[0], low, high)
    return [xp.where(abs(share) < math.inf, bins[0], -1.0), share, share * share]


def _bump(xp: TableMath, inner: Value, ring: Value, noise: Value, stored: Sequence[Value]) -> list[Value]:
    """A region's mean, the inverse of its bump's width, and the bump's height.

    `inner` and `ring` are each a count, a mean and a deviation. `stored` holds the draws of an old record, or is empty.
    """
    _, mean, std = inner
    _, ring_mean, ring_std = ring
    first, second = [table[xp.index] for table in stored] or [
        uniform(xp, [xp.index, column], True) for column in (0.0, 1.0)
    ]
    width = xp.maximum(first * noise + abs(mean - ring_mean) * std / (ring_std + 1e-6) * 0.4, 0.01)
    return [mean, 1.0 / width, (second * 2.0 - 1.0) / (width * math.sqrt(math.tau))]


def _bump_of_label(xp: TableMath, inner: Value, ring: Value, noise: Value, *stored: Value) -> list[Value]:
    """The `_bump` of this row's label. A label without voxels gets the height 0."""
    region = moments_of(xp, inner, xp.index)
    *shape, height = _bump(xp, region, moments_of(xp, ring, xp.index), noise, stored)
    return [*shape, xp.where(region[0] > 0.0, height, 0.0)]


def _sums_of_channel(xp: TableMath, groups: Sequence[Value]) -> list[Value]:
    """The count and the two sums for this row's channel, over all patterns that have its bit."""
    sums = [xp.variable(0.0) for _ in range(3)]
    for number, bins in enumerate(groups):
        scale = sum(xp.where(xp.index == float(number * _GROUP + bit), 0.5**bit, 0.0) for bit in range(_GROUP))
        for pattern in xp.nonzero(lambda pattern, bins=bins: bins[pattern * 3.0], float(1 << _GROUP)):  # type: ignore[misc]
            has_bit = xp.floor(pattern * scale) - xp.floor(pattern * scale * 0.5) * 2.0
            for column, total in enumerate(sums):
                total.value = total.value + bins[pattern * 3.0 + float(column)] * has_bit
    return [total.value for total in sums]


def _bump_of_channel(xp: TableMath, groups: Value, noise: Value, *tables: Value) -> list[Value]:
    """The `_bump` of this row's channel of a one-hot mask.

    `groups` has a number for each group of channels. The tables are those groups' Bins, then the Bins of the dilated
    groups, and then any stored draws.
    """
    inner, outer = (_sums_of_channel(xp, tables[start : start + len(groups)]) for start in (0, len(groups)))
    ring = mean_and_deviation(xp, *(grown - plain for grown, plain in zip(outer, inner)))
    return _bump(xp, mean_and_deviation(xp, *inner), ring, noise, tables[2 * len(groups) :])


def _density(xp: Math, value: Value, bumps: Value, row: Value) -> Value:
    """The height that the bump in this row has at a value."""
    mean, sharpness, height = (bumps[row * 3.0 + float(column)] for column in range(3))
    distance = (value - mean) * sharpness
    return xp.exp(xp.maximum(distance * distance * -0.5, -40.0)) * height


def _sum_of_bumps(xp: TableMath, bumps: Value, last: Value) -> Value:
    """The sum of the bumps up to row `last`, at the value that this row of the curve stands for."""
    total = xp.variable(0.0)
    for row in xp.nonzero(lambda row: bumps[row * 3.0 + 2.0], last + 1.0):
        total.value = total.value + _density(xp, xp.index * (1 / (_CURVE.rows - 1)), bumps, row)
    return total.value


@formula("stepped", mixes=True, clamps=False)
def _everywhere(xp: Math, channels: Value, curve: Value, low: Value, high: Value) -> Value:
    """The sum of all bumps at each voxel's value."""
    return interpolated(xp, curve, share_of(channels[0], low, high) * (_CURVE.rows - 1.0))


@formula("stepped", mixes=True, clamps=False)
def _within(xp: Math, channels: Value, regions: Value, bumps: Value, low: Value, high: Value) -> Value:
    """The bump of each voxel's own region at its value. `regions` is each voxel's row, or a one-hot mask."""
    share = share_of(channels[0], low, high)
    if len(regions) == 1:
        return _density(xp, share, bumps, regions[0])
    return sum(
        xp.where(marked > 0.0, _density(xp, share, bumps, float(row)), 0.0) for row, marked in enumerate(regions)
    )


@formula(clamps=False)
def _added(xp: Math, bumps: Value, original: Value, last: Value, low: Value, high: Value, *span: Value) -> Value:
    """Add the bumps, stretched from their `span` to 0..2, to the original's share of its range.

    A volume without foreground stays as it is.
    """
    changed = share_of(original, low, high) + (bumps - span[0]) * (2.0 / (span[1] - span[0] + 1e-6))
    return xp.where(last > float(ZERO_ROW), changed, original)


def _by_label(labels: Layer, reach: int, noise: float, seed: int, stored: Sequence[Table]) -> tuple[Steps, Tabulate]:
    """For a mask of ids: the steps that measure each region and its ring, and the table of bumps."""
    inner = bins_for(labels)
    ring = bins_for(labels, "ring")
    rows = Layer(ROW_OF_VOXEL)
    steps = [Pixel(_powers, rows, LEAST, GREATEST, channels=3), Measure(inner), Measure(ring, around=rows, reach=reach)]
    table = Computed("bumps", rows_for(labels), 3)
    return steps, Tabulate(table, _bump_of_label, inner, ring, noise, *stored, seed=seed, last=LAST_ROW)


def _by_channel(labels: Layer, reach: int, noise: float, seed: int, stored: Sequence[Table]) -> tuple[Steps, Tabulate]:
    """For a one-hot mask: the steps that measure each channel and its ring, and the table of bumps."""
    count = labels.form.channels
    side = int(2 * reach + 1)
    shapes = [*([(1, side, side)] if reach <= _SHORT_REACH else [(1, 1, side), (1, side, 1)]), (side, 1, 1)]
    growth = [Shaped(np.ones(shape, bool), "union") for shape in shapes if reach]
    starts = range(0, count, _GROUP)
    steps = list[Step]()
    inner, outer = ([Bins(1 << _GROUP, tag=f"{name} {start}") for start in starts] for name in ("inner", "outer"))
    for start, plain, grown in zip(starts, inner, outer):
        bits = tuple([2.0 ** (channel - start) * (start <= channel < start + _GROUP) for channel in range(count)])
        pattern = Pixel(_bits_of_channels, bits, channels=1, encoding=UINT16)
        steps.append(Branch(Recall(labels.with_steps(())), *labels.steps, pattern, _PATTERN))
        for bins, layer in ((plain, Layer(_PATTERN)), (grown, Layer(_PATTERN, growth))):
            steps += Pixel(_powers, layer, LEAST, GREATEST, channels=3), Measure(bins)
    parameters = (0.0,) * len(starts), noise, *inner, *outer, *stored
    return steps, Tabulate(Computed("bumps", count, 3), _bump_of_channel, *parameters, seed=seed)


def _draws_of_version_1(found: Moments, channels: int, seed: int) -> list[Table]:
    """The draws of a replay record of version 1, in which the regions that are present take NumPy's numbers in turn."""
    rows = row_of(XP, found.ids[found.rows[:, 0] > 0]).astype(int) if channels == 1 else np.arange(channels)
    draws = np.zeros((2, rows.max() + 1))
    draws[:, rows] = np.random.default_rng(seed).random((2, len(rows)))
    return list(map(Table, draws))


@dataclass(kw_only=True)
class RandomRedistributeSegGPU(ByChannel):
    """Add a bump of random height around each region's mean intensity, wider if its surroundings differ from it.

    Regions are the labels of `mask3d`, background included, or its channels.

    Args:
        in_seg: The probability that the bumps act only in their own regions.
        retain_stats: Give the channel its mean and standard deviation back. Otherwise the result lies in 0..3.
        std_noise_range: The most that is added at random to a bump's width, as a share of the range of values.
        dilation_iterations_range: How far a region's surroundings reach, in voxels.
    """

    in_seg: Probability = 0.2
    retain_stats: Flag = True
    std_noise_range: NonNegative = (0.1, 0.3)
    dilation_iterations_range: Annotated[IntegerPair, pair(integer(0, 32))] = (1, 3)

    def _channel(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        labels = labels_of(frame)
        reach = rng.named("dilation_iterations", rng.integer(*self.dilation_iterations_range), read=reading.index(33))
        noise = rng.named("std_noise", sample_rng.uniform(*self.std_noise_range), read=reading.AMOUNT)
        confined = rng.named("in_seg", sample_rng.random() < self.in_seg)
        seed = sample_rng.seed()
        channels = labels.form.channels

        def redistributed(stored: Sequence[Table] = ()) -> Steps:
            measuring, bumps = (_by_label if channels == 1 else _by_channel)(labels, reach, noise, seed, stored)
            if confined:
                regions = Layer(ROW_OF_VOXEL) if channels == 1 else labels
                summing: Steps = [Pixel(_within, regions, bumps.table, LEAST, GREATEST)]
            else:
                curve = Tabulate(_CURVE, _sum_of_bumps, bumps.table, LAST_ROW if channels == 1 else channels - 1.0)
                summing = [curve, Pixel(_everywhere, _CURVE, LEAST, GREATEST)]
            return [
                *measures(LEAST, GREATEST),
                *(measures(MEAN, STD) if self.retain_stats else ()),
                _ORIGINAL,
                numbered(labels),
                *measuring,
                bumps,
                *summing,
                *measures(_LOW, _HIGH),
                Pixel(_added, Layer(_ORIGINAL), LAST_ROW, LEAST, GREATEST, _LOW, _HIGH),
                *(restored(MEAN, STD) if self.retain_stats else ()),
            ]

        if frame.record_version == 1:
            return with_moments(labels, lambda found: redistributed(_draws_of_version_1(found, channels, seed)))
        return redistributed()
