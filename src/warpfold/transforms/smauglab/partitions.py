"""Splitting regions further. A split is fitted to a sample of voxels, and is a formula of (value, region)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import numpy as np

from ...arguments import Checked, flag, integer, number, optional, pair, sequence
from ...steps import Canvas, Formula, Math, Pixel, Steps, Survey, Table, Value, clip, formula
from ...steps.numpy_math import NumPyMath, argument
from ..fields import IntegerPair, NonNegative, Probability, fixed
from ..frame import Array
from ..volumes.maps import probe

_STEPS = 1024
"""A split by value tells so many apart, from 0 to 1."""
_CENTRES = (np.arange(_STEPS) + 0.5) / _STEPS
_FAR = 1e7

Counts = Annotated[tuple[int, ...] | Any, sequence(integer(1, 64))]
Voxels = Annotated[int, integer(1, 1 << 22)]


class Partition:
    """Some voxels' positions, values and regions, and the steps that give all voxels theirs, as a second channel."""

    def __init__(self, indices: Array, values: Array, regions: Array, count: int) -> None:
        self.positions, self.values, self.regions, self.count = indices[:, ::-1] + 0.5, values, regions, count
        self.steps: list[Pixel] = []
        self.parents = np.arange(count)
        """The region that each was split from last."""

    def members(self, region: int) -> Array:
        return np.flatnonzero(self.regions == region)

    def split(self, counts: Sequence[int], make: Callable[[Array], Pixel]) -> None:
        """Each region becomes `counts` of them. `make` gets the number of each one's first."""
        step = make(np.cumsum(counts) - counts)
        xp, given = NumPyMath(list(self.positions.T)), (argument(own, as_list=True) for own in step.parameters)
        self.regions = step.formula.function(xp, [self.values, self.regions], *given)[1]
        self.steps.append(step)
        self.count, self.parents = sum(counts), np.repeat(np.arange(self.count), counts)

    def split_by_value(self, parts: Sequence[Array]) -> None:
        """For each region, the part that each step of value belongs to."""
        counts = [int(own.max()) + 1 for own in parts]
        self.split(counts, lambda firsts: Pixel(_by_value, Table(np.array(parts) + firsts[:, None])))

    def histogram(self, region: int, most: int) -> Array:
        values = self.values[self.members(region)[:most]]
        return np.bincount(np.clip(values * _STEPS, 0, _STEPS - 1).astype(np.intp), minlength=_STEPS)


def sampled(generator: Any, canvas: Canvas, count: int, steps: Steps, then: Callable[[Array, Array], Steps]) -> Steps:
    """Go on with the indices of random voxels, and their rows of channels after the steps."""
    indices = generator.integers(0, canvas[::-1], (count, 3))
    return [Survey([], lambda voxels: then(indices, voxels[0, 0]), [*steps, probe(indices)])]


@formula("stepped", mixes=True, clamps=False)
def _by_value(xp: Math, channels: Value, parts: Any) -> Value:
    value, region = channels
    return [value, parts[region * _STEPS + clip(xp, xp.floor(value * _STEPS), 0.0, _STEPS - 1.0)]]


@cache
def _nearest_seed(seeds: int) -> Formula:
    @formula("stepped", mixes=True, clamps=False, positional=True)
    def nearest(xp: Math, channels: Value, firsts: Any, places: Any, regions: Value) -> Value:
        (value, region), best, least = channels, 0.0, _FAR * _FAR
        for seed in range(seeds):
            gaps = [at - places[regions * (seed * 3.0 + axis) + region] for axis, at in enumerate(xp.position)]
            distance = gaps[0] * gaps[0] + gaps[1] * gaps[1] + gaps[2] * gaps[2]
            best, least = xp.where(distance < least, float(seed), best), xp.minimum(distance, least)
        return [value, firsts[region] + best]

    return nearest


def _k_means(counts: Array, k: int) -> Array:
    present = _CENTRES[counts > 0]
    centres = np.linspace(present[0], present[-1], k)
    for _ in range(10):
        parts = np.searchsorted((centres[1:] + centres[:-1]) / 2, _CENTRES)
        sizes = np.bincount(parts, counts, k)
        centres = np.sort(np.where(sizes > 0, np.bincount(parts, counts * _CENTRES, k) / np.maximum(sizes, 1), centres))
    return np.searchsorted((centres[1:] + centres[:-1]) / 2, _CENTRES)


def mixture(counts: Array, k: int, rounds: int) -> Array:
    """For each step of value, the likeliest of `k` Gaussians that are fitted to these counts."""
    if counts.sum() < 2 * k or k == 1:
        return np.zeros(_STEPS, np.intp)
    shares = counts / counts.sum()
    means = _CENTRES[np.searchsorted(shares.cumsum(), (np.arange(k) + 0.5) / k)]
    variances, weights = np.full(k, shares @ (_CENTRES - shares @ _CENTRES) ** 2 / k + 1e-6), np.full(k, 1 / k)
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
    c_choices: Counts = (2, 3, 4, 5, 6)
    n_kmeans_subsample: Voxels = 10_000
    skip_prob: Probability = 0.1

    def apply(self, partition: Partition, generator: Any) -> None:
        """Region 0 is the dark voxels, and region 1 the rest."""
        counts, whole = partition.histogram(1, self.n_kmeans_subsample), np.zeros(_STEPS, np.intp)
        if generator.random() >= self.skip_prob and counts.sum() >= 4:
            partition.split_by_value([whole, _k_means(counts, generator.choice(self.c_choices))])


@dataclass(kw_only=True)
class _Voronoi(Checked):
    s_choices: Counts = (2, 3, 4, 5, 6, 7, 8, 9, 10)
    skip_prob: Probability = 0.4

    def apply(self, partition: Partition, generator: Any) -> None:
        places, counts = np.full((max(self.s_choices), 3, partition.count), _FAR), [1] * partition.count
        for region in range(1, partition.count):
            members = partition.members(region)
            if len(members) and generator.random() >= self.skip_prob:
                counts[region] = count = min(int(generator.choice(self.s_choices)), len(members))
                places[:count, :, region] = partition.positions[generator.choice(members, count, replace=False)]
        if max(counts) > 1:
            nearest, regions = _nearest_seed(len(places)), float(partition.count)
            partition.split(counts, lambda firsts: Pixel(nearest, Table(firsts), Table(places), regions))


@dataclass(kw_only=True)
class _Mixtures(Checked):
    n_foreground_clusters: Annotated[int, integer(1, 64)] = 2
    background_clusters_range: Annotated[IntegerPair, pair(integer(1, 64))] = (2, 4)
    background_label: Annotated[int, integer()] = 0
    n_iters: Annotated[int, integer(0, 1000)] = 20
    max_fit_voxels: Voxels = 100_000

    def apply(self, partition: Partition, generator: Any) -> None:
        low, high = self.background_clusters_range
        ks = [self.n_foreground_clusters] * partition.count
        if 0 <= self.background_label < len(ks):
            ks[self.background_label] = generator.integers(low, high + 1)
        counts = (partition.histogram(region, self.max_fit_voxels) for region in range(len(ks)))
        partition.split_by_value([mixture(own, k, self.n_iters) for own, k in zip(counts, ks)])


@dataclass(kw_only=True)
class _Overlay(Checked):
    enabled: Annotated[bool, flag] = True
    label_remap_prob: Probability = 0.5
    min_label_voxels: Annotated[int, integer(0)] = 4
    label_classes: Annotated[Any, optional(sequence(integer()))] = None
    blend_strength: Annotated[Any, pair(number(0, 1), fixed)] = 1.0
    alpha_magnitude_range: NonNegative = (0.5, 2.0)


KMeans, Voronoi, Mixtures, Overlay = _KMeans, _Voronoi, _Mixtures, _Overlay
