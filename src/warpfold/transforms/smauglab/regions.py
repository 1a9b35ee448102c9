"""The palettes' random regions, found on the volume's own device.

A volume becomes two channels: each voxel's share of the range, and its region. Region 0 is the dark voxels, and all
others are *lit*. Each split is fitted to a random sample of voxels, which has taken the splits before it. A region has
room for the most parts that a split can make, so only the tables depend on the volume's values.
"""

import math
from collections.abc import Sequence
from functools import cache
from itertools import accumulate
from typing import Any

from ...arguments import integer
from ...steps import (
    Bins,
    Branch,
    Canvas,
    Computed,
    Formula,
    Keep,
    Layer,
    Map,
    Math,
    Measure,
    Pixel,
    Recall,
    Statistic,
    Step,
    TableMath,
    Tabulate,
    Value,
    clip,
    formula,
)
from ...steps.matrix import IDENTITY
from ...steps.noise import uniform
from ...steps.parameters import LEVELS
from ...steps.scalars import greater, lesser
from ..fields import Pair
from ..intensity.statistics import GREATEST, LEAST
from ..rng import Rng
from .labels import share_of

MOST_REGIONS = 1024
_STEPS = 4 * LEVELS
"""k-means sorts the values from 0 to 1 into this many bins."""
_ITERATIONS = 10
_WIDTH = 200
"""The width of the picture in which the sampled voxels are laid out."""
_FAR = 1e7
"""A coordinate so far away that a seed there is never the nearest."""
_SEEDS_AT_ONCE = 5
"""How many seeds one formula tries.

Each seed lengthens its code, and each further formula is a trip through the tile.
"""
_SAMPLE = Keep("sample")


def _equals(a: float, b: float) -> float:
    """1 if two whole numbers are equal and 0 if not, without a branch."""
    return 1 - lesser(abs(a - b), 1)


def chosen(share: Value, options: Sequence[Value], xp: Math | None = None) -> Value:
    """The option that a uniform number in 0..1 picks, without a branch.

    Pass `xp` if the number is a formula's value.
    """
    place = (xp or math).floor(share * float(len(options)))
    least = xp.minimum if xp else lesser
    return sum((1.0 - least(abs(place - float(number)), 1.0)) * option for number, option in enumerate(options))


def _sample_number(xp: Math) -> Value:
    """The number of the sampled voxel that lies at this position of the sample's picture."""
    return xp.floor(xp.position[1]) * float(_WIDTH) + xp.floor(xp.position[0])


def _voxel(xp: Math, number: Value, axis: Value, side: Value) -> Value:
    """On one axis, the centre of the voxel that has this number in the sample."""
    return xp.floor(uniform(xp, [number, axis], True) * side) + 0.5


@formula(mixes=True)
def _scattered(xp: Math, position: Value, canvas: Value) -> Value:
    """The warp from the sample's picture to its random voxels in the volume."""
    return [_voxel(xp, _sample_number(xp), float(axis), side) for axis, side in enumerate(canvas)]


@formula("stepped", mixes=True, clamps=False)
def _lit(xp: Math, channels: Value, low: Value, high: Value, dark: Value) -> Value:
    """The first two channels: the share of the range, and the region, which is 1 for lit voxels and 0 for dark ones."""
    share = share_of(channels[0], low, high)
    return [share, xp.where(share > dark, 1.0, 0.0)]


@formula(mixes=True, clamps=False)
def _region(xp: Math, channels: Value) -> Value:
    return channels[1]


_LIT_SHARE = Statistic("mean", _region)


@formula("stepped", mixes=True, clamps=False, positional=True, replaces=True)
def _bin_of_lit(xp: Math, channels: Value, lit_share: Value, most: Value) -> Value:
    """The bin of value for about the first `most` lit voxels of the sample, and -1 for all others."""
    counts = (channels[1] > 0.0) & (_sample_number(xp) * lit_share < most)
    return xp.where(counts, clip(xp, xp.floor(channels[0] * _STEPS), 0.0, _STEPS - 1.0), -1.0)


def _running_totals(xp: TableMath, counts: Value) -> list[Value]:
    """The count and the sum of the values up to each bin."""
    earlier = [xp.level + float(start) for start in range(0, _STEPS - LEVELS, LEVELS)]
    before = [xp.where(step < xp.index - xp.level, counts[step], 0.0) for step in earlier]
    in_bin = counts[xp.index]
    sums = sum(count * (step + 0.5) for count, step in zip(before, earlier))
    sizes = xp.accumulate(in_bin)[0] + xp.accumulate(sum(before))[1]
    return [sizes, (xp.accumulate(in_bin * (xp.index + 0.5))[0] + xp.accumulate(sums)[1]) * (1 / _STEPS)]


def _bounds(xp: TableMath, totals: Value, clusters: Value, most: Value) -> list[Value]:
    """The value at which each cluster but the first starts, by Lloyd's k-means from evenly spaced centres.

    A cluster is a run of bins, so running totals give its size and its sum. `most` has a number for each possible
    cluster. Those that are not used start at 2, above all values.
    """

    def below(step: Value, column: int) -> Value:
        return xp.where(step > 0.0, totals[step * 2.0 + (column - 2.0)], 0.0)

    count, total = (totals[2.0 * _STEPS + (column - 2.0)] for column in range(2))
    first = xp.variable(0.0)
    last = xp.variable(0.0)
    half = xp.variable(_STEPS / 2)
    for _ in xp.times(math.log2(_STEPS)):
        for step, rank in ((first, 1.0), (last, count)):
            step.value = step.value + xp.where(below(step.value + half.value, 0) < rank, half.value, 0.0)
        half.value = half.value * 0.5
    clusters = xp.where(count < 4.0, 1.0, clusters)
    gap = (last.value - first.value) / xp.maximum(clusters - 1.0, 1.0)
    centres = [xp.variable((first.value + 0.5 + gap * float(number)) * (1 / _STEPS)) for number in range(len(most))]

    def starts() -> list[Value]:
        middles = [(centres[number - 1].value + centres[number].value) * 0.5 for number in range(1, len(most))]
        return [xp.where(clusters > float(number), middle, 2.0) for number, middle in enumerate(middles, 1)]

    for _ in xp.times(float(_ITERATIONS)):
        steps = [xp.minimum(xp.floor(start * _STEPS + 0.5), float(_STEPS)) for start in starts()]
        sizes, sums = (
            [0.0, *(below(start_bin, column) for start_bin in steps), end] for column, end in enumerate((count, total))
        )
        for number, centre in enumerate(centres):
            size = sizes[number + 1] - sizes[number]
            centre.value = xp.where(size > 0.0, (sums[number + 1] - sums[number]) / xp.maximum(size, 1.0), centre.value)
    return starts()


@cache
def _clustered(most: int) -> Formula:
    """The formula that makes each lit voxel's cluster, among at most so many, its region."""

    @formula("stepped", mixes=True, clamps=False)
    def clustered(xp: Math, channels: Value, bounds: Value) -> Value:
        share, lit = channels
        return [share, lit * sum((xp.where(share > bounds[float(bound)], 1.0, 0.0) for bound in range(most - 1)), 1.0)]

    return clustered


@formula("stepped", mixes=True, clamps=False, positional=True, replaces=True)
def _candidate(xp: Math, channels: Value, room: Value, choices: Value) -> Value:
    """A sampled voxel's bin, which is a cell of its region, and its number.

    The voxels of a region take turns to stand for its cells, and each cell's last one becomes its seed.
    """
    number = _sample_number(xp)
    count = chosen(uniform(xp, [channels[1]], True), choices, xp)
    cell = number - xp.floor((number + 0.5) / count) * count
    return [xp.where(channels[1] > 0.0, channels[1] * room + cell, -1.0), number]


def _seed(xp: TableMath, candidates: Value, canvas: Value) -> list[Value]:
    """The position of the seed of this row's cell, or one far away if no voxel stood for that cell."""
    is_found = candidates[xp.index * 2.0] > 0.0
    number = candidates[xp.index * 2.0 + 1.0]
    return [xp.where(is_found, _voxel(xp, number, float(axis), side), _FAR) for axis, side in enumerate(canvas)]


@formula("stepped", mixes=True, clamps=False, replaces=True)
def _in_no_cell(xp: Math, channels: Value) -> Value:
    """Add two channels, for the cell of the nearest seed so far and its squared distance."""
    return [*channels, 0.0, _FAR * _FAR]


def _nearer(xp: Math, channels: Value, voxel: Value, seeds: Value, divided: Value, row: Value, cell: Value) -> Value:
    """Within the region that is being `divided`, try the seeds from this row on, of which the first is this cell's."""
    share, region, best, least = channels
    nearest = xp.where(region == divided, least, -1.0)
    for step in map(float, range(_SEEDS_AT_ONCE)):
        x, y, z = (at - seeds[row * 3.0 + (step * 3 + axis)] for axis, at in enumerate(voxel))
        distance = x * x + y * y + z * z
        best = xp.where(distance < nearest, cell + step, best)
        nearest = xp.minimum(distance, nearest)
    return [share, region, best, xp.where(region == divided, nearest, least)]


@formula("stepped", mixes=True, clamps=False, positional=True, replaces=True)
def _nearer_in_volume(xp: Math, channels: Value, *seed: Value) -> Value:
    return _nearer(xp, channels, xp.position, *seed)


@formula("stepped", mixes=True, clamps=False, positional=True, replaces=True)
def _nearer_in_sample(xp: Math, channels: Value, canvas: Value, *seed: Value) -> Value:
    return _nearer(xp, channels, _scattered.function(xp, None, canvas), *seed)


@formula("stepped", mixes=True, clamps=False)
def _in_cell(xp: Math, channels: Value, cells: Value) -> Value:
    """Make each lit voxel's cell its region, where each old region has `cells` of them."""
    share, region, best, _ = channels
    return [share, xp.where(region > 0.0, (region - 1.0) * cells + best + 1.0, 0.0)]


@formula("stepped", mixes=True, clamps=False)
def _by_region(xp: Math, channels: Value) -> Value:
    """What Bins sum: the bin, which is the region, and the value."""
    return channels[::-1]


def random_line(xp: TableMath, mean: Value, magnitudes: Value) -> list[Value]:
    """The factor and the offset that take the mean to a random level, with a random slope."""
    size, sign, level = (uniform(xp, [xp.index, float(column)], True) for column in range(3))
    factor = (magnitudes[0] + (magnitudes[1] - magnitudes[0]) * size) * xp.where(sign < 0.5, -1.0, 1.0)
    return [factor, level - factor * mean]


def _lines(xp: TableMath, sums: Value, magnitudes: Value) -> list[Value]:
    return random_line(xp, sums[xp.index * 2.0 + 1.0] / xp.maximum(sums[xp.index * 2.0], 1.0), magnitudes)


@formula("stepped", mixes=True, clamps=False)
def _remapped(xp: Math, channels: Value, lines: Value) -> Value:
    share, region = channels
    return xp.where(region > 0.0, clip(xp, share * lines[region * 2.0] + lines[region * 2.0 + 1.0]), 0.0)


class Regions:
    """Gathers the steps that fit the splits. Those need LEAST and GREATEST, and leave the volume as it is."""

    def __init__(self, rng: Rng, canvas: Canvas, samples: int, dark: float) -> None:
        self._rng = rng
        self._canvas = canvas
        self._seed = rng.seed()
        self._possible: list[Any] = [0, 1]
        """For each region, 1 if it may have lit voxels."""
        warp = Pixel(_scattered, canvas, seed=self._seed)
        size = (_WIDTH, math.ceil(samples / _WIDTH), 1)
        # At the voxels' centres a linear kernel selects too, and it needs no float64.
        sampling = Map(IDENTITY[3], size, "linear", "nearest", "replicate", warp=warp)
        self._splits: list[Step] = [Pixel(_lit, LEAST, GREATEST, dark, channels=2)]
        self._fitting: list[Step] = [Branch(sampling, *self._splits, Measure(_LIT_SHARE), _SAMPLE)]
        self._unseen: list[Step] = []
        """The last split, if the sample has yet to take it."""

    def _measure(self, binning: Pixel, bins: Bins) -> None:
        """Bring the sample up to date with the last split, and count it into bins."""
        self._fitting.append(Branch(Recall(Layer(_SAMPLE)), *self._unseen, _SAMPLE, binning, Measure(bins)))
        self._unseen = []

    def cluster(self, choices: Sequence[int], most_voxels: int, skip: float) -> None:
        """Split the lit voxels by k-means of their values."""
        most = max(choices)
        counts = Bins(_STEPS)
        totals = Computed("running totals", _STEPS, 2)
        clusters = chosen(self._rng.random(), choices)
        if self._rng.random() < skip or most == 1:
            clusters = 1.0
        clusters = self._rng.named("clusters", clusters, read=lambda value: integer(1, most)(value))
        if most > 1:
            bounds = Computed("bounds of clusters", 1, most - 1)
            self._measure(Pixel(_bin_of_lit, _LIT_SHARE, most_voxels, channels=1), counts)
            self._fitting.append(Tabulate(totals, _running_totals, counts))
            self._fitting.append(Tabulate(bounds, _bounds, totals, clusters, (0.0,) * most))
            self._unseen = [Pixel(_clustered(most), bounds)]
            self._splits += self._unseen
            self._possible = [0, *(lesser(greater(clusters - cluster, 0), 1) for cluster in range(most))]

    def divide(self, choices: Sequence[int], skip: float) -> None:
        """Split each lit region into the Voronoi cells of some of its voxels.

        With the chance `skip`, one stays whole.
        """
        most = max(choices)
        room = math.ceil(max(choices) / _SEEDS_AT_ONCE) * _SEEDS_AT_ONCE
        rows = len(self._possible) * room
        candidates = Bins(rows, "max")
        seeds = Computed(f"seeds of {len(self._possible)} regions", rows, 3)
        self._measure(Pixel(_candidate, room, tuple(choices), seed=self._rng.seed()), candidates)
        self._fitting.append(Tabulate(seeds, _seed, candidates, self._canvas, seed=self._seed))
        # Only the number of divided regions decides the steps. Which they are is arithmetic, so one trace serves all.
        divided = [possible * math.floor(self._rng.random() + (1 - skip)) for possible in self._possible]
        ranks = list(accumulate(divided))
        tries = []
        for rank in range(1, int(ranks[-1]) + 1):
            region = sum(number * flag * _equals(at, rank) for number, (flag, at) in enumerate(zip(divided, ranks)))
            tries += [(seeds, region, region * room + cell, cell) for cell in range(0, room, _SEEDS_AT_ONCE)]
        start, end = Pixel(_in_no_cell, channels=4), Pixel(_in_cell, most, channels=2)
        self._splits += start, *(Pixel(_nearer_in_volume, *tried) for tried in tries), end
        in_sample = [Pixel(_nearer_in_sample, self._canvas, *tried, seed=self._seed) for tried in tries]
        self._unseen = [start, *in_sample, end]
        parts = zip(self._possible[1:], divided[1:])
        self._possible = [0]
        for possible, is_divided in parts:
            self._possible += [possible] + [is_divided] * (most - 1)

    def remapped(self, magnitudes: Pair) -> list[Step]:
        """All the steps, after which each region has a random level and slope, and the dark voxels are 0."""
        sums = Bins(len(self._possible))
        lines = Computed("lines of regions", len(self._possible), 2)
        self._measure(Pixel(_by_region), sums)
        tabulating = Tabulate(lines, _lines, sums, magnitudes, seed=self._rng.seed())
        return [*self._fitting, tabulating, *self._splits, Pixel(_remapped, lines, channels=1)]
