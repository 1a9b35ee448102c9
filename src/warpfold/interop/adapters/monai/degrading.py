"""MONAI's Gaussian noise and smoothing."""

import math
from collections.abc import Sequence
from itertools import pairwise
from numbers import Real

import numpy as np
from monai import transforms

from ....steps import Filter, Pixel, Steps, line
from ....transforms.intensity.scanner import noise_steps, separable
from ..scans import Original, Refusal, Rule, among
from .maps import Shape, box
from .sample import Sample
from .settings import FLOAT32, array_form, fires, settings

_WIDEST = 25.0
"""The largest sigma, in voxels."""


def _noise(native: Original, sample: Sample) -> None:
    """Add the same noise to all keys, as MONAI does.

    Its generator gives a seed here, and not a number for each voxel.
    """
    adder = array_form(native, "rand_gaussian_noise")
    volumes = sample.alike(native)
    if len({volume.form.channels for volume in volumes}) > 1:
        raise Refusal("the volumes differ in their channels")
    for form in [adder] if adder is native else [native, adder]:
        transforms.RandomizableTransform.randomize(form, None)
        if not form._do_transform:
            return
    std = adder.R.uniform(0, adder.std) if adder.sample_std else adder.std
    seed = int(adder.R.randint(2**32, dtype=np.uint32))
    for volume in volumes:
        channels = volume.form.channels
        volume.change(noise_steps([float(adder.mean)] * channels, [float(std)] * channels, seed), native)


def gaussian_weights(sigma: float, reach: float) -> list[float]:
    """A Gaussian's integral over each voxel within `reach` sigmas. They sum to a little under 1."""
    if not sigma:
        return [1.0]
    radius = int(max(float(np.float32(sigma)) * reach, 0.5) + 0.5)
    edges = [math.erf((at - 0.5) / (abs(sigma) * math.sqrt(2))) for at in range(-radius, radius + 2)]
    return [(after - before) / 2 for before, after in pairwise(edges)]


def _smoothing_steps(shape: Shape, sigmas: Sequence[float]) -> Steps:
    """The steps of MONAI's Gaussian smoothing, which has zeros outside the volume.

    A filter's border repeats the volume, so one layer of zeros around it gives MONAI's border.
    """
    weights = [gaussian_weights(sigma, 4.0) for sigma in sigmas[::-1]]
    unit = [tuple([weight / total for weight in each_axis]) for each_axis, total in zip(weights, map(sum, weights))]
    filters = separable(unit[0], unit[1], unit[2], "replicate") if len(shape) == 3 else [Filter(unit, "replicate")]
    stop = [side + 1 for side in shape]
    padded = box(shape, [-1] * len(shape), stop)
    cropped = box(tuple([side + 2 for side in shape]), [1] * len(shape), stop)
    return [*padded, *filters, *cropped, Pixel(line, math.prod(map(sum, weights)), 0.0)]


def _smooth(native: Original, sample: Sample) -> None:
    smoother = array_form(native, "converter")
    volumes = sample.volumes_of(native)
    if np.ndim(smoother.sigma) and any(len(volume.shape) != len(smoother.sigma) for volume in volumes):
        raise Refusal("its sigma is not one for each axis")
    for volume in volumes:
        sigmas = np.broadcast_to(smoother.sigma, len(volume.shape)).tolist()
        volume.change(_smoothing_steps(volume.shape, sigmas), native)


def _random_smooth(native: Original, sample: Sample) -> None:
    smoother = array_form(native, "rand_smooth")
    volumes = sample.volumes_of(native)
    if fires(native, smoother):
        for volume in volumes:
            volume.change(
                _smoothing_steps(volume.shape, (smoother.x, smoother.y, smoother.z)[: len(volume.shape)]), native
            )


def _are_sigmas(value: object) -> bool:
    listed = value if isinstance(value, list | tuple) else [value]
    return all(isinstance(sigma, Real) and 0 <= float(sigma) <= _WIDEST for sigma in listed)


_NOISE = settings(
    "noise sample_std",
    mean=lambda mean: isinstance(mean, Real),
    std=lambda std: isinstance(std, Real) and float(std) >= 0,
    dtype=FLOAT32,
)
_SMOOTH = settings(sigma=_are_sigmas, approx=among("erf"))
_RANDOM_SMOOTH = settings("x y z", sigma_x=_are_sigmas, sigma_y=_are_sigmas, sigma_z=_are_sigmas, approx=among("erf"))

RULES = {
    "RandGaussianNoise": Rule(_noise, _NOISE, noisy=True),
    "RandGaussianNoised": Rule(_noise, settings(rand_gaussian_noise=("RandGaussianNoise", _NOISE)), noisy=True),
    "GaussianSmooth": Rule(_smooth, _SMOOTH),
    "GaussianSmoothd": Rule(_smooth, settings(converter=("GaussianSmooth", _SMOOTH))),
    "RandGaussianSmooth": Rule(_random_smooth, _RANDOM_SMOOTH),
    "RandGaussianSmoothd": Rule(_random_smooth, settings(rand_smooth=("RandGaussianSmooth", _RANDOM_SMOOTH))),
}
