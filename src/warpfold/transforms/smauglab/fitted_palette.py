"""The palettes with regions that the host fits, for which a device must wait.

Gaussian mixtures are fitted only in this way. So are the regions of replay records of version 1, which draw NumPy's
numbers. As in `regions`, a voxel is *lit* if it is above the dark threshold.
"""

from collections.abc import Sequence

import numpy as np

from ...steps import Bins, Canvas, Keep, Layer, Math, Pixel, Readback, Steps, Table, Value, clip, formula
from ..fields import Pair
from ..frame import Array
from ..z_scores import z_score
from .filters import blurred
from .labels import towards_line
from .partitions import Overlay, Partition, Split, sampled
from .readbacks import Moments, Span, by_label, mean_and_std, spanning, to_shares, with_moments

_ORIGINAL = Keep("without a palette")


@formula("stepped", mixes=True, clamps=False)
def _lit(xp: Math, channels: Value, dark: Value) -> Value:
    """Add a second channel for the region, which is 1 for lit voxels and 0 for dark ones."""
    return [channels[0], xp.where(channels[0] > dark, 1.0, 0.0)]


@formula("stepped", mixes=True, clamps=False)
def _remapped(xp: Math, channels: Value, factors: Value, offsets: Value, dark: Value) -> Value:
    """Take each lit voxel through its region's line. Dark voxels become 0."""
    value, region = channels
    return xp.where(value > dark, clip(xp, value * factors[region] + offsets[region]), 0.0)


@formula("stepped", mixes=True, clamps=False)
def _relabelled(xp: Math, channels: Value, labels: Value, first: Value, *tables: Value) -> Value:
    """Move each voxel towards its label's line. The tables hold the factors, the offsets and the strengths."""
    factor, offset, strength = (by_label(xp, labels, table, first) for table in tables)
    return towards_line(xp, channels[0], factor, offset, strength)


@formula("stepped", clamps=False)
def _above(xp: Math, value: Value, dark: Value) -> Value:
    return xp.where(value > dark, 1.0, 0.0)


@formula("stepped", mixes=True, clamps=False)
def _lit_powers(xp: Math, channels: Value, lit: Value) -> Value:
    """What Bins sum: the bin, which is 1 for lit voxels, the value and its square."""
    return [lit[0], channels[0], channels[0] * channels[0]]


@formula("stepped", clamps=False)
def _scored(xp: Math, value: Value, lit: Value, mean: Value, factor: Value) -> Value:
    return xp.where(lit > 0.0, z_score.function(xp, value, mean, factor), 0.0)


def _lines(generator: np.random.Generator, means: Array, magnitudes: Pair) -> tuple[Array, Array]:
    """The factors and offsets that take each mean to a random level, with a random slope."""
    factors = generator.uniform(magnitudes[0], magnitudes[1], len(means)) * generator.choice([-1, 1], len(means))
    return factors, generator.random(len(means)) - factors * means


def _overlaid(generator: np.random.Generator, labels: Layer, overlay: Overlay) -> Steps:
    """The steps that give some of the labels a random level and slope."""

    def remapped(found: Moments) -> Steps:
        ids = found.ids
        factors_and_offsets = _lines(generator, mean_and_std(found.rows)[0], overlay.alpha_magnitude_range)
        chosen = (ids > 0) & (found.rows[:, 0] >= overlay.min_label_voxels)
        chosen &= generator.random(len(ids)) < overlay.label_remap_prob
        chosen &= overlay.label_classes is None or np.isin(ids, overlay.label_classes)
        low, high = overlay.blend_strength
        tables = *factors_and_offsets, chosen * generator.uniform(low, high, len(ids))
        return [Pixel(_relabelled, labels, float(found.first), *map(Table, tables))] if chosen.any() else []

    return with_moments(labels, remapped, [_ORIGINAL])


def fitted_palette(
    dark: float,
    magnitudes: Pair,
    splits: Sequence[Split],
    overlay: Overlay,
    sigmas: Pair,
    labels: Layer | None,
    canvas: Canvas,
    most: int,
    seed: int,
) -> Steps:
    """The steps of a palette for one channel, as a chain of readbacks: its range, a sample of voxels, its z-score.

    `dark` is the dark threshold, and `magnitudes` the range of the regions' slopes. `sigmas` are those of the blurs
    before and after the labels change. `most` is the number of voxels in the sample.
    """

    def ranged(known: Span) -> Steps:
        generator = np.random.default_rng(seed)
        start = [to_shares(known), Pixel(_lit, dark, channels=2)]
        lit = Layer(_ORIGINAL, [Pixel(_above, known.low + dark * (known.high - known.low))])

        def standardised(rows: Array) -> Steps:
            mean, std = map(float, mean_and_std(rows[1]))
            return [Pixel(_scored, lit, mean, 1 / std if std > 1e-4 else 0.0)]

        def fitted(indices: Array, voxels: Array) -> Steps:
            partition = Partition(indices, voxels[:, 0], voxels[:, 1], 2)
            for split in splits:
                split.apply(partition, generator)
            sizes, sums = (
                np.bincount(partition.regions, weights, partition.count) for weights in (None, partition.values)
            )
            lines = _lines(generator, sums / np.maximum(sizes, 1), magnitudes)
            return [
                _ORIGINAL,
                *start,
                *partition.steps,
                Pixel(_remapped, *map(Table, lines), dark, channels=1),
                *blurred([sigmas[0]] * 3),
                *(_overlaid(generator, labels, overlay) if labels and overlay.enabled else ()),
                *blurred([sigmas[1]] * 3),
                Readback([Bins(2)], standardised, [Pixel(_lit_powers, lit, channels=3)], reads=[_ORIGINAL]),
            ]

        return sampled(generator, canvas, most, start, fitted)

    return spanning(ranged)
