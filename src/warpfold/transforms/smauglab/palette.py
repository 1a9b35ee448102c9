"""New contrasts, by remapping the intensities of random regions. A voxel is *lit* if it is above the dark threshold."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from ...arguments import dataclass, integer, number, one_of, optional, sequence
from ...steps import (
    Bins,
    Canvas,
    Computed,
    Keep,
    Layer,
    Math,
    Measure,
    Pixel,
    Steps,
    TableMath,
    Tabulate,
    Value,
    formula,
)
from ...steps.noise import uniform
from ..fields import NonNegative, Probability
from ..frame import Frame
from ..intensity.base import channel_by_channel
from ..intensity.statistics import GREATEST, LEAST, measures
from ..rng import Rng
from ..z_scores import z_score
from .base import Batched
from .filters import blurred
from .fitted_palette import fitted_palette
from .labels import LAST_ROW, ROW_OF_VOXEL, ZERO_ROW, bins_for, moments_of, numbered, rows_for, share_of, towards_line
from .partitions import Counts, KMeans, Mixtures, Overlay, Voronoi, Voxels
from .regions import MOST_REGIONS, Regions, chosen, random_line

SigmaList = Annotated[tuple[float, ...] | Any, sequence(number(0, 100))]
_SIGMAS = 0.0, 0.0, 0.0, 0.3, 0.5, 0.8
_TWO_SIGMAS = sequence(number(0, 100), 2)
_LEAST_SAMPLE = 40_000
"""The regions are fitted to at least this many random voxels."""
_ORIGINAL = Keep("without a palette")


@formula("stepped", mixes=True, clamps=False, aside=True)
def _by_label(xp: Math, channels: Value, rows: Value) -> Value:
    """What Bins sum: the bin, which is the label's row, and the value."""
    return [rows[0], channels[0]]


def _line_of_label(xp: TableMath, sums: Value, least: Value, chance: Value, magnitudes: Value, *limits: Value) -> Value:
    """A label's random factor and offset, and the strength with which its values move towards that line.

    A label changes with this `chance` if it has at least `least` voxels. `limits` holds the range of the strength, and
    then, if only some labels may change, the list of their ids.
    """
    count = sums[xp.index * 2.0]
    (low, high), *classes = limits
    changes = (xp.index > float(ZERO_ROW)) & (count >= least) & (uniform(xp, [xp.index, 3.0], True) < chance)
    strength = xp.where(changes, low + (high - low) * uniform(xp, [xp.index, 4.0], True), 0.0)
    for ids in classes:
        strength = xp.where(sum(xp.where(xp.index == label + ZERO_ROW, 1.0, 0.0) for label in ids) > 0.0, strength, 0.0)
    return [*random_line(xp, sums[xp.index * 2.0 + 1.0] / xp.maximum(count, 1.0), magnitudes), strength]


@formula("stepped", mixes=True, clamps=False)
def _relabelled(xp: Math, channels: Value, rows: Value, lines: Value) -> Value:
    factor, offset, strength = (lines[rows[0] * 3.0 + float(column)] for column in range(3))
    return towards_line(xp, channels[0], factor, offset, strength)


def _overlaid(labels: Layer, overlay: Overlay, seed: int) -> Steps:
    """The steps that give some of the labels a random level and slope. They must follow `numbered(labels)`."""
    sums = bins_for(labels)
    lines = Computed("lines of labels", rows_for(labels), 3)
    rows = Layer(ROW_OF_VOXEL)
    settings = overlay.min_label_voxels, overlay.label_remap_prob, overlay.alpha_magnitude_range, overlay.blend_strength
    classes = [] if overlay.label_classes is None else [(0, *overlay.label_classes)]
    return [
        Pixel(_by_label, rows, channels=2),
        Measure(sums),
        Tabulate(lines, _line_of_label, sums, *settings, *classes, seed=seed, last=LAST_ROW),
        Pixel(_relabelled, rows, lines),
    ]


@formula("stepped", mixes=True, clamps=False, aside=True)
def _lit_powers(xp: Math, channels: Value, original: Value, low: Value, high: Value, dark: Value) -> Value:
    """What Bins sum: the bin, which is 0 for lit voxels and none for dark ones, the value and its square."""
    return [xp.where(share_of(original[0], low, high) > dark, 0.0, -1.0), channels[0], channels[0] * channels[0]]


def _scores(xp: TableMath, sums: Value) -> list[Value]:
    """The mean and the factor of the z-score."""
    _, mean, std = moments_of(xp, sums, xp.index)
    return [mean, xp.where(std > 1e-4, 1.0 / xp.maximum(std, 1e-4), 0.0)]


@formula("stepped", clamps=False)
def _scored(xp: Math, value: Value, original: Value, low: Value, high: Value, dark: Value, scores: Value) -> Value:
    return xp.where(share_of(original, low, high) > dark, z_score.function(xp, value, scores[0.0], scores[1.0]), 0.0)


def _standardised(dark: float) -> Steps:
    """The steps that take the z-score of the lit voxels, and set the others to 0."""
    sums = Bins(1)
    scores = Computed("z-score", 1, 2)
    lit = (Layer(_ORIGINAL), LEAST, GREATEST, dark)
    measuring = Pixel(_lit_powers, *lit, channels=3), Measure(sums), Tabulate(scores, _scores, sums)
    return [*measuring, Pixel(_scored, *lit, scores)]


def _needs_host(splits: Sequence[Any]) -> bool:
    """Whether the host must fit the regions: for Gaussian mixtures, or if the tables might need too many rows."""
    if any(type(split) is Mixtures for split in splits):
        return True
    return (
        math.prod(max(split.c_choices if type(split) is KMeans else split.s_choices) for split in splits) > MOST_REGIONS
    )


@dataclass(kw_only=True)
class _Palette(Batched):
    """The base of the palettes.

    Args:
        alpha_magnitude_range: The size of each region's slope. Its sign is random.
        dark_threshold: The voxels below this share of the range of values are background, and become 0.
    """

    alpha_magnitude_range: NonNegative = (0.5, 2.0)
    dark_threshold: Probability = 0.01

    def _parts(self) -> tuple[list[Any], Overlay, Sequence[float], Sequence[float]]:
        """The splits, the overlay, and the deviations to choose from for the first blur and the second."""
        raise NotImplementedError

    def _check(self) -> None:
        splits, _, *sigmas = self._parts()
        choices = [getattr(split, name, True) for split in splits for name in ("c_choices", "s_choices")]
        if not all(sigmas) or not all(choices):
            raise ValueError("a list to choose from is empty")

    def _change(self, rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        splits, overlay, *sigmas = self._parts()
        labels = frame.labels()
        dark = self.dark_threshold
        counts = (getattr(split, "max_fit_voxels", getattr(split, "n_kmeans_subsample", 0)) for split in splits)
        most = max(_LEAST_SAMPLE, *counts)
        others = [None] * (frame.channels - 1)
        if frame.record_version == 1 or _needs_host(splits):
            drawn = rng.named("sigmas", (rng.choice(sigmas[0]), rng.choice(sigmas[1])), read=_TWO_SIGMAS)
            seed = rng.child(0).seed()
            fitted = fitted_palette(
                dark, self.alpha_magnitude_range, splits, overlay, drawn, labels, canvas, most, seed
            )
            return channel_by_channel([fitted, *others])
        blurs = rng.named("sigmas", [chosen(rng.random(), options) for options in sigmas], read=_TWO_SIGMAS)
        first_blur, second_blur = (blurred([sigma] * 3) for sigma in blurs)
        sample_rng = rng.child(0)
        regions = Regions(sample_rng, canvas, most, dark)
        clusters, *cells = splits
        regions.cluster(clusters.c_choices, clusters.n_kmeans_subsample, clusters.skip_prob)
        for split in cells:
            regions.divide(split.s_choices, split.skip_prob)
        steps = [*regions.remapped(self.alpha_magnitude_range), *first_blur]
        if labels and overlay.enabled:
            steps = [numbered(labels), *steps, *_overlaid(labels, overlay, sample_rng.seed())]
        steps = [*measures(LEAST, GREATEST), _ORIGINAL, *steps, *second_blur, *_standardised(dark)]
        return channel_by_channel([steps, *others])


@dataclass(kw_only=True)
class RandomPaletteGPU(_Palette):
    """Give clusters of intensity, cells within them and labels each a random level and slope, and then take the
    z-score.

    It changes the first channel only.

    Args:
        c_choices: The numbers of clusters to choose from.
        s_choices: The numbers of Voronoi cells in a cluster to choose from.
        blur_sigmas: The standard deviations to choose from, in voxels, for the blurs before and after the labels
            change.
        n_kmeans_subsample: The number of voxels that the clusters are fitted to.
        skip_parcellation_prob: The probability that the volume is not divided into clusters.
        skip_sub_parc_prob: The probability that a cluster is not divided into cells.
        label_remap_prob: The probability that a label gets a level and a slope of its own.
        min_label_voxels: Labels with fewer voxels never do.
        label_classes: The ids of the labels that may. None means all that are above 0.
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

    def _parts(self) -> tuple[list[Any], Overlay, Sequence[float], Sequence[float]]:
        names = "label_remap_prob", "min_label_voxels", "label_classes", "alpha_magnitude_range"
        clusters = KMeans(
            c_choices=self.c_choices, n_kmeans_subsample=self.n_kmeans_subsample, skip_prob=self.skip_parcellation_prob
        )
        cells = Voronoi(s_choices=self.s_choices, skip_prob=self.skip_sub_parc_prob)
        overlay = Overlay(**{name: getattr(self, name) for name in names})
        return [clusters, cells], overlay, self.blur_sigmas, self.blur_sigmas


def _settings(value: Any) -> dict[str, Any]:
    if not isinstance(value, Mapping):
        raise TypeError(f"expected a dict of settings, not {value!r}")
    return dict(value)


@dataclass(kw_only=True)
class PaletteSynthesisGPU(_Palette):
    """RandomPaletteGPU, built from exchangeable parts.

    Args:
        initial_partitioner: A dict of the first division's settings, with the "type" "kmeans1d" or "em_gmm". None means
            "kmeans1d".
        refinement_partitioners: A list of such dicts for the later divisions, with the "type" "voronoi", "em_gmm" or
            "identity". None means one "voronoi".
        overlay: A dict of the settings for the labels, among them `blend_strength` and the switch `enabled`. None means
            the defaults.
        blur_sigmas_pre: The standard deviations to choose from, in voxels, for the blur before the labels change.
        blur_sigmas_post: The same for the blur after that.
    """

    initial_partitioner: Annotated[Any, optional(_settings)] = None
    refinement_partitioners: Annotated[Any, optional(sequence(_settings))] = None
    overlay: Annotated[Any, optional(_settings)] = None
    blur_sigmas_pre: SigmaList = _SIGMAS
    blur_sigmas_post: SigmaList = _SIGMAS

    def _parts(self) -> tuple[list[Any], Overlay, Sequence[float], Sequence[float]]:
        initial: dict[str, Any] = dict(self.initial_partitioner or {"type": "kmeans1d"})
        if one_of("kmeans1d", "em_gmm")(initial.pop("type", None)) == "kmeans1d":
            splits: list[Any] = [KMeans(**initial)]
        else:
            splits = [Mixtures(**{"n_foreground_clusters": 3, "background_clusters_range": (3, 10), **initial})]
        later = [{"type": "voronoi"}] if self.refinement_partitioners is None else self.refinement_partitioners
        for settings in (dict[str, Any](given) for given in later):
            kind = one_of("voronoi", "em_gmm", "identity")(settings.pop("type", None))
            if kind != "identity":
                splits.append(Voronoi(**settings) if kind == "voronoi" else Mixtures(**settings))
        return splits, Overlay(**self.overlay or {}), self.blur_sigmas_pre, self.blur_sigmas_post
