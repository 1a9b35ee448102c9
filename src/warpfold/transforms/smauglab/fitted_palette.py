"""The palettes with regions that the host fits, for which a device must wait.

Gaussian mixtures are fitted only so. Replay records of version 1 also come this way, since they draw NumPy's numbers.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...steps import Bins, Canvas, Keep, Layer, Math, Pixel, Readback, Steps, Table, Value, clip, formula
from ..fields import Pair
from ..frame import Array
from .filters import blurred
from .partitions import Partition, sampled
from .readbacks import Moments, Span, by_label, mean_and_std, spanning, to_shares, with_moments

_ORIGINAL = Keep("without a palette")


@formula("stepped", mixes=True, clamps=False)
def _lit(xp: Math, channels: Value, dark: Value) -> Value:
    return [channels[0], xp.where(channels[0] > dark, 1.0, 0.0)]


@formula("stepped", mixes=True, clamps=False)
def _remapped(xp: Math, channels: Value, factors: Any, offsets: Any, dark: Value) -> Value:
    value, region = channels
    return xp.where(value > dark, clip(xp, value * factors[region] + offsets[region]), 0.0)


@formula("stepped", mixes=True, clamps=False)
def _relabelled(xp: Math, channels: Value, labels: Value, first: Value, *tables: Any) -> Value:
    factor, offset, strength = (by_label(xp, labels, table, first) for table in tables)
    return channels[0] + (clip(xp, channels[0] * factor + offset) - channels[0]) * strength


@formula("stepped", clamps=False)
def _above(xp: Math, value: Value, dark: Value) -> Value:
    return xp.where(value > dark, 1.0, 0.0)


@formula("stepped", mixes=True, clamps=False)
def _lit_powers(xp: Math, channels: Value, lit: Value) -> Value:
    return [lit[0], channels[0], channels[0] * channels[0]]


@formula("stepped", clamps=False)
def _scored(xp: Math, value: Value, lit: Value, mean: Value, factor: Value) -> Value:
    return xp.where(lit > 0.0, (value - mean) * factor, 0.0)


def _lines(generator: Any, means: Array, magnitudes: Pair) -> tuple[Array, Array]:
    """The factors and offsets that take each mean to a random level, with a random slope."""
    factors = generator.uniform(*magnitudes, len(means)) * generator.choice([-1, 1], len(means))
    return factors, generator.random(len(means)) - factors * means


def _overlaid(generator: Any, labels: Layer, overlay: Any) -> Steps:
    def remapped(found: Moments) -> Steps:
        ids, factors_and_offsets = (
            found.ids,
            _lines(generator, mean_and_std(found.rows)[0], overlay.alpha_magnitude_range),
        )
        chosen = (ids > 0) & (found.rows[:, 0] >= overlay.min_label_voxels)
        chosen &= generator.random(len(ids)) < overlay.label_remap_prob
        chosen &= overlay.label_classes is None or np.isin(ids, overlay.label_classes)
        tables = *factors_and_offsets, chosen * generator.uniform(*overlay.blend_strength, len(ids))
        return [Pixel(_relabelled, labels, float(found.first), *map(Table, tables))] if chosen.any() else []

    return with_moments(labels, remapped, [_ORIGINAL])


def fitted_palette(
    palette: Any,
    splits: Sequence[Any],
    overlay: Any,
    sigmas: Pair,
    labels: Layer | None,
    canvas: Canvas,
    most: int,
    seed: int,
) -> Steps:
    """For one channel. `most` is the size of the sample."""
    dark = palette.dark_threshold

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
            sizes, sums = (np.bincount(partition.regions, own, partition.count) for own in (None, partition.values))
            lines = _lines(generator, sums / np.maximum(sizes, 1), palette.alpha_magnitude_range)
            return [
                *(_ORIGINAL, *start, *partition.steps, Pixel(_remapped, *map(Table, lines), dark, channels=1)),
                *blurred([sigmas[0]] * 3),
                *(_overlaid(generator, labels, overlay) if labels and overlay.enabled else ()),
                *blurred([sigmas[1]] * 3),
                Readback([Bins(2)], standardised, [Pixel(_lit_powers, lit, channels=3)], reads=[_ORIGINAL]),
            ]

        return sampled(generator, canvas, most, start, fitted)

    return spanning(ranged)
