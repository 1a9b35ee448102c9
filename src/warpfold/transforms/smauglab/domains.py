"""Another sequence's look, from a bank of tone curves."""

import math
import os
import zipfile
from functools import lru_cache
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np

from ...arguments import dataclass, integer, number, optional, sequence, string
from ...steps import Canvas, Layer, Math, Pixel, Steps, Table, Value, clip, formula
from ..colour.normalize import UNBOUNDED
from ..fields import Flag, Probability
from ..frame import Array, Frame
from ..intensity.base import labels_of
from ..intensity.statistics import GREATEST, LEAST, MEAN, STD, measures
from ..layers import towards
from ..rng import Rng
from ..z_scores import standardise
from .base import ByChannel
from .filters import Amount, blurred
from .labels import further, interpolated
from .quantiles import QUANTILES, finding_quantiles
from .synthseg import Share, biased, smooth_noise


class _Bank(NamedTuple):
    domains: list[str]
    curves: dict[tuple[str, ...], Array]
    """For each (source, target) pair of domains, a row for each class that holds its tone curve."""


@lru_cache(maxsize=8)
def _read(path: str, changed: int) -> _Bank:
    """Load a bank. `changed` is the file's modification time, so that the cache notices a new file."""
    try:
        with np.load(path, allow_pickle=False) as file:
            shape = int(file["num_classes"]), int(file["L"])
            curves = {tuple(name.split("__")): file[name].reshape(shape) for name in file.files if "__" in name}
            return _Bank(list(map(str, file["labels"])), curves)
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise ValueError(f"{path} is no bank of curves: {error}") from None


@formula("stepped", mixes=True, clamps=False)
def _is_class(xp: Math, labels: Value, number: Value, last: Value) -> Value:
    """1 for the voxels of the class with this number, from one channel of ids or from one-hot channels."""
    if len(labels) == 1:
        return xp.where(clip(xp, labels[0], 0.0, last) == number, 1.0, 0.0)
    return sum(xp.where((number == float(index)) & (channel > 0.0), 1.0, 0.0) for index, channel in enumerate(labels))


@formula(mixes=True, clamps=False)
def _with_class(
    xp: Math, channels: Value, weight: Value, field: Value, first: Value, second: Value, last: Value
) -> Value:
    """Add one class to a weighted sum. The channels are the value, that sum so far, and the sum of the weights.

    The value goes through two curves, whose last entry is number `last`, and the sigmoid of `field` mixes the results.
    """
    value, total, weights = [*channels, 0.0, 0.0][:3]
    place = clip(xp, value) * last
    share = 1.0 / (xp.exp(-field[0]) + 1.0)
    toned = towards.function(xp, interpolated(xp, first, place), interpolated(xp, second, place), share)
    return [value, total + weight[0] * toned, weights + weight[0]]


@formula(mixes=True, clamps=False)
def _weighted_mean(xp: Math, channels: Value) -> Value:
    value, total, weights = channels
    return clip(xp, xp.where(weights > 1e-6, total / weights, value))


def _is_out_of_range(low: Value, high: Value, least: Value, most: Value) -> Value:
    return (low < least) | (high > most)


@formula(clamps=False)
def _rescaled(xp: Math, value: Value, limits: Value, *extremes: Value) -> Value:
    """Stretch the two `limits` to 0 and 1, if the volume's extremes are out of range."""
    share = clip(xp, (value - limits[0.0]) * (1.0 / xp.maximum(limits[1.0] - limits[0.0], 1e-8)))
    return xp.where(_is_out_of_range(*extremes), share, value)


_NEW = MEAN._replace(tag="transferred"), STD._replace(tag="transferred")


@formula("linear", clamps=False)
def _restored(
    xp: Math, value: Value, mean: Value, std: Value, old_mean: Value, old_std: Value, *extremes: Value
) -> Value:
    """Give a volume that `_rescaled` changed its old mean and standard deviation back."""
    return xp.where(_is_out_of_range(*extremes), standardise.function(xp, value, mean, std, old_std) + old_mean, value)


@dataclass(kw_only=True)
class RandomDomainTransferGPU(ByChannel):
    """Take each class through the tone curve of another domain, blended across the classes' blurred borders.

    Args:
        bank_path: An .npz file with the domains' `labels`, `num_classes`, `L`, and for each pair of domains an array
            `SOURCE__TARGET` of (num_classes, L). It is read when the transform is first applied. None means
            $SMAUGLAB_DOMAIN_BANK.
        source_label: The domain that the volume comes from.
        any_source: Choose from the curves of all source domains, whatever `source_label` says.
        targets: The domains that it may be taken to. None means all.
        include_self: Whether the source domain is a target too.
        sigma: The standard deviation of the blur of the classes' borders, in voxels.
        zscore_io: Bring the volume into 0..1 for the curves, and give it its mean and standard deviation back
            afterwards. "auto" does so if it has values outside 0..1.
        pct: The percentage of the voxels at each end that this clips.
        blend_targets: How many sets of curves are blended.
        blend_concentration: The parameter of the Dirichlet distribution that their shares are drawn from.
        p_class_mix: The probability that each class gets a blend of its own.
        p_spatial_mix: The probability that a smooth random field mixes two blends across the volume.
        spatial_mix_gain: The standard deviation of that field, before a sigmoid makes shares of it.
        spatial_mix_scale: The resolution of that field, as a share of the volume's.
        bias_field_std: The standard deviation of the logarithm of a bias field that multiplies the result. With 0 there
            is none.
        bias_scale: The resolution of the bias field, as a share of the volume's.
    """

    bank_path: Annotated[str | None, optional(string)] = None
    source_label: Annotated[str | None, optional(string)] = None
    any_source: Flag = False
    targets: Annotated[Any, optional(sequence(string))] = None
    include_self: Flag = True
    sigma: Annotated[float, number(0, 100)] = 2.0
    zscore_io: Literal["auto", True, False] = "auto"
    pct: Annotated[float, number(0, 49)] = 1.0
    blend_targets: Annotated[int, integer(1, 1000)] = 1
    blend_concentration: Annotated[float, number(0, above=True)] = 1.0
    p_class_mix: Probability = 0.0
    p_spatial_mix: Probability = 0.0
    spatial_mix_gain: Amount = 3.0
    spatial_mix_scale: Share = 0.03
    bias_field_std: Amount = 0.0
    bias_scale: Share = 0.03
    p: Probability = 0.2

    def _choices(self) -> list[Array]:
        """The bank's sets of curves for the allowed sources and targets."""
        path = self.bank_path or os.environ.get("SMAUGLAB_DOMAIN_BANK")
        if not path or not os.path.isfile(path):
            raise ValueError(f"needs a bank of curves, as bank_path or $SMAUGLAB_DOMAIN_BANK; found none at {path}")
        domains, curves = _read(path, os.stat(path).st_mtime_ns)
        sources = domains if self.any_source else [self.source_label]
        pairs = [(a, b) for a in sources for b in self.targets or domains if self.include_self or a != b]
        missing = [pair for pair in pairs if pair not in curves]
        if missing or not pairs:
            wanted = missing or "any target"
            raise ValueError(
                f"{path} has the domains {domains}, and no curves for {wanted}; see source_label and targets"
            )
        return [curves[pair] for pair in pairs]  # type: ignore[index]

    def _curves(self, generator: np.random.Generator, choices: list[Array]) -> Array:
        """Draw a curve for each class, as a blend of some of the choices."""

        def blended() -> Array:
            chosen = generator.permutation(len(choices))[: self.blend_targets]
            shares = generator.dirichlet([self.blend_concentration] * len(chosen))
            return np.tensordot(shares, [choices[index] for index in chosen], 1)

        apart = generator.random() < self.p_class_mix
        return np.array([blended()[number] for number in range(len(choices[0]))]) if apart else blended()

    def _channel(self, rng: Rng, sample_rng: Rng, canvas: Canvas, frame: Frame) -> Steps:
        generator = sample_rng.numpy()
        choices = self._choices()
        labels = labels_of(frame)
        first = rng.named("curves", self._curves(generator, choices))
        second = self._curves(generator, choices) if generator.random() < self.p_spatial_mix else first
        second = rng.named("second_curves", second)
        field = smooth_noise(rng, "mix_field", generator, canvas, self.spatial_mix_scale, self.spatial_mix_gain)
        last = first.shape[1] - 1.0
        steps = []
        for label, curves in enumerate(zip(first, second)):
            marked = Pixel(_is_class, float(label), len(first) - 1.0, channels=1, encoding=UNBOUNDED)
            weight: Layer = further(labels, marked, *blurred([self.sigma] * 3))
            steps.append(Pixel(_with_class, weight, field, *map(Table, curves), last, channels=3))
        steps.append(Pixel(_weighted_mean, channels=1))
        if self.bias_field_std:
            steps.append(
                Pixel(biased, smooth_noise(rng, "bias_field", generator, canvas, self.bias_scale, self.bias_field_std))
            )

        if not self.zscore_io:
            return steps
        # A volume is rescaled if its least value is under the first of these, or its greatest is over the second.
        extremes = LEAST, GREATEST, *((0.0, 1.0) if self.zscore_io == "auto" else (math.inf, -math.inf))
        shares = self.pct / 100, 1 - self.pct / 100
        before = [*measures(MEAN, STD), *finding_quantiles(shares), Pixel(_rescaled, QUANTILES, *extremes)]
        return [*before, *steps, *measures(*_NEW), Pixel(_restored, *_NEW, MEAN, STD, *extremes)]
