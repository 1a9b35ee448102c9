"""Moving the intensities of each labelled region."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np

from ...arguments import integer, pair
from ...steps import Bins, Canvas, Encoding, Keep, Layer, Math, Pixel, Shaped, Steps, Survey, Table, Value, formula
from ..fields import Flag, IntegerPair, NonNegative, Probability
from ..frame import Array, Frame
from ..intensity.base import labels_of
from ..intensity.statistics import GREATEST, LEAST, measures, restored
from ..rng import Rng
from .base import ByChannel, Known, knowing
from .labels import Moments, further, mean_and_std, to_shares, with_moments

_GROUP = 12
"""So many regions grow together, a bit for each. Their voxels are then counted by the pattern of bits."""
_BITS = Encoding.raw(np.dtype(np.uint16))
_NODES = 4096
_PLACES = np.linspace(0, 1, _NODES)
_SHORT_REACH = 3
"""Up to here a square grows faster in one pass than its two sides do in turn."""


@formula("stepped", mixes=True, clamps=False)
def _bit_of_label(xp: Math, labels: Value, bits: Any, first: Value) -> Value:
    return bits[labels[0] - first]


@formula("stepped", mixes=True, clamps=False)
def _bits_of_channels(xp: Math, labels: Value, bits: Value) -> Value:
    return sum(xp.where(channel > 0.0, bit, 0.0) for channel, bit in zip(labels, bits))


@formula("stepped", mixes=True, clamps=False)
def _powers(xp: Math, channels: Value, pattern: Value) -> Value:
    return [pattern[0], channels[0], channels[0] * channels[0]]


@formula(mixes=True, clamps=False)
def _everywhere(xp: Math, channels: Value, curve: Any) -> Value:
    place = channels[0] * (_NODES - 1.0)
    near = curve[place]
    return near + (curve[place + 1.0] - near) * (place - xp.floor(place))


def _density(xp: Math, value: Value, mean: Value, sharpness: Value, height: Value) -> Value:
    distance = (value - mean) * sharpness
    return xp.exp(xp.maximum(distance * distance * -0.5, -40.0)) * height


@formula("stepped", mixes=True, clamps=False)
def _within(xp: Math, channels: Value, labels: Value, first: Value, *tables: Any) -> Value:
    if len(labels) == 1:
        return _density(xp, channels[0], *(table[labels[0] - first] for table in tables))
    terms = (_density(xp, channels[0], *(table[float(number)] for table in tables)) for number in range(len(labels)))
    return sum(xp.where(channel > 0.0, term, 0.0) for channel, term in zip(labels, terms))


@formula(clamps=False)
def _added(xp: Math, bumps: Value, original: Value, factor: Value, offset: Value, low: Value, high: Value) -> Value:
    return (original * factor + offset) + (bumps - low) * (2.0 / (high - low + 1e-6))


def _grown(
    labels: Layer, found: Moments, regions: Array, reach: int, shares: Pixel, then: Callable[[Array], Steps]
) -> Steps:
    """Go on with the rows of moments of each region, after it has grown by `reach` voxels."""
    if not len(regions):
        return then(np.zeros((0, 3)))
    group, bits = regions[:_GROUP], np.zeros(len(found.rows) if labels.form.channels == 1 else labels.form.channels)
    bits[group] = 2.0 ** np.arange(len(group))
    marks = (
        (_bit_of_label, *found.table(bits)) if labels.form.channels == 1 else (_bits_of_channels, tuple(bits.tolist()))
    )
    side = 2 * reach + 1
    shapes = [*([(1, side, side)] if reach <= _SHORT_REACH else [(1, 1, side), (1, side, 1)]), (side, 1, 1)]
    growth = [Shaped(np.ones(shape, bool), "union") for shape in shapes if reach]
    pattern = further(labels, Pixel(*marks, channels=1, encoding=_BITS), *growth)

    def counted(rows: Array) -> Steps:
        own = (np.arange(len(rows)) >> np.arange(len(group))[:, None] & 1) @ rows
        return _grown(labels, found, regions[_GROUP:], reach, shares, lambda rest: then(np.vstack([own, rest])))

    return [Survey([Bins(1 << len(group))], counted, [shares, Pixel(_powers, pattern, channels=3)])]


@dataclass(kw_only=True)
class RandomRedistributeSegGPU(ByChannel):
    """Add a bump of random height around each region's mean intensity, wider if its surroundings differ from it.

    Regions are the labels of `mask3d`, background included, or its channels. `in_seg` is the chance that each bump
    acts only in its own region. Without `retain_stats` the result lies in 0..3.
    """

    in_seg: Probability = 0.2
    retain_stats: Flag = True
    std_noise_range: NonNegative = (0.1, 0.3)
    dilation_iterations_range: Annotated[IntegerPair, pair(integer(0, 32))] = (1, 3)

    def _channel(self, rng: Rng, own: Rng, canvas: Canvas, frame: Frame) -> Steps:
        labels, reach = labels_of(frame), rng.integer(*self.dilation_iterations_range)
        draw = own.uniform(*self.std_noise_range), own.random() < self.in_seg, own.seed()

        def ranged(known: Known) -> Steps:
            shares = to_shares(known)

            def labelled(found: Moments) -> Steps:
                if not found.rows[found.ids > 0, 0].any():
                    return []
                is_map = labels.form.channels == 1
                regions = np.flatnonzero(found.rows[:, 0]) if is_map else np.arange(labels.form.channels)

                def ringed(inner: Array) -> Steps:
                    finish = partial(self._bumps, labels, found, regions, known, draw, inner)
                    return _grown(labels, found, regions, reach, shares, lambda outer: finish(outer - inner))

                return ringed(found.rows[regions]) if is_map else _grown(labels, found, regions, 0, shares, ringed)

            return with_moments(labels, labelled, [shares])

        return knowing(ranged)

    def _bumps(
        self, labels: Layer, found: Moments, regions: Array, known: Known, draw: Any, inner: Array, ring: Array
    ) -> Steps:
        (noise, confined, seed), (mean, std), (ring_mean, ring_std) = draw, mean_and_std(inner), mean_and_std(ring)
        generator = np.random.default_rng(seed)
        width = np.maximum(
            generator.random(len(mean)) * noise + 0.4 * abs(mean - ring_mean) * std / (ring_std + 1e-6), 0.01
        )
        height = generator.uniform(-1, 1, len(mean)) / (width * math.sqrt(math.tau))
        if confined:
            tables = np.zeros((3, regions[-1] + 1))
            tables[:, regions] = mean, 1 / width, height
            bumps = Pixel(_within, labels, float(found.first), *map(Table, tables))
        else:
            distances = (_PLACES - mean[:, None]) * (1 / width[:, None])
            bumps = Pixel(_everywhere, Table(height @ np.exp(np.maximum(-0.5 * distances**2, -40))))
        kept, shares = Keep(), to_shares(known)
        added = Pixel(_added, Layer(kept), *shares.parameters, LEAST, GREATEST)
        steps = [kept, shares, bumps, *measures(LEAST, GREATEST), added]
        return [*steps, *restored(known.mean, known.std)] if self.retain_stats else steps
