"""TorchIO's changes of intensity. Each intensity image has a draw of its own."""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torchio

from ....steps import Math, Pixel, Steps, Value, formula
from ....targets.arrays.grids import on_positions
from ....transforms.filters.blur import gaussian
from ....transforms.frame import Array
from ....transforms.intensity.curves import unit_power
from ....transforms.intensity.motion import motion_steps
from ....transforms.intensity.normalising import z_score_steps
from ....transforms.intensity.scanner import bias_steps, separable
from ..scans import Original, Refusal, Rule, Volume
from .sample import Image, Sample, by_name, inherited
from .settings import KERNEL, settings
from .spatial import LPS, euler

_HIGHEST_ORDER = 6


def _promoted(image: Image) -> Steps:
    """The steps that give the image the type of its product with float32."""
    return [] if image.dtype == np.float64 else image.floats()


def _motion_steps(image: Image, times: Array, degrees: Array, translation: Array, kernel: str) -> Steps:
    """The steps of one draw of RandomMotion, whose moves turn about the origin of the world."""
    image.check_volumetric()
    world = LPS @ image.affine
    poses = []
    for angles, shift in zip(degrees, translation):
        move = np.eye(4)
        move[:3, :3] = euler(angles)
        move[:3, 3] = shift
        back = np.linalg.solve(world, move @ world)
        poses.append(on_positions(back[:3, :3].tolist(), back[:3, 3].tolist()))
    return [*image.floats(), *motion_steps(poses, list(times), image.form.canvas, kernel, sharp=True)]


def _motion(native: Original, sample: Sample) -> None:
    ranges = native.degrees_range, native.translation_range, native.num_transforms
    images = sample.images(native, labels=False)
    draws = {image: (*native.get_params(*ranges), native.image_interpolation) for image in images}
    if draws:
        arguments = by_name(draws, "times", "degrees", "translation", "image_interpolation")
        steps = {image: _motion_steps(image, *draw) for image, draw in draws.items()}
        sample.commit_drawn(torchio.Motion(**arguments, **inherited(native)), steps)


def _bias_field(native: Original, sample: Sample) -> None:
    images = sample.images(native, labels=False)
    draws = {image: (native.get_params(native.order, native.coefficients_range), native.order) for image in images}
    if draws:
        steps = {image: [*_promoted(image), *bias_steps(*draw, image.form.canvas)] for image, draw in draws.items()}
        sample.commit_drawn(torchio.BiasField(**by_name(draws, "coefficients", "order"), **inherited(native)), steps)


@formula("linear", clamps=False)
def _add_noise(xp: Math, value: Value, noise: Value, mean: Value, std: Value) -> Value:
    return value + (noise * std + mean)


def _noise_steps(image: Image, mean: float, std: float, seed: int) -> Steps:
    """Add noise that torch makes, since TorchIO's inverse makes it again from the seed in order to subtract it."""
    noise = torch.randn(image.form.channels, *image.shape, generator=torch.Generator().manual_seed(seed))
    return [*_promoted(image), Pixel(_add_noise, Volume("noise", noise, image.runner, None).layer(), mean, std)]


def _noise(native: Original, sample: Sample) -> None:
    draws = {image: native.get_params(native.mean_range, native.std_range) for image in sample.images(native, False)}
    if draws:
        steps = {image: _noise_steps(image, *draw) for image, draw in draws.items()}
        sample.commit_drawn(torchio.Noise(**by_name(draws, "mean", "std", "seed"), **inherited(native)), steps)


@formula(clamps=False)
def _signed_power(xp: Math, value: Value, exponent: Value) -> Value:
    power = unit_power(xp, abs(value), exponent)
    return xp.where(value < 0.0, -power, power)


def _gamma(native: Original, sample: Sample) -> None:
    """Translate a RandomGamma, under which each channel has an exponent of its own."""
    images = sample.images(native, labels=False)
    draws = {image: [native.get_params(native.log_gamma_range) for _ in range(image.form.channels)] for image in images}
    if draws:
        steps = {image: [*image.floats(), Pixel(_signed_power, tuple(map(float, draws[image])))] for image in images}
        gammas = {image.name: draw for image, draw in draws.items()}
        sample.commit_drawn(torchio.Gamma(gammas, **inherited(native)), steps)


def _blur_steps(image: Image, millimetres: Sequence[float]) -> Steps:
    """SciPy's Gaussian filter, which ends at four deviations."""
    if image.form.encoding.integer:
        raise Refusal(f"SciPy truncates the integers of {image.name} after each axis")
    sigmas = [std / side for std, side in zip(millimetres, image.spacing)]
    z, y, x = (gaussian(sigma, int(4 * sigma + 0.5)) for sigma in sigmas)
    return separable(x, y, z, "reflect")


def _blur(native: Original, sample: Sample) -> None:
    draws = {image: native.get_params(native.std_ranges) for image in sample.images(native, labels=False)}
    if draws:
        steps = {image: _blur_steps(image, draw) for image, draw in draws.items()}
        stds = {image.name: draw for image, draw in draws.items()}
        sample.commit_drawn(torchio.Blur(stds, **inherited(native)), steps)


def _z_normalization(native: Original, sample: Sample) -> None:
    over = "all" if native.masking_method is None else "above_mean"
    steps = {}
    for image in sample.images(native, labels=False):
        count = math.prod(image.shape) * image.form.channels
        steps[image] = [*image.floats(), *z_score_steps(over, False, unbiased_for=count)]
    sample.commit(native, steps)


def _is_known_mask(method: object) -> bool:
    return method is None or method is torchio.ZNormalization.mean


RULES = {
    "RandomMotion": Rule(
        _motion, settings("degrees_range translation_range num_transforms", image_interpolation=KERNEL)
    ),
    "RandomBiasField": Rule(_bias_field, settings("coefficients_range", order=lambda order: order <= _HIGHEST_ORDER)),
    "RandomNoise": Rule(_noise, settings("mean_range std_range")),
    "RandomGamma": Rule(_gamma, settings("log_gamma_range")),
    "RandomBlur": Rule(_blur, settings("std_ranges")),
    "ZNormalization": Rule(_z_normalization, settings(masking_method=_is_known_mask)),
}
