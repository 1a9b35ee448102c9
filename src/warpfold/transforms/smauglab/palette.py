"""New contrasts, by remapping the intensities of random regions."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np

from ...arguments import integer, number, one_of, optional, sequence
from ...steps import Bins, Canvas, Encoding, Keep, Layer, Math, Pixel, Steps, Survey, Table, Value, clip, formula
from ..fields import NonNegative, Pair, Probability
from ..filters.blur import gaussian
from ..frame import Array, Frame
from ..intensity.base import channel_by_channel
from ..intensity.scanner import separable
from ..rng import Rng
from .base import Batched, Span, spanning
from .labels import Moments, by_label, mean_and_std, to_shares, with_moments
from .partitions import Counts, KMeans, Mixtures, Overlay, Partition, Voronoi, Voxels, sampled

SigmaList = Annotated[tuple[float, ...] | Any, sequence(number(0, 100))]
_SIGMAS = 0.0, 0.0, 0.0, 0.3, 0.5, 0.8
_LEAST_SAMPLE = 40_000
_BYTES = Encoding.raw(np.dtype(np.uint8))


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


def blurred(sigmas: Sequence[float]) -> Steps:
    x, y, z = (gaussian(sigma, math.ceil(3 * sigma)) for sigma in sigmas)
    return separable(x, y, z)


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

    return with_moments(labels, remapped)


@dataclass(kw_only=True)
class _Palette(Batched):
    alpha_magnitude_range: NonNegative = (0.5, 2.0)
    dark_threshold: Probability = 0.01

    def _parts(self) -> tuple[list[Any], Any, Sequence[float], Sequence[float]]:
        """The splits, the overlay, and the deviations to choose from for the first blur and the second."""
        raise NotImplementedError

    def _check(self) -> None:
        splits, _, *sigmas = self._parts()
        if not all(sigmas) or not all(
            getattr(own, name, True) for own in splits for name in ("c_choices", "s_choices")
        ):
            raise ValueError("a list to choose from is empty")

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        (splits, overlay, *sigmas), labels, dark = self._parts(), frame.labels(), self.dark_threshold
        first, second, seed = *(rng.choice(own) for own in sigmas), rng.child(0).seed()
        most = max(
            _LEAST_SAMPLE, *(getattr(own, "max_fit_voxels", getattr(own, "n_kmeans_subsample", 0)) for own in splits)
        )

        def ranged(known: Span) -> Steps:
            generator = np.random.default_rng(seed)
            start = [to_shares(known), Pixel(_lit, dark, channels=2)]
            lit = Keep([Pixel(_above, known.low + dark * (known.high - known.low), encoding=_BYTES)])

            def standardised(rows: Array) -> Steps:
                mean, std = map(float, mean_and_std(rows[1]))
                return [Pixel(_scored, Layer(lit), mean, 1 / std if std > 1e-4 else 0.0)]

            def fitted(indices: Array, voxels: Array) -> Steps:
                partition = Partition(indices, voxels[:, 0], voxels[:, 1], 2)
                for split in splits:
                    split.apply(partition, generator)
                sizes, sums = (np.bincount(partition.regions, own, partition.count) for own in (None, partition.values))
                lines = _lines(generator, sums / np.maximum(sizes, 1), self.alpha_magnitude_range)
                return [
                    *(lit, *start, *partition.steps, Pixel(_remapped, *map(Table, lines), dark, channels=1)),
                    *blurred([first] * 3),
                    *(_overlaid(generator, labels, overlay) if labels and overlay.enabled else ()),
                    *blurred([second] * 3),
                    Survey([Bins(2)], standardised, [Pixel(_lit_powers, Layer(lit), channels=3)]),
                ]

            return sampled(generator, canvas, most, start, fitted)

        return channel_by_channel([spanning(ranged), *[None] * (frame.channels - 1)])


@dataclass(kw_only=True)
class RandomPaletteGPU(_Palette):
    """Give clusters of intensity, cells within them and labels each a random level and slope; then z-score.

    It changes the first channel, whose voxels under `dark_threshold` of the range become 0.
    """

    c_choices: Counts = (2, 3, 4, 5, 6)
    s_choices: Counts = (2, 3, 4, 5, 6, 7, 8, 9, 10)
    blur_sigmas: SigmaList = _SIGMAS
    n_kmeans_subsample: Voxels = 10_000
    skip_parcellation_prob: Probability = 0.1
    skip_sub_parc_prob: Probability = 0.4
    label_remap_prob: Probability = 0.5
    min_label_voxels: Annotated[int, integer(0)] = 4
    label_classes: Annotated[Any, optional(sequence(integer()))] = None

    def _parts(self) -> tuple[list[Any], Any, Sequence[float], Sequence[float]]:
        names = "label_remap_prob", "min_label_voxels", "label_classes", "alpha_magnitude_range"
        clusters = KMeans(
            c_choices=self.c_choices, n_kmeans_subsample=self.n_kmeans_subsample, skip_prob=self.skip_parcellation_prob
        )
        cells = Voronoi(s_choices=self.s_choices, skip_prob=self.skip_sub_parc_prob)
        return (
            [clusters, cells],
            Overlay(**{name: getattr(self, name) for name in names}),
            self.blur_sigmas,
            self.blur_sigmas,
        )


def _settings(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a dict of settings, not {value!r}")
    return dict(value)


@dataclass(kw_only=True)
class PaletteSynthesisGPU(_Palette):
    """RandomPaletteGPU from exchangeable parts, each a dict of its settings with a "type".

    `initial_partitioner` is "kmeans1d" or "em_gmm", and each of `refinement_partitioners` "voronoi", "em_gmm" or
    "identity". `overlay` is the remapping of labels, with a `blend_strength` and an `enabled` switch.
    """

    initial_partitioner: Annotated[Any, optional(_settings)] = None
    refinement_partitioners: Annotated[Any, optional(sequence(_settings))] = None
    overlay: Annotated[Any, optional(_settings)] = None
    blur_sigmas_pre: SigmaList = _SIGMAS
    blur_sigmas_post: SigmaList = _SIGMAS

    def _parts(self) -> tuple[list[Any], Any, Sequence[float], Sequence[float]]:
        initial: dict[str, Any] = dict(self.initial_partitioner or {"type": "kmeans1d"})
        if one_of("kmeans1d", "em_gmm")(initial.pop("type", None)) == "kmeans1d":
            splits: list[Any] = [KMeans(**initial)]
        else:
            splits = [Mixtures(**{"n_foreground_clusters": 3, "background_clusters_range": (3, 10), **initial})]
        later = [{"type": "voronoi"}] if self.refinement_partitioners is None else self.refinement_partitioners
        for settings in (dict[str, Any](own) for own in later):
            kind = one_of("voronoi", "em_gmm", "identity")(settings.pop("type", None))
            splits += [] if kind == "identity" else [(Voronoi if kind == "voronoi" else Mixtures)(**settings)]
        return splits, Overlay(**self.overlay or {}), self.blur_sigmas_pre, self.blur_sigmas_post
