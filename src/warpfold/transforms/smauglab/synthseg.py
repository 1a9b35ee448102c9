"""A new image, drawn from the labels alone."""

import math
from typing import Annotated, Any

import numpy as np

from ...arguments import dataclass, integer, number, optional, pair, sequence
from ...steps import Canvas, Layer, Math, Pixel, Resampled, Step, Steps, Table, Value, clip, formula
from ...steps.noise import normal
from .. import reading
from ..bits import Bits
from ..fields import Flag, IntegerPair, Probability
from ..frame import Array, Frame
from ..intensity.base import channel_by_channel, check_channels, labels_of
from ..intensity.curves import unit_power
from ..intensity.statistics import GREATEST, LEAST, measures
from ..rng import Rng
from ..volumes.maps import Style, resize
from .base import Batched
from .filters import Amount, blurred
from .labels import share_of
from .partitions import Mixtures, Partition, Voxels, sampled
from .readbacks import Moments, Span, by_label, spanning, to_shares, with_moments

Share = Annotated[float, number(0, 1, above=True)]
_SIZES = reading.each(number(1, 100), 3)
Coarseness = Annotated[float, number(1, 100)]


def smooth_noise(
    rng: Rng, name: str, generator: np.random.Generator, canvas: Canvas, scale: float, std: float
) -> Layer:
    """Normal noise on a grid of `scale` times the volume's size, enlarged."""
    nodes = [max(2, math.ceil(scale * side)) for side in canvas]
    noise = rng.named(name, generator.normal(0, std, (*nodes[::-1], 1)).astype(np.float32))
    return Layer(noise, [resize(tuple(nodes), canvas[::-1], Style())])


@formula(clamps=False)
def biased(xp: Math, value: Value, field: Value) -> Value:
    return value * xp.exp(field)


@formula("stepped", mixes=True, clamps=False)
def _classes(xp: Math, channels: Value, labels: Value, numbers: Value, first: Value) -> Value:
    """Add a second channel for the region, which is the entry of the voxel's label in `numbers`."""
    return [channels[0], by_label(xp, labels, numbers, first)]


@formula("noise", mixes=True, clamps=False)
def _drawn(xp: Math, channels: Value, means: Value, stds: Value) -> Value:
    """Normal noise with the mean and the standard deviation of the voxel's region."""
    return means[channels[1]] + stds[channels[1]] * normal(xp, xp.position, shared=True)


@formula(clamps=False)
def _clipped(xp: Math, value: Value, high: Value) -> Value:
    return clip(xp, value, 0.0, high)


@formula(clamps=False)
def _share_to_power(xp: Math, value: Value, low: Value, high: Value, exponent: Value) -> Value:
    return unit_power(xp, share_of(value, low, high), exponent)


@dataclass(kw_only=True)
class RandomSynthSegGPU(Batched):
    """Replace the volume by one in 0..1 where each label has a random mean and noise, under a random scanner.

    Args:
        apply_to_channel: The indices of the channels that are replaced. None means the first.
        apply_bias_field: Multiply by a smooth random field.
        bias_field_std: The standard deviation of that field's logarithm is drawn from 0 to this.
        bias_scale: The resolution of that field, as a share of the volume's.
        apply_intensity_augmentation: Clip, bring the values into 0..1, and raise them to a random power.
        clip: The value at which they are clipped, where the labels' means lie in 0..250. With 0 they are not.
        gamma_std: The standard deviation of the exponent's logarithm.
        apply_resolution: Blur and resample as a scanner of lower resolution would.
        max_res_iso: The largest voxel of an isotropic scanner, in the volume's voxels.
        max_res_aniso: The thickest slice of an anisotropic scanner, in the volume's voxels.
        blur_range: Each blur's standard deviation gets a random factor between this and its inverse.
        em_label_completion: First split each label by a Gaussian mixture of the real intensities.
        em_n_foreground_clusters: The number of parts of each foreground label.
        em_background_clusters_range: The number of parts of the background.
        em_background_label: The id of the background.
        em_n_iters: The number of rounds in which a mixture is fitted.
        em_max_fit_voxels: The most voxels that the mixtures are fitted to.
        em_merge_prob: The probability that a part takes the look of an earlier part of its label.
    """

    apply_to_channel: Annotated[Any, optional(sequence(integer(0)))] = None
    apply_bias_field: Flag = True
    bias_field_std: Amount = 0.7
    bias_scale: Share = 0.025
    apply_intensity_augmentation: Flag = True
    clip: Amount = 300.0
    gamma_std: Amount = 0.5
    apply_resolution: Flag = True
    max_res_iso: Coarseness = 4.0
    max_res_aniso: Coarseness = 8.0
    blur_range: Coarseness = 1.03
    em_label_completion: Flag = False
    em_n_foreground_clusters: Annotated[int, integer(1, 64)] = 2
    em_background_clusters_range: Annotated[IntegerPair, pair(integer(1, 64))] = (3, 10)
    em_background_label: Annotated[int, integer()] = 0
    em_n_iters: Annotated[int, integer(0, 1000)] = 20
    em_max_fit_voxels: Voxels = 100_000
    em_merge_prob: Probability = 0.5
    p: Probability = 0.5

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        chosen = check_channels(self.apply_to_channel or (0,), frame.channels)
        labels = labels_of(frame)

        def synthesised(sample_rng: Rng) -> Steps:
            seed = sample_rng.seed()
            scanner = self._resolution(rng, canvas) if self.apply_resolution else ()
            return [
                *spanning(lambda known: self._painted(seed, known, labels, canvas)),
                *self._scanned(sample_rng, canvas),
                *scanner,
            ]

        return channel_by_channel([synthesised(rng.child(c)) if c in chosen else None for c in range(frame.channels)])

    def _painted(self, seed: int, known: Span, labels: Layer, canvas: Canvas) -> Steps:
        """The steps that fill each label, or each part of one, with noise of a random mean and deviation."""
        generator = np.random.Generator(np.random.PCG64(seed))

        def labelled(found: Moments) -> Steps:
            present = found.rows[:, 0] > 0
            ids = found.ids[present]
            start = [to_shares(known), Pixel(_classes, labels, *found.table(present.cumsum() - 1), channels=2)]

            def painted(means: Array, stds: Array, splits: Steps) -> Steps:
                return [*start, *splits, Pixel(_drawn, Table(means), Table(stds), seed=seed, channels=1)]

            def fitted(indices: Array, voxels: Array) -> Steps:
                partition = Partition(indices, voxels[:, 0], voxels[:, 1], len(ids))
                self._mixtures(ids).apply(partition, generator)
                looks = np.arange(partition.count)
                for region in np.flatnonzero(generator.random(partition.count) < self.em_merge_prob):
                    if len(elders := looks[:region][partition.parents[:region] == partition.parents[region]]):
                        looks[region] = generator.choice(elders)
                means, stds = generator.random((2, partition.count))[:, looks] * [[250], [30]]
                return painted(means, stds, partition.steps)

            if self.em_label_completion:
                return sampled(generator, canvas, self.em_max_fit_voxels, start, fitted)
            *shares, chance = Bits(generator.bit_generator).doubles(2 * len(ids) + 1)
            means, stds = np.reshape(shares, (2, -1)) * [[250], [30]]
            # The background is sometimes black, and sometimes dim.
            if chance < 0.05:
                means[ids == 0] = stds[ids == 0] = 0
            elif chance < 0.3:
                means[ids == 0] *= 15 / 250
                stds[ids == 0] *= 5 / 30
            return painted(means, stds, ())

        return with_moments(labels, labelled)

    def _mixtures(self, ids: Array) -> Mixtures:
        return Mixtures(
            n_foreground_clusters=self.em_n_foreground_clusters,
            background_clusters_range=self.em_background_clusters_range,
            background_label=next(iter(np.flatnonzero(ids == self.em_background_label).tolist()), -1),
            n_iters=self.em_n_iters,
            max_fit_voxels=self.em_max_fit_voxels,
        )

    def _scanned(self, sample_rng: Rng, canvas: Canvas) -> Steps:
        """Draw the bias field, the clipping and the power."""
        steps: list[Step] = []
        if self.apply_bias_field:
            generator = sample_rng.numpy()
            std = sample_rng.random() * self.bias_field_std
            field = smooth_noise(sample_rng, "bias_field", generator, canvas, self.bias_scale, std)
            steps.append(Pixel(biased, field))
        if self.apply_intensity_augmentation:
            if self.clip:
                steps.append(Pixel(_clipped, self.clip))
            steps += measures(LEAST, GREATEST)
            gamma = sample_rng.named("gamma", math.exp(sample_rng.normal(0, self.gamma_std)), read=reading.POSITIVE)
            steps.append(Pixel(_share_to_power, LEAST, GREATEST, gamma))
        return steps

    def _resolution(self, rng: Rng, canvas: Canvas) -> Steps:
        """Draw a scanner's voxel sizes, and return the blur and the resampling that imitate them."""
        sizes = [1.0] * 3
        isotropic = rng.random() < 0.1
        sizes[rng.integer(0, 2)] = rng.uniform(1, self.max_res_aniso)
        if isotropic:
            sizes = [rng.uniform(1, self.max_res_iso)] * 3
        if rng.random() < 0.05:
            sizes = [1.0] * 3
        sizes = rng.named("voxel_sizes", sizes, read=_SIZES)
        sigmas = [0.5 if size == 1 else 0.75 * rng.uniform(1, size) for size in sizes]
        counts = tuple([max(1, int(side / size)) for side, size in zip(canvas, sizes)])
        blur = blurred([sigma * rng.uniform(1 / self.blur_range, self.blur_range) for sigma in sigmas])
        return blur if counts == canvas else [*blur, Resampled(counts, "nearest")]
