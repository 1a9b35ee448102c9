"""Rules for the transforms that change the images' values, and no label."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np

from ....steps import Call, Math, Pixel, Step, Steps, Value, clip, formula, unit_slope
from ....steps.noise import normal
from ....transforms.colour.tone import gain
from ....transforms.filters.codecs import compressed
from ....transforms.frame import Array, Frame
from ....transforms.rng import Rng, mix
from ....transforms.vision import RandomErasing, RandomPhotometricDistort
from ....transforms.vision import colour_ops as ops
from ...fusing.rules import Config, Params, Rule
from ...fusing.settings import Check
from .appliers import alike, converting, no_steps, our_draw, our_steps, recolour_each
from .pictures import is_pil
from .releases import ADDS_NOISE_TO_BYTES


@formula(mixes=True, clamps=False, slope=unit_slope)
def _clamp_all_but_greatest(xp: Math, rgb: Value) -> Value:
    top = reduce(xp.maximum, rgb)
    return [xp.where(channel < top, clip(xp, channel), channel) for channel in rgb]


def _hue(frame: Frame, turns: float, pil: bool) -> list[Step]:
    """Turn the hue. For floats outside 0..1, torchvision's conversion from HSV clamps all but the greatest channel."""
    steps = ops.hue(frame, turns, pil)
    return [*steps, Pixel(_clamp_all_but_greatest)] if steps and not frame.encoding.integer else steps


_JITTERS: dict[str, Callable[[Frame, float, bool], list[Step]]] = {
    "brightness": lambda frame, factor, pil: ops.brightness(frame, factor),
    "contrast": ops.contrast,
    "saturation": ops.saturation,
    "hue": _hue,
}
_FACTORS = [(name, f"{name}_factor", operation) for name, operation in _JITTERS.items()]


def _jitter(settings: Config, params: Params, frame: Frame) -> Steps:
    steps = []
    pil = is_pil(frame)
    for place in params["fn_idx"]:
        _, key, operation = _FACTORS[place]
        if params[key] is not None:
            steps += operation(frame, params[key], pil)
    return steps


def _draw_jitter(settings: Config, rng: Rng, frame: Frame) -> Params:
    ranges = vars(settings)
    factors = {key: rng.uniform(*ranges[name]) if ranges[name] else None for name, key, _ in _FACTORS}
    return {"fn_idx": rng.shuffled([place for place in range(4) if ranges[_FACTORS[place][0]]]), **factors}


def _sharpness(settings: Config, params: Params, frame: Frame) -> Steps:
    """Adjust the sharpness. A factor of 1 still clamps floats."""
    clamps = not frame.encoding.integer and min(frame.canvas) > 2
    return ops.sharpness(frame, settings.sharpness_factor) or ([Pixel(gain, 1.0, 0.0)] if clamps else [])


def _grey(settings: Config, params: Params, frame: Frame) -> Steps:
    """Convert to grey. v1 leaves a tensor of one channel as it is."""
    stays = settings.is_v1 and frame.channels == 1 and not is_pil(frame)
    return [] if stays else ops.grey(frame, settings.num_output_channels, is_pil(frame))


def _grey_refusal(settings: Config) -> str | None:
    return None if settings.num_output_channels in (1, 3) else "num_output_channels is neither 1 nor 3"


def _solarize(settings: Config, params: Params, frame: Frame) -> Steps:
    if settings.threshold > frame.encoding.low + frame.encoding.span and not is_pil(frame):
        raise ValueError(f"the threshold {settings.threshold} is above white")
    return ops.solarize(frame, settings.threshold)


@formula("noise", clamps=False)
def _add_noise(xp: Math, value: Value, mean: Value, sigma: Value, low: Value, high: Value) -> Value:
    return clip(xp, value + mean + normal(xp, xp.position) * sigma, low, high)


@formula("noise", clamps=False)
def _add_byte_noise(xp: Math, value: Value, mean: Value, sigma: Value, low: Value, high: Value) -> Value:
    """Add noise to bytes. The noise is truncated towards zero, and a sum that isn't clipped wraps round."""
    noise = (mean + normal(xp, xp.position) * sigma) * 255.0
    whole = xp.floor(abs(noise))
    level = clip(xp, xp.floor(value * 255.0 + 0.5) + xp.where(noise < 0.0, -whole, whole), low * 255.0, high * 255.0)
    return (level - xp.floor(level * (1 / 256)) * 256.0) * (1 / 255)


def _noise(settings: Config, params: Params, frame: Frame) -> Steps:
    encoding = frame.encoding
    if is_pil(frame) or settings.sigma < 0 or (encoding.integer and encoding.dtype != np.uint8):
        raise ValueError("needs a tensor of bytes or floats, and a sigma that is not negative")
    if encoding.integer and not ADDS_NOISE_TO_BYTES:
        raise ValueError("needs a tensor of floats")
    limits = (0.0, 1.0) if settings.clip else (-1e30, 1e30)
    seed = mix(params["seed"], params.get("item", 0)) >> 33
    add = _add_byte_noise if encoding.integer else _add_noise
    return [Pixel(add, float(settings.mean), float(settings.sigma), *limits, seed=seed)]


def _through_jpeg(quality: int, pixels: Array) -> Array:
    return compressed("jpeg", quality, pixels[..., ::-1])[..., ::-1]


def _jpeg(settings: Config, params: Params, frame: Frame) -> Steps:
    if frame.encoding.dtype != np.uint8 or frame.channels not in (1, 3):
        raise ValueError("needs one or three channels of bytes")
    return [Call(partial(_through_jpeg, params["quality"]))]


def _blur(settings: Config, params: Params, frame: Frame) -> Steps:
    return ops.gaussian_blur(frame, settings.kernel_size, params["sigma"])


def _erasing(settings: Config) -> dict[str, RandomErasing]:
    value = settings.value
    return {"ours": RandomErasing(1, settings.scale, settings.ratio, "random" if value is None else tuple(value))}


RULES = {
    "RandomErasing": Rule(our_steps, draw=our_draw, read=_erasing),
    "Identity": Rule(no_steps, applier=converting),
    "ColorJitter": Rule(_jitter, draw=_draw_jitter),
    "RandomPhotometricDistort": Rule(our_steps, draw=our_draw, read=alike(RandomPhotometricDistort, *_JITTERS, "p")),
    "RandomChannelPermutation": Rule(
        lambda _, params, frame: ops.permute_channels(frame, [*map(int, params["permutation"])]),
        draw=lambda _, rng, frame: {"permutation": rng.shuffled(range(frame.channels))},
    ),
    "Grayscale": Rule(_grey, Check(_grey_refusal)),
    "RandomGrayscale": Rule(lambda settings, _, frame: ops.grey(frame, frame.channels, is_pil(frame))),
    "RGB": Rule(lambda settings, _, frame: ops.grey(frame, 3) if frame.channels < 3 else [], applier=converting),
    "RandomInvert": Rule(lambda settings, _, frame: ops.invert(frame)),
    "RandomEqualize": Rule(lambda settings, _, frame: ops.equalize(frame)),
    "RandomAutocontrast": Rule(lambda settings, _, frame: ops.autocontrast(frame)),
    "RandomPosterize": Rule(
        lambda settings, _, frame: ops.posterize(frame, settings.bits),
        Check(lambda settings: None if settings.bits in range(9) else "bits is not from 0 to 8"),
    ),
    "RandomSolarize": Rule(_solarize),
    "RandomAdjustSharpness": Rule(_sharpness),
    "GaussianBlur": Rule(_blur, draw=lambda settings, rng, _: {"sigma": [rng.uniform(*settings.sigma)] * 2}),
    "GaussianNoise": Rule(_noise, draw=lambda settings, rng, _: {"seed": rng.seed()}, applier=recolour_each),
    "JPEG": Rule(_jpeg, draw=lambda settings, rng, _: {"quality": rng.integer(*settings.quality)}),
}
