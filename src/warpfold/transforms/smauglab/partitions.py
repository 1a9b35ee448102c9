"""Splitting regions further, on the host.

A split is fitted to a sample of voxels, and is a formula of (value, region).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any

import numpy as np

from ...arguments import Checked, flag, integer, number, optional, pair, sequence
from ...steps import Canvas, Math, Pixel, Readback, Steps, Table, Value, clip, formula
from ..fields import IntegerPair, NonNegative, Probability, fixed
from ..frame import Array
from ..volumes.maps import probe

_STEPS = 1024
"""A split by value sorts the values from 0 to 1 into this many bins."""
_CENTRES = (np.arange(_STEPS) + 0.5) / _STEPS
_FAR = 1e7
"""A coordinate so far away that a seed there is never the nearest."""

Counts = Annotated[tuple[int, ...] | Any, sequence(integer(1, 64))]
Voxels = Annotated[int, integer(1, 1 << 22)]


class Partition:
    """A sample of voxels, with their indices, values and regions.

    `steps` gives every voxel of the volume its region in the same way, as a second channel.
    """

    def __init__(self, indices: Array, values: Array, regions: Array, count: int) -> None:
        self.indices = indices
        self.values = values
        self.regions = regions.astype(np.intp)
        self.count = count
        self._levels = np.fmin(np.fmax(values * _STEPS, 0), _STEPS - 1).astype(np.intp)
        self.steps: list[Pixel] = []
        self.parents = np.arange(count)
        """The region that each was split from last."""

    def members(self, region: int) -> Array:
        """Where the voxels of this region lie in the sample."""
        return np.flatnonzero(self.regions == region)

    def split(self, counts: Sequence[int], regions: Array, steps: Sequence[Pixel]) -> None:
        """Split each region into its entry of `counts`. `regions` are the sample's new ones, which `steps` compute."""
        self.steps += steps
        self.regions = regions
        self.parents = np.repeat(np.arange(self.count), counts)
        self.count = sum(counts)

    def split_by_value(self, parts: Sequence[Array]) -> None:
        """Split each region by value. `parts` has a row for each, with the part that each bin of value goes to."""
        counts = [int(row.max()) + 1 for row in parts]
        table = np.array(parts) + (np.cumsum(counts) - counts)[:, None]
        regions = table.take(self.regions * _STEPS + self._levels, mode="clip")
        self.split(counts, regions, [Pixel(_by_value, Table(table))])

    def histogram(self, region: int, most: int) -> Array:
        """Count the first `most` sampled voxels of a region by bin of value."""
        return np.bincount(self._levels.take(self.members(region)[:most]), minlength=_STEPS)


def random_indices(generator: np.random.Generator, shape: Sequence[int], count: int) -> Array:
    """`generator.integers(0, shape, (count, 3))`, which with several bounds takes four times as long."""
    state = generator.bit_generator.state
    sides = np.array(shape)[:, None]
    words = generator.integers(0, 1 << 32, (count, 3), np.uint32).T
    # NumPy scales each word to its side. It draws none for a side of 1, and again for the few that would bias it.
    scaled = np.multiply(words, sides, order="C")
    if min(shape) > 1 and (scaled.astype(np.uint32).min(axis=1) >= (1 << 32) % sides[:, 0]).all():
        return np.right_shift(scaled, 32, out=scaled).T
    generator.bit_generator.state = state
    return generator.integers(0, shape, (count, 3))


def sampled(
    generator: np.random.Generator, canvas: Canvas, count: int, steps: Steps, then: Callable[[Array, Array], Steps]
) -> Steps:
    """Read `count` random voxels back, as `steps` leave them.

    `then` is given their indices and a row of channels for each, and returns the steps that follow.
    """
    indices = random_indices(generator, canvas[::-1], count)
    return [Readback([], lambda voxels: then(indices, voxels[0, 0]), [*steps, probe(indices)])]


@formula("stepped", mixes=True, clamps=False)
def _by_value(xp: Math, channels: Value, parts: Value) -> Value:
    value, region = channels
    return [value, parts[region * _STEPS + clip(xp, xp.floor(value * _STEPS), 0.0, _STEPS - 1.0)]]


@formula("stepped", mixes=True, clamps=False, positional=True)
def _cells(xp: Math, channels: Value, chosen: Value, added: Value, seeds: Value) -> Value:
    """Split the `chosen` region by the nearest seed, and move the later ones up. Each seed is x, y and z."""
    value, region = channels
    best = 0.0
    least = _FAR * _FAR
    for seed in range(len(seeds) // 3):
        x, y, z = (at - seeds[seed * 3 + axis] for axis, at in enumerate(xp.position))
        distance = x * x + y * y + z * z
        best = xp.where(distance < least, float(seed), best)
        least = xp.minimum(distance, least)
    return [value, region + xp.where(region == chosen, best, xp.where(region > chosen, added, 0.0))]


def _nearest(indices: Array, seeds: Array) -> Array:
    """Which seed is nearest to each voxel, or the first of those. Both have a row for each axis."""
    # The voxel's own square doesn't matter, and the seed's number fits in the lowest bits.
    scores = (seeds.T * -128.0) @ indices.astype(float)
    scores += ((seeds * seeds).sum(axis=0) * 64.0 + np.arange(len(scores)))[:, None]
    return scores.min(axis=0).astype(np.intp) & 63


def _one_of(generator: np.random.Generator, options: Sequence[int]) -> int:
    """`generator.choice(options)`, without making an array of them."""
    return options[int(generator.integers(len(options)))]


def _k_means(counts: Array, k: int) -> Array:
    """For each bin of value, its cluster among `k` that k-means fits to these counts.

    A cluster is a run of bins, so running totals give its size and its sum.
    """
    present = np.flatnonzero(counts)
    sizes, sums = ([0, *column.cumsum().tolist()] for column in (counts, counts * _CENTRES))
    centres = np.linspace(_CENTRES[present[0]], _CENTRES[present[-1]], k).tolist()
    for _ in range(10):
        ends = [0, *(math.floor((a + b) / 2 * _STEPS + 0.5) for a, b in pairwise(centres)), _STEPS]
        centres = sorted(
            (sums[stop] - sums[start]) / size if (size := sizes[stop] - sizes[start]) else old
            for (start, stop), old in zip(pairwise(ends), centres)
        )
    return np.searchsorted([(a + b) / 2 for a, b in pairwise(centres)], _CENTRES)


def mixture(counts: Array, k: int, rounds: int) -> Array:
    """For each bin of value, the likeliest of `k` Gaussians that are fitted to these counts."""
    if counts.sum() < 2 * k or k == 1:
        return np.zeros(_STEPS, np.intp)
    shares = counts / counts.sum()
    means = _CENTRES[np.searchsorted(shares.cumsum(), (np.arange(k) + 0.5) / k)]
    variances = np.full(k, shares @ (_CENTRES - shares @ _CENTRES) ** 2 / k + 1e-6)
    weights = np.full(k, 1 / k)
    for _ in range(rounds + 1):
        scores = np.log(weights / np.sqrt(variances)) - (_CENTRES[:, None] - means) ** 2 / (2 * variances)
        owed = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -40))
        owed *= (shares / owed.sum(axis=1))[:, None]
        weights = owed.sum(axis=0) + 1e-12
        means = _CENTRES @ owed / weights
        variances = ((_CENTRES[:, None] - means) ** 2 * owed).sum(axis=0) / weights + 1e-6
    return scores.argmax(axis=1)


@dataclass(kw_only=True)
class _KMeans(Checked):
    """The split of the lit voxels by k-means of their values."""

    c_choices: Counts = (2, 3, 4, 5, 6)
    n_kmeans_subsample: Voxels = 10_000
    skip_prob: Probability = 0.1

    def apply(self, partition: Partition, generator: np.random.Generator) -> None:
        """Split region 1, which is the lit voxels. Region 0 is the dark ones, and stays whole."""
        counts = partition.histogram(1, self.n_kmeans_subsample)
        whole = np.zeros(_STEPS, np.intp)
        if generator.random() >= self.skip_prob and counts.sum() >= 4:
            partition.split_by_value([whole, _k_means(counts, _one_of(generator, self.c_choices))])


@dataclass(kw_only=True)
class _Voronoi(Checked):
    """The split of each lit region into the Voronoi cells of some of its voxels."""

    s_choices: Counts = (2, 3, 4, 5, 6, 7, 8, 9, 10)
    skip_prob: Probability = 0.4

    def apply(self, partition: Partition, generator: np.random.Generator) -> None:
        counts = [1] * partition.count
        cells = np.zeros_like(partition.regions)
        steps = list[Pixel]()
        for region in range(1, partition.count):
            members = partition.members(region)
            if len(members) and generator.random() >= self.skip_prob:
                counts[region] = count = min(_one_of(generator, self.s_choices), len(members))
                axes = partition.indices.T
                seeds = axes.take(generator.choice(members, count, replace=False), axis=1)
                cells[members] = _nearest(axes.take(members, axis=1), seeds)
                places = (seeds.T[:, ::-1] + 0.5).ravel().tolist() + [_FAR] * (3 * (max(self.s_choices) - count))
                steps.append(Pixel(_cells, float(region), count - 1.0, tuple(places)))
        if max(counts) > 1:
            partition.split(counts, (np.cumsum(counts) - counts).take(partition.regions) + cells, steps[::-1])


@dataclass(kw_only=True)
class _Mixtures(Checked):
    """The split of each region by a Gaussian mixture of its values."""

    n_foreground_clusters: Annotated[int, integer(1, 64)] = 2
    background_clusters_range: Annotated[IntegerPair, pair(integer(1, 64))] = (2, 4)
    background_label: Annotated[int, integer()] = 0
    n_iters: Annotated[int, integer(0, 1000)] = 20
    max_fit_voxels: Voxels = 100_000

    def apply(self, partition: Partition, generator: np.random.Generator) -> None:
        low, high = self.background_clusters_range
        ks = [self.n_foreground_clusters] * partition.count
        if 0 <= self.background_label < len(ks):
            ks[self.background_label] = int(generator.integers(low, high + 1))
        counts = (partition.histogram(region, self.max_fit_voxels) for region in range(len(ks)))
        partition.split_by_value([mixture(histogram, k, self.n_iters) for histogram, k in zip(counts, ks)])


@dataclass(kw_only=True)
class _Overlay(Checked):
    """Which labels get a random level and slope after the regions have theirs, and how strongly."""

    enabled: Annotated[bool, flag] = True
    label_remap_prob: Probability = 0.5
    min_label_voxels: Annotated[int, integer(0)] = 4
    label_classes: Annotated[Any, optional(sequence(integer()))] = None
    blend_strength: Annotated[Any, pair(number(0, 1), fixed)] = 1.0
    alpha_magnitude_range: NonNegative = (0.5, 2.0)


KMeans = _KMeans
Voronoi = _Voronoi
Mixtures = _Mixtures
Overlay = _Overlay
Split = KMeans | Voronoi | Mixtures
