"""Moving the intensities of each labelled region."""

import math
from collections.abc import Sequence
from typing import Annotated, Any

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
    mean_and_deviation,
    moments_of,
    numbered,
    row_of,
    rows_for,
    share_of,
)
from .readbacks import Moments, with_moments

_GROUP = 8
"""So many channels of a one-hot mask grow together, a bit for each. Voxels are then counted by pattern."""
_SHORT_REACH = 3
"""Up to here a square grows faster in one pass than its two sides do in turn."""
_CURVE = Computed("sum of bumps", 4096)
_ORIGINAL, _PATTERN = Keep("undistributed"), Keep("pattern")
_LOW, _HIGH = LEAST._replace(tag="bumps"), GREATEST._replace(tag="bumps")


@formula("stepped", mixes=True, clamps=False)
def _bits_of_channels(xp: Math, labels: Value, bits: Value) -> Value:
    return sum(xp.where(channel > 0.0, bit, 0.0) for channel, bit in zip(labels, bits))


@formula("stepped", mixes=True, clamps=False, aside=True)
def _powers(xp: Math, channels: Value, bins: Value, low: Value, high: Value) -> Value:
    share = share_of(channels[0], low, high)
    return [xp.where(abs(share) < math.inf, bins[0], -1.0), share, share * share]


def _bump(xp: TableMath, inner: Value, ring: Value, noise: Value, stored: Sequence[Any]) -> list[Value]:
    """A region's mean, the inverse of its bump's width, and the bump's height."""
    (_, mean, std), (_, ring_mean, ring_std) = inner, ring
    first, second = [table[xp.index] for table in stored] or [uniform(xp, [xp.index, own], True) for own in (0.0, 1.0)]
    width = xp.maximum(first * noise + abs(mean - ring_mean) * std / (ring_std + 1e-6) * 0.4, 0.01)
    return [mean, 1.0 / width, (second * 2.0 - 1.0) / (width * math.sqrt(math.tau))]


def _bump_of_label(xp: TableMath, inner: Any, ring: Any, noise: Value, *stored: Any) -> list[Value]:
    own = moments_of(xp, inner, xp.index)
    *shape, height = _bump(xp, own, moments_of(xp, ring, xp.index), noise, stored)
    return [*shape, xp.where(own[0] > 0.0, height, 0.0)]


def _sums_of_channel(xp: TableMath, groups: Sequence[Any]) -> list[Value]:
    """Over all patterns that have the bit of the row's channel."""
    sums = [xp.variable(0.0) for _ in range(3)]
    for number, bins in enumerate(groups):
        scale = sum(xp.where(xp.index == float(number * _GROUP + bit), 0.5**bit, 0.0) for bit in range(_GROUP))
        for pattern in xp.nonzero(lambda pattern, bins=bins: bins[pattern * 3.0], float(1 << _GROUP)):  # type: ignore[misc]
            has_bit = xp.floor(pattern * scale) - xp.floor(pattern * scale * 0.5) * 2.0
            for column, total in enumerate(sums):
                total.value = total.value + bins[pattern * 3.0 + float(column)] * has_bit
    return [total.value for total in sums]


def _bump_of_channel(xp: TableMath, groups: Value, noise: Value, *tables: Any) -> list[Value]:
    """`groups` has a number for each. The tables are their Bins, those of the grown groups, and any stored draws."""
    inner, outer = (_sums_of_channel(xp, tables[start : start + len(groups)]) for start in (0, len(groups)))
    ring = mean_and_deviation(xp, *(grown - own for grown, own in zip(outer, inner)))
    return _bump(xp, mean_and_deviation(xp, *inner), ring, noise, tables[2 * len(groups) :])


def _density(xp: Math, value: Value, bumps: Any, row: Value) -> Value:
    mean, sharpness, height = (bumps[row * 3.0 + float(column)] for column in range(3))
    distance = (value - mean) * sharpness
    return xp.exp(xp.maximum(distance * distance * -0.5, -40.0)) * height


def _sum_of_bumps(xp: TableMath, bumps: Any, last: Value) -> Value:
    total = xp.variable(0.0)
    for row in xp.nonzero(lambda row: bumps[row * 3.0 + 2.0], last + 1.0):
        total.value = total.value + _density(xp, xp.index * (1 / (_CURVE.rows - 1)), bumps, row)
    return total.value


@formula("stepped", mixes=True, clamps=False)
def _everywhere(xp: Math, channels: Value, curve: Any, low: Value, high: Value) -> Value:
    place = share_of(channels[0], low, high) * (_CURVE.rows - 1.0)
    near = curve[place]
    return near + (curve[place + 1.0] - near) * (place - xp.floor(place))


@formula("stepped", mixes=True, clamps=False)
def _within(xp: Math, channels: Value, regions: Value, bumps: Any, low: Value, high: Value) -> Value:
    """`regions` is each voxel's row, or a one-hot mask."""
    share = share_of(channels[0], low, high)
    if len(regions) == 1:
        return _density(xp, share, bumps, regions[0])
    return sum(xp.where(own > 0.0, _density(xp, share, bumps, float(row)), 0.0) for row, own in enumerate(regions))


@formula(clamps=False)
def _added(xp: Math, bumps: Value, original: Value, last: Value, low: Value, high: Value, *span: Value) -> Value:
    """A volume without foreground stays as it is."""
    changed = share_of(original, low, high) + (bumps - span[0]) * (2.0 / (span[1] - span[0] + 1e-6))
    return xp.where(last > float(ZERO_ROW), changed, original)


def _by_label(labels: Layer, reach: int, noise: float, seed: int, stored: Sequence[Table]) -> tuple[Steps, Tabulate]:
    """The steps that measure each region and its ring, and the table of bumps."""
    inner, ring, rows = bins_for(labels), bins_for(labels, "ring"), Layer(ROW_OF_VOXEL)
    steps = [Pixel(_powers, rows, LEAST, GREATEST, channels=3), Measure(inner), Measure(ring, around=rows, reach=reach)]
    table = Computed("bumps", rows_for(labels), 3)
    return steps, Tabulate(table, _bump_of_label, inner, ring, noise, *stored, seed=seed, last=LAST_ROW)


def _by_channel(labels: Layer, reach: int, noise: float, seed: int, stored: Sequence[Table]) -> tuple[Steps, Tabulate]:
    """The same for a one-hot mask."""
    count, side = labels.form.channels, int(2 * reach + 1)
    shapes = [*([(1, side, side)] if reach <= _SHORT_REACH else [(1, 1, side), (1, side, 1)]), (side, 1, 1)]
    growth = [Shaped(np.ones(shape, bool), "union") for shape in shapes if reach]
    starts, steps = range(0, count, _GROUP), list[Step]()
    inner, outer = ([Bins(1 << _GROUP, tag=f"{name} {start}") for start in starts] for name in ("inner", "outer"))
    for start, own, grown in zip(starts, inner, outer):
        bits = tuple([2.0 ** (channel - start) * (start <= channel < start + _GROUP) for channel in range(count)])
        pattern = Pixel(_bits_of_channels, bits, channels=1, encoding=UINT16)
        steps.append(Branch(Recall(labels.with_steps(())), *labels.steps, pattern, _PATTERN))
        for bins, layer in ((own, Layer(_PATTERN)), (grown, Layer(_PATTERN, growth))):
            steps += Pixel(_powers, layer, LEAST, GREATEST, channels=3), Measure(bins)
    parameters = (0.0,) * len(starts), noise, *inner, *outer, *stored
    return steps, Tabulate(Computed("bumps", count, 3), _bump_of_channel, *parameters, seed=seed)


def _draws_of_version_1(found: Moments, channels: int, seed: int) -> list[Table]:
    """Its replay records give the regions that are present NumPy's numbers, one after the other."""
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

    def _channel(self, rng: Rng, own: Rng, canvas: Canvas, frame: Frame) -> Steps:
        labels, reach = labels_of(frame), rng.integer(*self.dilation_iterations_range)
        noise, confined, seed = own.uniform(*self.std_noise_range), own.random() < self.in_seg, own.seed()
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
                *measures(LEAST, GREATEST, *(MEAN, STD) * self.retain_stats),
                *(_ORIGINAL, numbered(labels), *measuring, bumps, *summing, *measures(_LOW, _HIGH)),
                Pixel(_added, Layer(_ORIGINAL), LAST_ROW, LEAST, GREATEST, _LOW, _HIGH),
                *(restored(MEAN, STD) if self.retain_stats else ()),
            ]

        if frame.record_version == 1:
            return with_moments(labels, lambda found: redistributed(_draws_of_version_1(found, channels, seed)))
        return redistributed()
